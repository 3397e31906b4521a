//! What the two encodings of terms share: names, and the text not yet sent.

use strata_term::{Op, Term, TermMap, post_order};

#[derive(Default)]
pub struct Script {
    pub text: String,
    names: usize,
    /// What must be asserted with any formula that has this part.
    facts: TermMap<String>,
}

impl Script {
    /// A new name. Only letters and digits of the hint survive, so no name can become syntax.
    pub fn name(&mut self, hint: &str) -> String {
        let hint = hint.trim_start_matches(|c: char| !c.is_ascii_alphabetic());
        let keep = |c: char| if c.is_ascii_alphanumeric() { c } else { '_' };
        let hint: String = hint.chars().take(40).map(keep).collect();
        self.names += 1;
        format!("{}!{}", if hint.is_empty() { "v" } else { &hint }, self.names)
    }

    pub fn declare(&mut self, term: Term, sort: &str) -> String {
        let name = self.name(if let Op::Symbol(name) = term.op() { name } else { "" });
        self.text += &format!("(declare-fun {name} () {sort})\n");
        name
    }

    pub fn define(&mut self, sort: &str, body: &str) -> String {
        let name = self.name("t");
        self.text += &format!("(define-fun {name} () {sort} {body})\n");
        name
    }

    pub fn add_fact(&mut self, about: Term, fact: String) {
        self.facts.insert(about, fact);
    }
}

/// A way to write terms in SMT-LIB.
pub trait Encoding: Default {
    fn script(&mut self) -> &mut Script;

    /// Gives the term a name, if it has none. Its arguments have theirs.
    fn introduce(&mut self, term: Term);

    fn truth(&self, term: Term) -> String;

    /// What Z3's model has for a symbol or a function's result, on these arguments.
    fn value(&self, model: &z3::Model, term: Term, arguments: &[Term]) -> Option<u128>;

    /// What it has for a byte of the memory symbol `base`.
    fn byte(&self, model: &z3::Model, base: Term, address: u64) -> Option<u128>;

    /// Writes exactly one `assert`, after the definitions that it needs.
    fn assert(&mut self, condition: Term) {
        let parts = post_order([condition]);
        parts.iter().for_each(|&part| self.introduce(part));
        let mut formula = self.truth(condition);
        let script = self.script();
        let facts: Vec<&str> =
            parts.iter().filter_map(|p| script.facts.get(p)).map(|f| &**f).collect();
        if !facts.is_empty() {
            formula = format!("(and {formula} {})", facts.join(" "));
        }
        script.text += &format!("(assert {formula})\n");
    }
}
