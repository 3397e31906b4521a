//! Products, quotients and float arithmetic as unknown functions. Two computations of one from equal
//! operands then agree without any circuit being built.

use crate::solver::Means;
use crate::{Answer, GaveUp, Solution, Solver};
use strata_float::Operation as Float;
use strata_term::{Op, Term, TermMap, post_order};

impl Solver {
    /// Like [`Solver::solve`], but first asks the [`opaque`] question.
    pub fn solve_abstractly(&mut self, question: &[Term]) -> Result<Option<Solution>, GaveUp> {
        let vague = opaque(question);
        if vague != question && matches!(self.check(&vague), Answer::Unsat) {
            return Ok(None);
        }
        self.solve(question)
    }

    /// Whether a condition on a few bytes fails, whatever they are and wherever they were loaded from.
    /// The same condition on other bytes then costs nothing.
    pub fn rules_out(&mut self, condition: Term) -> bool {
        let mut count = 0..;
        let nameless = condition.substitute(|part| {
            let is_leaf = matches!(part.op(), Op::Read | Op::Symbol(_)) && !part.is_memory();
            is_leaf.then(|| {
                Term::symbol(&format!("any{}@nameless", count.next().unwrap_or(0)), part.width())
            })
        });
        let mut is_unsat =
            |question: &[Term]| matches!(self.answer(question, Means::Bits), Answer::Unsat);
        let vague = opaque(&[nameless]);
        vague != [nameless] && is_unsat(&vague) || is_unsat(&[nameless])
    }
}

/// Every solution of the question is one of the result, for some choice of its unknown functions.
pub fn opaque(question: &[Term]) -> Vec<Term> {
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
