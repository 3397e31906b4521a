//! The commands, their replies and the program's output, in the order that they happened.

use std::collections::VecDeque;

use ratatui::style::Style;
use strata_protocol::{Position, Reply, Stop, StopReason};

use super::paint::{clipped, span};
use super::pane::{Row, Sheet};
use super::sheets::line_styles;
use super::theme;
use super::worker::Output;

const MOST_LINES: usize = 5000;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Kind {
    Command,
    Reply(Style),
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

    pub fn error(&mut self, error: impl std::fmt::Display) {
        self.add(Kind::Error, &format!("error: {error}"));
    }

    pub fn remark(&mut self, text: &str) {
        self.add(Kind::Remark, text);
    }

    /// `shows_displays` is whether a pane has the displayed expressions already.
    pub fn reply(&mut self, reply: &Reply, shows_displays: bool) {
        match reply {
            Reply::Moved(stop) => self.stop(stop, shows_displays),
            _ => {
                for (line, style) in reply.to_string().lines().zip(line_styles(reply.verdict())) {
                    self.push(Kind::Reply(style), line);
                }
            }
        }
    }

    /// The panes show the code, so only enough is kept to find the moment again.
    fn stop(&mut self, stop: &Stop, shows_displays: bool) {
        self.add(Kind::Remark, &whereabouts(&stop.position));
        if stop.reason != StopReason::Arrived {
            self.add(Kind::News, &stop.reason.to_string());
        }
        for (index, note) in stop.notes.iter().enumerate() {
            if !(shows_displays && stop.displayed.contains(&index)) {
                self.add(Kind::Reply(Style::default()), note);
            }
        }
    }

    pub fn output(&mut self, Output { text, dropped_bytes, .. }: &Output) {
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
                Kind::Reply(style) => return reply_row(text, *style),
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

pub fn reply_row(text: &str, style: Style) -> Row {
    Row::wrapped(Vec::new(), vec![span(clipped(text), style)])
}
