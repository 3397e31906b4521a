//! The operations that have no Sail body.

mod bits;
mod data;
mod number;
mod quick;
mod text;

pub(crate) use data::equal;
pub(crate) use quick::apply as apply_quickly;

use crate::{Value, error::Fault};
use strata_sail::ir::Primitive;
use strata_term::Term;

/// Applies a primitive to values that are not choices.
pub(crate) fn apply(primitive: Primitive, arguments: &[&Value]) -> Result<Value, Fault> {
    use Primitive::*;
    let on_bits = arguments.first().is_some_and(|first| first.width().is_some());
    let result = match (primitive, arguments) {
        (Equal, [a, b]) => Some(Value::from_condition(data::equal(a, b)?)),
        (NotEqual, [a, b]) => Some(Value::from_condition(data::equal(a, b)?.not())),
        (Not | And | Or | Xor, [first, ..]) if first.is_bool() => connective(primitive, arguments),
        (
            StringTake | StringDrop | StartsWith | DecimalString | HexString | BitsString
            | IsInteger | ParseInteger,
            _,
        )
        | (Append | Length, [Value::String(_), ..]) => text::apply(primitive, arguments)?,
        _ if data::builds(primitive) => data::apply(primitive, arguments)?,
        (Zeros | Ones | SliceOfInt, _) => bits::make(primitive, arguments)?,
        _ if on_bits => bits::apply(primitive, arguments)?,
        (_, [Value::Int(_) | Value::BigInt(_) | Value::SymbolicInt(_), ..]) => {
            number::apply(primitive, arguments)?
        }
        _ => data::apply(primitive, arguments)?,
    };
    result.ok_or_else(|| {
        let kinds: Vec<_> = arguments.iter().map(|argument| kind(argument)).collect();
        Fault::Failed(format!(
            "the operation {primitive:?} does not apply to ({})",
            kinds.join(", ")
        ))
    })
}

/// Whether the primitive only stores its arguments, so that they may stay choices.
pub(crate) fn only_stores(primitive: Primitive) -> bool {
    use Primitive::*;
    matches!(primitive, Vector | List | Tuple | Struct(_) | Construct(_))
}

fn connective(primitive: Primitive, arguments: &[&Value]) -> Option<Value> {
    let operand = |index: usize| arguments.get(index).filter(|value| value.is_bool())?.as_term();
    let a = operand(0)?;
    let term: Term = match primitive {
        Primitive::Not => a.not(),
        Primitive::And => a.and(operand(1)?),
        Primitive::Or => a.or(operand(1)?),
        _ => a.xor(operand(1)?),
    };
    Some(Value::from_condition(term))
}

fn kind(value: &Value) -> String {
    match (value, value.width(), value.parts()) {
        (_, Some(width), _) => format!("bits({width})"),
        (_, _, Some(parts)) => format!("a value of {} parts", parts.len()),
        _ if let Some(known) = value.known_int() => known.to_string(),
        _ if value.is_bool() => "bool".into(),
        (Value::SymbolicInt(_), ..) => "int".into(),
        (Value::String(_), ..) => "string".into(),
        (Value::Unit, ..) => "unit".into(),
        _ => "a constructor".into(),
    }
}
