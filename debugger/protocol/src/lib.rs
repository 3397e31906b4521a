//! What a client can ask of a session, and what it gets back.
//!
//! A [`Command`] goes in. A [`Reply`] or an [`Error`] comes out, and a [`View`] holds what a screen
//! draws. All are plain data, and this crate alone turns them into text and JSON.
//!
//! Internal to strata: use the `strata` crate instead.

mod axes;
pub mod command;
mod error;
pub mod framing;
mod position;
pub mod reply;
mod report;
mod stream;
pub mod values;
pub mod view;

pub use axes::{Direction, Mode, StratumName};
pub use command::{Command, Motion};
pub use error::Error;
pub use position::Position;
pub use reply::{
    Adopted, Agreement, Confirmation, Difference, Fact, Listing, Lockstep, Reply, Stop, StopReason,
};
pub use report::{Block, Report};
pub use stream::Stream;
pub use view::{View, ViewRequest};
