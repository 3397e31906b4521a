//! Deciding by types: a proof if they can be inferred, and otherwise inputs worth trying.

use super::{Findings, LARGEST_TRIED, empty_certificate, proof, small_solutions, trial, vacuous};
use crate::engines::TURN;
use crate::horn::{Clauses, Types, Violation};
use crate::infer::rank::{Unranked, rank};
use crate::infer::{Effort, Inference, gaps, minimise, strengthen};
use crate::lift::{LiftError, lift};
use crate::listing::Typing;
use crate::ml::{Block, Ml};
use crate::obligation::Gap;
use crate::replay::{Replayed, replay};
use crate::sample::{self, Samples};
use crate::task::Task;
use crate::{Counterexample, Failure, Request, Verdict, advice};
use std::collections::BTreeMap;
use std::ops::Range;
use std::time::{Duration, Instant};
use strata_base::Control;
use strata_smt::{Answer, GaveUp, Solution, Solver};
use strata_term::Term;

/// How many turns one effort may take. A guess that takes more than one to check is dropped.
const TURNS_PER_EFFORT: u32 = 3;
const MOST_RELIFTS: usize = 12;
const MOST_TRIALS: usize = 12;
const MOST_DIVERGENCE_TRIALS: usize = 8;
const DIVERGING_INSTRUCTIONS: u64 = 1_000_000;

pub struct Algebraic<'a> {
    task: &'a Task,
    control: Control,
    solver: Solver,
    typical: Solution,
    shared: Vec<Range<u64>>,
    pub ml: Ml,
    samples: Samples,
    /// The best types so far. They hold, even if they do not prove the property.
    pub typing: Typing,
    /// How long to spend on making a proof small.
    pub polish: Duration,
    turn: Duration,
    /// The efforts that have failed with time to spare, and so would fail again.
    spent: Vec<Effort>,
    /// Those that ran out of time, as far as they got.
    unfinished: BTreeMap<Effort, Inference>,
    tried: Vec<(Vec<strata_program::Argument>, Vec<u128>)>,
}

/// What one attempt leaves to do.
#[expect(clippy::large_enum_variant, reason = "one is made for each effort, and none is kept")]
enum Outcome {
    Decided(Verdict),
    /// Computed accesses may reach these cells, so they belong in their array.
    Share(Range<u64>),
    Open(String),
    /// This effort has nothing to add.
    Futile,
}

impl<'a> Algebraic<'a> {
    pub fn new(
        task: &'a Task,
        request: &Request,
        control: &Control,
        findings: &mut Findings,
    ) -> Option<Self> {
        let mut solver = Solver::new(control);
        solver.set_query_limit(TURN);
        let (typical, mut shared) = (sample::typical(task, &mut solver), Vec::new());
        let (ml, samples) = compile(task, &typical, &mut shared, control)
            .map_err(|reason| findings.doubt(reason))
            .ok()?;
        let polish = Duration::from_millis(if !request.wants_short_types {
            0
        } else if request.wants_certificate {
            8000
        } else {
            500
        });
        Some(Self {
            task,
            control: control.clone(),
            solver,
            typical,
            shared,
            ml,
            samples,
            typing: Typing::default(),
            polish,
            turn: TURN,
            spent: Vec::new(),
            unfinished: BTreeMap::new(),
            tried: Vec::new(),
        })
    }

    /// Whether longer turns might bring a verdict.
    pub fn was_hurried(&self) -> bool {
        !self.ml.is_loop_free() && Effort::ALL.iter().any(|effort| !self.spent.contains(effort))
            || self.spent.is_empty()
    }

    pub fn run(
        &mut self,
        effort: Effort,
        turn: Duration,
        findings: &mut Findings,
    ) -> Option<Verdict> {
        // What the plainest effort has no time for, a richer one has less.
        let waits = self.ml.is_loop_free() || self.typing.types.is_empty();
        // Equalities alone are only a short cut for a slow plain effort, and bound no metric.
        let is_slow = self.unfinished.contains_key(&Effort::Plain);
        let is_covered = match effort {
            Effort::States | Effort::Ranges => {
                self.ml.is_loop_free() || self.task.wants_termination()
            }
            Effort::Equalities => !is_slow || self.task.wants_termination(),
            _ => false,
        };
        if self.spent.contains(&effort) || is_covered || waits && effort > Effort::Plain {
            return None;
        }
        self.turn = turn;
        let timeouts = self.solver.timeouts();
        loop {
            let suspects = std::mem::take(&mut self.samples.suspects);
            if let Some(found) = self.try_inputs(suspects) {
                return Some(Verdict::Unsafe(found));
            }
            self.solver.set_deadline(Some(Instant::now() + turn * TURNS_PER_EFFORT));
            let ml = self.ml.clone();
            match self.attempt(&ml, effort, findings) {
                Ok(Outcome::Decided(verdict)) => return Some(verdict),
                Ok(Outcome::Share(bytes)) => {
                    self.shared.push(bytes);
                    self.typing = Typing::default();
                    self.spent.clear();
                    self.unfinished.clear();
                    (self.ml, self.samples) =
                        compile(self.task, &self.typical, &mut self.shared, &self.control).ok()?;
                    continue;
                }
                Ok(Outcome::Open(reason)) => findings.doubt(reason),
                Err(GaveUp::Timeout) if findings.advice.is_none() => {
                    let site = self.unfinished.get(&effort).map(|inference| inference.site);
                    findings.advice = advice::after_timeout(self.task, &ml, site);
                }
                Ok(Outcome::Futile) | Err(GaveUp::Timeout | GaveUp::Cancelled) => {}
                Err(reason) => findings.doubt(reason),
            }
            if self.solver.timeouts() == timeouts && self.solver.time_left().is_ok() {
                self.spent.push(effort);
            }
            findings.established = self
                .typing
                .lines(&self.ml)
                .into_iter()
                .filter(|line| line.contains('{') && line.len() < 400)
                .take(4)
                .collect();
            return None;
        }
    }

    fn attempt(
        &mut self,
        ml: &Ml,
        effort: Effort,
        findings: &mut Findings,
    ) -> Result<Outcome, GaveUp> {
        let clauses = Clauses::new(self.task, ml, self.task.requires);
        self.solver.set_query_limit(self.turn);
        let mut violations = clauses.faults();
        violations.extend(clauses.returns("returns only with the postcondition", Term::not));
        let Some(mut types) = self.infer(&clauses, &violations, effort)? else {
            return Ok(Outcome::Futile);
        };
        if effort == Effort::Ranges {
            strengthen(&clauses, &self.samples, &mut types, &mut self.solver)?;
        }
        self.solver.set_query_limit(4 * self.turn);
        let open = gaps(&clauses, &types, &violations, &mut self.solver);
        if effort < Effort::Plain && !open.is_empty() {
            return Ok(Outcome::Futile);
        }
        self.typing = Typing { types: types.clone(), ..Typing::default() };
        findings.notes = self.review_hints(&clauses, &types);
        if !open.is_empty() {
            findings.advice = advice::for_gap(self.task, ml, &open[0]);
            return Ok(self.learn_from(&clauses, &open));
        }
        if !self.task.promises_nothing() && self.never_returns(&clauses, &types) {
            return Ok(Outcome::Decided(vacuous()));
        }
        if self.task.wants_termination() {
            match rank(&clauses, &types, &self.samples, &mut self.solver)? {
                Ok(ranking) => {
                    violations.extend(ranking.violations);
                    self.typing.metrics = ranking.metrics;
                }
                Err(unranked) => {
                    findings.advice =
                        Some(advice::for_cycle(self.task, &ml.blocks[unranked.block]));
                    return Ok(self.refute_termination(ml, unranked, effort));
                }
            }
        }
        let mut certificate = empty_certificate(self.task);
        self.typing.types = self.polished(&clauses, types, &violations);
        clauses.certify(&self.typing.types, &violations, &mut certificate);
        let method = if self.task.wants_termination() {
            "refinement types and ranking functions"
        } else {
            "refinement types"
        };
        Ok(Outcome::Decided(Verdict::Safe(proof(
            self.task,
            method,
            self.typing.lines(ml),
            Some(certificate),
        ))))
    }

    fn never_returns(&mut self, clauses: &Clauses, types: &Types) -> bool {
        let is_ruled_out = |exit: &Violation| {
            matches!(
                self.solver.check(&clauses.question(types, exit.at, Term::TRUE)),
                Answer::Unsat
            )
        };
        !self.samples.has_returned && clauses.returns("", |_| Term::TRUE).iter().all(is_ruled_out)
    }

    /// The plainest types are wanted even if they prove too little: they say what does hold.
    fn infer(
        &mut self,
        clauses: &Clauses,
        violations: &[Violation],
        effort: Effort,
    ) -> Result<Option<Types>, GaveUp> {
        let resumed = self.unfinished.remove(&effort);
        let Some(mut inference) =
            resumed.or_else(|| Inference::new(clauses, &self.samples, effort))
        else {
            return Ok(None);
        };
        let is_needed = |violation: &&Violation| {
            !matches!(effort, Effort::Ranges | Effort::Plain) && violation.stray.is_none()
        };
        let needs: Vec<_> = violations.iter().filter(is_needed).cloned().collect();
        let types = inference.run(clauses, &needs, &mut self.solver);
        self.unfinished.extend(types.is_err().then_some((effort, inference)));
        types
    }

    fn polished(&mut self, clauses: &Clauses, mut types: Types, violations: &[Violation]) -> Types {
        self.solver.set_deadline(Some(Instant::now() + self.polish));
        self.solver.set_query_limit(self.polish / 8);
        minimise(clauses, &mut types, violations, &mut self.solver);
        types
    }

    fn learn_from(&mut self, clauses: &Clauses, gaps: &[Gap<&Violation>]) -> Outcome {
        self.solver.set_query_limit(self.turn / 4);
        let mut suspects = Vec::new();
        for Gap { question, state, .. } in gaps {
            let Ok(state) = state else { continue };
            suspects.extend(small_solutions(self.task, question, &mut self.solver));
            suspects.extend(Some(state.clone()).filter(|state| {
                clauses.ml.is_loop_free() || sample::magnitude(self.task, state) <= LARGEST_TRIED
            }));
        }
        let long_runs = self
            .samples
            .unfinished
            .iter()
            .filter(|input| sample::magnitude(self.task, input) <= LARGEST_TRIED);
        suspects.extend(long_runs.rev().take(MOST_TRIALS).cloned());
        if let Some(found) = self.try_inputs(suspects) {
            return Outcome::Decided(Verdict::Unsafe(found));
        }
        let strayed = gaps.iter().find_map(|gap| {
            let address = gap.state.as_ref().ok()?.value(gap.about.stray?.0) as u64;
            let arena = clauses.ml.arenas.iter().find(|arena| arena.bytes.contains(&address))?;
            // Sharing the whole stack would put every loop counter out of sight.
            let bytes = if self.task.layout.stack.contains(&address) {
                address..address + 1
            } else {
                arena.bytes.clone()
            };
            (self.shared.len() < MOST_RELIFTS && !self.shared.contains(&bytes)).then_some(bytes)
        });
        let are_all_strays = gaps.iter().all(|gap| gap.about.stray.is_some());
        match strayed.filter(|_| are_all_strays) {
            Some(bytes) => Outcome::Share(bytes),
            None => Outcome::Open(format!(
                "the inferred types do not show that {}",
                gaps[0].about.shows
            )),
        }
    }

    fn try_inputs(&mut self, inputs: Vec<Solution>) -> Option<Counterexample> {
        inputs.iter().filter(|_| !self.task.wants_termination()).take(3 * MOST_TRIALS).find_map(
            |input| {
                self.tried
                    .push(self.task.fingerprint(input).filter(|new| !self.tried.contains(new))?);
                trial(self.task, input, &self.control)
            },
        )
    }

    fn refute_termination(&mut self, ml: &Ml, unranked: Unranked, effort: Effort) -> Outcome {
        let (task, unfinished) = (self.task, &self.samples.unfinished);
        let mut inputs: Vec<Solution> =
            itertools::interleave(unfinished.iter().take(3), unfinished.iter().rev().take(3))
                .cloned()
                .collect();
        inputs.extend(unranked.states.into_iter().rev().take(4));
        let mut seen = Vec::new();
        inputs.retain(|input| {
            task.fingerprint(input).is_some_and(|arguments| {
                !seen.contains(&arguments) && {
                    seen.push(arguments);
                    true
                }
            })
        });
        let found = inputs
            .iter()
            .take(MOST_DIVERGENCE_TRIALS)
            .find_map(|input| self.diverges(ml, input, effort));
        match found {
            Some(found) => Outcome::Decided(Verdict::Unsafe(found)),
            None => Outcome::Open(format!(
                "no ranking function was found for {}",
                ml.blocks[unranked.block].name
            )),
        }
    }

    /// Proves that on this input no run returns or traps.
    fn diverges(&mut self, ml: &Ml, input: &Solution, effort: Effort) -> Option<Counterexample> {
        let task = self.task;
        let samples = sample::observe(task, ml, std::slice::from_ref(input));
        samples.unfinished.first()?;
        let mut fixed: Vec<Term> = task.scalars().map(|scalar| scalar.value).collect();
        for area in task.buffers.iter().map(|buffer| &buffer.area) {
            let bytes = 0..input.value(area.size).min(256) as u64;
            fixed.extend(bytes.map(|at| area.contents.read_byte(Term::word(at))));
        }
        let is_input = Term::all(fixed.into_iter().map(|term| term.equal(input.evaluate(term))));
        let clauses = Clauses::new(task, ml, is_input);
        let violations =
            [clauses.returns("never returns", |_| Term::TRUE), clauses.faults()].concat();
        let mut inference = Inference::new(&clauses, &samples, effort)?;
        let types = inference.run(&clauses, &violations, &mut self.solver).ok()??;
        gaps(&clauses, &types, &violations, &mut self.solver).is_empty().then_some(())?;
        let Replayed::Unfinished(found) =
            replay(task, input, DIVERGING_INSTRUCTIONS, &self.control)
        else {
            return None;
        };
        let typing =
            Typing { types: self.polished(&clauses, types, &violations), ..Typing::default() };
        let mut certificate = strata_smt::Certificate::new(&format!(
            "{} never returns when {is_input}",
            task.function.name
        ));
        clauses.certify(&typing.types, &violations, &mut certificate);
        let failure = Failure::Diverges { states: typing.lines(ml), certificate };
        Some(Counterexample { failure, ..found })
    }

    /// A note for each hint that is claimed to hold and was not shown to, anywhere.
    fn review_hints(&mut self, clauses: &Clauses, types: &Types) -> Vec<String> {
        let ml = clauses.ml;
        let sites = ml
            .blocks
            .iter()
            .map(|block| &block.hints)
            .chain(ml.procedures.iter().map(|procedure| &procedure.hints));
        let placed: Vec<_> = sites
            .enumerate()
            .flat_map(|(site, hints)| hints.iter().map(move |hint| (site, hint)))
            .collect();
        let functions: Vec<_> = ml
            .blocks
            .iter()
            .filter_map(|block| self.task.program.function_at(block.address))
            .collect();
        let is_compiled = |address| {
            address == self.task.layout.entry
                || functions.iter().any(|function| function.address == address)
        };
        let claims = self.task.hints.hints.iter().filter(|hint| {
            hint.kind != crate::hints::HintKind::Qualifier && is_compiled(hint.function)
        });
        let mut follows = |site: usize, term: Term| {
            let known = [clauses.requires, Term::all(types[site].iter().copied()), term.not()];
            matches!(self.solver.check(&known), Answer::Unsat)
        };
        let note = |hint: &crate::hints::Hint| {
            let mut uses = placed
                .iter()
                .filter(|(_, placed)| placed.claim.as_ref() == Some(&hint.text))
                .peekable();
            let problem = match uses.peek().is_some() {
                false => "its names mean nothing at any loop or call",
                true if uses.any(|(site, placed)| {
                    placed.term.width() > 1 || follows(*site, placed.term)
                }) =>
                {
                    return None;
                }
                true => "it could not be proved, and is not used",
            };
            Some(format!("{}: {problem}", hint.text))
        };
        claims.filter_map(note).collect()
    }
}

/// Lifts and runs the program, until no run finds a computed access that reaches a cell.
pub(super) fn compile(
    task: &Task,
    typical: &Solution,
    shared: &mut Vec<Range<u64>>,
    control: &Control,
) -> Result<(Ml, Samples), LiftError> {
    loop {
        let ml = lift(task, typical, shared, control)?;
        task.adopt_inputs(ml.blocks.iter().flat_map(Block::terms));
        let landmarks = sample::landmarks_of(task, &ml);
        let samples = sample::observe(task, &ml, &sample::inputs(task, typical, &landmarks));
        let known = shared.len();
        for bytes in &samples.shared {
            if !shared.contains(bytes) {
                shared.push(bytes.clone());
            }
        }
        if shared.len() == known || shared.len() > 16 * MOST_RELIFTS {
            return Ok((ml, samples));
        }
    }
}
