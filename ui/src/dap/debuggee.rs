//! A session, in an editor's terms: threads, frames, lines and sources.

use std::sync::Arc;

use serde_json::{Value, json};
use strata_protocol::command::FrameChoice;
use strata_protocol::{Command, Motion, Reply, Stream};
use strata_session::Session;

use super::inbox::Inbox;
use super::wire::{Answer, Sender};
use crate::frontend::Decoders;

pub struct Debuggee<'a> {
    pub session: Session,
    inbox: &'a Inbox,
    /// What the editor calls the first line.
    first_line: u32,
    /// The files that the editor cannot open itself. A reference is a position here, from 1.
    sources: Vec<Arc<str>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Frame {
    pub thread: u32,
    pub level: usize,
}

impl<'a> Debuggee<'a> {
    pub fn new(mut session: Session, inbox: &'a Inbox, sender: &Sender, first_line: u32) -> Self {
        let (sender, mut decoders) = (sender.clone(), Decoders::default());
        session.on_output(move |stream, bytes| {
            let categories = [(Stream::Stdout, "stdout"), (Stream::Stderr, "stderr")];
            let category = categories
                .iter()
                .find(|(own, _)| *own == stream)
                .map_or("console", |(_, name)| name);
            sender.output(category, &decoders.text(stream, bytes));
        });
        Self { session, inbox, first_line, sources: Vec::new() }
    }

    pub fn execute(&mut self, command: &Command) -> Answer<Reply> {
        let is_continue = matches!(command, Command::Move { motion: Motion::Continue, .. });
        Ok(self.inbox.work(is_continue, |control| self.session.execute(command, control))?)
    }

    /// The thread that is selected. As in `info threads`, they count from 1.
    pub fn thread(&mut self) -> u32 {
        self.session.position().hart + 1
    }

    pub fn threads(&mut self) -> Value {
        let mut all = self.session.thread_names();
        if all.is_empty() {
            all.push((self.thread(), "main".to_owned()));
        }
        json!({ "threads": all.iter().map(|(id, name)| json!({ "id": id, "name": name })).collect::<Value>() })
    }

    pub fn select(&mut self, frame: Frame) -> Answer<()> {
        if frame.thread != self.thread() {
            self.execute(&Command::Thread(Some(frame.thread)))?;
        }
        self.execute(&Command::Frame(FrameChoice::Number(frame.level))).map(drop)
    }

    pub fn select_innermost(&mut self, thread: Option<u32>) -> Answer<()> {
        let thread = thread.unwrap_or_else(|| self.thread());
        self.select(Frame { thread, level: 0 })
    }

    pub fn line_to_editor(&self, line: u32) -> u32 {
        (line + self.first_line).saturating_sub(1)
    }

    pub fn line_from_editor(&self, line: u32) -> u32 {
        line.saturating_add(1 - self.first_line)
    }

    /// A path if the host has the file. Otherwise a reference, if a recording or the model has its text.
    pub fn source(&mut self, file: &Arc<str>) -> Value {
        let name = file.rsplit('/').next();
        if let Some(path) = self.session.source_path(file) {
            return json!({ "name": name, "path": std::path::absolute(&path).unwrap_or(path).to_string_lossy() });
        }
        if self.session.source_text(file).is_none() {
            return json!({ "name": name, "path": &**file, "presentationHint": "deemphasize" });
        }
        let index = self.sources.iter().position(|known| known == file).unwrap_or_else(|| {
            self.sources.push(file.clone());
            self.sources.len() - 1
        });
        json!({ "name": name, "path": &**file, "sourceReference": index + 1 })
    }

    pub fn file_of(&self, reference: usize) -> Option<Arc<str>> {
        self.sources.get(reference.checked_sub(1)?).cloned()
    }
}
