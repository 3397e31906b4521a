//! The state of the screen, and its conversation with the session.

use std::collections::{HashMap, VecDeque};
use std::time::Instant;

use ratatui::layout::Rect;
use strata_protocol::command::holder;
use strata_protocol::view::{Language, MemoryView};
use strata_protocol::{Command, Error, Mode, Reply, StratumName, View, ViewRequest};

use super::arrangement::Arrangement;
use super::bars;
use super::command_line::CommandLine;
use super::layout::Plan;
use super::paint::text_width;
use super::pane::{Drawn, Pane, Row, Sheet, Window};
use super::search::Search;
use super::serial::Teletype;
use super::sheets::{Scene, machine_rows};
use super::transcript::{Transcript, reply_row};
use super::worker::{Answer, Link};
use crate::frontend::Typist;
use crate::frontend::history::History;

/// What has the keys.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Focus {
    Line,
    Pane(Pane),
    Timeline,
}

/// What the event loop must do to the terminal.
pub enum Wish {
    Quit,
    Suspend,
    Repaint,
}

pub struct Page {
    pub title: String,
    pub rows: Vec<Row>,
}

pub struct Request {
    /// As the transcript shows it. A scrub of the timeline has no text, and leaves no trace there.
    pub text: Option<String>,
    pub command: Result<Command, Error>,
}

pub struct Running {
    pub request: Request,
    pub since: Instant,
}

pub struct App {
    pub view: View,
    earlier_memory: MemoryView,
    pub transcript: Transcript,
    pub line: CommandLine,
    typist: Typist,
    pub focus: Focus,
    pub tab: Pane,
    pub is_zoomed: bool,
    pub arrangement: Arrangement,
    pub search: Search,
    /// What the next view is to have.
    pub wanted: ViewRequest,
    pub page: Option<Page>,
    pub windows: HashMap<Pane, Window>,
    /// The tick that a scrub is on its way to.
    pub aim: Option<u64>,
    pub is_dragging: bool,
    /// A board's output, and whether the keys are its guest's.
    teletype: Teletype,
    pub is_at_console: bool,

    /// Where the last frame put things, for the mouse.
    pub plan: Plan,
    pub drawn: Vec<(Pane, Drawn)>,
    pub tab_areas: Vec<(Pane, Rect)>,

    pub link: Link,
    pub running: Option<Running>,
    waiting: VecDeque<Request>,
    pub wish: Option<Wish>,
}

impl App {
    pub fn new(view: View, link: Link) -> Self {
        let mut app = Self {
            view: View::default(),
            earlier_memory: MemoryView::default(),
            transcript: Transcript::default(),
            line: CommandLine::new(History::load()),
            typist: Typist::default(),
            focus: Focus::Line,
            tab: Pane::Registers,
            is_zoomed: false,
            arrangement: Arrangement::load(),
            search: Search::default(),
            wanted: ViewRequest::default(),
            page: None,
            windows: HashMap::new(),
            aim: None,
            is_dragging: false,
            teletype: Teletype::default(),
            is_at_console: false,
            plan: Plan::default(),
            drawn: Vec::new(),
            tab_areas: Vec::new(),
            link,
            running: None,
            waiting: VecDeque::new(),
            wish: None,
        };
        let is_before_source = view.source.as_ref().is_some_and(|source| source.current.is_none());
        app.transcript.remark(match is_before_source && view.position.mode != Mode::Remote {
            _ if app.link.keyboard.is_some() => {
                "Ctrl-T runs the board, with the keys at its console."
            }
            true => "`start` runs to main. `help` lists the commands.",
            false => "Try `step`, `descend` or `help`.",
        });
        app.adopt(view);
        app
    }

    pub fn take_wish(&mut self) -> Option<Wish> {
        self.wish.take()
    }

    pub fn window(&self, pane: Pane) -> Window {
        self.windows.get(&pane).copied().unwrap_or_default()
    }

    /// The rows of a pane, as they are for the place that it has.
    pub fn sheet(&self, pane: Pane) -> Sheet<'_> {
        let area = self.plan.area_of(pane).unwrap_or_default();
        let scene = Scene {
            view: &self.view,
            earlier_memory: &self.earlier_memory,
            width: area.width,
            height: area.height.saturating_sub(1),
            chosen: self.window(pane).chosen,
            linked_line: self.linked_line().filter(|_| self.focus != Focus::Pane(pane)),
        };
        match (pane, &self.page) {
            (Pane::Commands, _) => self.transcript.sheet(),
            (Pane::Page, Some(page)) => {
                Sheet::new(page.rows.len(), None, |index| page.rows[index].clone())
            }
            _ => pane.sheet(scene).unwrap_or_else(|| Sheet::of(Vec::new(), None)),
        }
    }

    fn linked_line(&self) -> Option<u32> {
        let Focus::Pane(pane) = self.focus else { return None };
        let chosen = self.window(pane).chosen?;
        match pane {
            Pane::Source => Some(chosen as u32 + 1),
            Pane::Machine => machine_rows(&self.view).get(chosen)?.0.line,
            _ => None,
        }
    }

    pub fn open_page(&mut self, title: &str, rows: Vec<Row>) {
        self.page = Some(Page { title: title.into(), rows });
        self.windows.remove(&Pane::Page);
    }

    /// Runs a line after those that are waiting. An empty one repeats the last step.
    pub fn submit(&mut self, line: &str) {
        self.page = None;
        if let Some((text, command)) = self.typist.read(line) {
            self.waiting.push_back(Request { text: Some(text), command });
            self.start_next();
        }
    }

    /// Goes to a tick. Of several scrubs that are waiting, only the last is made.
    pub fn scrub(&mut self, tick: u64) {
        use strata_protocol::command::Destination::Tick;
        self.aim = Some(tick);
        self.waiting.pop_back_if(|request| request.text.is_none());
        self.waiting.push_back(Request { text: None, command: Ok(Command::Goto(Tick(tick))) });
        self.start_next();
    }

    /// Takes a new view of the same moment.
    pub fn refresh(&mut self) {
        self.waiting.push_back(Request { text: None, command: Ok(Command::When) });
        self.start_next();
    }

    pub fn interrupt(&mut self) {
        self.waiting.clear();
        self.link.control.cancel();
    }

    fn start_next(&mut self) {
        while self.running.is_none() && self.wish.is_none() {
            let Some(request) = self.waiting.pop_front() else {
                self.aim = None;
                return;
            };
            self.windows.remove(&Pane::Commands);
            if let Some(text) = &request.text {
                self.transcript.command(text);
            }
            match &request.command {
                Err(error) => self.transcript.error(error),
                Ok(Command::Quit) => self.wish = Some(Wish::Quit),
                Ok(Command::Help(None)) => self.open_page("Help", bars::help(false)),
                Ok(command) => {
                    if matches!(command, Command::History(..)) {
                        self.view.moments = Default::default();
                    }
                    self.link.send(command.clone(), self.wanted.clone());
                    self.wanted.members_of = None;
                    self.running = Some(Running { request, since: Instant::now() });
                }
            }
        }
    }

    pub fn collect_output(&mut self) {
        let output = self.link.take_output();
        self.transcript.output(&output);
        if !output.serial.is_empty() {
            self.teletype.push(&output.serial);
            (self.view.console, self.tab) = (self.teletype.text(), Pane::Console);
        }
        if let Some(rows) = self.link.new_rows() {
            if self.view.moments.is_empty() && !rows.is_empty() {
                self.tab = Pane::History;
            }
            self.view.moments = rows;
        }
    }

    pub fn receive(&mut self, Answer { reply, view }: Answer) {
        let Running { request, .. } = self.running.take().expect("only a command is answered");
        self.link.forget_rows();
        self.collect_output();
        self.leave_console();
        self.adopt(view);
        let members_of = self.view.vocabulary.members.as_ref().map(|(holder, _)| holder.as_str());
        if members_of.is_some() && members_of == holder(self.line.halves().0) {
            self.line.complete(&self.view.vocabulary);
        }
        match (&reply, &request.text) {
            (Err(error), _) => self.transcript.error(error),
            (Ok(reply), Some(text)) => {
                let shows_watches = self.plan.area_of(Pane::Variables).is_some();
                self.transcript.reply(reply, shows_watches);
                self.page_if_long(text, reply);
            }
            (Ok(_), None) => {}
        }
        if let (Ok(_), Ok(command)) = (reply, &request.command) {
            self.show_result_of(command);
        }
        self.start_next();
    }

    fn page_if_long(&mut self, command: &str, reply: &Reply) {
        let text = match reply {
            Reply::Moved(stop) => stop.notes.join("\n"),
            // It has a pane of its own.
            Reply::History(_) => String::new(),
            _ => reply.to_string(),
        };
        let room = self.plan.area_of(Pane::Commands).unwrap_or_default();
        let columns = usize::from(room.width).max(1);
        let needed: usize =
            text.lines().map(|line| text_width(line).div_ceil(columns).max(1)).sum();
        let is_table = reply.has_columns()
            && text.lines().count() > 1
            && text.lines().any(|line| text_width(line) > columns);
        // Watches come with every stop, and must not hide the code.
        let is_routine =
            matches!(reply, Reply::Moved(stop) if stop.notes.len() <= stop.displayed.len() + 1);
        self.page = None;
        if !is_routine && (is_table || needed >= usize::from(room.height).max(2)) {
            let lines = text.lines().zip(super::sheets::line_styles(reply.verdict()));
            self.open_page(command, lines.map(|(line, style)| reply_row(line, style)).collect());
        }
    }

    fn show_result_of(&mut self, command: &Command) {
        use strata_protocol::command::Reasoning::{Paths, Prove, Reach, Symbolize};
        if let Command::Open(_) = command {
            self.windows.remove(&Pane::Source);
        }
        self.tab = match command {
            Command::Open(_) if self.plan.area_of(Pane::Source).is_none() => Pane::Source,
            Command::Examine(_) => Pane::Memory,
            Command::Display(..) => Pane::Variables,
            Command::Frame(_) if self.tab != Pane::Variables => Pane::Backtrace,
            Command::Origin(_) | Command::NextOrigin => Pane::Origins,
            Command::Reason(Symbolize { place, .. }) if place.starts_with('$') => Pane::Registers,
            Command::History(..) if !self.view.moments.is_empty() => Pane::History,
            Command::Reason(Prove { .. }) => Pane::Proof,
            Command::Reason(Paths | Reach(_)) => Pane::Paths,
            _ => self.tab,
        };
    }

    /// Lets a board run, and gives it the keys; or stops it and takes them back.
    pub fn toggle_console(&mut self) {
        if self.link.keyboard.is_none() {
            self.transcript.remark("Only a board has a console to type at.");
        } else if self.is_at_console {
            self.interrupt();
        } else {
            if self.running.is_none() {
                self.submit("continue");
            }
            (self.page, self.tab, self.focus) = (None, Pane::Console, Focus::Pane(Pane::Console));
            (self.is_at_console, self.is_zoomed) = (true, true);
            self.windows.remove(&Pane::Console);
        }
    }

    fn leave_console(&mut self) {
        if std::mem::take(&mut self.is_at_console) {
            (self.focus, self.is_zoomed) = (Focus::Line, false);
        }
    }

    fn adopt(&mut self, mut view: View) {
        if self.link.keyboard.is_some() {
            self.teletype = Teletype::of(view.console);
            view.console = self.teletype.text();
        }
        let old = std::mem::replace(&mut self.view, view);
        let view = &self.view;
        let selected = |view: &View| view.backtrace.iter().position(|frame| frame.selected);
        let sail_line = |view: &View| view.sail.as_ref().map(|sail| sail.source.current);
        if old.position != view.position
            || selected(&old) != selected(view)
            || sail_line(&old) != sail_line(view)
            || old.position.cycle != view.position.cycle
        {
            for window in self.windows.values_mut() {
                (window.chosen, window.is_adrift) = (None, false);
            }
            self.windows.remove(&Pane::Registers);
        }
        if old.position.tick != view.position.tick || old.memory.bytes != view.memory.bytes {
            self.earlier_memory = old.memory.clone();
        }
        if old.memory.start != view.memory.start {
            self.windows.remove(&Pane::Memory);
        }
        self.hold_code_still(&old);
        self.tab = self.newsworthy_pane(&old).unwrap_or(self.tab);
    }

    /// The disassembly is a new stretch around each pc. The same address stays on the same line.
    fn hold_code_still(&mut self, old: &View) {
        let window = self.windows.entry(Pane::Machine).or_default();
        let identity =
            |&(instruction, label): &(&strata_protocol::view::InstructionRow, Option<&str>)| {
                (instruction.address, label.is_some())
            };
        let top = machine_rows(old).get(window.top).map(identity);
        let rows = machine_rows(&self.view);
        window.top =
            rows.iter().position(|row| Some(identity(row)) == top).unwrap_or(rows.len() * 2);
    }

    fn newsworthy_pane(&self, old: &View) -> Option<Pane> {
        let view = &self.view;
        let has_variables = |view: &View| match view.position.stratum {
            StratumName::Source | StratumName::L0 | StratumName::Tril => {
                view.source.as_ref().is_some_and(|source| {
                    source.language != Language::Tril && !source.file.to_lowercase().ends_with(".s")
                })
            }
            StratumName::Machine => false,
            StratumName::Sail | StratumName::Rtl => true,
        };
        let difference = |view: &View| view.difference.as_ref().map(|difference| difference.tick);
        if difference(view).is_some() && difference(view) != difference(old) {
            Some(Pane::Difference)
        } else if view.paths.len() > old.paths.len().max(1) {
            Some(Pane::Paths)
        } else if has_variables(view) != has_variables(old)
            && [Pane::Registers, Pane::Variables, Pane::Proof].contains(&self.tab)
        {
            Some(if has_variables(view) { Pane::Variables } else { Pane::Registers })
        } else {
            None
        }
    }
}
