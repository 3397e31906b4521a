//! Primitives on tuples, structs, unions, vectors and lists, and equality on anything.

use crate::{Value, error::Fault, value::Integer};
use std::sync::Arc;
use strata_sail::ir::Primitive::{self, *};
use strata_term::Term;

/// Whether the primitive belongs here whatever its first argument is.
pub(super) fn builds(primitive: Primitive) -> bool {
    super::only_stores(primitive) || matches!(primitive, Replicate | Cons)
}

pub(super) fn apply(primitive: Primitive, arguments: &[&Value]) -> Result<Option<Value>, Fault> {
    let all = || arguments.iter().copied().cloned().collect();
    Ok(Some(match (primitive, arguments) {
        (Vector, _) => Value::Vector(all()),
        (List, _) => Value::List(all()),
        (Tuple, _) => Value::Tuple(all()),
        (Struct(id), _) => Value::Struct(id, all()),
        (Construct(tag), &[payload]) => Value::Union(tag, Arc::new(payload.clone())),
        (Replicate, &[length, element]) => {
            Value::Vector(vec![element.clone(); length.size()? as usize].into())
        }
        (Cons, &[head, Value::List(tail)]) => {
            Value::List([head].into_iter().chain(tail.iter()).cloned().collect())
        }
        (HasTag(wanted), [value]) if let Some(tag) = value.tag() => Value::Bool(tag == wanted),
        (Payload, [Value::Union(_, payload)]) => Value::clone(payload),
        (_, [whole, rest @ ..]) if let Some(parts) = whole.parts() => {
            return on_parts(primitive, whole, parts, rest);
        }
        _ => return Ok(None),
    }))
}

fn on_parts(
    primitive: Primitive,
    whole: &Value,
    parts: &[Value],
    rest: &[&Value],
) -> Result<Option<Value>, Fault> {
    let index = |value: &Value| value.size().map(|index| index as usize);
    let replace = |from: usize, new: &[Value]| {
        Some(
            whole.with_parts(
                parts
                    .get(..from)?
                    .iter()
                    .chain(new)
                    .chain(parts.get(from + new.len()..)?)
                    .cloned()
                    .collect(),
            ),
        )
    };
    Ok(match (primitive, rest) {
        (Length, []) => Some(Value::Int(parts.len() as i64)),
        (Field(field), []) => parts.get(field as usize).cloned(),
        (UpdateField(field), &[new]) => replace(field as usize, std::slice::from_ref(new)),
        (Head, []) => parts.first().cloned(),
        (Tail, []) => parts.get(1..).map(|tail| whole.with_parts(tail.into())),
        (Index, &[at @ Value::SymbolicInt(_)]) => {
            let mut chosen = parts.last().cloned().unwrap_or_default();
            for (position, part) in parts.iter().enumerate().rev().skip(1) {
                chosen = part.merge(equal(at, &Value::Int(position as i64))?, &chosen);
            }
            Some(chosen)
        }
        (UpdateIndex, &[at @ Value::SymbolicInt(_), new]) => {
            let update = |(position, part)| Ok(new.merge(equal(at, &Value::Int(position))?, part));
            Some(whole.with_parts((0..).zip(parts).map(update).collect::<Result<_, Fault>>()?))
        }
        (Index, [at]) => parts.get(index(at)?).cloned(),
        (UpdateIndex, &[at, new]) => replace(index(at)?, std::slice::from_ref(new)),
        (Slice, [high, low]) => {
            parts.get(index(low)?..=index(high)?).map(|part| whole.with_parts(part.into()))
        }
        (UpdateSlice, [high, low, Value::Vector(new)])
            if index(low)? + new.len() == index(high)? + 1 =>
        {
            replace(index(low)?, new)
        }
        (Append, [Value::Vector(low)]) => {
            Some(Value::Vector(low.iter().chain(parts).cloned().collect()))
        }
        _ => None,
    })
}

pub(crate) fn equal(a: &Value, b: &Value) -> Result<Term, Fault> {
    Ok(match (a, b) {
        (Value::Choice(choice), other) | (other, Value::Choice(choice)) => {
            let (condition, first, second) = &**choice;
            condition.select(equal(first, other)?, equal(second, other)?)
        }
        (Value::Union(a_tag, a), Value::Union(b_tag, b)) if a_tag == b_tag => equal(a, b)?,
        _ if let (Some(a), Some(b)) = (a.width(), b.width())
            && a != b =>
        {
            return Err(Fault::Failed(format!("bits({a}) is compared with bits({b})")));
        }
        _ if let (Some(a), Some(b)) = (a.parts(), b.parts())
            && a.len() == b.len() =>
        {
            a.iter()
                .zip(b)
                .try_fold(Term::TRUE, |all, (a, b)| Ok::<_, Fault>(all.and(equal(a, b)?)))?
        }
        _ if !a.is_symbolic_leaf() && !b.is_symbolic_leaf() => Term::bool(a == b),
        _ if let (Some(a), Some(b)) = (a.as_term(), b.as_term())
            && a.width() == b.width() =>
        {
            a.equal(b)
        }
        _ if let (Some(a), Some(b)) = (Integer::of(a), Integer::of(b)) => a.equal(&b)?,
        _ => return Err(Fault::Symbolic("this comparison")),
    })
}
