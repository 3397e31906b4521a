//! Fills the software TLB from the model's answers, and empties it when they may no longer hold.
//!
//! The engine relies on some bytes of memory staying as they are. Those bytes lie in the hole of
//! their page's entry, as do watched bytes and any that are not plain memory. Compiled code leaves
//! an access to such a byte to the interpreter, which reports it here.

mod changes;
mod code_pages;
mod relied_on;
mod views;
mod walks;

pub use code_pages::{BlockId, CodePages, PAGE_BYTES, PageId, Unit};
pub use views::View;
pub use walks::{read as read_entry, run_physically};

use super::frame::{Hit, Mapping};
use super::template::{Class, Traits};
use crate::tripwires::Watched;
use relied_on::ReliedOn;
use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use std::ops::Range;
use strata_isa::trace::CellMap;
use strata_isa::{AccessKind, Hart};
use strata_machine::{Memory, MemoryError, Observer, PAGE_SIZE, Use, Watch};
use views::Views;
use walks::Walks;

/// Bounds the tables when a guest reads through a vast mapping.
const MOST_TRANSLATIONS: usize = 1 << 21;
const MOST_CODE_PAGES: usize = 1 << 16;
/// A physical page with more virtual ones than this is taken to be at any.
const MOST_ALIASES: usize = 64;

pub fn page_of(address: u64) -> u64 {
    address & !(PAGE_SIZE - 1)
}

fn hull<T: Ord + Copy>(a: Range<T>, b: Range<T>) -> Range<T> {
    match (a.is_empty(), b.is_empty()) {
        (true, _) => b,
        (_, true) => a,
        _ => a.start.min(b.start)..a.end.max(b.end),
    }
}

pub enum Reach {
    Plain(Hit),
    /// The bytes, at this physical address, are watched or relied on.
    Special(Hit, u64),
    Device(u64),
    /// Memory that processes of the host share, and that nothing watches.
    Linked(u64),
    /// Only the evaluator knows what happens.
    Refused,
}

pub struct Mmu {
    pub map: CellMap,
    pub traits: Traits,
    pub views: Views,
    pub code: CodePages,
    walks: Walks,
    observer: Observer,
    relied_on: ReliedOn,
    /// From a physical page to the other virtual ones that a TLB may hold for it.
    aliases: FxHashMap<u64, SmallVec<[u64; 2]>>,
    watches: Vec<Watch>,
    last_address: u64,
    pub fills: u64,
    /// Goes up whenever a host address that was given out may have gone stale.
    pub evictions: u64,
}

impl Mmu {
    pub fn new(map: CellMap, traits: Traits) -> Self {
        let (code, walks, relied_on, aliases, watches, fills, evictions) = Default::default();
        let (views, observer) = (Views::new(), Observer::unique());
        let last_address = u64::MAX >> (64 - map.model().xlen());
        Self {
            map,
            traits,
            views,
            code,
            walks,
            observer,
            relied_on,
            aliases,
            watches,
            last_address,
            fills,
            evictions,
        }
    }

    #[inline]
    pub fn view(&mut self) -> &mut View {
        &mut self.views.all[self.views.present]
    }

    #[inline]
    pub fn cells(&self) -> &[u64; super::frame::cell::MOST] {
        self.views.all[self.views.present].frame.hart()
    }

    /// Makes the cells equal to a hart.
    #[inline]
    pub fn read(&mut self, hart: &Hart) {
        self.map.read(hart, self.views.all[self.views.present].frame.hart_mut());
    }

    /// Makes the hart that was read equal to the cells.
    #[inline]
    pub fn write(&mut self, hart: &mut Hart) {
        self.map.write(hart, self.views.all[self.views.present].frame.hart());
    }

    /// The same for any hart.
    pub fn overwrite(&mut self, hart: &mut Hart) {
        self.map.overwrite(hart, self.views.all[self.views.present].frame.hart());
    }

    pub fn is_overgrown(&self) -> bool {
        self.views.all[self.views.present].pages.len() + self.aliases.len() > MOST_TRANSLATIONS
            || self.code.count() > MOST_CODE_PAGES
    }

    /// Where a virtual address is, if all of its page allows this kind of access.
    #[inline]
    fn translate(&mut self, memory: &Memory, address: u64, kind: AccessKind) -> Option<u64> {
        let key = (page_of(address), kind);
        let page =
            self.view().pages.get(&key).copied().unwrap_or_else(|| self.walk(memory, key))?;
        Some(page + address % PAGE_SIZE)
    }

    /// An entry that refuses is relied on too, since it may hide a watched page.
    fn walk(&mut self, memory: &Memory, key: (u64, AccessKind)) -> Option<u64> {
        (key.0 <= self.last_address).then_some(())?;
        let (present, model) = (self.views.present, (&mut self.map, &self.traits));
        let View { frame, assumptions, pages, .. } = &mut self.views.all[present];
        let found = self.walks.translate(model, (frame.hart(), assumptions), memory, key)?;
        pages.insert(key, found.page);
        for entry in found.entries {
            if self.relied_on.add_entry(entry, present, key.0) {
                self.evict(page_of(entry.address), true);
            }
        }
        found.page
    }

    pub fn translate_class(&mut self, memory: &Memory, address: u64, class: Class) -> Option<u64> {
        use AccessKind::{Atomic, Load, LoadReserved, Store, StoreConditional};
        match class {
            Class::Load => self.translate(memory, address, Load),
            Class::Store => self.translate(memory, address, Store),
            Class::Atomic => {
                let first = self.translate(memory, address, Atomic)?;
                let agrees = |kind| self.translate(memory, address, kind) == Some(first);
                [LoadReserved, StoreConditional].into_iter().all(agrees).then_some(first)
            }
        }
    }

    /// Reads as much code as can be had from this page, and gives how much that is.
    #[inline]
    pub fn read_code(&mut self, memory: &Memory, address: u64, bytes: &mut [u8]) -> usize {
        let physical = self.translate(memory, address, AccessKind::Fetch);
        physical.map_or(0, |physical| read_runnable(memory, physical, bytes))
    }

    /// The code page that is now at a virtual address. Some blocks may die of it.
    pub fn code_page(&mut self, memory: &Memory, address: u64) -> Option<PageId> {
        let page = page_of(address);
        let physical = self.translate(memory, page, AccessKind::Fetch)?;
        if let Some(&id) =
            self.code.at(page).iter().find(|&&id| self.code[id].physical == Some(physical))
        {
            return Some(id);
        }
        let read =
            |offset, bytes: &mut [u8]| read_runnable(memory, physical + offset as u64, bytes);
        let id = self.code.agreeing(page, physical, read);
        self.loosen(id);
        self.code[id].physical = Some(physical);
        self.relied_on.0.entry(physical).or_default().code.push(id);
        self.evict(physical, true);
        Some(id)
    }

    /// The block was made from these bytes, at a virtual address in a code page that is bound.
    pub fn rely_on_code(&mut self, id: PageId, block: BlockId, address: u64, bytes: &[u8]) {
        if self.code.add_block(id, block, (address % PAGE_SIZE) as usize, bytes)
            && let Some(physical) = self.code[id].physical
        {
            self.evict(physical, true);
        }
    }

    /// For an access that the TLB cannot serve outright.
    pub fn reach(&mut self, memory: &mut Memory, address: u64, size: u16, class: Class) -> Reach {
        let (length, known) =
            (u64::from(size), self.view().frame.look_up_closely(address, size, class));
        if let Some((hit, false)) = known {
            return Reach::Plain(hit);
        }
        let is_in_one_page = address % PAGE_SIZE + length <= PAGE_SIZE;
        let physical = is_in_one_page.then(|| self.translate_class(memory, address, class));
        let Some(physical) = physical.flatten() else { return Reach::Refused };
        if memory.has_links() && memory.is_linked(physical) {
            let is_plain = class != Class::Atomic && !self.is_special(physical, length, class);
            return if is_plain { Reach::Linked(physical) } else { Reach::Refused };
        }
        // Translating may have evicted the entry.
        let found = self.view().frame.look_up_closely(address, size, class).or_else(|| {
            self.fill(memory, page_of(address), page_of(physical), class)?;
            self.view().frame.look_up_closely(address, size, class)
        });
        if let Some((hit, false)) = found {
            return Reach::Plain(hit);
        }
        match (found, check(memory, physical, length, class)) {
            (Some((hit, _)), Ok(())) if self.is_special(physical, length, class) => {
                Reach::Special(hit, physical)
            }
            (Some((hit, _)), Ok(())) => Reach::Plain(hit),
            (_, Err(MemoryError::Device { address })) if address == physical => {
                Reach::Device(physical)
            }
            _ => Reach::Refused,
        }
    }

    pub fn watched(&self) -> &[Watched] {
        self.views.all[self.views.present].watched.as_deref().unwrap_or_default()
    }

    fn is_special(&self, physical: u64, length: u64, class: Class) -> bool {
        let start = (physical % PAGE_SIZE) as usize;
        let offsets = start..start + length as usize;
        let is_relied_on = |page: &relied_on::Page| {
            page.entries_within(offsets.clone()).next().is_some()
                || page.code.iter().any(|&id| self.code[id].uses_any(offsets.clone()))
        };
        self.watched().iter().any(|part| part.physical.overlap(physical, length).is_some())
            || class != Class::Load
                && self.relied_on.0.get(&page_of(physical)).is_some_and(is_relied_on)
    }

    fn fill(&mut self, memory: &mut Memory, page: u64, physical: u64, class: Class) -> Option<()> {
        // What a span can store to, it can load from.
        let is_readable = class != Class::Store
            || self.translate(memory, page, AccessKind::Load) == Some(physical);
        let hole =
            self.hole(memory, physical, if class == Class::Store { Class::Atomic } else { class });
        let hole = match class {
            Class::Store if hole.is_none() || !is_readable => {
                self.hole(memory, physical, class).and(Some(0..PAGE_SIZE))?
            }
            _ => hole?,
        };
        if class == Class::Load {
            self.install(
                Mapping { page, physical, host: memory.lend_to_read(physical)? },
                class,
                hole,
            );
            return Some(());
        }
        let (host, moved) = memory.lend_to_write(physical)?;
        if moved {
            // Where the page was being read, it soon will be again.
            let view = self.view();
            let was_read = view.frame.look_up(page, 1, Class::Load).is_some()
                && view.pages.get(&(page, AccessKind::Load)) == Some(&Some(physical));
            self.evictions += 1;
            self.evict(physical, false);
            if was_read {
                self.install(Mapping { page, physical, host }, Class::Load, 0..0);
            }
        }
        self.install(Mapping { page, physical, host }, class, hole);
        Some(())
    }

    fn install(&mut self, mapping: Mapping, class: Class, hole: Range<u64>) {
        if mapping.page != mapping.physical {
            let aliases = self.aliases.entry(mapping.physical).or_default();
            if aliases.len() <= MOST_ALIASES && !aliases.contains(&mapping.page) {
                aliases.push(mapping.page);
            }
        }
        self.view().frame.install(mapping, class, hole);
        self.fills += 1;
    }

    /// `None` if no part of the page is plain memory, as with a device.
    fn hole(&self, memory: &Memory, physical: u64, class: Class) -> Option<Range<u64>> {
        let relied_on = self.relied_on.0.get(&physical).filter(|_| class != Class::Load);
        let relied_on = relied_on.map_or(0..0, |page| {
            page.code
                .iter()
                .map(|&id| self.code[id].hull.clone())
                .fold(page.entries_hull.clone(), hull)
        });
        let mut hole = relied_on.start as u64..relied_on.end as u64;
        for Watched { physical: watch, .. } in self.watched() {
            if let Some(first) = watch.overlap(physical, PAGE_SIZE)
                && uses(class).iter().any(|&access| watch.kind.concerns(access))
            {
                let (start, length) = (first - physical, watch.length - (first - watch.address));
                hole = hull(hole, start..start.saturating_add(length).min(PAGE_SIZE));
            }
        }
        if check(memory, physical, PAGE_SIZE, class).is_err() {
            let (plain, special): (Vec<_>, Vec<_>) = (memory.parts_of_page(physical).into_iter())
                .partition(|part| check(memory, physical + part.start, 1, class).is_ok());
            plain.first()?;
            hole = special.into_iter().fold(hole, hull);
        }
        Some(hole)
    }

    fn evict(&mut self, physical_page: u64, only_writable: bool) {
        let aliases = self.aliases.get(&physical_page).map_or(&[][..], |pages| pages);
        for View { frame, .. } in &mut self.views.all {
            if aliases.len() > MOST_ALIASES {
                frame.evict_all();
                self.evictions += 1;
            }
            for &page in aliases.iter().chain([&physical_page]) {
                self.evictions += u64::from(frame.evict(page, only_writable));
            }
        }
        if aliases.len() > MOST_ALIASES {
            self.aliases.clear();
        }
    }
}

/// As many bytes as can be run, within a page.
fn read_runnable(memory: &Memory, physical: u64, bytes: &mut [u8]) -> usize {
    let mut length = bytes.len().min((PAGE_SIZE - physical % PAGE_SIZE) as usize);
    if let Err(error) = memory.check(physical, length as u64, Use::Execute) {
        length = (error.address() - physical) as usize;
    }
    memory.peek_held(physical, &mut bytes[..length])
}

fn uses(class: Class) -> &'static [Use] {
    match class {
        Class::Load => &[Use::Read],
        Class::Store => &[Use::Write],
        Class::Atomic => &[Use::Read, Use::Write],
    }
}

fn check(memory: &Memory, address: u64, length: u64, class: Class) -> Result<(), MemoryError> {
    uses(class).iter().try_for_each(|&wanted| memory.check(address, length, wanted))
}
