//! Deciding one comparison, with products on one core, and runs and unrollings on the other.

mod bench;
mod divergence;
mod forms;
mod induction;
mod paths;
mod runs;

use super::inputs::{self, Maker};
use super::pair::Pair;
use super::sides::{Assumed, Flaw, Sides};
use super::verdict::{Report, Verdict};
use crate::engines::TURN;
use crate::infer::Effort;
use crate::lanes::race;
use crate::text::counted;
use crate::{ProveError, advice};
use bench::{Bench, Try};
use itertools::Itertools;
use paths::Paths;
use runs::Runs;
use std::ops::ControlFlow;
use std::rc::Rc;
use strata_base::{Control, Undecided};
use strata_smt::{Solution, Solver};

/// So many inputs are run before the first try at a proof.
const FIRST_INPUTS: usize = 64;
const INPUTS_FOR_LIFTING: usize = 32;

/// What a search has to say if it has no verdict.
#[derive(Default)]
struct Open {
    undecided: Undecided,
    /// The loops and recursions that stood in the way.
    resisted: Vec<String>,
    /// A further precondition under which the sides are equal.
    bound: Option<String>,
}

type Outcome = ControlFlow<Result<Verdict, ProveError>, Open>;

pub fn decide(pair: &Pair, control: &Control) -> Result<Report, ProveError> {
    let comparison = &pair.comparison;
    let by_products = |control: &Control| search(pair, None, control, try_products);
    let up_to_bounds = |control: &Control| match Pair::new(comparison, control) {
        Ok(pair) => search(&pair, None, control, try_bounds),
        Err(_) => ControlFlow::Continue(Open::default()),
    };
    let [Open { undecided: mut open, resisted, .. }, bounded] =
        match race(control, TURN, by_products, up_to_bounds) {
            ControlFlow::Break(verdict) => return verdict.map(Report::from),
            ControlFlow::Continue(open) => open,
        };
    open.reasons.extend(control.check().err().map(|why| why.to_string()));
    open.reasons = open.reasons.into_iter().chain(bounded.undecided.reasons).unique().collect();
    if !bounded.undecided.established.is_empty() {
        open.established = bounded.undecided.established;
    }
    let has_loops = !resisted.is_empty();
    open.reasons.extend(has_loops.then(|| format!("{} resisted", resisted.join(" and "))));
    let hint = match bounded.bound {
        Some(bound) => Some(format!("add `{bound}` to --requires for a proof up to that size, or raise --timeout for more")),
        None => has_loops.then(|| {
            "bound the number of rounds in --requires, or prove one contract of both sides with `strata prove`, which takes invariants as hints".to_owned()
        }),
    };
    Ok(Report { verdict: Verdict::Unknown(open), hint })
}

/// One step of an induction on the depth of recursion.
fn prove_step(pair: &Pair, assumed: &Assumed, control: &Control) -> Option<Verdict> {
    search(pair, Some(assumed), control, try_products).break_value()?.ok()
}

/// What both searches start from.
struct Start<'a> {
    pair: &'a Pair,
    /// A few inputs, a typical one first.
    inputs: &'a [Rc<Solution>],
    /// `None` if they could not be lifted with their loops.
    sides: Option<&'a Sides>,
    /// `None` if no proof can rest on the sides as they were lifted.
    bench: Option<Bench<'a>>,
    runs: Runs<'a>,
    is_step: bool,
    established: Vec<String>,
    bound: Option<String>,
}

fn search(
    pair: &Pair,
    assumed: Option<&Assumed>,
    control: &Control,
    method: fn(&mut Start, &Control) -> ControlFlow<Verdict>,
) -> Outcome {
    let typical = match inputs::typical(pair, &mut Solver::new(control)) {
        Ok(Some(typical)) => typical,
        Ok(None) => {
            return ControlFlow::Break(Err(ProveError::Unsatisfiable(
                pair.comparison.requires.iter().join(""),
            )));
        }
        Err(why) => {
            let undecided = Undecided { reasons: vec![why.to_string()], established: Vec::new() };
            return ControlFlow::Continue(Open { undecided, ..Open::default() });
        }
    };
    let inputs = Maker::new(pair, &[], false, Vec::new()).inputs(
        pair.requires,
        &typical,
        Some(INPUTS_FOR_LIFTING),
    );
    let (sides, flaw): (Option<Sides>, Option<Flaw>) =
        match Sides::lift(pair, assumed.unwrap_or(&Assumed::default()), None, &inputs, control) {
            Ok(sides) => {
                let flaw = sides.flaw(pair);
                (Some(sides), flaw)
            }
            Err(flaw) => (None, Some(flaw)),
        };
    let mut runs = match Runs::new(pair, sides.as_ref(), typical) {
        Ok(runs) => runs,
        Err(error) => return ControlFlow::Break(Err(error)),
    };
    runs.try_next(FIRST_INPUTS, control).map_break(Ok)?;
    let bench = sides
        .as_ref()
        .filter(|_| flaw.is_none())
        .map(|sides| Bench::new(pair, sides, &runs, control));
    let mut start = Start {
        pair,
        inputs: &inputs,
        sides: sides.as_ref(),
        bench,
        runs,
        is_step: assumed.is_some(),
        established: Vec::new(),
        bound: None,
    };
    method(&mut start, control).map_break(Ok)?;

    let loops = start.bench.as_ref().map_or(&[][..], |bench| &bench.resisted);
    let resisted = sides.as_ref().map(|sides| resisted(pair, sides, loops)).unwrap_or_default();
    let mut open = start.bench.map(Bench::undecided).unwrap_or_default();
    open.reasons.extend(
        flaw.filter(|own| control.check().is_ok() || matches!(own, Flaw::Vectors(_)))
            .map(|flaw| flaw.to_string()),
    );
    open.established.extend(start.established);
    let agreed = counted(start.runs.agreed, "edge and random input", "edge and random inputs");
    open.established.push(format!("they agree on {agreed}"));
    ControlFlow::Continue(Open { undecided: open, resisted, bound: start.bound })
}

/// Of each side, the loop at this address, or else its first loop or recursion.
fn resisted(pair: &Pair, sides: &Sides, loops: &[Option<u64>]) -> Vec<String> {
    let of_side = |side: usize| {
        let blocks = &sides.lifted[side].ml.blocks[1..];
        let named = blocks.iter().find(|block| loops.get(side) == Some(&Some(block.address)));
        let place = advice::place(&pair.tasks[side], named.or(blocks.first())?);
        Some(format!("{place} on the {}", ["left", "right"][side]))
    };
    (0..2).filter_map(of_side).collect()
}

fn turns() -> impl Iterator<Item = (usize, std::time::Duration)> {
    (0..).map(|round| (round, TURN.saturating_mul(1 << round.min(20))))
}

/// Looks for a proof that covers any number of rounds, or that only one side ends.
fn try_products(
    Start { pair, bench, runs, is_step, .. }: &mut Start,
    control: &Control,
) -> ControlFlow<Verdict> {
    let Some(bench) = bench else { return ControlFlow::Continue(()) };
    if bench.sides.are_recursive() && !*is_step {
        runs.try_next(usize::MAX, &control.with_timeout(TURN))?;
        match induction::prove(pair, bench.sides, control, prove_step) {
            Some(proof) => return ControlFlow::Break(Verdict::Safe(proof)),
            None => {
                bench.findings.doubt("the recursive calls of the two sides could not be matched")
            }
        }
    }
    let tries = Effort::ALL.into_iter().cartesian_product(forms::plans(bench, &runs.sweep));
    let mut tries = tries.map(|(effort, (form, plan))| Try { form, plan, effort }).collect_vec();
    // The other core unrolls loops, but a step has no other core.
    let unrolls = *is_step || bench.sides.are_loop_free();
    for (round, turn) in turns() {
        if control.check().is_err()
            || round > 0 && tries.is_empty() && !(unrolls && bench.can_unroll())
        {
            break;
        }
        let (mut plain, rich): (Vec<_>, Vec<_>) =
            tries.drain(..).partition(|own| own.effort <= Effort::Nonlinear);
        let is_all_left = round > 0 && plain.is_empty() && rich.is_empty();
        // The first try is the likeliest by far.
        let others = plain.split_off(plain.len().min(1));
        tries.extend(bench.try_all(plain, runs, 3 * turn)?);
        if unrolls {
            bench.unroll(runs, if is_all_left { 8 * turn } else { turn / 4 })?;
        }
        if round == 0 {
            runs.try_next(usize::MAX, &control.with_timeout(turn))?;
            divergence::find(bench, runs, &control.with_timeout(2 * turn))?;
        }
        tries.extend(bench.try_all(others, runs, turn)?);
        tries.extend(bench.try_all(rich, runs, turn)?);
    }
    ControlFlow::Continue(())
}

/// Looks for a difference, and for a proof if the rounds are few.
fn try_bounds(
    Start { pair, inputs, sides, bench, runs, established, bound, .. }: &mut Start,
    control: &Control,
) -> ControlFlow<Verdict> {
    let mut whole = Paths::new(pair, *sides, inputs, control);
    let finding = control.with_timeout(2 * TURN);
    let mut by_lengths = Paths::new(pair, *sides, inputs, &finding).by_lengths(*sides, &finding);
    for (round, turn) in turns() {
        let mut unrolled =
            bench.as_mut().filter(|bench| !bench.sides.are_loop_free() && bench.can_unroll());
        let follows_paths = !whole.is_spent || by_lengths.as_ref().is_some_and(|own| !own.is_spent);
        if control.check().is_err()
            || unrolled.is_none() && !follows_paths && round >= runs::LONG_RUNS.len()
        {
            break;
        }
        // Questions about code that aligns its pointers are hard until the alignment is known.
        let is_split = sides.is_some_and(|own| !own.aligned.is_empty());
        if round > 0 || !is_split {
            let share = if round == 0 || is_split { turn / 4 } else { turn };
            unrolled.iter_mut().try_for_each(|bench| bench.unroll(runs, share))?;
        }
        runs.try_next(usize::MAX, control)?;
        by_lengths.iter_mut().try_for_each(|own| own.run(&control.with_timeout(6 * turn)))?;
        if round > 0 || is_split || !unrolled.is_some_and(|bench| bench.can_unroll()) {
            let has_rival = by_lengths.as_ref().is_some_and(|own| !own.is_spent);
            whole.run(&control.with_timeout(if has_rival { turn / 2 } else { 4 * turn }))?;
        }
        *bound = by_lengths.as_ref().and_then(Paths::bound);
        *established = by_lengths.iter().chain([&whole]).filter_map(Paths::established).collect();
        runs.run_longer(round, &control.with_timeout(2 * turn))?;
    }
    ControlFlow::Continue(())
}
