//! Patterns. In `a @ b`, a width that is not written is a hole, which the clause's body fills.

use strata_base::Span;

use super::body::Body;
use super::expressions::literal;
use super::holes::fits;
use super::{Meaning, unknown};
use crate::builtins::Target;
use crate::error::{Result, fail};
use crate::ir::{Constant, Primitive};
use crate::syntax::ast::{Ident, Name, Pattern, PatternKind};
use crate::syntax::intern;
use crate::tree::Pat;
use crate::types::{Head, Type, Var};

/// `name[high..low]`, bound to a variable of its own until the whole is joined.
pub struct Piece {
    name: Ident,
    high: u32,
    low: u32,
    var: Var,
}

fn part(primitive: Primitive, pattern: Pat) -> Pat {
    Pat::Part(primitive, Box::new(pattern))
}

fn cons(head: Pat, tail: Pat) -> Pat {
    Pat::All(vec![Pat::NonEmpty, part(Primitive::Head, head), part(Primitive::Tail, tail)])
}

impl Body<'_, '_> {
    /// What the annotations of a pattern say of its value.
    pub fn pattern_type(&self, pattern: &Pattern) -> Result<Type> {
        match &pattern.kind {
            PatternKind::Annotated(_, written) => self.declared(written),
            PatternKind::Tuple(items) => items
                .iter()
                .map(|item| self.pattern_type(item))
                .collect::<Result<_>>()
                .map(Type::tuple),
            _ => Ok(Type::Unknown),
        }
    }

    fn member(&self, name: Name) -> Option<(Pat, Type)> {
        match self.environment.values.get(name)? {
            Meaning::Constant(Constant::Enum(tag), ty)
                if self.environment.program.tags[tag.index()] == name =>
            {
                Some((Pat::HasTag(*tag), ty.clone()))
            }
            _ => None,
        }
    }

    /// Requires the value to have a type with this head, and gives that type's arguments.
    fn shaped(&mut self, ty: &Type, head: Head, count: usize, span: Span) -> Result<Vec<Type>> {
        if ty.head() == Some(head) && ty.items().len() == count {
            return Ok(ty.items().to_vec());
        }
        let items = self.holes.several(count);
        self.require(&Type::Apply(head, items[..].into()), ty, span).map(|()| items)
    }

    /// Brings the pattern's variables into scope. Follow it with [`Body::join_pieces`].
    pub fn pattern(&mut self, pattern: &Pattern, ty: &Type, mutable: bool) -> Result<Pat> {
        let (ty, span) = (&self.holes.resolve(ty), pattern.span);
        Ok(match &pattern.kind {
            PatternKind::Wildcard => Pat::Any,
            PatternKind::Literal(value) => {
                let (constant, own) = literal(value);
                self.require(&own, ty, span)?;
                if constant == Constant::Unit { Pat::Any } else { Pat::Constant(constant) }
            }
            PatternKind::Name(name) if let Some((member, own)) = self.member(name) => {
                self.require(&own, ty, span).map(|()| member)?
            }
            PatternKind::Name(name) => Pat::Bind(self.bind(name, ty, mutable, span)?),
            PatternKind::TypeVariable(name) => {
                let var = self.bind(intern(&name[1..]), ty, false, span)?;
                let size = self.names.last().and_then(|bound| bound.2.items().first()).cloned();
                self.type_variables.push((name, size.unwrap_or(Type::Unknown)));
                Pat::Bind(var)
            }
            PatternKind::Annotated(inner, written) => {
                let declared = self.declared(written)?;
                self.require(&declared, ty, span)?;
                self.pattern(inner, &declared.filled_from(ty), mutable)?
            }
            PatternKind::As(first, second) => Pat::All(vec![
                self.pattern(first, ty, mutable)?,
                self.pattern(second, ty, mutable)?,
            ]),
            PatternKind::Apply(name, inner) => {
                self.applied(Ident { name, span }, inner, ty, mutable)?
            }
            PatternKind::Tuple(items) => {
                let fields =
                    items.iter().zip(self.shaped(ty, Head::Tuple, items.len(), span)?).zip(0..);
                let fields = fields.map(|((item, ty), index)| {
                    Ok(part(Primitive::Field(index), self.pattern(item, &ty, mutable)?))
                });
                Pat::All(fields.collect::<Result<_>>()?)
            }
            PatternKind::Struct(fields) => {
                let own = self.struct_type(
                    ty,
                    &fields.iter().map(|field| field.0).collect::<Vec<_>>(),
                    span,
                )?;
                self.require(&own, ty, span)?;
                let fields = fields.iter().map(|(name, inner)| {
                    let (index, ty) = self.field(&own, *name)?;
                    Ok(part(Primitive::Field(index), self.pattern(inner, &ty, mutable)?))
                });
                Pat::All(fields.collect::<Result<_>>()?)
            }
            PatternKind::Vector(items)
                if let (Some(Head::Vector), [_, element]) = (ty.head(), ty.items()) =>
            {
                self.require(&Type::vector(Type::count(items.len()), element.clone()), ty, span)?;
                let elements = items.iter().rev().enumerate();
                let elements = elements.map(|(index, item)| {
                    Ok(Pat::Element(index, Box::new(self.pattern(item, element, mutable)?)))
                });
                Pat::All(elements.collect::<Result<_>>()?)
            }
            PatternKind::Vector(items) => {
                self.require(&Type::bits(Type::count(items.len())), ty, span)?;
                let bits = items.iter().map(|item| {
                    Ok((
                        self.pattern(item, &Type::bits(Type::Number(1)), mutable)?,
                        Type::Number(1),
                    ))
                });
                Pat::Concat(bits.collect::<Result<_>>()?, span)
            }
            PatternKind::Concat(pieces) => self.concat(pieces, ty, span)?,
            PatternKind::Subrange { name, high, low } => {
                self.require(&Type::bits(Type::Number((high - low + 1).into())), ty, span)?;
                let var = self.new_variable(None, false);
                self.pieces.push(Piece { name: Ident { name, span }, high: *high, low: *low, var });
                Pat::Bind(var)
            }
            PatternKind::Append(pieces) => {
                self.require(&Type::String, ty, span)?;
                Pat::Append(
                    pieces
                        .iter()
                        .map(|piece| self.pattern(piece, &Type::String, mutable))
                        .collect::<Result<_>>()?,
                )
            }
            PatternKind::List(items) => {
                let element = self.shaped(ty, Head::List, 1, span)?.remove(0);
                let heads = items
                    .iter()
                    .map(|item| self.pattern(item, &element, mutable))
                    .collect::<Result<Vec<_>>>()?;
                heads
                    .into_iter()
                    .rfold(Pat::Constant(Constant::List(Vec::new())), |tail, head| cons(head, tail))
            }
            PatternKind::Cons(head, tail) => {
                let element = self.shaped(ty, Head::List, 1, span)?.remove(0);
                cons(self.pattern(head, &element, mutable)?, self.pattern(tail, ty, mutable)?)
            }
        })
    }

    fn concat(&mut self, pieces: &[Pattern], ty: &Type, span: Span) -> Result<Pat> {
        let (mut located, mut total) = (Vec::new(), Type::Number(0));
        for piece in pieces {
            let width = self.holes.fresh();
            let bits = Type::bits(width.clone());
            let pattern = match piece.kind {
                PatternKind::Name(name) if self.member(name).is_none() => {
                    let var = self.new_variable(Some(name), false);
                    self.names.push((name, var, bits));
                    Pat::Bind(var)
                }
                _ => self.pattern(piece, &bits, false)?,
            };
            total = Type::operation(Primitive::Add, [total, self.holes.resolve(&width)]);
            located.push((pattern, width));
        }
        self.require(&Type::bits(total), ty, span)?;
        Ok(Pat::Concat(located, span))
    }

    /// A constructor, or a mapping in whichever direction starts from the value's type.
    fn applied(&mut self, name: Ident, inner: &Pattern, ty: &Type, mutable: bool) -> Result<Pat> {
        let from = |signature: &super::Signature| Type::tuple(signature.parameters.clone());
        let signature = match self.environment.mappings.get(name.name) {
            Some([forwards, backwards]) => {
                Some(if fits(&from(backwards), ty) { backwards } else { forwards })
            }
            None => (self.environment.signatures.get(name.name)).filter(|signature| {
                matches!(signature.target, Target::Primitive(Primitive::Construct(_)))
            }),
        };
        let Some(signature) = signature.cloned() else {
            let known = self.environment.signatures.keys().chain(self.environment.mappings.keys());
            return Err(unknown(
                "constructor or mapping",
                name,
                known.filter(|known| **known != name.name),
            ));
        };
        let holes = self.holes.several(signature.variables.len());
        let (from, to) = (from(&signature).substitute(&holes), signature.result.substitute(&holes));
        match signature.target {
            Target::Primitive(Primitive::Construct(tag)) => {
                self.require(&to, ty, name.span)?;
                // The value's own arguments keep the sizes that have no expression.
                let payload = if ty.head() == to.head() {
                    signature.parameters[0].substitute(ty.items())
                } else {
                    from
                };
                Ok(Pat::All(vec![
                    Pat::HasTag(tag),
                    part(Primitive::Payload, self.pattern(inner, &payload, mutable)?),
                ]))
            }
            Target::Function(function) => {
                self.require(&from, ty, name.span)?;
                let test = self.environment.written_test(signature.name);
                Ok(Pat::Mapped {
                    function,
                    test,
                    result: Box::new(self.pattern(inner, &to, mutable)?),
                })
            }
            _ => fail(name.span, "this cannot be matched"),
        }
    }

    /// Ends a pattern, binding each variable that it matched in pieces.
    pub fn join_pieces(&mut self, pattern: Pat) -> Result<Pat> {
        if self.pieces.is_empty() {
            return Ok(pattern);
        }
        let (mut pieces, mut all) = (std::mem::take(&mut self.pieces), vec![pattern]);
        pieces.sort_by_key(|piece| (piece.name.name, std::cmp::Reverse(piece.high)));
        for group in pieces.chunk_by(|a, b| a.name.name == b.name.name) {
            let Piece { name, high, .. } = group[0];
            if group.windows(2).any(|pair| pair[0].low != pair[1].high + 1)
                || group[group.len() - 1].low != 0
            {
                return fail(
                    name.span,
                    format!(
                        "the pieces of `{}` must give each of its bits once, down to bit 0",
                        name.name
                    ),
                );
            }
            let whole = self.bind(
                name.name,
                &Type::bits(Type::Number((high + 1).into())),
                false,
                name.span,
            )?;
            all.push(Pat::Join(whole, group.iter().map(|piece| piece.var).collect()));
        }
        Ok(Pat::All(all))
    }
}
