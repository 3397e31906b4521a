//! The answers that describe one thing, and their layout as text.

use super::listing::NamedAddress;
use crate::Report;
use serde::{Serialize, Serializer};

/// In JSON its text is `title` and `blocks`, and its fields are further keys.
#[derive(Clone, Debug, Serialize)]
#[serde(untagged)]
pub enum Fact {
    /// `info symbol`.
    Address(NamedAddress),
    /// `info line`. The end is known only if a line table gives it.
    Line { file: String, line: u32, start: NamedAddress, end: Option<NamedAddress> },
    /// `info source`.
    SourceFile { file: String },
    /// `info model`, with the model that made the recording, if this is one.
    Model { model: String, recorded_on: Option<String> },
    /// `info checkpoints`.
    Checkpoints(CheckpointFigures),
    /// `info digest`, in hexadecimal.
    Digest { digest: String },
    /// `whatis`, with the class that an object was made as.
    TypeName {
        #[serde(rename = "type")]
        name: String,
        dynamic_type: Option<String>,
    },
    /// `ptype`.
    Type {
        #[serde(rename = "type")]
        name: String,
        #[serde(flatten)]
        parts: Option<TypeParts>,
    },
}

/// How many checkpoints there are, how many ticks apart, and sizes in bytes.
#[derive(Clone, Debug, Serialize)]
pub struct CheckpointFigures {
    #[serde(serialize_with = "as_text")]
    pub checkpoints: u64,
    #[serde(serialize_with = "as_text")]
    pub spacing: u64,
    #[serde(serialize_with = "as_text")]
    pub held: u64,
    #[serde(serialize_with = "as_text")]
    pub journal: u64,
    #[serde(serialize_with = "as_text")]
    pub budget: u64,
    #[serde(serialize_with = "as_text")]
    pub guest: u64,
}

#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum TypeParts {
    /// Each with its value.
    Enumerators(Vec<(String, String)>),
    /// None if the debug information does not define the record.
    Members(Option<Vec<MemberRow>>),
}

/// A variant of a Rust enum that has no fields has only a name.
#[derive(Clone, Debug, Default, Serialize)]
pub struct MemberRow {
    /// A number of bytes, `virtual` or `?`.
    pub offset: String,
    #[serde(rename = "type")]
    pub ty: String,
    pub name: String,
}

fn as_text<S: Serializer>(number: &u64, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_str(number)
}

impl Fact {
    pub(super) fn report(&self) -> Report {
        match self {
            Self::Address(NamedAddress { symbol: Some(symbol), .. }) => Report::titled(symbol),
            Self::Address(address) => Report::titled(format!("no symbol covers {address}")),
            Self::Line { file, line, start, end } => {
                let name = file.rsplit('/').next().unwrap_or(file);
                Report::titled(match end {
                    Some(end) => format!("{name}:{line} starts at {start} and ends at {end}"),
                    None => format!("{name}:{line} is at {start}"),
                })
            }
            Self::SourceFile { file } => Report::titled(file),
            Self::Model { model, recorded_on } => Report::titled(model)
                .lines(recorded_on.iter().map(|model| format!("recorded on {model}"))),
            Self::Digest { digest } => Report::titled(digest),
            Self::Checkpoints(figures) => figures.report(),
            Self::TypeName { name, dynamic_type } => Report::titled(format!("type = {name}"))
                .lines(dynamic_type.iter().map(|class| format!("the object is a {class}"))),
            Self::Type { name, parts } => {
                let report = Report::titled(format!("type = {name}"));
                match parts.clone() {
                    None => report,
                    Some(TypeParts::Enumerators(rows)) => {
                        report.table(["Name", "Value"], rows.into_iter().map(Into::into))
                    }
                    Some(TypeParts::Members(None)) => {
                        report.line("the debug information does not define it")
                    }
                    Some(TypeParts::Members(Some(rows))) => {
                        let cells = rows.into_iter().map(|row| [row.offset, row.ty, row.name]);
                        report.table(["Offset", "Type", "Member"], cells)
                    }
                }
            }
        }
    }
}

impl CheckpointFigures {
    fn report(&self) -> Report {
        let figures = [
            ("checkpoints", self.checkpoints, ""),
            ("spacing", self.spacing, "ticks"),
            ("held", self.held, "bytes"),
            ("journal", self.journal, "bytes"),
            ("budget", self.budget, "bytes"),
            ("guest", self.guest, "bytes"),
        ];
        let rows = figures.map(|(name, value, unit)| [name.to_owned(), format!("{value} {unit}")]);
        Report::default().table(["", ""], rows)
    }
}
