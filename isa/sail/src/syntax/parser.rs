//! The token cursor, operator fixities and directives that every part of the grammar shares.

use num_bigint::{BigInt, BigUint};
use rustc_hash::{FxHashMap, FxHashSet};
use strata_base::{FileId, Span};

use super::ast::{Definition, Ident, Literal, Name};
use super::lexer::{Kind, Token, intern, tokenize};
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

pub struct Parser<'a> {
    tokens: Vec<Token<'a>>,
    position: usize,
    depth: usize,
    /// The conditional directives that are open.
    conditions: Vec<Span>,
    pub(super) file_name: &'a str,
    text: &'a str,
    pub(super) dialect: Dialect,
}

impl<'a> Parser<'a> {
    pub fn new(file: FileId, file_name: &'a str, text: &'a str) -> Result<Self> {
        Ok(Parser {
            tokens: tokenize(file, text)?,
            position: 0,
            depth: 0,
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
            let item = match self.peek().kind {
                Kind::End => {
                    return match self.conditions.pop() {
                        Some(span) => Err(Error::new(span, "this directive has no `$endif`")),
                        None => Ok(None),
                    };
                }
                Kind::Directive => self.directive()?,
                _ => self.definition()?.map(|d| Item::Definition(Box::new(d))),
            };
            if item.is_some() {
                return Ok(item);
            }
        }
    }

    fn directive(&mut self) -> Result<Option<Item>> {
        let Token { text, span, .. } = self.advance();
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
        while self.peek().kind != Kind::End {
            let token = self.advance();
            if token.kind != Kind::Directive {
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

    pub(super) fn peek(&self) -> Token<'a> {
        self.tokens[self.position]
    }

    pub(super) fn peek_second(&self) -> Token<'a> {
        self.tokens[(self.position + 1).min(self.tokens.len() - 1)]
    }

    pub(super) fn advance(&mut self) -> Token<'a> {
        let token = self.peek();
        self.position += usize::from(token.kind != Kind::End);
        token
    }

    pub(super) fn at(&self, text: &str) -> bool {
        self.peek().text == text
    }

    pub(super) fn eat(&mut self, text: &str) -> bool {
        let found = self.at(text);
        self.position += usize::from(found);
        found
    }

    pub(super) fn expect(&mut self, text: &str) -> Result<()> {
        if self.eat(text) { Ok(()) } else { self.expected(&format!("`{text}`")) }
    }

    pub(super) fn expected<T>(&self, what: &str) -> Result<T> {
        let token = self.peek();
        let found = match token.kind {
            Kind::End => "the end of the file".to_owned(),
            Kind::String => "a string".to_owned(),
            _ => format!("`{}`", token.text.chars().take(40).collect::<String>().escape_debug()),
        };
        Err(Error::new(token.span, format!("expected {what}, found {found}")))
    }

    /// From `start` to the end of the last token taken.
    pub(super) fn since(&self, start: Span) -> Span {
        start.to(self.tokens[self.position.saturating_sub(1)].span)
    }

    pub(super) fn line_of(&self, span: Span) -> usize {
        self.text[..span.range().start].matches('\n').count() + 1
    }

    /// Whether `text` occurs directly inside the bracket that opens here.
    pub(super) fn inside_brackets(&self, text: &str) -> bool {
        let mut depth = 0;
        for token in &self.tokens[self.position..] {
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

    /// Runs `parse` one level deeper, so that no later pass meets an unbounded tree.
    pub(super) fn nested<T>(&mut self, parse: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        let depth = self.depth;
        self.deepen()?;
        let result = parse(self);
        self.depth = depth;
        result
    }

    /// Counts one more link of a chain, until the enclosing [`Self::nested`] returns.
    pub(super) fn deepen(&mut self) -> Result<()> {
        self.depth += 1;
        if self.depth > MAX_NESTING {
            let message = format!("this is nested more than {MAX_NESTING} levels deep");
            return Err(Error::new(self.peek().span, message));
        }
        Ok(())
    }

    /// Items with commas between them and an optional last one, then `close`.
    pub(super) fn list<T>(
        &mut self,
        close: &str,
        mut item: impl FnMut(&mut Self) -> Result<T>,
    ) -> Result<Vec<T>> {
        let mut items = Vec::new();
        while !self.eat(close) {
            items.push(item(self)?);
            if !self.eat(",") && !self.at(close) {
                return self.expected(&format!("`,` or `{close}`"));
            }
        }
        Ok(items)
    }

    pub(super) fn at_identifier(&self) -> bool {
        self.peek().kind == Kind::Identifier && !is_keyword(self.peek().text)
    }

    pub(super) fn identifier(&mut self) -> Result<Ident> {
        let operator = self.at("operator") && self.peek_second().kind == Kind::Operator;
        if operator {
            self.advance();
        } else if !self.at_identifier() {
            return self.expected("a name");
        }
        let token = self.advance();
        Ok(Ident { name: intern(token.text), span: token.span })
    }

    pub(super) fn config_path(&mut self) -> Result<Vec<Name>> {
        let mut path = Vec::new();
        loop {
            if self.peek().kind != Kind::Identifier {
                return self.expected("a configuration key");
            }
            path.push(intern(self.advance().text));
            if !self.eat(".") {
                return Ok(path);
            }
        }
    }

    /// The fixity of the next token, if it is an operator that continues an expression.
    pub(super) fn fixity(&self) -> Option<Fixity> {
        let token = self.peek();
        if token.kind != Kind::Operator {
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
        let negative = self.at("-") && self.peek_second().kind == Kind::Number;
        self.position += usize::from(negative);
        let token = self.peek();
        let literal = match (token.kind, token.text) {
            (Kind::Number, text) => {
                let value = BigInt::from(digits(text, 10, token.span)?.1);
                Literal::Int(if negative { -value } else { value })
            }
            (Kind::Bits, text) => {
                let bits = if text.starts_with("0x") { 4 } else { 1 };
                let (count, value) = digits(&text[2..], 1 << bits, token.span)?;
                Literal::Bits { width: count * bits, value }
            }
            (Kind::String, _) => Literal::String(unescape(token)?),
            (_, "true" | "false") => Literal::Bool(token.text == "true"),
            (_, "bitzero" | "bitone") => {
                Literal::Bits { width: 1, value: (token.text == "bitone").into() }
            }
            _ => return Ok(None),
        };
        self.advance();
        Ok(Some(literal))
    }

    pub(super) fn number<T: TryFrom<BigInt>>(&mut self) -> Result<T> {
        let span = self.peek().span;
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

fn unescape(token: Token) -> Result<String> {
    let mut text = String::new();
    let mut characters = token.text[1..token.text.len() - 1].chars();
    while let Some(character) = characters.next() {
        text.push(match (character, (character == '\\').then(|| characters.next()).flatten()) {
            (_, None) => character,
            (_, Some('n')) => '\n',
            (_, Some('t')) => '\t',
            (_, Some('r')) => '\r',
            (_, Some(plain @ ('"' | '\\' | '\''))) => plain,
            (_, Some(other)) => {
                let message = format!("unknown escape `\\{}`", other.escape_debug());
                return Err(Error::new(token.span, message));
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
