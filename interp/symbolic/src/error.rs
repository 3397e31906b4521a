//! Why a symbolic run cannot start, go on or be read.

use strata_isa::{NoSummary, SailError};
use strata_machine::MemoryError;
use strata_platform::LaunchError;
use strata_smt::GaveUp;

#[derive(Debug, thiserror::Error)]
pub enum EntryError {
    #[error(transparent)]
    Launch(#[from] LaunchError),
    #[error(transparent)]
    Model(#[from] SailError),
}

/// Why memory has no term for an address.
#[derive(Debug, thiserror::Error)]
pub enum Unreadable {
    #[error(transparent)]
    Memory(#[from] MemoryError),
    #[error(transparent)]
    Undecided(#[from] GaveUp),
    #[error("this address can be too many different things")]
    TooManyPlaces,
    #[error("a contract can read only the globals that the code uses")]
    OutsideContract,
}

/// Why an instruction cannot be applied to a state of terms.
#[derive(Debug, thiserror::Error)]
pub enum Unfollowable {
    #[error("there is no code there")]
    NoCode,
    #[error("it is cut short")]
    CutShort,
    /// With the model's own words.
    #[error("{0}")]
    MissingExtension(String),
    #[error(transparent)]
    NoSummary(#[from] NoSummary),
    #[error("its access to memory may not happen")]
    ConditionalAccess,
    #[error("it uses a vector register")]
    UsesVectors,
    #[error("vector code is proved only by following every path")]
    NeedsPaths,
    #[error("the model does not say which bits this vector instruction leaves open")]
    Unmarked,
    #[error("it has too many paths")]
    TooManyPaths,
}
