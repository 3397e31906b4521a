//! Which hart runs, and for how long. That is a function of the tick and of the board's state, so it
//! needs no log.

use super::wire::{MOST_HARTS, Schedule};
use std::ops::Range;
use strata_machine::Tick;

/// A hart that spins on a lock wastes the rest of its turn, and a switch costs about a thousand ticks.
const TURN: u64 = 1 << 16;
/// With one hart, a turn ends only to look for input.
const LONE_TURN: u64 = 1 << 18;
/// What is left of a turn once another hart has an interrupt to take. Its sender often spins until then.
const HURRIED_TURN: u64 = 1 << 11;
/// Under `--chaos`, priorities are drawn again after this many ticks.
const CHAOS_EPOCH: u64 = 1 << 18;

/// A random number that depends on nothing but its inputs, by SplitMix64. Recordings rely on the
/// exact numbers, which no library promises to keep.
pub(super) fn draw(inputs: [u64; 3]) -> u64 {
    inputs.into_iter().fold(0, |state: u64, input| {
        let mut mixed = (state ^ input).wrapping_add(0x9e37_79b9_7f4a_7c15);
        mixed = (mixed ^ mixed >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        mixed = (mixed ^ mixed >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
        mixed ^ mixed >> 31
    })
}

impl Schedule {
    pub fn numbers(&self) -> Range<usize> {
        0..usize::from(self.hart_count).clamp(1, MOST_HARTS)
    }

    pub fn is_awake(&self, hart: usize) -> bool {
        self.harts[hart].waits_for.is_none()
    }

    /// The next in turn that is awake. Under `--chaos`, any, but some are passed over for long spells.
    pub fn choose(&self, running: usize, tick: Tick) -> Option<usize> {
        let count = self.numbers().end;
        let in_turn = (1..=count).map(|step| (running + step) % count);
        let mut awake = in_turn.filter(|&hart| self.is_awake(hart));
        let Some(seed) = self.chaos else { return awake.next() };
        awake.max_by_key(|&hart| {
            let is_low = draw([seed, tick.0 / CHAOS_EPOCH, hart as u64]).is_multiple_of(4);
            (!is_low, draw([!seed, tick.0, hart as u64]))
        })
    }

    pub fn start_turn(&mut self, tick: Tick) {
        self.turn_ends = tick.after(match self.chaos {
            _ if self.hart_count == 1 => LONE_TURN,
            // Every order of magnitude is as likely, from a few instructions to a long loop.
            Some(seed) => {
                let random = draw([seed, tick.0, u64::MAX]);
                1 + (random >> 8) % (8 << (random % 15))
            }
            None => TURN,
        });
    }

    pub fn hurry(&mut self, tick: Tick) {
        self.turn_ends = self.turn_ends.min(tick.after(HURRIED_TURN));
    }
}
