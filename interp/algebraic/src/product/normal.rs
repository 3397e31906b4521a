//! A normal form for terms, in which two spellings of one computation are mostly one term.
//!
//! A solver takes long to see that two products are equal, and no time if they are the same.
//! Sums and products become polynomials, modulo the width, over the terms that are neither.

use itertools::Itertools;
use std::collections::BTreeMap;
use strata_term::{FloatOperation, Op, Term, TermMap, mask};

const MOST_MONOMIALS: usize = 32;
const HIGHEST_DEGREE: usize = 4;
const MOST_OPERANDS: usize = 24;

/// Coefficients by monomial, which is a sorted list of the numbers of atoms.
type Polynomial = BTreeMap<Vec<usize>, u128>;

#[derive(Default)]
pub struct Normaliser {
    done: TermMap<Term>,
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

impl Normaliser {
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
        if polynomial.len() <= MOST_MONOMIALS && !self.numbers.contains_key(&term) {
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
            (Op::And | Op::Or | Op::Xor, _) => self.associative(op, width, args),
            (Op::Extract { low: 0 }, &[whole]) if width == 32 => self.low_word(whole),
            (Op::Equal, &[a, b]) if (2..=64).contains(&a.width()) => {
                let difference = self.build(Op::Sub, a.width(), &[a, b]);
                let [a, b] = self.ordered(a, b);
                difference.as_constant().map_or_else(|| a.equal(b), |by| Term::bool(by == 0))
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
            (Op::Negate, &[a]) => scaled(self.polynomial(a), u128::MAX),
            (Op::Mul, &[a, b]) => product(&self.polynomial(a), &self.polynomial(b))?,
            (Op::Shl, &[a, _]) => scaled(self.polynomial(a), 1 << by?),
            // A shift up and then down is how a register's low part is extended.
            (Op::LShr | Op::AShr, &[a, _]) if width == 64 => {
                let whole = self.polynomial(a);
                let zeros = whole.values().map(|factor| factor.trailing_zeros()).min()?;
                let up =
                    [56, 48, 32].into_iter().find(|&up| up <= zeros && by <= Some(up.into()))?;
                let lowered = whole.into_iter().map(|(monomial, factor)| (monomial, factor >> up));
                let lowered = self.term(lowered.collect(), 64);
                let low = self.build(Op::Extract { low: 0 }, 64 - up, &[lowered]);
                scaled(self.polynomial(low.resize(64, op == Op::AShr)), 1 << (u128::from(up) - by?))
            }
            _ => return None,
        })
    }

    /// The low 32 bits, computed from those of the operands where that is possible.
    fn low_word(&mut self, whole: Term) -> Term {
        if let Some(polynomial) = self.polynomials.get(&whole).cloned() {
            let mut total = Term::zero(32);
            for (monomial, factor) in polynomial {
                let mut part = Term::constant(32, factor & mask(32));
                for number in monomial {
                    let low = self.of(self.atoms[number].truncate(32));
                    part = self.build(Op::Mul, 32, &[part, low]);
                }
                total = self.build(Op::Add, 32, &[total, part]);
            }
            return total;
        }
        match (whole.op(), whole.args()) {
            (op @ (Op::And | Op::Or | Op::Xor | Op::Not), args) => {
                let lows = args.iter().map(|arg| self.of(arg.truncate(32))).collect_vec();
                self.build(op, 32, &lows)
            }
            _ => whole.truncate(32),
        }
    }

    fn associative(&mut self, op: Op, width: u32, args: &[Term]) -> Term {
        let (mut open, mut operands) = (args.to_vec(), Vec::new());
        while let Some(term) = open.pop() {
            if term.op() == op && open.len() + operands.len() < MOST_OPERANDS {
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
        ])
    }

    #[test]
    fn a_term_keeps_its_value() {
        let (symbols, mut sampler) =
            (["x", "y", "z"].map(|name| Term::symbol(name, 64)), Sampler::new(5, []));
        let mut normaliser = Normaliser::default();
        for _ in 0..1500 {
            let term = random_term(&mut sampler, &symbols, 3);
            let normal = normaliser.of(term);
            for _ in 0..4 {
                let mut input = Solution::default();
                symbols
                    .iter()
                    .for_each(|&own| input.set(own, Term::word(sampler.any(Number::Integer(64)))));
                assert_eq!(input.evaluate(normal), input.evaluate(term), "{term} became {normal}");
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
