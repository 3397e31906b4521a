//! The concrete machine: a guest whose values are all known, run by the Sail evaluator or by code
//! that is compiled from the evaluator's summaries. Both give the same state at every tick.
//!
//! Internal to strata, with no stable interface.

mod host;
mod jit;
mod machine;
mod outside;
mod probe;
mod state;
mod statistics;
#[cfg(test)]
mod tests;
mod tripwires;

pub use host::MemoryAccess;
pub use machine::{ConcreteMachine, Engine, Snapshot};
pub use state::{StepRecord, TrapRecord};
pub use statistics::Statistics;
