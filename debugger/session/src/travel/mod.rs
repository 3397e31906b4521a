//! Moving through time. Each stratum's steps are made of those of the machine, and those of two
//! searches: to the next hit and to the previous one.

mod destinations;
mod finish;
mod instructions;
mod interrupts;

pub(crate) use instructions::Calls;

use crate::look::{Cursor, Look};
use crate::modes::Modes;
use crate::stops::{Explained, Guard, Stops, Waypoint};
use strata_base::Control;
use strata_history::{Execution, Found, first_hit, last_hit};
use strata_machine::{Halt, JournalError, Tick};
use strata_platform::CallLayout;
use strata_protocol::{Direction, Error, Mode, StopReason};
use strata_subject::{CodeMap, LoadedFiles};

/// The parts of a session that moving needs.
pub(crate) struct Travel<'a> {
    pub code: &'a mut CodeMap,
    pub loaded: &'a mut LoadedFiles,
    /// Set if the run is a call of one function.
    pub call: Option<&'a CallLayout>,
    pub modes: &'a mut Modes,
    pub cursor: &'a mut Cursor,
    pub stops: &'a mut Stops,
    /// Cancelling it ends a move early.
    pub control: &'a Control,
}

/// A step that takes more instructions than this is in a loop, which is then run at full speed.
pub(crate) const PATIENCE: u64 = 512;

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

impl Travel<'_> {
    pub fn look(&mut self) -> Look<'_> {
        Look { code: self.code, call: self.call, modes: self.modes, cursor: self.cursor }
    }

    /// Brings the code map up to date with what is mapped now.
    pub fn learn_of_new_code(&mut self) {
        let timeline = &self.modes.concrete;
        let mapped = match self.code.program().interpreter {
            Some(_) => strata_platform::images(timeline.concrete().memory()),
            None => Vec::new(),
        };
        self.loaded.update(self.code, mapped, timeline.end());
        self.cursor.notes.extend(self.stops.resolve_pending(self.code));
    }

    /// Makes a move `count` times, unless the user interrupts.
    pub fn repeat(&mut self, count: u64, mut one: impl FnMut(&mut Self) -> Moved) -> Moved {
        for remaining in (0..count).rev() {
            one(self)?;
            if self.control.is_cancelled() && remaining > 0 {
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
    ) -> Moved<bool> {
        // The dynamic loader has mapped the libraries by the time that it starts the program.
        let entry = self.code.program().entry;
        if direction == Direction::Forward
            && self.stops.has_pending()
            && waypoints.iter().all(|waypoint| waypoint.address != entry)
        {
            let with_entry = [waypoints, &[Waypoint::at(entry)]].concat();
            let has_met = self.run_towards(limit, direction, &with_entry)?;
            if !has_met || self.modes.active().pc() != entry {
                return Ok(has_met);
            }
            self.learn_of_new_code();
        }
        self.cursor.leave_instruction();
        let execution = self.modes.active();
        let mut guard = Guard::new(self.stops, self.code, waypoints, direction, execution.tick());
        let found = match direction {
            Direction::Forward => first_hit(execution, limit, &mut guard, self.control)?,
            Direction::Backward => last_hit(execution, limit, &mut guard, self.control)?,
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
    pub(crate) fn run_on(&mut self, direction: Direction, waypoints: &[Waypoint]) -> Moved {
        let limit = if direction == Direction::Forward { Tick::MAX } else { Tick(0) };
        match self.run_towards(limit, direction, waypoints)? {
            false if direction == Direction::Backward => {
                Err(Cut::Stopped(StopReason::StartOfHistory))
            }
            _ => Ok(()),
        }
    }

    /// Goes to a tick, whatever breakpoints lie between.
    pub(crate) fn seek(&mut self, tick: Tick) -> Moved {
        self.cursor.leave_instruction();
        let stop = self.modes.active().seek(tick, self.control)?;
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
            Halted(Halt::Returned) => self.look().returned(),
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
}
