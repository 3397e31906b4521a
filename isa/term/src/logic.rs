//! Bitwise operations, shifts and selection. On one bit, these are the connectives.

use crate::{Op, Term};

// The names are those of the operators, but a term is built, and widths must agree.
#[allow(clippy::should_implement_trait)]
impl Term {
    pub fn not(self) -> Term {
        match self.op() {
            Op::Not => self.args()[0],
            _ => Term::node(Op::Not, self.width(), &[self]),
        }
    }

    pub fn is_complement_of(self, other: Term) -> bool {
        let negates = |a: Term, b: Term| a.op() == Op::Not && a.args()[0] == b;
        negates(self, other) || negates(other, self)
    }

    pub fn and(self, other: Term) -> Term {
        let (a, b) = self.constant_last(other);
        match (a.op(), a.args()) {
            _ if a == b || a.maximum() & !b.minimum() == 0 => a,
            _ if a.is_complement_of(b) => a.like(0),
            (Op::And, &[x, y]) if x == b || y == b => a,
            (Op::And, &[x, k]) if k.is_constant() && b.is_constant() => x.binary(Op::And, k.and(b)),
            _ => a.binary(Op::And, b),
        }
    }

    pub fn or(self, other: Term) -> Term {
        let (a, b) = self.constant_last(other);
        match (a.op(), a.args()) {
            _ if a == b || b.maximum() & !a.minimum() == 0 => a,
            _ if a.is_complement_of(b) => Term::ones(a.width()),
            (Op::Or, &[x, y]) if x == b || y == b => a,
            _ => a.binary(Op::Or, b),
        }
    }

    pub fn xor(self, other: Term) -> Term {
        let (a, b) = self.constant_last(other);
        match (a.op(), a.args()) {
            _ if a == b => a.like(0),
            _ if b.is_zero() => a,
            _ if b.is_ones() => a.not(),
            (Op::Xor, &[x, y]) if y == b => x,
            (Op::Xor, &[x, y]) if x == b => y,
            _ => a.binary(Op::Xor, b),
        }
    }

    pub fn implies(self, other: Term) -> Term {
        self.not().or(other)
    }

    pub fn all(conditions: impl IntoIterator<Item = Term>) -> Term {
        conditions.into_iter().fold(Term::TRUE, Term::and)
    }

    pub fn any(conditions: impl IntoIterator<Item = Term>) -> Term {
        conditions.into_iter().fold(Term::FALSE, Term::or)
    }

    pub fn shl(self, amount: Term) -> Term {
        self.shift(Op::Shl, amount)
    }

    pub fn lshr(self, amount: Term) -> Term {
        self.shift(Op::LShr, amount)
    }

    pub fn ashr(self, amount: Term) -> Term {
        self.shift(if self.is_nonnegative() { Op::LShr } else { Op::AShr }, amount)
    }

    fn shift(self, op: Op, amount: Term) -> Term {
        let width = self.common_width(amount);
        if amount.is_zero() || self.is_zero() {
            self
        } else if op != Op::AShr && amount.minimum() >= width.into() {
            self.like(0)
        } else {
            self.binary(op, amount)
        }
    }

    /// `if_true` where this one-bit term is 1, else `if_false`. They may be memories.
    pub fn select(self, if_true: Term, if_false: Term) -> Term {
        assert_eq!(self.width(), 1, "{self} is not a truth value");
        let width = if_true.common_width(if_false);
        if let Some(known) = self.as_bool() {
            return if known { if_true } else { if_false };
        }
        if self.op() == Op::Not {
            return self.args()[0].select(if_false, if_true);
        }
        let decided = |term: Term, arm: usize| match term.op() {
            Op::Select if term.args()[0] == self => term.args()[arm],
            _ => term,
        };
        let (a, b) = (decided(if_true, 1), decided(if_false, 2));
        if a == b
            || (self.op() == Op::Equal && [[a, b], [b, a]].iter().any(|pair| self.args() == pair))
        {
            return b;
        }
        match (a.as_constant(), b.as_constant()) {
            (Some(1), Some(0)) => self.zero_extend(width),
            (Some(0), Some(1)) => self.not().zero_extend(width),
            (Some(1), _) if width == 1 => self.or(b),
            (Some(0), _) if width == 1 => self.not().and(b),
            (_, Some(1)) if width == 1 => self.not().or(a),
            (_, Some(0)) if width == 1 => self.and(a),
            _ if a.op() == Op::Concat && b.op() == Op::Concat && a.args()[0] == b.args()[0] => {
                let low =
                    Term::node(Op::Select, a.args()[1].width(), &[self, a.args()[1], b.args()[1]]);
                a.args()[0].concat(low)
            }
            _ => Term::node(Op::Select, width, &[self, a, b]),
        }
    }
}
