//! One hart on its own: runs an instruction's summary, and follows dependencies through it.
//!
//! The manual defines dependencies by register names, not values. So an instruction's results
//! depend on every register that its Sail reads, except that a memory access's depend on the access.

use crate::Scenario;
use crate::error::Stuck;
use crate::event::{Barrier, Event, Location, Sources};
use crate::relation::{MOST_EVENTS, Set, members};
use crate::sharing::Sharing;
use itertools::Itertools;
use rustc_hash::FxHashMap;
use std::sync::Arc;
use strata_isa::{Access, AccessKind, Hart, Model, NoSummary, Slot, SlotKind, Summary};
use strata_machine::Use;
use strata_term::{Op, Substitution, Term};

/// A summary, with the registers that feed each of its parts.
pub(crate) struct Instruction {
    pub summary: Arc<Summary>,
    /// Every register that can affect it.
    pub inputs: Vec<Slot>,
    address: Vec<Slot>,
    data: Vec<Slot>,
    steering: Vec<Slot>,
    /// Whether a result comes from state that no dependency follows, such as `fflags`.
    reads_status: bool,
    /// Whether it is a branch or a jump to a fixed place that saves no return address.
    pub may_close_loop: bool,
}

impl Instruction {
    pub fn new(model: &Model, hart: &Hart, word: u32) -> Result<Self, Stuck> {
        let text = || model.disassemble(word).unwrap_or_default();
        let refusal = |reason: NoSummary| Stuck::NoSummary {
            instruction: text(),
            reason: reason.to_string(),
        };
        let (summary, unfolded) = (
            model.summarise(hart, word).map_err(refusal)?,
            model.summarise_dependencies(hart, word).map_err(refusal)?,
        );
        let (reads, writes): (Vec<&Access>, Vec<&Access>) =
            summary.accesses.iter().partition(|access| access.value.is_none());
        if summary.uses_vectors(model) {
            return Err(Stuck::UsesVectors(text()));
        } else if reads.len() > 1 || writes.len() > 1 {
            return Err(Stuck::SeveralAccesses(text()));
        }
        let parts = summary
            .accesses
            .iter()
            .flat_map(|access| [access.address, access.condition].into_iter().chain(access.value));
        let results = summary.writes.iter().map(|write| write.1);
        let terms = parts.chain(results).chain([summary.guard, summary.next_pc]).collect_vec();
        if terms
            .iter()
            .flat_map(|term| term.leaves())
            .any(|leaf| matches!(leaf.op(), Op::Symbol(_)))
        {
            return Err(Stuck::OpenResult(text()));
        }
        let feeding = |terms: &mut dyn Iterator<Item = Term>| -> Vec<Slot> {
            registers_in(terms).filter(|&slot| carries_dependencies(model, slot)).collect()
        };
        // A branch to the next instruction leaves no mark on the next pc, so its sources are taken as read.
        let sources =
            unfolded.reads.iter().copied().filter(|&slot| carries_dependencies(model, slot));
        let steering: Vec<_> = sources.filter(|_| unfolded.may_jump).collect();
        let followed = summary.writes.iter().filter(|write| carries_dependencies(model, write.0));
        let reads_status = summary.accesses.is_empty()
            && !unfolded.may_jump
            && registers_in(followed.map(|write| write.1))
                .any(|slot| slot != model.pc() && !carries_dependencies(model, slot));
        Ok(Self {
            reads_status,
            inputs: registers_in(terms.into_iter())
                .chain(unfolded.reads.iter().copied())
                .unique()
                .collect(),
            address: feeding(&mut unfolded.accesses.iter().map(|access| access.address)),
            data: feeding(&mut unfolded.accesses.iter().filter_map(|access| access.value)),
            may_close_loop: summary.written.is_empty()
                && (steering.is_empty() || summary.next_pc.op() == Op::Select),
            steering,
            summary,
        })
    }

    pub fn stores_conditionally(&self) -> bool {
        self.summary.accesses.iter().any(|access| access.kind == AccessKind::StoreConditional)
    }
}

fn registers_in(terms: impl Iterator<Item = Term>) -> impl Iterator<Item = Slot> {
    terms.flat_map(Term::leaves).filter_map(|leaf| match leaf.op() {
        Op::Register(slot) => Some(Slot(slot)),
        _ => None,
    })
}

fn carries_dependencies(model: &Model, slot: Slot) -> bool {
    matches!(model.slot_info(slot).kind, SlotKind::Integer(_) | SlotKind::Float(_))
}

/// What a value depends on, and the least number of shared stores that lie behind it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Origin {
    pub events: Set,
    pub stores: u32,
}

impl Origin {
    pub fn join(self, other: Self) -> Self {
        Self { events: self.events | other.events, stores: self.stores.max(other.stores) }
    }
}

/// What a load gets.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Choice {
    pub value: u64,
    pub origin: Origin,
}

/// An access of an instruction that has run, shared or not.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Touch {
    pub location: Location,
    pub read: Option<u64>,
    pub written: Option<Choice>,
    pub is_event: bool,
}

#[derive(Clone)]
pub(crate) struct State {
    pub number: usize,
    pub registers: Vec<u64>,
    origins: Vec<Origin>,
    control: Origin,
    pub reservation: Set,
    /// The hart's own latest store to each byte.
    pub stored: FxHashMap<u64, (u8, Origin)>,
    pub events: Vec<Event>,
    /// The loads among the events whose values are not known yet. They have got zeros.
    pub unknown: Set,
    pub instructions: usize,
}

impl State {
    pub fn new(scenario: &Scenario, number: usize) -> Self {
        let registers: Vec<_> = scenario
            .model
            .scalar_slots()
            .iter()
            .map(|info| scenario.harts[number].hart.get(info.slot))
            .collect();
        let (control, reservation, stored, events, instructions) = Default::default();
        Self {
            number,
            origins: vec![Origin::default(); registers.len()],
            registers,
            control,
            reservation,
            stored,
            events,
            unknown: 0,
            instructions,
        }
    }

    pub fn pc(&self) -> u64 {
        self.registers[0]
    }

    pub fn register(&self, slot: Slot) -> (u64, Origin) {
        (self.registers[slot.index()], self.origins[slot.index()])
    }

    /// Evaluates a summary's terms in this state.
    pub fn evaluator(&self, loaded: u64) -> impl FnMut(Term) -> u64 {
        let mut substitution = Substitution::new(move |part: Term| match part.op() {
            Op::Register(slot) => Some(part.like(self.registers[usize::from(slot)].into())),
            Op::Loaded(_) => Some(part.like(loaded.into())),
            _ => None,
        });
        move |term| substitution.apply(term).as_u64().unwrap_or_default()
    }

    pub fn reads_at(&self, instruction: &Instruction) -> Option<Location> {
        self.location(instruction, false)
    }

    pub fn writes_at(&self, instruction: &Instruction) -> Option<Location> {
        self.location(instruction, true)
    }

    fn location(&self, instruction: &Instruction, is_write: bool) -> Option<Location> {
        let access = instruction
            .summary
            .accesses
            .iter()
            .find(|access| access.value.is_some() == is_write)?;
        Some(Location { address: self.evaluator(0)(access.address), size: access.size })
    }

    /// What a load gets if no other hart has stored there.
    pub fn own_view(&self, scenario: &Scenario, location: Location) -> Choice {
        let mut choice = Choice { value: scenario.initial(location), origin: Origin::default() };
        for (index, address) in location.bytes().enumerate() {
            if let Some(&(byte, origin)) = self.stored.get(&address) {
                choice = Choice {
                    value: choice.value & !(0xff << (8 * index)) | u64::from(byte) << (8 * index),
                    origin: choice.origin.join(origin),
                };
            }
        }
        choice
    }

    /// Whether the last access is a store-conditional of just what its load-reserved got, with no
    /// access to those bytes between the two.
    pub fn has_restored_reserved_value(&self) -> bool {
        let last = self.events.last().map_or(0, |event| event.instruction);
        let (earlier, parts) =
            self.events.split_at(self.events.partition_point(|event| event.instruction < last));
        parts.iter().all(|store| {
            let latest = earlier.iter().rposition(|event| event.location == store.location);
            members(store.sources.reservation)
                .any(|load| Some(load) == latest && earlier[load].read == store.written)
        })
    }

    /// Whether the instruction is a store-conditional that can succeed.
    pub fn may_store_conditionally(&self, instruction: &Instruction) -> bool {
        let mut accesses = instruction.summary.accesses.iter();
        instruction.stores_conditionally()
            && accesses.all(|access| self.evaluator(0)(access.condition) == 1)
    }

    /// Whether the instruction's address or target waits for a load whose value is not known.
    pub fn must_wait(&self, instruction: &Instruction) -> bool {
        let needed =
            self.origin_of(&instruction.address).join(self.origin_of(&instruction.steering));
        needed.events & self.unknown != 0 || (instruction.reads_status && self.unknown != 0)
    }

    fn origin_of(&self, slots: &[Slot]) -> Origin {
        slots.iter().fold(Origin::default(), |origin, slot| origin.join(self.origins[slot.index()]))
    }

    /// Runs one instruction, whose load, if it has one, gets `loaded`.
    pub fn step(
        &mut self,
        scenario: &Scenario,
        instruction: &Instruction,
        loaded: Choice,
        sharing: &Sharing,
    ) -> Result<Option<Touch>, Stuck> {
        let summary = &instruction.summary;
        let mut evaluate = self.evaluator(loaded.value);
        if evaluate(summary.guard) == 0 {
            return Err(Stuck::Traps);
        }
        let mut made = Vec::new();
        for access in &summary.accesses {
            if evaluate(access.condition) == 1 {
                made.push((access, evaluate(access.address), access.value.map(&mut evaluate)));
            }
        }
        let writes = summary.writes.iter().copied().chain([(scenario.model.pc(), summary.next_pc)]);
        let writes: Vec<_> = writes.map(|(slot, term)| (slot, evaluate(term))).collect();
        drop(evaluate);

        let (mut result, mut touch) = (Origin::default(), None);
        if !made.is_empty() {
            let (origin, made) = self.access(scenario, instruction, &made, loaded, sharing)?;
            (result, touch) = (origin, Some(made));
        } else if summary.accesses.is_empty() && instruction.steering.is_empty() {
            result = self.origin_of(&summary.reads);
        }
        let barrier = summary.fences.iter().fold(Barrier::NONE, |all, fence| {
            all.union(Barrier::between(fence.before, fence.after))
        });
        if barrier != Barrier::NONE {
            self.record(Event { barrier, ..self.event() })?;
        }
        self.control = self.control.join(self.origin_of(&instruction.steering));
        for &slot in
            summary.written.iter().filter(|&&slot| carries_dependencies(&scenario.model, slot))
        {
            self.origins[slot.index()] = result;
        }
        writes.into_iter().for_each(|(slot, value)| self.registers[slot.index()] = value);
        self.instructions += 1;
        Ok(touch)
    }

    fn event(&self) -> Event {
        Event {
            sources: Sources { control: self.control.events, ..Sources::default() },
            ..Event::new(Some(self.number), self.pc(), self.instructions)
        }
    }

    fn record(&mut self, event: Event) -> Result<Set, Stuck> {
        if self.events.len() >= MOST_EVENTS {
            return Err(Stuck::TooManyEvents(MOST_EVENTS));
        }
        self.events.push(event);
        Ok(1 << (self.events.len() - 1))
    }

    /// Makes the read, the write or both that are one instruction's access. Gives what its result depends on.
    fn access(
        &mut self,
        scenario: &Scenario,
        instruction: &Instruction,
        made: &[(&Access, u64, Option<u64>)],
        loaded: Choice,
        sharing: &Sharing,
    ) -> Result<(Origin, Touch), Stuck> {
        let (first, address, _) = made[0];
        let location = Location { address, size: first.size };
        let (read, written) =
            (first.value.is_none().then_some(loaded.value), made.iter().find_map(|part| part.2));
        let wanted = if written.is_some() { Use::Write } else { Use::Read };
        scenario.memory.check(address, first.size.into(), wanted)?;

        let marks = scenario.annotations.get(&self.pc()).copied().unwrap_or_default();
        let (acquire, release) = made
            .iter()
            .fold(marks, |marks, part| (marks.0 || part.0.acquire, marks.1 || part.0.release));
        let (by_address, by_data) =
            (self.origin_of(&instruction.address), self.origin_of(&instruction.data));
        let inputs = by_address.join(by_data).join(if read.is_some() {
            loaded.origin
        } else {
            Origin::default()
        });
        let is_exclusive =
            matches!(first.kind, AccessKind::LoadReserved | AccessKind::StoreConditional);
        let (mut result, mut stored) = (inputs, inputs);
        let is_event = sharing.is_shared(scenario, location) || acquire || release;
        if is_event {
            let reservation = if is_exclusive && written.is_some() { self.reservation } else { 0 };
            let sources = Sources {
                address: by_address.events,
                data: by_data.events,
                control: self.control.events,
                reservation,
            };
            // The manual gives no meaning to `lr.rl` and `sc.aq`.
            let (acquire, release) =
                (acquire && (read.is_some() || release), release && (written.is_some() || acquire));
            result.events = 0;
            for part in sharing.parts(location) {
                result.events |= self.record(Event {
                    location: Some(part),
                    whole: Some(location),
                    read: read.map(|value| location.extract(part, value)),
                    written: written.map(|value| location.extract(part, value)),
                    acquire,
                    release,
                    is_exclusive,
                    sources,
                    ..self.event()
                })?;
            }
            stored = Origin { events: 0, stores: inputs.join(self.control).stores + 1 };
        } else {
            // Private memory passes dependencies on as a register does, which rule 12 makes exact. By
            // rule 13 its address orders later stores, as a branch does.
            self.control = self.control.join(by_address);
        }
        if first.kind == AccessKind::LoadReserved {
            self.reservation = if is_event { result.events } else { 0 };
        }
        if let Some(value) = written {
            self.stored.extend(
                location
                    .bytes()
                    .zip(value.to_le_bytes())
                    .map(|(address, byte)| (address, (byte, stored))),
            );
        }
        Ok((
            result,
            Touch {
                location,
                read,
                written: written.map(|value| Choice { value, origin: stored }),
                is_event,
            },
        ))
    }
}
