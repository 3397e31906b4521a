//! Proof obligations as plain SMT-LIB, for a solver that shares nothing with strata.

use crate::bitvector::BitVectors;
use crate::script::Encoding;
use std::fmt;
use strata_term::Term;

/// Displays as a script on which every `check-sat` must answer `unsat`.
#[derive(Clone, Debug)]
pub struct Certificate {
    title: String,
    obligations: Vec<(String, Vec<Term>)>,
}

impl Certificate {
    pub fn new(title: &str) -> Self {
        Self { title: title.to_owned(), obligations: Vec::new() }
    }

    /// Adds conditions that cannot hold together.
    pub fn add(&mut self, shows: &str, conditions: &[Term]) {
        self.obligations.push((shows.to_owned(), conditions.to_vec()));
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
}

fn comment(out: &mut fmt::Formatter<'_>, text: &str) -> fmt::Result {
    text.split(char::is_control).try_for_each(|line| writeln!(out, "; {line}"))
}

impl fmt::Display for Certificate {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        comment(out, &self.title)?;
        comment(out, "Every check-sat below must answer unsat.")?;
        // `reset` in place of `push` and `pop`: solvers then need no option, and simplify more.
        for (index, (shows, conditions)) in self.obligations.iter().enumerate() {
            let mut encoding = BitVectors::default();
            conditions.iter().for_each(|&condition| encoding.assert(condition));
            writeln!(out, "{}", if index == 0 { "" } else { "(reset)\n" })?;
            comment(out, shows)?;
            writeln!(
                out,
                "(set-logic {})\n{}(check-sat)",
                logic(conditions),
                encoding.script().text
            )?;
        }
        Ok(())
    }
}

fn logic(conditions: &[Term]) -> &'static str {
    let parts = strata_term::post_order(conditions.iter().copied());
    if parts.into_iter().any(crate::bitvector::needs_another_theory) { "ALL" } else { "QF_BV" }
}
