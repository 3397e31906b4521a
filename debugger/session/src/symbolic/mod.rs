//! The commands of the symbolic mode, and the transfers between it and the concrete one.
//!
//! While the symbolic mode lasts, the concrete run waits where it was left. Leaving makes the
//! user's changes there with solved values and runs it up to the same tick, so its history is whole.

mod paths;
mod search;
mod symbols;

use crate::look::Look;
use crate::modes::{Modes, Symbolic};
use strata_protocol::Error;
use strata_symbolic::SymbolicMachine;

impl Modes {
    pub(crate) fn paths(&mut self) -> Result<&mut SymbolicMachine, Error> {
        let none = || Error::refused("there are no symbols yet; `symbolize $a0 x` makes one");
        self.symbolic.as_mut().map(|symbolic| &mut symbolic.machine).ok_or_else(none)
    }
}

impl Look<'_> {
    /// Enters the symbolic mode, unless the session is in it.
    pub(crate) fn symbolic(&mut self) -> Result<&mut Symbolic, Error> {
        let return_address = self.call.map(|call| call.return_address);
        let symbolic = match self.modes.symbolic.take() {
            Some(symbolic) => symbolic,
            None => Symbolic::new(self.modes.concrete.concrete(), return_address)?,
        };
        Ok(self.modes.symbolic.insert(symbolic))
    }
}
