//! The grammar of expressions.

use strata_base::{Parse, Span};

use super::ast::{Arm, Expr, ExprKind, Foreach, Ident, Literal, Selector, Statement};
use super::lexer::{Kind, intern};
use super::parser::Parser;
use crate::error::Result;

impl Parser<'_> {
    pub(super) fn expr(&mut self) -> Result<Expr> {
        let target = self.operators(0)?;
        if !self.tokens.eat("=") {
            return Ok(target);
        }
        let start = target.span;
        let value = self.nested(Self::boxed)?;
        Ok(self.node(ExprKind::Assign(Box::new(target), value), start))
    }

    fn boxed(&mut self) -> Result<Box<Expr>> {
        self.expr().map(Box::new)
    }

    fn node(&self, kind: ExprKind, start: Span) -> Expr {
        Expr { kind, span: self.since(start) }
    }

    /// An expression that is not an assignment, with no operator looser than `minimum`.
    pub(super) fn operators(&mut self, minimum: u8) -> Result<Expr> {
        self.nested(|parser| {
            let mut left = parser.postfix()?;
            while let Some(fixity) = parser.fixity().filter(|f| f.level >= minimum) {
                parser.tokens.deepen()?;
                let operator = intern(parser.tokens.advance().text);
                let right = parser.operators(fixity.level + u8::from(!fixity.right))?;
                let start = left.span;
                // `^` is exclusive or and string append, except after a number.
                let kind = match &left.kind {
                    ExprKind::Literal(Literal::Int(base))
                        if operator == "^" && *base == 2.into() =>
                    {
                        ExprKind::Call("pow2", vec![right])
                    }
                    _ => ExprKind::Call(operator, vec![left, right]),
                };
                left = parser.node(kind, start);
            }
            Ok(left)
        })
    }

    fn postfix(&mut self) -> Result<Expr> {
        let start = self.here();
        let kind = self.primary()?;
        let mut expr = self.node(kind, start);
        loop {
            let kind = if self.tokens.eat(".") {
                let field = self.identifier()?;
                ExprKind::Select(Box::new(expr), Box::new(Selector::Field(field)))
            } else if self.tokens.eat("[") {
                let selector = self.index()?;
                self.tokens.expect("]")?;
                ExprKind::Select(Box::new(expr), Box::new(selector))
            } else if self.tokens.eat(":") {
                ExprKind::Annotated(Box::new(expr), self.atomic_type()?)
            } else {
                return Ok(expr);
            };
            self.tokens.deepen()?;
            expr = self.node(kind, start);
        }
    }

    fn index(&mut self) -> Result<Selector> {
        let first = self.operators(0)?;
        Ok(match self.tokens.eat("..") {
            true => Selector::Range(first, self.operators(0)?),
            false => Selector::Index(first),
        })
    }

    fn primary(&mut self) -> Result<ExprKind> {
        if let Some(literal) = self.literal()? {
            return Ok(ExprKind::Literal(literal));
        }
        let token = self.tokens.peek();
        if token.kind == Some(Kind::TypeVariable) {
            return Ok(ExprKind::Sizeof(self.atomic_type()?));
        }
        if self.at_identifier() && !matches!(token.text, "__FILE__" | "__LINE__") {
            let name = self.identifier()?.name;
            return Ok(match self.tokens.eat("(") {
                true => ExprKind::Call(name, self.list(")", Self::expr)?),
                false => ExprKind::Name(name),
            });
        }
        let parse: fn(&mut Self) -> Result<ExprKind> = match token.text {
            "let" | "var" => return self.let_in(),
            "__LINE__" => {
                self.tokens.advance();
                return Ok(ExprKind::Literal(Literal::Int(
                    self.line_of(self.span_of(token)).into(),
                )));
            }
            "__FILE__" => |p| Ok(ExprKind::Literal(Literal::String(p.file_name.to_owned()))),
            "(" => Self::parenthesised,
            "{" => Self::braced,
            "[" => Self::bracketed,
            "[|" => |p| Ok(ExprKind::List(p.list("|]", Self::expr)?)),
            "-" => |p| Ok(ExprKind::Call("negate", vec![p.operators(9)?])),
            "if" => Self::conditional,
            "match" => |p| Ok(ExprKind::Match(p.boxed()?, p.arms()?)),
            "try" => {
                |p| Ok(ExprKind::Try(p.boxed()?, p.tokens.expect("catch").and_then(|()| p.arms())?))
            }
            "while" => |p| Ok(ExprKind::While(p.boxed()?, p.after("do")?)),
            "repeat" => |p| Ok(ExprKind::Repeat(p.boxed()?, p.after("until")?)),
            "foreach" => Self::foreach,
            "return" => |p| Ok(ExprKind::Return(p.boxed()?)),
            "throw" => |p| Ok(ExprKind::Throw(p.boxed()?)),
            "struct" => Self::struct_literal,
            "sizeof" | "constraint" => |p| Ok(ExprKind::Sizeof(p.atomic_type()?)),
            "config" => |p| Ok(ExprKind::Config(p.config_path()?)),
            "undefined" => |_| Ok(ExprKind::Undefined),
            _ if token.kind == Some(Kind::Attribute) => |p| Ok(p.expr()?.kind),
            _ => return Err(self.tokens.expected("an expression")),
        };
        self.tokens.advance();
        parse(self)
    }

    fn after(&mut self, keyword: &str) -> Result<Box<Expr>> {
        self.tokens.expect(keyword)?;
        self.boxed()
    }

    fn parenthesised(&mut self) -> Result<ExprKind> {
        let mut items = self.list(")", Self::expr)?;
        Ok(match items.len() {
            0 => ExprKind::Literal(Literal::Unit),
            1 => items.remove(0).kind,
            _ => ExprKind::Tuple(items),
        })
    }

    fn conditional(&mut self) -> Result<ExprKind> {
        let condition = self.boxed()?;
        let then = self.after("then")?;
        let otherwise = if self.tokens.eat("else") { Some(self.boxed()?) } else { None };
        Ok(ExprKind::If(condition, then, otherwise))
    }

    fn arms(&mut self) -> Result<Vec<Arm>> {
        self.tokens.expect("{")?;
        self.list("}", Self::arm)
    }

    pub(super) fn arm(&mut self) -> Result<Arm> {
        let pattern = self.pattern()?;
        let guards = self.guard("if")?;
        let body = *self.after("=>")?;
        Ok(Arm { span: self.since(pattern.span), pattern, guards, body })
    }

    pub(super) fn guard(&mut self, keyword: &str) -> Result<Vec<Expr>> {
        Ok(if self.tokens.eat(keyword) { vec![self.operators(0)?] } else { Vec::new() })
    }

    fn foreach(&mut self) -> Result<ExprKind> {
        self.tokens.expect("(")?;
        let variable = self.identifier()?;
        let from = *self.after("from")?;
        let descending = self.tokens.at("downto");
        let to = *self.after(if descending { "downto" } else { "to" })?;
        let step = if self.tokens.eat("by") { Some(self.expr()?) } else { None };
        let body = *self.after(")")?;
        Ok(ExprKind::Foreach(Box::new(Foreach { variable, from, to, step, descending, body })))
    }

    fn binding(&mut self) -> Result<Statement> {
        let keyword = self.tokens.advance();
        let pattern = self.pattern()?;
        let value = *self.after("=")?;
        let span = self.since(self.span_of(keyword));
        Ok(Statement::Let { pattern, value, mutable: keyword.text == "var", span })
    }

    fn let_in(&mut self) -> Result<ExprKind> {
        let binding = self.binding()?;
        Ok(ExprKind::Block(vec![binding, Statement::Expr(*self.after("in")?)]))
    }

    /// A block, or `{ base with field = value }`.
    fn braced(&mut self) -> Result<ExprKind> {
        let mut statements = Vec::new();
        while !self.tokens.eat("}") {
            let start = self.here();
            if self.tokens.at("let") || self.tokens.at("var") {
                let binding = self.binding()?;
                statements.push(if self.tokens.eat("in") {
                    let block = ExprKind::Block(vec![binding, Statement::Expr(self.expr()?)]);
                    Statement::Expr(self.node(block, start))
                } else {
                    binding
                });
            } else {
                let expr = self.expr()?;
                if statements.is_empty() && self.tokens.eat("with") {
                    let fields = self.list("}", Self::field_value)?;
                    let updates = fields.into_iter().map(|(f, value)| (Selector::Field(f), value));
                    return Ok(ExprKind::Update(Box::new(expr), updates.collect()));
                }
                statements.push(Statement::Expr(expr));
            }
            if !self.tokens.eat(";") && !self.tokens.at("}") {
                return Err(self.tokens.expected("`;` or `}`"));
            }
        }
        Ok(ExprKind::Block(statements))
    }

    /// A vector, or `[base with index = value]`.
    fn bracketed(&mut self) -> Result<ExprKind> {
        if self.tokens.eat("]") {
            return Ok(ExprKind::Vector(Vec::new()));
        }
        let first = self.expr()?;
        if self.tokens.eat("with") {
            let updates = self.list("]", |parser| {
                let selector = parser.index()?;
                match &selector {
                    Selector::Index(pun) if !parser.tokens.at("=") => {
                        Ok((selector.clone(), pun.clone()))
                    }
                    _ => Ok((selector, *parser.after("=")?)),
                }
            })?;
            return Ok(ExprKind::Update(Box::new(first), updates));
        }
        if !self.tokens.at("]") {
            self.tokens.expect(",")?;
        }
        let mut items = vec![first];
        items.extend(self.list("]", Self::expr)?);
        Ok(ExprKind::Vector(items))
    }

    fn struct_literal(&mut self) -> Result<ExprKind> {
        if self.at_identifier() {
            self.tokens.advance();
        }
        self.tokens.expect("{")?;
        Ok(ExprKind::Struct(self.list("}", Self::field_value)?))
    }

    fn field_value(&mut self) -> Result<(Ident, Expr)> {
        let field = self.identifier()?;
        let pun = Expr { kind: ExprKind::Name(field.name), span: field.span };
        Ok((field, if self.tokens.eat("=") { self.expr()? } else { pun }))
    }
}
