//! What a target was seen to do during one segment. It mentions no model.

use crate::register::Register;
use std::collections::{BTreeMap, BTreeSet};
use std::ops::RangeInclusive;
use strata_machine::PAGE_SIZE;

#[derive(Clone, Debug, Default)]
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
#[derive(Clone, Debug, Default)]
pub struct Board {
    pub xlen: u32,
    /// Rather than a whole machine.
    pub is_process: bool,
    /// Later areas override earlier ones.
    pub areas: Vec<Area>,
    /// Whether nothing exists outside the areas.
    pub is_complete: bool,
    /// The program's writable segments.
    pub(crate) variables: Vec<RangeInclusive<u64>>,
    /// Where a bare program says that it is done.
    pub(crate) tohost: Option<u64>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Area {
    pub kind: AreaKind,
    pub start: u64,
    pub size: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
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

/// One instruction, or one stride of many.
#[derive(Clone, Debug, Default)]
pub(crate) struct Step {
    /// The tick after it.
    pub until: u64,
    pub is_stride: bool,
    pub is_interrupt: bool,
    /// The general registers that changed, and any others that were read.
    pub registers: Vec<(Register, u64)>,
    pub memory: Vec<(u64, Vec<u8>)>,
    pub signal: Option<Signal>,
    /// The epoch that starts after it, if one does.
    pub epoch: Option<u32>,
}

/// A process stopped at the instruction.
#[derive(Clone, Debug, Default)]
pub(crate) struct Signal {
    /// By GDB's numbering.
    pub number: u8,
    /// Whether the memory that the instruction stores to turned out to be read-only.
    pub read_only: bool,
    /// Once it had been delivered, unless it was fatal.
    pub registers: Vec<(Register, u64)>,
}

/// A stretch of time in which only the instructions that the model follows change memory.
#[derive(Clone, Debug, Default)]
pub(crate) struct Epoch {
    /// Memory as it was when the epoch began.
    pub fetched: BTreeMap<u64, Vec<u8>>,
    /// Addresses that the target would not read.
    pub refused: BTreeSet<u64>,
}

#[derive(Clone, Debug)]
pub(crate) enum Edit {
    Register(Register, u64),
    /// At a physical address.
    Memory(u64, Vec<u8>),
    /// A write to what may be a device, after which this epoch begins.
    Forget(u32),
    /// The hart at this position is followed from here on. It has these registers.
    Hart(u32, Vec<(Register, u64)>),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum End {
    #[error("the program exited with status {0}")]
    Exited(u8),
    #[error("the program was killed by {}", strata_gdb::signal::name(*.0))]
    Killed(u8),
    #[error("the target closed the connection, as it does when it is switched off")]
    SwitchedOff,
    #[error("the program wrote status {0} to tohost")]
    Reported(u64),
}

impl Area {
    pub fn last(&self) -> u64 {
        self.start.saturating_add(self.size.saturating_sub(1))
    }
}

impl Epoch {
    /// A fetched stretch that holds an address. None crosses a page.
    pub fn stretch_at(&self, address: u64) -> Option<(u64, &[u8])> {
        let mut nearby = self.fetched.range(address & !(PAGE_SIZE - 1)..=address).rev();
        let found = nearby.find(|(start, bytes)| address - *start < bytes.len() as u64);
        found.map(|(start, bytes)| (*start, &bytes[..]))
    }
}

impl Board {
    /// A bare machine that has these areas and nothing else.
    pub fn bare(xlen: u32, areas: Vec<Area>) -> Self {
        Self { xlen, areas, is_complete: true, ..Self::default() }
    }

    /// Says where the program's file puts memory. Whatever else is known comes first.
    pub fn set_program(&mut self, areas: Vec<Area>) {
        self.areas.retain(|area| !matches!(area.kind, AreaKind::Program { .. }));
        let is_writable =
            |area: &&Area| matches!(area.kind, AreaKind::Program { writable: true, .. });
        self.variables =
            areas.iter().filter(is_writable).map(|area| area.start..=area.last()).collect();
        if !self.is_complete {
            self.areas.splice(0..0, areas);
        }
    }

    /// The word is taken for a device, so that a stride ends before each store to it.
    pub fn set_tohost(&mut self, address: Option<u64>) {
        self.tohost = address.filter(|_| !self.is_process);
        self.areas.extend(self.tohost.map(|start| Area { kind: AreaKind::Device, start, size: 8 }));
    }

    pub fn area(&self, address: u64) -> Option<&Area> {
        self.areas.iter().rev().find(|area| address.wrapping_sub(area.start) < area.size)
    }

    /// Whether reading may have an effect, or give what was never written.
    pub(crate) fn may_be_device(&self, address: u64) -> bool {
        self.area(address)
            .map_or(!self.is_process && !self.is_complete, |area| area.kind == AreaKind::Device)
    }
}

#[derive(Debug, thiserror::Error)]
pub enum TraceError {
    #[error("its steps are out of order after tick {after}")]
    OutOfOrder { after: u64 },
    #[error("its memory at {start:#x} is not part of one page")]
    AcrossPages { start: u64 },
}

impl Trace {
    /// The last tick.
    pub fn length(&self) -> u64 {
        self.steps.last().map_or(0, |step| step.until)
    }

    /// The position of the step in which the instruction at `tick` ran, or will run.
    pub(crate) fn step_at(&self, tick: u64) -> usize {
        self.steps.partition_point(|step| step.until <= tick)
    }

    pub(crate) fn epoch_at(&self, tick: u64) -> usize {
        let earlier = &self.steps[..self.step_at(tick)];
        let mut edits = self.edits.range(..=tick).flat_map(|(_, edits)| edits).rev();
        let edited =
            edits.find_map(|edit| if let Edit::Forget(epoch) = edit { Some(*epoch) } else { None });
        earlier.iter().rev().find_map(|step| step.epoch).max(edited).unwrap_or(0) as usize
    }

    /// Why a trace from a file cannot be followed, if it cannot.
    pub fn check(&self) -> Result<(), TraceError> {
        let mut tick = 0;
        for step in &self.steps {
            if step.until <= tick || (!step.is_stride && step.until != tick + 1) {
                return Err(TraceError::OutOfOrder { after: tick });
            }
            tick = step.until;
        }
        let stretches = self.epochs.iter().flat_map(|epoch| &epoch.fetched);
        match stretches.into_iter().find(|(start, bytes)| {
            bytes.is_empty() || *start % PAGE_SIZE + bytes.len() as u64 > PAGE_SIZE
        }) {
            Some((start, _)) => Err(TraceError::AcrossPages { start: *start }),
            None => Ok(()),
        }
    }
}
