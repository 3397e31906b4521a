//! Follows machine code on terms, from its entry or from `loop_check`, to `loop_check` or a return.
//! Each instruction means what the Sail model says.
//!
//! The memory, the inputs, the outputs and the frame are apart, so a word is known by its area and
//! its offset. Any other access ends the walk with an error.

use super::build::Build;
use crate::l1::l0::{LOOP_CHECK, WORD};
use std::collections::BTreeMap;
use strata_isa::{Hart, NoSummary, SailError, Slot};
use strata_symbolic::{Storage, apply, arbitrary, successors};
use strata_term::{Op, Term};
use strata_tril::INSTRUCTION_BYTES;

/// How many times over a walk may cover the code, along all its paths together.
const MOST_PASSES: u64 = 16;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Area {
    Memory,
    Input,
    Output,
    Stack,
}

impl Area {
    const ALL: [Self; 4] = [Self::Memory, Self::Input, Self::Output, Self::Stack];

    /// For the stack, where the frame ends. For a stream, the place that the walk starts from.
    pub fn base(self) -> Term {
        Term::symbol(&format!("{self:?} address"), 64).and(Term::word(!(WORD - 1)))
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Place {
    Register(u16),
    Word(Area, i64),
}

#[derive(Clone, Default)]
pub(super) struct State {
    /// A place that is missing may hold anything.
    pub values: BTreeMap<Place, Term>,
    /// The conditions of the branches that were taken.
    pub path: Vec<Term>,
    /// Unless all these hold, some instruction trapped.
    pub guards: Vec<Term>,
}

/// Why the code cannot be followed. An offset counts from its start.
#[derive(Debug, thiserror::Error)]
pub(super) enum Lost {
    #[error("the code has no loop")]
    NoLoop,
    #[error("the entry does not lead straight to the loop")]
    Detour,
    #[error("the code has an inner loop, or too many paths")]
    TooManyPaths,
    #[error("{0}")]
    Model(SailError),
    #[error("at +{offset:02x}, there is no instruction")]
    NoInstruction { offset: u64 },
    #[error("at +{offset:02x}, {why}")]
    NoSummary { offset: u64, why: NoSummary },
    #[error("at +{offset:02x}, the code may access memory that is not a word of its own")]
    Strays { offset: u64 },
}

/// The end of one path.
pub(super) struct Arrival {
    pub state: State,
    /// Where it jumped to, unless that is `loop_check`.
    pub left_for: Option<Term>,
}

pub(super) struct Walker<'a> {
    build: &'a Build<'a>,
    hart: Hart,
    pub loop_check: u64,
}

impl<'a> Walker<'a> {
    pub fn new(build: &'a Build) -> Result<Self, Lost> {
        let (function, routine) =
            (&build.compiled.unit.functions()[0], &build.compiled.routines[0]);
        let block = function.blocks.iter().position(|block| block.name == LOOP_CHECK);
        let loop_check = routine.blocks[block.ok_or(Lost::NoLoop)?];
        let hart = build.model.reset(routine.code.start).map_err(Lost::Model)?;
        Ok(Self { build, hart, loop_check })
    }

    pub fn register(&self, name: &str) -> Place {
        Place::Register(self.build.model.slot(name).expect("TRIL runs on RISC-V").0)
    }

    pub fn walk(&self, start: u64, state: State) -> Result<Vec<Arrival>, Lost> {
        let Build { compiled, model, .. } = self.build;
        let code = &compiled.routines[0].code;
        let (mut open, mut arrivals) = (vec![(start, state)], Vec::new());
        for _ in 0..MOST_PASSES * (code.end - code.start) / INSTRUCTION_BYTES {
            let Some((pc, mut state)) = open.pop() else { return Ok(arrivals) };
            let offset = pc.wrapping_sub(code.start);
            let instruction =
                compiled.instruction(pc).filter(|_| pc.is_multiple_of(INSTRUCTION_BYTES));
            let word = instruction.ok_or(Lost::NoInstruction { offset })?.word;
            let summary =
                model.summarise(&self.hart, word).map_err(|why| Lost::NoSummary { offset, why })?;
            let mut stepping = Stepping { build: self.build, state: &mut state, strays: false };
            let effect = apply(model, &summary, pc, &mut stepping);
            if stepping.strays {
                return Err(Lost::Strays { offset });
            }
            state.guards.extend((effect.guard != Term::TRUE).then_some(effect.guard));
            let ways = successors(effect.next_pc);
            for (mut state, (when, to)) in itertools::repeat_n(state, ways.len()).zip(ways) {
                state.path.extend((when != Term::TRUE).then_some(when));
                match to.as_u64() {
                    Some(to) if to == self.loop_check => {
                        arrivals.push(Arrival { state, left_for: None })
                    }
                    Some(to) => open.push((to, state)),
                    None => arrivals.push(Arrival { state, left_for: Some(to) }),
                }
            }
        }
        Err(Lost::TooManyPaths)
    }
}

struct Stepping<'a> {
    build: &'a Build<'a>,
    state: &'a mut State,
    strays: bool,
}

impl Stepping<'_> {
    fn word(&mut self, address: Term, bytes: u32, when: Term) -> Place {
        let (base, offset) = address.base_and_offset();
        let (area, offset) =
            (Area::ALL.into_iter().find(|area| Some(area.base()) == base), offset as i64);
        let words = match area {
            Some(Area::Memory) => 0..self.build.l0.memory_words() as i64,
            Some(Area::Input) => 0..self.build.program.inputs_per_step() as i64,
            Some(Area::Output) => 0..self.build.program.outputs_per_step() as i64,
            Some(Area::Stack) => -((self.build.compiled.routines[0].frame.size / WORD) as i64)..0,
            None => 0..0,
        };
        let is_word = u64::from(bytes) == WORD && offset % WORD as i64 == 0 && when == Term::TRUE;
        self.strays |= !is_word || !words.contains(&(offset / WORD as i64));
        Place::Word(area.unwrap_or(Area::Memory), offset)
    }
}

impl Storage for Stepping<'_> {
    fn register(&mut self, slot: Slot) -> Term {
        let width = self.build.model.slot_info(slot).width;
        *self.state.values.entry(Place::Register(slot.0)).or_insert_with(|| arbitrary(width))
    }

    fn set_register(&mut self, slot: Slot, value: Term) {
        self.state.values.insert(Place::Register(slot.0), plain_division(value));
    }

    fn load(&mut self, address: Term, bytes: u32, when: Term) -> Term {
        let place = self.word(address, bytes, when);
        self.state.values.entry(place).or_insert_with(|| arbitrary(64)).truncate(8 * bytes.min(8))
    }

    fn store(&mut self, address: Term, value: Term, when: Term) {
        let place = self.word(address, value.width() / 8, when);
        self.strays |= matches!(place, Place::Word(Area::Input, _));
        self.state.values.insert(place, value.resize(64, false));
    }
}

/// A model tests for a zero divisor, and then gives what a term's division gives anyway. Dropping
/// the test spares the solver from comparing two dividers.
fn plain_division(value: Term) -> Term {
    let (Op::Select, &[_, yes, no]) = (value.op(), value.args()) else { return value };
    for division in [yes, no] {
        let (Op::UDiv | Op::URem, &[dividend, divisor]) = (division.op(), division.args()) else {
            continue;
        };
        let by_zero =
            if division.op() == Op::UDiv { Term::ones(dividend.width()) } else { dividend };
        if value == divisor.nonzero().select(division, by_zero) {
            return division;
        }
    }
    value
}
