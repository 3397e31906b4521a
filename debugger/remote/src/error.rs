//! Why the model cannot follow a target.

use strata_gdb::TargetError;
use strata_isa::SailError;
use strata_machine::MemoryError;

#[derive(Debug, thiserror::Error)]
pub enum RemoteError {
    #[error(transparent)]
    Target(#[from] TargetError),
    #[error("the model failed: {0}")]
    Model(#[from] SailError),
    #[error(transparent)]
    Memory(#[from] MemoryError),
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
    #[error("this stub reads memory only by virtual address, and the hart has paging on")]
    Paging,
    #[error("the model cannot repeat the stride that starts at tick {0}")]
    Stride(u64),
}
