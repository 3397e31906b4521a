//! Moving through time. Each stratum's steps are made of those of the machine stratum, and those
//! of two searches: to the next hit and to the previous one.

mod interrupts;
mod machine;
mod search;
mod source;

pub(crate) use search::{Found, Sentry, first_hit, last_hit};

use crate::command::{Destination, Location};
use crate::stops::{Explained, Guard, Waypoint};
use crate::timeline::Bookmark;
use crate::{Direction, Error, Mode, Motion, Session, Stop, StopReason, Stratum};
use machine::Calls;
use strata_base::Control;
use strata_machine::{Halt, JournalError, Tick};

/// A step that takes more instructions than this is in a loop, which is then run at full speed.
const PATIENCE: u64 = 512;

/// Why a move did not go all the way.
pub(crate) enum Cut {
    Stopped(StopReason),
    Failed(Error),
}

impl<E: Into<Error>> From<E> for Cut {
    fn from(error: E) -> Self {
        Self::Failed(error.into())
    }
}

pub(crate) type Moved<T = ()> = Result<T, Cut>;

impl Session {
    /// Makes a move and says where it ended. Every command that moves goes through here.
    pub(crate) fn travel(
        &mut self,
        journey: impl FnOnce(&mut Self) -> Moved,
    ) -> Result<Stop, Error> {
        let (before, began) = (self.modes.active().hart().clone(), self.modes.active().tick());
        self.prepare_target();
        let moved = journey(self);
        let remark = self.target_remark();
        // A move that is refused leaves the selected frame and the marks of change as they were.
        if !matches!(moved, Err(Cut::Failed(_))) || self.modes.active().tick() != began {
            self.cursor.moved_from(before);
        }
        self.cursor.notes.extend(remark);
        self.learn_of_new_code();
        match moved {
            Ok(()) => {
                let reason = self.has_returned().then(|| self.returned());
                self.stop(reason.unwrap_or(StopReason::Arrived))
            }
            Err(Cut::Stopped(reason)) => self.stop(reason),
            Err(Cut::Failed(error)) => Err(error),
        }
    }

    pub(crate) fn make_moves(
        &mut self,
        motion: Motion,
        direction: Direction,
        count: u64,
        control: &Control,
    ) -> Moved {
        // Fixed now, so that a count does not change its unit on passing through code with no source.
        let stratum = self.stratum();
        let motion = match (motion, stratum) {
            (Motion::Step | Motion::Next, _) if self.steps_core_ml() => {
                return (0..count).try_for_each(|_| self.step_core_ml(direction, control));
            }
            (Motion::Step, Stratum::Machine) => Motion::StepInstruction,
            (Motion::Next, Stratum::Machine) => Motion::NextInstruction,
            _ => motion,
        };
        if motion == Motion::StepInstruction {
            return self.step_instructions(direction, count, control);
        }
        for remaining in (0..count).rev() {
            let moved = match (motion, stratum) {
                (Motion::Continue, _) => self.run_on(direction, &[], control),
                (Motion::StepNode, _) => self.step_node(direction, control),
                (Motion::NextInstruction, _) => self.step_over(direction, control),
                (_, Stratum::Sail) => self.step_sail(motion, direction, control),
                (Motion::Finish, _) => self.finish(direction, control),
                _ if self.atlas.tril.is_some() => {
                    self.step_tree(motion == Motion::Next, direction, control)
                }
                (Motion::Next, _) => self.step_source(Calls::Pass, direction, control),
                _ => self.step_source(Calls::Enter, direction, control),
            };
            match moved {
                Err(Cut::Stopped(
                    StopReason::Breakpoint { .. } | StopReason::Watchpoint { .. },
                )) if motion == Motion::Continue && remaining > 0 => {}
                moved => moved?,
            }
            if control.is_cancelled() && remaining > 0 {
                return Err(Cut::Stopped(StopReason::Interrupted));
            }
        }
        Ok(())
    }

    /// Runs towards `limit`, minding the user's breakpoints. Says whether it met a waypoint first.
    pub(crate) fn run_towards(
        &mut self,
        limit: Tick,
        direction: Direction,
        waypoints: &[Waypoint],
        control: &Control,
    ) -> Moved<bool> {
        // The dynamic loader has mapped the libraries by the time that it starts the program.
        let entry = self.atlas.program().entry;
        if direction == Direction::Forward
            && self.stops.has_pending()
            && waypoints.iter().all(|waypoint| waypoint.address != entry)
        {
            let with_entry = [waypoints, &[Waypoint::at(entry)]].concat();
            let has_met = self.run_towards(limit, direction, &with_entry, control)?;
            if !has_met || self.modes.active().pc() != entry {
                return Ok(has_met);
            }
            self.learn_of_new_code();
        }
        self.cursor.leave_instruction();
        let execution = self.modes.active();
        let mut guard =
            Guard::new(&self.stops, &self.atlas, waypoints, direction, execution.tick());
        let found = match direction {
            Direction::Forward => search::first_hit(execution, limit, &mut guard, control)?,
            Direction::Backward => search::last_hit(execution, limit, &mut guard, control)?,
        };
        match found {
            Found::Nothing => Ok(false),
            Found::Stopped(stop) => self.check(stop).map(|()| false),
            Found::Hit(hit) => {
                let explained = guard.explain(hit, execution);
                explained.map_or(Ok(true), |explained| Err(self.stopped_by(explained)))
            }
        }
    }

    fn stopped_by(&mut self, Explained { id, reason, warning, unentered }: Explained) -> Cut {
        self.stops.count_hit(id);
        self.cursor.notes.extend(warning);
        self.cursor.unentered = unentered;
        Cut::Stopped(reason)
    }

    /// Runs to a waypoint, however far it is.
    pub(crate) fn run_on(
        &mut self,
        direction: Direction,
        waypoints: &[Waypoint],
        control: &Control,
    ) -> Moved {
        let limit = if direction == Direction::Forward { Tick::MAX } else { Tick(0) };
        match self.run_towards(limit, direction, waypoints, control)? {
            false if direction == Direction::Backward => {
                Err(Cut::Stopped(StopReason::StartOfHistory))
            }
            _ => Ok(()),
        }
    }

    /// Goes to a tick, whatever breakpoints lie between.
    pub(crate) fn seek(&mut self, tick: Tick, control: &Control) -> Moved {
        self.cursor.leave_instruction();
        let stop = self.modes.active().seek(tick, control)?;
        self.check(stop)
    }

    /// Cuts the move short unless the machine simply reached its limit.
    pub(crate) fn check(&mut self, stop: strata_machine::Stop) -> Moved {
        use strata_machine::Stop::{Cancelled, Forked, Halted};
        let is_recorded = self.modes.concrete.is_recorded() || self.modes.current() == Mode::Remote;
        Err(Cut::Stopped(match stop {
            Cancelled | Halted(Halt::Interrupted) => StopReason::Interrupted,
            Forked => StopReason::Forked,
            Halted(Halt::Exited { status }) => StopReason::Exited { status },
            Halted(Halt::Returned) => self.returned(),
            Halted(Halt::Journal(JournalError::Sealed { .. })) if is_recorded => {
                StopReason::EndOfHistory
            }
            Halted(ref halt @ Halt::Signal { number, .. }) => {
                StopReason::Signal { signal: number, description: halt.to_string() }
            }
            Halted(halt) => StopReason::Stuck { description: halt.to_string() },
            _ => return Ok(()),
        }))
    }

    pub(crate) fn goto(&mut self, destination: &Destination, control: &Control) -> Moved {
        let execution = self.modes.active();
        let (start, end) = (execution.start(), execution.end());
        match destination {
            Destination::Tick(tick) if *tick < start.0 => {
                self.seek(start, control).and(Err(Cut::Stopped(StopReason::StartOfHistory)))
            }
            Destination::Tick(tick) => self.seek(Tick(*tick), control),
            Destination::Start => self.seek(start, control),
            Destination::End => self.seek(end, control),
            Destination::Bookmark(name) => {
                self.switch(self.modes.concrete.bookmark(name)?, control)
            }
        }
    }

    pub(crate) fn switch(&mut self, to: Bookmark, control: &Control) -> Moved {
        self.need_concrete("bookmarks and branches")?;
        self.cursor.leave_instruction();
        let stop = self.modes.concrete.switch(to.branch, to.tick, control)?;
        self.check(stop)
    }

    pub(crate) fn need_concrete(&self, what: &str) -> Result<(), Error> {
        match self.modes.current() {
            Mode::Concrete => Ok(()),
            mode => Err(Error::refused(format!(
                "{what} belong to the concrete mode, and this is the {mode} mode; try `mode concrete`"
            ))),
        }
    }

    pub(crate) fn run_until(&mut self, location: &Location, control: &Control) -> Moved {
        if *location == Location::Here {
            return self.step_onwards(control);
        }
        let mut waypoints: Vec<_> = self.locate(location)?.into_iter().map(Waypoint::at).collect();
        waypoints.extend(self.way_out(0));
        self.run_to_location(location, &waypoints, control)
    }

    /// `until` alone: `next`, again and again while a loop takes the pc back to earlier code.
    fn step_onwards(&mut self, control: &Control) -> Moved {
        let (began, function) = (self.modes.active().pc(), self.function_start());
        let depth = self.frames_at_pc().last().and_then(|frame| frame.cfa);
        loop {
            self.make_moves(Motion::Next, Direction::Forward, 1, control)?;
            let has_left = self.function_start() != function
                || self.frames_at_pc().last().and_then(|frame| frame.cfa) != depth;
            if has_left || self.modes.active().pc() > began || self.stratum() == Stratum::Sail {
                return Ok(());
            }
            if control.is_cancelled() {
                return Err(Cut::Stopped(StopReason::Interrupted));
            }
        }
    }

    fn function_start(&mut self) -> Option<u64> {
        self.atlas.symbol_at(self.modes.active().pc()).map(|(symbol, _)| symbol.address)
    }

    fn run_to_location(
        &mut self,
        location: &Location,
        waypoints: &[Waypoint],
        control: &Control,
    ) -> Moved {
        self.run_on(Direction::Forward, waypoints, control)?;
        self.cursor.unentered = self.sight().map_or(0, |sight| sight.unentered_for(location));
        Ok(())
    }

    /// `run` and `start`.
    pub(crate) fn restart(&mut self, only_to_main: bool, control: &Control) -> Moved {
        self.goto(&Destination::Start, control)?;
        let execution = self.modes.active();
        let guard = Guard::new(&self.stops, &self.atlas, &[], Direction::Forward, execution.tick());
        if let Some(explained) =
            guard.breakpoint(execution).and_then(|hit| guard.explain(hit, execution))
        {
            return Err(self.stopped_by(explained));
        }
        let main = self.atlas.program().function_breakpoints("main");
        let waypoints: Vec<_> = main.into_iter().map(Waypoint::at).collect();
        match only_to_main {
            true if waypoints.is_empty() || self.call.is_some() => Ok(()),
            true => self.run_to_location(&Location::Name("main".to_owned()), &waypoints, control),
            false => self.run_on(Direction::Forward, &[], control),
        }
    }
}
