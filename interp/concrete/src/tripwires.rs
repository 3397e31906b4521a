//! Triggers, arranged for checking, and how a tick in the evaluator is checked against them.

use crate::host::MemoryAccess;
use crate::probe;
use crate::state::State;
use rustc_hash::FxHashMap;
use strata_base::Control;
use strata_isa::{AccessKind, Slot, SlotKind};
use strata_machine::{Breakpoint, Halt, Leaf, Memory, PAGE_SIZE, Stop, Triggers, Watch, WatchKind};
use strata_term::Term;

/// `a7`, which says which system call to make.
const CALL_NUMBER: SlotKind = SlotKind::Integer(strata_isa::abi::A7);

#[derive(Default)]
pub struct Tripwires {
    pub triggers: Triggers,
    /// For each address with breakpoints, when any of them stops.
    pub conditions: FxHashMap<u64, Term>,
    /// The dynamic registers that the watched CSRs are made of. Other CSRs are part of the context,
    /// which only the evaluator changes.
    pub behind_csrs: Vec<Slot>,
}

/// A contiguous part of a watch, where it is before a tick.
pub struct Watched {
    watch: Watch,
    start: u64,
    pub physical: Watch,
}

impl Tripwires {
    pub fn new(triggers: &Triggers, state: &State) -> Self {
        let mut conditions = FxHashMap::default();
        for breakpoint in &triggers.breakpoints {
            let condition = breakpoint.condition.filter(|it| it.width() == 1).unwrap_or(Term::TRUE);
            let any: &mut Term = conditions.entry(breakpoint.address).or_insert(Term::FALSE);
            *any = any.or(condition);
        }
        let (model, mut unknown) = (&state.model, None);
        let leaves = triggers.csrs.iter().flat_map(|&number| {
            let hart = unknown.get_or_insert_with(|| model.with_unknown_slots(&state.machine.hart));
            model.read_csr(hart, number).map_or(vec![model.slots()[0].leaf], Term::leaves)
        });
        let slot_of = |leaf| model.slots().iter().find(|info| info.leaf == leaf);
        let behind_csrs = leaves.filter_map(slot_of).map(|info| info.slot).collect();
        Self { triggers: triggers.clone(), conditions, behind_csrs }
    }

    /// What the machine has come to. A signal or a system call wins over a breakpoint at its tick.
    pub fn arrival(&self, state: &mut State) -> Option<Stop> {
        self.event(state).or_else(|| self.breakpoint(state))
    }

    fn event(&self, state: &mut State) -> Option<Stop> {
        if self.triggers.signals == 0 && self.triggers.system_calls.is_none() {
            return None;
        }
        let is_wanted = |stop: &Stop| self.triggers.wants_event(stop);
        if let Some(number) = state.platform.signal_due() {
            return Some(Stop::Signal { number, has_entered: false }).filter(is_wanted);
        }
        let entered = state.platform.last_signal().filter(|last| last.tick.next() == state.tick);
        let entered = entered.map(|last| Stop::Signal { number: last.number, has_entered: true });
        entered.filter(is_wanted).or_else(|| {
            let number = state.machine.hart.get(state.model.slot_of_kind(CALL_NUMBER)?);
            Some(Stop::SystemCall { number })
                .filter(|stop| is_wanted(stop) && state.is_at_system_call())
        })
    }

    pub fn breakpoint(&self, state: &State) -> Option<Stop> {
        let address = state.pc();
        let condition = *self.conditions.get(&address)?;
        let value = Breakpoint::value_of(condition, &mut |leaf| read(leaf, state));
        (!value.is_zero()).then_some(Stop::Breakpoint { address })
    }

    /// One tick in the evaluator, and the first watch that it hit.
    pub fn step(&self, state: &mut State, control: &Control) -> Result<Option<Stop>, Halt> {
        let Triggers { watches, registers, csrs, .. } = &self.triggers;
        let watched: Vec<_> =
            watches.iter().flat_map(|&watch| Watched::locate(state, watch)).collect();
        let values: Vec<_> = registers.iter().map(|&slot| state.machine.hart.get(slot)).collect();
        let csr = |state: &State, number| state.model.read_csr(&state.machine.hart, number).ok();
        let csr_values: Vec<_> = csrs.iter().map(|&number| csr(state, number)).collect();
        // A system call leaves no record of its writes, so changes are found by comparing.
        let compares = watches.iter().any(|watch| watch.kind == WatchKind::Change);
        let contents: Vec<_> = watched
            .iter()
            .filter(|_| compares)
            .map(|part| part.contents(&state.machine.memory))
            .collect();
        let (hart, space) = (state.machine.running(), state.machine.space());
        let record = state.step(control)?;
        // What is watched is compared on the hart that ran, though another may run next.
        let next = state.machine.running();
        let is_there = state.machine.space_of(hart) == Some(space);
        let is_switched = next != hart && watches.len() + registers.len() + csrs.len() > 0;
        if !is_there || is_switched && state.machine.switch_to(hart).is_none() {
            return Ok(None);
        }
        let hit = watched.iter().enumerate().find_map(|(index, part)| {
            let offset = match part.watch.kind {
                WatchKind::Change => {
                    first_difference(&contents[index], &part.contents(&state.machine.memory))
                }
                _ => record.accesses.iter().find_map(|access| part.touched_by(access)),
            };
            offset.map(|offset| part.hit_at(offset))
        });
        let changed =
            registers.iter().zip(values).find(|&(&slot, old)| state.machine.hart.get(slot) != old);
        let changed_csr = csrs.iter().zip(csr_values).find(|&(&it, old)| csr(state, it) != old);
        let changed_csr = changed_csr.map(|(&number, _)| Stop::Csr { number });
        let stop = hit.or(changed.map(|(&slot, _)| Stop::Register { slot })).or(changed_csr);
        state.machine.switch_to(next);
        Ok(stop)
    }
}

fn read(leaf: Leaf, state: &State) -> Option<u64> {
    match leaf {
        Leaf::Register(slot) => Some(state.machine.hart.get(slot)),
        Leaf::Memory { address, size } => {
            let mut bytes = [0; 8];
            state.read_bytes(address, &mut bytes[..size as usize]).ok()?;
            Some(u64::from_le_bytes(bytes))
        }
    }
}

fn first_difference(before: &[u8], after: &[u8]) -> Option<u64> {
    (before != after).then(|| before.iter().zip(after).take_while(|(a, b)| a == b).count() as u64)
}

impl Watched {
    pub fn locate(state: &State, watch: Watch) -> Vec<Self> {
        let stretches = probe::stretches(state, watch.address, watch.length).into_iter();
        let part = |(start, address, length): (u64, Option<u64>, u64)| {
            Some(Self { watch, start, physical: Watch { address: address?, length, ..watch } })
        };
        stretches.filter_map(part).collect()
    }

    pub fn hit_at(&self, offset: u64) -> Stop {
        Stop::Watch { watch: self.watch, address: self.start.wrapping_add(offset) }
    }

    fn touched_by(&self, access: &MemoryAccess) -> Option<u64> {
        let counts = access.purpose != AccessKind::Walk && self.watch.kind.concerns(access.kind);
        let first = self.physical.overlap(access.address, access.size.into()).filter(|_| counts)?;
        Some(first - self.physical.address)
    }

    /// What cannot be read counts as zeros.
    fn contents(&self, memory: &Memory) -> Vec<u8> {
        let Watch { address, length, kind } = self.physical;
        let mut bytes = vec![0; if kind == WatchKind::Change { length as usize } else { 0 }];
        if memory.peek(address, &mut bytes).is_err() {
            let first = bytes.len().min((PAGE_SIZE - address % PAGE_SIZE) as usize);
            let (head, tail) = bytes.split_at_mut(first);
            let mut at = address;
            for part in [head].into_iter().chain(tail.chunks_mut(PAGE_SIZE as usize)) {
                memory.peek(at, part).unwrap_or_else(|_| part.fill(0));
                at = at.wrapping_add(part.len() as u64);
            }
        }
        bytes
    }
}
