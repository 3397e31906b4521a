//! What is known of each register before each instruction, whatever the inputs.

use super::syntax::{Function, Instruction, Operand};

/// By instruction, then by register: whether some path from there reads it before setting it.
pub(super) fn liveness(function: &Function) -> Vec<Vec<bool>> {
    let length = function.code.len();
    let mut live = vec![vec![false; function.registers.len()]; length];
    let mut predecessors = vec![Vec::new(); length];
    let mut pending = Vec::new();
    for (pc, instruction) in function.code.iter().enumerate() {
        function.successors(pc).for_each(|next| predecessors[next].push(pc));
        pending.extend(instruction.reads().iter().map(|&register| (pc, register)));
    }
    while let Some((pc, register)) = pending.pop() {
        if !std::mem::replace(&mut live[pc][register], true) {
            let keeps = |before: &&usize| function.code[**before].writes() != Some(register);
            pending.extend(predecessors[pc].iter().filter(keeps).map(|&before| (before, register)));
        }
    }
    live
}

/// By instruction, then by register: whether it may be unset, or hold a string or a name.
pub(super) fn doubtful(function: &Function) -> Vec<Vec<bool>> {
    let mut doubtful = vec![vec![false; function.registers.len()]; function.code.len()];
    let mut pending: Vec<_> = (0..function.registers.len()).map(|register| (0, register)).collect();
    for (pc, instruction) in function.code.iter().enumerate() {
        if let Instruction::Set(to, Operand::Opaque(_)) = *instruction {
            pending.extend(function.successors(pc).map(|next| (next, to)));
        }
    }
    while let Some((pc, register)) = pending.pop() {
        if std::mem::replace(&mut doubtful[pc][register], true) {
            continue;
        }
        let instruction = &function.code[pc];
        let kept = (instruction.writes() != Some(register)).then_some(register);
        let copy = match *instruction {
            Instruction::Move(to, from) if from == register => Some(to),
            _ => None,
        };
        for register in kept.into_iter().chain(copy) {
            pending.extend(function.successors(pc).map(|next| (next, register)));
        }
    }
    doubtful
}
