//! Tunes the C library's allocator for a process that makes large buffers and soon drops them.
//!
//! Nothing here changes what any memory holds.
#![allow(unsafe_code)]

/// A larger block is mapped apart, and given back when it is freed.
const LARGEST_KEPT: usize = 24 << 20;

/// Freed memory is used again, not given back: the host takes microseconds over each fresh page.
/// It must be called before any other thread exists.
pub fn keep_freed_memory() {
    #[cfg(target_env = "gnu")]
    for (setting, bytes) in [
        (libc::M_MMAP_THRESHOLD, LARGEST_KEPT as i32),
        (libc::M_TRIM_THRESHOLD, 2 * LARGEST_KEPT as i32),
        (libc::M_TOP_PAD, 1 << 20),
    ] {
        // SAFETY: it takes two numbers, and nothing allocates meanwhile.
        unsafe { libc::mallopt(setting, bytes) };
    }
}

/// Asks for huge pages under what this thread will allocate next, which spares it thousands of faults.
pub fn prefer_huge_pages() {
    const PAGE: usize = 4096;
    let mut block = Vec::<u8>::new();
    if block.try_reserve_exact(LARGEST_KEPT - PAGE).is_ok() {
        let start = block.as_mut_ptr().map_addr(|address| address.next_multiple_of(PAGE));
        // SAFETY: the range is within the block, and the advice is only about the size of its pages.
        unsafe { libc::madvise(start.cast(), LARGEST_KEPT - 2 * PAGE, libc::MADV_HUGEPAGE) };
    }
}
