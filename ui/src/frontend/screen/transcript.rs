//! The commands, their replies and the program's output, in the order that they happened.

use std::collections::VecDeque;

use strata_protocol::view::Variable;
use strata_protocol::{Position, Reply, Stop, StopReason};

use super::paint::{clipped, span};
use super::pane::{Row, Sheet};
use super::sheets::verdict_style;
use super::theme;
use super::worker::Output;

const MOST_LINES: usize = 5000;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Kind {
    Command,
    Reply,
    /// Why a move ended early.
    News,
    Remark,
    Error,
    Output,
}

#[derive(Default)]
pub struct Transcript {
    lines: VecDeque<(Kind, String)>,
    /// Whether the last line is output that has not ended.
    is_open: bool,
}

impl Transcript {
    pub fn command(&mut self, text: &str) {
        self.add(Kind::Command, text);
    }

    pub fn error(&mut self, text: &str) {
        self.add(Kind::Error, &format!("error: {text}"));
    }

    pub fn remark(&mut self, text: &str) {
        self.add(Kind::Remark, text);
    }

    /// `in_sight` are the displayed expressions that a pane shows already.
    pub fn reply(&mut self, reply: &Reply, in_sight: &[Variable]) {
        match reply {
            Reply::Moved(stop) => self.stop(stop, in_sight),
            _ => self.add(Kind::Reply, &reply.to_string()),
        }
    }

    /// The panes show the code, so only enough is kept to find the moment again.
    fn stop(&mut self, stop: &Stop, in_sight: &[Variable]) {
        self.add(Kind::Remark, &whereabouts(&stop.position));
        if stop.reason != StopReason::Arrived {
            self.add(Kind::News, &stop.reason.to_string());
        }
        let is_in_sight = |note: &&String| {
            in_sight.iter().any(|shown| **note == format!("{} = {}", shown.name, shown.value))
        };
        let notes = stop.notes.iter().filter(|note| !is_in_sight(note));
        notes.for_each(|note| self.add(Kind::Reply, note));
    }

    pub fn output(&mut self, Output { text, dropped_bytes }: &Output) {
        let lines: Vec<_> = text.split_inclusive('\n').collect();
        let (dropped, kept) = lines.split_at(lines.len().saturating_sub(MOST_LINES / 10));
        let dropped_bytes = dropped_bytes + dropped.iter().map(|line| line.len()).sum::<usize>();
        if dropped_bytes > 0 {
            self.remark(&format!("({dropped_bytes} bytes of output are not shown)"));
        }
        for line in kept {
            let start =
                self.lines.pop_back_if(|_| self.is_open).map_or(String::new(), |(_, text)| text);
            let text =
                start + line.strip_suffix('\n').map_or(*line, |line| line.trim_end_matches('\r'));
            self.push(Kind::Output, &text);
            self.is_open = !line.ends_with('\n');
        }
    }

    fn add(&mut self, kind: Kind, text: &str) {
        text.lines().for_each(|line| self.push(kind, line));
    }

    fn push(&mut self, kind: Kind, line: &str) {
        if self.lines.len() == MOST_LINES {
            self.lines.pop_front();
        }
        self.lines.push_back((kind, clipped(line).to_owned()));
        self.is_open = false;
    }

    pub fn sheet(&self) -> Sheet<'_> {
        Sheet::new(self.lines.len(), self.lines.len().checked_sub(1), |index| {
            let (kind, text) = &self.lines[index];
            let (margin, style) = match kind {
                Kind::Command => ("> ", theme::STRONG),
                Kind::Output => ("┃ ", theme::PLAIN),
                Kind::Reply => return reply_row(text),
                Kind::News => ("", theme::CHANGED),
                Kind::Remark => ("", theme::FAINT),
                Kind::Error => ("", theme::BAD),
            };
            Row::wrapped(vec![span(margin, theme::ACCENT)], vec![span(text, style)])
        })
    }
}

fn whereabouts(position: &Position) -> String {
    let Position { function, file, line, pc, .. } = position;
    let function = function.clone().unwrap_or_else(|| format!("{pc:#x}"));
    let file = file.as_ref().and_then(|file| file.rsplit('/').next());
    let place = file.zip(*line).map(|(file, line)| format!(" at {file}:{line}"));
    format!("{} {function}{}", position.moment(), place.unwrap_or_default())
}

pub fn reply_row(text: &str) -> Row {
    Row::wrapped(Vec::new(), vec![span(clipped(text), verdict_style(text).unwrap_or_default())])
}
