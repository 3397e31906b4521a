//! How a system call fails. Linux numbers its errors alike on RISC-V, x86 and Arm.

use super::tables::Wait;
use std::io;
use strata_machine::{EffectError, Halt, JournalError, MemoryError};

#[derive(Debug)]
pub(super) enum Failure {
    /// The guest is told.
    Errno(i32),
    /// The thread must wait, and then make the call again.
    Blocked(Box<Wait>),
    /// The call has no result: it has set the registers, or ended the thread, or starts again after
    /// a signal's handler.
    NoResult,
    Halt(Box<Halt>),
}

pub(super) type Outcome<T = u64> = Result<T, Failure>;

pub(super) fn fail<T>(errno: i32) -> Outcome<T> {
    Err(Failure::Errno(errno))
}

/// Fails with `errno` unless `condition` holds.
pub(super) fn require(condition: bool, errno: i32) -> Outcome<()> {
    if condition { Ok(()) } else { fail(errno) }
}

/// Halts the machine, for this reason.
pub(super) fn stuck(what: String) -> Failure {
    Halt::Unsupported { what }.into()
}

/// For work that the guest is not told about: only a halt matters.
pub(super) fn quietly<T>(outcome: Outcome<T>) -> Outcome<()> {
    match outcome {
        Err(halt @ Failure::Halt(_)) => Err(halt),
        _ => Ok(()),
    }
}

impl From<i32> for Failure {
    fn from(errno: i32) -> Self {
        Self::Errno(errno)
    }
}

impl From<io::Error> for Failure {
    fn from(error: io::Error) -> Self {
        Self::Errno(error.raw_os_error().unwrap_or(libc::EIO))
    }
}

impl From<Halt> for Failure {
    fn from(halt: Halt) -> Self {
        Self::Halt(halt.into())
    }
}

impl From<JournalError> for Failure {
    fn from(error: JournalError) -> Self {
        Halt::from(error).into()
    }
}

impl From<EffectError> for Failure {
    fn from(error: EffectError) -> Self {
        match error {
            EffectError::Memory(error) => Halt::from(error).into(),
            _ => Halt::from(error).into(),
        }
    }
}

impl From<MemoryError> for Failure {
    fn from(error: MemoryError) -> Self {
        use MemoryError::{Absent, Denied, Unmapped};
        match error {
            Unmapped { .. } | Denied { .. } | Absent { .. } => Self::Errno(libc::EFAULT),
            _ => Halt::from(error).into(),
        }
    }
}
