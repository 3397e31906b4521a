//! The answer to a question about all of history.

use crate::Report;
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

/// One such moment.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
pub struct HistoryRow {
    /// What `goto` takes.
    pub tick: u64,
    /// The call with its arguments, or the place in the code.
    pub what: String,
    /// The result, the value that was written, or that of the expression.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub value: Option<String>,
}

impl fmt::Display for History {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let cells = |row: &HistoryRow| {
            [row.tick.to_string(), row.what.clone(), row.value.clone().unwrap_or_default()]
        };
        let report = match self.rows[..] {
            [] if self.incomplete.is_none() => Report::titled("that never happens in this run"),
            _ => Report::default().table(["Tick", "What", "Value"], self.rows.iter().map(cells)),
        };
        report.lines(&self.incomplete).fmt(f)
    }
}
