//! Host machine code: keeping it, patching it, and calling it.
//!
//! The arena is mapped twice, so that no address is both writable and executable. Invariant: it
//! holds only what [`super::block`] and [`super::thunks`] wrote, every jump in it and in the jump
//! table leads to the start of a block or a stub, and nothing is written while it runs.
#![allow(unsafe_code)]

use super::assembler::{Assembler, TICK};
use super::thunks::{HOLDS_ADDRESSES, Helpers, IS_SPAN, JUMPS, Thunks};
use crate::jit::frame::cell;
use crate::jit::memory::{Mmu, Reach};
use crate::jit::template::Class;
use memmap2::MmapMut;
use std::ptr::null_mut;
use strata_float::Operation;
use strata_machine::{Memory, PAGE_SIZE, spare_host_bytes};

/// Each tick can push 16 bytes. The rest is for the helpers, which may trace the model.
pub const MOST_FUEL: u64 = 1 << 18;
const STACK_BYTES: usize = 16 * MOST_FUEL as usize + (8 << 20);
const LEAST_ARENA: u64 = 16 << 20;
const LARGEST_ARENA: u64 = 384 << 20;

/// What the helpers work on.
pub struct Caller<'a> {
    pub mmu: &'a mut Mmu,
    pub memory: &'a mut Memory,
    pub operations: &'a [Operation],
    /// Compiled code comes back when the memory has copied this many pages.
    pub most_copied: u64,
}

/// What the System V convention returns in two registers.
#[repr(C)]
struct Pair(u64, u64);

unsafe extern "C" fn reach(caller: *mut Caller, request: u32, address: u64, class: usize) -> u64 {
    // SAFETY: compiled code passes on what `run` was lent, and nothing else uses that meanwhile.
    let Caller { mmu, memory, most_copied, .. } = unsafe { &mut *caller };
    let (evictions, size) = (mmu.evictions, (request % IS_SPAN) as u16);
    let Reach::Plain(hit) = mmu.reach(memory, address, size, Class::ALL[class]) else { return 0 };
    // A span may hold loads among its stores, of which a hole says nothing.
    let touches_hole = |mmu: &mut Mmu| {
        mmu.view().frame.look_up_closely(address, size, Class::ALL[class]).is_none_or(|it| it.1)
    };
    if request & IS_SPAN != 0 && touches_hole(mmu) {
        return 0;
    }
    let is_stale = request & HOLDS_ADDRESSES != 0 && mmu.evictions != evictions;
    if is_stale || memory.pages_copied() >= *most_copied { 0 } else { hit.host_address() }
}

unsafe extern "C" fn soft_float(caller: *mut Caller, number: usize, call: *const [u64; 4]) -> Pair {
    // SAFETY: as above, and `call` is in the frame.
    let (operations, call) = unsafe { (&(*caller).operations, *call) };
    let (flags, result) = operations[number].apply(call[0] as u8, &call[1..]);
    Pair(result, flags.into())
}

pub struct Native {
    writable: *mut u8,
    runnable: *mut u8,
    /// Of each. The first half is for what usually runs, and the second for the rest.
    size: usize,
    stack: MmapMut,
    jumps: Box<[[u64; 2]; JUMPS]>,
    pub thunks: Thunks,
    /// Where the thunks end.
    pub start: u32,
    /// Where the pages end that each half has been given.
    provided: [usize; 2],
}

// SAFETY: the mappings belong to the value, and are not tied to a thread.
unsafe impl Send for Native {}

fn host_is_suitable() -> bool {
    #[cfg(target_arch = "x86_64")]
    {
        use std::arch::is_x86_feature_detected as has;
        has!("avx2")
            && has!("bmi1")
            && has!("bmi2")
            && has!("fma")
            && has!("lzcnt")
            && has!("popcnt")
    }
    #[cfg(not(target_arch = "x86_64"))]
    false
}

impl Native {
    /// `None` on a host that is not x86-64-v3, or that forbids executable memory.
    pub fn new() -> Option<Self> {
        use libc::{
            MAP_ANONYMOUS, MAP_FAILED, MAP_NORESERVE, MAP_SHARED, PROT_EXEC, PROT_READ, PROT_WRITE,
        };
        let stack = host_is_suitable().then(|| MmapMut::map_anon(STACK_BYTES).ok()).flatten()?;
        let size =
            ((spare_host_bytes() / 32).clamp(LEAST_ARENA, LARGEST_ARENA) & !0xfffff) as usize;
        let jumps = vec![[0; 2]; JUMPS].try_into().expect("the lengths are equal");
        let (writable, runnable, thunks) = (null_mut(), null_mut(), Thunks::default());
        let mut native = Self {
            writable,
            runnable,
            size,
            stack,
            jumps,
            thunks,
            start: 0,
            provided: [0, size / 2],
        };
        let mapped = |address: *mut libc::c_void| (address != MAP_FAILED).then_some(address.cast());
        // SAFETY: these make new mappings and change only those. An old size of 0 asks for a second
        // view of the same pages.
        unsafe {
            let flags = MAP_SHARED | MAP_ANONYMOUS | MAP_NORESERVE;
            native.writable =
                mapped(libc::mmap(null_mut(), size, PROT_READ | PROT_WRITE, flags, -1, 0))?;
            native.runnable =
                mapped(libc::mremap(native.writable.cast(), 0, size, libc::MREMAP_MAYMOVE))?;
            (libc::mprotect(native.runnable.cast(), size, PROT_READ | PROT_EXEC) == 0)
                .then_some(())?;
        }
        Some(native)
    }

    /// Starts the arena afresh, for these pinned cells. Nothing that was in it may be run again.
    pub fn begin(&mut self, pinned: &[u16], pc: u16) {
        let helpers = Helpers {
            reach: reach as *const () as u64,
            soft_float: soft_float as *const () as u64,
        };
        let mut code = Assembler::default();
        self.thunks = Thunks::write(&mut code, pinned, pc, self.address(0), &helpers);
        self.write(0, &code.bytes);
        self.start = code.here().next_multiple_of(64);
        self.jumps = vec![[0; 2]; JUMPS].try_into().expect("the lengths are equal");
        self.forget_jump(0);
    }

    pub fn size(&self) -> u32 {
        self.size as u32
    }

    fn address(&self, place: u32) -> u64 {
        self.runnable.expose_provenance() as u64 + u64::from(place)
    }

    fn bytes(&mut self) -> &mut [u8] {
        // SAFETY: the mapping is `self`'s, and by the invariant the other view is not running.
        unsafe { std::slice::from_raw_parts_mut(self.writable, self.size) }
    }

    pub fn write(&mut self, place: u32, bytes: &[u8]) {
        let half = usize::from(place as usize >= self.size / 2);
        if place as usize + bytes.len() > self.provided[half] {
            self.provide(half);
        }
        self.bytes()[place as usize..][..bytes.len()].copy_from_slice(bytes);
    }

    #[cold]
    fn provide(&mut self, half: usize) {
        let start = self.provided[half];
        let length = (start - half * (self.size / 2)).clamp(16 << 10, 256 << 10);
        self.provided[half] += length;
        // SAFETY: it only has the pages made ahead of their use, and refuses a range that is not mapped.
        unsafe {
            libc::madvise(
                self.writable.wrapping_add(start).cast(),
                length,
                libc::MADV_POPULATE_WRITE,
            )
        };
    }

    /// Points the jump or call that ends at `end` somewhere else.
    pub fn redirect(&mut self, end: u32, destination: u32) {
        self.write(end - 4, &destination.wrapping_sub(end).to_le_bytes());
    }

    /// Puts back a jump that was left out.
    pub fn restore_jump(&mut self, end: u32) {
        self.write(end - 5, &[0xe9]);
    }

    pub fn negate_branch(&mut self, end: u32) {
        self.bytes()[end as usize - 5] ^= 1;
    }

    fn jump_index(pc: u64) -> usize {
        (pc / 2) as usize % JUMPS
    }

    #[inline]
    pub fn jump_to(&self, pc: u64) -> Option<u32> {
        let [known, code] = self.jumps[Self::jump_index(pc)];
        (known == pc).then(|| (code - self.address(0)) as u32)
    }

    pub fn note_jump(&mut self, pc: u64, entry: u32) {
        self.jumps[Self::jump_index(pc)] = [pc, self.address(entry)];
    }

    /// Leaves an address that belongs in another entry.
    pub fn forget_jump(&mut self, pc: u64) {
        let index = Self::jump_index(pc);
        self.jumps[index][0] = if index == 0 { 2 } else { 0 };
    }

    /// Runs a block in the present frame for at most `fuel` ticks. Gives the number of the exit that
    /// was taken, and the fuel that is left.
    #[inline]
    pub fn run(&mut self, entry: u32, fuel: u64, caller: &mut Caller) -> (u32, i64) {
        assert!(fuel <= MOST_FUEL);
        let fuel = fuel * TICK as u64 + u64::from(PAGE_SIZE.trailing_zeros());
        let frame = caller.mmu.view().frame.base();
        let enter =
            std::ptr::with_exposed_provenance::<u8>(self.address(self.thunks.enter) as usize);
        // SAFETY: the cells are in the frame. `enter` was written with this signature, and the
        // module's invariant covers `entry`. The helpers neither switch frames nor drop one.
        let Pair(exit, left) = unsafe {
            *frame.add(cell::CALLER) = std::ptr::from_mut(caller).expose_provenance() as u64;
            *frame.add(cell::JUMP_TABLE) = self.jumps.as_ptr().expose_provenance() as u64;
            let enter: unsafe extern "C" fn(*mut u64, u64, u64, *mut u8) -> Pair =
                std::mem::transmute(enter);
            enter(frame, fuel, self.address(entry), self.stack.as_mut_ptr_range().end)
        };
        (exit as u32, (left as i64).div_euclid(TICK.into()))
    }
}

impl Drop for Native {
    fn drop(&mut self) {
        for mapping in [self.writable, self.runnable].into_iter().filter(|it| !it.is_null()) {
            // SAFETY: the mapping is `self`'s, and nothing runs in it now.
            unsafe { libc::munmap(mapping.cast(), self.size) };
        }
    }
}
