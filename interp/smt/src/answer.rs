//! What a solver can say.

use crate::Solution;
use strata_base::Interruption;

#[derive(Clone, Debug)]
pub enum Answer {
    Sat(Solution),
    Unsat,
    Unknown(GaveUp),
}

/// A solver that gives up has proved nothing.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum GaveUp {
    #[error("the time limit was reached")]
    Timeout,
    #[error("interrupted")]
    Cancelled,
    #[error("the memory limit was reached")]
    Memory,
    #[error("the solver cannot decide this: {0}")]
    Incomplete(String),
}

impl From<Interruption> for GaveUp {
    fn from(interruption: Interruption) -> Self {
        match interruption {
            Interruption::Cancelled => Self::Cancelled,
            Interruption::TimedOut => Self::Timeout,
        }
    }
}
