//! The bits of a term that are the same for every value of its symbols.

use crate::{Op, Term, mask};

#[derive(Clone, Copy, Default)]
pub(crate) struct Known {
    pub zeros: u128,
    pub ones: u128,
}

impl Known {
    pub fn exactly(width: u32, value: u128) -> Self {
        Self { zeros: !value & mask(width), ones: value }
    }

    pub fn of(op: Op, width: u32, args: &[Term]) -> Self {
        let arg = |index: usize| args.get(index).map_or(Self::default(), |term| term.known());
        let (a, b) = (arg(0), arg(1));
        let shift = args.get(1).and_then(|term| term.as_constant()).filter(|&by| by < width.into());
        let at_most = |maximum: u128| !mask(128 - maximum.leading_zeros());
        let (zeros, ones) = match (op, shift) {
            (Op::Not, _) => (a.ones, a.zeros),
            (Op::And, _) => (a.zeros | b.zeros, a.ones & b.ones),
            (Op::Or, _) => (a.zeros & b.zeros, a.ones | b.ones),
            (Op::Xor, _) => {
                (a.zeros & b.zeros | a.ones & b.ones, a.zeros & b.ones | a.ones & b.zeros)
            }
            (Op::Add, _) => {
                let high = args[0].maximum().checked_add(args[1].maximum()).map_or(0, at_most);
                (high | mask((a.zeros & b.zeros).trailing_ones()), 0)
            }
            (Op::Sub, _) => (mask((a.zeros & b.zeros).trailing_ones()), 0),
            (Op::Mul, _) => (mask((a.zeros.trailing_ones() + b.zeros.trailing_ones()).min(128)), 0),
            (Op::Shl, Some(by)) => (a.zeros << by | mask(by as u32), a.ones << by),
            (Op::LShr, Some(by)) => (a.zeros >> by | !mask(width - by as u32), a.ones >> by),
            (Op::LShr | Op::URem, _) => (at_most(args[0].maximum()), 0),
            (Op::Select, _) => (b.zeros & arg(2).zeros, b.ones & arg(2).ones),
            (Op::Extract { low }, _) => (a.zeros >> low, a.ones >> low),
            (Op::ZeroExtend, _) => (a.zeros | !mask(args[0].width()), a.ones),
            (Op::SignExtend, _) => (a.zeros, a.ones),
            (Op::Concat, _) => {
                let by = args[1].width();
                (a.zeros << by | b.zeros, a.ones << by | b.ones)
            }
            (Op::LeadingZeros | Op::TrailingZeros | Op::CountOnes, _) => (at_most(width.into()), 0),
            _ => (0, 0),
        };
        Self { zeros: zeros & mask(width), ones: ones & mask(width) }
    }
}

impl Term {
    /// An upper bound on the unsigned value.
    pub fn maximum(self) -> u128 {
        !self.known().zeros & mask(self.width())
    }

    /// A lower bound on the unsigned value.
    pub fn minimum(self) -> u128 {
        self.known().ones
    }

    /// Whether the top bit is zero for every value.
    pub fn is_nonnegative(self) -> bool {
        self.maximum() >> (self.width() - 1) == 0
    }
}
