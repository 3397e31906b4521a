//! The Sail library, built-in models, bindings and Cat models, embedded.
//!
//! Internal to strata: use the `strata` crate instead.
