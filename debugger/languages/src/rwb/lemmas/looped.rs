//! Looped threads: those whose node depends only on how many steps have been taken.
//!
//! While no other thread moves, the next step at which anything can happen solves congruences.

use super::congruence::{Orbit, Phases, Time, Times, first_of};
use crate::rwb::behaviour::Events;
use crate::rwb::graph::{Graph, Graphs, Node, NodeId};
use itertools::Itertools;
use num_integer::Integer;
use rustc_hash::FxHashMap;

/// The most cases into which "no event is enabled" is split.
const MOST_CASES: usize = 1 << 10;
const MOST_CACHED: usize = 1 << 8;

/// What the threads that are not looped do while they stand still.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(in crate::rwb) struct Others {
    requests: Events,
    blocks: Events,
    pub moving: Events,
}

#[derive(Clone)]
pub(in crate::rwb) struct Looped {
    /// Each looped thread that has more than one node.
    pub orbits: Vec<(usize, Orbit)>,
    /// From this step on, all are in their cycles.
    pub lead_in: Time,
}

/// The one node that the events lead to which this one does not block.
fn only_successor(node: &Node, id: NodeId) -> Option<NodeId> {
    let open =
        node.edges().filter(|(events, _)| node.blocks.count_ones(events.clone()) < events.len());
    open.map(|(_, to)| to).dedup().at_most_one().ok().map(|to| to.unwrap_or(id))
}

fn orbit(graph: &Graph) -> Option<Orbit> {
    (graph.is_whole && graph.locals.len() > 1).then_some(())?;
    // Nodes are numbered as they are found, so a looped thread's are in order.
    let nodes = (0..graph.locals.len() as NodeId).collect_vec();
    let successors: Vec<_> =
        nodes.iter().map(|&id| only_successor(graph.node(id), id)).collect::<Option<_>>()?;
    Some(Orbit { nodes, lead_in: *successors.last()? as usize })
}

impl Looped {
    pub fn find(graphs: &Graphs) -> Option<Self> {
        let orbits = graphs
            .of
            .iter()
            .enumerate()
            .filter_map(|(thread, graph)| Some((thread, orbit(graph)?)))
            .collect_vec();
        let lead_in = orbits.iter().map(|(_, orbit)| orbit.lead_in).max()? as Time;
        Some(Self { orbits, lead_in })
    }

    /// Puts the looped threads where they are after so many steps.
    pub fn move_to(&self, state: &mut [NodeId], time: Time) {
        self.orbits.iter().for_each(|(thread, orbit)| state[*thread] = orbit.at(time));
    }

    /// The state's nodes must have been visited.
    pub fn others(&self, graphs: &Graphs, state: &[NodeId]) -> Others {
        let none = graphs.program.no_events();
        let mut others = Others { requests: none.clone(), blocks: none.clone(), moving: none };
        let mut looped = self.orbits.iter().map(|(thread, _)| *thread).peekable();
        for thread in (0..state.len()).filter(|thread| looped.next_if_eq(thread).is_none()) {
            let node = graphs.of[thread].node(state[thread]);
            others.requests.union_with(&node.requests);
            others.blocks.union_with(&node.blocks);
            others.moving.union_with(&node.moving);
        }
        others
    }

    /// For each looped thread, the times at which its node is such.
    fn phases(&self, graphs: &Graphs, is_such: impl Fn(&Node) -> bool) -> Vec<Phases> {
        let of = |(thread, orbit): &(usize, Orbit)| {
            orbit.phases(|_, id| is_such(graphs.of[*thread].node(id)))
        };
        self.orbits.iter().map(of).collect()
    }

    fn enabled(&self, graphs: &Graphs, others: &Others, event: usize) -> Vec<Times> {
        let open = self.phases(graphs, |node| !node.blocks[event]);
        if others.requests[event] {
            return vec![Times::in_all(open)];
        }
        let requesters = self
            .phases(graphs, |node| node.requests[event])
            .into_iter()
            .filter(|when| !when.is_clear());
        requesters.map(|when| Times::in_all(open.iter().cloned().chain([when]))).collect()
    }

    /// The times at which none of these events is enabled, unless they fall into too many cases.
    pub fn disabled(
        &self,
        graphs: &Graphs,
        others: &Others,
        events: impl Iterator<Item = usize>,
    ) -> Option<Vec<Times>> {
        let mut cases = vec![self.phases(graphs, |_| true)];
        for event in events.filter(|&event| !others.blocks[event]) {
            let (blocked, unasked) = (
                self.phases(graphs, |node| node.blocks[event]),
                self.phases(graphs, |node| !node.requests[event]),
            );
            let mut narrower = Vec::new();
            for mut case in cases {
                // The cases are kept apart: the first thread blocks it, or else the second, and so on.
                for (index, blocked) in blocked.iter().enumerate() {
                    if !case[index].is_disjoint(blocked) && case.iter().all(|set| !set.is_clear()) {
                        narrower.push(case.clone());
                        narrower.last_mut()?[index].intersect_with(blocked);
                        case[index].difference_with(blocked);
                    }
                }
                case.iter_mut()
                    .zip(&unasked)
                    .for_each(|(set, unasked)| set.intersect_with(unasked));
                if !others.requests[event] && case.iter().all(|set| !set.is_clear()) {
                    narrower.push(case);
                }
            }
            cases = Some(narrower).filter(|cases| cases.len() <= MOST_CASES)?;
        }
        Some(cases.into_iter().map(Times::in_all).collect())
    }

    /// The times at which a looped thread is bad, another thread can move, or nothing is enabled.
    fn eventful(&self, graphs: &Graphs, others: &Others) -> Option<Vec<Times>> {
        let mut times = self.disabled(graphs, others, 0..others.blocks.len())?;
        times.extend(
            self.phases(graphs, |node| node.is_bad).into_iter().map(|bad| Times::in_all([bad])),
        );
        for event in others.moving.difference(&others.blocks) {
            times.extend(self.enabled(graphs, others, event));
        }
        Some(times)
    }

    /// The period with which the events that move no other thread are offered, if it is at most `longest`.
    pub fn idle_period(&self, graphs: &Graphs, others: &Others, longest: usize) -> Option<usize> {
        let idle = others.moving.zeroes().filter(|&event| !others.blocks[event]).collect_vec();
        self.orbits.iter().try_fold(1, |period: usize, (thread, orbit)| {
            let cycle = orbit.nodes[orbit.lead_in..].iter().map(|&id| graphs.of[*thread].node(id));
            let is_steady = |&event: &usize| {
                cycle.clone().map(|node| (node.requests[event], node.blocks[event])).all_equal()
            };
            Some(if idle.iter().all(is_steady) { period } else { period.lcm(&orbit.period()) })
                .filter(|&all| all <= longest)
        })
    }
}

/// Answers how far a search may skip, and remembers the congruences for each way that the others stand.
pub(in crate::rwb) struct Skipper {
    pub looped: Looped,
    eventful: FxHashMap<Others, Option<Vec<Times>>>,
}

impl Skipper {
    pub fn new(looped: Looped) -> Self {
        Self { looped, eventful: FxHashMap::default() }
    }

    /// A later time up to which nothing happens but that the looped threads turn. `None` if that
    /// goes on for ever. At `now` something must be enabled, and nothing that moves another thread.
    pub fn next_stop(&mut self, graphs: &Graphs, others: Others, now: Time) -> Option<Time> {
        if self.eventful.len() == MOST_CACHED {
            self.eventful.clear();
        }
        match self
            .eventful
            .entry(others)
            .or_insert_with_key(|others| self.looped.eventful(graphs, others))
        {
            Some(times) => first_of(times, now + 1, Time::MAX),
            None => Some(now + 1),
        }
    }
}
