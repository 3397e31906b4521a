//! The machine of each mode.
//!
//! To add one: implement [`Execution`] for it, give [`Modes`] a field that holds it, and return it from
//! [`Modes::active`]. Stepping in every stratum, breakpoints, `print`, `origin` and the view then work in it.

mod remote;
mod symbolic;
mod witness;

pub(crate) use remote::Remote;
pub(crate) use symbolic::{Symbolic, value_of};
pub(crate) use witness::Interleaving;

use strata_history::{Execution, Timeline};
use strata_protocol::{Error, Mode};

/// The state of each mode that has been entered.
pub(crate) struct Modes {
    pub concrete: Timeline,
    /// Stands in for the concrete mode in a session on an execution of several harts.
    pub witness: Option<Interleaving>,
    pub symbolic: Option<Symbolic>,

    pub remote: Option<Remote>,
}

impl Modes {
    pub fn new(concrete: Timeline) -> Self {
        Self { concrete, witness: None, symbolic: None, remote: None }
    }

    pub fn current(&self) -> Mode {
        match self {
            Self { symbolic: Some(_), .. } => Mode::Symbolic,
            Self { remote: Some(remote), .. } if remote.is_active => Mode::Remote,
            _ => Mode::Concrete,
        }
    }

    pub(crate) fn need_concrete(&self, what: &str) -> Result<(), Error> {
        match self.current() {
            Mode::Concrete => Ok(()),
            mode => Err(Error::refused(format!(
                "{what} belong to the concrete mode, and this is the {mode} mode; try `mode concrete`"
            ))),
        }
    }

    pub fn active(&mut self) -> &mut dyn Execution {
        if let Some(witness) = &mut self.witness {
            return witness;
        }
        if let Some(symbolic) = &mut self.symbolic {
            return symbolic;
        }
        match &mut self.remote {
            Some(remote) if remote.is_active => remote,
            _ => &mut self.concrete,
        }
    }
}
