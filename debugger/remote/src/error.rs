//! Why the model cannot follow a target.

use strata_gdb::TargetError;
use strata_isa::SailError;
use strata_machine::{MachineError, MemoryError};

#[derive(Debug, thiserror::Error)]
pub enum RemoteError {
    #[error(transparent)]
    Target(#[from] TargetError),
    #[error("the model failed: {0}")]
    Model(#[from] SailError),
    #[error(transparent)]
    Memory(#[from] MemoryError),
    #[error(transparent)]
    Machine(#[from] MachineError),
    #[error("the recording cannot be replayed: {0}")]
    Recording(String),
    #[error("the target has no register {0}")]
    NoRegister(String),
    #[error("the target is gone; its history can still be read")]
    Gone,
    #[error(
        "the target is at tick {0}, and only its present can be changed; `mode concrete` can change the past"
    )]
    InThePast(u64),
    #[error(
        "the recording does not hold the byte at {address:#x}, which the model reads at tick {tick}"
    )]
    NotRecorded { address: u64, tick: u64 },
    #[error(
        "the target has run on since this state was taken from it, so it cannot be written back"
    )]
    Moved,
    #[error(
        "the model has mapped memory at {0:#x} that the target lacks, so nothing was written back"
    )]
    NotOnTarget(u64),
    #[error(
        "the target's read-only memory at {0:#x} is not the recording's; is it the same program?"
    )]
    OtherProgram(u64),
    #[error("the model cannot repeat the recorded stride that ends at tick {0}")]
    Stride(u64),
}

impl From<RemoteError> for strata_protocol::Error {
    fn from(error: RemoteError) -> Self {
        Self::part(error)
    }
}
