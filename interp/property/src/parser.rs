//! Precedence climbing over C's expression grammar.

use crate::Problem;
use crate::lexer::Kind;
use crate::syntax::{Binary, Form, Node, Signedness, TypeName, Unary};
use crate::type_names;
use logos::Logos;
use strata_base::{Cursor, Diagnostic, Parse, Source, Token};
use strata_program::{parse_float, parse_unsigned};

/// How deep operators and parentheses may nest. It bounds the recursion of everything that walks a tree.
pub(crate) const MAX_NESTING: usize = 128;

type Parsed = Result<Node, Diagnostic>;

pub(crate) fn parse(source: &Source) -> Parsed {
    let lexed = Kind::lexer(source.text()).spanned();
    let tokens = Cursor::new(source, source.text(), lexed, MAX_NESTING)?;
    let mut parser = Parser { tokens: tokens.ending_with("the end of the expression") };
    let node = parser.expression()?;
    match parser.tokens.peek().text {
        "" => Ok(node),
        "=" => Err(parser.tokens.expected("an operator").with_help("to compare, write `==`")),
        _ => Err(parser.tokens.expected("an operator")),
    }
}

struct Parser<'a> {
    tokens: Cursor<'a, Kind>,
}

impl<'a> Parse<'a, Kind> for Parser<'a> {
    fn cursor(&mut self) -> &mut Cursor<'a, Kind> {
        &mut self.tokens
    }
}

impl Parser<'_> {
    /// A node that reaches from `start` to here.
    fn node(&self, form: Form, start: usize) -> Parsed {
        let node = Node::new(form, self.tokens.since(start));
        if node.height > MAX_NESTING {
            let message = format!("this is nested more than {MAX_NESTING} levels deep");
            return Err(self.tokens.error(self.tokens.peek().at(), message));
        }
        Ok(node)
    }

    fn expression(&mut self) -> Parsed {
        let first = self.binary(1)?;
        let start = first.at.start;
        if self.tokens.eat("?") {
            let chosen = self.nested(Self::expression)?;
            self.tokens.expect(":")?;
            let otherwise = self.nested(Self::expression)?;
            self.node(Form::Conditional(Box::new([first, chosen, otherwise])), start)
        } else if self.tokens.eat("==>") {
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
        let (symbol, suffix) = (self.tokens.peek(), self.tokens.peek_at(1));
        let (signed, precedence) = Binary::spelt(symbol.text, Signedness::Signed)?;
        let (unsigned, _) = Binary::spelt(symbol.text, Signedness::Unsigned)?;
        let operand_follows =
            self.starts_operand(2) || matches!(self.tokens.peek_at(2).text, "-" | "*" | "&");
        let is_unsigned = signed != unsigned
            && suffix.text == "u"
            && suffix.start == symbol.at().end
            && operand_follows;
        Some(if is_unsigned { (unsigned, precedence, 2) } else { (signed, precedence, 1) })
    }

    /// Whether a token can only be the start of an operand.
    fn starts_operand(&self, ahead: usize) -> bool {
        let token = self.tokens.peek_at(ahead);
        !matches!(token.kind, Some(Kind::Punctuation) | None)
            || matches!(token.text, "(" | "~" | "!")
    }

    fn binary(&mut self, weakest: u8) -> Parsed {
        let mut left = self.unary()?;
        while let Some(name) = self.rust_cast() {
            let start = left.at.start;
            left = self.node(Form::Cast(name, Box::new(left)), start)?;
        }
        while let Some((_, level, _)) = self.operator().filter(|&(_, level, _)| level >= weakest) {
            let start = left.at.start;
            let (mut operands, mut operators) = (vec![left], Vec::new());
            while let Some((operator, _, length)) =
                self.operator().filter(|&(_, next, _)| next == level)
            {
                self.tokens.skip(length);
                operators.push(operator);
                operands.push(self.nested(|parser| parser.binary(level + 1))?);
            }
            left = self.node(Form::Chain(operands, operators), start)?;
        }
        Ok(left)
    }

    fn unary(&mut self) -> Parsed {
        let start = self.tokens.peek().start;
        if let Some(name) = self.parenthesised_type(true) {
            let operand = self.nested(Self::unary)?;
            return self.node(Form::Cast(name, Box::new(operand)), start);
        }
        let operator = match self.tokens.peek().text {
            "-" => Unary::Negate,
            "+" => Unary::Plus,
            "~" => Unary::Complement,
            "!" => Unary::Not,
            "*" => Unary::Dereference,
            "&" => Unary::AddressOf,
            "sizeof" => Unary::SizeOf,
            _ => return self.postfix(),
        };
        self.tokens.advance();
        let form =
            match (operator == Unary::SizeOf).then(|| self.parenthesised_type(false)).flatten() {
                Some(name) => Form::SizeOfType(name),
                None => Form::Unary(operator, Box::new(self.nested(Self::unary)?)),
            };
        self.node(form, start)
    }

    /// Takes `as TYPE`, `as *const TYPE` or `as *mut TYPE` if it comes next.
    fn rust_cast(&mut self) -> Option<TypeName> {
        let stars = usize::from(self.tokens.peek_at(1).text == "*");
        let name = self.tokens.peek_at(1 + 2 * stars);
        (self.tokens.peek().text == "as" && name.kind == Some(Kind::Name)).then_some(())?;
        let name = TypeName { words: vec![unquoted(name.text)], stars, at: name.at() };
        self.tokens.skip(2 + 2 * stars);
        Some(name)
    }

    /// Takes `(TYPE)` if it comes next. The program's typedefs are not known here, so a lone name that
    /// is not built in counts as a type only where it could not be a value.
    fn parenthesised_type(&mut self, is_cast: bool) -> Option<TypeName> {
        self.bracketed_type(["(", ")"], |parser, length| is_cast && parser.starts_operand(length))
    }

    /// `is_type` is asked about a lone name, and told how many tokens it has with its brackets.
    fn bracketed_type(
        &mut self,
        [open, close]: [&str; 2],
        is_type: impl Fn(&Self, usize) -> bool,
    ) -> Option<TypeName> {
        (self.tokens.peek().text == open).then_some(())?;
        let words =
            (1..).take_while(|&ahead| self.tokens.peek_at(ahead).kind == Some(Kind::Name)).count();
        let arguments = self.template_arguments(1 + words);
        let stars = (1 + words + arguments..)
            .take_while(|&ahead| self.tokens.peek_at(ahead).text == "*")
            .count();
        let length = words + arguments + stars + 2;
        (words > 0 && stars <= MAX_NESTING && self.tokens.peek_at(length - 1).text == close)
            .then_some(())?;
        (stars + arguments > 0
            || type_names::starts_type(self.tokens.peek_at(1).text)
            || is_type(self, length))
        .then_some(())?;
        let at = self.tokens.peek_at(1).start..self.tokens.peek_at(length - 2).at().end;
        let words = (1..=words + arguments)
            .map(|ahead| unquoted(self.tokens.peek_at(ahead).text))
            .collect();
        self.tokens.skip(length);
        Some(TypeName { words, stars, at })
    }

    /// How many tokens a list such as `<int, 3>` has, if one starts so far ahead.
    fn template_arguments(&self, ahead: usize) -> usize {
        let mut depth = 0;
        for (count, token) in self.tokens.rest().iter().skip(ahead).take(MAX_NESTING).enumerate() {
            match (token.text, token.kind) {
                ("<", _) => depth += 1,
                (">" | ">>", _) if depth >= token.text.len() => depth -= token.text.len(),
                ("," | "*" | "&", _) | (_, Some(Kind::Name | Kind::Integer)) if depth > 0 => {}
                _ => break,
            }
            if depth == 0 {
                return count + 1;
            }
        }
        0
    }

    fn postfix(&mut self) -> Parsed {
        let mut node = self.primary()?;
        let start = node.at.start;
        loop {
            let form = if self.tokens.eat("[") {
                let index = self.nested(Self::expression)?;
                self.tokens.expect("]")?;
                Form::Index(Box::new([node, index]))
            } else if self.tokens.eat(".") || self.tokens.eat("->") {
                let member = self.tokens.expect_kind(Kind::Name, "the name of a member")?;
                if self.tokens.eat("(") {
                    let mut operands = self.list(")", |parser| parser.nested(Self::expression))?;
                    operands.insert(0, node);
                    Form::Method(member.text.to_owned(), operands)
                } else {
                    Form::Member(Box::new(node), unquoted(member.text))
                }
            } else if self.tokens.at_kind(Kind::Float) && self.tokens.peek().text.starts_with('.') {
                // The fields of Rust's tuples are declared as `__0` and so on.
                Form::Member(Box::new(node), self.tokens.advance().text.replace('.', "__"))
            } else {
                return Ok(node);
            };
            node = self.node(form, start)?;
        }
    }

    fn primary(&mut self) -> Parsed {
        let start = self.tokens.peek().start;
        if self.tokens.eat("(") {
            let inner = self.nested(Self::expression)?;
            self.tokens.expect(")")?;
            return Ok(Node { at: self.tokens.since(start), ..inner });
        }
        if matches!(self.tokens.peek().kind, Some(Kind::Punctuation) | None) {
            return Err(self.tokens.expected("a value"));
        }
        let token = self.tokens.advance();
        let form = match token.kind {
            _ if matches!(token.text, "static_cast" | "reinterpret_cast" | "const_cast") => {
                let name = self.bracketed_type(["<", ">"], |_, _| true);
                let name = name.ok_or_else(|| self.tokens.expected("`<TYPE>`"))?;
                let operand = self.nested(Self::primary)?;
                let untyped =
                    TypeName { words: vec!["void".to_owned()], stars: 1, at: name.at.clone() };
                let operand = match token.text {
                    // It never moves a pointer to or from a base class.
                    "reinterpret_cast" => {
                        self.node(Form::Cast(untyped, Box::new(operand)), start)?
                    }
                    _ => operand,
                };
                Form::Cast(name, Box::new(operand))
            }
            Some(Kind::Name | Kind::Register) if self.tokens.eat("(") => self.call(&token)?,
            _ => leaf(&token).map_err(|cause| self.tokens.error(token.at(), cause.to_string()))?,
        };
        self.node(form, start)
    }

    fn call(&mut self, name: &Token<Kind>) -> Result<Form, Diagnostic> {
        let mut arguments = self.list(")", |parser| parser.nested(Self::expression))?;
        match (name.text, arguments.len()) {
            ("old", 1) => Ok(Form::Unary(Unary::Old, Box::new(arguments.remove(0)))),
            ("old", _) => {
                Err(self.tokens.error(self.tokens.since(name.start), "`old` takes one expression"))
            }
            ("valid", count) if count != 2 => Err(self.tokens.error(
                self.tokens.since(name.start),
                "`valid` takes a pointer and a number of bytes",
            )),
            _ => Ok(Form::Call(name.text.to_owned(), arguments)),
        }
    }
}

fn leaf(token: &Token<Kind>) -> Result<Form, Problem> {
    let text = token.text;
    Ok(match (token.kind, text) {
        (Some(Kind::Name), "MININT") => Form::MinInt,
        (Some(Kind::Name), "MAXINT") => Form::MaxInt,
        (Some(Kind::Name), "true") => Form::Integer(1),
        (Some(Kind::Name), "false" | "NULL" | "nullptr") => Form::Integer(0),
        (Some(Kind::Register), _) => Form::Register(text[1..].to_owned()),
        (Some(Kind::String), _) => Form::String(string(&text[1..text.len() - 1])?),
        (Some(Kind::Integer), _) => Form::Integer(integer(text)?),
        (Some(Kind::Character), _) => Form::Integer(
            character(&text[1..text.len() - 1])
                .ok_or_else(|| format!("{text} is not a character"))?,
        ),
        (Some(Kind::Float), _) => {
            let (digits, width) =
                text.strip_suffix(['f', 'F']).map_or((text, 64), |digits| (digits, 32));
            Form::Float {
                bits: parse_float(digits, width)
                    .ok_or_else(|| format!("`{text}` is not a number"))?,
                width,
            }
        }
        _ => Form::Name(unquoted(text)),
    })
}

fn unquoted(name: &str) -> String {
    name.trim_matches('\'').to_owned()
}

/// The bytes of a string literal, without its quotes.
fn string(mut text: &str) -> Result<Vec<u8>, Problem> {
    let mut bytes = Vec::new();
    while let Some((plain, escaped)) = text.split_once('\\') {
        let digits = |text: &str, radix, most| {
            text.chars().take(most).take_while(|c| c.is_digit(radix)).count()
        };
        let length = match escaped.strip_prefix('x') {
            Some(hex) => 1 + digits(hex, 16, 2),
            None => digits(escaped, 8, 3).max(escaped.chars().next().map_or(0, char::len_utf8)),
        };
        let escape = &text[plain.len()..][..1 + length];
        bytes.extend(plain.bytes());
        bytes
            .push(character(escape).ok_or_else(|| format!("`{escape}` is not a character"))? as u8);
        text = &escaped[length..];
    }
    bytes.extend(text.bytes());
    Ok(bytes)
}

/// As in C, a leading zero means octal. Suffixes are allowed, and change nothing.
fn integer(text: &str) -> Result<u64, Problem> {
    let digits = text.trim_end_matches(['u', 'U', 'l', 'L']);
    let is_octal = digits.len() > 1
        && digits.starts_with('0')
        && digits.bytes().all(|byte| byte.is_ascii_digit());
    let value =
        if is_octal { parse_unsigned(&format!("0o{digits}")) } else { parse_unsigned(digits) };
    let value = value.ok_or_else(|| format!("`{text}` is not a number of at most 64 bits"))?;
    u64::try_from(value).map_err(|_| format!("{text} does not fit in 64 bits").into())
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
