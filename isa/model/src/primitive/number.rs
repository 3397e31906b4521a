//! Primitives on integers.

use crate::{Value, error::Fault, value::Integer};
use num_bigint::BigInt;
use num_traits::{Euclid, Signed, ToPrimitive, Zero};
use strata_sail::ir::Primitive::{self, *};

/// The most bits in a power, so that a mistaken model fails before it fills memory.
const LARGEST_POWER_BITS: u64 = 1 << 24;

pub(super) fn apply(primitive: Primitive, arguments: &[&Value]) -> Result<Option<Value>, Fault> {
    let (a, b) = match (primitive, arguments) {
        (Negate | Absolute, &[a]) => (a, &Value::Int(0)),
        (_, &[a, b]) => (a, b),
        _ => return Ok(None),
    };
    if let (Some(a), Some(b)) = (a.known_int(), b.known_int()) {
        return known(primitive, a, b);
    }
    match (Integer::of(a), Integer::of(b)) {
        (Some(a), Some(b)) => symbolic(primitive, &a, &b),
        _ => Err(Fault::Symbolic("an integer of over 128 bits")),
    }
}

fn known(primitive: Primitive, a: BigInt, b: BigInt) -> Result<Option<Value>, Fault> {
    Ok(Some(Value::big(match primitive {
        Less => return Ok(Some(Value::Bool(a < b))),
        LessOrEqual => return Ok(Some(Value::Bool(a <= b))),
        Greater => return Ok(Some(Value::Bool(a > b))),
        GreaterOrEqual => return Ok(Some(Value::Bool(a >= b))),
        Quotient | Remainder | Divide | Modulo if b.is_zero() => {
            return Err(Fault::Failed("division by zero".into()));
        }
        Add => a + b,
        Subtract => a - b,
        Multiply => a * b,
        Negate => -a,
        Absolute => a.abs(),
        Quotient => a / b,
        Remainder => a % b,
        Divide => a.div_euclid(&b),
        Modulo => a.rem_euclid(&b),
        Minimum => a.min(b),
        Maximum => a.max(b),
        Power
            if let Some(exponent) = b.to_u32()
                && a.bits() * u64::from(exponent) <= LARGEST_POWER_BITS =>
        {
            a.pow(exponent)
        }
        _ => return Ok(None),
    })))
}

fn symbolic(primitive: Primitive, a: &Integer, b: &Integer) -> Result<Option<Value>, Fault> {
    let natural = !a.is_signed() && !b.is_signed();
    Ok(Some(match primitive {
        Less => Value::from_condition(a.less(b)?),
        GreaterOrEqual => Value::from_condition(a.less(b)?.not()),
        Greater => Value::from_condition(b.less(a)?),
        LessOrEqual => Value::from_condition(b.less(a)?.not()),
        Add => a.add(b)?,
        Subtract => a.subtract(b)?,
        Multiply => a.multiply(b)?,
        Negate => b.subtract(a)?,
        Absolute => b.subtract(a)?.merge(a.less(b)?, &a.add(b)?),
        Quotient => a.quotient(b)?,
        Remainder => a.remainder(b)?,
        Divide if natural => a.quotient(b)?,
        Modulo if natural => a.remainder(b)?,
        Minimum => a.select(a.less(b)?, b)?,
        Maximum => a.select(b.less(a)?, b)?,
        Divide | Modulo | Power => return Err(Fault::Symbolic("a power or a Euclidean division")),
        _ => return Ok(None),
    }))
}
