//! Running a design: compiled with Cranelift, on a memory, with a history.

mod compile;
pub mod core;
mod emit;
pub mod history;
pub mod seed;
mod simulator;
