//! Decides whether `main` agrees with `harness` on every input.

use super::interpreter::{Outcome, run};
use super::pass::Call;
use super::symbolic::SymbolicRun;
use super::syntax::{Function, INPUTS, Program, Triple};
use itertools::Itertools;
use strata_base::{Control, Diagnostic, Undecided, Verdict};
use strata_smt::{GaveUp, Solution, Solver};
use strata_term::Term;

/// Unrolling stops at this many rounds, or at this many terms.
const MOST_ROUNDS: u64 = 1 << 18;
const MOST_TERMS: usize = 20_000;
/// Up to this width, runs that outlast the unrolling can be run one by one, so it stops sooner.
pub const NARROW_BITS: u32 = 4;
const MOST_NARROW_TERMS: usize = 2_000;
/// How long the interpreter runs before closed forms are tried.
const SHORT_RUN: u64 = 1 << 22;

/// How agreement was shown.
#[derive(Clone, Copy, Debug)]
pub struct Proof {
    /// The most jumps back that were followed on terms.
    pub unrolled: u64,
    pub closed_forms: usize,
    /// The inputs whose runs outlasted that, and were run in the interpreter.
    pub inputs_run: usize,
}

#[derive(Clone, Copy, Debug)]
pub struct Disagreement {
    pub inputs: Triple,
    pub harness: Outcome,
    pub main: Outcome,
}

pub fn equiv(
    program: &Program,
    control: &Control,
) -> Result<Verdict<Proof, Disagreement>, Diagnostic> {
    program.require_no_holes(program.sides()[1])?;
    Ok(compare(program, [0; 3], &mut Solver::new(control)))
}

pub(super) fn symbols(program: &Program, names: [&str; 3]) -> [Term; 3] {
    names.map(|name| Term::symbol(name, program.bits))
}

pub(super) fn constants(program: &Program, values: Triple) -> [Term; 3] {
    values.map(|value| Term::constant(program.bits, value.into()))
}

/// Small values are easier to read and quicker to run, so they are asked for first.
pub(super) fn solve_for(
    unknowns: [Term; 3],
    question: &[Term],
    solver: &mut Solver,
) -> Result<Option<Triple>, GaveUp> {
    let values = |solution: Solution| unknowns.map(|unknown| solution.value(unknown) as u64);
    let Some(any) = solver.solve(question)?.map(values) else { return Ok(None) };
    if any.iter().all(|&value| value < 256) {
        return Ok(Some(any));
    }
    let are_small = unknowns.map(|unknown| unknown.ult(unknown.like(256)));
    Ok(solver.solve(&[question, &are_small].concat()).ok().flatten().map(values).or(Some(any)))
}

/// The outcome on known values. A run that is too long for the interpreter is left to closed forms.
pub(super) fn outcome(
    program: &Program,
    function: &Function,
    values: [Triple; 2],
    solver: &mut Solver,
) -> Result<Outcome, GaveUp> {
    let most_steps = if program.bits <= NARROW_BITS { u64::MAX } else { SHORT_RUN };
    if let Some(outcome) = run(program, function, values, most_steps, solver.control()) {
        return Ok(outcome);
    }
    let [inputs, holes] = values.map(|values| constants(program, values));
    let mut execution = SymbolicRun::new(Call { function, inputs, holes });
    while !execution.is_over() && execution.rounds < MOST_ROUNDS {
        execution.deepen(solver)?;
    }
    match execution.ends {
        ends if ends.faults == Term::TRUE => Ok(Outcome::Faults(None)),
        ends if ends.diverges == Term::TRUE => Ok(Outcome::Diverges),
        ends if let (Term::TRUE, Some(result)) = (ends.returns, ends.result.as_u64()) => {
            Ok(Outcome::Returns(result))
        }
        _ => {
            Err(GaveUp::Incomplete(format!("`{}` runs too long on {:?}", function.name, values[0])))
        }
    }
}

fn replay(
    program: &Program,
    [inputs, holes]: [Triple; 2],
    solver: &mut Solver,
) -> Result<Option<Disagreement>, GaveUp> {
    let [harness, main] =
        program.sides().map(|side| outcome(program, side, [inputs, holes], solver));
    let (harness, main) = (harness?, main?);
    Ok((harness != main).then_some(Disagreement { inputs, harness, main }))
}

pub(super) fn compare(
    program: &Program,
    holes: Triple,
    solver: &mut Solver,
) -> Verdict<Proof, Disagreement> {
    let mut agreed = None;
    decide(program, holes, &mut agreed, solver).unwrap_or_else(|why| {
        let bound = |jumps| format!("they agree wherever both end within {jumps} jumps back");
        Verdict::Unknown(Undecided {
            reasons: vec![why.to_string()],
            established: agreed.map(bound).into_iter().collect(),
        })
    })
}

/// `agreed` is set to the number of jumps back within which there is no disagreement.
fn decide(
    program: &Program,
    holes: Triple,
    agreed: &mut Option<u64>,
    solver: &mut Solver,
) -> Result<Verdict<Proof, Disagreement>, GaveUp> {
    let inputs = symbols(program, INPUTS);
    let call = |function| Call { function, inputs, holes: constants(program, holes) };
    let mut sides = program.sides().map(|function| SymbolicRun::new(call(function)));
    let most_terms = if program.bits <= NARROW_BITS { MOST_NARROW_TERMS } else { MOST_TERMS };
    loop {
        sides.iter_mut().try_for_each(|side| side.deepen(solver))?;
        let [harness, main] = &sides;
        let have_ended =
            Term::all(sides.iter().filter(|side| !side.is_over()).map(|side| side.ends.any()));
        if let Some(found) =
            solve_for(inputs, &[have_ended, harness.ends.agree(&main.ends).not()], solver)?
        {
            let unconfirmed =
                || Verdict::unknown(format!("the solver's input {found:?} did not replay"));
            return Ok(
                replay(program, [found, holes], solver)?.map_or_else(unconfirmed, Verdict::Unsafe)
            );
        }
        let unrolled = harness.rounds.max(main.rounds).saturating_sub(1);
        let proof = Proof {
            unrolled,
            closed_forms: harness.closed_forms() + main.closed_forms(),
            inputs_run: 0,
        };
        *agreed = Some(unrolled);
        if harness.is_over() && main.is_over() {
            return Ok(Verdict::Safe(proof));
        } else if unrolled >= MOST_ROUNDS || harness.size() + main.size() > most_terms {
            return run_the_rest(program, holes, have_ended, proof, solver);
        }
    }
}

/// Runs the inputs on which unrolling did not come to an end: all if they are few, and else one.
fn run_the_rest(
    program: &Program,
    holes: Triple,
    have_ended: Term,
    mut proof: Proof,
    solver: &mut Solver,
) -> Result<Verdict<Proof, Disagreement>, GaveUp> {
    let inputs = symbols(program, INPUTS);
    if program.bits > NARROW_BITS {
        let long = solve_for(inputs, &[have_ended.not()], solver)?;
        let found = long.map(|long| replay(program, [long, holes], solver)).transpose()?.flatten();
        let why = "a loop does more than count, and may run too long to unroll";
        return found.map(Verdict::Unsafe).ok_or_else(|| GaveUp::Incomplete(why.to_owned()));
    }
    let is_read = |input| program.sides().iter().any(|side| side.reads_input(input));
    let [a, b, c] = [0, 1, 2].map(|input| 0..=if is_read(input) { program.mask() } else { 0 });
    for values in itertools::iproduct!(a, b, c).map(Triple::from).collect_vec() {
        let mut point = Solution::default();
        inputs
            .into_iter()
            .zip(constants(program, values))
            .for_each(|(input, value)| point.set(input, value));
        if !point.holds(have_ended) {
            proof.inputs_run += 1;
            if let Some(found) = replay(program, [values, holes], solver)? {
                return Ok(Verdict::Unsafe(found));
            }
        }
    }
    Ok(Verdict::Safe(proof))
}
