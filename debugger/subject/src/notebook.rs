//! What the user has added to the program's own names.

use std::collections::BTreeMap;
use strata_property::{Descriptions, Value};

#[derive(Clone, Default)]
pub struct Notebook {
    /// What each `print` gave. The first is `$1`.
    pub history: Vec<Value>,
    /// The convenience variables, without their `$`.
    pub variables: BTreeMap<String, Value>,
    pub descriptions: Descriptions,
    /// How much of an array or a string is shown, if the user has said.
    pub elements: Option<u64>,
}

impl Notebook {
    /// As in GDB, `$` is the last result, `$$` the one before it, and `$$N` the Nth before it.
    /// `name` is without its first `$`.
    pub fn value(&self, name: &str) -> Option<Value> {
        let back = |steps: usize| self.history.iter().rev().nth(steps);
        let found = match (name, name.strip_prefix('$'), name.parse::<usize>()) {
            ("" | "0", ..) => back(0),
            ("$", ..) => back(1),
            (_, Some(steps), _) => back(steps.parse().ok()?),
            (_, _, Ok(number)) => self.history.get(number.checked_sub(1)?),
            _ => self.variables.get(name),
        };
        found.cloned()
    }
}
