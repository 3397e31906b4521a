//! Linux user mode, bare metal and the psABI.
//!
//! Internal to strata: use the `strata` crate instead.
