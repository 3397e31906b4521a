//! What operators and conversions do to numbers.

use crate::syntax::{Binary, Signedness::*};
use crate::{Problem, Value};
use strata_float::{Comparison, Format, Integer, Operation, Rounding};
use strata_program::Type;
use strata_term::Term;

/// The type of a comparison, which prints as 0 or 1.
const TRUTH: Type = Type::unsigned(1);

/// A scalar that has been read.
#[derive(Clone)]
pub(crate) enum Number {
    /// Extended to 64 bits. Only a type of 64 bits leaves it unsigned, as C promotes to a wider type.
    Integer {
        bits: Term,
        signed: bool,
    },
    /// Zero-extended to 64 bits.
    Pointer {
        bits: Term,
        ty: Type,
    },
    Float(Term),
}

fn format_of(width: u32) -> Format {
    match width {
        16 => Format::Half,
        32 => Format::Single,
        _ => Format::Double,
    }
}

fn rounded(operation: Operation, rounding: Rounding, operands: &[Term]) -> Term {
    Term::float(operation, Term::constant(3, rounding as u128), operands)
}

fn nearest(operation: Operation, operands: &[Term]) -> Term {
    rounded(operation, Rounding::NearestEven, operands)
}

pub(crate) fn truth_value(truth: Term) -> Value {
    Value::new(TRUTH, truth)
}

pub(crate) fn integer_value(bits: Term) -> Value {
    Value::new(Type::signed(64), bits)
}

impl Value {
    /// Its bits after C's conversion to another type.
    pub fn converted(&self, to: &Type, scope: &mut dyn crate::Scope) -> Result<Term, Problem> {
        Number::new(&self.ty, self.bits(scope)?)?.convert(to)
    }
}

impl Number {
    /// `bits` is as wide as `ty`.
    pub fn new(ty: &Type, bits: Term) -> Result<Self, Problem> {
        match (ty, ty.integer()) {
            _ if bits.width() > 64 => Err(format!(
                "a value of type {ty} is wider than the 64 bits that expressions compute with"
            )
            .into()),
            (Type::Pointer { .. }, _) => {
                Ok(Self::Pointer { bits: bits.resize(64, false), ty: ty.clone() })
            }
            (Type::Float { .. }, _) => Ok(Self::Float(bits)),
            (_, Some((_, signed))) => Ok(Self::Integer {
                bits: bits.resize(64, signed),
                signed: signed || bits.width() < 64,
            }),
            _ => Err(format!("a value of type {ty} is not a number").into()),
        }
    }

    pub fn integer(&self) -> Result<Term, Problem> {
        match self {
            Self::Integer { bits, .. } | Self::Pointer { bits, .. } => Ok(*bits),
            Self::Float(_) => Err(
                "expected an integer, but this is a float; convert it with a cast such as (i64)"
                    .into(),
            ),
        }
    }

    /// Whether it makes a comparison or a division unsigned.
    pub fn is_unsigned(&self) -> bool {
        matches!(self, Self::Integer { signed: false, .. } | Self::Pointer { .. })
    }

    /// The integer that an operator makes of this number alone.
    pub fn with_bits(&self, bits: Term) -> Value {
        Value::new(Type::Int { bits: 64, signed: !self.is_unsigned() }, bits)
    }

    pub fn truth(&self) -> Term {
        match self {
            Self::Integer { bits, .. } | Self::Pointer { bits, .. } => bits.nonzero(),
            // Both zeros are false, and a NaN is true.
            Self::Float(bits) => bits.truncate(bits.width() - 1).nonzero(),
        }
    }

    pub fn negated(&self) -> Value {
        match self {
            Self::Integer { bits, .. } | Self::Pointer { bits, .. } => self.with_bits(bits.neg()),
            Self::Float(bits) => Value::new(
                Type::Float { bits: bits.width() },
                bits.xor(bits.like(1 << (bits.width() - 1))),
            ),
        }
    }

    /// C's conversion. A float that is out of an integer's range saturates, as on RISC-V.
    pub fn convert(&self, to: &Type) -> Result<Term, Problem> {
        match (self, to, to.integer()) {
            (_, Type::Bool, _) => Ok(self.truth().zero_extend(8)),
            (_, Type::Float { bits: width @ ..=64 }, _) => Ok(self.float(*width)),
            (Self::Float(bits), _, Some((width, signed))) => {
                let integer = [[Integer::U32, Integer::I32], [Integer::U64, Integer::I64]]
                    [usize::from(width > 32)][usize::from(signed)];
                let operation = Operation::ToInteger { from: format_of(bits.width()), to: integer };
                Ok(rounded(operation, Rounding::TowardZero, &[*bits]).resize(width, signed))
            }
            (_, _, Some((width, _))) => Ok(self.integer()?.resize(width, true)),
            _ => Err(format!("a number cannot be converted to {to}").into()),
        }
    }

    pub fn float_width(&self) -> Option<u32> {
        if let Self::Float(bits) = self { Some(bits.width()) } else { None }
    }

    fn float(&self, width: u32) -> Term {
        let to = format_of(width);
        match *self {
            Self::Float(bits) if bits.width() == width => bits,
            Self::Float(bits) => {
                nearest(Operation::Convert { from: format_of(bits.width()), to }, &[bits])
            }
            Self::Integer { bits, signed: true } => {
                nearest(Operation::FromInteger { from: Integer::I64, to }, &[bits])
            }
            Self::Integer { bits, .. } | Self::Pointer { bits, .. } => {
                nearest(Operation::FromInteger { from: Integer::U64, to }, &[bits])
            }
        }
    }
}

pub(crate) fn apply(operator: Binary, left: &Number, right: &Number) -> Result<Value, Problem> {
    if let Some(width) = left.float_width().max(right.float_width()) {
        return on_floats(operator, left.float(width), right.float(width));
    }
    let (a, b) = (left.integer()?, right.integer()?);
    let stride = |pointer: &Type| Term::word(pointer.pointee().map_or(1, |to| to.size().max(1)));
    let moved = |ty: &Type, address: Term| Value::new(ty.clone(), address.truncate(ty.bits()));
    Ok(match (operator, left, right) {
        (Binary::Subtract, Number::Pointer { ty, .. }, Number::Pointer { .. }) => {
            integer_value(a.sub(b).sdiv(stride(ty)))
        }
        (Binary::Add, Number::Pointer { ty, .. }, Number::Integer { .. }) => {
            moved(ty, a.add(b.mul(stride(ty))))
        }
        (Binary::Add, Number::Integer { .. }, Number::Pointer { ty, .. }) => {
            moved(ty, b.add(a.mul(stride(ty))))
        }
        (Binary::Subtract, Number::Pointer { ty, .. }, _) => moved(ty, a.sub(b.mul(stride(ty)))),
        // On RV32 a register that holds a high address reads as negative, yet it equals that address.
        (_, Number::Pointer { ty, .. }, _) | (_, _, Number::Pointer { ty, .. })
            if operator.is_comparison() =>
        {
            truth_value(on_integers(
                operator.unsigned(),
                a.truncate(ty.bits()),
                b.truncate(ty.bits()),
            ))
        }
        _ => {
            let is_unsigned = left.is_unsigned() || right.is_unsigned() && !operator.is_shift();
            let bits = on_integers(if is_unsigned { operator.unsigned() } else { operator }, a, b);
            match operator.is_comparison() {
                true => truth_value(bits),
                false => Value::new(Type::Int { bits: 64, signed: !is_unsigned }, bits),
            }
        }
    })
}

/// Division by zero gives what RISC-V gives: a quotient of all ones, and the dividend as remainder.
fn on_integers(operator: Binary, a: Term, b: Term) -> Term {
    match operator {
        Binary::Multiply => a.mul(b),
        Binary::Divide(Signed) => b.nonzero().select(a.sdiv(b), Term::ones(64)),
        Binary::Divide(Unsigned) => a.udiv(b),
        Binary::Remainder(Signed) => a.srem(b),
        Binary::Remainder(Unsigned) => a.urem(b),
        Binary::Add => a.add(b),
        Binary::Subtract => a.sub(b),
        Binary::ShiftLeft => a.shl(b),
        Binary::ShiftRight(Signed) => a.ashr(b),
        Binary::ShiftRight(Unsigned) => a.lshr(b),
        Binary::Less(Signed) => a.slt(b),
        Binary::Less(Unsigned) => a.ult(b),
        Binary::LessOrEqual(Signed) => a.sle(b),
        Binary::LessOrEqual(Unsigned) => a.ule(b),
        Binary::Greater(Signed) => a.sgt(b),
        Binary::Greater(Unsigned) => a.ugt(b),
        Binary::GreaterOrEqual(Signed) => a.sge(b),
        Binary::GreaterOrEqual(Unsigned) => a.uge(b),
        Binary::Equal => a.equal(b),
        Binary::NotEqual => a.not_equal(b),
        Binary::BitAnd => a.and(b),
        Binary::BitXor => a.xor(b),
        Binary::BitOr => a.or(b),
        Binary::And | Binary::Or | Binary::Repeat => {
            unreachable!("these do not read both operands")
        }
    }
}

fn on_floats(operator: Binary, a: Term, b: Term) -> Result<Value, Problem> {
    let format = format_of(a.width());
    let compute =
        |operation| Value::new(Type::Float { bits: a.width() }, nearest(operation, &[a, b]));
    let compare = |comparison, a, b| {
        nearest(
            Operation::Compare { format, comparison, signalling: comparison != Comparison::Equal },
            &[a, b],
        )
    };
    Ok(match operator {
        Binary::Add => compute(Operation::Add(format)),
        Binary::Subtract => compute(Operation::Sub(format)),
        Binary::Multiply => compute(Operation::Mul(format)),
        Binary::Divide(Signed) => compute(Operation::Div(format)),
        Binary::Equal => truth_value(compare(Comparison::Equal, a, b)),
        Binary::NotEqual => truth_value(compare(Comparison::Equal, a, b).not()),
        Binary::Less(Signed) => truth_value(compare(Comparison::Less, a, b)),
        Binary::LessOrEqual(Signed) => truth_value(compare(Comparison::LessOrEqual, a, b)),
        Binary::Greater(Signed) => truth_value(compare(Comparison::Less, b, a)),
        Binary::GreaterOrEqual(Signed) => truth_value(compare(Comparison::LessOrEqual, b, a)),
        _ => return Err("this operator needs integers, but it was given a float".into()),
    })
}
