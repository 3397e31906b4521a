//! Recording format 2: every type that is written to a file, and no other.
//!
//! These types are the format. Fields are never reordered or changed, and variants are only added
//! at the end. Each is in the `postcard` encoding. docs/recordings.md gives the frame around them.

pub mod bare;
pub mod hardware;
pub mod linux;
pub mod target;

use serde::{Deserialize, Serialize};

/// A string of bytes: its length, and then the bytes.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Bytes(pub Vec<u8>);

/// The same, to be written without a copy.
pub struct Borrowed<'a>(pub &'a [u8]);

impl Serialize for Borrowed<'_> {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_bytes(self.0)
    }
}

impl Serialize for Bytes {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        Borrowed(&self.0).serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for Bytes {
    fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        <&[u8]>::deserialize(deserializer).map(|bytes| Self(bytes.to_vec()))
    }
}

/// One event in the log. A log is entries one after another, in the order of their ticks.
#[derive(Serialize, Deserialize)]
pub struct Entry<'a> {
    /// When it happened.
    pub tick: u64,
    /// Its kind: the number of a system call, one in [`request`], or a board's own.
    pub request: u64,
    /// For Linux, a list of [`Effect`]s, and any reservation ends. For a board, the input.
    pub answer: &'a [u8],
}

/// The kinds of entry that are no system call.
pub mod request {
    /// The instruction at this tick trapped.
    pub const FAULT: u64 = 0x3_0000;
    /// Something happened just before this tick, such as a switch of threads.
    pub const BETWEEN: u64 = 0x3_0001;
    /// The instruction at this tick touched an absent page of a mapped file.
    pub const PAGE_IN: u64 = 0x3_0002;
    /// This tick entered a signal's handler, in place of running an instruction.
    pub const HANDLER: u64 = 0x3_0003;
    /// A system call whose number is 0x10000 or more.
    pub const UNKNOWN_CALL: u64 = 0x3_0004;
    /// The instruction at this tick found that another process had changed shared memory.
    pub const OUTSIDE_STORES: u64 = 0x3_0005;
    /// The instruction at this tick took 16 random bits, which are the answer.
    pub const ENTROPY: u64 = u64::MAX;
}

/// One change to a machine. Unless it says otherwise, it is to the running hart and its space.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Effect {
    /// Sets a register.
    Register(Register, u64),
    /// Adds this to the pc.
    Advance(u8),
    /// Stores bytes, whatever the rights.
    Write { address: u64, bytes: Bytes },
    /// Replaces whatever the mapping overlaps, contents included.
    Map(Mapping),
    /// Leaves nothing in a range.
    Unmap { start: u64, size: u64 },
    /// Changes the [rights](Mapping::rights) of a range.
    Protect { start: u64, size: u64, rights: u8 },
    /// Drops the space's own pages in a range, so that what is mapped there shows again.
    Discard { start: u64, size: u64 },
    /// Moves the space's own pages in a range to another address.
    Move { start: u64, size: u64, to: u64 },
    /// Puts bytes in an object, which makes their pages present.
    Fill { object: u32, offset: u64, bytes: Bytes },
    /// Makes the pages of an object absent, from the one with offset `first` to the one with `last`.
    Evict { object: u32, first: u64, last: u64 },
    /// Replaces all of the space's mappings, and keeps its pages.
    Layout(Vec<Mapping>),
    /// Gives the space a page of its own, with these bytes and then zeros.
    Page { address: u64, bytes: Bytes },
    /// Adds a copy of the running hart, parked in an address space.
    Spawn { hart: u32, space: u32 },
    /// Adds a copy of the running address space.
    Fork { space: u32 },
    /// Moves the hart to an address space, new and empty if need be. A space with no hart is dropped.
    Enter { space: u32 },
    /// Lets another hart run. It takes over the counters, such as `cycle`.
    Switch { hart: u32 },
    /// Removes a parked hart.
    Remove { hart: u32 },
    /// Sets or removes a [row](linux) of the kernel's tables. A replay needs none: they let a branch make
    /// system calls, and say what each thread is called.
    Note { table: u8, key: u64, row: Option<Bytes> },
    /// The program wrote to stream 1 or 2. Stream 0 is a line from strata about the program.
    Output { stream: u8, bytes: Bytes },
    /// The next tick enters the handler of this signal, or none does.
    SignalDue(Option<u8>),
    /// The effects that follow enter the handler of this signal.
    Handler(u8),
    /// The machine halts, and this tick does not count.
    End(Ending),
}

/// A register, named as the ABI does, so that a recording replays on any model.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Register {
    Pc,
    /// `x0` to `x31`.
    Integer(u8),
    /// `f0` to `f31`.
    Float(u8),
    /// By its number.
    Csr(u16),
    /// By the name that the model's binding gives it, such as a counter or a part of a vector.
    Named(String),
}

/// A range of addresses.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Mapping {
    pub start: u64,
    /// In bytes.
    pub size: u64,
    /// 1 to read, 2 to write and 4 to execute.
    pub rights: u8,
    pub contents: Contents,
    /// A file's path, a word such as `[stack]`, or nothing.
    pub name: String,
}

/// What a mapping holds before it is written. An offset is that of the mapping's first byte.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Contents {
    Zeros,
    /// The board answers every access.
    Device,
    /// A target's memory that was never fetched.
    Unavailable,
    /// An object. A store copies the page.
    PrivateFile {
        object: u32,
        offset: u64,
    },
    /// An object. A store changes it.
    SharedFile {
        object: u32,
        offset: u64,
    },
    /// The same, but an absent page reads as zeros.
    SharedMemory {
        object: u32,
        offset: u64,
    },
}

/// How a run ends.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Ending {
    /// With this status.
    Exited(i32),
    /// By a signal: its number, its name, and why it was sent.
    Signal { number: i32, name: String, detail: String },
    /// It cannot go on, for this reason.
    Stuck(String),
    /// The function that was called came back.
    Returned,
}

/// The section `MADE`: what made the recording.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct MadeBy {
    pub strata_version: String,
    /// The model's name.
    pub model: String,
    pub model_version: String,
    /// A CRC-32 of the model's text and configuration.
    pub fingerprint: u32,
    pub is_built_in: bool,
    pub is_riscv: bool,
    /// In full for the built-in model, and otherwise `--isa`.
    pub isa: Option<String>,
    /// The bytes of `--config`.
    pub config: Option<Bytes>,
}

/// The section `PROG`: the program, and how it was opened.
#[derive(Clone, Serialize, Deserialize)]
pub struct Program {
    /// The file's name.
    pub name: String,
    pub file: ProgramFile,
    /// `--function`.
    pub function: Option<String>,
    /// `--args`.
    pub args: Option<String>,
    /// Each `--signature`.
    pub signatures: Vec<String>,
    /// Whether the hart takes its own traps.
    pub is_bare: bool,
    /// Each `--memory`.
    pub regions: Vec<String>,
}

/// What a program is rebuilt from.
#[derive(Clone, Serialize, Deserialize)]
pub enum ProgramFile {
    Elf(Bytes),
    /// An image, and where it is loaded.
    Raw {
        bytes: Bytes,
        address: u64,
    },
    /// A target that was attached to with no file.
    Nothing {
        xlen: u32,
    },
    /// Each file's path and text, and each `--patch`.
    Tril {
        texts: Vec<(String, String)>,
        patches: Vec<String>,
    },
    /// Source in a language above TRIL, which the ending of its name says.
    Language {
        name: String,
        text: String,
        options: LanguageOptions,
        patches: Vec<String>,
    },
}

/// Each is for one language.
#[derive(Clone, Serialize, Deserialize)]
pub struct LanguageOptions {
    /// `--steps`.
    pub steps: Option<u64>,
    /// `--inputs`.
    pub inputs: Option<Vec<u64>>,
    /// `--bits`.
    pub bits: Option<u32>,
    /// `--trace`. With no text, it is the trace of the counterexample.
    pub trace: Option<Option<String>>,
}

/// The section `STAT`: a state of branch 0. The first is where the run begins, and each later one
/// is a checkpoint. The `DIFF` sections since the one before are each a list of [`Effect`]s. Together
/// they make this state from that one, or from one hart at reset with no memory.
#[derive(Clone, Serialize, Deserialize)]
pub struct State {
    pub tick: u64,
    /// How many bytes of the log lie before it.
    pub log_position: u64,
    /// What surrounds the harts.
    pub platform: PlatformState,
    /// In a board's checkpoint, each hart with the leaves of all the model's own registers. Only
    /// that very model reads them.
    pub model_registers: Vec<(u32, Vec<u64>)>,
    /// The latest trap: its tick, pc, cause and value.
    pub last_trap: Option<[u64; 4]>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct PlatformState {
    /// With a version, such as `linux-2` or `bare-1`. It says how the log is read.
    pub name: String,
    /// For Linux a list of [`Effect`]s, and then the tick, number, pc and stack pointer of the latest
    /// handler, if any. For bare metal a [`bare::Board`], and for a board its devices' registers.
    pub bytes: Bytes,
}

/// The section `BRAN`: how far a branch has come. The `LOG ` sections since the one before are its
/// next [`Entry`]s. Another for the same branch says that it has gone on, and adds to the lists.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Branch {
    /// Counted from 0, which is the first run.
    pub number: u32,
    /// Where it parts from an earlier branch.
    pub fork: Option<Fork>,
    /// The last tick that was reached.
    pub end: u64,
    /// Whether the machine halts there.
    pub is_finished: bool,
    /// What the user changed on arriving at a tick: the tick, the hart and the change.
    pub changes: Vec<(u64, u32, Change)>,
    /// Ticks, each with a CRC-32 of the pc and integer registers.
    pub digests: Vec<(u64, u32)>,
    /// Whether the one at `end` goes on to each page of the space's own that is not all zeros.
    pub digests_cover_memory: bool,
    /// For the screen: the tick, cause and value of some traps.
    pub traps: Vec<[u64; 3]>,
    /// For the screen: the call depth at some ticks.
    pub depths: Vec<(u64, u32)>,
    /// For the screen: the hart that runs from some ticks on.
    pub turns: Vec<(u64, u32)>,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Fork {
    pub parent: u32,
    /// The first tick at which the two differ.
    pub tick: u64,
    /// How many bytes of the parent's log come before the branch's own.
    pub log_position: u64,
}

/// What the user did to the machine.
#[derive(Clone, Serialize, Deserialize)]
pub enum Change {
    /// Set a register, by its name.
    Register(String, u64),
    /// Set a CSR, by its number.
    Csr(u16, u64),
    /// Stored 1 to 8 bytes at a virtual address.
    Memory { address: u64, bytes: u8, value: u64 },
    /// Sent a signal.
    Signal(u8),
}

/// The section `MARK`: each bookmark's name, branch and tick.
pub type Bookmarks = Vec<(String, u32, u64)>;

/// The section `PAGE`: the address of each page that is the same as one of the program's file, and
/// its offset there.
pub type FilePages = Vec<(u64, u64)>;

/// The section `SYMS`, of which there is one for each file that only lends its names.
#[derive(Clone, Serialize, Deserialize)]
pub struct SymbolFile {
    pub path: String,
    /// An ELF file, or a list as `nm` writes it.
    pub bytes: Bytes,
    /// What is added to its addresses.
    pub offset: u64,
}

/// The section `TEXT`: each source file's path and lines.
pub type Sources = Vec<(String, Vec<String>)>;

/// The section `LIBS`, of which there can be several: the path and bytes of each library, other
/// program and perf map.
pub type Files = Vec<(String, Bytes)>;

/// The section `HEAD` is a list of these. The file of this path in `LIBS` lacks its first `length` bytes,
/// which are those at `position` in the first branch's log.
#[derive(Serialize, Deserialize)]
pub struct FileHead {
    pub path: String,
    pub position: u64,
    pub length: u64,
}
