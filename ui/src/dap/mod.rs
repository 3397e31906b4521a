//! The Debug Adapter Protocol, by which an editor drives a session.
//!
//! Each request becomes [`Command`]s, and their replies become the response and its events.

mod breakpoints;
mod code;
mod debuggee;
mod inbox;
mod launch;
mod variables;
mod wire;

use serde_json::{Value, from_value, json};
use strata_protocol::command::Destination;
use strata_protocol::{Command, Direction, Motion, Reply, StopReason};

use crate::console::Console;
use crate::status::Failure;
use breakpoints::Breakpoints;
use debuggee::Debuggee;
use inbox::Inbox;
use launch::Settings;
use variables::Handles;
use wire::{Answer, Request, Sender};

const CONTINUE: Command =
    Command::Move { motion: Motion::Continue, direction: Direction::Forward, count: 1 };

struct Adapter<'a> {
    sender: Sender,
    inbox: &'a Inbox,
    /// What the editor calls the first line, and the first column.
    first_line: u32,
    first_column: u32,
    can_be_invalidated: bool,
    settings: Settings,
    debuggee: Option<Debuggee<'a>>,
    breakpoints: Breakpoints,
    handles: Handles,
    /// What follows the response to the request in hand.
    sequel: Option<Sequel>,
    /// A `continue` that was interrupted to change breakpoints.
    suspended: Option<Command>,
}

enum Sequel {
    Initialized,
    Move(Command),
    /// The session has moved already.
    Report(Reply),
    StopAtEntry,
    Terminated,
}

/// Serves one editor on standard input and output.
pub fn serve(console: &Console) -> Result<(), Failure> {
    let sender = Sender::new(console);
    let inbox = &Inbox::open(sender.clone());
    let mut adapter = Adapter {
        sender,
        inbox,
        first_line: 1,
        first_column: 1,
        can_be_invalidated: false,
        settings: Settings::default(),
        debuggee: None,
        breakpoints: Breakpoints::default(),
        handles: Handles::default(),
        sequel: None,
        suspended: None,
    };
    while let Some(request) = inbox.next().transpose()? {
        if request.command != "pause" {
            let answer = adapter.answer(&request);
            adapter.sender.respond(&request, answer);
        }
        if request.command == "disconnect" {
            break;
        }
        adapter.follow_up(&request);
    }
    Ok(())
}

fn capabilities() -> Value {
    let supported = [
        "ConfigurationDoneRequest",
        "ConditionalBreakpoints",
        "HitConditionalBreakpoints",
        "LogPoints",
        "FunctionBreakpoints",
        "InstructionBreakpoints",
        "DataBreakpoints",
        "StepBack",
        "SteppingGranularity",
        "EvaluateForHovers",
        "SetVariable",
        "ValueFormattingOptions",
        "CompletionsRequest",
        "DisassembleRequest",
        "ReadMemoryRequest",
        "RestartRequest",
        "TerminateRequest",
        "DelayedStackTraceLoading",
    ];
    let mut all: Value =
        supported.into_iter().map(|name| (format!("supports{name}"), true)).collect();
    all["exceptionBreakpointFilters"] = breakpoints::FILTERS
        .map(|(filter, label)| json!({ "filter": filter, "label": label }))
        .into();
    all["completionTriggerCharacters"] = json!([".", ">", "$"]);
    all
}

impl<'a> Adapter<'a> {
    fn answer(&mut self, Request { command, arguments, .. }: &Request) -> Answer {
        let arguments = if arguments.is_null() { json!({}) } else { arguments.clone() };
        match command.as_str() {
            "initialize" => {
                let first = |key: &str| u32::from(arguments[key].as_bool().unwrap_or(true));
                (self.first_line, self.first_column) =
                    (first("linesStartAt1"), first("columnsStartAt1"));
                self.can_be_invalidated = arguments["supportsInvalidatedEvent"] == true;
                return Ok(capabilities());
            }
            "launch" | "attach" => return self.open(from_value(arguments)?, command == "attach"),
            "disconnect" => return Ok(json!({})),
            "terminate" => return self.then(Sequel::Terminated),
            "threads" if self.debuggee.is_none() => return Ok(json!({ "threads": [] })),
            _ => {}
        }
        let debuggee = self
            .debuggee
            .as_mut()
            .ok_or("nothing is being debugged: `launch` or `attach` comes first")?;
        let (breakpoints, handles) = (&mut self.breakpoints, &mut self.handles);
        match command.as_str() {
            "configurationDone" => self.begin(),
            "restart" => {
                debuggee.execute(&Command::Goto(Destination::Start))?;
                self.begin()
            }
            "continue" => self.go(Motion::Continue, Direction::Forward, &arguments),
            "reverseContinue" => self.go(Motion::Continue, Direction::Backward, &arguments),
            "next" => self.go(Motion::Next, Direction::Forward, &arguments),
            "stepBack" => self.go(Motion::Next, Direction::Backward, &arguments),
            "stepIn" => self.go(Motion::Step, Direction::Forward, &arguments),
            "stepOut" => self.go(Motion::Finish, Direction::Forward, &arguments),
            "setBreakpoints" => breakpoints.set_on_lines(debuggee, from_value(arguments)?),
            "setFunctionBreakpoints" => {
                breakpoints.set_on_functions(debuggee, from_value(arguments)?)
            }
            "setInstructionBreakpoints" => {
                breakpoints.set_on_instructions(debuggee, from_value(arguments)?)
            }
            "setExceptionBreakpoints" => {
                breakpoints.set_on_events(debuggee, from_value(arguments)?)
            }
            "dataBreakpointInfo" => {
                Ok(breakpoints.offer_data(handles.place(debuggee, from_value(arguments)?)))
            }
            "setDataBreakpoints" => breakpoints.set_on_data(debuggee, from_value(arguments)?),
            "threads" => Ok(debuggee.threads()),
            "stackTrace" => handles.stack(debuggee, from_value(arguments)?, self.first_column),
            "scopes" => handles.scopes(from_value(arguments)?),
            "variables" => handles.variables(debuggee, from_value(arguments)?),
            "setVariable" => handles.set_variable(debuggee, from_value(arguments)?),
            "evaluate" => self.evaluate(from_value(arguments)?),
            "completions" => {
                handles.completions(debuggee, from_value(arguments)?, self.first_column)
            }
            "source" => code::source(debuggee, from_value(arguments)?),
            "disassemble" => code::disassemble(debuggee, from_value(arguments)?),
            "readMemory" => code::read_memory(debuggee, from_value(arguments)?),
            other => Err(format!("strata has no `{other}`").into()),
        }
    }

    fn then(&mut self, sequel: Sequel) -> Answer {
        self.sequel = Some(sequel);
        Ok(json!({}))
    }

    fn open(&mut self, mut settings: Settings, attaches: bool) -> Answer {
        let session = self.inbox.work(false, |control| {
            if attaches { settings.attach(control) } else { settings.launch(control) }
        })?;
        let mut debuggee = Debuggee::new(session, self.inbox, &self.sender, self.first_line);
        for line in &settings.commands {
            let reply = debuggee
                .execute(&Command::read(line).map_err(|cause| format!("`{line}`: {cause}"))?)?;
            self.sender.remark(&reply.to_string());
        }
        settings.stop_on_entry.get_or_insert(attaches);
        self.inbox.remember_threads(debuggee.threads());
        (self.settings, self.debuggee, self.breakpoints) =
            (settings, Some(debuggee), Breakpoints::default());
        self.then(Sequel::Initialized)
    }

    fn begin(&mut self) -> Answer {
        let stops = self.settings.stop_on_entry == Some(true);
        self.then(if stops { Sequel::StopAtEntry } else { Sequel::Move(CONTINUE) })
    }

    fn go(&mut self, motion: Motion, direction: Direction, arguments: &Value) -> Answer {
        let motion = match (motion, arguments["granularity"] == "instruction") {
            (Motion::Step, true) => Motion::StepInstruction,
            (Motion::Next, true) => Motion::NextInstruction,
            _ => motion,
        };
        if let Some(debuggee) = &mut self.debuggee {
            let thread = arguments["threadId"].as_u64().filter(|_| motion != Motion::Continue);
            debuggee.select_innermost(thread.map(|thread| thread as u32))?;
        }
        self.sequel = Some(Sequel::Move(Command::moving(motion, direction)));
        Ok(json!({ "allThreadsContinued": true }))
    }

    /// In the console, a line is one of strata's commands if it can be.
    fn evaluate(&mut self, asked: variables::Evaluate) -> Answer {
        let debuggee = self.debuggee.as_mut().expect("checked by the caller");
        let is_command = asked.context.as_deref() == Some("repl");
        match self.handles.evaluate(debuggee, &asked, is_command)? {
            (body, reply @ (Reply::Moved(_) | Reply::Quit {})) => {
                self.sequel = Some(Sequel::Report(reply));
                Ok(body)
            }
            (body, Reply::Message { .. } | Reply::Confirmed(_)) if self.can_be_invalidated => {
                self.sender.event("invalidated", json!({ "areas": ["variables"] }));
                Ok(body)
            }
            (body, _) => Ok(body),
        }
    }

    fn follow_up(&mut self, request: &Request) {
        if request.command == "pause" && self.suspended.take().is_some() {
            self.stopped(json!({ "reason": "pause" }));
        }
        match self.sequel.take().or_else(|| self.suspended.take().map(Sequel::Move)) {
            Some(Sequel::Initialized) => self.sender.event("initialized", json!({})),
            Some(Sequel::Terminated) => self.sender.event("terminated", json!({})),
            Some(Sequel::StopAtEntry) => self.stopped(json!({ "reason": "entry" })),
            Some(Sequel::Report(reply)) => {
                // The editor asked for no move, and still takes the program to be stopped.
                let thread = self.debuggee.as_mut().map(Debuggee::thread);
                self.sender
                    .event("continued", json!({ "threadId": thread, "allThreadsContinued": true }));
                self.report(&reply);
            }
            Some(Sequel::Move(command)) => self.make_move(command),
            None => {}
        }
    }

    fn make_move(&mut self, command: Command) {
        let Some(debuggee) = &mut self.debuggee else { return };
        let goes_on = |reason: &StopReason| {
            *reason == StopReason::Interrupted
                && matches!(command, Command::Move { motion: Motion::Continue, .. })
                && self.inbox.has_only_edits()
        };
        match debuggee.execute(&command) {
            Ok(Reply::Moved(stop)) if goes_on(&stop.reason) => self.suspended = Some(command),
            Ok(reply) => {
                if let Reply::Moved(stop) = &reply {
                    stop.notes.iter().for_each(|note| self.sender.remark(note));
                }
                self.report(&reply);
            }
            Err(refusal) => {
                self.sender.output("important", &format!("{}\n", refusal.0));
                self.stopped(json!({ "reason": "step", "description": refusal.0 }));
            }
        }
    }

    fn report(&mut self, reply: &Reply) {
        let stop = match reply {
            Reply::Moved(stop) => stop,
            Reply::Quit {} => return self.sender.event("terminated", json!({})),
            // A breakpoint's own commands have run, and the last of them was no move.
            _ => return self.stopped(json!({ "reason": "breakpoint" })),
        };
        let (reason, hit) = match &stop.reason {
            StopReason::Exited { status } if !self.settings.stop_at_exit => {
                self.sender.event("exited", json!({ "exitCode": status }));
                return self.sender.event("terminated", json!({}));
            }
            StopReason::Breakpoint { id } => (self.breakpoints.reason_of(*id), Some([id])),
            StopReason::Watchpoint { id, .. } => ("data breakpoint", Some([id])),
            StopReason::Signal { .. } | StopReason::Stuck { .. } => ("exception", None),
            StopReason::Interrupted => ("pause", None),
            StopReason::StartOfHistory => ("entry", None),
            _ => ("step", None),
        };
        let text = Some(stop.reason.to_string()).filter(|text| !text.is_empty());
        self.stopped(
            json!({ "reason": reason, "hitBreakpointIds": hit, "description": text, "text": text }),
        );
    }

    fn stopped(&mut self, mut body: Value) {
        let Some(debuggee) = &mut self.debuggee else { return };
        self.handles = Handles::default();
        self.inbox.remember_threads(debuggee.threads());
        self.breakpoints
            .placed_since(debuggee)
            .into_iter()
            .for_each(|body| self.sender.event("breakpoint", body));
        (body["threadId"], body["allThreadsStopped"]) = (debuggee.thread().into(), true.into());
        self.sender.event("stopped", body);
    }
}
