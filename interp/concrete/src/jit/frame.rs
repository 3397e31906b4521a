//! The one array that the fast tiers work in: registers, the table of compiled entry points, and
//! the software TLB.
//!
//! A guest reaches host memory only at an offset from a TLB entry's host address, and only after a
//! check that the offset, which is its address less the entry's tag, leaves the access in the page.
//!
//! Invariant: a valid entry's host address is a frame that the guest's memory lent for that class
//! of access, and has not since taken back. [`super::mmu`] keeps it.
#![allow(unsafe_code)]

use super::template::Class;
use std::ops::Range;
use std::ptr::NonNull;
use strata_machine::PAGE_SIZE;

/// Where things are, in words.
pub mod cell {
    use super::{Class, JUMPS, TLB_ENTRIES};

    /// Registers come first, so that the busiest have the shortest encodings.
    pub const MOST_REGISTERS: usize = 256;
    pub const PC: usize = MOST_REGISTERS;
    pub const EXIT: usize = PC + 1;
    /// The head of the region that left.
    pub const EXIT_FROM: usize = PC + 2;
    /// [`super::FLOAT_WINDOW`] while the inexact flag is set, else 0.
    pub const WINDOW: usize = PC + 3;
    /// Never written.
    pub const ZERO: usize = PC + 4;
    /// The rounding mode and three operands going in; the flags and result coming out.
    pub const FLOAT_CALL: usize = PC + 8;
    /// The interpreter's, for the values inside one instruction.
    pub const TEMPORARIES: usize = PC + 16;
    /// Pairs of a guest address and the code for it.
    pub const JUMP_TABLE: usize = 1 << 16;

    /// The TLB is a set of columns, staggered so that one entry's fields do not share a cache set.
    const fn column(number: usize) -> usize {
        JUMP_TABLE + 2 * JUMPS + number * (TLB_ENTRIES + 40)
    }

    pub const HOST: usize = column(0);
    pub(super) const OWNER: usize = column(1);
    pub(super) const END: usize = column(11);

    /// The page, if all of it can be accessed without a second thought.
    pub const fn tag(class: Class) -> usize {
        column(2 + class as usize)
    }

    /// The page, if it has a hole, and all the rest of it can.
    pub const fn holed_tag(class: Class) -> usize {
        column(5 + class as usize)
    }

    /// The hole's offset in the low half, and its length in the high half.
    pub const fn hole(class: Class) -> usize {
        column(8 + class as usize)
    }
}

/// So that the index is the low half of an address, shifted, and the TLB can cover 4 GiB.
pub const TLB_ENTRIES: usize = 1 << 20;
pub const JUMPS: usize = 1 << 18;
/// What the upper half of an address is multiplied by, when it takes part in the TLB's index.
pub const SPREAD: u64 = 0x9e377;
/// How many values a float may lie above a lower bound, with its exponent at the top of a word,
/// and be finite in both single and double precision.
pub const FLOAT_WINDOW: u64 = 0xfd << 56;

const CLASSES: [Class; 3] = [Class::Load, Class::Store, Class::Atomic];
/// Beside the page in an owner cell: the entry is in the list of those used, or of those writable.
const USED: u64 = 1;
const WRITABLE: u64 = 2;

pub fn tlb_index(address: u64, spread: bool) -> usize {
    let upper = if spread { (address >> 32).wrapping_mul(SPREAD) } else { 0 };
    (address / PAGE_SIZE).wrapping_add(upper) as usize % TLB_ENTRIES
}

/// An access that the TLB can serve. It must be used before the TLB next changes.
#[derive(Clone, Copy)]
pub struct Hit {
    host: usize,
    size: u8,
}

impl Hit {
    #[inline]
    pub fn read(self) -> u64 {
        let host = std::ptr::with_exposed_provenance::<u8>(self.host);
        // SAFETY: by the module's invariant the bytes are in a lent frame.
        unsafe {
            match self.size {
                1 => host.read().into(),
                2 => u16::from_le_bytes(*host.cast()).into(),
                4 => u32::from_le_bytes(*host.cast()).into(),
                _ => u64::from_le_bytes(*host.cast()),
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
                _ => *host.cast() = value.to_le_bytes(),
            }
        }
    }
}

pub struct Frame {
    /// Private, since those from the jump table on hold host addresses.
    cells: Box<[u64; cell::END]>,
    /// Whether the upper bits of an address take part in the TLB's index, which costs a little.
    spread: bool,
    used_entries: Vec<u32>,
    writable_entries: Vec<u32>,
    used_jumps: Vec<u32>,
}

impl Frame {
    pub const BYTES: u64 = size_of::<[u64; cell::END]>() as u64;

    /// Takes many megabytes of zeros, which the host provides only when they are touched.
    pub fn new(spread: bool) -> Self {
        let cells = vec![0; cell::END].try_into().expect("the lengths are equal");
        let (used_entries, writable_entries, used_jumps) = Default::default();
        let mut frame = Self { cells, spread, used_entries, writable_entries, used_jumps };
        frame.invalidate(0, &CLASSES);
        frame.unlink(0);
        frame
    }

    /// The cells that hold the guest's values: its registers, and the interpreter's temporaries.
    #[inline]
    pub fn values(&self) -> &[u64; cell::JUMP_TABLE] {
        self.cells.first_chunk().expect("the values come first")
    }

    #[inline]
    pub fn values_mut(&mut self) -> &mut [u64; cell::JUMP_TABLE] {
        self.cells.first_chunk_mut().expect("the values come first")
    }

    /// For compiled code, which alone uses the rest.
    pub fn base(&mut self) -> *mut u64 {
        self.cells.as_mut_ptr()
    }

    pub fn is_spread(&self) -> bool {
        self.spread
    }

    #[inline]
    fn under(&self, tags: usize, address: u64, size: u8) -> Option<Hit> {
        let index = tlb_index(address, self.spread);
        let offset = address.wrapping_sub(self.cells[tags + index]);
        let host = || (self.cells[cell::HOST + index] + offset) as usize;
        (offset <= PAGE_SIZE - u64::from(size)).then(|| Hit { host: host(), size })
    }

    /// For a page without a hole.
    #[inline]
    pub fn look_up(&self, address: u64, size: u8, class: Class) -> Option<Hit> {
        self.under(cell::tag(class), address, size)
    }

    /// For a page with a hole. Also says whether the access touches it.
    pub fn look_up_holed(&self, address: u64, size: u8, class: Class) -> Option<(Hit, bool)> {
        let hit = self.under(cell::holed_tag(class), address, size)?;
        let hole = self.cells[cell::hole(class) + tlb_index(address, self.spread)];
        let (start, length, offset) = (hole & 0xffff_ffff, hole >> 32, address % PAGE_SIZE);
        Some((hit, offset < start + length && start < offset + u64::from(size)))
    }

    /// Says whether another page was displaced.
    pub fn install(
        &mut self,
        page: u64,
        class: Class,
        host: NonNull<u8>,
        hole: Range<u64>,
    ) -> bool {
        let (index, host) =
            (tlb_index(page, self.spread), host.as_ptr().expose_provenance() as u64);
        let owner = self.cells[cell::OWNER + index];
        let displaces = owner != 0 && owner & !(USED | WRITABLE) != page;
        if owner == 0 {
            self.used_entries.push(index as u32);
        } else if displaces || self.cells[cell::HOST + index] != host {
            self.invalidate(index, &CLASSES);
        } else {
            self.invalidate(index, &[class]);
        }
        let writable = if class == Class::Load { owner & WRITABLE } else { WRITABLE };
        if writable != owner & WRITABLE {
            self.writable_entries.push(index as u32);
        }
        self.cells[cell::OWNER + index] = page | USED | writable;
        self.cells[cell::HOST + index] = host;
        if hole.is_empty() {
            self.cells[cell::tag(class) + index] = page;
        } else {
            self.cells[cell::holed_tag(class) + index] = page;
            self.cells[cell::hole(class) + index] = (hole.end - hole.start) << 32 | hole.start;
        }
        displaces
    }

    /// Leaves a page that belongs in another entry.
    fn invalidate(&mut self, index: usize, classes: &[Class]) {
        let elsewhere = if index == 0 { PAGE_SIZE } else { 0 };
        for &class in classes {
            for column in [cell::tag(class), cell::holed_tag(class)] {
                // Writing a zero again would make the host provide the memory.
                if self.cells[column + index] != elsewhere {
                    self.cells[column + index] = elsewhere;
                }
            }
        }
    }

    pub fn evict(&mut self, page: u64) {
        let index = tlb_index(page, self.spread);
        if self.cells[cell::OWNER + index] & !WRITABLE == page | USED {
            self.invalidate(index, &CLASSES);
        }
    }

    pub fn evict_writable(&mut self) {
        while let Some(index) = self.writable_entries.pop() {
            self.invalidate(index as usize, &[Class::Store, Class::Atomic]);
            self.cells[cell::OWNER + index as usize] &= !WRITABLE;
        }
    }

    pub fn evict_all(&mut self) {
        self.writable_entries.clear();
        while let Some(index) = self.used_entries.pop() {
            self.invalidate(index as usize, &CLASSES);
            self.cells[cell::OWNER + index as usize] = 0;
        }
    }

    fn jump_cell(pc: u64) -> usize {
        cell::JUMP_TABLE + 2 * ((pc / 2) as usize % JUMPS)
    }

    pub fn linked(&self, pc: u64) -> Option<u64> {
        let cell = Self::jump_cell(pc);
        (self.cells[cell] == pc).then(|| self.cells[cell + 1])
    }

    /// The code must be unlinked before it is freed.
    pub fn link(&mut self, pc: u64, code: u64) {
        let cell = Self::jump_cell(pc);
        self.cells[cell] = pc;
        if std::mem::replace(&mut self.cells[cell + 1], code) == 0 {
            self.used_jumps.push(cell as u32);
        }
    }

    pub fn unlink(&mut self, pc: u64) {
        self.vacate(Self::jump_cell(pc));
    }

    /// Leaves an address that belongs in another entry.
    fn vacate(&mut self, cell: usize) {
        self.cells[cell] = if cell == Self::jump_cell(0) { 2 } else { 0 };
    }

    pub fn unlink_all(&mut self) {
        while let Some(cell) = self.used_jumps.pop() {
            self.vacate(cell as usize);
            self.cells[cell as usize + 1] = 0;
        }
    }
}
