//! Builds each allowed execution once, however many interleavings lead to it.
//!
//! As in GenMC (Kokologiannakis and others, PLDI 2019), the search is over graphs and not schedules:
//! harts take steps in a fixed order, and only two things branch, which store a load reads and where
//! a store goes in coherence order. GenMC lets a new store revisit an old load. Here the load may
//! instead wait for a later store, and its hart runs ahead of it if all the others wait too. That
//! reaches load buffering, since under RVWMO no load's store depends on that load.
//!
//! A branch in which a hart spins is dropped: its sibling, in which the hart waits, covers it.

use super::partial::Partial;
use super::positions::Positions;
use crate::cat::Judgement;
use crate::execution::{Events, ExtraFence};
use crate::question::{Coverage, Outcome, Question};
use crate::runner::Runner;
use crate::{CatModel, Scenario, WeakError};
use std::ops::ControlFlow::{Break, Continue};
use strata_base::Control;

/// The most steps of a search that counts as small.
const SMALL_SEARCH: u64 = 50_000;
/// The most steps of a search for rejected executions.
const STEPS_FOR_REJECTED: u64 = 3_000;
/// A search that must start again first goes on for so long, to learn more at once.
const STEPS_WHILE_STALE: u64 = 200;
const REPORT_PERIOD: u64 = 1 << 10;

/// Which objections of the model end a branch.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Pruning {
    Exact,
    /// All but a cycle in the global memory order.
    IgnoringOrder,
    None,
}

pub(super) struct Explorer<'a> {
    scenario: &'a Scenario,
    cat: &'a CatModel,
    control: &'a Control,
    positions: Positions<'a>,
}

impl<'a> Explorer<'a> {
    pub fn new(scenario: &'a Scenario, cat: &'a CatModel, control: &'a Control) -> Self {
        Self { scenario, cat, control, positions: Positions::new(Runner::new(scenario)) }
    }

    pub fn ask(
        &mut self,
        extra: &[ExtraFence],
        pruning: Pruning,
        question: &mut dyn Question,
    ) -> Result<Coverage, WeakError> {
        loop {
            let coverage = self.explore(extra, pruning, question)?;
            if coverage.was_stopped || !self.positions.runner.take_in() {
                return Ok(coverage);
            }
            question.start_again();
        }
    }

    fn explore(
        &mut self,
        extra: &[ExtraFence],
        pruning: Pruning,
        question: &mut dyn Question,
    ) -> Result<Coverage, WeakError> {
        let mut open = vec![Partial::new(self.positions.start(pruning != Pruning::Exact))];
        let (mut coverage, mut steps) = (Coverage::default(), 0u64);
        let mut last_step = if pruning == Pruning::Exact { u64::MAX } else { STEPS_FOR_REJECTED };
        let (mut is_stale, mut positions_seen) = (false, 0);
        while let Some(mut partial) = open.pop().filter(|_| steps < last_step) {
            self.control.check()?;
            steps += 1;
            if steps.is_multiple_of(REPORT_PERIOD) && !self.scenario.is_litmus {
                self.control.report("checking executions", steps, None);
            }
            if !is_stale && positions_seen != self.positions.count {
                (is_stale, positions_seen) =
                    (self.positions.runner.is_stale(), self.positions.count);
                last_step = if is_stale { steps + STEPS_WHILE_STALE } else { last_step };
            }
            for (hart, ending) in std::mem::take(&mut partial.stopped) {
                if coverage.would_learn_from(&ending) && self.allows(&partial, extra, pruning)? {
                    coverage.note(hart, &ending);
                }
            }
            if partial.is_redundant {
                continue;
            }
            let mut successors = partial.successors(&mut self.positions);
            let is_complete = successors.is_empty() && partial.is_complete() && !is_stale;
            // The model is asked only where a branch would otherwise multiply.
            let must_ask = successors.len() > 1 || (is_complete && !coverage.has_ending);
            if partial.is_in_doubt && must_ask && !self.allows(&partial, extra, pruning)? {
                continue;
            } else if let [only] = &mut successors[..] {
                only.is_in_doubt |= partial.is_in_doubt;
            } else if is_complete {
                coverage.has_ending = true;
                if self.show(&partial, extra, question)? {
                    return Ok(Coverage { was_stopped: true, ..coverage });
                }
            }
            open.extend(successors.into_iter().rev());
        }
        Ok(Coverage { was_small: steps <= SMALL_SEARCH, ..coverage })
    }

    fn allows(
        &self,
        partial: &Partial,
        extra: &[ExtraFence],
        pruning: Pruning,
    ) -> Result<bool, WeakError> {
        if pruning == Pruning::None {
            return Ok(true);
        }
        let events = Events::new(self.scenario, &partial.runs())?.with_fences(extra)?;
        let passes = &mut |judgement: Judgement| {
            let passes = match pruning {
                Pruning::Exact => judgement.failed.is_none(),
                _ => judgement.passes_all_but_order(),
            };
            Ok(if passes { Break(()) } else { Continue(()) })
        };
        Ok(self.cat.judge(&partial.graph(&events), self.control, passes)?.is_break())
    }

    /// Whether the question has seen enough.
    fn show(
        &self,
        complete: &Partial,
        extra: &[ExtraFence],
        question: &mut dyn Question,
    ) -> Result<bool, WeakError> {
        let runs = &complete.runs();
        let events = &Events::new(self.scenario, runs)?.with_fences(extra)?;
        let graph = complete.graph(events);
        let outcome =
            Outcome { scenario: self.scenario, runs, events, last_stores: graph.final_writes };
        if !question.considers(&outcome)? {
            return Ok(false);
        }
        let visit = &mut |judgement: Judgement| Ok(question.judged(&outcome, &graph, judgement));
        Ok(self.cat.judge(&graph, self.control, visit)?.is_break())
    }
}
