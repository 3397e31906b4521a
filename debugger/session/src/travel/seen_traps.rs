//! What a trap's handler has interrupted, worked out from history.
//!
//! Every kernel lays out its trap frames in its own way, and few describe them. But the registers
//! at the tick of the trap are in history, and going back through the handler's own code, over the
//! calls that it has made, leads to that tick.

use super::Travel;
use crate::handler::Handler;
use crate::scope::{MOST_FRAMES, Unwound};
use strata_base::Control;
use strata_history::{Execution, Found, StopFilter, last_hit};
use strata_machine::{Breakpoint, HartId, Stop, Tick, Triggers};
use strata_program::Interruption;
use strata_protocol::{Error, Mode};
use strata_subject::{RETURN_ADDRESS, STACK_POINTER, SeenTrap, SeenTraps};

/// How many traps deep a backtrace goes.
const MOST_NESTED: usize = 8;
/// How many of a handler's calls, and of the traps inside it, are passed on the way back.
const MOST_PASSED: usize = 256;

/// Arrivals at some addresses, before a tick.
struct Arrivals {
    triggers: Triggers,
    /// With none, any hart's count.
    hart: Option<HartId>,
    before: Tick,
}

impl StopFilter for Arrivals {
    type Hit = ();

    fn triggers(&self) -> &Triggers {
        &self.triggers
    }

    fn judge(&mut self, execution: &mut dyn Execution, _: &Stop) -> Option<(Tick, ())> {
        let is_meant = self.hart.is_none_or(|hart| hart == execution.viewpoint().hart);
        (is_meant && execution.tick() < self.before).then(|| (execution.tick(), ()))
    }
}

impl Travel<'_> {
    /// Lets the unwinder pass through the trap handlers that are on the stack now.
    pub(crate) fn learn_traps(&mut self) -> Result<(), Error> {
        if self.modes.current() != Mode::Concrete || self.modes.witness.is_some() {
            return Ok(());
        }
        let moment = Unwound::new(self.code, self.modes.active()).moment();
        let known = std::mem::take(&mut self.code.seen_traps);
        if self.modes.concrete.concrete().last_trap().is_none() {
            return Ok(());
        }
        let traps = if known.moment == Some(moment) { known.traps } else { Vec::new() };
        self.code.seen_traps = SeenTraps { moment: Some(moment), traps };
        let handlers = Handler::all(self.code, self.modes.active());
        while self.code.seen_traps.traps.len() < MOST_NESTED && !handlers.is_empty() {
            let Some((handler, frame, is_innermost)) = self.next_handler(&handlers) else { break };
            let found = self.find_trap(handler, frame, is_innermost);
            self.modes.active().seek(moment.0, &Control::default())?;
            self.modes.concrete.look_at(moment.1);
            let Some((tick, interruption)) = found? else { break };
            self.code.seen_traps.traps.push(SeenTrap { frame, tick, interruption });
        }
        Ok(())
    }

    /// The first frame beyond the traps that are known which is a handler's: its pc and stack
    /// pointer, and whether it is stopped there rather than in a call.
    fn next_handler<'a>(&mut self, all: &'a [Handler]) -> Option<(&'a Handler, (u64, u64), bool)> {
        let frames = Unwound::new(self.code, self.modes.active()).frames(MOST_FRAMES);
        let first = frames.iter().rposition(|frame| frame.is_interruption()).map_or(0, |at| at + 1);
        let mut own =
            frames[first..].iter().filter(|it| !it.inlined && !it.is_tail_call()).enumerate();
        own.find_map(|(level, frame)| {
            let handler = all.iter().find(|handler| handler.holds(frame.pc))?;
            Some((handler, (frame.pc, frame.register(STACK_POINTER)?), level == 0))
        })
    }

    /// Goes back to the latest of some arrivals. Says whether there was one.
    fn go_back_to(
        &mut self,
        breakpoints: Vec<Breakpoint>,
        hart: Option<HartId>,
    ) -> Result<bool, Error> {
        let (triggers, execution) =
            (Triggers { breakpoints, ..Triggers::default() }, self.modes.active());
        let arrivals = &mut Arrivals { triggers, hart, before: execution.tick() };
        Ok(matches!(last_hit(execution, Tick(0), arrivals, self.control)?, Found::Hit(())))
    }

    /// From after a call of the handler's, goes back to that call. It is known by its stack, since the
    /// callee may have slept, or moved to another hart.
    fn go_back_to_call(
        &mut self,
        handler: &Handler,
        (pc, stack): (u64, u64),
    ) -> Result<bool, Error> {
        let call = handler.calls.iter().find(|call| call.1 == pc);
        let Some(((address, _), slot)) =
            call.copied().zip(self.code.registers.by_dwarf_number(STACK_POINTER))
        else {
            return Ok(false);
        };
        let pointer = self.code.model.slot_info(slot).leaf;
        let condition = Some(pointer.equal(pointer.like(stack.into())));
        self.go_back_to(vec![Breakpoint { address, condition }], None)
    }

    fn find_trap(
        &mut self,
        handler: &Handler,
        frame: (u64, u64),
        is_innermost: bool,
    ) -> Result<Option<(Tick, Interruption)>, Error> {
        // A frame that was itself interrupted is older than that trap.
        if let Some(inner) = self.code.seen_traps.traps.last().map(|trap| trap.tick) {
            self.modes.active().seek(inner, self.control)?;
        }
        if !is_innermost && !self.go_back_to_call(handler, frame)? {
            return Ok(None);
        }
        let returns = handler.calls.iter().map(|call| call.1);
        let landmarks = handler.entries.iter().chain(&handler.exits).copied().chain(returns);
        let landmarks: Vec<_> = landmarks.map(Breakpoint::at).collect();
        // How many traps to the same handler, which have returned, are being passed.
        let mut depth = 0;
        for passed in 0..MOST_PASSED {
            let execution = self.modes.active();
            let (pc, hart) = (execution.pc(), execution.viewpoint().hart);
            let stack = self.code.registers.stack_pointer(execution.machine()).unwrap_or(0);
            let is_after_call = handler.calls.iter().any(|call| call.1 == pc);
            // It may also have come there by a jump over the call.
            let link = self.code.registers.by_dwarf_number(RETURN_ADDRESS);
            let has_link = link.map(|slot| execution.hart().get(slot)) == Some(pc);
            if handler.entries.contains(&pc)
                && let Some(trap) = self.trap_before_entry(hart)?
            {
                if depth == 0 {
                    return Ok(Some(trap));
                }
                depth -= 1;
            } else if passed > 0 && handler.exits.contains(&pc) {
                depth += 1;
            }
            let has_moved = if is_after_call && has_link {
                self.go_back_to_call(handler, (pc, stack))?
            } else {
                self.go_back_to(landmarks.clone(), Some(hart))?
            };
            if !has_moved {
                break;
            }
        }
        Ok(None)
    }

    /// At a handler's first instruction, goes back to the trap that led there, if one did.
    fn trap_before_entry(&mut self, hart: HartId) -> Result<Option<(Tick, Interruption)>, Error> {
        let (entered, registers) = (self.modes.active().tick(), self.integer_registers());
        // Other harts may have had their turns, and their traps, in between.
        for _ in 0..MOST_PASSED {
            let Some(last) = self.modes.concrete.concrete().last_trap() else { break };
            self.modes.active().seek(last.tick, self.control)?;
            if self.modes.active().viewpoint().hart != hart {
                continue;
            } else if self.integer_registers() != registers {
                break;
            }
            let label =
                format!("<{}, at tick {}>", strata_isa::trap_name(last.trap.cause), last.tick);
            return Ok(Some((last.tick, Interruption { label, pc: last.pc, registers })));
        }
        self.modes.active().seek(entered, self.control)?;
        Ok(None)
    }

    fn integer_registers(&mut self) -> [u64; 32] {
        let (registers, hart) = (&self.code.registers, self.modes.active().hart());
        std::array::from_fn(|number| {
            registers.by_dwarf_number(number as u16).map_or(0, |it| hart.get(it))
        })
    }
}
