//! Gives each symbol one home for the whole function: the most used get registers.

use super::abi::{Passed, SLOT_BYTES, passing};
use super::{Home, Place, Register};
use crate::ir::{Function, Operand};
use crate::opcode::Operation;
use crate::types::Type;
use std::cmp::Reverse;

/// A use inside a loop counts as this many.
const LOOP_WEIGHT: u64 = 8;

pub(super) struct Homes {
    /// By symbol.
    pub of: Vec<Home>,
    /// The bytes at the bottom of the frame that outgoing arguments and symbols take.
    pub frame_bytes: u64,
    pub makes_calls: bool,
}

pub(super) fn assign(function: &Function) -> Homes {
    let calls =
        function.nodes.iter().filter(|node| matches!(node.operation(), Operation::Call { .. }));
    let outgoing = calls.map(|call| {
        let passed = passing(call.arguments().iter().map(|&child| function.type_of(child)));
        passed.iter().filter(|passed| matches!(passed, Passed::OnStack(_))).count() as u64
    });
    let outgoing = outgoing.max();
    let (makes_calls, mut frame_bytes) = (outgoing.is_some(), outgoing.unwrap_or(0) * SLOT_BYTES);

    let incoming = passing(function.parameter_types());
    let mut arrivals = vec![None; function.symbols.len()];
    for (parameter, passed) in function.parameters.iter().zip(&incoming) {
        if let Passed::In(register) = *passed {
            arrivals[parameter.index()] = Some(register);
        }
    }
    let mut free = [Type::Int64, Type::Double].map(|ty| {
        let spare = Register::arguments(ty)
            .filter(|&register| !makes_calls && !incoming.contains(&Passed::In(register)));
        spare.chain(Register::saved(ty)).collect::<Vec<_>>().into_iter()
    });

    let weights = weights(function);
    let mut order: Vec<usize> = (0..function.symbols.len()).collect();
    order.sort_by_key(|&index| Reverse(weights[index]));
    let mut homes = Vec::new();
    for index in order {
        let (symbol, weight) = (&function.symbols[index], weights[index]);
        let stays = arrivals[index]
            .filter(|register| !makes_calls && register.is_float() == symbol.ty.is_float());
        let register = (!symbol.address_taken)
            .then(|| stays.or_else(|| free[usize::from(symbol.ty.is_float())].next()));
        let reason = match register {
            None => "`loadaddr` names it, so it must be in memory".to_owned(),
            Some(None) => {
                format!("symbols that are used more took the registers (its weight is {weight})")
            }
            Some(_) if stays.is_some() => {
                "it arrives there, and the function makes no call".to_owned()
            }
            Some(_) if makes_calls => {
                format!("it must survive calls, and its weight of {weight} earns a saved register")
            }
            Some(_) => format!("its weight of {weight} earns a register"),
        };
        let place = register.flatten().map(Place::Register).unwrap_or_else(|| {
            frame_bytes += SLOT_BYTES;
            Place::Frame(frame_bytes - SLOT_BYTES)
        });
        homes.push((index, Home { place, reason }));
    }
    homes.sort_by_key(|(index, _)| *index);
    Homes { of: homes.into_iter().map(|(_, home)| home).collect(), frame_bytes, makes_calls }
}

/// How much each symbol is used. The blocks that a backward edge spans are taken for a loop.
fn weights(function: &Function) -> Vec<u64> {
    let mut loop_ends = vec![0; function.blocks.len()];
    for edge in function.block_ids().flat_map(|block| function.edges_from(block)) {
        let end = &mut loop_ends[edge.to.index()];
        *end = (edge.from.index() + 1).max(*end);
    }
    for index in 1..loop_ends.len() {
        loop_ends[index] = loop_ends[index].max(loop_ends[index - 1]);
    }
    let mut weights = vec![0; function.symbols.len()];
    for node in &function.nodes {
        if let Operand::Symbol(symbol) = node.operand {
            let block = function[node.tree].block.index();
            weights[symbol.index()] += if block < loop_ends[block] { LOOP_WEIGHT } else { 1 };
        }
    }
    weights
}
