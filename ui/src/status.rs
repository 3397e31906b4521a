//! How a command ends.

use std::fmt::Display;

use strata_base::Verdict;

/// The exit statuses that scripts rely on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Status {
    /// 0: done, `SAFE`, the two sides agree, or a solution was found.
    Success,
    /// 1: `UNSAFE`, they differ, there is no solution, or a command of a batch failed.
    Negative,
    /// 2: bad usage or input, or an unreachable target.
    BadInput,
    /// 3: `UNKNOWN`.
    Unknown,
    /// A guest's own status, or 128 + N for signal N.
    Other(u8),
}

impl Status {
    pub fn of<Proof, Counterexample>(verdict: &Verdict<Proof, Counterexample>) -> Self {
        match verdict {
            Verdict::Safe(_) => Self::Success,
            Verdict::Unsafe(_) => Self::Negative,
            Verdict::Unknown(_) => Self::Unknown,
        }
    }
}

impl Status {
    pub fn signal(number: i32) -> Self {
        Self::Other(128u8.wrapping_add(number as u8))
    }

    pub fn code(self) -> u8 {
        match self {
            Self::Success => 0,
            Self::Negative => 1,
            Self::BadInput => 2,
            Self::Unknown => 3,
            Self::Other(code) => code,
        }
    }
}

/// Why a command could not finish. `?` makes one from any error or message.
#[derive(Debug)]
pub enum Failure {
    /// Shown on standard error, with status 2.
    Error(String),
    /// Nobody reads standard output any more, so there is nothing to say.
    ClosedPipe,
}

impl<E: Display> From<E> for Failure {
    fn from(error: E) -> Self {
        Self::Error(error.to_string())
    }
}
