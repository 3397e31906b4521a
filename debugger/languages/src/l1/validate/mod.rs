//! Checks machine code against the L1 that it came from.
//!
//! `trace` runs both, and `structure` looks for L1's parts in the L0. `induction` then proves that
//! they agree on all inputs for any number of steps, following the code with `walk`. Only that proof
//! gives SAFE, and only a run gives UNSAFE.

mod build;
mod induction;
mod structure;
mod trace;
mod walk;

pub use build::Build;
pub use trace::Difference;

use super::l0::Instruction;
use super::run::Run;
use induction::Doubt;
use itertools::Itertools;
use strata_base::{Control, Diagnostic, Verdict};
use strata_smt::{Certificate, Solver};

/// How many steps are run if none are asked for, and the most of a core's own count.
const USUAL_STEPS: u64 = 16;
pub const MOST_STEPS: u64 = 1 << 18;
/// The longest run that is tried in order to turn a doubt into a difference.
const LONGEST_HUNT: u64 = 1 << 22;

pub struct Validation {
    pub verdict: Verdict<Certificate, Difference>,
    /// The distinct states of the fields in the run, the first included.
    pub states: usize,
    /// The regions of the L0 that are accessed.
    pub regions: usize,
    /// What each tool found, under its name.
    pub evidence: Vec<(&'static str, String)>,
    /// Such as `ledger.total is ledger_state[8]`.
    pub homes: Vec<String>,
}

/// `given` is the run to compare. Without one, inputs are made up.
pub fn validate(
    build: &Build,
    given: Option<Run>,
    control: &Control,
) -> Result<Validation, Diagnostic> {
    let l0 = build.l0;
    let usual = build.limit.unwrap_or(USUAL_STEPS).min(MOST_STEPS);
    let run = given.unwrap_or_else(|| Run::made_up(build.program, usual, &[]));
    control.report("running both sides", 0, None);
    let traced = trace::compare(build, &run, control)?;
    let (flaw, mut difference) =
        (structure::flaw(build).map(|it| it.to_string()), traced.difference);

    control.report("proving", 0, None);
    let mut solver = Solver::new(control);
    let proof = match &difference {
        Some(_) => Err(Doubt { what: "a run differs".to_owned(), ..Doubt::default() }),
        None => induction::prove(build, &mut solver),
    };
    if let (Err(doubt), None) = (&proof, &difference) {
        control.report("looking for a run that differs", 0, None);
        difference = hunt(build, doubt, &mut solver)?;
    }

    let regions = l0.instructions().filter_map(Instruction::region).unique().count();
    let agreed = format!("outputs and fields agree after {} steps", traced.steps);
    let evidence = vec![
        ("trace", difference.as_ref().map_or(agreed, |found| found.what.clone())),
        ("structure", flaw.clone().unwrap_or_else(|| structure::SUMMARY.to_owned())),
        (
            "exploration",
            format!(
                "{} states in {} steps, {} of {} blocks, {regions} of {} regions",
                traced.states,
                traced.steps,
                l0.reachable().len(),
                l0.blocks.len(),
                l0.regions.len()
            ),
        ),
        (
            "proof",
            proof.as_ref().map_or_else(
                |doubt| format!("none: {}", doubt.what),
                |certificate| {
                    let count = certificate.len();
                    format!(
                        "by induction, for all inputs and any number of steps ({count} obligations)"
                    )
                },
            ),
        ),
    ];
    let verdict = match (difference, proof, flaw) {
        (Some(difference), ..) => Verdict::Unsafe(difference),
        (_, Err(Doubt { what, .. }), _) | (.., Some(what)) => Verdict::unknown(what),
        (None, Ok(certificate), None) => Verdict::Safe(certificate),
    };
    Ok(Validation {
        verdict,
        states: traced.states,
        regions,
        evidence,
        homes: structure::homes(build),
    })
}

/// A doubt may be about a state that no run reaches, so it only suggests runs to try.
fn hunt(
    build: &Build,
    doubt: &Doubt,
    solver: &mut Solver,
) -> Result<Option<Difference>, Diagnostic> {
    let longest = build.limit.unwrap_or(u64::MAX).min(LONGEST_HUNT);
    let counts = [USUAL_STEPS, doubt.step.saturating_add(1), longest];
    let repeated = counts.into_iter().map(|steps| steps.min(longest)).unique();
    let solved = induction::early_difference(build, solver);
    let suggested = solved.into_iter().map(|run| (run.steps, run.inputs));
    for (steps, inputs) in suggested.chain(repeated.map(|steps| (steps, doubt.inputs.clone()))) {
        let traced =
            trace::compare(build, &Run::made_up(build.program, steps, &inputs), solver.control())?;
        if traced.difference.is_some() {
            return Ok(traced.difference);
        }
    }
    Ok(None)
}
