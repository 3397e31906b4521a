//! Whether two functions do the same: return the same, leave the same memory, and trap alike.
//!
//! Both sides are machine code. TRIL is compiled, and counts only once its code is proved to
//! simulate it. `runs` looks for a difference on edge and random inputs, `induction` for a proof that
//! covers loops, and `search` follows paths for either, up to a bound.

mod accesses;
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
use crate::{Compiled, Finding, validate};
use induction::{Induction, Obstacle};
use runs::{Compared, Runner};
use search::Paths;
use segments::Lean;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;
use strata_base::{Control, Diagnostic, Undecided, Verdict};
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
/// After this many inputs, code with no loop gets a short try at a proof.
const FIRST_INPUTS: usize = 24;
/// The parts into which the time is divided, to give one to that try or to a question about guesses.
const SHORT_TURNS: u32 = 16;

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

/// Gives the method of the proof.
fn induce(
    pair: &Pair,
    samples: &[&Solution],
    lean: Lean,
    control: &Control,
) -> Result<String, Obstacle> {
    let (mut induction, mut solver) = (Induction::new(pair, samples, lean)?, Solver::new(control));
    solver
        .set_query_limit(control.remaining().map_or(Duration::MAX, |left| 2 * left / SHORT_TURNS));
    induction.prove(&mut solver)?;
    Ok(induction.method())
}

/// Short runs of many different lengths, out of these with their numbers of instructions.
fn samples(mut runs: Vec<(u64, &Solution)>) -> Vec<&Solution> {
    runs.retain(|&(instructions, _)| instructions <= SAMPLE_RUN);
    runs.sort_by_key(|&(instructions, _)| std::cmp::Reverse(instructions));
    let alike = || runs.chunk_by(|a, b| a.0 == b.0);
    let lengths = alike().count().max(1);
    let varied = alike().flat_map(|runs| runs.iter().take(SAMPLES.div_ceil(lengths)));
    varied.step_by(lengths.div_ceil(SAMPLES)).map(|&(_, input)| input).collect()
}

fn compare(
    pair: &Pair,
    known: &Solution,
    inputs: &[Solution],
    control: &Control,
) -> Result<Decided, Diagnostic> {
    control.report("running both sides", 0, None);
    let (mut runner, mut returned, mut unfinished) = (Runner::new(pair)?, Vec::new(), Vec::new());
    for (index, input) in inputs.iter().enumerate() {
        if index == FIRST_INPUTS
            && let Ok(method) = induce(pair, &[], Lean::Early, &share(control, SHORT_TURNS))
        {
            return Ok(Decided::Equal(method));
        }
        match runner.compare(input, SHORT_RUN, control) {
            Compared::Different(found) => return Ok(Decided::Different(found)),
            Compared::Same(instructions) => {
                returned.extend(instructions.map(|count| (count, input)))
            }
            Compared::Open => unfinished.push(input),
        }
    }
    let mut agreed = inputs.len() - unfinished.len();

    control.report("looking for an invariant", 0, None);
    let half = share(control, 2);
    let samples = samples(returned);
    let proof = match induce(pair, &[], Lean::Early, &half) {
        Err(Obstacle::Shape) => {
            induce(pair, &samples, Lean::Early, &half).or_else(|first| match first {
                Obstacle::Shape | Obstacle::Weak => {
                    induce(pair, &samples, Lean::Late, &half).map_err(|_| first)
                }
                _ => Err(first),
            })
        }
        proof => proof,
    };
    let obstacle = match proof {
        Ok(method) => return Ok(Decided::Equal(method)),
        Err(obstacle) => format!("no invariant relates the two sides: {obstacle}"),
    };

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
        Err(why) => Some(format!("{why}, with paths left")),
    };
    let established = vec![
        format!(
            "they agree on every input on which each runs for at most {} instructions, the bound reached",
            paths.bound()
        ),
        format!("they agree on {}", counted(agreed, "edge and random input")),
    ];
    let reasons = paths.gaps.into_iter().chain(stopped).chain([obstacle]).collect();
    Ok(Decided::Unknown { reasons, established })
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
    let mut finding = Finding::new(Verdict::Unknown(Undecided::default()));
    match decided {
        Decided::Equal(method) => {
            finding.verdict = Verdict::Safe(());
            finding.say(
                "equivalent",
                format!("{left} and {right} return the same and leave the same memory"),
            );
            finding.say("method", method);
            finding.list("assumes", assumptions(&pair));
        }
        Decided::Different(found) => {
            (finding.verdict, finding.input) = (Verdict::Unsafe(()), Some(found.input));
            finding.say("left", format!("{left} {}", found.outcomes[0]));
            finding.say("right", format!("{right} {}", found.outcomes[1]));
            if !pair.layouts[0].signature.declared {
                finding.say("note", pair::UNDECLARED);
            }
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
