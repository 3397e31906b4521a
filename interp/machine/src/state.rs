//! All of a machine's harts and address spaces.
//!
//! A thread is a hart, and a process is an address space. One hart runs at a time, so one tick
//! count orders all that they do.

use crate::{HartId, Memory, SpaceId};
use std::collections::BTreeMap;
use std::sync::Arc;
use strata_isa::Hart;

/// A clone is a snapshot: it copies one hart, and shares all else until one side changes it.
#[derive(Clone)]
pub struct MachineState {
    /// The hart that runs next.
    pub hart: Hart,
    /// Its address space.
    pub memory: Memory,
    running: HartId,
    space: SpaceId,
    parked_harts: Arc<BTreeMap<HartId, (Arc<Hart>, SpaceId)>>,
    parked_spaces: BTreeMap<SpaceId, Memory>,
    /// How many address spaces have come to an end.
    spaces_ended: u64,
}

impl MachineState {
    /// A machine with one hart and one address space, both numbered 0.
    pub fn new(hart: Hart, memory: Memory) -> Self {
        let (running, space, parked_harts, parked_spaces, spaces_ended) = Default::default();
        Self { hart, memory, running, space, parked_harts, parked_spaces, spaces_ended }
    }

    #[inline]
    pub fn running(&self) -> HartId {
        self.running
    }

    /// The address space of the running hart.
    #[inline]
    pub fn space(&self) -> SpaceId {
        self.space
    }

    /// Each hart with its address space, in order.
    pub fn harts(&self) -> Vec<(HartId, SpaceId)> {
        let parked = self.parked_harts.iter().map(|(id, (_, space))| (*id, *space));
        let mut harts: Vec<_> = parked.chain([(self.running, self.space)]).collect();
        harts.sort_unstable();
        harts
    }

    pub fn hart_of(&self, id: HartId) -> Option<&Hart> {
        if id == self.running { Some(&self.hart) } else { Some(&self.parked_harts.get(&id)?.0) }
    }

    pub fn hart_of_mut(&mut self, id: HartId) -> Option<&mut Hart> {
        if id == self.running {
            return Some(&mut self.hart);
        }
        Some(Arc::make_mut(&mut Arc::make_mut(&mut self.parked_harts).get_mut(&id)?.0))
    }

    pub fn space_of(&self, id: HartId) -> Option<SpaceId> {
        if id == self.running { Some(self.space) } else { Some(self.parked_harts.get(&id)?.1) }
    }

    /// Only the running space has the contents of mapped files. The others have their regions and
    /// their own pages.
    pub fn spaces(&self) -> impl Iterator<Item = (SpaceId, &Memory)> {
        let parked = self.parked_spaces.iter().map(|(id, memory)| (*id, memory));
        [(self.space, &self.memory)].into_iter().chain(parked)
    }

    /// Adds a hart, parked. `None` if the number is taken or there is no such space.
    pub fn add_hart(&mut self, id: HartId, hart: Hart, space: SpaceId) -> Option<()> {
        (self.hart_of(id).is_none() && self.has_space(space)).then(|| {
            Arc::make_mut(&mut self.parked_harts).insert(id, (Arc::new(hart), space));
        })
    }

    /// Removes a parked hart, and its address space if no other hart is in it.
    pub fn remove_hart(&mut self, id: HartId) -> Option<()> {
        let (_, space) = Arc::make_mut(&mut self.parked_harts).remove(&id)?;
        self.drop_if_unused(space);
        Some(())
    }

    /// Adds a copy of the running address space.
    pub fn fork(&mut self, space: SpaceId) -> Option<()> {
        (!self.has_space(space)).then(|| _ = self.parked_spaces.insert(space, self.memory.forked()))
    }

    /// Moves the running hart to an address space, which is made empty if there is none such.
    pub fn move_to(&mut self, space: SpaceId) {
        let left = self.space;
        self.enter(space);
        self.drop_if_unused(left);
    }

    /// Parks the running hart, and lets another run.
    pub fn switch_to(&mut self, id: HartId) -> Option<()> {
        if id != self.running {
            let parked = Arc::make_mut(&mut self.parked_harts);
            let (hart, space) = parked.remove(&id)?;
            let left = std::mem::replace(&mut self.hart, Arc::unwrap_or_clone(hart));
            parked.insert(std::mem::replace(&mut self.running, id), (Arc::new(left), self.space));
            self.enter(space);
        }
        Some(())
    }

    fn has_space(&self, space: SpaceId) -> bool {
        space == self.space || self.parked_spaces.contains_key(&space)
    }

    fn enter(&mut self, space: SpaceId) {
        if space != self.space {
            let mut next =
                self.parked_spaces.remove(&space).unwrap_or_else(|| self.memory.sibling());
            self.memory.hand_over(&mut next);
            let left = std::mem::replace(&mut self.memory, next);
            self.parked_spaces.insert(std::mem::replace(&mut self.space, space), left);
        }
    }

    fn drop_if_unused(&mut self, space: SpaceId) {
        if self.parked_harts.values().all(|(_, used)| *used != space) {
            self.spaces_ended += u64::from(self.parked_spaces.remove(&space).is_some());
        }
    }

    /// Becomes a copy of a snapshot. The memory's observer is told only of what differs.
    pub fn restore(&mut self, snapshot: &Self) {
        self.hart.clone_from(&snapshot.hart);
        self.memory.restore(&snapshot.memory);
        (self.running, self.space) = (snapshot.running, snapshot.space);
        self.parked_harts.clone_from(&snapshot.parked_harts);
        self.parked_spaces.clone_from(&snapshot.parked_spaces);
        self.spaces_ended = snapshot.spaces_ended;
    }

    /// Whether no process has written to these addresses, on the way here from a snapshot. A store
    /// would have copied its page.
    pub fn has_left_alone(&self, earlier: &Self, address: u64, length: u64) -> bool {
        let is_untouched = |(id, memory): (SpaceId, &Memory)| {
            let before = earlier.spaces().find(|space| space.0 == id);
            before.is_some_and(|(_, before)| memory.shares_pages(before, address, length))
        };
        self.spaces_ended == earlier.spaces_ended && self.spaces().all(is_untouched)
    }

    pub fn resident_bytes(&self) -> u64 {
        self.spaces().map(|(_, memory)| memory.resident_bytes()).sum()
    }

    /// What would be freed if every other snapshot of this machine were dropped.
    pub fn history_bytes(&self) -> u64 {
        let parked: u64 = self.parked_spaces.values().map(Memory::held_bytes).sum();
        self.memory.history_bytes().saturating_sub(parked)
    }
}
