//! Why a question about weak memory has no answer.

use strata_base::{Diagnostic, Interruption};

#[derive(Debug, thiserror::Error)]
pub enum WeakError {
    #[error(transparent)]
    Input(#[from] Diagnostic),
    #[error(transparent)]
    Interrupted(#[from] Interruption),
    #[error("{what} is over the limit of {limit}")]
    TooLarge { what: &'static str, limit: usize },
    #[error("cannot start threads: {0}")]
    Threads(#[from] rayon::ThreadPoolBuildError),
}

impl WeakError {
    /// Whether the input is sound, and the answer is just not known.
    pub fn is_unknown(&self) -> bool {
        matches!(self, Self::Interrupted(_) | Self::TooLarge { .. })
    }

    /// The message, with the test's file unless it points into that file already.
    pub fn naming(&self, file: &str) -> String {
        let message = self.to_string();
        if message.contains(file) { message } else { format!("{file}: {message}") }
    }
}

pub(crate) fn unplaced(error: impl ToString) -> WeakError {
    Diagnostic::unplaced(error.to_string()).into()
}

/// Why a hart cannot go on.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub(crate) enum Stuck {
    #[error("`{instruction}` cannot run here: {reason}")]
    NoSummary { instruction: String, reason: String },
    #[error("`{0}` uses a vector register")]
    UsesVectors(String),
    #[error("`{0}` makes several accesses")]
    SeveralAccesses(String),
    #[error("the model leaves the result of `{0}` open")]
    OpenResult(String),
    #[error("the instruction is cut short")]
    CutShort,
    #[error("the instruction traps")]
    Traps,
    #[error("it makes over {0} shared accesses and fences")]
    TooManyEvents(usize),
    #[error(transparent)]
    Memory(#[from] strata_machine::MemoryError),
}
