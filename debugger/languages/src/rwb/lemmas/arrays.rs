//! Shared arrays: once a cell is fixed, its other reads and writes are dead, and what needs them
//! cannot happen.
//!
//! An event is dead if one thread blocks it in every node that it can still reach, or no thread can
//! reach a request for it. Dead events shrink what can be reached, so this is repeated.

use crate::rwb::behaviour::Events;
use crate::rwb::graph::{Graph, Graphs, Node, NodeId};
use itertools::Itertools;

/// Pruning may visit this many nodes in vain, and this many more for each state of the search. So
/// where it never helps, it costs a small part of the search.
const FIRST_CREDIT: i64 = 1 << 19;
const CREDIT_FOR_A_STATE: i64 = 1;
/// A state that is pruned earns back this many times its cost.
const REWARD: i64 = 16;

/// Whether a thread holds a value: each event that moves it leads to one node, and each of several
/// nodes has an event that all the others block.
pub(in crate::rwb) fn is_cell(graph: &Graph) -> bool {
    let events = 0..graph.node(0).blocks.len();
    let is_write_or_idle = |event| {
        graph
            .nodes()
            .filter(|node| node.moving[event])
            .map(|node| node.next(event as u32))
            .all_equal()
    };
    let reader = |event| {
        graph
            .nodes()
            .positions(|node| !node.blocks[event] && !node.moving[event])
            .exactly_one()
            .ok()
    };
    let is_read = |&event: &usize| graph.nodes().all(|node| !node.moving[event]);
    events.clone().all(is_write_or_idle)
        && events.filter(is_read).filter_map(reader).unique().count() > 1
}

pub(in crate::rwb) struct Pruner {
    credit: i64,
    /// How many states were found to need no search.
    pub pruned: u64,
    /// The dead events of the first of them.
    pub first_dead: Option<Events>,
}

impl Pruner {
    pub fn new(graphs: &Graphs) -> Option<Self> {
        graphs.of.iter().all(|graph| graph.is_whole).then_some(Self {
            credit: FIRST_CREDIT,
            pruned: 0,
            first_dead: None,
        })
    }

    /// Whether it is shown that no violation can be reached from this state.
    pub fn prunes(&mut self, graphs: &Graphs, state: &[NodeId]) -> bool {
        self.credit += CREDIT_FOR_A_STATE;
        if self.credit < 0 {
            return false;
        }
        let (mut dead, mut cost) = (graphs.program.no_events(), 0);
        let futures = loop {
            let futures = graphs
                .of
                .iter()
                .zip(state)
                .map(|(graph, &id)| reachable(graph, id, &dead))
                .collect_vec();
            cost += futures.iter().map(|nodes| 1 + nodes.len() as i64).sum::<i64>();
            let more = dead_events(&futures, graphs);
            if more == dead {
                break futures;
            }
            dead = more;
        };
        let is_safe = futures.iter().flatten().all(|node| !node.is_bad)
            && (graphs.program.allows_deadlock || never_deadlocks(&futures, graphs));
        self.credit += if is_safe { REWARD * cost } else { -cost };
        if is_safe {
            self.pruned += 1;
            self.first_dead.get_or_insert(dead);
        }
        is_safe
    }
}

fn reachable<'a>(graph: &'a Graph, from: NodeId, dead: &Events) -> Vec<&'a Node> {
    let (mut seen, mut nodes, mut next) =
        (Events::with_capacity(graph.locals.len()), vec![graph.node(from)], 0);
    seen.insert(from as usize);
    while let Some(&node) = nodes.get(next) {
        for (events, to) in node.edges() {
            if !seen[to as usize] && dead.count_ones(events.clone()) < events.len() {
                seen.insert(to as usize);
                nodes.push(graph.node(to));
            }
        }
        next += 1;
    }
    nodes
}

/// `futures` has the nodes that each thread can reach.
fn dead_events(futures: &[Vec<&Node>], graphs: &Graphs) -> Events {
    let mut dead = graphs.program.no_events();
    futures.iter().flatten().for_each(|node| dead.union_with(&node.requests));
    dead.toggle_range(..);
    for nodes in futures {
        let mut always_blocked = nodes[0].blocks.clone();
        nodes.iter().for_each(|node| always_blocked.intersect_with(&node.blocks));
        dead.union_with(&always_blocked);
    }
    dead
}

/// Whether some thread always asks for an event that it does not block, and that no other can.
fn never_deadlocks(futures: &[Vec<&Node>], graphs: &Graphs) -> bool {
    let (mut by_one, mut by_two) = (graphs.program.no_events(), graphs.program.no_events());
    let mut blockable = vec![by_one.clone(); futures.len()];
    for (nodes, own) in futures.iter().zip(&mut blockable) {
        nodes.iter().for_each(|node| own.union_with(&node.blocks));
        by_two.union_with(&(&by_one & &*own));
        by_one.union_with(own);
    }
    futures.iter().zip(&blockable).any(|(nodes, own)| {
        let is_free = |event: usize| !by_two[event] && by_one[event] == own[event];
        nodes.iter().all(|node| node.requests.difference(&node.blocks).any(is_free))
    })
}
