//! `/TEXT`: finds text in the rows of a pane.

use super::app::{App, Focus};
use super::pane::{Pane, Row};

/// How many rows are made at once.
const BATCH: usize = 4096;

#[derive(Default)]
pub struct Search {
    text: String,
    /// The pane that had the keys when `/` was pressed, and its row.
    pub from: Option<(Pane, Option<usize>)>,
}

impl Search {
    /// Case matters only if the text has a capital.
    fn matches(&self, row: &Row) -> bool {
        let line: String = row.margin.iter().chain(&row.body).map(|span| &*span.content).collect();
        let is_exact = self.text.chars().any(char::is_uppercase);
        if is_exact { line } else { line.to_lowercase() }.contains(&self.text)
    }
}

impl App {
    /// With no text, the last is used again. From the command line, it searches the source.
    pub fn search(&mut self, text: &str) {
        if !text.is_empty() {
            self.search.text = text.to_owned();
        }
        let usual = if self.view.source.is_some() { Pane::Source } else { Pane::Machine };
        let (pane, row) = self.search.from.take().unwrap_or((usual, None));
        if self.plan.area_of(pane).is_none() {
            self.tab = pane;
        }
        self.focus = Focus::Pane(pane);
        self.windows.entry(pane).or_default().chosen = row;
        self.find_match(1);
    }

    /// Goes round from the last row to the first.
    pub fn find_match(&mut self, by: isize) {
        let Focus::Pane(pane) = self.focus else { return };
        let sheet = self.sheet(pane);
        let rows = (0..sheet.length)
            .step_by(BATCH)
            .flat_map(|start| (sheet.rows)(start..sheet.length.min(start + BATCH)));
        let matches: Vec<usize> = rows
            .enumerate()
            .filter(|(_, row)| self.search.matches(row))
            .map(|(index, _)| index)
            .collect();
        let cursor = self.window(pane).cursor(&sheet);
        let found = match by {
            ..0 => matches.iter().rfind(|&&row| row < cursor).or(matches.last()),
            _ => matches.iter().find(|&&row| row > cursor).or(matches.first()),
        };
        drop(sheet);
        match found.filter(|_| !self.search.text.is_empty()) {
            Some(&row) => {
                let window = self.windows.entry(pane).or_default();
                (window.chosen, window.is_adrift) = (Some(row), false);
            }
            None => self.transcript.remark(&format!("`{}` is not in this pane.", self.search.text)),
        }
    }
}
