//! Catching up with changes to memory: what has to be forgotten, and no more.

use super::relied_on::Dependents;
use super::{Mmu, PAGE_BYTES, PageId, View, page_of};
use crate::state::State;
use crate::tripwires::Watched;
use smallvec::SmallVec;
use std::ops::{Range, RangeInclusive};
use strata_isa::AccessKind::{self, Atomic, Fetch, Load, LoadReserved, Store, StoreConditional};
use strata_machine::{Memory, PAGE_SIZE, Watch};

/// A change to more pages than this empties the TLB.
const MOST_EVICTIONS: u64 = 1 << 12;
const KINDS: [AccessKind; 6] = [Fetch, Load, Store, Atomic, LoadReserved, StoreConditional];

impl Mmu {
    /// Takes in what others have done to the memory.
    #[inline]
    pub fn synchronise(&mut self, memory: &mut Memory) {
        let changes = memory.changes(self.observer);
        if changes.everything {
            return self.forget_memory();
        } else if changes.cloned {
            self.views.all.iter_mut().for_each(|view| view.frame.evict_writable());
        }
        changes.written.iter().for_each(|range| self.note_write(range));
        for range in &changes.ranges {
            self.note_write(range);
            self.evict_range(range);
        }
        for &page in &changes.swapped {
            // Its contents may well be much the same.
            let differs = |it: &Dependents| {
                memory.peek_value(it.entry.address, it.entry.size.into()) != Ok(it.entry.value)
            };
            self.release(page, 0..PAGE_BYTES, differs);
            self.evict(page, false);
        }
    }

    pub fn forget_memory(&mut self) {
        for (_, page) in self.relied_on.0.drain() {
            page.code.into_iter().for_each(|id| self.code.forget_place(id));
        }
        self.aliases.clear();
        self.views.all.iter_mut().for_each(View::forget_pages);
    }

    /// These physical bytes have been written.
    pub fn note_write(&mut self, range: &RangeInclusive<u64>) {
        for page in self.relied_on.pages_within(range) {
            let last = (range.end() - page).min(PAGE_SIZE - 1) as usize;
            self.release(page, range.start().saturating_sub(page) as usize..last + 1, |_| true);
        }
    }

    /// Stops relying on the code at these offsets, and on the entries there that have `changed`.
    fn release(
        &mut self,
        physical: u64,
        offsets: Range<usize>,
        changed: impl Fn(&Dependents) -> bool,
    ) {
        let Some(page) = self.relied_on.0.get_mut(&physical) else { return };
        let entries = page.entries_within(offsets.clone()).filter(|it| changed(it));
        let entries: SmallVec<[u64; 2]> = entries.map(|it| it.entry.address).collect();
        let entries: SmallVec<[_; 2]> =
            entries.into_iter().filter_map(|it| page.remove_entry(it)).collect();
        let code = page.code.iter().copied().filter(|&id| self.code[id].uses_any(offsets.clone()));
        code.collect::<SmallVec<[_; 2]>>().into_iter().for_each(|id| self.loosen(id));
        for Dependents { pages, views, .. } in entries {
            pages.into_iter().for_each(|(view, page)| self.forget_translation(view, page));
            let whole =
                self.views.all.iter_mut().enumerate().filter(|(at, _)| views >> at & 1 == 1);
            whole.for_each(|(_, view)| view.forget_pages());
        }
        if self.relied_on.0.get(&physical).is_some_and(|page| page.is_empty()) {
            self.relied_on.0.remove(&physical);
            self.evict(physical, true);
        }
    }

    /// The code page must be compared with memory again before it runs.
    pub(super) fn loosen(&mut self, id: PageId) {
        let Some(physical) = self.code[id].physical.take() else { return };
        self.relied_on.0.entry(physical).or_default().code.retain(|bound| *bound != id);
        for View { frame, .. } in &mut self.views.all {
            self.code[id].units.iter().for_each(|(_, unit)| frame.set_unit(unit.0, false));
        }
    }

    fn forget_translation(&mut self, view: usize, page: u64) {
        let view = &mut self.views.all[view];
        KINDS.iter().for_each(|&kind| _ = view.pages.remove(&(page, kind)));
        view.frame.evict(page, false);
        let units = self.code.at(page).iter().flat_map(|&id| &self.code[id].units);
        units.for_each(|(_, unit)| view.frame.set_unit(unit.0, false));
        if self.watches.iter().any(|watch| watch.overlap(page, PAGE_SIZE).is_some()) {
            view.watched = None;
        }
    }

    fn evict_range(&mut self, range: &RangeInclusive<u64>) {
        let pages = page_of(*range.start())..=page_of(*range.end());
        if (pages.end() - pages.start()) / PAGE_SIZE < MOST_EVICTIONS {
            pages.step_by(PAGE_BYTES).for_each(|page| self.evict(page, false));
        } else {
            self.views.all.iter_mut().for_each(|view| view.frame.evict_all());
        }
    }

    pub fn set_watches(&mut self, watches: &[Watch]) {
        if self.watches != watches {
            self.watches = watches.to_vec();
            for view in &mut self.views.all {
                view.watched = None;
                view.frame.evict_all();
            }
        }
    }

    /// Whether the present view must be told where the watched bytes are, which takes the hart.
    #[inline]
    pub fn has_lost_watches(&mut self) -> bool {
        !self.watches.is_empty() && self.view().watched.is_none()
    }

    /// A watch is on the physical bytes, whichever address an access uses for them.
    pub fn locate_watches(&mut self, state: &State) {
        let (mut parts, memory) = (Vec::new(), &state.machine.memory);
        for watch in self.watches.clone() {
            parts.extend(Watched::locate(state, watch));
            let last = watch.address.saturating_add(watch.length.saturating_sub(1));
            for page in (page_of(watch.address)..=last).step_by(PAGE_BYTES) {
                // So that the view comes to rely on all that put the watch where it is.
                self.translate(memory, page, Load).or_else(|| self.translate(memory, page, Fetch));
            }
        }
        self.view().frame.evict_all();
        self.view().watched = Some(parts);
    }
}
