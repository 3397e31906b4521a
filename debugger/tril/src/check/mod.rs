//! What validation, equivalence and synthesis share: inputs, ways to run each side, and the answer.

mod finding;
pub(crate) mod paths;

pub use finding::{Finding, Input};

pub(crate) fn refusal(error: impl ToString) -> strata_base::Diagnostic {
    strata_base::Diagnostic::unplaced(error.to_string())
}
