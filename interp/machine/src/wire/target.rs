//! The section `TRCE`: what a real target was seen to do during one segment.

use serde::{Deserialize, Serialize};
use std::collections::{BTreeMap, BTreeSet};

#[derive(Serialize, Deserialize)]
pub struct TargetRun {
    /// Where the entry point of a position-independent program is in a process.
    pub entry: Option<u64>,
    /// The start and end of the RAM for a called function's code, buffers and stack.
    pub ram: Option<(u64, u64)>,
    pub trace: Trace,
}

#[derive(Serialize, Deserialize)]
pub struct Trace {
    pub board: Board,
    /// The registers at tick 0.
    pub start: Vec<(Register, u64)>,
    /// In the order of their ticks.
    pub steps: Vec<Step>,
    /// The first begins at tick 0.
    pub epochs: Vec<Epoch>,
    /// What the user changed, on arriving at each tick.
    pub edits: BTreeMap<u64, Vec<Edit>>,
    /// Set if the instruction after the last step ended the program.
    pub end: Option<End>,
}

#[derive(Serialize, Deserialize)]
pub struct Board {
    /// 32 or 64.
    pub xlen: u32,
    /// Rather than a whole machine.
    pub is_process: bool,
    /// The kind, start and size of each. Later areas override earlier ones.
    pub areas: Vec<(AreaKind, u64, u64)>,
    /// Whether nothing exists outside the areas.
    pub is_complete: bool,
    /// The first and last address of each of the program's writable segments.
    pub variables: Vec<(u64, u64)>,
    /// Where a bare program says that it is done.
    pub tohost: Option<u64>,
}

#[derive(Serialize, Deserialize)]
pub enum AreaKind {
    Ram,
    Rom,
    Device,
    /// Memory, going by the program's file alone.
    Program {
        writable: bool,
        executable: bool,
    },
}

#[derive(Serialize, Deserialize)]
pub enum Register {
    Pc,
    /// `x0` to `x31`.
    Integer(u8),
    /// `f0` to `f31`.
    Float(u8),
    /// By its number.
    Csr(u16),
    /// 0 for user mode, 1 for supervisor mode and 3 for machine mode.
    Privilege,
    /// One of `v0` to `v31`, and which 64 bits of it, from the lowest.
    Vector(u8, u8),
}

/// One instruction, or one stride of many.
#[derive(Serialize, Deserialize)]
pub struct Step {
    /// The tick after it.
    pub until: u64,
    pub is_stride: bool,
    /// Whether the target took an interrupt in place of the instruction.
    pub is_interrupt: bool,
    /// The general registers that changed, and any others that were read.
    pub registers: Vec<(Register, u64)>,
    /// What was read back, by address.
    pub memory: Vec<(u64, Vec<u8>)>,
    pub signal: Option<Signal>,
    /// The epoch that starts after it, if one does.
    pub epoch: Option<u32>,
}

/// A process stopped at the instruction.
#[derive(Serialize, Deserialize)]
pub struct Signal {
    /// By GDB's numbering.
    pub number: u8,
    /// Whether the memory that the instruction stores to turned out to be read-only.
    pub read_only: bool,
    /// Once it had been delivered, unless it was fatal.
    pub registers: Vec<(Register, u64)>,
}

/// A stretch of time in which only the instructions that the model follows change memory.
#[derive(Serialize, Deserialize)]
pub struct Epoch {
    /// Memory as it was when the epoch began. No stretch crosses a page.
    pub fetched: BTreeMap<u64, Vec<u8>>,
    /// Addresses that the target would not read.
    pub refused: BTreeSet<u64>,
}

#[derive(Serialize, Deserialize)]
pub enum Edit {
    Register(Register, u64),
    /// At a physical address.
    Memory(u64, Vec<u8>),
    /// A write to what may be a device, after which this epoch begins.
    Forget(u32),
    /// The hart at this position is followed from here on. It has these registers.
    Hart(u32, Vec<(Register, u64)>),
}

#[derive(Serialize, Deserialize)]
pub enum End {
    /// With this status.
    Exited(u8),
    /// By this signal, in GDB's numbering.
    Killed(u8),
    /// The target closed the connection.
    SwitchedOff,
    /// The program wrote this status to `tohost`.
    Reported(u64),
}
