//! Signed 64-bit expressions, with C's operators.

use crate::lexer::{self, Kind, Name, Parsed, Tokens};
use std::ops::Range;
use strata_base::Parse;

pub(super) const RESERVED: [&str; 16] = [
    "const", "event", "allow", "deadlock", "thread", "run", "var", "state", "request", "wait",
    "block", "bad", "any", "for", "in", "if",
];

#[derive(Clone, Debug)]
pub(super) enum Expression {
    Number(i64),
    /// Only until it is resolved, since a `for` comes after the uses of its names.
    Name(Name),
    /// The number of a parameter, a variable or a name of a `for`.
    Value(usize),
    Binary(Operator, Box<[Expression; 2]>),
    Conditional(Box<[Expression; 3]>),
}

/// From the first up to, and not including, the second.
#[derive(Clone, Debug)]
pub(super) struct Span(pub [Expression; 2]);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Operator {
    Multiply,
    Divide,
    Remainder,
    Add,
    Subtract,
    ShiftLeft,
    ShiftRight,
    Less,
    LessOrEqual,
    Greater,
    GreaterOrEqual,
    Equal,
    NotEqual,
    BitAnd,
    BitXor,
    BitOr,
    And,
    Or,
}

use Operator::*;

/// Each with its precedence. Higher binds tighter.
#[rustfmt::skip]
const OPERATORS: [(&str, Operator, u8); 18] = [
    ("*", Multiply, 10), ("/", Divide, 10), ("%", Remainder, 10), ("+", Add, 9), ("-", Subtract, 9),
    ("<<", ShiftLeft, 8), (">>", ShiftRight, 8),
    ("<", Less, 7), ("<=", LessOrEqual, 7), (">", Greater, 7), (">=", GreaterOrEqual, 7),
    ("==", Equal, 6), ("!=", NotEqual, 6),
    ("&", BitAnd, 5), ("^", BitXor, 4), ("|", BitOr, 3), ("&&", And, 2), ("||", Or, 1),
];

/// Each unary operator is a binary one with this constant on its left.
const UNARY: [(&str, i64, Operator); 3] = [("-", 0, Subtract), ("!", 0, Equal), ("~", -1, BitXor)];

impl Expression {
    pub fn parse(tokens: &mut Tokens) -> Parsed<Self> {
        tokens.nested(|tokens| {
            let first = binary(tokens, 1)?;
            if !tokens.eat("?") {
                return Ok(first);
            }
            let chosen = Self::parse(tokens)?;
            tokens.expect(":")?;
            Ok(Self::Conditional(Box::new([first, chosen, Self::parse(tokens)?])))
        })
    }

    /// Puts in place of each name what `meaning` makes of it.
    pub fn resolve(&mut self, meaning: &dyn Fn(&Name) -> Parsed<Self>) -> Parsed<()> {
        let parts: &mut [Self] = match self {
            Self::Name(name) => return meaning(name).map(|resolved| *self = resolved),
            Self::Number(_) | Self::Value(_) => &mut [],
            Self::Binary(_, parts) => &mut parts[..],
            Self::Conditional(parts) => &mut parts[..],
        };
        parts.iter_mut().try_for_each(|part| part.resolve(meaning))
    }

    pub fn evaluate(&self, values: &[i64]) -> i64 {
        match self {
            Self::Number(number) => *number,
            Self::Value(index) => values[*index],
            Self::Binary(operator, parts) => {
                operator.apply(parts[0].evaluate(values), parts[1].evaluate(values))
            }
            Self::Conditional(parts) => {
                parts[if parts[0].evaluate(values) != 0 { 1 } else { 2 }].evaluate(values)
            }
            Self::Name(_) => unreachable!("names are resolved"),
        }
    }
}

impl Span {
    pub fn parse(tokens: &mut Tokens) -> Parsed<Self> {
        let start = Expression::parse(tokens)?;
        tokens.expect("..")?;
        Ok(Self([start, Expression::parse(tokens)?]))
    }

    pub fn evaluate(&self, values: &[i64]) -> Range<i64> {
        self.0[0].evaluate(values)..self.0[1].evaluate(values)
    }
}

impl Operator {
    /// As in the property language: division by zero is RISC-V's, and a long shift moves all out.
    fn apply(self, a: i64, b: i64) -> i64 {
        match self {
            Multiply => a.wrapping_mul(b),
            Divide if b == 0 => -1,
            Divide => a.wrapping_div(b),
            Remainder if b == 0 => a,
            Remainder => a.wrapping_rem(b),
            Add => a.wrapping_add(b),
            Subtract => a.wrapping_sub(b),
            ShiftLeft => a.unbounded_shl(b.try_into().unwrap_or(u32::MAX)),
            ShiftRight => a.unbounded_shr(b.try_into().unwrap_or(u32::MAX)),
            Less => (a < b).into(),
            LessOrEqual => (a <= b).into(),
            Greater => (a > b).into(),
            GreaterOrEqual => (a >= b).into(),
            Equal => (a == b).into(),
            NotEqual => (a != b).into(),
            BitAnd => a & b,
            BitXor => a ^ b,
            BitOr => a | b,
            And => (a != 0 && b != 0).into(),
            Or => (a != 0 || b != 0).into(),
        }
    }
}

fn binary(tokens: &mut Tokens, weakest: u8) -> Parsed<Expression> {
    let mut left = operand(tokens)?;
    while let Some(&(_, operator, level)) =
        OPERATORS.iter().find(|(sign, _, level)| *level >= weakest && tokens.eat(sign))
    {
        tokens.deepen()?;
        left = Expression::Binary(operator, Box::new([left, binary(tokens, level + 1)?]));
    }
    Ok(left)
}

fn operand(tokens: &mut Tokens) -> Parsed<Expression> {
    if let Some(&(_, left, operator)) = UNARY.iter().find(|(sign, ..)| tokens.eat(sign)) {
        return Ok(Expression::Binary(
            operator,
            Box::new([Expression::Number(left), tokens.nested(operand)?]),
        ));
    }
    match tokens.peek().kind {
        Some(Kind::Number) => Ok(Expression::Number(lexer::number(tokens)?.cast_signed())),
        Some(Kind::Name) => lexer::name(tokens, &RESERVED).map(Expression::Name),
        _ if tokens.eat("(") => {
            let inner = Expression::parse(tokens)?;
            tokens.expect(")").map(|()| inner)
        }
        _ => Err(tokens.expected("a number, a name or `(`")),
    }
}
