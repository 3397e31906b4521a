//! The bytes of physical memory that are expected to stay as they are: compiled code, and the
//! page-table entries behind the translations that are kept.

use super::code_pages::PageId;
use super::walks::Entry;
use super::{hull, page_of};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use std::collections::BTreeMap;
use std::ops::{Range, RangeInclusive};
use strata_machine::PAGE_SIZE;

/// With more translations behind it than this, an entry is taken to be behind all of their views'.
const MOST_PAGES: usize = 8;

/// What was worked out from a page-table entry.
pub struct Dependents {
    pub entry: Entry,
    /// Each a view and a virtual page in it.
    pub pages: SmallVec<[(usize, u64); 1]>,
    /// A bit for each view that relies on it for any number of pages.
    pub views: u64,
}

#[derive(Default)]
pub struct Page {
    pub code: SmallVec<[PageId; 1]>,
    /// By offset.
    entries: BTreeMap<u64, Dependents>,
    /// Covers them all.
    pub entries_hull: Range<usize>,
}

impl Page {
    /// The page-table entries that overlap these offsets.
    pub fn entries_within(&self, offsets: Range<usize>) -> impl Iterator<Item = &Dependents> {
        let nearby = self.entries.range(offsets.start.saturating_sub(7) as u64..offsets.end as u64);
        let overlaps = move |(offset, it): &(&u64, &Dependents)| {
            **offset + u64::from(it.entry.size) > offsets.start as u64
        };
        nearby.filter(overlaps).map(|(_, dependents)| dependents)
    }

    pub fn remove_entry(&mut self, address: u64) -> Option<Dependents> {
        let removed = self.entries.remove(&(address % PAGE_SIZE));
        if self.entries.is_empty() {
            self.entries_hull = 0..0;
        }
        removed
    }

    pub fn is_empty(&self) -> bool {
        self.code.is_empty() && self.entries.is_empty()
    }
}

#[derive(Default)]
pub struct ReliedOn(pub FxHashMap<u64, Page>);

impl ReliedOn {
    /// Says whether the page's hull of entries has grown.
    pub fn add_entry(&mut self, entry: Entry, view: usize, virtual_page: u64) -> bool {
        let (page, offset) =
            (self.0.entry(page_of(entry.address)).or_default(), entry.address % PAGE_SIZE);
        let new = || Dependents { entry, pages: SmallVec::new(), views: 0 };
        let dependents = page.entries.entry(offset).or_insert_with(new);
        if dependents.views >> view & 1 == 0 && !dependents.pages.contains(&(view, virtual_page)) {
            dependents.pages.push((view, virtual_page));
        }
        if dependents.pages.len() > MOST_PAGES {
            dependents.views |=
                dependents.pages.drain(..).fold(0, |all, (view, _)| all | 1 << view);
        }
        let grown = hull(
            page.entries_hull.clone(),
            offset as usize..offset as usize + usize::from(entry.size),
        );
        std::mem::replace(&mut page.entries_hull, grown.clone()) != grown
    }

    /// The pages with anything relied on that the range may touch.
    pub fn pages_within(&self, range: &RangeInclusive<u64>) -> SmallVec<[u64; 2]> {
        // Goes through whichever is smaller.
        let pages = page_of(*range.start())..=page_of(*range.end());
        if (pages.end() - pages.start()) / PAGE_SIZE < self.0.len() as u64 {
            pages.step_by(PAGE_SIZE as usize).filter(|page| self.0.contains_key(page)).collect()
        } else {
            self.0.keys().copied().filter(|page| pages.contains(page)).collect()
        }
    }
}
