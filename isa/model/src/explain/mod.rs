//! Readings of a model for a person: what an instruction is, and why one trapped.

mod excerpt;
mod fields;
mod instruction;
mod lanes;
mod narrator;
mod spelling;
mod trap;

pub use excerpt::Excerpt;
pub use fields::{Encoding, Field};
pub use instruction::{BitRun, Explanation};
pub use trap::{Change, FailedCheck, TrapReport, trap_name};
