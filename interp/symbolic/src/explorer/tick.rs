//! One instruction in progress on a path. Decisions follow the witness, and the effects wait here
//! until the instruction is known to complete.

use crate::explorer::MOST_SPLITS;
use crate::memory::Place;
use crate::{Explorer, Ghost, Path, Storage, Surroundings, Unknown, Unreadable};
use std::ops::RangeInclusive;
use std::sync::Arc;
use strata_isa::ir::GlobalId;
use strata_isa::{AccessKind, Host, HostStop, Request, Slot, Value};
use strata_machine::{Backing, Trap, Use};
use strata_smt::GaveUp;
use strata_term::{Op, Term, post_order};

/// An address that can move by less than this is not worth the solver's time to narrow.
const NARROW_ENOUGH: u64 = 2048;
const SMALL_TABLE: u64 = 256;
/// How many addresses a load is followed at, if it can read too much to be one term.
const MOST_WILD_LOADS: u32 = 4;
/// How many of the latest conditions are searched for a decision before the solver is asked.
const RECENT: usize = 64;

#[derive(Default)]
pub(crate) struct Decisions {
    /// Those that could have gone the other way.
    pub taken: Vec<Term>,
    pub others: Vec<Path>,
}

#[derive(Default)]
pub(crate) struct Changes {
    registers: Vec<(Slot, Term)>,
    stores: Vec<(Place, Term)>,
    accesses: Vec<(u64, u32, Use)>,
    ghosts: Vec<(Ghost, Term)>,
    forgets_memory: bool,
}

impl Changes {
    pub fn commit(self, path: &mut Path) -> Vec<(u64, u32, Use)> {
        self.registers.into_iter().for_each(|(slot, value)| path.hart.set_term(slot, value));
        self.stores.into_iter().for_each(|(place, value)| path.memory.store_at(place, value));
        self.ghosts.into_iter().for_each(|(ghost, value)| path.set_ghost(ghost, value));
        if self.forgets_memory {
            path.memory.forget();
        }
        self.accesses
    }
}

pub(crate) struct Tick<'a> {
    pub explorer: &'a mut Explorer,
    pub path: &'a Path,
    pub decisions: Decisions,
    /// Whether every access so far is one that a summary covers.
    pub plain: bool,
    /// Whether a misaligned access is not among those.
    pub needs_alignment: bool,
    pub trap: Option<Trap>,
    /// Why the model was stopped.
    pub problem: Option<String>,
    /// Whether the evaluator has read or written a vector register.
    pub used_vectors: bool,
    /// The bits of those that it has said are agnostic.
    pub agnostic: Vec<(Slot, Term)>,
    /// Whether to look for the paths that decide otherwise.
    forks: bool,
    changes: Changes,
    gave_up: Option<GaveUp>,
}

impl<'a> Tick<'a> {
    pub fn new(explorer: &'a mut Explorer, path: &'a Path, forks: bool) -> Self {
        let (decisions, changes) = Default::default();
        Self {
            explorer,
            path,
            decisions,
            plain: true,
            needs_alignment: false,
            trap: None,
            problem: None,
            used_vectors: false,
            agnostic: Vec::new(),
            forks,
            changes,
            gave_up: None,
        }
    }

    pub fn finish(self, decisions: &mut Decisions) -> Result<Changes, GaveUp> {
        *decisions = self.decisions;
        self.gave_up.map_or(Ok(self.changes), Err)
    }

    fn solve(&mut self, extra: Term) -> Option<strata_smt::Solution> {
        if self.gave_up.is_some() || extra == Term::FALSE {
            return None;
        }
        let extra = [&self.decisions.taken[..], &[extra]].concat();
        self.explorer.solve_last(self.path, &extra).unwrap_or_else(|reason| {
            self.gave_up = Some(reason);
            None
        })
    }

    pub fn decide(&mut self, condition: Term) -> bool {
        let condition = self.explorer.shifts.cancel(condition);
        if let Some(known) = condition.as_bool() {
            return known;
        }
        let holds = self.path.witness.holds(condition);
        let taken = if holds { condition } else { condition.not() };
        let settled = self
            .path
            .condition
            .iter()
            .rev()
            .take(RECENT)
            .chain(&self.decisions.taken)
            .any(|&c| c == taken);
        if self.explorer.is_concolic {
            self.decisions.taken.extend(Some(taken).filter(|_| !settled));
        } else if self.forks
            && !settled
            && let Some(witness) = self.solve(taken.not())
        {
            let mut other = Path { witness: Arc::new(witness), ..self.path.clone() };
            other.condition.extend(self.decisions.taken.iter().chain([&taken.not()]));
            other.splits += 1;
            self.decisions.others.push(other);
            self.decisions.taken.push(taken);
        }
        holds
    }

    /// Settles on the value that the witness gives.
    pub fn pin(&mut self, mut term: Term) -> u64 {
        if let (Op::Select, &[choice, yes, no]) = (term.op(), term.args()) {
            term = if self.decide(choice) { yes } else { no };
        }
        let value = self.path.witness.evaluate(term);
        self.decide(term.equal(value));
        value.as_u64().unwrap_or_default()
    }

    fn witnessed(&self, address: Term) -> u64 {
        self.path.witness.value(address) as u64
    }

    /// Decides whether the access is in the area, and if so gives its home and the homes that fit there.
    fn in_area(
        &mut self,
        area: &Unknown,
        address: Term,
        size: u32,
    ) -> Option<(Term, RangeInclusive<u64>)> {
        let home = self.explorer.shifts.cancel(area.home(address));
        let last = area.start + area.capacity.checked_sub(size.into())?;
        self.decide(area.holds(home, size)).then_some((home, area.start..=last))
    }

    /// Decides which region the access is in. Gives its home, and the homes at which it fits there.
    fn region(
        &mut self,
        address: Term,
        size: u32,
        wanted: Use,
    ) -> Option<(Term, RangeInclusive<u64>)> {
        let (path, memory) = (self.path, &self.path.memory);
        if wanted != Use::Execute {
            let likely = match address.as_u64() {
                Some(known) => memory.unknown_at(known).filter(|area| area.shift.is_zero()),
                None => self.explorer.source_of(path, address),
            };
            if let Some(found) = likely.and_then(|area| self.in_area(area, address, size)) {
                return Some(found);
            }
        }
        let seen = self.witnessed(address);
        let permitted = |at| {
            memory.unknown_at(at).is_none() && memory.base().check(at, size.into(), wanted).is_ok()
        };
        if address.is_constant() {
            return permitted(seen).then_some((address, seen..=seen));
        }
        // An address that has left its buffer traps only if it has not come to other memory.
        let other = area_seen_at(path, seen).filter(|_| wanted != Use::Execute);
        if let Some(found) = other.and_then(|area| self.in_area(area, address, size)) {
            return Some(found);
        }
        let fitting = |start: u64, room: u64| Some(start..=start + room.checked_sub(size.into())?);
        let known = memory.base().regions().filter(|region| permitted(region.start));
        let ranges: Vec<_> = known.filter_map(|r| fitting(r.start, r.size)).collect();
        if let Some(range) = ranges.iter().find(|range| range.contains(&seen)) {
            self.decide(within(address, range));
            return Some((address, range.clone()));
        } else if permitted(seen) {
            return Some(self.pin(address)).map(|straddling| (address, straddling..=straddling));
        }
        let areas = memory.unknown().iter().filter(|_| wanted != Use::Execute);
        let in_areas = areas.map(|area| area.holds(area.home(address), size));
        self.decide(Term::any(ranges.iter().map(|range| within(address, range)).chain(in_areas)));
        None
    }

    /// Where the access goes, among home addresses.
    fn place(&mut self, address: Term, size: u32, wanted: Use) -> Option<Place> {
        let (home, region) = self.region(address, size, wanted)?;
        let seen = self.witnessed(home);
        if wanted != Use::Execute {
            self.changes.accesses.push((seen, size, wanted));
        }
        if self.needs_alignment && !self.decide(is_aligned(address, size)) {
            self.plain = false;
        }
        if home.is_constant() {
            return Some(Place::at(seen, size));
        }
        let aligned = size.is_power_of_two() && self.decide(is_aligned(home, size));
        let is_buffer =
            self.path.memory.unknown_at(seen).is_some_and(|unknown| !unknown.size.is_constant());
        let range = if is_buffer { region } else { self.narrow(home, region, wanted) };
        Some(if range.start() == range.end() {
            Place::at(seen, size)
        } else {
            Place { address: home, size, range, aligned }
        })
    }

    fn narrow(
        &mut self,
        address: Term,
        region: RangeInclusive<u64>,
        wanted: Use,
    ) -> RangeInclusive<u64> {
        let (mut least, mut greatest) = region.into_inner();
        if let (Some(index), offset) = address.base_and_offset()
            && let Ok(most) = u64::try_from(offset + index.maximum())
        {
            (least, greatest) = (least.max(offset as u64), greatest.min(most));
        }
        if greatest - least < NARROW_ENOUGH {
            return least..=greatest;
        }
        let seen = self.witnessed(address);
        // The first distance from the witness, among powers of four, that the address cannot exceed.
        // A small table is measured exactly, because all that is in range shows in the loaded term.
        let mut reach = |room: u64, beyond: &dyn Fn(u64) -> Term| {
            let mut is_bound = |distance: u64| self.solve(beyond(distance)).is_none();
            let mut distances =
                (1..32).map(|power| (1 << (2 * power)) - 4).take_while(|&distance| distance < room);
            let mut bound = distances.find(|&distance| is_bound(distance)).unwrap_or(room);
            let mut exceeded = (bound / 4).saturating_sub(3);
            while wanted == Use::Read && bound <= SMALL_TABLE && bound - exceeded > 1 {
                let middle = exceeded.midpoint(bound);
                if is_bound(middle) { bound = middle } else { exceeded = middle }
            }
            bound
        };
        let below = reach(seen - least, &|distance| address.ult(Term::word(seen - distance)));
        let above = reach(greatest - seen, &|distance| address.ugt(Term::word(seen + distance)));
        seen - below..=seen + above
    }

    fn fetch(&mut self, address: Term, size: u32, wanted: Use) -> Option<Term> {
        let place = self.place(address, size, wanted)?;
        let mut memory = self.path.memory.clone();
        self.changes
            .stores
            .iter()
            .for_each(|(place, value)| memory.store_at(place.clone(), *value));
        memory.load_at(&place).or_else(|| {
            let forked = self.decisions.others.len();
            let loaded = memory.load(self.pin(place.address), size);
            for other in &mut self.decisions.others[forked..] {
                other.splits += MOST_SPLITS / MOST_WILD_LOADS;
            }
            loaded.map_err(|error| self.problem = Some(error.to_string())).ok()
        })
    }

    /// A load on a path that keeps the address aligned and in one region.
    pub fn inspect(mut self, address: Term, size: u32) -> Result<Term, Unreadable> {
        let value = self.fetch(address, size, Use::Read);
        match (value, self.gave_up) {
            (_, Some(reason)) => Err(reason.into()),
            (Some(value), None) if self.decisions.taken.is_empty() => Ok(value),
            _ => Err(Unreadable::TooManyPlaces),
        }
    }

    fn stash(&mut self, address: Term, value: Term) -> Option<()> {
        let place = self.place(address, value.width() / 8, Use::Write)?;
        self.changes.stores.push((place, value));
        Some(())
    }
}

pub(crate) fn is_aligned(address: Term, size: u32) -> Term {
    address.and(Term::word(u64::from(size) - 1)).nonzero().not()
}

/// The area that has room at this address, where the witness puts it.
pub(crate) fn area_seen_at(path: &Path, address: u64) -> Option<&Unknown> {
    let is_there = |area: &&Unknown| {
        let offset = address.wrapping_sub(path.witness.value(area.address()) as u64);
        let room =
            if area.shift.is_zero() { area.capacity } else { path.witness.value(area.size) as u64 };
        offset < room
    };
    path.memory.unknown().iter().filter(|area| !area.size.is_zero()).find(is_there)
}

pub(crate) fn within(address: Term, range: &RangeInclusive<u64>) -> Term {
    Term::word(*range.start()).ule(address).and(address.ule(Term::word(*range.end())))
}

impl Storage for Tick<'_> {
    fn register(&mut self, slot: Slot) -> Term {
        self.path.hart.term(slot)
    }

    fn load(&mut self, address: Term, size: u32, when: Term) -> Term {
        let happens = self.plain && self.decide(when);
        let value = happens.then(|| self.fetch(address, size, Use::Read)).flatten();
        self.plain &= !happens || value.is_some();
        value.unwrap_or(Term::zero(8 * size))
    }

    fn store(&mut self, address: Term, value: Term, when: Term) {
        if self.plain && self.decide(when) && self.stash(address, value).is_none() {
            self.plain = false;
        }
    }

    fn set_register(&mut self, slot: Slot, value: Term) {
        self.changes.registers.push((slot, value));
    }
}

impl Surroundings for Tick<'_> {
    fn ghost(&mut self, ghost: Ghost) -> Term {
        self.path.ghost(ghost)
    }

    fn set_ghost(&mut self, ghost: Ghost, value: Term) {
        self.changes.ghosts.push((ghost, self.explorer.shifts.cancel(value)));
    }

    fn forget_memory(&mut self, arguments: &[Term]) -> bool {
        let (memory, stack) = (&self.path.memory, &self.path.memory.unknown()[0]);
        let given = arguments.iter().copied().chain(memory.published());
        let is_local = |part: Term| match stack.shift.is_zero() {
            true => part.as_u64().is_some_and(|address| stack.contains(address)),
            false => part == stack.shift,
        };
        self.changes.forgets_memory = !post_order(given).into_iter().any(is_local);
        self.changes.forgets_memory
    }
}

fn use_of(kind: AccessKind) -> Use {
    match kind {
        AccessKind::Fetch => Use::Execute,
        AccessKind::Walk | AccessKind::Load | AccessKind::LoadReserved => Use::Read,
        AccessKind::Store | AccessKind::StoreConditional | AccessKind::Atomic => Use::Write,
    }
}

impl Host for Tick<'_> {
    fn permits(&mut self, request: &Request) -> Result<Term, HostStop> {
        let seen = self.witnessed(request.address);
        if self
            .path
            .memory
            .base()
            .region_at(seen)
            .is_some_and(|region| region.backing == Backing::Device)
        {
            self.problem = Some(format!("{:#x} belongs to a device", self.pin(request.address)));
            return Err(HostStop);
        }
        Ok(Term::bool(self.region(request.address, request.size, use_of(request.kind)).is_some()))
    }

    fn read(&mut self, request: &Request) -> Result<Term, HostStop> {
        let is_code = request.kind == AccessKind::Fetch;
        let wanted = if is_code { Use::Execute } else { Use::Read };
        let value = self.fetch(request.address, request.size, wanted).ok_or(HostStop)?;
        Ok(if is_code { value.like(self.pin(value).into()) } else { value })
    }

    fn write(&mut self, request: &Request, value: Term) -> Result<(), HostStop> {
        self.stash(request.address, value).ok_or(HostStop)
    }

    fn tracks_agnostic(&self) -> bool {
        true
    }

    fn agnostic(&mut self, part: usize, bits: Term) {
        self.agnostic
            .extend(self.explorer.model().vector_slots().get(part).map(|it| (it.slot, bits)));
    }

    fn register_read(&mut self, register: GlobalId, _: Option<u32>, _: &mut Value) {
        self.used_vectors |= self.explorer.model().holds_vectors(register);
    }

    fn register_written(&mut self, register: GlobalId, _: Option<u32>) {
        self.used_vectors |= self.explorer.model().holds_vectors(register);
    }

    fn trap(&mut self, cause: Term, value: Term) -> Result<(), HostStop> {
        self.trap = Some(Trap { cause: self.pin(cause), value: self.witnessed(value) });
        Ok(())
    }
}
