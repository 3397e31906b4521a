//! Machine code in memory. What an instruction does is read from its summary, never from its bits.

use std::ops::Range;
use std::sync::Arc;
use strata_history::Execution;
use strata_isa::{Fetched, Slot, Summary, abi};
use strata_protocol::Direction;
use strata_subject::{CodeMap, STACK_POINTER};
use strata_term::{Op, Term};

/// The lengths that a call can have.
pub(crate) const LENGTHS: [u64; 2] = [4, 2];
/// A longer function is not analysed as a whole.
const LONGEST_FUNCTION: u64 = 1 << 14;
/// How many instructions of a function are searched for a return from a trap.
const LONGEST_HANDLER: usize = 512;

#[derive(Clone, Copy, Debug)]
pub(crate) struct Instruction {
    pub address: u64,
    pub word: u32,
    pub length: u64,
}

impl Instruction {
    pub fn fetch(code: &CodeMap, execution: &mut dyn Execution, address: u64) -> Option<Self> {
        let load = |size| execution.machine().load(address, size).ok()?.known();
        let Fetched { word, length } = code.model.fetch(load)?;
        Some(Self { address, word, length: length.into() })
    }

    pub fn end(self) -> u64 {
        self.address.wrapping_add(self.length)
    }

    pub fn summary(self, code: &CodeMap, execution: &mut dyn Execution) -> Option<Arc<Summary>> {
        code.model.summarise(execution.hart(), self.word).ok()
    }

    /// A term of its summary, with the pc filled in.
    pub fn placed(self, term: Term, code: &CodeMap) -> Term {
        let pc = code.model.slot_info(code.model.pc()).leaf;
        term.substitute(|leaf| (leaf == pc).then(|| pc.like(self.address.into())))
    }

    /// Where it can go next; `None` for a place that depends on a register.
    pub fn successors(self, summary: &Summary, code: &CodeMap) -> Vec<Option<u64>> {
        let next = self.placed(summary.next_pc, code);
        match (next.op(), next.args()) {
            (Op::Select, &[_, first, second]) => vec![first.as_u64(), second.as_u64()],
            _ => vec![next.as_u64()],
        }
    }
}

/// What an instruction does to the call stack, by the psABI's conventions.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Flow {
    Call {
        returns_to: u64,
        /// Millicode, which saves registers for its caller, returns with another stack pointer.
        keeps_stack: bool,
    },
    Return,
    Other,
}

pub(crate) fn flow(code: &CodeMap, execution: &mut dyn Execution, address: u64) -> Flow {
    let instruction = Instruction::fetch(code, execution, address);
    let summarised = instruction
        .and_then(|instruction| Some((instruction, instruction.summary(code, execution)?)));
    summarised.map_or(Flow::Other, |(instruction, summary)| flow_of(code, instruction, &summary))
}

fn flow_of(code: &CodeMap, instruction: Instruction, summary: &Summary) -> Flow {
    match abi::flow(&code.model, summary) {
        abi::Flow::Return => Flow::Return,
        abi::Flow::Other => Flow::Other,
        call => Flow::Call { returns_to: instruction.end(), keeps_stack: call == abi::Flow::Call },
    }
}

/// The address of the call that returns to `site`, and whether it keeps the stack pointer.
pub(crate) fn call_returning_to(
    code: &CodeMap,
    execution: &mut dyn Execution,
    site: u64,
) -> Option<(u64, bool)> {
    LENGTHS.into_iter().map(|length| site.wrapping_sub(length)).find_map(|address| {
        match flow(code, execution, address) {
            Flow::Call { returns_to, keeps_stack } if returns_to == site => {
                Some((address, keeps_stack))
            }
            _ => None,
        }
    })
}

/// Where a run from `start` must next call, return, or jump to a place that a register gives.
/// None if there is too much code before that.
pub(crate) fn next_transfers(
    code: &CodeMap,
    execution: &mut dyn Execution,
    start: u64,
) -> Option<Vec<u64>> {
    let (mut seen, mut waiting, mut transfers) =
        (std::collections::BTreeSet::new(), vec![start], Vec::new());
    while let Some(address) = waiting.pop() {
        if seen.len() as u64 > LONGEST_FUNCTION / 4 {
            return None;
        } else if !seen.insert(address) {
            continue;
        }
        let known = Instruction::fetch(code, execution, address).and_then(|instruction| {
            let summary = instruction.summary(code, execution)?;
            (flow_of(code, instruction, &summary) == Flow::Other).then_some(())?;
            instruction.successors(&summary, code).into_iter().collect::<Option<Vec<_>>>()
        });
        match known {
            Some(successors) => waiting.extend(successors),
            None => transfers.push(address),
        }
    }
    Some(transfers)
}

/// The instructions of a range, as far as they can be read.
pub(crate) fn sweep(
    code: &CodeMap,
    execution: &mut dyn Execution,
    range: Range<u64>,
    most: usize,
) -> Vec<Instruction> {
    let mut next = Some(range.start);
    let mut fetch = || {
        let instruction =
            Instruction::fetch(code, execution, next.filter(|address| range.contains(address))?)?;
        next = instruction.address.checked_add(instruction.length);
        Some(instruction)
    };
    std::iter::from_fn(&mut fetch).take(most).collect()
}

/// The instructions of a function that return from a trap, as `mret` and `sret` do.
pub(crate) fn trap_returns(
    code: &CodeMap,
    execution: &mut dyn Execution,
    function: Range<u64>,
) -> Vec<u64> {
    let mut instructions = sweep(code, execution, function, LONGEST_HANDLER);
    instructions.retain(|instruction| code.model.returns_from_trap(instruction.word));
    instructions.iter().map(|instruction| instruction.address).collect()
}

/// The addresses that a run in this direction must pass to leave the `dull` part of a function, to
/// change its stack pointer, or to make a call that it may not `pass` through.
pub(crate) fn exits(
    code: &CodeMap,
    execution: &mut dyn Execution,
    function: Range<u64>,
    direction: Direction,
    dull: impl Fn(u64) -> bool,
    pass: impl Fn(Option<u64>) -> bool,
) -> Option<Vec<u64>> {
    if !(1..=LONGEST_FUNCTION).contains(&(function.end - function.start)) {
        return None;
    }
    let stack_pointer = code.registers.by_dwarf_number(STACK_POINTER);
    let mut exits = Vec::from_iter((direction == Direction::Backward).then_some(function.start));
    for instruction in sweep(code, execution, function.clone(), usize::MAX) {
        if !dull(instruction.address) {
            exits.push(instruction.address);
            continue;
        }
        let stays = instruction.summary(code, execution).is_some_and(|summary| {
            let inside = |next: &Option<u64>| next.is_some_and(|next| function.contains(&next));
            let successors = instruction.successors(&summary, code);
            let keeps_stack = summary.writes.iter().all(|write| Some(write.0) != stack_pointer);
            match flow_of(code, instruction, &summary) {
                Flow::Call { keeps_stack, .. } => keeps_stack && pass(successors[0]),
                Flow::Return => false,
                // A run backwards cannot leave by a jump table, and need not stop after one.
                Flow::Other if successors == [None] => direction == Direction::Backward,
                Flow::Other => keeps_stack && successors.iter().all(inside),
            }
        });
        if !stays {
            exits.push(if direction == Direction::Forward {
                instruction.address
            } else {
                instruction.end()
            });
        }
    }
    exits.dedup();
    Some(exits)
}

/// The value of a term of the next instruction's summary.
pub(crate) fn evaluate(
    term: Term,
    summary: &Summary,
    execution: &mut dyn Execution,
) -> Option<Term> {
    let mut is_known = true;
    let value = term.substitute(|leaf| {
        let value = match leaf.op() {
            Op::Register(slot) => execution.machine().register(Slot(slot)).ok(),
            Op::Loaded(index) => {
                let access = summary.accesses[usize::from(index)];
                let address = evaluate(access.address, summary, execution).and_then(Term::as_u64);
                address.and_then(|address| execution.machine().load(address, access.size).ok())
            }
            _ => return None,
        };
        is_known &= value.is_some();
        value.map(|value| value.term())
    });
    is_known.then_some(value)
}
