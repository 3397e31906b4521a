//! Lifting a function whose surroundings are described by someone else.
//!
//! To compare two functions, all that lies outside their frames must be said in the same terms for
//! both. So the lifter keeps the registers and the frames, and asks [`Surroundings`] about the rest.

use super::context::Agnostic;
use super::flow::{Instruction, Walker};
use super::{LiftError, Lifter, Node, Unrolling};
use crate::ml::{Hint, Location, MAIN};
use strata_isa::abi;
use strata_isa::{Slot, Summary};
use strata_smt::Solution;
use strata_symbolic::{Storage, apply, successors};
use strata_term::Term;

/// The lifter's state at one instruction.
pub trait Here {
    fn pc(&self) -> u64;
    fn get(&mut self, location: Location) -> Term;
    fn set(&mut self, location: Location, value: Term);
    /// When the block comes here.
    fn condition(&self) -> Term;
    /// The program is faithful only if `holds` does whenever the flow gets here.
    fn require(&mut self, holds: Term, shows: &str);
    /// A plausible value for each symbol.
    fn examples(&self) -> &Solution;
    /// What `frm` holds.
    fn rounding_mode(&self) -> Term;
}

/// What came of a jump.
pub enum Callee {
    /// It goes to code, which the lifter is to follow.
    Followed,
    /// It called a function, whose effects have been applied.
    Returned,
    /// It called a function that does not return.
    Ended,
}

pub trait Surroundings {
    /// The name of a [`Location::Outer`], and what it first holds.
    fn part(&self, part: usize) -> (String, Term);
    /// The parts that matter even if the function never returns. Their values are each loop's hints.
    fn watched(&self) -> &[usize];
    /// Set if the function is to be lifted path by path.
    fn unrolling(&self) -> Option<&Unrolling>;
    /// An equal term, for a register or a branch.
    fn simplify(&self, term: Term) -> Term;
    /// `None` leaves an access to the function's own frames to the lifter.
    fn load(&self, here: &mut dyn Here, address: Term, size: u32, when: Term) -> Option<Term>;
    fn store(&self, here: &mut dyn Here, address: Term, value: Term, when: Term) -> Option<()>;
    /// Sees each instruction before its effects.
    fn observe(&self, here: &mut dyn Here, summary: &Summary);
    /// Whether the instruction here, which has no summary, ends the run with a trap.
    fn traps(&self, pc: u64) -> bool;
    fn jump(&self, here: &mut dyn Here, target: Term, is_call: bool) -> Callee;
    /// What a run that ends here gives, in place of a postcondition.
    fn outcome(&self, here: &mut dyn Here, has_trapped: bool) -> Vec<Term>;
}

impl Lifter<'_> {
    pub(super) fn outer(&self, part: usize) -> (String, Term) {
        self.surroundings.expect("only surroundings name an outer location").part(part)
    }
}

impl Here for Walker<'_, '_> {
    fn pc(&self) -> u64 {
        self.place.pc
    }

    fn rounding_mode(&self) -> Term {
        let (model, context) =
            (&self.lifter.task.model, &self.lifter.contexts.harts[self.place.context]);
        model
            .csr("frm")
            .and_then(|csr| model.read_csr(context, csr.number).ok())
            .unwrap_or(Term::word(0))
    }

    fn get(&mut self, location: Location) -> Term {
        Walker::get(self, location)
    }

    fn set(&mut self, location: Location, value: Term) {
        self.flow.state.insert(location, value);
    }

    fn condition(&self) -> Term {
        self.when()
    }

    fn require(&mut self, holds: Term, shows: &str) {
        Walker::require(self, holds, shows);
    }

    fn examples(&self) -> &Solution {
        &self.lifter.examples
    }
}

struct Among<'a, 'b, 'task>(&'a dyn Surroundings, &'a mut Walker<'b, 'task>);

impl Among<'_, '_, '_> {
    fn is_in_frame(&mut self, address: Term) -> bool {
        self.1.lifter.in_frame(self.1.id, address).is_some()
    }
}

impl Storage for Among<'_, '_, '_> {
    fn register(&mut self, slot: Slot) -> Term {
        self.1.register(slot)
    }

    fn set_register(&mut self, slot: Slot, value: Term) {
        self.1.set_register(slot, self.0.simplify(value));
    }

    fn load(&mut self, address: Term, size: u32, when: Term) -> Term {
        let outer = (!self.is_in_frame(address)).then(|| self.0.load(self.1, address, size, when));
        outer.flatten().unwrap_or_else(|| self.1.load(address, size, when))
    }

    fn store(&mut self, address: Term, value: Term, when: Term) {
        if self.is_in_frame(address) || self.0.store(self.1, address, value, when).is_none() {
            self.1.store(address, value, when);
        }
    }
}

impl Walker<'_, '_> {
    /// A block's hints are what its surroundings watch.
    pub(super) fn read_watched(&mut self) {
        for &part in self.lifter.surroundings.map_or(&[][..], |own| own.watched()) {
            let term = self.get(Location::Outer(part));
            self.draft.hints.push(Hint { term, claim: None });
        }
    }

    pub(super) fn execute_among(
        &mut self,
        surroundings: &dyn Surroundings,
        node: usize,
    ) -> Result<(), LiftError> {
        let (summary, agnostic) = match self.instruction() {
            Ok(Instruction::Summarised(summary, agnostic)) => (summary, agnostic),
            Ok(Instruction::Evaluated(ways)) => return self.take_ways(node, &ways),
            Err(_) if surroundings.traps(self.place.pc) => return self.end_with_trap(surroundings),
            Err(why) => return self.give_up(&why.to_string()),
        };
        let Some(flows) =
            surroundings.unrolling().and_then(|own| self.split_by_pointer(&summary, own))
        else {
            return self.apply_among(surroundings, node, &summary, &agnostic);
        };
        let context = self.place.context;
        flows.into_iter().try_for_each(|flow| {
            (self.flow, self.place.context) = (flow, context);
            self.apply_among(surroundings, node, &summary, &agnostic)
        })
    }

    fn apply_among(
        &mut self,
        surroundings: &dyn Surroundings,
        node: usize,
        summary: &Summary,
        agnostic: &Agnostic,
    ) -> Result<(), LiftError> {
        let Node { inlined, pc, context, .. } = self.place.clone();
        let model = &self.lifter.task.model;
        surroundings.observe(self, summary);
        let open = agnostic.iter().map(|&(slot, bits)| (slot, self.on_registers(bits))).collect();
        let effect = apply(model, summary, pc, &mut Among(surroundings, self));
        self.forget_bits(open);
        self.require(effect.guard, "does not trap");
        let is_call = abi::flow(model, summary).is_call();
        let link = is_call.then(|| pc + u64::from(summary.length));
        let before = self.flow.clone();
        for (when, target) in successors(effect.next_pc) {
            let when = surroundings.simplify(when);
            (self.flow, self.place.context) = (before.clone(), context);
            self.flow.condition.extend(Some(when).filter(|&when| when != Term::TRUE));
            if self.when() == Term::FALSE {
                continue;
            }
            let back = self.get(Location::Register(self.lifter.link));
            // A procedure returns to an address that is not known.
            let is_asked = target.is_constant() || self.id == MAIN;
            match is_asked.then(|| surroundings.jump(self, target, is_call)) {
                None | Some(Callee::Followed) => self.jump(node, inlined.clone(), target, link),
                Some(Callee::Returned) => {
                    self.forget_vectors();
                    self.jump(node, inlined.clone(), back, None)
                }
                Some(Callee::Ended) => self.end_with_trap(surroundings),
            }?;
        }
        Ok(())
    }

    fn end_with_trap(&mut self, surroundings: &dyn Surroundings) -> Result<(), LiftError> {
        if self.id != MAIN {
            return self.give_up("it ends the program from inside a recursion");
        }
        let outcome = surroundings.outcome(self, true);
        self.draft.outcomes.push(outcome);
        self.draft.exits.push((self.when(), None, self.flow.state.clone()));
        Ok(())
    }
}
