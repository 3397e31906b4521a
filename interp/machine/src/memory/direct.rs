//! Direct access to page frames, for an engine that keeps pointers to them.
//!
//! The engine is the memory's one observer. A pointer that it was lent stays good until the memory
//! is next changed or cloned by other means; the engine must then ask [`Memory::changes`] before
//! it uses any again.

use super::pages::ZEROS;
use super::{Backing, Memory, PAGE_BYTES, PAGE_SIZE, Use};
use std::ops::RangeInclusive;
use std::ptr::NonNull;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};

/// Past this many changes it is cheaper to start afresh than to go through them.
const MOST_CHANGES: usize = 256;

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
}

#[derive(Default)]
pub struct Log {
    observer: Option<Observer>,
    ranges: Vec<RangeInclusive<u64>>,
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
    pub fn changes(&mut self, observer: Observer) -> Changes {
        Changes {
            everything: self.log.observer.replace(observer) != Some(observer),
            cloned: std::mem::take(self.log.cloned.get_mut()),
            ranges: std::mem::take(&mut self.log.ranges),
        }
    }

    /// The frame in which the page at `address` can be read, or for [`Use::Write`] also written.
    /// Permissions are the caller's concern. Lending for writing may move the page to another
    /// frame, which is not reported as a change.
    pub fn lend_frame(&mut self, address: u64, wanted: Use) -> Option<NonNull<u8>> {
        let number = address / PAGE_SIZE;
        if self.shadows_target(number) && self.pages.get(number).is_none_or(|p| p.held.is_some()) {
            self.adopt_from_target(number)?;
        }
        if wanted == Use::Write {
            self.make_room(number * PAGE_SIZE, 1).ok()?;
            return Some(self.pages.own(number, false).frame.pointer());
        }
        let page = self.pages.get(number);
        Some(page.map_or(NonNull::from(&ZEROS).cast(), |page| page.frame.pointer()))
    }

    fn adopt_from_target(&mut self, number: u64) -> Option<()> {
        let start = number * PAGE_SIZE;
        self.target.as_ref()?.whole_page(number)?;
        self.region_at(start).filter(|region| {
            region.backing == Backing::Target && region.contains(start + (PAGE_SIZE - 1))
        })?;
        let mut bytes = [0; PAGE_BYTES];
        self.peek(start, &mut bytes).ok()?;
        self.make_room(start, 1).ok()?;
        self.pages.own(number, true).write(0..PAGE_BYTES, &bytes);
        Some(())
    }
}
