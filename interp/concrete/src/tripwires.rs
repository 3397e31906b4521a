//! Triggers, arranged for checking, and how a tick in the evaluator is checked against them.

use crate::host::MemoryAccess;
use crate::probe;
use crate::state::State;
use rustc_hash::FxHashMap;
use strata_base::Control;
use strata_isa::{AccessKind, Slot};
use strata_machine::{Halt, Memory, PAGE_SIZE, Stop, Triggers, Watch, WatchKind};
use strata_term::{Op, Term};

#[derive(Default)]
pub struct Tripwires {
    pub triggers: Triggers,
    /// For each address with breakpoints, when any of them stops.
    pub conditions: FxHashMap<u64, Term>,
}

/// A contiguous part of a watch, where it is before a tick.
struct Watched {
    watch: Watch,
    start: u64,
    physical: Watch,
}

impl Tripwires {
    pub fn new(triggers: &Triggers) -> Self {
        let mut conditions = FxHashMap::default();
        for breakpoint in &triggers.breakpoints {
            let condition = breakpoint.condition.filter(|it| it.width() == 1).unwrap_or(Term::TRUE);
            let any: &mut Term = conditions.entry(breakpoint.address).or_insert(Term::FALSE);
            *any = any.or(condition);
        }
        Self { triggers: triggers.clone(), conditions }
    }

    pub fn breakpoint(&self, state: &State) -> Option<Stop> {
        let address = state.pc();
        let value = self.conditions.get(&address)?.substitute(|part| match part.op() {
            Op::Register(slot) if usize::from(slot) < state.model.slots().len() => {
                Some(part.like(state.hart.get(Slot(slot)).into()))
            }
            _ => None,
        });
        (!value.is_zero()).then_some(Stop::Breakpoint { address })
    }

    /// One tick in the evaluator, and the first watch that it hit.
    pub fn step(&self, state: &mut State, control: &Control) -> Result<Option<Stop>, Halt> {
        let Triggers { watches, registers, .. } = &self.triggers;
        let watched: Vec<_> = watches.iter().flat_map(|&watch| locate(state, watch)).collect();
        let values: Vec<_> = registers.iter().map(|&slot| state.hart.get(slot)).collect();
        // A system call leaves no record of its writes, so changes are found by comparing.
        let compares = watches.iter().any(|watch| watch.kind == WatchKind::Change);
        let contents: Vec<_> =
            watched.iter().filter(|_| compares).map(|part| part.contents(&state.memory)).collect();
        let record = state.step(control)?;
        let hit = watched.iter().enumerate().find_map(|(index, part)| {
            let offset = match part.watch.kind {
                WatchKind::Change => {
                    first_difference(&contents[index], &part.contents(&state.memory))
                }
                _ => record.accesses.iter().find_map(|access| part.touched_by(access)),
            };
            Some(Stop::Watch { watch: part.watch, address: part.start.wrapping_add(offset?) })
        });
        let changed =
            registers.iter().zip(values).find(|&(&slot, old)| state.hart.get(slot) != old);
        Ok(hit.or(changed.map(|(&slot, _)| Stop::Register { slot })))
    }
}

fn locate(state: &State, watch: Watch) -> impl Iterator<Item = Watched> {
    let stretches = probe::stretches(state, watch.address, watch.length).into_iter();
    stretches.filter_map(move |(start, address, length)| {
        Some(Watched { watch, start, physical: Watch { address: address?, length, ..watch } })
    })
}

fn first_difference(before: &[u8], after: &[u8]) -> Option<u64> {
    (before != after).then(|| before.iter().zip(after).take_while(|(a, b)| a == b).count() as u64)
}

impl Watched {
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
