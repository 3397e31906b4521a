//! Judges a run's stops by the user's breakpoints and watchpoints, and by those of the move itself.

use super::watched::Sample;
use super::{Kind, Point, Stops};
use crate::scope::FrameScope;
use strata_history::{Execution, StopFilter};
use strata_machine::{Breakpoint, Stop, Tick, Triggers};
use strata_protocol::{Direction, StopReason};
use strata_subject::{CodeMap, STACK_POINTER};

/// A place that a move is heading for, such as a return address.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Waypoint {
    pub address: u64,
    /// A deeper call of the same function, with its stack pointer below this, does not count.
    pub least_stack: u64,
}

impl Waypoint {
    pub fn at(address: u64) -> Self {
        Self { address, least_stack: 0 }
    }

    /// The engine tests the depth, so that recursion below it costs no stops.
    fn breakpoint(&self, code: &CodeMap) -> Breakpoint {
        let slot = code.registers.by_dwarf_number(STACK_POINTER).filter(|_| self.least_stack > 0);
        let stack = slot.map(|slot| code.model.slot_info(slot).leaf);
        let condition = stack.map(|stack| stack.uge(stack.like(self.least_stack.into())));
        Breakpoint { condition, ..Breakpoint::at(self.address) }
    }
}

/// A hit of one of the user's points.
pub(crate) struct Explained {
    pub id: u32,
    pub reason: StopReason,
    pub warning: Option<String>,
    pub unentered: usize,
}

pub(crate) enum Hit {
    Waypoint,
    Breakpoint(Explained),
    Watchpoint { index: usize, old: Sample, new: Sample },
}

pub(crate) struct Guard<'a> {
    stops: &'a Stops,
    code: &'a CodeMap,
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
        code: &'a CodeMap,
        waypoints: &'a [Waypoint],
        direction: Direction,
        origin: Tick,
    ) -> Self {
        let mut triggers = Triggers::default();
        for point in stops.points.iter().filter(|point| point.enabled) {
            triggers.breakpoints.extend(point.sites().iter().map(|site| Breakpoint {
                address: site.address,
                condition: site.condition.as_ref().and_then(|condition| condition.term),
            }));
            if let Kind::Data(watched) = &point.kind {
                triggers.watches.extend(&watched.memory);
                triggers.registers.extend(&watched.registers);
                triggers.csrs.extend(&watched.csrs);
            }
        }
        triggers.breakpoints.extend(waypoints.iter().map(|waypoint| waypoint.breakpoint(code)));
        Self { stops, code, waypoints, direction, origin, triggers, samples: Vec::new() }
    }

    /// None for a waypoint.
    pub fn explain(&self, hit: Hit, execution: &mut dyn Execution) -> Option<Explained> {
        match hit {
            Hit::Waypoint => None,
            Hit::Breakpoint(explained) => Some(explained),
            Hit::Watchpoint { index, old, new } => {
                let Point { id, kind: Kind::Data(watched), .. } = &self.stops.points[index] else {
                    return None;
                };
                let [old, new] = [old, new].map(|sample| {
                    watched.show(&sample, &mut FrameScope::new(self.code, execution))
                });
                let reason =
                    StopReason::Watchpoint { id: *id, expression: watched.text.clone(), old, new };
                Some(Explained { id: *id, reason, warning: None, unentered: 0 })
            }
        }
    }

    /// Moves the watches to wherever the pointers in the watched expressions now lead.
    fn follow_pointers(&mut self, execution: &mut dyn Execution) {
        self.triggers.watches.clear();
        for point in self.stops.points.iter().filter(|point| point.enabled) {
            if let Kind::Data(watched) = &point.kind {
                self.triggers.watches.extend(watched.present_memory(self.code, execution));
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
            let after = watched.sample(self.code, execution);
            let before = std::mem::replace(&mut self.samples[index], after.clone());
            if first.is_none()
                && watched.is_hit(stop, &before, &after)
                && watched.condition_holds(self.code, execution)
            {
                let (old, new) = if self.direction == Direction::Forward {
                    (before, after)
                } else {
                    (after, before)
                };
                first = Some(Hit::Watchpoint { index, old, new });
            }
        }
        self.follow_pointers(execution);
        first
    }

    /// The breakpoint or waypoint that is hit at the pc.
    pub fn breakpoint(&self, execution: &mut dyn Execution) -> Option<Hit> {
        let pc = execution.pc();
        for point in self.stops.points.iter().filter(|point| point.enabled) {
            let Some(site) = point.sites().iter().find(|site| site.address == pc) else { continue };
            let warning = match site
                .condition
                .as_ref()
                .map(|condition| condition.holds(self.code, execution))
            {
                Some(Ok(false)) => continue,
                Some(Err(cause)) => Some(format!(
                    "the condition of breakpoint {} has no value here: {cause}",
                    point.id
                )),
                _ => None,
            };
            let (id, reason) = (point.id, StopReason::Breakpoint { id: point.id });
            return Some(Hit::Breakpoint(Explained {
                id,
                reason,
                warning,
                unentered: site.unentered,
            }));
        }
        let mut here = self.waypoints.iter().filter(|waypoint| waypoint.address == pc);
        let is_reached = |waypoint: &Waypoint| {
            self.code
                .registers
                .stack_pointer(execution.machine())
                .is_none_or(|sp| sp >= waypoint.least_stack)
        };
        here.any(is_reached).then_some(Hit::Waypoint)
    }
}

impl StopFilter for Guard<'_> {
    type Hit = Hit;

    fn triggers(&self) -> &Triggers {
        &self.triggers
    }

    fn begin(&mut self, execution: &mut dyn Execution) {
        let sample = |point: &Point| match &point.kind {
            Kind::Data(watched) if point.enabled => watched.sample(self.code, execution),
            _ => Sample::Unreadable,
        };
        self.samples = self.stops.points.iter().map(sample).collect();
        self.follow_pointers(execution);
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
