//! A whole run on terms. A round takes every run as far as its next jump back.
//!
//! A run diverges if it comes to the state that it had at the last round that was a power of two.

use super::flow::liveness;
use super::loops::{ClosedForm, Entry};
use super::pass::{Call, Ends, Frontier, State, Value};
use super::syntax::Tag;
use rustc_hash::FxHashMap;
use std::collections::BTreeMap;
use std::time::Duration;
use strata_smt::{GaveUp, Solver};
use strata_term::{Term, post_order};

/// A closed form is only a short cut, so the solver gets little time for it.
const TIME_FOR_A_GUESS: Duration = Duration::from_secs(3);
const MOST_CLOSED_FORMS: usize = 64;

pub(super) struct SymbolicRun<'a> {
    call: Call<'a>,
    live: Vec<Vec<bool>>,
    closed_forms: FxHashMap<Entry, Option<ClosedForm>>,
    /// The runs that have not ended.
    running: Frontier,
    earlier: BTreeMap<usize, State>,
    pub rounds: u64,
    pub ends: Ends,
}

impl<'a> SymbolicRun<'a> {
    pub fn new(call: Call<'a>) -> Self {
        let (function, live) = (call.function, liveness(call.function));
        let (mut running, mut ends) = (Frontier::default(), Ends::none(call.width()));
        let registers = vec![Value::tagged(Tag::UNSET, call.width()); function.registers.len()];
        match function.code.is_empty() {
            true => ends.faults = Term::TRUE,
            false => running.add(0, State { guard: Term::TRUE, registers }),
        }
        Self {
            call,
            live,
            closed_forms: FxHashMap::default(),
            running,
            earlier: BTreeMap::new(),
            rounds: 0,
            ends,
        }
    }

    pub fn is_over(&self) -> bool {
        self.running.0.is_empty()
    }

    pub fn closed_forms(&self) -> usize {
        self.closed_forms.values().flatten().filter(|form| form.rounds.is_some()).count()
    }

    /// The number of distinct terms that it holds.
    pub fn size(&self) -> usize {
        let registers = self.running.0.values().flat_map(|state| &state.registers);
        post_order(registers.map(|value| value.bits).chain([self.ends.any(), self.ends.result]))
            .len()
    }

    /// Doubles the number of rounds, and forgets the states that no run is in.
    pub fn deepen(&mut self, solver: &mut Solver) -> Result<(), GaveUp> {
        for _ in 0..self.rounds.max(1) {
            if self.is_over() {
                return Ok(());
            }
            solver.time_left()?;
            self.round(solver);
        }
        for (pc, state) in std::mem::take(&mut self.running).0 {
            if solver.solve(&[state.guard])?.is_some() {
                self.running.add(pc, state);
            }
        }
        self.earlier.clone_from(&self.running.0);
        Ok(())
    }

    /// Applies the closed form of a loop that starts here. If that has counted its rounds, gives its tail.
    fn skip_loop(&mut self, pc: usize, state: &mut State, solver: &mut Solver) -> Option<usize> {
        let entry = Entry::of(self.call.function, pc, &self.live[pc], state)?;
        if !self.closed_forms.contains_key(&entry) && self.closed_forms.len() < MOST_CLOSED_FORMS {
            solver.set_query_limit(TIME_FOR_A_GUESS);
            self.closed_forms.insert(entry.clone(), ClosedForm::find(&self.call, &entry, solver));
            solver.set_query_limit(Duration::MAX);
        }
        let form = self.closed_forms.get(&entry)?.as_ref()?;
        self.ends.diverges = self.ends.diverges.or(form.skip(state));
        form.rounds.map(|_| entry.tail)
    }

    fn round(&mut self, solver: &mut Solver) {
        self.rounds += 1;
        let mut ahead = std::mem::take(&mut self.running);
        while let Some((pc, mut state)) = ahead.0.pop_first() {
            let skipped = self.skip_loop(pc, &mut state, solver);
            for (from, to, state) in
                self.call.pass(pc, skipped.unwrap_or(pc), state, &mut self.ends)
            {
                match to {
                    // The closed form has shown that no run goes round again.
                    _ if to == pc && skipped.is_some() => {}
                    _ if to > from => ahead.add(to, state),
                    _ => self.jump_back(to, state),
                }
            }
        }
    }

    fn jump_back(&mut self, to: usize, mut state: State) {
        for (value, _) in
            state.registers.iter_mut().zip(&self.live[to]).filter(|(_, is_live)| !**is_live)
        {
            *value = Value::tagged(Tag::UNSET, self.call.width());
        }
        if let Some(earlier) = self.earlier.get(&to) {
            let same =
                state.registers.iter().zip(&earlier.registers).map(|(now, then)| now.equal(*then));
            let repeats = state.split_off(Term::all(same).and(earlier.guard));
            self.ends.diverges = self.ends.diverges.or(repeats);
        }
        self.running.add(to, state);
    }
}
