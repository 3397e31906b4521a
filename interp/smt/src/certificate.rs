//! Proof obligations as plain SMT-LIB, for a solver that shares nothing with strata.

use crate::bitvector::{BitVectors, needs_another_theory};
use crate::ground::{ground, has_quantifier};
use crate::script::{Encoding, stem};
use std::fmt;
use strata_term::{Op, Term, post_order};

/// A quantifier is stated where the obligation reads its arrays, and at its first values.
const SPELT_OUT: u64 = 3;

/// A named formula, such as an invariant.
#[derive(Clone, Debug)]
struct Predicate {
    name: String,
    reads: String,
    call: Term,
    body: Term,
}

/// Displays as a script on which every `check-sat` must answer `unsat`.
#[derive(Clone, Debug)]
pub struct Certificate {
    title: String,
    predicates: Vec<Predicate>,
    obligations: Vec<(String, Vec<Term>)>,
}

impl Certificate {
    pub fn new(title: &str) -> Self {
        Self { title: title.to_owned(), predicates: Vec::new(), obligations: Vec::new() }
    }

    /// A term that stands for `body` in obligations, whatever is put in place of its symbols. The
    /// script then shows the formula as a definition, and the checker does the substituting.
    pub fn define(&mut self, hint: &str, reads: &str, body: Term) -> Term {
        // A float's bits take a declaration, which cannot depend on a parameter.
        let has_float = post_order([body]).iter().any(|part| matches!(part.op(), Op::Float(_)));
        if has_float || has_quantifier(&[body]) {
            return body;
        }
        let name = format!("{}!invariant{}", stem(hint), self.predicates.len() + 1);
        let call = Term::apply(&name, 1, &body.leaves());
        self.predicates.push(Predicate { name, reads: reads.to_owned(), call, body });
        call
    }

    /// Adds conditions that cannot hold together.
    pub fn add(&mut self, shows: &str, conditions: &[Term]) {
        self.obligations.push((shows.to_owned(), ground(conditions, SPELT_OUT).conditions));
    }

    pub fn obligations(&self) -> &[(String, Vec<Term>)] {
        &self.obligations
    }

    pub fn len(&self) -> usize {
        self.obligations.len()
    }

    pub fn is_empty(&self) -> bool {
        self.obligations.is_empty()
    }

    fn obligation(&self, conditions: &[Term]) -> String {
        let mut encoding = BitVectors::default();
        let mut parts = post_order(conditions.iter().copied());
        for Predicate { name, reads, call, body } in &self.predicates {
            if parts.iter().any(|part| part.op() == call.op()) {
                encoding.script().text += &comment(reads);
                encoding.define_function(name.clone(), *call, *body);
                parts.retain(|part| part.op() != call.op());
                parts.extend(post_order([*body]));
            }
        }
        conditions.iter().for_each(|&condition| encoding.assert(condition));
        let logic = if parts.into_iter().any(needs_another_theory) { "ALL" } else { "QF_BV" };
        format!("(set-logic {logic})\n{}(check-sat)\n", encoding.script().text)
    }
}

fn comment(text: &str) -> String {
    text.split(char::is_control).map(|line| format!("; {line}\n")).collect()
}

impl fmt::Display for Certificate {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(out, "{}; Every check-sat below must answer unsat.", comment(&self.title))?;
        // `reset` in place of `push` and `pop`: solvers then need no option, and simplify more.
        for (index, (shows, conditions)) in self.obligations.iter().enumerate() {
            writeln!(out, "{}", if index == 0 { "" } else { "(reset)\n" })?;
            write!(out, "{}{}", comment(shows), self.obligation(conditions))?;
        }
        Ok(())
    }
}
