//! Stubs in the lifted program. Their steps are nodes like any instruction.

use super::LiftError;
use super::flow::Walker;
use crate::ml::{Cell, Check, Location, MAIN};
use strata_symbolic::{Ghost, Step, Surroundings};
use strata_term::{Term, post_order};

impl Walker<'_, '_> {
    pub(super) fn run_stub(
        &mut self,
        node: usize,
        inlined: &[(u64, u64)],
    ) -> Result<(), LiftError> {
        let task = self.lifter.task;
        self.needs_alignment = false;
        match task.start.stubs.step(&task.model, self.place.pc, self) {
            Some(Step::Goes(next_pc)) => return self.branch(node, inlined, next_pc, None),
            Some(Step::Unsupported(why)) => return self.give_up(&why),
            // A failure ends the run, which is all that termination asks.
            Some(Step::Fails(what)) if !task.wants_termination() => {
                let place = inlined.last().map_or_else(
                    || task.describe(self.place.pc),
                    |call| task.describe_call(call.0),
                );
                let (shows, calls) =
                    (format!("{place} is never reached ({what})"), self.draft.calls.len());
                self.draft.checks.push(Check {
                    fails: self.when(),
                    calls,
                    shows,
                    stray: None,
                    is_failure: true,
                });
            }
            _ => self.lifter.can_exit = true,
        }
        Ok(())
    }

    /// Whether code outside the program may change it.
    fn is_in_reach(&self, location: Location) -> bool {
        let (memory, stack) = (&self.lifter.task.start.memory, &self.lifter.task.layout.stack);
        let address = match location {
            Location::Cell(Cell { frame: None, address, size }) => {
                let open =
                    (address..address + u64::from(size)).find(|&at| memory.area_at(at).is_some());
                open.unwrap_or(address)
            }
            Location::Array(arena) => self.lifter.arenas[arena].bytes.start,
            _ => return false,
        };
        !stack.contains(&address) && memory.area_at(address).is_some()
    }
}

impl Surroundings for Walker<'_, '_> {
    fn ghost(&mut self, ghost: Ghost) -> Term {
        self.get(Location::Ghost(ghost))
    }

    fn set_ghost(&mut self, ghost: Ghost, value: Term) {
        if matches!(ghost, Ghost::Size(_)) && !std::mem::replace(&mut self.lifter.resizes, true) {
            self.lifter.start_over();
        }
        self.flow.state.insert(Location::Ghost(ghost), self.lifter.shifts.cancel(value));
    }

    fn forget_memory(&mut self, arguments: &[Term]) -> bool {
        let cells = self.lifter.cells.keys().map(|&cell| Location::Cell(cell));
        let mut reachable: Vec<Location> =
            cells.chain((0..self.lifter.arenas.len()).map(Location::Array)).collect();
        reachable.retain(|&location| self.is_in_reach(location));
        let held: Vec<Term> = reachable.iter().map(|&location| self.get(location)).collect();
        let (stack, examples) =
            (&self.lifter.task.start.memory.unknown()[0], &self.lifter.examples);
        // A variable of a loop has lost its shift, but not its example.
        let is_local = |part: Term| {
            let example = examples.get(part).or(Some(part)).and_then(Term::as_u64);
            part == stack.shift && !part.is_zero()
                || example.is_some_and(|address| stack.contains(address))
        };
        if self.id != MAIN
            || post_order(arguments.iter().chain(&held).copied()).into_iter().any(is_local)
        {
            return false;
        }
        for (location, old) in reachable.into_iter().zip(held) {
            let (name, site) = (self.lifter.location_name(location), self.draft.outside_calls);
            let name = format!("{name}@{location:?}@{}.{site}.outside", self.draft.node);
            let new = self.lifter.transient_symbol(&name, old);
            self.flow.state.insert(location, new);
        }
        self.draft.outside_calls += 1;
        true
    }
}
