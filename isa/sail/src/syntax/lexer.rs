//! Tokens. Keywords are identifiers, told apart by the parser.

use std::sync::{LazyLock, Mutex, PoisonError};

use logos::{FilterResult, Lexer, Logos};
use rustc_hash::FxHashSet;
use strata_base::{FileId, Span};

use super::ast::Name;
use crate::error::{Error, Result};

#[derive(Logos, Clone, Copy, Debug, PartialEq, Eq)]
#[logos(skip r"[ \t\r\n\f\u{feff}]+")]
#[logos(skip(r"//[^\n]*", allow_greedy = true))]
pub enum Kind {
    #[regex(r"[a-zA-Z_?][a-zA-Z0-9_?'#]*|~")]
    Identifier,
    #[regex(r"'[a-zA-Z_][a-zA-Z0-9_']*")]
    TypeVariable,
    #[regex(r"[0-9][0-9_]*")]
    Number,
    #[regex(r"0x[0-9a-fA-F_]+|0b[01_]+")]
    Bits,
    #[regex(r#""([^"\\]|\\(.|\n))*""#)]
    String,
    #[regex(r"[!%&*+\-:<=>@^|]+(_[a-zA-Z]+)?|/")]
    Operator,
    #[regex(r"[(){}\[\],;.]|\.\.|\[\||\|\]")]
    Punctuation,
    #[regex(r#"\$\[([^\]"]|"([^"\\]|\\.)*")*\]"#)]
    Attribute,
    #[regex(r"\$[a-zA-Z_]+[^\n]*", allow_greedy = true)]
    Directive,
    /// Only the end of the text: a comment that is closed is skipped.
    #[token("/*", block_comment)]
    End,
}

/// Block comments nest.
fn block_comment(lexer: &mut Lexer<Kind>) -> FilterResult<(), ()> {
    let rest = lexer.remainder().as_bytes();
    let (mut depth, mut at) = (1usize, 0);
    while depth > 0 {
        match rest.get(at..at + 2) {
            Some(b"/*") => (depth, at) = (depth + 1, at + 2),
            Some(b"*/") => (depth, at) = (depth - 1, at + 2),
            Some(_) => at += 1,
            None => return FilterResult::Error(()),
        }
    }
    lexer.bump(at);
    FilterResult::Skip
}

#[derive(Clone, Copy, Debug)]
pub struct Token<'a> {
    pub kind: Kind,
    pub text: &'a str,
    pub span: Span,
}

/// All tokens of `text`, ending with [`Kind::End`].
pub fn tokenize(file: FileId, text: &str) -> Result<Vec<Token<'_>>> {
    let mut tokens = Vec::with_capacity(text.len() / 5);
    for (kind, range) in Kind::lexer(text).spanned() {
        let Ok(kind) = kind else {
            let rest = &text[range.start..];
            let first = rest.chars().next().unwrap_or_default();
            let message = match first {
                '"' => "this string is never closed".to_owned(),
                _ if rest.starts_with("/*") => "this comment is never closed".to_owned(),
                _ if rest.starts_with("$[") => "this attribute is never closed".to_owned(),
                _ => format!("unexpected character {first:?}"),
            };
            let span = Span::new(file, range.start..range.start + first.len_utf8());
            return Err(Error::new(span, message));
        };
        tokens.push(Token { kind, text: &text[range.clone()], span: Span::new(file, range) });
    }
    let end = text.trim_end().len();
    tokens.push(Token { kind: Kind::End, text: "", span: Span::new(file, end..end) });
    Ok(tokens)
}

/// Names live as long as the process; each distinct one is stored once.
pub fn intern(text: &str) -> Name {
    static NAMES: LazyLock<Mutex<FxHashSet<Name>>> = LazyLock::new(Mutex::default);
    let mut names = NAMES.lock().unwrap_or_else(PoisonError::into_inner);
    if let Some(name) = names.get(text) {
        return name;
    }
    let name: Name = Box::leak(text.into());
    names.insert(name);
    name
}
