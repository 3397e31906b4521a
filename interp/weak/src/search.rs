//! Puts traces together into candidate executions, and has the model judge them.

use crate::cat::Judgement;
use crate::event::Location;
use crate::execution::{Events, ExtraFence, Graph};
use crate::relation::{Relation, Set, members, set_of};
use crate::traces::{Trace, Tracer};
use crate::{CatModel, Scenario, WeakError, coherence};
use itertools::Itertools;
use rustc_hash::FxHashSet;
use std::ops::ControlFlow::{self, Break, Continue};
use std::rc::Rc;
use strata_base::Control;

pub(crate) type Flow = Result<ControlFlow<()>, WeakError>;

pub(crate) struct Search<'a> {
    pub scenario: &'a Scenario,
    pub cat: &'a CatModel,
    pub control: &'a Control,
    pub traces: Vec<Vec<Trace>>,
}

/// How an execution ends: a trace for each hart, and the last store to each location looked at.
pub(crate) struct Outcome<'a> {
    pub scenario: &'a Scenario,
    pub traces: &'a [&'a Trace],
    pub events: &'a Events,
    last_stores: &'a [usize],
}

impl Outcome<'_> {
    pub fn byte(&self, address: u64) -> Option<u8> {
        let shared =
            self.last_stores.iter().map(|&store| &self.events.0[store]).find_map(|store| {
                let offset = store.location?.bytes().position(|byte| byte == address)?;
                Some(store.written?.to_le_bytes()[offset])
            });
        let private = || {
            self.traces
                .iter()
                .find_map(|trace| trace.state.stored.get(&address))
                .map(|stored| stored.0)
        };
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

/// What a search is for.
pub(crate) trait Question {
    fn wants(&self, traces: &[&Trace]) -> bool;
    /// Whether it must see even the candidates that are plainly incoherent.
    fn wants_incoherent(&self) -> bool {
        false
    }
    /// Whether the final value at this address matters.
    fn observes(&self, address: u64) -> bool;
    /// Whether executions that end like this are worth judging.
    fn considers(&mut self, outcome: &Outcome) -> Result<bool, WeakError>;
    fn judged(&mut self, outcome: &Outcome, graph: &Graph, judgement: Judgement)
    -> ControlFlow<()>;
}

impl<'a> Search<'a> {
    pub fn new(
        scenario: &'a Scenario,
        cat: &'a CatModel,
        control: &'a Control,
    ) -> Result<Self, WeakError> {
        Ok(Self { scenario, cat, control, traces: Tracer::new(scenario).traces(control)? })
    }

    pub fn ask(&self, extra: &[ExtraFence], question: &mut dyn Question) -> Flow {
        self.combinations(&mut |traces| self.complete(traces, extra, question))
    }

    /// Visits each choice of one trace a hart in which every load has a store that it can read.
    pub fn combinations<'t>(&'t self, visit: &mut dyn FnMut(&[&'t Trace]) -> Flow) -> Flow {
        let stores = |traces: &Vec<Trace>| {
            traces
                .iter()
                .flat_map(Trace::events)
                .filter_map(|event| event.location.zip(event.written))
                .collect()
        };
        let possible: Vec<FxHashSet<(Location, u64)>> = self.traces.iter().map(stores).collect();
        self.combine(&mut Vec::new(), &possible, visit)
    }

    /// Picks a trace for the next hart, as long as every value read so far can still be supplied.
    fn combine<'t>(
        &'t self,
        chosen: &mut Vec<&'t Trace>,
        possible: &[FxHashSet<(Location, u64)>],
        visit: &mut dyn FnMut(&[&'t Trace]) -> Flow,
    ) -> Flow {
        let events = || chosen.iter().flat_map(|trace| trace.events());
        let is_supplied = |read: (Location, u64)| {
            events().any(|store| store.location.zip(store.written) == Some(read))
                || possible[chosen.len()..].iter().any(|stores| stores.contains(&read))
                || self.scenario.initial(read.0) == read.1
        };
        if !events().filter_map(|event| event.location.zip(event.read)).all(is_supplied) {
            return Ok(Continue(()));
        }
        self.control.check()?;
        let Some(traces) = self.traces.get(chosen.len()) else {
            return visit(chosen);
        };
        for (index, trace) in traces.iter().enumerate() {
            if chosen.is_empty() && !self.scenario.is_litmus {
                self.control.report("checking executions", index as u64, Some(traces.len() as u64));
            }
            chosen.push(trace);
            if self.combine(chosen, possible, visit)?.is_break() {
                return Ok(Break(()));
            }
            chosen.pop();
        }
        Ok(Continue(()))
    }

    /// Has the question see each execution that is made of these traces.
    pub fn complete(
        &self,
        traces: &[&Trace],
        extra: &[ExtraFence],
        question: &mut dyn Question,
    ) -> Flow {
        let must_cohere = self.cat.is_coherent && !question.wants_incoherent();
        if !question.wants(traces) || must_cohere && !coherence::is_possible(self.scenario, traces)
        {
            return Ok(Continue(()));
        }
        let events = &Events::new(self.scenario, traces, extra)?;
        let loads: Vec<_> = members(events.select(|event| event.read.is_some())).collect();
        let sources: Vec<_> = loads.iter().map(|&load| events.sources_of(load)).collect();
        if sources.iter().any(Vec::is_empty) {
            return Ok(Continue(()));
        }
        let addresses = events
            .0
            .iter()
            .filter(|event| event.hart.is_none())
            .filter_map(|event| Some(event.location?.address));
        let endings: Vec<_> = addresses
            .filter(|&address| question.observes(address))
            .map(|address| events.last_stores(address))
            .collect();
        let mut graph = Graph::new(events);
        for last_stores in endings.into_iter().multi_cartesian_product() {
            let outcome =
                Outcome { scenario: self.scenario, traces, events, last_stores: &last_stores };
            if !question.considers(&outcome)? {
                continue;
            }
            graph.final_writes = set_of(last_stores.iter().copied());
            for stores in sources.iter().multi_cartesian_product() {
                self.control.check()?;
                if must_cohere && !updates_fit(events, &loads, &stores, graph.final_writes) {
                    continue;
                }
                let mut reads_from = Relation::empty(graph.size());
                stores
                    .into_iter()
                    .zip(&loads)
                    .for_each(|(&store, load)| reads_from.0[store] |= 1 << load);
                graph.reads_from = Rc::new(reads_from);
                if self
                    .cat
                    .judge(&graph, self.control, &mut |judgement| {
                        Ok(question.judged(&outcome, &graph, judgement))
                    })?
                    .is_break()
                {
                    return Ok(Break(()));
                }
            }
        }
        Ok(Continue(()))
    }
}

/// In a coherent execution an AMO comes straight after the store that it reads. So no two read the
/// same store, and none reads one of `last_stores`.
fn updates_fit(events: &Events, loads: &[usize], stores: &[&usize], last_stores: Set) -> bool {
    let mut taken = last_stores;
    for (&load, &&store) in loads.iter().zip(stores) {
        if events.0[load].written.is_some() {
            let source: Set = 1 << store;
            if taken & source != 0 {
                return false;
            }
            taken |= source;
        }
    }
    true
}
