//! Comparisons, which give one bit. Only equality and "less" are nodes.

use crate::{Op, Term};

impl Term {
    pub fn equal(self, other: Term) -> Term {
        let (a, b) = self.constant_last(other);
        if a == b {
            return Term::TRUE;
        }
        if a.width() == 0 {
            return Term::node(Op::Equal, 1, &[a, b]);
        }
        let bits_differ = a.minimum() & !b.maximum() != 0 || b.minimum() & !a.maximum() != 0;
        if bits_differ || a.base_and_offset().0 == b.base_and_offset().0 {
            return Term::FALSE;
        }
        if let Some((x, y)) =
            narrowed(a, b, Op::ZeroExtend).or_else(|| narrowed(a, b, Op::SignExtend))
        {
            return x.equal(y);
        }
        match (a.op(), a.args(), b.as_constant()) {
            (_, _, Some(bit)) if a.width() == 1 => {
                if bit == 1 {
                    a
                } else {
                    a.not()
                }
            }
            (Op::Sub | Op::Xor, &[x, y], Some(0)) => {
                let (x, y) = x.constant_last(y);
                Term::node(Op::Equal, 1, &[x, y])
            }
            (Op::Add, &[x, k], Some(_)) if k.is_constant() => x.equal(b.sub(k)),
            (Op::Select, &[c, x, y], Some(_)) if x.is_constant() && y.is_constant() => {
                c.select(x.equal(b), y.equal(b))
            }
            _ => Term::node(Op::Equal, 1, &[a, b]),
        }
    }

    pub fn not_equal(self, other: Term) -> Term {
        self.equal(other).not()
    }

    /// Whether any bit is set.
    pub fn nonzero(self) -> Term {
        self.not_equal(self.like(0))
    }

    pub fn ult(self, other: Term) -> Term {
        self.common_width(other);
        if self == other || self.minimum() >= other.maximum() {
            Term::FALSE
        } else if self.maximum() < other.minimum() {
            Term::TRUE
        } else if self.is_zero() {
            other.nonzero()
        } else if other.as_constant() == Some(1) {
            self.nonzero().not()
        } else if let Some((a, b)) = narrowed(self, other, Op::ZeroExtend) {
            a.ult(b)
        } else {
            Term::node(Op::ULess, 1, &[self, other])
        }
    }

    pub fn slt(self, other: Term) -> Term {
        self.common_width(other);
        if self == other {
            Term::FALSE
        } else if self.is_nonnegative() && other.is_nonnegative() {
            self.ult(other)
        } else if let Some((a, b)) = narrowed(self, other, Op::SignExtend) {
            a.slt(b)
        } else {
            Term::node(Op::SLess, 1, &[self, other])
        }
    }

    pub fn ule(self, other: Term) -> Term {
        other.ult(self).not()
    }

    pub fn sle(self, other: Term) -> Term {
        other.slt(self).not()
    }

    pub fn ugt(self, other: Term) -> Term {
        other.ult(self)
    }

    pub fn sgt(self, other: Term) -> Term {
        other.slt(self)
    }

    pub fn uge(self, other: Term) -> Term {
        other.ule(self)
    }

    pub fn sge(self, other: Term) -> Term {
        other.sle(self)
    }
}

/// The originals, when both terms are the same extension of one width, or constants that could be.
fn narrowed(a: Term, b: Term, extension: Op) -> Option<(Term, Term)> {
    let width = [a, b].into_iter().find(|term| term.op() == extension)?.args()[0].width();
    let original = |term: Term| {
        if term.op() == extension {
            return Some(term.args()[0]).filter(|inner| inner.width() == width);
        }
        let low = Term::constant(width, term.as_constant()?);
        (Term::node(extension, term.width(), &[low]) == term).then_some(low)
    };
    original(a).zip(original(b))
}
