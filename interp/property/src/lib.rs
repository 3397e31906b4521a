//! The property and expression language.
//!
//! Internal to strata: use the `strata` crate instead.
