//! Descriptors, and the host's files behind them.

mod descriptors;
mod events;
mod exclusive;
mod handles;
mod locks;
mod names;
mod places;
mod polling;
mod procfs;
mod sockets;
mod splicing;
mod status;
mod terminals;
mod transfer;

pub(super) use handles::{Handles, describe_file, is_harmless_device};
pub(super) use names::Attribute;
pub(super) use places::{At, Intent, Target, is_plain_path};
pub(super) use sockets::Lengths;
pub(super) use status::stat_of;
