//! Guesses at how the two sides' variables are related at a cut. Each holds in every sample.

use super::accesses::Foreseen;
use itertools::Itertools;
use strata_algebraic::equalities;
use strata_smt::Solution;
use strata_term::{Term, TermSet};

/// With more variables than this, only equalities are guessed.
const MOST_ORDERED: usize = 16;
const MOST_LIMITS: usize = 6;
const NEARBY: u64 = 1 << 20;

#[derive(Clone, Copy)]
pub(super) struct Guess {
    pub claim: Term,
    /// Set if it says what a variable is, in terms of earlier ones.
    pub defines: Option<(Term, Term)>,
}

fn word(variable: Term) -> Term {
    variable.sign_extend(64)
}

/// The forms in which a register may hold the low bits of a value.
fn forms(value: Term) -> [Term; 3] {
    [value, value.truncate(32).sign_extend(64), value.truncate(32).zero_extend(64)]
}

/// What the guesses at one cut may speak of.
pub(super) struct Vocabulary<'a> {
    /// No guess defines these.
    pub inputs: &'a [Term],
    pub variables: Vec<Term>,
    pub foreseen: &'a [Foreseen],
    /// Constants that the code compares with.
    pub limits: Vec<Term>,
    /// There is at least one.
    pub rows: &'a [Solution],
}

impl Vocabulary<'_> {
    pub fn guesses(&self) -> Vec<Guess> {
        let is_safe =
            |own: &Foreseen| Guess { claim: own.is_safe, defines: Some((own.is_safe, Term::TRUE)) };
        let (mut found, mut distinct) =
            (self.foreseen.iter().map(is_safe).collect::<Vec<_>>(), self.inputs.to_vec());
        for (index, &variable) in self.variables.iter().enumerate() {
            let copies = self.copies(index);
            distinct.extend(copies.is_empty().then_some(variable));
            found.extend(copies);
        }
        found.extend(self.sums(&distinct));
        found.extend(self.bounds(&distinct).into_iter().filter_map(|claim| self.guess(claim)));
        let mut seen = TermSet::default();
        found.retain(|guess| seen.insert(guess.claim));
        found
    }

    fn guess(&self, claim: Term) -> Option<Guess> {
        let holds = claim != Term::TRUE && self.rows.iter().all(|row| row.holds(claim));
        holds.then_some(Guess { claim, defines: None })
    }

    fn define(&self, variable: Term, value: Term) -> Option<Guess> {
        let value = value.truncate(variable.width());
        Some(Guess { defines: Some((variable, value)), ..self.guess(variable.equal(value))? })
    }

    /// `value` plus what it lacks to be `wanted` in the first row, in each form.
    fn adjusted(&self, value: Term, wanted: Term) -> impl Iterator<Item = Term> + use<> {
        let lack = self.rows[0].evaluate(wanted.sub(value));
        forms(value.add(lack.truncate(32).sign_extend(64))).into_iter().chain([value.add(lack)])
    }

    /// That a variable is a constant, an earlier one plus a constant, or what memory holds.
    fn copies(&self, index: usize) -> Vec<Guess> {
        let (variable, own) = (self.variables[index], word(self.variables[index]));
        let earlier = self.inputs.iter().chain(&self.variables[..index]);
        let moved = earlier.flat_map(|&earlier| self.adjusted(word(earlier), own));
        let loaded =
            self.foreseen.iter().flat_map(|own| [word(own.value), own.value.zero_extend(64)]);
        let values = [self.rows[0].evaluate(own)].into_iter().chain(moved).chain(loaded);
        values.filter_map(|value| self.define(variable, value)).collect()
    }

    fn sums(&self, distinct: &[Term]) -> Vec<Guess> {
        let columns: Vec<Term> = distinct.iter().copied().map(word).collect();
        // A pointer is large but moves little, and would be mistaken for a number that has wrapped.
        let base = |&column: &Term| {
            let first = self.rows[0].value(column) as i64;
            let is_near = |row: &Solution| first.abs_diff(row.value(column) as i64) < NEARBY;
            if self.rows.iter().all(is_near) { first } else { 0 }
        };
        let bases: Vec<i64> = columns.iter().map(base).collect();
        let numbers = |row: &Solution| {
            columns
                .iter()
                .zip(&bases)
                .map(|(&column, base)| row.value(column) as i64 - base)
                .collect()
        };
        let mut found = Vec::new();
        for equality in equalities(&self.rows.iter().map(numbers).collect::<Vec<_>>()) {
            let (last, rest) = equality.sides(&columns);
            let subject =
                distinct[self.inputs.len()..].iter().find(|&&variable| word(variable) == last);
            found.extend(self.adjusted(rest, last).filter_map(|value| match subject {
                Some(&variable) => self.define(variable, value),
                None => self.guess(last.equal(value)),
            }));
        }
        found
    }

    fn bounds(&self, distinct: &[Term]) -> Vec<Term> {
        let mut claims = Vec::new();
        for own in self.variables.iter().copied().map(word) {
            claims.extend(forms(own).map(|form| own.equal(form)));
            claims.extend([own.nonzero(), own.sge(own.like(0)), own.sgt(own.like(0))]);
        }
        // Optimised code keeps the limit of a loop in a register.
        let kept = self.variables.iter().filter_map(|&variable| {
            let first = self.rows[0].evaluate(variable);
            self.rows.iter().all(|row| row.evaluate(variable) == first).then_some(first)
        });
        let limits = self.limits.iter().copied().chain(kept);
        let limits = limits.filter(|limit| limit.width() <= 64 && limit.as_u64() != Some(0));
        let limits: Vec<Term> = limits.map(word).unique().take(MOST_LIMITS).collect();
        let columns: Vec<Term> = distinct.iter().copied().map(word).collect();
        for (index, &a) in columns
            .iter()
            .enumerate()
            .skip(self.inputs.len())
            .filter(|_| columns.len() <= MOST_ORDERED)
        {
            for (a, b) in columns[..index].iter().chain(&limits).flat_map(|&b| [(a, b), (b, a)]) {
                claims.extend([a.slt(b), a.sle(b), a.ult(b), a.ule(b)]);
            }
        }
        claims
    }
}
