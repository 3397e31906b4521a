//! Whether code that has not run before is left to the evaluator.
//!
//! Most of a program's start-up runs once, and a small model evaluates an instruction in a tenth of
//! the time that it takes to summarise one. A large model may not, so both are timed.

use super::templates::Templates;
use rustc_hash::FxHashSet;
use std::time::{Duration, Instant};

/// How many of the quickest ticks a summary must cost, for putting it off to pay.
const LEAST_RATIO: u32 = 6;
/// Fewer summaries than this say nothing of their cost.
const LEAST_SAMPLES: usize = 16;

#[derive(Default)]
pub struct ColdCode {
    seen: FxHashSet<u64>,
    left_at: Option<Instant>,
    quickest_tick: Option<Duration>,
}

impl ColdCode {
    pub fn addresses(&self) -> usize {
        self.seen.len()
    }

    /// Says whether the evaluator should run the instruction at `pc`, which is true at most once.
    #[cold]
    pub fn leaves(&mut self, pc: u64, templates: &Templates) -> bool {
        let words = templates.words();
        let pays = |tick: Duration| tick * LEAST_RATIO * (words as u32) < templates.time;
        let leaves =
            (words < LEAST_SAMPLES || self.quickest_tick.is_none_or(pays)) && self.seen.insert(pc);
        self.left_at = leaves.then(Instant::now);
        leaves
    }

    /// The evaluator has done its tick.
    pub fn resume(&mut self) {
        let latest = self.left_at.take().map(|then| then.elapsed());
        self.quickest_tick = self.quickest_tick.into_iter().chain(latest).min();
    }
}
