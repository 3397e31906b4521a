//! IEEE 754 arithmetic on bit patterns, with flags.
//!
//! Where the standard leaves a choice, this makes RISC-V's: tininess is detected after rounding,
//! every NaN result is the canonical one, and a conversion to an integer saturates.
//!
//! Each operation computes an exact result in integers and rounds it once. `rustc_apfloat` has no
//! square root and reports overflow and underflow by other rules, so it serves as the tests'
//! oracle instead.
//!
//! Internal to strata: use the `strata` crate instead.

mod arithmetic;
mod convert;
mod format;
mod operation;
mod round;
#[cfg(test)]
mod tests;

pub use arithmetic::Comparison;
pub use format::{Format, Integer};
pub use operation::Operation;
pub use round::Rounding;

/// The exception flags, laid out as in `fflags`.
pub mod flags {
    pub const INEXACT: u8 = 1;
    pub const UNDERFLOW: u8 = 2;
    pub const OVERFLOW: u8 = 4;
    pub const DIVIDE_BY_ZERO: u8 = 8;
    pub const INVALID: u8 = 16;
}

/// The flags that an operation raised, and its result.
type Flagged = (u8, u64);
