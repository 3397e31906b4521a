//! `continue`, with breakpoints and watchpoints on signals, which are tried in every cycle.
//!
//! The core searches a stretch first. The model then goes the same way, minding the other breakpoints.

use super::Rtl;
use super::signals::SignalScope;
use crate::stops::SignalPoint;
use crate::travel::{Cut, Moved, Travel};
use num_bigint::BigUint;
use strata_machine::Tick;
use strata_property::{Expression, Radix};
use strata_protocol::{Direction, Error, StopReason};
use strata_rtl::{Core, Part};

/// How many cycles the core may run ahead of the model.
const STRETCH: u64 = 1 << 14;

/// A point's expressions in the last cycle, which are worked out again only if what they read changes.
struct Sensor<'a> {
    point: &'a SignalPoint,
    read: Vec<(Part, BigUint)>,
    value: Option<String>,
    holds: bool,
    tick: u64,
}

/// A point that is hit. Going backwards, a watchpoint stops in the cycle that makes the change.
struct Hit<'a> {
    point: &'a SignalPoint,
    cycle: u64,
    reason: StopReason,
}

impl<'a> Sensor<'a> {
    fn new(point: &'a SignalPoint, core: &Core) -> Result<Self, Error> {
        let mut scope = SignalScope::new(core.design(), core.values());
        let mut show = |watched: &Expression| {
            Ok::<_, Error>(watched.evaluate(&mut scope)?.format(&mut scope, Radix::Natural)?)
        };
        let value = point.watched.as_ref().map(|watched| show(&watched.1)).transpose()?;
        let holds =
            point.condition.as_ref().map(|condition| condition.truth(&mut scope)).transpose()?;
        let holds = holds.is_none_or(|truth| truth.as_bool() == Some(true));
        Ok(Self { point, read: scope.read, value, holds, tick: core.state().retired })
    }

    /// The core is one cycle further.
    fn sense(&mut self, core: &Core, direction: Direction) -> Option<Hit<'a>> {
        let (point, state, mut values) = (self.point, core.state(), core.values());
        let (old, had_held) = (
            self.value.clone(),
            self.holds && (point.addresses.is_empty() || self.tick == state.retired),
        );
        if self.read.iter().any(|(part, value)| values.of(*part) != *value) {
            *self = Self::new(point, core).ok()?;
        }
        self.tick = state.retired;
        match (&point.watched, old, &self.value) {
            _ if !self.holds => None,
            (Some((text, _)), Some(old), Some(new)) if old != *new => {
                let is_backward = direction == Direction::Backward;
                let (old, new) = if is_backward { (new.clone(), old) } else { (old, new.clone()) };
                let reason =
                    StopReason::Watchpoint { id: point.id, expression: text.clone(), old, new };
                Some(Hit { point, cycle: state.cycle - u64::from(is_backward), reason })
            }
            (None, ..) if !had_held => Some(Hit {
                point,
                cycle: state.cycle,
                reason: StopReason::Breakpoint { id: point.id },
            }),
            _ => None,
        }
    }
}

fn sensors<'a>(points: &'a [SignalPoint], core: &Core) -> Result<Vec<Sensor<'a>>, Error> {
    points.iter().map(|point| Sensor::new(point, core)).collect()
}

/// Every sensor sees every cycle.
fn sense<'a>(sensors: &mut [Sensor<'a>], core: &Core, direction: Direction) -> Vec<Hit<'a>> {
    sensors.iter_mut().filter_map(|sensor| sensor.sense(core, direction)).collect()
}

impl Rtl {
    /// Refuses a point whose expressions have no value.
    pub fn admit(&self, point: &SignalPoint) -> Result<(), Error> {
        Sensor::new(point, self.history.core()).map(drop)
    }

    /// Gives why it stopped if that was a signal, and is cut short by anything else.
    pub fn run_to_signal(
        &mut self,
        direction: Direction,
        travel: &mut Travel,
    ) -> Moved<StopReason> {
        let (points, control) = (travel.stops.signal_points(), travel.control);
        self.follow(&mut travel.look(), control)?;
        loop {
            let hits = match direction {
                Direction::Forward => self.search_forward(&points, travel)?,
                Direction::Backward => self.search_backward(&points, travel)?,
            };
            let tick = Tick(self.history.state().retired);
            if tick != travel.modes.active().tick() {
                travel.run_towards(tick, direction, &[])?;
            }
            self.lead(travel)?;
            let pc = travel.modes.active().pc();
            let is_here =
                |hit: &Hit| hit.point.addresses.is_empty() || hit.point.addresses.contains(&pc);
            if let Some(hit) = hits
                .into_iter()
                .filter(is_here)
                .find(|hit| travel.stops.count_signal_hit(hit.point.id))
            {
                return Ok(hit.reason);
            }
            match direction {
                _ if control.check().is_err() => return Err(Cut::Stopped(StopReason::Interrupted)),
                Direction::Backward if self.cycle() == 0 => {
                    return Err(Cut::Stopped(StopReason::StartOfHistory));
                }
                Direction::Backward => {}
                Direction::Forward => self.refuse_silence()?,
            }
        }
    }

    /// The core is left in the cycle of the hits, or at the end of the stretch.
    fn search_forward<'a>(
        &mut self,
        points: &'a [SignalPoint],
        travel: &mut Travel,
    ) -> Moved<Vec<Hit<'a>>> {
        let (mut sensors, mut hits) = (sensors(points, self.history.core())?, Vec::new());
        let (start, control) = (self.cycle(), travel.control);
        let is_goal = |core: &Core| {
            hits = if core.state().cycle > start {
                sense(&mut sensors, core, Direction::Forward)
            } else {
                Vec::new()
            };
            !hits.is_empty() || core.state().cycle == start + STRETCH
        };
        // After an interruption too, the model joins the core.
        self.run_until(&mut travel.look(), &strata_base::Control::default(), is_goal).ok();
        control.report("cycles", self.cycle(), None);
        Ok(hits)
    }

    fn search_backward<'a>(
        &mut self,
        points: &'a [SignalPoint],
        travel: &mut Travel,
    ) -> Moved<Vec<Hit<'a>>> {
        let (present, mut sensing, mut hits) = (self.cycle(), None, Vec::new());
        let start = self.history.checkpoint_before(present);
        // A breakpoint in the first cycle of the stretch is seen only from the cycle before.
        self.history.review(start.saturating_sub(1)..=present, |core| match &mut sensing {
            None => sensing = Some(sensors(points, core).unwrap_or_default()),
            Some(sensors) => hits.extend(sense(sensors, core, Direction::Backward)),
        });
        let cycle = hits
            .iter()
            .map(|hit| hit.cycle)
            .filter(|&cycle| cycle < present)
            .max()
            .unwrap_or(start);
        hits.retain(|hit| hit.cycle == cycle && cycle < present);
        self.history.rewind(|state| state.cycle <= cycle);
        self.run_until(&mut travel.look(), &strata_base::Control::default(), |core| {
            core.state().cycle == cycle
        })
        .ok();
        Ok(hits)
    }
}
