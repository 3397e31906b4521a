//! Sums, products, quotients, roots and comparisons.
//!
//! Everything is inlined so that each format's constants fold into a copy of its own.

use crate::format::Number::{Finite, Infinite, Nan};
use crate::format::Real;
use crate::round::round;
use crate::{Flagged, Format, Rounding, flags};

#[derive(
    Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, serde::Serialize, serde::Deserialize,
)]
pub enum Comparison {
    Equal,
    Less,
    LessOrEqual,
}

fn infinite(format: Format, negative: bool) -> Flagged {
    (0, format.sign(negative) | format.infinity())
}

#[inline(always)]
fn sum(rounding: Rounding, a: Real, b: Real) -> Real {
    let mut total = if b.is_zero() {
        a
    } else if a.is_zero() {
        b
    } else {
        sum_of_nonzero(a.normalised(124), b.normalised(124))
    };
    if total.is_zero() && a.negative != b.negative {
        total.negative = rounding == Rounding::Down;
    }
    total
}

#[inline(always)]
fn sum_of_nonzero(a: Real, b: Real) -> Real {
    let a_is_larger = (a.exponent, a.significand) >= (b.exponent, b.significand);
    let (large, small) = if a_is_larger { (a, b) } else { (b, a) };
    let gap = (large.exponent - small.exponent).min(127);
    let kept = small.significand >> gap;
    let aligned = kept | u128::from(kept << gap != small.significand);
    let significand = if a.negative == b.negative {
        large.significand + aligned
    } else {
        large.significand - aligned
    };
    Real { significand, ..large }
}

#[inline(always)]
fn product(a: Real, b: Real) -> Real {
    Real {
        negative: a.negative != b.negative,
        significand: a.significand * b.significand,
        exponent: a.exponent + b.exponent,
    }
}

#[inline(always)]
pub(crate) fn add(format: Format, rounding: Rounding, a: u64, b: u64) -> Flagged {
    match (format.unpack(a), format.unpack(b)) {
        (Finite(a), Finite(b)) => round(format, rounding, sum(rounding, a, b)),
        (Nan, _) | (_, Nan) => format.propagate_nan(&[a, b]),
        (Infinite { negative: a }, Infinite { negative: b }) if a != b => format.invalid(),
        (Infinite { negative }, _) | (_, Infinite { negative }) => infinite(format, negative),
    }
}

#[inline(always)]
pub(crate) fn multiply(format: Format, rounding: Rounding, a: u64, b: u64) -> Flagged {
    match (format.unpack(a), format.unpack(b)) {
        (Finite(a), Finite(b)) => round(format, rounding, product(a, b)),
        (Nan, _) | (_, Nan) => format.propagate_nan(&[a, b]),
        (Finite(other), _) | (_, Finite(other)) if other.is_zero() => format.invalid(),
        (a, b) => infinite(format, a.is_negative() != b.is_negative()),
    }
}

#[inline(always)]
pub(crate) fn multiply_add(format: Format, rounding: Rounding, a: u64, b: u64, c: u64) -> Flagged {
    match (format.unpack(a), format.unpack(b), format.unpack(c)) {
        (Finite(a), Finite(b), Finite(c)) => {
            round(format, rounding, sum(rounding, product(a, b), c))
        }
        (Finite(_), Finite(_), Infinite { negative }) => infinite(format, negative),
        (Finite(_), Finite(_), Nan) => format.propagate_nan(&[c]),
        _ => multiply_add_not_finite(format, rounding, a, b, c),
    }
}

/// The product is infinite or NaN, so computing it apart rounds nothing. Infinity times zero is
/// invalid even when the addend is a quiet NaN.
#[cold]
fn multiply_add_not_finite(format: Format, rounding: Rounding, a: u64, b: u64, c: u64) -> Flagged {
    let (first, product) = multiply(format, rounding, a, b);
    let (second, result) = add(format, rounding, product, c);
    (first | second, result)
}

#[inline(always)]
pub(crate) fn divide(format: Format, rounding: Rounding, a: u64, b: u64) -> Flagged {
    let negative = (a ^ b) & format.sign_bit() != 0;
    match (format.unpack(a), format.unpack(b)) {
        (Nan, _) | (_, Nan) => format.propagate_nan(&[a, b]),
        (Infinite { .. }, Infinite { .. }) => format.invalid(),
        (Infinite { .. }, _) => infinite(format, negative),
        (_, Infinite { .. }) => (0, format.sign(negative)),
        (Finite(a), Finite(b)) => match (a.is_zero(), b.is_zero()) {
            (true, true) => format.invalid(),
            (true, false) => (0, format.sign(negative)),
            (false, true) => (flags::DIVIDE_BY_ZERO, infinite(format, negative).1),
            (false, false) => {
                let (a, b) = (a.normalised(114), b.normalised(52));
                let quotient = a.significand / b.significand;
                let inexact = quotient * b.significand != a.significand;
                let quotient = Real {
                    negative,
                    significand: quotient | u128::from(inexact),
                    exponent: a.exponent - b.exponent,
                };
                round(format, rounding, quotient)
            }
        },
    }
}

#[inline(always)]
pub(crate) fn square_root(format: Format, rounding: Rounding, a: u64) -> Flagged {
    match format.unpack(a) {
        Nan => format.propagate_nan(&[a]),
        Finite(real) if real.is_zero() => (0, format.sign(real.negative)),
        number if number.is_negative() => format.invalid(),
        Infinite { .. } => infinite(format, false),
        Finite(real) => {
            let real = real.normalised(120);
            let square = real.significand << (real.exponent & 1);
            let root = square.isqrt();
            let root = Real {
                negative: false,
                significand: root | u128::from(root * root != square),
                exponent: real.exponent >> 1,
            };
            round(format, rounding, root)
        }
    }
}

#[inline(always)]
pub(crate) fn compare(
    format: Format,
    comparison: Comparison,
    signalling: bool,
    a: u64,
    b: u64,
) -> Flagged {
    if format.is_nan(a) || format.is_nan(b) {
        let invalid = signalling || format.is_signalling(a) || format.is_signalling(b);
        return (u8::from(invalid) * flags::INVALID, 0);
    }
    let rank = |bits: u64| {
        let magnitude = format.magnitude(bits) as i64;
        if bits & format.sign_bit() == 0 { magnitude } else { -magnitude }
    };
    let holds = match comparison {
        Comparison::Equal => rank(a) == rank(b),
        Comparison::Less => rank(a) < rank(b),
        Comparison::LessOrEqual => rank(a) <= rank(b),
    };
    (0, u64::from(holds))
}
