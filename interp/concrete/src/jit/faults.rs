//! Page faults and interrupts without the evaluator.
//!
//! The trace of a fault follows one path through the page table to one cause. It costs as much as
//! some dozens of faults, so it is made only for a form of instruction that has faulted before.

use super::forms::FormId;
use super::memory::{read_entry, run_physically};
use super::{Jit, Pause};
use crate::state::State;
use rustc_hash::FxHashMap;
use strata_base::Control;
use strata_isa::{Environment, Fetched};
use strata_machine::{Tick, Trap};

const FAULTS_BEFORE_TRACING: i32 = 3;
/// So many more must come after a trace that was of no use.
const PENALTY: i32 = 64;
const MOST_PER_FORM: usize = 32;

/// The form of the instruction, or `None` for a tick that has none.
type Culprit = Option<FormId>;

#[derive(Default)]
struct Known {
    /// The one that last served comes first.
    traces: Vec<FormId>,
    /// The faults that none served.
    missed: i32,
}

#[derive(Default)]
pub struct Faults {
    known: FxHashMap<Culprit, Known>,
    /// The latest tick that was left to the evaluator, and may have been a fault.
    suspect: Option<(Tick, Culprit)>,
}

impl Jit {
    /// Takes the trap that this tick is, if there is a trace of it.
    pub(super) fn fault(
        &mut self,
        state: &mut State,
        instruction: Option<(FormId, Fetched)>,
        control: &Control,
    ) -> Pause {
        // A process's faults are the platform's to find, and a watch may be on a page table.
        if !self.may_call_platform || state.model.environment() == Environment::User {
            return Pause::Evaluate;
        }
        self.count_ticks();
        let (culprit, fetched) = instruction.unzip();
        let Some((id, trap)) = self.known_fault(state, culprit, fetched).or_else(|| {
            self.trace_fault(state, culprit, fetched)?;
            self.known_fault(state, culprit, fetched)
        }) else {
            self.faults.suspect = Some((state.tick.after(self.done), culprit));
            return Pause::Evaluate;
        };
        self.conclude(state, id, Some(trap), 0, control).unwrap_or(Pause::Look)
    }

    /// Learns what the evaluator made of the latest suspect.
    #[inline]
    pub(super) fn judge_suspect(&mut self, state: &State) {
        if let Some((tick, culprit)) = self.faults.suspect.take()
            && state.last_trap.is_some_and(|trap| trap.tick == tick)
        {
            self.faults.known.entry(culprit).or_default().missed += 1;
        }
    }

    /// The values of the trace that it finds are left in place.
    fn known_fault(
        &mut self,
        state: &State,
        culprit: Culprit,
        fetched: Option<Fetched>,
    ) -> Option<(FormId, Trap)> {
        let (pc, word) = (self.pc(), fetched.map_or(0, |it| it.word));
        let (cells, values) = (self.mmu.cells(), &mut self.values);
        let traces = &mut self.faults.known.get_mut(&culprit)?.traces;
        let (place, trap) = traces.iter().enumerate().find_map(|(place, &id)| {
            let form = Some(&self.forms[id]).filter(|form| form.serves(word, cells, values))?;
            let template = form.template.as_ref()?;
            run_physically(template, (cells, pc), &state.machine.memory, values, drop)?;
            let [cause, value] = template.trap?.map(|id| values[id.index()]);
            Some((place, Trap { cause, value }))
        })?;
        traces[..=place].rotate_right(1);
        Some((traces[0], trap))
    }

    #[cold]
    fn trace_fault(
        &mut self,
        state: &State,
        culprit: Culprit,
        fetched: Option<Fetched>,
    ) -> Option<()> {
        let known =
            self.faults.known.get_mut(&culprit).filter(|it| it.missed >= FAULTS_BEFORE_TRACING)?;
        let memory = &|address, size| read_entry(&state.machine.memory, address, size);
        let cells = self.mmu.views.all[self.mmu.views.present].frame.hart();
        let trace = self.mmu.map.trace_fault(cells, fetched, memory);
        let id = self.forms.add_fault(trace, &self.mmu.traits);
        known.missed =
            if id.is_some() && known.traces.len() < MOST_PER_FORM { 0 } else { -PENALTY };
        known.traces.truncate(MOST_PER_FORM - 1);
        known.traces.insert(0, id?);
        Some(())
    }
}
