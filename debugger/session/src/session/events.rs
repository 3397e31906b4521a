//! Moving along the trace of an RWB program.
//!
//! The machine holds only a window of a long trace. A step outside it is reached by starting a new
//! call, from the state that the threads' own graphs give for that step.

use super::{Lent, Session, moves};
use crate::modes::Modes;
use crate::strata::Events;
use crate::travel::{Calls, Moved, Travel};
use strata_base::Control;
use strata_history::{Run, Tap};
use strata_languages::rwb::Moment;
use strata_protocol::command::{Destination, Info};
use strata_protocol::{Command, Direction, Error, Motion, Reply, StopReason, StratumName};

/// A new call starts this many steps early, so that there is some way back.
const RUN_UP: u64 = 64;
/// A step further away than this is reached by a new call, even inside the window.
const LONGEST_WALK: u64 = 1 << 11;

impl Session {
    /// Carries out a command that has a meaning of its own in the source stratum of an RWB program.
    pub(super) fn command_events(
        &mut self,
        command: &Command,
        control: &Control,
    ) -> Result<Option<Reply>, Error> {
        let Lent { mut look, strata, .. } = self.lend();
        let is_present = strata.present(&mut look).name() == StratumName::Source;
        let Some(events) = strata.find::<Events>().cloned() else { return Ok(None) };
        let moment = events.moment(&mut look);
        Ok(Some(match *command {
            Command::Info(Info::Events) => events.report(&mut look).into(),
            Command::StepEvent(ref event) => self.step_event(&events, event, &moment, control)?,
            _ if !is_present => return Ok(None),
            Command::Why if events.is_between_steps(&mut look) || look.has_returned() => {
                events.report(&mut look).into()
            }
            Command::Goto(Destination::Tick(step)) => self.go_to_step(&events, step, control)?,
            Command::Goto(Destination::Start) => self.go_to_step(&events, 0, control)?,
            Command::Goto(Destination::End) if moment.listed > 0 => {
                self.go_to_step(&events, last_step(&events, control)?, control)?
            }
            Command::Move { motion: Motion::Step | Motion::Next, direction, count } => {
                match direction {
                    Direction::Backward
                        if moment.first_step > 0 && count > moment.step - moment.first_step =>
                    {
                        self.go_to_step(&events, moment.step.saturating_sub(count), control)?
                    }
                    Direction::Forward
                        if moment.has_more
                            && count > moment.first_step + moment.listed - moment.step =>
                    {
                        self.go_to_step(&events, moment.step.saturating_add(count), control)?
                    }
                    _ => return Ok(None),
                }
            }
            Command::Move { motion: Motion::Continue, direction: Direction::Forward, count }
                if moment.has_more =>
            {
                self.continue_on_trace(&events, count, control)?
            }
            _ => return Ok(None),
        }))
    }

    fn step_event(
        &mut self,
        events: &Events,
        name: &str,
        moment: &Moment,
        control: &Control,
    ) -> Result<Reply, Error> {
        let (program, mut listed) = (&events.rwb.program, None);
        let event = program.read_event(name)?;
        if moment.step < moment.first_step + moment.listed {
            listed = events
                .rwb
                .trace(control)?
                .window(program, moment.step.into(), 1, control)?
                .events
                .pop();
        }
        self.journey(control, |_, travel| events.take(event, listed, travel))
    }

    /// Once the run has left the trace, the steps of this call are those of its own branch.
    fn go_to_step(
        &mut self,
        events: &Events,
        step: u64,
        control: &Control,
    ) -> Result<Reply, Error> {
        let moment = events.moment(&mut self.look());
        let is_beyond = moment.has_more && step > moment.first_step + moment.listed;
        let is_far = moment.listed > 0
            && step.abs_diff(moment.step).min(step.saturating_sub(moment.first_step))
                > LONGEST_WALK;
        if step < moment.first_step || is_beyond || is_far {
            self.call_from(
                events,
                step.min(last_step(events, control)?).saturating_sub(RUN_UP),
                control,
            )?;
        }
        self.journey(control, |_, travel| {
            let stops = std::mem::take(travel.stops);
            let moved = walk_to(events, step, travel);
            *travel.stops = stops;
            moved
        })
    }

    fn continue_on_trace(
        &mut self,
        events: &Events,
        count: u64,
        control: &Control,
    ) -> Result<Reply, Error> {
        if self.stops.rows().is_empty() {
            self.go_to_step(events, last_step(events, control)?, control)?;
        }
        loop {
            let go = |strata: &mut _, travel: &mut Travel| {
                moves::make(Motion::Continue, Direction::Forward, count, strata, travel)
            };
            let reply = self.journey(control, go)?;
            let moment = events.moment(&mut self.look());
            if !moment.has_more
                || !matches!(self.cursor.reason, StopReason::Returned { .. })
                || moment.step == moment.first_step
            {
                return Ok(reply);
            }
            self.call_from(events, moment.step, control)?;
        }
    }

    /// Starts a new call at a step of the trace. Breakpoints and displays stay, and history does not.
    fn call_from(&mut self, events: &Events, step: u64, control: &Control) -> Result<(), Error> {
        let arguments = events.rwb.arguments_from(step, control)?;
        (self.subject.recording, self.subject.options.args) = (None, None);
        let Run { timeline, call, beginning } =
            Run::start(&self.subject, arguments, Tap::default())?;
        let is_lost =
            !self.modes.concrete.bookmarks.is_empty() || self.modes.concrete.present_branch().0 > 0;
        (self.modes, self.call, self.beginning) = (Modes::new(timeline), call, Some(beginning));
        self.kept.origins = Default::default();
        self.cursor.leave_instruction();
        self.cursor.notes.extend(is_lost.then(|| {
            format!("history now starts at step {step}, without its bookmarks and branches")
        }));
        Ok(())
    }
}

fn last_step(events: &Events, control: &Control) -> Result<u64, Error> {
    Ok(events.rwb.trace(control)?.steps() as u64)
}

fn walk_to(events: &Events, step: u64, travel: &mut Travel) -> Moved {
    use crate::strata::Stratum;
    let now = events.moment(&mut travel.look()).step;
    if step < now || step == now && !events.is_between_steps(&mut travel.look()) {
        travel.goto(&Destination::Start)?;
    }
    events.leave_entry(travel)?;
    let steps = step - events.moment(&mut travel.look()).step.min(step);
    events.clone().steps(steps, Calls::Pass, Direction::Forward, travel)
}
