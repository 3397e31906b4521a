//! Everything outside the hart, as the model sees it.

use crate::{HostStop, Value};
use strata_sail::ir::GlobalId;
use strata_term::Term;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum AccessKind {
    Fetch,
    /// Reading or updating a page-table entry.
    Walk,
    Load,
    Store,
    LoadReserved,
    StoreConditional,
    /// Either half of a read-modify-write, which needs both permissions.
    Atomic,
}

impl AccessKind {
    /// With their names in `strata.sail`.
    pub(crate) const ALL: [(Self, &str); 7] = [
        (Self::Fetch, "HOST_FETCH"),
        (Self::Walk, "HOST_WALK"),
        (Self::Load, "HOST_LOAD"),
        (Self::Store, "HOST_STORE"),
        (Self::LoadReserved, "HOST_LOAD_RESERVED"),
        (Self::StoreConditional, "HOST_STORE_CONDITIONAL"),
        (Self::Atomic, "HOST_ATOMIC"),
    ];
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Request {
    pub kind: AccessKind,
    /// 64 bits.
    pub address: Term,
    /// In bytes. A read or write has at most 8: a larger one comes in pieces.
    pub size: u32,
    pub acquire: bool,
    pub release: bool,
}

/// Values are terms, which are constants in a concrete run.
pub trait Host {
    /// One bit: whether the range exists and allows the access.
    fn permits(&mut self, request: &Request) -> Result<Term, HostStop>;
    /// `8 * size` bits.
    fn read(&mut self, request: &Request) -> Result<Term, HostStop>;
    fn write(&mut self, request: &Request, value: Term) -> Result<(), HostStop>;

    /// Bit 63 of the cause marks an interrupt.
    fn trap(&mut self, cause: Term, value: Term) -> Result<(), HostStop>;

    /// Each set is device input, device output, read and write, from bit 3 down.
    fn fence(&mut self, _before: u8, _after: u8) {}

    /// The hart waits for an interrupt.
    fn wait(&mut self) {}

    /// What [`crate::Model::supervisor_timer`] gives may have changed.
    fn timer_changed(&mut self) {}

    /// Whether to be told of [`Self::agnostic`] bits, which takes the model time.
    fn tracks_agnostic(&self) -> bool {
        false
    }

    /// Another hart could leave other values in these bits of one of [`crate::Model::vector_slots`].
    fn agnostic(&mut self, _part: usize, _bits: Term) {}

    fn random(&mut self) -> Result<u16, HostStop> {
        Err(HostStop)
    }

    /// What the model prints.
    fn print(&mut self, _text: &str) {}

    /// In a trace: whether a condition is to be taken as true, if it is not to be split on.
    fn settle(&mut self, _condition: Term) -> Option<bool> {
        None
    }

    /// In a trace: the element of a register to use in place of the one that the model names.
    fn element(
        &mut self,
        _: GlobalId,
        _index: &Value,
        _is_write: bool,
    ) -> Result<Option<u32>, HostStop> {
        Ok(None)
    }

    /// Sees, and may replace, the value that the model reads from a register or one of its elements.
    fn register_read(&mut self, _register: GlobalId, _index: Option<u32>, _value: &mut Value) {}

    fn register_written(&mut self, _register: GlobalId, _index: Option<u32>) {}
}

/// For functions of a model that touch no memory. It keeps what they print.
#[derive(Debug, Default)]
pub struct NoHost {
    pub printed: String,
}

impl Host for NoHost {
    fn permits(&mut self, _: &Request) -> Result<Term, HostStop> {
        Ok(Term::FALSE)
    }

    fn read(&mut self, _: &Request) -> Result<Term, HostStop> {
        Err(HostStop)
    }

    fn write(&mut self, _: &Request, _: Term) -> Result<(), HostStop> {
        Err(HostStop)
    }

    fn trap(&mut self, _: Term, _: Term) -> Result<(), HostStop> {
        Ok(())
    }

    fn print(&mut self, text: &str) {
        self.printed.push_str(text);
    }
}
