//! What an expression can see.

use crate::{Problem, Value};
use strata_program::{Program, Spelling, Type};
use strata_term::Term;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Moment {
    Now,
    /// Inside `old(...)`: when the function was entered.
    Entry,
}

/// The names, registers and memory of one moment.
pub trait Scope {
    fn xlen(&self) -> u32;

    /// Supplies globals, functions, enumerators and type names.
    fn program(&self) -> Option<&Program>;

    /// The program or the library that holds an address.
    fn image_at(&self, address: u64) -> Option<&Program> {
        self.program().filter(|program| program.contains(address))
    }

    /// The shared libraries that are loaded.
    fn libraries(&self) -> &[std::sync::Arc<Program>] {
        &[]
    }

    /// Such as `main+12`.
    fn symbol_at(&self, address: u64) -> Option<String> {
        self.image_at(address)?.symbols.describe(address)
    }

    /// A typedef, or a tagged type such as `struct node`.
    fn named_type(&mut self, name: &str) -> Option<(Type, Spelling)> {
        self.program()?.spelt_type(name)
    }

    /// The debugger's own `$name`, or an earlier result such as `$1`. `name` has no `$`.
    fn convenience(&mut self, _name: &str) -> Option<Value> {
        None
    }

    /// Told when a symbolic value stands where only a known one will do, as in a string or a container.
    fn needs_known_values(&mut self) {}

    /// A parameter, a local, `result` or a symbol. These hide the program's names.
    fn variable(&mut self, name: &str, at: Moment) -> Result<Option<Value>, Problem>;

    /// `name` has no `$`.
    fn register(&mut self, name: &str, at: Moment) -> Result<Option<Value>, Problem>;

    /// `address` has `xlen` bits, and `bytes` is 1, 2, 4 or 8.
    fn load(&mut self, address: Term, bytes: u32, at: Moment) -> Result<Term, Problem>;

    /// The truth of `valid(pointer, bytes)`. Both have 64 bits.
    fn valid(&mut self, _pointer: Term, _bytes: Term) -> Result<Term, Problem> {
        Err("`valid` gives a parameter a buffer, so it belongs in --requires".into())
    }

    /// Each argument has 64 bits.
    fn call(&mut self, name: &str, _arguments: &[Term], _at: Moment) -> Result<Value, Problem> {
        Err(format!("`{name}` cannot be called here").into())
    }

    /// Whether `NAME(...)` runs the program's function, through [`Scope::call_function`].
    fn runs_functions(&self) -> bool {
        false
    }

    /// `function` is a function, or a pointer to one.
    fn call_function(&mut self, _function: &Value, _arguments: &[Value]) -> Result<Value, Problem> {
        Err("a function cannot be called here".into())
    }

    /// The variables to suggest for a misspelt name.
    fn known_names(&self) -> Vec<String> {
        Vec::new()
    }
}
