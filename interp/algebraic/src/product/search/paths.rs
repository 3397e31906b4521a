//! Comparing the two sides path by path, where their loops or calls cannot be lifted as they stand.

use super::bench::{Bench, Setback};
use super::runs::Runs;
use crate::lift::Unrolling;
use crate::product::pair::Pair;
use crate::product::sides::{Assumed, Sides};
use crate::product::verdict::Verdict;
use std::ops::ControlFlow;
use std::rc::Rc;
use std::time::Duration;
use strata_base::Control;
use strata_smt::{Solution, Solver};

const LAPS: [u64; 5] = [8, 32, 128, 1 << 10, 1 << 13];
/// No other way is left, so a question may take as long as there is.
const PATIENCE: Duration = Duration::from_secs(1 << 20);

/// Gives what it has established. `inputs` meet the precondition, and the first is typical.
pub fn compare(
    pair: &Pair,
    inputs: &[Rc<Solution>],
    control: &Control,
) -> ControlFlow<Verdict, Option<String>> {
    let mut unrolling =
        Unrolling { laps: 0, requires: pair.requires, solver: Solver::new(control).into() };
    let mut established = None;
    for laps in LAPS {
        control.report("following paths", laps, None);
        unrolling.laps = laps;
        let lifted = Sides::lift(pair, &Assumed::default(), Some(&unrolling), inputs, control);
        let Some(sides) = lifted.ok().filter(|sides| sides.flaw(pair).is_none()) else { break };
        let Ok(mut runs) = Runs::new(pair, Some(&sides), Solution::clone(&inputs[0])) else {
            break;
        };
        if Bench::new(pair, &sides, &runs, control).compare_paths(&mut runs, PATIENCE)?
            != Setback::Uncovered
        {
            break;
        }
        established = Some(format!(
            "they agree on every input on which each jumps back, or recurses, at most {laps} times"
        ));
    }
    ControlFlow::Continue(established)
}
