//! The answers that are lists, and their layout as text.

use crate::Report;
use crate::position::hex;
use crate::values::FrameRow;
use crate::view::{BreakpointRow, PathRow};
use serde::Serialize;
use std::fmt;

/// In JSON its text is `title` and `blocks`, and its fields are further keys.
#[derive(Clone, Debug, Serialize)]
#[serde(untagged)]
pub enum Listing {
    Breakpoints {
        breakpoints: Vec<BreakpointRow>,
    },
    /// Those that one `rbreak` has set.
    NewBreakpoints {
        breakpoints: Vec<BreakpointRow>,
    },
    Bookmarks {
        bookmarks: Vec<BookmarkRow>,
    },
    Branches {
        branches: Vec<BranchRow>,
    },
    Threads {
        threads: Vec<ThreadRow>,
    },
    /// `info threads` on a target, which says no more of a hart than where it is.
    TargetThreads {
        threads: Vec<TargetThreadRow>,
    },
    Inferiors {
        inferiors: Vec<InferiorRow>,
    },
    Signals {
        signals: Vec<SignalRow>,
    },
    Symbols {
        symbols: Vec<SymbolRow>,
        is_cut: bool,
    },
    Libraries {
        libraries: Vec<String>,
    },
    Paths {
        paths: Vec<PathRow>,
    },
    Source {
        lines: Vec<SourceRow>,
    },
    /// The selected frame, and the text of its line.
    Frame {
        level: usize,
        frame: FrameRow,
        /// The line that `text` is. In TRIL that is the tree's, and the frame has its next node's.
        line: Option<u32>,
        text: Option<String>,
    },
    /// `disassemble`, and the address of the rest if it is cut off.
    Instructions {
        instructions: Vec<CodeRow>,
        #[serde(skip)]
        rest: Option<u64>,
    },
    /// `x`, and why it shows less than was asked for.
    Memory {
        memory: Vec<MemoryRow>,
        #[serde(skip_serializing_if = "Option::is_none")]
        incomplete: Option<String>,
    },
}

#[derive(Clone, Debug, Serialize)]
pub struct BookmarkRow {
    pub name: String,
    pub tick: u64,
    pub branch: u32,
}

#[derive(Clone, Debug, Serialize)]
pub struct BranchRow {
    pub id: u32,
    /// The branch that it left, and the tick at which it did.
    pub fork: Option<(u32, u64)>,
    /// The latest tick that has been run.
    pub end: u64,
    pub current: bool,
}

#[derive(Clone, Debug, Serialize)]
pub struct ThreadRow {
    /// Counted from 1.
    pub id: u32,
    pub current: bool,
    /// None for a hart with no operating system of strata's.
    pub task: Option<Task>,
    #[serde(serialize_with = "hex")]
    pub pc: u64,
    pub function: Option<String>,
    pub file: Option<String>,
    pub line: Option<u32>,
    pub waits_for: Option<String>,
}

/// A thread as Linux knows it.
#[derive(Clone, Debug, Serialize)]
pub struct Task {
    pub pid: u32,
    pub tid: u32,
    pub name: String,
}

#[derive(Clone, Debug, Serialize)]
pub struct TargetThreadRow {
    pub id: u32,
    pub current: bool,
    /// None if the target does not give its pc.
    #[serde(flatten)]
    pub at: Option<NamedAddress>,
    /// Its file and line.
    pub place: Option<String>,
}

#[derive(Clone, Debug, Serialize)]
pub struct InferiorRow {
    pub id: u32,
    pub current: bool,
    pub pid: Option<u32>,
    pub executable: String,
}

#[derive(Clone, Debug, Serialize)]
pub struct SignalRow {
    pub name: String,
    /// None if it stops the run only when it is fatal.
    pub stops: Option<bool>,
    pub passes: bool,
}

#[derive(Clone, Debug, Serialize)]
pub struct SymbolRow {
    #[serde(serialize_with = "hex")]
    pub address: u64,
    pub name: String,
}

#[derive(Clone, Debug, Serialize)]
pub struct SourceRow {
    pub line: u32,
    pub text: String,
    pub current: bool,
}

/// An address, and the symbol that covers it.
#[derive(Clone, Debug, Serialize)]
pub struct NamedAddress {
    #[serde(serialize_with = "hex")]
    pub address: u64,
    /// Such as `main+12`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub symbol: Option<String>,
}

#[derive(Clone, Debug, Serialize)]
pub struct CodeRow {
    #[serde(flatten)]
    pub at: NamedAddress,
    pub text: String,
    /// Whether the pc is here.
    pub current: bool,
    /// Its bits in hex, if they were asked for.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub encoding: Option<String>,
    /// The place and the text of a source line that begins here, if that was asked for.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub source: Option<(String, String)>,
}

#[derive(Clone, Debug, Serialize)]
#[serde(untagged)]
pub enum MemoryRow {
    Values {
        #[serde(flatten)]
        at: NamedAddress,
        values: Vec<String>,
    },
    Instruction(CodeRow),
}

impl fmt::Display for NamedAddress {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:#x}", self.address)?;
        self.symbol.iter().try_for_each(|symbol| write!(f, " <{symbol}>"))
    }
}

impl fmt::Display for CodeRow {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}:  {}", arrow(self.current), self.at, self.text)?;
        self.encoding.iter().try_for_each(|bits| write!(f, "  # {bits}"))
    }
}

impl CodeRow {
    fn lines(&self) -> impl Iterator<Item = String> + use<> {
        let source = self.source.as_ref().map(|(place, text)| format!("{place}  {text}"));
        source.into_iter().chain([self.to_string()])
    }
}

impl ThreadRow {
    fn cells(&self) -> [String; 4] {
        let named = |Task { pid, tid, name }: &Task| format!("{pid}.{tid} \"{name}\"");
        let mut frame = self.function.clone().unwrap_or(format!("{:#x}", self.pc));
        frame.extend(
            self.file.as_ref().zip(self.line).map(|(file, line)| format!(" at {file}:{line}")),
        );
        [
            starred(self.id, self.current),
            self.task.as_ref().map_or(format!("hart {}", self.id - 1), named),
            frame,
            self.waits_for.clone().unwrap_or_default(),
        ]
    }
}

fn arrow(is_current: bool) -> &'static str {
    if is_current { "=>" } else { "  " }
}

fn starred(id: impl fmt::Display, is_current: bool) -> String {
    format!("{} {id}", if is_current { '*' } else { ' ' })
}

fn yes_or_no(holds: bool) -> String {
    if holds { "yes" } else { "no" }.to_owned()
}

impl Listing {
    pub(super) fn report(&self) -> Report {
        let report = Report::default();
        match self {
            Self::Breakpoints { breakpoints } => breakpoint_table(breakpoints),
            Self::NewBreakpoints { breakpoints } => {
                report.lines(breakpoints.iter().map(BreakpointRow::to_string))
            }
            Self::Bookmarks { bookmarks } if bookmarks.is_empty() => {
                Report::titled("there are no bookmarks")
            }
            Self::Bookmarks { bookmarks } => {
                let cells = |row: &BookmarkRow| {
                    [row.name.clone(), row.tick.to_string(), row.branch.to_string()]
                };
                report.table(["Bookmark", "Tick", "Branch"], bookmarks.iter().map(cells))
            }
            Self::Branches { branches } => {
                let cells = |row: &BranchRow| {
                    let fork = row.fork.map(|(from, tick)| format!("branch {from} at tick {tick}"));
                    let from = fork.unwrap_or("the start".to_owned());
                    [starred(row.id, row.current), from, format!("tick {}", row.end)]
                };
                report.table(["Branch", "From", "Run to"], branches.iter().map(cells))
            }
            Self::Threads { threads } => report.table(
                ["Id", "Target id", "Frame", "Waits for"],
                threads.iter().map(ThreadRow::cells),
            ),
            Self::TargetThreads { threads } => {
                let cells = |row: &TargetThreadRow| {
                    let mut frame =
                        row.at.as_ref().map_or("unavailable".into(), |at| at.to_string());
                    frame.extend(row.place.as_ref().map(|place| format!(" at {place}")));
                    [starred(row.id, row.current), frame]
                };
                report.table(["Id", "Frame"], threads.iter().map(cells))
            }
            Self::Inferiors { inferiors } => {
                let cells = |row: &InferiorRow| {
                    let process = row.pid.map(|pid| format!("process {pid}")).unwrap_or_default();
                    [starred(row.id, row.current), process, row.executable.clone()]
                };
                report.table(["Num", "Description", "Executable"], inferiors.iter().map(cells))
            }
            Self::Signals { signals } => {
                let cells = |row: &SignalRow| {
                    let stops = row.stops.map_or("if fatal".to_owned(), yes_or_no);
                    [row.name.clone(), stops, yes_or_no(row.passes)]
                };
                report.table(["Signal", "Stops", "Reaches the program"], signals.iter().map(cells))
            }
            Self::Symbols { symbols, is_cut } => {
                let cells = |row: &SymbolRow| [format!("{:#x}", row.address), row.name.clone()];
                let more = is_cut.then_some("more follow; add a part of the name to list fewer");
                report.table(["Address", "Name"], symbols.iter().map(cells)).lines(more)
            }
            Self::Libraries { libraries } if libraries.is_empty() => {
                Report::titled("no shared libraries are loaded")
            }
            Self::Libraries { libraries } => report.lines(libraries),
            Self::Paths { paths } => {
                let cells = |row: &PathRow| {
                    [starred(row.id, row.current), row.state.clone(), row.condition.clone()]
                };
                report.table(["Path", "State", "Condition"], paths.iter().map(cells))
            }
            Self::Source { lines } => report.lines(
                lines.iter().map(|it| format!("{} {:<5}{}", arrow(it.current), it.line, it.text)),
            ),
            Self::Frame { level, frame, line, text } => {
                let line = line.zip(text.as_ref());
                Report::titled(frame.numbered(*level))
                    .lines(line.map(|(line, text)| format!("{line}\t{text}")))
            }
            Self::Instructions { instructions, rest } => report
                .lines(instructions.iter().flat_map(CodeRow::lines))
                .lines(rest.map(|rest| format!("cut off; the rest starts at {rest:#x}"))),
            Self::Memory { memory, incomplete } => {
                let add = |report: Report, row: &MemoryRow| match row {
                    MemoryRow::Values { at, values } => {
                        report.line(format!("{at}:  {}", values.join("  ")))
                    }
                    MemoryRow::Instruction(row) => report.lines(row.lines()),
                };
                memory.iter().fold(report, add).lines(incomplete)
            }
        }
    }
}

fn breakpoint_table(rows: &[BreakpointRow]) -> Report {
    if rows.is_empty() {
        return Report::titled("there are no breakpoints or watchpoints");
    }
    let cells = |row: &BreakpointRow| {
        let (id, kind, hits) = (row.id.to_string(), row.kind.to_owned(), row.hits.to_string());
        [id, kind, yes_or_no(row.enabled), hits, row.subject()]
    };
    let remarks = |BreakpointRow { id, ignored, commands, .. }: &BreakpointRow| {
        let lines: Vec<_> = commands.iter().flat_map(|command| command.lines()).collect();
        [
            (*ignored > 0).then(|| format!("{id} passes over its next {ignored} hits")),
            (!lines.is_empty()).then(|| format!("{id} runs: {}", lines.join("; "))),
        ]
    };
    Report::default()
        .table(["Number", "Kind", "Enabled", "Hits", "What"], rows.iter().map(cells))
        .lines(rows.iter().flat_map(remarks).flatten())
}
