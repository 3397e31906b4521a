//! Fills the software TLB from the model's answers, and empties it when they may no longer hold.
//!
//! The fast tiers rely on some bytes of memory staying as they are: the instructions that they have
//! read, and the page-table entries that the model walked. Those bytes lie in the hole of their
//! page's entry, as do watched bytes and any that are not plain memory. A store to a relied-on byte
//! is left to the evaluator, and the memory then reports it as a change.

use super::frame::{Frame, Hit};
use super::template::Class;
use crate::probe;
use crate::state::State;
use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use std::ops::{Range, RangeInclusive};
use strata_isa::ir::GlobalId;
use strata_isa::{AccessKind, Value};
use strata_machine::{Memory, Observer, PAGE_SIZE, Use, Watch};

/// Bounds the tables when a guest reads through a vast mapping.
const MOST_PROBES: usize = 1 << 20;

fn page_of(address: u64) -> u64 {
    address & !(PAGE_SIZE - 1)
}

fn hull(a: Range<u64>, b: Range<u64>) -> Range<u64> {
    let b = b.start & !7..b.end.next_multiple_of(8);
    if a.is_empty() { b } else { a.start.min(b.start)..a.end.max(b.end) }
}

/// Of one page.
struct ReliedOn {
    bytes: [u64; PAGE_SIZE as usize / 64],
    hull: Range<u64>,
}

impl ReliedOn {
    fn any_of(&self, offsets: Range<u64>) -> bool {
        (offsets.start.max(self.hull.start)..offsets.end.min(self.hull.end))
            .any(|offset| self.bytes[offset as usize / 64] >> (offset % 64) & 1 == 1)
    }
}

pub struct Mmu {
    observer: Observer,
    /// From a virtual page to the physical one, in the present context.
    probes: FxHashMap<(u64, AccessKind), Option<u64>>,
    /// Whether any of those answers depends on memory.
    walked: bool,
    /// The registers that they depend on, as they were.
    consulted: FxHashMap<GlobalId, Value>,
    relied_on: FxHashMap<u64, Box<ReliedOn>>,
    /// From a physical page to the virtual ones that the TLB may hold for it.
    aliases: FxHashMap<u64, SmallVec<[u64; 2]>>,
    watches: Vec<Watch>,
    /// How often one page has displaced another.
    pub conflicts: u64,
    pub fills: u64,
}

impl Mmu {
    pub fn new() -> Self {
        let (probes, consulted, relied_on, aliases, watches) = Default::default();
        let (observer, walked) = (Observer::unique(), false);
        Self {
            observer,
            probes,
            walked,
            consulted,
            relied_on,
            aliases,
            watches,
            conflicts: 0,
            fills: 0,
        }
    }

    pub fn watches(&self) -> &[Watch] {
        &self.watches
    }

    pub fn set_watches(&mut self, watches: &[Watch], frame: &mut Frame) {
        self.watches = watches.to_vec();
        frame.evict_all();
    }

    pub fn is_overgrown(&self) -> bool {
        self.probes.len() > MOST_PROBES
    }

    /// Everything that was fetched must be fetched again before it is run.
    pub fn forget(&mut self, frame: &mut Frame) {
        self.probes.clear();
        self.consulted.clear();
        self.forget_memory(frame);
    }

    fn forget_memory(&mut self, frame: &mut Frame) {
        if std::mem::take(&mut self.walked) {
            self.probes.clear();
        }
        self.relied_on.clear();
        self.aliases.clear();
        frame.evict_all();
    }

    /// Catches up with what others have done to the guest. Says whether fetched code still stands.
    pub fn synchronise(&mut self, state: &mut State, frame: &mut Frame) -> bool {
        let changes = state.memory.changes(self.observer);
        let differs = |(&register, value): (_, &Value)| state.hart.register(register) != value;
        if self.is_overgrown() || self.consulted.iter().any(differs) {
            self.forget(frame);
            return false;
        }
        if changes.everything || changes.ranges.iter().any(|range| self.relies_on(range)) {
            self.forget_memory(frame);
            return false;
        }
        if changes.cloned {
            frame.evict_writable();
        }
        for range in &changes.ranges {
            pages_among(&self.aliases, range).into_iter().for_each(|page| self.evict(page, frame));
        }
        true
    }

    fn relies_on(&self, range: &RangeInclusive<u64>) -> bool {
        pages_among(&self.relied_on, range).into_iter().any(|page| {
            let last = (range.end() - page).min(PAGE_SIZE - 1);
            self.relied_on[&page].any_of(range.start().saturating_sub(page)..last + 1)
        })
    }

    fn evict(&mut self, physical_page: u64, frame: &mut Frame) {
        self.aliases
            .remove(&physical_page)
            .into_iter()
            .flatten()
            .for_each(|page| frame.evict(page));
    }

    /// Within one page.
    fn rely_on(&mut self, address: u64, length: u64, frame: &mut Frame) {
        let offsets = address % PAGE_SIZE..(address % PAGE_SIZE + length).min(PAGE_SIZE);
        let blank = || Box::new(ReliedOn { bytes: [0; _], hull: 0..0 });
        let page = self.relied_on.entry(page_of(address)).or_insert_with(blank);
        offsets.clone().for_each(|offset| page.bytes[offset as usize / 64] |= 1 << (offset % 64));
        let grown = hull(page.hull.clone(), offsets);
        if std::mem::replace(&mut page.hull, grown.clone()) != grown {
            self.evict(page_of(address), frame);
        }
    }

    fn translate(
        &mut self,
        state: &State,
        frame: &mut Frame,
        address: u64,
        kind: AccessKind,
    ) -> Option<u64> {
        let key = (page_of(address), kind);
        let page = match self.probes.get(&key) {
            Some(&page) => page,
            None => {
                let found = probe::page(state, key.0, kind);
                for &register in &found.consulted {
                    let value = || state.hart.register(register).clone();
                    self.consulted.entry(register).or_insert_with(value);
                }
                self.walked |= !found.walk.is_empty();
                found.walk.iter().for_each(|&(entry, size)| self.rely_on(entry, size, frame));
                *self.probes.entry(key).or_insert(found.page)
            }
        };
        Some(page? + address % PAGE_SIZE)
    }

    fn translate_class(
        &mut self,
        state: &State,
        frame: &mut Frame,
        address: u64,
        class: Class,
    ) -> Option<u64> {
        use AccessKind::{Atomic, Load, LoadReserved, Store, StoreConditional};
        let kinds: &[_] = match class {
            Class::Load => &[Load],
            Class::Store => &[Store],
            Class::Atomic => &[Atomic, LoadReserved, StoreConditional],
        };
        let mut answers = kinds.iter().map(|&kind| self.translate(state, frame, address, kind));
        let first = answers.next()??;
        // A summary reserves a virtual address, where the model would reserve the physical one.
        if class == Class::Atomic && first != address {
            return None;
        }
        answers.all(|answer| answer == Some(first)).then_some(first)
    }

    /// Reads code, and relies on it from now on.
    pub fn fetch(
        &mut self,
        state: &State,
        frame: &mut Frame,
        address: u64,
        bytes: &mut [u8],
    ) -> Option<()> {
        let in_page = bytes.len().min((PAGE_SIZE - address % PAGE_SIZE) as usize);
        let (first, rest) = bytes.split_at_mut(in_page);
        let physical = self.translate(state, frame, address, AccessKind::Fetch)?;
        state.memory.check(physical, in_page as u64, Use::Execute).ok()?;
        state.memory.peek(physical, first).ok()?;
        self.rely_on(physical, in_page as u64, frame);
        if rest.is_empty() {
            return Some(());
        }
        self.fetch(state, frame, address.checked_add(in_page as u64)?, rest)
    }

    /// For an access that missed, or that fell in a hole. `None` leaves it to the evaluator.
    pub fn resolve(
        &mut self,
        state: &mut State,
        frame: &mut Frame,
        address: u64,
        size: u8,
        class: Class,
    ) -> Option<Hit> {
        let length = u64::from(size);
        if !address.is_multiple_of(length) {
            return None;
        }
        let physical = self.translate_class(state, frame, address, class)?;
        let relied_on = class != Class::Load && self.relies_on(&(physical..=physical + length - 1));
        if relied_on || !is_plain(&state.memory, physical, length, class) {
            return None;
        }
        if let Some(hit) = frame.look_up(address, size, class) {
            return Some(hit);
        }
        let (page, physical) = (page_of(address), page_of(physical));
        if class == Class::Load {
            self.fill(&mut state.memory, frame, page, physical, class)?;
        } else {
            // The page may move to another frame. Where it was being read, it soon will be again.
            let was_read = frame.look_up(address, size, Class::Load).is_some()
                && self.probes.get(&(page, AccessKind::Load)) == Some(&Some(physical));
            let before = state.memory.lend_frame(physical, Use::Read);
            if state.memory.lend_frame(physical, Use::Write) != before {
                self.evict(physical, frame);
            }
            self.fill(&mut state.memory, frame, page, physical, class)?;
            if was_read {
                self.fill(&mut state.memory, frame, page, physical, Class::Load)?;
            }
        }
        frame.look_up(address, size, class)
    }

    fn fill(
        &mut self,
        memory: &mut Memory,
        frame: &mut Frame,
        page: u64,
        physical: u64,
        class: Class,
    ) -> Option<()> {
        let wanted = if class == Class::Load { Use::Read } else { Use::Write };
        let host = memory.lend_frame(physical, wanted)?;
        let hole = self.hole(memory, page, physical, class);
        self.conflicts += u64::from(frame.install(page, class, host, hole));
        self.fills += 1;
        let aliases = self.aliases.entry(physical).or_default();
        if !aliases.contains(&page) {
            aliases.push(page);
        }
        Some(())
    }

    fn hole(&self, memory: &Memory, page: u64, physical: u64, class: Class) -> Range<u64> {
        let mut hole = match self.relied_on.get(&physical) {
            Some(relied_on) if class != Class::Load => relied_on.hull.clone(),
            _ => 0..0,
        };
        for watch in &self.watches {
            if let Some(first) = watch.overlap(page, PAGE_SIZE)
                && uses(class).iter().any(|&access| watch.kind.concerns(access))
            {
                let length = (watch.length - (first - watch.address)).min(PAGE_SIZE);
                hole = hull(hole, first - page..(first - page + length).min(PAGE_SIZE));
            }
        }
        if !is_plain(memory, physical, PAGE_SIZE, class) {
            let words = (0..PAGE_SIZE).step_by(8);
            let special = words.filter(|offset| !is_plain(memory, physical + offset, 8, class));
            hole = special.fold(hole, |hole, offset| hull(hole, offset..offset + 8));
        }
        hole
    }
}

fn uses(class: Class) -> &'static [Use] {
    match class {
        Class::Load => &[Use::Read],
        Class::Store => &[Use::Write],
        Class::Atomic => &[Use::Read, Use::Write],
    }
}

fn is_plain(memory: &Memory, address: u64, length: u64, class: Class) -> bool {
    uses(class).iter().all(|&wanted| memory.check(address, length, wanted).is_ok())
}

/// The table's pages that a range touches, found by going through whichever is smaller.
fn pages_among<T>(table: &FxHashMap<u64, T>, range: &RangeInclusive<u64>) -> SmallVec<[u64; 2]> {
    let pages = page_of(*range.start())..=page_of(*range.end());
    if (pages.end() - pages.start()) / PAGE_SIZE < table.len() as u64 {
        pages.step_by(PAGE_SIZE as usize).filter(|page| table.contains_key(page)).collect()
    } else {
        table.keys().copied().filter(|page| pages.contains(page)).collect()
    }
}
