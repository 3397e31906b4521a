//! The core ML: machine code as pure, mutually recursive functions.
//!
//! A [`Block`] is all the loop-free code from a procedure's entry or a loop's head. It takes the
//! registers, stack slots and arrays that vary there, and ends in tail calls. Calls are inlined,
//! except those of recursive functions and of functions with a contract, which are [`Procedure`]s.
//!
//! A block's terms may mention its parameters, those of its procedure and its enclosing loops, the
//! results of its calls, and the inputs of the whole run. The program means what the code does as long as no [`Check`] fails.

use std::collections::BTreeMap;
use std::ops::Range;
use strata_isa::Slot;
use strata_symbolic::Ghost;
use strata_term::Term;

pub type BlockId = usize;
pub type ProcedureId = usize;
pub type ArenaId = usize;

/// The call that the proof is about. Its one result says whether the postcondition holds.
pub const MAIN: ProcedureId = 0;

/// Bytes that are accessed at a known address, and so can be a variable.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Cell {
    /// The procedure whose frame the address is relative to, if any.
    pub frame: Option<ProcedureId>,
    pub address: u64,
    pub size: u32,
}

impl Cell {
    pub fn bytes(self) -> Range<u64> {
        self.address..self.address + u64::from(self.size)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Location {
    Register(Slot),
    Cell(Cell),
    Array(ArenaId),
    /// Part of the state of a function's surroundings, by the number that they give it.
    Outer(usize),
    Ghost(Ghost),
}

/// An object, a buffer or the stack, when it is accessed at computed addresses.
#[derive(Clone, Debug)]
pub struct Arena {
    pub name: String,
    pub bytes: Range<u64>,
    /// How many of the bytes may be used.
    pub size: Term,
    /// The array that it starts as, indexed from its first byte.
    pub contents: Term,
    /// Whether the program's image says what the contents are.
    pub is_known: bool,
    pub is_writable: bool,
    /// How far from `bytes` the program sees it.
    pub shift: Term,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Variable {
    pub location: Location,
    pub symbol: Term,
}

#[derive(Clone, Debug)]
pub struct Procedure {
    pub name: String,
    /// Its parameters are the procedure's.
    pub entry: BlockId,
    pub results: Vec<Term>,
    /// What the user says of it, over its parameters and results.
    pub hints: Vec<Hint>,
}

#[derive(Clone, Debug)]
pub struct Block {
    pub name: String,
    pub address: u64,
    pub procedure: ProcedureId,
    pub is_loop: bool,
    /// The loops around it whose parameters it may mention, as they last were. The outermost is first.
    pub enclosing: Vec<BlockId>,
    /// On arrival, among the addresses of the procedure's cells.
    pub stack_pointer: Option<u64>,
    pub parameters: Vec<Variable>,
    /// What is known on arrival about the locations that are not parameters.
    pub fixed: BTreeMap<Location, Term>,
    /// True of the program's image, whatever the symbols are.
    pub facts: Vec<Term>,
    /// In an order in which they can happen.
    pub calls: Vec<Call>,
    pub checks: Vec<Check>,
    pub exits: Vec<Exit>,
    pub hints: Vec<Hint>,
    /// The quantified parts of the contract, said of the memory here and of [`any_result`].
    pub goals: Vec<Term>,
}

/// Stands for the function's result, at a loop that has yet to compute it.
pub fn any_result() -> Term {
    Term::symbol("result@any", 64)
}

#[derive(Clone, Debug)]
pub struct Call {
    pub when: Term,
    pub callee: ProcedureId,
    pub arguments: Vec<Term>,
    pub results: Vec<Term>,
}

#[derive(Clone, Debug)]
pub struct Check {
    pub fails: Term,
    /// How many of the block's calls come before it.
    pub calls: usize,
    /// What passing it shows.
    pub shows: String,
    /// For a check that an access keeps off the cells: its address and size.
    pub stray: Option<(Term, u32)>,
    /// Whether a concrete run that fails it is sure to trap.
    pub is_failure: bool,
}

#[derive(Clone, Debug)]
pub struct Exit {
    pub when: Term,
    /// `None` returns from the procedure.
    pub to: Option<BlockId>,
    pub arguments: Vec<Term>,
}

/// A guess of the user's: a truth value, or a metric.
#[derive(Clone, Debug)]
pub struct Hint {
    pub term: Term,
    /// Its text, if the user claims that it holds here.
    pub claim: Option<String>,
}

/// An element of an array at an index that does not change during a run.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Probe {
    pub arena: ArenaId,
    pub address: Term,
    pub size: u32,
}

#[derive(Clone, Debug)]
pub struct Ml {
    pub procedures: Vec<Procedure>,
    /// The first is where [`MAIN`] starts.
    pub blocks: Vec<Block>,
    pub arenas: Vec<Arena>,
    pub probes: Vec<Probe>,
    /// If so, a run that takes none of a block's exits has ended the program.
    pub can_exit: bool,
}

impl Ml {
    pub fn entry_of(&self, procedure: ProcedureId) -> &Block {
        &self.blocks[self.procedures[procedure].entry]
    }

    pub fn is_loop_free(&self) -> bool {
        self.blocks.len() == 1
    }
}

impl Block {
    pub fn symbols(&self) -> Vec<Term> {
        self.parameters.iter().map(|parameter| parameter.symbol).collect()
    }

    /// The conditions of its calls, exits and checks.
    pub fn conditions(&self) -> impl Iterator<Item = Term> {
        let calls = self.calls.iter().map(|call| call.when);
        calls
            .chain(self.exits.iter().map(|exit| exit.when))
            .chain(self.checks.iter().map(|check| check.fails))
    }

    pub fn terms(&self) -> impl Iterator<Item = Term> {
        let passed = self
            .calls
            .iter()
            .map(|call| &call.arguments)
            .chain(self.exits.iter().map(|exit| &exit.arguments));
        self.conditions().chain(passed.flatten().copied())
    }
}

/// Replaces each of `from` by its partner in `to`, all at once.
pub fn instantiate(terms: &[Term], from: &[Term], to: &[Term]) -> Vec<Term> {
    let partner = |part| from.iter().position(|&symbol| symbol == part).map(|index| to[index]);
    let mut substitution = strata_term::Substitution::new(partner);
    terms.iter().map(|&term| substitution.apply(term)).collect()
}
