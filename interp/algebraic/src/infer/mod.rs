//! Inferring refinement types by guessing and checking.
//!
//! The guess for a site is everything in its vocabulary that all the states seen there satisfy.
//! When a flow can break a guess, the state that it leads to counts as seen, and the guess weakens.
//! What is left when no flow breaks any is inductive, however it was arrived at.

pub mod affine;
mod guess;
pub mod rank;
mod vocabulary;

pub use vocabulary::Effort;

use crate::horn::{Clauses, Flow, Site, Types, Violation};
use crate::ml::MAIN;
use crate::run::Scene;
use crate::sample::Samples;
use guess::Row;
use std::collections::BTreeSet;
use strata_smt::{Answer, GaveUp, Solution, Solver, Tape};
use strata_term::{Term, TermSet};
use vocabulary::Vocabulary;

struct Learner {
    vocabulary: Vocabulary,
    rows: Vec<Row>,
    /// Guesses that the solver could not settle.
    abandoned: TermSet,
}

impl Learner {
    fn guess(&self) -> Vec<Term> {
        let mut guesses = guess::strongest(&self.vocabulary, &self.rows);
        guesses.retain(|guess| !self.abandoned.contains(guess));
        guesses
    }
}

/// Types that every flow keeps.
pub fn infer(
    clauses: &Clauses,
    samples: &Samples,
    effort: Effort,
    solver: &mut Solver,
) -> Result<Types, GaveUp> {
    let learner = |site: Site| {
        let vocabulary = Vocabulary::new(clauses, site, effort);
        let scenes = samples
            .arrivals
            .iter()
            .chain(&samples.returns)
            .nth(site)
            .map_or(&[][..], Vec::as_slice);
        let tape = Tape::new(&vocabulary.terms());
        let row = |scene: &Scene| {
            Some(Row::new(&vocabulary, &scene.evaluate(clauses.task, clauses.ml, &tape)?))
        };
        let rows: BTreeSet<Row> = scenes.iter().filter_map(row).collect();
        Learner { vocabulary, rows: rows.into_iter().collect(), abandoned: TermSet::default() }
    };
    let mut learners: Vec<Learner> = (0..clauses.sites()).map(learner).collect();
    let mut types: Types = learners.iter().map(Learner::guess).collect();
    for given in [0, clauses.result_site(MAIN)] {
        types[given].clear();
    }
    let mut doubted: BTreeSet<usize> = (0..clauses.flows.len()).collect();
    while let Some(index) = doubted.pop_first() {
        let flow = &clauses.flows[index];
        solver.control().report(
            "inferring invariants",
            learners.iter().map(|l| l.rows.len() as u64).sum(),
            None,
        );
        if weaken(clauses, &types, flow, &mut learners[flow.to], solver)? {
            types[flow.to] = learners[flow.to].guess();
            let affected =
                clauses.flows.iter().enumerate().filter(|(_, other)| {
                    other.to == flow.to || clauses.rests_on(other.from, flow.to)
                });
            doubted.extend(affected.map(|(index, _)| index));
        }
    }
    Ok(types)
}

/// Gives whether the flow may break its target's type, and so the learner has changed.
fn weaken(
    clauses: &Clauses,
    types: &Types,
    flow: &Flow,
    learner: &mut Learner,
    solver: &mut Solver,
) -> Result<bool, GaveUp> {
    solver.time_left()?;
    let guesses = &types[flow.to];
    let passed = clauses.after(flow, guesses);
    // Asked together, guesses that are not linear would take the others out of linear arithmetic.
    let (easy, hard): (Vec<usize>, Vec<usize>) =
        (0..guesses.len()).partition(|&index| strata_smt::is_linear(guesses[index]));
    let mut groups: Vec<Vec<usize>> =
        hard.into_iter().map(|index| vec![index]).chain([easy]).collect();
    while let Some(group) = groups.pop() {
        let broken = Term::all(group.iter().map(|&index| passed[index])).not();
        match solver.check(&clauses.question(types, flow.from, broken)) {
            Answer::Unsat => {}
            Answer::Sat(state) => {
                let values =
                    Tape::new(&clauses.after(flow, &learner.vocabulary.terms())).run(&mut &state);
                learner.rows.push(Row::new(&learner.vocabulary, &values));
                // A guess that outlives the state that refutes it would be refuted for ever.
                let remaining = learner.guess();
                let refuted = group.iter().filter(|&&index| {
                    remaining.contains(&guesses[index]) && !state.holds(passed[index])
                });
                learner.abandoned.extend(refuted.map(|&index| guesses[index]));
                return Ok(true);
            }
            Answer::Unknown(_) if group.len() == 1 => {
                solver.time_left()?;
                learner.abandoned.insert(guesses[group[0]]);
                return Ok(true);
            }
            Answer::Unknown(_) => {
                solver.time_left()?;
                groups.extend(group.iter().map(|&index| vec![index]));
            }
        }
    }
    Ok(false)
}

/// A violation that the types allow.
pub struct Gap<'a> {
    pub violation: &'a Violation,
    /// A state in which it happens, which need not be reachable.
    pub state: Result<Solution, GaveUp>,
}

pub fn gaps<'a>(
    clauses: &Clauses,
    types: &Types,
    violations: &'a [Violation],
    solver: &mut Solver,
) -> Vec<Gap<'a>> {
    let gap = |violation: &'a Violation| {
        let state = solver.solve(&clauses.question(types, violation.at, Term::TRUE)).transpose()?;
        Some(Gap { violation, state })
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
