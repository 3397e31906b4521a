//! The ways to a verdict. Each gives one, or says in [`Findings`] why it has none.

mod algebraic;
mod concolic;
mod exhaustive;
mod long_runs;
mod symbolic;
mod turns;

pub use algebraic::Algebraic;
pub use concolic::concolic;
pub use exhaustive::Exhaustive;
pub use long_runs::LongRuns;
pub use symbolic::Symbolic;
pub use turns::take_turns;

use crate::advice::Advice;
use crate::replay::{Replayed, replay};
use crate::task::Task;
use crate::{Counterexample, Proof, Verdict, listing, sample};
use std::time::Duration;
use strata_base::{Control, Undecided};
use strata_smt::{Certificate, Solution, Solver};
use strata_term::Term;

/// The measure of the first round's turns.
pub const TURN: Duration = Duration::from_millis(800);
const MOST_REASONS: usize = 6;
/// How long an input that is only suspected may run, and how much longer for each unit of its size.
const TRIAL_INSTRUCTIONS: u64 = 20_000_000;
const INSTRUCTIONS_PER_UNIT: u64 = 40;
/// An input with a larger number would keep a loop going for too long to be worth trying.
const LARGEST_TRIED: u128 = 1 << 24;

#[derive(Default)]
pub struct Findings {
    pub reasons: Vec<String>,
    pub established: Vec<String>,
    pub notes: Vec<String>,
    pub advice: Option<Advice>,
}

impl Findings {
    pub fn doubt(&mut self, reason: impl ToString) {
        let reason = reason.to_string();
        if self.reasons.len() < MOST_REASONS && !self.reasons.contains(&reason) {
            self.reasons.push(reason);
        }
    }
}

fn trial(task: &Task, input: &Solution, control: &Control) -> Option<Counterexample> {
    let size = Some(sample::magnitude(task, input)).filter(|&size| size <= LARGEST_TRIED);
    let limit = TRIAL_INSTRUCTIONS + INSTRUCTIONS_PER_UNIT * size.unwrap_or(0) as u64;
    if let Replayed::Fails(found) = replay(task, input, limit, control) {
        Some(found)
    } else {
        None
    }
}

/// Solutions with small inputs, which run briefly and read well, smallest first.
fn small_solutions(task: &Task, question: &[Term], solver: &mut Solver) -> Vec<Solution> {
    let limits = [1 << 3, 1 << 8, 1 << 14, 1 << 21, LARGEST_TRIED as u64].into_iter();
    limits
        .filter_map(|limit| {
            solver.solve(&[question, &[sample::within(task, limit)]].concat()).ok()?
        })
        .collect()
}

/// What becomes of a proof in which no run returns.
fn vacuous() -> Verdict {
    let reason = "no run returns, so any postcondition would hold; `--ensures true` asks only that no run traps";
    Verdict::Unknown(Undecided { reasons: vec![reason.to_owned()], established: Vec::new() })
}

fn empty_certificate(task: &Task) -> Certificate {
    Certificate::new(&format!("Proof obligations for {}", listing::signature(task)))
}

fn proof(
    task: &Task,
    method: &'static str,
    inner_types: Vec<String>,
    certificate: Option<Certificate>,
) -> Proof {
    Proof {
        method,
        types: [vec![listing::signature(task)], inner_types].concat(),
        assumptions: task.assumptions(),
        certificate,
    }
}
