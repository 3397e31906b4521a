//! Terms of 65 to 128 bits, as two words. A model makes them on the way to a narrow result.

use super::lower::Lowering;
use super::{Binary, Id};
use strata_term::{Op, Term};

/// The low word and the high word. Bits above the term's width are arbitrary.
type Halves = (Id, Id);

impl Lowering<'_> {
    pub fn halves(&mut self, term: Term) -> Option<Halves> {
        if term.width() <= 64 {
            return Some((self.low(term)?, self.nodes.constant(0)));
        }
        if let Some(&halves) = self.done_wide.get(&term) {
            return Some(halves);
        }
        let halves = self.wide_operation(term).filter(|_| !self.is_full())?;
        self.done_wide.insert(term, halves);
        Some(halves)
    }

    fn extended(&mut self, term: Term, signed: bool) -> Option<Halves> {
        let (low, high) = self.halves(term)?;
        let nodes = &mut self.nodes;
        Some(match (term.width(), signed) {
            (width @ ..=64, false) => (nodes.zero_extend(low, width), high),
            (width @ ..=64, true) => {
                let low = nodes.sign_extend(low, width);
                (low, nodes.with_constant(Binary::AShr, low, 63))
            }
            (width, false) => (low, nodes.zero_extend(high, width - 64)),
            (width, true) => (low, nodes.sign_extend(high, width - 64)),
        })
    }

    fn wide_operation(&mut self, term: Term) -> Option<Halves> {
        let amount = |by: Term| by.as_constant().filter(|&by| by < 128).map(|by| by as u32);
        Some(match (term.op(), term.args()) {
            (Op::Constant(value), _) => {
                (self.nodes.constant(value as u64), self.nodes.constant((value >> 64) as u64))
            }
            (Op::ZeroExtend, &[a]) => self.extended(a, false)?,
            (Op::SignExtend, &[a]) => self.extended(a, true)?,
            (Op::Not, &[a]) => self.bitwise(Binary::Xor, a, Term::ones(a.width()))?,
            (Op::And, &[a, b]) => self.bitwise(Binary::And, a, b)?,
            (Op::Or, &[a, b]) => self.bitwise(Binary::Or, a, b)?,
            (Op::Xor, &[a, b]) => self.bitwise(Binary::Xor, a, b)?,
            (Op::Negate, &[a]) => self.with_carry(Binary::Sub, a.like(0), a)?,
            (Op::Add, &[a, b]) => self.with_carry(Binary::Add, a, b)?,
            (Op::Sub, &[a, b]) => self.with_carry(Binary::Sub, a, b)?,
            (Op::Mul, &[a, b]) => self.product(a, b)?,
            (Op::Select, &[condition, a, b]) => {
                let (c, a, b) = (self.unsigned(condition)?, self.halves(a)?, self.halves(b)?);
                (self.nodes.select(c, a.0, b.0), self.nodes.select(c, a.1, b.1))
            }
            (Op::Extract { low }, &[a]) => self.halves(a).map(|a| self.shifted_right(a, low))?,
            (Op::LShr, &[a, by]) => {
                let a = self.extended(a, false)?;
                self.shifted_right(a, amount(by)?)
            }
            (Op::Shl, &[a, by]) => {
                let a = self.halves(a)?;
                self.shifted_left(a, amount(by)?)
            }
            (Op::Concat, &[high, low]) => {
                let (top, bottom) = (self.halves(high)?, self.extended(low, false)?);
                let top = self.shifted_left(top, low.width());
                self.each(Binary::Or, top, bottom)
            }
            _ => return None,
        })
    }

    pub fn wide_comparison(&mut self, op: Op, a: Term, b: Term) -> Option<Id> {
        let (a, b) = (self.extended(a, op == Op::SLess)?, self.extended(b, op == Op::SLess)?);
        let (of_low, of_high) = match op {
            Op::Equal => (Binary::Equal, Binary::Equal),
            Op::ULess => (Binary::ULess, Binary::ULess),
            _ => (Binary::ULess, Binary::SLess),
        };
        let tied = self.nodes.binary(Binary::Equal, a.1, b.1);
        let (low, high) =
            (self.nodes.binary(of_low, a.0, b.0), self.nodes.binary(of_high, a.1, b.1));
        Some(self.nodes.select(tied, low, high))
    }

    fn each(&mut self, op: Binary, a: Halves, b: Halves) -> Halves {
        (self.nodes.binary(op, a.0, b.0), self.nodes.binary(op, a.1, b.1))
    }

    fn bitwise(&mut self, op: Binary, a: Term, b: Term) -> Option<Halves> {
        let (a, b) = (self.halves(a)?, self.halves(b)?);
        Some(self.each(op, a, b))
    }

    fn with_carry(&mut self, op: Binary, a: Term, b: Term) -> Option<Halves> {
        let (a, b) = (self.halves(a)?, self.halves(b)?);
        let (low, high) = self.each(op, a, b);
        let (less, than) = if op == Binary::Add { (low, a.0) } else { (a.0, b.0) };
        let carry = self.nodes.binary(Binary::ULess, less, than);
        Some((low, self.nodes.binary(op, high, carry)))
    }

    fn product(&mut self, a: Term, b: Term) -> Option<Halves> {
        let (a, b) = (self.halves(a)?, self.halves(b)?);
        let (first, second) = self.each(Binary::Mul, a, (b.1, b.0));
        let crossed = self.nodes.binary(Binary::Add, first, second);
        let carried = self.nodes.binary(Binary::MulHighUnsigned, a.0, b.0);
        let low = self.nodes.binary(Binary::Mul, a.0, b.0);
        Some((low, self.nodes.binary(Binary::Add, carried, crossed)))
    }

    pub fn shifted_right(&mut self, halves: Halves, by: u32) -> Halves {
        self.shifted(halves, by, Binary::LShr, Binary::Shl)
    }

    fn shifted_left(&mut self, (low, high): Halves, by: u32) -> Halves {
        let (high, low) = self.shifted((high, low), by, Binary::Shl, Binary::LShr);
        (low, high)
    }

    /// Bits move from the `source` word towards the `sink` word.
    fn shifted(&mut self, (sink, source): Halves, by: u32, op: Binary, back: Binary) -> Halves {
        let (nodes, by) = (&mut self.nodes, u64::from(by));
        match by {
            0 => (sink, source),
            64.. => (nodes.with_constant(op, source, by - 64), nodes.constant(0)),
            _ => {
                let kept = nodes.with_constant(op, sink, by);
                let arrived = nodes.with_constant(back, source, 64 - by);
                (nodes.binary(Binary::Or, kept, arrived), nodes.with_constant(op, source, by))
            }
        }
    }
}
