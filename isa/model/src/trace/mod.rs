//! Traces: what a tick or a function does along one path through the hart's control state.
//!
//! A [`crate::Summary`] is of one word in one context. An engine wants fewer and wider ones, so a
//! trace leaves the word's fields and the changing control registers unknown too. Where the model
//! branches on those it follows their present values, and notes what it assumed. Branches on data
//! are merged, as in a summary. So one trace serves every `addi`, and others serve a write to a
//! CSR, a trap, or a walk of the page table.

mod bits;
mod cells;
mod subjects;
mod tracer;

pub(crate) use bits::demanded;
pub use bits::source_of_bit;
pub use cells::{Assumption, CellMap, Role};

use crate::Access;
use crate::externs::PHYSICAL;
use strata_term::{Op, Term};

const ARGUMENT: &str = "trace.argument";
const CELL: &str = "trace.cell";

/// What stands in a trace for a value that is known only when it runs, besides a loaded one.
#[derive(Clone, Copy)]
pub enum Input {
    /// The instruction word, or the page that is probed.
    Argument,
    /// The cell of this number, which depends on nothing but the word.
    Cell(Term),
    /// Where this virtual address is, for an atomic access.
    Physical(Term),
}

impl Input {
    pub fn of(term: Term) -> Option<Self> {
        match (term.op(), term.args()) {
            (Op::Symbol(ARGUMENT), _) => Some(Self::Argument),
            (Op::Register(cell), _) => Some(Self::Cell(Term::word(cell.into()))),
            (Op::Apply(CELL), &[number]) => Some(Self::Cell(number)),
            (Op::Apply(PHYSICAL), &[address]) => Some(Self::Physical(address)),
            _ => None,
        }
    }
}

#[derive(Clone, Debug)]
pub struct Trace {
    /// It is of the words with `word & mask == value`.
    pub mask: u32,
    pub value: u32,
    pub assumptions: Vec<Assumption>,
    /// `None` where only the evaluator can go on.
    pub effects: Option<Effects>,
}

#[derive(Clone, Debug)]
pub struct Effects {
    /// What else the word must meet.
    pub fits: Term,
    /// As a summary's. A probe's also depends on what it loads.
    pub guard: Term,
    pub accesses: Vec<Access>,
    /// The number of a cell, and its new value. They are simultaneous, and the pc is not among them.
    pub writes: Vec<(Term, Term)>,
    /// The next pc, or what the function gives.
    pub result: Term,
    /// The cause and value that the model announces.
    pub trap: Option<(Term, Term)>,
    pub notices: Notices,
}

/// What else a tick tells its host.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub struct Notices {
    pub waits: bool,
    pub timer_changed: bool,
}

impl Effects {
    /// That changes nothing.
    pub fn giving(result: Term) -> Self {
        let (accesses, writes, trap, notices) = Default::default();
        Self { fits: Term::TRUE, guard: Term::TRUE, accesses, writes, result, trap, notices }
    }

    /// Every term but the values that are written.
    pub fn terms_but_writes(&self) -> impl Iterator<Item = Term> {
        let accesses = self.accesses.iter();
        (accesses.flat_map(|it| [it.condition, it.address].into_iter().chain(it.value)))
            .chain(self.trap.into_iter().flat_map(<[Term; 2]>::from))
            .chain([self.fits, self.guard, self.result])
    }

    pub fn terms(&self) -> impl Iterator<Item = Term> {
        self.terms_but_writes().chain(self.writes.iter().map(|write| write.1))
    }

    /// The bits of each cell that they depend on.
    pub fn bits_read(&self) -> Vec<(u16, u64)> {
        let leaves = bits::demanded(self.terms()).into_iter();
        let cell = |(leaf, mask): (Term, u64)| match leaf.op() {
            Op::Register(cell) => Some((cell, mask)),
            _ => None,
        };
        leaves.filter_map(cell).collect()
    }
}
