//! Translation validation: four checks of TRIL against the code that was compiled from it.
//!
//! `trace` runs both, `structure` and `simulate` state `claims` for the prover, and `reach`
//! explores paths. Only a proof gives SAFE, and only a run gives UNSAFE: a claim that fails is
//! handed to the exploration, to find an input that gets there.

mod claims;
mod frame;
mod reach;
mod simulate;
mod structure;
mod trace;
mod trial;

pub use trace::Divergence;

use crate::check::{paths, refusal};
use crate::{Compiled, Finding, FunctionId, Type};
use claims::{Aspect, Claims, Doubt};
use frame::Layout;
use reach::{Coverage, Exploration};
use std::sync::Arc;
use std::time::{Duration, Instant};
use strata_algebraic::simulation::Code;
use strata_base::{Control, Diagnostic, Interruption, Undecided, Verdict, counted};
use strata_isa::{Model, SailError};
use strata_program::Program;
use strata_smt::{GaveUp, Solver};
use strata_term::Term;
use trace::{Traced, Tracer};
use trial::{Trial, trials};

/// The nodes that one function's runs get between them, and the least that each run gets.
const NODES_FOR_TRACES: usize = 1 << 15;
const NODES_FOR_A_TRACE: usize = 1 << 8;
const MOST_DOUBTS: usize = 8;
/// Exploration only informs when there is a proof, so it gets little time unless there is none.
const TIME_TO_EXPLORE: Duration = Duration::from_secs(3);
const TIME_TO_HUNT: Duration = Duration::from_secs(15);

pub struct Validation {
    pub finding: Finding,
    pub divergence: Option<Divergence>,
}

/// What stands in the way of a proof.
#[derive(Debug, thiserror::Error)]
pub(crate) enum Obstacle {
    #[error(transparent)]
    Model(#[from] SailError),
    #[error("{0}")]
    ImpossibleMap(String),
    #[error(transparent)]
    Interrupted(#[from] Interruption),
    #[error("at {place}, it cannot be shown that {what}{}", .gave_up.as_ref().map(|why| format!(" ({why})")).unwrap_or_default())]
    Unproved { place: String, what: String, gave_up: Option<GaveUp> },
}

impl Obstacle {
    fn of_doubt(doubt: &Doubt, compiled: &Compiled) -> Self {
        let (site, agreement) = doubt.about;
        Self::Unproved {
            place: site.describe(&compiled.unit),
            what: agreement.label.what.clone(),
            gave_up: doubt.state.as_ref().err().cloned(),
        }
    }
}

/// The claims of every function.
fn state_claims(
    compiled: &Compiled,
    program: &Program,
    model: &Model,
    control: &Control,
) -> Result<Claims, Obstacle> {
    let hart = model.reset(compiled.routines[0].code.start)?;
    let (mut layout, mut steps) =
        (Layout::new(Code { model, hart, segments: &program.segments }), Vec::new());
    for id in compiled.unit.function_ids() {
        structure::flaw(compiled, id).map_or(Ok(()), |flaw| Err(Obstacle::ImpossibleMap(flaw)))?;
        steps.extend(simulate::claims(compiled, id, &mut layout, control)?);
    }
    Ok(Claims { steps })
}

/// The proof alone.
pub(crate) fn prove(compiled: &Compiled, model: &Model, control: &Control) -> Result<(), Obstacle> {
    let claims = state_claims(compiled, &compiled.program(), model, control)?;
    let doubts = claims.doubts(&mut Solver::new(control), 1);
    doubts.first().map_or(Ok(()), |doubt| Err(Obstacle::of_doubt(doubt, compiled)))
}

/// What the runs have shown so far.
#[derive(Default)]
struct Runs {
    inputs: usize,
    unfinished: usize,
    nodes: usize,
    divergence: Option<Divergence>,
}

impl Runs {
    fn add(
        &mut self,
        tracer: &mut Tracer,
        trial: &Trial,
        most_nodes: usize,
        coverage: &mut Coverage,
    ) {
        if self.divergence.is_some() {
            return;
        }
        match tracer.run(trial, most_nodes, coverage) {
            Traced::Agreed(nodes, is_finished) => {
                self.inputs += 1;
                self.unfinished += usize::from(!is_finished);
                self.nodes += nodes;
            }
            Traced::Diverged(divergence) => self.divergence = Some(*divergence),
        }
    }

    fn summary(&self, compiled: &Compiled) -> String {
        let Some(found) = &self.divergence else {
            let cut = match self.unfinished {
                0 => String::new(),
                count => {
                    format!("; {count} of them ran too long or faulted, and agreed until then")
                }
            };
            return format!(
                "values, memory and calls agree on {}{cut}",
                counted(self.inputs, "input")
            );
        };
        let function = &compiled.unit[found.function];
        let place = found.node.map_or_else(
            || format!("between the trees of {}", function.name),
            |node| {
                format!(
                    "at {} ({}:{})",
                    function.describe(node),
                    function.source.name(),
                    function[node].line
                )
            },
        );
        format!("the first difference is {place}: {}", found.what)
    }
}

/// Runs and explores from each of `entries`. The proof is of every function in the unit.
pub fn validate(
    compiled: &Compiled,
    entries: &[FunctionId],
    model: &Arc<Model>,
    wants_certificate: bool,
    control: &Control,
) -> Result<Validation, Diagnostic> {
    let (unit, program) = (&compiled.unit, compiled.program());
    if let Some(flaw) = unit.function_ids().find_map(|id| structure::flaw(compiled, id)) {
        return Err(refusal(format!("the compiler's map is impossible: {flaw}")));
    }
    let (mut runs, mut coverage) = (Runs::default(), Coverage::new(unit));
    let mut tracers = Vec::new();
    for &entry in entries {
        control.report("running both sides", runs.inputs as u64, None);
        let mut tracer = Tracer::new(compiled, &program, entry, model, control)?;
        let most = runs.nodes + (NODES_FOR_TRACES / entries.len()).max(8 * unit[entry].nodes.len());
        for trial in trials(compiled, entry, &tracer.caller.layout)
            .iter()
            .take_while(|_| control.check().is_ok())
        {
            let share = (most.saturating_sub(runs.nodes) / 8).max(NODES_FOR_A_TRACE);
            runs.add(&mut tracer, trial, share, &mut coverage);
        }
        tracers.push(tracer);
    }

    control.report("proving", 0, None);
    let mut solver = Solver::new(control);
    let stated = state_claims(compiled, &program, model, control);
    let none = Claims { steps: Vec::new() };
    let claims = stated.as_ref().unwrap_or(&none);
    let doubts = claims.doubts(&mut solver, MOST_DOUBTS);
    let is_proved = stated.is_ok() && doubts.is_empty() && runs.divergence.is_none();
    let certificate = (is_proved && wants_certificate).then(|| {
        let title = format!("The code of {} simulates its TRIL", unit.name());
        claims.certificate(&title, |site| site.describe(unit), &mut solver)
    });

    control.report("exploring", 0, None);
    let suspects = if runs.divergence.is_none() { &doubts[..] } else { &[] };
    let time = if suspects.is_empty() { TIME_TO_EXPLORE } else { TIME_TO_HUNT };
    solver.set_deadline(Some(Instant::now() + time));
    solver.set_query_limit(time / 3);
    unit.function_ids().for_each(|id| coverage.find_dead(unit, id, &mut solver));
    for (&function, tracer) in entries.iter().zip(&mut tracers) {
        let symbol =
            |(index, ty): (usize, Type)| Term::symbol(&format!("parameter {index}"), ty.bits());
        let call = paths::Call {
            unit,
            addresses: &compiled.addresses,
            function,
            stack: tracer.stack(),
            arguments: unit[function]
                .parameter_types()
                .into_iter()
                .enumerate()
                .map(symbol)
                .collect(),
            memory: Term::memory("$memory"),
            mapped: None,
            most_decisions: reach::MOST_DECISIONS,
            most_nodes: reach::MOST_NODES,
        };
        let mut search =
            Exploration::new(call, |index| tracer.caller.layout.buffer_address(index), suspects);
        while let Some(trials) = search.next(&mut coverage, &mut solver) {
            trials
                .iter()
                .for_each(|trial| runs.add(tracer, trial, reach::MOST_NODES, &mut coverage));
            if !suspects.is_empty() && runs.divergence.is_some() {
                break;
            }
        }
        coverage.is_partial |= !search.is_exhaustive();
    }

    let mut finding = Finding::new(match runs.divergence {
        Some(_) => Verdict::Unsafe(()),
        None if is_proved => Verdict::Safe(()),
        None => Verdict::Unknown(Undecided::default()),
    });
    finding.input = runs.divergence.as_ref().map(|found| found.input.clone());
    finding.certificate = certificate.filter(|_| finding.verdict.is_safe());
    let shown =
        runs.divergence.as_ref().map_or(entries, |found| std::slice::from_ref(&found.entry));
    finding.list("function", shown.iter().map(|&id| unit[id].heading()));
    finding.say("trace", runs.summary(compiled));
    if let Some(results) = runs.divergence.as_ref().and_then(|found| found.results.clone()) {
        finding.say("results", results);
    }
    let obstacle = |doubt: Option<&Doubt>| {
        let unproved = || Some(Obstacle::of_doubt(doubt?, compiled).to_string());
        stated.as_ref().err().map(ToString::to_string).or_else(unproved)
    };
    let structural =
        obstacle(doubts.iter().find(|doubt| doubt.about.1.label.aspect == Aspect::Structure))
            .or_else(|| (doubts.len() == MOST_DOUBTS).then(|| "not checked to the end".to_owned()));
    finding.say("structure", structural.unwrap_or_else(|| structure::summary(compiled)));
    let (summary, dead, unreached) = coverage.report(unit, &unit.called_from(entries));
    finding.say("exploration", summary);
    finding.list("dead", dead);
    finding.list("unreached", unreached);
    let proved = format!(
        "the code simulates the TRIL for all inputs and any number of iterations ({})",
        counted(claims.steps.len(), "obligation")
    );
    let refuted = || runs.divergence.as_ref().map(|_| "a run differs".to_owned());
    finding.say(
        "proof",
        obstacle(doubts.first()).or_else(refuted).map_or(proved, |why| format!("none: {why}")),
    );
    if finding.verdict.is_safe() {
        finding.list("assumes", assumptions(compiled, model));
    }
    Ok(Validation { finding, divergence: runs.divergence })
}

fn assumptions(compiled: &Compiled, model: &Model) -> Vec<String> {
    let outside = compiled.unit.outside_callees().into_iter();
    let mut all = vec![
        "the stack is large enough, and pointers reach neither code nor any of a frame but the symbols that `loadaddr` names".to_owned(),
        format!("instructions do what the model {} {} says, and misaligned accesses work", model.name(), model.version()),
    ];
    all.extend(
        outside.map(|name| format!("`{name}`, which is not defined here, keeps to the psABI")),
    );
    all
}
