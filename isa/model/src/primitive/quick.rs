//! The commonest primitives on machine-sized known values. Anything else takes the general route.

use crate::value::{Value, Value::*, low_mask};
use strata_sail::ir::Primitive::{self, *};

#[inline]
pub(crate) fn apply(primitive: Primitive, a: &Value, b: &Value, c: &Value) -> Option<Value> {
    match (a, b) {
        (&Bits { width, value }, &Bits { width: other_width, value: other }) => {
            two_words(primitive, width, value, other_width, other)
        }
        (&Bits { width, value }, &Int(number @ 0..=64)) => {
            word_and_number(primitive, width, value, number as u32, c)
        }
        (&Bits { width, value }, Unit) => match primitive {
            Not => Some(Value::bits(width, !value)),
            Unsigned => value.try_into().ok().map(Int),
            Signed if width > 0 => Some(Int(sign_extended(width, value))),
            Length => Some(Int(width.into())),
            _ => None,
        },
        (&Int(a), &Int(b)) => two_numbers(primitive, a, b, c),
        (&Int(width @ 0..=64), Unit) if primitive == Zeros => Some(Value::bits(width as u32, 0)),
        (&Bool(a), Unit) if primitive == Not => Some(Bool(!a)),
        (Enum(a), Enum(b)) if matches!(primitive, Equal | NotEqual) => {
            Some(Bool((a == b) == (primitive == Equal)))
        }
        (Enum(tag) | Union(tag, _), Unit) if let HasTag(wanted) = primitive => {
            Some(Bool(*tag == wanted))
        }
        (Union(_, payload), Unit) if primitive == Payload => Some(Value::clone(payload)),
        (Value::Tuple(parts) | Value::Struct(_, parts), Unit) if let Field(index) = primitive => {
            parts.get(index as usize).cloned()
        }
        _ => None,
    }
}

#[inline]
fn sign_extended(width: u32, value: u64) -> i64 {
    (value << (64 - width)) as i64 >> (64 - width)
}

#[inline]
fn two_words(primitive: Primitive, width: u32, a: u64, other_width: u32, b: u64) -> Option<Value> {
    let value = match primitive {
        Append if width > 0 && width + other_width <= 64 => {
            return Some(Value::bits(width + other_width, a << other_width | b));
        }
        ShiftLeft if b < 64 => a << b,
        ShiftRight if b < 64 => a >> b,
        _ if width != other_width => return None,
        Equal => return Some(Bool(a == b)),
        NotEqual => return Some(Bool(a != b)),
        And => a & b,
        Or => a | b,
        Xor => a ^ b,
        Add => a.wrapping_add(b),
        Subtract => a.wrapping_sub(b),
        _ => return None,
    };
    Some(Value::bits(width, value))
}

#[inline]
fn word_and_number(
    primitive: Primitive,
    width: u32,
    a: u64,
    n: u32,
    third: &Value,
) -> Option<Value> {
    let (width, value) = match (primitive, third) {
        (Slice, &Int(low)) if n < width && (0..=n.into()).contains(&low) => {
            (n - low as u32 + 1, a >> low)
        }
        (Index, _) if n < width => (1, a >> n),
        (ZeroExtend, _) if n >= width => (n, a),
        (SignExtend, _) if n >= width && width > 0 => (n, sign_extended(width, a) as u64),
        (Truncate, _) if n <= width => (n, a),
        (Add, _) => (width, a.wrapping_add(n.into())),
        (ShiftLeft, _) if n < 64 => (width, a << n),
        (ShiftRight, _) if n < 64 => (width, a >> n),
        (ShiftRightArithmetic, _) if n < 64 && width > 0 => {
            (width, (sign_extended(width, a) >> n) as u64)
        }
        (UpdateIndex, &Bits { width: 1, value }) if n < width => {
            (width, a & !(1 << n) | value << n)
        }
        _ => return None,
    };
    Some(Bits { width, value: value & low_mask(width) })
}

#[inline]
fn two_numbers(primitive: Primitive, a: i64, b: i64, third: &Value) -> Option<Value> {
    Some(match primitive {
        Equal => Bool(a == b),
        NotEqual => Bool(a != b),
        Less => Bool(a < b),
        LessOrEqual => Bool(a <= b),
        Greater => Bool(a > b),
        GreaterOrEqual => Bool(a >= b),
        Add => Int(a.checked_add(b)?),
        Subtract => Int(a.checked_sub(b)?),
        Multiply => Int(a.checked_mul(b)?),
        Quotient => Int(a.checked_div(b)?),
        Remainder => Int(a.checked_rem(b)?),
        Power => Int(a.checked_pow(b.try_into().ok()?)?),
        SliceOfInt if (0..=64).contains(&a) && matches!(third, Int(0)) => {
            Value::bits(a as u32, b as u64)
        }
        _ => return None,
    })
}
