//! What one instruction means: the Sail evaluator, specialiser and bindings.
//!
//! A [`Model`] is a loaded Sail text. One small-step evaluator reads it in three ways: to the end
//! of a tick ([`Model::step`]), one expression at a time ([`Evaluation`]), and with the registers
//! unknown and every branch merged, which leaves a [`Summary`]. Nothing here knows an opcode.
//!
//! Internal to strata: use the `strata` crate instead.

pub mod abi;
mod alone;
pub mod binding;
mod check;
mod coalesce;
mod configure;
mod cut_points;
mod entry_points;
mod error;
mod evaluation;
mod explain;
mod externs;
mod hart;
mod host;
mod layout;
mod load;
mod merge;
mod missing;
mod model;
mod primitive;
mod request;
mod show;
mod specialise;
mod summary;
mod thread;
pub mod trace;
mod value;
pub mod vectors;

pub use alone::Ending;
pub use check::Inventory;
pub use entry_points::Fetched;
pub use error::{HostStop, ModelError, SailError};
pub use evaluation::{Evaluation, Frame};
pub use explain::{
    BitRun, Change, Encoding, Excerpt, Explanation, FailedCheck, Field, TrapReport, trap_name,
};
pub use hart::{Hart, Slot, SlotInfo, SlotKind};
pub use host::{AccessKind, Host, NoHost, Request};
pub use missing::MissingInstruction;
pub use model::{Csr, Model};
pub use request::{Environment, ModelRequest};
pub use strata_sail::ir;
pub use summary::{Access, Context, Fence, NoSummary, Summary};
pub use thread::Progress;
pub use value::Value;
