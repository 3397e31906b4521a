//! Hash-consed bit-vector terms.
//!
//! Internal to strata: use the `strata` crate instead.
