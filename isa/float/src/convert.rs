//! Conversions between formats, and to and from integers.

use crate::format::Number::{Finite, Infinite, Nan};
use crate::format::Real;
use crate::round::round;
use crate::{Flagged, Format, Integer, Rounding, flags};

pub(crate) fn to_format(from: Format, to: Format, rounding: Rounding, bits: u64) -> Flagged {
    match from.unpack(bits) {
        Finite(real) => round(to, rounding, real),
        Infinite { negative } => (0, to.sign(negative) | to.infinity()),
        Nan => (from.propagate_nan(&[bits]).0, to.canonical_nan()),
    }
}

pub(crate) fn to_integer(from: Format, to: Integer, rounding: Rounding, bits: u64) -> Flagged {
    const OUT_OF_RANGE: u128 = 1 << 64;
    let number = from.unpack(bits);
    let (magnitude, inexact) = match number {
        Finite(real) if real.exponent >= 0 => (real.significand << real.exponent.min(64), false),
        Finite(real) => rounding.shift_right(real, real.exponent.unsigned_abs()),
        Infinite { .. } | Nan => (OUT_OF_RANGE, false),
    };
    let value = magnitude as i128 * if number.is_negative() { -1 } else { 1 };
    let (least, greatest) = to.bounds();
    let result = value.clamp(least, greatest);
    let raised = if result == value { u8::from(inexact) * flags::INEXACT } else { flags::INVALID };
    (raised, result as u64 & (u64::MAX >> (64 - to.width())))
}

pub(crate) fn from_integer(from: Integer, to: Format, rounding: Rounding, bits: u64) -> Flagged {
    let value = match from {
        Integer::I32 => i128::from(bits as i32),
        Integer::U32 => i128::from(bits as u32),
        Integer::I64 => i128::from(bits as i64),
        Integer::U64 => i128::from(bits),
    };
    let real = Real { negative: value < 0, significand: value.unsigned_abs(), exponent: 0 };
    round(to, rounding, real)
}

pub(crate) fn to_integral(format: Format, rounding: Rounding, exact: bool, bits: u64) -> Flagged {
    match format.unpack(bits) {
        Finite(real) if real.exponent < 0 => {
            let (significand, inexact) = rounding.shift_right(real, real.exponent.unsigned_abs());
            let (_, result) = round(format, rounding, Real { significand, exponent: 0, ..real });
            (u8::from(exact && inexact) * flags::INEXACT, result)
        }
        _ => to_format(format, format, rounding, bits),
    }
}
