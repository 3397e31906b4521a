//! Where a hart's loops are cut, and which of their rounds only spin.
//!
//! A round spins if it changes no memory and comes back to the loop's head with the same live
//! state. Taking it out of an allowed execution leaves an allowed one with the same end, so a run
//! can stop there. What is live at a head is whatever some run reads after it before writing it.
//! That is learnt from the runs themselves, which are repeated until it stops growing.

use crate::Scenario;
use crate::event::Location;
use crate::hart::{Instruction, State, Touch};
use crate::relation::{Set, members};
use rustc_hash::FxHashMap;
use std::collections::BTreeSet;
use std::rc::Rc;
use strata_isa::Slot;

/// A loop that stores nothing gets at least this many rounds, in which to show that it only spins.
const ROUNDS_TO_SETTLE: u32 = 2;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(crate) enum Cell {
    Register(u16),
    /// A byte of the hart's stack or outputs, which no other hart uses.
    Byte(u64),
}

/// What is live at each of one hart's loop heads.
pub(crate) type Liveness = FxHashMap<u64, BTreeSet<Cell>>;

/// The live state at a head: each cell's value, and the locations of the loads that it depends on.
#[derive(PartialEq, Eq)]
struct Arrival {
    head: u64,
    cells: Vec<(u64, BTreeSet<Option<Location>>)>,
    reservation: Set,
}

/// One run's way round its loops.
#[derive(Clone, Default)]
pub(crate) struct Loops {
    /// How many instructions had run at the last write of each cell.
    written_at: FxHashMap<Cell, usize>,
    /// How many instructions had run at each head's last visit.
    visits: FxHashMap<u64, usize>,
    /// Those since the last store that changed something, with the instructions before each.
    arrivals: Vec<(usize, Rc<Arrival>)>,
    /// By the pc of a backward jump: its counted rounds, and the instructions before the last.
    rounds: FxHashMap<u64, (u32, usize)>,
    /// The number of instructions at the last one that could have gone another way.
    chose_at: usize,
    /// The number of instructions at the last store that changed something.
    pub changed_at: usize,
}

impl Loops {
    /// Notes what an instruction that has just run read and wrote. `private` is its access, if
    /// that was to cells.
    pub fn follow(
        &mut self,
        state: &State,
        instruction: &Instruction,
        private: Option<Touch>,
        learnt: &mut Liveness,
    ) {
        if self.visits.is_empty() {
            return;
        }
        let bytes = |touch: Touch| touch.location.bytes().map(Cell::Byte);
        let registers = instruction.inputs.iter().map(|slot| Cell::Register(slot.0));
        let loaded = private.filter(|touch| touch.read.is_some()).into_iter().flat_map(bytes);
        self.read(registers.chain(loaded), learnt);
        let registers = instruction.summary.writes.iter().map(|write| Cell::Register(write.0.0));
        let stored = private.filter(|touch| touch.written.is_some()).into_iter().flat_map(bytes);
        self.written_at.extend(registers.chain(stored).map(|cell| (cell, state.instructions)));
    }

    /// Notes that the run has ended, so that the condition may read its outputs.
    pub fn finish(&self, outputs: &BTreeSet<u64>, learnt: &mut Liveness) {
        self.read(outputs.iter().copied().map(Cell::Byte), learnt);
    }

    fn read(&self, cells: impl Iterator<Item = Cell>, learnt: &mut Liveness) {
        for cell in cells {
            let written = self.written_at.get(&cell).copied().unwrap_or(0);
            for (&head, _) in self.visits.iter().filter(|(_, visit)| **visit >= written) {
                learnt.entry(head).or_default().insert(cell);
            }
        }
    }

    pub fn had_choice(&mut self, state: &State) {
        self.chose_at = state.instructions;
    }

    pub fn memory_changed(&mut self, state: &State) {
        self.arrivals.clear();
        self.changed_at = state.instructions;
    }

    /// Whether the hart stands at a head in a state in which it has been there before.
    pub fn spins(
        &mut self,
        scenario: &Scenario,
        state: &State,
        known: &Liveness,
        learnt: &mut Liveness,
    ) -> bool {
        let head = state.pc();
        let Some(live) = known.get(&head) else { return false };
        let arrival = Arrival::new(scenario, state, live);
        if self.arrivals.iter().any(|earlier| *earlier.1 == arrival) {
            // It would go on as it did then, and so read what is live here.
            self.read(live.iter().copied(), learnt);
            return true;
        }
        self.visits.insert(head, state.instructions);
        // A long loop with no choices must not pile up states, so each round replaces the last.
        self.arrivals.retain(|(when, earlier)| earlier.head != head || *when < self.chose_at);
        self.arrivals.push((state.instructions, Rc::new(arrival)));
        false
    }

    /// Counts a round of the loop that the jump at `pc` closes, and says if it is one too many.
    pub fn is_past_bound(&mut self, scenario: &Scenario, state: &State, pc: u64) -> bool {
        let (rounds, last) = self.rounds.entry(pc).or_default();
        let began = std::mem::replace(last, state.instructions);
        if scenario.is_litmus {
            *rounds += 1;
            return *rounds > scenario.unroll;
        }
        // A round that has no choice to make needs no bound.
        let has_choice = self.chose_at > began;
        *rounds += u32::from(has_choice);
        let is_quiet = self.changed_at <= began || *rounds == 1;
        has_choice && *rounds > scenario.unroll.max(if is_quiet { ROUNDS_TO_SETTLE } else { 0 })
    }
}

impl Arrival {
    fn new(scenario: &Scenario, state: &State, live: &BTreeSet<Cell>) -> Self {
        let describe = |cell: &Cell| {
            let (value, origin) = match *cell {
                Cell::Register(slot) => state.register(Slot(slot)),
                Cell::Byte(address) => {
                    let byte = state.own_view(scenario, Location { address, size: 1 });
                    (byte.value, byte.origin)
                }
            };
            (value, members(origin.events).map(|event| state.events[event].location).collect())
        };
        let reserved = scenario.model.slot("reserved");
        let is_reserved = reserved.is_some_and(|slot| live.contains(&Cell::Register(slot.0)));
        Self {
            head: state.pc(),
            cells: live.iter().map(describe).collect(),
            reservation: if is_reserved { state.reservation } else { 0 },
        }
    }
}
