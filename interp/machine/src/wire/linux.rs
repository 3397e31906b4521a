//! The rows of the Linux kernel's tables, which [notes](super::Effect::Note) hold.
//!
//! A replay needs none of them, but a branch starts from them. To change a row's layout, give its
//! table a new number: older recordings then still replay, and only their branches can make no
//! system call. A key of two parts has the first in its upper 32 bits.
//!
//! | Table | Key | Row |
//! | --- | --- | --- |
//! | 0, 1 | 0 | [`System`], [`Counts`] |
//! | 2, 3, 4 | Hart | [`Thread`], [`Wait`], [`Mask`] |
//! | 5 | Process | [`Process`] |
//! | 6, 7 | Address space | [`Image`], the end of the heap |
//! | 8 | Process and signal | [`Action`] |
//! | 9 | Process or thread, and the order of sending | A pending [`Signal`] |
//! | 10, 11 | Process and number | [`Timer`], [`Descriptor`] |
//! | 12, 13 | File | [`OpenFile`]; its offset, what has gone through a pipe's end, or an `eventfd`'s count |
//! | 14 | Pipe and position | [`Bytes`] that have been written and not yet read |
//! | 15 | `epoll` file and descriptor | [`Watch`] |
//! | 16 | File | [`Object`] |
//! | 17 | Thread and 0; process and 1; or process and 2, for its children | The ticks that it has used. Key 0 has the tick up to which those are counted |

use super::Bytes;
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

/// The number of a process or a thread.
pub type Pid = u32;
/// Names an open file. A mapped file's object has the number of the file that serves it.
pub type FileId = u32;
/// A time on the host's monotonic clock, or a length of time.
pub type Nanoseconds = u64;

macro_rules! rows {
    ($($row:item)*) => { $(#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)] $row)* };
}

rows! {
    /// What never changes in a run.
    pub struct System {
        /// The first process, which has the number of strata itself.
        pub first: Pid,
        /// The numbers of the user and the group, which every guest has.
        pub user: u32,
        pub group: u32,
        /// Its path on the host.
        pub sysroot: Option<Bytes>,
        /// Whether a call's number is in `t0`, as on RV32E.
        pub embedded_abi: bool,
        /// Where a called function returns to.
        pub return_address: Option<u64>,
        /// What a called function refers to and no file defines: address, size and name.
        pub undefined: Vec<(u64, u64, String)>,
        /// The seed of `--chaos`.
        pub chaos: Option<u64>,
    }

    #[derive(Copy)]
    pub struct Counts {
        /// Each is how many there have been.
        pub harts: u32,
        pub spaces: u32,
        pub processes: u32,
    }

    #[derive(Default)]
    pub struct Thread {
        /// As `gettid` gives it.
        pub id: Pid,
        pub process: Pid,
        /// As `prctl` gives it.
        pub name: String,
        /// The address and size of the stack for signals.
        pub alternate_stack: Option<(u64, u64)>,
        /// The word that is cleared and woken when the thread ends.
        pub clear_at_exit: u64,
        /// The address of the list's head, or 0.
        pub robust_list: u64,
    }

    #[derive(Copy, Default)]
    pub struct Mask {
        /// Bit 0 is signal 1.
        pub blocked: u64,
        /// The mask that a wait has replaced for as long as it lasts.
        pub suspended: Option<u64>,
    }

    /// A system call that could not finish. The pc stays on it, and it is made again.
    pub struct Wait {
        pub on: Awaited,
        /// When it ends at the latest.
        pub until: Option<Nanoseconds>,
        /// What the call has done already, such as how much it has written.
        pub progress: u64,
        /// The tick at which it began.
        pub since: u64,
        pub state: WaitState,
    }

    #[derive(Copy)]
    pub enum WaitState {
        Blocked,
        /// Something has happened that may let the call finish.
        Stirred,
        /// Another thread has ended the wait.
        Woken,
    }

    pub enum Awaited {
        Time,
        /// A signal with a handler, or one of this set.
        Signal(u64),
        Futex { key: FutexKey, bits: u32, address: u64 },
        /// Any of these `poll` events.
        Files(Vec<(FileId, i16)>),
        /// The host cannot say when a lock is free or a named pipe is opened, so it is asked often.
        Lock,
        Peer,
        Child,
        /// The end or the `execve` of a child that has borrowed the address space.
        Vfork(Pid),
        /// The end of the host's program that this process has become.
        HostProgram,
        /// A System V semaphore or queue of messages.
        Ipc,
    }

    /// A futex is named by the memory behind it.
    #[derive(Copy)]
    pub enum FutexKey {
        Private { space: u32, address: u64 },
        Shared { object: u32, offset: u64 },
    }

    #[derive(Default)]
    pub struct Process {
        /// Counted from 1.
        pub number: u32,
        /// These three are as `getppid`, `getpgid` and `getsid` give them.
        pub parent: Pid,
        pub group: Pid,
        pub session: Pid,
        /// Its address space.
        pub space: u32,
        /// The working folder.
        pub folder: FileId,
        /// The rights that its new files lack.
        pub umask: u32,
        pub state: ProcessState,
        /// A stop or a continuation that the parent has not waited for, as `wait` would give it.
        pub news: Option<i32>,
        /// What the parent is sent when it ends.
        pub exit_signal: u8,
        /// The resource limits that it has set.
        pub limits: BTreeMap<u8, [u64; 2]>,
        /// What it has set with `prctl`, by the option that sets it.
        pub settings: BTreeMap<u32, u64>,
        /// From -20 to 19.
        pub niceness: i8,
        /// Its number on the host, once it has become a program of the host.
        pub on_host: Option<i32>,
    }

    #[derive(Copy, Default)]
    pub enum ProcessState {
        #[default]
        Running,
        Stopped,
        /// With its status, as `wait` gives it.
        Ended(i32),
    }

    /// What `execve` put in an address space.
    #[derive(Default)]
    pub struct Image {
        /// Its path on the host.
        pub executable: Bytes,
        /// Whether it is the program that the run began with.
        pub is_first: bool,
        /// Where these strings start and end.
        pub arguments: (u64, u64),
        pub environment: (u64, u64),
        /// The auxiliary vector.
        pub auxiliary: Bytes,
        /// The first stack pointer, and the first end of the heap.
        pub stack_start: u64,
        pub heap_start: u64,
    }

    #[derive(Copy, Default)]
    pub struct Action {
        /// These are the fields of `struct sigaction`.
        pub handler: u64,
        pub flags: u64,
        pub mask: u64,
    }

    pub struct Signal {
        pub number: u8,
        /// Whether it is for one thread, and not for any of a process.
        pub is_for_thread: bool,
        /// `si_code`.
        pub code: i32,
        /// The start of the union in `siginfo_t`.
        pub fields: Bytes,
        /// For the user, if it ends the program.
        pub cause: String,
    }

    #[derive(Copy)]
    pub struct Timer {
        /// As `timer_create` was given it.
        pub clock: i32,
        /// When it next fires, if it is armed.
        pub expiry: Option<Nanoseconds>,
        /// 0 if it fires once.
        pub interval: Nanoseconds,
        /// What it sends, with which `si_value`, and to which thread if not to the process.
        pub signal: Option<u8>,
        pub value: u64,
        pub thread: Option<Pid>,
        /// How often it has fired while its signal was pending.
        pub overruns: u32,
    }

    #[derive(Copy)]
    pub struct Descriptor {
        pub file: FileId,
        pub closes_on_exec: bool,
    }

    /// What descriptors share after `dup` and `fork`. The host has one descriptor for it.
    pub struct OpenFile {
        pub kind: Kind,
        /// Where it was when it was opened, on the host.
        pub path: Bytes,
        /// As `F_GETFL` gives them.
        pub flags: u32,
        /// Its device and inode.
        pub identity: (u64, u64),
        /// Its number in strata itself, if it was inherited.
        pub inherited: Option<i32>,
    }

    pub enum Kind {
        Regular,
        Folder,
        /// Text that the kernel made, such as `/proc/self/maps`.
        Text(Bytes),
        /// An end of a pipe that only guests have, with the number of its reading end.
        Pipe(FileId),
        Socket,
        Event { is_semaphore: bool },
        Epoll,
        /// A `signalfd`, with its set.
        Signals(u64),
        /// A terminal, a device, a timer or a pipe to the outside.
        Other,
    }

    #[derive(Copy)]
    pub struct Watch {
        pub file: FileId,
        /// These two are the fields of `struct epoll_event`.
        pub events: u32,
        pub data: u64,
    }

    #[derive(Copy, Default)]
    pub struct Object {
        /// Whether it has been mapped shared, so that changes from outside are looked for.
        pub is_shared: bool,
        /// Whether it holds code, which the next process is likely to map again.
        pub is_kept: bool,
        /// The file's size and time of change when it was last read.
        pub stamp: (u64, Nanoseconds),
    }
}

/// RISC-V's flags of an open file.
const O_RDONLY: u32 = 0;
const O_WRONLY: u32 = 1;
const O_RDWR: u32 = 2;
const O_ACCMODE: u32 = 3;
const O_NONBLOCK: u32 = 0o4000;
const O_PATH: u32 = 0o10000000;

impl OpenFile {
    pub fn path(&self) -> &Path {
        Path::new(OsStr::from_bytes(&self.path.0))
    }

    fn mode(&self) -> Option<u32> {
        (self.flags & O_PATH == 0).then_some(self.flags & O_ACCMODE)
    }

    pub fn reads(&self) -> bool {
        matches!(self.mode(), Some(O_RDONLY | O_RDWR))
    }

    pub fn writes(&self) -> bool {
        matches!(self.mode(), Some(O_WRONLY | O_RDWR))
    }

    pub fn blocks(&self) -> bool {
        self.flags & O_NONBLOCK == 0
    }

    /// Whether it has positions, and never has to be waited for.
    pub fn is_stored(&self) -> bool {
        matches!(self.kind, Kind::Regular | Kind::Folder | Kind::Text(_))
    }

    /// 1 or 2, if it is strata's standard output or standard error.
    pub fn output_stream(&self) -> Option<u8> {
        self.inherited.filter(|number| matches!(number, 1 | 2)).map(|number| number as u8)
    }
}

impl Thread {
    pub fn is_on_alternate_stack(&self, pointer: u64) -> bool {
        self.alternate_stack.is_some_and(|(base, size)| pointer > base && pointer - base <= size)
    }
}

impl Signal {
    pub fn new(number: i32, code: i32, fields: Vec<u8>, cause: impl Into<String>) -> Self {
        let (number, fields, cause) = (number as u8, Bytes(fields), cause.into());
        Self { number, is_for_thread: false, code, fields, cause }
    }
}
