//! Hashes of the state, which a recording carries so that a replay that strays is noticed.
//!
//! They cover the pc and the general registers, and at the end of a branch its memory too. So they
//! are the same on any model of one architecture, and on any later version of a model.

use super::{BranchId, Timeline};
use crc32fast::Hasher;
use std::collections::BTreeMap;
use strata_base::Control;
use strata_isa::Hart;
use strata_machine::{Stop, Tick};
use strata_protocol::Error;
use strata_subject::general;

/// How many are taken before a branch's first checkpoint. A short run has one for every tick.
const EARLY_DIGESTS: u64 = 256;

impl Timeline {
    /// A branch's digests, for saving. The machine is left as it was.
    pub fn digests(
        &mut self,
        id: BranchId,
        control: &Control,
    ) -> Result<BTreeMap<Tick, u32>, Error> {
        if let Some(recorded) = &self.branches[id.index()].recorded {
            return Ok(recorded.digests.clone());
        }
        let (present, here, shown) =
            (self.present, self.machine.snapshot(), self.machine.state().running());
        let digests = self.collect_digests(id, control);
        self.take_up(present);
        self.machine.restore(&here);
        self.machine.look_at(shown);
        digests
    }

    fn collect_digests(
        &mut self,
        id: BranchId,
        control: &Control,
    ) -> Result<BTreeMap<Tick, u32>, Error> {
        let (mut digests, mut before) = (BTreeMap::new(), Tick::MAX);
        while let Some(snapshot) = self.checkpoints.latest(id, Tick(0)..before) {
            before = snapshot.tick();
            digests.insert(before, self.hash_registers(snapshot.hart()).finalize());
        }
        let branch = &self.branches[id.index()];
        let (first, end) =
            (branch.fork.map_or(self.checkpoints.start(), |(_, tick)| tick), branch.end);
        let early = (end.0 - first.0).min(self.checkpoints.finest_spacing());
        let ticks = (first.0..first.0 + early).step_by((early / EARLY_DIGESTS + 1) as usize);
        for tick in ticks.map(Tick).chain([end]) {
            if self.switch(id, tick, control)? != Stop::Limit {
                return Err(Error::refused("interrupted; nothing was saved"));
            }
            self.machine.look_at(self.machine.scheduled());
            digests.insert(tick, self.digest(tick == end));
        }
        Ok(digests)
    }

    pub(super) fn differs_from_recording(&self) -> bool {
        let (now, branch) = (self.machine.tick(), self.branch());
        branch.recorded.as_ref().is_some_and(|recorded| {
            let differs =
                |digest: &u32| *digest != self.digest(now == branch.end && recorded.covers_memory);
            now > branch.end || recorded.digests.get(&now).is_some_and(differs)
        })
    }

    pub fn digest(&self, covers_memory: bool) -> u32 {
        let mut hasher = self.hash_registers(self.machine.hart());
        if covers_memory {
            // Whether a page of zeros has been touched is no part of the state.
            let pages = self.machine.memory().pages();
            for (address, bytes) in pages.filter(|(_, bytes)| **bytes != [0; _]) {
                hasher.update(&address.to_le_bytes());
                hasher.update(bytes);
            }
        }
        hasher.finalize()
    }

    fn hash_registers(&self, hart: &Hart) -> Hasher {
        let mut hasher = Hasher::new();
        general(strata_machine::Machine::model(&self.machine))
            .for_each(|slot| hasher.update(&hart.get(slot).to_le_bytes()));
        hasher
    }
}
