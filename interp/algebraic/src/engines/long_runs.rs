//! Looking for bugs millions of rounds deep, by running ever larger inputs as compiled code.

use crate::ml::Ml;
use crate::replay::{Replayed, replay};
use crate::task::Task;
use crate::{Counterexample, sample};
use std::collections::VecDeque;
use std::ops::RangeInclusive;
use strata_base::Control;
use strata_smt::{Answer, Solution, Solver};
use strata_term::Term;

/// The sizes of input, as powers of two. The concolic search tries those below.
const POWERS: RangeInclusive<u32> = 23..=32;
const INSTRUCTIONS_PER_UNIT: u64 = 100;
/// How often a call that may return anything says to go on. A sum of counters wraps soon after 2¹⁶.
const REPEATED: [u64; 3] = [70, 1100, 70_000];

pub struct LongRuns<'a> {
    task: &'a Task,
    /// Inputs that are still to be run, each with its most instructions.
    waiting: VecDeque<(Solution, u64)>,
}

impl<'a> LongRuns<'a> {
    pub fn new(task: &'a Task, ml: Option<&Ml>, control: &Control) -> Self {
        let requires = task.requires.and(ml.map_or(Term::TRUE, goes_round));
        let (mut solver, mut waiting) = (Solver::new(control), VecDeque::new());
        let integers =
            task.scalars().filter(|scalar| scalar.ty.integer().is_some_and(|(bits, _)| bits >= 32));
        let integers: Vec<Term> = integers.map(|scalar| scalar.value.resize(64, true)).collect();
        for size in POWERS.map(|power| 1u64 << power) {
            let large: Vec<Term> =
                integers.iter().map(|value| value.sgt(Term::word(size))).collect();
            let is_small = |&value: &Term| value.ult(Term::word(16));
            let is_alone = |index: usize| {
                Term::all(
                    integers
                        .iter()
                        .enumerate()
                        .map(|(at, value)| if at == index { large[at] } else { is_small(value) }),
                )
            };
            let alone = (0..large.len()).filter(|_| large.len() > 1).take(3).map(is_alone);
            for wish in [Term::all(large.iter().copied())]
                .into_iter()
                .chain(alone)
                .filter(|_| !large.is_empty())
            {
                if let Answer::Sat(input) =
                    solver.check_quickly(&[requires, wish, sample::within(task, size + 64)])
                {
                    waiting.push_back((input, size * INSTRUCTIONS_PER_UNIT));
                }
            }
        }
        if let Answer::Sat(input) = solver.check_quickly(&[requires, sample::within(task, 16)]) {
            for calls in REPEATED.into_iter().rev() {
                let repeating = repeating(task, &input, requires, calls);
                repeating.into_iter().for_each(|input| {
                    waiting.push_front((input, 16 * calls * INSTRUCTIONS_PER_UNIT))
                });
            }
        }
        // A loop may be long whatever the input is.
        waiting.push_front((task.start.witness().clone(), INSTRUCTIONS_PER_UNIT << POWERS.end()));
        waiting.retain(|_| !task.wants_termination());
        Self { task, waiting }
    }

    pub fn has_inputs_left(&self) -> bool {
        !self.waiting.is_empty()
    }

    /// A run that the end of the turn cuts short is tried again, after the others.
    pub fn run(&mut self, control: &Control) -> Option<Counterexample> {
        let mut is_first = true;
        while let Some((input, limit)) = self.waiting.pop_front() {
            match replay(self.task, &input, limit, control) {
                Replayed::Fails(found) => return Some(found),
                _ if control.check().is_ok() => is_first = false,
                _ => {
                    let place = if is_first { self.waiting.len().min(1) } else { 0 };
                    self.waiting.insert(place, (input, limit));
                    break;
                }
            }
        }
        None
    }
}

/// When a run comes to a loop or a recursion.
fn goes_round(ml: &Ml) -> Term {
    let first = &ml.blocks[0];
    let loops = first.exits.iter().filter(|exit| exit.to.is_some()).map(|exit| exit.when);
    Term::any(first.calls.iter().map(|call| call.when).chain(loops))
}

/// The input, where each call that a loop makes gives 1 so many times, and then 0. `None` if there is no
/// such call. The results that `requires` mentions stay.
fn repeating(task: &Task, input: &Solution, requires: Term, calls: u64) -> Option<Solution> {
    let (mut input, kept, results) = (input.clone(), requires.leaves(), task.results());
    for &result in results.iter().filter(|result| !kept.contains(result)) {
        match result.is_memory() {
            true => (0..calls).for_each(|call| input.set_byte(result, 8 * call, 1)),
            false => input.set(result, result.like(1)),
        }
    }
    results.iter().any(|result| result.is_memory()).then_some(input)
}
