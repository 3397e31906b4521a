//! Precedence climbing over C's expression grammar.

use crate::lexer::{Kind, Token, tokens};
use crate::syntax::{Binary, Form, Node, Signedness, TypeName, Unary};
use crate::type_names;
use std::ops::Range;
use strata_base::{Diagnostic, Source};
use strata_program::{parse_float, parse_unsigned};

/// How deep operators and parentheses may nest. It bounds the recursion of everything that walks a tree.
pub(crate) const MAX_NESTING: usize = 128;

type Parsed = Result<Node, Diagnostic>;

pub(crate) fn parse(source: &Source) -> Parsed {
    let mut parser = Parser { source, tokens: tokens(source)?, next: 0, nesting: 0 };
    let node = parser.expression()?;
    match parser.peek(0) {
        Token { kind: Kind::End, .. } => Ok(node),
        Token { text: "=", .. } => {
            Err(parser.expected("an operator").with_help("to compare, write `==`"))
        }
        _ => Err(parser.expected("an operator")),
    }
}

struct Parser<'a> {
    source: &'a Source,
    tokens: Vec<Token<'a>>,
    next: usize,
    nesting: usize,
}

impl<'a> Parser<'a> {
    fn peek(&self, ahead: usize) -> &Token<'a> {
        &self.tokens[(self.next + ahead).min(self.tokens.len() - 1)]
    }

    fn take(&mut self) -> Token<'a> {
        let token = self.peek(0).clone();
        self.next += 1;
        token
    }

    fn accept(&mut self, text: &str) -> bool {
        let found = self.peek(0).text == text;
        self.next += usize::from(found);
        found
    }

    fn expect(&mut self, text: &str) -> Result<(), Diagnostic> {
        if self.accept(text) { Ok(()) } else { Err(self.expected(&format!("`{text}`"))) }
    }

    fn expected(&self, what: &str) -> Diagnostic {
        let token = self.peek(0);
        let found = if token.kind == Kind::End {
            "the text ends".to_owned()
        } else {
            format!("found `{}`", token.text)
        };
        self.source.error(token.at.clone(), format!("expected {what}, but {found}"))
    }

    /// From `start` to the end of the last token taken.
    fn since(&self, start: usize) -> Range<usize> {
        start..self.tokens[self.next - 1].at.end
    }

    fn too_deep(&self) -> Diagnostic {
        self.source.error(
            self.peek(0).at.clone(),
            format!("the expression nests more than {MAX_NESTING} deep"),
        )
    }

    /// A node that reaches from `start` to here.
    fn node(&self, form: Form, start: usize) -> Parsed {
        Some(Node::new(form, self.since(start)))
            .filter(|node| node.height <= MAX_NESTING)
            .ok_or_else(|| self.too_deep())
    }

    fn nested(&mut self, parse: impl FnOnce(&mut Self) -> Parsed) -> Parsed {
        if self.nesting == MAX_NESTING {
            return Err(self.too_deep());
        }
        self.nesting += 1;
        let node = parse(self);
        self.nesting -= 1;
        node
    }

    fn expression(&mut self) -> Parsed {
        let first = self.binary(1)?;
        let start = first.at.start;
        if self.accept("?") {
            let chosen = self.nested(Self::expression)?;
            self.expect(":")?;
            let otherwise = self.nested(Self::expression)?;
            self.node(Form::Conditional(Box::new([first, chosen, otherwise])), start)
        } else if self.accept("==>") {
            let at = first.at.clone();
            let operands = vec![
                Node::new(Form::Unary(Unary::Not, Box::new(first)), at),
                self.nested(Self::expression)?,
            ];
            self.node(Form::Chain(operands, vec![Binary::Or]), start)
        } else {
            Ok(first)
        }
    }

    /// The operator that comes next, its precedence, and how many tokens it takes.
    ///
    /// A `u` right after an operator makes it unsigned if an operand follows; otherwise it is a name.
    fn operator(&self) -> Option<(Binary, u8, usize)> {
        let (symbol, suffix) = (self.peek(0), self.peek(1));
        let (signed, precedence) = Binary::spelt(symbol.text, Signedness::Signed)?;
        let (unsigned, _) = Binary::spelt(symbol.text, Signedness::Unsigned)?;
        let operand_follows =
            self.starts_operand(2) || matches!(self.peek(2).text, "-" | "*" | "&");
        let is_unsigned = signed != unsigned
            && suffix.text == "u"
            && suffix.at.start == symbol.at.end
            && operand_follows;
        Some(if is_unsigned { (unsigned, precedence, 2) } else { (signed, precedence, 1) })
    }

    /// Whether a token can only be the start of an operand.
    fn starts_operand(&self, ahead: usize) -> bool {
        let token = self.peek(ahead);
        !matches!(token.kind, Kind::Punctuation | Kind::End)
            || matches!(token.text, "(" | "~" | "!")
    }

    fn binary(&mut self, weakest: u8) -> Parsed {
        let mut left = self.unary()?;
        while let Some((_, level, _)) = self.operator().filter(|&(_, level, _)| level >= weakest) {
            let start = left.at.start;
            let (mut operands, mut operators) = (vec![left], Vec::new());
            while let Some((operator, _, length)) =
                self.operator().filter(|&(_, next, _)| next == level)
            {
                self.next += length;
                operators.push(operator);
                operands.push(self.nested(|parser| parser.binary(level + 1))?);
            }
            left = self.node(Form::Chain(operands, operators), start)?;
        }
        Ok(left)
    }

    fn unary(&mut self) -> Parsed {
        let start = self.peek(0).at.start;
        if let Some(name) = self.parenthesised_type(true) {
            let operand = self.nested(Self::unary)?;
            return self.node(Form::Cast(name, Box::new(operand)), start);
        }
        let operator = match self.peek(0).text {
            "-" => Unary::Negate,
            "+" => Unary::Plus,
            "~" => Unary::Complement,
            "!" => Unary::Not,
            "*" => Unary::Dereference,
            "&" => Unary::AddressOf,
            "sizeof" => Unary::SizeOf,
            _ => return self.postfix(),
        };
        self.next += 1;
        let form =
            match (operator == Unary::SizeOf).then(|| self.parenthesised_type(false)).flatten() {
                Some(name) => Form::SizeOfType(name),
                None => Form::Unary(operator, Box::new(self.nested(Self::unary)?)),
            };
        self.node(form, start)
    }

    /// Takes `(TYPE)` if it comes next. The program's typedefs are not known here, so a lone name that
    /// is not built in counts as a type only where it could not be a value.
    fn parenthesised_type(&mut self, is_cast: bool) -> Option<TypeName> {
        (self.peek(0).text == "(").then_some(())?;
        let words = (1..).take_while(|&ahead| self.peek(ahead).kind == Kind::Name).count();
        let stars = (1 + words..).take_while(|&ahead| self.peek(ahead).text == "*").count();
        let length = words + stars + 2;
        (words > 0 && stars <= MAX_NESTING && self.peek(length - 1).text == ")").then_some(())?;
        (stars > 0
            || type_names::starts_type(self.peek(1).text)
            || (is_cast && self.starts_operand(length)))
        .then_some(())?;
        let at = self.peek(1).at.start..self.peek(length - 2).at.end;
        let words = (1..=words).map(|ahead| self.peek(ahead).text.to_owned()).collect();
        self.next += length;
        Some(TypeName { words, stars, at })
    }

    fn postfix(&mut self) -> Parsed {
        let mut node = self.primary()?;
        let start = node.at.start;
        loop {
            let form = if self.accept("[") {
                let index = self.nested(Self::expression)?;
                self.expect("]")?;
                Form::Index(Box::new([node, index]))
            } else if self.accept(".") || self.accept("->") {
                if self.peek(0).kind != Kind::Name {
                    return Err(self.expected("the name of a member"));
                }
                Form::Member(Box::new(node), self.take().text.to_owned())
            } else {
                return Ok(node);
            };
            node = self.node(form, start)?;
        }
    }

    fn primary(&mut self) -> Parsed {
        let start = self.peek(0).at.start;
        if self.accept("(") {
            let inner = self.nested(Self::expression)?;
            self.expect(")")?;
            return Ok(Node { at: self.since(start), ..inner });
        }
        if matches!(self.peek(0).kind, Kind::Punctuation | Kind::End) {
            return Err(self.expected("a value"));
        }
        let token = self.take();
        let form = match token.kind {
            Kind::Name if self.accept("(") => self.call(&token)?,
            _ => leaf(&token).map_err(|cause| self.source.error(token.at.clone(), cause))?,
        };
        self.node(form, start)
    }

    fn call(&mut self, name: &Token) -> Result<Form, Diagnostic> {
        let mut arguments = Vec::new();
        while !self.accept(")") {
            if !arguments.is_empty() && !self.accept(",") {
                return Err(self.expected("`,` or `)`"));
            }
            arguments.push(self.nested(Self::expression)?);
        }
        match (name.text, arguments.len()) {
            ("old", 1) => Ok(Form::Unary(Unary::Old, Box::new(arguments.remove(0)))),
            ("old", _) => {
                Err(self.source.error(self.since(name.at.start), "`old` takes one expression"))
            }
            ("valid", count) if count != 2 => Err(self
                .source
                .error(self.since(name.at.start), "`valid` takes a pointer and a number of bytes")),
            _ => Ok(Form::Call(name.text.to_owned(), arguments)),
        }
    }
}

fn leaf(token: &Token) -> Result<Form, String> {
    let text = token.text;
    Ok(match (token.kind, text) {
        (Kind::Name, "MININT") => Form::MinInt,
        (Kind::Name, "MAXINT") => Form::MaxInt,
        (Kind::Name, "true") => Form::Integer(1),
        (Kind::Name, "false" | "NULL") => Form::Integer(0),
        (Kind::Register, _) => Form::Register(text[1..].to_ascii_lowercase()),
        (Kind::Integer, _) => Form::Integer(integer(text)?),
        (Kind::Character, _) => Form::Integer(
            character(&text[1..text.len() - 1])
                .ok_or_else(|| format!("{text} is not a character"))?,
        ),
        (Kind::Float, _) => {
            let (digits, width) =
                text.strip_suffix(['f', 'F']).map_or((text, 64), |digits| (digits, 32));
            Form::Float {
                bits: parse_float(digits, width)
                    .ok_or_else(|| format!("`{text}` is not a number"))?,
                width,
            }
        }
        _ => Form::Name(text.to_owned()),
    })
}

/// As in C, a leading zero means octal. Suffixes are allowed, and change nothing.
fn integer(text: &str) -> Result<u64, String> {
    let digits = text.trim_end_matches(['u', 'U', 'l', 'L']);
    let is_octal = digits.len() > 1
        && digits.starts_with('0')
        && digits.bytes().all(|byte| byte.is_ascii_digit());
    let value =
        if is_octal { parse_unsigned(&format!("0o{digits}")) } else { parse_unsigned(digits) };
    let value = value.ok_or_else(|| format!("`{text}` is not a number of at most 64 bits"))?;
    u64::try_from(value).map_err(|_| format!("{text} does not fit in 64 bits"))
}

fn character(text: &str) -> Option<u64> {
    let Some(escape) = text.strip_prefix('\\') else { return text.chars().next().map(u64::from) };
    let named = [
        ("n", b'\n'),
        ("t", b'\t'),
        ("r", b'\r'),
        ("a", 7),
        ("b", 8),
        ("f", 12),
        ("v", 11),
        ("e", 27),
        ("\\", b'\\'),
        ("'", b'\''),
        ("\"", b'"'),
    ];
    let numeric = || {
        escape
            .strip_prefix('x')
            .map_or(u8::from_str_radix(escape, 8), |digits| u8::from_str_radix(digits, 16))
            .ok()
    };
    named
        .into_iter()
        .find(|(name, _)| *name == escape)
        .map(|(_, byte)| byte)
        .or_else(numeric)
        .map(u64::from)
}
