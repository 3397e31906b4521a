//! Running scripts: blocks, the user's own commands, files, and the commands of breakpoints.

use super::Session;
use std::collections::BTreeMap;
use strata_base::{Control, Source};
use strata_property::Expression;
use strata_protocol::command::{Body, Script, script_commands, split_command, split_outside};
use strata_protocol::{Command, Error, Reply, Stop};

/// How deep blocks, files and the user's commands may be inside one another.
const DEEPEST_NESTING: usize = 100;

#[derive(Default)]
pub(super) struct Scripts {
    defined: BTreeMap<String, Body>,
    depth: usize,
    /// Set while a breakpoint's commands run.
    hit: Option<Hit>,
}

/// A stop whose commands are running. Nothing is said until it is known whether they move on.
struct Hit {
    stop: Box<Stop>,
    is_silent: bool,
    output: String,
}

/// How a command of a script ended.
enum Flow {
    Next,
    LeaveLoop,
    NextRound,
    /// The rest of the script does not run: the user quit, or a breakpoint's commands moved on.
    Ended(Reply),
}

fn is_move(command: &Command) -> bool {
    use Command::{Advance, Branch, Goto, Move, Run, Signal, Start, Until};
    matches!(
        command,
        Move { .. }
            | Until(_)
            | Advance(_)
            | Run
            | Start
            | Goto(_)
            | Branch(_)
            | Signal { resumes: true, .. }
    )
}

/// Puts a call's arguments in place of `$argc`, `$arg0` and so on.
fn with_arguments(text: &str, arguments: &[&str]) -> Result<String, Error> {
    let mut parts = text.split("$arg");
    let mut whole = parts.next().unwrap_or_default().to_owned();
    for part in parts {
        let (name, rest) = part
            .split_at(part.find(|c: char| !c.is_alphanumeric() && c != '_').unwrap_or(part.len()));
        // One that was not given is left, since it may stand in a branch that is not taken.
        match name.parse().ok().and_then(|index: usize| arguments.get(index)) {
            Some(argument) => whole.push_str(argument),
            None if name == "c" => whole.push_str(&arguments.len().to_string()),
            None => whole.extend(["$arg", name]),
        }
        whole.push_str(rest);
        if whole.len() as u64 > strata_base::MAX_SOURCE_BYTES {
            return Err(Error::refused("the command's arguments have grown too long"));
        }
    }
    Ok(whole)
}

impl Session {
    /// A command of a script that the client itself has sent.
    pub(super) fn script(&mut self, script: &Script, control: &Control) -> Result<Reply, Error> {
        let line = |text: &str| Reply::message(text.trim_end_matches('\n'));
        match script {
            Script::Echo(text) => Ok(line(text)),
            Script::Printf(printf) => Ok(line(&self.look().printf(printf)?)),
            Script::Eval(printf) => {
                let command = Command::read(&self.look().printf(printf)?)?;
                self.nested(|session| session.execute(&command, control))
            }
            Script::Line(text) if self.definition_for(text).is_none() => {
                self.execute(&text.parse()?, control)
            }
            _ => match self.run_script(script, control)? {
                Flow::Next => Ok(Reply::message("")),
                Flow::Ended(reply) => Ok(reply),
                Flow::LeaveLoop | Flow::NextRound => {
                    Err(Error::refused("this is not inside a `while`"))
                }
            },
        }
    }

    /// Runs the commands of the breakpoints that a move has hit, for as long as they move on to
    /// others. Gives the reply of the last move, with what its commands printed.
    pub(super) fn obey_breakpoints(
        &mut self,
        mut reply: Reply,
        control: &Control,
    ) -> Result<Reply, Error> {
        while self.kept.scripts.hit.is_none() && !self.stops.due_commands.is_empty() {
            let lists = std::mem::take(&mut self.stops.due_commands);
            let Reply::Moved(stop) = reply else { break };
            let is_silent = |line: &String| line.eq_ignore_ascii_case("silent");
            let hit = Hit {
                stop,
                is_silent: lists.iter().all(|it| is_silent(&it[0])),
                output: String::new(),
            };
            self.kept.scripts.hit = Some(hit);
            let body: Body = lists.into_iter().flatten().filter(|line| !is_silent(line)).collect();
            let flow = self.run_body(&body, control);
            let Hit { mut stop, output, .. } =
                self.kept.scripts.hit.take().expect("it was set above");
            stop.notes.extend(output.lines().map(str::to_owned));
            reply = match flow {
                Ok(Flow::Ended(next)) => next,
                Ok(_) => Reply::Moved(stop),
                Err(error) => {
                    self.cursor.voice.say(&format!("{stop}\n"));
                    return Err(error);
                }
            };
        }
        Ok(reply)
    }

    fn say(&mut self, text: &str) {
        match &mut self.kept.scripts.hit {
            Some(hit) => hit.output.push_str(text),
            None => self.cursor.voice.say(text),
        }
    }

    fn definition_for(&self, line: &str) -> Option<&Body> {
        self.kept.scripts.defined.get(&split_command(line).0.to_lowercase())
    }

    fn holds(&mut self, condition: &str) -> Result<bool, Error> {
        let truth = Expression::parse("condition", condition)?.truth(&mut self.look().scope())?;
        truth.as_bool().ok_or_else(|| Error::refused(format!("`{condition}` is symbolic")))
    }

    fn run_script(&mut self, script: &Script, control: &Control) -> Result<Flow, Error> {
        match script {
            Script::Echo(text) => self.say(text),
            Script::Printf(printf) => {
                let text = self.look().printf(printf)?;
                self.say(&text);
            }
            Script::Eval(printf) => {
                let command = self.look().printf(printf)?;
                return self.run_body(&[command], control);
            }
            Script::Define(name, _) if Command::is_built_in(name) => {
                return Err(Error::refused(format!("`{name}` is one of strata's own commands")));
            }
            Script::Define(name, body) => {
                drop(self.kept.scripts.defined.insert(name.clone(), body.clone()))
            }
            Script::If { condition, then, otherwise } => {
                let body = if self.holds(condition)? { then } else { otherwise };
                return self.run_body(body, control);
            }
            Script::While(condition, body) => {
                while self.holds(condition)? {
                    match self.run_body(body, control)? {
                        Flow::Next | Flow::NextRound => {}
                        Flow::LeaveLoop => break,
                        ended @ Flow::Ended(_) => return Ok(ended),
                    }
                }
            }
            Script::LeaveLoop => return Ok(Flow::LeaveLoop),
            Script::NextRound => return Ok(Flow::NextRound),
            Script::Source(path) => {
                let source = Source::read(path)?;
                for (number, text) in script_commands(source.text()) {
                    match self.run_body(&[text], control) {
                        Ok(Flow::Next) => {}
                        Err(error) if self.kept.scripts.depth < 2 => {
                            let (file, cause) = (source.name().to_owned(), error.into());
                            return Err(Error::InScript { file, line: number, cause });
                        }
                        flow => return flow,
                    }
                }
            }
            Script::Line(line) => {
                let Some(body) = self.definition_for(line) else {
                    return self.run_command(&line.parse()?, control);
                };
                let mut arguments = split_outside(split_command(line).1, char::is_whitespace);
                arguments.retain(|argument| !argument.is_empty());
                let body: Result<Body, _> =
                    body.iter().map(|it| with_arguments(it, &arguments)).collect();
                return self.run_body(&body?, control);
            }
        }
        Ok(Flow::Next)
    }

    /// It ends at the first command that fails.
    fn run_body(&mut self, body: &[String], control: &Control) -> Result<Flow, Error> {
        if control.check().is_err() {
            return Err(Error::Interrupted);
        }
        self.nested(|session| {
            let mut flows =
                body.iter().map(|text| session.run_command(&Command::read(text)?, control));
            flows.find(|flow| !matches!(flow, Ok(Flow::Next))).unwrap_or(Ok(Flow::Next))
        })
    }

    fn nested<T>(&mut self, work: impl FnOnce(&mut Self) -> Result<T, Error>) -> Result<T, Error> {
        if self.kept.scripts.depth == DEEPEST_NESTING {
            return Err(Error::refused(format!(
                "commands are nested more than {DEEPEST_NESTING} deep"
            )));
        }
        self.kept.scripts.depth += 1;
        let outcome = work(self);
        self.kept.scripts.depth -= 1;
        outcome
    }

    fn run_command(&mut self, command: &Command, control: &Control) -> Result<Flow, Error> {
        if let Command::Script(script) = command {
            return self.run_script(script, control);
        }
        if let Some(hit) = self.kept.scripts.hit.as_mut().filter(|_| is_move(command)) {
            let stop = if hit.is_silent { String::new() } else { format!("{}\n", hit.stop) };
            self.cursor.voice.say(&(stop + &std::mem::take(&mut hit.output)));
            return self.execute(command, control).map(Flow::Ended);
        }
        let branch = self.modes.concrete.present_branch();
        match self.execute(command, control)? {
            quit @ Reply::Quit {} => return Ok(Flow::Ended(quit)),
            // As in GDB, a script's assignments are quiet. One that starts a branch is not.
            _ if matches!(command, Command::Assign { .. } | Command::Set(_))
                && self.modes.concrete.present_branch() == branch => {}
            reply if !reply.is_ok() => return Err(Error::refused(reply.to_string())),
            reply => reply.to_string().lines().for_each(|line| self.say(&format!("{line}\n"))),
        }
        if is_move(command) && control.check().is_err() {
            return Err(Error::Interrupted);
        }
        Ok(Flow::Next)
    }
}
