//! Values that a type determines: sizes, and zeros.

use strata_base::Span;

use super::Lowerer;
use crate::elaborate::Shape;
use crate::error::{Result, fail};
use crate::ir::{Constant, Instruction, Operand, Primitive};
use crate::limits::MAX_TYPE_PARTS;
use crate::types::{Head, Type};

impl Lowerer<'_, '_> {
    pub(super) fn size(&mut self, size: &Type, span: Span) -> Result<Operand> {
        match (size, size.items()) {
            (Type::Number(value), _) => Ok(self.number(*value)),
            (Type::Truth(value), _) => Ok(self.constant(Constant::Bool(*value))),
            (Type::Value(var), _) if let Some(value) = self.values[var.0] => Ok(value),
            (Type::Apply(Head::Operation(primitive), _), operands) => {
                let operands = operands
                    .iter()
                    .map(|size| self.size(size, span))
                    .collect::<Result<Vec<_>>>()?;
                Ok(self.compute(*primitive, &operands))
            }
            (Type::Apply(Head::If, _), [condition, then, otherwise]) => {
                let (to, target, end) = (self.local(), self.label(), self.label());
                let condition = self.size(condition, span)?;
                self.emit(Instruction::Branch { condition, when: false, target });
                let from = self.size(then, span)?;
                self.emit(Instruction::Move { to, from });
                self.emit(Instruction::Jump(end));
                self.place(target);
                let from = self.size(otherwise, span)?;
                self.emit(Instruction::Move { to, from });
                self.place(end);
                Ok(Operand::Local(to))
            }
            _ => fail(span, "cannot tell the size that is needed here: add a type annotation"),
        }
    }

    /// Zero bits, false, and the first member of an enum or union.
    pub(super) fn zero(&mut self, ty: &Type, span: Span) -> Result<Operand> {
        let mut budget = MAX_TYPE_PARTS;
        self.zero_within(ty, span, &mut budget)
    }

    fn zero_within(&mut self, ty: &Type, span: Span, budget: &mut usize) -> Result<Operand> {
        let Some(left) = budget.checked_sub(1) else {
            return fail(
                span,
                format!("a value of this type has more than {MAX_TYPE_PARTS} parts"),
            );
        };
        *budget = left;
        let (primitive, size, parts) = match (ty, ty.items(), self.environment.shape(ty)) {
            (Type::Unit, ..) => return Ok(self.constant(Constant::Unit)),
            (Type::Bool, ..) => return Ok(self.constant(Constant::Bool(false))),
            (Type::String, ..) => return Ok(self.constant(Constant::String(String::new()))),
            (Type::Apply(Head::Int, _), &[Type::Number(value)], _) => return Ok(self.number(value)),
            (Type::Apply(Head::Int, _), ..) => return Ok(self.number(0)),
            (.., Some(Shape::Enum(members))) if let Some(&first) = members.first() => {
                return Ok(self.constant(Constant::Enum(first)));
            }
            (Type::Apply(Head::Bits, _), [width], _) => {
                (Primitive::Zeros, Some(width.clone()), vec![])
            }
            (.., Some(Shape::Bitfield { width, .. })) => {
                (Primitive::Zeros, Some(Type::Number((*width).into())), vec![])
            }
            (Type::Apply(Head::Vector, _), [length, element], _) => {
                (Primitive::Replicate, Some(length.clone()), vec![element.clone()])
            }
            (Type::Apply(Head::List, _), ..) => (Primitive::List, None, vec![]),
            (Type::Apply(Head::Tuple, _), items, _) => (Primitive::Tuple, None, items.to_vec()),
            (_, arguments, Some(Shape::Struct(id, fields))) => (
                Primitive::Struct(*id),
                None,
                fields.iter().map(|field| field.1.substitute(arguments)).collect(),
            ),
            (_, arguments, Some(Shape::Union { variants, .. }))
                if let Some(first) = variants.first() =>
            {
                // `None()` is a better zero than `Some` of one.
                let (tag, payload) =
                    variants.iter().find(|variant| variant.1 == Type::Unit).unwrap_or(first);
                (Primitive::Construct(*tag), None, vec![payload.substitute(arguments)])
            }
            _ => return fail(span, "cannot tell the type of this value: add a type annotation"),
        };
        let mut operands = Vec::from_iter(size.map(|size| self.size(&size, span)).transpose()?);
        for part in &parts {
            operands.push(self.zero_within(part, span, budget)?);
        }
        Ok(self.compute(primitive, &operands))
    }
}
