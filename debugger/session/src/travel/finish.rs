//! Leaving a function, in either direction.

use super::{Calls, PATIENCE};
use crate::instruction::Flow;
use crate::look::MOST_INLINED;
use crate::stops::Waypoint;
use crate::travel::{Moved, Travel};
use strata_protocol::Direction;
use strata_subject::CodeMap;

impl Travel<'_> {
    /// Where the machine frame that holds frame number `level` returns to.
    pub(crate) fn way_out(&mut self, level: usize) -> Option<Waypoint> {
        let frames = self.look().frames(level + MOST_INLINED);
        let outer = (level..frames.len()).find(|&level| !frames[level].inlined)?;
        let caller = frames[outer + 1..].iter().find(|it| !it.is_tail_call()).map(|it| it.pc);
        Some(Waypoint { address: caller?, least_stack: frames[outer].cfa? })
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
            let result = function
                .filter(|_| depth == 0)
                .and_then(|function| self.look().result_of(&function));
            self.cursor.notes.extend(result.map(|value| format!("returned {value}")));
            self.cursor.unentered =
                self.inline_stack().map_or(0, |calls_here| calls_here.starting());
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
        let site = self.way_out(level).and_then(|site| match direction {
            Direction::Forward => Some(site),
            Direction::Backward => self.call_returning_to(site),
        });
        if let Some(site) = site {
            return self.run_on(direction, &[site]);
        }
        if let Some(callee) = self.look().frames(level).iter().rposition(|frame| !frame.inlined) {
            self.leave_frame(callee, direction)?;
        }
        self.walk_out(direction)
    }

    /// The instructions by which a run in this direction leaves frame number `level`, if that is a
    /// trap handler. Nothing called it, so its return address register says nothing.
    fn handler_doors(&mut self, level: usize, direction: Direction) -> Option<Vec<u64>> {
        if self.code.model.environment() != strata_isa::Environment::Bare {
            return None;
        }
        let pc = self.look().frames(level + 1).get(level)?.pc;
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
                self.hurry_within(direction, Calls::Pass, |_, _| true)?;
            }
            let (pc, flow) = (self.modes.active().pc(), self.flow());
            self.step_over(direction)?;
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
