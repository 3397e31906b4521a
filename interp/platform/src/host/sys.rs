//! The host's system calls, with Rust's types in place of pointers.
//!
//! Invariant: each declaration below has the arguments of its call in order, where a slice stands
//! for a pointer and its length, and an array is at least as long as the structure that the call
//! reads or writes. So the host touches no memory but what it is lent for the call.
#![allow(unsafe_code)]

use std::ffi::{CStr, CString};
use std::fs::File;
use std::io;
use std::os::fd::{AsRawFd, FromRawFd};

pub(crate) use libc::{epoll_event, pollfd};

/// Room for any structure that an `ioctl` in [`terminal_control`], or a `statx`, fills.
pub(crate) type Record = [u8; 256];

/// The address of a socket.
pub(crate) struct SocketAddress {
    bytes: [u8; 128],
    length: u32,
}

impl SocketAddress {
    pub fn room() -> Self {
        Self { bytes: [0; 128], length: 128 }
    }

    pub fn bytes(&self) -> &[u8] {
        &self.bytes[..self.bytes.len().min(self.length as usize)]
    }
}

#[derive(Default)]
struct Words {
    words: [usize; 6],
    count: usize,
}

impl Words {
    fn push(&mut self, word: usize) {
        self.words[self.count] = word;
        self.count += 1;
    }
}

trait Argument {
    fn pass(self, words: &mut Words);
}

macro_rules! arguments {
    ($($([$($generic:tt)*])? for $type:ty: |$value:ident| $($word:expr),+;)*) => {$(
        impl $(<$($generic)*>)? Argument for $type {
            fn pass(self, words: &mut Words) {
                let $value = self;
                $(words.push($word as usize);)+
            }
        }
    )*};
}

/// Stands where a call takes a pointer that is not wanted.
pub(crate) struct Null;

/// A System V message: eight bytes for its kind, and then its text.
struct Letter<'a>(&'a mut [u8]);

/// Room for the values of the largest set of semaphores.
const ALL_VALUES: usize = 2 << 16;

arguments! {
    for Letter<'_>: |letter| letter.0.as_mut_ptr(), letter.0[8..].len();
    for u64: |number| number;
    for i64: |number| number;
    for i32: |number| number;
    for Null: |_null| 0;
    for &File: |file| file.as_raw_fd();
    for Option<&File>: |folder| folder.map_or(libc::AT_FDCWD, File::as_raw_fd);
    for &CStr: |text| text.as_ptr();
    for &[u8]: |bytes| if bytes.is_empty() { 0 } else { bytes.as_ptr() as usize }, bytes.len();
    [T] for &mut [T]: |items| items.as_mut_ptr(), items.len();
    [T, const N: usize] for &[T; N]: |fields| fields.as_ptr();
    [T, const N: usize] for &mut [T; N]: |fields| fields.as_mut_ptr();
    [T, const N: usize] for Option<&[T; N]>: |fields| fields.map_or(0, |it| it.as_ptr() as usize);
    for &epoll_event: |event| std::ptr::from_ref(event);
    for &mut SocketAddress: |address| address.bytes.as_mut_ptr(), &raw mut address.length;
}

trait Returned {
    /// # Safety
    /// The number must be what a call that is declared to return `Self` has just returned.
    unsafe fn from_word(word: libc::c_long) -> Self;
}

impl Returned for u64 {
    unsafe fn from_word(word: libc::c_long) -> Self {
        word as u64
    }
}

impl Returned for File {
    unsafe fn from_word(word: libc::c_long) -> Self {
        // SAFETY: the call has just made the descriptor, so nothing else owns it.
        unsafe { Self::from_raw_fd(word as i32) }
    }
}

/// # Safety
/// The words must be valid arguments of the call.
unsafe fn call(number: libc::c_long, Words { words, .. }: Words) -> io::Result<libc::c_long> {
    let [a, b, c, d, e, f] = words;
    // SAFETY: as the caller promises.
    let result = unsafe { libc::syscall(number, a, b, c, d, e, f) };
    if result == -1 { Err(io::Error::last_os_error()) } else { Ok(result) }
}

macro_rules! calls {
    ($($visibility:vis $name:ident = $number:ident($($argument:ident: $type:ty),*) -> $result:ty;)*) => {$(
        $visibility fn $name($($argument: $type),*) -> io::Result<$result> {
            #[allow(unused_mut)]
            let mut words = Words::default();
            $($argument.pass(&mut words);)*
            // SAFETY: by the module's invariant.
            unsafe { call(libc::$number, words).map(|word| <$result>::from_word(word)) }
        }
    )*};
}

/// A folder, or none for an absolute path.
type At<'a> = Option<&'a File>;

calls! {
    pub openat = SYS_openat(at: At, path: &CStr, flags: i32, mode: u64) -> File;
    pub statx = SYS_statx(at: At, path: &CStr, flags: u64, mask: u64, status: &mut Record) -> u64;
    pub fstatfs = SYS_fstatfs(file: &File, status: &mut [u64; 15]) -> u64;
    pub faccessat2 = SYS_faccessat2(at: At, path: &CStr, mode: u64, flags: u64) -> u64;
    pub readlinkat = SYS_readlinkat(at: At, path: &CStr, target: &mut [u8]) -> u64;
    pub mkdirat = SYS_mkdirat(at: At, path: &CStr, mode: u64) -> u64;
    pub mknodat = SYS_mknodat(at: At, path: &CStr, mode: u64, device: u64) -> u64;
    pub unlinkat = SYS_unlinkat(at: At, path: &CStr, flags: u64) -> u64;
    pub symlinkat = SYS_symlinkat(target: &CStr, at: At, path: &CStr) -> u64;
    pub linkat = SYS_linkat(from: At, old: &CStr, to: At, new: &CStr, flags: u64) -> u64;
    pub renameat2 = SYS_renameat2(from: At, old: &CStr, to: At, new: &CStr, flags: u64) -> u64;
    pub fchmodat = SYS_fchmodat(at: At, path: &CStr, mode: u64) -> u64;
    pub fchownat = SYS_fchownat(at: At, path: &CStr, user: u64, group: u64, flags: u64) -> u64;
    pub utimensat = SYS_utimensat(at: At, path: &CStr, times: Option<&[i64; 4]>, flags: u64) -> u64;
    pub truncate = SYS_truncate(path: &CStr, length: i64) -> u64;
    pub getxattr = SYS_getxattr(path: &CStr, name: &CStr, value: &mut [u8]) -> u64;
    pub lgetxattr = SYS_lgetxattr(path: &CStr, name: &CStr, value: &mut [u8]) -> u64;
    pub setxattr = SYS_setxattr(path: &CStr, name: &CStr, value: &[u8], flags: u64) -> u64;
    pub lsetxattr = SYS_lsetxattr(path: &CStr, name: &CStr, value: &[u8], flags: u64) -> u64;
    pub listxattr = SYS_listxattr(path: &CStr, names: &mut [u8]) -> u64;
    pub llistxattr = SYS_llistxattr(path: &CStr, names: &mut [u8]) -> u64;
    pub removexattr = SYS_removexattr(path: &CStr, name: &CStr) -> u64;
    pub lremovexattr = SYS_lremovexattr(path: &CStr, name: &CStr) -> u64;
    pub umask = SYS_umask(mask: u64) -> u64;

    pub read = SYS_read(file: &File, bytes: &mut [u8]) -> u64;
    pub write = SYS_write(file: &File, bytes: &[u8]) -> u64;
    pub pread = SYS_pread64(file: &File, bytes: &mut [u8], offset: i64) -> u64;
    pub pwrite = SYS_pwrite64(file: &File, bytes: &[u8], offset: i64) -> u64;
    pub lseek = SYS_lseek(file: &File, distance: i64, whence: u64) -> u64;
    pub getdents = SYS_getdents64(file: &File, entries: &mut [u8]) -> u64;
    pub ftruncate = SYS_ftruncate(file: &File, length: i64) -> u64;
    pub fallocate = SYS_fallocate(file: &File, mode: u64, offset: i64, length: i64) -> u64;
    pub fsync = SYS_fsync(file: &File) -> u64;
    pub fdatasync = SYS_fdatasync(file: &File) -> u64;
    pub syncfs = SYS_syncfs(file: &File) -> u64;
    pub sync = SYS_sync() -> u64;
    pub flock = SYS_flock(file: &File, operation: u64) -> u64;
    pub tee = SYS_tee(from: &File, to: &File, length: u64, flags: u64) -> u64;
    pub memfd_create = SYS_memfd_create(name: &CStr, flags: u64) -> File;
    pub eventfd = SYS_eventfd2(count: u64, flags: u64) -> File;
    pub timerfd_create = SYS_timerfd_create(clock: i32, flags: u64) -> File;
    pub timerfd_settime = SYS_timerfd_settime(file: &File, flags: u64, new: &[u64; 4], old: &mut [u64; 4]) -> u64;
    pub timerfd_gettime = SYS_timerfd_gettime(file: &File, left: &mut [u64; 4]) -> u64;
    pub inotify_init = SYS_inotify_init1(flags: u64) -> File;
    pub inotify_add_watch = SYS_inotify_add_watch(file: &File, path: &CStr, mask: u64) -> u64;
    pub inotify_rm_watch = SYS_inotify_rm_watch(file: &File, watch: i32) -> u64;
    pub epoll_create = SYS_epoll_create1(flags: u64) -> File;
    pub epoll_ctl = SYS_epoll_ctl(epoll: &File, operation: i32, file: &File, event: &epoll_event) -> u64;
    pub epoll_wait = SYS_epoll_pwait(epoll: &File, events: &mut [epoll_event], milliseconds: i32, mask: Null) -> u64;
    pub ppoll = SYS_ppoll(requests: &mut [pollfd], timeout: &mut [u64; 2], mask: Null) -> u64;

    pub socket = SYS_socket(domain: u64, kind: u64, protocol: u64) -> File;
    pub bind = SYS_bind(socket: &File, address: &[u8]) -> u64;
    pub listen = SYS_listen(socket: &File, backlog: u64) -> u64;
    pub accept = SYS_accept4(socket: &File, peer: &mut SocketAddress, flags: u64) -> File;
    pub connect = SYS_connect(socket: &File, address: &[u8]) -> u64;
    pub getsockname = SYS_getsockname(socket: &File, address: &mut SocketAddress) -> u64;
    pub getpeername = SYS_getpeername(socket: &File, address: &mut SocketAddress) -> u64;
    pub shutdown = SYS_shutdown(socket: &File, how: u64) -> u64;

    pub getrandom = SYS_getrandom(bytes: &mut [u8], flags: u64) -> u64;
    pub sysinfo = SYS_sysinfo(information: &mut [u64; 16]) -> u64;
    pub prlimit = SYS_prlimit64(process: i32, resource: u64, new: Option<&[u64; 2]>, old: &mut [u64; 2]) -> u64;
    pub getuid = SYS_getuid() -> u64;
    pub getgid = SYS_getgid() -> u64;
    pub getppid = SYS_getppid() -> u64;
    pub getpgid = SYS_getpgid(process: i32) -> u64;
    pub getsid = SYS_getsid(process: i32) -> u64;
    pub kill = SYS_kill(process: i32, signal: u64) -> u64;
    pub pidfd_open = SYS_pidfd_open(process: i32, flags: u64) -> File;
    pub wait4 = SYS_wait4(process: i32, status: &mut [i32; 1], options: i32, usage: Null) -> u64;

    pub shmget = SYS_shmget(key: i32, size: u64, flags: i32) -> u64;
    pub semget = SYS_semget(key: i32, count: i32, flags: i32) -> u64;
    pub msgget = SYS_msgget(key: i32, flags: i32) -> u64;
    pub semop = SYS_semop(id: i32, operations: &mut [[u16; 3]]) -> u64;

    // These are sound only for some arguments, which the functions below check.
    fcntl_number = SYS_fcntl(file: i32, command: i32, argument: u64) -> u64;
    fcntl_copy = SYS_fcntl(file: i32, command: i32, lowest: i32) -> File;
    fcntl_record = SYS_fcntl(file: &File, command: i32, record: &mut [u8; 32]) -> u64;
    ioctl = SYS_ioctl(file: &File, request: u64, record: &mut Record) -> u64;
    ioctl_number = SYS_ioctl(file: &File, request: u64, number: u64) -> u64;
    dup3 = SYS_dup3(file: &File, onto: i32, flags: u64) -> u64;
    pipe2 = SYS_pipe2(ends: &mut [i32; 2], flags: u64) -> u64;
    socketpair = SYS_socketpair(domain: u64, kind: u64, protocol: u64, ends: &mut [i32; 2]) -> u64;
    raw_setsockopt = SYS_setsockopt(socket: &File, level: i32, option: i32, value: &[u8]) -> u64;
    raw_getsockopt = SYS_getsockopt(socket: &File, level: i32, option: i32, value: &mut Record, length: &mut [u32; 1]) -> u64;
    msgsnd = SYS_msgsnd(id: i32, letter: Letter, flags: i32) -> u64;
    msgrcv = SYS_msgrcv(id: i32, letter: Letter, kind: i64, flags: i32) -> u64;
    shmctl = SYS_shmctl(id: i32, command: i32, record: &mut Record) -> u64;
    msgctl = SYS_msgctl(id: i32, command: i32, record: &mut Record) -> u64;
    semctl = SYS_semctl(id: i32, number: i32, command: i32, record: &mut Record) -> u64;
    semctl_number = SYS_semctl(id: i32, number: i32, command: i32, value: i32) -> u64;
    semctl_all = SYS_semctl(id: i32, number: i32, command: i32, values: &mut [u8; ALL_VALUES]) -> u64;
    getgroups = SYS_getgroups(count: u64, groups: &mut [u32; 1024]) -> u64;
}

fn unsupported<T>(errno: i32) -> io::Result<T> {
    Err(io::Error::from_raw_os_error(errno))
}

/// An `fcntl` whose argument is a number, and which makes no descriptor.
pub(crate) fn fcntl(file: &File, command: i32, argument: u64) -> io::Result<u64> {
    use libc::{F_ADD_SEALS, F_GET_SEALS, F_GETFL, F_GETPIPE_SZ, F_SETFL, F_SETPIPE_SZ};
    match command {
        F_GETFL | F_SETFL | F_GETPIPE_SZ | F_SETPIPE_SZ | F_ADD_SEALS | F_GET_SEALS => {
            fcntl_number(file.as_raw_fd(), command, argument)
        }
        _ => unsupported(libc::EINVAL),
    }
}

/// Whether anyone has the file open for writing, in which case the host refuses a lease on it. Only
/// its owner may ask.
pub(crate) fn has_writer(file: &File) -> io::Result<bool> {
    const F_SETSIG: i32 = 10;
    let set = |command, value: i32| fcntl_number(file.as_raw_fd(), command, value as u64);
    // A writer that comes during the lease has this signal sent, where `SIGIO` would end strata.
    set(F_SETSIG, libc::SIGCHLD)?;
    match set(libc::F_SETLEASE, libc::F_RDLCK) {
        Err(error) if error.kind() == io::ErrorKind::WouldBlock => Ok(true),
        leased => leased.and_then(|_| set(libc::F_SETLEASE, libc::F_UNLCK)).map(|_| false),
    }
}

/// Tests or takes the lock of an open file that a `struct flock` describes. It never waits.
pub(crate) fn lock(file: &File, takes: bool, range: &mut [u8; 32]) -> io::Result<u64> {
    fcntl_record(file, if takes { libc::F_OFD_SETLK } else { libc::F_OFD_GETLK }, range)
}

/// A copy of one of strata's own descriptors, if it was inherited and would be passed on.
pub(crate) fn inherited(number: i32) -> Option<File> {
    fcntl_number(number, libc::F_GETFD, 0).ok().filter(|flags| *flags == 0)?;
    fcntl_copy(number, libc::F_DUPFD_CLOEXEC, 0).ok()
}

/// Closes the file behind an [`inherited`] descriptor, and leaves the number in use.
pub(crate) fn give_up_inherited(number: i32) -> io::Result<u64> {
    dup3(&File::options().read(true).write(true).open("/dev/null")?, number, 0)
}

/// How an `ioctl` uses its argument.
#[derive(Clone, Copy)]
pub(crate) enum Transfer {
    Reads(usize),
    Writes(usize),
    Number,
}

/// The requests to terminals, pipes and sockets that are passed on. They have the same numbers and
/// structures on RISC-V, x86 and Arm.
pub(crate) fn transfer_of(request: u32) -> Option<Transfer> {
    use Transfer::{Number, Reads, Writes};
    Some(match request.into() {
        libc::TCGETS => Writes(36),
        libc::TCSETS | libc::TCSETSW | libc::TCSETSF => Reads(36),
        libc::TCGETS2 => Writes(44),
        libc::TCSETS2 | libc::TCSETSW2 | libc::TCSETSF2 => Reads(44),
        libc::TIOCGWINSZ => Writes(8),
        libc::TIOCSWINSZ => Reads(8),
        libc::FIONREAD | libc::TIOCOUTQ | libc::TIOCGPGRP | libc::TIOCGSID => Writes(4),
        libc::TIOCGPTN | libc::TIOCGETD | libc::TIOCMGET => Writes(4),
        libc::TIOCSPTLCK | libc::TIOCPKT | libc::TIOCMSET | libc::TIOCMBIS => Reads(4),
        libc::TIOCMBIC => Reads(4),
        libc::TCSBRK | libc::TCXONC | libc::TCFLSH | libc::TIOCEXCL | libc::TIOCNXCL => Number,
        _ => return None,
    })
}

pub(crate) fn terminal_control(
    file: &File,
    request: u32,
    number: u64,
    record: &mut Record,
) -> io::Result<u64> {
    match transfer_of(request) {
        Some(Transfer::Number) => ioctl_number(file, request.into(), number),
        Some(_) => ioctl(file, request.into(), record),
        None => unsupported(libc::ENOTTY),
    }
}

fn own_pair(make: impl FnOnce(&mut [i32; 2]) -> io::Result<u64>) -> io::Result<[File; 2]> {
    let mut ends = [0; 2];
    make(&mut ends)?;
    // SAFETY: the call has just made both descriptors.
    Ok(ends.map(|end| unsafe { File::from_raw_fd(end) }))
}

/// The end for reading, and the end for writing.
pub(crate) fn pipe(flags: u64) -> io::Result<[File; 2]> {
    own_pair(|ends| pipe2(ends, flags | libc::O_CLOEXEC as u64))
}

pub(crate) fn socket_pair(domain: u64, kind: u64, protocol: u64) -> io::Result<[File; 2]> {
    own_pair(|ends| socketpair(domain, kind | libc::SOCK_CLOEXEC as u64, protocol, ends))
}

/// Whether a socket option's value is plain data. A few hold pointers or descriptors.
fn is_plain_option(level: i32, option: i32) -> bool {
    use libc::{IPPROTO_IP, IPPROTO_IPV6, IPPROTO_TCP, IPPROTO_UDP, SOL_NETLINK, SOL_SOCKET};
    match level {
        SOL_SOCKET => matches!(option, 1..=25 | 28..=47 | 59 | 63..=67),
        IPPROTO_TCP => option != libc::TCP_ZEROCOPY_RECEIVE,
        // Netfilter's begin at 64.
        IPPROTO_IP | IPPROTO_IPV6 => !matches!(option, 64 | 65 | 96..),
        _ => level == IPPROTO_UDP || level == SOL_NETLINK,
    }
}

pub(crate) fn set_option(socket: &File, level: i32, option: i32, value: &[u8]) -> io::Result<u64> {
    if !is_plain_option(level, option) {
        return unsupported(libc::ENOPROTOOPT);
    }
    raw_setsockopt(socket, level, option, value)
}

pub(crate) fn option(socket: &File, level: i32, option: i32, room: u32) -> io::Result<Vec<u8>> {
    let mut value: Record = [0; _];
    let mut length = [room.min(value.len() as u32)];
    if !is_plain_option(level, option) {
        return unsupported(libc::ENOPROTOOPT);
    }
    raw_getsockopt(socket, level, option, &mut value, &mut length)?;
    Ok(value[..value.len().min(length[0] as usize)].to_vec())
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Ipc {
    Segment,
    Queue,
    Semaphores,
}

/// Any command but those on the values of semaphores.
pub(crate) fn control_ipc(
    kind: Ipc,
    id: i32,
    command: i32,
    record: &mut Record,
) -> io::Result<u64> {
    match (kind, command) {
        (Ipc::Segment, _) => shmctl(id, command, record),
        (Ipc::Queue, _) => msgctl(id, command, record),
        (Ipc::Semaphores, 0..=3 | 18..=20) => semctl(id, 0, command, record),
        (Ipc::Semaphores, _) => unsupported(libc::EINVAL),
    }
}

pub(crate) fn one_semaphore(id: i32, number: i32, command: i32, value: i32) -> io::Result<u64> {
    use libc::{GETNCNT, GETPID, GETVAL, GETZCNT, SETVAL};
    match command {
        GETPID | GETVAL | GETNCNT | GETZCNT | SETVAL => semctl_number(id, number, command, value),
        _ => unsupported(libc::EINVAL),
    }
}

/// Gives the values of a set, or first replaces them.
pub(crate) fn all_semaphores(id: i32, new: Option<&[u8]>) -> io::Result<Vec<u8>> {
    let mut values = new.unwrap_or_default().to_vec();
    values.resize(ALL_VALUES, 0);
    let command = if new.is_some() { libc::SETALL } else { libc::GETALL };
    semctl_all(id, 0, command, values.first_chunk_mut().expect("it is that long"))?;
    Ok(values)
}

pub(crate) fn send_to_queue(id: i32, kind: i64, text: &[u8], flags: i32) -> io::Result<u64> {
    msgsnd(id, Letter(&mut [&kind.to_ne_bytes(), text].concat()), flags)
}

/// `letter` gets the kind in eight bytes, and then the text.
pub(crate) fn receive_from_queue(
    id: i32,
    letter: &mut [u8],
    kind: i64,
    flags: i32,
) -> io::Result<u64> {
    msgrcv(id, Letter(letter), kind, flags)
}

pub(crate) fn groups() -> io::Result<Vec<u32>> {
    let mut groups = [0; 1024];
    let count = getgroups(groups.len() as u64, &mut groups)?;
    Ok(groups[..count as usize].to_vec())
}

/// Nanoseconds on a clock. This one is read without entering the host's kernel.
pub(crate) fn nanoseconds(clock: i32) -> io::Result<u64> {
    let mut time = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: the call writes one `timespec`.
    match unsafe { libc::clock_gettime(clock, &mut time) } {
        0 => Ok(time.tv_sec as u64 * 1_000_000_000 + time.tv_nsec as u64),
        _ => Err(io::Error::last_os_error()),
    }
}

/// What travels with a message on a socket.
#[derive(Default)]
pub(crate) struct Message {
    pub address: Vec<u8>,
    pub data: Vec<u8>,
    /// Each item's level, type and bytes, but for descriptors.
    pub control: Vec<(i32, i32, Vec<u8>)>,
    pub files: Vec<File>,
    pub flags: i32,
}

const CONTROL_HEADER: usize = size_of::<libc::cmsghdr>();

fn with_header(
    [address, data, control]: [&mut [u8]; 3],
    transfer: impl FnOnce(&mut libc::msghdr) -> isize,
) -> io::Result<(usize, libc::msghdr)> {
    let mut part = libc::iovec { iov_base: data.as_mut_ptr().cast(), iov_len: data.len() };
    // SAFETY: a `msghdr` holds only numbers and pointers, so zeros are one.
    let mut header: libc::msghdr = unsafe { std::mem::zeroed() };
    if !address.is_empty() {
        (header.msg_name, header.msg_namelen) = (address.as_mut_ptr().cast(), address.len() as _);
    }
    (header.msg_iov, header.msg_iovlen) = (&raw mut part, 1);
    (header.msg_control, header.msg_controllen) = (control.as_mut_ptr().cast(), control.len() as _);
    let count = usize::try_from(transfer(&mut header)).map_err(|_| io::Error::last_os_error())?;
    Ok((count, header))
}

pub(crate) fn send(socket: &File, mut message: Message) -> io::Result<u64> {
    let numbers: Vec<u8> =
        message.files.iter().flat_map(|it| it.as_raw_fd().to_ne_bytes()).collect();
    let rights = (!numbers.is_empty()).then_some((libc::SOL_SOCKET, libc::SCM_RIGHTS, numbers));
    let mut control = Vec::new();
    for (level, kind, bytes) in message.control.into_iter().chain(rights) {
        control.extend((CONTROL_HEADER + bytes.len()).to_ne_bytes());
        control.extend([level, kind].map(i32::to_ne_bytes).as_flattened());
        control.extend(bytes);
        control.resize(control.len().next_multiple_of(size_of::<usize>()), 0);
    }
    // SAFETY: the header points only to buffers that outlive the call, with their lengths.
    let send = |header: &mut _| unsafe { libc::sendmsg(socket.as_raw_fd(), header, message.flags) };
    Ok(with_header([&mut message.address, &mut message.data, &mut control], send)?.0 as u64)
}

/// Also gives the message's length, which can be more than was asked for.
pub(crate) fn receive(
    socket: &File,
    [length, control_room]: [usize; 2],
    flags: i32,
) -> io::Result<(u64, Message)> {
    let (mut address, mut data, mut control) =
        (vec![0; 128], vec![0; length], vec![0; control_room]);
    let flags = flags | libc::MSG_CMSG_CLOEXEC;
    // SAFETY: as for sending.
    let receive = |header: &mut _| unsafe { libc::recvmsg(socket.as_raw_fd(), header, flags) };
    let (count, header) = with_header([&mut address, &mut data, &mut control], receive)?;
    address.truncate(header.msg_namelen as usize);
    data.truncate(count);
    let flags = header.msg_flags & !libc::MSG_CMSG_CLOEXEC;
    let mut message = Message { address, data, flags, ..Message::default() };
    let mut rest = &control[..header.msg_controllen as _];
    let number = |bytes: &[u8]| i32::from_ne_bytes(*bytes.first_chunk().expect("it is whole"));
    while rest.len() >= CONTROL_HEADER {
        let length = usize::from_ne_bytes(*rest.first_chunk().expect("it is whole"));
        let (level, kind) = (number(&rest[8..]), number(&rest[12..]));
        let bytes = &rest[CONTROL_HEADER..length.clamp(CONTROL_HEADER, rest.len())];
        if (level, kind) == (libc::SOL_SOCKET, libc::SCM_RIGHTS) {
            // SAFETY: the call has just made these descriptors.
            let own = |bytes| unsafe { File::from_raw_fd(number(bytes)) };
            message.files.extend(bytes.chunks_exact(4).map(own));
        } else {
            message.control.push((level, kind, bytes.to_vec()));
        }
        let next = (CONTROL_HEADER + bytes.len()).next_multiple_of(size_of::<usize>());
        rest = rest.get(next..).unwrap_or_default();
    }
    Ok((count as u64, message))
}

/// Starts a program of the host in `folder`, with just these descriptors. Gives its process number.
pub(crate) fn spawn(
    path: &CStr,
    [arguments, environment]: [&[CString]; 2],
    descriptors: &[(i32, &File)],
    folder: &File,
) -> io::Result<i32> {
    // The copies lie above every number that is given out, so that none is overwritten too soon.
    let first_free = descriptors.iter().map(|(number, _)| number + 1).fold(3, i32::max);
    let copy = |file: &File| fcntl_copy(file.as_raw_fd(), libc::F_DUPFD_CLOEXEC, first_free);
    let copies = descriptors.iter().map(|(_, file)| copy(file)).collect::<io::Result<Vec<_>>>()?;
    let pointers = |texts: &[CString]| -> Vec<*mut libc::c_char> {
        texts.iter().map(|text| text.as_ptr().cast_mut()).chain([std::ptr::null_mut()]).collect()
    };
    let (arguments, environment, mut process) = (pointers(arguments), pointers(environment), 0);
    // SAFETY: each structure is initialised before it is used and destroyed after, and the two lists
    // end in null and point to C strings that outlive the call.
    let errno = unsafe {
        let (mut actions, mut attributes, mut signals) = std::mem::zeroed();
        libc::posix_spawn_file_actions_init(&mut actions);
        libc::posix_spawn_file_actions_addfchdir_np(&mut actions, folder.as_raw_fd());
        for number in (0..3).chain((3..first_free).filter(|&number| inherited(number).is_some())) {
            libc::posix_spawn_file_actions_addclose(&mut actions, number);
        }
        for ((number, _), copy) in descriptors.iter().zip(&copies) {
            libc::posix_spawn_file_actions_adddup2(&mut actions, copy.as_raw_fd(), *number);
        }
        libc::posix_spawnattr_init(&mut attributes);
        libc::sigemptyset(&mut signals);
        libc::sigaddset(&mut signals, libc::SIGPIPE);
        libc::posix_spawnattr_setsigdefault(&mut attributes, &signals);
        libc::posix_spawnattr_setflags(&mut attributes, libc::POSIX_SPAWN_SETSIGDEF as _);
        let (arguments, environment) = (arguments.as_ptr(), environment.as_ptr());
        let errno = libc::posix_spawn(
            &mut process,
            path.as_ptr(),
            &actions,
            &attributes,
            arguments,
            environment,
        );
        libc::posix_spawnattr_destroy(&mut attributes);
        libc::posix_spawn_file_actions_destroy(&mut actions);
        errno
    };
    if errno == 0 { Ok(process) } else { unsupported(errno) }
}
