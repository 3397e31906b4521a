//! What each opcode computes, on terms. Constants fold, so this one text serves concrete runs,
//! symbolic runs and proofs.
//!
//! Where OMR leaves a result open it is RV64's: division by zero gives all ones and leaves the
//! dividend as the remainder, and every NaN that arithmetic makes is the canonical one.

use crate::ir::{BlockId, Function, Node, Operand};
use crate::opcode::{Binary, Condition, Count, Operation, Relation, Shift, Sign, Unary};
use crate::types::Type;
use strata_float::{Comparison, Format, Integer};
use strata_term::{FloatOperation, Term};

const NEAREST_EVEN: u128 = 0;
const TOWARDS_ZERO: u128 = 1;

/// The value of a node that depends on its children alone, or `None` for any other node.
pub(crate) fn value(node: &Node, children: &[Term]) -> Option<Term> {
    let ty = node.opcode.ty;
    Some(match (node.operation(), children) {
        (Operation::Constant, _) if let Operand::Constant(bits) = node.operand => ty.constant(bits),
        (Operation::Unary(operation), &[a]) => unary(operation, ty, a),
        (Operation::Count(Count::LeadingZeros), &[a]) => a.leading_zeros().truncate(32),
        (Operation::Count(Count::TrailingZeros), &[a]) => a.trailing_zeros().truncate(32),
        (Operation::Count(Count::Ones), &[a]) => a.count_ones().truncate(32),
        (Operation::Binary(operation), &[a, b]) if ty.is_float() => float_binary(operation, a, b),
        (Operation::Binary(operation), &[a, b]) => binary(operation, a, b),
        (Operation::Shift(operation), &[a, count]) => shift(operation, a, count),
        (Operation::FusedMultiplyAdd, &[a, _, _]) => {
            rounded(FloatOperation::MulAdd(format_of(a)), children)
        }
        (Operation::Convert(to, sign), &[a]) => convert(ty, to, sign, a),
        (Operation::Reinterpret(_) | Operation::PassThrough, &[a]) => a,
        (Operation::Compare(condition), &[a, b]) => holds(condition, ty, a, b).zero_extend(32),
        (Operation::Order(if_unordered), &[a, b]) => order(if_unordered, ty, a, b),
        (Operation::Select, &[choice, a, b]) => choice.nonzero().select(a, b),
        (Operation::Offset, &[base, offset]) => base.add(offset.sign_extend(64)),
        _ => return None,
    })
}

/// The blocks that a node may jump to. It takes the first whose condition holds.
pub(crate) fn jumps(function: &Function, node: &Node, children: &[Term]) -> Vec<(Term, BlockId)> {
    match (node.operation(), &node.operand, children) {
        (Operation::If(condition), &Operand::Target(target), &[a, b]) => {
            vec![(holds(condition, node.opcode.ty, a, b), target)]
        }
        (Operation::OverflowCheck, &Operand::Target(target), &[_, a, b]) => {
            vec![(overflows(function[node.children[0]].operation(), a, b), target)]
        }
        (Operation::Goto, &Operand::Target(target), _) => vec![(Term::TRUE, target)],
        (_, Operand::Cases { default, cases }, &[selector]) => {
            let case = |&(value, target): &(i32, BlockId)| {
                (selector.equal(Term::signed_constant(32, value.into())), target)
            };
            cases.iter().map(case).chain([(Term::TRUE, *default)]).collect()
        }
        _ => Vec::new(),
    }
}

/// Where an indirect load or store goes.
pub(crate) fn address(node: &Node, children: &[Term]) -> Term {
    children[0].add(Term::word(node.offset() as u64))
}

impl Type {
    pub fn constant(self, bits: u64) -> Term {
        Term::constant(self.bits(), bits.into())
    }

    /// A constant as a listing spells it, or else the formula.
    pub fn show(self, value: Term) -> String {
        value.as_u64().map_or_else(|| value.to_string(), |bits| self.format(bits))
    }
}

fn sign_bit(a: Term) -> Term {
    a.like(1 << (a.width() - 1))
}

fn unary(operation: Unary, ty: Type, a: Term) -> Term {
    match operation {
        Unary::Negate if ty.is_float() => a.xor(sign_bit(a)),
        Unary::Absolute if ty.is_float() => a.and(sign_bit(a).not()),
        Unary::Negate => a.neg(),
        Unary::Absolute => a.slt(a.like(0)).select(a.neg(), a),
        Unary::SquareRoot => rounded(FloatOperation::Sqrt(format_of(a)), &[a]),
        Unary::ByteSwap => a.to_bytes().reduce(Term::concat).unwrap_or(a),
    }
}

fn less(sign: Sign, a: Term, b: Term) -> Term {
    if sign == Sign::Signed { a.slt(b) } else { a.ult(b) }
}

/// Narrow values are divided and shifted as Int32.
fn at_least_word(a: Term, sign: Sign) -> Term {
    a.resize(a.width().max(32), sign == Sign::Signed)
}

fn binary(operation: Binary, a: Term, b: Term) -> Term {
    // MIN / -1 is spelt out, so that a proof about it need not look inside a divider.
    let overflows = || a.equal(sign_bit(a)).and(b.equal(Term::ones(b.width())));
    let divided = |sign, divide: fn(Term, Term) -> Term, by_zero: Term| {
        let result = divide(at_least_word(a, sign), at_least_word(b, sign));
        b.nonzero().select(result.truncate(a.width()), by_zero)
    };
    match operation {
        Binary::Add => a.add(b),
        Binary::Subtract => a.sub(b),
        Binary::Multiply => a.mul(b),
        Binary::And => a.and(b),
        Binary::Or => a.or(b),
        Binary::Xor => a.xor(b),
        Binary::MultiplyHigh(sign) if a.width() == 32 => {
            let [a, b] = [a, b].map(|factor| factor.resize(64, sign == Sign::Signed));
            a.mul(b).extract(63, 32)
        }
        Binary::MultiplyHigh(Sign::Signed) => a.mul_high_signed(b),
        Binary::MultiplyHigh(Sign::Unsigned) => a.mul_high_unsigned(b),
        Binary::Divide(sign @ Sign::Signed) => {
            overflows().select(a, divided(sign, Term::sdiv, Term::ones(a.width())))
        }
        Binary::Divide(sign @ Sign::Unsigned) => divided(sign, Term::udiv, Term::ones(a.width())),
        Binary::Remainder(sign @ Sign::Signed) => divided(sign, Term::srem, a),
        Binary::Remainder(sign @ Sign::Unsigned) => divided(sign, Term::urem, a),
        Binary::Maximum(sign) => less(sign, a, b).select(b, a),
        Binary::Minimum(sign) => less(sign, a, b).select(a, b),
    }
}

fn shift(operation: Shift, a: Term, count: Term) -> Term {
    let wide =
        at_least_word(a, if let Shift::Right(sign) = operation { sign } else { Sign::Signed });
    let width = wide.like(wide.width().into());
    let count = count.zero_extend(wide.width()).and(width.sub(wide.like(1)));
    let shifted = match operation {
        Shift::Left => wide.shl(count),
        Shift::Right(Sign::Signed) => wide.ashr(count),
        Shift::Right(Sign::Unsigned) => wide.lshr(count),
        Shift::RotateLeft => wide.shl(count).or(wide.lshr(width.sub(count))),
    };
    shifted.truncate(a.width())
}

fn overflows(operation: Operation, a: Term, b: Term) -> Term {
    let width = a.width();
    let exact = |wide: u32, combine: fn(Term, Term) -> Term| {
        let exact = combine(a.sign_extend(wide), b.sign_extend(wide));
        exact.not_equal(exact.truncate(width).sign_extend(wide))
    };
    match operation {
        Operation::Binary(Binary::Add) => exact(width + 1, Term::add),
        Operation::Binary(Binary::Subtract) => exact(width + 1, Term::sub),
        _ if width < 64 => exact(64, Term::mul),
        _ => a.mul_high_signed(b).not_equal(a.mul(b).ashr(Term::word(63))),
    }
}

fn format_of(a: Term) -> Format {
    if a.width() == 32 { Format::Single } else { Format::Double }
}

fn rounded(operation: FloatOperation, operands: &[Term]) -> Term {
    Term::float(operation, Term::constant(3, NEAREST_EVEN), operands)
}

/// False if either is a NaN.
fn float_compare(comparison: Comparison, a: Term, b: Term) -> Term {
    let signalling = comparison != Comparison::Equal;
    rounded(FloatOperation::Compare { format: format_of(a), comparison, signalling }, &[a, b])
}

fn is_nan(a: Term) -> Term {
    float_compare(Comparison::Equal, a, a).not()
}

fn float_binary(operation: Binary, a: Term, b: Term) -> Term {
    let format = format_of(a);
    let choose = |takes_b_if_less: bool| {
        // Equal floats have the same bits, except for the two zeros, of which -0 is the lesser.
        let (greater, lesser) = if takes_b_if_less { (b, a) } else { (a, b) };
        let if_equal = if takes_b_if_less { a.and(b) } else { a.or(b) };
        let otherwise = float_compare(Comparison::Less, a, b).select(greater, lesser);
        let chosen = float_compare(Comparison::Equal, a, b).select(if_equal, otherwise);
        is_nan(a).or(is_nan(b)).select(a.like(format.canonical_nan().into()), chosen)
    };
    match operation {
        Binary::Add => rounded(FloatOperation::Add(format), &[a, b]),
        Binary::Subtract => rounded(FloatOperation::Sub(format), &[a, b]),
        Binary::Multiply => rounded(FloatOperation::Mul(format), &[a, b]),
        Binary::Divide(_) => rounded(FloatOperation::Div(format), &[a, b]),
        Binary::Maximum(_) => choose(true),
        Binary::Minimum(_) => choose(false),
        _ => unreachable!("no float opcode is {operation:?}"),
    }
}

fn holds(condition: Condition, ty: Type, a: Term, b: Term) -> Term {
    let (equal, below, above) = if ty.is_float() {
        let less = |a, b| float_compare(Comparison::Less, a, b);
        (float_compare(Comparison::Equal, a, b), less(a, b), less(b, a))
    } else {
        (a.equal(b), less(condition.sign, a, b), less(condition.sign, b, a))
    };
    let related = match condition.relation {
        Relation::Equal => equal,
        Relation::NotEqual => equal.not(),
        Relation::Less => below,
        Relation::LessOrEqual => above.not(),
        Relation::Greater => above,
        Relation::GreaterOrEqual => below.not(),
    };
    let unordered = if ty.is_float() { is_nan(a).or(is_nan(b)) } else { Term::FALSE };
    unordered.select(Term::bool(condition.if_unordered), related)
}

fn order(if_unordered: i8, ty: Type, a: Term, b: Term) -> Term {
    let test = |relation, answer: i8| {
        let if_unordered = if_unordered == answer;
        holds(Condition { relation, sign: Sign::Signed, if_unordered }, ty, a, b).zero_extend(32)
    };
    test(Relation::Greater, 1).sub(test(Relation::Less, -1))
}

fn convert(from: Type, to: Type, sign: Sign, a: Term) -> Term {
    let integer = |ty: Type| match (ty.bits() == 64, sign) {
        (false, Sign::Signed) => Integer::I32,
        (false, Sign::Unsigned) => Integer::U32,
        (true, Sign::Signed) => Integer::I64,
        (true, Sign::Unsigned) => Integer::U64,
    };
    let target = format_of(to.constant(0));
    match (from.is_float(), to.is_float()) {
        (false, false) => a.resize(to.bits(), sign == Sign::Signed),
        (true, true) => rounded(FloatOperation::Convert { from: format_of(a), to: target }, &[a]),
        (false, true) => {
            let operation = FloatOperation::FromInteger { from: integer(from), to: target };
            rounded(operation, &[at_least_word(a, sign)])
        }
        (true, false) => {
            let operation = FloatOperation::ToInteger { from: format_of(a), to: integer(to) };
            let whole = Term::float(operation, Term::constant(3, TOWARDS_ZERO), &[a]);
            is_nan(a).select(whole.like(0), whole).truncate(to.bits())
        }
    }
}
