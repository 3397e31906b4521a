//! One line of history: the outside input and the user's changes that determine it.

use super::events::Events;
use crate::Change;
use std::collections::BTreeMap;
use strata_machine::{HartId, Journal, Tick};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct BranchId(pub u32);

impl BranchId {
    pub const ORIGINAL: Self = Self(0);

    pub fn index(self) -> usize {
        self.0 as usize
    }
}

/// A branch holds its whole past, the part that it shares with its parent included.
#[derive(Clone, Default)]
pub struct Branch {
    /// Its parent, and the first tick at which the two differ.
    pub fork: Option<(BranchId, Tick)>,
    /// Stale while the branch is the present one: the machine has the journal then.
    pub journal: Journal,
    /// How many bytes of it are its parent's.
    pub shared_log: usize,
    /// Made on arriving at the tick, so the state at a tick includes them.
    pub changes: BTreeMap<Tick, Vec<(HartId, Change)>>,
    pub end: Tick,
    /// Whether the machine halts at `end`.
    pub finished: bool,
    pub events: Events,
    /// Set if it came from a recording, which it cannot outrun.
    pub recorded: Option<Recorded>,
}

#[derive(Clone, Default)]
pub struct Recorded {
    /// Hashes of the state, by which a replay that strays is noticed.
    pub digests: BTreeMap<Tick, u32>,
    /// Whether the one at the end covers memory too.
    pub covers_memory: bool,
    /// Output before this tick has been passed on in this session.
    pub heard: Tick,
}

impl Branch {
    /// A branch that parts from this one at `tick`.
    pub fn child(&self, parent: BranchId, tick: Tick) -> Self {
        Self {
            fork: Some((parent, tick)),
            changes: self
                .changes
                .range(..=tick)
                .map(|(at, changes)| (*at, changes.clone()))
                .collect(),
            end: tick,
            events: self.events.before(tick),
            ..Self::default()
        }
    }

    /// How far a run may go. A recording that ended in a halt may try the instruction that halts.
    pub fn horizon(&self) -> Tick {
        if self.recorded.is_some() { self.end.after(self.finished.into()) } else { Tick::MAX }
    }
}
