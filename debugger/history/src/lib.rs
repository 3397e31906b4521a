//! A run and its past: moving to any tick, searching in either direction, and recordings.
//!
//! [`Execution`] is a machine together with its history, in any mode. [`Timeline`] is the concrete
//! one, which goes back by restoring a checkpoint and running forwards.
//!
//! Internal to strata: use the `strata` crate instead.

mod execution;
mod launch;
pub mod recording;
mod run;
mod search;
mod timeline;

pub use execution::{CallPlan, Change, Execution, Viewpoint};
pub use launch::{Launched, launch, returned_values};
pub use recording::Beginning;
pub use run::Run;
pub use search::{Found, StopFilter, first_hit, last_hit};
pub use timeline::{
    Bookmark, Branch, BranchId, Events, Listener, Output, Race, RacingAccess, Recorded, Tap,
    Timeline,
};
