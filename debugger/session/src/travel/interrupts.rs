//! Passing over interrupts and signal handlers, as over calls.

use crate::instruction::trap_returns;
use crate::stops::Waypoint;
use crate::travel::{Moved, Travel};
use strata_concrete::TrapRecord;
use strata_isa::Environment;
use strata_machine::Tick;
use strata_protocol::{Direction, Mode};
use strata_subject::RETURN_ADDRESS;

/// The two instructions that a signal handler returns to. Linux's ABI fixes their bytes, so that
/// unwinders can know a signal frame by them.
const SIGNAL_RETURN: [u8; 8] = [0x93, 0x08, 0xb0, 0x08, 0x73, 0x00, 0x00, 0x00];

/// Enough of a moment to tell whether one tick has entered a signal handler.
#[derive(Clone, Copy)]
struct Footing {
    pc: u64,
    /// Of the next instruction in memory.
    following: Option<u64>,
    stack: u64,
    return_address: u64,
}

impl Travel<'_> {
    fn last_trap(&self) -> Option<TrapRecord> {
        let is_simulated = self.modes.current() == Mode::Concrete && self.modes.witness.is_none();
        self.modes.concrete.concrete().last_trap().filter(|_| is_simulated)
    }

    fn footing(&mut self) -> Footing {
        let (pc, link) =
            (self.modes.active().pc(), self.code.registers.by_dwarf_number(RETURN_ADDRESS));
        let link = link.and_then(|slot| self.modes.active().hart().term(slot).as_u64());
        let following = self.look().instruction_at(pc).map(|instruction| instruction.end());
        Footing { pc, following, stack: self.stack_pointer(), return_address: link.unwrap_or(0) }
    }

    pub(super) fn is_signal_return(&mut self, address: u64) -> bool {
        let mut bytes = [0; 8];
        self.code.model.environment() == Environment::User
            && self.modes.active().machine().read_bytes(address, &mut bytes).is_ok()
            && bytes == SIGNAL_RETURN
    }

    /// No instruction both jumps and moves the stack.
    fn has_entered_handler(&mut self, before: Footing, after: Footing) -> bool {
        before.stack != after.stack
            && before.following != Some(after.pc)
            && self.is_signal_return(after.return_address)
            && !self.is_signal_return(before.pc.wrapping_sub(4))
    }

    /// Runs the instruction at the pc, or else the whole handler of an interrupt or a signal that
    /// comes first. Says whether the pc has moved on.
    pub(crate) fn step_or_handle(&mut self) -> Moved<bool> {
        let (now, before) = (self.modes.active().tick(), self.footing());
        self.step_instructions(Direction::Forward, 1)?;
        let after = self.footing();
        if self.has_entered_handler(before, after) {
            let exit = Waypoint { address: after.return_address, least_stack: after.stack };
            self.run_or_escape(&[exit], after.stack.max(before.stack))?;
            self.step_instructions(Direction::Forward, 2)?;
            return Ok(self.modes.active().pc() != before.pc);
        }
        let Some(taken) =
            self.last_trap().filter(|last| last.trap.is_interrupt() && last.tick == now)
        else {
            return Ok(true);
        };
        let back = Waypoint { address: taken.pc, least_stack: before.stack };
        self.run_on(Direction::Forward, &[back]).map(|()| false)
    }

    /// From inside a signal handler's own function, goes back to the tick before it was entered.
    /// `frame` is its frame address.
    pub(super) fn back_out_of_handler(&mut self, frame: u64) -> Moved {
        // It may have come to this function by a tail call.
        loop {
            if let Some((symbol, 1..)) = self.code.symbol_at(self.modes.active().pc()) {
                let entry = Waypoint { address: symbol.address, least_stack: frame };
                self.run_on(Direction::Backward, &[entry])?;
            }
            let (after, call) = (self.footing(), self.call_before_pc());
            self.step_instructions(Direction::Backward, 1)?;
            let before = self.footing();
            if self.has_entered_handler(before, after) {
                return Ok(());
            }
            self.undo_rest_of_call(call, after.pc)?;
        }
    }

    /// Undoes the instruction before the pc, and the handlers that ran since.
    pub(crate) fn undo_past_interrupts(&mut self) -> Moved {
        let handled = self.modes.active().tick().0 - self.before_interrupts()?.0;
        self.step_instructions(Direction::Backward, handled + 1)
    }

    /// The first tick of the handlers that have just returned to the pc; the present if none has.
    /// It minds no breakpoint, and comes back.
    pub(crate) fn before_interrupts(&mut self) -> Moved<Tick> {
        let now = self.modes.active().tick();
        let mut first = now;
        while self.undo_handler()? {
            first = self.modes.active().tick();
        }
        if self.modes.active().tick() != now {
            self.seek(now)?;
        }
        Ok(first)
    }

    /// Goes back over a handler that has just returned. If none has, it may have moved all the same.
    fn undo_handler(&mut self) -> Moved<bool> {
        let (now, pc) = (self.modes.active().tick(), self.modes.active().pc());
        let Some(taken) = self.last_trap() else { return Ok(false) };
        if taken.trap.is_interrupt() && taken.pc == pc {
            self.seek(Tick(now.0 - 1))?;
            let previous = self.modes.active().pc();
            let has_returned =
                !trap_returns(self.code, self.modes.active(), previous..previous + 1).is_empty();
            return if has_returned { self.seek(taken.tick).map(|()| true) } else { Ok(false) };
        }
        if taken.tick.next() != now || !self.is_signal_return(taken.pc.wrapping_sub(4)) {
            return Ok(false);
        }
        // To the handler's own return, before the two instructions that it returned to.
        self.seek(Tick(now.0.saturating_sub(3)))?;
        let (frame, stops) = (self.stack_pointer(), std::mem::take(self.stops));
        let undone = self.back_out_of_handler(frame);
        *self.stops = stops;
        undone.map(|()| true)
    }
}
