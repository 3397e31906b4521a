//! A quantifier over a range of numbers, as a term.

use crate::{Op, Term};

const NAME: &str = "forall@";
const BOUND: &str = "@bound";

/// `body` holds for the `count` values of `variable` from `low` on. All three have 64 bits.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Forall {
    pub variable: Term,
    pub low: Term,
    pub count: Term,
    pub body: Term,
}

impl Forall {
    /// A symbol for quantifiers alone. Two that nest must differ in name or origin.
    pub fn variable(name: &str, origin: &str) -> Term {
        Term::symbol(&format!("{name}@{origin}{BOUND}"), 64)
    }

    pub fn is_variable(term: Term) -> bool {
        matches!(term.op(), Op::Symbol(name) if name.ends_with(BOUND))
    }

    pub fn of(term: Term) -> Option<Self> {
        let (Op::Apply(NAME), &[variable, low, count, body]) = (term.op(), term.args()) else {
            return None;
        };
        Some(Self { variable, low, count, body })
    }

    pub fn term(self) -> Term {
        Term::apply(NAME, 1, &[self.variable, self.low, self.count, self.body])
    }

    /// What it says of one value, which need not be in its range.
    pub fn instance(self, value: Term) -> Term {
        let body = self.body.substitute(|part| (part == self.variable).then_some(value));
        value.sub(self.low).ult(self.count).implies(body)
    }
}
