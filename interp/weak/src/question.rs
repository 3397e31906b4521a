//! What a search is asked, and what it shows to the one who asks.

use crate::cat::Judgement;
use crate::event::Location;
use crate::execution::{Events, Graph};
use crate::relation::{Set, members};
use crate::runner::{Ending, Run};
use crate::{Scenario, WeakError};
use std::ops::ControlFlow;

/// How an execution ends: a run for each hart, and the last store to each location looked at.
pub(crate) struct Outcome<'a> {
    pub scenario: &'a Scenario,
    pub runs: &'a [&'a Run],
    pub events: &'a Events,
    pub last_stores: Set,
}

impl Outcome<'_> {
    fn byte(&self, address: u64) -> Option<u8> {
        let shared = members(self.last_stores).find_map(|store| {
            let store = &self.events.0[store];
            let offset = store.location?.bytes().position(|byte| byte == address)?;
            Some(store.written?.to_le_bytes()[offset])
        });
        let private = || self.runs.iter().find_map(|run| Some(run.state.stored.get(&address)?.0));
        shared
            .or_else(private)
            .or_else(|| self.scenario.memory.peek_value(address, 1).ok().map(|byte| byte as u8))
    }

    pub fn value(&self, location: Location) -> Option<u64> {
        location.bytes().enumerate().try_fold(0, |value, (index, address)| {
            Some(value | u64::from(self.byte(address)?) << (8 * index))
        })
    }
}

/// It is shown only executions in which every hart is done.
pub(crate) trait Question {
    /// Whether the final value at this address matters.
    fn observes(&self, address: u64) -> bool;
    /// Whether executions that end like this are worth judging.
    fn considers(&mut self, outcome: &Outcome) -> Result<bool, WeakError>;
    fn judged(&mut self, outcome: &Outcome, graph: &Graph, judgement: Judgement)
    -> ControlFlow<()>;
    /// The search starts again, and will show the same executions once more.
    fn start_again(&mut self) {}
}

/// What a search saw besides. It is whole only if the question did not stop the search.
#[derive(Default)]
pub(crate) struct Coverage {
    pub was_stopped: bool,
    /// Whether every hart is done in some allowed execution.
    pub has_ending: bool,
    /// A hart that the model lets go past the bound of a loop, and the pc of the jump.
    pub cut: Option<(usize, u64)>,
    /// A hart that can get stuck, its pc, and the reason.
    pub stuck: Option<(usize, u64, crate::error::Stuck)>,
    /// Whether a search with higher bounds on loops is worth trying.
    pub was_small: bool,
}

impl Coverage {
    pub fn note(&mut self, hart: usize, ending: &Ending) {
        match ending {
            Ending::Cut(pc) => _ = self.cut.get_or_insert((hart, *pc)),
            Ending::Stuck(pc, why) => _ = self.stuck.get_or_insert((hart, *pc, why.clone())),
            Ending::Done | Ending::Spins => {}
        }
    }

    pub fn would_learn_from(&self, ending: &Ending) -> bool {
        match ending {
            Ending::Cut(_) => self.cut.is_none(),
            Ending::Stuck(..) => self.stuck.is_none(),
            Ending::Done | Ending::Spins => false,
        }
    }
}
