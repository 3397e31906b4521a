//! The session: commands, timeline, strata and state transfer.
//!
//! [`Session`] owns the parts and does little itself. `modes` holds the trait behind which every
//! mode stands, and `timeline` is the concrete mode's history. `motion`, `sail` and `origin` move
//! through any mode's history, `stops` says where to stop, and `inspect`, `code` and `view` look at
//! the present. `atlas` knows what does not change as time passes.
//!
//! Internal to strata: use the `strata` crate instead.

mod atlas;
mod axes;
mod code;
pub mod command;
mod cursor;
mod error;
mod inspect;
mod loaded;
mod modes;
mod motion;
mod options;
mod origin;
mod prove;
pub mod recording;
mod remote;
pub mod reply;
mod run;
mod sail;
mod session;
mod sight;
mod stops;
mod subject;
mod symbolic;
mod timeline;
pub mod tril;
pub mod view;
mod why;
mod witness;

pub use axes::{Direction, Mode, Stratum};
pub use command::{Command, Motion};
pub use error::Error;
pub use options::{DEFAULT_BUDGET, Engine, ModelOptions, OpenOptions, Platform};
pub use prove::{Answer, Question, prove};
pub use remote::{Adopted, Agreement, Difference, Lockstep, LockstepRequest, Server};
pub use reply::{Position, Reply, Report, Stop, StopReason};
pub use run::{RunOutcome, RunStratum, run, run_with_output};
pub use session::Session;
pub use strata_base::Control;
pub use strata_base::Verdict;
pub use subject::{Subject, platform_options};
pub use timeline::Stream;
pub use view::{View, ViewRequest};
