//! Words of any width, as terms of 64 bits. Operations mean what they mean in SMT-LIB.

use num_bigint::BigUint;
use smallvec::SmallVec;
use strata_term::Term;

pub const LIMB: u32 = 64;

/// Lowest limb first. Only the last may be narrower than [`LIMB`].
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Wide(pub SmallVec<[Term; 2]>);

impl From<Term> for Wide {
    fn from(term: Term) -> Self {
        Self([term].into_iter().collect())
    }
}

impl Wide {
    /// From a function of each limb's number and width.
    pub fn build(width: u32, mut limb: impl FnMut(usize, u32) -> Term) -> Self {
        Self(
            (0..width.div_ceil(LIMB))
                .map(|at| limb(at as usize, LIMB.min(width - at * LIMB)))
                .collect(),
        )
    }

    pub fn constant(width: u32, value: &BigUint) -> Self {
        let digits = value.to_u64_digits();
        Self::build(width, |at, width| {
            Term::constant(width, digits.get(at).copied().unwrap_or(0).into())
        })
    }

    pub fn like(&self, value: u32) -> Self {
        Self::constant(self.width(), &value.into())
    }

    pub fn width(&self) -> u32 {
        self.0.iter().map(|limb| limb.width()).sum()
    }

    /// The whole of a word of at most 64 bits.
    pub fn term(&self) -> Term {
        self.0[0]
    }

    fn is_narrow(&self) -> bool {
        self.0.len() == 1
    }

    pub fn zip(&self, other: &Self, mut operation: impl FnMut(Term, Term) -> Term) -> Self {
        Self(self.0.iter().zip(&other.0).map(|(&a, &b)| operation(a, b)).collect())
    }

    pub fn not(&self) -> Self {
        Self(self.0.iter().map(|limb| limb.not()).collect())
    }

    pub fn choose(condition: Term, a: &Self, b: &Self) -> Self {
        a.zip(b, |a, b| condition.select(a, b))
    }

    /// At most 64 bits.
    fn bits(&self, low: u32, width: u32) -> Term {
        let (limb, offset) = (self.0[(low / LIMB) as usize], low % LIMB);
        let here = width.min(LIMB - offset);
        let part = limb.extract(offset + here - 1, offset);
        if here == width { part } else { self.bits(low + here, width - here).concat(part) }
    }

    pub fn sign(&self) -> Term {
        self.bits(self.width() - 1, 1)
    }

    pub fn slice(&self, low: u32, width: u32) -> Self {
        Self::build(width, |at, width| self.bits(low + at as u32 * LIMB, width))
    }

    pub fn concat(&self, low: &Self) -> Self {
        let seam = low.width();
        Self::build(self.width() + seam, |at, width| match at as u32 * LIMB {
            start if start + width <= seam => low.bits(start, width),
            start if start >= seam => self.bits(start - seam, width),
            start => self.bits(0, start + width - seam).concat(low.bits(start, seam - start)),
        })
    }

    pub fn extend(&self, width: u32, signed: bool) -> Self {
        let fill = if signed { self.sign() } else { Term::FALSE };
        Self::build(width, |at, width| match self.0.get(at) {
            Some(limb) => limb.resize(width, signed),
            None => fill.sign_extend(width),
        })
    }

    pub fn equal(&self, other: &Self) -> Term {
        Term::all(self.zip(other, Term::equal).0)
    }

    pub fn nonzero(&self) -> Term {
        Term::any(self.0.iter().map(|limb| limb.nonzero()))
    }

    pub fn parity(&self) -> Term {
        (0..self.width()).map(|bit| self.bits(bit, 1)).fold(Term::FALSE, Term::xor)
    }

    pub fn less(&self, other: &Self, signed: bool) -> Term {
        let limbs = self.0.iter().zip(&other.0).enumerate();
        limbs.fold(Term::FALSE, |below, (at, (&a, &b))| {
            let here = if signed && at + 1 == self.0.len() { a.slt(b) } else { a.ult(b) };
            here.or(below.and(a.equal(b)))
        })
    }

    pub fn add(&self, other: &Self) -> Self {
        let mut carry = Term::FALSE;
        self.zip(other, |a, b| {
            let sum = a.add(b).add(carry.zero_extend(a.width()));
            carry = sum.ult(a).or(carry.and(sum.equal(a)));
            sum
        })
    }

    pub fn subtract(&self, other: &Self) -> Self {
        let mut borrow = Term::FALSE;
        self.zip(other, |a, b| {
            let difference = a.sub(b).sub(borrow.zero_extend(a.width()));
            borrow = a.ult(b).or(borrow.and(a.equal(b)));
            difference
        })
    }

    pub fn negate(&self) -> Self {
        self.like(0).subtract(self)
    }

    pub fn negate_if(&self, condition: Term) -> Self {
        Self::choose(condition, &self.negate(), self)
    }

    pub fn multiply(&self, other: &Self) -> Self {
        if self.is_narrow() {
            return self.term().mul(other.term()).into();
        }
        let whole = self.width().next_multiple_of(LIMB);
        let (a, b) = (self.extend(whole, false), other.extend(whole, false));
        let row = |offset: usize, factor: Term, half: fn(Term, Term) -> Term| {
            Self::build(whole, |at, _| {
                at.checked_sub(offset).map_or(Term::word(0), |at| half(a.0[at], factor))
            })
        };
        let rows = b.0.iter().enumerate().flat_map(|(at, &factor)| {
            [row(at, factor, Term::mul), row(at + 1, factor, Term::mul_high_unsigned)]
        });
        rows.fold(a.like(0), |sum, row| sum.add(&row)).slice(0, self.width())
    }

    /// The quotient and the remainder.
    pub fn divide(&self, divisor: &Self, signed: bool) -> (Self, Self) {
        if signed {
            let (a, b) = (self.sign(), divisor.sign());
            let (quotient, rest) = self.negate_if(a).divide(&divisor.negate_if(b), false);
            return (quotient.negate_if(a.xor(b)), rest.negate_if(a));
        }
        if self.is_narrow() {
            return (self.zip(divisor, Term::udiv), self.zip(divisor, Term::urem));
        }
        let width = self.width();
        let divisor = divisor.extend(width + 1, false);
        let (mut quotient, mut rest) = (Self::default(), self.like(0));
        for bit in (0..width).rev() {
            let trial = rest.concat(&self.slice(bit, 1));
            let fits = trial.less(&divisor, false).not();
            rest = Self::choose(fits, &trial.subtract(&divisor), &trial).slice(0, width);
            quotient = quotient.concat(&fits.into());
        }
        (quotient, rest)
    }

    pub fn shift_left(&self, amount: &Self) -> Self {
        if self.is_narrow() {
            return self.zip(amount, Term::shl);
        }
        let zeros = self.like(0);
        self.barrel(amount, &zeros, |word, by| {
            word.concat(&zeros.slice(0, by)).slice(0, self.width())
        })
    }

    pub fn shift_right(&self, amount: &Self, signed: bool) -> Self {
        if self.is_narrow() {
            return self.zip(amount, if signed { Term::ashr } else { Term::lshr });
        }
        let width = self.width();
        let fill = self.extend(2 * width, signed).slice(width, width);
        self.barrel(amount, &fill, |word, by| word.extend(width + by, signed).slice(by, width))
    }

    /// A shift by each power of two in turn. `beyond` is the result when every bit has gone.
    fn barrel(&self, amount: &Self, beyond: &Self, shift: impl Fn(&Self, u32) -> Self) -> Self {
        let stages = self.width().next_power_of_two().ilog2();
        let shifted = (0..stages).fold(self.clone(), |word, stage| {
            Self::choose(amount.bits(stage, 1), &shift(&word, 1 << stage), &word)
        });
        Self::choose(amount.slice(stages, self.width() - stages).nonzero(), beyond, &shifted)
    }
}
