//! Going to a named moment or place: `goto`, `until`, `run` and `start`.

use super::Cut;
use crate::stops::{Guard, Waypoint};
use crate::travel::{Moved, Travel};
use strata_history::Bookmark;
use strata_machine::Tick;
use strata_protocol::command::{Destination, Location};
use strata_protocol::{Direction, StopReason};

impl Travel<'_> {
    pub(crate) fn goto(&mut self, destination: &Destination) -> Moved {
        let execution = self.modes.active();
        let (start, end) = (execution.start(), execution.end());
        match destination {
            Destination::Tick(tick) if *tick < start.0 => {
                self.seek(start).and(Err(Cut::Stopped(StopReason::StartOfHistory)))
            }
            Destination::Tick(tick) => self.seek(Tick(*tick)),
            Destination::Start => self.seek(start),
            Destination::End => self.seek(end),
            Destination::Bookmark(name) => self.switch(self.modes.concrete.bookmark(name)?),
        }
    }

    pub(crate) fn go_to_first_statement(&mut self) -> Moved {
        while self
            .code
            .statement_at(self.modes.active().pc())
            .is_some_and(|statement| !statement.begins)
        {
            self.step_instructions(Direction::Forward, 1)?;
        }
        Ok(())
    }

    pub(crate) fn switch(&mut self, to: Bookmark) -> Moved {
        self.modes.need_concrete("bookmarks and branches")?;
        self.cursor.leave_instruction();
        let stop = self.modes.concrete.switch(to.branch, to.tick, self.control)?;
        self.check(stop)
    }

    pub(crate) fn run_until(&mut self, location: &Location) -> Moved {
        let mut waypoints: Vec<_> =
            self.look().locate(location)?.into_iter().map(Waypoint::at).collect();
        waypoints.extend(self.way_out(0));
        self.run_to_location(location, &waypoints)
    }

    fn run_to_location(&mut self, location: &Location, waypoints: &[Waypoint]) -> Moved {
        self.run_on(Direction::Forward, waypoints)?;
        self.cursor.unentered =
            self.inline_stack().map_or(0, |calls_here| calls_here.unentered_for(location));
        Ok(())
    }

    /// `run` and `start`.
    pub(crate) fn restart(&mut self, only_to_main: bool) -> Moved {
        self.goto(&Destination::Start)?;
        let execution = self.modes.active();
        let guard = Guard::new(self.stops, self.code, &[], Direction::Forward, execution.tick());
        if let Some(explained) =
            guard.breakpoint(execution).and_then(|hit| guard.explain(hit, execution))
        {
            return Err(self.stopped_by(explained));
        }
        let main = self.code.program().main();
        let waypoints: Vec<_> = main.into_iter().map(Waypoint::at).collect();
        match only_to_main {
            true if waypoints.is_empty() || self.call.is_some() => Ok(()),
            true => self.run_to_location(&Location::Name("main".to_owned()), &waypoints),
            false => self.run_on(Direction::Forward, &[]),
        }
    }
}
