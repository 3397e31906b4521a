//! The Z3 bridge and SMT-LIB output.
//!
//! Internal to strata: use the `strata` crate instead.
