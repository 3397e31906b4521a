//! Judges a run's stops by the user's breakpoints and watchpoints, and by those of the move itself.

use super::watched::Sample;
use super::{Kind, Point, Stops};
use crate::atlas::Atlas;
use crate::inspect::Present;
use crate::modes::Execution;
use crate::motion::Sentry;
use crate::{Direction, StopReason};
use strata_machine::{Breakpoint, Stop, Tick, Triggers};

/// A place that a move is heading for, such as a return address.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Waypoint {
    pub address: u64,
    /// A deeper call of the same function, with its stack pointer below this, does not count.
    pub least_stack: u64,
}

pub(crate) enum Hit {
    Waypoint,
    Breakpoint { id: u32, warning: Option<String> },
    Watchpoint { index: usize, old: Sample, new: Sample },
}

pub(crate) struct Guard<'a> {
    stops: &'a Stops,
    atlas: &'a Atlas,
    waypoints: &'a [Waypoint],
    direction: Direction,
    /// Where the move began: a breakpoint there is not a hit.
    origin: Tick,
    triggers: Triggers,
    /// The latest value of each point that is a watchpoint.
    samples: Vec<Sample>,
}

impl<'a> Guard<'a> {
    pub fn new(
        stops: &'a Stops,
        atlas: &'a Atlas,
        waypoints: &'a [Waypoint],
        direction: Direction,
        origin: Tick,
    ) -> Self {
        let mut triggers = Triggers::default();
        for point in stops.points.iter().filter(|point| point.enabled) {
            triggers.breakpoints.extend(point.sites().iter().map(|site| Breakpoint {
                address: site.address,
                condition: site.condition.as_ref().and_then(|condition| condition.over_registers()),
            }));
            if let Kind::Data(watched) = &point.kind {
                triggers.watches.extend(&watched.memory);
                triggers.registers.extend(&watched.registers);
            }
        }
        triggers
            .breakpoints
            .extend(waypoints.iter().map(|waypoint| Breakpoint::at(waypoint.address)));
        Self { stops, atlas, waypoints, direction, origin, triggers, samples: Vec::new() }
    }

    /// The number of the point that was hit, what to tell the user, and any warning.
    pub fn explain(
        &self,
        hit: Hit,
        execution: &mut dyn Execution,
    ) -> Option<(u32, StopReason, Option<String>)> {
        match hit {
            Hit::Waypoint => None,
            Hit::Breakpoint { id, warning } => Some((id, StopReason::Breakpoint { id }, warning)),
            Hit::Watchpoint { index, old, new } => {
                let Point { id, kind: Kind::Data(watched), .. } = &self.stops.points[index] else {
                    return None;
                };
                let [old, new] = [old, new]
                    .map(|sample| watched.show(&sample, &mut Present::new(self.atlas, execution)));
                Some((
                    *id,
                    StopReason::Watchpoint { id: *id, expression: watched.text.clone(), old, new },
                    None,
                ))
            }
        }
    }

    /// Every watchpoint is sampled, since one instruction may change several.
    fn watchpoint(&mut self, execution: &mut dyn Execution, stop: &Stop) -> Option<Hit> {
        let mut first = None;
        for (index, point) in
            self.stops.points.iter().enumerate().filter(|(_, point)| point.enabled)
        {
            let Kind::Data(watched) = &point.kind else { continue };
            let after = watched.sample(self.atlas, execution);
            let before = std::mem::replace(&mut self.samples[index], after.clone());
            let holds = |(_, condition): &(_, strata_property::Expression)| {
                condition
                    .truth(&mut Present::new(self.atlas, execution))
                    .is_ok_and(|truth| truth.as_bool() != Some(false))
            };
            if first.is_none()
                && watched.is_hit(stop, &before, &after)
                && point.condition.as_ref().is_none_or(holds)
            {
                let (old, new) = if self.direction == Direction::Forward {
                    (before, after)
                } else {
                    (after, before)
                };
                first = Some(Hit::Watchpoint { index, old, new });
            }
        }
        first
    }

    fn breakpoint(&self, execution: &mut dyn Execution) -> Option<Hit> {
        let pc = execution.pc();
        for point in self.stops.points.iter().filter(|point| point.enabled) {
            let Some(site) = point.sites().iter().find(|site| site.address == pc) else { continue };
            let warning = match site
                .condition
                .as_ref()
                .map(|condition| condition.holds(self.atlas, execution))
            {
                Some(Ok(false)) => continue,
                Some(Err(cause)) => Some(format!(
                    "the condition of breakpoint {} has no value here: {cause}",
                    point.id
                )),
                _ => None,
            };
            return Some(Hit::Breakpoint { id: point.id, warning });
        }
        let mut here = self.waypoints.iter().filter(|waypoint| waypoint.address == pc);
        let is_reached = |waypoint: &Waypoint| {
            self.atlas
                .registers
                .stack_pointer(execution)
                .is_none_or(|sp| sp >= waypoint.least_stack)
        };
        here.any(is_reached).then_some(Hit::Waypoint)
    }
}

impl Sentry for Guard<'_> {
    type Hit = Hit;

    fn triggers(&self) -> &Triggers {
        &self.triggers
    }

    fn begin(&mut self, execution: &mut dyn Execution) {
        let sample = |point: &Point| match &point.kind {
            Kind::Data(watched) if point.enabled => watched.sample(self.atlas, execution),
            _ => Sample::Unreadable,
        };
        self.samples = self.stops.points.iter().map(sample).collect();
    }

    /// Going backwards, a breakpoint at a tick comes before undoing the instruction that led there.
    fn judge(&mut self, execution: &mut dyn Execution, stop: &Stop) -> Option<(Tick, Hit)> {
        let now = execution.tick();
        let watchpoint = if matches!(stop, Stop::Breakpoint { .. }) {
            None
        } else {
            self.watchpoint(execution, stop)
        };
        match self.direction {
            Direction::Forward => {
                watchpoint.or_else(|| self.breakpoint(execution)).map(|hit| (now, hit))
            }
            Direction::Backward => {
                let breakpoint = (now < self.origin).then(|| self.breakpoint(execution)).flatten();
                breakpoint
                    .map(|hit| (now, hit))
                    .or_else(|| watchpoint.map(|hit| (Tick(now.0 - 1), hit)))
            }
        }
    }
}
