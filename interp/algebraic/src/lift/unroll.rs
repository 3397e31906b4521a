//! Lifting path by path, up to a bound, for code whose loops and calls cannot be lifted as they stand.
//!
//! Every call is inlined and every loop unrolled. A pointer that can be one of a few of the program's own
//! addresses is followed at each of them, so frames are always at known places. The solver only guides
//! this: a run that is left out takes no exit, and whoever uses the program must show that there is none.

use super::context::{Contexts, MOST_WAYS};
use super::flow::{Flow, Walker};
use super::order::Order;
use super::{LiftError, Node};
use crate::ml::Location;
use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use strata_base::Control;
use strata_isa::{Slot, Summary};
use strata_smt::{Answer, Solver};
use strata_symbolic::successors;
use strata_term::{Op, Term, TermMap, post_order};

const MOST_STEPS: usize = 200_000;
/// The most values at which a pointer is followed, into the stack and into the program's files.
const MOST_IN_STACK: usize = 128;
const MOST_IN_FILES: usize = 16;

/// How to lift one function, and what earlier liftings of it have found.
pub struct Unrolling {
    /// The most rounds of loops and recursive calls on one path.
    pub laps: u64,
    /// So many are taken without asking whether any input takes them.
    pub unasked_laps: u64,
    /// The most contexts that one instruction may lead to.
    pub most_ways: usize,
    pub requires: Term,
    /// What stands for some of the inputs. `requires` says that they are equal.
    pub pins: TermMap<Term>,
    /// It remembers its answers, so a later round of lifting asks nothing again.
    pub solver: RefCell<Solver>,
    /// The conditions of each path that had too many laps, and of each instruction with too many ways.
    pub cuts: RefCell<Vec<Vec<Term>>>,
    pub has_met_vectors: Cell<bool>,
    pub(super) contexts: RefCell<Contexts>,
    order: RefCell<Order>,
}

impl Unrolling {
    pub fn new(requires: Term, laps: u64, control: &Control) -> Self {
        let (pins, cuts, has_met_vectors, contexts, order) = Default::default();
        let (solver, most_ways) = (Solver::new(control).into(), MOST_WAYS);
        Self {
            laps,
            unasked_laps: 0,
            most_ways,
            requires,
            pins,
            solver,
            cuts,
            has_met_vectors,
            contexts,
            order,
        }
    }

    pub fn pinned(&self, term: Term) -> Term {
        term.substitute(|part| self.pins.get(&part).copied())
    }

    pub(super) fn note_cut(&self, conditions: Vec<Term>) {
        self.cuts.borrow_mut().push(conditions);
    }
}

/// The paths that wait. Those with the fewest laps run first, and then those earliest in the flow, so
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
        let (depth, task) = (self.place.inlined.len(), self.lifter.task);
        let order = |pc| unrolling.order.borrow_mut().of(task, pc);
        let is_lap = match to.inlined.split_last() {
            Some((call, outer)) if outer.len() == depth => outer.contains(call),
            _ => to.inlined.len() == depth && order(to.pc) <= order(self.place.pc),
        };
        to.laps = self.place.laps + u64::from(is_lap);
        to.exits.clone_from(&self.place.exits);
        let is_exit =
            to.inlined.len() == depth && unrolling.order.borrow().leaves_loop(self.place.pc, to.pc);
        to.exits
            .extend((is_exit && !unrolling.pins.is_empty()).then_some((self.place.pc, to.laps)));
        if to.laps > unrolling.laps {
            return unrolling.note_cut(self.flow.condition.clone());
        } else if is_lap && to.laps > unrolling.unasked_laps && self.is_impossible() {
            return;
        }
        // A call is under way just before the place that it returns to.
        let calls = to.inlined.iter().map(|call| 2 * order(call.0) - 1);
        let turn = (to.laps, calls.chain([2 * order(to.pc)]).collect());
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

    /// Whether a lifting that unrolls can tell that no input takes the present flow.
    pub(super) fn is_impossible(&self) -> bool {
        self.lifter.unrolling().is_some_and(|own| {
            !self.flow.condition.is_empty()
                && matches!(own.solver.borrow_mut().check(&self.question(own)), Answer::Unsat)
        })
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
