//! The few host calls that the standard library lacks.
//!
//! Each passes the C library only pointers to locals that outlive the call, and borrowed descriptors.

#![allow(unsafe_code)]

use std::ffi::CString;
use std::io;
use std::os::fd::{AsRawFd, BorrowedFd};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::time::Duration;

/// Whether reading, or else writing, would go ahead at once. It waits at most `patience`.
pub(crate) fn is_ready(file: BorrowedFd, writing: bool, patience: Duration) -> bool {
    let mut request = libc::pollfd {
        fd: file.as_raw_fd(),
        events: if writing { libc::POLLOUT } else { libc::POLLIN },
        revents: 0,
    };
    // SAFETY: `request` is one valid `pollfd`.
    unsafe { libc::poll(&mut request, 1, patience.as_millis() as libc::c_int) > 0 }
}

pub(crate) fn check_access(path: &Path, mode: i32) -> io::Result<()> {
    let path = CString::new(path.as_os_str().as_bytes())?;
    // SAFETY: `path` is a C string.
    succeeded(unsafe { libc::access(path.as_ptr(), mode) })
}

/// Sets the times of access and modification, each in seconds and nanoseconds, or else to now.
pub(crate) fn set_times(path: &Path, times: Option<[(i64, i64); 2]>, flags: i32) -> io::Result<()> {
    let path = CString::new(path.as_os_str().as_bytes())?;
    let times = times.unwrap_or([(0, libc::UTIME_NOW); 2]);
    let times = times.map(|(tv_sec, tv_nsec)| libc::timespec { tv_sec, tv_nsec });
    // SAFETY: `path` is a C string, and `times` has the two entries that are read.
    succeeded(unsafe { libc::utimensat(libc::AT_FDCWD, path.as_ptr(), times.as_ptr(), flags) })
}

/// The words of RV64's `struct statfs`, without the identifier and the mount flags.
pub(crate) fn file_system(path: &Path) -> io::Result<[u64; 15]> {
    let path = CString::new(path.as_os_str().as_bytes())?;
    // SAFETY: a `statfs` holds only integers, so zeros are one.
    let mut about: libc::statfs = unsafe { std::mem::zeroed() };
    // SAFETY: `path` is a C string, and the call writes one `statfs`.
    succeeded(unsafe { libc::statfs(path.as_ptr(), &mut about) })?;
    let mut words = [0; 15];
    words[..2].copy_from_slice(&[about.f_type as u64, about.f_bsize as u64]);
    let counts = [about.f_blocks, about.f_bfree, about.f_bavail, about.f_files, about.f_ffree];
    words[2..7].copy_from_slice(&counts);
    words[8..10].copy_from_slice(&[about.f_namelen as u64, about.f_frsize as u64]);
    Ok(words)
}

fn succeeded(status: libc::c_int) -> io::Result<()> {
    if status == 0 { Ok(()) } else { Err(io::Error::last_os_error()) }
}

pub(crate) fn user_and_group() -> (u32, u32) {
    // SAFETY: neither call takes an argument or can fail.
    unsafe { (libc::getuid(), libc::getgid()) }
}

/// The rows and columns of a terminal.
pub(crate) fn window_size(file: BorrowedFd) -> Option<(u16, u16)> {
    let mut size = libc::winsize { ws_row: 0, ws_col: 0, ws_xpixel: 0, ws_ypixel: 0 };
    // SAFETY: this request writes one `winsize`.
    let status = unsafe { libc::ioctl(file.as_raw_fd(), libc::TIOCGWINSZ, &mut size) };
    (status == 0).then_some((size.ws_row, size.ws_col))
}
