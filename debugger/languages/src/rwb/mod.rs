//! RWB: threads that request, wait for and block events.
//!
//! `parser` gives a [`Program`], and `behaviour` says what a thread does in a local state. `graph`
//! lists those states for each thread alone. `prove` puts the graphs to the `lemmas`, and leaves the
//! rest to `search`.

mod behaviour;
mod expression;
mod graph;
mod layout;
mod lemmas;
mod notation;
mod open;
mod parser;
mod prove;
mod search;
mod store;
mod syntax;
#[cfg(test)]
mod tests;
mod to_tril;
mod trace;
mod variables;

pub use behaviour::{Behaviour, Offer};
pub use layout::{Header, Moment};
pub use lemmas::congruence::Time;
pub use open::Rwb;
pub use parser::read;
pub use prove::{Counterexample, Lemma, Proof, Violation, prove};
pub use syntax::{Event, Local, Program, Thread};
pub use trace::{Trace, Window};
