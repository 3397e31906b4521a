//! Judges a run's stops by the user's breakpoints and watchpoints, and by those of the move itself.

use super::events::Caught;
use super::watched::Sample;
use super::waypoint::Waypoint;
use super::{Kind, Point, Stops};
use crate::scope::FrameScope;
use strata_history::{Execution, StopFilter};
use strata_machine::{Breakpoint, HartId, Stop, Tick, Triggers};
use strata_protocol::{Direction, StopReason};
use strata_subject::CodeMap;

/// One reason to stop. A moment may have several.
pub(crate) struct Explained {
    /// None unless it is one of the user's points.
    pub id: Option<u32>,
    pub reason: StopReason,
    pub warning: Option<String>,
    pub unentered: usize,
    pub is_signal: bool,
}

impl Explained {
    pub(super) fn new(id: Option<u32>, reason: StopReason) -> Self {
        Self { id, reason, warning: None, unentered: 0, is_signal: false }
    }
}

/// What a search has found, before it is put into words: a search backwards drops most of these.
pub(crate) enum Hit {
    Waypoint,
    Explained(Explained),
    Watchpoint { index: usize, old: Sample, new: Sample },
}

pub(crate) struct Guard<'a> {
    stops: &'a Stops,
    code: &'a CodeMap,
    waypoints: &'a [Waypoint],
    /// Where any thread stops so that new code can be learnt of.
    hooks: &'a [u64],
    direction: Direction,
    /// Where the move began: a breakpoint there is not a hit.
    origin: Tick,
    /// The one that the move is of.
    hart: HartId,
    triggers: Triggers,
    /// The latest value of each point that is a watchpoint.
    samples: Vec<Sample>,
}

impl<'a> Guard<'a> {
    pub fn new(
        stops: &'a Stops,
        code: &'a CodeMap,
        waypoints: &'a [Waypoint],
        hooks: &'a [u64],
        direction: Direction,
        hart: HartId,
        origin: Tick,
    ) -> Self {
        let mut triggers = stops.requested.clone();
        triggers.signals |= stops.signals.stopping();
        for point in stops.enabled() {
            triggers.breakpoints.extend(point.sites().iter().map(|site| Breakpoint {
                address: site.address,
                condition: site.condition.as_ref().and_then(|condition| condition.term),
            }));
            match &point.kind {
                Kind::Data(watched) => {
                    triggers.registers.extend(&watched.registers);
                    triggers.csrs.extend(&watched.csrs);
                    let end = watched.lifetime.as_ref().and_then(|it| it.end(direction));
                    triggers.breakpoints.extend(end.map(|end| end.breakpoint(code)));
                }
                Kind::Event { caught, .. } => caught.add_to(&mut triggers),
                Kind::Code(_) | Kind::Signals { .. } => {}
            }
        }
        triggers.breakpoints.extend(waypoints.iter().map(|waypoint| waypoint.breakpoint(code)));
        triggers.breakpoints.extend(hooks.iter().copied().map(Breakpoint::at));
        triggers.watches.extend(stops.watchpoints().flat_map(|(_, watched)| &watched.memory));
        Self {
            stops,
            code,
            waypoints,
            hooks,
            direction,
            origin,
            hart,
            triggers,
            samples: Vec::new(),
        }
    }

    /// The machine must be where the search came to rest.
    pub fn explain(&self, hits: Vec<Hit>, execution: &mut dyn Execution) -> Vec<Explained> {
        let explain = |hit| match hit {
            Hit::Waypoint => None,
            Hit::Explained(explained) => Some(explained),
            Hit::Watchpoint { index, old, new } => {
                let Point { id, kind: Kind::Data(watched), .. } = &self.stops.points[index] else {
                    return None;
                };
                let [old, new] = [old, new].map(|sample| {
                    watched.show(&sample, &mut FrameScope::new(self.code, execution))
                });
                let reason =
                    StopReason::Watchpoint { id: *id, expression: watched.text.clone(), old, new };
                Some(Explained::new(Some(*id), reason))
            }
        };
        hits.into_iter().filter_map(explain).collect()
    }

    pub fn is_at_waypoint(&self, execution: &mut dyn Execution) -> bool {
        self.waypoints.iter().any(|waypoint| waypoint.is_reached(self.code, execution))
            && execution.machine().current_hart() == self.hart
    }

    /// Moves the watches to wherever the pointers in the watched expressions now lead.
    fn follow_pointers(&mut self, execution: &mut dyn Execution) {
        self.triggers.watches.clone_from(&self.stops.requested.watches);
        for (_, watched) in self.stops.watchpoints() {
            self.triggers.watches.extend(watched.present_memory(self.code, execution));
        }
    }

    /// What the last instruction did. Every watchpoint is sampled, since it may change several.
    fn watchpoints(&mut self, execution: &mut dyn Execution, stop: &Stop) -> Vec<Hit> {
        let mut hits = Vec::new();
        if matches!(stop, Stop::Watch { watch, .. } if self.stops.requested.watches.contains(watch))
        {
            hits.push(requested(stop.clone()));
        }
        for (index, watched) in self.stops.watchpoints() {
            let after = watched.sample(self.code, execution);
            let before = std::mem::replace(&mut self.samples[index], after.clone());
            // Another process's access counts only if it has changed what the two share.
            let is_own = watched.is_in_reach_of(execution.last_actor());
            let is_shared = before != after && ![&before, &after].contains(&&Sample::Unreadable);
            if !watched.is_hit(stop, &before, &after) || !(is_own || is_shared) {
                continue;
            }
            // A jump, or the user's `goto`, can leave a call without passing its return.
            if watched.lifetime.as_ref().is_some_and(|it| it.is_over(self.code, execution)) {
                hits.push(ended(self.stops.points[index].id, &watched.text));
            } else if watched.condition_holds(self.code, execution) {
                let (old, new) = match self.direction {
                    Direction::Forward => (before, after),
                    Direction::Backward => (after, before),
                };
                hits.push(Hit::Watchpoint { index, old, new });
            }
        }
        self.follow_pointers(execution);
        hits
    }

    /// Everything that is hit at the pc.
    pub fn at_pc(&self, execution: &mut dyn Execution) -> Vec<Hit> {
        let (pc, mut hits) = (execution.pc(), Vec::new());
        for point in self.stops.enabled() {
            let Some(site) = point.sites().iter().find(|site| site.address == pc) else { continue };
            if !point.concerns(execution) {
                continue;
            }
            let warning = match site.condition.as_ref().map(|it| it.holds(self.code, execution)) {
                Some(Ok(false)) => continue,
                Some(Err(cause)) => Some(no_value(point.id, &cause.message)),
                _ => None,
            };
            let explained = Explained::new(Some(point.id), point.reason_at_site());
            hits.push(Hit::Explained(Explained {
                warning,
                unentered: site.unentered,
                ..explained
            }));
        }
        for (index, watched) in self.stops.watchpoints() {
            let ends =
                |it: &super::lifetime::Lifetime| it.ends_here(self.direction, self.code, execution);
            if watched.lifetime.as_ref().is_some_and(ends) {
                hits.push(ended(self.stops.points[index].id, &watched.text));
            }
        }
        let mut holds = |breakpoint: &Breakpoint| {
            let value = |term| super::condition::value_of(term, execution.machine());
            breakpoint.address == pc
                && breakpoint.condition.map(value).is_none_or(|it| !it.is_zero())
        };
        if self.stops.requested.breakpoints.iter().any(&mut holds) {
            hits.push(requested(Stop::Breakpoint { address: pc }));
        }
        if self.is_at_waypoint(execution) || self.hooks.contains(&pc) {
            hits.push(Hit::Waypoint);
        }
        hits
    }

    /// The hits of a signal or a system call.
    fn events(&self, execution: &mut dyn Execution, stop: &Stop) -> Vec<Hit> {
        let mut hits = Vec::new();
        for point in self.stops.enabled() {
            let Kind::Event { caught, .. } = &point.kind else { continue };
            let Some(description) = caught.describe(stop) else { continue };
            let truth = point
                .condition
                .as_ref()
                .map(|(_, condition)| condition.truth(&mut FrameScope::new(self.code, execution)));
            let warning = match truth {
                Some(Ok(truth)) if truth.is_zero() => continue,
                Some(Err(cause)) => Some(no_value(point.id, &cause.message)),
                _ => None,
            };
            let reason = StopReason::Catchpoint { id: point.id, description };
            hits.push(Hit::Explained(Explained {
                warning,
                ..Explained::new(Some(point.id), reason)
            }));
        }
        let handled = Caught::Signals(self.stops.signals.stopping()).describe(stop);
        if let (Some(description), &Stop::Signal { number, .. }) = (handled, stop) {
            let reason = StopReason::Signal { signal: number.into(), description };
            hits.push(Hit::Explained(Explained::new(None, reason)));
        }
        if self.stops.requested.wants_event(stop) {
            hits.push(requested(stop.clone()));
        }
        for hit in &mut hits {
            if let Hit::Explained(explained) = hit {
                explained.is_signal = matches!(stop, Stop::Signal { .. });
            }
        }
        hits
    }
}

fn no_value(id: u32, cause: &str) -> String {
    format!("the condition of breakpoint {id} has no value here: {cause}")
}

fn requested(stop: Stop) -> Hit {
    Hit::Explained(Explained::new(None, StopReason::Requested { stop }))
}

fn ended(id: u32, expression: &str) -> Hit {
    let reason = StopReason::WatchpointEnded { id, expression: expression.to_owned() };
    Hit::Explained(Explained::new(Some(id), reason))
}

impl StopFilter for Guard<'_> {
    type Hit = Vec<Hit>;

    fn triggers(&self) -> &Triggers {
        &self.triggers
    }

    fn begin(&mut self, execution: &mut dyn Execution) {
        self.samples = vec![Sample::Unreadable; self.stops.points.len()];
        for (index, watched) in self.stops.watchpoints() {
            self.samples[index] = watched.sample(self.code, execution);
        }
        self.follow_pointers(execution);
    }

    /// Going backwards, what is at a tick comes before undoing the instruction that led there.
    fn judge(&mut self, execution: &mut dyn Execution, stop: &Stop) -> Option<(Tick, Vec<Hit>)> {
        let now = execution.tick();
        let before = Tick(now.0.saturating_sub(1));
        let (mut passed, mut here) = (Vec::new(), Vec::new());
        match stop {
            Stop::Breakpoint { .. } => {}
            // A fault shows only once its handler has been entered, and is reported before that.
            Stop::Signal { has_entered: true, .. } => {
                let is_told = before == self.origin && self.stops.signals.announced == Some(before);
                passed = if is_told { Vec::new() } else { self.events(execution, stop) };
                if self.direction == Direction::Forward && !passed.is_empty() {
                    return Some((before, passed));
                }
            }
            Stop::Signal { .. } | Stop::SystemCall { .. } => here = self.events(execution, stop),
            _ => passed = self.watchpoints(execution, stop),
        }
        here.extend(self.at_pc(execution));
        let (tick, hits) = match self.direction {
            Direction::Forward => (now, passed.into_iter().chain(here).collect()),
            Direction::Backward if now < self.origin && !here.is_empty() => (now, here),
            Direction::Backward => (before, passed),
        };
        (!hits.is_empty()).then_some((tick, hits))
    }
}
