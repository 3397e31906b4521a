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
