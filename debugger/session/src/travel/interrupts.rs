//! Passing over the interrupts of a simulated machine, as over calls.

use crate::stops::Waypoint;
use crate::travel::{Moved, Travel};
use strata_concrete::TrapRecord;
use strata_machine::Tick;
use strata_protocol::{Direction, Mode};

impl Travel<'_> {
    fn last_interrupt(&self) -> Option<TrapRecord> {
        let is_simulated = self.modes.current() == Mode::Concrete && self.modes.witness.is_none();
        let last = self.modes.concrete.concrete().last_trap();
        last.filter(|last| is_simulated && last.trap.is_interrupt())
    }

    /// Runs the instruction at the pc, or else the whole handler of an interrupt that comes first.
    /// Says whether the instruction ran.
    pub(crate) fn step_or_handle(&mut self) -> Moved<bool> {
        let (now, least_stack) = (self.modes.active().tick(), self.stack_pointer());
        self.step_instructions(Direction::Forward, 1)?;
        let Some(taken) = self.last_interrupt().filter(|last| last.tick == now) else {
            return Ok(true);
        };
        let back = Waypoint { address: taken.pc, least_stack };
        self.run_on(Direction::Forward, &[back]).map(|()| false)
    }

    /// Undoes the instruction before the pc, and the handlers that ran since.
    pub(crate) fn undo_past_interrupts(&mut self) -> Moved {
        let handled = self.modes.active().tick().0 - self.before_interrupts()?.0;
        self.step_instructions(Direction::Backward, handled + 1)
    }

    /// The first tick of the handlers that have just returned to the pc; the present if none has.
    pub(crate) fn before_interrupts(&mut self) -> Moved<Tick> {
        let (now, pc) = (self.modes.active().tick(), self.modes.active().pc());
        let mut first = now;
        while let Some(taken) =
            self.last_interrupt().filter(|last| last.pc == pc && last.tick < first)
        {
            self.seek(Tick(first.0 - 1))?;
            let previous = self.modes.active().pc();
            let execution = self.modes.active();
            if crate::instruction::trap_returns(self.code, execution, previous..previous + 1)
                .is_empty()
            {
                break;
            }
            first = taken.tick;
            self.seek(first)?;
        }
        if self.modes.active().tick() != now {
            self.seek(now)?;
        }
        Ok(first)
    }
}
