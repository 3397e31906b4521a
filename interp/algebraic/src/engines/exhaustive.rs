//! Deciding by running every input, when the precondition leaves few.
//!
//! One run stands for its input only if nothing else can change its course. The core ML shows
//! that, by mentioning no register or memory that nothing initialises.

use super::{proof, trial, vacuous};
use crate::Verdict;
use crate::ml::{Block, MAIN, Ml};
use crate::replay::{Replayed, replay};
use crate::run::{Event, Interpreter, Remembered};
use crate::task::Task;
use std::ops::RangeInclusive;
use std::rc::Rc;
use std::time::Duration;
use strata_base::Control;
use strata_smt::{Answer, Solution, Solver, Tape};
use strata_term::{Op, Term, TermSet, post_order};

const MOST_INPUTS: u64 = 1 << 18;
const EXTRA_TURNS: u32 = 4;
/// A run that evaluates more operations than this is left to the compiling machine.
const INTERPRETED_WORK: usize = 200_000;
/// The same for a recursion, in which the interpreter gains by remembering calls.
const INTERPRETED_RECURSIVE_WORK: usize = 4_000_000;

pub struct Exhaustive<'a> {
    task: &'a Task,
    ml: Rc<Ml>,
    remembered: Option<Remembered>,
    ranges: Vec<(Term, RangeInclusive<i64>)>,
    count: u64,
    done: u64,
    is_stuck: bool,
    has_returned: bool,
}

impl<'a> Exhaustive<'a> {
    pub fn new(task: &'a Task, ml: &Ml, control: &Control) -> Option<Self> {
        let mut solver = Solver::new(control);
        let at_stake = task.requires.and(may_fail(task, ml));
        let range = |symbol| Some((symbol, range_of(symbol, at_stake, &mut solver)?));
        let ranges: Vec<_> =
            deciding_inputs(task, ml)?.into_iter().map(range).collect::<Option<_>>()?;
        let count = ranges.iter().try_fold(1, |count, (_, range)| {
            Some(count * length(range)).filter(|&count| count <= MOST_INPUTS)
        })?;
        let procedures = ml.blocks.iter().filter(|block| block.procedure != MAIN);
        let parts = post_order(procedures.flat_map(Block::terms));
        let remembered =
            (!ranges.iter().any(|(input, _)| parts.contains(input))).then(Remembered::default);
        Some(Self {
            task,
            ml: Rc::new(ml.clone()),
            remembered,
            ranges,
            count,
            done: 0,
            is_stuck: false,
            has_returned: false,
        })
    }

    pub fn has_inputs_left(&self) -> bool {
        !self.is_stuck
    }

    /// Takes more turns than one if its pace says that they will be enough.
    pub fn run(&mut self, turn: Duration, control: &Control) -> Option<Verdict> {
        let (ml, before) = (self.ml.clone(), self.done);
        let mut interpreter = Interpreter::new(self.task, &ml);
        interpreter.remembered = self.remembered.take();
        let verdict =
            self.run_inputs(&mut interpreter, &control.with_timeout(turn)).or_else(|| {
                let is_near =
                    self.count - self.done <= (self.done - before) * u64::from(EXTRA_TURNS);
                let longer = is_near.then(|| control.with_timeout(turn * EXTRA_TURNS))?;
                self.run_inputs(&mut interpreter, &longer)
            });
        self.remembered = interpreter.remembered;
        verdict
    }

    fn run_inputs(&mut self, interpreter: &mut Interpreter, control: &Control) -> Option<Verdict> {
        let (task, requires) = (self.task, Tape::new(&[self.task.requires]));
        while self.done < self.count && !self.is_stuck {
            control.check().ok()?;
            control.report("running every input", self.done, Some(self.count));
            let input = self.input(self.done);
            if requires.run(&mut &input)[0].holds() && !self.passes(interpreter, &input, control) {
                let found = trial(task, &input, control);
                self.is_stuck = control.check().is_ok();
                return found.map(Verdict::Unsafe);
            }
            self.done += 1;
        }
        if !self.is_stuck && !self.has_returned && !task.promises_nothing() {
            return Some(vacuous());
        }
        (!self.is_stuck)
            .then(|| Verdict::Safe(proof(task, "running every input", Vec::new(), None)))
    }

    fn input(&self, mut index: u64) -> Solution {
        let mut input = Solution::default();
        for (symbol, range) in &self.ranges {
            let value = range.start() + (index % length(range)) as i64;
            input.set(*symbol, symbol.like(value as u128));
            index /= length(range);
        }
        input
    }

    fn passes(
        &mut self,
        interpreter: &mut Interpreter,
        input: &Solution,
        control: &Control,
    ) -> bool {
        interpreter.start(input);
        let is_recursive = self.ml.procedures.len() > 1;
        let allowed = if is_recursive { INTERPRETED_RECURSIVE_WORK } else { INTERPRETED_WORK };
        while interpreter.work < allowed {
            match interpreter.step() {
                Event::Entered | Event::Resumed => {}
                Event::Exited => return true,
                end => {
                    self.has_returned = true;
                    return end == Event::Finished(true);
                }
            }
        }
        // The machine does not evaluate the checks on which the ML's word rests.
        if self.ml.blocks.iter().any(|block| !block.checks.iter().all(|check| check.is_failure)) {
            return false;
        }
        let replayed = replay(self.task, input, u64::MAX, control);
        self.has_returned |= matches!(replayed, Replayed::Passes);
        matches!(replayed, Replayed::Passes | Replayed::Exits)
    }
}

/// An input for which this is false ends well before any loop. That leaves the inputs which the code itself
/// lets through, whatever the calls give. With a postcondition every run counts, since one must return.
fn may_fail(task: &Task, ml: &Ml) -> Term {
    let first = &ml.blocks[0];
    let has_checks =
        ml.blocks.iter().any(|block| block.procedure != MAIN && !block.checks.is_empty());
    let calls =
        first.calls.iter().filter(|_| has_checks || task.wants_termination()).map(|call| call.when);
    let loops = first.exits.iter().filter(|exit| exit.to.is_some()).map(|exit| exit.when);
    let failures = first.checks.iter().map(|check| check.fails);
    Term::any(calls.chain(loops).chain(failures)).or(Term::bool(!task.promises_nothing()))
}

fn length(range: &RangeInclusive<i64>) -> u64 {
    range.end().abs_diff(*range.start()) + 1
}

/// The inputs that the program and the precondition mention, if they mention nothing else unknown.
fn deciding_inputs(task: &Task, ml: &Ml) -> Option<Vec<Term>> {
    let results = ml.blocks.iter().flat_map(|block| &block.calls).flat_map(|call| &call.results);
    let images = ml.arenas.iter().filter(|arena| arena.is_known && task.midway.is_none());
    let determined: TermSet = (ml.blocks.iter().flat_map(Block::symbols))
        .chain(results.copied())
        .chain(images.map(|arena| arena.contents))
        .collect();
    let inputs: TermSet = task.scalars().flat_map(|input| input.value.leaves()).collect();
    let has_calls =
        post_order([task.requires]).iter().any(|part| matches!(part.op(), Op::Apply(_)));
    let mut open = post_order(ml.blocks.iter().flat_map(Block::terms).chain([task.requires]));
    open.retain(|part| matches!(part.op(), Op::Symbol(_)) && !determined.contains(part));
    (!has_calls && open.iter().all(|symbol| inputs.contains(symbol))).then_some(open)
}

/// Signed bounds that a condition implies, if they are near zero.
fn range_of(symbol: Term, requires: Term, solver: &mut Solver) -> Option<RangeInclusive<i64>> {
    let mut greatest = |value: Term| {
        let mut is_bound = |bound: i64| {
            let exceeds = value.sgt(Term::word(bound as u64));
            matches!(solver.check_quickly(&[requires, exceeds]), Answer::Unsat)
        };
        let (mut below, mut bound) = (-(MOST_INPUTS as i64), MOST_INPUTS as i64);
        is_bound(bound).then_some(())?;
        while bound - below > 1 {
            let middle = below.midpoint(bound);
            if is_bound(middle) { bound = middle } else { below = middle }
        }
        Some(bound)
    };
    let value = symbol.resize(64, true);
    Some(!greatest(value.not())?..=greatest(value)?)
}
