//! Why a session could not open, or a command could not be carried out.

use crate::command::ParseError;
use std::path::PathBuf;
use strata_base::{Diagnostic, OutputError};
use strata_machine::MachineError;
use strata_property::Problem;

/// Its text names the subject, the evidence and what to try.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A file could not be read or written.
    #[error("cannot {action} {}: {cause}", .path.display())]
    File {
        /// `read` or `write`.
        action: &'static str,
        /// Which file.
        path: PathBuf,
        /// What the system said.
        cause: std::io::Error,
    },
    /// The file is none of the kinds that strata opens.
    #[error(
        "{} is not TRIL, an ELF file or a recording; to run it as a raw image, give --load-address",
        .path.display()
    )]
    UnknownFormat {
        /// Which file.
        path: PathBuf,
    },
    /// A recording is damaged or from a later version.
    #[error("cannot open the recording {}: {cause}", .path.display())]
    Recording {
        /// Which file.
        path: PathBuf,
        /// What is wrong with it.
        cause: Box<dyn std::error::Error + Send + Sync>,
    },
    /// A mistake in text, with its place.
    #[error(transparent)]
    Input(#[from] Diagnostic),
    /// A file may not be written, or could not be.
    #[error(transparent)]
    Output(#[from] OutputError),
    /// The line is not a command.
    #[error(transparent)]
    Command(#[from] ParseError),
    /// The machine could not give or take a value.
    #[error(transparent)]
    Machine(#[from] MachineError),
    /// A value cannot be had.
    #[error(transparent)]
    Value(#[from] Problem),
    /// A command in a file failed.
    #[error("{file}:{line}: {cause}")]
    InScript {
        /// The file, of those inside one another, that the user named.
        file: String,
        /// The command's first line.
        line: usize,
        /// Why it failed.
        cause: Box<Error>,
    },
    /// The user interrupted a script.
    #[error("interrupted")]
    Interrupted,
    /// A name or number stands for nothing.
    #[error("there is no {kind} `{name}`{}", .suggestion.iter().map(|near| format!("; did you mean `{near}`?")).collect::<String>())]
    NotFound {
        /// What it should have named.
        kind: &'static str,
        /// What was given.
        name: String,
        /// The nearest name, if one is near.
        suggestion: Option<String>,
    },
    /// The command needs a target.
    #[error("there is no target; `strata attach TARGET` connects to one")]
    NoTarget,
    /// The command makes no sense at this point.
    #[error("{reason}")]
    Refused {
        /// Why, and what to try.
        reason: String,
    },
    /// A loader, the model, the compiler or the prover reported an error of its own.
    #[error(transparent)]
    Part(Box<dyn std::error::Error + Send + Sync>),
}

impl Error {
    pub fn refused(reason: impl Into<String>) -> Self {
        Self::Refused { reason: reason.into() }
    }

    pub fn part(error: impl Into<Box<dyn std::error::Error + Send + Sync>>) -> Self {
        Self::Part(error.into())
    }

    /// Its text without the quoted input or the advice, for where there is room for one line.
    pub fn summary(&self) -> String {
        match self {
            Self::Input(mistake) => mistake.message.clone(),
            other => other.to_string(),
        }
    }

    pub fn not_found<'a>(
        kind: &'static str,
        name: impl ToString,
        known: impl IntoIterator<Item = &'a str>,
    ) -> Self {
        let name = name.to_string();
        let suggestion = strata_program::closest_name(&name, known).map(str::to_owned);
        Self::NotFound { kind, name, suggestion }
    }
}
