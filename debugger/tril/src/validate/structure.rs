//! The parts of the structure check that need no run: whether the map is a possible one.
//! That the code does what this map says is among the claims of `simulate`.

use crate::back::{SLOT_BYTES, STACK_ALIGNMENT};
use crate::{Compiled, FunctionId, Operation, Place, Register};
use rustc_hash::FxHashSet;
use strata_base::counted;

/// The first thing that is wrong with a function's map.
pub(super) fn flaw(compiled: &Compiled, id: FunctionId) -> Option<String> {
    let (function, routine) = (&compiled.unit[id], compiled.routine(id));
    let (name, frame) = (&function.name, &routine.frame);
    let is_whole = routine.blocks.len() == function.blocks.len()
        && routine.homes.len() == function.symbols.len()
        && routine.trees.len() == function.trees.len()
        && routine.nodes.len() == function.nodes.len();
    if !is_whole {
        return Some(format!("the map of `{name}` leaves out a block, a symbol or a node"));
    } else if !routine.blocks.is_sorted()
        || !routine.blocks.iter().all(|at| routine.code.contains(at))
    {
        return Some(format!("the blocks of `{name}` do not lie in its code, in order"));
    } else if !frame.size.is_multiple_of(STACK_ALIGNMENT) {
        return Some(format!("the frame of `{name}` has {} bytes, which misaligns sp", frame.size));
    }
    let is_saved = |register| frame.saved.iter().any(|(saved, _)| *saved == register);
    let homes = routine.homes.iter().zip(&function.symbols);
    let homes = homes.map(|(home, symbol)| (home.place, format!("`{}`", symbol.name)));
    let slots = frame
        .saved
        .iter()
        .map(|&(register, offset)| (Place::Frame(offset), format!("the saved {register}")));
    let mut taken = FxHashSet::default();
    homes.chain(slots).find_map(|(place, owner)| {
        let is_free = match place {
            Place::Register(register) => {
                register > Register::TP && (!register.survives_calls() || is_saved(register))
            }
            Place::Frame(offset) => offset.is_multiple_of(SLOT_BYTES) && offset < frame.size,
            Place::Constant(_) => false,
        };
        (!is_free || !taken.insert(place))
            .then(|| format!("{owner} of `{name}` is given {place}, which is not free for it"))
    })
}

/// What has been found in the code, once no claim about its structure is in doubt.
pub(super) fn summary(compiled: &Compiled) -> String {
    let functions = compiled.unit.functions();
    let count = |is_one: fn(Operation) -> bool| {
        functions
            .iter()
            .flat_map(|function| &function.nodes)
            .filter(|node| is_one(node.operation()))
            .count()
    };
    format!(
        "{}, {}, {} and {} have their counterparts; the frame is balanced and saved registers are kept",
        counted(functions.iter().map(|function| function.blocks.len()).sum(), "block"),
        counted(functions.iter().map(|function| function.symbols.len()).sum(), "symbol"),
        counted(count(|operation| matches!(operation, Operation::Call { .. })), "call"),
        counted(
            count(|operation| matches!(operation, Operation::Store | Operation::StoreIndirect)),
            "store"
        ),
    )
}
