//! Compiling a function's machine code into the core ML.
//!
//! Each round runs every block once on terms. It starts from the hope that nothing changes round a
//! loop and that a callee changes nothing, and gives up each hope that the terms refute. The round
//! that learns nothing is the program. So a saved register is kept across a call because its term
//! comes back, and not because the psABI says so.

mod access;
mod assemble;
mod context;
mod flow;
mod names;
mod order;
mod rebase;
mod stubs;
pub mod surroundings;
mod unroll;
mod vectors;

pub use unroll::Unrolling;

use crate::graph::{enclosing, traverse};
use crate::ml::{Arena, Cell, Check, Hint, Location, MAIN, Ml, Probe, ProcedureId};
use crate::task::Task;
use rustc_hash::FxHashMap;
use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;
use strata_base::{Control, Diagnostic, Interruption};
use strata_isa::Slot;
use strata_isa::abi;
use strata_smt::Solution;
use strata_symbolic::{Ghost, Shifts, allows_misaligned, arbitrary};
use strata_term::{Term, TermMap, TermSet};

/// The most instructions in one procedure, once its callees are inlined.
const MOST_NODES: usize = 20_000;
/// Inference compares variables in pairs, so a loop should have no more than this.
const MOST_PARAMETERS: usize = 12;
/// Where a procedure's entry stack pointer is, among the addresses of its cells.
const FRAME_TOP: u64 = 1 << 32;

#[derive(Debug, thiserror::Error)]
pub enum LiftError {
    #[error("with its callees inlined, the function has more than {0} instructions")]
    TooLarge(usize),
    #[error("the model has no register {0}")]
    NoRegister(&'static str),
    #[error(transparent)]
    Interrupted(#[from] Interruption),
    #[error(transparent)]
    Property(#[from] Diagnostic),
}

/// The locations that no longer hold what they did when the procedure was entered.
type State = BTreeMap<Location, Term>;

/// An instruction, with the return address and entry of each inlined call that it is in.
#[derive(Clone, PartialEq, Eq, Hash)]
struct Node {
    inlined: Vec<(u64, u64)>,
    pc: u64,
    /// How many blocks `malloc` has given. Paths that differ in it are never merged.
    blocks: u64,
    /// The number of its context, among [`Lifter::contexts`].
    context: usize,
    /// The backward jumps and recursive calls so far, in a lifting that unrolls.
    laps: u64,
    /// There, where and in which lap the path has left each loop. Those that differ have other counts.
    exits: Vec<(u64, u64)>,
}

impl Node {
    fn new(inlined: Vec<(u64, u64)>, pc: u64) -> Self {
        Self { inlined, pc, blocks: 0, context: context::AT_ENTRY, laps: 0, exits: Vec::new() }
    }
}

/// What arrives at a loop's head.
#[derive(Default)]
struct Shape {
    first: State,
    varying: BTreeSet<Location>,
    /// Whether `first` is in the terms of the present round.
    is_current: bool,
}

/// A procedure as far as it is known. Node 0 stands before its first instruction.
struct Unit {
    entry: u64,
    nodes: Vec<Node>,
    numbers: FxHashMap<Node, usize>,
    successors: Vec<Vec<usize>>,
    rank: Vec<usize>,
    heads: Vec<usize>,
    /// By head. Empty unless the lifting is [`Nesting::Shared`].
    enclosing: BTreeMap<usize, Vec<usize>>,
    shapes: BTreeMap<usize, Shape>,
    modified: BTreeSet<Location>,
    drafts: Vec<Draft>,
}

impl Unit {
    fn new(entry: u64) -> Self {
        let (numbers, rank, heads, shapes, modified, drafts) = Default::default();
        let nodes = vec![Node::new(Vec::new(), entry)];
        Self {
            entry,
            nodes,
            numbers,
            successors: vec![Vec::new()],
            rank,
            heads,
            enclosing: BTreeMap::new(),
            shapes,
            modified,
            drafts,
        }
    }
}

/// A block whose calls and exits still carry whole states.
#[derive(Default)]
struct Draft {
    node: usize,
    start: State,
    facts: Vec<Term>,
    calls: Vec<DraftCall>,
    checks: Vec<Check>,
    computed: Vec<access::Computed>,
    /// The condition, the head or `None` for a return, and the state.
    exits: Vec<(Term, Option<usize>, State)>,
    /// For each return from [`MAIN`], in order: any result, and whether the postcondition holds.
    outcomes: Vec<Vec<Term>>,
    hints: Vec<Hint>,
    contract: Vec<Hint>,
    goals: Vec<Term>,
    outside_calls: usize,
}

struct DraftCall {
    when: Term,
    callee: ProcedureId,
    state: State,
    results: State,
}

/// How an inner loop gets at the variables of the loops around it.
#[derive(Clone, Copy, PartialEq)]
enum Nesting {
    /// As parameters of its own, so that its type can say more of them.
    Passed,
    /// By their names, so that its type need not repeat theirs.
    Shared,
}

struct Lifter<'a> {
    nesting: Nesting,
    /// The head whose parameter each symbol is.
    owners: TermMap<usize>,
    task: &'a Task,
    surroundings: Option<&'a dyn surroundings::Surroundings>,
    control: &'a Control,
    contexts: context::Contexts,
    /// What the vector slots that have been used hold at entry.
    vectors: BTreeMap<Slot, Term>,
    stack_pointer: Slot,
    link: Slot,
    /// The registers that every procedure starts with as the run did. Each call is checked.
    fixed: Vec<Slot>,
    /// The instructions that lie in writable memory. Nothing may store to them.
    writable_code: BTreeSet<u64>,
    units: Vec<Unit>,
    /// Disjoint, each with whether anything stores to it.
    cells: BTreeMap<Cell, bool>,
    /// Addresses that are kept in their arrays, because computed accesses reach them too.
    shared: &'a [Range<u64>],
    arenas: Vec<Arena>,
    probes: Vec<Probe>,
    /// A plausible value for each symbol, to guess what an address points into.
    examples: Solution,
    /// The symbols that can differ from one round of a loop to the next.
    transient: TermSet,
    /// The location that each procedure's parameter stands for.
    inputs: TermMap<(ProcedureId, Location)>,
    labels: BTreeMap<(ProcedureId, usize), Vec<names::Label>>,
    shifts: Shifts,
    allows_misaligned: bool,
    can_exit: bool,
    /// Whether the size of any buffer or block changes.
    resizes: bool,
    learnt: bool,
    /// Set when what earlier rounds learnt is in the wrong terms.
    stale: bool,
}

pub fn lift(
    task: &Task,
    example: &Solution,
    shared: &[Range<u64>],
    control: &Control,
) -> Result<Ml, LiftError> {
    let passed = lift_as(Nesting::Passed, None, task, example, shared, control)?;
    let loops = passed.blocks.iter().filter(|block| block.is_loop);
    let is_crowded = loops.clone().count() > 1
        && loops.into_iter().any(|block| block.parameters.len() > MOST_PARAMETERS);
    // Definitions and listings are made of blocks that stand alone.
    if is_crowded && !task.keeps_result {
        lift_as(Nesting::Shared, None, task, example, shared, control)
    } else {
        Ok(passed)
    }
}

pub fn lift_among(
    surroundings: &dyn surroundings::Surroundings,
    task: &Task,
    example: &Solution,
    shared: &[Range<u64>],
    control: &Control,
) -> Result<Ml, LiftError> {
    lift_as(Nesting::Passed, Some(surroundings), task, example, shared, control)
}

fn lift_as<'a>(
    nesting: Nesting,
    surroundings: Option<&'a dyn surroundings::Surroundings>,
    task: &'a Task,
    example: &Solution,
    shared: &'a [Range<u64>],
    control: &'a Control,
) -> Result<Ml, LiftError> {
    let slot = |name| task.model.slot(name).ok_or(LiftError::NoRegister(name));
    let unrolling = surroundings.and_then(|own| own.unrolling());
    let mut contexts = unrolling.map(|own| own.contexts.take()).unwrap_or_default();
    contexts.number(context::context_of(&task.model, &task.start.hart));
    let mut lifter = Lifter {
        nesting,
        owners: TermMap::default(),
        task,
        surroundings,
        control,
        contexts,
        vectors: BTreeMap::new(),
        stack_pointer: slot(abi::name::SP)?,
        link: slot(abi::name::RA)?,
        fixed: abi::name::FIXED.into_iter().map(slot).collect::<Result<_, _>>()?,
        writable_code: BTreeSet::new(),
        units: vec![Unit::new(task.start.pc())],
        cells: BTreeMap::new(),
        shared,
        arenas: Vec::new(),
        probes: Vec::new(),
        examples: example.clone(),
        transient: TermSet::default(),
        inputs: TermMap::default(),
        labels: BTreeMap::new(),
        shifts: Shifts::default(),
        allows_misaligned: allows_misaligned(&task.model),
        can_exit: false,
        resizes: false,
        learnt: true,
        stale: false,
    };
    for shift in task.start.memory.unknown().iter().flat_map(|area| area.shift.leaves()) {
        lifter.examples.set(shift, shift.like(0));
    }
    while std::mem::take(&mut lifter.learnt) {
        if std::mem::take(&mut lifter.stale) {
            lifter.units.iter_mut().for_each(|unit| *unit = Unit::new(unit.entry));
        }
        lifter.probes.clear();
        for unit in 0..lifter.units.len() {
            lifter.round(unit)?;
        }
    }
    unrolling.inspect(|own| _ = own.contexts.replace(std::mem::take(&mut lifter.contexts)));
    Ok(rebase::rebase(lifter.assemble()))
}

impl<'a> Lifter<'a> {
    fn round(&mut self, id: ProcedureId) -> Result<(), LiftError> {
        let found = traverse(&self.units[id].successors);
        (self.units[id].rank, self.units[id].heads) = (found.rank, found.heads.clone());
        self.units[id].drafts.clear();
        if self.nesting == Nesting::Shared {
            let unit = &mut self.units[id];
            unit.enclosing = enclosing(&unit.successors, &unit.heads);
            unit.shapes.values_mut().for_each(|shape| shape.is_current = false);
        }
        for node in [0].into_iter().chain(found.heads) {
            self.control.check()?;
            if node == 0 || self.units[id].shapes.contains_key(&node) {
                let draft = flow::run(self, id, node)?;
                self.units[id].drafts.push(draft);
            }
        }
        Ok(())
    }

    fn unrolling(&self) -> Option<&'a Unrolling> {
        self.surroundings?.unrolling()
    }

    fn start_over(&mut self) {
        (self.learnt, self.stale) = (true, true);
    }

    /// What a location holds when the procedure is entered.
    fn initial(&mut self, id: ProcedureId, location: Location) -> Term {
        let start = &self.task.start;
        let at_start = match location {
            Location::Register(slot) if self.task.model.slot_info(slot).kind.is_vector() => {
                return *self.vectors.entry(slot).or_insert_with(|| arbitrary(64));
            }
            Location::Register(slot) => start.hart.term(slot),
            Location::Array(arena) => self.arenas[arena].contents,
            Location::Outer(part) => self.outer(part).1,
            Location::Ghost(ghost) => start.ghost(ghost),
            Location::Cell(Cell { frame: None, address, size }) => {
                start.memory.load(address, size).expect("a cell is made only for mapped memory")
            }
            Location::Cell(Cell { address, size, .. }) => {
                return Term::symbol(&format!("uninitialised@{id}.{address}"), 8 * size);
            }
        };
        let is_fixed = match location {
            Location::Register(slot) => self.fixed.contains(&slot),
            Location::Array(arena) => !self.arenas[arena].is_writable,
            Location::Ghost(Ghost::Size(_)) => !self.resizes,
            Location::Cell(_) | Location::Outer(_) | Location::Ghost(_) => false,
        };
        if id == MAIN || is_fixed {
            return self.unrolling().map_or(at_start, |own| own.pinned(at_start));
        }
        let symbol =
            Term::symbol(&format!("{}@{id}", self.input_name(id, location)), at_start.width());
        self.inputs.insert(symbol, (id, location));
        symbol
    }

    fn value(&mut self, id: ProcedureId, state: &State, location: Location) -> Term {
        state.get(&location).copied().unwrap_or_else(|| self.initial(id, location))
    }

    fn is_steady(&self, term: Term) -> bool {
        term.is_constant() || !term.leaves().iter().any(|leaf| self.transient.contains(leaf))
    }

    /// A symbol that stands for different values during one call, and is first like `example`.
    fn transient_symbol(&mut self, name: &str, example: Term) -> Term {
        let symbol = Term::symbol(name, example.width());
        if self.transient.insert(symbol) {
            self.take_example(symbol, example);
        }
        symbol
    }

    fn take_example(&mut self, symbol: Term, example: Term) {
        if !symbol.is_memory() && self.examples.get(symbol).is_none() {
            self.examples.set(symbol, self.examples.evaluate(example));
        }
    }

    /// The state in which the block at a head starts.
    fn head_state(&mut self, id: ProcedureId, node: usize) -> State {
        let Some(Shape { first, varying, is_current }) = self.units[id].shapes.get_mut(&node)
        else {
            return State::new();
        };
        *is_current = true;
        let (mut state, varying) = (first.clone(), varying.clone());
        self.label(id, node, &state);
        for location in varying {
            let example = self.value(id, &state, location);
            let name = format!("{}@{id}.{node}", self.variable_name(id, node, location));
            let symbol = self.transient_symbol(&name, example);
            self.owners.insert(symbol, node);
            state.insert(location, symbol);
        }
        state
    }

    fn arrive(&mut self, id: ProcedureId, node: usize, state: &State) {
        let known = self.units[id].shapes.remove(&node);
        self.learnt |= known.is_none();
        let mut shape = known.unwrap_or_default();
        if !std::mem::replace(&mut shape.is_current, true) {
            shape.first = state.clone();
        }
        let touched: BTreeSet<_> = state.keys().chain(shape.first.keys()).copied().collect();
        for location in &touched - &shape.varying {
            let value = self.value(id, state, location);
            if value != self.value(id, &shape.first, location)
                || !self.lasts_through(id, node, value)
            {
                shape.varying.insert(location);
                self.learnt = true;
            }
        }
        self.units[id].shapes.insert(node, shape);
    }

    /// Whether a value stays the same while the loop at this head goes round.
    fn lasts_through(&self, id: ProcedureId, head: usize, value: Term) -> bool {
        let around = self.units[id].enclosing.get(&head).map_or(&[][..], Vec::as_slice);
        let lasts = |leaf: &Term| {
            !self.transient.contains(leaf)
                || self.owners.get(leaf).is_some_and(|owner| around.contains(owner))
        };
        value.is_constant() || value.leaves().iter().all(lasts)
    }

    fn note_return(&mut self, id: ProcedureId, state: &State) {
        for (&location, &value) in state {
            let is_local = matches!(location, Location::Cell(Cell { frame: Some(_), .. }));
            if !is_local && value != self.initial(id, location) {
                self.learnt |= self.units[id].modified.insert(location);
            }
        }
    }

    fn follow(&mut self, id: ProcedureId, from: usize, to: Node) -> Result<usize, LiftError> {
        let unit = &mut self.units[id];
        let number = *unit.numbers.entry(to.clone()).or_insert(unit.nodes.len());
        if number == unit.nodes.len() {
            unit.nodes.push(to);
            unit.successors.push(Vec::new());
        }
        if !unit.successors[from].contains(&number) {
            unit.successors[from].push(number);
            self.learnt = true;
        }
        if number > MOST_NODES { Err(LiftError::TooLarge(MOST_NODES)) } else { Ok(number) }
    }

    /// The procedure for a callee that is not to be inlined.
    fn procedure_at(&mut self, entry: u64, is_recursive: bool) -> Option<ProcedureId> {
        if self.unrolling().is_some() {
            return None;
        }
        let known = (1..self.units.len()).find(|&id| self.units[id].entry == entry);
        if known.is_none() && (is_recursive || self.task.hints.has_contract(entry)) {
            self.units.push(Unit::new(entry));
            self.start_over();
            return Some(self.units.len() - 1);
        }
        known
    }

    /// Where the stack pointer or an address based on it stands, among a procedure's cells.
    fn in_frame(&mut self, id: ProcedureId, address: Term) -> Option<u64> {
        let narrow = address.truncate(self.task.model.xlen());
        let (base, offset) = narrow.base_and_offset();
        let offset = i32::try_from(narrow.like(offset).as_signed()?).ok()?;
        let is_based =
            id != MAIN && base? == self.initial(id, Location::Register(self.stack_pointer));
        is_based.then(|| FRAME_TOP.wrapping_add_signed(offset.into()))
    }
}
