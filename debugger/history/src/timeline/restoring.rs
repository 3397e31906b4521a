//! How a timeline takes, finds and restores its checkpoints. `checkpoints` says which are kept.

use super::{BranchId, StoredCheckpoints, Timeline};
use std::ops::Range;
use strata_concrete::Snapshot;
use strata_machine::{Machine, Tick, Triggers, Use, Watch};

const FIRST_ALLOWANCE: u64 = 64 << 20;
/// A recording's checkpoints are loaded for the first jump that is at least this long.
const LONG_JUMP: u64 = 1 << 24;

impl Timeline {
    /// Checkpoints of the first run, which are loaded if they turn out to be worth it.
    pub fn offer_checkpoints(&mut self, load: StoredCheckpoints) {
        self.stored_checkpoints = Some(load);
    }

    /// Those that a recording would keep, if it had the room.
    pub fn lasting_checkpoints(&self) -> Vec<&Snapshot> {
        self.checkpoints.lasting(self.longest())
    }

    /// Takes in those that a recording offers, before they are saved again or used for a jump.
    pub fn load_checkpoints(&mut self) {
        let end = self.branches[0].end;
        let loaded = self.stored_checkpoints.take().map(|load| load()).unwrap_or_default();
        self.has_loaded_checkpoints |= !loaded.is_empty();
        for snapshot in loaded.into_iter().filter(|snapshot| snapshot.tick() <= end) {
            self.checkpoints.keep(BranchId::ORIGINAL, snapshot.tick(), || snapshot);
        }
    }

    /// For a run that will not go back. The spacing is a power of two.
    pub fn space_checkpoints(&mut self, ticks: u64) {
        self.checkpoints.space_by(ticks);
    }

    /// The latest checkpoint at or before `tick`, which is not before the start.
    pub(super) fn checkpoint_for(&self, tick: Tick) -> (BranchId, Tick) {
        let latest = |(id, owned): (BranchId, Range<Tick>)| {
            self.checkpoints
                .latest(id, owned.start..owned.end.min(tick.next()))
                .map(|snapshot| (id, snapshot.tick()))
        };
        self.lineage().find_map(latest).expect("the checkpoint at the start is never dropped")
    }

    pub(super) fn restore(&mut self, (id, tick): (BranchId, Tick)) {
        self.machine
            .restore(self.checkpoints.at(id, tick).expect("only a kept checkpoint is restored"));
    }

    pub(super) fn keep_checkpoint(&mut self) {
        let tick = self.machine.tick();
        let owner = self
            .lineage()
            .find(|(_, owned)| owned.contains(&tick))
            .map_or(self.present, |(id, _)| id);
        self.checkpoints.keep(owner, tick, || self.machine.snapshot());
    }

    /// What checkpoints may hold. A byte of fresh memory can cost the host as much time as a tick, so
    /// beyond a few copies of the guest, the budget is spent no faster than that.
    pub(super) fn allowance(&self) -> u64 {
        let outright = FIRST_ALLOWANCE + 3 * self.machine.state().resident_bytes();
        self.budget.min(outright.saturating_add(self.longest().0))
    }

    pub(super) fn prune(&mut self) {
        let allowance = self.allowance();
        self.checkpoints.suit(self.machine.state().resident_bytes());
        let (present, end) = ((self.present, self.machine.tick()), self.longest());
        self.checkpoints.prune(present, end, allowance, || self.machine.state().history_bytes());
    }

    /// Restores the checkpoint before `tick`, unless the machine is nearer to it as it stands.
    pub(super) fn restore_towards(&mut self, tick: Tick) {
        if tick.0 - self.checkpoint_for(tick).1.0 >= LONG_JUMP {
            self.load_checkpoints();
        }
        let (now, checkpoint) = (self.machine.tick(), self.checkpoint_for(tick));
        if tick < now || checkpoint.1 > now {
            self.restore(checkpoint);
        }
    }

    /// False if the triggers only watch for writes, and the checkpoints at both ends share those pages.
    pub(super) fn may_write_watched(&self, ticks: Range<Tick>, triggers: &Triggers) -> bool {
        let only_watches = Triggers { watches: triggers.watches.clone(), ..Triggers::default() };
        let is_process = self.machine.model().environment() == strata_isa::Environment::User;
        if self.has_loaded_checkpoints || !is_process || *triggers != only_watches {
            return true;
        }
        let state_at = |tick| {
            let (id, found) = self.checkpoint_for(tick);
            self.checkpoints.at(id, found).filter(|_| found == tick).map(Snapshot::machine)
        };
        let (Some(before), Some(after)) = (state_at(ticks.start), state_at(ticks.end)) else {
            return true;
        };
        let is_untouched = |watch: &Watch| {
            !watch.kind.concerns(Use::Read)
                && after.has_left_alone(before, watch.address, watch.length)
        };
        !triggers.watches.iter().all(is_untouched)
    }
}
