//! From terms to nodes.
//!
//! A term of `w` bits becomes a node whose low `w` bits are right and whose others are arbitrary,
//! until an operation needs them extended. So a narrow addition costs one host addition.

use super::builder::{Builder, ones};
use super::{Accrual, Binary, FloatCall, Id, MOST_NODES, Node, Unary};
use std::ops::Range;
use strata_isa::trace::Input;
use strata_term::{Op, Term, TermMap, post_order};

/// A trace with more parts is lowered from its leaves up, which bounds the recursion.
const MOST_TERMS_FROM_THE_TOP: usize = 400;

/// What a model says of all its instructions.
pub struct Traits {
    pub pc: u16,
    pub float_flags: Option<u16>,
    pub vector_cells: Range<u16>,
    /// Whether a misaligned load or store within a page does what an aligned one would.
    pub allows_misaligned: bool,
}

pub struct Lowering<'a> {
    pub nodes: Builder,
    pub traits: &'a Traits,
    pub uses_lanes: bool,
    pub accrual: Accrual,
    /// By access.
    pub loaded: Vec<Option<Id>>,
    pub done: TermMap<Id>,
    pub done_wide: TermMap<(Id, Id)>,
    /// How often terms have been tried side by side.
    pub packings: usize,
}

/// The term and the lowest bit of a part of it, if the two are that part with its top bit flipped.
pub fn with_top_bit_flipped(high: Term, low: Term) -> Option<(Term, u32)> {
    let (Op::Extract { low: start }, &[whole]) = (low.op(), low.args()) else { return None };
    let top = Some(start + low.width()).filter(|&top| top < whole.width())?;
    (high == whole.bit(top).not()).then_some((whole, start))
}

impl<'a> Lowering<'a> {
    pub fn new(traits: &'a Traits, uses_lanes: bool, accrual: Accrual) -> Self {
        let (nodes, loaded, done, done_wide) = Default::default();
        Self { nodes, traits, uses_lanes, accrual, loaded, done, done_wide, packings: 0 }
    }

    pub fn root(&mut self, term: Term, lower: fn(&mut Self, Term) -> Option<Id>) -> Option<Id> {
        let parts = if term.args().is_empty() { Vec::new() } else { post_order([term]) };
        if parts.len() > MOST_TERMS_FROM_THE_TOP {
            for part in parts.into_iter().filter(|part| part.op() != Op::Concat) {
                self.halves(part)?;
            }
        }
        lower(self, term)
    }

    pub fn unsigned(&mut self, term: Term) -> Option<Id> {
        let id = self.low(term)?;
        Some(self.nodes.zero_extend(id, term.width()))
    }

    pub fn signed(&mut self, term: Term) -> Option<Id> {
        let id = self.low(term)?;
        Some(self.nodes.sign_extend(id, term.width()))
    }

    /// For a term of at most 64 bits.
    pub fn low(&mut self, term: Term) -> Option<Id> {
        if let Some(&id) = self.done.get(&term) {
            return Some(id);
        }
        if !(1..=64).contains(&term.width()) || self.is_full() {
            return None;
        }
        let id = self.operation(term).filter(|_| !self.is_full())?;
        self.done.insert(term, id);
        Some(id)
    }

    pub fn is_full(&self) -> bool {
        self.nodes.nodes.len() > MOST_NODES
    }

    fn operation(&mut self, term: Term) -> Option<Id> {
        let width = term.width();
        match (term.op(), term.args()) {
            (Op::Constant(value), _) => Some(self.nodes.constant(value as u64)),
            _ if let Some(input) = Input::of(term) => self.input(input, width),
            (Op::Loaded(access), _) => *self.loaded.get(usize::from(access))?,
            (Op::Not, &[a]) => {
                let (a, all) = (self.low(a)?, if width == 1 { 1 } else { u64::MAX });
                Some(self.nodes.with_constant(Binary::Xor, a, all))
            }
            (Op::Negate, &[a]) => self.low(a).map(|a| self.nodes.negate(a)),
            (Op::Add, &[a, b]) => self.binary(Binary::Add, a, b, Self::low),
            (Op::Sub, &[a, b]) => self.binary(Binary::Sub, a, b, Self::low),
            (Op::Mul, &[a, b]) => self.binary(Binary::Mul, a, b, Self::low),
            (Op::And, &[a, b]) => self.binary(Binary::And, a, b, Self::low),
            (Op::Or, &[a, b]) => self.binary(Binary::Or, a, b, Self::low),
            (Op::Xor, &[a, b]) => self.binary(Binary::Xor, a, b, Self::low),
            (Op::MulHighSigned, &[a, b]) => self.high_product(a, b, true),
            (Op::MulHighUnsigned, &[a, b]) => self.high_product(a, b, false),
            (op @ (Op::UDiv | Op::URem), &[a, b]) => self.unsigned_division(op, a, b),
            (op @ (Op::SDiv | Op::SRem), &[a, b]) => self.signed_division(op, a, b),
            (op @ (Op::Shl | Op::LShr | Op::AShr), &[a, b]) => self.shift(op, a, b),
            (op @ (Op::Equal | Op::ULess | Op::SLess), &[a, b]) if a.width() > 64 => {
                self.wide_comparison(op, a, b)
            }
            (Op::Equal, &[a, b]) => self.binary(Binary::Equal, a, b, Self::unsigned),
            (Op::ULess, &[a, b]) => self.binary(Binary::ULess, a, b, Self::unsigned),
            (Op::SLess, &[a, b]) => self.binary(Binary::SLess, a, b, Self::signed),
            (Op::Select, &[condition, a, b]) => {
                let (condition, a, b) = (self.unsigned(condition)?, self.low(a)?, self.low(b)?);
                Some(self.nodes.select(condition, a, b))
            }
            (Op::Extract { low }, &[a]) => {
                let halves = self.halves(a)?;
                Some(self.shifted_right(halves, low).0)
            }
            (Op::ZeroExtend, &[a]) => self.unsigned(a),
            (Op::SignExtend, &[a]) => self.signed(a),
            (Op::Concat, &[high, low]) => {
                self.with_top_bit_changed(high, low).or_else(|| self.gather(term))
            }
            (op @ (Op::LeadingZeros | Op::TrailingZeros | Op::CountOnes), &[a]) => {
                self.count(op, a)
            }
            (Op::Float(_), _) => self.float(term),
            (Op::FloatFlags(_), _) => {
                self.float(term).map(|float| self.nodes.node(Node::Flags(float), ones(width)))
            }
            _ => None,
        }
    }

    fn input(&mut self, input: Input, width: u32) -> Option<Id> {
        let node = match input {
            Input::Argument => Node::Argument,
            Input::Cell(number) if number.as_u64() == Some(self.traits.pc.into()) => Node::Pc,
            Input::Cell(number) => Node::Cell(self.unsigned(number)?),
            Input::Physical(address) => Node::Physical(self.unsigned(address)?),
        };
        Some(self.nodes.node(node, ones(width)))
    }

    fn binary(
        &mut self,
        op: Binary,
        a: Term,
        b: Term,
        operand: fn(&mut Self, Term) -> Option<Id>,
    ) -> Option<Id> {
        let (a, b) = (operand(self, a)?, operand(self, b)?);
        Some(self.nodes.binary(op, a, b))
    }

    /// A value with its top bit flipped is one operation.
    fn with_top_bit_changed(&mut self, high: Term, low: Term) -> Option<Id> {
        let (whole, _) = with_top_bit_flipped(high, low).filter(|(_, start)| *start == 0)?;
        let whole = self.low(whole)?;
        Some(self.nodes.with_constant(Binary::Xor, whole, 1 << low.width()))
    }

    fn high_product(&mut self, a: Term, b: Term, signed: bool) -> Option<Id> {
        let (op, operand): (_, fn(&mut Self, Term) -> Option<Id>) = if signed {
            (Binary::MulHighSigned, Self::signed)
        } else {
            (Binary::MulHighUnsigned, Self::unsigned)
        };
        let low = self.binary(Binary::Mul, a, b, operand)?;
        let high = if a.width() <= 32 { low } else { self.binary(op, a, b, operand)? };
        Some(self.shifted_right((low, high), a.width()).0)
    }

    fn unsigned_division(&mut self, op: Op, a: Term, b: Term) -> Option<Id> {
        let (a, b) = (self.unsigned(a)?, self.unsigned(b)?);
        let by_zero = self.nodes.with_constant(Binary::Equal, b, 0);
        let divisor = self.nodes.binary(Binary::Or, b, by_zero);
        let (op, otherwise) = match op {
            Op::UDiv => (Binary::UDiv, self.nodes.constant(u64::MAX)),
            _ => (Binary::URem, a),
        };
        let result = self.nodes.binary(op, a, divisor);
        Some(self.nodes.select(by_zero, otherwise, result))
    }

    fn signed_division(&mut self, op: Op, a: Term, b: Term) -> Option<Id> {
        let (a, b) = (self.signed(a)?, self.signed(b)?);
        let nodes = &mut self.nodes;
        let by_zero = nodes.with_constant(Binary::Equal, b, 0);
        let successor = nodes.with_constant(Binary::Add, b, 1);
        let would_trap = nodes.with_constant(Binary::ULess, successor, 2);
        let one = nodes.constant(1);
        let divisor = nodes.select(would_trap, one, b);
        if op == Op::SRem {
            let remainder = nodes.binary(Binary::SRem, a, divisor);
            return Some(nodes.select(by_zero, a, remainder));
        }
        let sign = nodes.with_constant(Binary::AShr, a, 63);
        let sign = nodes.binary(Binary::Or, sign, one);
        let negated = nodes.select(by_zero, sign, a);
        let special = nodes.negate(negated);
        let quotient = nodes.binary(Binary::SDiv, a, divisor);
        Some(nodes.select(would_trap, special, quotient))
    }

    fn shift(&mut self, op: Op, a: Term, amount: Term) -> Option<Id> {
        let (op, value) = match op {
            Op::Shl => (Binary::Shl, self.low(a)?),
            Op::LShr => (Binary::LShr, self.unsigned(a)?),
            _ => (Binary::AShr, self.signed(a)?),
        };
        let by = self.unsigned(amount)?;
        let shifted = self.nodes.binary(op, value, by);
        if amount.maximum() < 64 {
            return Some(shifted);
        }
        let beyond = match op {
            Binary::AShr => self.nodes.with_constant(op, value, 63),
            _ => self.nodes.constant(0),
        };
        let within = self.nodes.with_constant(Binary::ULess, by, 64);
        Some(self.nodes.select(within, shifted, beyond))
    }

    fn count(&mut self, op: Op, a: Term) -> Option<Id> {
        let (value, width) = (self.unsigned(a)?, a.width());
        let nodes = &mut self.nodes;
        Some(match op {
            Op::LeadingZeros => {
                let zeros = nodes.unary(Unary::LeadingZeros, value);
                nodes.with_constant(Binary::Sub, zeros, (64 - width).into())
            }
            Op::TrailingZeros => {
                let bounded = nodes.with_constant(Binary::Or, value, !ones(width));
                nodes.unary(Unary::TrailingZeros, bounded)
            }
            _ => nodes.unary(Unary::CountOnes, value),
        })
    }

    /// The node that both a result and its flags come from.
    fn float(&mut self, term: Term) -> Option<Id> {
        let (Op::Float(operation) | Op::FloatFlags(operation)) = term.op() else { return None };
        let (&rounding, args) = term.args().split_first()?;
        let rounding = self.unsigned(rounding)?;
        let mut operands = [self.low(*args.last()?)?; 3];
        for (operand, &arg) in operands.iter_mut().zip(args) {
            *operand = self.low(arg)?;
        }
        let call = FloatCall { operation, rounding, operands };
        Some(self.nodes.node(Node::Float(call), ones(operation.result_width())))
    }
}
