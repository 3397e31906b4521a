//! What a run is asked to stop for, and why it stopped.
//!
//! A run never stops at the tick that it starts from. A breakpoint is hit at a tick if the pc is
//! there, before the instruction. A watch is hit at the tick after the instruction that touched it,
//! and wins over a breakpoint at the same tick.

use crate::{EffectError, JournalError, MemoryError, Use};
use serde::{Deserialize, Serialize};
use strata_isa::Slot;
use strata_term::{Op, Term};

/// As the model announces it. Bit 63 of the cause marks an interrupt.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Trap {
    pub cause: u64,
    pub value: u64,
}

impl Trap {
    pub fn is_interrupt(self) -> bool {
        self.cause >> 63 == 1
    }
}

/// Why a machine cannot go on. The instruction is rolled back and not counted, so running again
/// halts again.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Halt {
    #[error("the program exited with status {status}")]
    Exited { status: i32 },
    #[error("the function returned")]
    Returned,
    #[error("the program received {name}: {detail}")]
    Signal { number: i32, name: String, detail: String },
    #[error("{}, with value {:#x}, has no handler", strata_isa::trap_name(.0.cause), .0.value)]
    Trap(Trap),
    #[error("{what}")]
    Unsupported { what: String },
    #[error("the program accessed {address:#x}, a device that strata does not model")]
    UnmodelledDevice { address: u64 },
    #[error(transparent)]
    Memory(#[from] MemoryError),
    #[error(transparent)]
    Journal(#[from] JournalError),
    #[error("the replay departs from the record: {0}")]
    Effect(#[from] EffectError),
    #[error("the hart waits for an interrupt that can never come")]
    Idle,
    /// A blocking call was cancelled. Running again retries it.
    #[error("interrupted")]
    Interrupted,
    #[error("the model failed: {message}")]
    Model { message: String },
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Stop {
    Limit,
    Breakpoint {
        address: u64,
    },
    /// `address` is the first watched byte that was touched.
    Watch {
        watch: Watch,
        address: u64,
    },
    Register {
        slot: Slot,
    },
    Csr {
        number: u16,
    },
    /// The next instruction makes it.
    SystemCall {
        number: u64,
    },
    /// The next tick enters its handler. A fault cannot be foreseen, so then the last tick has.
    Signal {
        number: u8,
        has_entered: bool,
    },
    Cancelled,
    Halted(Halt),
    /// A branch on a symbolic value can go both ways.
    Forked,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Breakpoint {
    pub address: u64,
    /// One bit, over `Op::Register` leaves and [`Breakpoint::load`]s. It counts as true where it
    /// depends on any other leaf, or on memory that cannot be read.
    pub condition: Option<Term>,
}

const LOAD: &str = "breakpoint.load";

impl Breakpoint {
    pub fn at(address: u64) -> Self {
        Self { address, condition: None }
    }

    /// For a condition: one to eight bytes, little-endian, at a virtual address of 64 bits.
    pub fn load(address: Term, size: u32) -> Term {
        Term::apply(LOAD, 8 * size, &[address])
    }

    /// The address and size, if the term is such a load.
    pub fn loaded(term: Term) -> Option<(Term, u32)> {
        (term.op() == Op::Apply(LOAD)).then(|| (term.args()[0], term.width() / 8))
    }

    /// What a condition comes to. It stays a term if it depends on a leaf that `read` cannot give.
    pub fn value_of(condition: Term, read: &mut dyn FnMut(Leaf) -> Option<u64>) -> Term {
        condition.substitute(|part| {
            let leaf = match (part.op(), Self::loaded(part)) {
                (Op::Register(slot), _) => Leaf::Register(Slot(slot)),
                (_, Some((address, size))) => {
                    Leaf::Memory { address: Self::value_of(address, read).as_u64()?, size }
                }
                _ => return None,
            };
            Some(part.like(read(leaf)?.into()))
        })
    }
}

/// What a breakpoint's condition reads.
#[derive(Clone, Copy, Debug)]
pub enum Leaf {
    Register(Slot),
    Memory { address: u64, size: u32 },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum WatchKind {
    /// The bytes differ afterwards, whether an instruction or a system call wrote them.
    Change,
    Write,
    Read,
    Access,
}

impl WatchKind {
    pub fn concerns(self, access: Use) -> bool {
        match access {
            Use::Read => matches!(self, Self::Read | Self::Access),
            Use::Write => self != Self::Read,
            Use::Execute => false,
        }
    }
}

/// A range of virtual addresses.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Watch {
    pub address: u64,
    pub length: u64,
    pub kind: WatchKind,
}

impl Watch {
    /// The first watched byte among `length` bytes at `address`.
    pub fn overlap(&self, address: u64, length: u64) -> Option<u64> {
        let first = address.max(self.address);
        (first - address < length && first - self.address < self.length).then_some(first)
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Triggers {
    pub breakpoints: Vec<Breakpoint>,
    pub watches: Vec<Watch>,
    /// Registers to stop for when their value changes.
    pub registers: Vec<Slot>,
    /// The same for CSRs, by number.
    pub csrs: Vec<u16>,
    /// A process's signals that have a handler. Bit 0 is signal 1.
    pub signals: u64,
    /// Its system calls, by number; all of them if the list is empty.
    pub system_calls: Option<Vec<u64>>,
}

impl Triggers {
    /// Whether the stop is at a signal or a system call that is among these.
    pub fn wants_event(&self, stop: &Stop) -> bool {
        match (stop, &self.system_calls) {
            (Stop::Signal { number, .. }, _) => {
                self.signals >> (number.wrapping_sub(1) % 64) & 1 == 1
            }
            (Stop::SystemCall { number }, Some(numbers)) => {
                numbers.is_empty() || numbers.contains(number)
            }
            _ => false,
        }
    }
}
