//! Why an expression has no value.

use std::fmt;

/// Why a value has no bits.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Missing {
    OptimisedOut,
    /// A pointer was optimised out, although its object is known.
    Synthetic,
    /// Its type is declared, and nowhere defined.
    Incomplete,
    Unreadable(String),
}

impl From<&str> for Missing {
    fn from(cause: &str) -> Self {
        Self::Unreadable(cause.to_owned())
    }
}

/// It has no place in the text: the evaluator adds that.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Problem {
    /// The expression makes sense, and needs bits that cannot be had.
    Missing(Missing),
    /// It asks for what the language or the scope does not allow.
    Invalid(String),
}

impl Problem {
    /// A register or memory cannot be read.
    pub fn unreadable(cause: impl ToString) -> Self {
        Self::Missing(Missing::Unreadable(cause.to_string()))
    }
}

impl fmt::Display for Problem {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(match self {
            Self::Missing(Missing::OptimisedOut | Missing::Synthetic) => {
                "the value was optimised out"
            }
            Self::Missing(Missing::Incomplete) => "the debug information does not define its type",
            Self::Missing(Missing::Unreadable(cause)) | Self::Invalid(cause) => cause,
        })
    }
}

impl std::error::Error for Problem {}

impl From<Missing> for Problem {
    fn from(missing: Missing) -> Self {
        Self::Missing(missing)
    }
}

impl From<String> for Problem {
    fn from(cause: String) -> Self {
        Self::Invalid(cause)
    }
}

impl From<&str> for Problem {
    fn from(cause: &str) -> Self {
        Self::Invalid(cause.to_owned())
    }
}

impl From<Problem> for Missing {
    fn from(problem: Problem) -> Self {
        match problem {
            Problem::Missing(missing) => missing,
            Problem::Invalid(cause) => Self::Unreadable(cause),
        }
    }
}
