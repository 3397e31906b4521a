//! Deciding one comparison, by giving runs, products and unrollings turns of growing length.

mod bench;
mod divergence;
mod forms;
mod induction;
mod runs;

use super::inputs::{self, Maker};
use super::pair::Pair;
use super::sides::{Assumed, Sides};
use super::verdict::Verdict;
use crate::ProveError;
use crate::engines::TURN;
use crate::infer::Effort;
use crate::text::counted;
use bench::{Bench, Try};
use itertools::Itertools;
use runs::Runs;
use std::ops::ControlFlow;
use strata_base::{Control, Undecided};
use strata_smt::Solver;

/// So many inputs are run before the first try at a proof.
const FIRST_INPUTS: usize = 64;
const INPUTS_FOR_LIFTING: usize = 32;

/// With `assumed`, this is one step of an induction on the depth of recursion.
pub fn decide(
    pair: &Pair,
    assumed: Option<&Assumed>,
    control: &Control,
) -> Result<Verdict, ProveError> {
    let typical = match inputs::typical(pair, &mut Solver::new(control)) {
        Ok(Some(typical)) => typical,
        Ok(None) => {
            return Err(ProveError::Unsatisfiable(pair.comparison.requires.iter().join("")));
        }
        Err(why) => return Ok(Verdict::unknown(why)),
    };
    let plain = Maker::new(pair, &[], false, Vec::new()).inputs(
        pair.requires,
        &typical,
        Some(INPUTS_FOR_LIFTING),
    );
    let lifted = Sides::lift(pair, assumed.unwrap_or(&Assumed::default()), &plain, control);
    let mut runs = Runs::new(pair, lifted.as_ref().ok(), typical)?;
    let sides = lifted
        .as_ref()
        .map_err(String::clone)
        .and_then(|sides| sides.flaw(pair).map_or(Ok(sides), Err));
    let mut open = Undecided::default();
    let mut search = || {
        runs.try_next(FIRST_INPUTS, &control.with_timeout(4 * TURN))?;
        match sides.clone() {
            Ok(sides) => {
                let mut bench = Bench::new(pair, sides, &runs, control);
                take_turns(&mut bench, &mut runs, assumed.is_some())?;
                open = bench.undecided();
            }
            Err(why) => open.reasons.push(why),
        }
        runs.try_next(usize::MAX, control)?;
        (0..runs::LONG_RUNS.len()).try_for_each(|stage| runs.run_longer(stage, control))
    };
    Ok(search().break_value().unwrap_or_else(|| {
        open.reasons.extend(control.check().err().map(|why| why.to_string()));
        let agreed = counted(runs.agreed, "edge and random input", "edge and random inputs");
        open.established.push(format!("they agree on {agreed}"));
        Verdict::Unknown(open)
    }))
}

fn take_turns(bench: &mut Bench, runs: &mut Runs, is_step: bool) -> ControlFlow<Verdict> {
    let control = bench.control;
    if bench.sides.are_recursive() && !is_step {
        runs.try_next(usize::MAX, &control.with_timeout(TURN))?;
        match induction::prove(bench.pair, bench.sides, control, decide) {
            Some(proof) => return ControlFlow::Break(Verdict::Safe(proof)),
            None => {
                bench.findings.doubt("the recursive calls of the two sides could not be matched")
            }
        }
    }
    let tries = Effort::ALL.into_iter().cartesian_product(forms::plans(bench));
    let mut tries = tries.map(|(effort, (form, plan))| Try { form, plan, effort }).collect_vec();
    for (round, turn) in (0..).map(|round| (round, TURN.saturating_mul(1 << round.min(20)))) {
        if control.check().is_err() || tries.is_empty() && !bench.can_unroll() {
            break;
        }
        let (mut plain, rich): (Vec<_>, Vec<_>) =
            tries.drain(..).partition(|own| own.effort <= Effort::Nonlinear);
        let is_all_left = round > 0 && plain.is_empty() && rich.is_empty();
        // The first try is the likeliest by far.
        let others = plain.split_off(plain.len().min(1));
        tries.extend(bench.try_all(plain, runs, 3 * turn)?);
        bench.unroll(runs, if is_all_left { 8 * turn } else { turn / 4 })?;
        runs.try_next(usize::MAX, &control.with_timeout(turn))?;
        if round == 0 {
            divergence::find(bench, runs, &control.with_timeout(2 * turn))?;
        }
        tries.extend(bench.try_all(others, runs, turn)?);
        runs.run_longer(round, &control.with_timeout(turn))?;
        tries.extend(bench.try_all(rich, runs, turn)?);
    }
    ControlFlow::Continue(())
}
