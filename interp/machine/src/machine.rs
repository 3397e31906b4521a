//! The one interface behind which the concrete, symbolic, algebraic and remote modes stand.

use crate::{HartId, MemoryError, Moment, Stop, Tick, Triggers};
use serde::{Deserialize, Serialize};
use std::fmt;
use std::sync::Arc;
use strata_base::Control;
use strata_isa::{Model, Slot};
use strata_term::Term;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Mode {
    Concrete,
    Symbolic,
    Algebraic,
    Remote,
}

impl fmt::Display for Mode {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Concrete => "concrete",
            Self::Symbolic => "symbolic",
            Self::Algebraic => "algebraic",
            Self::Remote => "remote",
        })
    }
}

/// What a register or up to eight bytes of memory hold. Widths are in bits.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Value {
    Known { bits: u64, width: u32 },
    Term(Term),
}

impl Value {
    pub fn known(self) -> Option<u64> {
        match self {
            Self::Known { bits, .. } => Some(bits),
            Self::Term(_) => None,
        }
    }

    pub fn term(self) -> Term {
        match self {
            Self::Known { bits, width } => Term::constant(width, bits.into()),
            Self::Term(term) => term,
        }
    }

    pub fn width(self) -> u32 {
        match self {
            Self::Known { width, .. } => width,
            Self::Term(term) => term.width(),
        }
    }
}

impl From<Term> for Value {
    fn from(term: Term) -> Self {
        match term.as_constant() {
            Some(bits) if term.width() <= 64 => {
                Self::Known { bits: bits as u64, width: term.width() }
            }
            _ => Self::Term(term),
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum MachineError {
    #[error(transparent)]
    Memory(#[from] MemoryError),
    #[error("{what} is symbolic, and known bits are needed here; `concretize` picks some")]
    Symbolic { what: String },
    #[error("the page tables give no access to {address:#x}")]
    Untranslated { address: u64 },
    #[error("{mode} mode cannot {what}")]
    Unsupported { mode: Mode, what: String },
    #[error("{message}")]
    Target { message: String },
}

/// Addresses are virtual, and memory is seen as a debugger sees it: permissions do not apply, and
/// no device is touched. Reading takes `&mut self` because a remote machine has to ask.
pub trait Machine {
    fn mode(&self) -> Mode;

    fn model(&self) -> &Arc<Model>;

    fn moment(&self) -> Moment;

    fn hart_count(&self) -> u32 {
        1
    }

    /// The hart whose registers are shown and that steps next.
    fn current_hart(&self) -> HartId {
        HartId(0)
    }

    fn register(&mut self, slot: Slot) -> Result<Value, MachineError>;

    fn set_register(&mut self, slot: Slot, value: Value) -> Result<(), MachineError>;

    /// One to eight bytes, little-endian.
    fn load(&mut self, address: u64, size: u32) -> Result<Value, MachineError>;

    fn store(&mut self, address: u64, value: Value) -> Result<(), MachineError>;

    fn read_bytes(&mut self, address: u64, bytes: &mut [u8]) -> Result<(), MachineError> {
        for (offset, byte) in (0..).zip(bytes) {
            let address = address.wrapping_add(offset);
            let symbolic = || MachineError::Symbolic { what: format!("the byte at {address:#x}") };
            *byte = self.load(address, 1)?.known().ok_or_else(symbolic)? as u8;
        }
        Ok(())
    }

    fn write_bytes(&mut self, address: u64, bytes: &[u8]) -> Result<(), MachineError> {
        (0..).zip(bytes).try_for_each(|(offset, &byte)| {
            self.store(address.wrapping_add(offset), Value::Known { bits: byte.into(), width: 8 })
        })
    }

    /// Runs until a trigger is hit or the tick is `limit`. A hit at `limit` is reported as the hit.
    fn run(
        &mut self,
        limit: Tick,
        triggers: &Triggers,
        control: &Control,
    ) -> Result<Stop, MachineError>;
}
