//! A parsed expression, and the ways to evaluate it.

use crate::evaluate::Evaluator;
use crate::syntax::QUANTIFIERS;
use crate::syntax::{Form, Node};
use crate::{Scope, Value, parser, phrases};
use std::fmt;
use std::sync::Arc;
use strata_base::{Diagnostic, Source};
use strata_program::Type;
use strata_term::Term;

/// The longest expression that is read.
const MAX_BYTES: usize = 1 << 20;

/// Displays as its formula: for a phrase, what it was taken to mean.
#[derive(Clone, Debug)]
pub struct Expression {
    source: Source,
    root: Arc<Node>,
}

/// What a proof is to show.
#[derive(Clone, Debug)]
pub enum Goal {
    Ensures(Expression),
    Terminates,
}

/// One `valid(pointer, bytes)`.
#[derive(Clone, Debug)]
pub struct Buffer {
    pub pointer: Expression,
    pub bytes: Expression,
}

/// Reads a formula or a phrase, `terminates` among them.
pub fn parse_goal(origin: &str, text: &str) -> Result<Goal, Diagnostic> {
    if phrases::means_termination(text) {
        return Ok(Goal::Terminates);
    }
    let is_words = text.split_whitespace().count() > 1
        && text.chars().all(|c| c.is_alphanumeric() || c.is_whitespace());
    Expression::parse(origin, text)
        .map(Goal::Ensures)
        .map_err(|error| if is_words { error.with_help(phrases::EXAMPLES) } else { error })
}

impl Expression {
    /// `origin` stands for the file's name in errors, such as `--ensures`.
    pub fn parse(origin: &str, text: &str) -> Result<Self, Diagnostic> {
        if text.len() > MAX_BYTES {
            return Err(Diagnostic::unplaced(format!(
                "{origin} is over the limit of 1 MiB for an expression"
            )));
        }
        let read = |text: &str| {
            let source = Source::new(origin, text);
            parser::parse(&source).map(|root| Self { source, root: Arc::new(root) })
        };
        read(text).or_else(|error| read(&phrases::formula(text).ok_or(error)?))
    }

    /// One bit: whether the value is other than zero.
    pub fn truth(&self, scope: &mut dyn Scope) -> Result<Term, Diagnostic> {
        Evaluator::new(&self.source, scope).truth(&self.root)
    }

    /// The value in 64 bits, extended by its type.
    pub fn integer(&self, scope: &mut dyn Scope) -> Result<Term, Diagnostic> {
        Evaluator::new(&self.source, scope).integer(&self.root)
    }

    /// The value with its type and place. Memory is not read until the value is used.
    pub fn evaluate(&self, scope: &mut dyn Scope) -> Result<Value, Diagnostic> {
        Ok(Evaluator::new(&self.source, scope).operand(&self.root, None)?.value)
    }

    /// The same, but a reference is not taken for its object.
    pub fn declared(&self, scope: &mut dyn Scope) -> Result<Value, Diagnostic> {
        Ok(Evaluator::new(&self.source, scope).declared(&self.root, None)?.value)
    }

    /// The bits that assigning the value to a variable of type `to` would store.
    pub fn assigned(&self, to: &Type, scope: &mut dyn Scope) -> Result<Term, Diagnostic> {
        Evaluator::new(&self.source, scope).converted(&self.root, to)
    }

    /// The buffers that a precondition asks for. Each `valid` must be one of its conjuncts.
    pub fn buffers(&self) -> Result<Vec<Buffer>, Diagnostic> {
        let is_valid = |node: &&Node| matches!(&node.form, Form::Call(name, _) if name == "valid");
        let conjuncts = self.root.conjuncts();
        if let Some(inner) =
            conjuncts.iter().flat_map(|conjunct| conjunct.descendants().skip(1)).find(is_valid)
        {
            return Err(self.source.error(
                inner.at.clone(),
                "`valid` can only be joined to the rest of a precondition by `&&`",
            ));
        }
        let buffer = |call: &Node| {
            let [pointer, bytes] = call.children() else {
                unreachable!("the parser counts the arguments of `valid`")
            };
            Buffer { pointer: self.part(pointer), bytes: self.part(bytes) }
        };
        Ok(conjuncts.into_iter().filter(is_valid).map(buffer).collect())
    }

    /// The parts that `&&` joins at the top.
    pub fn conjuncts(&self) -> Vec<Expression> {
        self.root.conjuncts().into_iter().map(|node| self.part(node)).collect()
    }

    fn part(&self, node: &Node) -> Self {
        Self { source: self.source.clone(), root: Arc::new(node.clone()) }
    }

    pub fn is_quantified(&self) -> bool {
        self.root.descendants().any(|node| matches!(&node.form, Form::Call(name, _) if QUANTIFIERS.contains(&name.as_str())))
    }

    /// The variables that it mentions, each once.
    pub fn names(&self) -> Vec<&str> {
        self.distinct(|form| if let Form::Name(name) = form { Some(name) } else { None })
    }

    /// The functions that it calls, each once.
    pub fn calls(&self) -> Vec<&str> {
        self.distinct(|form| match form {
            Form::Call(name, _) if name != "valid" && !QUANTIFIERS.contains(&name.as_str()) => {
                Some(name)
            }
            _ => None,
        })
    }

    fn distinct(&self, name_of: impl Fn(&Form) -> Option<&String>) -> Vec<&str> {
        let mut seen = std::collections::HashSet::new();
        self.root
            .descendants()
            .filter_map(|node| name_of(&node.form))
            .map(String::as_str)
            .filter(|name| seen.insert(*name))
            .collect()
    }
}

impl fmt::Display for Expression {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let lines: Vec<&str> = self.source.text()[self.root.at.clone()]
            .lines()
            .map(str::trim)
            .filter(|line| !line.is_empty())
            .collect();
        out.write_str(&lines.join(" "))
    }
}
