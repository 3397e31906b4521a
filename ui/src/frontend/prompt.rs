//! The plain prompt: a batch whose lines a person types, with history and completion.

use std::cell::RefCell;

use rustyline::completion::Completer;
use rustyline::error::ReadlineError;
use rustyline::history::MemHistory;
use rustyline::{CompletionType, Config, Context, Editor};
use strata_base::printable;
use strata_protocol::Command;

use super::Typist;
use super::batch::Batch;
use super::history::History;
use super::script::Line;
use crate::status::{Failure, Status};

pub fn run(batch: Batch) -> Result<Status, Failure> {
    // Completion asks the session while a line is being read.
    let shared = RefCell::new(batch);
    let has_quit = || shared.borrow().has_quit();
    let config = Config::builder().completion_type(CompletionType::List).max_history_size(1000)?;
    let mut editor = Editor::with_history(config.build(), MemHistory::new())?;
    editor.set_helper(Some(Names(&shared)));
    let mut history = History::load();
    for line in history.lines() {
        editor.add_history_entry(printable(line))?;
    }
    let mut typist = Typist::default();
    let typed = |text: &str| Line { text: text.to_owned(), place: None };
    if !has_quit() {
        shared.borrow_mut().run(Ok(Command::When), &typed("when"))?;
    }
    while !has_quit() {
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
            shared.borrow().console.control().reset();
            if let Some((text, command)) = typist.read(line).filter(|_| !has_quit()) {
                shared.borrow_mut().run(command, &typed(&text))?;
            }
        }
    }
    Ok(Status::Success)
}

struct Names<'a, 'console>(&'a RefCell<Batch<'console>>);

impl Completer for Names<'_, '_> {
    type Candidate = String;

    fn complete(
        &self,
        line: &str,
        end: usize,
        _: &Context,
    ) -> rustyline::Result<(usize, Vec<String>)> {
        let completion = self.0.borrow_mut().session.complete(&line[..end]);
        let candidates = completion.candidates.iter().map(|name| printable(name).into_owned());
        Ok((completion.start, candidates.collect()))
    }
}

impl rustyline::hint::Hinter for Names<'_, '_> {
    type Hint = String;
}

impl rustyline::highlight::Highlighter for Names<'_, '_> {}

impl rustyline::validate::Validator for Names<'_, '_> {}

impl rustyline::Helper for Names<'_, '_> {}
