//! The things that an engine can have traced.

use super::Trace;
use super::cells::{Assumption, CellMap};
use super::tracer::{ReadMemory, Subject};
use crate::value::low_mask;
use crate::{AccessKind, Fetched, SailError, Value};
use strata_term::Term;

impl CellMap {
    /// Of a tick in which no interrupt is due. The word has no bits beyond its `length` in bytes.
    pub fn trace_instruction(&mut self, cells: &[u64], word: u32, length: u8) -> Trace {
        self.trace_tick(cells, Some(Fetched { word, length }), Subject::Instruction)
    }

    /// Of a tick that traps on the way to memory, along its present path through the page table. With no
    /// instruction, it is one that takes an interrupt or cannot fetch. Its loads are physical.
    pub fn trace_fault(
        &mut self,
        cells: &[u64],
        instruction: Option<Fetched>,
        memory: ReadMemory,
    ) -> Trace {
        self.trace_tick(cells, instruction, Subject::Fault(memory))
    }

    fn trace_tick(
        &mut self,
        cells: &[u64],
        instruction: Option<Fetched>,
        subject: Subject,
    ) -> Trace {
        let (word, pinned) = instruction.map_or((0, u64::MAX), |Fetched { word, length }| {
            let matching = self.encodings.iter().filter(|it| it.length == length);
            let matching = matching.filter(|it| word & it.mask == it.value).map(|it| it.mask);
            let opcode = matching.fold(self.opcode_bits(length), |a, b| a | b);
            (word, u64::from(opcode) | !low_mask(8 * u32::from(length)))
        });
        let step = self.model.step_function;
        self.trace(cells, (word.into(), 32, pinned), subject, &|tracer| {
            let mut thread = tracer.start(step, &[])?;
            thread.instruction = instruction.map(|_| tracer.pinned_argument());
            thread.is_faulting = matches!(subject, Subject::Fault(_));
            Ok(thread)
        })
    }

    /// Of `strata_probe_page`. Its result is all ones where the model refuses.
    pub fn trace_probe(
        &mut self,
        cells: &[u64],
        page: u64,
        kind: AccessKind,
        memory: ReadMemory,
    ) -> Trace {
        let function = self.model.function("strata_probe_page");
        let tag = self.model.access_tags.iter().find(|known| known.1 == kind).map(|it| it.0);
        self.trace(cells, (page, 64, 0xfff), Subject::Function(memory), &|tracer| {
            let page = Value::from_term(tracer.pinned_argument());
            tracer.start(function.clone()?, &[page, Value::Enum(tag.ok_or(SailError::Host)?)])
        })
    }

    /// Whether the next tick takes an interrupt, and what that depends on. Where the model cannot
    /// say, its traces of instructions assume what they need.
    pub fn trace_interrupts(&mut self, cells: &[u64]) -> (bool, Vec<Assumption>) {
        let Ok(function) = self.model.function("strata_interrupt_is_due") else {
            return (false, Vec::new());
        };
        let trace = self.trace(cells, (0, 32, !0), Subject::Function(&|_, _| None), &|it| {
            it.start(function, &[])
        });
        (trace.effects.is_none_or(|it| it.result != Term::FALSE), trace.assumptions)
    }
}
