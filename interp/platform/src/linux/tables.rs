//! All that the kernel knows about its guests.
//!
//! Changes to these rows are logged as notes. A replay needs none of them, but a branch starts from
//! them. To change a row's layout, give its table a new number: older recordings then still replay,
//! and only their branches can make no system call.

use super::table::{Noted, Table};
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use strata_machine::wire::Bytes;

/// The number of a process or a thread.
pub(super) type Pid = u32;
/// Names an open file. A mapped file's object has the number of the file that serves it.
pub(super) type FileId = u32;
/// A time on the host's monotonic clock, or a length of time.
pub(super) type Nanoseconds = u64;

macro_rules! tables {
    ($($(#[$doc:meta])* $number:literal => $name:ident: $row:ty,)*) => {
        #[derive(Clone, Default)]
        pub(super) struct Tables {
            $($(#[$doc])* pub $name: Table<$row>,)*
        }

        impl Tables {
            /// Gives each table, with its number.
            #[inline]
            pub fn each(&mut self, mut visit: impl FnMut(u8, &mut dyn Noted)) {
                $(visit($number, &mut self.$name);)*
            }

            pub fn numbered(&mut self, number: u8) -> Option<&mut dyn Noted> {
                match number {
                    $($number => Some(&mut self.$name),)*
                    _ => None,
                }
            }
        }
    };
}

tables! {
    /// One row.
    0 => system: System,
    /// One row: how many harts, address spaces and processes there have been.
    1 => counts: Counts,
    /// By hart.
    2 => threads: Thread,
    /// By hart, for a thread that is in the middle of a system call.
    3 => waits: Wait,
    /// By hart.
    4 => masks: Mask,
    5 => processes: Process,
    /// By address space.
    6 => images: Image,
    /// By address space: the end of the heap.
    7 => breaks: u64,
    /// By process and signal.
    8 => actions: Action,
    /// By process or thread, and then in the order of sending.
    9 => pending: Signal,
    /// By process and number.
    10 => timers: Timer,
    /// By process and number.
    11 => descriptors: Descriptor,
    12 => files: OpenFile,
    /// By file: where it stands, how much has gone through a pipe's end, or an `eventfd`'s count.
    13 => offsets: u64,
    /// By pipe and position: what has been written and not yet read.
    14 => piped: Bytes,
    /// By `epoll` file and descriptor.
    15 => watches: Watch,
    /// By file, for those that serve mappings.
    16 => objects: Object,
}

macro_rules! rows {
    ($($row:item)*) => { $(#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)] $row)* };
}

rows! {
    /// What never changes in a run.
    pub(super) struct System {
        /// The first process, which has the number of strata itself.
        pub first: Pid,
        pub user: u32,
        pub group: u32,
        pub sysroot: Option<Bytes>,
        pub embedded_abi: bool,
        /// Where a called function returns to.
        pub return_address: Option<u64>,
        /// What a called function refers to and no file defines: address, size and name.
        pub undefined: Vec<(u64, u64, String)>,
        /// The seed of `--chaos`.
        pub chaos: Option<u64>,
    }

    #[derive(Copy)]
    pub(super) struct Counts {
        pub harts: u32,
        pub spaces: u32,
        pub processes: u32,
    }

    #[derive(Default)]
    pub(super) struct Thread {
        pub id: Pid,
        pub process: Pid,
        pub name: String,
        /// The address and size of the stack for signals.
        pub alternate_stack: Option<(u64, u64)>,
        /// The word that is cleared and woken when the thread ends.
        pub clear_at_exit: u64,
        pub robust_list: u64,
    }

    #[derive(Copy, Default)]
    pub(super) struct Mask {
        /// Bit 0 is signal 1.
        pub blocked: u64,
        /// The mask that a wait has replaced for as long as it lasts.
        pub suspended: Option<u64>,
    }

    /// A system call that could not finish. The pc stays on it, and it is made again.
    pub(super) struct Wait {
        pub on: Awaited,
        pub until: Option<Nanoseconds>,
        /// What the call has done already, such as how much it has written.
        pub progress: u64,
        /// The tick at which it began.
        pub since: u64,
        pub state: WaitState,
    }

    #[derive(Copy)]
    pub(super) enum WaitState {
        Blocked,
        /// Something has happened that may let the call finish.
        Stirred,
        /// Another thread has ended the wait.
        Woken,
    }

    pub(super) enum Awaited {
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
    }

    /// A futex is named by the memory behind it.
    #[derive(Copy)]
    pub(super) enum FutexKey {
        Private { space: u32, address: u64 },
        Shared { object: u32, offset: u64 },
    }

    #[derive(Default)]
    pub(super) struct Process {
        /// Counted from 1.
        pub number: u32,
        pub parent: Pid,
        pub group: Pid,
        pub session: Pid,
        pub space: u32,
        /// The working folder.
        pub folder: FileId,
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
        pub niceness: i8,
        /// Its number on the host, once it has become a program of the host.
        pub on_host: Option<i32>,
    }

    #[derive(Copy, Default)]
    pub(super) enum ProcessState {
        #[default]
        Running,
        Stopped,
        /// With its status, as `wait` gives it.
        Ended(i32),
    }

    /// What `execve` put in an address space.
    #[derive(Default)]
    pub(super) struct Image {
        pub executable: Bytes,
        /// Whether it is the program that the run began with.
        pub is_first: bool,
        pub arguments: (u64, u64),
        pub environment: (u64, u64),
        pub auxiliary: Bytes,
        pub stack_start: u64,
        pub heap_start: u64,
    }

    #[derive(Copy, Default)]
    pub(super) struct Action {
        pub handler: u64,
        pub flags: u64,
        pub mask: u64,
    }

    pub(super) struct Signal {
        pub number: u8,
        /// Whether it is for one thread, and not for any of a process.
        pub is_for_thread: bool,
        pub code: i32,
        /// The start of the union in `siginfo_t`.
        pub fields: Bytes,
        /// For the user, if it ends the program.
        pub cause: String,
    }

    #[derive(Copy)]
    pub(super) struct Timer {
        pub clock: i32,
        pub expiry: Option<Nanoseconds>,
        pub interval: Nanoseconds,
        pub signal: Option<u8>,
        pub value: u64,
        pub thread: Option<Pid>,
        pub overruns: u32,
    }

    #[derive(Copy)]
    pub(super) struct Descriptor {
        pub file: FileId,
        pub closes_on_exec: bool,
    }

    /// What descriptors share after `dup` and `fork`. The host has one descriptor for it.
    pub(super) struct OpenFile {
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

    pub(super) enum Kind {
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
    pub(super) struct Watch {
        pub file: FileId,
        pub events: u32,
        pub data: u64,
    }

    #[derive(Copy, Default)]
    pub(super) struct Object {
        /// Whether it has been mapped shared, so that changes from outside are looked for.
        pub is_shared: bool,
        /// Whether it holds code, which the next process is likely to map again.
        pub is_kept: bool,
        /// The file's size and time of change when it was last read.
        pub stamp: (u64, Nanoseconds),
    }
}

pub(super) fn path_of(bytes: &Bytes) -> &Path {
    Path::new(OsStr::from_bytes(&bytes.0))
}

pub(super) fn bytes_of(path: &Path) -> Bytes {
    Bytes(path.as_os_str().as_bytes().to_vec())
}

impl OpenFile {
    pub fn path(&self) -> &Path {
        path_of(&self.path)
    }

    fn mode(&self) -> Option<i32> {
        (self.flags as i32 & libc::O_PATH == 0).then_some(self.flags as i32 & libc::O_ACCMODE)
    }

    pub fn reads(&self) -> bool {
        matches!(self.mode(), Some(libc::O_RDONLY | libc::O_RDWR))
    }

    pub fn writes(&self) -> bool {
        matches!(self.mode(), Some(libc::O_WRONLY | libc::O_RDWR))
    }

    pub fn blocks(&self) -> bool {
        self.flags as i32 & libc::O_NONBLOCK == 0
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

impl Tables {
    pub fn has_changed_besides_waits(&self) -> bool {
        self.timers.has_changed() || self.pending.has_changed() || self.processes.has_changed()
    }
}
