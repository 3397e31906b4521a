//! The strongest refinement in a vocabulary that some states all satisfy.

use super::affine::{Equality, equalities};
use super::states::combinations;
use super::vocabulary::{Effort, Vocabulary};
use itertools::Itertools;
use strata_smt::Datum;
use strata_term::{Op, Term};

/// The most low bits that a congruence speaks of.
const CONGRUENCE_BITS: u32 = 4;
const LOWEST_POINTER: i64 = 1 << 16;
const GREATEST_FACTOR: u64 = 1 << 48;
const GREATEST_MODULUS: u64 = 1 << 12;
/// Products and sums are guessed only among this many numbers that no equality ties together.
const MOST_FREE_NUMBERS: usize = 7;
/// The most terms in an equality that is not linear.
const LONGEST_POLYNOMIAL: usize = 5;

/// A state, as the values of a vocabulary's terms.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Row {
    /// The numbers, then the derived ones.
    numbers: Vec<i64>,
    atoms: Vec<bool>,
    guards: Vec<bool>,
    states: Vec<u64>,
}

impl Row {
    pub fn new(vocabulary: &Vocabulary, values: &[Datum]) -> Self {
        let (states, values) = values.split_at(vocabulary.states.len());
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
            states: states.iter().map(|value| value.term().as_u64().unwrap_or_default()).collect(),
        }
    }
}

/// The simplest guesses come first.
pub fn strongest(vocabulary: &Vocabulary, rows: &[Row]) -> Vec<Term> {
    let states = combinations(&vocabulary.states, rows.iter().map(|row| &row.states[..]));
    if vocabulary.effort == Effort::States && !rows.is_empty() {
        return states.into_iter().collect();
    }
    let mut guesses = Table { vocabulary, rows: rows.iter().collect() }.guesses(true);
    guesses.extend(states);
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

/// Whether the states satisfy anything that a linear vocabulary could not say.
pub fn has_nonlinear(vocabulary: &Vocabulary, rows: &[Row]) -> bool {
    let table = Table { vocabulary, rows: rows.iter().collect() };
    let holds = |atom: usize| rows.iter().all(|row| row.atoms[atom]);
    !rows.is_empty()
        && ((vocabulary.shifts..vocabulary.atoms.len()).any(holds)
            || vocabulary.derived.iter().any(|number| !matches!(number.op(), Op::Apply(_)))
            || !table.nonlinear(&table.free_columns(&table.linear())).is_empty())
}

struct Table<'a> {
    vocabulary: &'a Vocabulary,
    rows: Vec<&'a Row>,
}

fn gcd(a: u64, b: u64) -> u64 {
    if b == 0 { a } else { gcd(b, a % b) }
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
        let linear = self.linear();
        let (mut found, free) = (self.equalities(&linear), self.free_columns(&linear));
        if *effort == Effort::Equalities {
            return found;
        }
        let varying = (0..numbers.len())
            .filter(|&column| !self.rows.iter().map(|row| row.numbers[column]).all_equal())
            .filter(|&column| !(0..column).any(|twin| self.all(|row| row[twin] == row[column])))
            .collect_vec();
        let is_news = |column| column >= *steady || !self.vocabulary.is_enclosed;
        let is_free =
            |column| is_news(column) && linear.iter().all(|tie| tie.subject() != Some(column));
        let pairs = varying
            .iter()
            .copied()
            .tuple_combinations()
            .filter(|&(a, b)| b >= *steady || is_whole && is_free(a) && is_free(b))
            .collect_vec();
        let bounded = varying.iter().filter(|&&column| column >= *steady || is_free(column));
        found.extend(bounded.flat_map(|&column| self.bounds(column)));
        found.extend(pairs.iter().flat_map(|&(a, b)| self.order(a, b)));
        let congruent =
            varying.iter().filter(|&&column| is_whole && is_news(column) || column >= *steady);
        found.extend(congruent.filter_map(|&a| self.congruence(numbers[a], |row| row[a])));
        if is_whole {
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
            found.extend(both_ways.flat_map(|(total, count)| self.multiples(total, count)));
            found.extend(self.sum_bounds(&free));
        }
        if is_whole && effort.is_nonlinear() {
            found.extend(self.nonlinear(&free));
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

    fn linear(&self) -> Vec<Equality> {
        let count = self.vocabulary.numbers.len();
        equalities(&self.rows.iter().map(|row| row.numbers[..count].to_vec()).collect_vec())
    }

    /// The columns that are not a linear function of earlier ones.
    fn free_columns(&self, linear: &[Equality]) -> Vec<usize> {
        let is_free = |&column: &usize| linear.iter().all(|tie| tie.subject() != Some(column));
        (0..self.vocabulary.numbers.len()).filter(is_free).take(MOST_FREE_NUMBERS).collect()
    }

    /// The equality as a term, in 32 bits if that is all that the samples keep.
    fn stated(equality: &Equality, terms: &[Term], samples: &[Vec<i64>]) -> Option<Term> {
        let (left, right) = equality.sides(terms);
        let residuals = samples.iter().fold(0, |bits, sample| bits | equality.residual(sample));
        match residuals {
            0 => Some(left.equal(right)),
            _ => (residuals as i32 == 0).then(|| left.truncate(32).equal(right.truncate(32))),
        }
    }

    /// The short equalities that mention a column from `first` on.
    fn equalities_from(first: usize, terms: &[Term], samples: &[Vec<i64>]) -> Vec<Term> {
        let is_wanted = |equality: &&Equality| {
            equality.subject() >= Some(first)
                && equality.coefficients.iter().filter(|&&c| c != 0).count() <= LONGEST_POLYNOMIAL
        };
        let found = if terms.len() > first { equalities(samples) } else { Vec::new() };
        found.iter().filter(is_wanted).filter_map(|e| Self::stated(e, terms, samples)).collect()
    }

    fn equalities(&self, linear: &[Equality]) -> Vec<Term> {
        let Vocabulary { numbers, derived, steady_derived, .. } = self.vocabulary;
        let terms = [&numbers[..], derived].concat();
        let samples = self.rows.iter().map(|row| row.numbers.clone()).collect_vec();
        // A constant may be too large for an equality's coefficients.
        let constant = |column: usize| {
            let value = samples.iter().map(|sample| sample[column]).all_equal_value().ok()?;
            Some(terms[column].equal(word(value)))
        };
        // Two derived numbers that both move are tied only by their definitions, which say nothing.
        let fixed = numbers.len() + steady_derived;
        let among = |first: usize, columns: Vec<usize>| {
            let pick = |sample: &Vec<i64>| columns.iter().map(|&at| sample[at]).collect_vec();
            let terms = columns.iter().map(|&at| terms[at]).collect_vec();
            Self::equalities_from(first, &terms, &samples.iter().map(pick).collect_vec())
        };
        let with_one = |moving| among(fixed, (0..fixed).chain([moving]).collect());
        (0..numbers.len())
            .filter_map(constant)
            .chain(linear.iter().filter_map(|equality| Self::stated(equality, &terms, &samples)))
            .chain(among(numbers.len(), (0..fixed).collect()))
            .chain((fixed..terms.len()).flat_map(with_one))
            .collect()
    }

    /// Equalities of degree two, and remainders by numbers that are not powers of two.
    fn nonlinear(&self, free: &[usize]) -> Vec<Term> {
        let numbers = &self.vocabulary.numbers;
        let pairs = free
            .iter()
            .copied()
            .combinations_with_replacement(2)
            .map(|pair| [pair[0], pair[1]])
            .collect_vec();
        let products = pairs.iter().map(|&[a, b]| numbers[a].mul(numbers[b]));
        let terms = free.iter().map(|&column| numbers[column]).chain(products).collect_vec();
        let sample = |Row { numbers: row, .. }: &Row| {
            let products = pairs.iter().map(|&[a, b]| row[a].wrapping_mul(row[b]));
            free.iter().map(|&column| row[column]).chain(products).collect_vec()
        };
        let samples = self.rows.iter().map(|row| sample(row)).collect_vec();
        let mut found = Self::equalities_from(free.len(), &terms, &samples);
        found.extend(pairs.iter().filter(|pair| pair[1] >= self.vocabulary.steady).filter_map(
            |&[a, b]| match a == b {
                true => self.remainder(numbers[a], |row| row[a]),
                false => {
                    self.remainder(numbers[b].sub(numbers[a]), |row| row[b].wrapping_sub(row[a]))
                }
            },
        ));
        found
    }

    fn remainder(&self, term: Term, value: impl Fn(&[i64]) -> i64) -> Option<Term> {
        let first = value(&self.rows[0].numbers);
        let modulus = self.rows.iter().map(|row| value(&row.numbers).abs_diff(first)).fold(0, gcd);
        ((3..=GREATEST_MODULUS).contains(&modulus) && !modulus.is_power_of_two()).then(|| {
            let multiple = term.sub(word(first.rem_euclid(modulus as i64)));
            multiple.srem(Term::word(modulus)).nonzero().not()
        })
    }

    /// What one number gains another loses, so their sum stays on one side of a third.
    fn sum_bounds(&self, free: &[usize]) -> Vec<Term> {
        let Vocabulary { numbers, steady, .. } = self.vocabulary;
        let natural = free.iter().copied().filter(|&column| self.all(|row| row[column] >= 0));
        let natural = natural.collect_vec();
        let triples = natural.iter().tuple_combinations().cartesian_product(&natural);
        let bound = |((&a, &b), &sum): ((&usize, &usize), &usize)| {
            (sum != a && sum != b && sum.max(b) >= *steady).then_some(())?;
            let (part, rest) = (numbers[a], numbers[sum].sub(numbers[b]));
            let is_trivial = [a, b].iter().any(|&part| self.all(|row| row[sum] <= row[part]));
            if self.all(|row| row[a] <= row[sum] - row[b]) {
                Some(part.sle(rest))
            } else {
                (!is_trivial && self.all(|row| row[sum] - row[b] <= row[a])).then(|| rest.sle(part))
            }
        };
        triples.filter_map(bound).collect()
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

    /// A total that grows by a bounded amount each round stays within a multiple of the rounds. They
    /// are counted from zero, from where a pointer starts, or down from a parameter.
    fn multiples(&self, total: usize, count: usize) -> Vec<Term> {
        let Vocabulary { numbers, steady, .. } = self.vocabulary;
        let least = self.rows.iter().map(|row| row.numbers[count]).min().unwrap_or(0);
        let start = if least < LOWEST_POINTER { 0 } else { least };
        let up = numbers[count].sub(word(start));
        let mut found = self.multiple_bounds(total, up, |row| row[count].wrapping_sub(start));
        for first in 0..*steady {
            let (down, rounds) = (numbers[first].sub(numbers[count]), |row: &[i64]| {
                row[first].wrapping_sub(row[count])
            });
            found.extend(self.multiple_bounds(total, down, rounds));
        }
        found
    }

    fn multiple_bounds(&self, total: usize, y: Term, rounds: impl Fn(&[i64]) -> i64) -> Vec<Term> {
        let x = self.vocabulary.numbers[total];
        let fits = |factor: i64, is_upper: bool| {
            self.all(|row| {
                rounds(row) >= 0
                    && rounds(row).checked_mul(factor).is_some_and(|limit| {
                        if is_upper { row[total] <= limit } else { limit <= row[total] }
                    })
            })
        };
        let factors = || {
            self.vocabulary
                .thresholds
                .iter()
                .copied()
                .filter(|factor| (2..=GREATEST_FACTOR).contains(&factor.unsigned_abs()))
        };
        let is_order = self.vocabulary.numbers.contains(&y);
        let upper =
            [1].into_iter().chain(factors()).find(|&factor| factor > 0 && fits(factor, true));
        let upper = upper.filter(|&factor| factor > 1 || !is_order);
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
