//! Primitives on bit-vectors. Known ones may have any width; symbolic ones at most 128 bits.

use crate::value::{Value, wide_mask};
use crate::{error::Fault, value::Integer};
use num_bigint::{BigInt, BigUint};
use num_traits::{Signed as _, ToPrimitive};
use strata_sail::ir::Primitive::{self, *};
use strata_term::{MAX_WIDTH, Term};

const TOO_WIDE: Fault = Fault::Symbolic("a vector of over 128 bits");

/// The primitives that make bits out of integers.
pub(super) fn make(primitive: Primitive, arguments: &[&Value]) -> Result<Option<Value>, Fault> {
    Ok(match (primitive, arguments) {
        (Zeros, [width]) => Some(Value::wide(width.size()?, BigUint::ZERO)),
        (Ones, [width]) => Some(Value::wide(width.size()?, wide_mask(width.size()?))),
        (SliceOfInt, [width, number, from]) => slice_of_int(width.size()?, number, from.size()?)?,
        _ => None,
    })
}

fn slice_of_int(width: u32, number: &Value, from: u32) -> Result<Option<Value>, Fault> {
    Ok(match number {
        _ if width == 0 => Some(Value::bits(0, 0)),
        Value::SymbolicInt(_) if width + from > MAX_WIDTH => return Err(TOO_WIDE),
        Value::SymbolicInt(number) => {
            Some(Value::from_term(number.bits(width + from).extract(width + from - 1, from)))
        }
        _ => number.known_int().map(|number| wrap(width, number >> from)),
    })
}

fn wrap(width: u32, number: BigInt) -> Value {
    Value::wide(width, (number & BigInt::from(wide_mask(width))).into_parts().1)
}

/// The first argument is bits. Checks sizes, and reduces to the few forms that are left below.
pub(super) fn apply(primitive: Primitive, arguments: &[&Value]) -> Result<Option<Value>, Fault> {
    let (a, rest) = (arguments[0], &arguments[1..]);
    let Some(width) = a.width() else { return Ok(None) };
    match (primitive, rest) {
        (Length, []) => Ok(Some(Value::Int(width.into()))),
        (Index, [index @ Value::SymbolicInt(_)]) => {
            apply(ShiftRight, &[a, index])?.map_or(Ok(None), |shifted| Ok(slice(&shifted, 0, 1)))
        }
        (Index, [index]) => Ok(slice(a, index.size()?, 1)),
        (Truncate, [length]) => Ok(slice(a, 0, length.size()?)),
        (Slice, [high, low]) => {
            let (end, low) = (high.size()? + 1, low.size()?);
            Ok(end.checked_sub(low).and_then(|length| slice(a, low, length)))
        }
        (UpdateIndex, [index, part]) => update(a, index.size()?, index.size()? + 1, part),
        (UpdateSlice, [high, low, part]) => update(a, low.size()?, high.size()? + 1, part),
        (Append, [b]) => append(a, b),
        (Add | Subtract, [number]) if number.width().is_none() => {
            slice_of_int(width, number, 0)?.map_or(Ok(None), |b| apply(primitive, &[a, &b]))
        }
        (And | Or | Xor | Add | Subtract, [b]) if b.width() != Some(width) => Ok(None),
        (ZeroExtend | SignExtend, [length]) if length.size()? < width => Ok(None),
        (ShiftLeft | ShiftRight | ShiftRightArithmetic, [amount]) if amount.width().is_some() => {
            apply(Unsigned, &[amount])?.map_or(Ok(None), |amount| apply(primitive, &[a, &amount]))
        }
        _ if arguments.iter().any(|argument| argument.is_symbolic_leaf()) => {
            symbolic(primitive, a.as_term().ok_or(TOO_WIDE)?, rest)
        }
        _ => a.known_bits().map_or(Ok(None), |a| known(primitive, width, a, rest)),
    }
}

fn slice(bits: &Value, low: u32, length: u32) -> Option<Value> {
    Some(match bits {
        _ if low + length > bits.width()? => return None,
        _ if length == 0 => Value::bits(0, 0),
        Value::Bits { value, .. } => Value::bits(length, value >> low),
        Value::SymbolicBits(term) => Value::from_term(term.extract(low + length - 1, low)),
        _ => Value::wide(length, bits.known_bits()? >> low),
    })
}

fn append(high: &Value, low: &Value) -> Result<Option<Value>, Fault> {
    let (Some(high_width), Some(low_width)) = (high.width(), low.width()) else { return Ok(None) };
    let width = high_width + low_width;
    Ok(match (high, low) {
        _ if high_width == 0 => Some(low.clone()),
        _ if low_width == 0 => Some(high.clone()),
        (Value::Bits { value: a, .. }, Value::Bits { value: b, .. }) if width <= 64 => {
            Some(Value::bits(width, a << low_width | b))
        }
        _ if let (Some(a), Some(b)) = (high.known_bits(), low.known_bits()) => {
            Some(Value::wide(width, a << low_width | b))
        }
        _ if width > MAX_WIDTH => return Err(TOO_WIDE),
        _ => high.as_term().zip(low.as_term()).map(|(a, b)| Value::from_term(a.concat(b))),
    })
}

fn update(bits: &Value, low: u32, end: u32, part: &Value) -> Result<Option<Value>, Fault> {
    let above = bits.width().and_then(|width| slice(bits, end, width.checked_sub(end)?));
    match (above, slice(bits, 0, low)) {
        (Some(above), Some(below)) if part.width() == end.checked_sub(low) => {
            append(part, &below)?.map_or(Ok(None), |lower| append(&above, &lower))
        }
        _ => Ok(None),
    }
}

fn known(
    primitive: Primitive,
    width: u32,
    a: BigUint,
    rest: &[&Value],
) -> Result<Option<Value>, Fault> {
    let negative = width > 0 && a.bit(u64::from(width - 1));
    let a = BigInt::from(a);
    let signed = || if negative { &a - (BigInt::from(1) << width) } else { a.clone() };
    let other = rest.first().and_then(|b| b.known_bits()).map(BigInt::from);
    let amount = rest.first().and_then(|b| b.known_int()).filter(|amount| !amount.is_negative());
    let amount = amount.map(|amount| amount.to_u32().map_or(width, |amount| amount.min(width)));
    let count = |count: u64| Ok(Some(Value::Int(count as i64)));
    let result = match (primitive, other, amount) {
        (Unsigned, ..) => return Ok(Some(Value::big(a))),
        (Signed, ..) => return Ok(Some(Value::big(signed()))),
        (CountLeadingZeros, ..) => return count(u64::from(width) - a.bits()),
        (CountTrailingZeros, ..) => return count(a.trailing_zeros().unwrap_or(width.into())),
        (ZeroExtend, _, Some(_)) => return Ok(Some(wrap(rest[0].size()?, a))),
        (SignExtend, _, Some(_)) => return Ok(Some(wrap(rest[0].size()?, signed()))),
        (Not, ..) => !a,
        (And, Some(b), _) => a & b,
        (Or, Some(b), _) => a | b,
        (Xor, Some(b), _) => a ^ b,
        (Add, Some(b), _) => a + b,
        (Subtract, Some(b), _) => a - b,
        (ShiftLeft, _, Some(amount)) => a << amount,
        (ShiftRight, _, Some(amount)) => a >> amount,
        (ShiftRightArithmetic, _, Some(amount)) => signed() >> amount,
        _ => return Ok(None),
    };
    Ok(Some(wrap(width, result)))
}

fn symbolic(primitive: Primitive, a: Term, rest: &[&Value]) -> Result<Option<Value>, Fault> {
    let other = rest.first().and_then(|b| b.as_term());
    let amount = || Some(Integer::of(rest.first()?)?.shift_amount(a.width()));
    let term = match (primitive, rest) {
        (Unsigned, []) => return Ok(Some(Integer::unsigned(a))),
        (Signed, []) => return Ok(Some(Integer::signed(a))),
        (CountLeadingZeros, []) => return Ok(Some(Integer::unsigned(a.leading_zeros()))),
        (CountTrailingZeros, []) => return Ok(Some(Integer::unsigned(a.trailing_zeros()))),
        (ZeroExtend | SignExtend, [width]) if width.size()? > MAX_WIDTH => return Err(TOO_WIDE),
        (ZeroExtend | SignExtend, [width]) => {
            Some(a.resize(width.size()?, primitive == SignExtend))
        }
        (Not, []) => Some(a.not()),
        (And, _) => other.map(|b| a.and(b)),
        (Or, _) => other.map(|b| a.or(b)),
        (Xor, _) => other.map(|b| a.xor(b)),
        (Add, _) => other.map(|b| a.add(b)),
        (Subtract, _) => other.map(|b| a.sub(b)),
        (ShiftLeft, _) => amount().map(|by| a.shl(by)),
        (ShiftRight, _) => amount().map(|by| a.lshr(by)),
        (ShiftRightArithmetic, _) => amount().map(|by| a.ashr(by)),
        _ => None,
    };
    Ok(term.map(Value::from_term))
}
