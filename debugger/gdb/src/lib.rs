//! The GDB remote protocol: client and server.
//!
//! Follows "Remote Serial Protocol" in the GDB 13 manual, in all-stop mode.
//!
//! Internal to strata: use the `strata` crate instead.

mod address;
mod client;
mod description;
mod error;
mod flash;
mod link;
mod memory_map;
mod packet;
pub mod server;
pub mod signal;

pub use address::{Address, AddressError};
pub use client::{Client, Point, PointKind, StopReply};
pub use description::{Description, Register};
pub use error::TargetError;
pub use link::Listener;
pub use memory_map::{Range, RangeKind};
pub use packet::read_packets;
