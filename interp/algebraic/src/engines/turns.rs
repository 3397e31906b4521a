//! Deciding a task: inference on one core, and the engines that run or follow code on the other.
//!
//! Each round gives every engine longer, so a slow machine reaches the same verdict later.

use super::algebraic::compile;
use super::{Algebraic, Exhaustive, Findings, LongRuns, Symbolic, TURN, concolic};
use crate::infer::Effort;
use crate::lanes::race;
use crate::sample::{landmarks_of, typical};
use crate::task::Task;
use crate::{Engine, Request, Verdict};
use std::ops::ControlFlow;
use strata_base::Control;
use strata_smt::Solver;

pub fn take_turns(
    task: &Task,
    request: &Request,
    control: &Control,
    findings: &mut Findings,
) -> Option<Verdict> {
    // A certificate from the types covers every instruction, and one from paths only the branches.
    let prefers_types = request.wants_certificate || !task.hints.hints.is_empty();
    let mut searched = Findings::default();
    let by_types = |control: &Control| {
        if !prefers_types && request.engine != Some(Engine::Algebraic) {
            decided(Symbolic::new(task, control).run(TURN / 20, &mut Findings::default()))?;
        }
        infer(task, request, control, findings)
    };
    // A task keeps what its engines have come across, so each thread has its own.
    let by_runs = |control: &Control| match Task::new(request, control) {
        Ok(task) => search(&task, request, control, &mut searched),
        Err(_) => ControlFlow::Continue(()),
    };
    let head_start = if prefers_types { 6 * TURN } else { TURN / 2 };
    let verdict = race(control, head_start, by_types, by_runs).break_value();
    searched.reasons.iter().for_each(|reason| findings.doubt(reason));
    findings.established.extend(searched.established);
    verdict
}

fn decided(verdict: Option<Verdict>) -> ControlFlow<Verdict> {
    verdict.map_or(ControlFlow::Continue(()), ControlFlow::Break)
}

fn infer(
    task: &Task,
    request: &Request,
    control: &Control,
    findings: &mut Findings,
) -> ControlFlow<Verdict> {
    let is_wanted = request.engine != Some(Engine::Symbolic);
    let Some(mut algebraic) =
        is_wanted.then(|| Algebraic::new(task, request, control, findings)).flatten()
    else {
        return ControlFlow::Continue(());
    };
    let mut turn = TURN;
    while control.check().is_ok() && algebraic.was_hurried() {
        for effort in [
            Effort::States,
            Effort::Ranges,
            Effort::Plain,
            Effort::Equalities,
            Effort::Nonlinear,
            Effort::Cases,
            Effort::Everything,
        ] {
            decided(algebraic.run(effort, turn, findings))?;
        }
        turn = turn.saturating_mul(2);
    }
    ControlFlow::Continue(())
}

fn search(
    task: &Task,
    request: &Request,
    control: &Control,
    findings: &mut Findings,
) -> ControlFlow<Verdict> {
    let mut symbolic =
        (request.engine != Some(Engine::Algebraic)).then(|| Symbolic::new(task, control));
    let mut explore = |time, findings: &mut Findings| {
        let Some(symbolic) = &mut symbolic else { return ControlFlow::Continue(false) };
        decided(symbolic.run(time, findings))?;
        findings.established = symbolic.established().into_iter().collect();
        ControlFlow::Continue(symbolic.has_paths_left())
    };
    explore(TURN / 4, findings)?;

    let lifted =
        || compile(task, &typical(task, &mut Solver::new(control)), &mut Vec::new(), control).ok();
    let ml = (request.engine != Some(Engine::Symbolic)).then(lifted).flatten().map(|(ml, _)| ml);
    let landmarks = ml.as_ref().map(|ml| landmarks_of(task, ml)).unwrap_or_default();
    let may_enumerate = request.engine.is_none() && !request.wants_certificate;
    let mut exhaustive =
        ml.as_ref().filter(|_| may_enumerate).and_then(|ml| Exhaustive::new(task, ml, control));
    let (mut turn, mut has_seeds_left, mut long_runs) = (TURN, true, None);
    while control.check().is_ok() {
        decided(exhaustive.as_mut().and_then(|all| all.run(turn, control)))?;
        if has_seeds_left {
            let hunt = control.with_timeout(turn / 2);
            decided(concolic(task, &landmarks, &hunt).map(Verdict::Unsafe))?;
            has_seeds_left = hunt.check().is_err();
        }
        let has_paths_left = explore(turn, findings)?;
        let long_runs = long_runs.get_or_insert_with(|| LongRuns::new(task, ml.as_ref(), control));
        decided(long_runs.run(&control.with_timeout(2 * turn)).map(Verdict::Unsafe))?;
        let has_inputs_left = long_runs.has_inputs_left()
            || exhaustive.as_ref().is_some_and(Exhaustive::has_inputs_left);
        if !(has_paths_left || has_seeds_left || has_inputs_left) {
            break;
        }
        turn = turn.saturating_mul(2);
    }
    ControlFlow::Continue(())
}
