//! Every way that each hart can run, whatever the others do.
//!
//! A load gets the hart's own latest value or one that another hart can store. What harts can store
//! depends on what they load, so the two grow together to a fixed point. It is finite because a value
//! is dropped if it takes a longer chain of stores than an execution can have.

use crate::event::Location;
use crate::hart::{Choice, Instruction, Origin, State};
use crate::runner::{Decision, Ending, Run, Runner};
use crate::{Scenario, WeakError};
use itertools::Itertools;
use std::collections::BTreeMap;
use strata_base::Control;

const MOST_TRACES: usize = 200_000;

pub(super) struct Trace {
    pub run: Run,
    pub ending: Ending,
}

#[derive(Clone, Default, PartialEq, Eq)]
struct Stores {
    /// The values and harts of the stores to each shared location, with the stores behind each.
    values: BTreeMap<Location, BTreeMap<(u64, usize), u32>>,
    /// The most shared stores that each hart makes.
    counts: Vec<u32>,
}

struct Tracer<'a> {
    runner: Runner<'a>,
    known: Stores,
    learnt: Stores,
}

/// The traces of each hart.
pub(super) fn traces(scenario: &Scenario, control: &Control) -> Result<Vec<Vec<Trace>>, WeakError> {
    let none = Stores { counts: vec![0; scenario.harts.len()], ..Stores::default() };
    let mut tracer = Tracer { runner: Runner::new(scenario), known: none.clone(), learnt: none };
    loop {
        let harts = 0..scenario.harts.len();
        let traces = harts.map(|hart| tracer.traces_of(hart, control)).try_collect()?;
        let is_growing = tracer.learnt != tracer.known;
        if !tracer.runner.take_in() && !is_growing {
            return Ok(traces);
        }
        tracer.known = tracer.learnt.clone();
    }
}

impl Tracer<'_> {
    fn traces_of(&mut self, hart: usize, control: &Control) -> Result<Vec<Trace>, WeakError> {
        let (mut open, mut traces) = (vec![(self.runner.start(hart), None)], Vec::new());
        while let Some((mut run, decision)) = open.pop() {
            control.check()?;
            if traces.len() + open.len() >= MOST_TRACES {
                let what = "the number of ways in which one hart can run";
                return Err(WeakError::TooLarge { what, limit: MOST_TRACES });
            }
            let Err(ending) = self.extend(&mut run, decision, &mut open);
            let stores = run.events().iter().filter(|event| event.written.is_some()).count();
            self.learnt.counts[hart] = self.learnt.counts[hart].max(stores as u32);
            traces.push(Trace { run: run.ended(), ending });
        }
        Ok(traces)
    }

    /// Runs to an ending, starting with a decision already made. The choices not taken go to `open`.
    fn extend(
        &mut self,
        run: &mut Run,
        mut made: Option<Decision>,
        open: &mut Vec<(Run, Option<Decision>)>,
    ) -> Result<std::convert::Infallible, Ending> {
        loop {
            let instruction = self.runner.next(run)?;
            let decision = made.take().unwrap_or_else(|| {
                let decisions = self.decisions(&run.state, &instruction);
                open.extend(decisions[1..].iter().map(|&other| (run.clone(), Some(other))));
                decisions[0]
            });
            let earlier = run.events().len();
            let stepped = self.runner.step(run, &instruction, decision);
            for event in &run.events()[earlier..] {
                let Some((location, value)) = event.location.zip(event.written) else { continue };
                let behind = run.state.stored[&location.address].1.stores;
                let values = self.learnt.values.entry(location).or_default();
                let least = values.entry((value, run.state.number)).or_insert(behind);
                *least = behind.min(*least);
            }
            stepped?;
        }
    }

    /// Never empty.
    fn decisions(&self, state: &State, instruction: &Instruction) -> Vec<Decision> {
        let plain = self.runner.undisturbed(state, instruction);
        if state.may_store_conditionally(instruction) {
            return vec![plain, Decision { loses_reservation: true, ..plain }];
        }
        let (scenario, sharing) = (self.runner.scenario, self.runner.sharing());
        let Some(whole) = state.reads_at(instruction).filter(|&at| sharing.is_shared(scenario, at))
        else {
            return vec![plain];
        };
        let join = |all: Choice, part: Choice| Choice {
            value: all.value | part.value,
            origin: all.origin.join(part.origin),
        };
        let choices = sharing.parts(whole).into_iter().map(|part| {
            let placed =
                |choice: Choice| Choice { value: whole.place(part, choice.value), ..choice };
            self.choices(state, part).into_iter().map(placed).collect_vec()
        });
        let loaded = choices.multi_cartesian_product().filter_map(|it| it.into_iter().reduce(join));
        loaded.take(MOST_TRACES + 1).map(|loaded| Decision { loaded, ..plain }).collect()
    }

    fn choices(&self, state: &State, part: Location) -> Vec<Choice> {
        let mut choices = vec![state.own_view(self.runner.scenario, part)];
        let longest_chain: u32 = self.known.counts.iter().sum();
        for (&(value, hart), &stores) in self.known.values.get(&part).into_iter().flatten() {
            match choices.iter_mut().find(|choice| choice.value == value) {
                _ if hart == state.number || stores > longest_chain => {}
                Some(same) => same.origin.stores = same.origin.stores.min(stores),
                None => choices.push(Choice { value, origin: Origin { events: 0, stores } }),
            }
        }
        choices
    }
}
