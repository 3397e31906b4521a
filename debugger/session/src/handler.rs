//! The code that a trap vector leads to, apart from the functions that it calls.

use crate::instruction::{Flow, Instruction, flow};
use std::collections::BTreeSet;
use strata_history::Execution;
use strata_isa::Environment;
use strata_program::SymbolKind;
use strata_subject::CodeMap;

/// How many instructions of a handler are followed.
const LONGEST: usize = 1024;
/// How many entries a vectored handler has.
const VECTORS: u64 = 16;

#[derive(Default)]
pub(crate) struct Handler {
    pub entries: Vec<u64>,
    /// The address of each instruction.
    pub body: BTreeSet<u64>,
    /// Each call, with the address that it returns to.
    pub calls: Vec<(u64, u64)>,
    /// Its returns from the trap.
    pub exits: Vec<u64>,
}

impl Handler {
    /// Those that the shown hart's `mtvec` and `stvec` lead to.
    pub fn all(code: &CodeMap, execution: &mut dyn Execution) -> Vec<Self> {
        let is_bare = code.model.environment() == Environment::Bare;
        let mut handler = |name| {
            let number = code.model.csr(name).filter(|_| is_bare)?.number;
            let vector = code.model.read_csr(execution.hart(), number).ok()?.as_u64()?;
            let count = if vector & 1 == 1 { VECTORS } else { 1 };
            let entries = (0..count).map(|index| (vector & !3).wrapping_add(4 * index)).collect();
            (vector != 0).then(|| Self::from_entries(entries, code, execution))
        };
        ["mtvec", "stvec"].into_iter().filter_map(&mut handler).collect()
    }

    fn from_entries(entries: Vec<u64>, code: &CodeMap, execution: &mut dyn Execution) -> Self {
        let mut waiting = entries.clone();
        let mut handler = Self { entries, ..Self::default() };
        while let Some(address) = waiting.pop().filter(|_| handler.body.len() < LONGEST) {
            if handler.body.contains(&address) {
                continue;
            }
            let Some(instruction) = Instruction::fetch(code, execution, address) else { continue };
            handler.body.insert(address);
            match (instruction.summary(code, execution), flow(code, execution, address)) {
                _ if code.model.returns_from_trap(instruction.word) => handler.exits.push(address),
                (_, Flow::Call { returns_to, .. }) => {
                    handler.calls.push((address, returns_to));
                    // A call that never returns may be followed by another function.
                    let next = code.symbol_at(returns_to);
                    let is_other = matches!(next, Some((it, 0)) if it.kind == SymbolKind::Function);
                    waiting.extend((!is_other).then_some(returns_to));
                }
                (Some(summary), _) => {
                    waiting.extend(instruction.successors(&summary, code).into_iter().flatten());
                }
                // Zeros are where code ends. Any other such instruction is about a CSR.
                (None, _) => waiting.extend((instruction.word != 0).then_some(instruction.end())),
            }
        }
        handler
    }

    /// Whether a frame at `pc` is this handler's own.
    pub fn holds(&self, pc: u64) -> bool {
        self.body.contains(&pc) || self.calls.iter().any(|call| call.1 == pc)
    }
}
