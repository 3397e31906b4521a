//! What a command gives back.
//!
//! A reply serialises to the fields of its JSON object, and displays as the plain text that the
//! prompt, batch mode and the GDB server's `monitor` share. Text may hold a guest's control
//! characters: whoever writes it to a terminal escapes them.

mod confirmation;
mod history;
pub mod listing;
mod lockstep;

pub use confirmation::Confirmation;
pub use history::{History, HistoryRow, Sofar};
pub use listing::Listing;
pub use lockstep::{Adopted, Agreement, Difference, Lockstep};

use crate::values::{Backtrace, Printed, Variables};
use crate::view::RegisterRow;
use crate::{Mode, Report, StratumName};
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
            Self::Registers { .. } | Self::Listed(_) | Self::Lockstep(_) | Self::Moved(_) => true,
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

impl From<Stop> for Reply {
    fn from(stop: Stop) -> Self {
        Self::Moved(Box::new(stop))
    }
}

/// Where a session stands, on every axis.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
pub struct Position {
    /// The branch of history; 0 is the original run.
    pub branch: u32,
    /// A stretch of history whose instructions were counted.
    pub segment: u32,
    /// Instructions attempted since the segment began.
    pub tick: u64,
    /// Sail steps taken inside the present instruction.
    pub substep: usize,
    /// In an RWB program, how many events have happened.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub step: Option<u64>,
    /// In the RTL stratum, the clock edges since reset.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cycle: Option<u64>,
    /// The hart that is shown, which is the one that runs next unless `thread` has chosen another.
    pub hart: u32,
    /// Its number as a thread, unless it is the first and the only one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub thread: Option<u32>,
    /// The present instruction's address.
    #[serde(serialize_with = "hex")]
    pub pc: u64,
    /// What a step means here.
    pub stratum: StratumName,
    /// What computes values here.
    pub mode: Mode,
    /// The symbol at the pc, with its offset; in Sail, the Sail function.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub function: Option<String>,
    /// The Sail file in the Sail stratum, else the source file where it is known.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub file: Option<String>,
    /// The line of that file, from 1.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub line: Option<u32>,
}

impl Position {
    /// Such as `tick 7`, or four Sail steps later, `tick 7.4`.
    pub fn moment(&self) -> String {
        let step = self.step.map(|step| format!("step {step}, ")).unwrap_or_default();
        match self.substep {
            _ if let Some(cycle) = self.cycle => format!("tick {}, cycle {cycle}", self.tick),
            0 => format!("{step}tick {}", self.tick),
            substep => format!("{step}tick {}.{substep}", self.tick),
        }
    }
}

/// A position, and why the session is there.
#[derive(Clone, Debug, Serialize)]
pub struct Stop {
    /// Where.
    #[serde(flatten)]
    pub position: Position,
    /// Why.
    #[serde(flatten)]
    pub reason: StopReason,
    /// The source line, instruction or Sail line that runs next.
    pub text: String,
    /// Displayed expressions, a returned value, warnings, a chain of origins.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub notes: Vec<String>,
    /// Which of the notes are displayed expressions.
    #[serde(skip)]
    pub displayed: std::ops::Range<usize>,
}

/// Why a move ended.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[serde(tag = "reason", rename_all = "kebab-case")]
pub enum StopReason {
    /// It went as far as was asked.
    Arrived,
    /// A breakpoint was hit.
    Breakpoint {
        /// Its number.
        id: u32,
    },
    /// A watchpoint was hit.
    Watchpoint {
        /// Its number.
        id: u32,
        /// What it watches.
        expression: String,
        /// The value before the move's last instruction.
        old: String,
        /// The value now.
        new: String,
    },
    /// A watched variable is gone, and so its watchpoint has been deleted.
    WatchpointEnded {
        /// Its number.
        id: u32,
        /// What it watched.
        expression: String,
    },
    /// A catchpoint was hit.
    Catchpoint {
        /// Its number.
        id: u32,
        /// What is about to happen, or has.
        description: String,
    },
    /// One of the stops that the client requested by address or number.
    Requested {
        /// Which.
        #[serde(skip)]
        stop: strata_machine::Stop,
    },
    /// There is nothing earlier.
    StartOfHistory,
    /// A recording holds nothing later.
    EndOfHistory,
    /// The program exited.
    Exited {
        /// Its exit status.
        status: i32,
    },
    /// The function that the session called has returned.
    Returned {
        /// Its result, as `strata run` prints it.
        result: String,
    },
    /// The program is about to take a signal: a fatal one, or one that `handle` says to stop for.
    Signal {
        /// The signal's number.
        signal: i32,
        /// Its name and cause.
        description: String,
    },
    /// The machine cannot go on, for example at a device that is not modelled.
    Stuck {
        /// What is in the way.
        description: String,
    },
    /// A branch on a symbolic value can go both ways, and the session took one.
    Forked,
    /// The user interrupted.
    Interrupted,
}

impl fmt::Display for StopReason {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Arrived => Ok(()),
            Self::Breakpoint { id } => write!(f, "breakpoint {id}"),
            Self::Watchpoint { id, expression, old, new } if old == new => {
                write!(f, "watchpoint {id}: {expression} is {new}")
            }
            Self::Watchpoint { id, expression, old, new } => {
                write!(f, "watchpoint {id}: {expression} was {old}, is {new}")
            }
            Self::WatchpointEnded { id, expression } => {
                write!(
                    f,
                    "watchpoint {id} is deleted: {expression} does not exist outside its call"
                )
            }
            Self::Catchpoint { id, description } => write!(f, "catchpoint {id}: {description}"),
            Self::Requested { .. } => f.write_str("the client's own stop"),
            Self::StartOfHistory => f.write_str("start of history"),
            Self::EndOfHistory => f.write_str("end of history"),
            Self::Exited { status } => write!(f, "exited with status {status}"),
            Self::Returned { result } if result.is_empty() => f.write_str("returned"),
            Self::Returned { result } => write!(f, "returned {result}"),
            Self::Signal { description, .. } | Self::Stuck { description } => {
                f.write_str(description)
            }
            Self::Forked => f.write_str("the path forked; `paths` lists both sides"),
            Self::Interrupted => f.write_str("interrupted"),
        }
    }
}

impl fmt::Display for Position {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.branch != 0 {
            write!(f, "branch {}, ", self.branch)?;
        }
        if self.segment != 0 {
            write!(f, "segment {}, ", self.segment)?;
        }
        if let Some(thread) = self.thread {
            write!(f, "thread {thread}, ")?;
        }
        write!(f, "{} [{}] {:#x}", self.moment(), self.stratum, self.pc)?;
        if let Some(function) = &self.function {
            write!(f, " in {function}")?;
        }
        match (&self.file, self.line) {
            (Some(file), Some(line)) => write!(f, " at {file}:{line}"),
            _ => Ok(()),
        }
    }
}

impl fmt::Display for Stop {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", self.position)?;
        if self.reason != StopReason::Arrived {
            write!(f, ": {}", self.reason)?;
        }
        self.text.lines().try_for_each(|line| write!(f, "\n    {line}"))?;
        self.notes.iter().try_for_each(|note| write!(f, "\n{note}"))
    }
}

impl fmt::Display for Reply {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Message { message } => f.write_str(message),
            Self::Confirmed(confirmation) => confirmation.fmt(f),
            Self::Listed(listing) => listing.report().fmt(f),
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

fn hex<S: Serializer>(value: &u64, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_str(&format_args!("{value:#x}"))
}

fn by_name<S: Serializer>(rows: &[RegisterRow], serializer: S) -> Result<S::Ok, S::Error> {
    let mut map = serializer.serialize_map(Some(rows.len()))?;
    rows.iter().try_for_each(|row| map.serialize_entry(&row.name, &row.value))?;
    map.end()
}
