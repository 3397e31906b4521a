//! Steps in the source stratum: from one TRIL tree, or one line of C, to the next.
//!
//! Forwards, the rules are GDB's. Backwards, a step goes to where a step forwards would have ended.

use super::machine::Calls;
use super::{Moved, PATIENCE};
use crate::atlas::{Atlas, Place};
use crate::code::Flow;
use crate::sight::Sight;
use crate::stops::Waypoint;
use crate::{Direction, Session};
use strata_base::Control;
use strata_machine::Tick;

/// How the pc came to an instruction.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Arrival {
    Straight,
    Jump,
    Return,
}

/// A step forwards that is under way: the line and the inlined frame that it is leaving.
#[derive(Clone)]
struct Stepping {
    calls: Calls,
    /// None after a return to code that is not the middle of any line.
    line: Option<Place>,
    frame: Vec<usize>,
}

impl Stepping {
    /// If the step ends here, how many inlined calls it leaves unentered.
    fn ends_at(&mut self, sight: &Sight, arrival: Arrival) -> Option<usize> {
        let (starting, enters) = (sight.starting(), self.calls == Calls::Enter);
        match sight.depth_in(&self.frame).filter(|_| arrival != Arrival::Return) {
            Some(depth) if depth > starting => return enters.then_some(starting),
            Some(depth @ 1..) if Some(sight.place(depth)) != self.line => return Some(depth),
            Some(depth @ 1..) => return enters.then_some(depth - 1),
            _ => {}
        }
        if sight.statement.begins && Some(&sight.statement.place) != self.line.as_ref() {
            return Some(starting);
        }
        // A step that lands in the middle of a line takes in the rest of that line.
        let frame = sight.frame(starting);
        if arrival == Arrival::Return && sight.starts_row && !sight.statement.begins {
            (self.line, self.frame) = (None, frame);
        } else if arrival == Arrival::Return
            || frame != self.frame
            || (arrival == Arrival::Jump && !sight.starts_row)
        {
            (self.line, self.frame) = (Some(sight.statement.place.clone()), frame);
        }
        None
    }
}

/// A moment at which a step backwards can end.
struct Ending {
    tick: Tick,
    line: Place,
    unentered: usize,
}

impl Session {
    pub(super) fn step_source(
        &mut self,
        calls: Calls,
        direction: Direction,
        control: &Control,
    ) -> Moved {
        let Some(sight) = self.sight() else { return self.step_over(direction, control) };
        let unentered = self.cursor.unentered;
        let (line, frame) = (Some(sight.place(unentered)), sight.frame(unentered));
        self.cursor.unentered = match direction {
            Direction::Forward if calls == Calls::Enter && unentered > 0 => unentered - 1,
            Direction::Forward => self.step_line(Stepping { calls, line, frame }, control)?,
            Direction::Backward if unentered < sight.starting() => unentered + 1,
            Direction::Backward => self.step_line_back(calls, frame, control)?,
        };
        Ok(())
    }

    pub(super) fn sight(&mut self) -> Option<Sight> {
        self.atlas.sight(self.modes.active().pc())
    }

    /// Whether the pc is in a prologue, where a function's parameters are not yet in place.
    fn is_in_prologue(&mut self) -> bool {
        let pc = self.modes.active().pc();
        let function = self.atlas.image_at(pc).zip(self.atlas.symbol_at(pc));
        function.is_some_and(|(image, (symbol, _))| pc < image.skip_prologue(symbol.address))
    }

    /// Gives how many inlined calls it leaves unentered.
    fn step_line(&mut self, mut stepping: Stepping, control: &Control) -> Moved<usize> {
        let (forward, mut steps) = (Direction::Forward, 0);
        loop {
            steps += 1;
            let (pc, flow) = (self.modes.active().pc(), self.flow());
            let following = self.instruction_at(pc).map(|instruction| instruction.end());
            let mut has_returned = false;
            match flow {
                _ if steps % PATIENCE == 0 => {
                    let is_dull = |atlas: &Atlas, pc| {
                        let ends = |sight| stepping.clone().ends_at(&sight, Arrival::Straight);
                        atlas.sight(pc).is_some_and(|sight| ends(sight).is_none())
                    };
                    self.hurry_within(forward, stepping.calls, is_dull, control)?;
                    if self.modes.active().pc() == pc {
                        continue;
                    }
                }
                Flow::Call { returns_to, keeps_stack: true } if stepping.calls == Calls::Enter => {
                    if self.enter_call(returns_to, control)? {
                        return Ok(self.sight().map_or(0, |sight| sight.starting()));
                    }
                }
                Flow::Call { .. } => self.step_over(forward, control)?,
                _ if self.step_or_handle(control)? => has_returned = flow == Flow::Return,
                _ => continue,
            }
            let arrival = match following == Some(self.modes.active().pc()) {
                _ if has_returned => Arrival::Return,
                true => Arrival::Straight,
                false => Arrival::Jump,
            };
            if let Some(unentered) =
                self.sight().map_or(Some(0), |sight| stepping.ends_at(&sight, arrival))
            {
                return Ok(unentered);
            } else if self.is_at_shared_access() {
                return Ok(0);
            }
        }
    }

    /// Goes to the body of the function that is about to be called, or through all of one that has
    /// no source. Says which.
    fn enter_call(&mut self, returns_to: u64, control: &Control) -> Moved<bool> {
        let back = Waypoint { address: returns_to, least_stack: self.stack_pointer() };
        self.step_instructions(Direction::Forward, 1, control)?;
        if self.sight().is_none() {
            let stub = self.atlas.describe(self.modes.active().pc()).unwrap_or_default();
            let bodies =
                stub.strip_suffix("@plt").and_then(|name| self.atlas.addresses_of_name(name).ok());
            let bodies =
                bodies.into_iter().flatten().filter(|&body| self.atlas.place_at(body).is_some());
            let waypoints: Vec<_> = bodies.map(Waypoint::at).chain([back]).collect();
            self.run_on(Direction::Forward, &waypoints, control)?;
            return Ok(self.modes.active().pc() != returns_to);
        }
        while self.is_in_prologue() {
            self.step_over(Direction::Forward, control)?;
        }
        Ok(true)
    }

    /// Back to the earliest beginning of a statement in the last stretch of one line. `frame` is the
    /// inlined frame that it starts in. Gives how many inlined calls it leaves unentered.
    fn step_line_back(
        &mut self,
        calls: Calls,
        mut frame: Vec<usize>,
        control: &Control,
    ) -> Moved<usize> {
        let passed = |sight: &Sight, frame: &[usize]| {
            let shared = frame.iter().zip(&sight.calls).take_while(|(id, call)| **id == call.id);
            if calls == Calls::Pass { sight.calls.len() - shared.count() } else { 0 }
        };
        let mut found: Option<Ending> = None;
        for steps in 1.. {
            let line_at = |atlas: &Atlas, pc| {
                atlas.sight(pc).map(|sight| sight.place(passed(&sight, &frame)))
            };
            if steps % PATIENCE == 0 {
                let line = line_at(&self.atlas, self.modes.active().pc());
                let is_dull = |atlas: &Atlas, pc| line_at(atlas, pc) == line;
                self.hurry_within(Direction::Backward, calls, is_dull, control)?;
                if !is_dull(&self.atlas, self.modes.active().pc()) {
                    let inside = self.modes.active().tick().next();
                    self.seek(inside, control)?;
                }
            } else {
                if let Some(Ending { line, .. }) = &found {
                    let before = self.previous_in_function(calls, control)?;
                    if before.and_then(|pc| line_at(&self.atlas, pc)).as_ref() != Some(line) {
                        break;
                    }
                }
                let is_at_entry = self.is_at_entry();
                self.undo_for_line(calls, control)?;
                if is_at_entry {
                    frame = self.sight().map(|sight| sight.frame(0)).unwrap_or_default();
                }
            }
            if self.is_at_shared_access() {
                return Ok(0);
            }
            let Some(sight) = self.sight() else { break };
            let (unentered, starting) = (passed(&sight, &frame), sight.starting());
            let can_end = (1..=starting).contains(&unentered)
                || (unentered == 0 && (sight.statement.begins || starting > 0));
            if can_end && !self.is_in_prologue() {
                let tick = self.modes.active().tick();
                found = Some(Ending { tick, line: sight.place(unentered), unentered });
                if unentered < starting {
                    break;
                }
            }
        }
        let Some(Ending { tick, unentered, .. }) = found else { return Ok(0) };
        self.seek(tick, control).map(|()| unentered)
    }

    fn is_at_entry(&mut self) -> bool {
        self.atlas.symbol_at(self.modes.active().pc()).is_some_and(|(_, offset)| offset == 0)
    }

    /// The address of the instruction before this one in time, or of its call if that is passed
    /// over. None if a step back would leave this function. It minds no breakpoint, and comes back.
    fn previous_in_function(&mut self, calls: Calls, control: &Control) -> Moved<Option<u64>> {
        let (now, call) = (self.modes.active().tick(), self.call_before_pc());
        let undisturbed = self.before_interrupts(control)?;
        if undisturbed == self.modes.active().start() {
            return Ok(None);
        }
        self.seek(Tick(undisturbed.0 - 1), control)?;
        let previous = match self.flow() {
            Flow::Return if calls == Calls::Enter && self.sight().is_some() => None,
            Flow::Return => call.map(|call| call.address),
            Flow::Call { .. } => None,
            Flow::Other => Some(self.modes.active().pc()),
        };
        self.seek(now, control).map(|()| previous)
    }

    /// Undoes an instruction, or a call that is not to be entered.
    fn undo_for_line(&mut self, calls: Calls, control: &Control) -> Moved {
        let call = self.call_before_pc();
        self.undo_past_interrupts(control)?;
        let is_passed =
            self.flow() == Flow::Return && (calls == Calls::Pass || self.sight().is_none());
        match call.filter(|_| is_passed) {
            Some(call) => self.run_on(Direction::Backward, &[call], control),
            None => Ok(()),
        }
    }

    /// `finish` from an inlined call, which has no return to run to. It is `depth` calls deep in
    /// its function, and `callee` is the frame that this function has called, if there is one.
    pub(super) fn leave_inlined(
        &mut self,
        depth: usize,
        callee: Option<usize>,
        direction: Direction,
        control: &Control,
    ) -> Moved {
        if let Some(callee) = callee {
            self.leave_frame(callee, direction, control)?;
        }
        let mut frame = self.sight().map(|sight| sight.frame(0)).unwrap_or_default();
        frame.truncate(depth);
        let is_inside = |atlas: &Atlas, pc| {
            frame.len() == depth
                && atlas.sight(pc).is_some_and(|sight| sight.depth_in(&frame).is_some())
        };
        for steps in 1.. {
            if !is_inside(&self.atlas, self.modes.active().pc()) {
                break;
            }
            if steps % PATIENCE == 0 {
                self.hurry_within(direction, Calls::Pass, is_inside, control)
            } else {
                self.step_over(direction, control)
            }?;
        }
        Ok(())
    }
}
