//! Looking for bugs too deep to unroll to.
//!
//! A long run is followed on terms with no solver. Just after it first comes to some instruction,
//! the solver is asked for inputs that would turn off there. The questions leave out the distant
//! past, so their answers are only suspects, which the concrete machine tries.

use super::{LARGEST_TRIED, trial};
use crate::task::Task;
use crate::task::scope::OnPath;
use crate::{Counterexample, sample};
use itertools::Itertools;
use rustc_hash::FxHashSet;
use std::collections::{BTreeSet, VecDeque};
use std::time::Duration;
use strata_base::Control;
use strata_smt::{Answer, Solution};
use strata_symbolic::{End, Explorer, Path};
use strata_term::{Term, post_order};

const LONGEST_RUN: u64 = 2_000_000;
/// Inputs of these sizes are followed on terms. Those of other sizes are only run.
const FOLLOWED_SIZES: [u64; 3] = [1 << 9, 1 << 14, 1 << 20];
const MOST_LANDMARKS: usize = 24;
const LARGEST_QUESTION: usize = 1000;
/// How many of the latest decisions a question keeps.
const REMEMBERED: usize = 12;
/// How many decisions are reversed after each new instruction.
const REVERSED: u32 = 3;

struct Hunt<'a> {
    task: &'a Task,
    control: &'a Control,
    explorer: Explorer,
    covered: FxHashSet<u64>,
    /// The inputs that each branch has depended on.
    influences: FxHashSet<(u64, Term)>,
    seeds: VecDeque<Solution>,
}

/// `landmarks` are numbers that the program compares with.
pub fn concolic(
    task: &Task,
    landmarks: &BTreeSet<i64>,
    control: &Control,
) -> Option<Counterexample> {
    if task.wants_termination() {
        return None;
    }
    let mut explorer = Explorer::new(task.model.clone(), control);
    explorer.is_concolic = true;
    explorer.solver.set_query_limit(Duration::from_millis(500));
    let (covered, influences, seeds) = Default::default();
    let mut hunt = Hunt { task, control, explorer, covered, influences, seeds };
    let distant =
        landmarks.iter().filter(|mark| (16..=LARGEST_TRIED).contains(&mark.unsigned_abs().into()));
    for (&mark, scalar) in
        distant.cartesian_product(task.scalars().collect_vec()).take(MOST_LANDMARKS)
    {
        let is_there = scalar.value.resize(64, true).equal(Term::word(mark as u64));
        let question = [task.requires, is_there, sample::within(task, mark.unsigned_abs())];
        if let Answer::Sat(input) = hunt.explorer.solver.check(&question)
            && let Some(found) = trial(task, &input, control)
        {
            return Some(found);
        }
    }
    for size in (4..=22).map(|power| 1 << power) {
        let integers = task
            .scalars()
            .filter(|scalar| scalar.ty.integer().is_some())
            .map(|scalar| scalar.value.resize(64, true));
        let large: Vec<Term> = integers.map(|value| value.sgt(Term::word(size))).collect();
        for wish in [Term::all(large.iter().copied())]
            .into_iter()
            .chain(large.iter().copied().filter(|_| large.len() > 1))
        {
            let question = [task.requires, wish, sample::within(task, 2 * size)];
            let Answer::Sat(seed) = hunt.explorer.solver.check(&question) else { continue };
            if FOLLOWED_SIZES.contains(&size) {
                hunt.seeds.push_back(seed);
            } else if let Some(found) = trial(task, &seed, control) {
                return Some(found);
            }
        }
    }
    hunt.seeds.push_back(task.start.witness().clone());
    while let Some(seed) = hunt.seeds.pop_front().filter(|_| control.check().is_ok()) {
        if let Some(found) =
            trial(task, &seed, control).or_else(|| hunt.follow(task.start.with_witness(seed)?))
        {
            return Some(found);
        }
    }
    None
}

impl Hunt<'_> {
    fn follow(&mut self, mut path: Path) -> Option<Counterexample> {
        let mut reversals = 0;
        while path.steps < LONGEST_RUN && self.control.check().is_ok() {
            if self.covered.insert(path.pc()) {
                reversals = REVERSED;
            }
            let (decided, pc) = (path.condition.len(), path.pc());
            match self.explorer.advance(&mut path).ok()?.end {
                Some(End::Returned) => {
                    let holds =
                        self.task.postcondition(&mut OnPath(&mut self.explorer, &path)).ok()?;
                    return self.try_input(&path, path.condition.len(), holds.not(), false);
                }
                Some(_) => return None,
                None => {}
            }
            // A branch may come to depend on an input only after many rounds.
            let latest = path.condition[decided..].iter();
            for input in latest.flat_map(|condition| condition.leaves()) {
                reversals = reversals.max(u32::from(self.influences.insert((pc, input))));
            }
            for index in (decided..path.condition.len()).take(reversals as usize) {
                reversals -= 1;
                if let Some(found) = self.try_input(&path, index, path.condition[index].not(), true)
                {
                    return Some(found);
                }
            }
        }
        None
    }

    /// Tries an input that makes the decisions before `end` as the path did, and meets `wanted`.
    fn try_input(
        &mut self,
        path: &Path,
        end: usize,
        wanted: Term,
        is_seed: bool,
    ) -> Option<Counterexample> {
        let recent = &path.condition[end.saturating_sub(REMEMBERED)..end];
        let question = [&[self.task.requires], recent, &[wanted]].concat();
        self.task.notice(question.iter().copied());
        (post_order(question.iter().copied()).len() <= LARGEST_QUESTION).then_some(())?;
        // The inputs that the turn does not depend on are what brought the run this far.
        let (mut input, turning) = (path.witness().clone(), wanted.leaves());
        let others = self.task.scalars().flat_map(|scalar| scalar.value.leaves());
        let kept =
            Term::all(others.filter(|s| !turning.contains(s)).map(|s| s.equal(input.evaluate(s))));
        let placed = self.task.placement(question.iter().copied());
        let solve =
            |also| self.explorer.solver.solve(&[&question[..], &[placed, also]].concat()).ok()?;
        input.update(&[kept, Term::TRUE].into_iter().find_map(solve)?);
        let found = trial(self.task, &input, self.control);
        self.seeds.extend(
            Some(input).filter(|input| is_seed && sample::magnitude(self.task, input) < 1 << 21),
        );
        found
    }
}
