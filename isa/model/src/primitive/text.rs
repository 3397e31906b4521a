//! Primitives on strings. Lengths count bytes. A symbolic value prints as its term.

use crate::{Value, error::Fault};
use num_bigint::{BigInt, BigUint};
use num_traits::{Num, Signed as _};
use strata_sail::ir::Primitive::{self, *};

pub(super) fn apply(primitive: Primitive, arguments: &[&Value]) -> Result<Option<Value>, Fault> {
    let cut = |text: &str, count: &Value| {
        count.size().map(|count| text.floor_char_boundary(count as usize))
    };
    let text = match (primitive, arguments) {
        (Length, [Value::String(text)]) => return Ok(Some(Value::Int(text.len() as i64))),
        (StartsWith, [Value::String(text), Value::String(prefix)]) => {
            return Ok(Some(Value::Bool(text.starts_with(&**prefix))));
        }
        (IsInteger, [Value::String(text)]) => return Ok(Some(Value::Bool(parse(text).is_some()))),
        (ParseInteger, [Value::String(text)]) => return Ok(parse(text).map(Value::big)),
        (StringTake, [Value::String(text), count]) => {
            return Ok(Some(Value::string(&text[..cut(text, count)?])));
        }
        (StringDrop, [Value::String(text), count]) => {
            return Ok(Some(Value::string(&text[cut(text, count)?..])));
        }
        (Append, [Value::String(start), Value::String(end)]) => [&**start, end].concat(),
        (DecimalString | HexString, [Value::SymbolicInt(number)]) => number.term().to_string(),
        (DecimalString, [number]) if let Some(number) = number.known_int() => number.to_string(),
        (HexString, [number]) if let Some(number) = number.known_int() => {
            format!("{}{:#x}", if number.is_negative() { "-" } else { "" }, number.abs())
        }
        (BitsString, [bits]) if let Some(text) = crate::value::bits_text(bits) => text,
        _ => return Ok(None),
    };
    Ok(Some(Value::string(&text)))
}

fn parse(text: &str) -> Option<BigInt> {
    let magnitude = text.strip_prefix(['-', '+']).unwrap_or(text);
    let (radix, digits) = match magnitude.split_at_checked(2) {
        Some(("0x" | "0X", digits)) => (16, digits),
        Some(("0b", digits)) => (2, digits),
        _ => (10, magnitude),
    };
    let value = digits
        .chars()
        .all(|digit| digit.is_digit(radix))
        .then(|| BigUint::from_str_radix(digits, radix).ok())??;
    Some(if text.starts_with('-') { -BigInt::from(value) } else { value.into() })
}
