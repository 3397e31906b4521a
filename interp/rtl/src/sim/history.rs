//! Going to any cycle of a run, by checkpoints and re-execution.

use super::core::{Core, CoreState, Devices};
use strata_base::{Control, Interruption};

/// About a millisecond of a small core's run, which is the most that a step back then costs.
const FIRST_SPACING: u64 = 1 << 12;
const MOST_CHECKPOINTS: usize = 1 << 12;
/// How often a long run looks at its control.
const CYCLES_PER_LOOK: u64 = 1 << 12;

pub struct History {
    core: Core,
    /// At each multiple of the spacing, which doubles whenever they are too many.
    checkpoints: Vec<CoreState>,
    spacing: u64,
    budget: u64,
    end: u64,
}

impl History {
    /// The core must be in cycle 0. Checkpoints hold about `budget` bytes at most.
    pub fn new(core: Core, budget: u64) -> Self {
        Self { checkpoints: vec![core.state.clone()], core, spacing: FIRST_SPACING, budget, end: 0 }
    }

    pub fn core(&self) -> &Core {
        &self.core
    }

    pub fn state(&self) -> &CoreState {
        &self.core.state
    }

    /// The latest cycle that has been run.
    pub fn end(&self) -> u64 {
        self.end
    }

    pub(crate) fn core_mut(&mut self) -> &mut Core {
        &mut self.core
    }

    #[inline]
    pub fn advance(&mut self, devices: Devices) {
        self.core.advance(devices);
        self.end = self.end.max(self.core.state.cycle);
        if self.core.state.cycle == self.checkpoints.len() as u64 * self.spacing {
            self.keep();
        }
    }

    fn keep(&mut self) {
        let state = &self.core.state;
        self.checkpoints.push(state.clone());
        let bytes =
            (8 * state.cells.len() * self.checkpoints.len()) as u64 + state.memory.history_bytes();
        if self.checkpoints.len() > MOST_CHECKPOINTS || bytes > self.budget {
            self.spacing *= 2;
            self.checkpoints.retain(|kept| kept.cycle.is_multiple_of(self.spacing));
        }
    }

    /// Runs to the first cycle, from this one on, of which `is_goal` is true.
    pub fn run_until(
        &mut self,
        devices: Devices,
        control: &Control,
        mut is_goal: impl FnMut(&Core) -> bool,
    ) -> Result<(), Interruption> {
        while !is_goal(&self.core) {
            self.advance(devices);
            if self.core.state.cycle.is_multiple_of(CYCLES_PER_LOOK) {
                control.report("cycles", self.core.state.cycle, None);
                control.check()?;
            }
        }
        Ok(())
    }

    /// Goes to the latest known state of which `is_early` is true. That must be true of cycle 0,
    /// and never again once it is false.
    pub fn rewind(&mut self, is_early: impl Fn(&CoreState) -> bool) {
        let best = &self.checkpoints[self.checkpoints.partition_point(&is_early).saturating_sub(1)];
        if !is_early(&self.core.state) || self.core.state.cycle < best.cycle {
            self.core.state = best.clone();
        }
    }

    /// Shows `visit` each cycle of a stretch that has already been run, and comes back.
    pub fn review(&mut self, cycles: std::ops::RangeInclusive<u64>, mut visit: impl FnMut(&Core)) {
        let present = self.core.state.clone();
        self.rewind(|state| state.cycle <= *cycles.start());
        loop {
            if cycles.contains(&self.core.state.cycle) {
                visit(&self.core);
            }
            if self.core.state.cycle >= *cycles.end() {
                break;
            }
            self.advance(&mut |_, _, _| 0);
        }
        self.core.state = present;
    }

    /// The cycle of the latest checkpoint before this cycle. Backward searches go from one to the next.
    pub fn checkpoint_before(&self, cycle: u64) -> u64 {
        (cycle.saturating_sub(1) / self.spacing).min(self.checkpoints.len() as u64 - 1)
            * self.spacing
    }
}
