//! Instructions that change what later ones mean, such as a write of the rounding mode.
//!
//! A summary holds only in one context: the values of the registers that are not slots. So a node is an
//! instruction in a context, and one that leaves its context is run by the evaluator, on terms.

use super::flow::Walker;
use super::{LiftError, Lifter};
use crate::ml::{Location, instantiate};
use strata_isa::{Hart, Model, Slot, SlotKind, Summary};
use strata_machine::{Memory, Permissions, Region};
use strata_symbolic::{Explorer, Path, SymbolicMemory};
use strata_term::{Op, Term};

/// The context that the function is called in.
pub(super) const AT_ENTRY: usize = 0;
/// The most contexts that one instruction may lead to.
const MOST_WAYS: usize = 8;

/// One thing that such an instruction can do.
pub(super) struct Way {
    when: Term,
    writes: Vec<(Slot, Term)>,
    next_pc: Term,
    context: usize,
}

/// The hart without what its slots hold.
pub(super) fn context_of(model: &Model, hart: &Hart) -> Hart {
    let mut context = hart.clone();
    model
        .scalar_slots()
        .iter()
        .for_each(|info| context.set_term(info.slot, Term::zero(info.width)));
    context
}

/// Whether a summary may hold only for an operand that leaves the context as it is.
pub(super) fn may_leave_context(model: &Model, summary: &Summary) -> bool {
    let is_operand = |leaf: Term| matches!(leaf.op(), Op::Register(slot) if matches!(model.slot_info(Slot(slot)).kind, SlotKind::Integer(_)));
    summary.guard != Term::TRUE
        && summary.accesses.is_empty()
        && !summary.may_jump
        && summary.guard.leaves().into_iter().any(is_operand)
}

impl Lifter<'_> {
    fn context_number(&mut self, context: Hart) -> usize {
        self.contexts.iter().position(|known| *known == context).unwrap_or_else(|| {
            self.contexts.push(context);
            self.contexts.len() - 1
        })
    }
}

impl Walker<'_, '_> {
    /// `None` if the instruction has too many ways to go, or none, or sets the vector type. It is given
    /// no memory to access.
    pub(super) fn ways(&mut self, word: u32) -> Option<Vec<Way>> {
        let model = self.lifter.task.model.clone();
        let slots: Vec<_> = model
            .scalar_slots()
            .iter()
            .filter(|info| !matches!(info.kind, SlotKind::Pc | SlotKind::Counter))
            .collect();
        let values: Vec<Term> =
            slots.iter().map(|info| self.get(Location::Register(info.slot))).collect();
        // The solver need not see how a value was computed.
        let stand_in = |(index, &value): (usize, &Term)| match value.is_constant() {
            true => value,
            false => Term::symbol(&format!("slot{index}@before"), value.width()),
        };
        let before: Vec<Term> = values.iter().enumerate().map(stand_in).collect();
        let own = |term: Term| instantiate(&[term], &before, &values)[0];

        let mut hart = self.lifter.contexts[self.place.context].clone();
        slots.iter().zip(&before).for_each(|(info, &value)| hart.set_term(info.slot, value));
        hart.set(model.pc(), self.place.pc);
        let mut code = Memory::new();
        code.map(Region::ram(self.place.pc, 4, Permissions::RX, "code"));
        code.poke_value(self.place.pc, 4, word.into()).ok()?;
        let mut explorer = Explorer::new(model.clone(), self.lifter.control);
        let stepped =
            explorer.step(Path::new(&model, hart, SymbolicMemory::new(code, Vec::new()))).ok()?;

        let mut ways = Vec::new();
        for (path, _) in stepped.iter().filter(|(_, end)| end.is_none()) {
            let after = slots.iter().map(|info| (info.slot, path.hart.term(info.slot)));
            let changed = after.zip(&before).filter(|(after, before)| after.1 != **before);
            let writes: Vec<_> = changed.map(|((slot, value), _)| (slot, own(value))).collect();
            let mut not_yet_seen = Vec::new();
            while let Some(input) = explorer.solve(path, &not_yet_seen).ok()? {
                let (mut context, mut is_so) = (context_of(&model, &path.hart), Term::TRUE);
                context.map_terms(|open| {
                    is_so = is_so.and(open.equal(input.evaluate(open)));
                    input.evaluate(open)
                });
                not_yet_seen.push(is_so.not());
                (ways.len() < MOST_WAYS && model.vector_setting(&context).is_none())
                    .then_some(())?;
                ways.push(Way {
                    when: own(Term::all(path.condition.iter().copied()).and(is_so)),
                    writes: writes.clone(),
                    next_pc: path.hart.term(model.pc()),
                    context: self.lifter.context_number(context),
                });
            }
        }
        Some(ways).filter(|ways| !ways.is_empty())
    }

    pub(super) fn take_ways(&mut self, from: usize, ways: &[Way]) -> Result<(), LiftError> {
        self.require(Term::any(ways.iter().map(|way| way.when)), "does not trap");
        let (before, inlined) = (self.flow.clone(), self.place.inlined.clone());
        for way in ways.iter().filter(|way| way.when != Term::FALSE) {
            self.flow = before.clone();
            self.flow.condition.extend(Some(way.when).filter(|&when| when != Term::TRUE));
            self.flow
                .state
                .extend(way.writes.iter().map(|&(slot, value)| (Location::Register(slot), value)));
            self.place.context = way.context;
            self.jump(from, inlined.clone(), way.next_pc, None)?;
        }
        Ok(())
    }
}
