//! Programs: ELF, DWARF, symbols and types.
//!
//! Internal to strata: use the `strata` crate instead.
