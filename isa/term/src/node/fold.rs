//! What each operation does to known values.

use crate::{Op, Term, to_signed};
use smallvec::SmallVec;

/// The result, not yet cut to `width`, if the operation is interpreted and its arguments are known.
pub(crate) fn constants(op: Op, width: u32, args: &[Term]) -> Option<u128> {
    let mut values = [0; 4];
    for (value, arg) in values.iter_mut().zip(args) {
        *value = arg.as_constant()?;
    }
    let [a, b, c, _] = values;
    let operand_width = args.first()?.width();
    let signed = |value| to_signed(operand_width, value);
    let amount = b.min(128) as u32;
    Some(match op {
        Op::Not => !a,
        Op::Negate => a.wrapping_neg(),
        Op::Add => a.wrapping_add(b),
        Op::Sub => a.wrapping_sub(b),
        Op::Mul => a.wrapping_mul(b),
        Op::MulHighSigned => ((signed(a) * signed(b)) >> width) as u128,
        Op::MulHighUnsigned => (a * b) >> width,
        Op::UDiv => a.checked_div(b).unwrap_or(u128::MAX),
        Op::SDiv if b == 0 && signed(a) < 0 => 1,
        Op::SDiv if b == 0 => u128::MAX,
        Op::SDiv => signed(a).wrapping_div(signed(b)) as u128,
        Op::URem => a.checked_rem(b).unwrap_or(a),
        Op::SRem if b == 0 => a,
        Op::SRem => signed(a).wrapping_rem(signed(b)) as u128,
        Op::And => a & b,
        Op::Or => a | b,
        Op::Xor => a ^ b,
        Op::Shl => a.checked_shl(amount).unwrap_or(0),
        Op::LShr => a.checked_shr(amount).unwrap_or(0),
        Op::AShr => (signed(a) >> amount.min(127)) as u128,
        Op::Equal => (a == b).into(),
        Op::ULess => (a < b).into(),
        Op::SLess => (signed(a) < signed(b)).into(),
        Op::Select if a == 1 => b,
        Op::Select => c,
        Op::Extract { low } => a >> low,
        Op::ZeroExtend => a,
        Op::SignExtend => signed(a) as u128,
        Op::Concat => a << args[1].width() | b,
        Op::LeadingZeros => (a.leading_zeros() - (128 - width)).into(),
        Op::TrailingZeros => a.trailing_zeros().min(width).into(),
        Op::CountOnes => a.count_ones().into(),
        Op::Float(operation) | Op::FloatFlags(operation) => {
            let operands: SmallVec<[u64; 3]> =
                values[1..args.len()].iter().map(|&v| v as u64).collect();
            let (flags, result) = operation.apply(a as u8, &operands);
            if matches!(op, Op::Float(_)) { result.into() } else { flags.into() }
        }
        Op::Constant(_)
        | Op::Symbol(_)
        | Op::Register(_)
        | Op::Loaded(_)
        | Op::Read
        | Op::Write
        | Op::Apply(_) => return None,
    })
}
