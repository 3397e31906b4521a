//! What a stratum below machine code adds to the names in an expression.

use strata_isa::Hart;
use strata_property::{Problem, Value};
use strata_protocol::view::Variable;
use strata_term::Term;

/// The state inside an instruction, laid over the machine's, which stays before it.
pub(crate) trait Overlay: Send + Sync {
    /// The registers, with what the instruction has written so far.
    fn hart(&self) -> Option<&Hart> {
        None
    }

    /// `value`, read at `address` before the instruction, with what it has stored so far.
    fn memory(&self, _address: u64, value: Term) -> Term {
        value
    }

    /// A variable of the stratum, for use in an expression.
    fn variable(&self, _name: &str) -> Option<Value> {
        None
    }

    /// A name after `$`.
    fn register(&self, _name: &str) -> Result<Option<Value>, Problem> {
        Ok(None)
    }

    /// The stratum's variables as it shows them, those that no expression can hold included.
    fn locals(&self) -> &[Variable] {
        &[]
    }
}
