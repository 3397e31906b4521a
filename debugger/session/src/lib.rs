//! The session: commands, timeline, strata and state transfer.
//!
//! Internal to strata: use the `strata` crate instead.
