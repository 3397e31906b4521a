//! Visits composite states in the order of their steps, so the first violation has a shortest trace.
//! With no lemma this is breadth-first search.

use super::behaviour::Events;
use super::graph::{Graphs, NodeId};
use super::lemmas::arrays::Pruner;
use super::lemmas::congruence::{Time, first_of};
use super::lemmas::looped::{Looped, Others, Skipper};
use super::store::{StateId, Store};
use super::syntax::Event;
use super::trace::{Part, Shortcut, Trace};
use itertools::Itertools;
use rustc_hash::FxHashMap;
use std::collections::BTreeMap;
use strata_base::{Control, Interruption};

const MOST_BYTES: usize = 2 << 30;
/// About what a node takes that is built during the search.
const NODE_BYTES: usize = 400;
const STATES_BETWEEN_CHECKS: StateId = 1 << 8;
/// Beyond this, a count of steps could overflow.
const LATEST: Time = 1 << 122;
/// The longest word, and the most runs of one event, in which a skip is spelt.
const LONGEST_SPELLING: usize = 1 << 15;

/// Why a search gives up.
#[derive(Debug, thiserror::Error)]
pub(super) enum Limit {
    #[error("{0}")]
    Interrupted(Interruption),
    #[error("the states fill the limit of {} GiB", MOST_BYTES >> 30)]
    Memory,
    #[error("the count of steps has passed 2^122")]
    Steps,
}

pub(super) struct Search<'a, 'p> {
    graphs: &'a mut Graphs<'p>,
    pub skipper: Option<Skipper>,
    pub pruner: Option<Pruner>,
    pub store: Store,
    /// The steps to the states that are being visited.
    pub now: Time,
    /// By event, the threads that it may move.
    movers: Vec<Vec<usize>>,
    /// By the time at which they end, the states that skips start from, with the time there.
    pending: BTreeMap<Time, Vec<(StateId, Time)>>,
    /// The length of the skip that led to a state.
    pub skips: FxHashMap<StateId, Time>,
    /// How many states were left because only looped threads ever move from there.
    pub endless: u64,
}

impl<'a, 'p> Search<'a, 'p> {
    pub fn new(graphs: &'a mut Graphs<'p>, looped: Option<Looped>, pruner: Option<Pruner>) -> Self {
        let mut movers = vec![Vec::new(); graphs.program.event_count()];
        for (thread, graph) in graphs.of.iter().enumerate() {
            let mut moving = graphs.program.no_events();
            moving.set_range(.., !graph.is_whole);
            graph.nodes().for_each(|node| moving.union_with(&node.moving));
            moving.ones().for_each(|event| movers[event].push(thread));
        }
        let mut store = Store::new(graphs);
        store.insert(&store.pack(&graphs.first()), 0);
        let (pending, skips) = Default::default();
        Self {
            graphs,
            skipper: looped.map(Skipper::new),
            pruner,
            store,
            now: 0,
            movers,
            pending,
            skips,
            endless: 0,
        }
    }

    /// A shortest trace to a violation, if there is one.
    pub fn run(&mut self, control: &Control) -> Result<Option<Trace>, Limit> {
        let (mut state, mut enabled) = (self.graphs.first(), self.graphs.program.no_events());
        let (mut packed, mut next) = (Vec::new(), 0);
        loop {
            let level = next..self.store.len();
            next = level.end;
            for id in level {
                if id.is_multiple_of(STATES_BETWEEN_CHECKS) || self.skipper.is_some() {
                    self.check_limits(control)?;
                }
                self.store.unpack(id, &mut state);
                let is_bad = self.graphs.survey(&state, &mut enabled);
                if is_bad || enabled.is_clear() && !self.graphs.program.allows_deadlock {
                    return Ok(Some(self.trace_to(id)));
                }
                let is_done = enabled.is_clear()
                    || self
                        .pruner
                        .as_mut()
                        .is_some_and(|pruner| pruner.prunes(self.graphs, &state))
                    || self.skip(id, &state, &enabled);
                if !is_done {
                    self.add_successors(id, &state, &enabled, &mut packed);
                }
            }
            self.now = match self.pending.first_key_value() {
                _ if next < self.store.len() => self.now + 1,
                Some((&time, _)) => time,
                None => return Ok(None),
            };
            self.land_skips(&mut state);
        }
    }

    fn check_limits(&self, control: &Control) -> Result<(), Limit> {
        control.check().map_err(Limit::Interrupted)?;
        control.report("searching states", self.store.len().into(), None);
        let nodes: usize = self.graphs.of.iter().map(|graph| graph.locals.len()).sum();
        let node_bytes = NODE_BYTES + self.movers.len() / 2;
        if self.store.bytes()
            + nodes * node_bytes
            + self.skips.capacity() * size_of::<(StateId, Time)>()
            > MOST_BYTES
        {
            return Err(Limit::Memory);
        }
        (self.now < LATEST).then_some(()).ok_or(Limit::Steps)
    }

    fn add_successors(
        &mut self,
        id: StateId,
        state: &[NodeId],
        enabled: &Events,
        packed: &mut Vec<u64>,
    ) {
        for event in enabled.ones() {
            self.store.packed(id).clone_into(packed);
            for &thread in &self.movers[event] {
                self.store.set(
                    packed,
                    thread,
                    self.graphs.of[thread].node(state[thread]).next(event as Event),
                );
            }
            self.store.insert(packed, id);
        }
    }

    /// Says whether the state's successors are taken care of.
    fn skip(&mut self, id: StateId, state: &[NodeId], enabled: &Events) -> bool {
        let Some(skipper) =
            self.skipper.as_mut().filter(|skipper| skipper.looped.lead_in <= self.now)
        else {
            return false;
        };
        let others = skipper.looped.others(self.graphs, state);
        if !others.moving.is_disjoint(enabled) {
            return false;
        }
        match skipper.next_stop(self.graphs, others, self.now) {
            Some(time) if time == self.now + 1 => return false,
            Some(time) => self.pending.entry(time).or_default().push((id, self.now)),
            None => self.endless += 1,
        }
        true
    }

    fn land_skips(&mut self, state: &mut [NodeId]) {
        let Some(skipper) = &self.skipper else { return };
        for (from, start) in self.pending.remove(&self.now).unwrap_or_default() {
            self.store.unpack(from, state);
            skipper.looped.move_to(state, self.now);
            if let Some(id) = self.store.insert(&self.store.pack(state), from) {
                self.skips.insert(id, self.now - start);
            }
        }
    }

    fn trace_to(&mut self, last: StateId) -> Trace {
        let path = std::iter::successors(Some(last), |&id| {
            (id > 0).then(|| self.store.parents[id as usize])
        })
        .collect_vec();
        let looped = self.skipper.take().map(|skipper| skipper.looped);
        let (mut trace, mut now) = (Trace::default(), 0);
        let (mut state, mut enabled) = (self.graphs.first(), self.graphs.program.no_events());
        for (&from, &to) in path.iter().rev().tuple_windows() {
            self.store.unpack(from, &mut state);
            self.graphs.survey(&state, &mut enabled);
            if let Some((looped, &steps)) = looped.as_ref().zip(self.skips.get(&to)) {
                let others = looped.others(self.graphs, &state);
                match spell(self.graphs, looped, &others, &mut state, now..now + steps) {
                    Some(words) => {
                        words.into_iter().for_each(|(word, times)| trace.push(word, times))
                    }
                    None => trace.parts.push(Part::Unspelt(steps)),
                }
                now += steps;
                continue;
            }
            let leads_there = |&event: &usize| {
                let mut next = state.clone();
                self.graphs.step(&mut next, event as Event);
                self.store.pack(&next) == self.store.packed(to)
            };
            trace.push(
                enabled.ones().find(leads_there).map(|event| event as Event).into_iter().collect(),
                1,
            );
            now += 1;
        }
        Trace { shortcut: looped.map_or(Shortcut::None, Shortcut::Looped), ..trace }
    }
}

/// Events that fill a skip, as words and their counts: the same word throughout if there is a short
/// one, and otherwise each event for as long as it stays enabled.
fn spell(
    graphs: &mut Graphs,
    looped: &Looped,
    others: &Others,
    state: &mut [NodeId],
    skip: std::ops::Range<Time>,
) -> Option<Vec<(Vec<Event>, Time)>> {
    let mut event_at = |graphs: &mut Graphs, time| {
        looped.move_to(state, time);
        graphs.first_enabled(state)
    };
    let steps = skip.end - skip.start;
    if let Some(period) = looped
        .idle_period(graphs, others, LONGEST_SPELLING)
        .filter(|&period| 2 * period as Time <= steps)
    {
        let word: Vec<_> =
            skip.take(period).map(|time| event_at(graphs, time)).collect::<Option<_>>()?;
        let rest = word[..(steps % period as Time) as usize].to_vec();
        return Some(match word.iter().all_equal() {
            true => vec![(vec![word[0]], steps)],
            false => vec![(word, steps / period as Time), (rest, 1)],
        });
    }
    let (mut runs, mut now, mut disabled) = (Vec::new(), skip.start, FxHashMap::default());
    while now < skip.end {
        let event = event_at(graphs, now).filter(|_| runs.len() < LONGEST_SPELLING)?;
        let times = disabled
            .entry(event)
            .or_insert_with(|| looped.disabled(graphs, others, [event as usize].into_iter()));
        let end = first_of(times.as_ref()?, now + 1, skip.end).unwrap_or(skip.end);
        runs.push((vec![event], end - now));
        now = end;
    }
    Some(runs)
}
