//! Deciding a task, by giving the engines turns of growing length.

use super::{Algebraic, Exhaustive, Findings, LongRuns, Symbolic, TURN, concolic};
use crate::infer::Effort;
use crate::sample::landmarks_of;
use crate::task::Task;
use crate::{Engine, Request, Verdict};
use std::ops::ControlFlow;
use std::time::Duration;
use strata_base::Control;

pub fn take_turns(
    task: &Task,
    request: &Request,
    control: &Control,
    findings: &mut Findings,
) -> Option<Verdict> {
    let mut symbolic =
        (request.engine != Some(Engine::Algebraic)).then(|| Symbolic::new(task, control));
    let verdict = rounds(task, request, control, findings, &mut symbolic).break_value();
    findings.established.extend(symbolic.and_then(|symbolic| symbolic.established()));
    verdict
}

/// Each round gives every engine longer, so a slow machine reaches the same verdict later.
fn rounds(
    task: &Task,
    request: &Request,
    control: &Control,
    findings: &mut Findings,
    symbolic: &mut Option<Symbolic>,
) -> ControlFlow<Verdict> {
    let decided =
        |verdict: Option<Verdict>| verdict.map_or(ControlFlow::Continue(()), ControlFlow::Break);
    let mut explore = |time: Duration, findings: &mut Findings| {
        decided(symbolic.as_mut().and_then(|symbolic| symbolic.run(time, findings)))?;
        ControlFlow::Continue(symbolic.as_ref().is_some_and(Symbolic::has_paths_left))
    };
    // A certificate from the types covers every instruction, and one from paths only the branches.
    if !request.wants_certificate && task.hints.hints.is_empty() {
        explore(TURN / 20, findings)?;
    }
    let mut algebraic = (request.engine != Some(Engine::Symbolic))
        .then(|| Algebraic::new(task, request, control, findings))
        .flatten();
    let landmarks = algebraic.as_ref().map(|a| landmarks_of(task, &a.ml)).unwrap_or_default();
    let may_enumerate = request.engine.is_none() && !request.wants_certificate;
    let (mut turn, mut has_seeds_left, mut exhaustive) = (TURN, true, None);
    let mut long_runs = None;
    while control.check().is_ok() {
        let infer = |algebraic: &mut Option<Algebraic>, effort, findings: &mut Findings| {
            decided(algebraic.as_mut().and_then(|algebraic| algebraic.run(effort, turn, findings)))
        };
        infer(&mut algebraic, Effort::Plain, findings)?;
        infer(&mut algebraic, Effort::Nonlinear, findings)?;
        explore(turn / 4, findings)?;
        if may_enumerate && turn == TURN {
            exhaustive = algebraic.as_ref().and_then(|a| Exhaustive::new(task, &a.ml, control));
        }
        decided(exhaustive.as_mut().and_then(|all| all.run(turn, control)))?;
        infer(&mut algebraic, Effort::Cases, findings)?;
        if has_seeds_left {
            let hunt = control.with_timeout(turn);
            decided(concolic(task, &landmarks, &hunt).map(Verdict::Unsafe))?;
            has_seeds_left = hunt.check().is_err();
        }
        infer(&mut algebraic, Effort::Everything, findings)?;
        if turn > TURN || !has_seeds_left {
            let long_runs = long_runs.get_or_insert_with(|| LongRuns::new(task, control));
            decided(long_runs.run(&control.with_timeout(2 * turn)).map(Verdict::Unsafe))?;
        }
        let has_more = explore(turn / 2, findings)?
            || has_seeds_left
            || long_runs.as_ref().is_some_and(LongRuns::has_inputs_left)
            || exhaustive.as_ref().is_some_and(Exhaustive::has_inputs_left)
            || algebraic.as_ref().is_some_and(Algebraic::was_hurried);
        if !has_more {
            break;
        }
        turn = turn.saturating_mul(2);
    }
    ControlFlow::Continue(())
}
