//! The strongest refinement in a vocabulary that some states all satisfy.

use super::affine::{Equality, equalities};
use super::vocabulary::{Effort, Vocabulary};
use itertools::Itertools;
use strata_smt::Datum;
use strata_term::Term;

/// The most low bits that a congruence speaks of.
const CONGRUENCE_BITS: u32 = 4;

/// A state, as the values of a vocabulary's terms.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Row {
    /// The numbers, then the derived ones.
    numbers: Vec<i64>,
    atoms: Vec<bool>,
    guards: Vec<bool>,
}

impl Row {
    pub fn new(vocabulary: &Vocabulary, values: &[Datum]) -> Self {
        let (numbers, truths) =
            values.split_at(vocabulary.numbers.len() + vocabulary.derived.len());
        let (atoms, guards) = truths.split_at(vocabulary.atoms.len());
        let [atoms, guards] =
            [atoms, guards].map(|truths| truths.iter().map(Datum::holds).collect());
        Self {
            numbers: numbers
                .iter()
                .map(|value| value.term().as_u64().unwrap_or_default() as i64)
                .collect(),
            atoms,
            guards,
        }
    }
}

/// The simplest guesses come first.
pub fn strongest(vocabulary: &Vocabulary, rows: &[Row]) -> Vec<Term> {
    let mut guesses = Table { vocabulary, rows: rows.iter().collect() }.guesses(true);
    let everywhere = guesses.len();
    for (index, &guard) in vocabulary.guards.iter().enumerate() {
        for (side, condition) in [(true, guard), (false, guard.not())] {
            let table = Table {
                vocabulary,
                rows: rows.iter().filter(|row| row.guards[index] == side).collect(),
            };
            if table.rows.len() < rows.len() {
                let here = table
                    .guesses(false)
                    .into_iter()
                    .filter(|guess| *guess != condition && !guesses[..everywhere].contains(guess));
                guesses.extend(here.map(|guess| condition.implies(guess)).collect_vec());
            }
        }
    }
    guesses.into_iter().filter(|&guess| guess != Term::TRUE).unique().collect()
}

struct Table<'a> {
    vocabulary: &'a Vocabulary,
    rows: Vec<&'a Row>,
}

fn word(value: i64) -> Term {
    Term::word(value as u64)
}

impl Table<'_> {
    fn guesses(&self, is_whole: bool) -> Vec<Term> {
        if self.rows.is_empty() {
            return vec![Term::FALSE];
        }
        let Vocabulary { numbers, steady, atoms, effort, .. } = self.vocabulary;
        let mut found = self.equalities();
        let varying = (0..numbers.len())
            .filter(|&column| !self.rows.iter().map(|row| row.numbers[column]).all_equal())
            .collect_vec();
        let pairs = varying
            .iter()
            .copied()
            .tuple_combinations()
            .filter(|&(_, b)| is_whole || b >= *steady)
            .collect_vec();
        found.extend(varying.iter().flat_map(|&column| self.bounds(column)));
        found.extend(pairs.iter().flat_map(|&(a, b)| self.order(a, b)));
        if is_whole {
            found.extend(varying.iter().filter_map(|&a| self.congruence(numbers[a], |row| row[a])));
            let differences =
                pairs.iter().filter(|&&(a, _)| self.congruence(numbers[a], |row| row[a]).is_none());
            found.extend(differences.filter_map(|&(a, b)| {
                self.congruence(numbers[b].sub(numbers[a]), |row| row[b].wrapping_sub(row[a]))
            }));
        }
        if is_whole && *effort >= Effort::Cases {
            let both_ways = pairs
                .iter()
                .flat_map(|&(a, b)| [(a, b), (b, a)])
                .filter(|&(a, b)| a.min(b) >= *steady);
            found.extend(both_ways.flat_map(|(a, b)| self.multiple_bounds(a, b)));
        }
        found.extend(
            (0..atoms.len())
                .filter(|&index| self.rows.iter().all(|row| row.atoms[index]))
                .map(|index| atoms[index]),
        );
        found
    }

    fn all(&self, holds: impl Fn(&[i64]) -> bool) -> bool {
        self.rows.iter().all(|row| holds(&row.numbers))
    }

    fn equalities(&self) -> Vec<Term> {
        let terms = [&self.vocabulary.numbers[..], &self.vocabulary.derived].concat();
        let plain = self.vocabulary.numbers.len();
        let samples = self.rows.iter().map(|row| row.numbers.clone()).collect_vec();
        let linear =
            equalities(&self.rows.iter().map(|row| row.numbers[..plain].to_vec()).collect_vec());
        let is_new = |equality: &Equality| {
            equality.coefficients[plain..].iter().any(|&c| c != 0)
                && equality.coefficients.iter().filter(|&&c| c != 0).count() <= 4
        };
        let others = if terms.len() > plain { equalities(&samples) } else { Vec::new() };
        let stated =
            linear.into_iter().chain(others.into_iter().filter(is_new)).filter_map(|equality| {
                let (left, right) = equality.sides(&terms);
                if self.all(|row| equality.residual(row) == 0) {
                    Some(left.equal(right))
                } else {
                    self.all(|row| equality.residual(row) as i32 == 0)
                        .then(|| left.truncate(32).equal(right.truncate(32)))
                }
            });
        // A constant too large for an equality's coefficients.
        let constant =
            |column: usize| self.rows.iter().map(|row| row.numbers[column]).all_equal_value().ok();
        (0..plain)
            .filter_map(|column| Some(terms[column].equal(word(constant(column)?))))
            .chain(stated)
            .collect()
    }

    fn range(&self, column: usize) -> (Option<i64>, Option<i64>) {
        let (least, greatest) = self
            .rows
            .iter()
            .map(|row| row.numbers[column])
            .minmax()
            .into_option()
            .unwrap_or_default();
        let thresholds = &self.vocabulary.thresholds;
        let below = thresholds
            .iter()
            .copied()
            .rfind(|&limit| limit <= least)
            .filter(|&limit| limit > i64::MIN);
        (
            below,
            thresholds
                .iter()
                .copied()
                .find(|&limit| limit >= greatest)
                .filter(|&limit| limit < i64::MAX),
        )
    }

    fn bounds(&self, column: usize) -> Vec<Term> {
        let (number, (least, greatest)) = (self.vocabulary.numbers[column], self.range(column));
        let may_be_zero =
            least.is_none_or(|least| least <= 0) && greatest.is_none_or(|greatest| greatest >= 0);
        let nonzero = (may_be_zero && self.all(|row| row[column] != 0)).then(|| number.nonzero());
        let bounds = [
            least.map(|least| word(least).sle(number)),
            greatest.map(|greatest| number.sle(word(greatest))),
            nonzero,
        ];
        bounds.into_iter().flatten().collect()
    }

    /// How two numbers compare, as signed and as unsigned.
    fn order(&self, a: usize, b: usize) -> Vec<Term> {
        let (mut found, mut is_strict) = (Vec::new(), false);
        for (low, high) in [(a, b), (b, a)] {
            let (x, y) = (self.vocabulary.numbers[low], self.vocabulary.numbers[high]);
            if self.range(low).1.zip(self.range(high).0).is_some_and(|(below, above)| below < above)
            {
                return Vec::new();
            }
            let slack = [-1, 0, 1, 2].into_iter().find(|&by| {
                self.all(|row| {
                    i128::from(row[low]) <= i128::from(row[high]) + by
                        && (by < 1 || row[low] >= i64::MIN + 2)
                })
            });
            found.extend(
                slack.map(|by| if by < 0 { x.slt(y) } else { x.sub(word(by as i64)).sle(y) }),
            );
            is_strict |= slack == Some(-1);
            if !self.all(|row| row[low] >= 0 && row[high] >= 0) {
                let strictly = self.all(|row| (row[low] as u64) < row[high] as u64);
                found.extend(
                    self.all(|row| row[low] as u64 <= row[high] as u64)
                        .then(|| if strictly { x.ult(y) } else { x.ule(y) }),
                );
                is_strict |= strictly;
            }
        }
        let differ = !is_strict && self.all(|row| row[a] != row[b]);
        found.extend(
            differ.then(|| self.vocabulary.numbers[a].not_equal(self.vocabulary.numbers[b])),
        );
        found
    }

    fn congruence(&self, term: Term, value: impl Fn(&[i64]) -> i64) -> Option<Term> {
        let first = value(&self.rows[0].numbers);
        let differing = self.rows.iter().fold(0, |bits, row| bits | value(&row.numbers) ^ first);
        let mask = (1 << differing.trailing_zeros().min(CONGRUENCE_BITS)) - 1;
        (mask != 0 && differing != 0).then(|| term.and(word(mask)).equal(word(first & mask)))
    }

    /// A total that grows by a bounded amount each round stays within a multiple of the count.
    fn multiple_bounds(&self, total: usize, count: usize) -> Vec<Term> {
        let (x, y) = (self.vocabulary.numbers[total], self.vocabulary.numbers[count]);
        let fits = |factor: i64, is_upper: bool| {
            self.all(|row| {
                row[count] >= 0
                    && row[count].checked_mul(factor).is_some_and(|limit| {
                        if is_upper { row[total] <= limit } else { limit <= row[total] }
                    })
            })
        };
        let factors = || {
            self.vocabulary
                .thresholds
                .iter()
                .copied()
                .filter(|factor| (2..=1 << 32).contains(&factor.unsigned_abs()))
        };
        let upper =
            factors().find(|&factor| factor > 0 && fits(factor, true)).filter(|_| !fits(1, true));
        let lower = factors()
            .rfind(|&factor| factor < 0 && fits(factor, false))
            .filter(|_| !fits(0, false));
        [
            upper.map(|factor| x.sle(y.mul(word(factor)))),
            lower.map(|factor| y.mul(word(factor)).sle(x)),
        ]
        .into_iter()
        .flatten()
        .collect()
    }
}
