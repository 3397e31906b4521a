//! What a target was seen to do during one segment. It mentions no model.

use crate::register::Register;
use serde::{Deserialize, Serialize};
use std::collections::{BTreeMap, BTreeSet};

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Trace {
    pub board: Board,
    pub(crate) start: Vec<(Register, u64)>,
    pub(crate) steps: Vec<Step>,
    pub(crate) epochs: Vec<Epoch>,
    /// What the user changed, on arriving at each tick.
    pub(crate) edits: BTreeMap<u64, Vec<Edit>>,
    /// Set if the instruction after the last step ended the program.
    pub(crate) end: Option<End>,
}

/// What stays the same about a target.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Board {
    pub xlen: u32,
    /// Rather than a whole machine.
    pub is_process: bool,
    /// Later areas override earlier ones.
    pub areas: Vec<Area>,
    /// Whether nothing exists outside the areas.
    pub is_complete: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Area {
    pub kind: AreaKind,
    pub start: u64,
    pub size: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum AreaKind {
    Ram,
    Rom,
    Device,
    /// Memory, going by the program's file alone. It is read only as far as it is asked for.
    Program {
        writable: bool,
        executable: bool,
    },
}

/// One instruction, or one stride of many.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Step {
    /// The tick after it.
    pub until: u64,
    pub is_stride: bool,
    /// The general registers that changed, and any others that were read.
    pub registers: Vec<(Register, u64)>,
    pub memory: Vec<(u64, Vec<u8>)>,
    pub signal: Option<Signal>,
    /// The epoch that starts after it, if one does.
    pub epoch: Option<u32>,
}

/// A process stopped at the instruction.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Signal {
    /// By GDB's numbering.
    pub number: u8,
    /// Whether the memory that the instruction stores to turned out to be read-only.
    pub read_only: bool,
    /// Once it had been delivered, unless it was fatal.
    pub registers: Vec<(Register, u64)>,
}

/// A stretch of time in which only the instructions that the model follows change memory.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Epoch {
    /// Memory as it was when the epoch began.
    pub fetched: BTreeMap<u64, Vec<u8>>,
    /// Addresses that the target would not read.
    pub refused: BTreeSet<u64>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Edit {
    Register(Register, u64),
    /// At a physical address.
    Memory(u64, Vec<u8>),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, thiserror::Error)]
pub enum End {
    #[error("the program exited with status {0}")]
    Exited(u8),
    #[error("the program was killed by signal {0}")]
    Killed(u8),
    #[error("the target closed the connection, as it does when it is switched off")]
    SwitchedOff,
}

impl Board {
    pub(crate) fn area(&self, address: u64) -> Option<&Area> {
        self.areas.iter().rev().find(|area| address.wrapping_sub(area.start) < area.size)
    }

    /// Whether reading may have an effect, or give what was never written.
    pub(crate) fn may_be_device(&self, address: u64) -> bool {
        self.area(address)
            .map_or(!self.is_process && !self.is_complete, |area| area.kind == AreaKind::Device)
    }
}

impl Trace {
    /// The last tick.
    pub fn length(&self) -> u64 {
        self.steps.last().map_or(0, |step| step.until)
    }

    /// The step in which the instruction at `tick` ran, and the tick at which it began.
    pub(crate) fn step_at(&self, tick: u64) -> Option<(usize, u64)> {
        let index = self.steps.partition_point(|step| step.until <= tick);
        (index < self.steps.len())
            .then(|| (index, index.checked_sub(1).map_or(0, |earlier| self.steps[earlier].until)))
    }
}
