//! A whole run on terms. A round takes every run as far as its next jump back.
//!
//! A run diverges if it comes to the state that it had at the last round that was a power of two.

use super::flow::liveness;
use super::loops::ClosedForm;
use super::pass::{Call, Ends, Frontier, State, Value};
use super::syntax::Tag;
use std::collections::BTreeMap;
use std::time::Duration;
use strata_smt::{GaveUp, Solver};
use strata_term::{Term, post_order};

/// A closed form is only a short cut, so the solver gets little time for it.
const TIME_FOR_A_GUESS: Duration = Duration::from_secs(3);

pub(super) struct Execution<'a> {
    call: Call<'a>,
    live: Vec<Vec<bool>>,
    /// By the loop's head.
    closed_forms: BTreeMap<usize, ClosedForm>,
    /// The runs that have not ended.
    running: Frontier,
    earlier: BTreeMap<usize, State>,
    pub rounds: u64,
    pub ends: Ends,
}

impl<'a> Execution<'a> {
    pub fn new(call: Call<'a>, solver: &mut Solver) -> Self {
        let (function, live) = (call.function, liveness(call.function));
        solver.set_query_limit(TIME_FOR_A_GUESS);
        let closed_form = |head| Some((head, ClosedForm::find(&call, head, &live[head], solver)?));
        let closed_forms = (0..function.code.len()).filter_map(closed_form).collect();
        solver.set_query_limit(Duration::MAX);
        let (mut running, mut ends) = (Frontier::default(), Ends::none(call.width()));
        let registers = vec![Value::tagged(Tag::UNSET, call.width()); function.registers.len()];
        match function.code.is_empty() {
            true => ends.faults = Term::TRUE,
            false => running.add(0, State { guard: Term::TRUE, registers }),
        }
        Self { call, live, closed_forms, running, earlier: BTreeMap::new(), rounds: 0, ends }
    }

    pub fn is_over(&self) -> bool {
        self.running.0.is_empty()
    }

    pub fn closed_forms(&self) -> usize {
        self.closed_forms.len()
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
            self.round();
        }
        for (pc, state) in std::mem::take(&mut self.running).0 {
            if solver.solve(&[state.guard])?.is_some() {
                self.running.add(pc, state);
            }
        }
        self.earlier.clone_from(&self.running.0);
        Ok(())
    }

    fn round(&mut self) {
        self.rounds += 1;
        let mut ahead = std::mem::take(&mut self.running);
        while let Some((pc, mut state)) = ahead.0.pop_first() {
            let skipped = self
                .closed_forms
                .get(&pc)
                .and_then(|form| Some((form.tail, form.skip(&mut state)?)));
            let (last, endless) = skipped.unwrap_or((pc, Term::FALSE));
            self.ends.diverges = self.ends.diverges.or(endless);
            for (from, to, state) in self.call.pass(pc, last, state, &mut self.ends) {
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
