//! The list of breakpoints, watchpoints and catchpoints.

mod commands;
mod condition;
mod cycles;
mod events;
mod guard;
mod hits;
mod lifetime;
mod placement;
mod script;
mod skips;
mod watched;
mod waypoint;

pub(crate) use condition::Condition;
pub(crate) use cycles::SignalPoint;
pub(crate) use events::{Caught, mask_of, signal_named, system_call_name};
pub(crate) use guard::{Explained, Guard};
pub(crate) use lifetime::{Lifetime, return_site};
pub(crate) use skips::Skips;
pub(crate) use waypoint::Waypoint;

use events::Signals;
pub(crate) use placement::{Placement, Purpose, Site};
use std::collections::BTreeMap;
use std::ops::Range;
use strata_machine::Triggers;
use strata_property::Expression;
use strata_protocol::command::{Body, LATEST_BREAKPOINT, WatchAccess};
use strata_protocol::view::BreakpointRow;
use strata_protocol::{Confirmation, Error, Reply, StopReason};
pub(crate) use watched::{Sample, Watched};

#[derive(Default)]
pub(crate) struct Stops {
    points: Vec<Point>,
    /// The numbers of the points that the last command set.
    latest: Range<u32>,
    /// A client's own, which have no numbers.
    requested: Triggers,
    pub signals: Signals,
    pub skips: Skips,
    /// Whether a breakpoint that cannot be placed waits for a library.
    pub may_wait: bool,
    /// The commands of the points that have ended the move, which are yet to run.
    pub due_commands: Vec<Body>,
    /// For each function that leaves calls by a jump, the instructions at which it does.
    pub escapes: BTreeMap<u64, Vec<u64>>,
    /// What the shown process runs, unless that is the first program.
    pub program: Option<String>,
}

struct Point {
    id: u32,
    kind: Kind,
    /// The condition as the user wrote it.
    condition: Option<(String, Expression)>,
    enabled: bool,
    temporary: bool,
    hits: u64,
    /// How many more hits it passes over.
    ignored: u64,
    commands: Body,
    /// The only thread that it stops, by its number.
    thread: Option<u32>,
    /// [`Stops::program`] as it was set. Its addresses mean nothing in another.
    program: Option<String>,
}

enum Kind {
    Code(Placement),
    Data(Box<Watched>),
    /// On a simulated core's wires.
    Signals {
        point: SignalPoint,
        description: String,
    },
    Event {
        caught: Caught,
        description: String,
    },
}

impl Stops {
    fn add(
        &mut self,
        kind: Kind,
        condition: Option<(String, Expression)>,
        temporary: bool,
    ) -> Reply {
        let id = self.latest.end.max(1);
        self.latest = id..id + 1;
        let point = Point {
            id,
            kind,
            condition,
            enabled: true,
            temporary,
            hits: 0,
            ignored: 0,
            commands: Body::new(),
            thread: None,
            program: self.program.clone(),
        };
        let reply = point.announce();
        self.points.push(point);
        reply
    }

    /// Makes the point that has just been set one thread's own, and announces it.
    pub fn keep_latest_to(&mut self, thread: u32) -> Option<Reply> {
        let point = self.points.last_mut()?;
        point.thread = Some(thread);
        Some(point.announce())
    }

    fn enabled(&self) -> impl Iterator<Item = &Point> {
        self.points.iter().filter(|point| point.enabled)
    }

    /// Those that are enabled, each with its position in the list.
    fn watchpoints(&self) -> impl Iterator<Item = (usize, &Watched)> {
        self.points.iter().enumerate().filter_map(|(index, point)| match &point.kind {
            Kind::Data(watched) if point.enabled => Some((index, &**watched)),
            _ => None,
        })
    }

    /// The positions in the list of these points; of all if none is named.
    fn find(&self, ids: &[u32]) -> Result<Vec<usize>, Error> {
        if ids.is_empty() {
            return Ok((0..self.points.len()).collect());
        }
        let position = |&id: &u32| {
            let id = if id == LATEST_BREAKPOINT { self.latest.end.saturating_sub(1) } else { id };
            self.points.iter().position(|point| point.id == id)
        };
        ids.iter()
            .map(|id| position(id).ok_or_else(|| Error::not_found("breakpoint", id, [])))
            .collect()
    }

    pub fn delete(&mut self, ids: &[u32]) -> Result<Reply, Error> {
        let before = self.points.len();
        let doomed: Vec<_> =
            self.find(ids)?.into_iter().map(|index| self.points[index].id).collect();
        self.points.retain(|point| !doomed.contains(&point.id));
        Ok(Confirmation::BreakpointsDeleted { count: before - self.points.len() }.into())
    }

    pub fn enable(&mut self, ids: &[u32], enabled: bool) -> Result<Reply, Error> {
        let found = self.find(ids)?;
        found.iter().for_each(|&index| self.points[index].enabled = enabled);
        Ok(Confirmation::BreakpointsEnabled { count: found.len(), enabled }.into())
    }

    /// The addresses of the enabled breakpoints, each with whether it should be a hardware one.
    pub fn addresses(&self) -> impl Iterator<Item = (u64, bool)> {
        self.enabled().flat_map(|point| {
            let hardware =
                matches!(point.kind, Kind::Code(Placement { purpose: Purpose::HardwareBreak, .. }));
            point.sites().iter().map(move |site| (site.address, hardware))
        })
    }

    pub fn rows(&self) -> Vec<BreakpointRow> {
        self.points.iter().map(Point::row).collect()
    }
}

impl Point {
    fn announce(&self) -> Reply {
        Confirmation::BreakpointSet { breakpoint: self.row() }.into()
    }

    fn sites(&self) -> &[Site] {
        match &self.kind {
            Kind::Code(placement) => &placement.sites,
            _ => &[],
        }
    }

    /// Whether its sites count in the thread that is shown.
    fn concerns(&self, execution: &mut dyn strata_history::Execution) -> bool {
        self.thread.is_none_or(|thread| thread == execution.machine().current_hart().0 + 1)
            && self.program == execution.later_program()
    }

    fn reason_at_site(&self) -> StopReason {
        match self.kind {
            Kind::Code(Placement { purpose: Purpose::Catch(call), .. }) => {
                StopReason::Catchpoint { id: self.id, description: call.meaning.to_owned() }
            }
            _ => StopReason::Breakpoint { id: self.id },
        }
    }

    fn row(&self) -> BreakpointRow {
        let (kind, what) = match &self.kind {
            Kind::Code(Placement { purpose, description, .. }) => match purpose {
                Purpose::Catch(_) => ("catchpoint", description),
                Purpose::Print(_) => ("dprintf", description),
                _ if self.temporary => ("temporary breakpoint", description),
                Purpose::HardwareBreak => ("hardware breakpoint", description),
                Purpose::Break => ("breakpoint", description),
            },
            Kind::Signals { point, description } => {
                (if point.watched.is_some() { "watchpoint" } else { "breakpoint" }, description)
            }
            Kind::Event { description, .. } => ("catchpoint", description),
            Kind::Data(watched) => match watched.access {
                WatchAccess::Change => ("watchpoint", &watched.text),
                WatchAccess::Read => ("read watchpoint", &watched.text),
                WatchAccess::Any => ("access watchpoint", &watched.text),
            },
        };
        let condition = self.condition.as_ref().map(|(text, _)| text.clone());
        BreakpointRow {
            id: self.id,
            kind,
            what: self
                .thread
                .map_or_else(|| what.clone(), |thread| format!("{what} thread {thread}")),
            condition,
            enabled: self.enabled,
            hits: self.hits,
            ignored: self.ignored,
            commands: self.commands.clone(),
        }
    }
}
