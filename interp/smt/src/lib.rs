//! The Z3 bridge and SMT-LIB output.
//!
//! Terms reach Z3 as SMT-LIB text, from the same writer that makes certificates. A solution is
//! evaluated against the question before anyone sees it.
//!
//! Internal to strata: use the `strata` crate instead.

mod answer;
mod backend;
mod bitvector;
mod certificate;
mod climb;
mod evaluate;
mod float;
mod ground;
mod integer;
mod opaque;
mod sampler;
mod script;
mod solution;
mod solver;
mod spell;
#[cfg(test)]
mod tests;
mod worker;

pub use answer::{Answer, GaveUp};
pub use certificate::Certificate;
pub use climb::conjuncts;
pub use evaluate::{Datum, Tape, Valuation};
pub use ground::has_quantifier;
pub use integer::is_linear;
pub use opaque::opaque;
pub use sampler::{Number, Sampler};
pub use solution::Solution;
pub use solver::{Solver, version};
