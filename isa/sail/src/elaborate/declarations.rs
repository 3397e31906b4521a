//! Definitions of types, registers and top-level `let`s.

use strata_base::Span;

use super::annotations::quantified;
use super::body::Body;
use super::{Environment, Meaning, NamedType, Shape, Signature, already_defined, unknown};
use crate::builtins::Target;
use crate::error::{Result, fail};
use crate::ir::{self, Constant, Global, GlobalId, Primitive, StructId, Tag};
use crate::limits::MAX_LENGTH;
use crate::syntax::ast::{
    BitfieldField, Expr, ExprKind, Ident, Name, Pattern, PatternKind, TypeExpr,
};
use crate::syntax::intern;
use crate::tree::{Case, Node, NodeKind, Pat};
use crate::types::{Head, Type, TypeId, Var};

impl Environment<'_> {
    fn name_type(&mut self, name: Ident, parameters: usize, ty: Type) -> Result<()> {
        if self.type_names.contains_key(name.name) {
            return already_defined(name);
        }
        self.type_names.insert(name.name, (parameters, ty));
        Ok(())
    }

    fn new_type(&mut self, name: Ident, parameters: &[Name], shape: Shape) -> Result<Type> {
        let head = Head::Named(TypeId(self.types.len()));
        let ty = Type::Apply(head, (0..parameters.len()).map(Type::Parameter).collect());
        self.name_type(name, parameters.len(), ty.clone())?;
        self.types.push(NamedType { name: name.name, parameters: parameters.to_vec(), shape });
        Ok(ty)
    }

    /// The type that a clause adds to.
    fn extended(&self, name: Ident) -> Result<(usize, Type)> {
        match self.type_names.get(name.name) {
            Some((_, ty @ Type::Apply(Head::Named(id), _))) => Ok((id.0, ty.clone())),
            _ => Err(unknown("union or enum", name, self.types.iter().map(|ty| &ty.name))),
        }
    }

    fn name_value(&mut self, name: Ident, meaning: Meaning) -> Result<()> {
        if self.values.insert(name.name, meaning).is_some() {
            already_defined(name)
        } else {
            Ok(())
        }
    }

    pub(super) fn synonym(
        &mut self,
        name: Ident,
        parameters: &[Name],
        body: &TypeExpr,
    ) -> Result<()> {
        self.name_type(name, parameters.len(), self.annotation(body, &quantified(parameters))?)
    }

    pub(super) fn structure(
        &mut self,
        name: Ident,
        parameters: &[Name],
        fields: &[(Ident, TypeExpr)],
    ) -> Result<()> {
        let scope = quantified(parameters);
        distinct(fields.iter().map(|field| field.0))?;
        let typed = fields.iter().map(|(field, ty)| Ok((field.name, self.value_type(ty, &scope)?)));
        let shape = Shape::Struct(
            StructId(self.program.structs.len() as u32),
            typed.collect::<Result<_>>()?,
        );
        let fields = fields.iter().map(|field| field.0.name.into()).collect();
        self.program.structs.push(ir::Struct { name: name.name.into(), fields });
        self.new_type(name, parameters, shape).map(drop)
    }

    pub(super) fn union(
        &mut self,
        name: Ident,
        parameters: &[Name],
        variants: &[(Ident, TypeExpr)],
    ) -> Result<()> {
        self.new_type(name, parameters, Shape::Union { variants: Vec::new() })?;
        variants
            .iter()
            .try_for_each(|(constructor, payload)| self.variant(name, *constructor, payload))
    }

    fn new_tag(&mut self, name: Ident) -> Tag {
        self.program.tags.push(name.name.into());
        Tag(self.program.tags.len() as u32 - 1)
    }

    pub(super) fn variant(
        &mut self,
        union: Ident,
        constructor: Ident,
        payload: &TypeExpr,
    ) -> Result<()> {
        let (index, result) = self.extended(union)?;
        let variables = self.types[index].parameters.clone();
        let (payload, tag) =
            (self.value_type(payload, &quantified(&variables))?, self.new_tag(constructor));
        let Shape::Union { variants } = &mut self.types[index].shape else {
            return fail(union.span, format!("`{}` is not a union", union.name));
        };
        variants.push((tag, payload.clone()));
        let target = Target::Primitive(Primitive::Construct(tag));
        let signature = Signature {
            variables,
            ..Signature::plain(constructor.name, vec![payload], result, target)
        };
        self.declare(signature, constructor.span).map(drop)
    }

    pub(super) fn enumeration(&mut self, name: Ident, members: &[Ident]) -> Result<()> {
        let ty = self.new_type(name, &[], Shape::Enum(Vec::new()))?;
        let first = self.program.tags.len() as u32;
        members.iter().try_for_each(|member| self.member(name, *member))?;
        if members.is_empty() {
            return Ok(());
        }
        let tags = (first..first + members.len() as u32).map(Tag).zip(0..);
        let numbers =
            tags.clone().map(|(tag, number)| (Pat::HasTag(tag), Constant::Int(number.into())));
        let int = Type::int(Type::Unknown);
        self.table(
            &format!("num_of_{}", name.name),
            name.span,
            [ty.clone(), int.clone()],
            numbers,
        )?;
        let members = tags.map(|(tag, number): (_, u32)| {
            (Pat::Constant(Constant::Int(number.into())), Constant::Enum(tag))
        });
        self.table(&format!("{}_of_num", name.name), name.span, [int, ty], members)
    }

    /// Defines a function that looks its argument up.
    fn table(
        &mut self,
        name: &str,
        span: Span,
        [from, to]: [Type; 2],
        rows: impl Iterator<Item = (Pat, Constant)>,
    ) -> Result<()> {
        let id = self.new_function(name, span, Vec::new(), 1);
        let signature = self
            .declare(Signature::plain(intern(name), vec![from], to, Target::Function(id)), span)?;
        let case = |(pattern, value)| Case {
            pattern,
            guards: Vec::new(),
            body: Node::constant(value, span),
        };
        let argument = Node { kind: NodeKind::Variable(Var(0)), span };
        let body =
            Node { kind: NodeKind::Match(Box::new(argument), rows.map(case).collect()), span };
        let clause = Body::new(self, &signature).finish(span, Vec::new(), Vec::new(), body)?.clause;
        self.program.functions[id.index()].clauses.push(clause);
        Ok(())
    }

    pub(super) fn member(&mut self, enumeration: Ident, member: Ident) -> Result<()> {
        let ((index, ty), tag) = (self.extended(enumeration)?, self.new_tag(member));
        let Shape::Enum(members) = &mut self.types[index].shape else {
            return fail(enumeration.span, format!("`{}` is not an enum", enumeration.name));
        };
        members.push(tag);
        self.name_value(member, Meaning::Constant(Constant::Enum(tag), ty))
    }

    pub(super) fn bitfield(
        &mut self,
        name: Ident,
        bits: &TypeExpr,
        written: &[BitfieldField],
    ) -> Result<()> {
        let whole = self.value_type(bits, &[])?;
        let (Some(Head::Bits), &[Type::Number(width @ 0..=MAX_LENGTH)]) =
            (whole.head(), whole.items())
        else {
            return fail(bits.span, "a bitfield needs bits of a constant width");
        };
        distinct(written.iter().map(|field| field.name))?;
        let mut fields = Vec::new();
        for BitfieldField { name, high, low } in written {
            match (self.size(high, &[])?, self.size(low, &[])?) {
                (Type::Number(high), Type::Number(low @ 0..)) if low <= high && high < width => {
                    fields.push((name.name, high as u32, low as u32));
                }
                _ => {
                    return fail(
                        high.span.to(low.span),
                        format!("expected high .. low, within {width} bits"),
                    );
                }
            }
        }
        let ty = self.new_type(
            name,
            &[],
            Shape::Bitfield { width: width as u32, fields: fields.clone() },
        )?;
        for (field, high, low) in fields {
            let parameters = vec![ty.clone(), Type::bits(Type::Number((high - low + 1).into()))];
            let update = intern(&format!("update_{field}"));
            self.add_callee(
                update,
                Signature::plain(update, parameters, ty.clone(), Target::UpdateBits { high, low })
                    .into(),
            );
        }
        let make = Signature::plain(
            intern(&format!("Mk_{}", name.name)),
            vec![whole],
            ty,
            Target::Identity,
        );
        self.declare(make, name.span).map(drop)
    }

    pub(super) fn register(
        &mut self,
        name: Ident,
        written: &TypeExpr,
        initial: Option<&Expr>,
        span: Span,
    ) -> Result<()> {
        let ty = self.value_type(written, &[])?;
        let fields = match self.shape(&ty) {
            Some(Shape::Bitfield { fields, .. }) => {
                fields.iter().map(|&(name, high, low)| (name.into(), high, low)).collect()
            }
            _ => Vec::new(),
        };
        let zero = Some(
            self.thunk(name, &Expr { kind: ExprKind::Undefined, span: written.span }, Some(&ty))?.0,
        );
        let initialiser = initial
            .map(|value| self.thunk(name, value, Some(&ty)))
            .transpose()?
            .map(|thunk| thunk.0);
        let id = self.new_global(Global {
            name: name.name.into(),
            span,
            is_register: true,
            zero,
            initialiser,
            fields,
        });
        self.name_value(name, Meaning::Register(id, ty))
    }

    pub(super) fn constant(&mut self, pattern: &Pattern, value: &Expr, span: Span) -> Result<()> {
        let (named, declared) = match &pattern.kind {
            PatternKind::Annotated(inner, ty) => (&**inner, Some(self.value_type(ty, &[])?)),
            _ => (pattern, None),
        };
        let PatternKind::Name(name) = named.kind else {
            return fail(named.span, "a `let` outside a function can bind only one name");
        };
        let name = Ident { name, span: named.span };
        let (function, ty, known) = self.thunk(name, value, declared.as_ref())?;
        let initialiser = Some(function);
        let global = Global {
            name: name.name.into(),
            span,
            is_register: false,
            zero: None,
            initialiser,
            fields: Vec::new(),
        };
        let id = self.new_global(global);
        self.name_value(
            name,
            match known {
                Some(
                    scalar @ (Constant::Bool(_)
                    | Constant::Int(_)
                    | Constant::Bits { .. }
                    | Constant::Enum(_)),
                ) => Meaning::Constant(scalar, ty),
                _ => Meaning::Let(id, ty),
            },
        )
    }

    fn new_global(&mut self, global: Global) -> GlobalId {
        self.program.globals.push(global);
        GlobalId(self.program.globals.len() as u32 - 1)
    }

    /// A function that computes a first value, with that value's type, and the value if it is known.
    fn thunk(
        &mut self,
        name: Ident,
        value: &Expr,
        declared: Option<&Type>,
    ) -> Result<(ir::FunctionId, Type, Option<Constant>)> {
        let id =
            self.new_function(&format!("first value of {}", name.name), name.span, Vec::new(), 0);
        let result = declared.cloned().unwrap_or(Type::Unknown);
        let mut body = Body::new(
            self,
            &Signature::plain(name.name, Vec::new(), result.clone(), Target::Function(id)),
        );
        let (node, ty) = body.check(value, &result)?;
        body.holes.settle(0);
        let (ty, known) =
            (result.filled_from(&body.holes.resolve(&ty)), node.as_constant().cloned());
        let ty =
            ty.forget(Var(0)).map(&|part| matches!(part, Type::Hole(_)).then_some(Type::Unknown));
        let clause = body.finish(value.span, Vec::new(), Vec::new(), node)?.clause;
        self.program.functions[id.index()].clauses.push(clause);
        Ok((id, ty, known))
    }
}

pub fn distinct(mut names: impl Iterator<Item = Ident>) -> Result<()> {
    let mut seen = rustc_hash::FxHashSet::default();
    match names.find(|name| !seen.insert(name.name)) {
        Some(name) => fail(name.span, format!("`{}` appears twice", name.name)),
        None => Ok(()),
    }
}
