//! The grammar of top-level definitions.

use strata_base::Parse;

use super::ast::{
    Arm, BitfieldField, Definition, DefinitionKind as Def, FunctionClause, Ident, Literal,
    MappingClause, Name, Side, TypeExpr,
};
use super::lexer::{Kind, intern};
use super::parser::{Fixity, Parser};
use crate::error::Result;

type Named = (Ident, Def);

impl Parser<'_> {
    /// `None` for a definition that has no bearing on execution.
    pub(super) fn definition(&mut self) -> Result<Option<Definition>> {
        let attributes = self.attributes();
        let keyword = self.tokens.peek();
        let parse: fn(&mut Self) -> Result<Named> = match keyword.text {
            "type" => Self::synonym,
            "struct" => |p| Ok((p.identifier()?, Def::Struct(p.type_parameters()?, p.members()?))),
            "union" => Self::union,
            "newtype" => Self::newtype,
            "enum" => Self::enumeration,
            "bitfield" => Self::bitfield,
            "val" => Self::val,
            "function" => Self::function,
            "mapping" => Self::mapping,
            "overload" => Self::overload,
            "register" => Self::register,
            "scattered" if self.tokens.peek_at(1).text != "function" => Self::scattered,
            "let" => |p| {
                let pattern = p.pattern()?;
                p.tokens.expect("=")?;
                Ok((Ident { name: "let", span: pattern.span }, Def::Let(pattern, p.expr()?)))
            },
            "constraint" => |p| {
                let constraint = p.type_expr()?;
                Ok((
                    Ident { name: "constraint", span: constraint.span },
                    Def::Constraint(constraint),
                ))
            },
            _ => return self.declaration().map(|()| None),
        };
        self.tokens.advance();
        let (name, kind) = parse(self)?;
        Ok(Some(Definition { name, kind, attributes, span: self.since(self.span_of(keyword)) }))
    }

    fn attributes(&mut self) -> Vec<Name> {
        let mut attributes = Vec::new();
        loop {
            if self.tokens.at_kind(Kind::Attribute) {
                let text = self.tokens.advance().text;
                let text = text[2..text.len() - 1].trim();
                attributes.extend(text.split_whitespace().next().map(intern));
            } else if !self.tokens.eat("private") {
                return attributes;
            }
        }
    }

    fn declaration(&mut self) -> Result<()> {
        if self.tokens.eat("default") {
            self.tokens.expect("Order")?;
            self.tokens.expect("dec")
        } else if self.tokens.eat("end")
            || self.tokens.eat("scattered") && self.tokens.eat("function")
        {
            self.identifier().map(drop)
        } else if matches!(self.tokens.peek().text, "infix" | "infixl" | "infixr") {
            let right = self.tokens.advance().text == "infixr";
            let level = self.number::<u8>()?.min(9);
            if !self.tokens.at_kind(Kind::Operator) {
                return Err(self.tokens.expected("an operator"));
            }
            let operator = intern(self.tokens.advance().text);
            self.dialect.fixities.insert(operator, Fixity { level, right });
            Ok(())
        } else if self.tokens.eat("termination_measure") {
            self.termination_measure()
        } else if self.tokens.eat("instantiation") {
            self.instantiation()
        } else {
            Err(self.tokens.expected("a definition"))
        }
    }

    fn termination_measure(&mut self) -> Result<()> {
        self.identifier()?;
        if !self.tokens.at("repeat") && !self.tokens.at("while") {
            self.pattern()?;
            self.tokens.expect("=")?;
            return self.expr().map(drop);
        }
        while self.tokens.eat("repeat") || self.tokens.eat("while") {
            self.expr()?;
            self.tokens.eat(",");
        }
        Ok(())
    }

    /// The library's outcomes are polymorphic externs, so they need no instance.
    fn instantiation(&mut self) -> Result<()> {
        self.identifier()?;
        let mut more = self.tokens.eat("with");
        while more {
            self.atomic_type()?;
            self.tokens.expect("=")?;
            self.type_expr()?;
            more = self.tokens.eat(",");
        }
        Ok(())
    }

    fn synonym(&mut self) -> Result<Named> {
        let name = self.identifier()?;
        let parameters = self.type_parameters()?;
        if self.tokens.eat(":") || self.tokens.eat("->") {
            self.identifier()?;
        }
        self.tokens.expect("=")?;
        Ok((name, Def::Synonym(parameters, self.type_expr()?)))
    }

    fn member(&mut self) -> Result<(Ident, TypeExpr)> {
        self.attributes();
        let name = self.identifier()?;
        self.tokens.expect(":")?;
        Ok((name, self.type_expr()?))
    }

    fn braces<T>(&mut self, item: fn(&mut Self) -> Result<T>) -> Result<Vec<T>> {
        self.tokens.expect("=")?;
        self.tokens.expect("{")?;
        self.list("}", item)
    }

    fn members(&mut self) -> Result<Vec<(Ident, TypeExpr)>> {
        self.braces(Self::member)
    }

    /// `clause NAME =`, if that is what follows.
    fn clause_of(&mut self) -> Result<Option<Ident>> {
        if !self.tokens.eat("clause") {
            return Ok(None);
        }
        let name = self.identifier()?;
        self.tokens.expect("=")?;
        Ok(Some(name))
    }

    fn union(&mut self) -> Result<Named> {
        if let Some(name) = self.clause_of()? {
            let (constructor, payload) = self.member()?;
            return Ok((name, Def::UnionClause(constructor, payload)));
        }
        Ok((self.identifier()?, Def::Union(self.type_parameters()?, self.members()?)))
    }

    fn newtype(&mut self) -> Result<Named> {
        let (name, parameters) = (self.identifier()?, self.type_parameters()?);
        self.tokens.expect("=")?;
        Ok((name, Def::Union(parameters, vec![self.member()?])))
    }

    fn enumeration(&mut self) -> Result<Named> {
        if let Some(name) = self.clause_of()? {
            return Ok((name, Def::EnumClause(self.identifier()?)));
        }
        Ok((self.identifier()?, Def::Enum(self.names()?)))
    }

    fn overload(&mut self) -> Result<Named> {
        Ok((self.identifier()?, Def::Overload(self.names()?)))
    }

    /// `= {a, b}` or `= a | b`.
    fn names(&mut self) -> Result<Vec<Ident>> {
        if self.tokens.peek_at(1).text == "{" {
            return self.braces(Self::identifier);
        }
        self.tokens.expect("=")?;
        let mut names = vec![self.identifier()?];
        while self.tokens.eat("|") {
            names.push(self.identifier()?);
        }
        Ok(names)
    }

    fn bitfield(&mut self) -> Result<Named> {
        let (name, bits) = self.member()?;
        let fields = self.braces(|parser| {
            let (name, high) = parser.member()?;
            let low = if parser.tokens.eat("..") { parser.type_expr()? } else { high.clone() };
            Ok(BitfieldField { name, high, low })
        })?;
        Ok((name, Def::Bitfield(bits, fields)))
    }

    fn string(&mut self) -> Result<String> {
        if self.tokens.at_kind(Kind::String)
            && let Some(Literal::String(text)) = self.literal()?
        {
            return Ok(text);
        }
        Err(self.tokens.expected("a string"))
    }

    fn val(&mut self) -> Result<Named> {
        let span = self.here();
        let name = match self.tokens.peek().kind {
            Some(Kind::String) => Ident { name: intern(&self.string()?), span },
            _ => self.identifier()?,
        };
        let mut external = None;
        if self.tokens.eat("=") {
            let _purity =
                self.tokens.eat("pure") || self.tokens.eat("impure") || self.tokens.eat("monadic");
            if self.tokens.eat("{") {
                // The names for the Sail compiler's back ends disagree, so they are not used.
                self.list("}", |parser| {
                    parser.tokens.advance();
                    parser.tokens.expect(":")?;
                    parser.string()
                })?;
            } else {
                external = Some(self.string()?);
            }
        }
        self.tokens.expect(":")?;
        Ok((name, Def::Val(self.scheme()?, external)))
    }

    fn function(&mut self) -> Result<Named> {
        let scattered = self.tokens.eat("clause");
        let (name, first) = self.function_clause()?;
        if scattered {
            return Ok((name, Def::FunctionClause(first)));
        }
        let mut clauses = vec![first];
        while self.tokens.eat("and") {
            if !self.tokens.at(name.name) {
                return Err(self.tokens.expected(&format!("another clause of `{}`", name.name)));
            }
            clauses.push(self.function_clause()?.1);
        }
        Ok((name, Def::Function(clauses)))
    }

    fn function_clause(&mut self) -> Result<(Ident, FunctionClause)> {
        let name = self.identifier()?;
        let variables = self.forall()?;
        let guarded = self.tokens.at("(") && self.inside_brackets("if") && self.tokens.eat("(");
        let pattern = self.pattern()?;
        let guards = self.guard("if")?;
        if guarded {
            self.tokens.expect(")")?;
        }
        let result = if self.tokens.eat("->") { Some(self.type_expr()?) } else { None };
        self.tokens.expect("=")?;
        let body = self.expr()?;
        let arm = Arm { pattern, guards, body, span: self.since(name.span) };
        Ok((name, FunctionClause { variables, result, arm }))
    }

    fn mapping(&mut self) -> Result<Named> {
        if let Some(name) = self.clause_of()? {
            return Ok((name, Def::MappingClause(self.mapping_clause()?)));
        }
        let name = self.identifier()?;
        let scheme = if self.tokens.eat(":") { Some(self.scheme()?) } else { None };
        Ok((name, Def::Mapping(scheme, self.braces(Self::mapping_clause)?)))
    }

    fn mapping_clause(&mut self) -> Result<MappingClause> {
        self.attributes();
        if self.tokens.at("forwards") || self.tokens.at("backwards") {
            let forwards = self.tokens.advance().text == "forwards";
            let mut arm = self.arm()?;
            arm.guards.extend(self.guard("when")?);
            return Ok(if forwards {
                MappingClause::Forwards(arm)
            } else {
                MappingClause::Backwards(arm)
            });
        }
        let mut left = Side { pattern: self.pattern()?, guards: self.guard("if")? };
        self.tokens.expect("<->")?;
        let mut right = Side { pattern: self.pattern()?, guards: self.guard("if")? };
        let both = self.guard("when")?;
        left.guards.extend(both.iter().cloned());
        right.guards.extend(both);
        Ok(MappingClause::Both(left, right))
    }

    fn register(&mut self) -> Result<Named> {
        let (name, ty) = self.member()?;
        let initial = if self.tokens.eat("=") { Some(self.expr()?) } else { None };
        Ok((name, Def::Register(ty, initial)))
    }

    fn scattered(&mut self) -> Result<Named> {
        if self.tokens.eat("union") {
            Ok((self.identifier()?, Def::Union(self.type_parameters()?, Vec::new())))
        } else if self.tokens.eat("enum") {
            Ok((self.identifier()?, Def::Enum(Vec::new())))
        } else if self.tokens.eat("mapping") {
            let name = self.identifier()?;
            let scheme = if self.tokens.eat(":") { Some(self.scheme()?) } else { None };
            Ok((name, Def::Mapping(scheme, Vec::new())))
        } else {
            Err(self.tokens.expected("`union`, `enum`, `function` or `mapping`"))
        }
    }
}
