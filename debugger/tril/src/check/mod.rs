//! What validation, equivalence and synthesis share: inputs, ways to run each side, and the answer.

pub(crate) mod concrete;
mod finding;
pub(crate) mod inputs;
pub(crate) mod paths;
pub(crate) mod walk;

pub use finding::{Finding, Input};

use strata_float::Operation as Float;
use strata_smt::{Answer, GaveUp, Solution, Solver};
use strata_term::{Op, Term, TermMap, post_order};

/// Asks the solver, first with products, quotients and float arithmetic as unknown functions.
/// Two sides that compute them from equal operands then agree without any circuit being built.
pub(crate) fn solve(solver: &mut Solver, question: &[Term]) -> Result<Option<Solution>, GaveUp> {
    let vague = opaque(question);
    if vague != question && matches!(solver.check(&vague), Answer::Unsat) {
        return Ok(None);
    }
    solver.solve(question)
}

/// Every solution of the question is one of the result, for some choice of its unknown functions.
pub(crate) fn opaque(question: &[Term]) -> Vec<Term> {
    let mut done = TermMap::default();
    for part in post_order(question.iter().copied()) {
        let mut args: Vec<Term> = part.args().iter().map(|arg| done[arg]).collect();
        let commutes = match part.op() {
            Op::Mul if args[1].is_constant() => None,
            Op::Mul | Op::MulHighSigned | Op::MulHighUnsigned => Some(true),
            Op::Float(Float::Add(_) | Float::Mul(_)) => Some(true),
            Op::Float(Float::Compare { .. }) => None,
            Op::UDiv | Op::SDiv | Op::URem | Op::SRem | Op::Float(_) => Some(false),
            _ => None,
        };
        if let (Some(true), [.., a, b]) = (commutes, &mut args[..]) {
            (*a, *b) = (a.ult(*b).select(*a, *b), a.ult(*b).select(*b, *a));
        }
        let vague = match commutes {
            Some(_) => Term::apply(&format!("{:?}", part.op()), part.width(), &args),
            None => part.with_args(&args),
        };
        done.insert(part, vague);
    }
    question.iter().map(|term| done[term]).collect()
}

/// Such as `1 block` and `2 blocks`.
pub(crate) fn counted(count: usize, noun: &str) -> String {
    let ending = if noun.ends_with("ch") { "es" } else { "s" };
    format!("{count} {noun}{}", if count == 1 { "" } else { ending })
}
