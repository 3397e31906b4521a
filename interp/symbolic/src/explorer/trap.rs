//! What a trap means on a path. This module knows RISC-V's causes and Linux's system calls.
//!
//! Reading symbolic input, writing to the terminal and exiting are handled here, so that they take
//! terms. Any other call goes to the path's own copy of the platform, with its arguments pinned.

use super::tick::Tick;
use crate::path::Epoch;
use crate::system::System;
use crate::{End, Path};
use std::sync::{Arc, PoisonError};
use strata_isa::abi::cause::*;
use strata_isa::{Model, Slot};
use strata_machine::{Guest, Halt, MachineState, Trap, Use};
use strata_platform::SystemCall;
use strata_term::Term;

const READ: u64 = 63;
const WRITE: u64 = 64;
const EXITS: [u64; 2] = [93, 94];
const ARGUMENTS: [&str; 6] = ["a0", "a1", "a2", "a3", "a4", "a5"];

/// How many arguments a call has. Pinning a register that holds none would fork for nothing.
fn arity(number: u64) -> usize {
    SystemCall::numbered(number).and_then(|call| call.parameters).map_or(0, <[_]>::len)
}

fn describe(trap: Trap) -> End {
    let Trap { cause, value } = trap;
    let what = match cause {
        FETCH_MISALIGNED | FETCH_FAULT | FETCH_PAGE_FAULT => {
            format!("it jumps to {value:#x}, where there is no code")
        }
        ILLEGAL_INSTRUCTION => "an illegal instruction".to_owned(),
        BREAKPOINT => "a breakpoint instruction".to_owned(),
        LOAD_MISALIGNED | STORE_MISALIGNED => format!("a misaligned access to {value:#x}"),
        LOAD_FAULT | LOAD_PAGE_FAULT => format!("it may not read {value:#x}"),
        STORE_FAULT | STORE_PAGE_FAULT => format!("it may not write {value:#x}"),
        _ => format!("cause {cause:#x}"),
    };
    End::Trap(what)
}

fn register(model: &Model, name: &str) -> Result<Slot, End> {
    model.slot(name).ok_or_else(|| End::Unsupported(format!("the model has no register {name}")))
}

/// The path after the trapping instruction, or its end.
pub(crate) fn handle(model: &Arc<Model>, tick: &mut Tick, trap: Trap) -> Result<Path, End> {
    let word = tick.path.memory.load(tick.path.pc(), 4).ok().and_then(Term::as_u64);
    let is_illegal = trap.cause == ILLEGAL_INSTRUCTION;
    if let Some(missing) = word.filter(|_| is_illegal).and_then(|word| model.lacks(word as u32)) {
        return Err(End::Unsupported(missing.to_string()));
    } else if is_illegal
        && tick.path.has_stale_vectors
        && word.is_some_and(|word| model.awaits_vector_type(&tick.path.hart, word as u32))
    {
        return Err(End::Unsupported("it uses whatever vector type it is given".to_owned()));
    } else if trap.cause != USER_CALL || !model.is_riscv() {
        return Err(describe(trap));
    }
    let mut path = tick.path.clone();
    let first = register(model, "a0")?;
    let number = tick.pin(path.hart.term(register(model, "a7")?));
    if EXITS.contains(&number) {
        return Err(End::Exited(path.hart.term(first).truncate(8).zero_extend(32)));
    }
    let Some(mut system) = path.system.as_deref().cloned() else {
        return Err(End::Unsupported(format!("it makes system call {number}")));
    };
    let mut arguments = [0; ARGUMENTS.len()];
    for (argument, name) in arguments.iter_mut().zip(ARGUMENTS).take(arity(number)) {
        *argument = tick.pin(path.hart.term(register(model, name)?));
    }
    let [file, buffer, count, ..] = arguments;
    let permits = |wanted| path.memory.base().check(buffer, count, wanted).is_ok();
    let transferred = match (number, file, &mut system.input) {
        (READ, 0, Some(input)) if permits(Use::Write) => {
            let count = input.len().min(count as usize);
            (buffer..)
                .zip(input.drain(..count))
                .for_each(|(address, byte)| path.memory.store(address, byte));
            Some(count as u64)
        }
        (WRITE, 1 | 2, _) if permits(Use::Read) => {
            system.output.extend(
                (buffer..buffer + count).filter_map(|address| path.memory.load(address, 1).ok()),
            );
            Some(count)
        }
        _ => None,
    };
    if let Some(count) = transferred {
        path.hart.set(first, count);
        path.hart.set(path.pc_slot, path.pc() + 4);
    } else {
        call_platform(model, tick, &mut path, &mut system, trap)?;
    }
    path.system = Some(Arc::new(system));
    Ok(path)
}

fn call_platform(
    model: &Arc<Model>,
    tick: &Tick,
    path: &mut Path,
    system: &mut System,
    trap: Trap,
) -> Result<(), End> {
    let mut hart = path.hart.clone();
    hart.map_terms(|term| path.witness.evaluate(term));
    let shown = hart.clone();
    let before = path.memory.known_part().map_err(|error| End::Unsupported(error.to_string()))?;
    let mut machine = MachineState::new(hart, before.clone());
    let mut guest = Guest {
        model,
        machine: &mut machine,
        journal: &mut system.journal,
        tick: strata_machine::Tick(path.steps),
        control: tick.explorer.solver.control(),
    };
    let platform = system.platform.get_mut().unwrap_or_else(PoisonError::into_inner);
    if platform.threads().iter().any(|thread| thread.hart.0 != 0) {
        return Err(End::Unsupported(
            "it makes a system call, and has had other threads".to_owned(),
        ));
    }
    match platform.trap(&mut guest, trap) {
        Ok(()) if machine.hart != shown => {}
        Ok(()) => return Err(describe(trap)),
        Err(halt @ Halt::Signal { .. }) => return Err(End::Trap(halt.to_string())),
        Err(halt) => return Err(End::Unsupported(halt.to_string())),
    }
    if machine.harts().len() > 1 || platform.signal_due().is_some() {
        let what = "it starts a thread or a process, or is sent a signal";
        return Err(End::Unsupported(what.to_owned()));
    }
    let (result, MachineState { hart, memory, .. }) = (register(model, "a0")?, machine);
    for slot in model.slots().iter().map(|info| info.slot) {
        if slot == result || hart.get(slot) != shown.get(slot) {
            path.hart.set(slot, hart.get(slot));
        }
    }
    path.memory.adopt(&before, memory);
    path.epoch = Epoch::fresh();
    Ok(())
}
