//! Memory that strata shares with other processes of the host: a mapped file, or a System V segment.
//!
//! Invariant: `start..start + length` is mapped for as long as the value lives, and is touched only
//! by atomic accesses inside [`SharedMemory::guarded`], so that a page which the host cannot provide
//! is an error, and no crash.
#![allow(unsafe_code)]

use std::cell::Cell;
use std::fs::File;
use std::io;
use std::os::fd::AsRawFd;
use std::ptr::{null_mut, with_exposed_provenance_mut as pointer_to};
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicU8, AtomicU16, AtomicU32, AtomicU64, compiler_fence};
use std::sync::{Arc, OnceLock};
use strata_machine::{HostMemory, Update};

pub(crate) struct SharedMemory {
    start: usize,
    length: usize,
    is_writable: bool,
    /// None for a segment, whose pages are always there.
    file: Option<Arc<File>>,
}

thread_local! {
    /// The mapping that this thread is touching. A fault in it makes the length zero.
    static GUARDED: Cell<(usize, usize)> = const { Cell::new((0, 0)) };
}

static EARLIER_ACTION: OnceLock<libc::sigaction> = OnceLock::new();

/// Puts blank memory in place of a guarded mapping, so that the access can finish. Any other fault
/// comes again, to whatever handled it before.
extern "C" fn on_bus_error(_: i32, information: *mut libc::siginfo_t, _: *mut libc::c_void) {
    let (start, length) = GUARDED.get();
    // SAFETY: the host gives valid information, and what is replaced is a guarded mapping.
    unsafe {
        if (start..start + length).contains(&(*information).si_addr().addr()) {
            let flags =
                libc::MAP_PRIVATE | libc::MAP_ANONYMOUS | libc::MAP_FIXED | libc::MAP_NORESERVE;
            let rights = libc::PROT_READ | libc::PROT_WRITE;
            if libc::mmap(pointer_to(start), length, rights, flags, -1, 0) != libc::MAP_FAILED {
                return GUARDED.set((start, 0));
            }
        }
        if let Some(earlier) = EARLIER_ACTION.get() {
            libc::sigaction(libc::SIGBUS, earlier, null_mut());
        }
    }
}

fn catch_bus_errors() {
    // SAFETY: zeros are a `sigaction`, and the handler has the arguments that its flags say.
    EARLIER_ACTION.get_or_init(|| unsafe {
        let (mut action, mut earlier): (libc::sigaction, libc::sigaction) = std::mem::zeroed();
        action.sa_sigaction = on_bus_error as *const () as usize;
        action.sa_flags = libc::SA_SIGINFO | libc::SA_ONSTACK;
        libc::sigaction(libc::SIGBUS, &action, &mut earlier);
        earlier
    });
}

/// # Safety
/// `at` must be zero, or the start of a mapping of this length that the caller owns.
unsafe fn map(at: usize, length: usize, is_writable: bool, file: &File) -> io::Result<usize> {
    let rights = libc::PROT_READ | if is_writable { libc::PROT_WRITE } else { 0 };
    let flags = libc::MAP_SHARED | if at == 0 { 0 } else { libc::MAP_FIXED };
    // SAFETY: as the caller promises.
    mapped(unsafe { libc::mmap(pointer_to(at), length, rights, flags, file.as_raw_fd(), 0) })
}

fn mapped(start: *mut libc::c_void) -> io::Result<usize> {
    let is_mapped = start != libc::MAP_FAILED;
    is_mapped.then(|| start.expose_provenance()).ok_or_else(io::Error::last_os_error)
}

/// Evaluates `$work` with `$word` as the atomic of `$size` bytes at `$address`.
macro_rules! with_word {
    ($address:expr, $size:expr, |$word:ident| $work:expr) => {
        with_word!($address, $size, $word, $work; 1 AtomicU8, 2 AtomicU16, 4 AtomicU32; AtomicU64)
    };
    ($address:expr, $size:expr, $word:ident, $work:expr; $($bytes:literal $atomic:ty),*; $widest:ty) => {
        match $size {
            // SAFETY: the address is guarded and aligned, and the word is in the mapping.
            $($bytes => { let $word = unsafe { <$atomic>::from_ptr(pointer_to($address)) }; u64::from($work) })*
            // SAFETY: as above.
            _ => { let $word = unsafe { <$widest>::from_ptr(pointer_to($address)) }; $work }
        }
    };
}

/// The offset and size of each of the widest aligned words that make up an access.
fn words(address: usize, length: usize) -> impl Iterator<Item = (usize, usize)> {
    let word_at = move |done: usize| {
        let widest = length.checked_sub(done)?.checked_ilog2()?.min(3);
        Some((done, 1 << widest.min((address + done).trailing_zeros())))
    };
    std::iter::successors(word_at(0), move |(done, size)| word_at(done + size))
}

impl SharedMemory {
    /// The first `length` bytes of a file, which may be shorter.
    pub fn of_file(file: Arc<File>, length: u64, is_writable: bool) -> io::Result<Self> {
        catch_bus_errors();
        // SAFETY: the host chooses the place.
        let start = unsafe { map(0, length as usize, is_writable, &file)? };
        Ok(Self { start, length: length as usize, is_writable, file: Some(file) })
    }

    pub fn of_segment(id: i32, is_writable: bool) -> io::Result<Self> {
        // SAFETY: the host chooses the place, and fills one `shmid_ds`, which holds only numbers.
        unsafe {
            let mut status: libc::shmid_ds = std::mem::zeroed();
            let flags = if is_writable { 0 } else { libc::SHM_RDONLY };
            let start = mapped(libc::shmat(id, null_mut(), flags))?;
            libc::shmctl(id, libc::IPC_STAT, &mut status);
            let length = status.shm_segsz.next_multiple_of(strata_machine::PAGE_SIZE as usize);
            Ok(Self { start, length, is_writable, file: None })
        }
    }

    pub fn length(&self) -> u64 {
        self.length as u64
    }

    pub fn is_writable(&self) -> bool {
        self.is_writable
    }

    /// Gives `access` the address of the bytes, if they are in the mapping.
    #[inline]
    fn guarded<T>(&self, offset: u64, size: usize, access: impl FnOnce(usize) -> T) -> Option<T> {
        (offset as usize).checked_add(size).filter(|&end| end <= self.length)?;
        GUARDED.set((self.start, self.length));
        compiler_fence(SeqCst);
        let result = access(self.start + offset as usize);
        compiler_fence(SeqCst);
        if GUARDED.replace((0, 0)).1 != 0 {
            return Some(result);
        }
        // SAFETY: the range is this value's own.
        let restored =
            unsafe { map(self.start, self.length, self.is_writable, self.file.as_ref()?) };
        restored.expect("what has been mapped can be mapped again");
        None
    }

    /// Wakes processes of the host that wait on a futex. Gives how many.
    pub fn wake(&self, offset: u64, count: u32, bits: u32) -> u64 {
        let (operation, count) = (libc::FUTEX_WAKE_BITSET, count.min(i32::MAX as u32));
        // SAFETY: the call touches no memory.
        let wake =
            |at: usize| unsafe { libc::syscall(libc::SYS_futex, at, operation, count, 0, 0, bits) };
        self.guarded(offset, 4, wake).map_or(0, |woken| woken.max(0) as u64)
    }
}

impl HostMemory for SharedMemory {
    fn read(&self, offset: u64, bytes: &mut [u8]) -> Option<()> {
        self.guarded(offset, bytes.len(), |address| {
            for (at, size) in words(address, bytes.len()) {
                let value = with_word!(address + at, size, |word| word.load(SeqCst));
                bytes[at..at + size].copy_from_slice(&value.to_le_bytes()[..size]);
            }
        })
    }

    fn write(&self, offset: u64, bytes: &[u8]) -> Option<()> {
        self.is_writable.then_some(())?;
        self.guarded(offset, bytes.len(), |address| {
            for (at, size) in words(address, bytes.len()) {
                let mut value = [0; 8];
                value[..size].copy_from_slice(&bytes[at..at + size]);
                let value = u64::from_le_bytes(value);
                with_word!(address + at, size, |word| word.swap(value as _, SeqCst));
            }
        })
    }

    fn update(&self, offset: u64, size: u32, update: Update) -> Option<u64> {
        let is_word = matches!(size, 1 | 2 | 4 | 8) && offset.is_multiple_of(size.into());
        (self.is_writable && is_word).then_some(())?;
        self.guarded(offset, size as usize, |address| {
            with_word!(address, size, |word| match update {
                Update::Add(amount) => word.fetch_add(amount as _, SeqCst),
                Update::Swap(new) => word.swap(new as _, SeqCst),
                Update::Replace { expected, new } => word
                    .compare_exchange(expected as _, new as _, SeqCst, SeqCst)
                    .unwrap_or_else(|found| found),
            })
        })
    }
}

impl Drop for SharedMemory {
    fn drop(&mut self) {
        // SAFETY: nothing refers to the mapping any more. This also detaches a segment.
        unsafe { libc::munmap(pointer_to(self.start), self.length) };
    }
}
