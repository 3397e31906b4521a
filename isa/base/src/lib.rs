//! Source text, diagnostics and cancellation.
//!
//! Internal to strata: use the `strata` crate instead.
