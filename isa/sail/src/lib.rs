//! The Sail front end: source text to core IR.
//!
//! Internal to strata: use the `strata` crate instead.

pub mod ir;
