//! The symbolic interpreter: machine states that hold terms, and the paths that they take.
//!
//! Every [`Path`] carries a witness, one input that takes it. An instruction follows the witness,
//! and the solver is asked only whether each decision could have gone the other way.
//!
//! Internal to strata: use the `strata` crate instead.

mod apply;
mod call;
mod error;
mod explorer;
mod machine;
mod memory;
mod paging;
mod path;
mod search;
mod shift;
mod stub;
mod system;
mod unknown;

pub use apply::{Effect, Storage, allows_misaligned, apply, is_atomic, successors};
pub use call::{buffer_contents, enter_shifted};
pub use error::{EntryError, Unfollowable, Unreadable};
pub use explorer::{Explorer, Stepped, with_agnostic};
pub use machine::{Edit, MOST_PATHS, PathSummary, Reached, Start, SymbolicMachine};
pub use memory::{SymbolicMemory, arbitrary, choose_run};
pub use path::{End, Path, UNKNOWN_DEPTH};
pub use search::{Progress, Search};
pub use shift::{Shifts, Split, is_shift_symbol, shift};
pub use stub::{Ghost, Step, Stub, Stubs, Surroundings, irregularity, is_result};
pub use unknown::Unknown;
