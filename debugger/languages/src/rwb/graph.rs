//! Each thread's own graph: its local states under every event that it does not block itself.
//!
//! A graph that is too large to list is built as a search reaches its nodes, and matches no lemma.

use super::behaviour::{Behaviour, Events};
use super::syntax::{Event, Local, Program};
use rustc_hash::FxHashMap;
use strata_base::{Control, Interruption};

/// The most nodes that are listed ahead of a search, for one thread and for all. A node counts once
/// more for each [`EVENTS_IN_A_NODE`] events of the program.
const MOST_NODES: usize = 1 << 18;
const MOST_NODES_IN_ALL: usize = 1 << 20;
const EVENTS_IN_A_NODE: usize = 512;

pub(super) type NodeId = u32;

pub(super) struct Node {
    pub requests: Events,
    pub blocks: Events,
    /// The events that lead to another node.
    pub moving: Events,
    pub is_bad: bool,
    /// Ascending: the events from each of these up to the next lead to its node.
    runs: Vec<(Event, NodeId)>,
}

#[derive(Default)]
pub(super) struct Graph {
    /// By [`NodeId`]. The first is the thread's first state.
    pub locals: Vec<Local>,
    nodes: Vec<Option<Node>>,
    ids: FxHashMap<Local, NodeId>,
    pub is_whole: bool,
}

/// The graphs of all the threads. A composite state is a node of each.
pub(super) struct Graphs<'a> {
    pub(super) program: &'a Program,
    pub(super) of: Vec<Graph>,
}

impl Node {
    pub fn next(&self, event: Event) -> NodeId {
        self.runs[self.runs.partition_point(|&(first, _)| first <= event) - 1].1
    }

    /// Each range of events, with the node that they lead to.
    pub fn edges(&self) -> impl Iterator<Item = (std::ops::Range<usize>, NodeId)> {
        let ends =
            self.runs.iter().skip(1).map(|&(first, _)| first as usize).chain([self.moving.len()]);
        self.runs.iter().zip(ends).map(|(&(first, to), end)| (first as usize..end, to))
    }
}

impl Graph {
    /// A node that has been visited, as all are in a whole graph.
    pub fn node(&self, id: NodeId) -> &Node {
        self.nodes[id as usize].as_ref().expect("a node is visited before it is read")
    }

    pub fn nodes(&self) -> impl Iterator<Item = &Node> + Clone {
        self.nodes.iter().flatten()
    }

    fn id_of(&mut self, local: Local) -> NodeId {
        *self.ids.entry(local).or_insert_with_key(|local| {
            self.locals.push(local.clone());
            self.nodes.push(None);
            self.locals.len() as NodeId - 1
        })
    }

    fn expand(&mut self, id: NodeId, behaviour: Behaviour) {
        let Behaviour { requests, blocks, is_bad, moves } = behaviour;
        let (mut targets, mut moving) =
            (vec![id; blocks.len()], Events::with_capacity(blocks.len()));
        for (mut events, local) in moves {
            events.difference_with(&blocks);
            if !events.is_clear() && local != self.locals[id as usize] {
                let to = self.id_of(local);
                events.ones().for_each(|event| targets[event] = to);
                moving.union_with(&events);
            }
        }
        let mut runs: Vec<_> = (0..).zip(targets).collect();
        runs.dedup_by_key(|&mut (_, to)| to);
        runs.shrink_to_fit();
        self.nodes[id as usize] = Some(Node { requests, blocks, moving, is_bad, runs });
    }
}

impl<'a> Graphs<'a> {
    /// With only the first node of each.
    pub fn new(program: &'a Program) -> Self {
        let start = |thread: &super::syntax::Thread| {
            let mut graph = Graph::default();
            graph.id_of(thread.first.clone());
            graph
        };
        Self { program, of: program.threads.iter().map(start).collect() }
    }

    /// Lists every graph that is small enough.
    pub(super) fn explore(&mut self, control: &Control) -> Result<(), Interruption> {
        let mut left = MOST_NODES_IN_ALL / (1 + self.program.event_count() / EVENTS_IN_A_NODE);
        for thread in 0..self.of.len() {
            // Half of what is left is kept for the threads to come.
            let (most, mut visited) = (MOST_NODES.min(left / 2), 0);
            while visited < most.min(self.of[thread].locals.len()) {
                control.check()?;
                self.visit(thread, visited as NodeId);
                visited += 1;
            }
            self.of[thread].is_whole = visited == self.of[thread].locals.len();
            left -= visited;
        }
        Ok(())
    }

    pub(super) fn visit(&mut self, thread: usize, id: NodeId) -> &Node {
        let graph = &mut self.of[thread];
        if graph.nodes[id as usize].is_none() {
            graph.expand(id, self.program.behaviour(thread, &graph.locals[id as usize]));
        }
        graph.node(id)
    }

    pub(super) fn first(&self) -> Vec<NodeId> {
        vec![0; self.of.len()]
    }

    pub(super) fn locals(&self, state: &[NodeId]) -> Vec<Local> {
        self.of.iter().zip(state).map(|(graph, &id)| graph.locals[id as usize].clone()).collect()
    }

    /// Sets `enabled`, and says whether a thread is bad. It visits the state's nodes.
    pub(super) fn survey(&mut self, state: &[NodeId], enabled: &mut Events) -> bool {
        let mut is_bad = false;
        enabled.clear();
        for (thread, &id) in state.iter().enumerate() {
            let node = self.visit(thread, id);
            is_bad |= node.is_bad;
            enabled.union_with(&node.requests);
        }
        self.of
            .iter()
            .zip(state)
            .for_each(|(graph, &id)| enabled.difference_with(&graph.node(id).blocks));
        is_bad
    }

    /// The first enabled event, unless a thread is bad.
    pub(super) fn first_enabled(&mut self, state: &[NodeId]) -> Option<Event> {
        let mut enabled = self.program.no_events();
        let is_bad = self.survey(state, &mut enabled);
        enabled.minimum().filter(|_| !is_bad).map(|event| event as Event)
    }

    pub(super) fn step(&mut self, state: &mut [NodeId], event: Event) {
        for (thread, id) in state.iter_mut().enumerate() {
            *id = self.visit(thread, *id).next(event);
        }
    }
}
