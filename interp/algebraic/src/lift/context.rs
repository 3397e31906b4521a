//! Instructions that change what later ones mean, such as a write of the rounding mode or the vector type.
//!
//! A summary holds only in one context: the values of the registers that are not slots. So a node is an
//! instruction in a context, and one that leaves its context is run by the evaluator, on terms.

use super::LiftError;
use super::flow::Walker;
use crate::ml::{Location, instantiate};
use rustc_hash::FxHashMap;
use std::rc::Rc;
use strata_isa::{Hart, Model, NoSummary, Slot, SlotKind, Summary};
use strata_machine::{Memory, Permissions, Region};
use strata_symbolic::{Explorer, Path, SymbolicMemory};
use strata_term::{Op, Term};

/// The context that the function is called in.
pub(super) const AT_ENTRY: usize = 0;
/// The most contexts that one instruction may lead to.
pub(super) const MOST_WAYS: usize = 8;

/// One thing that such an instruction can do.
pub(super) struct Way {
    when: Term,
    writes: Vec<(Slot, Term)>,
    next_pc: Term,
    context: usize,
}

/// The bits of each vector slot that an instruction leaves open, as terms over the registers before it.
pub(super) type Agnostic = Rc<[(Slot, Term)]>;

/// What the registers that are not slots hold, in each way that the code sets them.
#[derive(Default)]
pub(super) struct Contexts {
    pub harts: Vec<Hart>,
    /// By context and word.
    agnostic: FxHashMap<(usize, u32), Agnostic>,
}

impl Contexts {
    pub fn number(&mut self, context: Hart) -> usize {
        self.harts.iter().position(|known| *known == context).unwrap_or_else(|| {
            self.harts.push(context);
            self.harts.len() - 1
        })
    }

    pub fn agnostic(
        &mut self,
        model: &Model,
        context: usize,
        word: u32,
    ) -> Result<Agnostic, NoSummary> {
        if !self.agnostic.contains_key(&(context, word)) {
            let bits = model.agnostic_bits(&self.harts[context], word)?;
            self.agnostic.insert((context, word), bits.into());
        }
        Ok(self.agnostic[&(context, word)].clone())
    }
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
        && !summary.uses_vectors(model)
        && summary.guard.leaves().into_iter().any(is_operand)
}

impl Walker<'_, '_> {
    /// `None` if the instruction has too many ways to go, or none. It is given no memory to access,
    /// and no vector register.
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

        let mut hart = self.lifter.contexts.harts[self.place.context].clone();
        slots.iter().zip(&before).for_each(|(info, &value)| hart.set_term(info.slot, value));
        hart.set(model.pc(), self.place.pc);
        let mut code = Memory::new();
        code.map(Region::ram(self.place.pc, 4, Permissions::RX, "code"));
        code.poke_value(self.place.pc, 4, word.into()).ok()?;
        let mut explorer = Explorer::new(model.clone(), self.lifter.control);
        let mut start = Path::new(&model, hart, SymbolicMemory::new(code, Vec::new()));
        start.has_stale_vectors = true;

        let unrolling = self.lifter.unrolling();
        let most = unrolling.map_or(MOST_WAYS, |own| own.most_ways);
        let (mut waiting, mut ways) = (vec![start], Vec::<Way>::new());
        while let Some(mut path) = waiting.pop() {
            let stepped = explorer.advance(&mut path).ok()?;
            waiting.extend(stepped.others);
            if stepped.end.is_some() {
                continue;
            }
            let after = slots.iter().map(|info| (info.slot, path.hart.term(info.slot)));
            let changed = after.zip(&before).filter(|(after, before)| after.1 != **before);
            let writes: Vec<_> = changed.map(|((slot, value), _)| (slot, own(value))).collect();
            let mut not_yet_seen = Vec::new();
            while let Some(input) = explorer.solve(&path, &not_yet_seen).ok()? {
                let (mut context, mut is_so) = (context_of(&model, &path.hart), Term::TRUE);
                context.map_terms(|open| {
                    is_so = is_so.and(open.equal(input.evaluate(open)));
                    input.evaluate(open)
                });
                not_yet_seen.push(is_so.not());
                if ways.len() == most {
                    unrolling?.note_cut(ways.iter().map(|way| way.when).collect());
                    return None;
                }
                ways.push(Way {
                    when: own(Term::all(path.condition.iter().copied()).and(is_so)),
                    writes: writes.clone(),
                    next_pc: path.hart.term(model.pc()),
                    context: self.lifter.contexts.number(context),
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
            if ways.len() > 1 && self.is_impossible() {
                continue;
            }
            self.flow
                .state
                .extend(way.writes.iter().map(|&(slot, value)| (Location::Register(slot), value)));
            self.place.context = way.context;
            self.jump(from, inlined.clone(), way.next_pc, None)?;
        }
        Ok(())
    }
}
