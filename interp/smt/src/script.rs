//! What the two encodings of terms share: names, and the text not yet sent.

use strata_term::{Op, Term, TermMap, post_order};

/// Inside a function's body, a longer expression is given a name.
const LONGEST_INLINE: usize = 400;

/// The body of a function, while it is being written.
#[derive(Default)]
struct Body {
    names: usize,
    lets: Vec<String>,
}

#[derive(Default)]
pub struct Script {
    pub text: String,
    names: usize,
    body: Option<Body>,
    /// What must be asserted with any formula that has this part.
    facts: TermMap<String>,
}

/// Only letters and digits survive, so no name can become syntax. What follows `@` is not shown.
pub fn stem(hint: &str) -> String {
    let shown = hint.trim_start_matches(|c: char| !c.is_ascii_alphabetic()).chars();
    let keep = |c: char| if c.is_ascii_alphanumeric() { c } else { '_' };
    let stem: String = shown.take_while(|&c| c != '@').take(40).map(keep).collect();
    if stem.is_empty() { "v".to_owned() } else { stem }
}

pub fn literal(width: u32, value: u128) -> String {
    format!("(_ bv{value} {width})")
}

fn hint_for(term: Term) -> &'static str {
    if let Op::Symbol(name) = term.op() { name } else { "" }
}

impl Script {
    pub fn name(&mut self, hint: &str) -> String {
        self.names += 1;
        format!("{}!{}", stem(hint), self.names)
    }

    /// Begins the body of a function, and gives the names of its parameters.
    pub fn begin_function(&mut self, parameters: &[Term]) -> Vec<String> {
        self.body = Some(Body { names: parameters.len(), lets: Vec::new() });
        let name = |(index, &term)| format!("{}.{index}", stem(hint_for(term)));
        parameters.iter().enumerate().map(name).collect()
    }

    /// The whole body, of which `value` is the result.
    pub fn end_function(&mut self, value: &str) -> String {
        let lets = self.body.take().unwrap_or_default().lets;
        format!("{}{value}{}", lets.concat(), ")".repeat(lets.len()))
    }

    pub fn declare(&mut self, term: Term, sort: &str) -> String {
        let name = self.name(hint_for(term));
        self.text += &format!("(declare-fun {name} () {sort})\n");
        name
    }

    pub fn define(&mut self, sort: &str, body: &str) -> String {
        if let Some(Body { names, lets }) = &mut self.body {
            if body.len() <= LONGEST_INLINE {
                return body.to_owned();
            }
            *names += 1;
            lets.push(format!("(let ((t.{names} {body})) "));
            return format!("t.{names}");
        }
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
