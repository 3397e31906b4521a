//! What the code has in its registers and words, from its entry or from `loop_check`, to `loop_check` or a return.
//!
//! The memory, the inputs, the outputs and the frame are apart, so a word is known by its area and
//! its offset. Any other access ends the walk with an error.

use super::build::Build;
use crate::l1::l0::{LOOP_CHECK, WORD};
use std::collections::BTreeMap;
use strata_algebraic::simulation::{Code, Exit};
use strata_isa::{Hart, SailError, Slot};
use strata_program::Program;
use strata_symbolic::{Storage, Unfollowable, arbitrary};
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
pub(super) enum Cell {
    Register(u16),
    Word(Area, i64),
}

#[derive(Clone)]
pub(super) struct Holdings {
    /// A place that is missing may hold anything.
    pub values: BTreeMap<Cell, Term>,
    /// The conditions of the branches that were taken.
    pub path: Term,
    /// Unless this holds, some instruction trapped.
    pub guard: Term,
}

impl Holdings {
    pub fn new(values: BTreeMap<Cell, Term>) -> Self {
        Self { values, path: Term::TRUE, guard: Term::TRUE }
    }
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
    #[error("at +{offset:02x}, {why}")]
    Unfollowable { offset: u64, why: Unfollowable },
    #[error("at +{offset:02x}, the code may access memory that is not a word of its own")]
    Strays { offset: u64 },
}

/// The end of one path.
pub(super) struct Arrival {
    pub state: Holdings,
    /// Where it jumped to, unless that is `loop_check`.
    pub left_for: Option<Term>,
}

pub(super) struct Walker<'a> {
    build: &'a Build<'a>,
    program: Program,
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
        Ok(Self { build, program: build.compiled.program(), hart, loop_check })
    }

    pub fn register(&self, name: &str) -> Cell {
        Cell::Register(self.build.model.slot(name).expect("TRIL runs on RISC-V").0)
    }

    pub fn walk(&self, start: u64, state: Holdings) -> Result<Vec<Arrival>, Lost> {
        let Build { compiled, model, .. } = self.build;
        let range = &compiled.routines[0].code;
        let code = Code { model, hart: self.hart.clone(), segments: &self.program.segments };
        let stepping = Stepping { build: self.build, values: state.values, strays: false };
        let most_steps = MOST_PASSES * (range.end - range.start) / INSTRUCTION_BYTES;
        let exits = code
            .follow(start, stepping, most_steps, |way, to| {
                to != self.loop_check && !way.state.strays
            })
            .map_err(|lost| match lost.why {
                Unfollowable::TooManyPaths => Lost::TooManyPaths,
                why => Lost::Unfollowable { offset: lost.pc.wrapping_sub(range.start), why },
            })?;
        let arrival = |exit: Exit<Stepping>| {
            if exit.state.strays {
                return Err(Lost::Strays { offset: exit.from.wrapping_sub(range.start) });
            }
            let (path, guard) = (state.path.and(exit.when), state.guard.and(exit.guard));
            let left_for = Some(exit.to).filter(|to| to.as_u64() != Some(self.loop_check));
            Ok(Arrival { state: Holdings { values: exit.state.values, path, guard }, left_for })
        };
        exits.into_iter().map(arrival).collect()
    }
}

#[derive(Clone)]
struct Stepping<'a> {
    build: &'a Build<'a>,
    values: BTreeMap<Cell, Term>,
    strays: bool,
}

impl Stepping<'_> {
    fn word(&mut self, address: Term, bytes: u32) -> Cell {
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
        let is_word = u64::from(bytes) == WORD && offset % WORD as i64 == 0;
        self.strays |= !is_word || !words.contains(&(offset / WORD as i64));
        Cell::Word(area.unwrap_or(Area::Memory), offset)
    }
}

impl Storage for Stepping<'_> {
    fn register(&mut self, slot: Slot) -> Term {
        let width = self.build.model.slot_info(slot).width;
        *self.values.entry(Cell::Register(slot.0)).or_insert_with(|| arbitrary(width))
    }

    fn set_register(&mut self, slot: Slot, value: Term) {
        self.values.insert(Cell::Register(slot.0), plain_division(value));
    }

    fn load(&mut self, address: Term, bytes: u32, _: Term) -> Term {
        let place = self.word(address, bytes);
        self.values.entry(place).or_insert_with(|| arbitrary(64)).truncate(8 * bytes.min(8))
    }

    fn store(&mut self, address: Term, value: Term, _: Term) {
        let place = self.word(address, value.width() / 8);
        self.strays |= matches!(place, Cell::Word(Area::Input, _));
        self.values.insert(place, value.resize(64, false));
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
