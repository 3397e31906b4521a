//! The source stratum of an RWB program, where a step is one event.

mod trace;

use super::{Claim, Stratum};
use crate::look::Look;
use crate::scope::Unwound;
use crate::stops::Waypoint;
use crate::travel::{Calls, Cut, Moved, Travel};
use itertools::Itertools;
use std::sync::Arc;
use strata_history::Change;
use strata_languages::rwb::{Event, Header, Moment, Offer, Rwb};
use strata_protocol::view::Variable;
use strata_protocol::{Command, Direction, Error, Position, Report, StopReason, StratumName, View};
use strata_subject::Subject;
use strata_subject::languages::words;
use strata_term::Term;

/// The most events that a move's reply names.
const MOST_NAMED: usize = 12;
/// The most threads and events that a view holds.
const MOST_ROWS: usize = 200;

#[derive(Clone)]
pub(crate) struct Events {
    rwb: Arc<Rwb>,
    /// The address at which each step begins.
    head: u64,
}

impl Events {
    pub fn of(subject: &Subject) -> Option<Self> {
        Some(Self { rwb: subject.written_in()?, head: subject.tril.as_ref()?.routines[0].trees[0] })
    }

    fn memory(look: &Look) -> u64 {
        look.call.map_or(0, |call| call.buffer_address(0))
    }

    fn moment(&self, look: &mut Look) -> Moment {
        let (start, bytes) = (Self::memory(look), 8 * self.rwb.program.memory_words() as u64);
        self.rwb
            .program
            .moment(&words(start..start + bytes, &mut Unwound::new(look.code, look.modes.active())))
    }

    fn is_between_steps(&self, look: &mut Look) -> bool {
        look.pc() == self.head
    }

    fn go_to_head(&self, direction: Direction, travel: &mut Travel) -> Moved {
        travel.run_on(direction, &[Waypoint::at(self.head)])
    }

    /// Runs from the call's entry to where its first step begins.
    fn leave_entry(&self, travel: &mut Travel) -> Moved {
        let is_in_prologue = travel
            .call
            .is_some_and(|call| (call.entry..self.head).contains(&travel.modes.active().pc()));
        if is_in_prologue { self.go_to_head(Direction::Forward, travel) } else { Ok(()) }
    }

    /// `step EVENT`. `listed` is the event that the trace has next.
    fn take(&self, event: Event, listed: Option<Event>, travel: &mut Travel) -> Moved {
        self.leave_entry(travel)?;
        let (program, mut look) = (&self.rwb.program, travel.look());
        if !self.is_between_steps(&mut look) {
            return Err(Error::refused(
                "an event can be picked only between steps; `step` or `reverse-step` goes there",
            )
            .into());
        }
        let moment = self.moment(&mut look);
        let (offer, name) =
            (&program.offers(&moment.locals)[event as usize], program.event_name(event));
        if let Some(&thread) = self.bad_threads(&moment).first() {
            return Err(Error::refused(format!(
                "the run is over: {} is bad",
                program.threads[thread].name
            ))
            .into());
        } else if !offer.is_enabled() {
            return Err(Error::refused(format!(
                "`{name}` is not enabled: {}",
                self.describe(offer)
            ))
            .into());
        }
        if listed != Some(event) {
            let chosen = Change::Memory(
                Self::memory(&look) + Header::Chosen.offset(),
                Term::word(event.into()).into(),
            );
            let remark = look.make_change(chosen)?;
            look.cursor.notes.extend(remark);
        }
        self.go_to_head(Direction::Forward, travel)
    }

    fn bad_threads(&self, moment: &Moment) -> Vec<usize> {
        (0..moment.locals.len())
            .filter(|&thread| self.rwb.program.behaviour(thread, &moment.locals[thread]).is_bad)
            .collect()
    }

    fn names(&self, threads: &[usize]) -> String {
        threads.iter().map(|&thread| &self.rwb.program.threads[thread].name).join(", ")
    }

    fn describe(&self, offer: &Offer) -> String {
        let parts = [("requested", &offer.requesters), ("blocked", &offer.blockers)];
        let said = parts
            .iter()
            .filter(|(_, threads)| !threads.is_empty())
            .map(|(verb, threads)| format!("{verb} by {}", self.names(threads)));
        Some(said.format("; ").to_string())
            .filter(|text| !text.is_empty())
            .unwrap_or_else(|| "nobody requests it".to_owned())
    }

    /// The events that some thread requests or blocks: the enabled first, and then the requested.
    fn offers(&self, moment: &Moment) -> impl Iterator<Item = Offer> {
        let offers = self.rwb.program.offers(&moment.locals).into_iter();
        let mentioned =
            offers.filter(|offer| !offer.requesters.is_empty() || !offer.blockers.is_empty());
        mentioned.sorted_by_key(|offer| (!offer.is_enabled(), offer.requesters.is_empty()))
    }

    fn headline(&self, moment: &Moment) -> String {
        let program = &self.rwb.program;
        let after = moment
            .last
            .map(|event| format!(", after {}", program.event_name(event)))
            .unwrap_or_default();
        let enabled = self
            .offers(moment)
            .filter(Offer::is_enabled)
            .map(|offer| program.event_name(offer.event))
            .collect_vec();
        let state = match (&self.bad_threads(moment)[..], enabled.len()) {
            (bad @ [_, ..], _) => format!("bad: {}", self.names(bad)),
            (_, 0) if program.allows_deadlock => "no event is enabled".to_owned(),
            (_, 0) => "deadlock: no event is enabled".to_owned(),
            (_, ..=MOST_NAMED) => format!("enabled: {}", enabled.join(", ")),
            (_, count) => format!(
                "enabled: {} and {} more",
                enabled[..MOST_NAMED].join(", "),
                count - MOST_NAMED
            ),
        };
        format!("step {}{after}; {state}", moment.step)
    }

    /// `info events`.
    fn report(&self, look: &mut Look) -> Report {
        let (moment, program) = (self.moment(look), &self.rwb.program);
        let thread = |(index, local): (usize, &[i64])| {
            [program.threads[index].name.clone(), program.describe(index, local)]
        };
        let event = |offer: Offer| {
            let enabled = if offer.is_enabled() { "yes" } else { "no" };
            [
                program.event_name(offer.event),
                enabled.to_owned(),
                self.names(&offer.requesters),
                self.names(&offer.blockers),
            ]
        };
        Report::titled(self.headline(&moment))
            .table(
                ["Thread", "State"],
                moment.locals.iter().map(|local| &local[..]).enumerate().map(thread),
            )
            .table(
                ["Event", "Enabled", "Requested by", "Blocked by"],
                self.offers(&moment).map(event),
            )
    }
}

impl Stratum for Events {
    fn name(&self) -> StratumName {
        StratumName::Source
    }

    fn exists(&self, _: &mut Look) -> bool {
        true
    }

    fn step(&mut self, _: Calls, direction: Direction, travel: &mut Travel) -> Moved {
        let moment = self.moment(&mut travel.look());
        let is_first =
            moment.step == moment.first_step && self.is_between_steps(&mut travel.look());
        match direction {
            Direction::Backward if is_first => {
                return Err(Cut::Stopped(StopReason::StartOfHistory));
            }
            Direction::Backward => {}
            Direction::Forward => self.leave_entry(travel)?,
        }
        self.go_to_head(direction, travel)
    }

    fn claim(
        &mut self,
        command: &Command,
        present: StratumName,
        travel: &mut Travel,
    ) -> Result<Option<Claim>, Error> {
        self.claim_for_trace(command, present == StratumName::Source, travel)
    }

    fn next_text(&mut self, look: &mut Look) -> Result<String, Error> {
        let is_whole = self.is_between_steps(look) || look.has_returned();
        Ok(if is_whole { self.headline(&self.moment(look)) } else { look.next_line_text() })
    }

    fn add_to_position(&mut self, position: &mut Position, _: bool, look: &mut Look) {
        position.step = Some(self.moment(look).step);
    }

    /// Marks the line of each thread's state, and lists the threads and the events as the variables.
    fn add_to_view(&mut self, view: &mut View, is_present: bool, look: &mut Look) {
        let Some(source) = view.source.as_mut().filter(|_| is_present) else { return };
        let (moment, program) = (self.moment(look), &self.rwb.program);
        let lines =
            moment.locals.iter().enumerate().filter_map(|(thread, local)| {
                Some((program.line_of_state(thread, local)?, thread))
            });
        for (line, threads) in lines.into_group_map().into_iter().sorted() {
            source.related.push(line);
            source.notes.push((
                line,
                format!("‹{}›", self.names(&threads[..threads.len().min(MOST_NAMED)])),
            ));
        }
        if self.is_between_steps(look) || look.has_returned() {
            let thread = |(index, local): (usize, &[i64])| Variable {
                name: program.threads[index].name.clone(),
                value: program.describe(index, local).into(),
            };
            let event = |offer: Offer| {
                let enabled = if offer.is_enabled() { "enabled; " } else { "" };
                Variable {
                    name: program.event_name(offer.event),
                    value: format!("{enabled}{}", self.describe(&offer)).into(),
                }
            };
            let threads = moment
                .locals
                .iter()
                .map(|local| &local[..])
                .enumerate()
                .take(MOST_ROWS)
                .map(thread);
            let (enabled, rest): (Vec<_>, Vec<_>) =
                self.offers(&moment).take(MOST_ROWS).partition(Offer::is_enabled);
            view.locals = enabled
                .into_iter()
                .map(event)
                .chain(threads)
                .chain(rest.into_iter().map(event))
                .collect();
        }
    }
}
