//! Writes the scalar nodes that one lane of a vector opcode stands for.

use super::name::integer_like;
use crate::front::Span;
use crate::front::builder::Builder;
use crate::ir::{NodeId, Operand};
use crate::opcode::Opcode;
use crate::types::Type;
use strata_base::Diagnostic;

pub type Made = Result<NodeId, Diagnostic>;

pub struct Scalars<'a, 'b> {
    pub builder: &'a mut Builder<'b>,
    /// The vector opcode's name, and where it stands.
    pub name: &'a str,
    pub span: Span,
}

impl Scalars<'_, '_> {
    pub fn error(&self, message: impl std::fmt::Display) -> Diagnostic {
        self.builder.error(&self.span, format!("`{}` {message}", self.name))
    }

    pub fn type_of(&self, node: NodeId) -> Type {
        self.builder.function.type_of(node)
    }

    /// `stem` is an opcode without the prefix of its type.
    pub fn node(&mut self, ty: Type, stem: &str, operand: Operand, children: &[NodeId]) -> Made {
        let opcode = Opcode::named(&format!("{}{stem}", ty.prefix()));
        let opcode = opcode.ok_or_else(|| self.error(format_args!("is not defined on {ty}")))?;
        self.builder.node(None, opcode, operand, children.to_vec(), self.span.clone())
    }

    /// An opcode at the type of its first child.
    pub fn apply(&mut self, stem: &str, children: &[NodeId]) -> Made {
        self.node(self.type_of(children[0]), stem, Operand::None, children)
    }

    pub fn constant(&mut self, ty: Type, value: i64) -> Made {
        self.node(ty, "const", Operand::Constant(ty.truncate(value as u64)), &[])
    }

    /// The same, with a constant of that type as the second child.
    pub fn apply_to(&mut self, stem: &str, child: NodeId, value: i64) -> Made {
        let constant = self.constant(self.type_of(child), value)?;
        self.apply(stem, &[child, constant])
    }

    pub fn select(&mut self, condition: NodeId, a: NodeId, b: NodeId) -> Made {
        self.node(self.type_of(a), "select", Operand::None, &[condition, a, b])
    }

    pub fn convert(&mut self, value: NodeId, to: Type) -> Made {
        if self.type_of(value) == to {
            return Ok(value);
        }
        self.apply(&format!("2{}", to.prefix()), &[value])
    }

    pub fn zero_extend(&mut self, value: NodeId, to: Type) -> Made {
        if self.type_of(value).bits() >= to.bits() {
            return self.convert(value, to);
        }
        self.apply(&format!("u2{}", to.prefix()), &[value])
    }

    /// The same bits, as a type of the same width.
    pub fn reinterpret(&mut self, value: NodeId, to: Type) -> Made {
        if self.type_of(value) == to {
            return Ok(value);
        }
        self.apply(&format!("bits2{}", to.prefix()), &[value])
    }

    pub fn bits_of(&mut self, value: NodeId) -> Made {
        self.reinterpret(value, integer_like(self.type_of(value)))
    }

    pub fn shift(&mut self, stem: &str, value: NodeId, count: u32) -> Made {
        if count == 0 {
            return Ok(value);
        }
        let count = self.constant(Type::Int32, count.into())?;
        self.apply(stem, &[value, count])
    }

    /// An Int32 that is 1 if an integer is not 0.
    pub fn is_true(&mut self, value: NodeId) -> Made {
        self.apply_to("cmpne", value, 0)
    }

    /// The lane of a mask that is as true as an integer is.
    pub fn mask_lane(&mut self, value: NodeId, ty: Type) -> Made {
        let truth = self.is_true(value)?;
        let truth = self.convert(truth, ty)?;
        self.apply("neg", &[truth])
    }

    /// One lane of an opcode whose children are all vectors of its own type.
    pub fn lane(&mut self, stem: &str, children: &[NodeId]) -> Made {
        let ty = self.type_of(children[0]);
        match (stem, children) {
            ("not", &[a]) if !ty.is_float() => self.apply_to("xor", a, -1),
            // TRIL has these only for Int32 and wider.
            ("abs" | "min" | "max", _) if ty.bits() < 32 => {
                let wide = children.iter().map(|&child| self.convert(child, Type::Int32));
                let wide = wide.collect::<Result<Vec<_>, _>>()?;
                let result = self.apply(stem, &wide)?;
                self.convert(result, ty)
            }
            ("shl" | "shr" | "ushr" | "rol", &[a, count]) if !ty.is_float() => {
                let count = self.convert(count, Type::Int32)?;
                let last = i64::from(ty.bits() - 1);
                let near = self.apply_to("and", count, last)?;
                if stem != "rol" {
                    return self.apply(stem, &[a, near]);
                }
                let back = self.apply("neg", &[count])?;
                let far = self.apply_to("and", back, last)?;
                let parts = [self.apply("shl", &[a, near])?, self.apply("ushr", &[a, far])?];
                self.apply("or", &parts)
            }
            ("bitselect", &[mask, set, clear]) => {
                let (mask, set, clear) =
                    (self.bits_of(mask)?, self.bits_of(set)?, self.bits_of(clear)?);
                let differing = self.apply("xor", &[set, clear])?;
                let flipped = self.apply("and", &[differing, mask])?;
                let result = self.apply("xor", &[clear, flipped])?;
                self.reinterpret(result, ty)
            }
            // As in C, a NaN differs from everything.
            ("cmpne", _) if ty.is_float() => self.apply("cmpneu", children),
            _ => self.apply(stem, children),
        }
    }

    /// The same bits, in lanes of another type. Lane 0 has the lowest.
    pub fn regroup(&mut self, lanes: &[NodeId], to: Type) -> Result<Vec<NodeId>, Diagnostic> {
        let (from, integer) = (self.type_of(lanes[0]), integer_like(to));
        if from == to {
            return Ok(lanes.to_vec());
        }
        let mut regrouped = Vec::new();
        for group in lanes.chunks((to.bits() / from.bits()).max(1) as usize) {
            let mut whole = self.bits_of(group[0])?;
            for (at, &lane) in (1..).zip(&group[1..]) {
                let part = self.bits_of(lane)?;
                let part = self.zero_extend(part, integer)?;
                let parts =
                    [self.zero_extend(whole, integer)?, self.shift("shl", part, at * from.bits())?];
                whole = self.apply("or", &parts)?;
            }
            for at in 0..(from.bits() / to.bits()).max(1) {
                let part = self.shift("ushr", whole, at * to.bits())?;
                let part = self.convert(part, integer)?;
                regrouped.push(self.reinterpret(part, to)?);
            }
        }
        Ok(regrouped)
    }

    /// Joins values from the first to the last.
    pub fn reduce(&mut self, stem: &str, values: &[NodeId]) -> Made {
        values[1..].iter().try_fold(values[0], |so_far, &value| self.lane(stem, &[so_far, value]))
    }

    /// An integer with a 1 for each true lane of a mask, `spacing` bits apart.
    pub fn pack(&mut self, mask: &[NodeId], ty: Type, spacing: u32) -> Made {
        let bit = |(at, &lane): (u32, &NodeId)| {
            let truth = self.is_true(lane)?;
            let truth = self.convert(truth, ty)?;
            self.shift("shl", truth, at * spacing)
        };
        let bits = (0..).zip(mask).map(bit).collect::<Result<Vec<_>, _>>()?;
        self.reduce("or", &bits)
    }
}
