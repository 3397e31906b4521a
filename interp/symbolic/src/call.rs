//! The state in which a function starts, for any arguments.

use crate::{EntryError, Path, SymbolicMemory, Unknown};
use strata_isa::abi;
use strata_isa::{Model, SlotKind};
use strata_machine::{Memory, Permissions, Region};
use strata_platform::{CallLayout, LaunchError};
use strata_program::OutsideKind;
use strata_term::Term;

/// The memory symbol for what a parameter's buffer holds at entry, indexed from its first byte.
pub fn buffer_contents(parameter: usize) -> Term {
    Term::memory(&format!("buffer{parameter}"))
}

/// `arguments` has a term for each parameter, as wide as its type. The stack, which is the first area,
/// lies `shift` bytes from its home. It holds anything, as do the registers that the psABI leaves open.
pub fn enter_shifted(
    model: &Model,
    layout: &CallLayout,
    arguments: &[Term],
    shift: Term,
) -> Result<Path, EntryError> {
    let mut files = Memory::new();
    layout.map_files(&mut files)?;
    for variable in layout.outside.iter().filter(|outside| outside.kind == OutsideKind::Variable) {
        files.map(Region::ram(variable.address, variable.size, Permissions::RW, &*variable.name));
    }
    let mut memory = SymbolicMemory::new(files, Vec::new());
    let (start, capacity) = (layout.stack.start, layout.stack.end - layout.stack.start);
    let stack =
        Unknown::new("stack", start, capacity, Term::word(capacity), Term::memory("$stack"));
    memory.add(Unknown { shift, ..stack });
    let mut hart = model.reset(layout.entry)?;
    for info in model
        .slots()
        .iter()
        .filter(|info| matches!(info.kind, SlotKind::Integer(_) | SlotKind::Float(_)))
    {
        hart.set_term(info.slot, Term::symbol(&format!("${}", info.name), info.width));
    }
    let state = layout.entry_state(arguments);
    for (name, value) in state.registers {
        let slot = model.slot(name).ok_or_else(|| LaunchError::MissingRegister(name.to_owned()))?;
        let value = if name == abi::name::SP { value.add(shift) } else { value };
        hart.set_term(slot, value.resize(model.slot_info(slot).width, false));
    }
    state.stack.into_iter().for_each(|(address, value)| memory.store(address, value));
    Ok(Path {
        return_address: Some(layout.return_address),
        has_stale_vectors: true,
        ..Path::new(model, hart, memory)
    })
}
