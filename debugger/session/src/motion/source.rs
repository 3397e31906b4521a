//! Steps in the source stratum: from one TRIL tree, or one line of C, to the next.

use super::{Moved, PATIENCE};
use crate::atlas::{Place, Statement};
use crate::code::Flow;
use crate::{Direction, Session};
use strata_base::Control;
use strata_machine::Tick;
use strata_program::Frame;

impl Session {
    pub(super) fn step_source(
        &mut self,
        over: bool,
        direction: Direction,
        control: &Control,
    ) -> Moved {
        match direction {
            Direction::Forward => self.step_line(over, control),
            Direction::Backward => self.step_line_back(over, control),
        }
    }

    fn statement(&mut self) -> Option<Statement> {
        self.atlas.statement_at(self.modes.active().pc())
    }

    /// The inlined calls that the pc is in, outermost first.
    fn inlined_calls(&mut self) -> Vec<usize> {
        let pc = self.modes.active().pc();
        self.atlas.image_at(pc).map_or_else(Vec::new, |image| image.inlined_calls_at(pc))
    }

    /// Whether the pc is in a prologue, where a function's parameters are not yet in place.
    fn is_in_prologue(&mut self) -> bool {
        let pc = self.modes.active().pc();
        let body = self
            .atlas
            .image_at(pc)
            .zip(self.atlas.symbol_at(pc))
            .map(|(image, (symbol, _))| image.skip_prologue(symbol.address));
        body.is_some_and(|body| pc < body)
    }

    fn hurry_through(&mut self, line: &Place, direction: Direction, control: &Control) -> Moved {
        let image = self.atlas.image_at(self.modes.active().pc()).cloned();
        let row = |pc| image.as_ref()?.line_at(pc);
        self.hurry_within(
            direction,
            |pc| {
                row(pc).is_some_and(|row| row.line.line == line.line && row.line.file == line.file)
            },
            control,
        )
    }

    /// As GDB: on to the beginning of a statement of another line.
    fn step_line(&mut self, over: bool, control: &Control) -> Moved {
        let forward = Direction::Forward;
        let (mut line, mut inlined) =
            (self.statement().map(|statement| statement.place), self.inlined_calls());
        let mut has_entered = false;
        for steps in 1.. {
            if let Some(line) = line.as_ref().filter(|_| steps % PATIENCE == 0) {
                self.hurry_through(line, forward, control)?;
                if self
                    .statement()
                    .is_some_and(|statement| statement.begins && statement.place != *line)
                {
                    break;
                }
            }
            let flow = self.flow();
            if over {
                self.step_over(forward, control)
            } else {
                self.step_instructions(forward, 1, control)
            }?;
            if let Flow::Call { returns_to, keeps_stack } = flow
                && !over
            {
                match self.statement() {
                    Some(_) if keeps_stack => has_entered = true,
                    _ => self.return_to(returns_to, keeps_stack, control)?,
                }
            }
            let Some(statement) = self.statement() else { break };
            if has_entered && !self.is_in_prologue() {
                break;
            }
            let calls = self.inlined_calls();
            if flow == Flow::Return {
                (line, inlined) = (None, calls.clone());
            }
            let is_deeper = over && !inlined.starts_with(&calls);
            if !has_entered && !is_deeper && line.as_ref() != Some(&statement.place) {
                if statement.begins {
                    break;
                }
                // The rest of the line that made the call is part of this step.
                line = line.or(Some(statement.place));
            }
        }
        Ok(())
    }

    /// Back to the latest moment at which a step forwards would have ended: the earliest beginning
    /// of a statement in the last stretch of one line.
    fn step_line_back(&mut self, over: bool, control: &Control) -> Moved {
        let backward = Direction::Backward;
        let mut inlined = self.inlined_calls();
        let mut found: Option<(Tick, Place)> = None;
        for steps in 1.. {
            if let Some((_, line)) = found.clone().filter(|_| steps % PATIENCE == 0) {
                self.hurry_through(&line, backward, control)?;
            } else if !self.undo_for_line(over, found.as_ref(), control)? {
                break;
            }
            let (now, calls) = (self.modes.active().tick(), self.inlined_calls());
            let Some(statement) = self.statement() else { break };
            if self.atlas.symbol_at(self.modes.active().pc()).is_some_and(|(_, offset)| offset == 0)
                && over
            {
                // The next instruction back is the caller's, whatever it was inlined into.
                inlined.clear();
            }
            match &found {
                _ if over && !inlined.starts_with(&calls) && found.is_none() => {}
                Some((_, line)) if *line != statement.place && statement.begins => break,
                Some(_) if self.is_in_prologue() => break,
                _ if statement.begins && !self.is_in_prologue() => {
                    found = Some((now, statement.place))
                }
                _ => {}
            }
        }
        found.map_or(Ok(()), |(tick, _)| self.seek(tick, control))
    }

    /// Undoes an instruction, or a call that is not to be entered. Gives false if the step is over
    /// because what comes before belongs to another line than the one `found`.
    fn undo_for_line(
        &mut self,
        over: bool,
        found: Option<&(Tick, Place)>,
        control: &Control,
    ) -> Moved<bool> {
        let backward = Direction::Backward;
        let call = self.call_before_pc();
        let now = self.modes.active().tick();
        if let Some((_, line)) = found {
            if now == self.modes.active().start() {
                return Ok(false);
            }
            // A look behind the line must not stop at the breakpoints there.
            self.seek(Tick(now.0 - 1), control)?;
            let from = call.filter(|_| self.flow() == Flow::Return).map(|call| call.address);
            let enters = from.is_some() && !over && self.statement().is_some();
            let before = from.unwrap_or_else(|| self.modes.active().pc());
            let leaves = matches!(self.flow(), Flow::Call { .. });
            if enters
                || leaves
                || self.atlas.statement_at(before).is_none_or(|statement| statement.place != *line)
            {
                return Ok(false);
            }
            self.seek(now, control)?;
        }
        self.step_instructions(backward, 1, control)?;
        if let Some(call) =
            call.filter(|_| self.flow() == Flow::Return && (over || self.statement().is_none()))
        {
            self.run_on(backward, &[call], control)?;
        }
        Ok(true)
    }

    /// `finish` from an inlined call, the last of `frames`: it has no return to run to.
    pub(super) fn leave_inlined(
        &mut self,
        frames: &[Frame],
        direction: Direction,
        control: &Control,
    ) -> Moved {
        if let Some(inner) = frames.iter().rposition(|frame| !frame.inlined) {
            let site = self.way_out(inner);
            let site = if direction == Direction::Forward {
                site
            } else {
                site.and_then(|site| self.call_returning_to(site))
            };
            self.run_on(direction, site.as_slice(), control)?;
        }
        let mut calls = self.inlined_calls();
        let deeper = frames.iter().rev().skip(1).take_while(|frame| frame.inlined).count();
        calls.truncate(calls.len().saturating_sub(deeper).max(1));
        let image = self.atlas.image_at(self.modes.active().pc()).cloned();
        let is_inside = |pc| {
            image.as_ref().is_some_and(|image| {
                !calls.is_empty() && image.inlined_calls_at(pc).starts_with(&calls)
            })
        };
        for steps in 1.. {
            if !is_inside(self.modes.active().pc()) {
                break;
            }
            if steps % PATIENCE == 0 {
                self.hurry_within(direction, is_inside, control)
            } else {
                self.step_over(direction, control)
            }?;
        }
        Ok(())
    }
}
