//! Where a move ended, and why.

use crate::Position;
use serde::Serialize;
use std::fmt;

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
