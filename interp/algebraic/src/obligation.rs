//! Settling what a proof has to show. Every proof comes down to questions that must have no solution.

use strata_smt::{GaveUp, Solution, Solver};
use strata_term::Term;

/// An obligation that was not shown to hold.
pub struct Gap<T> {
    /// What its owner knows it by.
    pub about: T,
    pub question: Vec<Term>,
    /// A state that breaks it, which no run need reach.
    pub state: Result<Solution, GaveUp>,
}

/// How products, quotients and float operations are put to the solver.
#[derive(Clone, Copy)]
pub enum Arithmetic {
    Exact,
    /// First as unknown functions, which is enough where two sides compute the same.
    OpaqueFirst,
}

pub fn settle<T>(
    about: T,
    question: Vec<Term>,
    arithmetic: Arithmetic,
    solver: &mut Solver,
) -> Option<Gap<T>> {
    let answer = match arithmetic {
        Arithmetic::Exact => solver.solve(&question),
        Arithmetic::OpaqueFirst => solver.solve_abstractly(&question),
    };
    Some(Gap { about, question, state: answer.transpose()? })
}
