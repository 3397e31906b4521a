//! Fields, elements and slices: reading, updating and assigning them.

use strata_base::Span;

use super::body::{Body, Typed};
use super::{Shape, unknown};
use crate::error::{Result, fail};
use crate::ir::Primitive;
use crate::syntax::ast::{Expr, ExprKind, Ident, Selector};
use crate::tree::{Node, NodeKind, Place, Root, Step};
use crate::types::{Head, Type};

impl Body<'_, '_> {
    pub fn field(&self, ty: &Type, name: Ident) -> Result<(u32, Type)> {
        let Some(Shape::Struct(_, fields)) = self.environment.shape(ty) else {
            return fail(name.span, format!("{} has no field `{}`", self.show(ty), name.name));
        };
        match fields.iter().zip(0..).find(|(field, _)| field.0 == name.name) {
            Some((field, index)) => Ok((index, field.1.substitute(ty.items()))),
            None => Err(unknown("field", name, fields.iter().map(|field| &field.0))),
        }
    }

    /// The way to a part, and its type. The `bits` of a bitfield need no step.
    fn step(
        &mut self,
        whole: &Type,
        selector: &Selector,
        span: Span,
    ) -> Result<(Option<Step>, Type)> {
        let whole = self.holes.resolve(whole);
        let slice = |indices| {
            Some(Step { read: Primitive::Slice, update: Primitive::UpdateSlice, indices })
        };
        if let Some(Shape::Bitfield { width, fields }) = self.environment.shape(&whole) {
            let name = match *selector {
                Selector::Field(name) => name,
                Selector::Index(Expr { kind: ExprKind::Name(name), span }) => Ident { name, span },
                _ => {
                    return fail(
                        span,
                        "a bitfield is indexed by the name of a field, or through `.bits`",
                    );
                }
            };
            return match fields.iter().find(|field| field.0 == name.name) {
                Some(&(_, high, low)) => {
                    let bounds = [high, low].map(|bit| Node::number(bit.into(), name.span));
                    Ok((slice(bounds.into()), Type::bits(Type::Number((high - low + 1).into()))))
                }
                None if name.name == "bits" => {
                    Ok((None, Type::bits(Type::Number((*width).into()))))
                }
                None => Err(unknown("field", name, fields.iter().map(|field| &field.0))),
            };
        }
        let int = Type::int(Type::Unknown);
        match (selector, whole.head(), whole.items()) {
            (Selector::Field(name), ..) => {
                let (index, ty) = self.field(&whole, *name)?;
                Ok((
                    Some(Step {
                        read: Primitive::Field(index),
                        update: Primitive::UpdateField(index),
                        indices: Vec::new(),
                    }),
                    ty,
                ))
            }
            (Selector::Index(index), Some(Head::Bits | Head::Vector), [length, element @ ..]) => {
                let (node, position) = self.check(index, &int)?;
                self.check_bounds(&position, length, index.span)?;
                let step = Step {
                    read: Primitive::Index,
                    update: Primitive::UpdateIndex,
                    indices: vec![node],
                };
                Ok((Some(step), element.first().cloned().unwrap_or(Type::bits(Type::Number(1)))))
            }
            (
                Selector::Range(high, low),
                Some(head @ (Head::Bits | Head::Vector)),
                [length, element @ ..],
            ) => {
                let mut bound = |expr: &Expr| {
                    let typed = self.check(expr, &int)?;
                    self.check_bounds(&typed.1, length, expr.span)?;
                    let (node, ty) = self.keep(typed);
                    Ok((node, ty.items().first().cloned().unwrap_or(Type::Unknown)))
                };
                let (high, low) = (bound(high)?, bound(low)?);
                let distance = Type::operation(Primitive::Subtract, [high.1, low.1]);
                let length = Type::operation(Primitive::Add, [distance, Type::Number(1)]);
                Ok((
                    slice(vec![high.0, low.0]),
                    Type::Apply(head, [&[length], element].concat().into()),
                ))
            }
            _ => self.mismatch("bits or a vector", &whole, span),
        }
    }

    fn check_bounds(&self, index: &Type, length: &Type, span: Span) -> Result<()> {
        match (index.items(), length) {
            ([Type::Number(index)], Type::Number(length))
                if self.is_strict() && !(0..*length).contains(index) =>
            {
                fail(span, format!("the index {index} is outside a length of {length}"))
            }
            _ => Ok(()),
        }
    }

    pub fn select(&mut self, base: &Expr, selector: &Selector, span: Span) -> Result<Typed> {
        let (node, whole) = self.infer(base)?;
        let (step, ty) = self.step(&whole, selector, span)?;
        let Some(Step { read, mut indices, .. }) = step else { return Ok((node, ty)) };
        let kind = match node.kind {
            NodeKind::Register(register)
                if read == Primitive::Index && whole.head() == Some(Head::Vector) =>
            {
                NodeKind::Element(register, Box::new(indices.remove(0)))
            }
            _ => NodeKind::Primitive(read, [node].into_iter().chain(indices).collect()),
        };
        Ok((Node { kind, span }, ty))
    }

    pub fn update(
        &mut self,
        base: &Expr,
        updates: &[(Selector, Expr)],
        hint: &Type,
        span: Span,
    ) -> Result<Typed> {
        let (mut node, whole) = self.expression(base, hint)?;
        for (selector, value) in updates {
            let (step, ty) = self.step(&whole, selector, span)?;
            let value = self.check(value, &ty)?.0;
            node = match step {
                Some(Step { update, indices, .. }) => Node::primitive(
                    update,
                    [node].into_iter().chain(indices).chain([value]).collect(),
                    span,
                ),
                None => value,
            };
        }
        Ok((node, whole.widen()))
    }

    /// `f(a) = v` means `f(a, v)`.
    pub fn assign(&mut self, target: &Expr, value: &Expr, span: Span) -> Result<Typed> {
        if let ExprKind::Call(name, arguments) = &target.kind {
            return self.call(
                name,
                &arguments.iter().chain([value]).collect::<Vec<_>>(),
                &Type::Unit,
                span,
            );
        }
        let (place, ty) = self.place(target)?;
        Ok((Node { kind: NodeKind::Assign(place, self.part(value, &ty)?), span }, Type::Unit))
    }

    fn place(&mut self, target: &Expr) -> Result<(Place, Type)> {
        let span = target.span;
        match &target.kind {
            ExprKind::Name(name) => {
                let (node, ty) = self.name(Ident { name, span })?;
                let root = match node.kind {
                    NodeKind::Variable(var) if self.variables[var.0].mutable => Root::Variable(var),
                    NodeKind::Register(register) => {
                        Root::Register { register, is_vector: ty.head() == Some(Head::Vector) }
                    }
                    _ => {
                        return fail(
                            span,
                            format!("`{name}` cannot be assigned: only a `var` or a register can"),
                        );
                    }
                };
                Ok((Place { root, steps: Vec::new() }, ty))
            }
            ExprKind::Select(base, selector) => {
                let (mut place, whole) = self.place(base)?;
                let (step, ty) = self.step(&whole, selector, span)?;
                place.steps.extend(step);
                Ok((place, ty))
            }
            _ => {
                fail(span, "only a variable, a register, a part of one, or a call can be assigned")
            }
        }
    }
}
