//! The present moment of a run: looking at it, and moving it, in any stratum and mode.
//!
//! [`Session`] owns the parts and lends them out. From the bottom up:
//!
//! - `modes` has the machine of each mode, and `instruction` and `scope` read one.
//! - `look` reads the present moment, and `stops` says where a move ends.
//! - `travel` moves. `origin`, `queries`, `symbolic` and `fold` are built on those.
//! - `strata` gives "step" its meanings.
//! - `session` turns each command into calls of these.
//!
//! Internal to strata: use the `strata` crate instead.

mod fold;
mod handler;
mod instruction;
mod look;
mod modes;
mod origin;
mod placement;
mod queries;
mod scope;
mod session;
mod stops;
mod strata;
mod symbolic;
mod travel;

pub use session::{LockstepRequest, Server, Session};
