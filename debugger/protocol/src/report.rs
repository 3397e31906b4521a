//! A titled run of lines and tables: the reply that any feature can give.

use serde::Serialize;
use std::collections::BTreeMap;
use std::fmt;
use strata_base::Verdict;

/// Lines and tables under a title.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
pub struct Report {
    /// The first line, such as a verdict. May be empty.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub title: String,
    /// What follows, in order.
    pub blocks: Vec<Block>,
    /// Further keys of the JSON object, such as `verdict`. They are not part of the text.
    #[serde(flatten)]
    pub fields: BTreeMap<&'static str, String>,
    /// Whether it reports a failure: a refuted property, or two sides that differ.
    #[serde(skip)]
    pub failed: bool,
    /// Set if the title is a verdict.
    #[serde(skip)]
    pub verdict: Option<Verdict>,
}

/// One part of a [`Report`].
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[serde(untagged)]
pub enum Block {
    /// One line of text.
    Line(String),
    /// Aligned columns.
    Table {
        /// The headings; not shown if all are empty.
        columns: Vec<String>,
        /// One cell a column.
        rows: Vec<Vec<String>>,
    },
}

impl Report {
    /// An empty report under `title`.
    pub fn titled(title: impl Into<String>) -> Self {
        Self { title: title.into(), ..Self::default() }
    }

    /// The answer of a prover. The verdict is its title, and its JSON key `verdict`.
    pub fn of_verdict(verdict: Verdict) -> Self {
        let report = Self::titled(verdict.word()).field("verdict", verdict.word());
        Self { failed: !verdict.is_safe(), verdict: Some(verdict), ..report }
    }

    /// Adds a line.
    pub fn line(self, text: impl Into<String>) -> Self {
        self.lines([text])
    }

    /// Adds lines.
    pub fn lines(mut self, lines: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.blocks.extend(lines.into_iter().map(|line| Block::Line(line.into())));
        self
    }

    /// Adds a table.
    pub fn table<const N: usize>(
        mut self,
        columns: [&str; N],
        rows: impl IntoIterator<Item = [String; N]>,
    ) -> Self {
        let (columns, rows) =
            (columns.map(str::to_owned).into(), rows.into_iter().map(Vec::from).collect());
        self.blocks.push(Block::Table { columns, rows });
        self
    }

    /// Adds a key to the JSON object.
    pub fn field(mut self, key: &'static str, value: impl Into<String>) -> Self {
        self.fields.insert(key, value.into());
        self
    }

    /// The text, one string a line.
    pub fn to_lines(&self) -> Vec<String> {
        let mut lines: Vec<_> = self.title.lines().map(str::to_owned).collect();
        for (index, block) in self.blocks.iter().enumerate() {
            match block {
                Block::Line(line) => lines.extend(line.split('\n').map(str::to_owned)),
                Block::Table { columns, rows } => {
                    if index > 0 && matches!(self.blocks[index - 1], Block::Table { .. }) {
                        lines.push(String::new());
                    }
                    let heading =
                        columns.iter().any(|column| !column.is_empty()).then_some(columns);
                    lines.extend(aligned(&heading.into_iter().chain(rows).collect::<Vec<_>>()));
                }
            }
        }
        lines
    }
}

fn aligned(rows: &[&Vec<String>]) -> Vec<String> {
    /// One long cell, such as a term, does not push every other row across the screen.
    const WIDEST_ALIGNED: usize = 48;
    let columns = rows.iter().map(|row| row.len()).max().unwrap_or(0);
    let width = |column| {
        let cells = rows.iter().filter_map(|row| row.get(column));
        cells
            .map(|cell: &String| cell.chars().count())
            .filter(|&n| n <= WIDEST_ALIGNED)
            .max()
            .unwrap_or(0)
    };
    let widths: Vec<_> = (0..columns).map(width).collect();
    let line = |row: &&Vec<String>| {
        let cells: Vec<_> =
            row.iter().zip(&widths).map(|(cell, &width)| format!("{cell:width$}")).collect();
        cells.join("  ").trim_end().to_owned()
    };
    rows.iter().map(line).collect()
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.to_lines().join("\n"))
    }
}
