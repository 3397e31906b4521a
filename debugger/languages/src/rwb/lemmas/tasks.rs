//! Recognises periodic tasks on one processor, where each step is a slot of time.
//!
//! A thread's period, cost and deadline are guessed from two walks of its graph. The whole graph is
//! then checked against that guess, and the blocking against a policy, so a guess is never trusted.

use crate::rwb::behaviour::Events;
use crate::rwb::graph::{Graph, Graphs, Node, NodeId};
use crate::rwb::syntax::Event;
use itertools::Itertools;
use rustc_hash::{FxHashMap, FxHashSet};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(in crate::rwb) struct Job {
    /// The slots since the last release. Before the first it is negative.
    pub age: i64,
    /// The slots that it still needs.
    pub left: i64,
}

#[derive(Clone)]
pub(in crate::rwb) struct Task {
    pub thread: usize,
    pub period: i64,
    pub cost: i64,
    pub deadline: i64,
    pub offset: i64,
    /// The events that give it a slot.
    own: Events,
    /// Each pair that a run can reach.
    pairs: Vec<(Job, NodeId)>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(in crate::rwb) enum Policy {
    FixedPriority,
    EarliestDeadline,
}

#[derive(Clone)]
pub(in crate::rwb) struct TaskSet {
    /// Under fixed priorities, from the most urgent.
    pub tasks: Vec<Task>,
    pub policy: Policy,
}

fn requested(graph: &Graph) -> Events {
    let mut all = graph.node(0).requests.clone();
    graph.nodes().for_each(|node| all.union_with(&node.requests));
    all
}

impl Task {
    pub fn first_job(&self) -> Job {
        Job { age: -self.offset, left: if self.offset == 0 { self.cost } else { 0 } }
    }

    /// The job after one more slot, unless it has then missed its deadline.
    pub fn after(&self, job: Job, is_served: bool) -> Option<Job> {
        let (age, left) = (job.age + 1, job.left - i64::from(is_served));
        let is_released = age == 0 || age == self.period;
        (left == 0 || age < self.deadline).then_some(if is_released {
            Job { age: 0, left: self.cost }
        } else {
            Job { age, left }
        })
    }

    /// A node that stands for a job.
    pub fn node_of(&self, job: Job) -> Option<NodeId> {
        self.pairs.iter().find(|(own, _)| *own == job).map(|&(_, node)| node)
    }

    /// Whether each release finds the thread in the same node, so that its past does not matter.
    pub fn forgets(&self) -> bool {
        self.pairs.iter().filter(|(job, _)| job.age == 0).count() == 1
    }

    /// `offered` has the events that any thread ever requests, and `idle` those that are no task's.
    fn guess(thread: usize, graph: &Graph, offered: &Events, idle: &Events) -> Option<Self> {
        let mut own = requested(graph);
        own.difference_with(idle);
        let passed_over = |node: &Node| {
            offered
                .difference(&own)
                .find(|&event| !node.blocks[event])
                .map(|event| node.next(event as Event))
        };
        let served = |node: &Node| {
            node.requests.intersection(&own).next().map(|event| node.next(event as Event))
        };
        let walk = |from, next: &dyn Fn(&Node) -> Option<NodeId>| {
            std::iter::successors(Some(from), |&id| next(graph.node(id)))
                .take(3 * graph.locals.len())
                .collect_vec()
        };
        let unhindered = walk(0, &|node| served(node).or_else(|| passed_over(node)));
        let is_busy = |&id: &NodeId| !graph.node(id).requests.is_disjoint(&own);
        let offset = unhindered.iter().position(is_busy)?;
        let cost = unhindered[offset..].iter().position(|id| !is_busy(id))?;
        let period = cost + unhindered[offset + cost..].iter().position(is_busy)?;
        let starved = walk(unhindered[offset], &passed_over);
        let deadline = starved.iter().position(|&id| graph.node(id).is_bad).unwrap_or(period);
        let [period, cost, deadline, offset] =
            [period, cost, deadline, offset].map(|slots| slots as i64);
        (offset < period && deadline <= period).then_some(Self {
            thread,
            period,
            cost,
            deadline,
            offset,
            own,
            pairs: Vec::new(),
        })
    }

    /// Follows the graph and the guess side by side, under every event that can happen.
    fn confirm(mut self, graph: &Graph, offered: &Events) -> Option<Self> {
        self.pairs.push((self.first_job(), 0));
        let (mut seen, mut next): (FxHashSet<_>, _) = (self.pairs.iter().copied().collect(), 0);
        while let Some(&(job, id)) = self.pairs.get(next) {
            let node = graph.node(id);
            let is_busy = !node.requests.is_disjoint(&self.own);
            let is_fit = if job.left > 0 {
                is_busy && node.requests.intersection(&self.own).all(|event| !node.blocks[event])
            } else {
                !is_busy
            };
            (is_fit && !node.is_bad && self.pairs.len() <= 4 * graph.locals.len()).then_some(())?;
            for event in offered
                .difference(&node.blocks)
                .filter(|&event| !self.own[event] || node.requests[event])
            {
                let to = node.next(event as Event);
                match self.after(job, self.own[event]) {
                    Some(job) if seen.insert((job, to)) => self.pairs.push((job, to)),
                    Some(_) => {}
                    None => graph.node(to).is_bad.then_some(())?,
                }
            }
            next += 1;
        }
        Some(self)
    }

    /// The nodes in which it has work, or those in which it has none.
    fn nodes<'a>(
        &'a self,
        graphs: &'a Graphs,
        is_busy: bool,
    ) -> impl Iterator<Item = (Job, &'a Node)> + Clone {
        let pairs = self.pairs.iter().filter(move |(job, _)| (job.left > 0) == is_busy);
        pairs.map(|&(job, id)| (job, graphs.of[self.thread].node(id)))
    }
}

impl TaskSet {
    /// Every thread must be a task, or else have one state in which it hinders nothing. An event is
    /// an idle slot if such a thread requests it, or several tasks do.
    pub fn find(graphs: &Graphs) -> Option<Self> {
        graphs.of.iter().all(|graph| graph.is_whole).then_some(())?;
        let (mut offered, mut idle) = (graphs.program.no_events(), graphs.program.no_events());
        for requests in graphs.of.iter().map(requested) {
            idle.union_with(&(&offered & &requests));
            offered.union_with(&requests);
        }
        let is_bystander = |graph: &Graph| {
            graph.locals.len() == 1
                && !graph.node(0).is_bad
                && graph.node(0).blocks.is_disjoint(&offered)
        };
        let (bystanders, threads): (Vec<_>, Vec<_>) =
            graphs.of.iter().enumerate().partition(|(_, graph)| is_bystander(graph));
        bystanders.iter().for_each(|(_, graph)| idle.union_with(&graph.node(0).requests));
        let task =
            |(thread, graph)| Task::guess(thread, graph, &offered, &idle)?.confirm(graph, &offered);
        let tasks: Vec<Task> = threads.into_iter().map(task).collect::<Option<_>>()?;
        let offers_slots =
            |task: &Task| task.nodes(graphs, false).all(|(_, node)| !node.requests.is_clear());
        let is_never_stuck = bystanders.iter().any(|(_, graph)| !graph.node(0).requests.is_clear())
            || tasks.iter().any(offers_slots);
        let yields = |task: &Task| {
            task.nodes(graphs, false)
                .all(|(_, node)| node.blocks.difference(&task.own).all(|event| !offered[event]))
                && task.nodes(graphs, true).all(|(_, node)| idle.is_subset(&node.blocks))
        };
        (is_never_stuck && !tasks.is_empty() && tasks.iter().all(yields)).then_some(())?;
        match by_priority(&tasks, graphs) {
            Some(tasks) => Some(Self { tasks, policy: Policy::FixedPriority }),
            None => follows_deadlines(&tasks, graphs)
                .then_some(Self { tasks, policy: Policy::EarliestDeadline }),
        }
    }
}

/// The tasks in an order in which each, while it has work, blocks exactly those after it.
fn by_priority(tasks: &[Task], graphs: &Graphs) -> Option<Vec<Task>> {
    let always = |task: &Task, holds: &dyn Fn(&Events) -> bool| {
        task.nodes(graphs, true).all(|(_, node)| holds(&node.blocks))
    };
    let blocks = |task: &Task, other: &Task| always(task, &|blocked| other.own.is_subset(blocked));
    let spares =
        |task: &Task, other: &Task| always(task, &|blocked| other.own.is_disjoint(blocked));
    let blockers = |task: &&Task| {
        tasks.iter().filter(|other| other.thread != task.thread && blocks(other, task)).count()
    };
    let sorted = tasks.iter().sorted_by_cached_key(blockers).cloned().collect_vec();
    sorted
        .iter()
        .tuple_combinations()
        .all(|(first, later)| blocks(first, later) && spares(later, first))
        .then_some(sorted)
}

/// Whether each event stands for a time to its deadline, and a task blocks exactly those of other
/// tasks that are due later. Ties may be broken, but by one order of the threads only.
fn follows_deadlines(tasks: &[Task], graphs: &Graphs) -> bool {
    let (mut due, mut ties) = (FxHashMap::default(), FxHashSet::default());
    for task in tasks {
        for (job, node) in task.nodes(graphs, true) {
            let meaning = (task.thread, task.deadline - job.age);
            if node
                .requests
                .intersection(&task.own)
                .any(|event| *due.entry(event).or_insert(meaning) != meaning)
            {
                return false;
            }
        }
    }
    for task in tasks {
        for (job, node) in task.nodes(graphs, true) {
            for (&event, &(thread, slots)) in
                due.iter().filter(|(_, (thread, _))| *thread != task.thread)
            {
                match (slots.cmp(&(task.deadline - job.age)), node.blocks[event]) {
                    (std::cmp::Ordering::Equal, true) => _ = ties.insert(thread < task.thread),
                    (order, is_blocked) if order.is_gt() != is_blocked => return false,
                    _ => {}
                }
            }
        }
    }
    ties.len() < 2
}
