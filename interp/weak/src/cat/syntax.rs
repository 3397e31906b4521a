//! Reads one Cat file into statements.

use logos::Logos;
use std::ops::Range;
use strata_base::{Diagnostic, Source};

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
    let mut tokens = Vec::new();
    for (token, at) in Token::lexer(source.text()).spanned() {
        let cause = if source.text()[at.start..].starts_with("(*") {
            "this comment is never closed"
        } else {
            "Cat has no such character here"
        };
        match token.map_err(|()| source.error(at.clone(), cause))? {
            Token::Comment => {}
            token => tokens.push((token, at)),
        }
    }
    let mut parser = Parser { source, tokens, next: 0, depth: 0 };
    while parser.next < 2 && parser.is_name() {
        parser.next += 1;
    }
    parser.next += usize::from(parser.kind() == Some(Token::Text));
    let statements = parser.statements()?;
    if parser.kind().is_some() { Err(parser.expected("a statement")) } else { Ok(statements) }
}

struct Parser<'a> {
    source: &'a Source,
    tokens: Vec<(Token, Range<usize>)>,
    next: usize,
    depth: usize,
}

type Parsed<T> = Result<T, Diagnostic>;

impl<'a> Parser<'a> {
    fn kind(&self) -> Option<Token> {
        self.tokens.get(self.next).map(|token| token.0)
    }

    fn place(&self) -> Range<usize> {
        let end = self.source.text().trim_end().len();
        self.tokens.get(self.next).map_or(end..end, |token| token.1.clone())
    }

    fn peek(&self) -> &'a str {
        &self.source.text()[self.place()]
    }

    fn expected(&self, what: &str) -> Diagnostic {
        let found = if self.kind().is_some() {
            format!("`{}`", self.peek())
        } else {
            "the end of the file".into()
        };
        self.source.error(self.place(), format!("expected {what}, found {found}"))
    }

    fn accept(&mut self, text: &str) -> bool {
        let found = self.peek() == text;
        self.next += usize::from(found);
        found
    }

    fn expect(&mut self, text: &str) -> Parsed<()> {
        if self.accept(text) { Ok(()) } else { Err(self.expected(&format!("`{text}`"))) }
    }

    fn is_name(&self) -> bool {
        self.kind() == Some(Token::Word) && !KEYWORDS.contains(&self.peek())
    }

    fn take(&mut self, is_wanted: bool, what: &str) -> Parsed<String> {
        let text = is_wanted
            .then(|| self.peek().trim_matches('"').to_owned())
            .ok_or_else(|| self.expected(what))?;
        self.next += 1;
        Ok(text)
    }

    fn name(&mut self) -> Parsed<String> {
        self.take(self.is_name(), "a name")
    }

    fn text(&mut self) -> Parsed<String> {
        self.take(self.kind() == Some(Token::Text), "text in quotes")
    }

    fn list<T>(&mut self, close: &str, item: fn(&mut Self) -> Parsed<T>) -> Parsed<Vec<T>> {
        let mut items = Vec::new();
        while !self.accept(close) {
            if !items.is_empty() && !self.accept(",") {
                return Err(self.expected(&format!("`{close}`")));
            }
            items.push(item(self)?);
        }
        Ok(items)
    }

    fn deepen(&mut self) -> Parsed<()> {
        self.depth += 1;
        if self.depth > DEEPEST {
            Err(self
                .source
                .error(self.place(), format!("this is nested or chained over {DEEPEST} deep")))
        } else {
            Ok(())
        }
    }

    fn nested<T>(&mut self, inner: impl FnOnce(&mut Self) -> Parsed<T>) -> Parsed<T> {
        let depth = self.depth;
        let parsed = self.deepen().and_then(|()| inner(self));
        self.depth = depth;
        parsed
    }

    fn statements(&mut self) -> Parsed<Vec<Statement>> {
        let mut statements = Vec::new();
        while !matches!(self.peek(), "" | "end" | "else") {
            statements.extend(self.nested(Self::statement)?);
        }
        Ok(statements)
    }

    /// Statements that only draw or remark give nothing.
    fn statement(&mut self) -> Parsed<Vec<Statement>> {
        let word = self.peek();
        self.next += 1;
        Ok(vec![match word {
            "let" => Statement::Let(self.bindings()?),
            "include" => {
                let at = self.place();
                Statement::Include(self.text()?, at)
            }
            "with" => {
                Statement::With(self.name()?, self.expect("from").and_then(|()| self.expression())?)
            }
            "procedure" => {
                let (name, parameters) = (self.name()?, self.parameters()?);
                let body = self.expect("=").and_then(|()| self.statements())?;
                self.expect("end").map(|()| Statement::Procedure(name, parameters, body))?
            }
            "call" => {
                let call = Statement::Call(self.name()?, self.atom()?);
                self.label().map(|_| call)?
            }
            "flag" | "undefined_unless" => return self.check().map(|_| Vec::new()),
            "show" | "unshow" => loop {
                self.expression().and_then(|_| self.label())?;
                if !self.accept(",") {
                    return Ok(Vec::new());
                }
            },
            // No variant is ever set.
            "if" => {
                self.accept("variant");
                self.text().and_then(|_| self.statements())?;
                let otherwise = if self.accept("else") { self.statements()? } else { Vec::new() };
                return self.expect("end").map(|()| otherwise);
            }
            _ => {
                self.next -= 1;
                self.check()?
            }
        }])
    }

    fn label(&mut self) -> Parsed<Option<String>> {
        self.accept("as").then(|| self.name()).transpose()
    }

    fn check(&mut self) -> Parsed<Statement> {
        let negated = self.accept("~");
        let tests = [
            ("acyclic", Test::Acyclic),
            ("irreflexive", Test::Irreflexive),
            ("empty", Test::Empty),
        ];
        let test = tests
            .into_iter()
            .find(|(word, _)| self.accept(word))
            .ok_or_else(|| self.expected("a statement"))?
            .1;
        Ok(Statement::Check { test, negated, subject: self.expression()?, name: self.label()? })
    }

    fn parameters(&mut self) -> Parsed<Vec<String>> {
        if self.accept("(") { self.list(")", Self::name) } else { Ok(vec![self.name()?]) }
    }

    fn bindings(&mut self) -> Parsed<Bindings> {
        let mut bindings =
            Bindings { is_recursive: self.accept("rec"), names: Vec::new(), values: Vec::new() };
        while bindings.names.is_empty() || self.accept("and") {
            bindings.names.push(self.name()?);
            let parameters =
                if self.peek() == "(" || self.is_name() { Some(self.parameters()?) } else { None };
            let body = self.expect("=").and_then(|()| self.expression())?;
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
        Expression { form, at: start..self.tokens[self.next - 1].1.end }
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
        let (start, depth) = (self.place().start, self.depth);
        let mut left = self.binary(level + 1)?;
        while self.accept(sign) {
            self.deepen()?;
            let right = self.binary(if operator == Insert { level } else { level + 1 })?;
            left = self.since(start, Form::Binary(operator, Box::new([left, right])));
        }
        self.depth = depth;
        Ok(left)
    }

    fn starts_atom(&self) -> bool {
        self.is_name() || ["(", "[", "{", "0"].contains(&self.peek())
    }

    /// Whether the next token is a `*` with an operand after it.
    fn is_product(&mut self) -> bool {
        self.next += 1;
        let has_operand = self.starts_atom() || self.peek() == "~";
        self.next -= 1;
        has_operand
    }

    fn unary(&mut self) -> Parsed<Expression> {
        let start = self.place().start;
        if self.accept("~") {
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
                let form = if parser.starts_atom() {
                    Form::Binary(Binary::Apply, Box::new([operand, parser.atom()?]))
                } else if let Some((_, unary)) = postfix
                    .into_iter()
                    .find(|(sign, _)| !(*sign == "*" && parser.is_product()) && parser.accept(sign))
                {
                    Form::Unary(unary, Box::new(operand))
                } else {
                    return Ok(operand);
                };
                operand = parser.deepen().map(|()| parser.since(start, form))?;
            }
        })
    }

    fn after(&mut self, word: &str) -> Parsed<Expression> {
        self.expect(word).and_then(|()| self.expression())
    }

    fn atom(&mut self) -> Parsed<Expression> {
        let (start, word, is_name) = (self.place().start, self.peek(), self.is_name());
        self.next += 1;
        let form = match word {
            _ if is_name => Form::Name(word.into()),
            "0" => Form::EmptyRelation,
            "{" => Form::Set(self.list("}", Self::expression)?),
            "(" => match <[Expression; 1]>::try_from(self.list(")", Self::expression)?) {
                Ok([only]) => only.form,
                Err(parts) => Form::Tuple(parts),
            },
            "[" => {
                let set = self.expression()?;
                self.expect("]").map(|()| Form::Unary(Unary::Identity, Box::new(set)))?
            }
            "fun" => Form::Function(self.parameters()?, Box::new(self.after("->")?)),
            "let" => Form::Let(self.bindings()?, Box::new(self.after("in")?)),
            "try" => Form::Try(Box::new([self.expression()?, self.after("with")?])),
            "if" => {
                self.text().and_then(|_| self.after("then")).and_then(|_| self.after("else"))?.form
            }
            "match" => self.cases()?,
            _ => {
                self.next -= 1;
                return Err(self.expected("a set or a relation"));
            }
        };
        Ok(self.since(start, form))
    }

    fn cases(&mut self) -> Parsed<Form> {
        let set = self.expression()?;
        self.expect("with")?;
        let (mut if_empty, mut otherwise) = (None, None);
        while self.accept("||") || (if_empty.is_none() && otherwise.is_none()) {
            if self.accept("{") {
                if_empty = Some(self.expect("}").and_then(|()| self.after("->"))?);
            } else {
                otherwise = Some((
                    [self.name()?, self.expect("++").and_then(|()| self.name())?],
                    self.after("->")?,
                ));
            }
        }
        let (if_empty, (names, otherwise)) = if_empty
            .zip(otherwise)
            .ok_or_else(|| self.expected("a case for `{}` and one for `x ++ rest`"))?;
        self.expect("end").map(|()| Form::Match(names, Box::new([set, if_empty, otherwise])))
    }
}
