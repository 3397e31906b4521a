//! The stratum of source that DWARF describes, where a step is one line.
//!
//! Forwards, the rules are GDB's. Backwards, a step goes to where a step forwards would have ended.

use super::Stratum;
use crate::instruction::Flow;
use crate::look::Look;
use crate::stops::{Skips, Waypoint};
use crate::travel::{Calls, Moved, PATIENCE, Travel};
use strata_machine::Tick;
use strata_protocol::{Direction, StratumName};
use strata_subject::{CodeMap, InlineStack, SourceLine};

pub(super) struct Lines;

impl Stratum for Lines {
    fn name(&self) -> StratumName {
        StratumName::Source
    }

    fn exists(&self, look: &mut Look) -> bool {
        look.code.statement_at(look.shown_pc()).is_some()
    }

    fn step(&mut self, calls: Calls, direction: Direction, travel: &mut Travel) -> Moved {
        travel.step_source(calls, direction)
    }
}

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
    line: Option<SourceLine>,
    frame: Vec<usize>,
    skips: Skips,
}

/// Whether a step goes into the inlined call that is `depth` calls from the innermost.
fn enters(calls: Calls, skips: &Skips, calls_here: &InlineStack, depth: usize) -> bool {
    let call = calls_here.calls.get(calls_here.entered(depth).len());
    calls == Calls::Enter && !skips.covers(call.and_then(|call| call.function.as_deref()))
}

impl Stepping {
    /// If the step ends here, how many inlined calls it leaves unentered.
    fn ends_at(&mut self, calls_here: &InlineStack, arrival: Arrival) -> Option<usize> {
        let starting = calls_here.starting();
        let enters = |depth| enters(self.calls, &self.skips, calls_here, depth);
        match calls_here.depth_in(&self.frame).filter(|_| arrival != Arrival::Return) {
            Some(depth) if depth > starting => return enters(depth).then_some(starting),
            Some(depth @ 1..) if Some(calls_here.place(depth)) != self.line => return Some(depth),
            Some(depth @ 1..) => return enters(depth).then_some(depth - 1),
            _ => {}
        }
        if calls_here.statement.begins && Some(&calls_here.statement.place) != self.line.as_ref() {
            return Some(starting);
        }
        // A step that lands in the middle of a line takes in the rest of that line.
        let frame = calls_here.frame(starting);
        if arrival == Arrival::Return && calls_here.starts_row && !calls_here.statement.begins {
            (self.line, self.frame) = (None, frame);
        } else if arrival == Arrival::Return
            || frame != self.frame
            || (arrival == Arrival::Jump && !calls_here.starts_row)
        {
            (self.line, self.frame) = (Some(calls_here.statement.place.clone()), frame);
        }
        None
    }
}

/// A moment at which a step backwards can end.
struct Ending {
    tick: Tick,
    line: SourceLine,
    unentered: usize,
}

impl Travel<'_> {
    fn step_source(&mut self, calls: Calls, direction: Direction) -> Moved {
        let Some(calls_here) = self.inline_stack() else { return self.step_over(direction) };
        let (unentered, skips) = (self.cursor.unentered, self.stops.skips.clone());
        let (line, frame) = (Some(calls_here.place(unentered)), calls_here.frame(unentered));
        self.cursor.unentered = match direction {
            Direction::Forward
                if unentered > 0 && enters(calls, &skips, &calls_here, unentered) =>
            {
                unentered - 1
            }
            Direction::Forward => self.step_line(Stepping { calls, line, frame, skips })?,
            Direction::Backward if unentered < calls_here.starting() => unentered + 1,
            Direction::Backward => self.step_line_back(calls, frame)?,
        };
        Ok(())
    }

    /// In a witness, a step also ends before each access that another hart can see.
    fn is_at_shared_access(&self) -> bool {
        self.modes.witness.as_ref().is_some_and(|witness| witness.is_at_shared_access())
    }

    fn is_in_skipped(&mut self) -> bool {
        let symbol = self.code.symbol_at(self.modes.active().pc());
        let name = symbol.map(|(symbol, _)| symbol.display_name());
        self.stops.skips.covers(name.as_deref().map(|name| name.trim_end_matches("@plt")))
    }

    /// Whether the pc is in a prologue, where a function's parameters are not yet in place.
    fn is_in_prologue(&mut self) -> bool {
        let pc = self.modes.active().pc();
        let function = self.code.image_at(pc).zip(self.code.symbol_at(pc));
        function.is_some_and(|(image, (symbol, _))| pc < image.skip_prologue(symbol.address))
    }

    /// Gives how many inlined calls it leaves unentered.
    fn step_line(&mut self, mut stepping: Stepping) -> Moved<usize> {
        let (forward, mut steps) = (Direction::Forward, 0);
        loop {
            steps += 1;
            let (pc, flow) = (self.modes.active().pc(), self.flow());
            let following = self.look().instruction_at(pc).map(|instruction| instruction.end());
            let mut has_returned = false;
            match flow {
                _ if steps % PATIENCE == 0 => {
                    let is_dull = |code: &CodeMap, pc| {
                        let ends =
                            |calls_here| stepping.clone().ends_at(&calls_here, Arrival::Straight);
                        code.inline_stack(pc).is_some_and(|calls_here| ends(calls_here).is_none())
                    };
                    self.hurry_within(forward, stepping.calls, is_dull)?;
                    if self.modes.active().pc() == pc {
                        continue;
                    }
                }
                Flow::Call { returns_to, keeps_stack: true } if stepping.calls == Calls::Enter => {
                    if self.enter_call(returns_to)? {
                        return Ok(self
                            .inline_stack()
                            .map_or(0, |calls_here| calls_here.starting()));
                    }
                }
                Flow::Call { .. } => self.step_over(forward)?,
                _ if self.step_or_handle()? => has_returned = flow == Flow::Return,
                _ => continue,
            }
            let arrival = match following == Some(self.modes.active().pc()) {
                _ if has_returned => Arrival::Return,
                true => Arrival::Straight,
                false => Arrival::Jump,
            };
            if let Some(unentered) = self
                .inline_stack()
                .map_or(Some(0), |calls_here| stepping.ends_at(&calls_here, arrival))
            {
                return Ok(unentered);
            } else if self.is_at_shared_access() {
                return Ok(0);
            }
        }
    }

    /// Goes to the body of the function that is about to be called, or through all of one that has
    /// no source. Says which.
    fn enter_call(&mut self, returns_to: u64) -> Moved<bool> {
        let back = Waypoint { address: returns_to, least_stack: self.stack_pointer() };
        while !self.step_or_handle()? {}
        if self.is_in_skipped() {
            return self.run_or_escape(&[back], back.least_stack).map(|()| false);
        } else if self.inline_stack().is_none() {
            let stub = self.code.describe(self.modes.active().pc()).unwrap_or_default();
            let bodies =
                stub.strip_suffix("@plt").and_then(|name| self.code.addresses_of_name(name).ok());
            let bodies =
                bodies.into_iter().flatten().filter(|&body| self.code.place_at(body).is_some());
            let waypoints: Vec<_> = bodies.map(Waypoint::at).chain([back]).collect();
            self.run_or_escape(&waypoints, back.least_stack)?;
            return Ok(self.modes.active().pc() != returns_to);
        }
        while self.is_in_prologue() {
            self.step_over(Direction::Forward)?;
        }
        Ok(true)
    }

    /// Back to the earliest beginning of a statement in the last stretch of one line. `frame` is the
    /// inlined frame that it starts in. Gives how many inlined calls it leaves unentered.
    fn step_line_back(&mut self, calls: Calls, mut frame: Vec<usize>) -> Moved<usize> {
        let skips = self.stops.skips.clone();
        let passed = |calls_here: &InlineStack, frame: &[usize]| {
            let shared =
                frame.iter().zip(&calls_here.calls).take_while(|(id, call)| **id == call.id);
            let depths = 1..=calls_here.calls.len() - shared.count();
            depths.rev().find(|&depth| !enters(calls, &skips, calls_here, depth)).unwrap_or(0)
        };
        let mut found: Option<Ending> = None;
        for steps in 1.. {
            let line_at = |code: &CodeMap, pc| {
                code.inline_stack(pc)
                    .map(|calls_here| calls_here.place(passed(&calls_here, &frame)))
            };
            if steps % PATIENCE == 0 {
                let line = line_at(self.code, self.modes.active().pc());
                let is_dull = |code: &CodeMap, pc| line_at(code, pc) == line;
                self.hurry_within(Direction::Backward, calls, is_dull)?;
                if !is_dull(self.code, self.modes.active().pc()) {
                    let inside = self.modes.active().tick().next();
                    self.seek(inside)?;
                }
            } else {
                if let Some(Ending { line, .. }) = &found {
                    let before = self.previous_in_function(calls)?;
                    if before.and_then(|pc| line_at(self.code, pc)).as_ref() != Some(line) {
                        break;
                    }
                }
                let is_at_entry = self.is_at_entry();
                self.undo_for_line(calls)?;
                if is_at_entry {
                    frame = self
                        .inline_stack()
                        .map(|calls_here| calls_here.frame(0))
                        .unwrap_or_default();
                }
            }
            if self.is_at_shared_access() {
                return Ok(0);
            }
            let Some(calls_here) = self.inline_stack() else { break };
            let (unentered, starting) = (passed(&calls_here, &frame), calls_here.starting());
            let can_end = (1..=starting).contains(&unentered)
                || (unentered == 0 && (calls_here.statement.begins || starting > 0));
            if can_end && !self.is_in_prologue() {
                let tick = self.modes.active().tick();
                found = Some(Ending { tick, line: calls_here.place(unentered), unentered });
                if unentered < starting {
                    break;
                }
            }
        }
        let Some(Ending { tick, unentered, .. }) = found else { return Ok(0) };
        self.seek(tick).map(|()| unentered)
    }

    fn is_at_entry(&mut self) -> bool {
        self.code.symbol_at(self.modes.active().pc()).is_some_and(|(_, offset)| offset == 0)
    }

    /// The address of the instruction before this one in time, or of its call if that is passed
    /// over. None if a step back would leave this function. It minds no breakpoint, and comes back.
    fn previous_in_function(&mut self, calls: Calls) -> Moved<Option<u64>> {
        let (now, call) = (self.modes.active().tick(), self.call_before_pc());
        let undisturbed = self.before_interrupts()?;
        if undisturbed == self.modes.active().start() {
            return Ok(None);
        }
        self.seek(Tick(undisturbed.0 - 1))?;
        let previous = match self.flow() {
            Flow::Return if calls == Calls::Enter && !self.is_passed_over() => None,
            Flow::Return => call.map(|call| call.address),
            Flow::Call { .. } => None,
            Flow::Other => Some(self.modes.active().pc()),
        };
        self.seek(now).map(|()| previous)
    }

    /// Whether even `step` passes over the function that the pc is in.
    fn is_passed_over(&mut self) -> bool {
        self.inline_stack().is_none() || self.is_in_skipped()
    }

    /// Undoes an instruction, or a call that is not to be entered.
    fn undo_for_line(&mut self, calls: Calls) -> Moved {
        let (call, pc) = (self.call_before_pc(), self.modes.active().pc());
        self.undo_past_interrupts()?;
        let is_passed = calls == Calls::Pass || self.is_passed_over();
        if is_passed { self.undo_rest_of_call(call, pc) } else { Ok(()) }
    }
}
