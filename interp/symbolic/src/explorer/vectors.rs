//! The vector unit on a path. Its type and length are always known, so a path forks on each length
//! that `vsetvl` can choose. Its elements may be anything, and the agnostic ones are.

use super::tick::Tick;
use crate::path::Epoch;
use crate::{Path, arbitrary};
use strata_isa::vectors::{VL, VSTART, VTYPE};
use strata_isa::{Hart, Model, Slot};
use strata_term::Term;

impl Path {
    /// Before the first use of registers that may hold anything.
    pub(super) fn name_vectors(&mut self, model: &Model) {
        if std::mem::take(&mut self.has_stale_vectors) {
            model.vector_slots().iter().for_each(|it| self.hart.set_term(it.slot, arbitrary(64)));
        }
    }

    /// After a call, which by the psABI keeps neither the registers nor their type.
    pub(super) fn forget_vectors(&mut self, model: &Model) {
        if !self.has_stale_vectors && model.vector_setting(&self.hart).is_some() {
            model.write_csr(&mut self.hart, VTYPE, model.no_vector_type()).ok();
            self.epoch = Epoch::fresh();
        }
        self.has_stale_vectors = true;
    }
}

/// A slot with these bits unknown. Where the new symbol is zero, they are as a concrete run leaves them.
pub fn with_agnostic(old: Term, bits: Term) -> Term {
    let (noise, places) = (arbitrary(64), Vec::from_iter(0..64));
    // Lane by lane, so that the others do not come to mention the noise.
    let lanes = places.chunk_by(|&a, &b| bits.bit(a) == bits.bit(b)).map(|lane| {
        let [old, noise] = [old, noise].map(|term| term.extract(lane[lane.len() - 1], lane[0]));
        bits.bit(lane[0]).select(old.xor(noise), old)
    });
    lanes.reduce(|low, high| high.concat(low)).unwrap_or(old)
}

pub(super) fn forget_bits(hart: &mut Hart, agnostic: Vec<(Slot, Term)>) {
    for (slot, bits) in agnostic.into_iter().filter(|(_, bits)| !bits.is_zero()) {
        hart.set_term(slot, with_agnostic(hart.term(slot), bits));
    }
}

/// Finishes an instruction that the evaluator ran.
pub(super) fn settle(model: &Model, hart: &mut Hart, tick: &mut Tick) {
    forget_bits(hart, std::mem::take(&mut tick.agnostic));
    for number in [VTYPE, VL, VSTART].into_iter().filter(|_| model.vlen().is_some()) {
        let Ok(unknown) = model.read_csr(hart, number) else { continue };
        if !unknown.is_constant() {
            let (value, unknown) = (tick.pin(unknown), unknown.truncate(model.xlen()));
            hart.map_terms(|term| if term == unknown { term.like(value.into()) } else { term });
            model.write_csr(hart, number, value).ok();
        }
    }
}
