//! The token cursor under every recursive-descent parser.

use crate::{Diagnostic, Source};
use std::ops::Range;

/// The most of a token that a message quotes.
const LONGEST_QUOTE: usize = 40;

/// A lexer that fails at one of these has looked for its end in vain.
const OPENERS: [(&str, &str); 4] =
    [("\"", "string"), ("/*", "comment"), ("(*", "comment"), ("$[", "attribute")];

/// The file under a [`Cursor`], which makes errors of its parser's own type.
pub trait Blame {
    type Error;

    fn blame(&self, at: Range<usize>, message: String) -> Self::Error;
}

impl Blame for &Source {
    type Error = Diagnostic;

    fn blame(&self, at: Range<usize>, message: String) -> Diagnostic {
        self.error(at, message)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Token<'a, K> {
    /// `None` at the end of the text, where `text` is empty.
    pub kind: Option<K>,
    pub text: &'a str,
    pub start: usize,
}

impl<K> Token<'_, K> {
    pub fn at(&self) -> Range<usize> {
        self.start..self.start + self.text.len()
    }
}

/// A place among tokens of the kinds `K`. It never moves past the end.
pub struct Cursor<'a, K, B = &'a Source> {
    file: B,
    /// The last marks the end.
    tokens: Vec<Token<'a, K>>,
    next: usize,
    depth: usize,
    deepest: usize,
    ignores_case: bool,
    end_name: &'static str,
}

impl<'a, K: Copy + PartialEq, B: Blame> Cursor<'a, K, B> {
    /// `lexed` is what a lexer made of `text`, such as logos's `spanned()`. Nesting may go `deepest`
    /// levels, which bounds the recursion of the parser and of whatever walks its trees.
    pub fn new<E>(
        file: B,
        text: &'a str,
        lexed: impl IntoIterator<Item = (Result<K, E>, Range<usize>)>,
        deepest: usize,
    ) -> Result<Self, B::Error> {
        let mut tokens = Vec::new();
        for (kind, at) in lexed {
            let Ok(kind) = kind else {
                let start = text.floor_char_boundary(at.start);
                let found = text[start..].chars().next().unwrap_or_default();
                let unclosed = OPENERS.iter().find(|(opener, _)| text[start..].starts_with(opener));
                let message = match unclosed {
                    Some((_, what)) => format!("this {what} is never closed"),
                    None => format!("unexpected character `{}`", found.escape_debug()),
                };
                return Err(file.blame(start..start + found.len_utf8(), message));
            };
            tokens.push(Token { kind: Some(kind), start: at.start, text: &text[at] });
        }
        tokens.push(Token { kind: None, text: "", start: text.trim_end().len() });
        let end_name = "the end of the file";
        Ok(Self { file, tokens, next: 0, depth: 0, deepest, ignores_case: false, end_name })
    }

    /// Makes [`Self::at`], and so `eat` and `expect`, take either case of an ASCII letter.
    pub fn ignoring_case(self) -> Self {
        Self { ignores_case: true, ..self }
    }

    /// What messages call the end of the text, if it is not "the end of the file".
    pub fn ending_with(self, end_name: &'static str) -> Self {
        Self { end_name, ..self }
    }

    pub fn peek(&self) -> Token<'a, K> {
        self.tokens[self.next]
    }

    /// The token that comes `ahead` after the next.
    pub fn peek_at(&self, ahead: usize) -> Token<'a, K> {
        self.tokens[(self.next + ahead).min(self.tokens.len() - 1)]
    }

    /// The tokens that have not been taken, with the end.
    pub fn rest(&self) -> &[Token<'a, K>] {
        &self.tokens[self.next..]
    }

    pub fn is_done(&self) -> bool {
        self.peek().kind.is_none()
    }

    pub fn advance(&mut self) -> Token<'a, K> {
        let token = self.peek();
        self.next += usize::from(token.kind.is_some());
        token
    }

    /// Takes `count` tokens that have been looked at.
    pub fn skip(&mut self, count: usize) {
        self.next = (self.next + count).min(self.tokens.len() - 1);
    }

    pub fn at(&self, text: &str) -> bool {
        let next = self.peek().text;
        next == text || (self.ignores_case && next.eq_ignore_ascii_case(text))
    }

    pub fn at_kind(&self, kind: K) -> bool {
        self.peek().kind == Some(kind)
    }

    /// Takes the next token if it is spelt `text`.
    pub fn eat(&mut self, text: &str) -> bool {
        self.at(text) && self.advance().kind.is_some()
    }

    pub fn eat_kind(&mut self, kind: K) -> Option<Token<'a, K>> {
        self.at_kind(kind).then(|| self.advance())
    }

    pub fn expect(&mut self, text: &str) -> Result<(), B::Error> {
        if self.eat(text) { Ok(()) } else { Err(self.expected(&format!("`{text}`"))) }
    }

    /// `what` names the kind for a reader, as in "a number".
    pub fn expect_kind(&mut self, kind: K, what: &str) -> Result<Token<'a, K>, B::Error> {
        self.eat_kind(kind).ok_or_else(|| self.expected(what))
    }

    /// "expected WHAT, found ...", at the next token.
    pub fn expected(&self, what: &str) -> B::Error {
        let token = self.peek();
        let quoted = &token.text[..token.text.floor_char_boundary(LONGEST_QUOTE)];
        let found = match quoted {
            "" => self.end_name.to_owned(),
            "\n" => "the end of the line".to_owned(),
            _ => format!("`{quoted}`"),
        };
        self.error(token.at(), format!("expected {what}, found {found}"))
    }

    pub fn error(&self, at: Range<usize>, message: impl Into<String>) -> B::Error {
        self.file.blame(at, message.into())
    }

    /// From the byte `start` to the end of the last token taken.
    pub fn since(&self, start: usize) -> Range<usize> {
        start..self.tokens[..self.next].last().map_or(start, |last| last.at().end.max(start))
    }

    /// Counts one more link of a chain, until the enclosing [`Parse::nested`] returns.
    pub fn deepen(&mut self) -> Result<(), B::Error> {
        self.depth += 1;
        if self.depth > self.deepest {
            let message = format!("this is nested more than {} levels deep", self.deepest);
            return Err(self.error(self.peek().at(), message));
        }
        Ok(())
    }
}

/// A parser that holds a [`Cursor`], and so gets the steps that call back into it.
pub trait Parse<'a, K: Copy + PartialEq, B: Blame = &'a Source>: Sized {
    fn cursor(&mut self) -> &mut Cursor<'a, K, B>;

    /// Runs `parse` one level deeper.
    fn nested<T>(
        &mut self,
        parse: impl FnOnce(&mut Self) -> Result<T, B::Error>,
    ) -> Result<T, B::Error> {
        let depth = self.cursor().depth;
        let parsed = self.cursor().deepen().and_then(|()| parse(self));
        self.cursor().depth = depth;
        parsed
    }

    /// One or more items, with `separator` between them.
    fn separated<T>(
        &mut self,
        separator: &str,
        mut item: impl FnMut(&mut Self) -> Result<T, B::Error>,
    ) -> Result<Vec<T>, B::Error> {
        let mut items = vec![item(self)?];
        while self.cursor().eat(separator) {
            items.push(item(self)?);
        }
        Ok(items)
    }

    /// Any number of items with commas between them, perhaps a last comma, and then `close`.
    fn list<T>(
        &mut self,
        close: &str,
        mut item: impl FnMut(&mut Self) -> Result<T, B::Error>,
    ) -> Result<Vec<T>, B::Error> {
        let mut items = Vec::new();
        while !self.cursor().eat(close) {
            items.push(item(self)?);
            if !self.cursor().eat(",") && !self.cursor().at(close) {
                return Err(self.cursor().expected(&format!("`,` or `{close}`")));
            }
        }
        Ok(items)
    }
}

impl<'a, K: Copy + PartialEq, B: Blame> Parse<'a, K, B> for Cursor<'a, K, B> {
    fn cursor(&mut self) -> &mut Self {
        self
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each character is a token, and the grammar is lists of `x` in brackets.
    fn leaves(text: &str) -> Result<usize, String> {
        fn tree(cursor: &mut Cursor<()>) -> Result<usize, Diagnostic> {
            if cursor.eat("x") {
                return Ok(1);
            }
            cursor.expect("[")?;
            Ok(cursor.nested(|cursor| cursor.list("]", tree))?.into_iter().sum())
        }
        let source = Source::new("f", text);
        let kind = |letter: char| if letter.is_ascii() { Ok(()) } else { Err(()) };
        let lexed = text.char_indices().map(|(at, letter)| (kind(letter), at..at + 1));
        let parsed = Cursor::new(&source, text, lexed, 2).and_then(|mut cursor| tree(&mut cursor));
        parsed.map_err(|error| format!("{}: {}", error.location().unwrap().1.column, error.message))
    }

    #[test]
    fn depth_is_given_back_after_each_list() {
        assert_eq!(leaves("[[x,x],[],[x,]]"), Ok(3));
    }

    #[test]
    fn mistakes_have_their_places() {
        assert_eq!(leaves("[[[x]]]").unwrap_err(), "4: this is nested more than 2 levels deep");
        assert_eq!(leaves("[xx]").unwrap_err(), "3: expected `,` or `]`, found `x`");
        assert_eq!(leaves("[x,").unwrap_err(), "4: expected `[`, found the end of the file");
        assert_eq!(leaves("[é").unwrap_err(), "2: unexpected character `é`");
    }
}
