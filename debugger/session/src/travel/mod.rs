//! Moving through time. Each stratum's steps are made of those of the machine, and those of two
//! searches: to the next hit and to the previous one.

mod destinations;
mod escapes;
mod finish;
mod instructions;
mod interrupts;
mod seen_calls;
mod seen_traps;

pub(crate) use instructions::Calls;

use crate::look::{Cursor, Look};
use crate::modes::Modes;
use crate::stops::{Explained, Guard, Stops, Waypoint};
use std::sync::Arc;
use strata_base::Control;
use strata_history::{Execution, Found, first_hit, last_hit};
use strata_machine::{Halt, JournalError, Tick};
use strata_platform::CallLayout;
use strata_program::{Argument, Program};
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
    /// The one that the move is of. Others run meanwhile, and stop only at the user's points.
    pub hart: strata_machine::HartId,
    /// Cancelling it ends a move early.
    pub control: &'a Control,
}

/// A step that takes more instructions than this is in a loop, which is then run at full speed.
pub(crate) const PATIENCE: u64 = 512;

/// Why a move did not go all the way.
pub(crate) enum Cut {
    Stopped(StopReason),
    Failed(Error),
    /// Its goal lies outside this run. The session calls its function afresh, and goes on with `rest`.
    NewCall {
        arguments: Vec<Argument>,
        rest: Box<dyn FnOnce(&mut Travel) -> Moved>,
    },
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

    /// Brings the code map up to date with what is mapped now. Gives the paths of what is new.
    pub fn learn_of_new_code(&mut self) -> Vec<String> {
        let known = self.code.images().to_vec();
        let timeline = &self.modes.concrete;
        self.stops.program = timeline.later_program();
        let images = || strata_platform::images(timeline.concrete().memory());
        let later = self
            .stops
            .program
            .as_ref()
            .and_then(|path| images().into_iter().find(|it| it.0 == *path));
        self.loaded.choose_program(self.code, later);
        let mut mapped = images();
        // A static program has no libraries, but may be a JIT.
        mapped.retain(|(path, _)| {
            self.code.program().interpreter.is_some() || strata_subject::is_jitdump(path)
        });
        self.loaded.update(self.code, mapped, timeline.end());
        self.loaded.add_registered(self.code, timeline.concrete().memory());
        let is_new = |image: &&Arc<Program>| !known.iter().any(|old| Arc::ptr_eq(old, image));
        let new: Vec<_> =
            self.code.images().iter().filter(is_new).map(|it| it.name.clone()).collect();
        if !new.is_empty() || known.len() != self.code.images().len() {
            self.stops.escapes.clear();
        }
        self.cursor.notes.extend(self.stops.follow_libraries(self.code));
        new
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
        loop {
            self.cursor.leave_instruction();
            let (hooks, execution) = (self.stops.loading_hooks(self.code), self.modes.active());
            let mut guard = Guard::new(
                self.stops,
                self.code,
                waypoints,
                &hooks,
                direction,
                self.hart,
                execution.tick(),
            );
            let found = match direction {
                Direction::Forward => first_hit(execution, limit, &mut guard, self.control)?,
                Direction::Backward => last_hit(execution, limit, &mut guard, self.control)?,
            };
            let mut hits = match found {
                Found::Nothing => return Ok(false),
                Found::Stopped(stop) => return self.check(stop).map(|()| false),
                Found::Hit(hits) => guard.explain(hits, execution),
            };
            let has_arrived = guard.is_at_waypoint(execution);
            let program = execution.later_program();
            // The code map is the shown process's, and the move may go on in the one that it began in.
            if hooks.contains(&execution.pc()) && program == self.stops.program {
                let loaded = self.learn_of_new_code();
                hits.extend(self.stops.loads(if direction == Direction::Forward {
                    &loaded
                } else {
                    &[]
                }));
            }
            self.react(hits, direction, has_arrived)?;
            if has_arrived {
                return Ok(true);
            }
        }
    }

    /// Cuts the move short, unless all the hits are of a kind that goes on.
    fn react(&mut self, hits: Vec<Explained>, direction: Direction, has_arrived: bool) -> Moved {
        let look =
            &mut Look { code: self.code, call: self.call, modes: self.modes, cursor: self.cursor };
        self.stops
            .react(hits, direction, has_arrived, look)
            .map_or(Ok(()), |it| Err(Cut::Stopped(it)))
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
