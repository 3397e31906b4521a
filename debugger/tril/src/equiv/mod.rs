//! Whether two functions do the same: return the same, leave the same memory, and trap alike.
//!
//! Both sides are machine code. TRIL is compiled, and counts only once its code is proved to
//! simulate it. `runs` looks for a difference on edge and random inputs, `induction` for a proof that
//! covers loops, and `search` follows paths for either, up to a bound.

mod guess;
mod induction;
mod origins;
mod pair;
mod runs;
mod search;
mod segments;

pub(crate) use pair::Pair;
pub(crate) use runs::{Difference, Ending};

use crate::check::concrete::refusal;
use crate::check::counted;
use crate::{Compiled, Finding, Verdict, validate};
use induction::Induction;
use runs::{Compared, Runner};
use search::Paths;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;
use strata_base::{Control, Diagnostic};
use strata_isa::Model;
use strata_program::{Function, Program};
use strata_property::Expression;
use strata_smt::{Solution, Solver};

/// The instructions that each input gets at first, and then if it has not finished.
const SHORT_RUN: u64 = 1 << 12;
const LONG_RUNS: [u64; 2] = [1 << 20, 1 << 25];
const MOST_LONG_RUNS: [usize; 2] = [96, 12];
/// Induction learns from runs of at most this many instructions.
const SAMPLE_RUN: u64 = 800;
const SAMPLES: usize = 24;
const TIME_FOR_A_GUESS: Duration = Duration::from_secs(2);

#[derive(Clone)]
pub struct Side {
    /// As the user would spell it.
    pub name: String,
    pub program: Arc<Program>,
    pub function: Function,
    pub tril: Option<Arc<Compiled>>,
}

impl Side {
    pub(crate) fn of_tril(compiled: Compiled) -> Self {
        let (function, program) =
            (compiled.declaration(compiled.unit.entry()), Arc::new(compiled.program()));
        Self {
            name: compiled.unit.name().to_owned(),
            program,
            function,
            tril: Some(Arc::new(compiled)),
        }
    }
}

pub struct Comparison {
    pub sides: [Side; 2],
    pub model: Arc<Model>,
    pub requires: Option<Expression>,
    pub sysroot: Option<PathBuf>,
}

pub(crate) enum Decided {
    /// With the method.
    Equal(String),
    Different(Box<Difference>),
    Unknown {
        reasons: Vec<String>,
        established: Vec<String>,
    },
}

/// Part of the time that is left.
fn share(control: &Control, parts: u32) -> Control {
    control.remaining().map_or_else(|| control.clone(), |left| control.with_timeout(left / parts))
}

pub(crate) fn decide(pair: &Pair, control: &Control) -> Result<Decided, Diagnostic> {
    let unknown =
        |reason: String| Ok(Decided::Unknown { reasons: vec![reason], established: Vec::new() });
    let known = match Solver::new(control).solve(&[pair.requires]) {
        Ok(known) => known.ok_or_else(|| {
            refusal("no input satisfies the precondition, outside the programs' own memory")
        })?,
        Err(why) => return unknown(why.to_string()),
    };
    let trils = || pair.sides.iter().filter_map(|side| side.tril.as_ref());
    let landmarks =
        trils().flat_map(|compiled| compiled.unit[compiled.unit.entry()].constants()).collect();
    let decided = compare(pair, &known, &runs::inputs(pair, &known, landmarks), control)?;
    if !matches!(decided, Decided::Unknown { .. })
        && let Some(why) =
            trils().find_map(|compiled| validate::prove(compiled, &pair.task.model, control).err())
    {
        return unknown(format!(
            "the code compiled from the TRIL is not proved to be right: {why}"
        ));
    }
    Ok(decided)
}

fn compare(
    pair: &Pair,
    known: &Solution,
    inputs: &[Solution],
    control: &Control,
) -> Result<Decided, Diagnostic> {
    control.report("running both sides", 0, None);
    let (mut runner, mut finished, mut unfinished) = (Runner::new(pair)?, Vec::new(), Vec::new());
    for input in inputs {
        match runner.compare(input, SHORT_RUN, control) {
            Compared::Different(found) => return Ok(Decided::Different(found)),
            Compared::Same(instructions) => finished.push((instructions, input)),
            Compared::Open => unfinished.push(input),
        }
    }
    let mut agreed = finished.len();

    control.report("looking for an invariant", 0, None);
    finished.retain(|&(instructions, _)| instructions <= SAMPLE_RUN);
    finished.sort_by_key(|&(instructions, _)| std::cmp::Reverse(instructions));
    let alike = finished.chunk_by(|a, b| a.0 == b.0).count().max(1);
    let varied = finished
        .chunk_by(|a, b| a.0 == b.0)
        .flat_map(|runs| runs.iter().take(SAMPLES.div_ceil(alike)));
    let samples: Vec<_> =
        varied.step_by(alike.div_ceil(SAMPLES)).map(|&(_, input)| input).collect();
    let mut solver = Solver::new(&share(control, 2));
    solver.set_query_limit(TIME_FOR_A_GUESS);
    if let Some(mut induction) = Induction::new(pair, &samples)
        && induction.prove(&mut solver) == Ok(true)
    {
        return Ok(Decided::Equal(match induction.cuts() {
            0 => "comparing every path".to_owned(),
            cuts => {
                format!("an invariant that relates the two sides, at {}", counted(cuts, "loop"))
            }
        }));
    }

    control.report("running both sides for longer", 0, None);
    let hurried = share(control, 3);
    for (limit, most) in LONG_RUNS.into_iter().zip(MOST_LONG_RUNS) {
        for input in std::mem::take(&mut unfinished).into_iter().rev().take(most) {
            match runner.compare(input, limit, &hurried) {
                Compared::Different(found) => return Ok(Decided::Different(found)),
                Compared::Same(_) => agreed += 1,
                Compared::Open => unfinished.push(input),
            }
        }
    }

    let mut paths = Paths::new(pair, known, control)?;
    let stopped = match paths.run(&mut runner) {
        Ok(Some(found)) => return Ok(Decided::Different(found)),
        Ok(None) if paths.gaps.is_empty() => {
            return Ok(Decided::Equal("following every path".to_owned()));
        }
        Ok(None) => None,
        Err(why) => {
            Some(format!("{why}, with paths left and no invariant that relates the two sides"))
        }
    };
    let established = vec![
        format!(
            "they agree on every input on which each runs for at most {} instructions, the bound reached",
            paths.bound()
        ),
        format!("they agree on {}", counted(agreed, "edge and random input")),
    ];
    Ok(Decided::Unknown { reasons: paths.gaps.into_iter().chain(stopped).collect(), established })
}

pub(crate) fn assumptions(pair: &Pair) -> Vec<String> {
    let (model, precondition) =
        (&pair.task.model, pair.task.precondition.iter().map(ToString::to_string));
    let general = [
        "each is entered as the psABI says, with floats rounding to nearest and its globals as its file has them".to_owned(),
        "the stack is large enough and apart from other memory".to_owned(),
        format!("instructions do what the model {} {} says, in user mode, on one hart", model.name(), model.version()),
    ];
    precondition.chain(pair.assumptions.iter().cloned()).chain(general).collect()
}

pub fn equiv(comparison: &Comparison, control: &Control) -> Result<Finding, Diagnostic> {
    let pair = Pair::new(comparison, control)?;
    let [left, right] = comparison.sides.each_ref().map(|side| &side.name);
    let decided = decide(&pair, control)?;
    let mut finding = Finding::new(Verdict::Unknown);
    match decided {
        Decided::Equal(method) => {
            finding.verdict = Verdict::Safe;
            finding.say(
                "equivalent",
                format!("{left} and {right} return the same and leave the same memory"),
            );
            finding.say("method", method);
            finding.list("assumes", assumptions(&pair));
        }
        Decided::Different(found) => {
            (finding.verdict, finding.input) = (Verdict::Unsafe, Some(found.input));
            finding.say("left", format!("{left} {}", found.outcomes[0]));
            finding.say("right", format!("{right} {}", found.outcomes[1]));
        }
        Decided::Unknown { reasons, established } => {
            finding.list("reason", reasons);
            finding.list("established", established);
        }
    }
    let trils = comparison.sides.iter().filter_map(|side| side.tril.as_ref());
    let functions = trils.map(|compiled| &compiled.unit[compiled.unit.entry()]);
    finding.list(
        "function",
        functions.filter(|function| function.inferred).map(|function| function.heading()),
    );
    Ok(finding)
}
