//! Weak memory: Cat, litmus tests and races.
//!
//! Internal to strata: use the `strata` crate instead.
