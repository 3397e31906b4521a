//! `strata rtl check`: a core against the model, and how the answer reads.

use itertools::Itertools;
use std::sync::Arc;
use std::time::Duration;
use strata_base::{Control, Verdict};
use strata_isa::Environment;
use strata_protocol::{Error, Report};
use strata_rtl::{Counterexample, Design, Outcome, Request, Row};
use strata_subject::{OpenOptions, load_model};

/// With neither a depth nor a time limit, a check ends after this long.
const DEFAULT_TIMEOUT: Duration = Duration::from_secs(300);
/// Of a longer program, the start is left out.
const MOST_INSTRUCTIONS: usize = 64;

/// Only the model's options and the time limit matter.
pub fn check_core(
    design: &Arc<Design>,
    options: &OpenOptions,
    request: &Request,
    control: &Control,
) -> Result<Outcome, Error> {
    let limit = options.timeout.or(request.depth.is_none().then_some(DEFAULT_TIMEOUT));
    let control = limit.map_or(control.clone(), |limit| control.with_timeout(limit));
    let model =
        load_model(&options.clone().on_core(design.clone()), design.xlen(), Environment::Bare)?;
    Ok(strata_rtl::check(design, &model, request, &control)?)
}

pub fn core_report(outcome: &Outcome) -> Report {
    let report = Report::of_verdict(outcome.verdict.bare());
    let report = match &outcome.verdict {
        Verdict::Safe(proof) => report.line(format!(
            "{}the core does what the model says, for every program and for all time, by induction over {} cycles",
            if outcome.left_out.is_empty() { "" } else { "in all that was judged, " },
            proof.induction
        )),
        Verdict::Unsafe(run) => counterexample(report, run),
        Verdict::Unknown(undecided) => report.lines(&undecided.established).lines(&undecided.reasons),
    };
    let state = |row: &Row| match (&outcome.verdict, row.fails, row.depth) {
        (Verdict::Safe(_), ..) => "right for all time".into(),
        (_, Some(cycle), _) => format!("WRONG in cycle {cycle}"),
        (_, None, Some(cycle)) => format!("right up to cycle {cycle}"),
        (_, None, None) => "not checked".into(),
    };
    let rows = outcome.rows.iter().map(|row| [row.name.clone(), state(row)]);
    let left_out = outcome
        .left_out
        .iter()
        .map(|(why, names)| format!("not judged, as {why}: {}", names.join(", ")));
    let assumptions =
        outcome.assumptions.iter().map(|assumption| format!("assuming that {assumption}"));
    report.line("").table(["Claim", "Result"], rows).lines(left_out).lines(assumptions)
}

fn counterexample(report: Report, run: &Counterexample) -> Report {
    let caveat = if run.is_shortest {
        "and nothing can sooner"
    } else {
        "though there may be a shorter way"
    };
    let omitted = run.program.len().saturating_sub(MOST_INSTRUCTIONS);
    let rows = (1..).zip(&run.program).skip(omitted).map(|(number, it): (u64, _)| {
        let cycle = it.cycle.map_or("never".into(), |cycle| cycle.to_string());
        [number.to_string(), format!("{:#x}", it.pc), it.word.clone(), it.text.clone(), cycle]
    });
    let differences =
        run.mismatches.iter().map(|it| [it.subject.clone(), it.core.clone(), it.model.clone()]);
    let first_values =
        run.first_values.iter().map(|(name, value)| format!("{name} = {value:#x}")).join(", ");
    report
        .line(format!(
            "instruction {} goes wrong in cycle {}, {caveat}",
            run.instruction, run.cycle
        ))
        .table(["", "Address", "Word", "Instruction", "Retires in"], rows)
        .table(["", "core", "model"], differences)
        .lines((!first_values.is_empty()).then(|| format!("at the start, {first_values}")))
        .lines(
            (!run.stalls.is_empty())
                .then(|| format!("memory stalls in cycles {}", run.stalls.iter().join(", "))),
        )
}
