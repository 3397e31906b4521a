//! An allowed execution, or the cycle that forbids one, in words.

use crate::Scenario;
use crate::cat::Judgement;
use crate::event::Event;
use crate::execution::{Events, Graph};
use crate::question::Outcome;
use crate::relation::{Relation, Set, members};
use crate::runner::Decision;
use itertools::Itertools;

/// An execution that the model allows.
#[derive(Clone)]
pub struct Witness {
    pub scenario: Scenario,
    pub(crate) events: Events,
    /// The harts' events, in global memory order.
    pub(crate) order: Vec<usize>,
    pub(crate) reads_from: Relation,
    /// From each store to the next one to its location, and from each load to that one.
    pub(crate) next_store: Relation,
    pub(crate) from_reads: Relation,
    /// How each hart ran, and for how many instructions.
    pub(crate) runs: Vec<(Vec<Decision>, usize)>,
}

/// Why an execution is not allowed.
#[derive(Clone)]
pub struct Cycle {
    pub check: String,
    /// Each edge as an event, a relation's name and an event.
    pub edges: Vec<[String; 3]>,
    /// How many of the model's steps it got past. A later failure says more.
    pub(crate) progress: usize,
}

impl Scenario {
    pub(crate) fn describe(&self, event: &Event) -> String {
        let Some(location) = event.location else { return event.barrier.instruction() };
        let (name, value) = (self.name(location.address), |value| self.value(value, location.size));
        let marks = [
            (event.is_exclusive, " (exclusive)"),
            (event.acquire, " (acquire)"),
            (event.release, " (release)"),
        ];
        let action = match (event.read, event.written) {
            (Some(old), Some(new)) => {
                format!("update {name} from {} to {}", value(old), value(new))
            }
            (Some(old), None) => format!("load {name} = {}", value(old)),
            (_, new) => format!("store {name} = {}", value(new.unwrap_or_default())),
        };
        marks.into_iter().filter(|mark| mark.0).fold(action, |text, mark| text + mark.1)
    }

    pub(crate) fn attribute(&self, event: &Event) -> String {
        format!(
            "{}: {}",
            event.hart.map_or("initially", |hart| &self.harts[hart].name),
            self.describe(event)
        )
    }
}

impl Cycle {
    /// Keeps the more telling of `best` and this failure.
    pub(crate) fn keep_best(best: &mut Option<Self>, outcome: &Outcome, mut judgement: Judgement) {
        let progress = judgement.failed.unwrap_or_default();
        if best.as_ref().is_none_or(|best| progress > best.progress)
            && let Some((check, edges)) = judgement.failure()
        {
            let (events, positions) = outcome.events.joined();
            let event = |index: usize| outcome.scenario.attribute(&events.0[positions[index]]);
            *best = Some(Self {
                check: check.into(),
                edges: edges
                    .into_iter()
                    .map(|(from, name, to)| [event(from), name, event(to)])
                    .collect(),
                progress,
            });
        }
    }

    pub fn lines(&self) -> Vec<String> {
        let first = self.edges.first().map(|edge| format!("  {}", edge[0]));
        let edges = self.edges.iter().map(|[_, name, to]| format!("    --{name}--> {to}"));
        [format!("an execution that ends so fails the check `{}`:", self.check)]
            .into_iter()
            .chain(first)
            .chain(edges)
            .collect()
    }
}

/// A total order that extends `required`, and leaves program order only where it must.
fn linearise(events: &Events, required: &Relation) -> Vec<usize> {
    let earlier = required.closure().inverse();
    let (mut left, mut order): (Set, _) = (events.select(|event| event.hart.is_some()), Vec::new());
    while left != 0 {
        let passed = |event: usize| {
            members(left)
                .filter(|&other| other < event && events.0[other].hart == events.0[event].hart)
                .count()
        };
        let is_awaited = |event: usize| {
            members(left).any(|other| passed(other) == 0 && earlier.contains(other, event))
        };
        let cost = |&event: &usize| {
            (earlier.0[event] & left != 0, passed(event) > 0, !is_awaited(event), passed(event))
        };
        let next = members(left).min_by_key(cost).unwrap_or_default();
        order.push(next);
        left &= !(1 << next);
    }
    order
}

impl Witness {
    pub(crate) fn new(outcome: &Outcome, graph: &Graph, judgement: &Judgement) -> Self {
        let required = judgement.order().unwrap_or_else(|| graph.reads_from.clone());
        let coherence = judgement.relation("co").unwrap_or(Relation::empty(graph.size()).into());
        let next_store =
            coherence.combine(&coherence.then(&coherence), |all, distant| all & !distant);
        let (events, positions) = outcome.events.joined();
        let joined =
            |relation: &Relation| relation.renumbered(events.0.len(), |old| positions[old]);
        let run = |run: &&crate::runner::Run| (run.decisions.clone(), run.state.instructions);
        Self {
            scenario: outcome.scenario.clone(),
            order: linearise(&events, &joined(&required)),
            reads_from: joined(&graph.reads_from),
            from_reads: joined(&graph.reads_from.inverse().then(&next_store)),
            next_store: joined(&next_store),
            runs: outcome.runs.iter().map(run).collect(),
            events,
        }
    }

    /// From 1, in global memory order. An initial write has none.
    pub(crate) fn number(&self, event: usize) -> Option<usize> {
        self.order.iter().position(|&other| other == event).map(|position| position + 1)
    }

    /// Accesses of one hart, the earlier in the program first, that take effect the other way round.
    pub(crate) fn reordered(&self) -> impl Iterator<Item = (usize, usize)> {
        let events = &self.events.0;
        let accesses = move |from: usize| {
            self.order[from..].iter().copied().filter(|&event| events[event].location.is_some())
        };
        let passed_by = move |(position, &later): (usize, &usize)| {
            let earlier =
                accesses(position).filter(move |&earlier| events[earlier].precedes(&events[later]));
            earlier
                .filter(move |_| events[later].location.is_some())
                .map(move |earlier| (earlier, later))
        };
        self.order.iter().enumerate().flat_map(passed_by)
    }

    /// What an event does, which store it reads, and which earlier access it overtakes.
    pub(crate) fn note(&self, event: usize) -> String {
        let stores = self.reads_from.pairs().filter(|pair| pair.1 == event).map(|pair| pair.0);
        let source = |number: Option<usize>| match number {
            Some(number) => format!("from store {number}"),
            None => "the initial value".into(),
        };
        let numbers = stores.map(|store| self.number(store)).unique();
        let source = numbers.sorted_by_key(Option::is_none).map(source).join(" and ");
        let separator = if source.is_empty() { "" } else { ", " };
        let passed: Vec<_> = self
            .reordered()
            .filter(|pair| pair.1 == event)
            .filter_map(|pair| Some(self.number(pair.0)?.to_string()))
            .collect();
        let mark = if passed.is_empty() {
            String::new()
        } else {
            format!(" [reordered before {}]", passed.join(", "))
        };
        format!("{}{separator}{source}{mark}", self.scenario.describe(&self.events.0[event]))
    }

    /// Which of the things that could order two accesses are missing.
    fn why_unordered(&self, earlier: usize, later: usize) -> String {
        let events = &self.events.0;
        let (a, b) = (&events[earlier], &events[later]);
        let fences: Vec<_> = events[earlier..later]
            .iter()
            .filter(|event| event.location.is_none() && !event.barrier.orders(a, b))
            .collect();
        let reasons = [
            if a.location.zip(b.location).is_some_and(|(a, b)| a.overlaps(b)) {
                "the load takes its value early from the hart's own store".into()
            } else {
                "their addresses differ".into()
            },
            match fences.first() {
                Some(fence) => format!(
                    "the `{}` between them does not cover this pair",
                    fence.barrier.instruction()
                ),
                None => "no fence between them covers the pair".to_owned(),
            },
            "the first is no acquire and the second no release".into(),
            if b.sources.control >> earlier & 1 == 1 {
                "a branch orders only later stores"
            } else {
                "the second does not depend on the first"
            }
            .into(),
        ];
        reasons.join("; ")
    }

    pub fn lines(&self) -> Vec<String> {
        let Self { scenario, events, .. } = self;
        let step = |(position, &index): (usize, &usize)| {
            let event = &events.0[index];
            let hart = event.hart.map_or("", |hart| &scenario.harts[hart].name);
            format!(
                "{:>3}. {hart}: {}, at {}",
                position + 1,
                self.note(index),
                scenario.place(event.pc)
            )
        };
        let steps = self.order.iter().enumerate().map(step);
        let mut lines = vec!["in global memory order:".to_owned()];
        lines.extend(steps.chain(self.reorderings()));
        if self.reordered().next().is_none() {
            lines.push("nothing is reordered: a plain interleaving gives this outcome".into());
        }
        lines
    }

    /// Each pair that is out of program order, and why no rule orders it.
    pub fn reorderings(&self) -> Vec<String> {
        let Self { scenario, events, .. } = self;
        let pair = |(earlier, later): (usize, usize)| {
            let (first, second) =
                (scenario.attribute(&events.0[earlier]), scenario.describe(&events.0[later]));
            format!(
                "reordered: {first}, and the later {second}\n  no rule orders them: {}",
                self.why_unordered(earlier, later)
            )
        };
        self.reordered().map(pair).collect()
    }
}
