//! Guesses at how the two sides' variables are related at a cut. Each holds in every sample.

use strata_algebraic::equalities;
use strata_smt::Solution;
use strata_term::Term;

/// With more variables than this, only equalities are guessed.
const MOST_ORDERED: usize = 16;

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

/// The first `given` variables are the inputs, which no guess defines. There is at least one row.
pub(super) fn guesses(variables: &[Term], given: usize, rows: &[Solution]) -> Vec<Guess> {
    let holds = |claim: Term| claim != Term::TRUE && rows.iter().all(|row| row.holds(claim));
    let define = |variable: Term, value: Term| {
        let value = value.truncate(variable.width());
        let claim = variable.equal(value);
        holds(claim).then_some(Guess { claim, defines: Some((variable, value)) })
    };
    let (mut found, mut distinct) = (Vec::new(), variables[..given].to_vec());
    for (index, &variable) in variables.iter().enumerate().skip(given) {
        let (own, before) = (word(variable), found.len());
        found.extend(define(variable, rows[0].evaluate(own)));
        for earlier in variables[..index].iter().copied().map(word) {
            let moved =
                earlier.add(rows[0].evaluate(own.sub(earlier).truncate(32).sign_extend(64)));
            found.extend(forms(moved).into_iter().filter_map(|value| define(variable, value)));
            found.extend(define(variable, earlier.add(rows[0].evaluate(own.sub(earlier)))));
        }
        distinct.extend((found.len() == before).then_some(variable));
    }
    let columns: Vec<Term> = distinct.iter().copied().map(word).collect();
    let numbers = |row: &Solution| columns.iter().map(|&column| row.value(column) as i64).collect();
    for equality in equalities(&rows.iter().map(numbers).collect::<Vec<_>>()) {
        let (last, rest) = equality.sides(&columns);
        match distinct[given..].iter().find(|&&variable| word(variable) == last) {
            Some(&variable) => {
                found.extend(forms(rest).into_iter().filter_map(|value| define(variable, value)))
            }
            None => found.extend(
                Some(last.equal(rest))
                    .filter(|&claim| holds(claim))
                    .map(|claim| Guess { claim, defines: None }),
            ),
        }
    }
    let mut claims = Vec::new();
    for own in variables[given..].iter().copied().map(word) {
        claims.extend(forms(own).map(|form| own.equal(form)));
        claims.extend([own.nonzero(), own.sge(own.like(0)), own.sgt(own.like(0))]);
    }
    for (index, &a) in
        columns.iter().enumerate().skip(given).filter(|_| columns.len() <= MOST_ORDERED)
    {
        for (a, b) in columns[..index].iter().flat_map(|&b| [(a, b), (b, a)]) {
            claims.extend([a.slt(b), a.sle(b), a.ult(b), a.ule(b)]);
        }
    }
    found.extend(
        claims
            .into_iter()
            .filter(|&claim| holds(claim))
            .map(|claim| Guess { claim, defines: None }),
    );
    found
}
