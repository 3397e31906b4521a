//! Tokens.

use logos::Logos;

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
}
