//! The grammar of types, sizes, constraints and quantifiers.

use strata_base::Parse;

use super::ast::{Name, Scheme, TypeExpr, TypeKind};
use super::lexer::{Kind, intern};
use super::parser::{Fixity, Parser};
use crate::error::Result;

const COMPARISON: u8 = 4;

impl Parser<'_> {
    pub(super) fn scheme(&mut self) -> Result<Scheme> {
        let variables = self.forall()?;
        let from = self.type_expr()?;
        let bidirectional = self.tokens.eat("<->");
        if !bidirectional {
            self.tokens.expect("->")?;
        }
        Ok(Scheme { variables, from, to: self.type_expr()?, bidirectional })
    }

    pub(super) fn forall(&mut self) -> Result<Vec<Name>> {
        if self.tokens.eat("forall") { self.quantifier() } else { Ok(Vec::new()) }
    }

    /// `'a ('b 'c : Kind), constraint.`
    fn quantifier(&mut self) -> Result<Vec<Name>> {
        let mut variables = Vec::new();
        while !self.tokens.at(",") && !self.tokens.at(".") {
            if self.tokens.eat("(") {
                self.tokens.eat("constant");
                while !self.tokens.eat(":") {
                    variables.push(self.type_variable()?);
                }
                self.identifier()?;
                self.tokens.expect(")")?;
            } else {
                variables.push(self.type_variable()?);
            }
        }
        if self.tokens.eat(",") {
            self.type_expr()?;
        }
        self.tokens.expect(".")?;
        Ok(variables)
    }

    /// `('a : Type, 'n), constraint` after the name of a type.
    pub(super) fn type_parameters(&mut self) -> Result<Vec<Name>> {
        if !self.tokens.eat("(") {
            return Ok(Vec::new());
        }
        let parameters = self.list(")", |parser| {
            let variable = parser.type_variable()?;
            if parser.tokens.eat(":") {
                parser.identifier()?;
            }
            Ok(variable)
        })?;
        if self.tokens.eat(",") || self.tokens.eat("constraint") {
            self.type_expr()?;
        }
        Ok(parameters)
    }

    fn type_variable(&mut self) -> Result<Name> {
        match self.tokens.peek().kind {
            Some(Kind::TypeVariable) => Ok(intern(self.tokens.advance().text)),
            _ => Err(self.tokens.expected("a type variable such as `'n`")),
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
                let fixity = parser.fixity().or(parser.tokens.at("in").then_some(membership));
                let Some(fixity) = fixity.filter(|f| f.level >= minimum) else {
                    return Ok(left);
                };
                parser.tokens.deepen()?;
                let operator = intern(parser.tokens.advance().text);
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
        let start = self.here();
        let kind = self.nested(Self::type_kind)?;
        Ok(TypeExpr { kind, span: self.since(start) })
    }

    fn type_kind(&mut self) -> Result<TypeKind> {
        Ok(if self.tokens.at_kind(Kind::TypeVariable) {
            TypeKind::Variable(self.type_variable()?)
        } else if self.tokens.at_kind(Kind::Number) {
            TypeKind::Number(self.number()?)
        } else if self.tokens.eat("-") {
            TypeKind::Apply("negate", vec![self.atomic_type()?])
        } else if self.tokens.at("true") || self.tokens.at("false") {
            TypeKind::Truth(self.tokens.advance().text == "true")
        } else if self.tokens.eat("(") {
            let mut items = self.list(")", Self::type_expr)?;
            if items.len() == 1 { items.remove(0).kind } else { TypeKind::Tuple(items) }
        } else if self.tokens.eat("{") {
            if self.tokens.at_kind(Kind::TypeVariable) || self.tokens.at("(") {
                let variables = self.quantifier()?;
                let body = self.type_expr()?;
                self.tokens.expect("}")?;
                TypeKind::Exists(variables, Box::new(body))
            } else {
                TypeKind::Set(self.list("}", Self::type_expr)?)
            }
        } else if self.tokens.eat("if") {
            let condition = self.type_expr()?;
            self.tokens.expect("then")?;
            let then = self.type_expr()?;
            self.tokens.expect("else")?;
            TypeKind::If(Box::new([condition, then, self.type_expr()?]))
        } else if self.tokens.eat("config") {
            TypeKind::Config(self.config_path()?)
        } else if self.at_identifier() {
            let name = self.identifier()?.name;
            let arguments =
                if self.tokens.eat("(") { self.list(")", Self::type_expr)? } else { vec![] };
            TypeKind::Apply(name, arguments)
        } else {
            return Err(self.tokens.expected("a type"));
        })
    }
}

fn binary(operator: Name, left: TypeExpr, right: TypeExpr) -> TypeExpr {
    TypeExpr { span: left.span.to(right.span), kind: TypeKind::Apply(operator, vec![left, right]) }
}
