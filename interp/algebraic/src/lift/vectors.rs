//! The vector unit, in a lifting that unrolls. Its type and length are part of the context, so they are
//! always known. Its elements are slots like any other, and the agnostic ones hold anything.

use super::context::Agnostic;
use super::flow::Walker;
use crate::ml::Location;
use strata_isa::vectors::VTYPE;
use strata_isa::{Slot, Summary};
use strata_symbolic::{Unfollowable, arbitrary, with_agnostic};
use strata_term::{Op, Term};

impl Walker<'_, '_> {
    /// Fails unless this lifting can take a word that concerns the vector unit.
    pub(super) fn meet_vectors(&mut self) -> Result<(), Unfollowable> {
        let unrolling = self.lifter.unrolling().ok_or(Unfollowable::NeedsPaths)?;
        unrolling.has_met_vectors.set(true);
        self.lifter.task.model.marks_agnostic().then_some(()).ok_or(Unfollowable::Unmarked)
    }

    pub(super) fn agnostic(
        &mut self,
        summary: &Summary,
        word: u32,
    ) -> Result<Agnostic, Unfollowable> {
        let model = &self.lifter.task.model;
        if !summary.uses_vectors(model) {
            return Ok(Agnostic::default());
        }
        self.meet_vectors()?;
        Ok(self.lifter.contexts.agnostic(model, self.place.context, word)?)
    }

    /// A term of a summary, on the registers as they now are.
    pub(super) fn on_registers(&mut self, term: Term) -> Term {
        term.substitute(|part| match part.op() {
            Op::Register(slot) => Some(self.get(Location::Register(Slot(slot)))),
            _ => None,
        })
    }

    pub(super) fn forget_bits(&mut self, agnostic: Vec<(Slot, Term)>) {
        for (slot, bits) in agnostic {
            let value = with_agnostic(self.get(Location::Register(slot)), bits);
            self.flow.state.insert(Location::Register(slot), value);
        }
    }

    /// After a call, which by the psABI keeps neither the registers nor their type.
    pub(super) fn forget_vectors(&mut self) {
        if !self.lifter.unrolling().is_some_and(|own| own.has_met_vectors.get()) {
            return;
        }
        let model = &self.lifter.task.model;
        let slots = model.vector_slots().iter().map(|info| Location::Register(info.slot));
        self.flow.state.extend(slots.map(|slot| (slot, arbitrary(64))));
        let mut context = self.lifter.contexts.harts[self.place.context].clone();
        model.write_csr(&mut context, VTYPE, model.no_vector_type()).ok();
        self.place.context = self.lifter.contexts.number(context);
    }
}
