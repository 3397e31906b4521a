//! Sums, products, quotients and floats.

use crate::{FloatOperation, Op, Term};

// The names are those of the operators, but a term is built, and widths must agree.
#[allow(clippy::should_implement_trait)]
impl Term {
    pub(crate) fn binary(self, op: Op, other: Term) -> Term {
        Term::node(op, self.common_width(other), &[self, other])
    }

    /// Puts a constant operand of a commutative operation on the right.
    pub(crate) fn constant_last(self, other: Term) -> (Term, Term) {
        self.common_width(other);
        if self.is_constant() { (other, self) } else { (self, other) }
    }

    /// Splits `base + constant`. A constant has no base.
    pub fn base_and_offset(self) -> (Option<Term>, u128) {
        match (self.op(), self.args()) {
            (Op::Constant(value), _) => (None, value),
            (Op::Add, &[base, offset]) if let Some(offset) = offset.as_constant() => {
                (Some(base), offset)
            }
            _ => (Some(self), 0),
        }
    }

    fn offset_from(base: Option<Term>, offset: Term) -> Term {
        match base {
            None => offset,
            Some(base) if offset.is_zero() => base,
            Some(base) => base.binary(Op::Add, offset),
        }
    }

    /// Keeps any constant outermost, so that addresses stay `base + offset`.
    pub fn add(self, other: Term) -> Term {
        self.common_width(other);
        let ((a, i), (b, j)) = (self.base_and_offset(), other.base_and_offset());
        let base = match (a, b) {
            (Some(a), Some(b)) => Some(match (a.op(), b.op()) {
                (Op::Sub, _) if a.args()[1] == b => a.args()[0],
                (_, Op::Sub) if b.args()[1] == a => b.args()[0],
                (_, Op::Negate) => a.sub(b.args()[0]),
                _ => a.binary(Op::Add, b),
            }),
            (a, b) => a.or(b),
        };
        Self::with_offset(base, self.like(i.wrapping_add(j)))
    }

    fn with_offset(base: Option<Term>, offset: Term) -> Term {
        let (base, inner) = base.map_or((None, 0), Term::base_and_offset);
        Self::offset_from(base, offset.like(inner).binary(Op::Add, offset))
    }

    pub fn sub(self, other: Term) -> Term {
        self.common_width(other);
        let ((a, i), (b, j)) = (self.base_and_offset(), other.base_and_offset());
        let base = match (a, b) {
            _ if a == b => None,
            (Some(a), Some(b)) => Some(match a.op() {
                Op::Add if a.args()[1] == b => a.args()[0],
                Op::Add if a.args()[0] == b => a.args()[1],
                _ => a.binary(Op::Sub, b),
            }),
            (a, b) => a.or(b.map(Term::neg)),
        };
        Self::with_offset(base, self.like(i.wrapping_sub(j)))
    }

    pub fn neg(self) -> Term {
        match self.op() {
            Op::Negate => self.args()[0],
            _ => Term::node(Op::Negate, self.width(), &[self]),
        }
    }

    pub fn mul(self, other: Term) -> Term {
        let (a, b) = self.constant_last(other);
        match b.as_constant() {
            Some(0) => b,
            Some(1) => a,
            _ if b.is_ones() => a.neg(),
            _ => a.binary(Op::Mul, b),
        }
    }

    pub fn mul_high_signed(self, other: Term) -> Term {
        self.mul_high(Op::MulHighSigned, other)
    }

    pub fn mul_high_unsigned(self, other: Term) -> Term {
        self.mul_high(Op::MulHighUnsigned, other)
    }

    fn mul_high(self, op: Op, other: Term) -> Term {
        assert!(self.width() <= 64, "the product of {self} and {other} is too wide");
        let (a, b) = self.constant_last(other);
        if b.is_zero() { b } else { a.binary(op, b) }
    }

    pub fn udiv(self, other: Term) -> Term {
        match other.as_constant() {
            Some(by) if by.is_power_of_two() => self.lshr(other.like(by.ilog2().into())),
            _ => self.binary(Op::UDiv, other),
        }
    }

    pub fn urem(self, other: Term) -> Term {
        match other.as_constant() {
            Some(by) if by.is_power_of_two() => self.and(other.like(by - 1)),
            _ => self.binary(Op::URem, other),
        }
    }

    pub fn sdiv(self, other: Term) -> Term {
        if self.is_nonnegative() && other.is_nonnegative() {
            self.udiv(other)
        } else {
            self.binary(Op::SDiv, other)
        }
    }

    pub fn srem(self, other: Term) -> Term {
        if self.is_nonnegative() && other.is_nonnegative() {
            self.urem(other)
        } else {
            self.binary(Op::SRem, other)
        }
    }

    pub fn leading_zeros(self) -> Term {
        Term::node(Op::LeadingZeros, self.width(), &[self])
    }

    pub fn trailing_zeros(self) -> Term {
        Term::node(Op::TrailingZeros, self.width(), &[self])
    }

    pub fn count_ones(self) -> Term {
        Term::node(Op::CountOnes, self.width(), &[self])
    }

    /// The result of a float operation. `rounding` has three bits, and a comparison ignores it.
    pub fn float(operation: FloatOperation, rounding: Term, operands: &[Term]) -> Term {
        Term::node(
            Op::Float(operation),
            operation.result_width(),
            &[&[rounding], operands].concat(),
        )
    }

    pub fn float_flags(operation: FloatOperation, rounding: Term, operands: &[Term]) -> Term {
        Term::node(Op::FloatFlags(operation), 5, &[&[rounding], operands].concat())
    }
}
