//! What to open, and how.

use std::ffi::OsString;
use std::os::unix::ffi::OsStringExt;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;
use strata_concrete::Engine;
use strata_isa::{Environment, Model, ModelRequest};
use strata_platform::{BoardOptions, PlatformKind};
use strata_protocol::Error;
use strata_rtl::{Design, Seed};

/// The memory that checkpoints may hold unless the user says otherwise: 1 GiB.
pub const DEFAULT_BUDGET: u64 = 1 << 30;

/// Everything that decides what a session or a run starts with.
#[derive(Clone, Debug, Default)]
pub struct OpenOptions {
    /// TRIL, an ELF, a raw image or a recording, told apart by content.
    pub file: PathBuf,
    /// The Sail model to use.
    pub model: ModelOptions,
    /// The function to call. Default: a TRIL file's first, or an ELF's entry point.
    pub function: Option<String>,
    /// The function's arguments as the user spelt them, such as `-5,i32[1,2,3]`.
    pub args: Option<String>,
    /// Signatures for the functions of TRIL listings, in place of the inferred ones.
    pub signature: Vec<String>,
    /// What is said of a program in a language above TRIL.
    pub language: strata_languages::Options,
    /// Default: bare for a raw image, with `memory`, or with a `tohost` symbol; else Linux.
    pub platform: Option<PlatformKind>,
    /// Regions of a bare machine or a target, each spelt `ram|rom|device:BASE:SIZE`.
    pub memory: Vec<String>,
    /// Takes the file as a raw image and puts it here.
    pub load_address: Option<u64>,
    /// Where a dynamically linked program's libraries are.
    pub sysroot: Option<PathBuf>,
    /// The program's arguments, after its name.
    pub program_args: Vec<OsString>,
    /// Variables for the program beyond the usual few, each spelt `NAME` or `NAME=VALUE`.
    pub env: Vec<OsString>,
    /// Gives the program all of this process's variables.
    pub env_all: bool,
    /// What a whole board has and boots. With it, `file` may be empty.
    pub board: BoardOptions,
    /// A core that runs the program beside the model.
    pub hardware: Option<Hardware>,
    /// What runs instructions.
    pub engine: Engine,
    /// Bytes that checkpoints may hold. Default: [`DEFAULT_BUDGET`], or less on a small host.
    pub budget: Option<u64>,
    /// How long a proof may take before it gives up.
    pub timeout: Option<Duration>,
    /// Gives the program an empty standard input, for a client that reads the terminal itself.
    pub detach_stdin: bool,
    /// Gives it this file instead.
    pub stdin: Option<PathBuf>,
    /// Passes the signals that are sent to this process on to the program.
    pub is_foreground: bool,
    /// Schedules the program's threads so as to provoke races, from this seed.
    pub chaos: Option<u64>,
}

impl OpenOptions {
    /// Opens `file` with every default.
    pub fn new(file: impl Into<PathBuf>) -> Self {
        Self { file: file.into(), ..Self::default() }
    }

    /// The guest may take half of what the host can spare, so history never gets more than the rest.
    pub fn history_budget(&self) -> u64 {
        let spare = strata_machine::spare_host_bytes();
        self.budget.map_or(DEFAULT_BUDGET.min(spare / 4), |wanted| wanted.min(spare / 2))
    }
}

/// A core that runs the program beside the model, and how its run begins.
#[derive(Clone, Debug)]
pub struct Hardware {
    pub design: Arc<Design>,
    /// What a check found. Any other run has zeros for flip-flops and inputs.
    pub counterexample: Option<Seed>,
}

/// Which Sail model gives instructions their meaning.
#[derive(Clone, Debug, Default)]
pub struct ModelOptions {
    /// A folder of Sail, such as a sail-riscv checkout. Default: the built-in model.
    pub spec: Option<PathBuf>,
    /// An ISA string such as `rv32imac`.
    pub isa: Option<String>,
    /// A JSON file that overrides the model's configuration.
    pub config: Option<PathBuf>,
}

/// What the platform needs to know of the options, the call and the console apart.
pub fn platform_options(options: &OpenOptions) -> Result<strata_platform::Options, Error> {
    Ok(strata_platform::Options {
        platform: options.platform,
        board: options.board.clone(),
        regions: options
            .memory
            .iter()
            .map(|region| region.parse())
            .collect::<Result<_, _>>()
            .map_err(Error::part)?,
        sysroot: options.sysroot.clone(),
        arguments: options.program_args.iter().cloned().map(OsStringExt::into_vec).collect(),
        environment: crate::environment::variables(
            std::env::vars_os(),
            &options.env,
            options.env_all,
        ),
        no_stdin: options.detach_stdin,
        stdin: options.stdin.clone(),
        is_foreground: options.is_foreground,
        chaos: options.chaos,
        ..strata_platform::Options::default()
    })
}

pub fn load_model(
    options: &OpenOptions,
    xlen: Option<u32>,
    environment: Environment,
) -> Result<Arc<Model>, Error> {
    let crate::ModelOptions { spec, isa, config } = options.model.clone();
    Model::load(&ModelRequest { spec, xlen, isa, config, environment }).map_err(Error::part)
}

/// Makes the error for a recording that cannot be read.
pub fn damaged(options: &OpenOptions) -> impl Fn(crate::RecordingError) -> strata_protocol::Error {
    |cause| strata_protocol::Error::Recording { path: options.file.clone(), cause: cause.into() }
}
