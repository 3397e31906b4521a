//! Page frames, cut from large slabs.
//!
//! A checkpoint copies every page that the guest dirties, so frames come and go in their thousands.
//! Slabs of huge pages spare the host a fault for each one. A slab is never unmapped: its frames
//! are reused.
//!
//! Invariant: each frame's address is either in the free list or owned by exactly one `Frame`.
#![allow(unsafe_code)]

use super::PAGE_BYTES;
use memmap2::MmapMut;
use std::alloc::{Layout, handle_alloc_error};
use std::ptr::NonNull;
use std::sync::{Mutex, PoisonError};

pub type Bytes = [u8; PAGE_BYTES];

/// Small programs fit in the first slab, and never pay for clearing a huge page.
const FIRST_SLAB: usize = 2 << 20;
const SLAB: usize = 32 << 20;

struct Pool {
    free: Vec<usize>,
    next_slab: usize,
}

static POOL: Mutex<Pool> = Mutex::new(Pool { free: Vec::new(), next_slab: FIRST_SLAB });

impl Pool {
    fn take(&mut self) -> usize {
        loop {
            if let Some(address) = self.free.pop() {
                return address;
            }
            self.grow();
        }
    }

    fn grow(&mut self) {
        let size = std::mem::replace(&mut self.next_slab, SLAB);
        let Ok(mut slab) = MmapMut::map_anon(size) else {
            handle_alloc_error(Layout::new::<[u8; SLAB]>())
        };
        #[cfg(target_os = "linux")]
        if size == SLAB {
            // Only advice: without huge pages the slab works as well, more slowly.
            slab.advise(memmap2::Advice::HugePage).ok();
        }
        let start = slab.as_mut_ptr().expose_provenance();
        std::mem::forget(slab);
        self.free.extend((start..start + size).step_by(PAGE_BYTES).rev());
    }
}

pub struct Frame(usize);

impl Frame {
    pub fn holding(bytes: &Bytes) -> Self {
        let mut frame = Self(POOL.lock().unwrap_or_else(PoisonError::into_inner).take());
        frame.bytes_mut().copy_from_slice(bytes);
        frame
    }

    pub fn pointer(&self) -> NonNull<u8> {
        NonNull::new(std::ptr::with_exposed_provenance_mut(self.0)).expect("a slab is not at null")
    }

    pub fn bytes(&self) -> &Bytes {
        // SAFETY: the frame is mapped, initialised and owned by `self`.
        unsafe { self.pointer().cast().as_ref() }
    }

    pub fn bytes_mut(&mut self) -> &mut Bytes {
        // SAFETY: as above, and `self` is borrowed exclusively.
        unsafe { self.pointer().cast().as_mut() }
    }
}

impl Clone for Frame {
    fn clone(&self) -> Self {
        Self::holding(self.bytes())
    }
}

impl Drop for Frame {
    fn drop(&mut self) {
        POOL.lock().unwrap_or_else(PoisonError::into_inner).free.push(self.0);
    }
}
