//! The operator fixities and directives that every part of the grammar shares.

use std::ops::Range;

use logos::Logos;
use num_bigint::{BigInt, BigUint};
use rustc_hash::{FxHashMap, FxHashSet};
use strata_base::{Blame, Cursor, FileId, Parse, Span, Token};

use super::ast::{Definition, Ident, Literal, Name};
use super::lexer::{Kind, intern};
use crate::error::{Error, Result};
use crate::limits::{MAX_LITERAL_DIGITS, MAX_NESTING};

#[derive(Clone, Copy, Debug)]
pub struct Fixity {
    pub level: u8,
    pub right: bool,
}

/// What earlier files have declared that changes how later ones are read.
#[derive(Default)]
pub struct Dialect {
    pub(super) fixities: FxHashMap<Name, Fixity>,
    symbols: FxHashSet<String>,
}

/// Parsing stops at each include, so that the included file can add to the [`Dialect`].
pub enum Item {
    Definition(Box<Definition>),
    Include { path: String, library: bool, span: Span },
}

/// Places the cursor's errors in one file of a model.
pub struct InFile(FileId);

impl Blame for InFile {
    type Error = Error;

    fn blame(&self, at: Range<usize>, message: String) -> Error {
        Error::new(Span::new(self.0, at), message)
    }
}

pub struct Parser<'a> {
    pub(super) tokens: Cursor<'a, Kind, InFile>,
    file: FileId,
    /// The conditional directives that are open.
    conditions: Vec<Span>,
    pub(super) file_name: &'a str,
    text: &'a str,
    pub(super) dialect: Dialect,
}

impl<'a> Parse<'a, Kind, InFile> for Parser<'a> {
    fn cursor(&mut self) -> &mut Cursor<'a, Kind, InFile> {
        &mut self.tokens
    }
}

impl<'a> Parser<'a> {
    pub fn new(file: FileId, file_name: &'a str, text: &'a str) -> Result<Self> {
        Ok(Parser {
            tokens: Cursor::new(InFile(file), text, Kind::lexer(text).spanned(), MAX_NESTING)?,
            file,
            conditions: Vec::new(),
            file_name,
            text,
            dialect: Dialect::default(),
        })
    }

    pub fn next_item(&mut self, dialect: &mut Dialect) -> Result<Option<Item>> {
        std::mem::swap(&mut self.dialect, dialect);
        let item = self.item();
        std::mem::swap(&mut self.dialect, dialect);
        item
    }

    fn item(&mut self) -> Result<Option<Item>> {
        loop {
            let item = match self.tokens.peek().kind {
                None => {
                    return match self.conditions.pop() {
                        Some(span) => Err(Error::new(span, "this directive has no `$endif`")),
                        None => Ok(None),
                    };
                }
                Some(Kind::Directive) => self.directive()?,
                _ => self.definition()?.map(|d| Item::Definition(Box::new(d))),
            };
            if item.is_some() {
                return Ok(item);
            }
        }
    }

    fn directive(&mut self) -> Result<Option<Item>> {
        let span = self.here();
        let text = self.tokens.advance().text;
        let (name, argument) = split_directive(text);
        match name {
            "$include" => return include(argument, span).map(Some),
            "$define" => drop(self.dialect.symbols.insert(argument.to_owned())),
            "$ifdef" | "$ifndef" | "$iftarget" => {
                let defined = name != "$iftarget" && self.dialect.symbols.contains(argument);
                self.conditions.push(span);
                if defined == (name == "$ifndef") {
                    self.skip_branch();
                }
            }
            "$else" | "$endif" if self.conditions.is_empty() => {
                return Err(Error::new(span, format!("`{name}` has no `$ifdef` before it")));
            }
            "$else" => self.skip_branch(),
            "$endif" => _ = self.conditions.pop(),
            // The others speak to documentation tools and to the Sail compiler's back ends.
            _ => {}
        }
        Ok(None)
    }

    /// Skips past the matching `$else` or `$endif`.
    fn skip_branch(&mut self) {
        let mut depth = 0;
        while !self.tokens.is_done() {
            let token = self.tokens.advance();
            if token.kind != Some(Kind::Directive) {
                continue;
            }
            match split_directive(token.text).0 {
                "$ifdef" | "$ifndef" | "$iftarget" => depth += 1,
                "$else" if depth == 0 => return,
                "$endif" if depth == 0 => {
                    self.conditions.pop();
                    return;
                }
                "$endif" => depth -= 1,
                _ => {}
            }
        }
    }

    pub(super) fn span_of(&self, token: Token<Kind>) -> Span {
        Span::new(self.file, token.at())
    }

    /// The span of the next token.
    pub(super) fn here(&self) -> Span {
        self.span_of(self.tokens.peek())
    }

    /// From `start` to the end of the last token taken.
    pub(super) fn since(&self, start: Span) -> Span {
        start.to(Span::new(self.file, self.tokens.since(start.range().start)))
    }

    pub(super) fn line_of(&self, span: Span) -> usize {
        self.text[..span.range().start].matches('\n').count() + 1
    }

    /// Whether `text` occurs directly inside the bracket that opens here.
    pub(super) fn inside_brackets(&self, text: &str) -> bool {
        let mut depth = 0;
        for token in self.tokens.rest() {
            match token.text {
                "(" | "[" | "{" | "[|" => depth += 1,
                ")" | "]" | "}" | "|]" => depth -= 1,
                found if depth == 1 && found == text => return true,
                _ => {}
            }
            if depth == 0 {
                break;
            }
        }
        false
    }

    pub(super) fn at_identifier(&self) -> bool {
        self.tokens.at_kind(Kind::Identifier) && !is_keyword(self.tokens.peek().text)
    }

    pub(super) fn identifier(&mut self) -> Result<Ident> {
        let operator =
            self.tokens.at("operator") && self.tokens.peek_at(1).kind == Some(Kind::Operator);
        if operator {
            self.tokens.advance();
        } else if !self.at_identifier() {
            return Err(self.tokens.expected("a name"));
        }
        let token = self.tokens.advance();
        Ok(Ident { name: intern(token.text), span: self.span_of(token) })
    }

    pub(super) fn config_path(&mut self) -> Result<Vec<Name>> {
        let mut path = Vec::new();
        loop {
            if !self.tokens.at_kind(Kind::Identifier) {
                return Err(self.tokens.expected("a configuration key"));
            }
            path.push(intern(self.tokens.advance().text));
            if !self.tokens.eat(".") {
                return Ok(path);
            }
        }
    }

    /// The fixity of the next token, if it is an operator that continues an expression.
    pub(super) fn fixity(&self) -> Option<Fixity> {
        let token = self.tokens.peek();
        if token.kind != Some(Kind::Operator) {
            return None;
        }
        let (level, right) = match token.text {
            "=" | "=>" | "->" | "<->" | ":" => return None,
            text if self.dialect.fixities.contains_key(text) => {
                return self.dialect.fixities.get(text).copied();
            }
            "^" => (8, true),
            "*" | "/" | "%" => (7, false),
            "+" | "-" => (6, false),
            "@" | "::" => (5, true),
            "==" | "!=" | "<" | "<=" | ">" | ">=" => (4, false),
            "&" => (3, true),
            "|" => (2, true),
            _ => (9, false),
        };
        Some(Fixity { level, right })
    }

    pub(super) fn literal(&mut self) -> Result<Option<Literal>> {
        let negative = self.tokens.at("-") && self.tokens.peek_at(1).kind == Some(Kind::Number);
        self.tokens.skip(usize::from(negative));
        let token = self.tokens.peek();
        let literal = match (token.kind, token.text) {
            (Some(Kind::Number), text) => {
                let value = BigInt::from(digits(text, 10, self.span_of(token))?.1);
                Literal::Int(if negative { -value } else { value })
            }
            (Some(Kind::Bits), text) => {
                let bits = if text.starts_with("0x") { 4 } else { 1 };
                let (count, value) = digits(&text[2..], 1 << bits, self.span_of(token))?;
                Literal::Bits { width: count * bits, value }
            }
            (Some(Kind::String), text) => Literal::String(unescape(text, self.here())?),
            (_, "true" | "false") => Literal::Bool(token.text == "true"),
            (_, "bitzero" | "bitone") => {
                Literal::Bits { width: 1, value: (token.text == "bitone").into() }
            }
            _ => return Ok(None),
        };
        self.tokens.advance();
        Ok(Some(literal))
    }

    pub(super) fn number<T: TryFrom<BigInt>>(&mut self) -> Result<T> {
        let span = self.here();
        match self.literal()? {
            Some(Literal::Int(value)) => {
                T::try_from(value).map_err(|_| Error::new(span, "this number is out of range"))
            }
            _ => Err(Error::new(span, "expected a decimal number")),
        }
    }
}

fn digits(text: &str, radix: u32, span: Span) -> Result<(u32, BigUint)> {
    let digits: Vec<u8> = text.bytes().filter(|&b| b != b'_').collect();
    if digits.len() > MAX_LITERAL_DIGITS {
        return Err(Error::new(span, format!("a number may have {MAX_LITERAL_DIGITS} digits")));
    }
    let value = BigUint::parse_bytes(&digits, radix);
    Ok((digits.len() as u32, value.ok_or_else(|| Error::new(span, "this number has no digits"))?))
}

fn unescape(quoted: &str, span: Span) -> Result<String> {
    let mut text = String::new();
    let mut characters = quoted[1..quoted.len() - 1].chars();
    while let Some(character) = characters.next() {
        text.push(match (character, (character == '\\').then(|| characters.next()).flatten()) {
            (_, None) => character,
            (_, Some('n')) => '\n',
            (_, Some('t')) => '\t',
            (_, Some('r')) => '\r',
            (_, Some(plain @ ('"' | '\\' | '\''))) => plain,
            (_, Some(other)) => {
                let message = format!("unknown escape `\\{}`", other.escape_debug());
                return Err(Error::new(span, message));
            }
        });
    }
    Ok(text)
}

fn split_directive(text: &str) -> (&str, &str) {
    let text = text.split_once(" //").map_or(text, |(before, _)| before);
    let (name, argument) = text.split_once(char::is_whitespace).unwrap_or((text, ""));
    (name, argument.trim())
}

fn include(argument: &str, span: Span) -> Result<Item> {
    let between = |open, close| argument.strip_prefix(open)?.strip_suffix(close);
    let library = between('<', '>');
    match library.or(between('"', '"')) {
        Some(path) => Ok(Item::Include { path: path.to_owned(), library: library.is_some(), span }),
        None => Err(Error::new(span, "expected `$include <file>` or `$include \"file\"`")),
    }
}

#[rustfmt::skip]
fn is_keyword(text: &str) -> bool {
    matches!(
        text,
        "_" | "and" | "as" | "backwards" | "bitfield" | "by" | "catch" | "clause" | "config"
            | "constraint" | "default" | "do" | "else" | "end" | "enum" | "false" | "forall"
            | "foreach" | "forwards" | "function" | "if" | "in" | "infix" | "infixl" | "infixr"
            | "instantiation" | "let" | "mapping" | "match" | "newtype" | "overload" | "private"
            | "register" | "repeat" | "return" | "scattered" | "sizeof" | "struct"
            | "termination_measure" | "then" | "throw" | "true" | "try" | "type" | "undefined"
            | "union" | "until" | "val" | "var" | "when" | "while" | "with"
    )
}
