//! The algebraic interpreter: core ML, refinement types and proofs.
//!
//! Internal to strata: use the `strata` crate instead.
