//! Sail's unbounded integers as fixed-width terms.
//!
//! A symbolic integer carries an exact interval. Each operation works out the interval of its
//! result and computes at a width that holds it, so nothing ever wraps.

use crate::{Value, error::Fault};
use num_bigint::BigInt;
use num_traits::{One, Signed, ToPrimitive, Zero};
use std::sync::Arc;
use strata_term::{MAX_WIDTH, Op, Term};

/// The term is two's complement if `low` is negative, and unsigned otherwise.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Integer {
    term: Term,
    low: BigInt,
    high: BigInt,
}

/// The narrowest usual width, from `least`, that holds the interval.
fn width_for(low: &BigInt, high: &BigInt, least: u32) -> Result<u32, Fault> {
    let bits = if low.is_negative() {
        (low + 1u8).bits().max(high.max(&BigInt::ZERO).bits()) + 1
    } else {
        high.bits()
    };
    let fitting =
        [32, 64, MAX_WIDTH].into_iter().find(|&width| width >= least && u64::from(width) >= bits);
    fitting.ok_or(Fault::Symbolic("an integer of over 128 bits"))
}

/// A sum, in which a loop over the bits of a word becomes one population count. The JIT has an
/// instruction for that, and no solver could prove two differently shaped chains of 64 sums equal.
fn add_counting_bits(count: Term, next: Term) -> Term {
    let ones_below = |word: Term, end: u32| {
        let low = word.truncate(end);
        if end == 1 { low } else { low.count_ones() }.resize(count.width(), false)
    };
    if let (Op::ZeroExtend, &[bit]) = (next.op(), next.args())
        && let (Op::Extract { low: position @ 1.. }, &[word], 1) =
            (bit.op(), bit.args(), bit.width())
        && count == ones_below(word, position)
    {
        return ones_below(word, position + 1);
    }
    count.add(next)
}

impl Integer {
    pub(crate) fn of(value: &Value) -> Option<Self> {
        if let Value::SymbolicInt(integer) = value {
            return Some(Self::clone(integer));
        }
        let known = value.known_int()?;
        let width = width_for(&known, &known, 0).ok()?;
        let bits = known.to_u128().or(known.to_i128().map(|signed| signed as u128))?;
        Some(Self { term: Term::constant(width, bits), low: known.clone(), high: known })
    }

    pub(crate) fn unsigned(term: Term) -> Value {
        Self { term, low: term.minimum().into(), high: term.maximum().into() }.into_value()
    }

    pub(crate) fn signed(term: Term) -> Value {
        if term.is_nonnegative() {
            return Self::unsigned(term);
        }
        let significant = if term.op() == Op::SignExtend { term.args()[0] } else { term };
        let half = BigInt::one() << (significant.width() - 1);
        Self { term, low: -&half, high: half - 1u8 }.into_value()
    }

    fn into_value(self) -> Value {
        match (self.term.as_constant(), self.term.as_signed()) {
            (_, Some(known)) if self.is_signed() => Value::big(known.into()),
            (Some(known), _) => Value::big(known.into()),
            _ => Value::SymbolicInt(Arc::new(self)),
        }
    }

    pub fn term(&self) -> Term {
        self.term
    }

    pub(crate) fn with_term(&self, term: Term) -> Value {
        Self { term, ..self.clone() }.into_value()
    }

    pub fn is_signed(&self) -> bool {
        self.low.is_negative()
    }

    /// The value modulo 2^`width`.
    pub(crate) fn bits(&self, width: u32) -> Term {
        self.term.resize(width, self.is_signed())
    }

    /// The value as a shift amount of `width` bits, where anything too large stays too large.
    pub(crate) fn shift_amount(&self, width: u32) -> Term {
        let amount = self.bits(self.term.width().max(width));
        let in_range = amount.ult(amount.like(width.into()));
        if amount.width() == width {
            amount
        } else {
            in_range.select(amount.truncate(width), Term::ones(width))
        }
    }

    fn combine(
        &self,
        other: &Self,
        low: BigInt,
        high: BigInt,
        build: impl Fn(Term, Term) -> Term,
    ) -> Result<Value, Fault> {
        let width = width_for(&low, &high, self.term.width().max(other.term.width()).min(64))?;
        Ok(Self { term: build(self.bits(width), other.bits(width)), low, high }.into_value())
    }

    /// Both values exactly, at one width, and whether that is as two's complement.
    fn aligned(&self, other: &Self) -> Result<(Term, Term, bool), Fault> {
        let low = (&self.low).min(&other.low);
        let width = width_for(
            low,
            (&self.high).max(&other.high),
            self.term.width().max(other.term.width()).min(64),
        )?;
        Ok((self.bits(width), other.bits(width), low.is_negative()))
    }

    pub(crate) fn add(&self, other: &Self) -> Result<Value, Fault> {
        self.combine(other, &self.low + &other.low, &self.high + &other.high, add_counting_bits)
    }

    pub(crate) fn subtract(&self, other: &Self) -> Result<Value, Fault> {
        self.combine(other, &self.low - &other.high, &self.high - &other.low, Term::sub)
    }

    pub(crate) fn multiply(&self, other: &Self) -> Result<Value, Fault> {
        let mut corners = [
            &self.low * &other.low,
            &self.low * &other.high,
            &self.high * &other.low,
            &self.high * &other.high,
        ];
        corners.sort();
        let [low, .., high] = corners;
        self.combine(other, low, high, Term::mul)
    }

    pub(crate) fn select(&self, condition: Term, other: &Self) -> Result<Value, Fault> {
        let (low, high) = ((&self.low).min(&other.low), (&self.high).max(&other.high));
        let select = |a: Term, b: Term| {
            let adds_bit = |(bit, more, less): &(Term, Term, Term)| {
                matches!(bit.op(), Op::Extract { .. }) && *more == less.add(less.like(1))
            };
            match [(condition, a, b), (condition.not(), b, a)].into_iter().find(adds_bit) {
                Some((bit, _, less)) => add_counting_bits(less, bit.zero_extend(less.width())),
                None => condition.select(a, b),
            }
        };
        self.combine(other, low.clone(), high.clone(), select)
    }

    /// Truncates. Sail's types rule out a zero divisor, so the result for one is arbitrary.
    pub(crate) fn quotient(&self, divisor: &Self) -> Result<Value, Fault> {
        let (a, b, signed) = self.aligned(divisor)?;
        if !signed {
            return Ok(
                Self { term: a.udiv(b), low: BigInt::ZERO, high: self.high.clone() }.into_value()
            );
        }
        let high = self.low.abs().max(self.high.abs());
        let low = -&high;
        let width = width_for(&low, &high, a.width())?;
        // The least value over -1 is the one quotient that does not fit its operands' width.
        let least = 1 << (a.width() - 1);
        let overflows = a.equal(a.like(least)).and(b.equal(Term::ones(a.width())));
        let term = overflows.select(Term::constant(width, least), a.sdiv(b).sign_extend(width));
        Ok(Self { term, low, high }.into_value())
    }

    pub(crate) fn remainder(&self, divisor: &Self) -> Result<Value, Fault> {
        let (a, b, signed) = self.aligned(divisor)?;
        let term = if signed { a.srem(b) } else { a.urem(b) };
        let below_divisor = divisor.low.is_positive().then(|| &divisor.high - 1u8);
        let high = below_divisor.unwrap_or_else(|| self.high.clone().max(BigInt::zero()));
        Ok(Self { term, low: self.low.clone().min(BigInt::zero()), high }.into_value())
    }

    pub(crate) fn less(&self, other: &Self) -> Result<Term, Fault> {
        if self.high < other.low || self.low >= other.high {
            return Ok(Term::bool(self.high < other.low));
        }
        if let Some(split) = self.by_cases(other, Self::less) {
            return split;
        }
        let (a, b, signed) = self.aligned(other)?;
        Ok(if signed { a.slt(b) } else { a.ult(b) })
    }

    pub(crate) fn equal(&self, other: &Self) -> Result<Term, Fault> {
        if self.high < other.low || self.low > other.high {
            return Ok(Term::FALSE);
        }
        let whole = || self.aligned(other).map(|(a, b, _)| a.equal(b));
        self.by_cases(other, Self::equal).unwrap_or_else(whole)
    }

    /// Compares each arm of a wide selection with a known value, as the arms are usually narrow.
    fn by_cases(
        &self,
        known: &Self,
        compare: fn(&Self, &Self) -> Result<Term, Fault>,
    ) -> Option<Result<Term, Fault>> {
        let (Op::Select, &[condition, a, b]) = (self.term.op(), self.term.args()) else {
            return None;
        };
        let arm = |term: Term| {
            let arm =
                Self::of(&if self.is_signed() { Self::signed(term) } else { Self::unsigned(term) });
            compare(&arm.ok_or(Fault::Symbolic("an integer of over 128 bits"))?, known)
        };
        (self.term.width() > 64 && known.term.is_constant())
            .then(|| Ok(condition.select(arm(a)?, arm(b)?)))
    }
}
