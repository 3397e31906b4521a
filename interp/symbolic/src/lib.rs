//! The symbolic interpreter.
//!
//! Internal to strata: use the `strata` crate instead.
