//! Chooses the guest registers that live in host registers.
//!
//! The first choice suits what compilers usually do. Now and then the block that is running is
//! sampled, and all code is compiled again when another choice would have saved more than that costs.

use super::x64::MOST_PINNED;
use strata_isa::{Model, SlotKind};

/// The registers that compilers use most.
const BUSIEST: [&str; 10] = ["a5", "a4", "a0", "a3", "a1", "a2", "s0", "sp", "s1", "a6"];
const TICKS_PER_SAMPLE: u64 = 1 << 20;
const FEWEST_SAMPLES: u64 = 24;
/// Compiling a block takes as long as so many uses of a register in the frame, over one that is pinned.
const USES_PER_BLOCK: u64 = 12_000;

pub struct Pins {
    /// The cells that can be pinned, those that are first.
    cells: Vec<u16>,
    /// An estimate of how often each has been read or written since the latest choice.
    uses: [u64; 64],
    samples: u64,
    /// In compiled ticks.
    next_sample: u64,
    /// How many blocks had been compiled at the latest choice.
    blocks_before: u64,
}

impl Pins {
    pub fn new(model: &Model) -> Self {
        let integers =
            model.slots().iter().filter(|it| matches!(it.kind, SlotKind::Integer(1..32)));
        let mut infos: Vec<_> = integers.filter(|info| info.slot.0 < 64).collect();
        infos.sort_by_key(|info| {
            BUSIEST.iter().position(|&name| name == info.name).unwrap_or(usize::MAX)
        });
        let cells = infos.iter().map(|info| info.slot.0).collect();
        Self { cells, uses: [0; _], samples: 0, next_sample: TICKS_PER_SAMPLE, blocks_before: 0 }
    }

    pub fn pinned(&self) -> &[u16] {
        &self.cells[..self.cells.len().min(MOST_PINNED)]
    }

    pub fn wants_sample(&mut self, compiled_ticks: u64) -> bool {
        let is_due = compiled_ticks >= self.next_sample;
        if is_due {
            self.next_sample = compiled_ticks + TICKS_PER_SAMPLE;
        }
        is_due
    }

    /// Takes in each use of a cell in a block of so many instructions.
    pub fn sample(&mut self, uses: impl Iterator<Item = usize>, instructions: usize) {
        for cell in uses.filter(|&cell| cell < 64) {
            self.uses[cell] += TICKS_PER_SAMPLE / instructions as u64;
        }
        self.samples += 1;
    }

    /// Says whether it has made a new choice. `blocks` counts all that have been compiled.
    pub fn choose_again(&mut self, blocks: u64) -> bool {
        if self.samples < FEWEST_SAMPLES {
            return false;
        }
        let uses = |cells: &[u16]| -> u64 {
            cells.iter().take(MOST_PINNED).map(|&it| self.uses[usize::from(it)]).sum()
        };
        let mut best = self.cells.clone();
        best.sort_by_key(|&cell| std::cmp::Reverse(self.uses[usize::from(cell)]));
        let (now, then) = (uses(&self.cells), uses(&best));
        // A small gain may be the luck of the samples.
        let is_worth_it =
            then - now > (then / 12).max(USES_PER_BLOCK * (blocks - self.blocks_before));
        if is_worth_it {
            (self.cells, self.uses, self.samples, self.blocks_before) = (best, [0; _], 0, blocks);
        }
        is_worth_it
    }
}
