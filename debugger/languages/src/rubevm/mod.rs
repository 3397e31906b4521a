//! RubeVM bytecode: whether `main` agrees with `harness`, and which holes make it so.
//!
//! `parser` gives a [`Program`], whose meaning is that of `interpreter`. `symbolic` runs it on terms,
//! with `loops` skipping those that only count, and `decide` and `synth` put that to the solver.

mod decide;
mod flow;
mod interpreter;
mod loops;
mod open;
mod parser;
mod pass;
mod symbolic;
mod syntax;
mod synth;
#[cfg(test)]
mod tests;
mod to_tril;

pub use decide::{Disagreement, NARROW_BITS, Proof, equiv};
pub use interpreter::{Fault, Outcome, run};
pub use open::{RubeVm, USUAL_BITS};
pub use parser::read;
pub use syntax::{Function, HOLES, INPUTS, Program, Triple};
pub use synth::{Round, Synthesis, synthesise};
