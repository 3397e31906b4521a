//! Weak memory: Cat, litmus tests and races.
//!
//! Each hart runs on summaries from the Sail model, with every value that a load might get. That gives
//! its accesses, its fences and the dependencies between them. One run a hart, with a store for each
//! load to read, is a candidate execution, and a Cat model says if it is allowed.
//!
//! Two things are assumed of every Cat model: a hart does not read past its own latest store, and no
//! value justifies itself through a cycle of dependencies.
//!
//! Internal to strata: use the `strata` crate instead.

mod cat;
mod error;
mod event;
mod execution;
mod explain;
mod graph;
mod hart;
pub mod litmus;
mod loops;
mod question;
mod race;
mod relation;
mod repair;
mod runner;
mod scenario;
mod schedule;
mod search;
mod sharing;

pub use cat::CatModel;
pub use error::WeakError;
pub use explain::{Cycle, Witness};
pub use race::{Race, RaceVerdict, Violation, race_lines};
pub use repair::Suggestion;
pub use scenario::Scenario;
pub use schedule::Turn;

/// Parsers and Cat models recurse.
const STACK_BYTES: usize = 32 << 20;

/// Does the jobs on every core, and gives their results in order.
pub fn in_parallel<J: Sync, R: Send>(
    jobs: &[J],
    work: impl Fn(&J) -> R + Sync,
) -> Result<Vec<R>, WeakError> {
    use rayon::prelude::*;
    // Rayon takes 0 as one thread for each core.
    let threads = usize::from(jobs.len() == 1);
    let pool =
        rayon::ThreadPoolBuilder::new().num_threads(threads).stack_size(STACK_BYTES).build()?;
    Ok(pool.install(|| jobs.par_iter().with_max_len(1).map(&work).collect()))
}
