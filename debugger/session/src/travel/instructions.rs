//! Steps by instruction, and over calls.

use crate::instruction::{Flow, call_returning_to};
use crate::stops::Waypoint;
use crate::travel::{Cut, Moved, Travel};
use strata_machine::Tick;
use strata_protocol::{Direction, StopReason};
use strata_subject::{CodeMap, InlineStack};

/// What a step does at a call of a function that has source.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Calls {
    Enter,
    Pass,
}

impl Travel<'_> {
    pub(crate) fn step_instructions(&mut self, direction: Direction, count: u64) -> Moved {
        match direction {
            Direction::Forward => {
                self.await_own_hart()?;
                self.step_ticks(direction, count)?;
                self.await_own_hart()
            }
            Direction::Backward => {
                self.step_ticks(direction, count)?;
                self.undo_other_harts()
            }
        }
    }

    /// Whether another hart than the one that the move is of runs next.
    fn is_out_of_turn(&self) -> bool {
        self.modes.current() == strata_protocol::Mode::Concrete
            && self.modes.witness.is_none()
            && self.modes.concrete.concrete().scheduled() != self.hart
    }

    /// Goes back to the latest instruction of the hart that the move is of, if it has run any.
    fn undo_other_harts(&mut self) -> Moved {
        if self.is_out_of_turn()
            && let Some(tick) = self.modes.concrete.last_tick_of(self.hart, self.control)?
        {
            self.run_towards(tick, Direction::Backward, &[])?;
        }
        Ok(())
    }

    fn step_ticks(&mut self, direction: Direction, count: u64) -> Moved {
        let execution = self.modes.active();
        let (now, start) = (execution.tick(), execution.start());
        let limit = match direction {
            Direction::Forward => now.after(count),
            Direction::Backward => Tick(now.0.saturating_sub(count)),
        };
        self.run_towards(limit, direction, &[])?;
        if direction == Direction::Backward && now.0 - start.0 < count {
            return Err(Cut::Stopped(StopReason::StartOfHistory));
        }
        Ok(())
    }

    /// What the instruction at the pc does to the call stack.
    pub(crate) fn flow(&mut self) -> Flow {
        let execution = self.modes.active();
        let pc = execution.pc();
        crate::instruction::flow(self.code, execution, pc)
    }

    pub(crate) fn stack_pointer(&mut self) -> u64 {
        self.code.registers.stack_pointer(self.modes.active().machine()).unwrap_or(0)
    }

    /// One instruction, or one whole call.
    pub(crate) fn step_over(&mut self, direction: Direction) -> Moved {
        if direction == Direction::Backward {
            let (call, pc) = (self.call_before_pc(), self.modes.active().pc());
            self.undo_past_interrupts()?;
            return self.undo_rest_of_call(call, pc);
        }
        loop {
            if let Flow::Call { returns_to, keeps_stack } = self.flow() {
                let stack = self.stack_pointer();
                let back = Waypoint {
                    address: returns_to,
                    least_stack: if keeps_stack { stack } else { 0 },
                };
                return self.run_or_escape(&[back], stack);
            } else if self.step_or_handle()? {
                return Ok(());
            }
        }
    }

    /// The call that returns to the pc, if the instruction before it in memory is one.
    pub(crate) fn call_before_pc(&mut self) -> Option<Waypoint> {
        let (address, least_stack) = (self.modes.active().pc(), self.stack_pointer());
        self.call_returning_to(Waypoint { address, least_stack })
    }

    pub(super) fn call_returning_to(&mut self, site: Waypoint) -> Option<Waypoint> {
        let (address, keeps_stack) =
            call_returning_to(self.code, self.modes.active(), site.address)?;
        Some(Waypoint { address, least_stack: if keeps_stack { site.least_stack } else { 0 } })
    }

    /// If the instruction that has just been undone returned to `landing`, goes back to its `call`.
    pub(crate) fn undo_rest_of_call(&mut self, call: Option<Waypoint>, landing: u64) -> Moved {
        match call {
            _ if self.flow() != Flow::Return => Ok(()),
            _ if self.may_end_a_jump() && self.ends_a_jump() => self.undo_escape(landing),
            Some(call) => self.run_on(Direction::Backward, &[call]),
            None => Ok(()),
        }
    }

    /// Spares most steps the reading of the functions that jump: it must be in one, or in code with no name.
    fn may_end_a_jump(&mut self) -> bool {
        let symbol = self.code.symbol_at(self.modes.active().pc());
        symbol.is_none_or(|(symbol, _)| {
            symbol.name.contains("longjmp") || symbol.name.starts_with("_Unwind_")
        })
    }

    /// Runs on until the hart that the move is of has its turn again.
    fn await_own_hart(&mut self) -> Moved {
        let state = self.modes.concrete.concrete().state();
        match state.hart_of(self.hart).filter(|_| self.is_out_of_turn()) {
            Some(own) => {
                self.run_on(Direction::Forward, &[Waypoint::at(own.get(self.code.model.pc()))])
            }
            None => Ok(()),
        }
    }

    /// Runs at full speed while the pc stays on instructions of this function that are `dull`, or in
    /// the calls that they make and a step would not enter.
    pub(crate) fn hurry_within(
        &mut self,
        direction: Direction,
        calls: Calls,
        dull: impl Fn(&CodeMap, u64) -> bool,
    ) -> Moved {
        let least_stack = self.stack_pointer();
        let (code, execution) = (&*self.code, self.modes.active());
        let pc = execution.pc();
        let Some((symbol, _)) = code.symbol_at(pc) else { return Ok(()) };
        let function = symbol.address..symbol.address.saturating_add(symbol.size);
        let passes = |callee: Option<u64>| {
            calls == Calls::Pass || callee.is_some_and(|callee| code.statement_at(callee).is_none())
        };
        match crate::instruction::exits(
            code,
            execution,
            function,
            direction,
            |pc| dull(code, pc),
            passes,
        ) {
            Some(exits) if !exits.contains(&pc) => {
                let waypoints: Vec<_> =
                    exits.into_iter().map(|address| Waypoint { address, least_stack }).collect();
                match direction {
                    Direction::Forward => self.run_or_escape(&waypoints, least_stack),
                    Direction::Backward => self.run_on(direction, &waypoints),
                }
            }
            _ => Ok(()),
        }
    }

    pub(crate) fn inline_stack(&mut self) -> Option<InlineStack> {
        self.code.inline_stack(self.modes.active().pc())
    }
}
