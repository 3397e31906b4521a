//! Page frames, cut from large slabs.
//!
//! A checkpoint copies every page that the guest dirties, so frames come and go in their thousands.
//! Slabs of huge pages spare the host a fault for each one. A slab is never unmapped: its frames
//! are reused. A host can take longer to provide a page than the guest takes to fill it, so once a
//! guest has shown an appetite, another thread has the next slabs ready.
//!
//! Invariant: each frame's address is either in the free list or owned by exactly one `Frame`.
#![allow(unsafe_code)]

use super::{PAGE_BYTES, spare_host_bytes};
use memmap2::MmapMut;
use std::alloc::{Layout, handle_alloc_error};
use std::ptr::NonNull;
use std::sync::mpsc::{Receiver, sync_channel};
use std::sync::{Mutex, PoisonError};

pub type Bytes = [u8; PAGE_BYTES];

/// Small programs fit in the first slab, and never pay for clearing a huge page.
const FIRST_SLAB: usize = 2 << 20;
const SLAB: usize = 32 << 20;
const SLABS_BEFORE_READYING: usize = 4;
/// The thread and its slabs take memory that a small host cannot spare.
const LEAST_FOR_READYING: u64 = 2 << 30;

struct Pool {
    free: Vec<usize>,
    slabs: usize,
    ready: Option<Receiver<MmapMut>>,
}

static POOL: Mutex<Pool> = Mutex::new(Pool { free: Vec::new(), slabs: 0, ready: None });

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
        self.slabs += 1;
        if self.slabs == SLABS_BEFORE_READYING && spare_host_bytes() >= LEAST_FOR_READYING {
            self.ready = ready_slabs();
        }
        let ready = self.ready.as_ref().and_then(|ready| ready.try_recv().ok());
        let size = if self.slabs == 1 { FIRST_SLAB } else { SLAB };
        let Some(mut slab) = ready.or_else(|| map_slab(size)) else {
            handle_alloc_error(Layout::new::<[u8; SLAB]>())
        };
        let start = slab.as_mut_ptr().expose_provenance();
        std::mem::forget(slab);
        self.free.extend((start..start + size).step_by(PAGE_BYTES).rev());
    }
}

fn map_slab(size: usize) -> Option<MmapMut> {
    let slab = MmapMut::map_anon(size).ok()?;
    #[cfg(target_os = "linux")]
    if size == SLAB {
        // Only advice: without huge pages the slab works as well, more slowly.
        slab.advise(memmap2::Advice::HugePage).ok();
    }
    Some(slab)
}

/// Keeps two slabs touched: one in the channel, and one waiting to go in.
fn ready_slabs() -> Option<Receiver<MmapMut>> {
    let (sender, receiver) = sync_channel(1);
    let work = move || {
        // Signals are for the thread that runs the guest.
        nix::sys::signal::SigSet::all().thread_block().expect("the set is valid");
        std::iter::from_fn(|| map_slab(SLAB)).try_for_each(|mut slab| {
            slab.iter_mut().step_by(PAGE_BYTES).for_each(|byte| *byte = 0);
            sender.send(slab)
        })
    };
    std::thread::Builder::new().name("slabs".into()).spawn(work).ok().map(|_| receiver)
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
