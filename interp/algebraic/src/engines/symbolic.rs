//! Deciding by following every path. It proves only when no path is left.

use super::{Findings, empty_certificate, proof, sample, vacuous};
use crate::replay::{Replayed, replay};
use crate::task::Task;
use crate::task::scope::OnPath;
use crate::{Counterexample, Verdict};
use std::time::{Duration, Instant};
use strata_base::Control;
use strata_isa::abi;
use strata_smt::{GaveUp, Solution};
use strata_symbolic::{End, Explorer, Path, Progress, Search};
use strata_term::{Forall, Term, TermMap, post_order};

/// A question that is open at the end of a turn gets this much longer.
const GRACE: Duration = Duration::from_millis(400);
const UNFOLDINGS: [usize; 3] = [1, 8, 64];
const REPLAYED_INSTRUCTIONS: u64 = 200_000_000;

pub struct Symbolic<'a> {
    task: &'a Task,
    explorer: Explorer,
    search: Search,
    /// A path whose end has not been judged yet.
    pending: Option<(Path, End)>,
    /// The fewest instructions on a path that could be neither cleared nor blamed.
    first_gap: Option<u64>,
    is_exhausted: bool,
    has_returned: bool,
}

impl<'a> Symbolic<'a> {
    pub fn new(task: &'a Task, control: &Control) -> Self {
        let mut explorer = Explorer::new(task.model.clone(), control);
        explorer.solver.keep_refuted();
        Self {
            task,
            explorer,
            search: Search::new(task.start.clone()),
            pending: None,
            first_gap: None,
            is_exhausted: false,
            has_returned: false,
        }
    }

    pub fn run(&mut self, time: Duration, findings: &mut Findings) -> Option<Verdict> {
        if time.is_zero() || self.is_exhausted {
            return None;
        }
        let until = Instant::now() + time;
        self.explorer.solver.set_deadline(Some(until + GRACE.max(time)));
        match self.explore(until, findings) {
            Ok(verdict) => verdict,
            Err(GaveUp::Timeout | GaveUp::Cancelled) => None,
            Err(reason) => {
                findings.doubt(reason);
                self.is_exhausted = true;
                None
            }
        }
    }

    pub fn has_paths_left(&self) -> bool {
        !self.is_exhausted
    }

    fn explore(
        &mut self,
        until: Instant,
        findings: &mut Findings,
    ) -> Result<Option<Verdict>, GaveUp> {
        loop {
            if let Some((path, end)) = self.pending.clone() {
                if let Some(counterexample) = self.judge(&path, &end, findings)? {
                    return Ok(Some(Verdict::Unsafe(counterexample)));
                }
                self.pending = None;
            }
            if Instant::now() >= until {
                return Ok(None);
            }
            match self.search.next(&mut self.explorer, until)? {
                Progress::Ended(path, end) => self.pending = Some((path, end)),
                Progress::Paused | Progress::Arrived(_) => return Ok(None),
                Progress::Exhausted => break,
            }
        }
        self.is_exhausted = true;
        if self.first_gap.is_none() && !self.has_returned && !self.task.promises_nothing() {
            return Ok(Some(vacuous()));
        }
        let mut certificate = empty_certificate(self.task);
        for question in self.explorer.solver.refuted() {
            certificate.add(
                "no run takes this branch, or returns here without the postcondition",
                question,
            );
        }
        if certificate.is_empty() {
            certificate.add("the terms of every path simplify to the property", &[Term::FALSE]);
        }
        Ok(self.first_gap.is_none().then(|| {
            let mut proof = proof(self.task, "following every path", Vec::new(), Some(certificate));
            let vectors = self.task.model.vector_assumption();
            proof.assumptions.extend(vectors.filter(|_| self.explorer.has_met_vectors));
            Verdict::Safe(proof)
        }))
    }

    fn judge(
        &mut self,
        path: &Path,
        end: &End,
        findings: &mut Findings,
    ) -> Result<Option<Counterexample>, GaveUp> {
        let (task, place) = (self.task, self.task.describe(path.pc()));
        self.has_returned |= *end == End::Returned;
        let (broken, doubt) = match end {
            End::Exited(_) => return Ok(None),
            End::Trap(_) if task.wants_termination() && !self.may_be_artefact(path) => {
                return Ok(None);
            }
            End::Returned => match task.postcondition(&mut OnPath(&mut self.explorer, path)) {
                Ok(holds) => {
                    (self.spelt_out(path, holds)?.not(), "the postcondition can fail".to_owned())
                }
                Err(error) => {
                    self.explorer.solver.time_left()?;
                    (Term::TRUE, format!("the postcondition cannot be read ({})", error.message))
                }
            },
            End::Trap(_) if self.stack_pointer(path).is_some_and(|at| task.is_out_of_stack(at)) => {
                findings.doubt("a run needs more stack than this search has");
                self.note_gap(path);
                return Ok(None);
            }
            End::Trap(what) => (Term::TRUE, format!("{place} can trap ({what})")),
            End::Unsupported(what) => (Term::TRUE, format!("{place} cannot be followed ({what})")),
        };
        let mut question = vec![broken];
        let mut input = None;
        for depth in UNFOLDINGS {
            question =
                [vec![broken], task.definitions.lemmas(&[broken, task.requires], depth)].concat();
            input = self.explorer.solve(path, &question)?;
            if input.is_none() || question.len() == 1 {
                break;
            }
        }
        let Some(input) = input else { return Ok(None) };
        task.notice(path.condition.iter().chain(&question).copied());
        if let Some(found) = self.confirm(path, &question, input) {
            return Ok(Some(found));
        }
        self.explorer.solver.control().check()?;
        self.note_gap(path);
        let unconfirmed =
            ", but not in a replay; it may take a register or memory that nothing initialises";
        findings.doubt(if matches!(end, End::Unsupported(_)) {
            doubt
        } else {
            doubt + unconfirmed
        });
        Ok(None)
    }

    /// A path through a loop mostly fixes its length, and then a quantifier needs no index of its own.
    fn spelt_out(&mut self, path: &Path, holds: Term) -> Result<Term, GaveUp> {
        let counts = post_order([holds]).into_iter().filter_map(Forall::of).map(|own| own.count);
        let mut fixed = TermMap::default();
        for length in counts
            .flat_map(Term::leaves)
            .filter(|&leaf| !leaf.is_memory() && !Forall::is_variable(leaf))
        {
            let value = path.witness().evaluate(length);
            let is_fixed = self.explorer.solve(path, &[length.not_equal(value)])?.is_none();
            fixed.extend(is_fixed.then_some((length, value)));
        }
        Ok(match fixed.is_empty() {
            true => holds,
            false => {
                self.explorer.solver.spelt_out(holds.substitute(|part| fixed.get(&part).copied()))
            }
        })
    }

    fn note_gap(&mut self, path: &Path) {
        self.first_gap = Some(self.first_gap.map_or(path.steps, |first| first.min(path.steps)));
    }

    fn stack_pointer(&self, path: &Path) -> Option<u64> {
        self.task.in_stack(path.hart.term(self.task.model.slot(abi::name::SP)?))
    }

    /// Running out of stack, or into a missing library, does not show that the real run ends.
    fn may_be_artefact(&self, path: &Path) -> bool {
        let layout = &self.task.layout;
        self.stack_pointer(path)
            .is_none_or(|at| at < layout.stack.start || self.task.is_out_of_stack(at))
            || layout.outside_at(path.pc()).is_some() && path.stubs.at(path.pc()).is_none()
    }

    fn confirm(
        &mut self,
        path: &Path,
        question: &[Term],
        input: Solution,
    ) -> Option<Counterexample> {
        let (task, control) = (self.task, self.explorer.solver.control().clone());
        let fails = |input: &Solution| match replay(task, input, REPLAYED_INSTRUCTIONS, &control) {
            Replayed::Fails(found) => Some(found),
            _ => None,
        };
        let has_buffers = !task.buffers.is_empty();
        let smaller = [32, 1 << 10, 1 << 20]
            .into_iter()
            .filter(|_| has_buffers)
            .map(|bytes| task.buffers_within(bytes));
        let mut wishes = smaller.chain(
            [sample::within(task, 16)].into_iter().filter(|_| sample::magnitude(task, &input) > 16),
        );
        let nicer = wishes
            .find_map(|wish| self.explorer.solve(path, &[question, &[wish]].concat()).ok()?);
        nicer.as_ref().and_then(fails).or_else(|| fails(&input))
    }

    pub fn established(&self) -> Option<String> {
        let gaps =
            self.first_gap.into_iter().chain(self.pending.as_ref().map(|pending| pending.0.steps));
        let bound = gaps.map(|steps| steps.saturating_sub(1)).fold(self.search.bound(), u64::min);
        let is_worth_saying = (1..u64::MAX).contains(&bound) && !self.task.wants_termination();
        is_worth_saying.then(|| format!("no run of up to {bound} instructions breaks the property"))
    }
}
