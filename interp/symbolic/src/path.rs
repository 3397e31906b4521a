//! A machine state with the condition under which a run reaches it.

use crate::shift::is_shift;
use crate::system::System;
use crate::{Ghost, Stubs, SymbolicMemory};
use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use strata_isa::{Hart, Model, Slot, SlotInfo, SlotKind};
use strata_smt::Solution;
use strata_term::{Term, TermSet};

/// Why a run cannot be followed where [`Path::is_return`] has no answer.
pub const UNKNOWN_DEPTH: &str =
    "it comes to the return address with a stack pointer that is not known";

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum End {
    Returned,
    /// With its status.
    Exited(Term),
    Trap(String),
    /// The run goes on, but the interpreter cannot follow it.
    Unsupported(String),
}

impl fmt::Display for End {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Returned => write!(out, "returned"),
            Self::Exited(status) => write!(out, "exited with status {status}"),
            Self::Trap(what) => write!(out, "trapped: {what}"),
            Self::Unsupported(what) => write!(out, "cannot be followed: {what}"),
        }
    }
}

/// Paths with equal epochs have the same code and the same registers outside the slots.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct Epoch(u64);

impl Epoch {
    pub fn fresh() -> Self {
        static NEXT: AtomicU64 = AtomicU64::new(0);
        Self(NEXT.fetch_add(1, Ordering::Relaxed))
    }
}

#[derive(Clone)]
pub struct Path {
    pub hart: Hart,
    pub memory: SymbolicMemory,
    /// A conjunction, which the witness satisfies.
    pub condition: Vec<Term>,
    /// Instructions so far; after a merge, the fewest.
    pub steps: u64,
    /// Arriving here is [`End::Returned`].
    pub return_address: Option<u64>,
    /// With a lower stack pointer, it is a deeper call that has come to the return address.
    pub least_stack: u64,
    pub stubs: Arc<Stubs>,
    /// Those that are not zero, apart from the sizes, which the memory has.
    pub(crate) ghosts: BTreeMap<Ghost, Term>,
    pub(crate) witness: Arc<Solution>,
    pub(crate) pc_slot: Slot,
    pub(crate) epoch: Epoch,
    /// `None` for a function on its own, whose result may not depend on the world or the time.
    pub(crate) system: Option<Arc<System>>,
    /// Whether the vector registers hold anything at all. They get symbols only if they are used.
    pub has_stale_vectors: bool,
    /// How many other paths have already been split off at the present instruction.
    pub(crate) splits: u32,
    /// Whether the hart's addresses go through page tables, which no summary covers.
    pub(crate) is_paged: bool,
}

impl Path {
    pub fn new(model: &Model, hart: Hart, memory: SymbolicMemory) -> Self {
        Self {
            hart,
            memory,
            condition: Vec::new(),
            steps: 0,
            return_address: None,
            least_stack: 0,
            stubs: Arc::default(),
            ghosts: BTreeMap::new(),
            witness: Arc::default(),
            pc_slot: model.pc(),
            epoch: Epoch::fresh(),
            system: None,
            has_stale_vectors: false,
            splits: 0,
            is_paged: false,
        }
    }

    pub fn pc(&self) -> u64 {
        self.hart.get(self.pc_slot)
    }

    /// Whether a run with this pc and stack pointer has returned. `None` if that takes a solver to say.
    pub fn is_return(&self, pc: u64, stack_pointer: impl FnOnce() -> Term) -> Option<bool> {
        if Some(pc) != self.return_address || self.least_stack == 0 {
            return Some(Some(pc) == self.return_address);
        }
        Some(stack_pointer().as_u64()? >= self.least_stack)
    }

    pub fn ghost(&self, ghost: Ghost) -> Term {
        let value = match ghost {
            Ghost::Size(start) => self.memory.unknown_at(start).map(|area| area.size),
            _ => self.ghosts.get(&ghost).copied(),
        };
        value.unwrap_or(Term::word(0))
    }

    pub(crate) fn set_ghost(&mut self, ghost: Ghost, value: Term) {
        match ghost {
            Ghost::Size(start) => self.memory.resize(start, value),
            _ => _ = self.ghosts.insert(ghost, value),
        }
    }

    /// An input that takes this path.
    pub fn witness(&self) -> &Solution {
        &self.witness
    }

    /// What it has written to the terminal, for its witness.
    pub fn output(&self) -> Vec<u8> {
        let written = self.system.iter().flat_map(|system| &system.output);
        written.map(|&byte| self.witness.value(byte) as u8).collect()
    }

    /// The same state as the start of a proof, in which nothing may depend on the world.
    pub fn in_isolation(&self) -> Path {
        Path { system: None, steps: 0, ..self.clone() }
    }

    /// The same state with another witness, if that input takes this path too.
    pub fn with_witness(&self, witness: Solution) -> Option<Path> {
        let takes_it = witness.holds(Term::all(self.condition.iter().copied()));
        takes_it.then(|| Path { witness: Arc::new(witness), ..self.clone() })
    }

    /// One path for both, which stand at the same place, if their states can be combined.
    pub(crate) fn merged(&self, other: &Path, model: &Model) -> Option<Path> {
        let same_stack = model
            .slot(strata_isa::abi::name::SP)
            .is_none_or(|sp| self.hart.term(sp) == other.hart.term(sp));
        let [world, other_world] = [self, other].map(|path| path.system.as_ref().map(Arc::as_ptr));
        // Merged, two places in one buffer would make every later access a choice among all its stores.
        let points_elsewhere = |info: &SlotInfo| {
            let [own, others] = [self, other].map(|path| path.hart.term(info.slot));
            let base = own.base_and_offset().0.filter(|&base| is_shift(base));
            own != others && base.is_some() && base == others.base_and_offset().0
        };
        if self.epoch != other.epoch
            || model.scalar_slots().iter().any(points_elsewhere)
            || world != other_world
            || !same_stack
            || self.has_stale_vectors != other.has_stale_vectors
            || self.ghost(Ghost::Blocks) != other.ghost(Ghost::Blocks)
        {
            return None;
        }
        let shared =
            self.condition.iter().zip(&other.condition).take_while(|(a, b)| a == b).count();
        // What both know stays apart, so that a question about a length need not speak of the data.
        let [own, others] = [self, other].map(|path| &path.condition[shared..]);
        let common = &TermSet::from_iter(own.iter().copied()) & &others.iter().copied().collect();
        let [here, there] = [own, others]
            .map(|all| Term::all(all.iter().copied().filter(|part| !common.contains(part))));
        let memory = self.memory.merged(here, &other.memory)?;
        let mut merged = Path { memory, steps: self.steps.min(other.steps), ..self.clone() };
        let slots = if self.has_stale_vectors { model.scalar_slots() } else { model.slots() };
        for info in slots.iter().filter(|info| info.kind != SlotKind::Counter) {
            merged.hart.set_term(
                info.slot,
                here.select(self.hart.term(info.slot), other.hart.term(info.slot)),
            );
        }
        for &ghost in self.ghosts.keys().chain(other.ghosts.keys()) {
            merged.set_ghost(ghost, here.select(self.ghost(ghost), other.ghost(ghost)));
        }
        merged.condition.truncate(shared);
        merged.condition.extend(own.iter().filter(|part| common.contains(part)));
        merged.condition.extend(Some(here.or(there)).filter(|&either| either != Term::TRUE));
        Some(merged)
    }
}
