//! The tokens of all three languages.

use logos::Logos;
use std::ops::Range;
use strata_base::{Cursor, Diagnostic, Source};

/// The largest program, in bytes.
const LARGEST_SOURCE: usize = 1 << 20;
const DEEPEST: usize = 200;

#[derive(Logos, Clone, Copy, Debug, PartialEq, Eq)]
#[logos(skip r"[^\S\n]+")]
#[logos(skip(r"#[^\n]*", allow_greedy = true))]
pub(crate) enum Kind {
    #[regex(r"[A-Za-z_][A-Za-z0-9_]*")]
    Name,
    /// Anything that starts with a digit, so that a bad number is reported whole.
    #[regex(r"[0-9][A-Za-z0-9_]*")]
    Number,
    #[regex(r#""[^"\n]*""#)]
    Text,
    #[regex(r"->|\.\.|<<|>>|<=|>=|==|!=|&&|\|\||[-+*/%&|^~!?:<>(){}\[\].,=]")]
    Punctuation,
    #[token("\n")]
    LineEnd,
    #[regex(r"//[^\n]*", allow_greedy = true)]
    SlashComment,
}

pub(crate) type Tokens<'a> = Cursor<'a, Kind>;
pub(crate) type Parsed<T> = Result<T, Diagnostic>;

/// The tokens of a file, without those of the kinds that its language ignores.
pub(crate) fn tokens<'a>(source: &'a Source, ignored: &[Kind]) -> Parsed<Tokens<'a>> {
    if source.text().len() > LARGEST_SOURCE {
        let message = format!("{} is over the limit of 1 MiB for a program", source.name());
        return Err(Diagnostic::unplaced(message));
    }
    let lexed = Kind::lexer(source.text()).spanned();
    let kept = lexed.filter(|(kind, _)| !kind.is_ok_and(|kind| ignored.contains(&kind)));
    Cursor::new(source, source.text(), kept, DEEPEST)
}

/// A name, and where it is written.
#[derive(Clone, Debug)]
pub struct Name {
    pub text: String,
    pub at: Range<usize>,
}

impl std::fmt::Display for Name {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        out.write_str(&self.text)
    }
}

pub(crate) fn name(tokens: &mut Tokens, reserved: &[&str]) -> Parsed<Name> {
    if reserved.contains(&tokens.peek().text) {
        return Err(tokens.expected("a name").with_help("that word is reserved"));
    }
    let token = tokens.expect_kind(Kind::Name, "a name")?;
    Ok(Name { text: token.text.to_owned(), at: token.at() })
}

pub(crate) fn number(tokens: &mut Tokens) -> Parsed<u64> {
    let token = tokens.expect_kind(Kind::Number, "a number")?;
    let value = strata_program::parse_unsigned(token.text).and_then(|wide| wide.try_into().ok());
    value.ok_or_else(|| tokens.error(token.at(), "this is not a number of at most 64 bits"))
}

pub(crate) fn line_of(source: &Source, at: &Range<usize>) -> u32 {
    source.position(at.start).line as u32
}
