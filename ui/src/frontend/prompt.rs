//! The plain prompt: a batch whose lines a person types, with history and completion.

use rustyline::completion::Completer;
use rustyline::error::ReadlineError;
use rustyline::history::MemHistory;
use rustyline::{CompletionType, Config, Context, Editor};
use strata_base::printable;
use strata_protocol::Command;
use strata_protocol::command::{Vocabulary, complete};

use super::Typist;
use super::batch::Batch;
use super::history::History;
use super::script::Line;
use crate::status::{Failure, Status};

pub fn run(mut batch: Batch) -> Result<Status, Failure> {
    let config = Config::builder().completion_type(CompletionType::List).max_history_size(1000)?;
    let mut editor = Editor::with_history(config.build(), MemHistory::new())?;
    let mut history = History::load();
    for line in history.lines() {
        editor.add_history_entry(printable(line))?;
    }
    let mut typist = Typist::default();
    let typed = |text: &str| Line { text: text.to_owned(), place: None };
    if !batch.has_quit() {
        batch.run(Ok(Command::When), &typed("when"))?;
    }
    while !batch.has_quit() {
        editor.set_helper(Some(Names(batch.session.vocabulary())));
        let text = match editor.readline(typist.prompt()) {
            Ok(text) => text,
            Err(ReadlineError::Interrupted) => {
                typist.gatherer.abandon();
                continue;
            }
            Err(ReadlineError::Eof) => break,
            Err(error) => return Err(error.into()),
        };
        // A paste may hold several lines.
        for line in text.trim().split('\n') {
            history.add(line);
            editor.add_history_entry(line)?;
            batch.console.control().reset();
            if let Some((text, command)) = typist.read(line).filter(|_| !batch.has_quit()) {
                batch.run(command, &typed(&text))?;
            }
        }
    }
    Ok(Status::Success)
}

struct Names(Vocabulary);

impl Completer for Names {
    type Candidate = String;

    fn complete(
        &self,
        line: &str,
        end: usize,
        _: &Context,
    ) -> rustyline::Result<(usize, Vec<String>)> {
        let completion = complete(&line[..end], &self.0);
        let candidates = completion.candidates.iter().map(|name| printable(name).into_owned());
        Ok((completion.start, candidates.collect()))
    }
}

impl rustyline::hint::Hinter for Names {
    type Hint = String;
}

impl rustyline::highlight::Highlighter for Names {}

impl rustyline::validate::Validator for Names {}

impl rustyline::Helper for Names {}
