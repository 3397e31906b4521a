//! The one place where a command finds the part that serves it.

use super::{Lent, Session, moves};
use crate::origin::Chain;
use crate::strata::{Sail, Stack};
use crate::travel::{Moved, Travel};
use std::time::Duration;
use strata_base::Control;
use strata_protocol::command::{Location, Setting, help};
use strata_protocol::{Command, Error, Reply};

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
        if let Some(reply) = self.command_events(command, control)? {
            return Ok(reply);
        }
        if let Some(reply) = self.command_core(command, control)? {
            return Ok(reply);
        }
        if matches!(command, Command::Backtrace { .. } | Command::Frame(_)) {
            self.travel(control).1.learn_frames()?;
        }
        let Lent { mut look, strata, stops, kept } = self.lend();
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
            Command::Watch { expression, access, by_location, condition } => stops.add_watchpoint(
                &mut look,
                expression,
                *access,
                *by_location,
                condition.as_deref(),
            )?,
            Command::Stopping(command) => stops.command(&mut look, command)?,
            Command::Script(script) => self.script(script, control)?,
            Command::Call(text) => self.call(text)?,
            Command::History(query, condition) => {
                let history =
                    crate::queries::answer(query, condition.as_deref(), &mut look, control)?;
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
            Command::ListBefore => look.list_before()?.into(),
            Command::Type(text) => look.describe_type(text)?.into(),
            Command::TypeName(text) => look.name_type(text)?.into(),
            Command::Describe(path) => self.read_descriptions(path)?,
            Command::Origin(text) => {
                self.along_origins(control, |chain, travel| travel.find_origin(chain, text))?
            }
            Command::NextOrigin => {
                self.along_origins(control, |chain, travel| travel.next_origin(chain))?
            }
            Command::Assign { place, value } => self.assign(place, value)?,
            Command::Set(setting) => self.set(*setting)?,
            Command::Save(path) => self.save(path, control)?,
            Command::SaveBreakpoints(path) => stops.save(path, look.code)?,
            Command::Mode(mode) => self.enter_mode(*mode, control)?,
            Command::Reason(reasoning) => self.reason(reasoning, control)?,
            Command::Target(command) => self.command_target(command, control)?,
            Command::Say(text) => Reply::message(text),
            Command::Help(topic) => help(topic.as_deref())?.into(),
            Command::Quit => Reply::Quit {},
        })
    }

    fn along_origins(
        &mut self,
        control: &Control,
        follow: impl FnOnce(&mut Chain, &mut Travel) -> Moved,
    ) -> Result<Reply, Error> {
        let mut chain = std::mem::take(&mut self.kept.origins);
        let reply = self.journey(control, |_, travel| follow(&mut chain, travel));
        self.kept.origins = chain;
        reply
    }

    fn add_bookmark(&mut self, name: Option<&str>) -> Result<Reply, Error> {
        self.modes.need_concrete("bookmarks")?;
        let name = self.modes.concrete.add_bookmark(name);
        Ok(Reply::message(format!("bookmark {name} is tick {}", self.modes.active().tick())))
    }

    fn set(&mut self, setting: Setting) -> Result<Reply, Error> {
        Ok(Reply::message(match setting {
            Setting::Budget(wanted) => {
                self.subject.options.budget = Some(wanted);
                let bytes = self.subject.options.history_budget();
                self.modes.concrete.set_budget(bytes);
                let why =
                    if bytes < wanted { ", which is all that this host can spare" } else { "" };
                format!("checkpoints may hold {bytes} bytes{why}")
            }
            Setting::BranchWrites(allowed) => {
                self.modes.concrete.allow_branch_writes(allowed)?;
                format!("a branch {} write host files", if allowed { "may" } else { "may not" })
            }
            Setting::PendingBreakpoints(may_wait) => {
                self.stops.may_wait = may_wait;
                let fate = if may_wait { "waits for a library" } else { "is refused" };
                format!("a breakpoint that cannot be placed {fate}")
            }
            Setting::Plumbing(shown) => {
                sail(&mut self.strata).shows_plumbing = shown;
                self.cursor.leave_instruction();
                format!(
                    "Sail steps {} fetch, decode and the library",
                    if shown { "enter" } else { "pass over" }
                )
            }
            Setting::Timeout(seconds) => {
                self.subject.options.timeout = Some(Duration::from_secs(seconds));
                format!("a proof may take {seconds} s")
            }
        }))
    }
}

fn sail(strata: &mut Stack) -> &mut Sail {
    strata.find().expect("every subject has a Sail stratum")
}
