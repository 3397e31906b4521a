//! Moving along the trace of an RWB program.
//!
//! The machine holds only a window of a long trace. A step outside it is reached by starting a new
//! call, from the state that the threads' own graphs give for that step.

use super::Events;
use crate::strata::{Claim, Stratum};
use crate::travel::{Calls, Cut, Moved, Travel};
use strata_base::Control;
use strata_languages::rwb::Moment;
use strata_protocol::command::{Destination, Info};
use strata_protocol::{Command, Direction, Error, Motion, StopReason};

/// A new call starts this many steps early, so that there is some way back.
const RUN_UP: u64 = 64;
/// A step further away than this is reached by a new call, even inside the window.
const LONGEST_WALK: u64 = 1 << 11;

impl Events {
    pub(super) fn claim_for_trace(
        &self,
        command: &Command,
        is_present: bool,
        travel: &mut Travel,
    ) -> Result<Option<Claim>, Error> {
        let (control, look) = (travel.control, &mut travel.look());
        let (moment, mut events) = (self.moment(look), self.clone());
        let step = match *command {
            Command::Info(Info::Events) => return Ok(Some(Claim::reply(self.report(look)))),
            Command::StepEvent(ref name) => return self.pick(name, &moment, control).map(Some),
            _ if !is_present => return Ok(None),
            Command::Why if self.is_between_steps(look) || look.has_returned() => {
                return Ok(Some(Claim::reply(self.report(look))));
            }
            Command::Move { motion: Motion::Continue, direction: Direction::Forward, count }
                if moment.has_more =>
            {
                return Ok(Some(Claim::moving(move |_, travel| events.run_trace(count, travel))));
            }
            Command::Goto(Destination::Tick(step)) => Some(step),
            Command::Goto(Destination::Start) => Some(0),
            Command::Goto(Destination::End) if moment.listed > 0 => Some(self.last_step(control)?),
            Command::Move { motion: Motion::Step | Motion::Next, direction, count } => {
                step_outside(&moment, direction, count)
            }
            _ => None,
        };
        Ok(step.map(|step| Claim::moving(move |_, travel| events.go_to_step(step, travel))))
    }

    /// `step EVENT`.
    fn pick(&self, name: &str, moment: &Moment, control: &Control) -> Result<Claim, Error> {
        let (program, mut listed) = (&self.rwb.program, None);
        let (event, events) = (program.read_event(name)?, self.clone());
        if moment.step < moment.first_step + moment.listed {
            let trace = self.rwb.trace(control)?;
            listed = trace.window(program, moment.step.into(), 1, control)?.events.pop();
        }
        Ok(Claim::moving(move |_, travel| events.take(event, listed, travel)))
    }

    fn last_step(&self, control: &Control) -> Result<u64, Error> {
        Ok(self.rwb.trace(control)?.steps() as u64)
    }

    /// Once the run has left the trace, the steps of this call are those of its own branch.
    fn go_to_step(&mut self, step: u64, travel: &mut Travel) -> Moved {
        let moment = self.moment(&mut travel.look());
        let is_beyond = moment.has_more && step > moment.first_step + moment.listed;
        let distance = step.abs_diff(moment.step).min(step.saturating_sub(moment.first_step));
        if step < moment.first_step || is_beyond || moment.listed > 0 && distance > LONGEST_WALK {
            let first = step.min(self.last_step(travel.control)?).saturating_sub(RUN_UP);
            return self.call_from(first, travel, move |events, travel| events.walk(step, travel));
        }
        self.walk(step, travel)
    }

    /// Goes to a step inside the window, whatever breakpoints lie between.
    fn walk(&mut self, step: u64, travel: &mut Travel) -> Moved {
        let mut walk = |travel: &mut Travel| {
            let now = self.moment(&mut travel.look()).step;
            if step < now || step == now && !self.is_between_steps(&mut travel.look()) {
                travel.goto(&Destination::Start)?;
            }
            self.leave_entry(travel)?;
            let steps = step.saturating_sub(self.moment(&mut travel.look()).step);
            self.steps(steps, Calls::Pass, Direction::Forward, travel)
        };
        let stops = std::mem::take(travel.stops);
        let moved = walk(travel);
        *travel.stops = stops;
        moved
    }

    /// `continue`. With nothing to stop at, it starts in the last window.
    fn run_trace(&mut self, count: u64, travel: &mut Travel) -> Moved {
        let last = self.last_step(travel.control)?;
        if travel.stops.rows().is_empty() {
            let rest =
                move |events: &mut Self, travel: &mut Travel| events.run_windows(count, travel);
            return self.call_from(last.saturating_sub(RUN_UP), travel, rest);
        }
        self.run_windows(count, travel)
    }

    /// Runs to a breakpoint, through one window after another.
    fn run_windows(&mut self, count: u64, travel: &mut Travel) -> Moved {
        let moved = self.resume_to_hit(count, Direction::Forward, travel);
        let moment = self.moment(&mut travel.look());
        let has_returned = matches!(moved, Err(Cut::Stopped(StopReason::Returned { .. })))
            || moved.is_ok() && travel.look().has_returned();
        if !has_returned || !moment.has_more || moment.step == moment.first_step {
            return moved;
        }
        self.call_from(moment.step, travel, move |events, travel| events.run_windows(count, travel))
    }

    /// Has a new call start at a step of the trace, in which the move goes on with `rest`.
    fn call_from(
        &self,
        step: u64,
        travel: &mut Travel,
        rest: impl FnOnce(&mut Self, &mut Travel) -> Moved + 'static,
    ) -> Moved {
        let (arguments, mut events) =
            (self.rwb.arguments_from(step, travel.control)?, self.clone());
        let history = &travel.modes.concrete;
        if !history.bookmarks.is_empty() || history.present_branch().0 > 0 {
            let loss = "without its bookmarks and branches";
            travel.cursor.notes.push(format!("history now starts at step {step}, {loss}"));
        }
        Err(Cut::NewCall { arguments, rest: Box::new(move |travel| rest(&mut events, travel)) })
    }
}

/// Where so many steps lead, if that is on the trace and outside the window.
fn step_outside(moment: &Moment, direction: Direction, count: u64) -> Option<u64> {
    let Moment { step, first_step, listed, has_more, .. } = *moment;
    match direction {
        Direction::Backward => {
            (first_step > 0 && count > step - first_step).then(|| step.saturating_sub(count))
        }
        Direction::Forward => {
            (has_more && count > first_step + listed - step).then(|| step.saturating_add(count))
        }
    }
}
