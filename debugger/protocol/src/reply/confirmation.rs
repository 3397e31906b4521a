//! What a command that changes something has done.

use crate::Mode;
use crate::command::Setting;
use crate::values::Variable;
use crate::view::BreakpointRow;
use serde::Serialize;
use std::fmt;
use std::sync::Arc;
use strata_base::counted;

/// In JSON its text is `message`, and its fields are further keys.
#[derive(Clone, Debug, Serialize)]
#[serde(untagged)]
pub enum Confirmation {
    /// A breakpoint, a watchpoint or a catchpoint was set or changed.
    BreakpointSet {
        breakpoint: BreakpointRow,
    },
    BreakpointsDeleted {
        count: usize,
    },
    BreakpointsEnabled {
        count: usize,
        enabled: bool,
    },
    BreakpointsSaved {
        count: usize,
        path: String,
    },
    HitsIgnored {
        id: u32,
        count: u64,
    },
    BookmarkAdded {
        bookmark: String,
        tick: u64,
    },
    BookmarkDeleted {
        bookmark: String,
    },
    Assigned {
        variable: Variable,
        /// Such as that a branch began.
        #[serde(skip_serializing_if = "Option::is_none")]
        remark: Option<String>,
    },
    /// With how many are left.
    Undisplayed {
        displays: usize,
    },
    /// What the source pane now shows.
    Opened {
        file: Arc<str>,
        line: u32,
    },
    RulesRead {
        count: usize,
        path: String,
    },
    SourceFolder {
        folder: String,
    },
    /// The patterns of the functions that `step` passes over.
    Skipping {
        patterns: Vec<String>,
    },
    SymbolsAdded {
        count: usize,
        path: String,
    },
    SymbolFilesRemoved {
        count: usize,
    },
    /// At a board's console.
    Typed {
        bytes: usize,
    },
    Mode {
        mode: Mode,
    },
    /// `is_capped` if the host cannot spare the budget that was asked for.
    Set {
        #[serde(skip)]
        setting: Setting,
        #[serde(skip)]
        is_capped: bool,
    },
    /// `contents` says what the recording holds, a line for each kind of thing.
    Saved {
        ticks: u64,
        path: String,
        bytes: u64,
        contents: Vec<String>,
    },
    /// A place holds a symbol.
    Symbolized {
        place: String,
        symbol: String,
    },
    /// The bytes at a place are symbols. With no place, they are standard input.
    BufferSymbolized {
        place: Option<String>,
        symbol: String,
        bytes: u64,
    },
    Assumed {
        condition: String,
    },
}

impl fmt::Display for Confirmation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::BreakpointSet { breakpoint } => breakpoint.fmt(f),
            Self::BreakpointsDeleted { count } => {
                write!(f, "deleted {}", counted(*count, "breakpoint"))
            }
            Self::BreakpointsEnabled { count, enabled } => {
                let done = if *enabled { "enabled" } else { "disabled" };
                write!(f, "{done} {}", counted(*count, "breakpoint"))
            }
            Self::BreakpointsSaved { count, path } => {
                write!(f, "saved {} to {path}", counted(*count, "breakpoint"))
            }
            Self::HitsIgnored { id, count } => {
                write!(f, "breakpoint {id} passes over its next {count} hits")
            }
            Self::BookmarkAdded { bookmark, tick } => {
                write!(f, "bookmark {bookmark} is tick {tick}")
            }
            Self::BookmarkDeleted { bookmark } => write!(f, "deleted bookmark {bookmark}"),
            Self::Assigned { variable, remark } => {
                variable.fmt(f)?;
                remark.iter().try_for_each(|remark| write!(f, "\n{remark}"))
            }
            Self::Undisplayed { displays } => write!(f, "{displays} still displayed"),
            Self::Opened { file, line } => write!(f, "{file}:{line}"),
            Self::RulesRead { count, path } => {
                write!(f, "read {} from {path}", counted(*count, "rule"))
            }
            Self::SourceFolder { folder } => write!(f, "sources are also looked for in {folder}"),
            Self::Skipping { patterns } if patterns.is_empty() => {
                f.write_str("no function is skipped")
            }
            Self::Skipping { patterns } => write!(f, "`step` passes over {}", patterns.join(", ")),
            Self::SymbolsAdded { count, path } => write!(f, "read {count} symbols from {path}"),
            Self::SymbolFilesRemoved { count } => write!(f, "symbol files removed: {count}"),
            Self::Typed { .. } => {
                write!(f, "typed; the guest gets it when it runs past the end of history")
            }
            Self::Mode { mode } => write!(f, "the mode is {mode}"),
            Self::Set { setting, is_capped } => {
                let why = if *is_capped { ", which is all that this host can spare" } else { "" };
                write!(f, "{}{why}", meaning(*setting))
            }
            Self::Saved { ticks, path, bytes, contents } => {
                write!(f, "saved {ticks} ticks to {path} ({bytes} bytes)")?;
                contents.iter().try_for_each(|line| write!(f, "\n{line}"))
            }
            Self::Symbolized { place, symbol } => write!(f, "{place} = {symbol}"),
            Self::BufferSymbolized { place, symbol, bytes } => {
                let symbols = format!("{symbol}[0] to {symbol}[{}]", bytes - 1);
                match place {
                    Some(place) => write!(f, "the bytes at {place} are {symbols}"),
                    None => write!(f, "standard input is {symbols}, and then ends"),
                }
            }
            Self::Assumed { condition } => write!(f, "assuming {condition}"),
        }
    }
}

fn meaning(setting: Setting) -> String {
    match setting {
        Setting::Budget(bytes) => format!("checkpoints may hold {bytes} bytes"),
        Setting::BranchWrites(allowed) => {
            format!("a branch {} write host files", if allowed { "may" } else { "may not" })
        }
        Setting::PendingBreakpoints(may_wait) => {
            let fate = if may_wait { "waits for a library" } else { "is refused" };
            format!("a breakpoint that cannot be placed {fate}")
        }
        Setting::Plumbing(shown) => {
            let verb = if shown { "enter" } else { "pass over" };
            format!("Sail steps {verb} fetch, decode and the library")
        }
        Setting::Elements(count) => format!("{count} elements or characters are shown"),
        Setting::Timeout(seconds) => format!("a proof may take {seconds} s"),
    }
}
