//! How one step is judged, and how it can turn out.

use crate::trace::End;
use std::ops::Range;

#[derive(Clone, Copy, Debug, Default)]
pub struct Policy {
    /// Whether a difference is reported, rather than taken from the target.
    pub checks: bool,
    /// Whether an instruction or CSR that only the target has is taken from it.
    pub adopts_unknown: bool,
}

/// Something that the architecture leaves open.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, thiserror::Error)]
pub enum Adoption {
    #[error("counter read")]
    Counter,
    #[error("system call")]
    SystemCall,
    #[error("semihosting call")]
    Semihosting,
    #[error("signal delivery")]
    Signal,
    #[error("device read")]
    DeviceRead,
    #[error("interrupt")]
    Interrupt,
    #[error("look at pending interrupts")]
    Pending,
    #[error("store-conditional result")]
    StoreConditional,
    #[error("implementation-defined CSR field")]
    CsrField,
    #[error("agnostic vector element")]
    Agnostic,
    #[error("hardware update of a page's A and D bits")]
    PageBits,
    #[error("kind of fault for a misaligned access")]
    FaultKind,
    #[error("instruction or CSR that the model lacks")]
    Unknown,
}

#[derive(Clone, Debug)]
pub enum Stepped {
    Agreed(Option<Adoption>),
    /// The model is still before the instruction, and the trace holds what the target did.
    Diverged(Divergence),
    /// The model is still at the start of a recorded stride, which it ends in another way.
    Strayed(Interval),
    /// The process is about to take this signal. Stepping again delivers it.
    Signalled(u8),
    Ended(End),
    /// The hart waits for an interrupt, and none has come.
    Asleep,
    /// The trace is over, and there is no target.
    Exhausted,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Divergence {
    /// The number of instructions before this one.
    pub tick: u64,
    pub pc: u64,
    pub instruction: String,
    pub differences: Vec<Difference>,
    /// Whether the target agrees with the model, and a recording that is being replayed does not.
    pub is_with_recording: bool,
}

/// The sides differ at the end of a stride, which could not be narrowed down.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Interval {
    pub ticks: Range<u64>,
    pub differences: Vec<Difference>,
    pub reason: String,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Difference {
    /// Such as `a0`, `trap` or `memory at 0x80001000`.
    pub subject: String,
    pub model: String,
    pub target: String,
    /// `file:line` and its text, where the model's value was written.
    pub sail: Option<(String, String)>,
}
