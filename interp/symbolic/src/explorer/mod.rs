//! Moving paths forward, and asking the solver about them.

mod guess;
pub(crate) mod tick;
mod trap;
mod vectors;

pub use vectors::with_agnostic;

use crate::apply::{Plan, allows_misaligned, is_atomic};
use crate::path::{Epoch, UNKNOWN_DEPTH};
use crate::{
    End, Path, Shifts, Step, Unfollowable, Unknown, Unreadable, arbitrary, is_shift_symbol,
};
use rustc_hash::FxHashMap;
use std::collections::hash_map::Entry;
use std::rc::Rc;
use std::sync::Arc;
use strata_base::Control;
use strata_isa::abi::{flow, name};
use strata_isa::{Evaluation, Model, NoSummary, Progress, SailError, Slot, Summary};
use strata_machine::Use;
use strata_smt::{Answer, GaveUp, Solution, Solver};
use strata_term::{Op, Term, TermMap, TermSet, post_order};
use tick::{Decisions, Tick, is_aligned, within};

/// The most ways that one instruction may go, as through a jump table.
pub(crate) const MOST_SPLITS: u32 = 512;
/// An index may start a little outside its buffer, as in `a[i - 1]`.
const NEAR: u64 = 4096;

struct Instruction {
    summary: Arc<Summary>,
    plan: Plan,
    is_call: bool,
    /// `None` unless it uses a vector register.
    agnostic: Option<Vec<(Slot, Term)>>,
}

/// What one instruction did to a path.
#[derive(Default)]
pub struct Stepped {
    /// If set, the path still stands before the instruction.
    pub end: Option<End>,
    /// The paths on which the instruction does something else. They stand before it.
    pub others: Vec<Path>,
    /// Where it returns to, if it was a call.
    pub(crate) link: Option<u64>,
    /// The address, size and use of each access, as the witness has them.
    pub(crate) accesses: Vec<(u64, u32, Use)>,
}

pub struct Explorer {
    pub solver: Solver,
    /// Follows the witness alone. Every symbolic decision joins the condition, and nothing forks.
    pub is_concolic: bool,
    pub shifts: Shifts,
    /// Whether any path has run a vector instruction, or looked at the vector CSRs.
    pub has_met_vectors: bool,
    model: Arc<Model>,
    allows_misaligned: bool,
    code: FxHashMap<(Epoch, u64), Rc<Instruction>>,
    words: FxHashMap<(Epoch, u32), Rc<Instruction>>,
    unknowns: TermMap<Rc<[Term]>>,
}

impl Explorer {
    pub fn new(model: Arc<Model>, control: &Control) -> Self {
        Self {
            solver: Solver::new(control),
            is_concolic: false,
            shifts: Shifts::default(),
            has_met_vectors: false,
            allows_misaligned: allows_misaligned(&model),
            model,
            code: FxHashMap::default(),
            words: FxHashMap::default(),
            unknowns: TermMap::default(),
        }
    }

    pub fn model(&self) -> &Arc<Model> {
        &self.model
    }

    /// An input that takes the path and meets `extra`.
    pub fn solve(&mut self, path: &Path, extra: &[Term]) -> Result<Option<Solution>, GaveUp> {
        if path.witness.holds(Term::all(extra.iter().copied())) {
            return Ok(Some(Solution::clone(&path.witness)));
        }
        let extra: Vec<Term> = extra.iter().map(|&term| self.shifts.cancel(term)).collect();
        self.solve_last(path, &extra)
    }

    /// Asks only about the conditions that share an unknown with `extra`; the witness has the rest.
    pub(crate) fn solve_last(
        &mut self,
        path: &Path,
        extra: &[Term],
    ) -> Result<Option<Solution>, GaveUp> {
        let mut wanted: TermSet =
            extra.iter().flat_map(|&term| self.unknowns_of(term).to_vec()).collect();
        let mut known = path.condition.clone();
        let mut waiting: Vec<_> = known.iter().map(|&term| Some(self.unknowns_of(term))).collect();
        let mentioned =
            waiting.iter().flatten().flat_map(|unknowns| unknowns.iter()).chain(&wanted);
        let shifts: TermSet = mentioned.copied().filter(|&leaf| is_shift_symbol(leaf)).collect();
        if !shifts.is_empty() {
            known.insert(0, path.memory.placement(&shifts));
            waiting.insert(0, Some(self.unknowns_of(known[0])));
        }
        let mut grew = true;
        while std::mem::take(&mut grew) {
            for entry in waiting.iter_mut().rev() {
                if let Some(unknowns) =
                    entry.take_if(|unknowns| unknowns.iter().any(|u| wanted.contains(u)))
                {
                    unknowns.iter().for_each(|&unknown| grew |= wanted.insert(unknown));
                }
            }
        }
        let related = known.iter().zip(&waiting).filter(|(_, entry)| entry.is_none());
        let question: Vec<Term> = related.map(|(term, _)| term).chain(extra).copied().collect();
        if let Some(found) = guess::near(&path.witness, &question) {
            return Ok(Some(found));
        }
        // Paths that differ in their data ask the same about lengths, so this answer is mostly known.
        let is_about_data =
            |term: &Term| self.unknowns_of(*term).iter().any(|leaf| leaf.is_memory());
        let (data, lengths): (Vec<Term>, Vec<Term>) =
            question.iter().copied().partition(is_about_data);
        if !data.is_empty()
            && lengths.ends_with(extra)
            && matches!(self.solver.check_quickly(&lengths), Answer::Unsat)
        {
            return Ok(None);
        }
        Ok(self.solver.solve(&question)?.map(|part| {
            let mut whole = Solution::clone(&path.witness);
            whole.update(&part);
            whole
        }))
    }

    fn unknowns_of(&mut self, term: Term) -> Rc<[Term]> {
        let unknown = |part: Term| match part.op() {
            Op::Symbol(_) => Some(part),
            Op::Apply(function) => Some(Term::symbol(function, 1)),
            _ => None,
        };
        self.unknowns
            .entry(term)
            .or_insert_with(|| post_order([term]).into_iter().filter_map(unknown).collect())
            .clone()
    }

    /// Narrows the path. If no input is left, gives `false` and leaves the path as it was.
    pub fn assume(&mut self, path: &mut Path, condition: Term) -> Result<bool, GaveUp> {
        let condition = self.shifts.cancel(condition);
        let Some(witness) = self.solve(path, &[condition])? else { return Ok(false) };
        path.witness = Arc::new(witness);
        if condition != Term::TRUE && !path.condition.contains(&condition) {
            path.condition.push(condition);
        }
        Ok(true)
    }

    /// Reads memory for a property. Where the address is misaligned or leaves the region that it
    /// seems to point into, the value is arbitrary.
    pub fn load(&mut self, path: &Path, address: Term, size: u32) -> Result<Term, Unreadable> {
        let address = address.zero_extend(64);
        let moved = self.source_of(path, address);
        let home = moved.map_or(address, |area| self.shifts.cancel(area.home(address)));
        if let Some(home) = home.as_u64() {
            let is_there =
                path.memory.unknown_at(home).filter(|area| !area.shift.is_zero()) == moved;
            let value = is_there.then(|| path.memory.load(home, size));
            return Ok(value.unwrap_or_else(|| Ok(arbitrary(8 * size)))?);
        }
        let inside_area = |area: &Unknown| {
            let (home, room) =
                (area.home(address), area.start..=area.start + area.capacity - u64::from(size));
            area.holds(home, size).and(within(home, &room)).and(is_aligned(home, size))
        };
        let seen = path.witness.value(address) as u64;
        let inside = |guess: u64| match [guess, guess.wrapping_add(NEAR)]
            .map(|at| tick::area_seen_at(path, at))
        {
            [Some(area), _] | [_, Some(area)] => Some(inside_area(area)),
            _ => path.memory.base().region_at(guess).and_then(|region| {
                let room = region.start..=region.start + region.size.checked_sub(size.into())?;
                Some(within(address, &room).and(is_aligned(address, size)))
            }),
        };
        let guesses = [address.truncate(self.model.xlen()).base_and_offset().1 as u64, seen];
        let readable = moved.map(inside_area).or_else(|| guesses.into_iter().find_map(inside));
        let readable = self.shifts.cancel(readable.unwrap_or(Term::FALSE));
        let mut narrowed = path.clone();
        if !self.assume(&mut narrowed, readable)? {
            return Ok(arbitrary(8 * size));
        }
        let value = Tick::new(self, &narrowed, true).inspect(address, size)?;
        Ok(readable.select(value, arbitrary(8 * size)))
    }

    /// The area whose shift the address was made with.
    fn source_of<'a>(&mut self, path: &'a Path, address: Term) -> Option<&'a Unknown> {
        let shift = self.shifts.split(address.truncate(self.model.xlen())).shift?;
        path.memory.unknown().iter().find(|area| area.shift == shift)
    }

    /// Every way that the next instruction can go.
    pub fn step(&mut self, path: Path) -> Result<Vec<(Path, Option<End>)>, GaveUp> {
        let (mut waiting, mut done) = (vec![path], Vec::new());
        while let Some(mut path) = waiting.pop() {
            let stepped = self.advance(&mut path)?;
            waiting.extend(stepped.others);
            done.push((path, stepped.end));
        }
        Ok(done)
    }

    /// Runs one instruction the way that the witness goes. An error leaves the path as it was.
    pub fn advance(&mut self, path: &mut Path) -> Result<Stepped, GaveUp> {
        let ended = |end| Ok(Stepped { end: Some(end), ..Stepped::default() });
        let stack_pointer =
            || self.model.slot(name::SP).map_or(Term::word(0), |slot| path.hart.term(slot));
        let Some(has_returned) = path.is_return(path.pc(), stack_pointer) else {
            return ended(End::Unsupported(UNKNOWN_DEPTH.to_owned()));
        };
        if has_returned {
            return ended(End::Returned);
        } else if path.splits > MOST_SPLITS {
            return ended(End::Unsupported(
                "an address or a target has too many values".to_owned(),
            ));
        }
        let mut decisions = Decisions::default();
        let mut stepped = Stepped::default();
        let instruction = self.instruction(path);
        if matches!(&instruction, Ok(Some(instruction)) if instruction.agnostic.is_some()) {
            if !self.model.marks_agnostic() {
                return ended(End::Unsupported(Unfollowable::Unmarked.to_string()));
            }
            path.name_vectors(&self.model);
        }
        match instruction {
            _ if path.stubs.at(path.pc()).is_some() => {
                stepped.end = self.stubbed(path, &mut decisions)?;
            }
            Err(NoSummary::UsesCounter) if path.system.is_none() => {
                return ended(End::Unsupported("it reads a counter or the time".to_owned()));
            }
            Ok(Some(instruction))
                if self.summarised(path, &instruction, &mut decisions, &mut stepped)? => {}
            _ => self.evaluated(path, &mut decisions, &mut stepped)?,
        }
        path.condition.append(&mut decisions.taken);
        stepped.others = decisions.others;
        path.steps += u64::from(stepped.end.is_none());
        path.splits = 0;
        Ok(stepped)
    }

    /// `None` if the instruction's bytes are not simply there.
    fn instruction(&mut self, path: &Path) -> Result<Option<Rc<Instruction>>, NoSummary> {
        let pc = path.pc();
        if path.is_paged {
            return Ok(None);
        } else if let Some(known) = self.code.get(&(path.epoch, pc)) {
            return Ok(Some(known.clone()));
        }
        let half = |address| {
            path.memory.base().check(address, 2, Use::Execute).ok()?;
            path.memory.load(address, 2).ok()?.as_u64()
        };
        let (Some(low), high) = (half(pc), half(pc.wrapping_add(2))) else { return Ok(None) };
        let word = (high.unwrap_or(0) << 16 | low) as u32;
        self.has_met_vectors |= self.model.concerns_vectors(word);
        let instruction = match self.words.entry((path.epoch, word)) {
            Entry::Occupied(known) => known.get().clone(),
            Entry::Vacant(place) => {
                let summary = self.model.summarise(&path.hart, word)?;
                let (plan, is_call) =
                    (Plan::new(&self.model, &summary), flow(&self.model, &summary).is_call());
                let agnostic = summary.uses_vectors(&self.model);
                let agnostic =
                    agnostic.then(|| self.model.agnostic_bits(&path.hart, word)).transpose()?;
                place.insert(Rc::new(Instruction { summary, plan, is_call, agnostic })).clone()
            }
        };
        if instruction.summary.length > 2 && high.is_none() {
            return Ok(None);
        }
        if [pc, pc.wrapping_add(2)]
            .iter()
            .all(|&at| path.memory.base().check(at, 2, Use::Write).is_err())
        {
            self.code.insert((path.epoch, pc), instruction.clone());
        }
        Ok(Some(instruction))
    }

    /// Gives `false`, having changed nothing but the decisions, if the summary does not apply.
    fn summarised(
        &mut self,
        path: &mut Path,
        instruction: &Instruction,
        decisions: &mut Decisions,
        stepped: &mut Stepped,
    ) -> Result<bool, GaveUp> {
        let needs_alignment = !self.allows_misaligned || is_atomic(&instruction.summary);
        let mut tick = Tick::new(self, path, true);
        tick.needs_alignment = needs_alignment;
        let effect = instruction.plan.apply(&instruction.summary, path.pc(), &mut tick);
        let applies = tick.plain && tick.decide(effect.guard);
        let next_pc = if applies { tick.pin(effect.next_pc) } else { 0 };
        let changes = tick.finish(decisions)?;
        if !applies {
            return Ok(false);
        }
        if instruction.is_call {
            stepped.link = Some(path.pc().wrapping_add(instruction.summary.length.into()));
        }
        let agnostic = instruction.agnostic.iter().flatten();
        let agnostic = agnostic.map(|&(slot, bits)| (slot, path.hart.evaluate(bits))).collect();
        stepped.accesses = changes.commit(path);
        vectors::forget_bits(&mut path.hart, agnostic);
        for &(counter, added) in &instruction.summary.counters {
            path.hart.set(counter, path.hart.get(counter).wrapping_add(added));
        }
        path.hart.set(path.pc_slot, next_pc);
        Ok(true)
    }

    /// Runs a step of the stub at the path's pc, and gives the path's end if that is one.
    fn stubbed(
        &mut self,
        path: &mut Path,
        decisions: &mut Decisions,
    ) -> Result<Option<End>, GaveUp> {
        let (model, stubs) = (self.model.clone(), path.stubs.clone());
        let mut tick = Tick::new(self, path, true);
        let next = match stubs.step(&model, path.pc(), &mut tick) {
            Some(Step::Goes(next_pc)) if tick.plain => Ok(tick.pin(next_pc)),
            Some(Step::Fails(what)) => Err(End::Trap(what)),
            Some(Step::Exits) => Err(End::Exited(Term::zero(32))),
            Some(Step::Unsupported(what)) => Err(End::Unsupported(what)),
            _ => Err(tick.problem.take().map_or_else(
                || End::Trap("it is given too little memory".to_owned()),
                End::Unsupported,
            )),
        };
        let changes = tick.finish(decisions)?;
        Ok(next
            .map(|next_pc| {
                changes.commit(path);
                path.forget_vectors(&model);
                path.hart.set(path.pc_slot, next_pc);
            })
            .err())
    }

    fn evaluated(
        &mut self,
        path: &mut Path,
        decisions: &mut Decisions,
        stepped: &mut Stepped,
    ) -> Result<(), GaveUp> {
        let model = self.model.clone();
        let mut hart = path.hart.clone();
        let mut tick = Tick::new(self, path, true);
        tick.decisions = std::mem::take(decisions);
        let outcome = Evaluation::new(&model).and_then(|mut evaluation| {
            while let Progress::Branch(condition) = evaluation.finish(&mut hart, &mut tick)? {
                evaluation.assume(if tick.decide(condition) { condition } else { condition.not() });
            }
            Ok::<(), SailError>(())
        });
        // With page tables comes a kernel, for which traps are a matter of course.
        let trap = tick.trap.take().filter(|_| !path.is_paged);
        let next = match (outcome, trap) {
            (_, Some(trap)) => trap::handle(&model, &mut tick, trap),
            (Err(error), None) => {
                Err(End::Unsupported(tick.problem.take().unwrap_or_else(|| error.to_string())))
            }
            (Ok(()), None)
                if tick.used_vectors && (path.has_stale_vectors || !model.marks_agnostic()) =>
            {
                Err(End::Unsupported(Unfollowable::Unmarked.to_string()))
            }
            (Ok(()), None) => {
                vectors::settle(&model, &mut hart, &mut tick);
                hart.set(path.pc_slot, tick.pin(hart.term(path.pc_slot)));
                Ok(Path { hart, epoch: Epoch::fresh(), ..path.clone() })
            }
        };
        let changes = tick.finish(decisions)?;
        match next {
            Ok(next) => {
                *path = next;
                stepped.accesses = changes.commit(path);
                path.note_paging(&model);
            }
            Err(end) => stepped.end = Some(end),
        }
        Ok(())
    }
}
