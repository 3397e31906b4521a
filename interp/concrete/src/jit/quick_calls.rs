//! System calls that a platform can make without the hart, such as reading the clock. They cost
//! less than giving the hart back would.

use super::Jit;
use crate::state::{State, TrapRecord};
use strata_isa::abi::{A0, A7, cause::USER_CALL};
use strata_isa::{Environment, Model, SlotKind};
use strata_machine::{Bus, Trap};

/// The cells that such a call involves.
#[derive(Clone, Copy)]
pub struct CallCells {
    number: usize,
    arguments: [usize; 4],
    reserved: usize,
}

impl CallCells {
    /// `None` but in a 64-bit RISC-V process, where every ABI agrees on them.
    pub fn of(model: &Model) -> Option<Self> {
        (model.is_riscv() && model.xlen() == 64 && model.environment() == Environment::User)
            .then_some(())?;
        let integer = |number| Some(model.slot_of_kind(SlotKind::Integer(number))?.index());
        let (arguments, reserved) = (
            [integer(A0)?, integer(A0 + 1)?, integer(A0 + 2)?, integer(A0 + 3)?],
            model.slot("reserved")?.index(),
        );
        Some(Self { number: integer(A7)?, arguments, reserved })
    }
}

impl Jit {
    /// Gives the cell and the value of the result, if the trap has been served.
    pub(super) fn call_quickly(&mut self, state: &mut State, trap: Trap) -> Option<(usize, u64)> {
        let (named, cells) = (self.call_cells.filter(|_| !self.is_due)?, self.mmu.cells());
        (trap.cause == USER_CALL && cells[named.reserved] == 0).then_some(())?;
        let (pc, tick) = (self.pc(), state.tick.after(self.done));
        let bus = &mut Bus { memory: &mut state.machine.memory, journal: &mut state.journal, tick };
        let result = state.platform.call_at_once(
            bus,
            cells[named.number],
            named.arguments.map(|it| cells[it]),
        )?;
        state.last_trap = Some(TrapRecord { tick, pc, trap });
        self.mmu.synchronise(&mut state.machine.memory);
        Some((named.arguments[0], result))
    }
}
