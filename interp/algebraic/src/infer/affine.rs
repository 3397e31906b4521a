//! Linear equalities with small coefficients that every observed state satisfies.
//!
//! Elimination runs in a prime field, so that large samples cannot blow the coefficients up, and
//! the integers are recovered at the end. The results are guesses, which the solver then checks.

use strata_term::Term;

const PRIME: u64 = (1 << 61) - 1;
const GREATEST_MULTIPLIER: u64 = 64;
const GREATEST_COEFFICIENT: i64 = 1 << 44;

/// `Σ coefficients[i] · value[i] + constant = 0`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Equality {
    pub coefficients: Vec<i64>,
    pub constant: i64,
}

impl Equality {
    pub fn residual(&self, values: &[i64]) -> i64 {
        let products = self.coefficients.iter().zip(values).map(|(c, v)| c.wrapping_mul(*v));
        products.fold(self.constant, i64::wrapping_add)
    }

    /// The column that it gives in terms of earlier ones.
    pub fn subject(&self) -> Option<usize> {
        self.coefficients.iter().rposition(|&coefficient| coefficient != 0)
    }

    /// The last of the 64-bit `terms` that it mentions, and what that equals.
    pub fn sides(&self, terms: &[Term]) -> (Term, Term) {
        let scaled = |term: Term, by: i64| term.mul(Term::word(by.unsigned_abs()));
        let mut parts =
            terms.iter().copied().zip(self.coefficients.iter().copied()).filter(|part| part.1 != 0);
        let (last, by) = parts.next_back().unwrap_or((Term::word(0), 1));
        let (added, taken): (Vec<_>, Vec<_>) = parts.partition(|part| (part.1 < 0) != (by < 0));
        let constant = Term::word((-self.constant * by.signum()) as u64);
        let sum = added.into_iter().fold(constant, |sum, (term, by)| sum.add(scaled(term, by)));
        (scaled(last, by), taken.into_iter().fold(sum, |sum, (term, by)| sum.sub(scaled(term, by))))
    }
}

/// A basis of the equalities. Each one gives a later column in terms of earlier ones.
pub fn equalities(samples: &[Vec<i64>]) -> Vec<Equality> {
    let Some(columns) = samples.first().map(Vec::len) else { return Vec::new() };
    // Entry 0 of a row is the constant.
    let unit = |one| (0..=columns).map(|index| u64::from(index == one)).collect();
    let mut rows: Vec<Vec<u64>> = (0..=columns).map(unit).collect();
    let mut smallest_first: Vec<_> = samples.iter().collect();
    smallest_first.sort_by_cached_key(|values| values.iter().map(|v| v.unsigned_abs()).max());
    for (index, values) in smallest_first.into_iter().enumerate() {
        // The first sample settles the constants, however large they are.
        let may_have_wrapped =
            index > 0 && values.iter().any(|value| value.unsigned_abs() >= 1 << 24);
        let residual = |row: &Vec<u64>| {
            let products = row[1..].iter().zip(values).map(|(&c, &v)| multiply(c, reduce(v)));
            let sum = products.fold(row[0], |sum, product| (sum + product) % PRIME);
            // Machine arithmetic wraps, so a state that is off by a multiple of 2³² refutes nothing.
            let excused = || recover(row).is_some_and(|row| row.residual(values) as i32 == 0);
            if sum != 0 && may_have_wrapped && excused() { 0 } else { sum }
        };
        let residuals: Vec<u64> = rows.iter().map(residual).collect();
        eliminate(&mut rows, &residuals);
    }
    rows.iter().filter_map(|row| recover(row)).collect()
}

/// Spends the first row that a sample refutes on repairing the others.
fn eliminate(rows: &mut Vec<Vec<u64>>, residuals: &[u64]) {
    let Some(first) = residuals.iter().position(|&residual| residual != 0) else { return };
    let pivot = rows.remove(first);
    let scale = inverse(residuals[first]);
    for (row, &residual) in rows[first..].iter_mut().zip(&residuals[first + 1..]) {
        let factor = PRIME - multiply(residual, scale);
        for (entry, &part) in row.iter_mut().zip(&pivot) {
            *entry = (*entry + multiply(part, factor)) % PRIME;
        }
    }
}

fn recover(row: &[u64]) -> Option<Equality> {
    (1..=GREATEST_MULTIPLIER).find_map(|multiplier| {
        let scaled = |&entry: &u64| {
            let entry = multiply(entry, multiplier) as i64;
            if entry > (PRIME / 2) as i64 { entry - PRIME as i64 } else { entry }
        };
        let small = |entry| Some(scaled(entry)).filter(|c| c.abs() <= GREATEST_COEFFICIENT);
        let coefficients = row[1..].iter().map(small).collect::<Option<_>>()?;
        Some(Equality { coefficients, constant: small(&row[0])? })
    })
}

fn reduce(value: i64) -> u64 {
    value.rem_euclid(PRIME as i64) as u64
}

fn multiply(a: u64, b: u64) -> u64 {
    // 2⁶¹ is 1 in this field, which saves a 128-bit division.
    let product = u128::from(a) * u128::from(b);
    ((product >> 61) as u64 + (product as u64 & PRIME)) % PRIME
}

/// By Fermat's little theorem.
fn inverse(value: u64) -> u64 {
    (0..61).rev().fold(1, |power, bit| {
        let square = multiply(power, power);
        if (PRIME - 2) >> bit & 1 == 1 { multiply(square, value) } else { square }
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn finds_a_relation_with_a_fraction() {
        let samples: Vec<_> = (0..6).map(|k| vec![2 * k, k * k, 3 * k + 1]).collect();
        assert_eq!(equalities(&samples), [Equality { coefficients: vec![-3, 0, 2], constant: -2 }]);
    }

    #[test]
    fn a_sample_that_wrapped_keeps_the_relation() {
        let samples = [0, 1, 2, i64::MAX].map(|i| vec![i, i.wrapping_mul(2)]);
        assert_eq!(equalities(&samples), [Equality { coefficients: vec![-2, 1], constant: 0 }]);
    }
}
