//! Tokens. Keywords are identifiers, told apart by the parser.

use std::sync::{LazyLock, Mutex, PoisonError};

use logos::{FilterResult, Lexer, Logos};
use rustc_hash::FxHashSet;

use super::ast::Name;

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
    /// Never a token: a comment is skipped, or else is not closed.
    #[token("/*", block_comment)]
    Comment,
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
