//! Fills the software TLB from the model's answers, and empties it when they may no longer hold.
//!
//! The fast tiers rely on some bytes of memory staying as they are: the instructions that they have
//! read, and the page-table entries that the model walked. Those bytes lie in the hole of their
//! page's entry, as do watched bytes and any that are not plain memory. A store to a relied-on byte
//! is left to the evaluator, and the memory then reports it as a change.

use super::blocks::BlockId;
use super::frame::Hit;
use super::relied_on::{Reader, ReliedOn};
use super::template::Class;
use super::views::{View, Views};
use crate::probe;
use crate::state::State;
use crate::tripwires::Watched;
use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::SmallVec;
use std::ops::{Range, RangeInclusive};
use std::ptr::NonNull;
use strata_isa::AccessKind;
use strata_machine::{Memory, Observer, PAGE_SIZE, Stop, Use, Watch, WatchKind};

/// Bounds the tables when a guest reads through a vast mapping.
const MOST_PROBES: usize = 1 << 21;
/// A change to more pages than this empties the TLB.
const MOST_EVICTIONS: u64 = 1 << 12;
/// After this many, the TLB's index takes in the upper bits of an address.
const MOST_CONFLICTS: u64 = 1 << 16;

pub fn page_of(address: u64) -> u64 {
    address & !(PAGE_SIZE - 1)
}

pub fn hull(a: Range<u64>, b: Range<u64>) -> Range<u64> {
    if a.is_empty() { b } else { a.start.min(b.start)..a.end.max(b.end) }
}

pub struct Mmu {
    pub views: Views,
    observer: Observer,
    relied_on: ReliedOn,
    /// From a physical page to the other virtual ones that a TLB may hold for it.
    aliases: FxHashMap<u64, SmallVec<[u64; 2]>>,
    watches: Vec<Watch>,
    /// The watch that the present instruction has hit, and its place among the watched parts.
    pub hit: Option<(usize, Stop)>,
    /// Instructions that have accessed a page with a hole.
    pub careful: FxHashSet<u64>,
    /// How often one page has displaced another.
    conflicts: u64,
    pub fills: u64,
}

impl Mmu {
    pub fn new() -> Self {
        let (relied_on, aliases, watches, hit, careful, conflicts, fills) = Default::default();
        let (views, observer) = (Views::new(false), Observer::unique());
        Self { views, observer, relied_on, aliases, watches, hit, careful, conflicts, fills }
    }

    pub fn set_watches(&mut self, watches: &[Watch]) {
        if self.watches != watches {
            self.watches = watches.to_vec();
            self.careful.clear();
            for view in self.views.all() {
                view.watched = None;
                view.frame.evict_all();
            }
        }
    }

    pub fn is_overgrown(&self) -> bool {
        let View { probes, frame, .. } = &self.views.present;
        probes.len() > MOST_PROBES || self.conflicts > MOST_CONFLICTS && !frame.is_spread()
    }

    pub fn start_afresh(&mut self) {
        self.views = Views::new(self.conflicts > MOST_CONFLICTS);
        self.careful.clear();
        self.forget_memory();
    }

    fn forget_memory(&mut self) {
        self.relied_on.clear();
        self.aliases.clear();
        self.views.all().for_each(View::forget_memory);
    }

    /// Catches up with what others have done to the guest. Gives the blocks that a view has
    /// forgotten while it keeps the rest: compiled code that holds one must be unlinked.
    pub fn synchronise(&mut self, state: &mut State) -> Vec<BlockId> {
        let changes = state.machine.memory.changes(self.observer);
        let written = changes.ranges.iter().flat_map(|range| self.relied_on.pages_within(range));
        let differs = |page: &u64| self.relied_on.differs(&state.machine.memory, *page);
        let pages: Vec<_> =
            written.chain(changes.swapped.iter().copied().filter(differs)).collect();
        let readers: Vec<_> = pages.iter().flat_map(|&page| self.relied_on.release(page)).collect();
        let mut forgotten = Vec::new();
        if changes.everything || readers.contains(&Reader::Translation) {
            self.forget_memory();
        } else {
            for reader in readers {
                if let Reader::Block(pc) = reader {
                    forgotten.extend(self.views.all().filter_map(|view| view.blocks.remove(&pc)));
                }
            }
            if changes.cloned {
                self.views.all().for_each(|view| view.frame.evict_writable());
            }
            changes.ranges.iter().for_each(|range| self.evict_range(range));
            changes.swapped.iter().for_each(|&page| self.evict(page));
        }
        self.views.follow(state);
        if self.views.present.watched.is_none() {
            self.locate_watches(state);
        }
        forgotten
    }

    /// A watch is on the physical bytes, whichever address an access uses for them.
    fn locate_watches(&mut self, state: &State) {
        let mut parts = Vec::new();
        for watch in self.watches.clone() {
            let mut probes = Vec::new();
            parts.extend(Watched::locate(state, watch, &mut |probe| probes.push(probe)));
            probes.iter().for_each(|probe| self.depend_on(state, probe));
        }
        self.views.present.watched = Some(parts);
    }

    fn evict_range(&mut self, range: &RangeInclusive<u64>) {
        let pages = page_of(*range.start())..=page_of(*range.end());
        if (pages.end() - pages.start()) / PAGE_SIZE < MOST_EVICTIONS {
            pages.step_by(PAGE_SIZE as usize).for_each(|page| self.evict(page));
        } else {
            self.views.all().for_each(|view| view.frame.evict_all());
        }
    }

    fn evict(&mut self, physical_page: u64) {
        let aliases = self.aliases.get(&physical_page).map_or(&[][..], |pages| pages);
        for view in self.views.all() {
            aliases.iter().chain([&physical_page]).for_each(|&page| view.frame.evict(page));
        }
    }

    /// Within one page.
    pub fn rely_on(&mut self, address: u64, bytes: &[u8], reader: Reader) {
        if self.relied_on.add(address, bytes, reader) {
            self.evict(page_of(address));
        }
    }

    fn depend_on(&mut self, state: &State, probe: &probe::Probe) {
        let view = &mut self.views.present;
        for &register in &probe.consulted {
            state.model.assume(&state.machine.hart, register, &mut view.context);
        }
        view.walked |= !probe.walk.is_empty();
        probe
            .walk
            .iter()
            .for_each(|(entry, bytes)| self.rely_on(*entry, bytes, Reader::Translation));
    }

    fn translate(&mut self, state: &State, address: u64, kind: AccessKind) -> Option<u64> {
        let key = (page_of(address), kind);
        let page = match self.views.present.probes.get(&key) {
            Some(&page) => page,
            None => {
                let found = probe::page(state, key.0, kind);
                // An entry that refuses is about to be changed, by the guest or by the hart.
                if found.page.is_some() || found.walk.is_empty() {
                    self.depend_on(state, &found);
                    self.views.present.probes.insert(key, found.page);
                }
                found.page
            }
        };
        Some(page? + address % PAGE_SIZE)
    }

    fn translate_class(&mut self, state: &State, address: u64, class: Class) -> Option<u64> {
        use AccessKind::{Atomic, Load, LoadReserved, Store, StoreConditional};
        match class {
            Class::Load => self.translate(state, address, Load),
            Class::Store => self.translate(state, address, Store),
            // A summary reserves a virtual address, where the model may reserve the physical one.
            Class::Atomic => [Atomic, LoadReserved, StoreConditional]
                .into_iter()
                .all(|kind| self.translate(state, address, kind) == Some(address))
                .then_some(address),
        }
    }

    /// Reads as much code as can be had from this page. Gives its physical address and its length.
    pub fn read_code(
        &mut self,
        state: &State,
        address: u64,
        bytes: &mut [u8],
    ) -> Option<(u64, usize)> {
        let physical = self.translate(state, address, AccessKind::Fetch)?;
        let mut length = bytes.len().min((PAGE_SIZE - address % PAGE_SIZE) as usize);
        if let Err(error) = state.machine.memory.check(physical, length as u64, Use::Execute) {
            length = (error.address() - physical) as usize;
        }
        Some((physical, state.machine.memory.peek_held(physical, &mut bytes[..length])))
    }

    /// For an access that missed, or whose page has a hole. `None` leaves it to the evaluator.
    #[cold]
    pub fn reach(
        &mut self,
        state: &mut State,
        pc: u64,
        (address, size, class): (u64, u8, Class),
        stored: Option<u64>,
    ) -> Option<Hit> {
        let (length, frame) = (u64::from(size), &self.views.present.frame);
        let holed = frame.look_up_holed(address, size, class);
        if let Some((hit, false)) = holed {
            self.careful.insert(pc);
            return Some(hit);
        } else if address % PAGE_SIZE + length > PAGE_SIZE {
            return None;
        }
        let physical = self.translate_class(state, address, class)?;
        if holed.is_none() {
            self.fill(&mut state.machine.memory, page_of(address), page_of(physical), class)?;
            if let Some(hit) = self.views.present.frame.look_up(address, size, class) {
                return Some(hit);
            }
        }
        let bytes = physical..=physical + (length - 1);
        if class != Class::Load && !self.relied_on.pages_within(&bytes).is_empty()
            || !is_plain(&state.machine.memory, physical, length, class)
        {
            return None;
        }
        let (hit, _) = self.views.present.frame.look_up_holed(address, size, class)?;
        self.careful.insert(pc);
        self.note_access(physical, size, hit.read(), stored);
        Some(hit)
    }

    /// Of several hits in one tick, the one that comes first among the triggers is reported.
    fn note_access(&mut self, physical: u64, size: u8, old: u64, stored: Option<u64>) {
        let access = if stored.is_some() { Use::Write } else { Use::Read };
        let changed = (old ^ stored.unwrap_or(old)).to_le_bytes();
        let mut parts = self.views.present.watched.iter().flatten().enumerate();
        let found = parts.find_map(|(rank, part)| {
            let kind = part.physical.kind;
            let counts = |&byte: &u64| {
                part.physical.overlap(byte, 1).is_some()
                    && (kind != WatchKind::Change || changed[(byte - physical) as usize] != 0)
            };
            let first = (physical..=physical + u64::from(size - 1)).find(counts)?;
            kind.concerns(access).then(|| (rank, part.hit_at(first - part.physical.address)))
        });
        self.hit = self.hit.take().into_iter().chain(found).min_by_key(|hit| hit.0);
    }

    fn fill(&mut self, memory: &mut Memory, page: u64, physical: u64, class: Class) -> Option<()> {
        let hole = self.hole(memory, physical, class)?;
        if class == Class::Load {
            self.install(page, physical, class, memory.lend_to_read(physical)?, hole);
            return Some(());
        }
        let (host, moved) = memory.lend_to_write(physical)?;
        if moved {
            // Where the page was being read, it soon will be again.
            let view = &self.views.present;
            let was_read = view.frame.look_up(page, 1, Class::Load).is_some()
                && view.probes.get(&(page, AccessKind::Load)) == Some(&Some(physical));
            self.evict(physical);
            if was_read {
                self.install(page, physical, Class::Load, host, 0..0);
            }
        }
        self.install(page, physical, class, host, hole);
        Some(())
    }

    fn install(
        &mut self,
        page: u64,
        physical: u64,
        class: Class,
        host: NonNull<u8>,
        hole: Range<u64>,
    ) {
        self.conflicts += u64::from(self.views.present.frame.install(page, class, host, hole));
        self.fills += 1;
        if page != physical {
            let aliases = self.aliases.entry(physical).or_default();
            if !aliases.contains(&page) {
                aliases.push(page);
            }
        }
    }

    /// `None` if no part of the page is plain memory, as with a device.
    fn hole(&self, memory: &Memory, physical: u64, class: Class) -> Option<Range<u64>> {
        let mut hole = if class == Class::Load { 0..0 } else { self.relied_on.hull(physical) };
        for Watched { physical: watch, .. } in self.views.present.watched.iter().flatten() {
            if let Some(first) = watch.overlap(physical, PAGE_SIZE)
                && uses(class).iter().any(|&access| watch.kind.concerns(access))
            {
                let (start, length) = (first - physical, watch.length - (first - watch.address));
                hole = hull(hole, start..start.saturating_add(length).min(PAGE_SIZE));
            }
        }
        if !is_plain(memory, physical, PAGE_SIZE, class) {
            let (plain, special): (Vec<_>, Vec<_>) = (memory.parts_of_page(physical).into_iter())
                .partition(|part| is_plain(memory, physical + part.start, 1, class));
            plain.first()?;
            hole = special.into_iter().fold(hole, hull);
        }
        Some(hole)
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
