//! Moving paths forward, and asking the solver about them.

mod guess;
pub(crate) mod tick;
mod trap;

use crate::apply::{Plan, Transfer, transfer};
use crate::path::Epoch;
use crate::{End, Path, arbitrary};
use rustc_hash::FxHashMap;
use std::collections::hash_map::Entry;
use std::rc::Rc;
use std::sync::Arc;
use strata_base::Control;
use strata_isa::{Evaluation, Model, NoSummary, Progress, SailError, Summary};
use strata_machine::Use;
use strata_smt::{GaveUp, Solution, Solver};
use strata_term::{Op, Term, TermMap, TermSet, post_order};
use tick::{Decisions, Tick, within};

/// The most ways that one instruction may go, as through a jump table.
pub(crate) const MOST_SPLITS: u32 = 512;
/// An index may start a little outside its buffer, as in `a[i - 1]`.
const NEAR: u64 = 4096;

struct Instruction {
    summary: Arc<Summary>,
    plan: Plan,
    transfer: Transfer,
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
    model: Arc<Model>,
    code: FxHashMap<(Epoch, u64), Rc<Instruction>>,
    words: FxHashMap<(Epoch, u32), Rc<Instruction>>,
    unknowns: TermMap<Rc<[Term]>>,
}

impl Explorer {
    pub fn new(model: Arc<Model>, control: &Control) -> Self {
        Self {
            solver: Solver::new(control),
            is_concolic: false,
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
        self.solve_last(path, extra)
    }

    /// Asks only about the conditions that share an unknown with `extra`; the witness has the rest.
    pub(crate) fn solve_last(
        &mut self,
        path: &Path,
        extra: &[Term],
    ) -> Result<Option<Solution>, GaveUp> {
        let mut wanted: TermSet =
            extra.iter().flat_map(|&term| self.unknowns_of(term).to_vec()).collect();
        let mut waiting: Vec<_> =
            path.condition.iter().map(|&term| Some(self.unknowns_of(term))).collect();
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
        let related = path.condition.iter().zip(&waiting).filter(|(_, entry)| entry.is_none());
        let question: Vec<Term> = related.map(|(term, _)| term).chain(extra).copied().collect();
        if let Some(found) = guess::near(&path.witness, &question) {
            return Ok(Some(found));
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
        let Some(witness) = self.solve(path, &[condition])? else { return Ok(false) };
        path.witness = Arc::new(witness);
        if condition != Term::TRUE && !path.condition.contains(&condition) {
            path.condition.push(condition);
        }
        Ok(true)
    }

    /// Reads memory for a property. Where the address is misaligned or leaves the region that it
    /// seems to point into, the value is arbitrary.
    pub fn load(&mut self, path: &Path, address: Term, size: u32) -> Result<Term, String> {
        if let Some(address) = address.as_u64() {
            return path.memory.load(address, size).map_err(|error| error.to_string());
        }
        let guesses =
            [address.base_and_offset().1, path.witness.value(address)].map(|guess| guess as u64);
        let address = address.zero_extend(64);
        let inside = |guess: u64| match [guess, guess.wrapping_add(NEAR)]
            .map(|at| path.memory.unknown_at(at))
        {
            [Some(unknown), _] | [_, Some(unknown)] => {
                let room = unknown.start..=unknown.start + unknown.capacity - u64::from(size);
                Some(unknown.holds(address, size).and(within(address, &room)))
            }
            _ => path.memory.base().region_at(guess).and_then(|region| {
                Some(within(
                    address,
                    &(region.start..=region.start + region.size.checked_sub(size.into())?),
                ))
            }),
        };
        let aligned = address.and(Term::word(u64::from(size) - 1)).nonzero().not();
        let readable = guesses.into_iter().find_map(inside).unwrap_or(Term::FALSE).and(aligned);
        let mut narrowed = path.clone();
        if !self.assume(&mut narrowed, readable).map_err(|reason| reason.to_string())? {
            return Ok(arbitrary(8 * size));
        }
        let value = Tick::new(self, &narrowed, true).inspect(address, size)?;
        Ok(readable.select(value, arbitrary(8 * size)))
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
        if Some(path.pc()) == path.return_address {
            return ended(End::Returned);
        } else if path.splits > MOST_SPLITS {
            return ended(End::Unsupported(
                "an address or a target has too many values".to_owned(),
            ));
        }
        let mut decisions = Decisions::default();
        let mut stepped = Stepped::default();
        match self.instruction(path) {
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
        if let Some(known) = self.code.get(&(path.epoch, pc)) {
            return Ok(Some(known.clone()));
        }
        let half = |address| {
            path.memory.base().check(address, 2, Use::Execute).ok()?;
            path.memory.load(address, 2).ok()?.as_u64()
        };
        let (Some(low), high) = (half(pc), half(pc.wrapping_add(2))) else { return Ok(None) };
        let word = (high.unwrap_or(0) << 16 | low) as u32;
        let instruction = match self.words.entry((path.epoch, word)) {
            Entry::Occupied(known) => known.get().clone(),
            Entry::Vacant(place) => {
                let summary = self.model.summarise(&path.hart, word)?;
                let (plan, transfer) =
                    (Plan::new(&self.model, &summary), transfer(&self.model, &summary));
                place.insert(Rc::new(Instruction { summary, plan, transfer })).clone()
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
        let mut tick = Tick::new(self, path, true);
        let effect = instruction.plan.apply(&instruction.summary, path.pc(), &mut tick);
        let applies = tick.plain && tick.decide(effect.guard);
        let next_pc = if applies { tick.pin(effect.next_pc) } else { 0 };
        let changes = tick.finish(decisions)?;
        if !applies {
            return Ok(false);
        }
        if instruction.transfer == Transfer::Call {
            stepped.link = Some(path.pc().wrapping_add(instruction.summary.length.into()));
        }
        stepped.accesses = changes.commit(path);
        for &(counter, added) in &instruction.summary.counters {
            path.hart.set(counter, path.hart.get(counter).wrapping_add(added));
        }
        path.hart.set(path.pc_slot, next_pc);
        Ok(true)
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
        let next = match (outcome, tick.trap.take()) {
            (_, Some(trap)) => trap::handle(&model, &mut tick, trap),
            (Err(error), None) => {
                Err(End::Unsupported(tick.problem.take().unwrap_or_else(|| error.to_string())))
            }
            (Ok(()), None) => {
                hart.set(path.pc_slot, tick.pin(hart.term(path.pc_slot)));
                Ok(Path { hart, epoch: Epoch::fresh(), ..path.clone() })
            }
        };
        let changes = tick.finish(decisions)?;
        match next {
            Ok(next) => {
                *path = next;
                stepped.accesses = changes.commit(path);
            }
            Err(end) => stepped.end = Some(end),
        }
        Ok(())
    }
}
