//! The GDB remote protocol: client and server.
//!
//! Internal to strata: use the `strata` crate instead.
