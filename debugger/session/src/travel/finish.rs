//! Leaving a function, in either direction.

use super::{Calls, PATIENCE};
use crate::handler::Handler;
use crate::instruction::{Flow, next_transfers};
use crate::look::{MOST_INLINED, function_result};
use crate::scope::{FrameScope, Passing, Unwound};
use crate::stops::{Waypoint, return_site};
use crate::travel::{Moved, Travel};
use std::sync::Arc;
use strata_program::{Function, Target};
use strata_protocol::Direction;
use strata_subject::CodeMap;

impl Travel<'_> {
    /// Where the machine frame that holds frame number `level` returns to.
    pub(crate) fn way_out(&mut self, level: usize) -> Option<Waypoint> {
        let frames = self.look().frames(level + MOST_INLINED);
        let innermost = frames.iter().find(|frame| !frame.inlined)?;
        // With nothing to go by, the unwinder guesses that the function has made no call.
        let symbol = self
            .code
            .symbol_at(innermost.pc)
            .map(|(it, _)| it.address..it.address.saturating_add(it.size));
        let is_known = (innermost.image().is_some() && symbol.is_some())
            || Unwound::new(self.code, self.modes.active())
                .frame_rule(innermost.pc, symbol)
                .is_some();
        return_site(frames.get(level..).filter(|_| is_known)?)
    }

    pub(crate) fn finish(&mut self, direction: Direction) -> Moved {
        let level = self.cursor.frame;
        let frames = self.look().frames(level + MOST_INLINED);
        let (inner, outer) = frames.split_at(level.min(frames.len()));
        let depth = outer.iter().take_while(|frame| frame.inlined).count();
        let selected = outer.first().filter(|frame| !frame.is_tail_call());
        let function = selected.and_then(|frame| frame.image()?.function_at(frame.pc));
        if depth > 0 {
            let callee = inner.iter().rposition(|frame| !frame.inlined);
            self.leave_inlined(depth, callee, direction)?;
        } else {
            self.leave_frame(level, direction)?;
        }
        if direction == Direction::Forward && !self.look().has_returned() {
            function.filter(|_| depth == 0).map_or(Ok(()), |it| self.tell_result(&it))?;
            self.cursor.unentered =
                self.inline_stack().map_or(0, |calls_here| calls_here.starting());
        }
        Ok(())
    }

    /// Says what a function has just returned, and keeps that as `$`.
    fn tell_result(&mut self, function: &Function) -> Moved {
        let passing = Passing::of(&function.signature.result, self.code.program());
        let (call, control) = (self.call_before_pc(), self.control);
        let buffer = match call.filter(|_| passing == Passing::ByAddress) {
            Some(call) => self.look().first_argument_at(call.address, control)?,
            None => None,
        };
        let scope = &mut FrameScope::new(self.code, self.modes.active());
        if let Some(tree) = function_result(function, buffer, scope) {
            let kept = tree.value.kept(scope);
            Arc::make_mut(&mut self.code.notebook).history.push(kept);
            self.cursor.notes.push(format!("returned {tree}"));
        }
        Ok(())
    }

    /// Runs to where the function of frame number `level` returns, or back to its call.
    pub(crate) fn leave_frame(&mut self, level: usize, direction: Direction) -> Moved {
        if let Some(doors) = self.handler_doors(level, direction) {
            if !doors.contains(&self.modes.active().pc()) {
                let waypoints: Vec<_> = doors.into_iter().map(Waypoint::at).collect();
                self.run_on(direction, &waypoints)?;
            }
            return self.step_instructions(direction, 1);
        }
        let exit = self.way_out(level);
        if let Some(exit) = exit.filter(|_| direction == Direction::Forward) {
            return self.run_or_escape(&[exit], exit.least_stack);
        }
        let signal_frame = exit.filter(|exit| self.is_signal_return(exit.address));
        if let Some(call) =
            exit.filter(|_| signal_frame.is_none()).and_then(|it| self.call_returning_to(it))
        {
            return self.run_on(direction, &[call]);
        }
        if let Some(callee) = self.look().frames(level).iter().rposition(|frame| !frame.inlined) {
            self.leave_frame(callee, direction)?;
        }
        match signal_frame {
            Some(frame) => self.back_out_of_handler(frame.least_stack),
            None => self.walk_out(direction),
        }
    }

    /// The instructions by which a run in this direction leaves frame number `level`, if that is a
    /// trap handler. Nothing called it, so its return address register says nothing.
    fn handler_doors(&mut self, level: usize, direction: Direction) -> Option<Vec<u64>> {
        if self.code.model.environment() != strata_isa::Environment::Bare {
            return None;
        }
        let pc = self.look().frames(level + 1).get(level)?.pc;
        let mut handlers = Handler::all(self.code, self.modes.active()).into_iter();
        if let Some(handler) = handlers.find(|it| it.holds(pc) && !it.exits.is_empty()) {
            return Some(if direction == Direction::Forward {
                handler.exits
            } else {
                handler.entries
            });
        }
        let (symbol, _) = self.code.symbol_at(pc)?;
        let function = symbol.address..symbol.address.saturating_add(symbol.size);
        let entry = function.start;
        let returns = crate::instruction::trap_returns(self.code, self.modes.active(), function);
        if returns.is_empty() {
            return None;
        }
        Some(if direction == Direction::Forward { returns } else { vec![entry] })
    }

    /// Leaves the function with no help from the unwinder: to its return, or back to its call.
    fn walk_out(&mut self, direction: Direction) -> Moved {
        for steps in 1.. {
            if steps % PATIENCE == 0 {
                self.hurry_out(direction)?;
            }
            let (pc, flow) = (self.modes.active().pc(), self.flow());
            self.step_over(direction)?;
            let has_left = match direction {
                // Generated code may return through any register.
                Direction::Forward => {
                    flow == Flow::Return
                        || (self.code.image_at(pc).is_none()
                            && self.code.image_at(self.modes.active().pc()).is_some()
                            && self.call_before_pc().is_some())
                }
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

    /// Runs at full speed as far as is certain not to leave the function.
    fn hurry_out(&mut self, direction: Direction) -> Moved {
        let pc = self.modes.active().pc();
        if direction == Direction::Backward || self.code.symbol_at(pc).is_some() {
            return self.hurry_within(direction, Calls::Pass, |_, _| true);
        }
        match next_transfers(self.code, self.modes.active(), pc) {
            Some(transfers) if !transfers.contains(&pc) => {
                self.run_on(direction, &Vec::from_iter(transfers.into_iter().map(Waypoint::at)))
            }
            _ => Ok(()),
        }
    }

    /// `finish` from an inlined call, which has no return to run to. It is `depth` calls deep in
    /// its function, and `callee` is the frame that this function has called, if there is one.
    pub(crate) fn leave_inlined(
        &mut self,
        depth: usize,
        callee: Option<usize>,
        direction: Direction,
    ) -> Moved {
        if let Some(callee) = callee {
            self.leave_frame(callee, direction)?;
        }
        let mut frame =
            self.inline_stack().map(|calls_here| calls_here.frame(0)).unwrap_or_default();
        frame.truncate(depth);
        let is_inside = |code: &CodeMap, pc| {
            frame.len() == depth
                && code
                    .inline_stack(pc)
                    .is_some_and(|calls_here| calls_here.depth_in(&frame).is_some())
        };
        for steps in 1.. {
            if !is_inside(self.code, self.modes.active().pc()) {
                break;
            }
            if steps % PATIENCE == 0 {
                self.hurry_within(direction, Calls::Pass, is_inside)
            } else {
                self.step_over(direction)
            }?;
        }
        Ok(())
    }
}
