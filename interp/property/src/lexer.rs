//! Tokens.

use logos::Logos;
use std::ops::Range;
use strata_base::{Diagnostic, Source};

#[derive(Logos, Clone, Copy, Debug, PartialEq, Eq)]
#[logos(skip r"\s+")]
pub(crate) enum Kind {
    #[regex(r"[A-Za-z_][A-Za-z0-9_]*(::[A-Za-z_][A-Za-z0-9_]*)*")]
    Name,
    #[regex(r"\$[A-Za-z0-9_]+")]
    Register,
    /// Anything that starts with a digit, so that a bad number is reported whole.
    #[regex(r"[0-9][A-Za-z0-9_]*")]
    Integer,
    #[regex(
        r"([0-9]+\.[0-9]*|\.[0-9]+)([eE][-+]?[0-9]+)?[fF]?|[0-9]+[eE][-+]?[0-9]+[fF]?",
        priority = 20
    )]
    Float,
    #[regex(r"'([^'\\]|\\[^'][0-9a-fA-F]{0,2}|\\')'")]
    Character,
    #[regex(r"==>|->|<<|>>|<=|>=|==|!=|&&|\|\||[-+*/%&|^~!?:<>()\[\].,@=]")]
    Punctuation,
    End,
}

#[derive(Clone, Debug)]
pub(crate) struct Token<'a> {
    pub kind: Kind,
    pub text: &'a str,
    pub at: Range<usize>,
}

/// The last token is always [`Kind::End`].
pub(crate) fn tokens(source: &Source) -> Result<Vec<Token<'_>>, Diagnostic> {
    let text = source.text();
    let mut tokens = Vec::new();
    for (kind, at) in Kind::lexer(text).spanned() {
        let Ok(kind) = kind else {
            let found =
                text[text.floor_char_boundary(at.start)..].chars().next().unwrap_or_default();
            return Err(source.error(at, format!("unexpected character `{found}`")));
        };
        tokens.push(Token { kind, text: &text[at.clone()], at });
    }
    let end = text.trim_end().len();
    tokens.push(Token { kind: Kind::End, text: "", at: end..end });
    Ok(tokens)
}
