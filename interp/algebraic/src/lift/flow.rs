//! Running one block on terms: every path from its start to a loop's head or a return.

use super::context::{AT_ENTRY, Agnostic, Way, may_leave_context};
use super::unroll::Paths;
use super::{Draft, DraftCall, FRAME_TOP, LiftError, Lifter, Node, State};
use crate::ml::{Check, Location, MAIN, ProcedureId};
use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use strata_isa::abi;
use strata_isa::{NoSummary, Summary};
use strata_machine::Use;
use strata_symbolic::{Ghost, UNKNOWN_DEPTH, Unfollowable, apply, is_atomic, successors};
use strata_term::Term;

const STACK_ALIGNMENT: u64 = 16;

/// The paths that have come to one instruction.
#[derive(Clone)]
pub(super) struct Flow {
    pub condition: Vec<Term>,
    pub state: State,
}

pub(super) enum Instruction {
    Summarised(Arc<Summary>, Agnostic),
    /// It may leave its context.
    Evaluated(Vec<Way>),
}

pub(super) struct Walker<'a, 'task> {
    pub lifter: &'a mut Lifter<'task>,
    pub id: ProcedureId,
    pub draft: Draft,
    pub flow: Flow,
    /// The present instruction.
    pub place: Node,
    /// Whether the present instruction traps on a misaligned address.
    pub needs_alignment: bool,
    /// By rank, so that a join runs after all that leads to it.
    waiting: BTreeMap<(usize, usize), Flow>,
    done: BTreeSet<usize>,
    /// In place of those two, in a lifting that unrolls.
    pub paths: Paths,
}

pub(super) fn run(lifter: &mut Lifter, id: ProcedureId, node: usize) -> Result<Draft, LiftError> {
    let state = lifter.head_state(id, node);
    let place = lifter.units[id].nodes[node].clone();
    let draft = Draft { node, start: state.clone(), ..Draft::default() };
    let flow = Flow { condition: Vec::new(), state };
    let mut walker = Walker {
        lifter,
        id,
        draft,
        flow,
        place,
        needs_alignment: false,
        waiting: BTreeMap::new(),
        done: BTreeSet::new(),
        paths: Paths::default(),
    };
    walker.read_hints(node);
    walker.read_goals(node);
    if node != 0 {
        walker.read_watched();
    }
    if node == 0 { walker.enter() } else { walker.execute(node) }?;
    while let Some(((_, node), flow)) = walker.waiting.pop_first() {
        (walker.flow, walker.place) = (flow, walker.lifter.units[id].nodes[node].clone());
        walker.done.insert(node);
        walker.execute(node)?;
    }
    walker.follow_paths()?;
    Ok(walker.draft)
}

impl Walker<'_, '_> {
    pub fn when(&self) -> Term {
        Term::all(self.flow.condition.iter().copied())
    }

    pub fn get(&mut self, location: Location) -> Term {
        self.lifter.value(self.id, &self.flow.state, location)
    }

    /// The program is faithful only if `holds` does whenever the flow gets here.
    pub fn require(&mut self, holds: Term, shows: &str) {
        if holds != Term::TRUE {
            let shows = format!("{} {shows}", self.lifter.task.describe(self.place.pc));
            let (fails, calls) = (self.when().and(holds.not()), self.draft.calls.len());
            self.draft.checks.push(Check { fails, calls, shows, stray: None, is_failure: false });
        }
    }

    pub(super) fn give_up(&mut self, because: &str) -> Result<(), LiftError> {
        self.require(Term::FALSE, &format!("is never reached ({because})"));
        Ok(())
    }

    fn enter(&mut self) -> Result<(), LiftError> {
        let link = self.get(Location::Register(self.lifter.link));
        let is_whole_call =
            self.id == MAIN && link.as_u64() == Some(self.lifter.task.layout.return_address);
        match self.lifter.procedure_at(self.place.pc, false).filter(|_| is_whole_call) {
            Some(callee) => {
                self.call(0, callee, Node::new(Vec::new(), self.lifter.task.layout.return_address))
            }
            None => self.go(0, Node::new(Vec::new(), self.place.pc)),
        }
    }

    pub(super) fn instruction(&mut self) -> Result<Instruction, Unfollowable> {
        let (task, pc) = (self.lifter.task, self.place.pc);
        let (model, memory) = (&task.model, &task.start.memory);
        let half = |at: u64| {
            memory.base().check(at, 2, Use::Execute).ok()?;
            memory.load(at, 2).ok()?.as_u64()
        };
        let (low, high) = (half(pc), half(pc.wrapping_add(2)));
        let word = (high.unwrap_or(0) << 16 | low.ok_or(Unfollowable::NoCode)?) as u32;
        let length = model.instruction_length(word as u16).map_err(NoSummary::Model)?;
        if length > 2 && high.is_none() {
            return Err(Unfollowable::CutShort);
        }
        for at in (pc..pc + u64::from(length))
            .filter(|&at| memory.base().check(at, 1, Use::Write).is_ok())
        {
            self.lifter.writable_code.insert(at);
            self.lifter.cells_of(None, at..at + 1);
        }
        if model.vlen().is_some() && model.concerns_vectors(word) {
            self.meet_vectors()?;
        }
        let summary = model.summarise(&self.lifter.contexts.harts[self.place.context], word);
        let may_leave = match &summary {
            Ok(summary) => {
                may_leave_context(model, summary) && self.on_registers(summary.guard) != Term::TRUE
            }
            Err(why) => matches!(why, NoSummary::Changes(_)),
        };
        if let Some(ways) = may_leave.then(|| self.ways(word)).flatten() {
            return Ok(Instruction::Evaluated(ways));
        }
        let summary = summary.map_err(|why| match model.lacks(word) {
            Some(missing) => Unfollowable::MissingExtension(missing.to_string()),
            None => why.into(),
        })?;
        let agnostic = self.agnostic(&summary, word)?;
        Ok(Instruction::Summarised(summary, agnostic))
    }

    pub(super) fn execute(&mut self, node: usize) -> Result<(), LiftError> {
        if let Some(surroundings) = self.lifter.surroundings {
            return self.execute_among(surroundings, node);
        }
        let Node { inlined, pc, .. } = self.place.clone();
        let task = self.lifter.task;
        if task.start.stubs.at(pc).is_some() {
            return self.run_stub(node, &inlined);
        }
        let summary = match self.instruction() {
            Ok(Instruction::Summarised(summary, _)) => summary,
            Ok(Instruction::Evaluated(ways)) => return self.take_ways(node, &ways),
            Err(why) => return self.give_up(&why.to_string()),
        };
        self.needs_alignment = !self.lifter.allows_misaligned || is_atomic(&summary);
        let effect = apply(&task.model, &summary, pc, self);
        self.require(effect.guard, "does not trap");
        let link =
            (abi::flow(&task.model, &summary).is_call()).then(|| pc + u64::from(summary.length));
        self.branch(node, &inlined, effect.next_pc, link)
    }

    /// Goes on to each place that `next_pc` can be.
    pub(super) fn branch(
        &mut self,
        node: usize,
        inlined: &[(u64, u64)],
        next_pc: Term,
        link: Option<u64>,
    ) -> Result<(), LiftError> {
        let before = self.flow.clone();
        for (when, target) in successors(next_pc) {
            let when = self.lifter.shifts.cancel(when);
            self.flow = before.clone();
            self.flow.condition.extend(Some(when).filter(|&when| when != Term::TRUE));
            if self.when() != Term::FALSE {
                self.jump(node, inlined.to_vec(), target, link)?;
            }
        }
        Ok(())
    }

    pub(super) fn jump(
        &mut self,
        from: usize,
        mut inlined: Vec<(u64, u64)>,
        target: Term,
        link: Option<u64>,
    ) -> Result<(), LiftError> {
        let Some(pc) = target.as_u64() else {
            let caller = self.lifter.initial(self.id, Location::Register(self.lifter.link));
            // A caller's link is even, and each model has its own way to clear the low bit.
            let halved = caller.extract(caller.width() - 1, 1);
            let returns = [caller, caller.and(caller.like(!1)), halved.concat(Term::FALSE)];
            if self.id != MAIN && returns.contains(&target) {
                return self.leave();
            }
            return self.jump_through_table(from, &inlined, target, link);
        };
        if let Some(link) = link {
            let is_recursive =
                pc == self.lifter.units[self.id].entry || inlined.iter().any(|call| call.1 == pc);
            if let Some(callee) = self.lifter.procedure_at(pc, is_recursive) {
                return self.call(from, callee, Node::new(inlined, link));
            }
            inlined.push((link, pc));
        } else {
            inlined.pop_if(|call| call.0 == pc);
        }
        self.go(from, Node::new(inlined, pc))
    }

    /// Guesses the targets from the constants that the term chooses among, and checks the guess.
    fn jump_through_table(
        &mut self,
        from: usize,
        inlined: &[(u64, u64)],
        target: Term,
        link: Option<u64>,
    ) -> Result<(), LiftError> {
        let (before, targets) = (self.flow.clone(), self.table_targets(target));
        self.require(
            Term::any(targets.iter().map(|&known| target.equal(known))),
            "jumps to a known address",
        );
        for known in targets {
            self.flow = before.clone();
            self.flow.condition.push(target.equal(known));
            self.jump(from, inlined.to_vec(), known, link)?;
        }
        Ok(())
    }

    fn table_targets(&self, target: Term) -> Vec<Term> {
        let parts = strata_term::post_order([target]);
        let Some(&choice) = parts.iter().rfind(|part| part.op() == strata_term::Op::Select) else {
            return Vec::new();
        };
        let program = &self.lifter.task.program;
        let function =
            |address| program.symbols.at(address).map(|(symbol, offset)| (symbol.address, offset));
        let here = function(self.place.pc).map(|found| found.0);
        let plausible = |address| {
            function(address).is_some_and(|(start, offset)| offset == 0 || Some(start) == here)
        };
        let is_code =
            |address| self.lifter.task.start.memory.base().check(address, 2, Use::Execute).is_ok();
        let entries = successors(choice).into_iter().map(|(_, entry)| entry);
        let targets = entries.filter_map(|entry| {
            target.substitute(|part| (part == choice).then_some(entry)).as_u64()
        });
        let distinct: BTreeSet<u64> =
            targets.filter(|&address| is_code(address) && plausible(address)).collect();
        distinct.into_iter().map(|address| target.like(address.into())).collect()
    }

    fn go(&mut self, from: usize, to: Node) -> Result<(), LiftError> {
        let (start, stack_pointer) =
            (&self.lifter.task.start, Location::Register(self.lifter.stack_pointer));
        match (self.id == MAIN).then(|| start.is_return(to.pc, || self.get(stack_pointer))) {
            Some(Some(true)) => return self.leave(),
            Some(None) => return self.give_up(UNKNOWN_DEPTH),
            Some(Some(false)) | None => {}
        }
        let blocks =
            self.flow.state.get(&Location::Ghost(Ghost::Blocks)).and_then(|count| count.as_u64());
        let to = Node { blocks: blocks.unwrap_or(0), context: self.place.context, ..to };
        if let Some(unrolling) = self.lifter.unrolling() {
            self.wait_at(to, unrolling);
            return Ok(());
        }
        let node = self.lifter.follow(self.id, from, to)?;
        let unit = &self.lifter.units[self.id];
        let key = (unit.rank.get(node).copied().unwrap_or(usize::MAX), node);
        if unit.heads.contains(&node) {
            self.lifter.arrive(self.id, node, &self.flow.state);
            self.draft.exits.push((self.when(), Some(node), self.flow.state.clone()));
        } else if self.done.contains(&node) {
            // The order came from a graph that lacked an edge, so this round is not the last.
            self.lifter.learnt = true;
        } else {
            if let Some(other) = self.waiting.remove(&key) {
                self.merge(&other);
            }
            self.waiting.insert(key, self.flow.clone());
        }
        Ok(())
    }

    pub(super) fn merge(&mut self, other: &Flow) {
        let shared =
            self.flow.condition.iter().zip(&other.condition).take_while(|(a, b)| a == b).count();
        let [here, there] =
            [&self.flow, other].map(|flow| Term::all(flow.condition[shared..].iter().copied()));
        let touched: BTreeSet<_> =
            self.flow.state.keys().chain(other.state.keys()).copied().collect();
        for location in touched {
            let value =
                here.select(self.get(location), self.lifter.value(self.id, &other.state, location));
            self.flow.state.insert(location, value);
        }
        self.flow.condition.truncate(shared);
        self.flow.condition.extend(Some(here.or(there)).filter(|&either| either != Term::TRUE));
    }

    fn leave(&mut self) -> Result<(), LiftError> {
        if let Some(surroundings) = self.lifter.surroundings.filter(|_| self.id == MAIN) {
            let outcome = surroundings.outcome(self, false);
            self.draft.outcomes.push(outcome);
        } else if self.id == MAIN {
            let holds = self.lifter.task.postcondition(self)?;
            let task = self.lifter.task;
            let result = task.keeps_result.then(|| task.result(self)).flatten();
            self.draft.outcomes.push(result.into_iter().chain([holds]).collect());
        } else if self.place.context != AT_ENTRY {
            return self.give_up("it returns from a recursion with another rounding mode");
        } else {
            self.lifter.note_return(self.id, &self.flow.state);
        }
        self.draft.exits.push((self.when(), None, self.flow.state.clone()));
        Ok(())
    }

    /// The stack pointer among the addresses of this procedure's cells, if a callee may build on it.
    fn stack_top(&mut self) -> Option<u64> {
        let pointer = self.get(Location::Register(self.lifter.stack_pointer));
        let stack = &self.lifter.task.layout.stack;
        let top = match self.id {
            MAIN => self.lifter.task.in_stack(pointer).filter(|top| stack.contains(top)),
            _ => self.lifter.in_frame(self.id, pointer).filter(|&top| top <= FRAME_TOP),
        };
        top.filter(|top| top.is_multiple_of(STACK_ALIGNMENT))
    }

    fn call(&mut self, from: usize, callee: ProcedureId, back: Node) -> Result<(), LiftError> {
        let returns_here = self.get(Location::Register(self.lifter.link)).as_u64() == Some(back.pc);
        let Some(top) = self.stack_top().filter(|_| returns_here) else {
            return self.give_up("it calls with an unusual stack pointer or link register");
        };
        if self.place.context != AT_ENTRY {
            return self.give_up("it recurses with another rounding mode");
        }
        for location in self.lifter.fixed.clone().into_iter().map(Location::Register) {
            let is_kept = self.get(location).equal(self.lifter.initial(callee, location));
            self.require(is_kept, "calls with gp and tp as they were at entry");
        }
        let (state, number) = (self.flow.state.clone(), self.draft.calls.len());
        let registers =
            self.lifter.task.model.scalar_slots().iter().map(|info| Location::Register(info.slot));
        for location in registers {
            let (input, value) = (self.lifter.initial(callee, location), self.get(location));
            self.lifter.take_example(input, value);
        }
        // The callee's frames overwrite whatever lies below the stack pointer.
        let stack = self.lifter.task.layout.stack.start;
        let frame = (self.id != MAIN).then_some(self.id);
        let below =
            self.lifter.cells.keys().filter(|cell| cell.frame == frame && cell.address < top);
        let overwritten = below
            .filter(|cell| frame.is_some() || cell.address >= stack)
            .map(|&cell| Location::Cell(cell));
        let changed: Vec<_> =
            self.lifter.units[callee].modified.iter().copied().chain(overwritten).collect();
        let mut results = State::new();
        for location in changed {
            let (name, old) = (self.lifter.location_name(location), self.get(location));
            let name =
                format!("{name}_{}@{location:?}@{}.{}.call", number + 1, self.id, self.draft.node);
            results.insert(location, self.lifter.transient_symbol(&name, old));
        }
        self.flow.state.extend(&results);
        self.draft.calls.push(DraftCall { when: self.when(), callee, state, results });
        self.go(from, back)
    }
}
