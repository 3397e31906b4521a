//! Where a session stands.

use crate::{Mode, StratumName};
use serde::{Serialize, Serializer};
use std::fmt;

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

pub(crate) fn hex<S: Serializer>(value: &u64, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_str(&format_args!("{value:#x}"))
}
