//! A guest's memory: sparse, so a mapping costs nothing until it is touched, and copy-on-write, so
//! a clone is a snapshot that costs nothing until one side writes.

mod capacity;
mod changes;
mod direct;
mod frame;
mod image;
mod links;
mod objects;
mod pages;
mod regions;
mod target;
#[cfg(test)]
mod tests;

pub use capacity::spare_host_bytes;
pub use direct::{Changes, Observer};
pub use image::MemoryImage;
pub use links::{HostMemory, Linked, Update};
pub use objects::{LARGEST_OBJECT, Store};
pub use regions::{Backing, ObjectId, Permissions, Region, Sharing, Use, View};
pub use target::{Pager, TargetMemory};

use objects::Objects;
use pages::{ByteSet, Pages, ZEROS};
use regions::Regions;
use std::fmt;
use std::ops::Range;
use std::sync::Arc;

pub const PAGE_SIZE: u64 = 4096;
const PAGE_BYTES: usize = PAGE_SIZE as usize;
const DEFAULT_LIMIT: u64 = 8 << 30;

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum MemoryError {
    #[error("nothing is mapped at {address:#x}")]
    Unmapped { address: u64 },
    #[error("the memory at {address:#x} has no {wanted} permission")]
    Denied { address: u64, wanted: Use },
    #[error("{address:#x} belongs to a device, and touching it may change it")]
    Device { address: u64 },
    #[error("the byte at {address:#x} is unavailable: it was not fetched from the target in time")]
    Unavailable { address: u64 },
    #[error(
        "the byte at {address:#x} is in a page of a mapped file that the program has not touched"
    )]
    Absent { address: u64 },
    #[error("the store to {address:#x} cannot be written to its mapped file: the disk may be full")]
    Unwritable { address: u64 },
    #[error("writing at {address:#x} takes the program past its limit of {} MiB", limit >> 20)]
    Exhausted { address: u64, limit: u64 },
}

impl MemoryError {
    pub fn address(&self) -> u64 {
        match *self {
            Self::Unmapped { address }
            | Self::Denied { address, .. }
            | Self::Device { address }
            | Self::Unavailable { address }
            | Self::Absent { address }
            | Self::Unwritable { address }
            | Self::Exhausted { address, .. } => address,
        }
    }
}

#[derive(Clone)]
pub struct Memory {
    regions: Regions,
    pages: Pages,
    objects: Objects,
    target: Option<Arc<TargetMemory>>,
    limit: u64,
    log: direct::Log,
}

impl Default for Memory {
    fn default() -> Self {
        let (regions, pages, log) = Default::default();
        let objects = Objects::beside(&pages);
        let limit = DEFAULT_LIMIT.min(spare_host_bytes() / 2);
        Self { regions, pages, objects, target: None, limit, log }
    }
}

impl fmt::Debug for Memory {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_list().entries(self.regions()).finish()
    }
}

/// The share of an access that falls in one page.
struct Piece {
    page: u64,
    offsets: Range<usize>,
    /// Where it is in the access.
    part: Range<usize>,
}

fn pieces(address: u64, length: usize) -> impl Iterator<Item = Piece> {
    let mut done = 0;
    std::iter::from_fn(move || {
        let address = address.checked_add(done as u64).filter(|_| done < length)?;
        let offset = (address % PAGE_SIZE) as usize;
        let size = (PAGE_BYTES - offset).min(length - done);
        done += size;
        let (offsets, part) = (offset..offset + size, done - size..done);
        Some(Piece { page: address / PAGE_SIZE, offsets, part })
    })
}

/// The last address of a range, which ends at the top of the address space if not before.
fn last_of(start: u64, size: u64) -> Option<u64> {
    Some(start.saturating_add(size.checked_sub(1)?))
}

impl Memory {
    pub fn new() -> Self {
        Self::default()
    }

    /// An empty address space of the same machine.
    pub(crate) fn sibling(&self) -> Self {
        let (pages, objects) = (self.pages.sibling(), Objects::beside(&self.pages));
        Self { pages, objects, limit: self.limit, ..Self::default() }
    }

    /// Caps the memory that may be touched.
    pub fn set_limit(&mut self, bytes: u64) {
        self.limit = bytes;
    }

    /// Where regions backed by a target get their bytes.
    pub fn set_target(&mut self, target: Arc<TargetMemory>) {
        self.target = Some(target);
        self.log.note(0, u64::MAX);
    }

    /// Replaces whatever the region overlaps, contents included.
    pub fn map(&mut self, region: Region) {
        let Some(last) = last_of(region.start, region.size) else { return };
        let start = region.start;
        self.regions.cut(start, last);
        self.regions.insert(Region { size: last - start + 1, ..region });
        self.clear(start, last);
    }

    pub fn unmap(&mut self, start: u64, size: u64) {
        let Some(last) = last_of(start, size) else { return };
        self.regions.cut(start, last);
        self.clear(start, last);
    }

    /// Changes nothing unless all of the range is mapped.
    pub fn protect(
        &mut self,
        start: u64,
        size: u64,
        permissions: Permissions,
    ) -> Result<(), MemoryError> {
        let Some(last) = last_of(start, size) else { return Ok(()) };
        self.visit_regions(start, size, |_, _, _| Ok(()))?;
        for piece in self.regions.cut(start, last) {
            self.regions.insert(Region { permissions, ..piece });
        }
        self.log.note(start, last);
        Ok(())
    }

    /// Makes a range as it was before it was touched.
    pub fn discard(&mut self, start: u64, size: u64) {
        if let Some(last) = last_of(start, size) {
            self.clear(start, last);
        }
    }

    /// Moves the contents of whole pages, without copying them. The regions stay as they are.
    pub fn relocate(&mut self, from: u64, size: u64, to: u64) {
        let Some(last) = last_of(from, size) else { return };
        let numbers = self.touched_pages(from, last).into_iter();
        let moved: Vec<_> = numbers.filter_map(|n| Some((n, self.pages.remove(n)?))).collect();
        self.discard(to, size);
        for (number, page) in moved {
            self.pages.insert(number - from / PAGE_SIZE + to / PAGE_SIZE, page);
        }
        self.log.note(from, last);
    }

    fn touched_pages(&self, start: u64, last: u64) -> Vec<u64> {
        self.pages.within(start / PAGE_SIZE..=last / PAGE_SIZE).map(|(number, _)| number).collect()
    }

    fn clear(&mut self, start: u64, last: u64) {
        for number in self.touched_pages(start, last) {
            let base = number * PAGE_SIZE;
            let first = start.saturating_sub(base) as usize;
            let offsets = first..(last - base).min(PAGE_SIZE - 1) as usize + 1;
            if offsets.len() == PAGE_BYTES {
                self.pages.remove(number);
                continue;
            }
            let shadow = self.shadows_target(number);
            let page = self.pages.own(number, shadow);
            page.write(offsets.clone(), &ZEROS[offsets.clone()]);
            if shadow {
                page.held.get_or_insert_with(ByteSet::full).set(offsets, false);
            }
        }
        self.log.note(start, last);
    }

    pub fn regions(&self) -> impl DoubleEndedIterator<Item = &Region> {
        self.regions.iter()
    }

    /// From the highest down.
    pub fn regions_within(&self, start: u64, size: u64) -> impl Iterator<Item = &Region> {
        last_of(start, size).into_iter().flat_map(move |last| self.regions.overlapping(start, last))
    }

    pub fn region_count(&self) -> usize {
        self.regions.count()
    }

    #[inline]
    pub fn region_at(&self, address: u64) -> Option<&Region> {
        self.regions.at(address)
    }

    pub fn is_free(&self, start: u64, size: u64) -> bool {
        last_of(start, size)
            .is_none_or(|last| self.regions.overlapping(start, last).next().is_none())
    }

    /// The highest page-aligned place for `size` bytes.
    pub fn find_free(&self, size: u64, within: Range<u64>) -> Option<u64> {
        self.regions.find_free(size, within)
    }

    /// Whether the guest may use the range in this way, with no device in it.
    pub fn check(&self, address: u64, length: u64, wanted: Use) -> Result<(), MemoryError> {
        self.reach(address, length, Some(wanted))
    }

    /// Whether a target has turned out to have no memory for an access of up to eight bytes.
    pub fn is_missing_on_target(&self, address: u64, size: u32) -> bool {
        self.target.is_some()
            && matches!(self.peek_value(address, size.min(8)), Err(MemoryError::Unmapped { .. }))
    }

    fn reach(&self, address: u64, length: u64, wanted: Option<Use>) -> Result<(), MemoryError> {
        self.visit_regions(address, length, |address, length, region| match wanted {
            Some(wanted) if !region.permissions.allow(wanted) => {
                Err(MemoryError::Denied { address, wanted })
            }
            _ => match region.backing {
                Backing::Device => Err(MemoryError::Device { address }),
                Backing::Object(view) => self.require_present(view, address, length),
                Backing::Zero | Backing::Target => Ok(()),
            },
        })
    }

    fn visit_regions(
        &self,
        mut address: u64,
        mut length: u64,
        visit: impl Fn(u64, u64, &Region) -> Result<(), MemoryError>,
    ) -> Result<(), MemoryError> {
        while length > 0 {
            let region = self.region_at(address).ok_or(MemoryError::Unmapped { address })?;
            let covered = region.last() - address + 1;
            visit(address, covered.min(length), region)?;
            if covered >= length {
                break;
            }
            length -= covered;
            address = address.checked_add(covered).ok_or(MemoryError::Unmapped { address: 0 })?;
        }
        Ok(())
    }

    /// As the guest would.
    pub fn read(&self, address: u64, bytes: &mut [u8]) -> Result<(), MemoryError> {
        self.check(address, bytes.len() as u64, Use::Read)?;
        self.copy_out(address, bytes)
    }

    /// As the guest would: all of the bytes, or none.
    pub fn write(&mut self, address: u64, bytes: &[u8]) -> Result<(), MemoryError> {
        self.check(address, bytes.len() as u64, Use::Write)?;
        self.copy_in(address, bytes)
    }

    /// As a debugger would, whatever the permissions.
    pub fn peek(&self, address: u64, bytes: &mut [u8]) -> Result<(), MemoryError> {
        self.reach(address, bytes.len() as u64, None)?;
        self.copy_out(address, bytes)
    }

    /// As a debugger or a loader would, whatever the permissions.
    pub fn poke(&mut self, address: u64, bytes: &[u8]) -> Result<(), MemoryError> {
        if self.write_own(address, bytes).is_some() {
            return Ok(());
        }
        self.reach(address, bytes.len() as u64, None)?;
        self.copy_in(address, bytes)
    }

    /// The commonest store, quickly: within one writable page that nothing else shares.
    #[inline]
    pub fn write_own(&mut self, address: u64, bytes: &[u8]) -> Option<()> {
        let (start, last) = ((address % PAGE_SIZE) as usize, last_of(address, bytes.len() as u64)?);
        let region = self.region_at(address).filter(|it| it.contains(last))?;
        (region.permissions.write && region.backing == Backing::Zero).then_some(())?;
        let frame = self.pages.unshared(address / PAGE_SIZE)?.frame.bytes_mut();
        frame.get_mut(start..start + bytes.len())?.copy_from_slice(bytes);
        self.log.note_in_place(address, last);
        Some(())
    }

    /// Whether [`write_own`](Self::write_own) would take any part of this address's page.
    pub fn is_own(&mut self, address: u64) -> bool {
        let is_plain = |it: &Region| it.permissions.write && it.backing == Backing::Zero;
        let region = self.region_at(address).filter(|it| it.contains(address | (PAGE_SIZE - 1)));
        region.is_some_and(is_plain) && self.pages.unshared(address / PAGE_SIZE).is_some()
    }

    /// Up to eight bytes, little-endian.
    pub fn peek_value(&self, address: u64, size: u32) -> Result<u64, MemoryError> {
        let mut bytes = [0; 8];
        self.peek(address, &mut bytes[..size as usize])?;
        Ok(u64::from_le_bytes(bytes))
    }

    pub fn poke_value(&mut self, address: u64, size: u32, value: u64) -> Result<(), MemoryError> {
        self.poke(address, &value.to_le_bytes()[..size as usize])
    }

    fn is_on_target(&self, address: u64) -> bool {
        self.region_at(address).is_some_and(|region| region.backing == Backing::Target)
    }

    fn shadows_target(&self, page: u64) -> bool {
        let start = page * PAGE_SIZE;
        let mut regions = self.regions.overlapping(start, start + (PAGE_SIZE - 1));
        regions.any(|region| region.backing == Backing::Target)
    }

    fn copy_out(&self, address: u64, bytes: &mut [u8]) -> Result<(), MemoryError> {
        for piece in pieces(address, bytes.len()) {
            let (page, out) = (self.page(piece.page), &mut bytes[piece.part]);
            let frame = page.map_or(&ZEROS, |page| page.frame.bytes());
            out.copy_from_slice(&frame[piece.offsets.clone()]);
            if page.map_or_else(|| self.shadows_target(piece.page), |page| page.held.is_some()) {
                let held = |offset| page.is_some_and(|page| page.holds(offset));
                self.fill_from_target(piece.page * PAGE_SIZE, piece.offsets, held, out)?;
            }
        }
        Ok(())
    }

    fn fill_from_target(
        &self,
        base: u64,
        offsets: Range<usize>,
        held: impl Fn(usize) -> bool,
        out: &mut [u8],
    ) -> Result<(), MemoryError> {
        let missing = |&offset: &usize| !held(offset) && self.is_on_target(base + offset as u64);
        let mut next = offsets.start;
        while let Some(first) = (next..offsets.end).find(missing) {
            next = (first..offsets.end).find(|offset| !missing(offset)).unwrap_or(offsets.end);
            let address = base + first as u64;
            let gap = &mut out[first - offsets.start..next - offsets.start];
            self.target.as_ref().ok_or(MemoryError::Unavailable { address })?.read(address, gap)?;
        }
        Ok(())
    }

    fn make_room(&self, address: u64, length: usize) -> Result<(), MemoryError> {
        let new = pieces(address, length).filter(|piece| self.page(piece.page).is_none());
        match new.count() as u64 {
            new if new > 0 && self.resident_bytes() + new * PAGE_SIZE > self.limit => {
                Err(MemoryError::Exhausted { address, limit: self.limit })
            }
            _ => Ok(()),
        }
    }

    fn copy_in(&mut self, address: u64, bytes: &[u8]) -> Result<(), MemoryError> {
        if self.has_links() {
            for Piece { part, .. } in pieces(address, bytes.len()) {
                self.write_host(address + part.start as u64, &bytes[part])?;
            }
        }
        self.copy_to_pages(address, bytes)
    }

    fn copy_to_pages(&mut self, address: u64, bytes: &[u8]) -> Result<(), MemoryError> {
        let Some(last) = last_of(address, bytes.len() as u64) else { return Ok(()) };
        self.make_room(address, bytes.len())?;
        for piece in pieces(address, bytes.len()) {
            self.page_to_write(piece.page).write(piece.offsets, &bytes[piece.part]);
        }
        self.log.note(address, last);
        Ok(())
    }

    /// The pages of its own that have been touched, in order.
    pub fn pages(&self) -> impl Iterator<Item = (u64, &[u8; PAGE_BYTES])> {
        self.pages.all().map(|(number, page)| (number * PAGE_SIZE, page.frame.bytes()))
    }

    pub fn resident_bytes(&self) -> u64 {
        (self.pages.count() + self.objects.pages.count()) * PAGE_SIZE
    }

    /// How often a page has been copied, because it was written while a snapshot shared it.
    pub fn pages_copied(&self) -> u64 {
        self.pages.copied + self.objects.pages.copied
    }

    /// What would be freed if every other snapshot of this memory were dropped.
    pub fn history_bytes(&self) -> u64 {
        self.pages.family_bytes().saturating_sub(self.held_bytes())
    }

    pub(crate) fn held_bytes(&self) -> u64 {
        self.pages.bytes() + self.objects.pages.bytes()
    }
}
