//! A session with a core: opening one, and the commands that have a meaning of their own there.

use super::{Lent, Session};
use crate::stops::SignalPoint;
use crate::strata::{Rtl, Stack, mentions_signals};
use crate::travel::{Cut, Moved, Travel};
use strata_base::Control;
use strata_machine::Tick;
use strata_property::Expression;
use strata_protocol::command::{Info, Location, TargetCommand, WatchAccess};
use strata_protocol::{
    Agreement, Command, Direction, Error, Lockstep, Motion, Reply, StopReason, StratumName,
};
use strata_rtl::Counterexample;
use strata_subject::Subject;

fn rtl(strata: &mut Stack) -> &mut Rtl {
    strata.find().expect("the session has a core")
}

impl Session {
    /// Puts the subject's core, if it has one, under the other strata. The session is at its start.
    pub(super) fn add_core(&mut self) -> Result<(), Error> {
        let Subject { options, model, program, .. } = &self.subject;
        let Some(hardware) = &options.hardware else { return Ok(()) };
        if self.call.is_some() || model.environment() != strata_isa::Environment::Bare {
            return Err(Error::refused(
                "a core runs a whole program for bare metal, from its entry point",
            ));
        }
        let memory = self.modes.concrete.concrete().memory();
        self.strata.put_at_bottom(Rtl::new(
            hardware,
            model,
            memory,
            program.entry,
            options.history_budget(),
        )?);
        Ok(())
    }

    /// Stands in the cycle in which a core's counterexample goes wrong.
    pub fn of_core_counterexample(
        subject: Subject,
        run: &Counterexample,
        control: &Control,
    ) -> Result<Self, Error> {
        let mut session = Self::start(subject, Vec::new())?;
        let (strata, mut travel) = session.travel(control);
        if let Err(Cut::Failed(error)) = rtl(strata).replay(run, &mut travel) {
            return Err(error);
        }
        strata.choose(StratumName::Rtl, &mut travel.look())?;
        Ok(session)
    }

    /// Runs core and model together, from the present tick. Also gives how the program stopped.
    pub fn lockstep_with_core(
        &mut self,
        steps: Option<u64>,
        control: &Control,
    ) -> Result<(Lockstep, StopReason), Error> {
        self.modes.need_concrete("cores")?;
        let before = self.modes.active().hart().clone();
        let (strata, mut travel) = self.travel(control);
        let core =
            strata.find::<Rtl>().ok_or_else(|| Error::refused("this session has no core"))?;
        let (mut outcome, stop) = core.run_in_lockstep(steps, Tick(0), &mut travel);
        if outcome.outcome == Agreement::Diverged {
            strata.choose(StratumName::Rtl, &mut travel.look())?;
        }
        self.cursor.moved_from(before);
        self.cursor.reason = StopReason::Arrived;
        outcome.position = self.position();
        Ok((outcome, stop))
    }

    /// `None` if the command is to be carried out as in any session.
    pub(super) fn command_core(
        &mut self,
        command: &Command,
        control: &Control,
    ) -> Result<Option<Reply>, Error> {
        if self.subject.options.hardware.is_none() {
            return Ok(None);
        }
        let Lent { mut look, strata, stops, .. } = self.lend();
        let stratum = strata.present(&mut look).name();
        let wants_core = match command {
            Command::Descend => stratum == StratumName::Sail,
            Command::Stratum(name) => *name == StratumName::Rtl,
            Command::Print(_, text) | Command::Display(_, text) => mentions_signals(text),
            Command::When | Command::Trace | Command::Info(Info::Variables(_)) => {
                stratum == StratumName::Rtl
            }
            _ => false,
        };
        if wants_core {
            rtl(strata).follow(&mut look, control)?;
        }
        let parse = |text: &Option<String>| {
            text.as_ref().map(|text| Expression::parse("condition", text)).transpose()
        };
        Ok(Some(match command {
            Command::Trace if stratum == StratumName::Rtl => rtl(strata).trace().into(),
            Command::Info(Info::Variables(part)) if stratum == StratumName::Rtl => {
                rtl(strata).list_signals(part).into()
            }
            Command::Watch { expression, access, condition, .. }
                if mentions_signals(expression) =>
            {
                if *access != WatchAccess::Change {
                    return Err(Error::refused(
                        "a signal is never read as such; `watch` stops when it changes",
                    ));
                }
                let watched =
                    Some((expression.clone(), Expression::parse("expression", expression)?));
                let point = SignalPoint {
                    id: 0,
                    watched,
                    condition: parse(condition)?,
                    addresses: Vec::new(),
                };
                rtl(strata).admit(&point)?;
                stops.add_signal_point(point, expression.clone(), condition.as_deref(), false)?
            }
            Command::Break { location, condition, temporary, .. }
                if condition.as_deref().is_some_and(mentions_signals) =>
            {
                let addresses =
                    if *location == Location::Here { Vec::new() } else { look.locate(location)? };
                let what = addresses
                    .first()
                    .map_or("any cycle".into(), |&address| look.code.address(address));
                let point =
                    SignalPoint { id: 0, watched: None, condition: parse(condition)?, addresses };
                rtl(strata).admit(&point)?;
                stops.add_signal_point(point, what, condition.as_deref(), *temporary)?
            }
            &Command::Move { motion: Motion::Continue, direction, count }
                if !stops.signal_points().is_empty() =>
            {
                self.journey(control, |strata, travel| {
                    continue_to_signal(count, direction, strata, travel)
                })?
            }
            Command::Origin(text) if mentions_signals(text) => {
                self.journey(control, |strata, travel| {
                    rtl(strata).find_origin(text, travel)?;
                    Ok(strata.choose(StratumName::Rtl, &mut travel.look())?)
                })?
            }
            &Command::Target(TargetCommand::Lockstep { steps, .. }) => {
                Reply::Lockstep(self.lockstep_with_core(steps, control)?.0.into())
            }
            _ => return Ok(None),
        }))
    }
}

/// A signal's hit is a cycle, so the session goes down to where those show.
fn continue_to_signal(
    count: u64,
    direction: Direction,
    strata: &mut Stack,
    travel: &mut Travel,
) -> Moved {
    let mut reason = StopReason::Arrived;
    for _ in 0..count {
        reason = rtl(strata).run_to_signal(direction, travel)?;
    }
    strata.choose(StratumName::Rtl, &mut travel.look())?;
    Err(Cut::Stopped(reason))
}
