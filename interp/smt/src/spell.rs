//! Quantifiers over a few values, which are quicker as conjunctions.

use crate::{Solver, conjuncts, has_quantifier};
use strata_term::{Forall, Term};

const SHORT_RANGES: [u64; 3] = [4, 8, 16];

impl Solver {
    /// The same condition, with each quantifier that the rest of it keeps short written as its instances.
    pub fn spelt_out(&mut self, condition: Term) -> Term {
        let parts = conjuncts(condition);
        let plain = Term::all(parts.into_iter().filter(|&part| !has_quantifier(&[part])));
        condition.substitute(|part| {
            let forall = Forall::of(part)?;
            let is_bound =
                |&most: &u64| self.refutes_quickly(&[plain, forall.count.ugt(Term::word(most))]);
            let most = SHORT_RANGES.into_iter().find(is_bound)?;
            Some(Term::all(
                (0..most).map(|offset| forall.instance(forall.low.add(Term::word(offset)))),
            ))
        })
    }
}
