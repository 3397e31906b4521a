//! The strata: each is one meaning of "step", at the same moment of the same run.
//!
//! To add one, implement [`Stratum`] in a module of its own, and give it a line in [`strata_of`].

mod core_ml;
mod events;
mod lines;
mod machine;
mod rtl;
mod sail;
mod stack;
mod statements;
mod trees;

pub(crate) use core_ml::CoreMl;
pub(crate) use rtl::Rtl;
pub(crate) use sail::Sail;
pub(crate) use stack::Stack;
pub(crate) use trees::Trees;

use crate::look::Look;
use crate::scope::Overlay;
use crate::travel::{Calls, Cut, Moved, Travel};
use events::Events;
use lines::Lines;
use machine::MachineCode;
use statements::Statements;
use std::any::Any;
use std::sync::Arc;
use strata_protocol::view::SailView;
use strata_protocol::{Command, Direction, Error, Position, Reply, StopReason, StratumName, View};
use strata_subject::Subject;

/// The strata of a subject, highest first.
fn strata_of(subject: &Subject) -> Vec<Box<dyn Stratum>> {
    let mut strata: Vec<Box<dyn Stratum>> = Vec::new();
    match (&subject.tril, subject.source_maps.split_last()) {
        (Some(compiled), Some((own, languages))) => {
            match Events::of(subject) {
                Some(events) => strata.push(Box::new(events)),
                None => strata
                    .extend(languages.iter().map(|map| Box::new(Statements(map.clone())) as _)),
            }
            strata.push(Box::new(Trees::new(compiled.clone(), own.clone())));
        }
        _ => strata.push(Box::new(Lines)),
    }
    strata.push(Box::new(MachineCode));
    strata.push(Box::new(Sail::default()));
    strata
}

/// How a stratum carries out a command that has a meaning of its own there.
pub(crate) enum Claim {
    Reply(Reply),
    /// The session makes this move, and says where it ended.
    Move(Box<Move>),
}

type Move = dyn FnOnce(&mut Stack, &mut Travel) -> Moved;

impl Claim {
    fn reply(reply: impl Into<Reply>) -> Self {
        Self::Reply(reply.into())
    }

    fn moving(go: impl FnOnce(&mut Stack, &mut Travel) -> Moved + 'static) -> Self {
        Self::Move(Box::new(go))
    }
}

/// One level at which a run can be stepped and shown. A stratum that has places inside an
/// instruction keeps them in a [`PerVisit`](crate::look::PerVisit).
pub(crate) trait Stratum: Any + Send {
    fn name(&self) -> StratumName;

    /// Whether the present moment can be seen in this stratum. It is asked often, so it is cheap.
    fn exists(&self, look: &mut Look) -> bool;

    /// Called when the user chooses the stratum. An error says why they cannot.
    fn enter(&mut self, _look: &mut Look) -> Result<(), Error> {
        Ok(())
    }

    /// Offered every command first, whichever stratum is present. It must not move.
    fn claim(
        &mut self,
        _command: &Command,
        _present: StratumName,
        _travel: &mut Travel,
    ) -> Result<Option<Claim>, Error> {
        Ok(None)
    }

    /// `step` and `next`.
    fn step(&mut self, calls: Calls, direction: Direction, travel: &mut Travel) -> Moved;

    /// `step N` and `next N`, for a stratum that can do better than one at a time.
    fn steps(
        &mut self,
        count: u64,
        calls: Calls,
        direction: Direction,
        travel: &mut Travel,
    ) -> Moved {
        travel.repeat(count, |travel| self.step(calls, direction, travel))
    }

    /// `finish`.
    fn finish(&mut self, direction: Direction, travel: &mut Travel) -> Moved {
        travel.finish(direction)
    }

    /// `continue`.
    fn resume(&mut self, direction: Direction, travel: &mut Travel) -> Moved {
        travel.run_on(direction, &[])
    }

    /// `continue N`, which goes to the Nth hit.
    fn resume_to_hit(&mut self, count: u64, direction: Direction, travel: &mut Travel) -> Moved {
        use StopReason::{Breakpoint, Catchpoint, Watchpoint};
        let mut remaining = count;
        travel.repeat(count, |travel| {
            remaining -= 1;
            match self.resume(direction, travel) {
                Err(Cut::Stopped(Breakpoint { .. } | Watchpoint { .. } | Catchpoint { .. }))
                    if remaining > 0 =>
                {
                    travel.stops.due_commands.clear();
                    Ok(())
                }
                moved => moved,
            }
        })
    }

    /// What runs next, as a move's reply shows it.
    fn next_text(&mut self, look: &mut Look) -> Result<String, Error> {
        Ok(look.next_line_text())
    }

    /// The stratum's own calls, variables and text. None if it shows those of the program.
    fn interior(&mut self, _look: &mut Look) -> Result<Option<SailView>, Error> {
        Ok(None)
    }

    /// What it adds to the names in an expression. `is_present` is whether the session is in it.
    fn overlay(&mut self, _is_present: bool, _look: &mut Look) -> Option<Arc<dyn Overlay>> {
        None
    }

    fn add_to_position(&mut self, _position: &mut Position, _is_present: bool, _look: &mut Look) {}

    fn add_to_view(&mut self, _view: &mut View, _is_present: bool, _look: &mut Look) {}
}
