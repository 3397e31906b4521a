//! Expressions that are not calls, control or parts of values.

use strata_base::Span;

use super::body::{Body, Typed};
use super::declarations::distinct;
use super::{Meaning, Shape, unknown};
use crate::error::{Result, fail};
use crate::ir::{Constant, Primitive};
use crate::syntax::ast::{Expr, ExprKind, Ident, Literal, Name, TypeExpr};
use crate::tree::{Node, NodeKind};
use crate::types::{Head, Type, TypeId};

pub fn literal(literal: &Literal) -> (Constant, Type) {
    match literal {
        Literal::Unit => (Constant::Unit, Type::Unit),
        Literal::Bool(value) => (Constant::Bool(*value), Type::Bool),
        Literal::Int(value) => (Constant::Int(value.clone()), Type::int(Type::Unknown)),
        Literal::Bits { width, value } => (
            Constant::Bits { width: *width, value: value.clone() },
            Type::bits(Type::Number((*width).into())),
        ),
        Literal::String(text) => (Constant::String(text.clone()), Type::String),
    }
}

impl Body<'_, '_> {
    /// An expression that must have this type. Gives the type that it does have.
    pub fn check(&mut self, expr: &Expr, expected: &Type) -> Result<Typed> {
        let (node, ty) = self.expression(expr, &self.holes.hint(expected))?;
        self.require(&ty, expected, expr.span)?;
        Ok((node, ty))
    }

    /// An expression with no context, so its sizes must come from inside it.
    pub fn infer(&mut self, expr: &Expr) -> Result<Typed> {
        let mark = self.holes.mark();
        let (node, ty) = self.expression(expr, &Type::Unknown)?;
        self.holes.settle(mark);
        Ok((node, self.holes.resolve(&ty)))
    }

    /// The hint is what the context is likely to want. It fills holes, and may be for another overload.
    pub fn expression(&mut self, expr: &Expr, hint: &Type) -> Result<Typed> {
        let (node, ty) = self.form(expr, hint)?;
        self.holes.suggest(&ty, hint);
        let ty = match (node.as_constant(), ty.head()) {
            (Some(Constant::Int(value)), _) => {
                Type::int(value.try_into().map_or(Type::Unknown, Type::Number))
            }
            (Some(Constant::Bits { width, .. }), Some(Head::Bits)) => {
                let exact = Type::bits(Type::Number((*width).into()));
                self.holes.unify(&ty, &exact);
                exact
            }
            _ => self.holes.resolve(&ty),
        };
        Ok((node, ty))
    }

    fn form(&mut self, expr: &Expr, hint: &Type) -> Result<Typed> {
        let span = expr.span;
        match &expr.kind {
            ExprKind::Literal(value) => {
                let (constant, ty) = literal(value);
                Ok((Node::constant(constant, span), ty))
            }
            ExprKind::Undefined => {
                let ty = self.holes.fresh();
                Ok((Node { kind: NodeKind::Zero(ty.clone()), span }, ty))
            }
            ExprKind::Name(name) => self.name(Ident { name, span }),
            ExprKind::Call(name, arguments) => {
                self.call(name, &arguments.iter().collect::<Vec<_>>(), hint, span)
            }
            ExprKind::Tuple(items) => self.tuple(&items.iter().collect::<Vec<_>>(), hint, span),
            ExprKind::Vector(items) => self.vector(items, hint, span),
            ExprKind::List(items) => {
                let element = hint.items().first().filter(|_| hint.head() == Some(Head::List));
                let (nodes, element) = self.elements(items, element.unwrap_or(&Type::Unknown))?;
                Ok((Node::primitive(Primitive::List, nodes, span), Type::list(element)))
            }
            ExprKind::Struct(fields) => self.structure(fields, hint, span),
            ExprKind::Update(base, updates) => self.update(base, updates, hint, span),
            ExprKind::Select(base, selector) => self.select(base, selector, span),
            ExprKind::Assign(target, value) => self.assign(target, value, span),
            ExprKind::Annotated(inner, written) => {
                let declared = self.declared(written)?;
                let (node, ty) = self.check(inner, &declared)?;
                Ok((node, declared.filled_from(&ty)))
            }
            ExprKind::Sizeof(written) => {
                let size = self.environment.size(written, &self.type_scope())?;
                let ty = if size.is_truth() { Type::Bool } else { Type::int(size.clone()) };
                Ok((Node::size(size, span), ty))
            }
            ExprKind::Config(path) => Ok(self.config(path, hint, span)),
            ExprKind::If(condition, then, otherwise) => {
                self.conditional(condition, then, otherwise.as_deref(), hint, span)
            }
            ExprKind::Match(value, arms) => self.matching(value, arms, hint, span),
            ExprKind::Try(body, arms) => self.attempt(body, arms, hint, span),
            ExprKind::Block(statements) => self.scoped(|body| body.block(statements, hint, span)),
            ExprKind::Return(value) => self.early_return(value, span),
            ExprKind::Throw(value) => self.throw(value, span),
            ExprKind::Foreach(foreach) => self.scoped(|body| body.foreach(foreach, span)),
            ExprKind::While(condition, body) => {
                let kind = NodeKind::While(
                    self.part(condition, &Type::Bool)?,
                    self.part(body, &Type::Unit)?,
                );
                Ok((Node { kind, span }, Type::Unit))
            }
            ExprKind::Repeat(body, condition) => {
                let kind = NodeKind::Repeat(
                    self.part(body, &Type::Unit)?,
                    self.part(condition, &Type::Bool)?,
                );
                Ok((Node { kind, span }, Type::Unit))
            }
        }
    }

    pub fn part(&mut self, expr: &Expr, expected: &Type) -> Result<Box<Node>> {
        Ok(Box::new(self.check(expr, expected)?.0))
    }

    /// An immutable integer `n` also gives `'n`, unless a type variable has that name.
    fn type_scope(&self) -> Vec<(Name, Type)> {
        let integers = self
            .names
            .iter()
            .filter(|(_, var, ty)| ty.head() == Some(Head::Int) && !self.variables[var.0].mutable);
        let integers = integers.map(|(name, _, ty)| {
            (crate::syntax::intern(&format!("'{name}")), ty.items()[0].clone())
        });
        integers.chain(self.type_variables.iter().cloned()).collect()
    }

    pub fn declared(&self, written: &TypeExpr) -> Result<Type> {
        let usual = self.environment.value_type(written, &self.type_variables);
        usual.or_else(|_| self.environment.value_type(written, &self.type_scope()))
    }

    pub fn name(&mut self, name: Ident) -> Result<Typed> {
        let local = self.names.iter().rfind(|known| known.0 == name.name);
        let (kind, ty) = match local.ok_or_else(|| self.environment.values.get(name.name)) {
            Ok((_, var, ty)) => (NodeKind::Variable(*var), ty),
            Err(Some(Meaning::Constant(constant, ty))) => {
                (NodeKind::Constant(constant.clone()), ty)
            }
            Err(Some(Meaning::Let(id, ty))) => (NodeKind::Global(*id), ty),
            Err(Some(Meaning::Register(id, ty))) => (NodeKind::Register(*id), ty),
            Err(None) if self.environment.callees.contains_key(name.name) => {
                return fail(
                    name.span,
                    format!("`{0}` needs arguments: write `{0}(...)`", name.name),
                );
            }
            Err(None) => {
                let known =
                    self.names.iter().map(|known| &known.0).chain(self.environment.values.keys());
                return Err(unknown("variable", name, known));
            }
        };
        Ok((Node { kind, span: name.span }, ty.clone()))
    }

    /// Known at once if the hint is enough to read it, so that a condition on it can be folded.
    fn config(&mut self, path: &[Name], hint: &Type, span: Span) -> Typed {
        let ty = self.holes.fresh();
        let Ok(constant) = self.environment.config_value(path, hint, span) else {
            return (Node { kind: NodeKind::Config(path.to_vec(), ty.clone()), span }, ty);
        };
        (Node::constant(constant, span), hint.clone())
    }

    pub fn tuple(&mut self, items: &[&Expr], hint: &Type, span: Span) -> Result<Typed> {
        let hints = if hint.head() == Some(Head::Tuple) { hint.items() } else { &[] };
        let hints = hints.iter().chain(std::iter::repeat(&Type::Unknown));
        let typed = items.iter().zip(hints).map(|(item, hint)| self.expression(item, hint));
        let (nodes, types): (Vec<_>, Vec<_>) = typed.collect::<Result<_>>()?;
        let node = if nodes.is_empty() {
            Node::unit(span)
        } else {
            Node::primitive(Primitive::Tuple, nodes, span)
        };
        Ok((node, Type::tuple(types)))
    }

    fn elements(&mut self, items: &[Expr], hint: &Type) -> Result<(Vec<Node>, Type)> {
        let (mut nodes, mut element) = (Vec::new(), self.holes.fresh());
        for item in items {
            let (node, ty) = self.expression(item, hint)?;
            element = self.join(&element, &ty, item.span)?;
            nodes.push(node);
        }
        Ok((nodes, element))
    }

    /// Single bits make a bit-vector. The last element has index 0.
    fn vector(&mut self, items: &[Expr], hint: &Type, span: Span) -> Result<Typed> {
        let (bit, length) = (Type::bits(Type::Number(1)), Type::count(items.len()));
        let wanted = match (hint.head(), hint.items()) {
            (Some(Head::Vector), [_, element]) => element,
            (Some(Head::Bits), _) => &bit,
            _ => &Type::Unknown,
        };
        let (mut nodes, element) = self.elements(items, wanted)?;
        if hint.head() != Some(Head::Vector) && element == bit {
            // In pairs, so that the tree is shallow.
            while nodes.len() > 1 {
                let mut rest = std::mem::take(&mut nodes).into_iter();
                while let Some(high) = rest.next() {
                    nodes.push(match rest.next() {
                        Some(low) => Node::primitive(Primitive::Append, vec![high, low], span),
                        None => high,
                    });
                }
            }
            return Ok((nodes.remove(0), Type::bits(length)));
        }
        if hint.head() == Some(Head::Bits) && items.is_empty() {
            return Ok((
                Node::constant(Constant::Bits { width: 0, value: 0u8.into() }, span),
                Type::bits(length),
            ));
        }
        nodes.reverse();
        Ok((Node::primitive(Primitive::Vector, nodes, span), Type::vector(length, element)))
    }

    /// The struct that a literal or pattern with these fields is, unless the context knows.
    pub fn struct_type(&mut self, context: &Type, given: &[Ident], span: Span) -> Result<Type> {
        distinct(given.iter().copied())?;
        let types = &self.environment.types;
        let has_fields = |index: &usize| match &types[*index].shape {
            Shape::Struct(_, fields) => {
                fields.len() == given.len()
                    && given.iter().all(|name| fields.iter().any(|field| field.0 == name.name))
            }
            _ => false,
        };
        let index = match (context.head(), self.environment.shape(context)) {
            (Some(Head::Named(TypeId(index))), Some(Shape::Struct(..))) => Some(index),
            _ => (0..types.len()).rfind(has_fields),
        };
        let Some(index) = index else { return fail(span, "no struct has exactly these fields") };
        Ok(Type::Apply(
            Head::Named(TypeId(index)),
            self.holes.several(types[index].parameters.len()).into(),
        ))
    }

    fn structure(&mut self, given: &[(Ident, Expr)], hint: &Type, span: Span) -> Result<Typed> {
        let ty =
            self.struct_type(hint, &given.iter().map(|field| field.0).collect::<Vec<_>>(), span)?;
        self.holes.suggest(&ty, hint);
        let mut nodes = Vec::new();
        for (name, value) in given {
            let (index, field) = self.field(&ty, *name)?;
            nodes.push((index, self.check(value, &field)?.0));
        }
        nodes.sort_by_key(|node| node.0);
        let Some(Shape::Struct(id, fields)) = self.environment.shape(&ty) else {
            return self.mismatch("a struct", &ty, span);
        };
        if let Some((name, _)) =
            fields.iter().find(|field| given.iter().all(|other| other.0.name != field.0))
        {
            return fail(span, format!("the field `{name}` has no value"));
        }
        Ok((
            Node::primitive(
                Primitive::Struct(*id),
                nodes.into_iter().map(|node| node.1).collect(),
                span,
            ),
            ty,
        ))
    }
}
