//! Why a program cannot be started.

use strata_isa::SailError;
use strata_machine::MemoryError;
use strata_program::{ProgramError, Type};

#[derive(Debug, thiserror::Error)]
pub enum LaunchError {
    #[error(
        "{file} is dynamically linked, and its loader {loader} is not in {searched}; name the folder that holds it with --sysroot"
    )]
    MissingLoader { file: String, loader: String, searched: String },
    #[error("--sysroot {0} is not a folder")]
    NoSysroot(String),
    #[error("cannot read {path}: {cause}")]
    Unreadable { path: String, cause: std::io::Error },
    #[error("{file} is an RV{program} program, but {other} is for RV{expected}")]
    WrongWidth { file: String, program: u32, other: String, expected: u32 },
    #[error("{0} has no entry point; choose a function with --function")]
    NoEntry(String),
    #[error("the model `{0}` is not RISC-V, so it runs only raw images; give --load-address")]
    NeedsRawImage(String),
    #[error("--load-address {address:#x} does not fit in this model's pc of {bits} bits")]
    BeyondPc { address: u64, bits: u32 },
    #[error("{0} is dynamically linked, so it cannot run on bare metal")]
    NeedsLinux(String),
    #[error("--memory describes a bare machine, so it cannot go with --platform linux")]
    MemoryOnLinux,
    #[error("{file} has {what} at {address:#x}, where --memory has no RAM or ROM")]
    OutsideMemory { file: String, what: &'static str, address: u64 },
    #[error("--memory {first} overlaps --memory {second}")]
    Overlap { first: String, second: String },
    #[error("--memory {region} does not fit in the physical addresses of RV{xlen}")]
    RegionTooHigh { region: String, xlen: u32 },
    #[error("{0}")]
    BadBoard(String),
    #[error("{file} {problem}")]
    BadImage { file: String, problem: String },
    #[error("{file} leaves no room for {what}")]
    NoRoom { file: String, what: &'static str },
    #[error("the arguments and environment take {0} bytes, and the limit is 2 MiB")]
    ArgumentsTooLong(usize),
    #[error("{function} cannot be called: its {role} has type {ty}, which strata cannot pass")]
    CannotPass { function: String, role: String, ty: Type },
    #[error("{function} takes {expected} arguments, but {given} were given")]
    ArgumentCount { function: String, expected: usize, given: usize },
    #[error("a buffer of {size} bytes is over the limit of {limit}")]
    BufferTooLarge { size: u64, limit: u64 },
    #[error("the program needs the register {0}, which this model lacks; check --isa")]
    MissingRegister(String),
    #[error("the program cannot be given its descriptors and limits: {0}")]
    Host(std::io::Error),
    #[error("cannot load the program: {0}")]
    Effect(#[from] strata_machine::EffectError),
    #[error("the recording was made on the platform `{0}`, which needs a later strata")]
    UnknownPlatform(String),
    #[error("the recorded state of the platform is damaged: {0}")]
    DamagedState(#[from] postcard::Error),
    #[error(transparent)]
    Program(#[from] ProgramError),
    #[error("cannot load the program: {0}")]
    Memory(#[from] MemoryError),
    #[error(transparent)]
    BuiltInModel(#[from] strata_isa::ModelError),
    #[error("the model failed: {0}")]
    Model(#[from] SailError),
}
