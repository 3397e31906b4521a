//! All that the kernel knows about its guests. Changes to these rows are logged as notes, so the rows
//! and the tables' numbers are part of the recording format.

use super::table::{Noted, Table};
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use strata_machine::wire::{Bytes, Effect};

pub(super) use strata_machine::wire::linux::*;

/// What finds every `signalfd` in the index of files.
pub(super) const SIGNAL_FILES: u32 = 0;

macro_rules! tables {
    ($($(#[$doc:meta])* $number:literal => $name:ident: $row:ty $([by $index:expr])?,)*) => {
        #[derive(Clone)]
        pub(super) struct Tables {
            $($(#[$doc])* pub $name: Table<$row>,)*
        }

        impl Default for Tables {
            fn default() -> Self {
                Self { $($name: Table::default()$(.with_index($index))?,)* }
            }
        }

        impl Tables {
            /// Makes all changes final, and adds a note of each to `notes`, if they are wanted.
            pub fn commit(&mut self, mut notes: Option<&mut Vec<Effect>>) {
                $(if self.$name.has_changed() {
                    self.$name.commit($number, notes.as_deref_mut());
                })*
            }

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
    11 => descriptors: Descriptor [by |it| Some(it.file)],
    12 => files: OpenFile [by |it| matches!(it.kind, Kind::Signals(_)).then_some(SIGNAL_FILES)],
    /// By file: where it stands, how much has gone through a pipe's end, or an `eventfd`'s count.
    13 => offsets: u64,
    /// By pipe and position: what has been written and not yet read.
    14 => piped: Bytes,
    /// By `epoll` file and descriptor.
    15 => watches: Watch [by |it| Some(it.file)],
    /// By file, for those that serve mappings.
    16 => objects: Object,
    /// By thread or process, and kind of account: the ticks that it has used.
    17 => used: u64,
}

pub(super) fn path_of(bytes: &Bytes) -> &Path {
    Path::new(OsStr::from_bytes(&bytes.0))
}

pub(super) fn bytes_of(path: &Path) -> Bytes {
    Bytes(path.as_os_str().as_bytes().to_vec())
}

impl Tables {
    /// The object that serves mappings of a file, which on a branch is also known by its `name`.
    pub fn object_for(&self, identity: (u64, u64), name: Option<&Path>) -> Option<FileId> {
        let is_it = |file: &OpenFile| file.identity == identity || Some(file.path()) == name;
        let mut objects = self.objects.iter().map(|(id, _)| id as FileId);
        objects.find(|&id| self.files.get(id).is_some_and(is_it))
    }

    pub fn has_changed_besides_waits(&self) -> bool {
        self.timers.has_changed() || self.pending.has_changed() || self.processes.has_changed()
    }
}
