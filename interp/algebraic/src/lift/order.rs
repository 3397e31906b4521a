//! The order in which a lifting that unrolls takes instructions, so that the arms of a branch meet again.
//!
//! A compiler may put an arm after the function's end, and jump back from there. That is no round of a
//! loop, so the order is that of the flow and not of the addresses. Any order is sound.

use crate::graph::{outermost_loops, traverse};
use crate::task::Task;
use rustc_hash::FxHashMap;
use std::ops::Range;
use strata_isa::abi::{self, Flow};
use strata_symbolic::successors;
use strata_term::Term;

#[derive(Default)]
pub(super) struct Order(FxHashMap<u64, Position>);

#[derive(Clone, Copy)]
struct Position {
    rank: u64,
    /// The address of the outermost loop that it is in.
    within: Option<u64>,
}

impl Order {
    /// An address in the same function, which falls only along an edge that closes a loop.
    pub fn of(&mut self, task: &Task, pc: u64) -> u64 {
        if !self.0.contains_key(&pc)
            && let Some((symbol, 0)) = task.program.symbols.at(pc)
        {
            self.0.extend(positions(task, pc..pc + symbol.size).into_iter().flatten());
        }
        self.0.entry(pc).or_insert(Position { rank: pc, within: None }).rank
    }

    pub fn leaves_loop(&self, from: u64, to: u64) -> bool {
        let within = |pc| self.0.get(&pc).and_then(|own| own.within);
        within(from).is_some() && within(from) != within(to)
    }
}

/// `None` if the function jumps through a table.
fn positions(task: &Task, function: Range<u64>) -> Option<Vec<(u64, Position)>> {
    let (mut addresses, mut edges) = (vec![function.start], Vec::new());
    let mut numbers = FxHashMap::from_iter([(function.start, 0)]);
    while let Some(&pc) = addresses.get(edges.len()) {
        let inside = targets(task, pc)?.into_iter().filter(|to| function.contains(to));
        let number = |to| {
            *numbers.entry(to).or_insert_with(|| {
                addresses.push(to);
                addresses.len() - 1
            })
        };
        edges.push(inside.map(number).collect());
    }
    let found = traverse(&edges);
    let loops = outermost_loops(&edges, &found.heads);
    let position = |(node, &pc): (usize, &u64)| {
        let (rank, within) =
            (function.start + found.rank[node] as u64, loops[node].map(|head| addresses[head]));
        (pc, Position { rank, within })
    };
    Some(addresses.iter().enumerate().map(position).collect())
}

fn targets(task: &Task, pc: u64) -> Option<Vec<u64>> {
    let (model, memory) = (&task.model, &task.start.memory);
    let word = memory.load(pc, 4).or_else(|_| memory.load(pc, 2)).ok()?.as_u64()? as u32;
    let following = pc + u64::from(model.instruction_length(word as u16).ok()?);
    let Ok(summary) = model.summarise(&task.start.hart, word) else { return Some(vec![following]) };
    let here = model.slot_info(model.pc()).leaf;
    let address = |(_, to): (Term, Term)| {
        to.substitute(|part| (part == here).then(|| here.like(pc.into()))).as_u64()
    };
    match abi::flow(model, &summary) {
        Flow::Call | Flow::MillicodeCall => Some(vec![following]),
        Flow::Return => Some(Vec::new()),
        Flow::Other => successors(summary.next_pc).into_iter().map(address).collect(),
    }
}
