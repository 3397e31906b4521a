//! What an expression can see.

use crate::Value;
use strata_program::Program;
use strata_term::Term;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Moment {
    Now,
    /// Inside `old(...)`: when the function was entered.
    Entry,
}

/// Errors are plain causes. The evaluator adds their place in the text.
pub trait Scope {
    fn xlen(&self) -> u32;

    /// Supplies globals, functions, enumerators and type names.
    fn program(&self) -> Option<&Program>;

    /// A parameter, a local, `result` or a symbol. These hide the program's names.
    fn variable(&mut self, name: &str, at: Moment) -> Result<Option<Value>, String>;

    /// `name` has no `$`.
    fn register(&mut self, name: &str, at: Moment) -> Result<Option<Value>, String>;

    /// `address` has `xlen` bits, and `bytes` is 1, 2, 4 or 8.
    fn load(&mut self, address: Term, bytes: u32, at: Moment) -> Result<Term, String>;

    /// The truth of `valid(pointer, bytes)`. Both have 64 bits.
    fn valid(&mut self, _pointer: Term, _bytes: Term) -> Result<Term, String> {
        Err("`valid` gives a parameter a buffer, so it belongs in --requires".to_owned())
    }

    /// Each argument has 64 bits.
    fn call(&mut self, name: &str, _arguments: &[Term], _at: Moment) -> Result<Value, String> {
        Err(format!("`{name}` cannot be called here"))
    }

    /// The variables to suggest for a misspelt name.
    fn known_names(&self) -> Vec<String> {
        Vec::new()
    }
}
