//! Steps by instruction, over calls and out of functions.

use super::{Cut, Moved, PATIENCE};
use crate::atlas::Atlas;
use crate::code::{self, Flow};
use crate::inspect::frames::MOST_INLINED;
use crate::stops::Waypoint;
use crate::{Direction, Session, StopReason};
use strata_base::Control;
use strata_machine::Tick;

/// What a step does at a call of a function that has source.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Calls {
    Enter,
    Pass,
}

impl Session {
    pub(crate) fn step_instructions(
        &mut self,
        direction: Direction,
        count: u64,
        control: &Control,
    ) -> Moved {
        let execution = self.modes.active();
        let (now, start) = (execution.tick(), execution.start());
        let limit = match direction {
            Direction::Forward => now.after(count),
            Direction::Backward => Tick(now.0.saturating_sub(count)),
        };
        self.run_towards(limit, direction, &[], control)?;
        if direction == Direction::Backward && now.0 - start.0 < count {
            return Err(Cut::Stopped(StopReason::StartOfHistory));
        }
        Ok(())
    }

    /// What the instruction at the pc does to the call stack.
    pub(crate) fn flow(&mut self) -> Flow {
        let execution = self.modes.active();
        let pc = execution.pc();
        code::flow(&self.atlas, execution, pc)
    }

    pub(super) fn stack_pointer(&mut self) -> u64 {
        self.atlas.registers.stack_pointer(self.modes.active()).unwrap_or(0)
    }

    /// One instruction, or one whole call.
    pub(crate) fn step_over(&mut self, direction: Direction, control: &Control) -> Moved {
        if direction == Direction::Backward {
            let call = self.call_before_pc();
            self.undo_past_interrupts(control)?;
            return match call {
                Some(call) if self.flow() == Flow::Return => {
                    self.run_on(direction, &[call], control)
                }
                _ => Ok(()),
            };
        }
        loop {
            if let Flow::Call { returns_to, keeps_stack } = self.flow() {
                let least_stack = if keeps_stack { self.stack_pointer() } else { 0 };
                let back = Waypoint { address: returns_to, least_stack };
                return self.run_on(direction, &[back], control);
            } else if self.step_or_handle(control)? {
                return Ok(());
            }
        }
    }

    /// The call that returns to the pc, if the instruction before it in memory is one.
    pub(super) fn call_before_pc(&mut self) -> Option<Waypoint> {
        let (address, least_stack) = (self.modes.active().pc(), self.stack_pointer());
        self.call_returning_to(Waypoint { address, least_stack })
    }

    fn call_returning_to(&mut self, site: Waypoint) -> Option<Waypoint> {
        code::LENGTHS.into_iter().find_map(|length| {
            let address = site.address.wrapping_sub(length);
            match code::flow(&self.atlas, self.modes.active(), address) {
                Flow::Call { returns_to, keeps_stack } if returns_to == site.address => {
                    Some(Waypoint {
                        address,
                        least_stack: if keeps_stack { site.least_stack } else { 0 },
                    })
                }
                _ => None,
            }
        })
    }

    /// Where the machine frame that holds frame number `level` returns to.
    pub(crate) fn way_out(&mut self, level: usize) -> Option<Waypoint> {
        let frames = self.frames(level + MOST_INLINED);
        let outer = (level..frames.len()).find(|&level| !frames[level].inlined)?;
        let caller = frames[outer + 1..].iter().find(|it| !it.is_tail_call()).map(|it| it.pc);
        Some(Waypoint { address: caller?, least_stack: frames[outer].cfa? })
    }

    pub(super) fn finish(&mut self, direction: Direction, control: &Control) -> Moved {
        let level = self.cursor.frame;
        let frames = self.frames(level + MOST_INLINED);
        let (inner, outer) = frames.split_at(level.min(frames.len()));
        let depth = outer.iter().take_while(|frame| frame.inlined).count();
        let selected = outer.first().filter(|frame| !frame.is_tail_call());
        let function = selected.and_then(|frame| frame.image()?.function_at(frame.pc));
        if depth > 0 {
            let callee = inner.iter().rposition(|frame| !frame.inlined);
            self.leave_inlined(depth, callee, direction, control)?;
        } else {
            self.leave_frame(level, direction, control)?;
        }
        if direction == Direction::Forward && !self.has_returned() {
            let result =
                function.filter(|_| depth == 0).and_then(|function| self.result_of(&function));
            self.cursor.notes.extend(result.map(|value| format!("returned {value}")));
            self.cursor.unentered = self.sight().map_or(0, |sight| sight.starting());
        }
        Ok(())
    }

    /// Runs to where the function of frame number `level` returns, or back to its call.
    pub(crate) fn leave_frame(
        &mut self,
        level: usize,
        direction: Direction,
        control: &Control,
    ) -> Moved {
        if let Some(doors) = self.handler_doors(level, direction) {
            if !doors.contains(&self.modes.active().pc()) {
                let waypoints: Vec<_> = doors.into_iter().map(Waypoint::at).collect();
                self.run_on(direction, &waypoints, control)?;
            }
            return self.step_instructions(direction, 1, control);
        }
        let site = self.way_out(level).and_then(|site| match direction {
            Direction::Forward => Some(site),
            Direction::Backward => self.call_returning_to(site),
        });
        if let Some(site) = site {
            return self.run_on(direction, &[site], control);
        }
        if let Some(callee) = self.frames(level).iter().rposition(|frame| !frame.inlined) {
            self.leave_frame(callee, direction, control)?;
        }
        self.walk_out(direction, control)
    }

    /// The instructions by which a run in this direction leaves frame number `level`, if that is a
    /// trap handler. Nothing called it, so its return address register says nothing.
    fn handler_doors(&mut self, level: usize, direction: Direction) -> Option<Vec<u64>> {
        if self.atlas.model.environment() != strata_isa::Environment::Bare {
            return None;
        }
        let pc = self.frames(level + 1).get(level)?.pc;
        let (symbol, _) = self.atlas.symbol_at(pc)?;
        let function = symbol.address..symbol.address.saturating_add(symbol.size);
        let entry = function.start;
        let returns = code::trap_returns(&self.atlas, self.modes.active(), function);
        if returns.is_empty() {
            return None;
        }
        Some(if direction == Direction::Forward { returns } else { vec![entry] })
    }

    /// Leaves the function with no help from the unwinder: to its return, or back to its call.
    fn walk_out(&mut self, direction: Direction, control: &Control) -> Moved {
        for steps in 1.. {
            if steps % PATIENCE == 0 {
                self.hurry_within(direction, Calls::Pass, |_, _| true, control)?;
            }
            let (pc, flow) = (self.modes.active().pc(), self.flow());
            self.step_over(direction, control)?;
            let has_left = match direction {
                Direction::Forward => flow == Flow::Return,
                Direction::Backward => {
                    matches!(self.flow(), Flow::Call { returns_to, .. } if returns_to != pc)
                }
            };
            if has_left {
                break;
            }
        }
        Ok(())
    }

    /// Runs at full speed while the pc stays on instructions of this function that are `dull`, or in
    /// the calls that they make and a step would not enter.
    pub(super) fn hurry_within(
        &mut self,
        direction: Direction,
        calls: Calls,
        dull: impl Fn(&Atlas, u64) -> bool,
        control: &Control,
    ) -> Moved {
        let least_stack = self.stack_pointer();
        let (atlas, execution) = (&self.atlas, self.modes.active());
        let pc = execution.pc();
        let Some((symbol, _)) = atlas.symbol_at(pc) else { return Ok(()) };
        let function = symbol.address..symbol.address.saturating_add(symbol.size);
        let passes = |callee: Option<u64>| {
            calls == Calls::Pass
                || callee.is_some_and(|callee| atlas.statement_at(callee).is_none())
        };
        match code::exits(atlas, execution, function, direction, |pc| dull(atlas, pc), passes) {
            Some(exits) if !exits.contains(&pc) => {
                let waypoints: Vec<_> =
                    exits.into_iter().map(|address| Waypoint { address, least_stack }).collect();
                self.run_on(direction, &waypoints, control)
            }
            _ => Ok(()),
        }
    }
}
