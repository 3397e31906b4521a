//! The one array that compiled code works in: the hart's cells, the flags that say which code is
//! good, and the software TLB.
//!
//! A guest reaches host memory only at an offset from a TLB entry's host address, and only after a
//! check that the offset, which is its address less the entry's tag, leaves the access in the page.
//!
//! Invariant: a valid entry's host address is a frame that the guest's memory lent for that class
//! of access, and has not since taken back. [`super::memory`] keeps it.
#![allow(unsafe_code)]

use super::template::Class;
use std::ops::Range;
use std::ptr::NonNull;
use strata_machine::PAGE_SIZE;

/// Where things are, in words.
pub mod cell {
    use super::super::template::MOST_NODES;
    use super::{Class, TLB_ENTRIES};

    /// The hart's come first.
    pub const MOST: usize = 1 << 12;
    /// Those from here on are compiled code's own, and may hold host addresses.
    pub const HOST_STACK: usize = MOST;
    pub const CALLER: usize = MOST + 1;
    pub const JUMP_TABLE: usize = MOST + 2;
    /// The rounding mode and three operands of a float operation that is done in software.
    pub const FLOAT_CALL: usize = MOST + 4;
    pub const MOST_SPANS: usize = 120;
    pub const SPANS: usize = MOST + 8;
    /// Two for each node of an instruction, and then one for each store.
    pub const TEMPORARIES: usize = SPANS + MOST_SPANS;
    pub const STORES: usize = TEMPORARIES + 2 * (MOST_NODES + 64);
    /// A byte for each unit of code, which is 1 once it is known to be good in this frame.
    pub const UNITS: usize = 1 << 16;
    pub const MOST_UNITS: usize = 1 << 19;

    /// The TLB is a set of columns, staggered so that one entry's fields do not share a cache set.
    const fn column(number: usize) -> usize {
        UNITS + MOST_UNITS / 8 + number * (TLB_ENTRIES + 40)
    }

    pub const HOST: usize = column(0);
    /// The physical page, for the atomic class.
    pub const PHYSICAL: usize = column(1);
    /// Who has the entry. Compiled code does not look at this.
    pub(super) const OWNER: usize = column(11);
    pub(super) const END: usize = column(12);

    /// The page, if all of it can be accessed without a second thought.
    pub const fn tag(class: Class) -> usize {
        column(2 + class as usize)
    }

    /// The page, if it has a hole, and all the rest of it can.
    pub const fn holed_tag(class: Class) -> usize {
        column(5 + class as usize)
    }

    /// The hole's first offset in the low half, and its end in the high half.
    pub const fn hole(class: Class) -> usize {
        column(8 + class as usize)
    }
}

/// So that the index is the low half of an address, shifted, and the TLB can cover 4 GiB.
const TLB_ENTRIES: usize = 1 << 20;
/// Below the page in the word that says who has an entry: it is in the list of those used, or of
/// those writable; and a bit for each column of tags that is valid.
const USED: u64 = 1;
const WRITABLE: u64 = 2;
const FIRST_TAG: u64 = 4;
const LOAD_TAGS: u64 = 0b1001 * FIRST_TAG;
const ALL_TAGS: u64 = 0b11_1111 * FIRST_TAG;

fn tlb_index(address: u64) -> usize {
    (address / PAGE_SIZE) as usize % TLB_ENTRIES
}

fn tags_of(class: Class) -> u64 {
    LOAD_TAGS << class as u64
}

/// An access that the TLB can serve. It must be used before the TLB next changes.
#[derive(Clone, Copy)]
pub struct Hit {
    host: usize,
    size: u16,
}

impl Hit {
    /// For compiled code.
    pub fn host_address(self) -> u64 {
        self.host as u64
    }

    /// Only for a size of 1, 2, 4 or 8.
    #[inline]
    pub fn read(self) -> u64 {
        let host = std::ptr::with_exposed_provenance::<u8>(self.host);
        // SAFETY: by the module's invariant the bytes are in a lent frame.
        unsafe {
            match self.size {
                1 => host.read().into(),
                2 => u16::from_le_bytes(*host.cast()).into(),
                4 => u32::from_le_bytes(*host.cast()).into(),
                8 => u64::from_le_bytes(*host.cast()),
                _ => unreachable!("no access has this size"),
            }
        }
    }

    /// Only for a hit in a class that writes.
    #[inline]
    pub fn write(self, value: u64) {
        let host = std::ptr::with_exposed_provenance_mut::<u8>(self.host);
        // SAFETY: as for reading, and the frame was lent for writing.
        unsafe {
            match self.size {
                1 => *host = value as u8,
                2 => *host.cast() = (value as u16).to_le_bytes(),
                4 => *host.cast() = (value as u32).to_le_bytes(),
                8 => *host.cast() = value.to_le_bytes(),
                _ => unreachable!("no access has this size"),
            }
        }
    }
}

/// A page of the guest's, and where it is.
pub struct Mapping {
    pub page: u64,
    pub physical: u64,
    pub host: NonNull<u8>,
}

pub struct Frame {
    /// Private, since some hold host addresses.
    cells: Box<[u64; cell::END]>,
    used_entries: Vec<u32>,
    writable_entries: Vec<u32>,
    good_units: Vec<u32>,
}

impl Frame {
    pub const BYTES: u64 = 8 * cell::END as u64;

    /// Takes many megabytes of zeros, which the host provides only when they are touched.
    pub fn new() -> Self {
        let cells = vec![0; cell::END].try_into().expect("the lengths are equal");
        let (used_entries, writable_entries, good_units) = Default::default();
        let mut frame = Self { cells, used_entries, writable_entries, good_units };
        frame.cells[cell::OWNER] = ALL_TAGS;
        frame.invalidate(0, ALL_TAGS);
        frame
    }

    /// The hart's cells.
    #[inline]
    pub fn hart(&self) -> &[u64; cell::MOST] {
        self.cells.first_chunk().expect("they come first")
    }

    #[inline]
    pub fn hart_mut(&mut self) -> &mut [u64; cell::MOST] {
        self.cells.first_chunk_mut().expect("they come first")
    }

    /// For compiled code, which alone uses the rest.
    pub fn base(&mut self) -> *mut u64 {
        self.cells.as_mut_ptr()
    }

    pub fn set_unit(&mut self, unit: u32, is_good: bool) {
        let (word, shift) = (&mut self.cells[cell::UNITS + unit as usize / 8], 8 * (unit % 8));
        if (*word >> shift & 1 == 1) != is_good {
            *word ^= 1 << shift;
            self.good_units.extend(is_good.then_some(unit));
        }
        if self.good_units.len() > 2 * cell::MOST_UNITS {
            self.good_units.sort_unstable();
            self.good_units.dedup();
        }
    }

    pub fn doubt_all_units(&mut self) {
        while let Some(unit) = self.good_units.pop() {
            self.cells[cell::UNITS + unit as usize / 8] = 0;
        }
    }

    #[inline]
    fn under(&self, tags: usize, address: u64, size: u16) -> Option<Hit> {
        let index = tlb_index(address);
        let offset = address.wrapping_sub(self.cells[tags + index]);
        let host = || (self.cells[cell::HOST + index] + offset) as usize;
        (offset <= PAGE_SIZE - u64::from(size)).then(|| Hit { host: host(), size })
    }

    /// For a page without a hole.
    #[inline]
    pub fn look_up(&self, address: u64, size: u16, class: Class) -> Option<Hit> {
        self.under(cell::tag(class), address, size)
    }

    /// For any page. Also says whether the access touches its hole.
    pub fn look_up_closely(&self, address: u64, size: u16, class: Class) -> Option<(Hit, bool)> {
        if let Some(hit) = self.look_up(address, size, class) {
            return Some((hit, false));
        }
        let hit = self.under(cell::holed_tag(class), address, size)?;
        let hole = self.cells[cell::hole(class) + tlb_index(address)];
        let (start, end, offset) = (hole & 0xffff_ffff, hole >> 32, address % PAGE_SIZE);
        Some((hit, offset < end && start < offset + u64::from(size)))
    }

    pub fn install(
        &mut self,
        Mapping { page, physical, host }: Mapping,
        class: Class,
        hole: Range<u64>,
    ) {
        let (index, host) = (tlb_index(page), host.as_ptr().expose_provenance() as u64);
        let owner = self.cells[cell::OWNER + index];
        let is_same =
            owner / PAGE_SIZE == page / PAGE_SIZE && self.cells[cell::HOST + index] == host;
        self.invalidate(index, if is_same { tags_of(class) } else { ALL_TAGS });
        let listed = if class == Class::Load { USED } else { USED | WRITABLE };
        self.used_entries.extend((owner & USED == 0).then_some(index as u32));
        self.writable_entries.extend((listed & !owner & WRITABLE != 0).then_some(index as u32));
        let column = class as usize + if hole.is_empty() { 0 } else { 3 };
        self.cells[cell::OWNER + index] =
            page | (self.cells[cell::OWNER + index] % PAGE_SIZE) | listed | (FIRST_TAG << column);
        self.cells[cell::HOST + index] = host;
        if hole.is_empty() {
            self.cells[cell::tag(class) + index] = page;
        } else {
            self.cells[cell::holed_tag(class) + index] = page;
            self.cells[cell::hole(class) + index] = hole.end << 32 | hole.start;
        }
        if class == Class::Atomic {
            self.cells[cell::PHYSICAL + index] = physical;
        }
    }

    /// Leaves a page that belongs in another entry. Says whether any of these tags was valid.
    fn invalidate(&mut self, index: usize, tags: u64) -> bool {
        let (valid, elsewhere) =
            (self.cells[cell::OWNER + index] & tags, if index == 0 { PAGE_SIZE } else { 0 });
        if valid == 0 {
            return false;
        }
        self.cells[cell::OWNER + index] &= !valid;
        let columns = Class::ALL.map(cell::tag).into_iter().chain(Class::ALL.map(cell::holed_tag));
        for (_, column) in columns.enumerate().filter(|(bit, _)| valid & FIRST_TAG << bit != 0) {
            self.cells[column + index] = elsewhere;
        }
        true
    }

    /// Says whether there was anything to evict.
    pub fn evict(&mut self, page: u64, only_writable: bool) -> bool {
        let (index, tags) =
            (tlb_index(page), if only_writable { ALL_TAGS & !LOAD_TAGS } else { ALL_TAGS });
        self.cells[cell::OWNER + index] / PAGE_SIZE == page / PAGE_SIZE
            && self.invalidate(index, tags)
    }

    pub fn evict_writable(&mut self) {
        while let Some(index) = self.writable_entries.pop() {
            self.invalidate(index as usize, ALL_TAGS & !LOAD_TAGS);
            self.cells[cell::OWNER + index as usize] &= !WRITABLE;
        }
    }

    pub fn evict_all(&mut self) {
        self.writable_entries.clear();
        while let Some(index) = self.used_entries.pop() {
            self.invalidate(index as usize, ALL_TAGS);
            self.cells[cell::OWNER + index as usize] = 0;
        }
    }
}
