//! The concrete interpreter and its JIT.
//!
//! Internal to strata: use the `strata` crate instead.
