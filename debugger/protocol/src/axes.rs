//! The axes along which a session moves: stratum, mode and the direction of time.

use serde::{Deserialize, Serialize};
use std::fmt;

/// What a step means.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum StratumName {
    /// A TRIL tree, a line of C, or a statement or event of a language above TRIL.
    Source,
    /// An instruction of the L0 that an L1 program is lowered to.
    L0,
    /// A tree of the TRIL that a language is lowered to.
    Tril,
    /// An instruction.
    #[default]
    Machine,
    /// An expression of the Sail model.
    Sail,
    /// A clock cycle of a core.
    Rtl,
}

/// What a value is, and what computes it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Mode {
    /// Known bits, simulated.
    #[default]
    Concrete,
    /// Terms over symbols, one path at a time.
    Symbolic,
    /// The function as a program in core ML, with refinement types.
    Algebraic,
    /// Known bits, on a target behind a GDB stub.
    Remote,
}

/// Which way a command moves through time.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Direction {
    /// Towards later ticks.
    Forward,
    /// Towards earlier ticks.
    Backward,
}

impl fmt::Display for StratumName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Source => "source",
            Self::L0 => "l0",
            Self::Tril => "tril",
            Self::Machine => "machine",
            Self::Sail => "sail",
            Self::Rtl => "rtl",
        })
    }
}

impl fmt::Display for Mode {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Concrete => "concrete",
            Self::Symbolic => "symbolic",
            Self::Algebraic => "algebraic",
            Self::Remote => "remote",
        })
    }
}
