//! What one instruction does, as terms.

use crate::{AccessKind, SailError, Slot, Value};
use rustc_hash::FxHashMap;
use std::sync::Arc;
use strata_sail::ir::GlobalId;
use strata_term::Term;

/// What one tick does, over `Op::Register` and `Op::Loaded` leaves.
///
/// It holds when the guard does and every access that happens is to plain memory that allows it,
/// where no access traps. Otherwise the tick must run in the evaluator, before any effect.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Summary {
    /// Of the instruction, in bytes.
    pub length: u8,
    /// It mentions no loaded value.
    pub guard: Term,
    /// In program order.
    pub accesses: Vec<Access>,
    pub fences: Vec<Fence>,
    /// Simultaneous. Neither pc nor a counter is among them.
    pub writes: Vec<(Slot, Term)>,
    pub next_pc: Term,
    /// What the tick adds to each counter. No term mentions one.
    pub counters: Vec<(Slot, u64)>,
    /// The registers that the model read, even if their values do not matter; never pc or a counter.
    pub reads: Vec<Slot>,
    /// The registers that the model wrote on some path, even with the value that they had.
    pub written: Vec<Slot>,
    /// Whether some path sets the next pc again, after the usual advance, even to the same value.
    pub may_jump: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Access {
    pub kind: AccessKind,
    /// Virtual, and 64 bits wide.
    pub address: Term,
    /// In bytes, at most 8.
    pub size: u32,
    /// What is stored; `None` for a read.
    pub value: Option<Term>,
    /// When the access happens.
    pub condition: Term,
    pub acquire: bool,
    pub release: bool,
}

/// Each set is device input, device output, read and write, from bit 3 down.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Fence {
    pub before: u8,
    pub after: u8,
}

/// Why an instruction is left to the evaluator.
#[derive(Clone, Debug, thiserror::Error)]
pub enum NoSummary {
    #[error("it traps or waits")]
    Traps,
    #[error("it changes {0}")]
    Changes(String),
    #[error("it reads or sets a counter")]
    UsesCounter,
    #[error("what it does depends on a value that it loads")]
    GuardedByLoad,
    #[error("this model keeps a vector register in one value of over 128 bits")]
    TooWide,
    #[error("{0}")]
    Model(SailError),
}

/// Some registers with their values. What was worked out from these alone holds for any hart that
/// is in the context.
#[derive(Clone, Debug, Default)]
pub struct Context(pub(crate) Vec<(GlobalId, Value)>);

pub(crate) type Outcome = Result<Arc<Summary>, NoSummary>;

/// By instruction word.
pub(crate) type SummaryCache = FxHashMap<u32, Vec<(Context, Outcome)>>;

impl Summary {
    /// Every term in the summary.
    pub fn terms(&self) -> impl Iterator<Item = Term> {
        let accesses = self
            .accesses
            .iter()
            .flat_map(|access| [access.condition, access.address].into_iter().chain(access.value));
        [self.guard]
            .into_iter()
            .chain(accesses)
            .chain(self.writes.iter().map(|write| write.1))
            .chain([self.next_pc])
    }
}
