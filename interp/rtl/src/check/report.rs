//! What a check found.

use crate::{Mismatch, Seed};
use serde::Serialize;
use strata_base::Verdict;
use strata_isa::{Model, Slot};
use strata_smt::Certificate;
use strata_term::mask;

pub struct Outcome {
    pub verdict: Verdict<Proof, Box<Counterexample>>,
    /// Nothing that was judged fails in this cycle or before it.
    pub depth: Option<u32>,
    pub rows: Vec<Row>,
    /// Why, and which mnemonics.
    pub left_out: Vec<(String, Vec<String>)>,
    pub assumptions: Vec<String>,
}

pub struct Proof {
    /// The k of k-induction.
    pub induction: u32,
    pub certificate: Certificate,
}

/// How one instruction fared, or one claim that ties instructions together.
#[derive(Clone, Debug, Serialize)]
pub struct Row {
    pub name: String,
    /// It holds in this cycle and before it.
    pub depth: Option<u32>,
    /// The earliest cycle in which it was seen to fail.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub fails: Option<u32>,
}

/// A run that was replayed on the simulator.
#[derive(Clone, Debug, Serialize)]
pub struct Counterexample {
    /// The one that goes wrong or never retires, counted from 1.
    pub instruction: u64,
    /// Clock edges after reset.
    pub cycle: u64,
    /// Whether every earlier cycle has been cleared.
    #[serde(rename = "shortest")]
    pub is_shortest: bool,
    pub program: Vec<Retirement>,
    #[serde(rename = "differences")]
    pub mismatches: Vec<Mismatch>,
    /// The cycles in which `stall` is high.
    pub stalls: Vec<u64>,
    /// The registers that are read before they are written, with what they happen to hold.
    pub first_values: Vec<(String, u64)>,
    /// The same, and the first pc.
    #[serde(skip)]
    pub registers: Vec<(Slot, u64)>,
    #[serde(skip)]
    pub seed: Seed,
}

#[derive(Clone, Debug, Serialize)]
pub struct Retirement {
    pub pc: u64,
    /// In hexadecimal, with two digits for each byte.
    pub word: String,
    pub text: String,
    /// `None` for one that the core never retires.
    pub cycle: Option<u64>,
}

impl Retirement {
    pub(crate) fn new(model: &Model, pc: u64, word: u32, cycle: Option<u64>) -> Self {
        let length = model.instruction_length(word as u16).unwrap_or(4);
        let word = word & mask(8 * u32::from(length)) as u32;
        let text = model.disassemble(word).unwrap_or_default();
        Self {
            pc,
            word: format!("{word:0digits$x}", digits = 2 * usize::from(length)),
            text,
            cycle,
        }
    }
}
