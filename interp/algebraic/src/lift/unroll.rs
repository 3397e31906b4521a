//! Lifting path by path, up to a bound, for code whose loops and calls cannot be lifted as they stand.
//!
//! Every call is inlined and every loop unrolled. A pointer that can be one of a few of the program's own
//! addresses is followed at each of them, so frames are always at known places. The solver only guides
//! this: a run that is left out takes no exit, and whoever uses the program must show that there is none.

use super::flow::{Flow, Walker};
use super::{LiftError, Node};
use crate::ml::Location;
use std::cell::RefCell;
use std::collections::BTreeMap;
use strata_isa::{Slot, Summary};
use strata_smt::{Answer, Solver};
use strata_symbolic::successors;
use strata_term::{Op, Term, post_order};

const MOST_STEPS: usize = 200_000;
/// The most values at which a pointer is followed, into the stack and into the program's files.
const MOST_IN_STACK: usize = 128;
const MOST_IN_FILES: usize = 16;

pub struct Unrolling {
    /// The most backward jumps and recursive calls on one path.
    pub laps: u64,
    pub requires: Term,
    /// It remembers its answers, so a later round of lifting asks nothing again.
    pub solver: RefCell<Solver>,
}

/// The paths that wait. Those with the fewest laps run first, and then those earliest in the code, so
/// the arms of a branch meet at their join.
#[derive(Default)]
pub(super) struct Paths(BTreeMap<Rank, Vec<(Node, Flow)>>);

/// A path's laps, and its place in the code.
type Rank = (u64, Vec<u64>);

impl Paths {
    fn take(&mut self) -> Option<(Node, Flow)> {
        let mut first = self.0.first_entry()?;
        let path = first.get_mut().pop();
        if first.get().is_empty() {
            first.remove();
        }
        path
    }
}

impl Walker<'_, '_> {
    pub(super) fn follow_paths(&mut self) -> Result<(), LiftError> {
        for _ in 0..MOST_STEPS {
            let Some((place, flow)) = self.paths.take() else { return Ok(()) };
            self.lifter.control.check()?;
            (self.place, self.flow) = (place, flow);
            self.execute(0)?;
        }
        Err(LiftError::TooLarge(MOST_STEPS))
    }

    pub(super) fn wait_at(&mut self, mut to: Node, unrolling: &Unrolling) {
        let depth = self.place.inlined.len();
        let is_lap = match to.inlined.split_last() {
            Some((call, outer)) if outer.len() == depth => outer.contains(call),
            _ => to.inlined.len() == depth && to.pc <= self.place.pc,
        };
        to.laps = self.place.laps + u64::from(is_lap);
        let is_impossible = || {
            matches!(unrolling.solver.borrow_mut().check(&self.question(unrolling)), Answer::Unsat)
        };
        if to.laps > unrolling.laps || is_lap && is_impossible() {
            return;
        }
        let calls = to.inlined.iter().map(|call| call.0 - 1);
        let turn = (to.laps, calls.chain([to.pc]).collect());
        let mut met = self.paths.0.remove(&turn).unwrap_or_default();
        let stack = Location::Register(self.lifter.stack_pointer);
        let is_alike = |(place, flow): &(Node, Flow)| {
            *place == to && flow.state.get(&stack) == self.flow.state.get(&stack)
        };
        if let Some(index) = met.iter().position(is_alike) {
            self.merge(&met.swap_remove(index).1);
        }
        met.push((to, self.flow.clone()));
        self.paths.0.insert(turn, met);
    }

    fn question(&self, unrolling: &Unrolling) -> Vec<Term> {
        [&[unrolling.requires], &self.flow.condition[..]].concat()
    }

    /// The present flow, once for each value of the instruction's pointer if those are few.
    pub(super) fn split_by_pointer(
        &mut self,
        summary: &Summary,
        unrolling: &Unrolling,
    ) -> Option<Vec<Flow>> {
        let targets = successors(summary.next_pc).into_iter().map(|(_, target)| target);
        let addresses = summary.accesses.iter().map(|access| access.address).chain(targets);
        let pc = self.lifter.task.model.pc();
        let register = addresses.flat_map(Term::leaves).find_map(|leaf| match leaf.op() {
            Op::Register(slot) if Slot(slot) != pc => Some(Location::Register(Slot(slot))),
            _ => None,
        })?;
        let (pointer, layout) = (self.get(register), &self.lifter.task.layout);
        let most_at = |address: u64| match layout.stack.contains(&address) {
            true => Some(MOST_IN_STACK),
            false => layout
                .image
                .iter()
                .any(|segment| segment.contains(address))
                .then_some(MOST_IN_FILES),
        };
        let mut constants = post_order([pointer]).into_iter().filter_map(Term::as_u64);
        (!pointer.is_constant() && constants.any(|address| most_at(address).is_some()))
            .then_some(())?;

        let (mut question, mut flows) = (self.question(unrolling), Vec::new());
        while let Some(input) = unrolling.solver.borrow_mut().solve(&question).ok()? {
            let value = input.evaluate(pointer);
            (flows.len() < most_at(value.as_u64()?)?).then_some(())?;
            question.push(pointer.not_equal(value));
            let mut flow = self.flow.clone();
            flow.condition.push(pointer.equal(value));
            flow.state.insert(register, value);
            flows.push(flow);
        }
        Some(flows)
    }
}
