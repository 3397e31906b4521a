//! Whole states in a recording: the first, and checkpoints. Each is stored as it differs from the one
//! before.

use super::{DIFFERENCES, FILE_PAGES, STATE};
use std::collections::HashMap;
use std::io::{self, Write};
use strata_concrete::{Snapshot, TrapRecord};
use strata_isa::{Environment, Hart, Model, SailError, Value};
use strata_machine::wire::{self, Effect};
use strata_machine::{HartId, MachineState, Memory, PAGE_SIZE, Tick, Trap};
use strata_subject::{RecordingError, Section, SectionWriter, Subject};

/// About 16 MiB of pages.
const EFFECTS_PER_SECTION: usize = 4096;
const PAGE_BYTES: usize = PAGE_SIZE as usize;
/// Few pages of a file begin with so many equal bytes.
const TELLING_BYTES: usize = 64;

/// What the first state is a change from.
pub fn blank(model: &Model) -> Result<MachineState, SailError> {
    Ok(MachineState::new(model.reset(0)?, Memory::new()))
}

/// A page that is the same as one of the program's `file` is stored as its place there.
pub fn put_differences(
    out: &mut SectionWriter<impl Write>,
    model: &Model,
    state: &MachineState,
    earlier: &MachineState,
    file: &[u8],
) -> io::Result<()> {
    let offsets = (0..).step_by(PAGE_BYTES);
    let pages = file.chunks_exact(PAGE_BYTES).zip(offsets);
    let by_start: HashMap<_, _> = pages.map(|it| (&it.0[..TELLING_BYTES], it)).collect();
    let offset_of = |bytes: &[u8]| {
        let &(page, offset) = by_start.get(bytes.get(..TELLING_BYTES)?)?;
        page.strip_prefix(bytes)?.iter().all(|&byte| byte == 0).then_some(offset)
    };
    let (mut effects, mut from_file, mut written) = (Vec::new(), wire::FilePages::new(), Ok(()));
    state.changes_since(earlier, model, |effect| {
        match &effect {
            Effect::Page { address, bytes } if let Some(offset) = offset_of(&bytes.0) => {
                from_file.push((*address, offset))
            }
            _ => effects.push(effect),
        }
        if effects.len() == EFFECTS_PER_SECTION {
            let effects = std::mem::take(&mut effects);
            written = std::mem::replace(&mut written, Ok(()))
                .and_then(|()| out.put(DIFFERENCES, &effects));
        }
    });
    written.and_then(|()| out.put(DIFFERENCES, &effects))?;
    if from_file.is_empty() { Ok(()) } else { out.put(FILE_PAGES, &from_file) }
}

/// The checkpoints that are worth their place: every so many of `all`, as far as the budget goes.
pub fn within_budget<'a>(
    model: &Model,
    first: &MachineState,
    all: &[&'a Snapshot],
    budget: u64,
) -> Vec<&'a Snapshot> {
    let is_storable = |snapshot: &&Snapshot| {
        snapshot.platform().save().is_some() && model_registers(model, snapshot.machine()).is_some()
    };
    let all: Vec<&Snapshot> = all.iter().copied().filter(is_storable).collect();
    let fits = |chosen: &Vec<&Snapshot>| {
        let (mut earlier, mut bytes) = (first, 0);
        chosen.iter().all(|snapshot| {
            let is_page =
                |effect: &Effect| matches!(effect, Effect::Page { .. } | Effect::Fill { .. });
            snapshot.machine().changes_since(earlier, model, |effect| {
                bytes += u64::from(is_page(&effect)) * PAGE_SIZE
            });
            earlier = snapshot.machine();
            bytes <= budget
        })
    };
    let every = |stride: usize| all.iter().copied().skip(stride - 1).step_by(stride).collect();
    (0..8).map(|power| every(1 << power)).find(fits).unwrap_or_default()
}

pub fn put_checkpoint(
    out: &mut SectionWriter<impl Write>,
    model: &Model,
    snapshot: &Snapshot,
    earlier: &MachineState,
) -> io::Result<()> {
    put_differences(out, model, snapshot.machine(), earlier, &[])?;
    let state = wire::State {
        tick: snapshot.tick().0,
        log_position: snapshot.journal_position() as u64,
        platform: snapshot.platform().save().ok_or(io::ErrorKind::Unsupported)?,
        model_registers: model_registers(model, snapshot.machine())
            .ok_or(io::ErrorKind::Unsupported)?,
        last_trap: snapshot
            .last_trap()
            .map(|last| [last.tick.0, last.pc, last.trap.cause, last.trap.value]),
    };
    out.put(STATE, &state)
}

pub fn trap_record([tick, pc, cause, value]: [u64; 4]) -> TrapRecord {
    TrapRecord { tick: Tick(tick), pc, trap: Trap { cause, value } }
}

/// Makes `machine` the next state in `sections`, and gives the rest of that state.
pub fn next_state<'a>(
    sections: &mut impl Iterator<Item = &'a Section>,
    subject: &Subject,
    machine: &mut MachineState,
) -> Result<Option<wire::State>, RecordingError> {
    let (model, file) = (&*subject.model, subject.recorded_file());
    for section in sections {
        if section.tag == DIFFERENCES {
            let effects: Vec<Effect> = section.decode()?;
            effects
                .iter()
                .try_for_each(|effect| machine.apply(model, effect))
                .map_err(|why| section.malformed(why))?;
        } else if section.tag == FILE_PAGES {
            for (address, offset) in section.decode::<wire::FilePages>()? {
                let page = file.slice(offset, PAGE_SIZE);
                let page = page.ok_or_else(|| section.malformed("the program has no such page"))?;
                let effect = Effect::Page { address, bytes: wire::Bytes(page.to_vec()) };
                machine.apply(model, &effect).map_err(|why| section.malformed(why))?;
            }
        } else if section.tag == STATE {
            let state: wire::State = section.decode()?;
            for (id, words) in &state.model_registers {
                let restored =
                    machine.hart_of_mut(HartId(*id)).and_then(|hart| restore(model, hart, words));
                restored.ok_or_else(|| section.malformed("its registers are not the model's"))?;
            }
            return Ok(Some(state));
        }
    }
    Ok(None)
}

/// A privileged hart has state with no name in the ABI. `None` if words cannot hold it.
fn model_registers(model: &Model, machine: &MachineState) -> Option<Vec<(u32, Vec<u64>)>> {
    let harts = machine.harts().into_iter().filter(|_| model.environment() == Environment::Bare);
    let of_hart = |(id, _): (HartId, _)| {
        let (hart, mut words, mut copy) = (machine.hart_of(id)?, Vec::new(), model.reset(0).ok()?);
        model.registers().for_each(|(register, _)| flatten(hart.register(register), &mut words));
        restore(model, &mut copy, &words).filter(|()| copy == *hart).map(|()| (id.0, words))
    };
    harts.map(of_hart).collect()
}

fn restore(model: &Model, hart: &mut Hart, words: &[u64]) -> Option<()> {
    let (mut words, reset) = (words.iter().copied(), model.reset(0).ok()?);
    model.registers().try_for_each(|(register, _)| {
        *hart.register_mut(register) = refill(reset.register(register), &mut words)?;
        Some(())
    })
}

fn flatten(value: &Value, words: &mut Vec<u64>) {
    match value {
        &Value::Bool(truth) => words.push(truth.into()),
        &Value::Int(number) => words.push(number as u64),
        &Value::Bits { value, .. } => words.push(value),
        Value::Enum(tag) => words.push(tag.0.into()),
        Value::Tuple(parts) | Value::Struct(_, parts) | Value::Vector(parts) => {
            parts.iter().for_each(|part| flatten(part, words));
        }
        _ => {}
    }
}

/// A value of the same shape, with the next words for its leaves.
fn refill(shape: &Value, words: &mut impl Iterator<Item = u64>) -> Option<Value> {
    let mut all =
        |parts: &[Value]| parts.iter().map(|part| refill(part, words)).collect::<Option<_>>();
    Some(match shape {
        Value::Tuple(parts) => Value::Tuple(all(parts)?),
        Value::Struct(name, parts) => Value::Struct(*name, all(parts)?),
        Value::Vector(parts) => Value::Vector(all(parts)?),
        Value::Bool(_) => Value::Bool(words.next()? != 0),
        Value::Int(_) => Value::Int(words.next()? as i64),
        &Value::Bits { width, .. } => Value::bits(width, words.next()?),
        Value::Enum(_) => Value::Enum(strata_isa::ir::Tag(words.next()?.try_into().ok()?)),
        other => other.clone(),
    })
}
