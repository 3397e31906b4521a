//! The one array that compiled code works in: registers, the table of compiled entry points, and
//! the software TLB.
//!
//! A guest reaches host memory only by adding a TLB entry's addend to an address that equals the
//! entry's tag once the page offset, but for the bits that would misalign the access, is masked off.
//! Such an access lies within one page.
//!
//! Invariant: a valid entry's addend leads to a frame that the guest's memory lent for that class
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
    pub const MOST_REGISTERS: usize = 1024;
    pub const PC: usize = MOST_REGISTERS;
    pub const EXIT: usize = PC + 1;
    /// The head of the region that left.
    pub const EXIT_FROM: usize = PC + 2;
    /// [`super::FLOAT_WINDOW`] while the inexact flag is set, else 0.
    pub const WINDOW: usize = PC + 3;
    /// The rounding mode and three operands going in; the flags and result coming out.
    pub const FLOAT_CALL: usize = PC + 8;
    /// Pairs of a guest address and the code for it.
    pub const JUMP_TABLE: usize = PC + 16;

    /// The TLB is a set of columns, staggered so that one entry's fields do not share a cache set.
    const fn column(number: usize) -> usize {
        JUMP_TABLE + 2 * JUMPS + number * (TLB_ENTRIES + 40)
    }

    pub const ADDEND: usize = column(0);
    pub(super) const OWNER: usize = column(1);
    pub(super) const END: usize = column(14);

    /// The page, if all of it can be accessed without a second thought.
    pub const fn tag(class: Class) -> usize {
        column(2 + 4 * class as usize)
    }

    /// The page, if all of it but its hole can.
    pub const fn loose_tag(class: Class) -> usize {
        column(3 + 4 * class as usize)
    }

    pub const fn hole_start(class: Class) -> usize {
        column(4 + 4 * class as usize)
    }

    pub const fn hole_length(class: Class) -> usize {
        column(5 + 4 * class as usize)
    }
}

pub const TLB_ENTRIES: usize = 1 << 16;
pub const JUMPS: usize = 1 << 14;
/// What the upper bits of a page number are multiplied by, when they take part in the TLB's index.
pub const SPREAD: u64 = 0x9e37;
/// How many values a float may lie above a lower bound, with its exponent at the top of a word,
/// and be finite in both single and double precision.
pub const FLOAT_WINDOW: u64 = 0xfd << 56;

const CLASSES: [Class; 3] = [Class::Load, Class::Store, Class::Atomic];
/// No masked address has this bit. Zero serves as well, except in the entry for page 0.
const NO_PAGE: u64 = PAGE_SIZE / 2;
/// Beside the page in an owner cell, so that only an entry that was never used is zero.
const USED: u64 = 1;

pub fn tag_mask(size: u8) -> u64 {
    !(PAGE_SIZE - 1) | (u64::from(size) - 1)
}

pub fn tlb_index(address: u64, spread: bool) -> usize {
    let page = address / PAGE_SIZE;
    let upper = if spread { (page / TLB_ENTRIES as u64).wrapping_mul(SPREAD) } else { 0 };
    page.wrapping_add(upper) as usize % TLB_ENTRIES
}

/// An access that the TLB can serve. It must be used before the TLB next changes.
#[derive(Clone, Copy)]
pub struct Hit {
    host: usize,
    size: u8,
    pub page_has_hole: bool,
    pub in_hole: bool,
}

impl Hit {
    #[inline]
    pub fn read(self) -> u64 {
        let host = std::ptr::with_exposed_provenance::<u8>(self.host);
        // SAFETY: by the module's invariant the bytes are in a lent frame, and they are aligned.
        unsafe {
            match self.size {
                1 => host.read().into(),
                2 => u16::from_le(host.cast::<u16>().read()).into(),
                4 => u32::from_le(host.cast::<u32>().read()).into(),
                _ => u64::from_le(host.cast::<u64>().read_unaligned()),
            }
        }
    }

    /// Only for a hit in a class that writes.
    #[inline]
    pub fn write(self, value: u64) {
        let host = std::ptr::with_exposed_provenance_mut::<u8>(self.host);
        // SAFETY: as for reading, and the frame was lent for writing.
        unsafe { host.copy_from_nonoverlapping(value.to_le_bytes().as_ptr(), self.size.into()) }
    }
}

pub struct Frame {
    pub cells: Box<[u64]>,
    /// Whether the upper bits of an address take part in the TLB's index, which costs a little.
    spread: bool,
    used_entries: Vec<u32>,
    used_jumps: Vec<u32>,
}

impl Frame {
    /// Takes megabytes of zeros, which the host provides only when they are touched.
    pub fn new(spread: bool) -> Self {
        let cells = vec![0; cell::END].into_boxed_slice();
        let mut frame = Self { cells, spread, used_entries: Vec::new(), used_jumps: Vec::new() };
        frame.invalidate(0, &CLASSES);
        frame.unlink(0);
        frame
    }

    pub fn is_spread(&self) -> bool {
        self.spread
    }

    #[inline]
    pub fn look_up(&self, address: u64, size: u8, class: Class) -> Option<Hit> {
        let index = tlb_index(address, self.spread);
        let field = |column: usize| self.cells[column + index];
        let page = address & tag_mask(size);
        let page_has_hole = field(cell::tag(class)) != page;
        if page_has_hole && field(cell::loose_tag(class)) != page {
            return None;
        }
        let in_hole = page_has_hole
            && address.wrapping_sub(field(cell::hole_start(class)))
                < field(cell::hole_length(class));
        let host = address.wrapping_add(field(cell::ADDEND)) as usize;
        Some(Hit { host, size, page_has_hole, in_hole })
    }

    /// The hole is in offsets, which are multiples of 8. Says whether another page was displaced.
    pub fn install(
        &mut self,
        page: u64,
        class: Class,
        host: NonNull<u8>,
        hole: Range<u64>,
    ) -> bool {
        let index = tlb_index(page, self.spread);
        let addend = (host.as_ptr().expose_provenance() as u64).wrapping_sub(page);
        let owner = std::mem::replace(&mut self.cells[cell::OWNER + index], page | USED);
        if owner == 0 {
            self.used_entries.push(index as u32);
        } else if owner != page | USED || self.cells[cell::ADDEND + index] != addend {
            self.invalidate(index, &CLASSES);
        }
        self.cells[cell::ADDEND + index] = addend;
        self.cells[cell::tag(class) + index] = if hole.is_empty() { page } else { NO_PAGE };
        self.cells[cell::loose_tag(class) + index] = page;
        self.cells[cell::hole_start(class) + index] = page + hole.start;
        self.cells[cell::hole_length(class) + index] = hole.end.saturating_sub(hole.start);
        owner != 0 && owner != page | USED
    }

    fn invalidate(&mut self, index: usize, classes: &[Class]) {
        for column in classes.iter().flat_map(|&class| [cell::tag(class), cell::loose_tag(class)]) {
            let tag = &mut self.cells[column + index];
            // Writing a zero again would make the host provide the page.
            if *tag != 0 || index == 0 {
                *tag = NO_PAGE;
            }
        }
    }

    pub fn evict(&mut self, page: u64) {
        let index = tlb_index(page, self.spread);
        if self.cells[cell::OWNER + index] == page | USED {
            self.invalidate(index, &CLASSES);
        }
    }

    pub fn evict_writable(&mut self) {
        for position in 0..self.used_entries.len() {
            self.invalidate(self.used_entries[position] as usize, &[Class::Store, Class::Atomic]);
        }
    }

    pub fn evict_all(&mut self) {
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
