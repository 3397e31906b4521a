//! How a system call fails.

use serde::{Deserialize, Serialize};
use strata_machine::{Halt, JournalError, MemoryError};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Errno(pub u16);

pub(super) const EPERM: Errno = Errno(1);
pub(super) const ENOENT: Errno = Errno(2);
pub(super) const ESRCH: Errno = Errno(3);
pub(super) const EINTR: Errno = Errno(4);
pub(super) const ENXIO: Errno = Errno(6);
pub(super) const EBADF: Errno = Errno(9);
pub(super) const ECHILD: Errno = Errno(10);
pub(super) const EAGAIN: Errno = Errno(11);
pub(super) const ENOMEM: Errno = Errno(12);
pub(super) const EACCES: Errno = Errno(13);
pub(super) const EFAULT: Errno = Errno(14);
pub(super) const EEXIST: Errno = Errno(17);
pub(super) const ENODEV: Errno = Errno(19);
pub(super) const ENOTDIR: Errno = Errno(20);
pub(super) const EISDIR: Errno = Errno(21);
pub(super) const EINVAL: Errno = Errno(22);
pub(super) const EMFILE: Errno = Errno(24);
pub(super) const ENOTTY: Errno = Errno(25);
pub(super) const ESPIPE: Errno = Errno(29);
pub(super) const EPIPE: Errno = Errno(32);
pub(super) const ERANGE: Errno = Errno(34);
pub(super) const ENAMETOOLONG: Errno = Errno(36);
pub(super) const ENOSYS: Errno = Errno(38);
pub(super) const EOPNOTSUPP: Errno = Errno(95);
pub(super) const ETIMEDOUT: Errno = Errno(110);

#[derive(Debug)]
pub(super) enum Failure {
    /// The guest is told.
    Errno(Errno),
    Halt(Halt),
}

pub(super) type Outcome<T = u64> = Result<T, Failure>;

/// Fails with `errno` unless `condition` holds.
pub(super) fn require(condition: bool, errno: Errno) -> Outcome<()> {
    if condition { Ok(()) } else { Err(errno.into()) }
}

impl From<Errno> for Failure {
    fn from(errno: Errno) -> Self {
        Self::Errno(errno)
    }
}

impl From<Halt> for Failure {
    fn from(halt: Halt) -> Self {
        Self::Halt(halt)
    }
}

impl From<JournalError> for Failure {
    fn from(error: JournalError) -> Self {
        Self::Halt(error.into())
    }
}

impl From<MemoryError> for Failure {
    fn from(error: MemoryError) -> Self {
        match error {
            MemoryError::Unmapped { .. } | MemoryError::Denied { .. } => EFAULT.into(),
            _ => Self::Halt(error.into()),
        }
    }
}
