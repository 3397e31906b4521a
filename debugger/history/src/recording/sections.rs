//! The contents of each section. These types are the format: changing one needs a new version.

use crate::{Beginning, Branch, BranchId, Change, Events, Recorded};
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;
use strata_isa::Model;
use strata_machine::wire::Bytes;
use strata_machine::{Chunk, HostAccess, Journal, Memory, MemoryImage, Tick, Value};
use strata_program::Argument;
use strata_protocol::Error;
use strata_subject::Tag;

pub const STATE: Tag = *b"INIT";
pub const HISTORY: Tag = *b"HIST";
pub const BOOKMARKS: Tag = *b"MARK";

/// The hart is stored as it differs from one that has just been reset.
#[derive(Serialize, Deserialize)]
pub struct StateSection {
    pc: u64,
    csrs: Vec<(u16, u64)>,
    registers: Vec<(String, u64)>,
    memory: MemoryImage,
    platform: Vec<u8>,
}

impl StateSection {
    pub fn of(
        Beginning { hart, memory, platform, .. }: &Beginning,
        model: &Model,
    ) -> Result<Self, Error> {
        let pc = hart.get(model.pc());
        let reset = model.reset(pc).map_err(Error::part)?;
        let read = |hart, number| model.read_csr(hart, number).ok()?.as_u64();
        let csrs =
            model.csrs().iter().filter_map(|csr| Some((csr.number, read(hart, csr.number)?)));
        let slots = model.slots().iter().filter(|info| hart.get(info.slot) != reset.get(info.slot));
        Ok(Self {
            pc,
            csrs: csrs.filter(|&(number, value)| read(&reset, number) != Some(value)).collect(),
            registers: slots.map(|info| (info.name.clone(), hart.get(info.slot))).collect(),
            memory: memory.image(),
            platform: platform.clone(),
        })
    }

    pub fn restore(self, model: &Model, arguments: Vec<Argument>) -> Result<Beginning, String> {
        let mut hart = model.reset(self.pc).map_err(|error| error.to_string())?;
        for (number, value) in self.csrs {
            model.write_csr(&mut hart, number, value).map_err(|error| error.to_string())?;
        }
        for (name, value) in &self.registers {
            hart.set(slot(model, name)?, *value);
        }
        let memory = Memory::from_image(&self.memory).map_err(|error| error.to_string())?;
        Ok(Beginning { hart, memory, platform: self.platform, arguments })
    }
}

fn slot(model: &Model, name: &str) -> Result<strata_isa::Slot, String> {
    model.slot(name).ok_or_else(|| format!("the model {} has no register `{name}`", model.name()))
}

#[derive(Serialize, Deserialize)]
enum StoredChange {
    Register(String, u64),
    Csr(u16, u64),
    Memory { address: u64, bytes: u8, value: u64 },
    Signal(u8),
}

#[derive(Serialize, Deserialize)]
pub struct StoredBranch {
    pub fork: Option<(BranchId, Tick)>,
    pub end: Tick,
    finished: bool,
    journal: Vec<Bytes>,
    changes: Vec<(Tick, StoredChange)>,
    digests: BTreeMap<Tick, u32>,
    events: Events,
}

impl StoredBranch {
    pub fn of(
        Branch { fork, journal, changes, end, finished, events, .. }: Branch,
        digests: BTreeMap<Tick, u32>,
        model: &Model,
    ) -> Self {
        let known = |value: Value| value.known().unwrap_or_default();
        let store = |change| match change {
            Change::Register(slot, value) => {
                StoredChange::Register(model.slot_info(slot).name.clone(), known(value))
            }
            Change::Signal(number) => StoredChange::Signal(number),
            Change::Csr(number, value) => StoredChange::Csr(number, value),
            Change::Memory(address, value) => StoredChange::Memory {
                address,
                bytes: value.width().div_ceil(8) as u8,
                value: known(value),
            },
        };
        let changes = changes.into_iter().flat_map(|(tick, changes)| {
            changes.into_iter().map(move |change| (tick, store(change)))
        });
        let journal = journal.entries_from(0).flatten().map(Bytes).collect();
        Self { fork, end, finished, journal, changes: changes.collect(), digests, events }
    }

    pub fn restore(self, model: &Model) -> Result<Branch, String> {
        let Self { fork, end, finished, digests, events, .. } = self;
        let mut journal = Journal::new();
        journal.set_access(HostAccess::Sealed);
        self.journal.into_iter().for_each(|chunk| journal.push(Chunk::Held(chunk.0.into())));
        let mut changes = BTreeMap::<_, Vec<_>>::new();
        for (tick, change) in self.changes {
            changes.entry(tick).or_default().push(match change {
                StoredChange::Register(name, bits) => {
                    let slot = slot(model, &name)?;
                    Change::Register(
                        slot,
                        Value::Known { bits, width: model.slot_info(slot).width },
                    )
                }
                StoredChange::Signal(number) => Change::Signal(number),
                StoredChange::Csr(number, value) => Change::Csr(number, value),
                StoredChange::Memory { address, bytes: bytes @ 1..=8, value } => Change::Memory(
                    address,
                    Value::Known { bits: value, width: 8 * u32::from(bytes) },
                ),
                StoredChange::Memory { bytes, .. } => {
                    return Err(format!("a change covers {bytes} bytes"));
                }
            });
        }
        journal.seek(0);
        Ok(Branch {
            fork,
            journal,
            changes,
            end,
            finished,
            events,
            recorded: Some(Recorded { digests, heard: Tick(0) }),
        })
    }
}
