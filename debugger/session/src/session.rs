//! The owner of a session's parts, and the one place where a command finds the part that serves it.

use crate::atlas::Atlas;
use crate::code::Listing;
use crate::command::{Setting, Vocabulary, help};
use crate::cursor::Cursor;
use crate::inspect::{Display, Examined};
use crate::loaded::Loaded;
use crate::modes::Modes;
use crate::origin::Chain;
use crate::stops::Stops;
use crate::subject::{Beginning, Launched};
use crate::timeline::{Stream, Tap, Timeline};
use crate::{Command, Error, OpenOptions, Reply, StopReason, Subject};
use std::time::Duration;
use strata_base::Control;
use strata_platform::CallLayout;
use strata_program::Argument;

/// A program at one point on three axes: a stratum, a mode and a time.
pub struct Session {
    pub(crate) subject: Subject,
    /// How the run began, if it began here.
    pub(crate) beginning: Option<Beginning>,
    /// Set if the run is a call of one function.
    pub(crate) call: Option<CallLayout>,
    pub(crate) atlas: Atlas,
    pub(crate) loaded: Loaded,
    pub(crate) modes: Modes,
    pub(crate) cursor: Cursor,
    pub(crate) stops: Stops,
    pub(crate) displays: Vec<Display>,
    pub(crate) origins: Chain,
    pub(crate) listing: Listing,
    pub(crate) vocabulary: Option<Vocabulary>,
    pub(crate) examined: Option<Examined>,
    /// Whether Sail steps enter the library, the adapter, and fetch and decode.
    pub(crate) plumbing: bool,
    /// The model that made the recording that was opened.
    pub(crate) recorded_on: Option<String>,
    /// The last proof.
    pub(crate) proof: Option<crate::Answer>,
}

impl Session {
    /// Opens a file and stands before its first instruction. A function that is given no arguments
    /// gets zeros, since a proof needs none.
    pub fn open(options: &OpenOptions, control: &Control) -> Result<Self, Error> {
        control.report("loading", 0, None);
        let subject = Subject::load(options)?;
        let arguments = subject.arguments_or_zeros()?;
        Self::start(subject, arguments)
    }

    /// Stands before the first instruction of a subject, whose function gets these arguments.
    pub fn start(subject: Subject, arguments: Vec<Argument>) -> Result<Self, Error> {
        if let Some(sections) = subject.recording.clone().filter(|_| subject.is_trace()) {
            return Self::open_trace(subject, &sections);
        }
        let tap = Tap::default();
        let Launched { machine, call, beginning } = subject.launch(arguments, Some(&tap))?;
        let timeline = Timeline::new(machine, tap, subject.options.history_budget());
        let mut session = Self { beginning: Some(beginning), call, ..Self::new(subject, timeline) };
        session.adopt_recording()?;
        session.learn_of_new_code();
        Ok(session)
    }

    /// A session whose concrete mode is already made.
    pub(crate) fn new(subject: Subject, timeline: Timeline) -> Self {
        Self {
            atlas: Atlas::new(&subject),
            subject,
            beginning: None,
            call: None,
            loaded: Loaded::default(),
            modes: Modes::new(timeline),
            cursor: Cursor::new(),
            stops: Stops::default(),
            displays: Vec::new(),
            origins: Chain::default(),
            listing: Listing::default(),
            vocabulary: None,
            examined: None,
            plumbing: false,
            recorded_on: None,
            proof: None,
        }
    }

    /// Has `listener` told of the program's output as it is first written: never on a replay.
    pub fn on_output(&mut self, listener: impl FnMut(Stream, &[u8]) + Send + 'static) {
        self.modes.concrete.tap.listen(Box::new(listener));
    }

    /// What the session is about.
    pub fn subject(&self) -> &Subject {
        &self.subject
    }

    /// Carries out one command. Cancelling `control` ends a move early, which is not an error.
    pub fn execute(&mut self, command: &Command, control: &Control) -> Result<Reply, Error> {
        self.admit_on_witness(command)?;
        if let Some(symbolic) = &mut self.modes.symbolic {
            symbolic.machine.heed(control);
        }
        let reply = self.dispatch(command, control);
        self.link_failure().map_or(reply, Err)
    }

    fn dispatch(&mut self, command: &Command, control: &Control) -> Result<Reply, Error> {
        Ok(match command {
            Command::Move { motion, direction, count } => {
                self.travel(|s| s.make_moves(*motion, *direction, *count, control))?.into()
            }
            Command::Until(location) => self.travel(|s| s.run_until(location, control))?.into(),
            Command::Run | Command::Start => {
                self.travel(|s| s.restart(*command == Command::Start, control))?.into()
            }
            Command::Goto(destination) => self.travel(|s| s.goto(destination, control))?.into(),
            Command::Branch(number) => {
                self.travel(|s| s.switch(s.modes.concrete.landing_on(*number)?, control))?.into()
            }
            Command::When => self.stop(self.cursor.reason.clone())?.into(),
            Command::Bookmark(name) => self.add_bookmark(name.as_deref())?,
            Command::DeleteBookmark(name) => self.modes.concrete.delete_bookmark(name)?,
            Command::Descend => self.descend()?.into(),
            Command::Ascend => self.ascend()?.into(),
            Command::Stratum(stratum) => self.choose_stratum(*stratum)?.into(),
            Command::Trace => self.sail_path()?.into(),
            Command::Why => self.why(control)?.into(),
            Command::Break { location, condition, temporary, hardware } => {
                self.add_breakpoint(location, condition.as_deref(), *temporary, *hardware)?
            }
            Command::Watch { expression, access, condition } => {
                self.add_watchpoint(expression, *access, condition.as_deref())?
            }
            Command::Delete(ids) => self.stops.delete(ids)?,
            Command::Clear(location) => self.clear_breakpoints(location)?,
            Command::Enable(ids, enabled) => self.stops.enable(ids, *enabled)?,
            Command::Condition(id, condition) => self.set_condition(*id, condition.as_deref())?,
            Command::Print(format, text) => self.print(*format, text)?,
            Command::Display(format, text) => self.add_display(*format, text)?,
            Command::Undisplay(ids) => self.remove_displays(ids)?,
            Command::Examine(request) => self.examine(request)?.into(),
            Command::Info(topic) => self.info(topic)?,
            Command::Backtrace { limit, full } => self.backtrace(*limit, *full)?.into(),
            Command::Frame(choice) => self.select_frame(*choice)?,
            Command::Disassemble { place, bits, source } => {
                self.disassemble(place.as_deref(), *bits, *source)?.into()
            }
            Command::List(location, last) => self.list(location, *last)?.into(),
            Command::ListBefore => self.list_before()?.into(),
            Command::Type(text) => self.describe_type(text)?.into(),
            Command::Origin(text) => self.travel(|s| s.find_origin(text, control))?.into(),
            Command::NextOrigin => self.travel(|s| s.next_origin(control))?.into(),
            Command::Assign { place, value } => self.assign(place, value)?,
            Command::Set(setting) => self.set(*setting)?,
            Command::Save(path) => self.save(path, control)?,
            Command::Mode(mode) => {
                self.enter_mode(mode.unwrap_or(self.modes.current()), control)?
            }
            Command::Reason(reasoning) => self.reason(reasoning, control)?,
            Command::Target(command) => self.command_target(command, control)?,
            Command::Say(text) => Reply::message(text),
            Command::Help(topic) => help(topic.as_deref())?.into(),
            Command::Quit => Reply::Quit {},
        })
    }

    fn add_bookmark(&mut self, name: Option<&str>) -> Result<Reply, Error> {
        self.need_concrete("bookmarks")?;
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
            Setting::Plumbing(shown) => {
                self.plumbing = shown;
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

    pub(crate) fn model_name(&self) -> String {
        format!("{} {}", self.atlas.model.name(), self.atlas.model.version())
    }

    /// Whether the function that the session called has come back.
    pub(crate) fn has_returned(&mut self) -> bool {
        self.call.as_ref().is_some_and(|call| call.return_address == self.modes.active().pc())
    }

    pub(crate) fn returned(&mut self) -> StopReason {
        let lines =
            self.call.as_ref().map(|call| crate::run::report(call, self.modes.active().machine()));
        StopReason::Returned { result: lines.unwrap_or_default().join(", ") }
    }
}
