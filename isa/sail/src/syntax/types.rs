//! The grammar of types, sizes, constraints and quantifiers.

use super::ast::{Name, Scheme, TypeExpr, TypeKind};
use super::lexer::{Kind, intern};
use super::parser::{Fixity, Parser};
use crate::error::Result;

const COMPARISON: u8 = 4;

impl Parser<'_> {
    pub(super) fn scheme(&mut self) -> Result<Scheme> {
        let variables = self.forall()?;
        let from = self.type_expr()?;
        let bidirectional = self.eat("<->");
        if !bidirectional {
            self.expect("->")?;
        }
        Ok(Scheme { variables, from, to: self.type_expr()?, bidirectional })
    }

    pub(super) fn forall(&mut self) -> Result<Vec<Name>> {
        if self.eat("forall") { self.quantifier() } else { Ok(Vec::new()) }
    }

    /// `'a ('b 'c : Kind), constraint.`
    fn quantifier(&mut self) -> Result<Vec<Name>> {
        let mut variables = Vec::new();
        while !self.at(",") && !self.at(".") {
            if self.eat("(") {
                self.eat("constant");
                while !self.eat(":") {
                    variables.push(self.type_variable()?);
                }
                self.identifier()?;
                self.expect(")")?;
            } else {
                variables.push(self.type_variable()?);
            }
        }
        if self.eat(",") {
            self.type_expr()?;
        }
        self.expect(".")?;
        Ok(variables)
    }

    /// `('a : Type, 'n), constraint` after the name of a type.
    pub(super) fn type_parameters(&mut self) -> Result<Vec<Name>> {
        if !self.eat("(") {
            return Ok(Vec::new());
        }
        let parameters = self.list(")", |parser| {
            let variable = parser.type_variable()?;
            if parser.eat(":") {
                parser.identifier()?;
            }
            Ok(variable)
        })?;
        if self.eat(",") || self.eat("constraint") {
            self.type_expr()?;
        }
        Ok(parameters)
    }

    fn type_variable(&mut self) -> Result<Name> {
        match self.peek().kind {
            Kind::TypeVariable => Ok(intern(self.advance().text)),
            _ => self.expected("a type variable such as `'n`"),
        }
    }

    pub(super) fn type_expr(&mut self) -> Result<TypeExpr> {
        self.type_operators(0)
    }

    fn type_operators(&mut self, minimum: u8) -> Result<TypeExpr> {
        self.nested(|parser| {
            let mut left = parser.atomic_type()?;
            // The middle of `a <= b < c`, which means `a <= b & b < c`.
            let mut middle: Option<TypeExpr> = None;
            loop {
                let membership = Fixity { level: COMPARISON, right: false };
                let fixity = parser.fixity().or(parser.at("in").then_some(membership));
                let Some(fixity) = fixity.filter(|f| f.level >= minimum) else {
                    return Ok(left);
                };
                parser.deepen()?;
                let operator = intern(parser.advance().text);
                let right = parser.type_operators(fixity.level + u8::from(!fixity.right))?;
                let previous = middle.take().filter(|_| fixity.level == COMPARISON);
                middle = (fixity.level == COMPARISON).then(|| right.clone());
                left = match previous {
                    Some(previous) => binary("&", left, binary(operator, previous, right)),
                    None => binary(operator, left, right),
                };
            }
        })
    }

    pub(super) fn atomic_type(&mut self) -> Result<TypeExpr> {
        let start = self.peek().span;
        let kind = self.nested(Self::type_kind)?;
        Ok(TypeExpr { kind, span: self.since(start) })
    }

    fn type_kind(&mut self) -> Result<TypeKind> {
        Ok(if self.peek().kind == Kind::TypeVariable {
            TypeKind::Variable(self.type_variable()?)
        } else if self.peek().kind == Kind::Number {
            TypeKind::Number(self.number()?)
        } else if self.eat("-") {
            TypeKind::Apply("negate", vec![self.atomic_type()?])
        } else if self.at("true") || self.at("false") {
            TypeKind::Truth(self.advance().text == "true")
        } else if self.eat("(") {
            let mut items = self.list(")", Self::type_expr)?;
            if items.len() == 1 { items.remove(0).kind } else { TypeKind::Tuple(items) }
        } else if self.eat("{") {
            if self.peek().kind == Kind::TypeVariable || self.at("(") {
                let variables = self.quantifier()?;
                let body = self.type_expr()?;
                self.expect("}")?;
                TypeKind::Exists(variables, Box::new(body))
            } else {
                TypeKind::Set(self.list("}", Self::type_expr)?)
            }
        } else if self.eat("if") {
            let condition = self.type_expr()?;
            self.expect("then")?;
            let then = self.type_expr()?;
            self.expect("else")?;
            TypeKind::If(Box::new([condition, then, self.type_expr()?]))
        } else if self.eat("config") {
            TypeKind::Config(self.config_path()?)
        } else if self.at_identifier() {
            let name = self.identifier()?.name;
            let arguments = if self.eat("(") { self.list(")", Self::type_expr)? } else { vec![] };
            TypeKind::Apply(name, arguments)
        } else {
            return self.expected("a type");
        })
    }
}

fn binary(operator: Name, left: TypeExpr, right: TypeExpr) -> TypeExpr {
    TypeExpr { span: left.span.to(right.span), kind: TypeKind::Apply(operator, vec![left, right]) }
}
