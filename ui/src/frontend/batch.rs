//! Runs commands one after another, and prints each reply as text or as a JSON object.

use std::io::{self, BufRead, Read};
use std::sync::{Arc, Mutex};

use serde_json::{Value, json};
use signal_hook::consts::SIGINT;
use strata_base::{MAX_SOURCE_BYTES, Source};
use strata_protocol::command::{Gatherer, script_lines};
use strata_protocol::{Command, Error, Reply, Stream};
use strata_session::Session;

use super::script::Line;
use super::{PROMPT, Relay};
use crate::console::Console;
use crate::status::{Failure, Status};

pub struct Batch<'a> {
    pub session: Session,
    pub console: &'a Console,
    relay: Relay,
    /// How many rows have been printed, while a `history` that prints them as they come is under way.
    rows_shown: Arc<Mutex<Option<usize>>>,
    echo: bool,
    gatherer: Gatherer,
    /// Where the block that is being gathered began.
    block_place: Option<String>,
    has_failed: bool,
    has_quit: bool,
}

impl<'a> Batch<'a> {
    pub fn new(mut session: Session, console: &'a Console, echo: bool) -> Self {
        let relay = Relay::new(console, console.control());
        session.on_output(relay.listener());
        let rows_shown = Arc::new(Mutex::new(None));
        let (shown, mut say) = (rows_shown.clone(), relay.listener());
        session.on_rows(move |sofar| {
            if let Some(shown) = &mut *shown.lock().expect("no listener panics") {
                say(Stream::Debugger, sofar.text_after(*shown).as_bytes());
                *shown = sofar.settled;
            }
        });
        let echo = echo && !console.is_json();
        Self {
            session,
            console,
            relay,
            rows_shown,
            echo,
            gatherer: Gatherer::default(),
            block_place: None,
            has_failed: false,
            has_quit: false,
        }
    }

    pub fn has_quit(&self) -> bool {
        self.has_quit
    }

    fn is_over(&self) -> bool {
        self.has_quit || self.console.control().is_cancelled()
    }

    pub fn status(&self) -> Status {
        match self.has_failed {
            _ if self.console.control().is_cancelled() => Status::signal(SIGINT),
            true => Status::Negative,
            false => Status::Success,
        }
    }

    pub fn run_all(&mut self, lines: impl IntoIterator<Item = Line>) -> Result<(), Failure> {
        for line in lines {
            if self.is_over() {
                break;
            }
            if self.echo {
                self.console.line(format_args!("{PROMPT}{}", line.text))?;
            }
            if !self.gatherer.is_open() {
                self.block_place = line.place;
            }
            let command = self.gatherer.push(&line.text);
            self.run_gathered(command)?;
        }
        Ok(())
    }

    /// There are no more lines, so a block that is still open is a mistake.
    pub fn end_of_lines(&mut self) -> Result<(), Failure> {
        let unfinished = self.gatherer.abandon().filter(|_| !self.is_over());
        self.run_gathered(unfinished)
    }

    fn run_gathered(&mut self, text: Option<String>) -> Result<(), Failure> {
        let Some(text) = text else { return Ok(()) };
        let line = Line { text, place: self.block_place.take() };
        self.run(Command::read(&line.text).map_err(Error::Command), &line)
    }

    /// Answers each line as it comes, so that another program can hold a conversation.
    pub fn run_standard_input(&mut self) -> Result<(), Failure> {
        while !self.is_over() {
            let mut bytes = Vec::new();
            let length = io::stdin().lock().take(MAX_SOURCE_BYTES).read_until(b'\n', &mut bytes)?;
            match length as u64 {
                0 => break,
                MAX_SOURCE_BYTES => return Err("a line of standard input has no end".into()),
                _ => {}
            }
            let source = Source::from_bytes("standard input", &bytes);
            let lines = script_lines(source.text());
            self.run_all(lines.map(|(_, text)| Line { text: text.into(), place: None }))?;
        }
        self.end_of_lines()
    }

    /// Carries out what `line` was read as.
    pub fn run(&mut self, command: Result<Command, Error>, line: &Line) -> Result<(), Failure> {
        let streams_rows = matches!(command, Ok(Command::History(..))) && !self.console.is_json();
        *self.rows_shown.lock().expect("no listener panics") = streams_rows.then_some(0);
        let result = command.and_then(|command| {
            self.console.work(None, |control| self.session.execute(&command, control))
        });
        self.relay.finish()?;
        self.has_failed |= !result.as_ref().is_ok_and(Reply::is_ok);
        self.has_quit = matches!(result, Ok(Reply::Quit {}));
        if self.console.is_json() {
            return self.console.object(&object(&line.text, &result));
        }
        let text = |reply| match (reply, *self.rows_shown.lock().expect("no listener panics")) {
            (Reply::History(history), Some(shown)) => history.text_after(shown),
            (reply, _) => reply.to_string(),
        };
        match (result.map(text), &line.place) {
            (Ok(text), _) if text.is_empty() => {}
            (Ok(text), _) => self.console.line(text)?,
            (Err(error), Some(place)) => self.console.error(format_args!("{place}: {error}")),
            (Err(error), None) => self.console.error(error),
        }
        Ok(())
    }
}

fn object(command: &str, result: &Result<Reply, Error>) -> Value {
    let mut object = json!({ "command": command, "ok": result.as_ref().is_ok_and(Reply::is_ok) });
    let fields = match result {
        Ok(reply) => json!(reply),
        Err(error) => json!({ "error": error.to_string() }),
    };
    if let (Value::Object(object), Value::Object(fields)) = (&mut object, fields) {
        object.extend(fields);
    }
    object
}
