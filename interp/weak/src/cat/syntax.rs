//! Reads one Cat file into statements.

use logos::Logos;
use std::ops::Range;
use strata_base::{Cursor, Diagnostic, Parse, Source};

const DEEPEST: usize = 200;

#[derive(Logos, Clone, Copy, Debug, PartialEq)]
#[logos(skip r"\s+")]
#[logos(skip(r"(//|#)[^\n]*", allow_greedy = true))]
enum Token {
    #[token("(*", comment)]
    Comment,
    #[regex(r"[A-Za-z_][A-Za-z0-9_.\-]*'?")]
    Word,
    #[regex(r#""[^"\n]*""#)]
    Text,
    #[regex(r"\|\||\+\+|->|\^-1|[|&;\\*+?~()\[\]{},=0]")]
    Sign,
}

/// Comments nest. An unclosed one is an error.
fn comment(lexer: &mut logos::Lexer<Token>) -> bool {
    let mut depth = 1;
    let closes = |pair: &[u8]| {
        depth += i32::from(pair == b"(*") - i32::from(pair == b"*)");
        depth == 0
    };
    lexer
        .remainder()
        .as_bytes()
        .windows(2)
        .position(closes)
        .map(|end| lexer.bump(end + 2))
        .is_some()
}

const KEYWORDS: [&str; 24] = [
    "let",
    "rec",
    "and",
    "in",
    "fun",
    "match",
    "with",
    "end",
    "try",
    "if",
    "then",
    "else",
    "from",
    "include",
    "acyclic",
    "irreflexive",
    "empty",
    "as",
    "flag",
    "show",
    "unshow",
    "procedure",
    "call",
    "undefined_unless",
];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Binary {
    Union,
    Insert,
    Sequence,
    Difference,
    Intersection,
    Product,
    Apply,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Unary {
    Closure,
    ReflexiveClosure,
    Optional,
    Complement,
    Inverse,
    Identity,
}

#[derive(Clone, Debug)]
pub(super) struct Expression {
    pub form: Form,
    pub at: Range<usize>,
}

#[derive(Clone, Debug)]
pub(super) enum Form {
    Name(String),
    EmptyRelation,
    Set(Vec<Expression>),
    Tuple(Vec<Expression>),
    Unary(Unary, Box<Expression>),
    Binary(Binary, Box<[Expression; 2]>),
    /// Several parameters take a tuple.
    Function(Vec<String>, Box<Expression>),
    Let(Bindings, Box<Expression>),
    /// The set, the result if it is empty, and the result for an element and the rest.
    Match([String; 2], Box<[Expression; 3]>),
    Try(Box<[Expression; 2]>),
}

#[derive(Clone, Debug)]
pub(super) struct Bindings {
    pub is_recursive: bool,
    pub names: Vec<String>,
    pub values: Vec<Expression>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Test {
    Acyclic,
    Irreflexive,
    Empty,
}

#[derive(Clone, Debug)]
pub(super) enum Statement {
    Let(Bindings),
    Include(String, Range<usize>),
    Check { test: Test, negated: bool, subject: Expression, name: Option<String> },
    With(String, Expression),
    Procedure(String, Vec<String>, Vec<Statement>),
    Call(String, Expression),
}

pub(super) fn parse(source: &Source) -> Result<Vec<Statement>, Diagnostic> {
    let lexed = Token::lexer(source.text()).spanned().filter(|token| token.0 != Ok(Token::Comment));
    let mut parser = Parser { tokens: Cursor::new(source, source.text(), lexed, DEEPEST)? };
    parser.title();
    let statements = parser.statements()?;
    if parser.tokens.is_done() {
        Ok(statements)
    } else {
        Err(parser.tokens.expected("a statement"))
    }
}

struct Parser<'a> {
    tokens: Cursor<'a, Token>,
}

type Parsed<T> = Result<T, Diagnostic>;

impl<'a> Parse<'a, Token> for Parser<'a> {
    fn cursor(&mut self) -> &mut Cursor<'a, Token> {
        &mut self.tokens
    }
}

impl Parser<'_> {
    /// Passes over up to two names, and a text.
    fn title(&mut self) {
        let names = (0..2).take_while(|&ahead| self.is_name(ahead)).count();
        self.tokens.skip(names);
        self.tokens.eat_kind(Token::Text);
    }

    fn is_name(&self, ahead: usize) -> bool {
        let token = self.tokens.peek_at(ahead);
        token.kind == Some(Token::Word) && !KEYWORDS.contains(&token.text)
    }

    fn name(&mut self) -> Parsed<String> {
        if !self.is_name(0) {
            return Err(self.tokens.expected("a name"));
        }
        Ok(self.tokens.advance().text.to_owned())
    }

    fn text(&mut self) -> Parsed<String> {
        let quoted = self.tokens.expect_kind(Token::Text, "text in quotes")?;
        Ok(quoted.text.trim_matches('"').to_owned())
    }

    fn statements(&mut self) -> Parsed<Vec<Statement>> {
        let mut statements = Vec::new();
        while !matches!(self.tokens.peek().text, "" | "end" | "else") {
            statements.extend(self.nested(Self::statement)?);
        }
        Ok(statements)
    }

    /// Statements that only draw or remark give nothing.
    fn statement(&mut self) -> Parsed<Vec<Statement>> {
        if matches!(self.tokens.peek().text, "~" | "acyclic" | "irreflexive" | "empty") {
            return Ok(vec![self.check()?]);
        }
        let mistake = self.tokens.expected("a statement");
        Ok(vec![match self.tokens.advance().text {
            "let" => Statement::Let(self.bindings()?),
            "include" => {
                let at = self.tokens.peek().at();
                Statement::Include(self.text()?, at)
            }
            "with" => Statement::With(
                self.name()?,
                self.tokens.expect("from").and_then(|()| self.expression())?,
            ),
            "procedure" => {
                let (name, parameters) = (self.name()?, self.parameters()?);
                let body = self.tokens.expect("=").and_then(|()| self.statements())?;
                self.tokens.expect("end").map(|()| Statement::Procedure(name, parameters, body))?
            }
            "call" => {
                let call = Statement::Call(self.name()?, self.atom()?);
                self.label().map(|_| call)?
            }
            "flag" | "undefined_unless" => return self.check().map(|_| Vec::new()),
            "show" | "unshow" => loop {
                self.expression().and_then(|_| self.label())?;
                if !self.tokens.eat(",") {
                    return Ok(Vec::new());
                }
            },
            // No variant is ever set.
            "if" => {
                self.tokens.eat("variant");
                self.text().and_then(|_| self.statements())?;
                let otherwise =
                    if self.tokens.eat("else") { self.statements()? } else { Vec::new() };
                return self.tokens.expect("end").map(|()| otherwise);
            }
            _ => return Err(mistake),
        }])
    }

    fn label(&mut self) -> Parsed<Option<String>> {
        self.tokens.eat("as").then(|| self.name()).transpose()
    }

    fn check(&mut self) -> Parsed<Statement> {
        let negated = self.tokens.eat("~");
        let tests = [
            ("acyclic", Test::Acyclic),
            ("irreflexive", Test::Irreflexive),
            ("empty", Test::Empty),
        ];
        let test = tests
            .into_iter()
            .find(|(word, _)| self.tokens.eat(word))
            .ok_or_else(|| self.tokens.expected("a statement"))?
            .1;
        Ok(Statement::Check { test, negated, subject: self.expression()?, name: self.label()? })
    }

    fn parameters(&mut self) -> Parsed<Vec<String>> {
        if self.tokens.eat("(") { self.list(")", Self::name) } else { Ok(vec![self.name()?]) }
    }

    fn bindings(&mut self) -> Parsed<Bindings> {
        let mut bindings = Bindings {
            is_recursive: self.tokens.eat("rec"),
            names: Vec::new(),
            values: Vec::new(),
        };
        while bindings.names.is_empty() || self.tokens.eat("and") {
            bindings.names.push(self.name()?);
            let parameters = if self.tokens.peek().text == "(" || self.is_name(0) {
                Some(self.parameters()?)
            } else {
                None
            };
            let body = self.tokens.expect("=").and_then(|()| self.expression())?;
            bindings.values.push(match parameters {
                Some(parameters) => Expression {
                    at: body.at.clone(),
                    form: Form::Function(parameters, Box::new(body)),
                },
                None => body,
            });
        }
        Ok(bindings)
    }

    fn since(&self, start: usize, form: Form) -> Expression {
        Expression { form, at: self.tokens.since(start) }
    }

    fn expression(&mut self) -> Parsed<Expression> {
        self.nested(|parser| parser.binary(0))
    }

    fn binary(&mut self, level: usize) -> Parsed<Expression> {
        use Binary::*;
        const LEVELS: [(&str, Binary); 6] = [
            ("|", Union),
            ("++", Insert),
            (";", Sequence),
            ("\\", Difference),
            ("&", Intersection),
            ("*", Product),
        ];
        let Some(&(sign, operator)) = LEVELS.get(level) else { return self.unary() };
        let start = self.tokens.peek().start;
        let first = self.binary(level + 1)?;
        if !self.tokens.at(sign) {
            return Ok(first);
        }
        self.nested(|parser| {
            let mut left = first;
            while parser.tokens.eat(sign) {
                parser.tokens.deepen()?;
                let right = parser.binary(if operator == Insert { level } else { level + 1 })?;
                left = parser.since(start, Form::Binary(operator, Box::new([left, right])));
            }
            Ok(left)
        })
    }

    fn starts_atom(&self, ahead: usize) -> bool {
        self.is_name(ahead) || ["(", "[", "{", "0"].contains(&self.tokens.peek_at(ahead).text)
    }

    /// Whether the next token is a `*` with an operand after it.
    fn is_product(&self) -> bool {
        self.starts_atom(1) || self.tokens.peek_at(1).text == "~"
    }

    fn unary(&mut self) -> Parsed<Expression> {
        let start = self.tokens.peek().start;
        if self.tokens.eat("~") {
            let operand = self.nested(Self::unary)?;
            return Ok(self.since(start, Form::Unary(Unary::Complement, Box::new(operand))));
        }
        self.nested(|parser| {
            let mut operand = parser.atom()?;
            loop {
                let postfix = [
                    ("+", Unary::Closure),
                    ("?", Unary::Optional),
                    ("^-1", Unary::Inverse),
                    ("*", Unary::ReflexiveClosure),
                ];
                let form = if parser.starts_atom(0) {
                    Form::Binary(Binary::Apply, Box::new([operand, parser.atom()?]))
                } else if let Some((_, unary)) = postfix.into_iter().find(|(sign, _)| {
                    !(*sign == "*" && parser.is_product()) && parser.tokens.eat(sign)
                }) {
                    Form::Unary(unary, Box::new(operand))
                } else {
                    return Ok(operand);
                };
                operand = parser.tokens.deepen().map(|()| parser.since(start, form))?;
            }
        })
    }

    fn after(&mut self, word: &str) -> Parsed<Expression> {
        self.tokens.expect(word).and_then(|()| self.expression())
    }

    fn atom(&mut self) -> Parsed<Expression> {
        if !self.starts_atom(0)
            && !["fun", "let", "try", "if", "match"].contains(&self.tokens.peek().text)
        {
            return Err(self.tokens.expected("a set or a relation"));
        }
        let first = self.tokens.advance();
        let form = match first.text {
            "0" => Form::EmptyRelation,
            "{" => Form::Set(self.list("}", Self::expression)?),
            "(" => match <[Expression; 1]>::try_from(self.list(")", Self::expression)?) {
                Ok([only]) => only.form,
                Err(parts) => Form::Tuple(parts),
            },
            "[" => {
                let set = self.expression()?;
                self.tokens.expect("]").map(|()| Form::Unary(Unary::Identity, Box::new(set)))?
            }
            "fun" => Form::Function(self.parameters()?, Box::new(self.after("->")?)),
            "let" => Form::Let(self.bindings()?, Box::new(self.after("in")?)),
            "try" => Form::Try(Box::new([self.expression()?, self.after("with")?])),
            "if" => {
                self.text().and_then(|_| self.after("then")).and_then(|_| self.after("else"))?.form
            }
            "match" => self.cases()?,
            name => Form::Name(name.into()),
        };
        Ok(self.since(first.start, form))
    }

    fn cases(&mut self) -> Parsed<Form> {
        let set = self.expression()?;
        self.tokens.expect("with")?;
        let (mut if_empty, mut otherwise) = (None, None);
        while self.tokens.eat("||") || (if_empty.is_none() && otherwise.is_none()) {
            if self.tokens.eat("{") {
                if_empty = Some(self.tokens.expect("}").and_then(|()| self.after("->"))?);
            } else {
                otherwise = Some((
                    [self.name()?, self.tokens.expect("++").and_then(|()| self.name())?],
                    self.after("->")?,
                ));
            }
        }
        let (if_empty, (names, otherwise)) = if_empty
            .zip(otherwise)
            .ok_or_else(|| self.tokens.expected("a case for `{}` and one for `x ++ rest`"))?;
        self.tokens.expect("end").map(|()| Form::Match(names, Box::new([set, if_empty, otherwise])))
    }
}
