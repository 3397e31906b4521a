//! The vector registers in a signal's frame.
//!
//! The float state ends with the header of a list of further states. Linux puts the vectors there, if
//! the thread has used them: five CSRs, the address of the registers, the registers, and a header of
//! zeros that ends the list.

use crate::linux::errno::Outcome;
use crate::linux::kernel::{Kernel, field, pack};
use strata_isa::Model;
use strata_isa::vectors::{STATE_CSRS, VCSR, VL, VLENB, VSTART, VTYPE};
use strata_machine::wire::{Effect, Register};

/// A magic number, and the size of the state with its header.
pub(super) const HEADER_BYTES: u64 = 8;
const MAGIC: u64 = 0x5346_5457;
const SAVED_CSRS: [u16; 5] = [VSTART, VL, VTYPE, VCSR, VLENB];

/// From the header to the registers.
fn preamble_bytes(model: &Model) -> u64 {
    HEADER_BYTES + (6 * u64::from(model.xlen() / 8)).next_multiple_of(16)
}

/// What the vectors add to a frame.
pub(super) fn state_bytes(model: &Model) -> u64 {
    model.vlen().map_or(0, |vlen| preamble_bytes(model) + 4 * u64::from(vlen))
}

impl Kernel<'_, '_> {
    fn first_csr_value(&self, number: u16) -> u64 {
        if number == VTYPE { self.guest.model.no_vector_type() } else { 0 }
    }

    /// Whether they hold anything that a new thread's would not.
    pub(super) fn has_used_vectors(&self) -> bool {
        let (model, hart) = (self.guest.model, &self.guest.machine.hart);
        model.has_used_vectors(hart) || model.vlen().is_some() && self.csr(VCSR) != 0
    }

    /// The list of states, for a header at this address.
    pub(super) fn vector_state(&self, header: u64) -> Vec<u8> {
        let (model, hart, word) = (self.guest.model, &self.guest.machine.hart, self.word());
        let values = SAVED_CSRS.map(|number| self.csr(number));
        let values = values.into_iter().chain([header.wrapping_add(preamble_bytes(model))]);
        let mut state = pack(
            [(MAGIC, 4), (state_bytes(model), 4)].into_iter().chain(values.map(|it| (it, word))),
        );
        state.resize(preamble_bytes(model) as usize, 0);
        let parts = model.vector_slots().iter().map(|info| (hart.get(info.slot), 8));
        [state, pack(parts.chain([(0, HEADER_BYTES)]))].concat()
    }

    /// Takes the vectors from the list at this address, if it has them.
    pub(super) fn restore_vectors(&mut self, header: u64) -> Outcome<()> {
        let (model, word) = (self.guest.model, self.word());
        if model.vlen().is_none() || self.read_fields(header, 4)? != [MAGIC, state_bytes(model)] {
            return Ok(());
        }
        let values: [u64; 6] = self.read_fields(header.wrapping_add(HEADER_BYTES), word)?;
        let parts = self.read_bytes(values[5], 8 * model.vector_slots().len() as u64)?;
        for (info, offset) in model.vector_slots().iter().zip((0..).step_by(8)) {
            self.restore_register(Register::of(model, info.slot), field(&parts, offset, 8));
        }
        for number in STATE_CSRS {
            let saved = SAVED_CSRS.into_iter().zip(values).filter(|saved| saved.0 == number);
            saved.for_each(|(_, value)| self.defer(Effect::Register(Register::Csr(number), value)));
        }
        Ok(())
    }

    /// As a new program finds them.
    pub fn clear_vectors(&mut self) {
        if self.has_used_vectors() {
            let model = self.guest.model;
            let slots = model.vector_slots().iter();
            slots.for_each(|info| self.restore_register(Register::of(model, info.slot), 0));
            STATE_CSRS.into_iter().for_each(|it| self.restore_csr(it, self.first_csr_value(it)));
        }
    }
}
