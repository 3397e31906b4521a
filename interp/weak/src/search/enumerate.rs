//! Puts whole traces together into candidate executions, and has the model judge each.

use super::traces::{Trace, traces};
use crate::cat::Judgement;
use crate::event::Location;
use crate::execution::{Events, ExtraFence, Graph};
use crate::question::{Coverage, Outcome, Question};
use crate::relation::{Relation, members, set_of};
use crate::runner::Ending;
use crate::{CatModel, Scenario, WeakError};
use itertools::Itertools;
use rustc_hash::FxHashSet;
use std::ops::ControlFlow::{self, Break, Continue};
use std::rc::Rc;
use strata_base::Control;

/// The most combinations of traces in a search that counts as small.
const SMALL_SEARCH: usize = 2_000;

type Flow = Result<ControlFlow<()>, WeakError>;

pub(super) struct Enumerator<'a> {
    scenario: &'a Scenario,
    cat: &'a CatModel,
    control: &'a Control,
    traces: Vec<Vec<Trace>>,
}

/// Stops at the first execution that the model allows.
struct AnyAllowed;

impl Question for AnyAllowed {
    fn observes(&self, _: u64) -> bool {
        false
    }

    fn considers(&mut self, _: &Outcome) -> Result<bool, WeakError> {
        Ok(true)
    }

    fn judged(&mut self, _: &Outcome, _: &Graph, judgement: Judgement) -> ControlFlow<()> {
        if judgement.failed.is_none() { Break(()) } else { Continue(()) }
    }
}

impl<'a> Enumerator<'a> {
    pub fn new(
        scenario: &'a Scenario,
        cat: &'a CatModel,
        control: &'a Control,
    ) -> Result<Self, WeakError> {
        Ok(Self { scenario, cat, control, traces: traces(scenario, control)? })
    }

    pub fn ask(
        &self,
        extra: &[ExtraFence],
        question: &mut dyn Question,
    ) -> Result<Coverage, WeakError> {
        let size = self.traces.iter().map(Vec::len).fold(1, usize::saturating_mul);
        let mut coverage = Coverage { was_small: size <= SMALL_SEARCH, ..Coverage::default() };
        let flow = self.combinations(&mut |traces| {
            let is_done = traces.iter().all(|trace| trace.ending == Ending::Done);
            let is_news = (is_done && !coverage.has_ending)
                || traces.iter().any(|trace| coverage.would_learn_from(&trace.ending));
            if is_news && self.complete(traces, extra, &mut AnyAllowed)?.is_break() {
                coverage.has_ending |= is_done;
                traces.iter().enumerate().for_each(|(hart, it)| coverage.note(hart, &it.ending));
            }
            if is_done { self.complete(traces, extra, question) } else { Ok(Continue(())) }
        })?;
        Ok(Coverage { was_stopped: flow.is_break(), ..coverage })
    }

    /// Visits each choice of one trace a hart in which every load has a store that it can read.
    fn combinations<'t>(&'t self, visit: &mut dyn FnMut(&[&'t Trace]) -> Flow) -> Flow {
        let stores = |traces: &Vec<Trace>| {
            traces
                .iter()
                .flat_map(|trace| trace.run.events())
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
        let events = || chosen.iter().flat_map(|trace| trace.run.events());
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
    fn complete(
        &self,
        traces: &[&Trace],
        extra: &[ExtraFence],
        question: &mut dyn Question,
    ) -> Flow {
        let runs = &traces.iter().map(|trace| &trace.run).collect_vec();
        let events = &Events::new(self.scenario, runs)?.with_fences(extra)?;
        let loads: Vec<_> = members(events.select(|event| event.read.is_some())).collect();
        let sources: Vec<_> = loads.iter().map(|&load| events.sources_of(load)).collect();
        if sources.iter().any(Vec::is_empty) {
            return Ok(Continue(()));
        }
        let addresses = events.locations().map(|location| location.address);
        let endings: Vec<_> = addresses
            .filter(|&address| question.observes(address))
            .map(|address| events.last_stores(address))
            .collect();
        let mut graph = Graph::new(events);
        for last_stores in endings.into_iter().multi_cartesian_product().map(set_of) {
            self.control.check()?;
            let outcome = Outcome { scenario: self.scenario, runs, events, last_stores };
            if !question.considers(&outcome)? {
                continue;
            }
            graph.final_writes = last_stores;
            for stores in sources.iter().multi_cartesian_product() {
                self.control.check()?;
                let mut reads_from = Relation::empty(graph.size());
                for (&store, load) in stores.into_iter().zip(&loads) {
                    reads_from.0[store] |= 1 << load;
                }
                graph.reads_from = Rc::new(reads_from);
                let visit = &mut |it: Judgement| Ok(question.judged(&outcome, &graph, it));
                if self.cat.judge(&graph, self.control, visit)?.is_break() {
                    return Ok(Break(()));
                }
            }
        }
        Ok(Continue(()))
    }
}
