//! Signals: their actions, sending them, and entering their handlers.

mod actions;
mod faults;
mod frame;
mod record;
mod sending;
mod vectors;

pub(crate) use frame::signal_frame_rule;
pub(super) use frame::{float_status_of, largest_frame};
pub(super) use record::SIGINFO_BYTES;
pub(super) use record::Shown;
pub(super) use sending::Recipient;
