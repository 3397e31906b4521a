//! What one instruction means: the Sail evaluator, specialiser and bindings.
//!
//! Internal to strata: use the `strata` crate instead.

pub mod binding;
