//! Changing width: extraction, extension and concatenation.

use crate::{Op, Term};

/// How far a slice is pushed into a term. It bounds both recursion and time.
const REWRITE_DEPTH: u32 = 6;

impl Term {
    /// Bits `high` down to `low`, both included.
    pub fn extract(self, high: u32, low: u32) -> Term {
        assert!(low <= high && high < self.width(), "{self} has no bits {high}..{low}");
        self.slice(low, high - low + 1, REWRITE_DEPTH)
    }

    pub fn bit(self, index: u32) -> Term {
        self.extract(index, index)
    }

    pub fn truncate(self, width: u32) -> Term {
        self.extract(width - 1, 0)
    }

    fn slice(self, low: u32, width: u32, depth: u32) -> Term {
        if width == self.width() {
            return self;
        }
        let pushed = depth.checked_sub(1).and_then(|depth| self.push_slice(low, width, depth));
        pushed.unwrap_or_else(|| Term::node(Op::Extract { low }, width, &[self]))
    }

    fn push_slice(self, low: u32, width: u32, depth: u32) -> Option<Term> {
        let end = low + width;
        let part = |term: Term| term.slice(low, width, depth);
        let is_extension =
            |term: Term| matches!(term.op(), Op::ZeroExtend | Op::SignExtend | Op::Constant(_));
        Some(match (self.op(), self.args()) {
            (Op::Extract { low: inner }, &[x]) => x.slice(inner + low, width, depth),
            (Op::ZeroExtend | Op::SignExtend, &[x]) if end <= x.width() => part(x),
            (Op::ZeroExtend, &[x]) if low < x.width() => {
                x.slice(low, x.width() - low, depth).zero_extend(width)
            }
            (Op::SignExtend, &[x]) => {
                let from = low.min(x.width() - 1);
                x.slice(from, x.width() - from, depth).sign_extend(width)
            }
            // Picking a lane is free of the bound: each step leaves a narrower term.
            (Op::Concat, &[_, y]) if end <= y.width() => y.slice(low, width, depth + 1),
            (Op::Concat, &[x, y]) if low >= y.width() => x.slice(low - y.width(), width, depth + 1),
            (Op::Concat, &[x, y]) => {
                x.slice(0, end - y.width(), depth).concat(y.slice(low, y.width() - low, depth))
            }
            (Op::Select, &[c, x, y]) if x.is_constant() && y.is_constant() => {
                c.select(part(x), part(y))
            }
            // Sail's unbounded integers become 128-bit terms, of which a model keeps one half.
            (Op::Add | Op::Sub | Op::Mul | Op::Negate, args)
                if self.width() > 64 && low == 0 && width <= 64 =>
            {
                Term::build(
                    self.op(),
                    width,
                    &args.iter().map(|&arg| part(arg)).collect::<Vec<_>>(),
                )
            }
            (Op::Select, &[c, x, y]) if self.width() > 64 && width <= 64 => {
                c.select(part(x), part(y))
            }
            (Op::Mul, &[x, y]) if low == 64 && width == 64 => high_product(x, y)?,
            // Only operands that get simpler: the bytes of a stored value must join up again.
            (Op::Add | Op::Sub | Op::Mul | Op::And | Op::Or | Op::Xor, &[x, y])
                if low == 0
                    && (width > 8 || !self.width().is_multiple_of(8))
                    && is_extension(x)
                    && is_extension(y) =>
            {
                Term::build(self.op(), width, &[part(x), part(y)])
            }
            _ => return None,
        })
    }

    pub fn zero_extend(self, width: u32) -> Term {
        assert!(width >= self.width(), "{self} is wider than {width} bits");
        match self.op() {
            _ if width == self.width() => self,
            Op::ZeroExtend => self.args()[0].zero_extend(width),
            Op::Extract { low: 0 }
                if self.args()[0].width() == width
                    && self.args()[0].maximum() >> self.width() == 0 =>
            {
                self.args()[0]
            }
            _ => Term::node(Op::ZeroExtend, width, &[self]),
        }
    }

    pub fn sign_extend(self, width: u32) -> Term {
        assert!(width >= self.width(), "{self} is wider than {width} bits");
        match self.op() {
            _ if width == self.width() => self,
            _ if self.is_nonnegative() => self.zero_extend(width),
            Op::SignExtend => self.args()[0].sign_extend(width),
            _ => Term::node(Op::SignExtend, width, &[self]),
        }
    }

    /// Truncates or extends, whichever `width` needs.
    pub fn resize(self, width: u32, signed: bool) -> Term {
        if width <= self.width() {
            self.truncate(width)
        } else if signed {
            self.sign_extend(width)
        } else {
            self.zero_extend(width)
        }
    }

    /// This term above `low`.
    pub fn concat(self, low: Term) -> Term {
        let width = self.width() + low.width();
        if self.is_zero() {
            return low.zero_extend(width);
        }
        if let Op::Extract { low: start } = self.op()
            && let Some(from) = start.checked_sub(low.width())
            && self.args()[0].extract(start - 1, from) == low
        {
            return self.args()[0].extract(start + self.width() - 1, from);
        }
        if let (Op::Select, &[choice, a, b]) = (self.op(), self.args())
            && [a, b, low].iter().all(|part| part.is_constant())
        {
            return choice.select(a.concat(low), b.concat(low));
        }
        Term::node(Op::Concat, width, &[self, low])
    }

    /// Joins bytes given lowest first. The bytes of one value give that value back.
    pub fn from_bytes(bytes: &[Term]) -> Term {
        let width = 8 * bytes.len() as u32;
        let splits_into_bytes = |whole: &Term| whole.to_bytes().eq(bytes.iter().copied());
        let sources = bytes.iter().rev().filter_map(|byte| byte.args().first());
        let mut wholes = sources
            .filter(|source| source.width() > 0)
            .flat_map(|source| [false, true].map(|signed| source.resize(width, signed)));
        wholes
            .find(splits_into_bytes)
            .unwrap_or_else(|| bytes[1..].iter().fold(bytes[0], |low, byte| byte.concat(low)))
    }

    /// The bytes of a whole number of them, lowest first.
    pub fn to_bytes(self) -> impl Iterator<Item = Term> {
        (0..self.width() / 8).map(move |index| self.extract(8 * index + 7, 8 * index))
    }
}

/// The upper half of a 128-bit product, if both factors are extensions of 64 bits.
fn high_product(x: Term, y: Term) -> Option<Term> {
    let half = |wide: Term| {
        let low = wide.truncate(64);
        [false, true]
            .into_iter()
            .find(|&signed| low.resize(128, signed) == wide)
            .map(|signed| (low, signed))
    };
    Some(match (half(x)?, half(y)?) {
        ((a, false), (b, false)) => a.mul_high_unsigned(b),
        ((a, true), (b, true)) => a.mul_high_signed(b),
        ((signed, true), (other, false)) | ((other, false), (signed, true)) => {
            signed.mul_high_unsigned(other).sub(signed.ashr(Term::word(63)).and(other))
        }
    })
}
