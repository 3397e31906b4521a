//! The grammar of patterns, and the expression that a side of a mapping denotes.

use strata_base::{Parse, Span};

use super::ast::{Expr, ExprKind, Literal, Name, Pattern, PatternKind, Selector};
use super::lexer::{Kind, intern};
use super::parser::Parser;
use crate::error::{Error, Result};

impl Parser<'_> {
    pub(super) fn pattern(&mut self) -> Result<Pattern> {
        self.nested(|parser| {
            let first = parser.annotated_pattern()?;
            let start = first.span;
            let mut pattern = match parser.tokens.peek().text {
                operator @ ("@" | "^") => {
                    let mut parts = vec![first];
                    while parser.tokens.eat(operator) {
                        parser.tokens.deepen()?;
                        parts.push(parser.annotated_pattern()?);
                    }
                    let join =
                        if operator == "@" { PatternKind::Concat } else { PatternKind::Append };
                    parser.finish(join(parts), start)
                }
                "::" => {
                    parser.tokens.advance();
                    let tail = parser.pattern()?;
                    parser.finish(PatternKind::Cons(Box::new(first), Box::new(tail)), start)
                }
                _ => first,
            };
            if parser.tokens.eat("as") {
                let alias = parser.atomic_pattern()?;
                pattern = parser.finish(PatternKind::As(Box::new(pattern), Box::new(alias)), start);
            }
            Ok(pattern)
        })
    }

    fn finish(&self, kind: PatternKind, start: Span) -> Pattern {
        Pattern { kind, span: self.since(start) }
    }

    fn annotated_pattern(&mut self) -> Result<Pattern> {
        let pattern = self.atomic_pattern()?;
        if !self.tokens.eat(":") {
            return Ok(pattern);
        }
        let start = pattern.span;
        let kind = PatternKind::Annotated(Box::new(pattern), self.atomic_type()?);
        Ok(self.finish(kind, start))
    }

    fn atomic_pattern(&mut self) -> Result<Pattern> {
        let start = self.here();
        let kind = if let Some(literal) = self.literal()? {
            PatternKind::Literal(literal)
        } else if self.tokens.eat("_") {
            PatternKind::Wildcard
        } else if self.tokens.at_kind(Kind::TypeVariable) {
            PatternKind::TypeVariable(intern(self.tokens.advance().text))
        } else if self.tokens.eat("(") {
            let mut items = self.list(")", Self::pattern)?;
            match items.len() {
                0 => PatternKind::Literal(Literal::Unit),
                1 => items.remove(0).kind,
                _ => PatternKind::Tuple(items),
            }
        } else if self.tokens.eat("[") {
            PatternKind::Vector(self.list("]", Self::pattern)?)
        } else if self.tokens.eat("[|") {
            PatternKind::List(self.list("|]", Self::pattern)?)
        } else if self.tokens.eat("struct") {
            self.struct_pattern()?
        } else if self.at_identifier() {
            self.named_pattern()?
        } else {
            return Err(self.tokens.expected("a pattern"));
        };
        Ok(self.finish(kind, start))
    }

    fn named_pattern(&mut self) -> Result<PatternKind> {
        let name = self.identifier()?.name;
        if self.tokens.at("(") {
            return Ok(PatternKind::Apply(name, Box::new(self.atomic_pattern()?)));
        }
        if !self.tokens.eat("[") {
            return Ok(PatternKind::Name(name));
        }
        let start = self.here();
        let high: u16 = self.number()?;
        let low = if self.tokens.eat("..") { self.number()? } else { high };
        if low > high {
            return Err(Error::new(self.since(start), "a range of bits is written high .. low"));
        }
        self.tokens.expect("]")?;
        Ok(PatternKind::Subrange { name, high: high.into(), low: low.into() })
    }

    fn struct_pattern(&mut self) -> Result<PatternKind> {
        if self.at_identifier() {
            self.tokens.advance();
        }
        self.tokens.expect("{")?;
        let fields = self.list("}", |parser| {
            if parser.tokens.eat("_") {
                return Ok(None);
            }
            let field = parser.identifier()?;
            let pun = Pattern { kind: PatternKind::Name(field.name), span: field.span };
            Ok(Some((field, if parser.tokens.eat("=") { parser.pattern()? } else { pun })))
        })?;
        Ok(PatternKind::Struct(fields.into_iter().flatten().collect()))
    }
}

impl Pattern {
    /// The expression that builds what this pattern matches.
    pub fn to_expr(&self) -> Result<Expr> {
        let span = self.span;
        let all = |items: &[Pattern]| items.iter().map(Self::to_expr).collect::<Result<Vec<_>>>();
        let at = |kind| Expr { kind, span };
        let number = |n: &u32| at(ExprKind::Literal(Literal::Int((*n).into())));
        Ok(at(match &self.kind {
            PatternKind::Wildcard | PatternKind::As(..) | PatternKind::TypeVariable(_) => {
                let message = "this pattern gives no value for the other direction: \
                               write the clause with `forwards` or `backwards`";
                return Err(Error::new(span, message));
            }
            PatternKind::Literal(literal) => ExprKind::Literal(literal.clone()),
            PatternKind::Name(name) => ExprKind::Name(name),
            PatternKind::Apply(name, argument) => match &argument.kind {
                PatternKind::Tuple(items) => ExprKind::Call(name, all(items)?),
                _ => ExprKind::Call(name, vec![argument.to_expr()?]),
            },
            PatternKind::Tuple(items) => ExprKind::Tuple(all(items)?),
            PatternKind::Vector(items) => ExprKind::Vector(all(items)?),
            PatternKind::List(items) => ExprKind::List(all(items)?),
            PatternKind::Annotated(inner, ty) => {
                ExprKind::Annotated(Box::new(inner.to_expr()?), ty.clone())
            }
            PatternKind::Concat(parts) => chain("@", all(parts)?),
            PatternKind::Append(parts) => chain("concat_str", all(parts)?),
            PatternKind::Cons(head, tail) => {
                ExprKind::Call("::", vec![head.to_expr()?, tail.to_expr()?])
            }
            PatternKind::Subrange { name, high, low } => ExprKind::Select(
                Box::new(at(ExprKind::Name(name))),
                Box::new(Selector::Range(number(high), number(low))),
            ),
            PatternKind::Struct(fields) => ExprKind::Struct(
                fields.iter().map(|(f, p)| Ok((*f, p.to_expr()?))).collect::<Result<_>>()?,
            ),
        }))
    }
}

fn chain(operator: Name, parts: Vec<Expr>) -> ExprKind {
    let join = |left: Expr, right: Expr| Expr {
        span: left.span.to(right.span),
        kind: ExprKind::Call(operator, vec![left, right]),
    };
    parts.into_iter().reduce(join).map_or(ExprKind::Literal(Literal::Unit), |expr| expr.kind)
}
