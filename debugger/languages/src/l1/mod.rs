//! L1: actors, windows and pipelines.
//!
//! `parser` and `check` give a [`Program`], whose meaning is that of `interpreter`. `lower` turns it
//! into [`L0`], `to_tril` turns that into TRIL, and `validate` checks the machine code against the
//! interpreter.

mod check;
mod interpreter;
mod l0;
mod l0_check;
mod lower;
mod open;
mod parser;
mod run;
mod syntax;
#[cfg(test)]
mod tests;
mod to_tril;
mod validate;

pub use check::read;
pub use interpreter::{Logged, interpret};
pub use l0::{Instruction, L0, RegionKind};
pub use l0_check::check_l0;
pub use lower::lower;
pub use open::L1;
pub use run::{Observed, Run};
pub use syntax::{Operator, Program};
pub use to_tril::to_tril;
pub use validate::{Build, Difference, MOST_STEPS, Validation, validate};
