//! Tokens.

use logos::Logos;

#[derive(Logos, Clone, Copy, Debug, PartialEq, Eq)]
#[logos(skip r"\s+")]
pub(crate) enum Kind {
    /// As in GDB, any name can be written in single quotes.
    #[regex(r"(::)?[A-Za-z_][A-Za-z0-9_]*(::[A-Za-z_][A-Za-z0-9_]*)*")]
    #[regex(r"'[^'\\][^'\\]+'")]
    Name,
    /// Also a variable of the debugger's, or one of its earlier results, or a core's signal.
    #[regex(r"\$\$?[A-Za-z0-9_]*")]
    #[regex(r"\$rtl(\.[A-Za-z_][A-Za-z0-9_$]*(\[[0-9]+\])*)+")]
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
    #[regex(r#""([^"\\]|\\.)*""#)]
    String,
    #[regex(r"==>|->|<<|>>|<=|>=|==|!=|&&|\|\||[-+*/%&|^~!?:<>()\[\].,@=]")]
    Punctuation,
}
