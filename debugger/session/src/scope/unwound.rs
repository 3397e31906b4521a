//! A machine as the unwinder sees it.

use std::ops::Range;
use strata_history::Execution;
use strata_machine::{HartId, Tick};
use strata_program::{Frame, FrameRule, Interruption, Target, call_depth, frame_address, unwind};
use strata_subject::CodeMap;

/// A machine as the unwinder sees it.
pub(crate) struct Unwound<'a> {
    code: &'a CodeMap,
    execution: &'a mut dyn Execution,
}

impl<'a> Unwound<'a> {
    pub fn new(code: &'a CodeMap, execution: &'a mut dyn Execution) -> Self {
        Self { code, execution }
    }

    /// Innermost first.
    pub fn frames(&mut self, limit: usize) -> Vec<Frame> {
        unwind(self.code.images(), self, limit)
    }

    /// The canonical frame address of the running call.
    pub fn frame_address(&mut self) -> Option<u64> {
        frame_address(self.code.images(), self)
    }

    /// What [`CodeMap::seen_traps`] is of, if it is of the present.
    pub fn moment(&mut self) -> (Tick, HartId, u64, u64) {
        let stack = self.code.registers.stack_pointer(self.execution.machine()).unwrap_or(0);
        (self.execution.tick(), self.execution.viewpoint().hart, self.execution.pc(), stack)
    }

    pub fn call_depth(&mut self, limit: usize) -> usize {
        call_depth(self.code.images(), self, limit)
    }
}

impl Target for Unwound<'_> {
    fn pc(&mut self) -> u64 {
        self.execution.pc()
    }

    fn register(&mut self, dwarf: u16) -> Option<u64> {
        self.execution.machine().register(self.code.registers.by_dwarf_number(dwarf)?).ok()?.known()
    }

    fn read(&mut self, address: u64, out: &mut [u8]) -> bool {
        self.execution.machine().read_bytes(address, out).is_ok()
    }

    fn thread_storage(&mut self, bias: u64) -> Option<u64> {
        super::thread_storage::storage_of_library(self.code, self.execution, bias)
    }

    fn interruption(&mut self, pc: u64, stack: u64) -> Option<Interruption> {
        let seen = &self.code.seen_traps;
        let trap = seen.traps.iter().find(|trap| trap.frame == (pc, stack))?;
        (seen.moment == Some(self.moment())).then(|| trap.interruption.clone())
    }

    fn frame_rule(&mut self, pc: u64, function: Option<Range<u64>>) -> Option<FrameRule> {
        if let Some(rule) = self
            .code
            .source_maps()
            .find_map(|map| map.frame_rule(pc))
            .or_else(|| self.code.seen_frames.get(&pc).cloned())
        {
            return Some(rule);
        }
        let (model, hart) = (&self.code.model, self.execution.hart().clone());
        strata_platform::frame_rule(model, &hart, pc, function, &mut |address, out| {
            self.read(address, out)
        })
    }
}
