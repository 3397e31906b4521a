//! What the terms of unrolled loops need besides: choices taken out of sums, a fixed order for the greatest
//! of many, and the least width.

use super::{MOST_UNROLLED_MONOMIALS, Normaliser, Polynomial, sum};
use itertools::Itertools;
use std::ops::RangeInclusive;
use strata_term::{Op, Term};

#[derive(Clone, Copy, PartialEq)]
struct Extreme {
    comparison: Op,
    is_greatest: bool,
}

impl Extreme {
    /// If the term is the greater or the lesser of its two arms.
    fn of(term: Term) -> Option<Self> {
        let (Op::Select, &[choice, yes, no]) = (term.op(), term.args()) else { return None };
        let is_greatest = choice.args() == [no, yes];
        let compares_them = is_greatest || choice.args() == [yes, no];
        (matches!(choice.op(), Op::ULess | Op::SLess) && compares_them)
            .then_some(Self { comparison: choice.op(), is_greatest })
    }
}

/// Where some bits of a term come from, if it only shifts them or joins them with zeros.
fn moved_bits(whole: Term, low: u32, width: u32) -> Option<Term> {
    let part = |term: Term, low: u32| {
        (low + width <= term.width()).then(|| term.extract(low + width - 1, low))
    };
    let amount = |by: Term| u32::try_from(by.as_constant()?).ok().filter(|&by| by < whole.width());
    match (whole.op(), whole.args()) {
        (Op::Or, &[a, b] | &[b, a]) if part(b, low).is_some_and(Term::is_zero) => part(a, low),
        (Op::LShr, &[a, by]) => part(a, low + amount(by)?),
        (Op::Shl, &[a, by]) => part(a, low.checked_sub(amount(by)?)?),
        _ => None,
    }
}

impl Normaliser {
    /// A normal term, computed in as few bits as it needs. It suits a comparison, but the bytes of a
    /// value do not join up again once they have been through this.
    pub fn narrowed(&mut self, term: Term) -> Term {
        let width = term.width();
        match (term.op(), term.args()) {
            (Op::Extract { low }, &[whole]) => match moved_bits(whole, low, width) {
                Some(source) => self.narrowed(source),
                None => self.low_part(whole, low + width).extract(low + width - 1, low),
            },
            (Op::SignExtend, &[low]) => self.narrowed(low).sign_extend(width),
            _ => {
                let fits = |&bits: &u32| bits < width && term.maximum() >> bits == 0;
                self.low_part(term, [8, 16, 32].into_iter().find(fits).unwrap_or(width))
                    .zero_extend(width)
            }
        }
    }

    /// The integers that a normal term is congruent to, if it is a sum of small numbers.
    pub fn range(&mut self, term: Term) -> Option<RangeInclusive<i128>> {
        let (mut least, mut most) = (0, 0);
        for (monomial, factor) in self.polynomial(term) {
            let factor = term.like(factor).as_signed()?;
            let own = match monomial[..] {
                [] => 1..=1,
                [atom] => self.range_of_atom(self.atoms[atom])?,
                _ => return None,
            };
            let ends = [factor * own.start(), factor * own.end()];
            (least, most) = (least + ends[0].min(ends[1]), most + ends[0].max(ends[1]));
        }
        Some(least..=most)
    }

    fn range_of_atom(&mut self, atom: Term) -> Option<RangeInclusive<i128>> {
        let extended = matches!(atom.op(), Op::SignExtend | Op::ZeroExtend).then(|| atom.args()[0]);
        let of_sum = extended.filter(|low| self.polynomials.contains_key(low)).and_then(|low| {
            self.range(low).filter(|own| *own.start() >= 0 && own.end() >> (low.width() - 1) == 0)
        });
        of_sum.or_else(|| Some(0..=u32::try_from(atom.maximum()).ok()?.into()))
    }

    /// What both arms do is done after the choice: an extension, or adding the same.
    pub(super) fn choice(&mut self, choice: Term, yes: Term, no: Term) -> Term {
        let width = yes.width();
        let extension =
            [yes, no].into_iter().find(|arm| matches!(arm.op(), Op::SignExtend | Op::ZeroExtend));
        if let Some((op, narrow)) = extension.map(|arm| (arm.op(), arm.args()[0].width()))
            && narrow >= 8
            && [yes, no].iter().all(|arm| Term::build(op, width, &[arm.truncate(narrow)]) == *arm)
        {
            let low = self.of(choice.select(yes.truncate(narrow), no.truncate(narrow)));
            return Term::build(op, width, &[low]);
        }
        if let Some(kind) = Extreme::of(choice.select(yes, no)) {
            return self.extreme(kind, [yes, no]);
        }
        let [mut yes, mut no] = [yes, no].map(|arm| self.polynomial(arm));
        let is_common = |monomial: &Vec<usize>, factor: &mut u128| {
            !monomial.is_empty() && no.get(monomial) == Some(factor)
        };
        let common: Polynomial = yes.extract_if(.., is_common).collect();
        no.retain(|monomial, _| !common.contains_key(monomial));
        let [yes, no] = [yes, no].map(|rest| self.term(rest, width));
        if common.is_empty() {
            return choice.select(yes, no);
        }
        let offset = no.like(no.base_and_offset().1);
        let rest = choice.select(yes.sub(offset), no.sub(offset));
        let parts = [common, self.polynomial(rest), self.polynomial(offset)];
        self.term(sum(parts.into_iter().flatten()), width)
    }

    /// The greatest or least of some terms, whatever order they were compared in.
    fn extreme(&mut self, kind: Extreme, arms: [Term; 2]) -> Term {
        let (mut open, mut operands) = (arms.to_vec(), Vec::new());
        while let Some(term) = open.pop() {
            if Extreme::of(term) == Some(kind) && operands.len() < MOST_UNROLLED_MONOMIALS {
                open.extend(&term.args()[1..]);
            } else {
                operands.push(term);
            }
        }
        operands.sort_by_cached_key(|&operand| self.rank(operand));
        let better = |a, b| {
            let is_less = Term::build(kind.comparison, 1, &[a, b]);
            if kind.is_greatest { is_less.select(b, a) } else { is_less.select(a, b) }
        };
        operands.into_iter().dedup().reduce(better).expect("a choice has arms")
    }
}
