//! What can go wrong in loading or running a model. A guest's trap is not among these.

use strata_base::Diagnostic;

#[derive(Clone, Debug, thiserror::Error)]
pub enum ModelError {
    #[error("{}", .0.iter().map(Diagnostic::to_string).collect::<Vec<_>>().join("\n"))]
    Problems(Vec<Diagnostic>),
    #[error("the model failed while starting: {0}")]
    Start(#[from] SailError),
}

impl From<Diagnostic> for ModelError {
    fn from(problem: Diagnostic) -> Self {
        Self::Problems(vec![problem])
    }
}

#[derive(Clone, Debug, thiserror::Error)]
pub enum SailError {
    /// The host knows why.
    #[error("the instruction was stopped from outside the model")]
    Host,
    /// A failed assertion, a thrown exception, or a mistake in the model.
    #[error("{0}")]
    Failed(Diagnostic),
    /// Sound Sail that cannot be run on these unknown values.
    #[error("{0}")]
    Symbolic(Diagnostic),
}

/// Ends the step at once with [`SailError::Host`]. The host keeps the reason.
#[derive(Clone, Copy, Debug)]
pub struct HostStop;

/// A [`SailError`] before its place is known, or a question that stops an operation.
pub(crate) enum Fault {
    Host,
    Failed(String),
    Symbolic(&'static str),
    /// The operation can go on once it is known whether this holds.
    Undecided(strata_term::Term),
}

impl From<HostStop> for Fault {
    fn from(_: HostStop) -> Self {
        Self::Host
    }
}
