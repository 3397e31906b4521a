//! Unwinds code that has no call-frame information, by following the model's summaries of its
//! instructions while tracking which values are a register plus a constant.
//!
//! With a symbol, the walk goes from the function's entry to the pc and sees what was saved. Without
//! one, it goes from the pc to a return and sees what is restored.

use crate::linux::{signal_frame_rule, trampoline_address};
use std::collections::{HashMap, HashSet, VecDeque};
use std::ops::Range;
use strata_isa::{Environment, Fetched, Hart, Model, Slot, SlotKind, Summary, abi};
use strata_program::{FrameRule, sign_extend};
use strata_term::{Op, Term};

/// How many instructions one walk visits.
const MAX_VISITS: usize = 4096;
const RA: usize = abi::RA as usize;
const SP: usize = abi::SP as usize;
const FRAME_POINTER: usize = 8;

fn is_callee_saved(register: usize) -> bool {
    matches!(register, 8 | 9 | 18..=27)
}

/// The rule for leaving the frame at `pc`. `function` is the code of the symbol around it, if any.
pub fn frame_rule(
    model: &Model,
    hart: &Hart,
    pc: u64,
    function: Option<Range<u64>>,
    read: &mut dyn FnMut(u64, &mut [u8]) -> bool,
) -> Option<FrameRule> {
    model.is_riscv().then_some(())?;
    if model.environment() == Environment::User
        && pc.wrapping_sub(trampoline_address(model.xlen())) < 8
    {
        return Some(signal_frame_rule(model.xlen()));
    }
    let mut walker = Walker { model, hart, read };
    function
        .filter(|code| !code.is_empty())
        .and_then(|code| walker.since_entry(code, pc))
        .or_else(|| walker.until_return(pc))
}

/// A value in terms of the registers where the walk began.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Known {
    Constant(u64),
    Offset(usize, i64),
    /// What memory held at a register plus an offset.
    Loaded(usize, i64),
}

#[derive(Clone)]
struct State {
    registers: [Option<Known>; 32],
    stored: HashMap<(usize, i64), Option<Known>>,
}

impl State {
    fn new() -> Self {
        Self {
            registers: std::array::from_fn(|register| Some(Known::Offset(register, 0))),
            stored: HashMap::new(),
        }
    }
}

enum Next {
    At(Vec<u64>),
    /// A jump to a register's value that is not a call.
    Indirect(usize),
}

struct Walker<'a> {
    model: &'a Model,
    hart: &'a Hart,
    read: &'a mut dyn FnMut(u64, &mut [u8]) -> bool,
}

impl Walker<'_> {
    fn since_entry(&mut self, code: Range<u64>, pc: u64) -> Option<FrameRule> {
        let (mut arrived, mut at_table) = (None, None);
        self.walk(code.start, |address, state, jump| {
            match jump {
                // The cases of a jump table are out of reach, and have the frame that the jump has.
                Some(register)
                    if register != RA && state.registers[SP] != Some(Known::Offset(SP, 0)) =>
                {
                    at_table = Some(state.clone())
                }
                None if address == pc => arrived = Some(state.clone()),
                _ => {}
            }
            arrived.is_none() && code.contains(&address)
        });
        let state = arrived.or(at_table)?;
        let (base, offset) =
            [SP, FRAME_POINTER].into_iter().find_map(|base| match state.registers[base] {
                Some(Known::Offset(SP, offset)) => Some((base as u16, offset.wrapping_neg())),
                _ => None,
            })?;
        let mut rule = FrameRule { base, offset, ..FrameRule::leaf() };
        for register in (0..32).filter(|&register| {
            (register == RA || is_callee_saved(register))
                && state.registers[register] != Some(Known::Offset(register, 0))
        }) {
            let slots = state.stored.iter().filter(|&(&(base, _), &value)| {
                base == SP && value == Some(Known::Offset(register, 0))
            });
            match slots.map(|(&(_, offset), _)| offset).max() {
                Some(offset) => rule.saved.push((register as u16, offset)),
                None => rule.moved.push((register as u16, None)),
            }
        }
        Some(rule)
    }

    fn until_return(&mut self, pc: u64) -> Option<FrameRule> {
        let mut returning = None;
        self.walk(pc, |_, state, jump| {
            if jump == Some(RA) && state.registers[RA].is_some() {
                returning.get_or_insert(state.registers);
            }
            returning.is_none()
        });
        let registers = returning?;
        let Known::Offset(base, offset) = registers[SP]? else { return None };
        let mut rule = FrameRule { base: base as u16, offset, ..FrameRule::leaf() };
        for register in (0..32).filter(|&register| register == RA || is_callee_saved(register)) {
            match registers[register] {
                Some(Known::Loaded(from, at)) if from == base => {
                    rule.saved.push((register as u16, at.wrapping_sub(offset)))
                }
                Some(Known::Offset(holder, 0)) => {
                    rule.moved.push((register as u16, Some(holder as u16)))
                }
                _ => rule.moved.push((register as u16, None)),
            }
        }
        Some(rule)
    }

    /// Visits each reachable instruction once, nearest first, with the state before it; and an
    /// indirect jump once more, with its register. `visit` says whether to go on from there.
    fn walk(&mut self, start: u64, mut visit: impl FnMut(u64, &State, Option<usize>) -> bool) {
        let (mut pending, mut seen) =
            (VecDeque::from([(start, State::new())]), HashSet::from([start]));
        while let Some((address, mut state)) =
            pending.pop_front().filter(|_| seen.len() < MAX_VISITS)
        {
            match visit(address, &state, None).then(|| self.step(address, &mut state)).flatten() {
                Some(Next::At(targets)) => pending.extend(
                    targets
                        .into_iter()
                        .filter(|&target| seen.insert(target))
                        .map(|target| (target, state.clone())),
                ),
                Some(Next::Indirect(register)) => _ = visit(address, &state, Some(register)),
                None => {}
            }
        }
    }

    fn step(&mut self, address: u64, state: &mut State) -> Option<Next> {
        let Fetched { word, length } = self.model.fetch(|size| {
            let mut bytes = [0; 8];
            (self.read)(address, &mut bytes[..size as usize]).then(|| u64::from_le_bytes(bytes))
        })?;
        let following = address.wrapping_add(length.into());
        // A system call or a write to a CSR leaves the frame alone.
        let Ok(summary) = self.model.summarise(self.hart, word) else {
            return Some(Next::At(vec![following]));
        };
        let before = state.clone();
        let value = |term| self.value(term, address, &before, &summary);
        for access in &summary.accesses {
            if let (Some(stored), Some(Known::Offset(base, offset))) =
                (access.value, value(access.address))
            {
                state.stored.insert(
                    (base, offset),
                    value(stored).filter(|_| access.size * 8 == self.model.xlen()),
                );
            }
        }
        let writes = summary
            .writes
            .iter()
            .filter_map(|&(slot, term)| Some((self.integer(slot)?, value(term))));
        writes.for_each(|(register, new)| state.registers[register] = new);
        let here = summary.next_pc.substitute(|leaf| {
            (leaf.op() == Op::Register(self.model.pc().0)).then(|| leaf.like(address.into()))
        });
        let targets = constants(here);
        if abi::flow(self.model, &summary) == abi::Flow::Call {
            (0..32)
                .filter(|&register| register != SP && !is_callee_saved(register))
                .for_each(|register| state.registers[register] = None);
            return Some(Next::At(vec![following]));
        }
        if targets.is_empty() {
            summary.reads.iter().find_map(|&slot| self.integer(slot)).map(Next::Indirect)
        } else {
            Some(Next::At(targets))
        }
    }

    fn integer(&self, slot: Slot) -> Option<usize> {
        if let SlotKind::Integer(number) = self.model.slot_info(slot).kind {
            Some(number.into())
        } else {
            None
        }
    }

    fn value(&self, term: Term, address: u64, state: &State, summary: &Summary) -> Option<Known> {
        let inner = |index: usize| self.value(term.args()[index], address, state, summary);
        let moved = |known, by: u64| match known {
            Known::Offset(base, offset) => Some(Known::Offset(
                base,
                sign_extend(by.wrapping_add_signed(offset), self.model.xlen()),
            )),
            Known::Constant(value) => Some(Known::Constant(value.wrapping_add(by))),
            Known::Loaded(..) => None,
        };
        match term.op() {
            Op::Constant(value) => Some(Known::Constant(value as u64)),
            Op::Register(slot) if slot == self.model.pc().0 => Some(Known::Constant(address)),
            Op::Register(slot) => state.registers[self.integer(Slot(slot))?],
            Op::Loaded(index) if term.width() == self.model.xlen() => {
                let Known::Offset(base, offset) = self.value(
                    summary.accesses[usize::from(index)].address,
                    address,
                    state,
                    summary,
                )?
                else {
                    return None;
                };
                state
                    .stored
                    .get(&(base, offset))
                    .copied()
                    .unwrap_or(Some(Known::Loaded(base, offset)))
            }
            Op::ZeroExtend if term.args()[0].width() == self.model.xlen() => inner(0),
            Op::Add | Op::Sub => match (inner(0)?, inner(1)?, term.op()) {
                (known, Known::Constant(by), Op::Sub) => moved(known, by.wrapping_neg()),
                (known, Known::Constant(by), _) | (Known::Constant(by), known, Op::Add) => {
                    moved(known, by)
                }
                _ => None,
            },
            _ => {
                let constant = |index| {
                    if let Known::Constant(value) = inner(index)? {
                        Some(term.args()[index].like(value.into()))
                    } else {
                        None
                    }
                };
                let operands: Vec<Term> = (0..term.args().len())
                    .map(constant)
                    .collect::<Option<_>>()
                    .filter(|operands: &Vec<Term>| !operands.is_empty())?;
                term.with_args(&operands).as_u64().map(Known::Constant)
            }
        }
    }
}

/// The constants that a term chooses among.
fn constants(term: Term) -> Vec<u64> {
    match (term.op(), term.base_and_offset()) {
        (Op::Select, _) => term.args()[1..].iter().flat_map(|&choice| constants(choice)).collect(),
        (_, (None, value)) => vec![value as u64],
        (_, (Some(base), offset)) if offset != 0 => constants(base)
            .into_iter()
            .filter_map(|value| term.like(value.into()).add(term.like(offset)).as_u64())
            .collect(),
        _ => Vec::new(),
    }
}
