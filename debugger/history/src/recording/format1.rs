//! Reads the two sections that only format 1 has, and gives what format 2 would hold. Its other
//! sections have the same bytes in both. These types are that format, and never change.
//!
//! Its log holds the host's answers to the kernel of its day, which `strata_platform` keeps for it.

use serde::Deserialize;
use strata_isa::Model;
use strata_machine::wire::{self, Bytes, Contents, Effect, Mapping, PlatformState, Register};
use strata_machine::{Chunk, MachineState, Memory};
use strata_subject::{RecordingError, Sections, Tag};

pub const STATE: Tag = *b"INIT";
pub const HISTORY: Tag = *b"HIST";

/// The hart is stored as it differs from one that has just been reset.
#[derive(Deserialize)]
struct FirstState {
    pc: u64,
    csrs: Vec<(u16, u64)>,
    registers: Vec<(String, u64)>,
    regions: Vec<Region>,
    /// Addresses, and the bytes there.
    runs: Vec<(u64, Bytes)>,
    platform: Platform,
}

#[derive(Deserialize)]
struct Region {
    start: u64,
    size: u64,
    /// To read, to write and to execute.
    rights: [bool; 3],
    /// The first three variants are the same.
    contents: Contents,
    name: String,
}

/// The number of its kind, and then its state.
#[derive(Deserialize)]
struct Platform(Bytes);

#[derive(Deserialize)]
struct Branch {
    /// The parent and the tick.
    fork: Option<(u32, u64)>,
    end: u64,
    is_finished: bool,
    /// All of it, the part that the parent has too.
    log: Vec<Bytes>,
    changes: Vec<(u64, wire::Change)>,
    digests: Vec<(u64, u32)>,
    /// The end of the output, its size, and whether more was dropped. A replay makes all of it again.
    _output: (Vec<(u64, u32, Bytes)>, u64, bool),
    traps: Vec<[u64; 3]>,
    depths: Vec<(u64, u32)>,
}

pub fn first_state(
    sections: &Sections,
    model: &Model,
) -> Result<(MachineState, PlatformState), RecordingError> {
    let (state, malformed): (FirstState, _) =
        (sections.get(STATE)?, |why: String| RecordingError::Malformed(STATE, why));
    let mut machine = MachineState::new(
        model.reset(state.pc).map_err(|why| malformed(why.to_string()))?,
        Memory::new(),
    );
    let csrs = state
        .csrs
        .into_iter()
        .map(|(number, value)| Effect::Register(Register::Csr(number), value));
    let registers = state
        .registers
        .into_iter()
        .map(|(name, value)| Effect::Register(Register::Named(name), value));
    let regions =
        state.regions.into_iter().map(|Region { start, size, rights, contents, name }| {
            let rights = rights.iter().rev().fold(0, |bits, &has| bits << 1 | u8::from(has));
            Effect::Map(Mapping { start, size, rights, contents, name })
        });
    let runs = state.runs.into_iter().map(|(address, bytes)| Effect::Write { address, bytes });
    for effect in csrs.chain(registers).chain(regions).chain(runs) {
        machine.apply(model, &effect).map_err(|why| malformed(why.to_string()))?;
    }
    let (name, bytes) = match state.platform.0.0.split_first() {
        Some((0, bytes)) => ("none", bytes),
        Some((1, bytes)) => ("linux-1", bytes),
        Some((2, bytes)) => ("bare-1", bytes),
        _ => return Err(malformed("its platform is unknown".to_owned())),
    };
    Ok((machine, PlatformState { name: name.to_owned(), bytes: Bytes(bytes.into()) }))
}

pub fn branches(sections: &Sections) -> Result<Vec<(wire::Branch, Vec<Chunk>)>, RecordingError> {
    let convert = |(branch, number): (Branch, u32)| {
        let Branch { fork, end, is_finished, log, changes, digests, traps, depths, .. } = branch;
        let fork = fork.map(|(parent, tick)| wire::Fork { parent, tick, log_position: 0 });
        let changes = changes.into_iter().map(|(tick, change)| (tick, 0, change)).collect();
        let (digests_cover_memory, turns) = (true, Vec::new());
        let branch = wire::Branch {
            number,
            fork,
            end,
            is_finished,
            changes,
            digests,
            digests_cover_memory,
            traps,
            depths,
            turns,
        };
        (branch, log.into_iter().map(|entries| Chunk::Held(entries.0.into())).collect())
    };
    Ok(sections.get::<Vec<Branch>>(HISTORY)?.into_iter().zip(0..).map(convert).collect())
}
