//! The three ways to drive a session: a batch, a plain prompt and the screen.

mod batch;
mod history;
mod prompt;
mod relay;
mod screen;
mod script;

use std::io::{self, IsTerminal};

use strata_protocol::Command;
use strata_session::Session;
use strata_subject::OpenOptions;

use crate::console::Console;
use crate::status::{Failure, Status};
use batch::Batch;
pub use relay::{Decoders, Relay};
use script::Script;

const PROMPT: &str = "(strata) ";

/// Which commands a session starts with, and where the rest come from.
#[derive(clap::Args, Clone, Debug, Default)]
#[command(next_help_heading = "Session")]
pub struct FrontendOptions {
    #[command(flatten)]
    script: Script,

    /// Leave after the commands of -e and -x; the status is 1 if one failed
    #[arg(long)]
    pub batch: bool,

    /// Use a line-by-line prompt, with no panes
    #[arg(long)]
    plain: bool,

    /// Print each command before its reply, as a transcript
    #[arg(long)]
    echo: bool,
}

impl FrontendOptions {
    /// Keeps standard input from the program if commands come from there.
    pub fn apply(&self, options: OpenOptions) -> OpenOptions {
        OpenOptions { detach_stdin: !self.ends_with_script(), ..options }
    }

    /// Whether any of these options was given.
    pub fn is_asked_for(&self) -> bool {
        self.batch || self.plain || !self.script.is_empty()
    }

    /// With no commands of its own, a session reads them from a pipe. A person types them, unless
    /// it is a batch.
    fn ends_with_script(&self) -> bool {
        if io::stdin().is_terminal() { self.batch } else { !self.script.is_empty() }
    }
}

/// Hands a session to its user, in the way that the options and the terminal call for.
pub fn run(
    session: Session,
    options: &FrontendOptions,
    console: &Console,
) -> Result<Status, Failure> {
    let script = options.script.read()?;
    let has_person = !options.batch && !console.is_json() && io::stdin().is_terminal();
    if has_person && !options.plain && can_draw() {
        return screen::run(session, script, console);
    }
    let mut batch = Batch::new(session, console, options.echo);
    batch.run_all(script)?;
    batch.end_of_lines()?;
    if has_person {
        return prompt::run(batch);
    }
    if !options.ends_with_script() {
        batch.run_standard_input()?;
    }
    Ok(batch.status())
}

fn can_draw() -> bool {
    io::stdout().is_terminal() && std::env::var_os("TERM").is_none_or(|name| name != "dumb")
}

/// Reads what a person types, for whom an empty line repeats the last step.
#[derive(Default)]
struct Typist {
    repetition: Option<(String, Command)>,
    gatherer: strata_protocol::command::Gatherer,
}

impl Typist {
    fn prompt(&self) -> &'static str {
        if self.gatherer.is_open() { "> " } else { PROMPT }
    }

    /// The command and its spelling, or `None` if the line asks for nothing.
    fn read(&mut self, line: &str) -> Option<(String, Result<Command, strata_protocol::Error>)> {
        match line.trim() {
            "" if self.gatherer.is_open() => None,
            "" => self.repetition.clone().map(|(text, command)| (text, Ok(command))),
            line if line.starts_with('#') => None,
            line => {
                let line = &*self.gatherer.push(line)?;
                let command = Command::read(line);
                self.repetition = line.parse::<Command>().ok().as_ref().and_then(|command| {
                    let again = command.repetition()?;
                    let text = if again == *command { line } else { line.split(' ').next()? };
                    Some((text.to_owned(), again))
                });
                Some((line.to_owned(), command.map_err(Into::into)))
            }
        }
    }
}
