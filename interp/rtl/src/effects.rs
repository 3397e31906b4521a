//! What the model does in one tick, as its evaluator runs it.

use strata_isa::ir::GlobalId;
use strata_isa::{AccessKind, Hart, Host, HostStop, Model, Request, SailError, Slot, Value};
use strata_term::Term;

#[derive(Clone, Debug)]
pub struct Effects {
    pub before: Hart,
    pub after: Hart,
    /// The bytes that were fetched, and how many.
    pub word: u32,
    pub length: u32,
    /// The cause.
    pub trap: Option<u64>,
    pub transfers: Vec<Transfer>,
    /// Even with the value that they had.
    pub written: Vec<Slot>,
}

/// A load or a store.
#[derive(Clone, Copy, Debug)]
pub struct Transfer {
    pub is_store: bool,
    pub address: u64,
    pub size: u32,
    pub value: u64,
}

impl Transfer {
    /// Each address, with its byte.
    pub fn bytes(self) -> impl Iterator<Item = (u64, u8)> {
        (0..self.size)
            .map(move |at| (self.address.wrapping_add(at.into()), (self.value >> (8 * at)) as u8))
    }
}

impl Effects {
    /// Steps the hart.
    pub fn of(model: &Model, hart: &mut Hart, host: &mut dyn Host) -> Result<Self, SailError> {
        let (before, after, transfers, written) =
            (hart.clone(), hart.clone(), Vec::new(), Vec::new());
        let effects = Self { before, after, word: 0, length: 0, trap: None, transfers, written };
        let mut spy = Spy { model, host, effects };
        model.step(hart, &mut spy)?;
        spy.effects.after.clone_from(hart);
        Ok(spy.effects)
    }
}

struct Spy<'a> {
    model: &'a Model,
    host: &'a mut dyn Host,
    effects: Effects,
}

impl Spy<'_> {
    fn note(&mut self, request: &Request, is_store: bool, value: Term) {
        let [address, value] = [request.address, value].map(|term| term.as_u64().unwrap_or(0));
        let (effects, size) = (&mut self.effects, request.size);
        match request.kind {
            AccessKind::Fetch => {
                effects.word |= (value as u32).checked_shl(8 * effects.length).unwrap_or(0);
                effects.length = (effects.length + size).min(4);
            }
            AccessKind::Walk => {}
            _ => effects.transfers.push(Transfer { is_store, address, size, value }),
        }
    }
}

impl Host for Spy<'_> {
    fn permits(&mut self, request: &Request) -> Result<Term, HostStop> {
        self.host.permits(request)
    }

    fn read(&mut self, request: &Request) -> Result<Term, HostStop> {
        self.host.read(request).inspect(|&value| self.note(request, false, value))
    }

    fn write(&mut self, request: &Request, value: Term) -> Result<(), HostStop> {
        self.note(request, true, value);
        // A store that ends the program is to be compared like any other.
        self.host.write(request, value).or(Ok(()))
    }

    fn trap(&mut self, cause: Term, value: Term) -> Result<(), HostStop> {
        self.effects.trap = cause.as_u64();
        self.host.trap(cause, value)
    }

    fn random(&mut self) -> Result<u16, HostStop> {
        self.host.random()
    }

    fn register_read(&mut self, register: GlobalId, index: Option<u32>, value: &mut Value) {
        self.host.register_read(register, index, value);
    }

    fn register_written(&mut self, register: GlobalId, index: Option<u32>) {
        self.effects.written.extend(self.model.slot_at(register, index));
        self.host.register_written(register, index);
    }
}
