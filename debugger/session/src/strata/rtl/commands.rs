//! The commands that have a meaning of their own in a session with a core.

use super::Rtl;
use super::signals::mentions_signals;
use crate::stops::SignalPoint;
use crate::strata::{Claim, Stack};
use crate::travel::{Cut, Moved, Travel};
use strata_property::Expression;
use strata_protocol::command::{Info, Location, WatchAccess};
use strata_protocol::{Command, Direction, Error, Motion, Reply, StopReason, StratumName};

impl Rtl {
    /// The session must have a core.
    pub fn of(strata: &mut Stack) -> &mut Self {
        strata.find().expect("the session has a core")
    }

    pub(super) fn claim_for_core(
        &mut self,
        command: &Command,
        present: StratumName,
        travel: &mut Travel,
    ) -> Result<Option<Claim>, Error> {
        let (control, is_present) = (travel.control, present == StratumName::Rtl);
        let looks_at_core = match command {
            Command::Descend => present == StratumName::Sail,
            Command::Stratum(name) => *name == StratumName::Rtl,
            Command::Print(_, text) | Command::Display(_, text) => mentions_signals(text),
            Command::When | Command::Trace | Command::Info(Info::Variables(_)) => is_present,
            _ => false,
        };
        if looks_at_core {
            self.follow(&mut travel.look(), control)?;
        }
        Ok(Some(match command {
            Command::Trace if is_present => Claim::reply(self.trace()),
            Command::Info(Info::Variables(part)) if is_present => {
                Claim::reply(self.list_signals(part))
            }
            Command::Watch { expression, access, condition, .. }
                if mentions_signals(expression) =>
            {
                Claim::Reply(self.watch(expression, *access, condition.as_deref(), travel)?)
            }
            Command::Break { location, condition: Some(condition), temporary, .. }
                if mentions_signals(condition) =>
            {
                Claim::Reply(self.break_if(location, condition, *temporary, travel)?)
            }
            &Command::Move { motion: Motion::Continue, direction, count }
                if !travel.stops.signal_points().is_empty() =>
            {
                Claim::moving(move |strata, travel| run_to_hit(count, direction, strata, travel))
            }
            Command::Origin(text) if mentions_signals(text) => {
                let text = text.clone();
                Claim::moving(move |strata, travel| {
                    Self::of(strata).find_origin(&text, travel)?;
                    Ok(strata.choose(StratumName::Rtl, &mut travel.look())?)
                })
            }
            _ => return Ok(None),
        }))
    }

    fn watch(
        &self,
        text: &str,
        access: WatchAccess,
        condition: Option<&str>,
        travel: &mut Travel,
    ) -> Result<Reply, Error> {
        if access != WatchAccess::Change {
            let why = "a signal is never read as such; `watch` stops when it changes";
            return Err(Error::refused(why));
        }
        let point = SignalPoint {
            id: 0,
            watched: Some((text.to_owned(), Expression::parse("expression", text)?)),
            condition: condition.map(|text| Expression::parse("condition", text)).transpose()?,
            addresses: Vec::new(),
        };
        self.admit(&point)?;
        travel.stops.add_signal_point(point, text.to_owned(), condition, false)
    }

    fn break_if(
        &self,
        location: &Location,
        text: &str,
        temporary: bool,
        travel: &mut Travel,
    ) -> Result<Reply, Error> {
        let addresses = match location {
            Location::Here => Vec::new(),
            _ => travel.look().locate(location)?,
        };
        let what = addresses.first().map_or("any cycle".into(), |&at| travel.code.address(at));
        let condition = Some(Expression::parse("condition", text)?);
        let point = SignalPoint { id: 0, watched: None, condition, addresses };
        self.admit(&point)?;
        travel.stops.add_signal_point(point, what, Some(text), temporary)
    }
}

/// A signal's hit is a cycle, so the session goes down to where those show.
fn run_to_hit(count: u64, direction: Direction, strata: &mut Stack, travel: &mut Travel) -> Moved {
    let mut reason = StopReason::Arrived;
    for _ in 0..count {
        reason = Rtl::of(strata).run_to_signal(direction, travel)?;
    }
    strata.choose(StratumName::Rtl, &mut travel.look())?;
    Err(Cut::Stopped(reason))
}
