//! Going to a named moment or place: `goto`, `until`, `run` and `start`.

use super::Cut;
use crate::look::MOST_INLINED;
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

    /// `advance`.
    pub(crate) fn advance_to(&mut self, location: &Location) -> Moved {
        let mut waypoints = self.waypoints_at(location)?;
        let exit = self.way_out(self.cursor.frame);
        waypoints.extend(exit);
        self.run_to_location(location, &waypoints, exit)
    }

    /// `until`: the same, but an arrival in a deeper call of this function does not count.
    pub(crate) fn run_until(&mut self, location: &Location) -> Moved {
        let (mut waypoints, exit) = (self.waypoints_at(location)?, self.way_out(self.cursor.frame));
        waypoints.extend(exit);
        let own = self.machine_frame(self.cursor.frame);
        self.cursor.frame = 0;
        loop {
            self.run_to_location(location, &waypoints, exit)?;
            match own.zip(self.machine_frame(0)) {
                Some(((function, cfa), (found, deeper))) if function == found && deeper < cfa => {}
                _ => return Ok(()),
            }
        }
    }

    /// The start of the function, and the frame address, of the machine frame that holds a frame.
    fn machine_frame(&mut self, level: usize) -> Option<(u64, u64)> {
        let frames = self.look().frames(level + MOST_INLINED);
        let frame = frames.iter().skip(level).find(|frame| !frame.inlined)?;
        Some((self.code.symbol_at(frame.pc)?.0.address, frame.cfa?))
    }

    fn waypoints_at(&mut self, location: &Location) -> Moved<Vec<Waypoint>> {
        Ok(self.look().locate(location)?.into_iter().map(Waypoint::at).collect())
    }

    /// `exit` is where the present call returns to, if leaving it ends the move.
    fn run_to_location(
        &mut self,
        location: &Location,
        waypoints: &[Waypoint],
        exit: Option<Waypoint>,
    ) -> Moved {
        match exit {
            Some(exit) => self.run_or_escape(waypoints, exit.least_stack)?,
            None => self.run_on(Direction::Forward, waypoints)?,
        }
        self.cursor.unentered =
            self.inline_stack().map_or(0, |calls_here| calls_here.unentered_for(location));
        Ok(())
    }

    /// `run` and `start`.
    pub(crate) fn restart(&mut self, only_to_main: bool) -> Moved {
        self.goto(&Destination::Start)?;
        self.learn_of_new_code();
        let execution = self.modes.active();
        let (hart, now) = (execution.machine().current_hart(), execution.tick());
        let guard = Guard::new(self.stops, self.code, &[], &[], Direction::Forward, hart, now);
        let hits = guard.explain(guard.at_pc(execution), execution);
        self.react(hits, Direction::Forward, false)?;
        let main = self.code.program().main();
        let waypoints: Vec<_> = main.into_iter().map(Waypoint::at).collect();
        match only_to_main {
            true if waypoints.is_empty() || self.call.is_some() => Ok(()),
            true => self.run_to_location(&Location::Name("main".to_owned()), &waypoints, None),
            false => self.run_on(Direction::Forward, &[]),
        }
    }
}
