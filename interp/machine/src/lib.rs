//! Guest memory and the machine interface.
//!
//! Internal to strata: use the `strata` crate instead.
