//! The words of OMR's S-expressions, and the head of a form: its name and arguments.
//!
//! OMR's own lexer splits a word that it half understands, and so misreads `1.5e3` and `0XFF`. Here a
//! word runs to the next delimiter, and must make sense as a whole.

use super::Span;
use logos::Logos;
use strata_base::{Cursor, Diagnostic, Source};

#[derive(Logos, Clone, Copy, Debug, PartialEq, Eq)]
#[logos(skip r"\s+")]
#[logos(skip(r";[^\n]*", allow_greedy = true))]
pub(super) enum Token {
    #[token("(")]
    Open,
    #[token(")")]
    Close,
    #[regex(r"[\[\]=,]")]
    Punctuation,
    #[regex(r#""[^"\n]*""#)]
    Quoted,
    #[regex(r#"[^\s()\[\]=,;"]+"#)]
    Word,
}

#[derive(Clone)]
pub(super) struct Value<'a> {
    /// Without any quotes.
    pub text: &'a str,
    pub span: Span,
}

pub(super) struct Argument<'a> {
    pub key: Option<&'a str>,
    pub values: Vec<Value<'a>>,
    pub is_list: bool,
    pub span: Span,
}

/// Arguments are taken out as they are understood, so that what remains is a mistake.
pub(super) struct Head<'a> {
    source: &'a Source,
    pub name: Value<'a>,
    arguments: Vec<Argument<'a>>,
}

pub(super) struct Tokens<'a> {
    source: &'a Source,
    cursor: Cursor<'a, Token>,
}

impl<'a> Tokens<'a> {
    pub fn new(source: &'a Source) -> Result<Self, Diagnostic> {
        let lexed = Token::lexer(source.text()).spanned();
        // The reader of trees keeps its own stack, so the cursor never nests.
        Ok(Self { source, cursor: Cursor::new(source, source.text(), lexed, 0)? })
    }

    /// As in OMR, whose own tests have them, brackets too many at the end of the file do not count.
    pub fn is_done(&self) -> bool {
        self.cursor.rest().iter().all(|token| matches!(token.kind, None | Some(Token::Close)))
    }

    /// Reads the head of the next child of the form named at `parent`, or else that form's `)`.
    pub fn child(&mut self, parent: &Span) -> Result<Option<Head<'a>>, Diagnostic> {
        match self.cursor.peek().kind {
            Some(Token::Open) => self.head().map(Some),
            Some(_) if self.cursor.eat(")") => Ok(None),
            Some(_) => Err(self.source.error(
                self.cursor.peek().at(),
                "expected `(` or `)`: arguments come before children",
            )),
            None => Err(self.source.error(parent.clone(), "the file ends before this form's `)`")),
        }
    }

    /// Where the last token read ends.
    pub fn consumed(&self) -> usize {
        self.cursor.since(0).end
    }

    pub fn head(&mut self) -> Result<Head<'a>, Diagnostic> {
        if !self.cursor.eat("(") {
            return Err(self.source.error(
                self.cursor.peek().at(),
                "stray text outside every method, where OMR would stop reading",
            ));
        }
        let name = self.value("a name")?;
        let mut arguments = Vec::new();
        while !matches!(self.cursor.peek().kind, None | Some(Token::Open | Token::Close)) {
            arguments.push(self.argument()?);
        }
        Ok(Head { source: self.source, name, arguments })
    }

    fn value(&mut self, wanted: &str) -> Result<Value<'a>, Diagnostic> {
        let span = self.cursor.peek().at();
        if !self.cursor.at_kind(Token::Word) && !self.cursor.at_kind(Token::Quoted) {
            return Err(self.cursor.expected(wanted));
        }
        match self.cursor.advance().text.trim_matches('"') {
            "" => Err(self.source.error(span, "a string cannot be empty")),
            text => Ok(Value { text, span }),
        }
    }

    fn argument(&mut self) -> Result<Argument<'a>, Diagnostic> {
        let first = self.value("an argument")?;
        let span = first.span.clone();
        if !self.cursor.eat("=") {
            return Ok(Argument { key: None, values: vec![first], is_list: false, span });
        }
        let is_list = self.cursor.eat("[");
        let mut values = if is_list { Vec::new() } else { vec![self.value("a value")?] };
        while is_list && !self.cursor.eat("]") {
            values.push(self.value("a value or `]`")?);
            self.cursor.eat(",");
        }
        Ok(Argument { key: Some(first.text), values, is_list, span })
    }
}

impl<'a> Head<'a> {
    pub fn is(&self, name: &str) -> bool {
        self.name.text.eq_ignore_ascii_case(name)
    }

    pub fn error(&self, message: impl Into<String>) -> Diagnostic {
        self.source.error(self.name.span.clone(), message)
    }

    pub fn list(&mut self, key: &str) -> Option<Argument<'a>> {
        let index = self
            .arguments
            .iter()
            .position(|argument| argument.key.is_some_and(|own| own.eq_ignore_ascii_case(key)))?;
        Some(self.arguments.remove(index))
    }

    pub fn take(&mut self, key: &str) -> Result<Option<Value<'a>>, Diagnostic> {
        match self.list(key) {
            Some(argument) if argument.is_list => {
                Err(self.source.error(argument.span, format!("`{key}` takes one value")))
            }
            found => Ok(found.and_then(|mut argument| argument.values.pop())),
        }
    }

    pub fn require(&mut self, key: &str) -> Result<Value<'a>, Diagnostic> {
        self.take(key)?.ok_or_else(|| self.error(format!("`{}` needs `{key}=`", self.name.text)))
    }

    pub fn positional(&mut self) -> Option<Value<'a>> {
        let index = self.arguments.iter().position(|argument| argument.key.is_none())?;
        self.arguments.remove(index).values.pop()
    }

    /// Refuses whatever has not been taken, which OMR would ignore.
    pub fn finish(&self) -> Result<(), Diagnostic> {
        let Some(extra) = self.arguments.first() else { return Ok(()) };
        let message = match extra.key {
            Some(key) => format!("unknown or repeated attribute `{key}` on `{}`", self.name.text),
            None => format!("stray argument `{}` on `{}`", extra.values[0].text, self.name.text),
        };
        Err(self.source.error(extra.span.clone(), message))
    }
}

fn all_digits(text: &str, radix: u32) -> bool {
    !text.is_empty() && text.chars().all(|digit| digit.is_digit(radix))
}

impl Value<'_> {
    /// Modulo 2^64, as in OMR.
    pub fn integer(&self, source: &Source) -> Result<u64, Diagnostic> {
        let magnitude = self.text.strip_prefix('-').unwrap_or(self.text);
        let (radix, digits) =
            magnitude.strip_prefix("0x").map_or((10, magnitude), |digits| (16, digits));
        if magnitude.starts_with("0X") {
            let error = source.error(self.span.clone(), format!("OMR reads `{}` as 0", self.text));
            return Err(error.with_help("write `0x`, in lower case"));
        }
        if !all_digits(digits, radix) {
            return Err(
                source.error(self.span.clone(), format!("`{}` is not an integer", self.text))
            );
        }
        let digits = digits.chars().filter_map(|digit| digit.to_digit(radix));
        let value = digits
            .fold(0u64, |value, digit| value.wrapping_mul(radix.into()).wrapping_add(digit.into()));
        Ok(if self.text.starts_with('-') { value.wrapping_neg() } else { value })
    }

    pub fn float(&self, source: &Source) -> Result<f64, Diagnostic> {
        let magnitude = self.text.strip_prefix('-').unwrap_or(self.text).to_ascii_lowercase();
        let plain = magnitude
            .split_once('.')
            .is_some_and(|(whole, part)| all_digits(whole, 10) && all_digits(part, 10));
        let error = |message: String| Err(source.error(self.span.clone(), message));
        let value = match magnitude.parse::<f64>() {
            _ if magnitude == "nan" || magnitude == "nanq" => f64::NAN,
            Ok(value) if plain || magnitude == "inf" => value,
            Ok(_) if magnitude.contains('e') => {
                let read = self.text.split(['e', 'E']).next().unwrap_or_default();
                return error(format!(
                    "OMR has no exponents, and reads `{}` as {read}: write the digits out",
                    self.text
                ));
            }
            _ => {
                return error(format!(
                    "`{}` is not a float, which needs digits on both sides of a point: `1.0`",
                    self.text
                ));
            }
        };
        Ok(if self.text.starts_with('-') { -value } else { value })
    }
}
