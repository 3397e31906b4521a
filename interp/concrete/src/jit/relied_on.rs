//! The bytes of physical memory that the fast tiers have read and expect to stay as they are.

use super::mmu::{hull, page_of};
use rustc_hash::{FxHashMap, FxHashSet};
use std::ops::{Range, RangeInclusive};
use strata_machine::{Memory, PAGE_SIZE};

const PAGE_BYTES: usize = PAGE_SIZE as usize;

/// What was worked out from some bytes.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Reader {
    Translation,
    /// The block at this virtual address.
    Block(u64),
}

struct Page {
    /// All ones for each byte that is relied on.
    mask: [u8; PAGE_BYTES],
    bytes: [u8; PAGE_BYTES],
    hull: Range<u64>,
    readers: FxHashSet<Reader>,
}

#[derive(Default)]
pub struct ReliedOn(FxHashMap<u64, Box<Page>>);

impl ReliedOn {
    pub fn clear(&mut self) {
        self.0.clear();
    }

    /// Within one page. Says whether the page's hull has grown.
    pub fn add(&mut self, address: u64, bytes: &[u8], reader: Reader) -> bool {
        let blank = || {
            Box::new(Page { mask: [0; _], bytes: [0; _], hull: 0..0, readers: Default::default() })
        };
        let page = self.0.entry(page_of(address)).or_insert_with(blank);
        page.readers.insert(reader);
        let start = (address % PAGE_SIZE) as usize;
        let end = (start + bytes.len()).min(PAGE_BYTES);
        page.mask[start..end].fill(u8::MAX);
        page.bytes[start..end].copy_from_slice(&bytes[..end - start]);
        let grown = hull(page.hull.clone(), start as u64..end as u64);
        std::mem::replace(&mut page.hull, grown.clone()) != grown
    }

    /// From the first offset in a page that is relied on to the last.
    pub fn hull(&self, page: u64) -> Range<u64> {
        self.0.get(&page).map_or(0..0, |page| page.hull.clone())
    }

    /// Stops relying on a page, and gives all that did.
    pub fn release(&mut self, page: u64) -> FxHashSet<Reader> {
        self.0.remove(&page).map(|page| page.readers).unwrap_or_default()
    }

    /// The pages in which some byte of the range is relied on.
    pub fn pages_within(&self, range: &RangeInclusive<u64>) -> Vec<u64> {
        let touched = |start: u64, page: &Page| {
            let last = (range.end() - start).min(PAGE_SIZE - 1) as usize;
            let bytes = &page.mask[range.start().saturating_sub(start) as usize..=last];
            bytes.contains(&u8::MAX).then_some(start)
        };
        // Goes through whichever is smaller.
        let pages = page_of(*range.start())..=page_of(*range.end());
        if (pages.end() - pages.start()) / PAGE_SIZE < self.0.len() as u64 {
            let known = pages.step_by(PAGE_BYTES).filter_map(|page| self.0.get_key_value(&page));
            known.filter_map(|(&start, page)| touched(start, page)).collect()
        } else {
            self.0
                .iter()
                .filter(|(page, _)| pages.contains(page))
                .filter_map(|(&start, page)| touched(start, page))
                .collect()
        }
    }

    /// Whether a page that has been swapped for another no longer holds what was read from it.
    pub fn differs(&self, memory: &Memory, address: u64) -> bool {
        self.0.get(&address).is_some_and(|page| {
            let (start, end) = (page.hull.start as usize, page.hull.end as usize);
            let now = &mut [0; PAGE_BYTES][start..end];
            let length = memory.peek_held(address + page.hull.start, now);
            let before = page.bytes[start..].iter().zip(&page.mask[start..]);
            let changed =
                before.zip(&*now).fold(0, |all, ((old, mask), new)| all | (old ^ new) & mask);
            length < now.len() || changed != 0
        })
    }
}
