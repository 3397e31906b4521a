//! Choosing where a stride ends.
//!
//! The protocol cannot run a number of instructions, so the model runs ahead in search of an
//! address that it reaches late and seldom.

use crate::Follower;
use crate::epoch::UNKNOWN;
use crate::operands::Operands;
use crate::register::csr;
use rustc_hash::FxHashMap;
use strata_base::Control;
use strata_machine::{Breakpoint, Machine, Stop, Tick, Triggers};

const FIRST_WINDOW: u64 = 1 << 10;
const LONGEST_WINDOW: u64 = 1 << 18;
/// A loop that offers no good breakpoint for this long is run to its end.
const LONGEST_SEARCH: u64 = LONGEST_WINDOW / 4;
/// A loop may be waiting for a signal, so the target gets a turn between ever longer leaps.
const FIRST_LEAP: u64 = 1 << 24;
const LONGEST_LEAP: u64 = 1 << 32;
/// A breakpoint is good enough when the target runs this far between hits.
const GOOD_RUN: u64 = 4096;
const MOST_HITS: u64 = 64;

/// The `hits`th arrival at `address`, which the model makes after `ticks`.
#[derive(Clone, Copy)]
pub(crate) struct Goal {
    pub address: u64,
    pub hits: u64,
    pub ticks: u64,
}

impl Goal {
    /// Ticks for each exchange with the target. A comparison costs about three hits.
    fn merit(&self) -> u64 {
        self.ticks / (self.hits + 3)
    }

    /// Runs the model there. A leap may have passed the address unseen, and then it comes sooner.
    pub fn reach(&self, follower: &mut Follower, control: &Control) -> bool {
        let fences = follower.trap_fences().into_iter().filter(|&fence| fence != self.address);
        let (machine, address) = (&mut follower.machine, self.address);
        let limit = machine.tick().after(self.ticks);
        if self.ticks <= LONGEST_SEARCH {
            return machine.run_to(limit, &Triggers::default(), control) == Stop::Limit;
        }
        let breakpoints = fences.chain([address]).map(Breakpoint::at).collect();
        let triggers = Triggers { breakpoints, ..Triggers::default() };
        (0..self.hits)
            .all(|_| machine.run_to(limit, &triggers, control) == Stop::Breakpoint { address })
    }
}

pub(crate) struct Scout {
    window: u64,
    leap: u64,
    return_address: Option<u64>,
    /// Up to this tick the model is known to stay in one loop, so no leap is tried.
    looping_until: u64,
}

impl Scout {
    pub fn new(return_address: Option<u64>) -> Self {
        Self { window: FIRST_WINDOW, leap: FIRST_LEAP, return_address, looping_until: 0 }
    }

    /// The best place for a breakpoint within `room` ticks. The model is left somewhere ahead.
    pub fn search(
        &mut self,
        follower: &mut Follower,
        room: u64,
        control: &Control,
    ) -> Option<Goal> {
        let start = follower.tick();
        follower.unmap_possible_devices();
        // Interrupts are masked in a stride, so a loop that waits for one must not be run to its end.
        let enabled = csr::MIE.get(&follower.model, follower.machine.hart());
        let may_leap = start >= self.looping_until && enabled.is_none_or(|enabled| enabled == 0);
        let (mut visits, mut best) = (FxHashMap::<u64, u64>::default(), None::<Goal>);
        let (mut horizon, mut has_leapt) = (self.window.min(room), false);
        let handlers = follower.trap_fences();
        loop {
            let (address, ticks) = (follower.machine.pc(), follower.tick() - start);
            let is_new = !visits.contains_key(&address);
            let hits = visits.entry(address).or_default();
            *hits += u64::from(ticks > 0);
            let goal = Goal { address, hits: *hits, ticks };
            if (1..=MOST_HITS).contains(&goal.hits)
                && (is_new || !has_leapt)
                && best.is_none_or(|best| goal.merit() >= best.merit())
            {
                best = Some(goal);
            }
            if is_new
                && (has_leapt
                    || self.return_address == Some(address)
                    || handlers.contains(&address)
                    || follower.needs_target())
            {
                break;
            }
            if ticks >= horizon {
                let is_good = best.is_some_and(|best| best.ticks / best.hits >= GOOD_RUN);
                if has_leapt && ticks >= self.leap && self.leap < LONGEST_LEAP {
                    self.leap *= 16;
                    break;
                } else if has_leapt {
                    self.looping_until = follower.tick();
                    break;
                } else if is_good || ticks >= room || (!may_leap && ticks >= 2 * GOOD_RUN) {
                    break;
                } else if ticks < LONGEST_SEARCH {
                    horizon = (2 * ticks).min(room);
                } else {
                    leap(follower, &visits, start + room.min(self.leap), control);
                    (has_leapt, horizon) = (true, room.min(follower.tick() - start + 2 * GOOD_RUN));
                    continue;
                }
            }
            let next = Tick(follower.tick() + 1);
            if follower.machine.run_to(next, &Triggers::default(), control) != Stop::Limit {
                break;
            }
        }
        let reached = best.map_or(0, |best| best.ticks);
        self.window = reached.saturating_mul(2).clamp(FIRST_WINDOW, LONGEST_WINDOW);
        best
    }
}

/// Runs at full speed for as long as the model stays among known addresses, and stops a little
/// before it leaves them or comes to `end`.
fn leap(follower: &mut Follower, known: &FxHashMap<u64, u64>, end: u64, control: &Control) {
    let (mut length, mut may_grow) = (LONGEST_SEARCH, true);
    while length >= GOOD_RUN {
        let before = follower.machine.snapshot();
        let next = before.tick().after(length);
        if next.0 > end
            || follower.machine.run_to(next, &Triggers::default(), control) != Stop::Limit
            || !known.contains_key(&follower.machine.pc())
        {
            follower.machine.restore(&before);
            (length, may_grow) = (length / 2, false);
        } else if may_grow {
            length *= 2;
        }
    }
}

impl Follower {
    /// A machine's trap handlers, if the stub has breakpoints to spare for them. No stride passes
    /// one, so a target that stops there has trapped alone.
    pub(crate) fn trap_fences(&self) -> Vec<u64> {
        if self.board.is_process || !self.handle.habits().has_free_breakpoints {
            return Vec::new();
        }
        let vectors = csr::TRAPS.iter().filter_map(|trap| self.before(trap.vector));
        vectors.map(|vector| vector & !3).collect()
    }

    /// Makes the model trap at an address of which nothing is known, so that it is left to a step.
    fn unmap_possible_devices(&mut self) {
        let memory = self.machine.memory_mut();
        let unknown = memory.regions().filter(|it| !self.board.is_process && &*it.name == UNKNOWN);
        for (start, size) in unknown.map(|it| (it.start, it.size)).collect::<Vec<_>>() {
            memory.unmap(start, size);
        }
    }

    /// Whether the next instruction is more than computation. A trap or a device stops the model itself.
    fn needs_target(&mut self) -> bool {
        let pc = self.machine.pc();
        let fetched = self.model.fetch(|size| self.machine.load(pc, size).ok()?.known());
        let Some(word) = fetched.map(|it| it.word) else { return true };
        let Operands { csr, place, .. } = self.operands(word);
        // The target may fill agnostic elements in another way, which a stride could not allow for.
        if csr.is_some_and(|csr| !csr.is_float()) || self.model.is_vector_word(word) {
            return true;
        }
        let Ok(summary) = self.model.summarise(self.machine.hart(), word) else {
            return !self.board.is_process;
        };
        // A stride compares only the memory that the model has changed.
        summary.accesses.iter().all(|access| access.value.is_none())
            && place.is_some_and(|place| {
                place.may_be_stored_to(!summary.accesses.is_empty(), summary.may_jump)
            })
    }
}
