//! The one seam through which source reaches a session.
//!
//! DWARF gives one map. The TRIL compiler gives another, and a language above TRIL gives its own,
//! composed with TRIL's.

use std::sync::Arc;
use strata_base::Source;
use strata_program::{Frame, FrameRule, Target, Variable};
use strata_protocol::view::Language;
use strata_protocol::{Error, Report, StratumName};

/// A line of a source file.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SourceLine {
    pub file: Arc<str>,
    pub line: u32,
}

impl SourceLine {
    /// The file as people name it: without its folders.
    pub fn file_name(&self) -> &str {
        self.file.rsplit('/').next().unwrap_or_default()
    }
}

impl std::fmt::Display for SourceLine {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{}:{}", self.file_name(), self.line)
    }
}

/// What a step in the source stratum sees at an address.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Statement {
    /// For TRIL, the line of the tree's root.
    pub place: SourceLine,
    /// Whether a step may end here.
    pub begins: bool,
}

/// Relates one stratum of source to machine code.
pub trait SourceMap: Send + Sync {
    /// The stratum whose source this is.
    fn stratum(&self) -> StratumName;

    fn language(&self) -> Language;

    /// The files whose text the map holds. Any other is read from the host.
    fn sources(&self) -> Vec<Source> {
        Vec::new()
    }

    /// None where the code has no source in this map.
    fn statement_at(&self, pc: u64) -> Option<Statement>;

    /// The line that an instruction came from, which may lie inside its statement.
    fn line_at(&self, pc: u64) -> Option<SourceLine> {
        Some(self.statement_at(pc)?.place)
    }

    /// Where to stop for a function or a label. Empty if the name is not known.
    fn addresses_of_name(&self, name: &str) -> Vec<u64>;

    /// Where to stop for a line, or for the first one after it that has code.
    fn addresses_of_line(&self, file: &str, line: u32) -> Result<Vec<u64>, Error>;

    /// A frame's parameters and locals.
    fn variables(&self, frame: &Frame, target: &mut dyn Target) -> Vec<Variable>;

    /// What a name means in a frame.
    fn variable(&self, frame: &Frame, name: &str, target: &mut dyn Target) -> Option<Variable> {
        self.variables(frame, target).into_iter().find(|variable| variable.name == name)
    }

    /// How to find the caller, if the compiler knows and the file does not say.
    fn frame_rule(&self, _pc: u64) -> Option<FrameRule> {
        None
    }

    /// The compiler's reasons for an instruction, titled with its text.
    fn why(&self, _pc: u64) -> Option<Report> {
        None
    }
}
