//! Option groups that several commands share. A command takes one with `#[command(flatten)]`.

use std::ffi::OsString;
use std::path::PathBuf;
use std::time::Duration;

use clap::builder::{PossibleValuesParser, TypedValueParser};
use clap::{Args, ValueHint};
use strata_base::{Control, Diagnostic};
use strata_rtl::{Design, DesignFiles};
use strata_subject::{BoardOptions, Engine, OpenOptions, PlatformKind, parse_size};

/// A program with everything that decides how it runs.
#[derive(Args, Clone, Debug)]
#[command(next_help_heading = None::<&str>)]
pub struct ProgramOptions {
    /// TRIL, an ELF or a recording, told apart by content
    #[arg(required_unless_present_any = ["bios", "kernel"])]
    pub file: Option<PathBuf>,

    /// The program's own arguments
    #[arg(last = true, value_name = "PROGRAM_ARG")]
    pub program_args: Vec<OsString>,

    /// What runs instructions: code compiled from the Sail model, or the reference evaluator
    #[arg(long, default_value = "jit", ignore_case = true)]
    #[arg(value_parser = one_of(&[("jit", Engine::Jit), ("sail", Engine::Sail)]))]
    pub engine: Engine,

    /// Give the program this file as its standard input
    #[arg(long, value_name = "FILE")]
    pub stdin: Option<PathBuf>,

    /// Schedule threads or harts at random, to provoke races. One seed gives one schedule
    #[arg(long, value_name = "SEED", value_parser = parse_number)]
    pub chaos: Option<u64>,

    #[command(flatten)]
    pub call: CallOptions,

    #[command(flatten)]
    pub model: ModelOptions,

    #[command(flatten)]
    pub platform: PlatformOptions,

    #[command(flatten)]
    pub board: BoardArgs,
}

impl ProgramOptions {
    pub fn open_options(&self) -> OpenOptions {
        let options = self.model.open_options(self.file.clone().unwrap_or_default());
        let options = self.board.apply(self.platform.apply(self.call.apply(options)));
        let Self { program_args, engine, stdin, chaos, .. } = self.clone();
        OpenOptions { program_args, engine, stdin, chaos, ..options }
    }
}

/// Which Sail model gives instructions their meaning.
#[derive(Args, Clone, Debug, Default)]
#[command(next_help_heading = "Model")]
pub struct ModelOptions {
    /// Use the Sail model in DIR, such as a sail-riscv checkout [default: the built-in model]
    #[arg(long, value_name = "DIR", env = "STRATA_SPEC", value_hint = ValueHint::DirPath)]
    pub spec: Option<PathBuf>,

    /// Configure the model for an ISA string, such as rv32imac
    #[arg(long, value_name = "STRING")]
    pub isa: Option<String>,

    /// Override the model's configuration
    #[arg(long, value_name = "FILE.json")]
    pub config: Option<PathBuf>,
}

impl ModelOptions {
    pub fn request(&self) -> strata_subject::ModelOptions {
        let Self { spec, isa, config } = self.clone();
        strata_subject::ModelOptions { spec, isa, config }
    }

    /// Opens `file` on this model. The other groups' `apply` add to the result.
    pub fn open_options(&self, file: impl Into<PathBuf>) -> OpenOptions {
        OpenOptions { model: self.request(), ..OpenOptions::new(file) }
    }
}

/// What surrounds the program.
#[derive(Args, Clone, Debug, Default)]
#[command(next_help_heading = "Platform")]
pub struct PlatformOptions {
    /// [default: bare for a raw image, with --memory, or with a tohost symbol; else linux]
    #[arg(long, ignore_case = true)]
    #[arg(value_parser = one_of(&[("linux", PlatformKind::Linux), ("bare", PlatformKind::Bare), ("virt", PlatformKind::Virt)]))]
    pub platform: Option<PlatformKind>,

    /// A region of a bare machine or of a target; repeatable
    #[arg(long, value_name = "ram|rom|device:BASE:SIZE")]
    pub memory: Vec<String>,

    /// Take FILE as a raw image and put it at ADDRESS
    #[arg(long, value_name = "ADDRESS", value_parser = parse_number)]
    pub load_address: Option<u64>,

    /// Where a dynamically linked program's libraries are
    #[arg(long, value_name = "DIR", value_hint = ValueHint::DirPath)]
    pub sysroot: Option<PathBuf>,

    /// Give a debugged program this variable, beside PATH, HOME, LANG, TERM and the like; repeatable
    #[arg(long, value_name = "NAME[=VALUE]")]
    pub env: Vec<OsString>,

    /// Give it every variable, as `strata run` does. A recording then holds them all
    #[arg(long)]
    pub env_all: bool,
}

impl PlatformOptions {
    pub fn apply(&self, options: OpenOptions) -> OpenOptions {
        let Self { platform, memory, load_address, sysroot, env, env_all } = self.clone();
        OpenOptions { platform, memory, load_address, sysroot, env, env_all, ..options }
    }
}

/// A whole board. Each of these implies `--platform virt`.
#[derive(Args, Clone, Debug, Default)]
#[command(next_help_heading = "Board (--platform virt)")]
pub struct BoardArgs {
    /// Firmware, raw or ELF, in which every hart starts
    #[arg(long, value_name = "FILE")]
    bios: Option<PathBuf>,

    /// What the firmware starts, raw or ELF [default: FILE]
    #[arg(long, value_name = "FILE")]
    kernel: Option<PathBuf>,

    /// An initial RAM disk for the kernel
    #[arg(long, value_name = "FILE")]
    initrd: Option<PathBuf>,

    /// The kernel's command line
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    append: Option<String>,

    /// A raw disk image, as a virtio block device; repeatable. The file stays as it is
    #[arg(long, value_name = "FILE")]
    drive: Vec<PathBuf>,

    /// With `run` or `record`, let the guest's writes change the drives' files
    #[arg(long, requires = "drive")]
    keep_writes: bool,

    /// End the run when the guest resets the board, in place of booting again
    #[arg(long)]
    no_reboot: bool,

    /// From 1 to 8 [default: 1]
    #[arg(long, value_name = "N")]
    harts: Option<u32>,

    /// Such as 128M or 2G [default: 256M]
    #[arg(long, value_name = "SIZE", value_parser = parse_size)]
    ram: Option<u64>,
}

impl BoardArgs {
    fn apply(&self, options: OpenOptions) -> OpenOptions {
        let Self { bios, kernel, initrd, append, drive, keep_writes, no_reboot, harts, ram } =
            self.clone();
        let (drives, keeps_writes, keyboard) = (drive, keep_writes, Default::default());
        let board = BoardOptions {
            bios,
            kernel,
            initrd,
            append,
            drives,
            keeps_writes,
            ends_at_reset: no_reboot,
            harts,
            ram,
            keyboard,
        };
        let platform = options.platform.or(board.is_given().then_some(PlatformKind::Virt));
        OpenOptions { board, platform, ..options }
    }
}

/// How a core's files are read.
#[derive(Args, Clone, Debug, Default)]
#[command(next_help_heading = "Core")]
pub struct BindingOptions {
    /// The design's top module
    #[arg(long, value_name = "MODULE")]
    pub top: Option<String>,

    /// Says how the core shows its state
    #[arg(long, value_name = "FILE.toml")]
    pub binding: Option<PathBuf>,

    /// Define a Verilog macro; repeatable
    #[arg(short = 'D', value_name = "NAME[=VALUE]")]
    pub defines: Vec<String>,
}

impl BindingOptions {
    pub fn load(&self, files: &[PathBuf], control: &Control) -> Result<Design, Diagnostic> {
        let Self { top, binding, defines } = self.clone();
        let binding = binding.unwrap_or_default();
        Design::load(&DesignFiles { files: files.into(), top, binding, defines }, control)
    }
}

/// A core that runs the program.
#[derive(Args, Clone, Debug, Default)]
#[command(next_help_heading = "Core")]
#[command(mut_args(|arg| if ["top", "binding", "defines"].contains(&arg.get_id().as_str()) { arg.requires("rtl") } else { arg }))]
pub struct CoreOptions {
    /// Run the program on a core in Verilog, SystemVerilog or BTOR2; repeat it for each file
    #[arg(long, value_name = "FILE.v", requires = "binding")]
    pub rtl: Vec<PathBuf>,

    #[command(flatten)]
    binding: BindingOptions,
}

impl CoreOptions {
    pub fn apply(
        &self,
        options: OpenOptions,
        control: &Control,
    ) -> Result<OpenOptions, Diagnostic> {
        if self.rtl.is_empty() {
            return Ok(options);
        }
        Ok(options.on_core(self.binding.load(&self.rtl, control)?.into()))
    }
}

/// Which function to run, and on what.
#[derive(Args, Clone, Debug, Default)]
#[command(next_help_heading = "Function")]
pub struct CallOptions {
    /// The function to run [default: a TRIL file's first; an ELF runs from its entry]
    #[arg(long, value_name = "NAME")]
    pub function: Option<String>,

    /// Its arguments: decimal, 0x, MININT, MAXINT, floats with a point, or a buffer such as i32[1,2,3]
    #[arg(long, value_name = "A,B,...", allow_hyphen_values = true)]
    pub args: Option<String>,

    /// State a TRIL listing's signature, such as 'Int64 f(Int64 b, Int64 a)'; repeatable
    #[arg(long, value_name = "SIGNATURE")]
    pub signature: Vec<String>,
}

impl CallOptions {
    pub fn apply(&self, options: OpenOptions) -> OpenOptions {
        let Self { function, args, signature } = self.clone();
        OpenOptions { function, args, signature, ..options }
    }
}

/// A TRIL file, for the commands that take nothing else.
#[derive(Args, Clone, Debug)]
#[command(next_help_heading = None::<&str>)]
pub struct TrilOptions {
    /// A Tinyrossa listing, or OMR's S-expressions
    #[arg(value_name = "FILE.tril")]
    pub file: PathBuf,

    /// The function to work on
    #[arg(long, value_name = "NAME")]
    pub function: Option<String>,

    /// State a listing's signature, such as 'Int64 f(Int64 b, Int64 a)'; repeatable
    #[arg(long, value_name = "SIGNATURE")]
    pub signature: Vec<String>,
}

impl TrilOptions {
    pub fn open_options(&self, model: &ModelOptions) -> OpenOptions {
        let Self { file, function, signature } = self.clone();
        OpenOptions { function, signature, ..model.open_options(file) }
    }
}

#[derive(Args, Clone, Copy, Debug, Default)]
pub struct TimeLimit {
    /// Give up with UNKNOWN after this long
    #[arg(long, value_name = "SECONDS", value_parser = parse_seconds, help_heading = None::<&str>)]
    pub timeout: Option<Duration>,
}

/// Reads one of a few words as a value of another crate's type.
pub fn one_of<T: Copy + Send + Sync>(
    choices: &'static [(&'static str, T)],
) -> impl TypedValueParser<Value = T> {
    PossibleValuesParser::new(choices.iter().map(|&(word, _)| word)).map(move |given| {
        let choice = choices.iter().find(|(word, _)| word.eq_ignore_ascii_case(&given));
        choice.expect("clap accepts only these words").1
    })
}

/// How to read a program that a target runs.
#[derive(clap::Args)]
pub struct TargetProgramOptions {
    #[command(flatten)]
    call: CallOptions,

    #[command(flatten)]
    model: ModelOptions,

    #[command(flatten)]
    platform: PlatformOptions,
}

impl TargetProgramOptions {
    pub fn open_options(&self, file: impl Into<PathBuf>) -> OpenOptions {
        self.platform.apply(self.call.apply(self.model.open_options(file)))
    }
}

/// Why an option's value is refused.
#[derive(Debug, thiserror::Error)]
pub enum BadValue {
    #[error("{0}; expected a number such as 4096 or 0x80000000")]
    Number(#[from] std::num::ParseIntError),
    #[error("expected a positive number of seconds, such as 10 or 0.5")]
    Seconds,
}

/// Reads decimal or `0x` hexadecimal, with any `_` between digits.
pub fn parse_number(text: &str) -> Result<u64, BadValue> {
    let digits = text.trim().to_ascii_lowercase().replace('_', "");
    Ok(match digits.strip_prefix("0x") {
        Some(hex) => u64::from_str_radix(hex, 16)?,
        None => digits.parse()?,
    })
}

fn parse_seconds(text: &str) -> Result<Duration, BadValue> {
    let seconds = text.trim().parse().ok().filter(|&seconds| seconds > 0.0);
    let limit = seconds.and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
    limit.ok_or(BadValue::Seconds)
}
