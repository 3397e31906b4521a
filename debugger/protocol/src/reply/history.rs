//! The answer to a question about all of history.

use crate::view::HistoryRow;
use serde::Serialize;
use std::fmt;

/// Every moment at which something happened, in order.
#[derive(Clone, Debug, Default, Serialize)]
pub struct History {
    /// One for each.
    pub rows: Vec<HistoryRow>,
    /// Why the rows do not cover the whole run, if they do not.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub incomplete: Option<String>,
}

/// What a question that is still under way has found.
#[derive(Clone, Copy)]
pub struct Sofar<'a> {
    pub rows: &'a [HistoryRow],
    /// So many of the first are final. The next is a call that has yet to return.
    pub settled: usize,
}

/// The columns have fixed widths, so that a row can be printed before the next is known.
fn line(tick: impl fmt::Display, what: &str, value: &str) -> String {
    format!("{tick:<10}  {what:<32}  {value}").trim_end().to_owned()
}

/// The lines of the rows from `first` on, under a heading if that is 0.
fn lines(rows: &[HistoryRow], first: usize) -> impl Iterator<Item = String> {
    let heading = (first == 0 && !rows.is_empty()).then(|| line("Tick", "What", "Value"));
    let row = |row: &HistoryRow| line(row.tick, &row.what, row.value.as_deref().unwrap_or(""));
    heading.into_iter().chain(rows.iter().skip(first).map(row))
}

impl Sofar<'_> {
    /// The text of the final rows, but for the first few, which have been shown.
    pub fn text_after(&self, shown: usize) -> String {
        lines(&self.rows[..self.settled], shown).map(|line| line + "\n").collect()
    }
}

impl History {
    /// Its text, but for the first few rows, which have been shown.
    pub fn text_after(&self, shown: usize) -> String {
        if self.rows.is_empty() && self.incomplete.is_none() {
            return "that never happens in this run".to_owned();
        }
        lines(&self.rows, shown).chain(self.incomplete.clone()).collect::<Vec<_>>().join("\n")
    }
}

impl fmt::Display for History {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text_after(0))
    }
}
