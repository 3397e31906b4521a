//! TRIL: front end, interpreter, compiler and validator.
//!
//! Internal to strata: use the `strata` crate instead.
