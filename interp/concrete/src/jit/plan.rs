//! Chooses the blocks of a region from the interpreter's profile, and decides where the region
//! checks its fuel and which guest registers stay in host registers round each loop.

use super::blocks::{Block, BlockId, Code};
use super::template::Node;
use rustc_hash::{FxHashMap, FxHashSet};
use std::collections::BinaryHeap;
use std::sync::Arc;
use strata_float::{Format, Operation};

/// An indirect jump compares its target with at most this many that it is known to take.
const MOST_SUCCESSORS: usize = 16;
/// What x86-64 has left after the frame, the fuel and the temporaries of an access.
const MOST_CARRIED_INTEGERS: usize = 9;
const MOST_CARRIED_FLOATS: usize = 10;

/// A set of the first 128 slots. The others are always read from the frame.
pub type Slots = u128;

pub fn slot_bit(slot: u16) -> Slots {
    1u128.checked_shl(slot.into()).unwrap_or(0)
}

#[derive(Clone)]
pub struct Planned {
    pub id: BlockId,
    pub code: Arc<Code>,
    /// The likeliest first.
    pub successors: Vec<usize>,
    /// Whether there is more than one way in.
    pub merges: bool,
    /// The registers that arrive at a merge in host registers.
    pub carried: Vec<u16>,
    /// At the head of a loop, the most instructions that can run before the next such head.
    pub toll: Option<u64>,
    runs: u64,
}

/// The blocks are in reverse post-order, so the first is the only entry.
#[derive(Clone)]
pub struct Plan {
    pub blocks: Vec<Planned>,
    /// The registers that are used as doubles, and so are best kept in float registers.
    pub doubles: Slots,
}

/// The blocks reachable from `head` that `admit` accepts, the most travelled edges first.
pub fn choose<'a>(
    head: &'a Block,
    most_instructions: usize,
    admit: impl Fn(u64) -> Option<&'a Block>,
) -> Vec<&'a Block> {
    let edges = |block: &'a Block| block.successors.iter().map(|&(pc, count)| (count, pc));
    let (mut chosen, mut size) = (vec![head], head.code.instructions.len());
    let mut seen = FxHashSet::from_iter([head.code.pc]);
    let mut frontier: BinaryHeap<_> = edges(head).collect();
    while let Some((count, pc)) = frontier.pop() {
        if count > 0
            && seen.insert(pc)
            && let Some(block) = admit(pc)
            && size + block.code.instructions.len() <= most_instructions
        {
            size += block.code.instructions.len();
            chosen.push(block);
            frontier.extend(edges(block));
        }
    }
    chosen
}

impl Plan {
    pub fn new(chosen: &[&Block]) -> Self {
        let mut plan = Self { blocks: in_order(chosen), doubles: 0 };
        plan.doubles = plan.blocks.iter().fold(0, |all, block| all | doubles_of(&block.code));
        plan.find_merges();
        plan.set_tolls();
        plan.carry_registers();
        plan
    }

    fn edges(&self) -> impl Iterator<Item = (usize, usize)> {
        let blocks = self.blocks.iter().enumerate();
        blocks.flat_map(|(from, block)| block.successors.iter().map(move |&to| (from, to)))
    }

    pub fn edge_addresses(&self) -> FxHashSet<(u64, u64)> {
        self.edges()
            .map(|(from, to)| (self.blocks[from].code.pc, self.blocks[to].code.pc))
            .collect()
    }

    fn find_merges(&mut self) {
        let mut ways_in = vec![0; self.blocks.len()];
        ways_in[0] = 2;
        self.edges().for_each(|(_, to)| ways_in[to] += 1);
        self.blocks.iter_mut().zip(ways_in).for_each(|(block, ways)| block.merges = ways > 1);
    }

    fn set_tolls(&mut self) {
        let mut is_head = vec![false; self.blocks.len()];
        is_head[0] = true;
        self.edges().filter(|(from, to)| to <= from).for_each(|(_, to)| is_head[to] = true);
        let mut longest = vec![0; self.blocks.len()];
        for (index, block) in self.blocks.iter_mut().enumerate().rev() {
            let onward = block.successors.iter().filter(|&&to| !is_head[to]).map(|&to| longest[to]);
            longest[index] = block.code.instructions.len() as u64 + onward.max().unwrap_or(0);
            block.toll = is_head[index].then_some(longest[index]);
        }
    }

    /// A loop is taken to be the blocks from its head to the last that jumps back to it. Where that
    /// is inexact, the code is only slower.
    fn carry_registers(&mut self) {
        let uses: Vec<_> = self.blocks.iter().map(|block| reads_and_writes(&block.code)).collect();
        let live = self.live_on_entry(&uses);
        let loops: FxHashMap<_, _> =
            self.edges().filter(|(from, to)| to <= from).map(|(from, to)| (to, from)).collect();
        for (index, live) in live.into_iter().enumerate() {
            let around = loops.iter().filter(|&(head, last)| (head..=last).contains(&&index));
            if self.blocks[index].merges
                && let Some((&head, &last)) = around.min_by_key(|&(head, last)| (last - head, head))
            {
                let mut carried = self.busiest(head, last, &uses);
                carried.retain(|&slot| live & slot_bit(slot) != 0);
                self.blocks[index].carried = carried;
            }
        }
    }

    fn live_on_entry(&self, uses: &[(Slots, Slots)]) -> Vec<Slots> {
        let mut live = vec![0; self.blocks.len()];
        let mut changed = true;
        while std::mem::take(&mut changed) {
            for (index, block) in self.blocks.iter().enumerate().rev() {
                let after = block.successors.iter().fold(0, |all, &to| all | live[to]);
                let before = uses[index].0 | after & !uses[index].1;
                changed |= std::mem::replace(&mut live[index], before) != before;
            }
        }
        live
    }

    /// The registers that a loop reads on a good share of its rounds. Those that it also writes
    /// come first, since their latency is the loop's.
    fn busiest(&self, head: usize, last: usize, uses: &[(Slots, Slots)]) -> Vec<u16> {
        let written = uses[head..=last].iter().fold(0, |all, (_, writes)| all | writes);
        let read = uses[head..=last].iter().fold(0, |all, (reads, _)| all | reads);
        let mut scores: Vec<_> = (0..Slots::BITS as u16)
            .filter(|&slot| read & slot_bit(slot) != 0)
            .map(|slot| {
                let readers = (head..=last).filter(|&index| uses[index].0 & slot_bit(slot) != 0);
                let reads: u64 = readers.map(|index| self.blocks[index].runs).sum();
                (if written & slot_bit(slot) != 0 { 2 * reads } else { reads }, slot)
            })
            .filter(|&(score, _)| 2 * score >= self.blocks[head].runs)
            .collect();
        scores.sort_unstable_by(|a, b| b.cmp(a));
        let of_kind = |double: bool| {
            let slots = scores.iter().map(|&(_, slot)| slot);
            slots.filter(move |&slot| (self.doubles & slot_bit(slot) != 0) == double)
        };
        let integers = of_kind(false).take(MOST_CARRIED_INTEGERS);
        integers.chain(of_kind(true).take(MOST_CARRIED_FLOATS)).collect()
    }
}

fn in_order(chosen: &[&Block]) -> Vec<Planned> {
    let places: FxHashMap<_, _> = chosen.iter().zip(0..).map(|(it, at)| (it.code.pc, at)).collect();
    let successors = |block: &Block| -> Vec<usize> {
        let mut edges = block.successors.to_vec();
        edges.sort_unstable_by_key(|&(pc, count)| (std::cmp::Reverse(count), pc));
        edges.iter().filter_map(|(pc, _)| places.get(pc).copied()).take(MOST_SUCCESSORS).collect()
    };
    let (mut order, mut seen) = (Vec::new(), vec![false; chosen.len()]);
    seen[0] = true;
    // The likeliest successor is visited last, which puts it next in the reversed order.
    let mut path = vec![(0, successors(chosen[0]))];
    while let Some((block, waiting)) = path.last_mut() {
        match waiting.pop() {
            Some(next) if std::mem::replace(&mut seen[next], true) => {}
            Some(next) => path.push((next, successors(chosen[next]))),
            None => {
                order.push(*block);
                path.pop();
            }
        }
    }
    order.reverse();
    let mut new_places = vec![0; chosen.len()];
    order.iter().enumerate().for_each(|(new, &old)| new_places[old] = new);
    let planned = order.iter().map(|&old| Planned {
        id: chosen[old].id,
        code: chosen[old].code.clone(),
        successors: successors(chosen[old]).into_iter().map(|to| new_places[to]).collect(),
        merges: false,
        carried: Vec::new(),
        toll: None,
        runs: chosen[old].runs,
    });
    planned.collect()
}

/// The registers that a block reads before it writes them, and those that it writes.
fn reads_and_writes(code: &Code) -> (Slots, Slots) {
    code.instructions.iter().fold((0, 0), |(reads, writes), instruction| {
        let template = &instruction.template;
        let accrued = template.accrual.map_or(0, |accrual| slot_bit(accrual.slot));
        let read = template.reads().fold(0, |all, slot| all | slot_bit(slot)) & !accrued;
        let written = template.writes.iter().fold(0, |all, &(slot, _)| all | slot_bit(slot));
        (reads | read & !writes, writes | written)
    })
}

fn doubles_of(code: &Code) -> Slots {
    use Operation::{Add, Compare, Div, Mul, MulAdd, Sqrt, Sub};
    let mut doubles = 0;
    for template in code.instructions.iter().map(|instruction| &instruction.template) {
        for id in template.ids() {
            let Node::Float(call) = template.node(id) else { continue };
            let (Add(format)
            | Sub(format)
            | Mul(format)
            | Div(format)
            | MulAdd(format)
            | Sqrt(format)
            | Compare { format, .. }) = call.operation
            else {
                continue;
            };
            let read =
                call.operands.into_iter().filter_map(|operand| match template.node(operand) {
                    Node::Register(slot) => Some(slot),
                    _ => None,
                });
            let is_float = call.operation.result_width() == 64;
            let written = template.writes.iter().filter(|write| is_float && write.1 == id);
            if format == Format::Double {
                doubles |=
                    read.chain(written.map(|write| write.0)).fold(0, |all, s| all | slot_bit(s));
            }
        }
    }
    doubles
}
