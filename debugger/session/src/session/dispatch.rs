//! The one place where a command finds the part that serves it.

use super::{Lent, Session, moves};
use crate::strata::{Claim, Rtl, Sail, Stack};
use std::time::Duration;
use strata_base::Control;
use strata_protocol::command::{Location, Setting, TargetCommand, help};
use strata_protocol::{Command, Confirmation, Error, Reply};

impl Session {
    /// Carries out one command. Cancelling `control` ends a move early, which is not an error.
    pub fn execute(&mut self, command: &Command, control: &Control) -> Result<Reply, Error> {
        self.admit_on_witness(command)?;
        if let Some(symbolic) = &mut self.modes.symbolic {
            symbolic.machine.heed(control);
        }
        self.modes.concrete.heed(control);
        let reply = self.dispatch(command, control);
        self.modes.active().forget_calls();
        let reply = self.link_failure().map_or(reply, Err)?;
        self.obey_breakpoints(reply, control)
    }

    fn dispatch(&mut self, command: &Command, control: &Control) -> Result<Reply, Error> {
        let (strata, _, mut travel) = self.travel_as_they_are(control);
        match strata.offer(command, &mut travel)? {
            Some(Claim::Reply(reply)) => return Ok(reply),
            Some(Claim::Move(go)) => return self.journey(control, go),
            None => {}
        }
        if matches!(command, Command::Backtrace { .. } | Command::Frame(_)) {
            self.travel(control).1.learn_frames()?;
        }
        // A move settles as it sets out.
        if !matches!(command, Command::Move { .. }) {
            self.settle();
        }
        let Lent { mut look, strata, stops, kept } = self.lend_as_they_are();
        Ok(match command {
            &Command::Move { motion, direction, count } => self
                .journey(control, |strata, travel| {
                    moves::make(motion, direction, count, strata, travel)
                })?,
            Command::StepEvent(word) => {
                return Err(Error::refused(format!(
                    "`{word}` is not a number, and only an RWB program has events"
                )));
            }
            Command::Until(Location::Here) => self.journey(control, moves::leave_loop)?,
            Command::Until(location) => {
                self.journey(control, |_, travel| travel.run_until(location))?
            }
            Command::Advance(location) => {
                self.journey(control, |_, travel| travel.advance_to(location))?
            }
            Command::Signal { signal, resumes } => self.give_signal(signal, *resumes, control)?,
            Command::Run => self.journey(control, |_, travel| travel.restart(false))?,
            Command::Start => self.journey(control, |_, travel| travel.restart(true))?,
            Command::Goto(destination) => {
                self.journey(control, |_, travel| travel.goto(destination))?
            }
            Command::Branch(number) => self.journey(control, |_, travel| {
                travel.switch(travel.modes.concrete.landing_on(*number)?)
            })?,
            Command::Thread(number) => self.choose_thread(*number)?,
            Command::Inferior(number) => self.choose_inferior(*number)?,
            Command::InThreads(numbers, command) => {
                self.in_threads(numbers, command, control)?.into()
            }
            Command::When => self.stop(self.cursor.reason.clone())?,
            Command::Bookmark(name) => self.add_bookmark(name.as_deref())?,
            Command::DeleteBookmark(name) => self.modes.concrete.delete_bookmark(name)?,
            Command::Descend => strata.descend(&mut look).and_then(|()| self.arrived())?,
            Command::Ascend => strata.ascend(&mut look).and_then(|()| self.arrived())?,
            Command::Stratum(name) => {
                strata.choose(*name, &mut look).and_then(|()| self.arrived())?
            }
            Command::Trace => sail(strata).path(&mut look)?.into(),
            Command::Why => self.why(control)?.into(),
            Command::Break { location, condition, thread, temporary, hardware } => {
                let condition = condition.as_deref();
                let reply =
                    stops.add_breakpoint(&mut look, location, condition, *temporary, *hardware)?;
                thread.and_then(|thread| stops.keep_latest_to(thread)).unwrap_or(reply)
            }
            &Command::Watch { ref expression, access, by_location, is_physical, ref condition } => {
                let (place, condition) = ((by_location, is_physical), condition.as_deref());
                stops.add_watchpoint(&mut look, expression, access, place, condition)?
            }
            Command::Stopping(command) => stops.command(&mut look, command)?,
            Command::Script(script) => self.script(script, control)?,
            Command::Call(text) => self.call(text)?,
            Command::History(strata_protocol::command::Query::Races, None) => {
                self.list_races(control)?
            }
            Command::History(query, condition) => {
                let (condition, listener) = (condition.as_deref(), kept.on_rows.as_mut());
                let history =
                    crate::queries::answer(query, condition, &mut look, listener, control)?;
                kept.moments = history.rows.clone().into();
                Reply::History(history)
            }
            Command::Delete(ids) => stops.delete(ids)?,
            Command::Clear(location) => stops.clear_breakpoints(&mut look, location)?,
            Command::Enable(ids, enabled) => stops.enable(ids, *enabled)?,
            Command::Condition(id, condition) => {
                stops.set_condition(&mut look, *id, condition.as_deref())?
            }
            Command::Print(format, text) => self.print(*format, text, control)?,
            Command::Output(format, text) => Reply::Value(self.output(*format, text, control)?),
            Command::Unfold(value, wanted, format) => self.unfold(value, wanted.clone(), *format),
            Command::Display(format, text) => kept.displays.add(*format, text, &mut look)?,
            Command::Undisplay(ids) => kept.displays.remove(ids)?,
            Command::Examine(request) => look.examine(request)?.into(),
            Command::Info(topic) => self.info(topic, control)?,
            Command::Backtrace { limit, full } => self.backtrace(*limit, *full)?,
            Command::Frame(choice) => self.select_frame(*choice)?.into(),
            Command::Disassemble { place, bits, source } => {
                look.disassemble(place.as_deref(), *bits, *source)?.into()
            }
            Command::List(location, last) => self.list(location, *last)?.into(),
            Command::Open(location) => look.open(location)?,
            Command::ListBefore => self.list_before()?.into(),
            Command::Type(text) => look.describe_type(text)?.into(),
            Command::TypeName(text) => look.name_type(text)?.into(),
            Command::Describe(path) => self.read_descriptions(path)?,
            Command::SourceFolder { from, to } => {
                self.code.texts.add_folder(from.clone(), to.clone());
                Confirmation::SourceFolder { folder: to.display().to_string() }.into()
            }
            Command::Board(command) => self.command_board(command)?,
            Command::Origin(text) => self.journey_with(control, |_, kept, travel| {
                travel.find_origin(&mut kept.origins, text)
            })?,
            Command::NextOrigin => {
                self.journey_with(control, |_, kept, travel| travel.next_origin(&mut kept.origins))?
            }
            Command::Assign { place, value } => self.assign(place, value)?,
            Command::Set(setting) => self.set(*setting)?,
            Command::Save(path) => self.save(path, control)?,
            Command::SaveBreakpoints(path) => stops.save(path, look.code)?,
            Command::Mode(mode) => self.enter_mode(*mode, control)?,
            Command::Reason(reasoning) => self.reason(reasoning, control)?,
            &Command::Target(TargetCommand::Lockstep { steps, .. }) if strata.has::<Rtl>() => {
                Reply::Lockstep(self.lockstep_with_core(steps, control)?.0.into())
            }
            Command::Target(command) => self.command_target(command, control)?,
            Command::Say(text) => Reply::message(text),
            Command::Help(topic) => help(topic.as_deref())?.into(),
            Command::Quit => Reply::Quit {},
        })
    }

    fn add_bookmark(&mut self, name: Option<&str>) -> Result<Reply, Error> {
        self.modes.need_concrete("bookmarks")?;
        let bookmark = self.modes.concrete.add_bookmark(name);
        Ok(Confirmation::BookmarkAdded { bookmark, tick: self.modes.active().tick().0 }.into())
    }

    fn set(&mut self, wanted: Setting) -> Result<Reply, Error> {
        let mut setting = wanted;
        match wanted {
            Setting::Budget(bytes) => {
                self.subject.options.budget = Some(bytes);
                let bytes = self.subject.options.history_budget();
                self.modes.concrete.set_budget(bytes);
                setting = Setting::Budget(bytes);
            }
            Setting::BranchWrites(allowed) => self.modes.concrete.allow_branch_writes(allowed)?,
            Setting::PendingBreakpoints(may_wait) => self.stops.may_wait = may_wait,
            Setting::Plumbing(shown) => {
                sail(&mut self.strata).shows_plumbing = shown;
                self.cursor.leave_instruction();
            }
            Setting::Elements(count) => self.notebook().elements = Some(count),
            Setting::Timeout(seconds) => {
                self.subject.options.timeout = Some(Duration::from_secs(seconds));
            }
        }
        Ok(Confirmation::Set { setting, is_capped: setting != wanted }.into())
    }
}

fn sail(strata: &mut Stack) -> &mut Sail {
    strata.find().expect("every subject has a Sail stratum")
}
