//! Inferring refinement types by guessing and checking.
//!
//! The guess for a site is everything in its vocabulary that all the states seen there satisfy.
//! When a flow can break a guess, the state that it leads to counts as seen, and the guess weakens.
//! What is left when no flow breaks any is inductive, however it was arrived at.

pub mod affine;
mod counters;
mod guess;
mod ranges;
pub mod rank;
mod sight;
mod states;
mod vocabulary;

pub use ranges::strengthen;
pub use vocabulary::Effort;

use crate::horn::{Clauses, Flow, Site, Types, Violation};
use crate::ml::MAIN;
use crate::obligation::{Arithmetic, Gap, settle};
use crate::run::{Interpreter, Scene};
use crate::sample::Samples;
use guess::Row;
use itertools::Itertools;
use std::collections::{BTreeSet, VecDeque};
use strata_smt::{Answer, GaveUp, Solution, Solver, Tape};
use strata_term::{Term, TermSet};
use vocabulary::Vocabulary;

const WEAKENINGS_BETWEEN_LOOKS: u64 = 4;
/// Into how many parts a group of guesses is split when it cannot be settled as one.
const SPLIT: usize = 6;

struct Learner {
    vocabulary: Vocabulary,
    rows: Vec<Row>,
    /// Guesses that the solver could not settle.
    abandoned: TermSet,
}

impl Learner {
    fn new(clauses: &Clauses, samples: &Samples, site: Site, effort: Effort) -> Self {
        let vocabulary = Vocabulary::new(clauses, site, effort);
        let scenes = samples.by_site().nth(site);
        let tape = Tape::new(&vocabulary.terms());
        let row = |scene: &Scene| {
            Some(Row::new(&vocabulary, &scene.evaluate(clauses.task, clauses.ml, &tape)?))
        };
        let rows: BTreeSet<Row> = scenes.into_iter().flatten().filter_map(row).collect();
        Self { vocabulary, rows: rows.into_iter().collect(), abandoned: TermSet::default() }
    }

    /// Takes in a few of the states that break `guesses`, and gives whether there were any.
    fn learn(&mut self, clauses: &Clauses, guesses: &[Term], scenes: &[Scene]) -> bool {
        if guesses.is_empty() || scenes.is_empty() {
            return false;
        }
        let (tape, known) =
            (Tape::new(&[guesses, &self.vocabulary.terms()].concat()), self.rows.len());
        let mut unbroken = vec![true; guesses.len()];
        for values in
            scenes.iter().rev().filter_map(|s| s.evaluate(clauses.task, clauses.ml, &tape))
        {
            let (kept, row) = values.split_at(guesses.len());
            let broken = (0..kept.len()).filter(|&i| unbroken[i] && !kept[i].holds()).collect_vec();
            broken.iter().for_each(|&index| unbroken[index] = false);
            self.rows.extend((!broken.is_empty()).then(|| Row::new(&self.vocabulary, row)));
        }
        self.rows.len() > known
    }

    fn guess(&self) -> Vec<Term> {
        let mut guesses = guess::strongest(&self.vocabulary, &self.rows);
        guesses.retain(|guess| !self.abandoned.contains(guess));
        guesses
    }
}

/// One effort's search for types. It can go on after it has run out of time.
pub struct Inference {
    learners: Vec<Learner>,
    /// The one whose guesses were last being checked.
    pub site: Site,
}

impl Inference {
    /// `None` if the effort could guess nothing that a lesser one cannot.
    pub fn new(clauses: &Clauses, samples: &Samples, effort: Effort) -> Option<Self> {
        let learners: Vec<_> =
            (0..clauses.sites()).map(|site| Learner::new(clauses, samples, site, effort)).collect();
        let has_nonlinear = |l: &Learner| guess::has_nonlinear(&l.vocabulary, &l.rows);
        let has_news = match effort {
            Effort::Ranges => clauses.ml.blocks.iter().any(|block| !block.goals.is_empty()),
            Effort::States => learners.iter().any(|own| !own.vocabulary.states.is_empty()),
            _ => !effort.is_nonlinear() || learners[1..].iter().any(has_nonlinear),
        };
        has_news.then_some(Self { learners, site: 0 })
    }

    /// Types that every flow keeps. Guesses only weaken, so it stops with `None` once they allow
    /// one of `needs`.
    pub fn run(
        &mut self,
        clauses: &Clauses,
        needs: &[Violation],
        solver: &mut Solver,
    ) -> Result<Option<Types>, GaveUp> {
        self.learners.iter_mut().for_each(|learner| learner.abandoned.clear());
        let mut types: Types = self.learners.iter().map(Learner::guess).collect();
        for given in [0, clauses.result_site(MAIN)] {
            types[given].clear();
        }
        let mut interpreter = Interpreter::new(clauses.task, clauses.ml);
        // The types are inductive once every flow in a row has left them as they are.
        let (mut index, mut unchanged, mut weakenings) = (0, 0, 0);
        while unchanged < clauses.flows.len() {
            let flow = &clauses.flows[index];
            self.site = flow.to;
            let Some((weaker, state)) =
                weaken(clauses, &types, flow, &mut self.learners[flow.to], solver)?
            else {
                (index, unchanged) = ((index + 1) % clauses.flows.len(), unchanged + 1);
                continue;
            };
            (types[flow.to], unchanged, weakenings) = (weaker, 0, weakenings + 1);
            if let Some(state) = state {
                self.run_on(clauses, flow, state, &mut interpreter, &mut types);
            }
            solver.control().report("inferring invariants", weakenings, None);
            let is_allowed = |need: &Violation| {
                let question = clauses.question(&types, need.at, Term::TRUE);
                matches!(solver.check_quickly(&question), Answer::Sat(_))
            };
            if weakenings.is_multiple_of(WEAKENINGS_BETWEEN_LOOKS) && needs.iter().any(is_allowed) {
                return Ok(None);
            }
        }
        Ok(Some(types))
    }

    /// Types that admit a state must admit those that follow it, which running finds more cheaply
    /// than the solver does.
    fn run_on(
        &mut self,
        clauses: &Clauses,
        flow: &Flow,
        state: Solution,
        interpreter: &mut Interpreter,
        types: &mut Types,
    ) {
        // The solver's state may give a reflected function values that a run would contradict.
        let is_faithful = clauses.task.definitions.signatures().next().is_none()
            && !strata_smt::has_quantifier(&[clauses.requires])
            && clauses.ml.blocks.iter().all(|block| block.goals.is_empty());
        let Some(block) = clauses.ml.blocks.get(flow.to).filter(|_| is_faithful) else { return };
        let (values, mut scene) = (Tape::new(&flow.values).run(&mut &state), Scene::new(state));
        scene.bind(block.symbols(), values);
        let mut later = Samples::new(clauses.ml);
        later.run(clauses.task, clauses.ml, interpreter, flow.to, scene);
        for ((learner, guesses), scenes) in self.learners.iter_mut().zip(types).zip(later.by_site())
        {
            if learner.learn(clauses, guesses, scenes) {
                *guesses = learner.guess();
            }
        }
    }
}

/// A type that replaces one, with the state that broke it if the solver found one.
type Weakening = (Vec<Term>, Option<Solution>);

/// `None` if the flow keeps its target's type.
fn weaken(
    clauses: &Clauses,
    types: &Types,
    flow: &Flow,
    learner: &mut Learner,
    solver: &mut Solver,
) -> Result<Option<Weakening>, GaveUp> {
    solver.time_left()?;
    let guesses = &types[flow.to];
    let passed = clauses.after(flow, guesses);
    // A state that breaks one group is judged against every guess, so all their calls are unfolded.
    let lemmas = Term::all(clauses.task.definitions.lemmas(&passed, 1));
    let question = |group: &[usize]| {
        let breaks = Term::all(group.iter().map(|&index| passed[index])).not();
        [clauses.question(types, flow.from, breaks), vec![lemmas]].concat()
    };
    // Every guess is asked about cheaply before any is asked about at length, and one that is hard
    // to check is split off from the rest.
    let mut groups = VecDeque::from([((0..guesses.len()).collect_vec(), true)]);
    while let Some((group, is_quick)) = groups.pop_front() {
        let ask = if is_quick { Solver::check_quickly } else { Solver::check };
        match ask(solver, &question(&group)) {
            Answer::Unsat => {}
            Answer::Sat(state) => {
                let values =
                    Tape::new(&clauses.after(flow, &learner.vocabulary.terms())).run(&mut &state);
                learner.rows.push(Row::new(&learner.vocabulary, &values));
                // A guess that outlives the state that refutes it would be refuted for ever.
                let mut weaker = learner.guess();
                let kept = Tape::new(&passed).run(&mut &state);
                let refuted = guesses.iter().zip(kept).filter(|(_, is_kept)| !is_kept.holds());
                learner
                    .abandoned
                    .extend(refuted.map(|pair| *pair.0).filter(|g| weaker.contains(g)));
                weaker.retain(|guess| !learner.abandoned.contains(guess));
                return Ok(Some((weaker, Some(state))));
            }
            Answer::Unknown(_) => {
                solver.time_left()?;
                if group.len() > 1 {
                    for part in group.chunks(group.len().div_ceil(SPLIT)) {
                        groups.push_front((part.to_vec(), true));
                    }
                } else if is_quick {
                    groups.push_back((group, false));
                } else {
                    learner.abandoned.insert(guesses[group[0]]);
                    return Ok(Some((learner.guess(), None)));
                }
            }
        }
    }
    Ok(None)
}

/// The first few violations that the types allow.
pub fn gaps<'a>(
    clauses: &Clauses,
    types: &Types,
    violations: &'a [Violation],
    solver: &mut Solver,
) -> Vec<Gap<&'a Violation>> {
    let gap = |violation: &'a Violation| {
        settle(
            violation,
            clauses.question(types, violation.at, Term::TRUE),
            Arithmetic::Exact,
            solver,
        )
    };
    violations.iter().filter_map(gap).take(4).collect()
}

/// Drops each conjunct that the others of its type imply, for as long as the solver has time.
pub fn prune(types: &mut Types, requires: Term, solver: &mut Solver) {
    for conjuncts in types {
        for index in (0..conjuncts.len()).rev() {
            let doubted = conjuncts.remove(index);
            if !matches!(
                solver.check(&[requires, Term::all(conjuncts.iter().copied()), doubted.not()]),
                Answer::Unsat
            ) {
                conjuncts.insert(index, doubted);
            }
        }
    }
}

/// Drops what the proof does not need, for as long as the solver has time.
pub fn minimise(
    clauses: &Clauses,
    types: &mut Types,
    violations: &[Violation],
    solver: &mut Solver,
) {
    let mut still_proves = |types: &Types, site: Site| {
        let violations = violations.iter().filter(|violation| clauses.rests_on(violation.at, site));
        let flows = clauses.flows.iter().filter(|flow| clauses.rests_on(flow.from, site));
        let violations =
            violations.map(|violation| clauses.question(types, violation.at, Term::TRUE));
        let mut questions = violations.chain(flows.map(|flow| clauses.keeps_type(types, flow)));
        solver
            .time_left()
            .map(|_| questions.all(|question| matches!(solver.check(&question), Answer::Unsat)))
    };
    let mut shrank = true;
    while std::mem::take(&mut shrank) {
        for site in (0..types.len()).rev() {
            // The elaborate guesses come last, and are dropped first, in runs that grow while they can.
            let (mut end, mut run) = (types[site].len(), types[site].len().div_ceil(2));
            while end > 0 {
                let start = end.saturating_sub(run);
                let mut fewer = types.clone();
                fewer[site].drain(start..end);
                match still_proves(&fewer, site) {
                    Err(_) => return,
                    Ok(true) => (*types, end, run, shrank) = (fewer, start, run * 2, true),
                    Ok(false) if end - start == 1 => end = start,
                    Ok(false) => run = (end - start) / 2,
                }
            }
        }
    }
}
