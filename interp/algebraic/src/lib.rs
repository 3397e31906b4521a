//! The algebraic interpreter, and [`prove`], which combines it with the symbolic and concrete ones.
//!
//! Machine code is compiled into a small pure ML (`lift`), whose refinement types are guessed from
//! short runs (`sample`) and weakened until the solver accepts them (`infer`). Guessing is never
//! trusted: a proof is the questions that `horn` states, and a refutation is a run that `replay` saw.
//!
//! Internal to strata: use the `strata` crate instead.

mod advice;
mod caller;
mod decide;
mod engines;
mod graph;
mod hints;
mod horn;
mod infer;
mod lanes;
mod lift;
mod listing;
mod ml;
mod obligation;
mod prepare;
pub mod product;
mod prove;
mod reading;
mod reflect;
mod replay;
mod report;
mod request;
mod run;
mod sample;
mod setup;
pub mod simulation;
mod suggest;
mod task;
mod text;

pub use caller::Caller;
pub use prove::prove;
pub use reading::{Arrival, Reading};
pub use report::{Counterexample, Failure, Proof, Report, Verdict, explained, spelt};
pub use request::{DEFAULT_TIMEOUT, Engine, Midway, ProveError, Request};
pub use sample::number_of;
pub use setup::Setup;
pub use task::scope::State;
pub use task::{Input, Task, never_written};
pub use text::conjunction;
