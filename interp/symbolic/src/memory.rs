//! Memory that holds terms, in three layers: what it started as, stores to known addresses, and
//! over those a log of the stores to symbolic addresses and of later ones that they may alias.

use crate::Unknown;
use std::collections::BTreeMap;
use std::ops::{Range, RangeInclusive};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use strata_machine::{Memory, MemoryError, Permissions, Region};
use strata_term::{Term, TermSet};

/// The most places that one load from memory with known contents may choose among.
const MOST_PLACES: u64 = 1 << 18;
const MOST_DISTINCT_VALUES: usize = 1 << 13;

/// Files nearer to each other than this are one obstacle to a buffer.
const NARROW_GAP: u64 = 1 << 27;

/// An access, with what is known about where it goes.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Place {
    pub address: Term,
    pub size: u32,
    /// The values that `address` can take.
    pub range: RangeInclusive<u64>,
    pub aligned: bool,
}

impl Place {
    pub fn at(address: u64, size: u32) -> Self {
        let aligned = address.is_multiple_of(size.into());
        Self { address: Term::word(address), size, range: address..=address, aligned }
    }

    pub fn bytes(&self) -> RangeInclusive<u64> {
        *self.range.start()..=self.range.end().saturating_add(u64::from(self.size) - 1)
    }

    fn may_overlap(&self, other: &Place) -> bool {
        let (a, b) = (self.bytes(), other.bytes());
        a.start() <= b.end() && b.start() <= a.end()
    }

    /// What this place reads after `value` is stored at `store`, if it read `old` before.
    fn after(&self, old: Term, store: &Place, value: Term) -> Term {
        if self.size == store.size && self.aligned && store.aligned {
            return self.address.equal(store.address).select(value, old);
        }
        let byte = |(index, old): (u64, Term)| {
            let offset = self.address.add(Term::word(index)).sub(store.address);
            let choose = |rest, (at, byte)| offset.equal(Term::word(at)).select(byte, rest);
            (0..).zip(value.to_bytes()).fold(old, choose)
        };
        Term::from_bytes(&(0..).zip(old.to_bytes()).map(byte).collect::<Vec<_>>())
    }
}

/// The value of the last run that starts at or below the address. There is at least one run.
pub fn choose_run(address: Term, runs: &[(u64, Term)]) -> Term {
    match runs.split_at(runs.len() / 2) {
        ([], only) => only[0].1,
        (low, high) => address
            .ult(Term::word(high[0].0))
            .select(choose_run(address, low), choose_run(address, high)),
    }
}

/// A symbol that nothing else mentions, for what a property reads outside memory.
pub fn arbitrary(width: u32) -> Term {
    static MADE: AtomicU64 = AtomicU64::new(0);
    Term::symbol(&format!("arbitrary@{}", MADE.fetch_add(1, Ordering::Relaxed)), width)
}

/// One byte of a stored value. Values stay whole, so that loading one back rebuilds nothing.
#[derive(Clone, Copy, PartialEq, Eq)]
struct Piece {
    value: Term,
    index: u32,
}

impl Piece {
    fn byte(self) -> Term {
        self.value.extract(8 * self.index + 7, 8 * self.index)
    }
}

/// Cloning is cheap. The first store after it copies the index of stores.
#[derive(Clone)]
pub struct SymbolicMemory {
    base: Arc<Memory>,
    unknown: Arc<Vec<Unknown>>,
    /// The parts of the base's regions that hold anything, in order.
    globals: Arc<Vec<Unknown>>,
    /// How often all but the stack has been forgotten.
    outside_calls: u32,
    stored: Arc<BTreeMap<u64, Piece>>,
    log: Arc<Vec<(Place, Term)>>,
}

impl SymbolicMemory {
    pub fn new(base: Memory, unknown: Vec<Unknown>) -> Self {
        Self {
            base: Arc::new(base),
            unknown: Arc::new(unknown),
            globals: Arc::default(),
            outside_calls: 0,
            stored: Arc::default(),
            log: Arc::default(),
        }
    }

    /// The regions, and the contents before any store.
    pub fn base(&self) -> &Memory {
        &self.base
    }

    pub fn unknown(&self) -> &[Unknown] {
        &self.unknown
    }

    pub fn unknown_at(&self, address: u64) -> Option<&Unknown> {
        self.unknown.iter().find(|unknown| unknown.contains(address))
    }

    pub fn with_globals(self, mut globals: Vec<Unknown>) -> Self {
        globals.sort_by_key(|global| global.start);
        Self { globals: Arc::new(globals), ..self }
    }

    pub fn globals(&self) -> &[Unknown] {
        &self.globals
    }

    pub fn global_at(&self, address: u64) -> Option<&Unknown> {
        let after = self.globals.partition_point(|global| global.start <= address);
        self.globals[..after].last().filter(|global| global.contains(address))
    }

    /// The buffer, stack or global that has this home address.
    pub fn area_at(&self, address: u64) -> Option<&Unknown> {
        self.unknown_at(address).or_else(|| self.global_at(address))
    }

    /// Sets aside more room, which the base does not have yet.
    pub fn add(&mut self, area: Unknown) {
        let region = Region::ram(area.start, area.capacity, Permissions::RW, "[unknown]");
        Arc::make_mut(&mut self.base).map(region);
        Arc::make_mut(&mut self.unknown).push(area);
    }

    pub fn resize(&mut self, start: u64, size: Term) {
        let areas = Arc::make_mut(&mut self.unknown).iter_mut();
        areas.filter(|area| area.start == start).for_each(|area| area.size = size);
    }

    /// Where the areas can lie whose shifts are among `symbols`. The others stay at home.
    pub fn placement(&self, symbols: &TermSet) -> Term {
        let moves = |area: &&Unknown| area.shift.leaves().iter().any(|leaf| symbols.contains(leaf));
        let (moving, staying): (Vec<_>, Vec<_>) = self.unknown.iter().partition(moves);
        let mut taken: Vec<Range<u64>> = Vec::new();
        for region in self.base.regions().filter(|region| self.unknown_at(region.start).is_none()) {
            let end = region.last().saturating_add(1);
            match taken.last_mut() {
                Some(last)
                    if region.start - last.end < NARROW_GAP
                        && !self
                            .unknown
                            .iter()
                            .any(|area| (last.end..region.start).contains(&area.start)) =>
                {
                    last.end = end
                }
                _ => taken.push(region.start..end),
            }
        }
        taken.extend(staying.iter().filter(|area| !area.size.is_zero()).map(|area| area.bytes()));
        let is_placed = |(index, area): (usize, &&Unknown)| {
            let fixed = taken.iter().map(|range| (Term::word(range.start), Term::word(range.end)));
            let moved = moving[..index]
                .iter()
                .map(|other| (other.address(), other.address().add(other.size)));
            area.is_clear_of(fixed.chain(moved))
        };
        Term::all(moving.iter().enumerate().map(is_placed))
    }

    /// The values that have been stored anywhere but in the first area, which is the stack.
    pub(crate) fn published(&self) -> impl Iterator<Item = Term> {
        let stored = self.stored.iter().map(|(&address, piece)| (address, piece.value));
        let logged = self.log.iter().map(|(place, value)| (*place.range.start(), *value));
        stored.chain(logged).filter(|store| !self.unknown[0].contains(store.0)).map(|store| store.1)
    }

    /// Lets the globals and every area but the stack hold anything again.
    pub(crate) fn forget(&mut self) {
        self.outside_calls += 1;
        let (before, calls) = (self.clone(), self.outside_calls);
        let is_kept = |at: u64| before.unknown[0].contains(at) || before.area_at(at).is_none();
        Arc::make_mut(&mut self.stored).retain(|&address, _| is_kept(address));
        Arc::make_mut(&mut self.log).retain(|(place, _)| is_kept(*place.range.start()));
        let areas = Arc::make_mut(&mut self.unknown)[1..].iter_mut();
        areas
            .chain(Arc::make_mut(&mut self.globals))
            .for_each(|area| *area = area.after_calls(calls));
    }

    /// Up to eight bytes, whatever their permissions.
    pub fn load(&self, address: u64, size: u32) -> Result<Term, MemoryError> {
        Ok(self.apply_log(&Place::at(address, size), self.below_log(address, size)?))
    }

    /// The byte at an address that lies somewhere in `area`.
    pub fn byte_of(&self, area: &Unknown, address: Term) -> Option<Term> {
        let range = area.start..=area.start + (area.capacity - 1);
        self.load_at(&Place { address, size: 1, range, aligned: true })
    }

    /// Ranges of addresses that hold every byte which has been stored to.
    pub fn written(&self) -> impl Iterator<Item = RangeInclusive<u64>> {
        self.stored.keys().map(|&at| at..=at).chain(self.log.iter().map(|(place, _)| place.bytes()))
    }

    pub fn store(&mut self, address: u64, value: Term) {
        self.store_at(Place::at(address, value.width() / 8), value);
    }

    fn below_log(&self, address: u64, size: u32) -> Result<Term, MemoryError> {
        let at = |index: u32| address.wrapping_add(index.into());
        let piece = |index| self.stored.get(&at(index)).copied();
        if let Some(Piece { value, index: first }) = piece(0)
            && (1..size).all(|i| piece(i) == Some(Piece { value, index: first + i }))
        {
            return Ok(value.extract(8 * (first + size) - 1, 8 * first));
        }
        if (0..size).all(|index| piece(index).is_none() && self.area_at(at(index)).is_none()) {
            return Ok(Term::constant(8 * size, self.base.peek_value(address, size)?.into()));
        }
        let byte = |index| match (piece(index), self.area_at(at(index))) {
            (Some(piece), _) => Ok(piece.byte()),
            (None, Some(unknown)) => {
                Ok(unknown.contents.read_byte(Term::word(at(index) - unknown.start)))
            }
            (None, None) => Ok(Term::constant(8, self.base.peek_value(at(index), 1)?.into())),
        };
        Ok(Term::from_bytes(&(0..size).map(byte).collect::<Result<Vec<_>, MemoryError>>()?))
    }

    fn apply_log(&self, place: &Place, oldest: Term) -> Term {
        let aliases = self.log.iter().filter(|(store, _)| store.may_overlap(place));
        aliases.fold(oldest, |old, (store, value)| place.after(old, store, *value))
    }

    /// The place lies in one region. `None` if it can be too many different things.
    pub(crate) fn load_at(&self, place: &Place) -> Option<Term> {
        let oldest = match (place.address.as_u64(), self.unknown_at(*place.range.start())) {
            (Some(address), _) => self.below_log(address, place.size).ok()?,
            (None, None) => self.table(place)?,
            (None, Some(area)) => self.element(area, place),
        };
        Some(self.apply_log(place, oldest))
    }

    /// What the place reads below the log, if it lies in `area`.
    fn element(&self, area: &Unknown, place: &Place) -> Term {
        let write = |memory: Term, (address, piece): (&u64, &Piece)| {
            memory.write_byte(Term::word(address - area.start), piece.byte())
        };
        let stores = self.stored.range(place.bytes()).filter(|store| area.contains(*store.0));
        stores
            .fold(area.contents, write)
            .read(place.address.sub(Term::word(area.start)), place.size)
    }

    /// A balanced choice among the runs of equal values that the place can read.
    fn table(&self, place: &Place) -> Option<Term> {
        let (size, stride) =
            (u64::from(place.size), if place.aligned { place.size.into() } else { 1 });
        let mut address = place.range.start().next_multiple_of(stride);
        let mut runs: Vec<(u64, Term)> = Vec::new();
        for _ in 0..MOST_PLACES {
            if !place.range.contains(&address) {
                return (!runs.is_empty()).then(|| choose_run(place.address, &runs));
            }
            let array = self.global_at(address).filter(|global| global.contains(address + size));
            let (value, last) = match array {
                Some(global) => (self.element(global, place), global.bytes().end - size),
                None => (self.below_log(address, place.size).ok()?, address),
            };
            if runs.last().is_none_or(|run| run.1 != value) {
                (runs.len() < MOST_DISTINCT_VALUES).then(|| runs.push((address, value)))?;
            }
            address = (last + 1).next_multiple_of(stride);
        }
        None
    }

    pub(crate) fn store_at(&mut self, place: Place, value: Term) {
        match place.address.as_u64() {
            Some(address) if !self.log.iter().any(|(store, _)| store.may_overlap(&place)) => {
                self.store_below_log(address, value);
            }
            _ => {
                let log = Arc::make_mut(&mut self.log);
                log.retain(|(earlier, _)| *earlier != place);
                log.push((place, value));
            }
        }
    }

    fn store_below_log(&mut self, address: u64, value: Term) {
        let pieces = (0..value.width() / 8)
            .map(|index| (address.wrapping_add(index.into()), Piece { value, index }));
        Arc::make_mut(&mut self.stored).extend(pieces);
    }

    /// This memory where `here` holds and `other` elsewhere, unless their logs or mappings differ.
    pub(crate) fn merged(&self, here: Term, other: &Self) -> Option<Self> {
        let is_alike = Arc::ptr_eq(&self.base, &other.base)
            && self.outside_calls == other.outside_calls
            && (Arc::ptr_eq(&self.unknown, &other.unknown) || self.unknown == other.unknown);
        if !is_alike || self.log != other.log {
            return None;
        }
        let mut merged = self.clone();
        if Arc::ptr_eq(&self.stored, &other.stored) {
            return Some(merged);
        }
        let mut differing: Vec<u64> =
            self.stored.keys().chain(other.stored.keys()).copied().collect();
        differing.retain(|address| self.stored.get(address) != other.stored.get(address));
        differing.sort_unstable();
        let mut done = 0;
        for address in differing {
            if address >= done {
                let pieces =
                    [self, other].into_iter().filter_map(|memory| memory.stored.get(&address));
                let size = pieces.map(|piece| piece.value.width() / 8 - piece.index).min()?;
                let [a, b] = [self, other].map(|memory| memory.below_log(address, size).ok());
                merged.store_below_log(address, here.select(a?, b?));
                done = address + u64::from(size);
            }
        }
        Some(merged)
    }

    /// The memory in which every stored term is what `value_of` makes it.
    pub fn concrete(&self, mut value_of: impl FnMut(Term) -> u64) -> Result<Memory, MemoryError> {
        let mut memory = Memory::clone(&self.base);
        for (&address, piece) in self.stored.iter() {
            memory.poke_value(address, 1, value_of(piece.value) >> (8 * piece.index) & 0xff)?;
        }
        for (place, value) in self.log.iter() {
            memory.poke_value(value_of(place.address), place.size, value_of(*value))?;
        }
        Ok(memory)
    }

    /// What a system call is shown: the known stores, and the old contents under the others.
    pub(crate) fn known_part(&self) -> Result<Memory, MemoryError> {
        let mut memory = Memory::clone(&self.base);
        for (&address, piece) in self.stored.iter() {
            if let Some(byte) = piece.value.as_u64().map(|value| value >> (8 * piece.index) & 0xff)
            {
                memory.poke_value(address, 1, byte)?;
            }
        }
        Ok(memory)
    }

    /// Takes over what a system call did to `before`, the [`Self::known_part`].
    pub(crate) fn adopt(&mut self, before: &Memory, after: Memory) {
        let changes = after.differences(before);
        Arc::make_mut(&mut self.stored).retain(|&address, piece| {
            !piece.value.is_constant() && after.region_at(address).is_some()
        });
        self.base = Arc::new(after);
        for (start, bytes) in changes {
            for (address, byte) in (start..).zip(bytes) {
                self.store(address, Term::constant(8, byte.into()));
            }
        }
    }
}
