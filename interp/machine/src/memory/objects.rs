//! The contents of mapped files and of shared memory, which any number of regions can show.
//!
//! A machine has one set of objects. It is in the address space that is running, and moves on with
//! each switch. A page of a file is absent until the platform fills it.

use super::links::Links;
use super::pages::{Page, Pages, ZEROS};
use super::{Memory, MemoryError, ObjectId, PAGE_BYTES, PAGE_SIZE, Region, Sharing, View, pieces};
use std::collections::BTreeMap;
use std::ops::RangeInclusive;
use std::sync::Arc;

/// No offset in an object reaches this.
pub const LARGEST_OBJECT: u64 = PAGE_SIZE << 32;

#[derive(Clone)]
pub(super) struct Objects {
    /// By [`key`].
    pub pages: Pages,
    /// The pages with stores that are owed to a file, each as it was before them.
    owed: BTreeMap<u64, Arc<Page>>,
    pub links: Links,
}

impl Objects {
    pub fn beside(pages: &Pages) -> Self {
        Self { pages: pages.sibling(), owed: BTreeMap::new(), links: Links::default() }
    }
}

/// Bytes of a mapped file that the guest has changed.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Store {
    pub object: ObjectId,
    pub offset: u64,
    pub bytes: Vec<u8>,
}

pub(super) fn key(object: ObjectId, offset: u64) -> u64 {
    (u64::from(object.0) << 32) | (offset % LARGEST_OBJECT / PAGE_SIZE)
}

pub(super) fn object_and_offset(key: u64) -> (ObjectId, u64) {
    (ObjectId((key >> 32) as u32), u64::from(key as u32) * PAGE_SIZE)
}

/// Where a region shows a page of an object, if it does.
fn address_in(region: &Region, key: u64) -> Option<u64> {
    let (object, offset) = object_and_offset(key);
    let view = region.view().filter(|view| view.object == object)?;
    Some(view.origin.wrapping_add(offset)).filter(|&address| region.contains(address))
}

impl Memory {
    /// The view that covers a page, and the key of what it shows there.
    fn view_of(&self, number: u64) -> Option<(View, u64)> {
        let view = self.region_at(number * PAGE_SIZE)?.view()?;
        Some((view, key(view.object, view.offset(number * PAGE_SIZE))))
    }

    /// The page that is seen at this number: the space's own, or else an object's.
    pub(super) fn page(&self, number: u64) -> Option<&Arc<Page>> {
        self.pages.get(number).or_else(|| self.objects.pages.get(self.view_of(number)?.1))
    }

    pub(super) fn is_absent(&self, number: u64) -> bool {
        self.view_of(number).is_some_and(|(view, _)| view.sharing != Sharing::Anonymous)
            && self.page(number).is_none()
    }

    pub(super) fn require_present(
        &self,
        view: View,
        address: u64,
        length: u64,
    ) -> Result<(), MemoryError> {
        let is_absent = |&number: &u64| {
            let key = key(view.object, view.offset(number * PAGE_SIZE));
            self.objects.pages.get(key).is_none() && self.pages.get(number).is_none()
        };
        let mut numbers = address / PAGE_SIZE..=(address + (length - 1)) / PAGE_SIZE;
        match (view.sharing != Sharing::Anonymous).then(|| numbers.find(is_absent)).flatten() {
            Some(number) => Err(MemoryError::Absent { address: address.max(number * PAGE_SIZE) }),
            None => Ok(()),
        }
    }

    fn addresses_of(&self, key: u64) -> Vec<u64> {
        self.regions().filter_map(|region| address_in(region, key)).collect()
    }

    /// Whether a store to this page shows at another address too.
    pub(super) fn has_second_view(&self, number: u64) -> bool {
        self.view_of(number).is_some_and(|(view, key)| {
            view.sharing != Sharing::Private && self.addresses_of(key).len() > 1
        })
    }

    /// The page that a store at this number changes, shared with no snapshot.
    pub(super) fn own_page(&mut self, number: u64) -> &mut Page {
        let Some((view, key)) = self.view_of(number) else {
            let shadow = self.shadows_target(number);
            return self.pages.own(number, shadow);
        };
        match (view.sharing, self.objects.pages.get(key)) {
            (Sharing::Private, original) => {
                if let Some(original) = original.filter(|_| self.pages.get(number).is_none()) {
                    self.pages.insert(number, original.clone());
                }
                return self.pages.own(number, false);
            }
            (Sharing::File, Some(before)) if !self.objects.links.has(view.object) => {
                self.objects.owed.entry(key).or_insert_with(|| before.clone());
            }
            _ => {}
        }
        self.objects.pages.own(key, false)
    }

    /// The same, with the observer told of the page's other addresses.
    pub(super) fn page_to_write(&mut self, number: u64) -> &mut Page {
        if let Some((view, key)) = self.view_of(number)
            && view.sharing != Sharing::Private
        {
            self.note_swap_of(key);
        }
        self.own_page(number)
    }

    fn note_swap_of(&mut self, key: u64) {
        self.addresses_of(key).into_iter().for_each(|address| self.log.note_swap(address));
    }

    /// Puts bytes in an object. The rest of a page that was absent becomes zeros.
    pub fn fill(&mut self, object: ObjectId, offset: u64, bytes: &[u8]) -> Result<(), MemoryError> {
        for piece in pieces(offset, bytes.len()) {
            let key = key(object, piece.page * PAGE_SIZE);
            if self.objects.pages.get(key).is_some() {
                self.note_swap_of(key);
            } else if self.resident_bytes() >= self.limit {
                return Err(MemoryError::Exhausted { address: offset, limit: self.limit });
            }
            self.objects.pages.own(key, false).write(piece.offsets, &bytes[piece.part]);
        }
        Ok(())
    }

    /// Makes the pages of an object that hold these offsets absent.
    pub fn evict(&mut self, object: ObjectId, offsets: RangeInclusive<u64>) {
        let keys = key(object, *offsets.start())..=key(object, *offsets.end());
        let keys: Vec<u64> = self.objects.pages.within(keys).map(|(key, _)| key).collect();
        for &key in &keys {
            self.objects.pages.remove(key);
            self.objects.owed.remove(&key);
        }
        let shows = |region: &&Region| region.view().is_some_and(|view| view.object == object);
        for region in self.regions.iter().filter(shows).filter(|_| !keys.is_empty()) {
            self.log.note(region.start, region.last());
        }
    }

    pub fn object_page(&self, object: ObjectId, offset: u64) -> Option<&[u8; PAGE_BYTES]> {
        self.objects.pages.get(key(object, offset)).map(|page| page.frame.bytes())
    }

    /// The offsets of an object's pages that are present, from the one that holds `from`.
    pub fn present_pages(&self, object: ObjectId, from: u64) -> impl Iterator<Item = u64> {
        let keys = key(object, from)..=key(object, LARGEST_OBJECT - 1);
        self.objects.pages.within(keys).map(|(key, _)| object_and_offset(key).1)
    }

    #[inline]
    pub fn owes_stores(&self) -> bool {
        !self.objects.owed.is_empty()
    }

    /// The stores to mapped files since this was last asked, in the order of their offsets. Bytes
    /// that have not changed are left out, since another process may have written them.
    pub fn take_stores(&mut self) -> Vec<Store> {
        let mut stores: Vec<Store> = Vec::new();
        for (key, before) in std::mem::take(&mut self.objects.owed) {
            self.note_swap_of(key);
            let (object, start) = object_and_offset(key);
            let now = self.objects.pages.get(key).map_or(&ZEROS, |page| page.frame.bytes());
            for run in differing_runs(before.frame.bytes(), now) {
                let offset = start + run.start as u64;
                match stores.last_mut() {
                    Some(last)
                        if (last.object, last.offset + last.bytes.len() as u64)
                            == (object, offset) =>
                    {
                        last.bytes.extend(&now[run]);
                    }
                    _ => stores.push(Store { object, offset, bytes: now[run].to_vec() }),
                }
            }
        }
        stores
    }

    /// Forgets the stores that are owed, which a replay has only made again.
    pub fn forgive_stores(&mut self) {
        std::mem::take(&mut self.objects.owed).into_keys().for_each(|key| self.note_swap_of(key));
    }

    /// Gives the objects to the address space that runs next.
    pub(crate) fn hand_over(&mut self, next: &mut Self) {
        let copied = self.pages_copied();
        next.objects = std::mem::replace(&mut self.objects, Objects::beside(&self.pages));
        (next.pages.copied, next.objects.pages.copied) = (copied, 0);
        next.log.note_everything();
    }

    /// A copy with the same views, but none of the objects.
    pub(crate) fn forked(&self) -> Self {
        Self { objects: Objects::beside(&self.pages), ..self.clone() }
    }

    /// Gives each address that shows a page of an object which `other` does not share.
    pub(super) fn differences_in_views(&self, other: &Self, mut found: impl FnMut(u64)) {
        let mut views = None;
        self.objects.pages.differences(&other.objects.pages, |key| {
            let views: &Vec<&Region> = views
                .get_or_insert_with(|| self.regions().filter(|it| it.view().is_some()).collect());
            views.iter().filter_map(|region| address_in(region, key)).for_each(&mut found);
        });
    }
}

/// The stretches in which two pages differ.
fn differing_runs(before: &[u8], after: &[u8]) -> Vec<std::ops::Range<usize>> {
    let mut runs: Vec<std::ops::Range<usize>> = Vec::new();
    let lines = before.chunks(64).zip(after.chunks(64)).enumerate();
    for (line, _) in lines.filter(|(_, (before, after))| before != after) {
        for at in (64 * line..64 * (line + 1)).filter(|&at| before[at] != after[at]) {
            match runs.last_mut() {
                Some(run) if run.end == at => run.end += 1,
                _ => runs.push(at..at + 1),
            }
        }
    }
    runs
}
