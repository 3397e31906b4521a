//! Tunes the C library's allocator for a process that makes large buffers and soon drops them.
//!
//! Invariant: this runs before any other thread exists.
#![allow(unsafe_code)]

/// Freed memory is used again, not given back: the host takes microseconds over each fresh page.
pub fn keep_freed_memory() {
    #[cfg(target_env = "gnu")]
    for (setting, bytes) in [
        (libc::M_MMAP_THRESHOLD, 16 << 20),
        (libc::M_TRIM_THRESHOLD, 32 << 20),
        (libc::M_TOP_PAD, 1 << 20),
    ] {
        // SAFETY: it takes two numbers, and by the invariant nothing allocates meanwhile.
        unsafe { libc::mallopt(setting, bytes) };
    }
}
