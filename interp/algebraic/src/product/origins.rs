//! Whether a value was computed from an address that means something to one side alone.
//!
//! The two sides have different frames and different data, perhaps at equal addresses. So `table[end -
//! start]` must not pass for an access through `end`, though it is a sum that has that pointer in it.

use super::image::{Image, Pointee};
use super::world::Findings;
use crate::ml::{Block, Ml};
use strata_term::{Op, Term, TermSet, post_order};

/// A larger constant in an address may be the distance from a pointer to a program's data.
const LARGEST_OFFSET: u128 = 1 << 16;

/// What the lifting took on trust, if the program does not bear it out.
pub fn mistake(ml: &Ml, image: &Image, findings: &Findings) -> Option<&'static str> {
    let is_own = |value: Term| value.as_u64().is_some_and(|at| image.contains(at));
    let is_distant =
        |value: Term| value.as_signed().is_some_and(|by| by.unsigned_abs() >= LARGEST_OFFSET);
    let is_from_frame =
        |value: Term| value.width() == image.program.xlen && is_in_stack_array(ml, value);
    let may_be_own = |value: Term| {
        is_own(value) || is_distant(value) || Pointee::is_base(value) || is_from_frame(value)
    };
    let is_pointer = |value: Term| {
        let is_data = |at| image.layout.stack.contains(&at) || image.pointee(at).is_some();
        value.width() == image.program.xlen && value.as_u64().is_some_and(is_data)
    };
    if any_is_made_of(&findings.addresses, ml, may_be_own) {
        Some("has a pointer that may or may not be to its own data")
    } else if any_is_made_of(&findings.exposed, ml, is_pointer) {
        Some("gives away a pointer to its frame, or one that may or may not be to its own data")
    } else {
        None
    }
}

fn is_in_stack_array(ml: &Ml, load: Term) -> bool {
    let parameters = ml.blocks.iter().flat_map(|block| &block.parameters);
    let arrays = parameters.filter(|own| matches!(own.location, crate::ml::Location::Array(_)));
    let arrays: Vec<Term> =
        arrays.map(|own| own.symbol).chain(ml.arenas.iter().map(|own| own.contents)).collect();
    let mut memory = load.as_load().map(|(memory, _)| memory);
    while let Some(inner) = memory.and_then(|own| own.args().iter().find(|arg| arg.is_memory())) {
        memory = Some(*inner);
    }
    memory.is_some_and(|memory| arrays.contains(&memory))
}

/// Whether a source reaches any of the values through sums, choices, variables or memory.
fn any_is_made_of(values: &[Term], ml: &Ml, is_source: impl Fn(Term) -> bool) -> bool {
    let parts = post_order(ml.blocks.iter().flat_map(Block::terms).chain(values.iter().copied()));
    let mut reached: TermSet = parts.iter().copied().filter(|&part| is_source(part)).collect();
    let mut count = 0;
    while std::mem::replace(&mut count, reached.len()) != reached.len() {
        for &part in &parts {
            let carriers = match (part.op(), part.args()) {
                (Op::Equal | Op::ULess | Op::SLess | Op::Apply(_), _) => vec![],
                (Op::Read, &[memory, _]) => vec![memory],
                (Op::Write, &[memory, _, byte]) => vec![memory, byte],
                (Op::Select, &[_, yes, no]) => vec![yes, no],
                (Op::Add | Op::Sub, all) => all.to_vec(),
                // A mask or a factor is no address.
                (_, all) => all.iter().copied().filter(|arg| !arg.is_constant()).collect(),
            };
            if carriers.iter().any(|carrier| reached.contains(carrier)) {
                reached.insert(part);
            }
        }
        for exit in ml.blocks.iter().flat_map(|block| &block.exits) {
            let parameters = exit.to.map(|to| ml.blocks[to].symbols()).unwrap_or_default();
            for (parameter, value) in parameters.into_iter().zip(&exit.arguments) {
                reached.extend(reached.contains(value).then_some(parameter));
            }
        }
    }
    values.iter().any(|value| reached.contains(value))
}
