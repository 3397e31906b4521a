//! Steps by instruction, over calls and out of functions.

use super::{Cut, Moved, PATIENCE};
use crate::code::{self, Flow};
use crate::stops::Waypoint;
use crate::{Direction, Error, Session, StopReason};
use strata_base::Control;
use strata_machine::Tick;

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

    fn stack_pointer(&mut self) -> u64 {
        self.atlas.registers.stack_pointer(self.modes.active()).unwrap_or(0)
    }

    /// One instruction, or one whole call.
    pub(crate) fn step_over(&mut self, direction: Direction, control: &Control) -> Moved {
        if direction == Direction::Backward {
            let call = self.call_before_pc();
            self.step_instructions(direction, 1, control)?;
            return match call {
                Some(call) if self.flow() == Flow::Return => {
                    self.run_on(direction, &[call], control)
                }
                _ => Ok(()),
            };
        }
        match self.flow() {
            Flow::Call { returns_to, keeps_stack } => {
                self.return_to(returns_to, keeps_stack, control)
            }
            _ => self.step_instructions(direction, 1, control),
        }
    }

    /// Runs until a call that is about to be made, or has just been, returns.
    pub(super) fn return_to(
        &mut self,
        address: u64,
        keeps_stack: bool,
        control: &Control,
    ) -> Moved {
        let least_stack = if keeps_stack { self.stack_pointer() } else { 0 };
        self.run_on(Direction::Forward, &[Waypoint { address, least_stack }], control)
    }

    /// The call that returns to the pc, if the instruction before it in memory is one.
    pub(super) fn call_before_pc(&mut self) -> Option<Waypoint> {
        let (address, least_stack) = (self.modes.active().pc(), self.stack_pointer());
        self.call_returning_to(Waypoint { address, least_stack })
    }

    pub(super) fn call_returning_to(&mut self, site: Waypoint) -> Option<Waypoint> {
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
    pub(super) fn way_out(&mut self, level: usize) -> Option<Waypoint> {
        const MOST_INLINED: usize = 64;
        let frames = self.frames(level + MOST_INLINED);
        let outer = (level..frames.len()).find(|&level| !frames[level].inlined)?;
        let caller = frames.get(outer + 1).map(|caller| caller.pc);
        Some(Waypoint { address: caller?, least_stack: frames[outer].cfa? })
    }

    pub(super) fn finish(&mut self, direction: Direction, control: &Control) -> Moved {
        let level = self.cursor.frame;
        let frames = self.frames(level + 1);
        let (pc, is_inlined) =
            frames.get(level).map_or((0, false), |frame| (frame.pc, frame.inlined));
        if is_inlined {
            return self.leave_inlined(&frames, direction, control);
        }
        let function = self.atlas.image_at(pc).and_then(|image| image.function_at(pc));
        let site = self.way_out(level);
        match (direction, site) {
            (Direction::Forward, Some(site)) => self.run_on(direction, &[site], control)?,
            (Direction::Backward, Some(site)) if let Some(call) = self.call_returning_to(site) => {
                self.run_on(direction, &[call], control)?
            }
            _ if level > 0 => {
                // The selected frame has no caller that is known, but it can be reached.
                let inner = self
                    .way_out(level - 1)
                    .ok_or_else(|| Error::refused("the selected frame's caller is not known"))?;
                let inner = if direction == Direction::Forward {
                    Some(inner)
                } else {
                    self.call_returning_to(inner)
                };
                self.run_on(direction, inner.as_slice(), control)?;
                self.walk_out(direction, control)?;
            }
            _ => self.walk_out(direction, control)?,
        }
        if direction == Direction::Forward && !self.has_returned() {
            let result = function.and_then(|function| self.result_of(&function));
            self.cursor.notes.extend(result.map(|value| format!("returned {value}")));
        }
        Ok(())
    }

    /// Leaves the function with no help from the unwinder: to its return, or back to its call.
    pub(super) fn walk_out(&mut self, direction: Direction, control: &Control) -> Moved {
        for steps in 1.. {
            if steps % PATIENCE == 0 {
                self.hurry_within(direction, |_| true, control)?;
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

    /// Runs at full speed while the pc stays on instructions of this function that are `dull`. It
    /// stops at calls and returns too, so that the caller sees every change of frame.
    pub(super) fn hurry_within(
        &mut self,
        direction: Direction,
        dull: impl Fn(u64) -> bool,
        control: &Control,
    ) -> Moved {
        let execution = self.modes.active();
        let pc = execution.pc();
        let Some((symbol, _)) = self.atlas.symbol_at(pc) else { return Ok(()) };
        let function = symbol.address..symbol.address.saturating_add(symbol.size);
        let Some(exits) = code::exits(&self.atlas, execution, function, direction, dull) else {
            return Ok(());
        };
        if exits.contains(&pc) {
            return Ok(());
        }
        let waypoints: Vec<_> =
            exits.into_iter().map(|address| Waypoint { address, least_stack: 0 }).collect();
        self.run_on(direction, &waypoints, control)
    }
}
