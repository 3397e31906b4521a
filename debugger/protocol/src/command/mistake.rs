//! What can be wrong with a command's arguments.

use super::ParseError;

/// The most units that one `x` shows.
pub(super) const MAX_EXAMINED: usize = 65_536;
/// The most breakpoints that one range, such as `2-5`, names.
pub(super) const MAX_RANGE: usize = 10_000;

/// [`ParseError::Usage`] adds how the command is spelt.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Mistake {
    #[error("{0} is missing")]
    Missing(&'static str),
    #[error("unexpected `{0}`")]
    Unexpected(String),
    #[error("expected one of {}", .0.join(", "))]
    NoChoice(Vec<&'static str>),
    #[error("`{0}` is not a whole number in range")]
    Number(String),
    #[error("`{0}` is not a rising range of at most {MAX_RANGE}")]
    Range(String),
    #[error("`{0}` is not a size such as 4096, 256M or 1G")]
    Size(String),
    #[error("{0} units are more than the limit of {MAX_EXAMINED}")]
    TooManyUnits(usize),
    #[error("`{0}` is not a format: use x, z, d, u, o, t, c, a, f, s, r or i")]
    Format(char),
    #[error("`/{0}` is not one format letter")]
    SeveralFormats(String),
    #[error("`{0}` is neither r, for the bits, nor s, for the source")]
    DisassemblyOption(char),
    #[error("the format must stand in double quotes")]
    UnquotedFormat,
    #[error(
        "`goto` would not take `{0}` for a name: begin with a letter, and avoid start, begin and end"
    )]
    BookmarkName(String),
    #[error("a command's name is one word of letters, digits, `-` and `_`")]
    CommandName,
    #[error("functions are skipped by name, and not by file")]
    SkippedFile,
    /// In a choice among words, or in a command that this one applies.
    #[error(transparent)]
    Inner(#[from] Box<ParseError>),
}
