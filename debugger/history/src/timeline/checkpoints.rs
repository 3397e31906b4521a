//! Which moments are kept, so that any other is a short replay away.
//!
//! The wait for a jump is the replay from the checkpoint before it, so checkpoints lie on an even
//! grid of at least 64 intervals over the run: no jump costs more than 1/64 of the run so far. A long
//! run has more of them, so that a step back is not felt. A checkpoint costs a copy of each page
//! that is written after it. When those copies pass the budget, the grid is widened.
//! Early in a run the intervals would be so short that the copies
//! cost more than the run, so there is a least spacing, which grows with the guest's memory.
//! A few checkpoints off the grid are kept, those nearest to the present: the latest of the
//! unwidened grid, and the ladder that a jump lays behind its target.

use super::BranchId;
use std::collections::BTreeMap;
use std::ops::Range;
use strata_concrete::Snapshot;
use strata_machine::Tick;

const USUAL_INTERVALS: u64 = 128;
/// Some milliseconds of replay. The grid is no wider until it has the most intervals.
const UNFELT_SPACING: u64 = 1 << 24;
const MOST_INTERVALS: u64 = 8192;
const MOST_OFF_GRID: usize = 16;
/// When memory is short, the grid is widened sooner than fewer than these are kept off it.
const FEWEST_OFF_GRID: usize = 2;
/// A tick takes about as long as copying this many bytes.
const BYTES_PER_TICK: u64 = 1;
/// How far a large memory may widen the least spacing.
const MOST_STRETCH: u64 = 16;
const LOWEST_RUNG: u64 = 32;
const RUNG_RATIO: u64 = 8;

type Key = (BranchId, Tick);

pub(super) struct Checkpoints {
    kept: BTreeMap<Key, Snapshot>,
    /// The tick before which nothing can be replayed. Its checkpoints are never dropped.
    start: Tick,
    /// The closest that the grid gets. A power of two, as every spacing is.
    finest_spacing: u64,
    /// The closest that suits the guest's memory.
    least_spacing: u64,
    /// The spacing that the budget has forced.
    widened: u64,
}

impl Checkpoints {
    pub fn new(first: Snapshot, finest_spacing: u64) -> Self {
        let start = first.tick();
        Self {
            kept: BTreeMap::from([((BranchId::ORIGINAL, start), first)]),
            start,
            finest_spacing,
            least_spacing: finest_spacing,
            widened: 1,
        }
    }

    pub fn start(&self) -> Tick {
        self.start
    }

    pub fn len(&self) -> usize {
        self.kept.len()
    }

    pub fn finest_spacing(&self) -> u64 {
        self.finest_spacing
    }

    /// Takes in how much memory a checkpoint may have to copy.
    pub fn suit(&mut self, resident_bytes: u64) {
        let worthwhile = (resident_bytes / BYTES_PER_TICK).next_power_of_two();
        self.space_by(worthwhile.min(MOST_STRETCH * self.finest_spacing));
    }

    /// A power of two, which the spacing is never less than from now on.
    pub fn space_by(&mut self, ticks: u64) {
        self.least_spacing = self.least_spacing.max(ticks);
    }

    /// How often a checkpoint is taken in a run of this length.
    pub fn spacing(&self, end: Tick) -> u64 {
        let cut_into =
            |intervals: u64| ((end.0 - self.start.0) / intervals + 1).next_power_of_two();
        cut_into(USUAL_INTERVALS)
            .min(UNFELT_SPACING)
            .max(cut_into(MOST_INTERVALS))
            .max(self.least_spacing)
    }

    /// The spacing of those that stay.
    pub fn grid(&self, end: Tick) -> u64 {
        self.spacing(end).max(self.widened)
    }

    pub fn keep(&mut self, branch: BranchId, tick: Tick, take: impl FnOnce() -> Snapshot) {
        self.kept.entry((branch, tick)).or_insert_with(take);
    }

    pub fn latest(&self, branch: BranchId, ticks: Range<Tick>) -> Option<&Snapshot> {
        let keys = (branch, ticks.start)..(branch, ticks.end.max(ticks.start));
        self.kept.range(keys).next_back().map(|(_, snapshot)| snapshot)
    }

    pub fn at(&self, branch: BranchId, tick: Tick) -> Option<&Snapshot> {
        self.kept.get(&(branch, tick))
    }

    /// Those of the first run that lie on the grid, in order, but for the one at the start.
    pub fn lasting(&self, end: Tick) -> Vec<&Snapshot> {
        let is_lasting = |&(branch, tick): &Key| {
            branch == BranchId::ORIGINAL
                && tick != self.start
                && tick.0.is_multiple_of(self.grid(end))
        };
        self.kept.iter().filter(|(key, _)| is_lasting(key)).map(|(_, snapshot)| snapshot).collect()
    }

    /// Drops what a change at `tick` has made untrue.
    pub fn forget_from(&mut self, branch: BranchId, tick: Tick) {
        self.kept.retain(|key, _| key.0 != branch || key.1 < tick);
    }

    /// Drops checkpoints until `held` is within `budget`, and those off the grid that are far away.
    pub fn prune(&mut self, present: Key, end: Tick, budget: u64, held: impl Fn() -> u64) {
        if held() < budget / 4 {
            self.widened = (self.widened / 2).max(1);
        }
        let mut off_grid = self.off_grid(present, end);
        loop {
            let over_budget = held() > budget;
            let on_grid =
                self.kept.keys().filter(|key| key.1 != self.start).count() - off_grid.len();
            if over_budget && off_grid.len() <= FEWEST_OFF_GRID && on_grid > 0 {
                self.widened = self.grid(end).saturating_mul(2);
                off_grid = self.off_grid(present, end);
            } else if let Some(farthest) =
                (over_budget || off_grid.len() > MOST_OFF_GRID).then(|| off_grid.pop()).flatten()
            {
                self.kept.remove(&farthest);
            } else {
                return;
            }
        }
    }

    /// Nearest to the present first.
    fn off_grid(&self, present: Key, end: Tick) -> Vec<Key> {
        let grid = self.grid(end);
        let is_off = |key: &Key| key.1 != self.start && !key.1.0.is_multiple_of(grid);
        let mut keys: Vec<_> = self.kept.keys().copied().filter(is_off).collect();
        keys.sort_by_key(|&(branch, tick)| (branch != present.0, tick.0.abs_diff(present.1.0)));
        keys
    }
}

/// Where to keep checkpoints on the way from `from` to `target`, in order. The gaps shrink
/// geometrically, so that stepping back from the target costs a constant time on average.
pub(super) fn ladder(from: Tick, target: Tick) -> Vec<Tick> {
    let depths = std::iter::successors(Some(LOWEST_RUNG), |depth| depth.checked_mul(RUNG_RATIO));
    let room = (target.0 - from.0) / 2;
    let mut rungs: Vec<_> =
        depths.take_while(|&depth| depth <= room).map(|depth| Tick(target.0 - depth)).collect();
    rungs.reverse();
    rungs
}
