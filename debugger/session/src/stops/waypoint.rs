//! The places that a move is heading for.

use strata_history::Execution;
use strata_machine::Breakpoint;
use strata_subject::{CodeMap, STACK_POINTER};

/// Such as a return address.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Waypoint {
    pub address: u64,
    /// A deeper call of the same function, with its stack pointer below this, does not count.
    pub least_stack: u64,
}

impl Waypoint {
    pub fn at(address: u64) -> Self {
        Self { address, least_stack: 0 }
    }

    /// The engine tests the depth, so that recursion below it costs no stops.
    pub fn breakpoint(&self, code: &CodeMap) -> Breakpoint {
        let slot = code.registers.by_dwarf_number(STACK_POINTER).filter(|_| self.least_stack > 0);
        let stack = slot.map(|slot| code.model.slot_info(slot).leaf);
        let condition = stack.map(|stack| stack.uge(stack.like(self.least_stack.into())));
        Breakpoint { condition, ..Breakpoint::at(self.address) }
    }

    pub fn is_reached(&self, code: &CodeMap, execution: &mut dyn Execution) -> bool {
        execution.pc() == self.address
            && code
                .registers
                .stack_pointer(execution.machine())
                .is_none_or(|sp| sp >= self.least_stack)
    }
}
