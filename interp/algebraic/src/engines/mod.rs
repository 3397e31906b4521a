//! The ways to a verdict. Each gives one, or says in [`Findings`] why it has none.

mod algebraic;
mod concolic;
mod exhaustive;
mod symbolic;
mod turns;

pub use algebraic::Algebraic;
pub use concolic::concolic;
pub use exhaustive::Exhaustive;
pub use symbolic::Symbolic;
pub use turns::take_turns;

use crate::replay::{Replayed, replay};
use crate::task::Task;
use crate::{Counterexample, Midway, Proof, listing, sample};
use std::time::Duration;
use strata_base::Control;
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

fn empty_certificate(task: &Task) -> Certificate {
    Certificate::new(&format!("Proof obligations for {}", listing::signature(task)))
}

fn proof(
    task: &Task,
    method: &'static str,
    inner_types: Vec<String>,
    certificate: Option<Certificate>,
) -> Proof {
    let mut assumptions: Vec<String> =
        task.precondition.iter().map(ToString::to_string).filter(|text| text != "true").collect();
    for input in task.inputs.iter().filter(|input| input.buffer.is_some()) {
        let (name, limit) = (&input.name, task.layout.buffer_limit());
        assumptions.push(format!(
            "{name} points to a buffer of its own at {:#x}, of at most {limit:#x} bytes",
            input.value.as_u64().unwrap_or_default()
        ));
    }
    if task.wants_termination() {
        assumptions.push("a run that traps or exits has ended".to_owned());
    }
    match &task.midway {
        Some(Midway { path, .. }) => {
            assumptions.push(format!(
                "registers and memory are as this path has them at tick {}",
                path.steps
            ));
            assumptions.extend(path.condition.iter().map(Term::to_string));
        }
        None => assumptions.extend([
            "the function is entered as the psABI says, with floats rounding to nearest".to_owned(),
            "memory starts as the program's file has it".to_owned(),
        ]),
    }
    assumptions.extend([
        format!(
            "the stack, which starts at {:#x}, is large enough and apart from other memory",
            task.layout.stack_pointer
        ),
        format!(
            "instructions do what the model {} {} says, in user mode, on one hart",
            task.model.name(),
            task.model.version()
        ),
    ]);
    Proof {
        method,
        types: [vec![listing::signature(task)], inner_types].concat(),
        assumptions,
        certificate,
    }
}
