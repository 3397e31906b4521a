//! The state in which a function starts, for any arguments.

use crate::{Path, SymbolicMemory, Unknown};
use strata_isa::{Model, SlotKind};
use strata_machine::{Memory, Permissions, Region};
use strata_platform::CallLayout;
use strata_term::Term;

/// The memory symbol for what a parameter's buffer holds at entry, indexed from its first byte.
pub fn buffer_contents(parameter: usize) -> Term {
    Term::memory(&format!("buffer{parameter}"))
}

/// `arguments` has a term for each parameter, as wide as its type. `buffers` gives parameters a
/// buffer of so many bytes, which the caller must keep within [`CallLayout::buffer_limit`]; their
/// arguments are replaced. The stack, and the registers that the psABI leaves open, hold anything.
pub fn enter(
    model: &Model,
    layout: &CallLayout,
    arguments: &[Term],
    buffers: &[(usize, Term)],
) -> Result<Path, String> {
    let mut arguments = arguments.to_vec();
    let mut memory = Memory::new();
    layout.map_files(&mut memory).map_err(|error| error.to_string())?;
    let (start, capacity) = (layout.stack.start, layout.stack.end - layout.stack.start);
    let mut unknown = vec![Unknown {
        start,
        capacity,
        size: Term::word(capacity),
        contents: Term::memory("$stack"),
    }];
    for &(parameter, size) in buffers {
        let (start, contents) = (layout.buffer_address(parameter), buffer_contents(parameter));
        arguments[parameter] = arguments[parameter].like(start.into());
        unknown.push(Unknown { start, capacity: layout.buffer_limit(), size, contents });
    }
    for area in &unknown {
        memory.map(Region::ram(area.start, area.capacity, Permissions::RW, "[unknown]"));
    }
    let mut hart = model.reset(layout.entry).map_err(|error| error.to_string())?;
    for info in model
        .slots()
        .iter()
        .filter(|info| matches!(info.kind, SlotKind::Integer(_) | SlotKind::Float(_)))
    {
        hart.set_term(info.slot, Term::symbol(&format!("${}", info.name), info.width));
    }
    let mut memory = SymbolicMemory::new(memory, unknown);
    let state = layout.entry_state(&arguments);
    for (name, value) in state.registers {
        let slot = model.slot(name).ok_or_else(|| format!("the model has no register {name}"))?;
        hart.set_term(slot, value.resize(model.slot_info(slot).width, false));
    }
    state.stack.into_iter().for_each(|(address, value)| memory.store(address, value));
    Ok(Path { return_address: Some(layout.return_address), ..Path::new(model, hart, memory) })
}
