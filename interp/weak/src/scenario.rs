//! Some harts about to run on one memory.

use crate::event::Location;
use rustc_hash::FxHashMap;
use std::ops::Range;
use std::sync::Arc;
use strata_isa::{Hart, Model};
use strata_machine::Memory;
use strata_program::Program;

#[derive(Clone)]
pub struct Scenario {
    pub model: Arc<Model>,
    /// For names and source lines.
    pub program: Arc<Program>,
    pub memory: Memory,
    pub(crate) harts: Vec<Start>,
    /// Acquire and release marks, by pc, that no encoding can carry.
    pub(crate) annotations: FxHashMap<u64, (bool, bool)>,
    /// How often a loop may jump back.
    pub(crate) unroll: u32,
    /// Whether all memory counts as shared and every loop as bounded, as in herd.
    pub(crate) is_litmus: bool,
}

#[derive(Clone)]
pub(crate) struct Start {
    pub name: String,
    pub hart: Hart,
    /// The hart is done when it gets here.
    pub end: u64,
    pub stack: Range<u64>,
}

impl Scenario {
    pub fn hart_names(&self) -> impl Iterator<Item = &str> {
        self.harts.iter().map(|start| &*start.name)
    }

    pub(crate) fn initial(&self, location: Location) -> u64 {
        self.memory.peek_value(location.address, location.size).unwrap_or(0)
    }

    pub(crate) fn name(&self, address: u64) -> String {
        self.program.symbols.describe(address).unwrap_or_else(|| format!("{address:#x}"))
    }

    /// As a number, or as what it points to.
    pub(crate) fn value(&self, value: u64, size: u32) -> String {
        match self
            .program
            .symbols
            .at(value)
            .filter(|(symbol, offset)| value > 0xffff && *offset < symbol.size)
        {
            Some(_) => format!("&{}", self.name(value)),
            None => strata_term::to_signed(8 * size, value.into()).to_string(),
        }
    }

    /// The symbol and offset of an instruction, and its source line if there is one.
    pub(crate) fn place(&self, pc: u64) -> String {
        let line = self.program.line_at(pc).map(|row| {
            format!(" ({}:{})", row.line.file.rsplit('/').next().unwrap_or_default(), row.line.line)
        });
        self.name(pc) + &line.unwrap_or_default()
    }
}
