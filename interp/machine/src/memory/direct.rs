//! Direct access to page frames, for an engine that keeps pointers to them.
//!
//! The engine is the memory's one observer. A pointer that it was lent stays good until the memory
//! is next changed or cloned by other means; the engine must then ask [`Memory::changes`] before
//! it uses any again.

use super::pages::ZEROS;
use super::{Backing, Memory, PAGE_BYTES, PAGE_SIZE};
use smallvec::SmallVec;
use std::ops::{Range, RangeInclusive};
use std::ptr::NonNull;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};

/// Past this many changes it is cheaper to start afresh than to go through them.
const MOST_CHANGES: usize = 4096;
const MOST_SWAPS: usize = 1 << 20;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Observer(u64);

impl Observer {
    pub fn unique() -> Self {
        static NEXT: AtomicU64 = AtomicU64::new(0);
        Self(NEXT.fetch_add(1, Ordering::Relaxed))
    }
}

#[derive(Debug, Default)]
pub struct Changes {
    /// Nothing that the observer knows can be trusted.
    pub everything: bool,
    /// There is a new snapshot, so no frame may be written in place.
    pub cloned: bool,
    /// Bytes whose contents or permissions may differ. Their pages may be in other frames.
    pub ranges: Vec<RangeInclusive<u64>>,
    /// Bytes that were written in the frames where they were.
    pub written: SmallVec<[RangeInclusive<u64>; 2]>,
    /// Pages that a snapshot has put back. Their contents may well be much the same.
    pub swapped: Vec<u64>,
}

#[derive(Default)]
pub struct Log {
    observer: Option<Observer>,
    ranges: Vec<RangeInclusive<u64>>,
    written: SmallVec<[RangeInclusive<u64>; 2]>,
    swapped: Vec<u64>,
    cloned: AtomicBool,
}

impl Log {
    pub fn note(&mut self, start: u64, last: u64) {
        if self.ranges.len() == MOST_CHANGES {
            self.observer = None;
        } else if self.observer.is_some() {
            self.ranges.push(start..=last);
        }
    }

    /// No page has moved, and no permission has changed.
    #[inline]
    pub fn note_in_place(&mut self, start: u64, last: u64) {
        if self.written.len() == MOST_CHANGES {
            self.note(start, last);
        } else if self.observer.is_some() {
            self.written.push(start..=last);
        }
    }

    /// The page at this address may be in another frame, with much the same contents.
    pub fn note_swap(&mut self, address: u64) {
        if self.swapped.len() > MOST_SWAPS {
            self.observer = None;
        } else if self.observer.is_some() {
            self.swapped.push(address);
        }
    }

    /// The observer can trust nothing that it knows.
    pub fn note_everything(&mut self) {
        self.observer = None;
    }
}

/// A clone has no observer, and tells the original's that its frames are now shared.
impl Clone for Log {
    fn clone(&self) -> Self {
        self.cloned.store(true, Ordering::Relaxed);
        Self::default()
    }
}

impl Memory {
    /// What has happened since this observer last asked.
    #[inline]
    pub fn changes(&mut self, observer: Observer) -> Changes {
        Changes {
            everything: self.log.observer.replace(observer) != Some(observer),
            cloned: std::mem::take(self.log.cloned.get_mut()),
            ranges: std::mem::take(&mut self.log.ranges),
            written: std::mem::take(&mut self.log.written),
            swapped: std::mem::take(&mut self.log.swapped),
        }
    }

    /// Becomes a copy of a snapshot. The observer is told only of what differs.
    pub fn restore(&mut self, snapshot: &Self) {
        let (mut log, copied) = (std::mem::take(&mut self.log), self.pages_copied());
        let targets = [self, snapshot].map(|memory| memory.target.as_ref().map(Arc::as_ptr));
        if targets[0] != targets[1] || log.swapped.len() > MOST_SWAPS {
            log.observer = None;
        }
        if log.observer.is_some() {
            let differing = self.regions.differences(&snapshot.regions);
            differing.for_each(|region| log.note(region.start, region.last()));
            self.pages.differences(&snapshot.pages, |number| log.swapped.push(number * PAGE_SIZE));
            self.differences_in_views(snapshot, |address| log.swapped.push(address));
        }
        *log.cloned.get_mut() = true;
        *self = Self { log, ..snapshot.clone() };
        (self.pages.copied, self.objects.pages.copied) = (copied, 0);
    }

    /// The frame in which the page at `address` can be read. Permissions are the caller's concern.
    pub fn lend_to_read(&mut self, address: u64) -> Option<NonNull<u8>> {
        let number = address / PAGE_SIZE;
        match self.page(number) {
            _ if self.is_linked(address) => None,
            Some(page) if page.held.is_none() => Some(page.frame.pointer()),
            None if self.is_absent(number) => None,
            None if !self.shadows_target(number) => Some(NonNull::from(&ZEROS).cast()),
            _ => self.adopt_from_target(number),
        }
    }

    /// The frame in which it can also be written, and whether it had to move there from another.
    /// That move is not reported as a change.
    pub fn lend_to_write(&mut self, address: u64) -> Option<(NonNull<u8>, bool)> {
        let (number, before) = (address / PAGE_SIZE, self.lend_to_read(address)?);
        if self.has_second_view(number) {
            // A store must be reported at every address of the page, so it cannot be direct.
            return None;
        } else if before == NonNull::from(&ZEROS).cast() {
            self.make_room(number * PAGE_SIZE, 1).ok()?;
        }
        let frame = self.own_page(number).frame.pointer();
        Some((frame, frame != before))
    }

    /// Reads within a page and up to the first byte that cannot be had without asking a target.
    /// Gives how many that is.
    pub fn peek_held(&self, address: u64, bytes: &mut [u8]) -> usize {
        let (number, start) = (address / PAGE_SIZE, (address % PAGE_SIZE) as usize);
        let page = self.page(number);
        if page.is_none() && self.is_absent(number) {
            return 0;
        } else if page.map_or_else(|| !self.shadows_target(number), |page| page.held.is_none()) {
            let frame = page.map_or(&ZEROS, |page| page.frame.bytes());
            bytes.copy_from_slice(&frame[start..][..bytes.len()]);
            return bytes.len();
        }
        let fetched = self.target.as_ref().map(|target| target.fetched()).unwrap_or_default();
        let held = |offset: usize| {
            let is_on_target = self.is_on_target(number * PAGE_SIZE + offset as u64);
            let mut pages = page.into_iter().chain(fetched.get(number).filter(|_| is_on_target));
            pages.find(|page| page.holds(offset)).map(|page| page.frame.bytes()[offset])
        };
        bytes.iter_mut().zip((start..).map_while(held)).map(|(byte, held)| *byte = held).count()
    }

    /// The offsets of a page, cut wherever a region begins or ends.
    pub fn parts_of_page(&self, page: u64) -> Vec<Range<u64>> {
        let last = page + (PAGE_SIZE - 1);
        let edges = self.regions.overlapping(page, last).flat_map(|region| {
            [region.start.saturating_sub(page), region.last().min(last) - page + 1]
        });
        let mut edges: Vec<_> = edges.chain([0, PAGE_SIZE]).collect();
        edges.sort_unstable();
        edges.dedup();
        edges.windows(2).map(|pair| pair[0]..pair[1]).collect()
    }

    fn adopt_from_target(&mut self, number: u64) -> Option<NonNull<u8>> {
        let start = number * PAGE_SIZE;
        self.target.as_ref()?.whole_page(number)?;
        self.region_at(start).filter(|region| {
            region.backing == Backing::Target && region.contains(start + (PAGE_SIZE - 1))
        })?;
        let mut bytes = [0; PAGE_BYTES];
        self.peek(start, &mut bytes).ok()?;
        self.make_room(start, 1).ok()?;
        let page = self.pages.own(number, true);
        page.write(0..PAGE_BYTES, &bytes);
        Some(page.frame.pointer())
    }
}
