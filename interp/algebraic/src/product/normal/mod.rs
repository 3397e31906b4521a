//! A normal form for terms, in which two spellings of one computation are mostly one term.
//!
//! A solver takes long to see that two products are equal, and no time if they are the same.
//! Sums and products become polynomials, modulo the width, over the terms that are neither.

mod unrolled;

use itertools::Itertools;
use rustc_hash::FxHashMap;
use std::collections::BTreeMap;
use strata_term::{FloatOperation, Op, Term, TermMap, mask};

const MOST_MONOMIALS: usize = 32;
/// An unrolled loop adds to a sum in each round.
const MOST_UNROLLED_MONOMIALS: usize = 1 << 10;
const HIGHEST_DEGREE: usize = 4;
const MOST_OPERANDS: usize = 24;

/// Coefficients by monomial, which is a sorted list of the numbers of atoms.
type Polynomial = BTreeMap<Vec<usize>, u128>;

#[derive(Default)]
pub struct Normaliser {
    /// Whether the terms are those of unrolled loops, whose sums are long and have choices in them.
    is_for_unrolled: bool,
    done: TermMap<Term>,
    /// By term and width.
    low_parts: FxHashMap<(Term, u32), Term>,
    /// Of normal terms that are sums or products.
    polynomials: TermMap<Polynomial>,
    /// Terms in the order in which they were met, which is the order of operands.
    atoms: Vec<Term>,
    numbers: TermMap<usize>,
}

fn scaled(polynomial: Polynomial, by: u128) -> Polynomial {
    polynomial.into_iter().map(|(monomial, factor)| (monomial, factor.wrapping_mul(by))).collect()
}

fn sum(parts: impl IntoIterator<Item = (Vec<usize>, u128)>) -> Polynomial {
    let mut total = Polynomial::new();
    for (monomial, factor) in parts {
        let entry = total.entry(monomial).or_default();
        *entry = entry.wrapping_add(factor);
    }
    total
}

fn product(a: &Polynomial, b: &Polynomial) -> Option<Polynomial> {
    let degree = |own: &Polynomial| own.keys().map(Vec::len).max().unwrap_or(0);
    (a.len() * b.len() <= MOST_MONOMIALS && degree(a) + degree(b) <= HIGHEST_DEGREE).then(|| {
        let pairs = a.iter().cartesian_product(b);
        sum(pairs.map(|(x, y)| (x.0.iter().merge(y.0).copied().collect(), x.1.wrapping_mul(*y.1))))
    })
}

fn is_atom(polynomial: &Polynomial) -> bool {
    polynomial
        .iter()
        .exactly_one()
        .is_ok_and(|(monomial, &factor)| monomial.len() == 1 && factor == 1)
}

impl Normaliser {
    pub fn for_unrolled() -> Self {
        Self { is_for_unrolled: true, ..Self::default() }
    }

    pub fn of(&mut self, root: Term) -> Term {
        let mut stack = vec![root];
        while let Some(&term) = stack.last() {
            let waiting = stack.len();
            if !self.done.contains_key(&term) {
                stack.extend(term.args().iter().rev().filter(|arg| !self.done.contains_key(arg)));
                if stack.len() > waiting {
                    continue;
                }
                let args = term.args().iter().map(|arg| self.done[arg]).collect_vec();
                let normal =
                    if args.is_empty() { term } else { self.build(term.op(), term.width(), &args) };
                self.done.extend([(normal, normal), (term, normal)]);
            }
            stack.pop();
        }
        self.done[&root]
    }

    fn number(&mut self, atom: Term) -> usize {
        *self.numbers.entry(atom).or_insert_with(|| {
            self.atoms.push(atom);
            self.atoms.len() - 1
        })
    }

    fn polynomial(&mut self, term: Term) -> Polynomial {
        match (term.as_constant(), self.polynomials.get(&term)) {
            (Some(value), _) => [(Vec::new(), value)].into(),
            (_, Some(known)) => known.clone(),
            _ => [(vec![self.number(term)], 1)].into(),
        }
    }

    fn term(&mut self, mut polynomial: Polynomial, width: u32) -> Term {
        polynomial.values_mut().for_each(|factor| *factor &= mask(width));
        polynomial.retain(|_, factor| *factor != 0);
        let zero = Term::zero(width);
        let (mut added, mut taken) = (zero, zero);
        for (monomial, &factor) in &polynomial {
            let atoms = monomial.iter().map(|&number| self.atoms[number]);
            let is_negative = factor >> (width - 1) == 1 && !monomial.is_empty();
            let factor = if is_negative { factor.wrapping_neg() & mask(width) } else { factor };
            let whole = atoms.fold(zero.like(1), Term::mul);
            let part = match factor.is_power_of_two() {
                true => whole.shl(zero.like(factor.ilog2().into())),
                false => whole.mul(zero.like(factor)),
            };
            let total = if is_negative { &mut taken } else { &mut added };
            *total = total.add(part);
        }
        let term = added.sub(taken);
        let most = if self.is_for_unrolled { MOST_UNROLLED_MONOMIALS } else { MOST_MONOMIALS };
        if polynomial.len() <= most && !self.numbers.contains_key(&term) {
            self.polynomials.insert(term, polynomial);
        }
        term
    }

    /// An operation on normal terms.
    fn build(&mut self, op: Op, width: u32, args: &[Term]) -> Term {
        if let Some(polynomial) =
            (2..=64).contains(&width).then(|| self.arithmetic(op, width, args)).flatten()
        {
            return self.term(polynomial, width);
        }
        match (op, args) {
            (Op::And, &[a, b]) if let Some(masked) = self.masked(a, b) => masked,
            (Op::Select, &[choice, yes, no])
                if self.is_for_unrolled && (2..=64).contains(&width) =>
            {
                self.choice(choice, yes, no)
            }
            (Op::And | Op::Or | Op::Xor, _) => self.associative(op, width, args),
            (Op::Extract { low: 0 }, &[whole]) if width == 32 => self.low_part(whole, 32),
            (Op::Equal, &[a, b]) if (2..=64).contains(&a.width()) => {
                let difference = self.build(Op::Sub, a.width(), &[a, b]);
                let [a, b] = self.ordered(a, b);
                match difference.as_constant().map_or_else(|| a.equal(b), |by| Term::bool(by == 0))
                {
                    // Without their extensions the operands may have another order.
                    narrow if narrow.op() == Op::Equal && narrow.args()[0].width() < a.width() => {
                        self.build(Op::Equal, 1, narrow.args())
                    }
                    equal => equal,
                }
            }
            (Op::LShr | Op::AShr, &[whole, by]) if whole.op() == op => {
                let total = by
                    .as_constant()
                    .zip(whole.args()[1].as_constant())
                    .map(|(a, b)| a.saturating_add(b));
                match total.filter(|&total| total < width.into()) {
                    Some(total) => Term::build(op, width, &[whole.args()[0], by.like(total)]),
                    None => Term::build(op, width, args),
                }
            }
            (Op::Mul | Op::MulHighSigned | Op::MulHighUnsigned, &[a, b]) => {
                Term::build(op, width, &self.ordered(a, b))
            }
            (Op::Float(FloatOperation::Add(_) | FloatOperation::Mul(_)), &[rounding, a, b]) => {
                let [a, b] = self.ordered(a, b);
                Term::build(op, width, &[rounding, a, b])
            }
            _ => Term::build(op, width, args),
        }
    }

    fn ordered(&mut self, a: Term, b: Term) -> [Term; 2] {
        if self.rank(a) <= self.rank(b) { [a, b] } else { [b, a] }
    }

    /// A place in the order of operands, with constants last. It makes no atom of a polynomial.
    fn rank(&mut self, term: Term) -> usize {
        if term.is_constant() { usize::MAX } else { self.number(term) }
    }

    fn arithmetic(&mut self, op: Op, width: u32, args: &[Term]) -> Option<Polynomial> {
        let by = args.get(1).and_then(|arg| arg.as_constant()).filter(|&by| by < width.into());
        Some(match (op, args) {
            (Op::Add, &[a, b]) => sum(self.polynomial(a).into_iter().chain(self.polynomial(b))),
            (Op::Sub, &[a, b]) => {
                sum(self.polynomial(a).into_iter().chain(scaled(self.polynomial(b), u128::MAX)))
            }
            (Op::CountOnes, &[a]) if self.is_for_unrolled => {
                let bits = (0..width).map(|index| a.bit(index).zero_extend(width));
                sum(bits.flat_map(|bit| self.polynomial(bit)).collect_vec())
            }
            (Op::Negate, &[a]) => scaled(self.polynomial(a), u128::MAX),
            (Op::Mul, &[a, b]) => product(&self.polynomial(a), &self.polynomial(b))?,
            (Op::Shl, &[a, _]) => scaled(self.polynomial(a), 1 << by?),
            // A shift up and then down is how a register's low part is extended.
            (Op::LShr | Op::AShr, &[a, _]) if matches!(width, 32 | 64) => {
                let whole = self.polynomial(a);
                let zeros = whole.values().map(|factor| factor.trailing_zeros()).min()?;
                let mut ups =
                    [8, 16, 32].into_iter().filter(|&kept| kept < width).map(|kept| width - kept);
                let up = ups.find(|&up| up <= zeros && by <= Some(up.into()))?;
                let lowered = whole.into_iter().map(|(monomial, factor)| (monomial, factor >> up));
                let lowered = self.term(lowered.collect(), width);
                let low = self.build(Op::Extract { low: 0 }, width - up, &[lowered]);
                scaled(
                    self.polynomial(low.resize(width, op == Op::AShr)),
                    1 << (u128::from(up) - by?),
                )
            }
            _ => return None,
        })
    }

    /// The low bits of a sum, or all but those, where only its constant has any.
    fn masked(&mut self, sum: Term, bits: Term) -> Option<Term> {
        let polynomial = self.polynomials.get(&sum)?;
        let zeros = |(monomial, factor): (&Vec<usize>, &u128)| {
            let of_atoms = monomial.iter().map(|&atom| self.atoms[atom].maximum().trailing_zeros());
            factor.trailing_zeros() + of_atoms.sum::<u32>()
        };
        let low = mask(
            polynomial.iter().filter(|own| !own.0.is_empty()).map(zeros).min()?.min(sum.width()),
        );
        let (constant, bits) = (polynomial.get(&[][..]).copied().unwrap_or(0), bits.as_constant()?);
        if bits & !low == 0 {
            Some(sum.like(constant & bits))
        } else if bits | low == mask(sum.width()) {
            Some(self.build(Op::Sub, sum.width(), &[sum, sum.like(constant & !bits)]))
        } else {
            None
        }
    }

    /// The low bits of a normal term, computed from those of the operands where that is possible.
    fn low_part(&mut self, whole: Term, width: u32) -> Term {
        if let Some(&known) = self.low_parts.get(&(whole, width)) {
            return known;
        }
        let low = match (self.polynomials.get(&whole).cloned(), whole.op(), whole.args()) {
            _ if width == whole.width() && (width > 32 || !self.is_for_unrolled) => whole,
            (Some(polynomial), ..) if !is_atom(&polynomial) => {
                let mut total = Vec::new();
                for (monomial, factor) in polynomial {
                    let mut part = Term::constant(width, factor & mask(width));
                    for number in monomial {
                        let low = self.low_part(self.atoms[number], width);
                        part = self.build(Op::Mul, width, &[part, low]);
                    }
                    total.extend(self.polynomial(part));
                }
                self.term(sum(total), width)
            }
            (_, op @ (Op::And | Op::Or | Op::Xor | Op::Not), args) => {
                let lows = args.iter().map(|&arg| self.low_part(arg, width)).collect_vec();
                self.build(op, width, &lows)
            }
            (_, Op::Select, &[choice, yes, no]) if self.is_for_unrolled => {
                let [yes, no] = [yes, no].map(|arm| self.low_part(arm, width));
                self.build(Op::Select, width, &[choice, yes, no])
            }
            (_, Op::ZeroExtend | Op::SignExtend | Op::Extract { low: 0 }, &[inner])
                if inner.width() >= width =>
            {
                self.low_part(inner, width)
            }
            _ => whole.truncate(width),
        };
        self.low_parts.insert((whole, width), low);
        low
    }

    fn associative(&mut self, op: Op, width: u32, args: &[Term]) -> Term {
        let most =
            if self.is_for_unrolled && width > 1 { MOST_UNROLLED_MONOMIALS } else { MOST_OPERANDS };
        let (mut open, mut operands) = (args.to_vec(), Vec::new());
        while let Some(term) = open.pop() {
            if term.op() == op && open.len() + operands.len() < most {
                open.extend(term.args());
            } else {
                operands.push(term);
            }
        }
        operands.sort_by_cached_key(|&operand| self.rank(operand));
        let joined = operands.into_iter().reduce(|a, b| Term::build(op, width, &[a, b]));
        joined.expect("the operation has operands")
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::ops::RangeInclusive;
    use strata_smt::{Number, Sampler, Solution};

    fn random_term(sampler: &mut Sampler, symbols: &[Term], depth: u32) -> Term {
        if depth == 0 {
            let constant = Term::word(sampler.any(Number::Integer(64)));
            return sampler.pick(&[symbols[0], symbols[1], symbols[2], constant]);
        }
        let [a, b] = [(); 2].map(|()| random_term(sampler, symbols, depth - 1));
        let [up, down] = [(); 2].map(|()| Term::word(sampler.pick(&[1, 3, 30, 32, 48, 56, 63])));
        let (low, is_signed) = (a.truncate(32), sampler.random.bool());
        sampler.pick(&[
            a.add(b),
            a.sub(b),
            a.mul(b),
            a.xor(b),
            a.and(b.not()),
            a.or(b).neg(),
            a.shl(up).lshr(down),
            a.shl(up).ashr(down),
            low.resize(64, is_signed),
            low.mul(b.truncate(32)).resize(64, is_signed),
            a.equal(b).select(a, up),
            a.ult(up).select(a.add(b), b),
            a.slt(b).select(low.resize(64, is_signed), b.truncate(32).resize(64, is_signed)),
            a.shl(up).add(down).and(Term::word(if is_signed { !7 } else { 7 })),
            a.shl(up).or(b.lshr(down)).extract(15, 8).zero_extend(64),
            a.truncate(8).resize(64, is_signed),
            a.and(up).count_ones(),
            low.shl(low.like(16)).ashr(down.truncate(32)).sign_extend(64),
            if is_signed { a.slt(b) } else { b.ult(a) }.select(a, b),
        ])
    }

    #[test]
    fn a_term_keeps_its_value() {
        let (symbols, mut sampler) =
            (["x", "y", "z"].map(|name| Term::symbol(name, 64)), Sampler::new(5, []));
        let mut normalisers = [Normaliser::default(), Normaliser::for_unrolled()];
        for round in 0..6000 {
            let (term, normaliser) =
                (random_term(&mut sampler, &symbols, 3), &mut normalisers[round % 2]);
            let normal = normaliser.of(term);
            let (narrowed, range) = (normaliser.narrowed(normal), normaliser.range(normal));
            for _ in 0..4 {
                let mut input = Solution::default();
                symbols
                    .iter()
                    .for_each(|&own| input.set(own, Term::word(sampler.any(Number::Integer(64)))));
                assert_eq!(input.evaluate(normal), input.evaluate(term), "{term} became {normal}");
                assert_eq!(
                    input.evaluate(narrowed),
                    input.evaluate(term),
                    "{term} became {narrowed}"
                );
                let is_in = |own: &RangeInclusive<i128>| {
                    let above = (input.value(term) as u64).wrapping_sub(*own.start() as u64);
                    i128::from(above) <= own.end() - own.start()
                };
                assert!(range.as_ref().is_none_or(is_in), "{term} is not in {range:?}");
            }
        }
    }

    #[test]
    fn two_spellings_become_one() {
        let ([x, y], mut normaliser) =
            (["x", "y"].map(|name| Term::symbol(name, 64)), Normaliser::default());
        let shifted = x.shl(Term::word(5)).add(x).add(y.mul(x.add(Term::word(1))));
        let multiplied = y.add(x.mul(y)).add(x.mul(Term::word(33)));
        assert_eq!(normaliser.of(shifted), normaliser.of(multiplied));
    }
}
