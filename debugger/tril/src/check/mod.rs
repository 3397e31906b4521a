//! What validation, equivalence and synthesis share: inputs, ways to run each side, and the answer.

mod finding;
pub(crate) mod paths;

pub use finding::{Finding, Input};

pub(crate) fn refusal(error: impl ToString) -> strata_base::Diagnostic {
    strata_base::Diagnostic::unplaced(error.to_string())
}

/// Such as `1 block` and `2 blocks`.
pub(crate) fn counted(count: usize, noun: &str) -> String {
    let ending = if noun.ends_with("ch") { "es" } else { "s" };
    format!("{count} {noun}{}", if count == 1 { "" } else { ending })
}
