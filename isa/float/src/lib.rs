//! IEEE 754 arithmetic on bit patterns, with flags.
//!
//! Internal to strata: use the `strata` crate instead.
