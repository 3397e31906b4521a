//! The session: commands, timeline, strata and state transfer.
//!
//! Internal to strata: use the `strata` crate instead.

mod axes;
pub mod command;
mod options;
pub mod reply;
mod suggest;
pub mod view;

pub use axes::{Direction, Mode, Stratum};
pub use command::{Command, Motion};
pub use options::{DEFAULT_BUDGET, Engine, ModelOptions, OpenOptions, Platform};
pub use reply::{Position, Reply, Report, Stop, StopReason};
pub use view::{View, ViewRequest};
