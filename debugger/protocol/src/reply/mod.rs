//! What a command gives back.
//!
//! A reply serialises to the fields of its JSON object, and displays as the plain text that the
//! prompt, batch mode and the GDB server's `monitor` share. Text may hold a guest's control
//! characters: whoever writes it to a terminal escapes them.

mod confirmation;
pub mod fact;
mod history;
pub mod listing;
mod lockstep;
mod stop;

pub use crate::view::HistoryRow;
pub use confirmation::Confirmation;
pub use fact::Fact;
pub use history::{History, Sofar};
pub use listing::Listing;
pub use lockstep::{Adopted, Agreement, Difference, Lockstep};
pub use stop::{Stop, StopReason};

use crate::Report;
use crate::values::{Backtrace, Printed, Variables};
use crate::view::RegisterRow;
use serde::ser::SerializeMap;
use serde::{Serialize, Serializer};
use std::collections::BTreeMap;
use std::fmt;

/// The answer to one command.
#[derive(Clone, Debug, Serialize)]
#[serde(untagged)]
pub enum Reply {
    /// Words that are no data, such as a script's or a target's own.
    Message {
        /// The words; empty if there is nothing to say.
        message: String,
    },
    /// Something was changed.
    #[serde(serialize_with = "with_message")]
    Confirmed(Box<Confirmation>),
    /// The reply to `info breakpoints`, `list`, `x` and the like.
    #[serde(serialize_with = "with_blocks")]
    Listed(Box<Listing>),
    /// The reply to `info line`, `ptype` and the like.
    #[serde(serialize_with = "with_title")]
    Described(Box<Fact>),
    /// The session moved, or was asked where it is.
    Moved(Box<Stop>),
    /// The reply to `print`.
    Value(Printed),
    /// The reply to `info locals` and the like.
    Variables(Variables),
    /// The reply to `backtrace`.
    Backtrace(Backtrace),
    /// The reply to `info registers`.
    Registers {
        /// Serialised as a map from name to value.
        #[serde(serialize_with = "by_name")]
        registers: Vec<RegisterRow>,
    },
    /// An explanation or a verdict, in lines and tables.
    Report(Report),
    /// The reply to `lockstep`.
    Lockstep(Box<crate::Lockstep>),
    /// The reply to `history`.
    History(History),
    /// The user asked to leave.
    Quit {},
}

impl Reply {
    /// Words that are no data.
    pub fn message(text: impl Into<String>) -> Self {
        Self::Message { message: text.into() }
    }

    /// The verdict that is its first line, if it is a prover's.
    pub fn verdict(&self) -> Option<&strata_base::Verdict> {
        match self {
            Self::Report(report) => report.verdict.as_ref(),
            _ => None,
        }
    }

    /// Whether its text is in columns, which wrapping would spoil.
    pub fn has_columns(&self) -> bool {
        match self {
            Self::Report(report) => report.verdict.is_none(),
            Self::Registers { .. }
            | Self::Listed(_)
            | Self::Described(_)
            | Self::Lockstep(_)
            | Self::Moved(_) => true,
            _ => false,
        }
    }

    /// False if a proof failed or two sides differ.
    pub fn is_ok(&self) -> bool {
        use crate::Agreement::{Diverged, Failed};
        match self {
            Self::Report(report) => !report.failed,
            Self::Lockstep(lockstep) => !matches!(lockstep.outcome, Diverged | Failed),
            _ => true,
        }
    }
}

impl From<Report> for Reply {
    fn from(report: Report) -> Self {
        Self::Report(report)
    }
}

impl From<Confirmation> for Reply {
    fn from(confirmation: Confirmation) -> Self {
        Self::Confirmed(Box::new(confirmation))
    }
}

impl From<Listing> for Reply {
    fn from(listing: Listing) -> Self {
        Self::Listed(Box::new(listing))
    }
}

impl From<Fact> for Reply {
    fn from(fact: Fact) -> Self {
        Self::Described(Box::new(fact))
    }
}

impl From<Stop> for Reply {
    fn from(stop: Stop) -> Self {
        Self::Moved(Box::new(stop))
    }
}

impl fmt::Display for Reply {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Message { message } => f.write_str(message),
            Self::Confirmed(confirmation) => confirmation.fmt(f),
            Self::Listed(listing) => listing.report().fmt(f),
            Self::Described(fact) => fact.report().fmt(f),
            Self::Moved(stop) => stop.fmt(f),
            Self::Value(printed) => printed.fmt(f),
            Self::Variables(variables) => variables.fmt(f),
            Self::Backtrace(backtrace) => backtrace.fmt(f),
            Self::Registers { registers } => {
                let rows = registers
                    .iter()
                    .map(|row| [row.name.clone(), row.value.clone(), row.detail.clone()]);
                Report::default().table(["", "", ""], rows).fmt(f)
            }
            Self::Report(report) => report.fmt(f),
            Self::Lockstep(lockstep) => lockstep.fmt(f),
            Self::History(history) => history.fmt(f),
            Self::Quit {} => Ok(()),
        }
    }
}

/// The keys of two objects in one.
#[derive(Serialize)]
struct Merged<A, B> {
    #[serde(flatten)]
    text: A,
    #[serde(flatten)]
    data: B,
}

fn with_message<S: Serializer>(data: &Confirmation, serializer: S) -> Result<S::Ok, S::Error> {
    Merged { text: BTreeMap::from([("message", data.to_string())]), data }.serialize(serializer)
}

fn with_blocks<S: Serializer>(data: &Listing, serializer: S) -> Result<S::Ok, S::Error> {
    Merged { text: data.report(), data }.serialize(serializer)
}

fn with_title<S: Serializer>(data: &Fact, serializer: S) -> Result<S::Ok, S::Error> {
    Merged { text: data.report(), data }.serialize(serializer)
}

fn by_name<S: Serializer>(rows: &[RegisterRow], serializer: S) -> Result<S::Ok, S::Error> {
    let mut map = serializer.serialize_map(Some(rows.len()))?;
    rows.iter().try_for_each(|row| map.serialize_entry(&row.name, &row.value))?;
    map.end()
}
