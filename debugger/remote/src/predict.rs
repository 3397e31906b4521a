//! The model's turn: one tick on a copy of the hart, noting all that it touches.

use crate::register::Register;
use crate::trace::Board;
use strata_isa::ir::GlobalId;
use strata_isa::{AccessKind, Hart, Host, HostStop, Model, Request, SailError, Slot, Value};
use strata_machine::{Memory, MemoryError, Trap};
use strata_term::Term;

/// An access that the target has shown its memory protection to forbid.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Forbidden {
    Nothing,
    Stores,
    Fetches,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Effects {
    /// As far as it was fetched.
    pub word: u32,
    pub fetched_bytes: u32,
    /// To memory, by physical address. They have not been made.
    pub stores: Vec<(u64, Vec<u8>)>,
    /// By physical address and size. Page-table entries are not among them.
    pub loads: Vec<(u64, u32)>,
    pub written: Vec<(GlobalId, Option<u32>)>,
    pub trap: Option<Trap>,
    pub uses_floats: bool,
    pub uses_reservation: bool,
    pub reserves: bool,
    pub stores_conditionally: bool,
    pub reads_device: bool,
    /// By physical address, with their size and value.
    pub device_stores: Vec<(u64, u32, u64)>,
    pub waits: bool,
    /// The bits of vector registers that the target may leave otherwise.
    pub agnostic: Vec<(Slot, u64)>,
    /// A byte that the target may have had, but that was not fetched in time.
    pub unavailable: Option<u64>,
}

impl Effects {
    pub fn agnostic_in(&self, slot: Option<Slot>) -> u64 {
        self.agnostic.iter().filter(|it| Some(it.0) == slot).fold(0, |all, it| all | it.1)
    }

    pub fn touches_device(&self) -> bool {
        self.reads_device || !self.device_stores.is_empty()
    }
}

pub(crate) struct Prediction {
    pub hart: Hart,
    pub effects: Effects,
}

pub(crate) struct Predictor<'a> {
    pub model: &'a Model,
    pub memory: &'a Memory,
    pub board: &'a Board,
    pub forbidden: Forbidden,
    pub effects: Effects,
}

impl Predictor<'_> {
    pub fn predict(mut self, hart: &Hart) -> Result<Prediction, SailError> {
        let mut hart = hart.clone();
        self.model.step(&mut hart, &mut self)?;
        Ok(Prediction { hart, effects: self.effects })
    }

    fn is_device(&self, request: &Request, address: u64) -> bool {
        !matches!(request.kind, AccessKind::Fetch | AccessKind::Walk)
            && self.board.may_be_device(address)
    }
}

fn address(request: &Request) -> Result<u64, HostStop> {
    request.address.as_u64().ok_or(HostStop)
}

impl Host for Predictor<'_> {
    /// Also fetches the bytes, while the target has not yet stored to them.
    fn permits(&mut self, request: &Request) -> Result<Term, HostStop> {
        let address = address(request)?;
        let forbidden = match request.kind {
            AccessKind::Fetch => self.forbidden == Forbidden::Fetches,
            AccessKind::Store | AccessKind::StoreConditional | AccessKind::Atomic => {
                self.forbidden == Forbidden::Stores
            }
            _ => false,
        };
        if forbidden || self.is_device(request, address) {
            return Ok(Term::bool(!forbidden));
        }
        if request.kind == AccessKind::Fetch
            && address % strata_machine::PAGE_SIZE <= strata_machine::PAGE_SIZE - 4
        {
            // One request for the usual instruction, and enough in the trace for any model's fetch.
            self.memory
                .peek(address, &mut [0; 4][..if self.effects.fetched_bytes == 0 { 4 } else { 0 }])
                .ok();
        }
        let found = self.memory.peek(address, &mut vec![0; request.size as usize]);
        if let Err(MemoryError::Unavailable { address }) = found {
            self.effects.unavailable = Some(address);
        }
        Ok(Term::bool(found.is_ok()))
    }

    fn read(&mut self, request: &Request) -> Result<Term, HostStop> {
        let address = address(request)?;
        let is_device = self.is_device(request, address);
        let value = if is_device {
            0
        } else {
            self.memory.peek_value(address, request.size).map_err(|_| HostStop)?
        };
        let effects = &mut self.effects;
        effects.reads_device |= is_device;
        effects.reserves |= request.kind == AccessKind::LoadReserved;
        if request.kind == AccessKind::Fetch {
            effects.word |= (value as u32).checked_shl(8 * effects.fetched_bytes).unwrap_or(0);
            effects.fetched_bytes += request.size;
        } else if request.kind != AccessKind::Walk {
            effects.loads.push((address, request.size));
        }
        Ok(Term::constant(8 * request.size, value.into()))
    }

    fn write(&mut self, request: &Request, value: Term) -> Result<(), HostStop> {
        let address = address(request)?;
        self.effects.stores_conditionally |= request.kind == AccessKind::StoreConditional;
        let value = value.as_u64().ok_or(HostStop)?;
        if self.is_device(request, address) {
            self.effects.device_stores.push((address, request.size, value));
        } else {
            let bytes = value.to_le_bytes();
            self.effects.stores.push((address, bytes[..request.size as usize].into()));
        }
        Ok(())
    }

    fn trap(&mut self, cause: Term, value: Term) -> Result<(), HostStop> {
        self.effects.trap =
            cause.as_u64().zip(value.as_u64()).map(|(cause, value)| Trap { cause, value });
        Ok(())
    }

    fn wait(&mut self) {
        self.effects.waits = true;
    }

    fn tracks_agnostic(&self) -> bool {
        true
    }

    fn agnostic(&mut self, part: usize, bits: Term) {
        let slot = self.model.vector_slots().get(part).map(|info| info.slot);
        self.effects.agnostic.extend(slot.zip(bits.as_u64()));
    }

    fn random(&mut self) -> Result<u16, HostStop> {
        self.effects.reads_device = true;
        Ok(0)
    }

    fn register_read(&mut self, register: GlobalId, element: Option<u32>, _: &mut Value) {
        let Some(slot) = self.model.slot_at(register, element) else { return };
        self.effects.uses_floats |=
            matches!(Register::of_slot(self.model, slot), Some(Register::Float(_)));
        self.effects.uses_reservation |= self.model.slot_info(slot).name == "reserved";
    }

    fn register_written(&mut self, register: GlobalId, element: Option<u32>) {
        self.effects.written.push((register, element));
    }
}
