//! Running an input on the concrete machine. Nothing is called a counterexample until this agrees.

mod start;
mod stubs;

use crate::task::Task;
use crate::task::scope::{Known, Names};
use crate::{Counterexample, Failure};
use start::Start;
use strata_base::Control;
use strata_concrete::{ConcreteMachine, Engine};
use strata_isa::abi;
use strata_machine::{Breakpoint, Halt, Stop, Tick, Triggers};
use strata_program::format_scalar;
use strata_property::Goal;
use strata_smt::Solution;
use strata_symbolic::Step;
use strata_term::Term;
use stubs::Run;

/// A run this short is over before compiling it would be.
const INTERPRETED: u64 = 64;
/// How many ways to make a failing start plainer are tried.
const MOST_SIMPLIFICATIONS: usize = 24;

pub enum Replayed {
    Fails(Counterexample),
    /// It was still running, or out of stack. The failure is a placeholder.
    Unfinished(Counterexample),
    /// It returned, with the postcondition.
    Passes,
    Exits,
    /// It could not be run or judged, or its input breaks the precondition.
    Inconclusive,
}

/// A failure comes with the plainest start that shows it, so all that it lists matters.
pub fn replay(task: &Task, input: &Solution, limit: u64, control: &Control) -> Replayed {
    let run =
        |start: &Start| try_replay(task, start, limit, control).unwrap_or(Replayed::Inconclusive);
    let mut start = Start::new(task, input);
    let mut replayed = run(&start);
    // The solver may have put two areas in one place, if its question had no need to part them.
    if matches!(replayed, Replayed::Inconclusive)
        && let Some(at_home) = start.at_home()
    {
        (replayed, start) = (run(&at_home), at_home);
    }
    let Replayed::Fails(mut found) = replayed else { return replayed };
    let (mut next, mut plainer) = (0, start.plainer());
    for _ in 0..MOST_SIMPLIFICATIONS {
        let Some(candidate) = plainer.get(next) else { break };
        match run(candidate) {
            Replayed::Fails(simpler) => (found, plainer, next) = (simpler, candidate.plainer(), 0),
            _ => next += 1,
        }
    }
    Replayed::Fails(found)
}

fn try_replay(task: &Task, start: &Start, limit: u64, control: &Control) -> Option<Replayed> {
    let arguments = task.arguments(&start.input)?;
    let (machine, setup) = start.machine(&arguments)?;
    let (hart, memory) = (machine.hart().clone(), machine.memory().clone());
    let mut bindings = task.bindings_for(|value| start.input.evaluate(value));
    if let Some(precondition) = &task.precondition {
        let (mut now, mut entry) = (Known(&hart, &memory), Known(&hart, &memory));
        let mut names = Names::new(task, &bindings, &mut now);
        names.entry = Some(&mut entry);
        names.allows_valid = true;
        precondition.truth(&mut names).ok().filter(|&holds| holds == Term::TRUE)?;
    }
    let mut run = Run::new(task, start, machine, setup);
    let ending = finish(task, &mut run, limit, control)?;
    let Run { machine, setup, .. } = run;
    let found = |failure| Counterexample::new(task, arguments, setup, failure, machine.tick().0);
    let stack_pointer = machine.hart().term(task.model.slot(abi::name::SP)?);
    let stack_shift =
        task.start.memory.unknown().first().map_or(0, |stack| start.input.value(stack.shift));
    let is_out_of_stack =
        task.is_out_of_stack(stack_pointer.sub(stack_pointer.like(stack_shift)).as_u64()?);
    Some(match (ending, &task.goal) {
        (Ending::Exited, _) => Replayed::Exits,
        (Ending::Running, _) => {
            Replayed::Unfinished(found(Failure::Postcondition { result: None }))
        }
        (Ending::Trapped { .. }, _) if is_out_of_stack => {
            Replayed::Unfinished(found(Failure::Postcondition { result: None }))
        }
        (Ending::Trapped { place, what }, Goal::Ensures(_)) => {
            Replayed::Fails(found(Failure::Trap { place, what }))
        }
        (Ending::Trapped { .. }, Goal::Terminates) => Replayed::Exits,
        (Ending::Returned, Goal::Terminates) => Replayed::Passes,
        (Ending::Returned, Goal::Ensures(ensures)) => {
            let (mut now, mut entry) =
                (Known(machine.hart(), machine.memory()), Known(&hart, &memory));
            let result = task.result(&mut now).and_then(Term::as_u64);
            bindings.splice(0..0, task.result_binding(&mut now));
            let mut names = Names::new(task, &bindings, &mut now);
            names.entry = Some(&mut entry);
            if ensures.truth(&mut names).ok()?.as_bool()? {
                return Some(Replayed::Passes);
            }
            let result = result.map(|bits| format_scalar(&task.layout.signature.result, bits));
            Replayed::Fails(found(Failure::Postcondition { result }))
        }
    })
}

enum Ending {
    Returned,
    Exited,
    Trapped { place: String, what: String },
    Running,
}

/// `None` if the run cannot be followed.
fn finish(task: &Task, run: &mut Run, limit: u64, control: &Control) -> Option<Ending> {
    let back = task.midway.as_ref().map(|midway| midway.layout.return_address);
    let stack_pointer = task.model.slot(abi::name::SP)?;
    let breakpoints = task
        .start
        .stubs
        .addresses()
        .chain(back)
        .map(|address| Breakpoint { address, condition: None });
    let triggers = Triggers { breakpoints: breakpoints.collect(), ..Triggers::default() };
    loop {
        while let Some(step) = run.step_stub() {
            control.check().ok()?;
            match step {
                Step::Goes(_) => {}
                Step::Exits => return Some(Ending::Exited),
                Step::Unsupported(_) => return None,
                Step::Fails(what) => {
                    let back = run.machine.hart().get(task.model.slot(abi::name::RA)?);
                    return Some(Ending::Trapped { place: task.describe_call(back), what });
                }
            }
        }
        let machine = &mut run.machine;
        if machine.tick().0 >= INTERPRETED {
            machine.set_engine(Engine::Jit);
        }
        let until = if machine.tick().0 < INTERPRETED { INTERPRETED } else { limit };
        match machine.run_to(Tick(until), &triggers, control) {
            _ if task.start.is_return(machine.pc(), || machine.hart().term(stack_pointer))? => {
                return Some(Ending::Returned);
            }
            Stop::Cancelled => return None,
            Stop::Limit if machine.tick().0 >= limit => return Some(Ending::Running),
            Stop::Limit | Stop::Breakpoint { .. } => {}
            Stop::Halted(Halt::Returned) => return Some(Ending::Returned),
            Stop::Halted(halt @ (Halt::Signal { .. } | Halt::Trap(_)))
                if is_true_trap(task, machine) =>
            {
                return Some(Ending::Trapped {
                    place: task.describe(machine.pc()),
                    what: halt.to_string(),
                });
            }
            _ => return None,
        }
    }
}

/// It is none if the real machine has the instruction, or the real program has the function.
fn is_true_trap(task: &Task, machine: &ConcreteMachine) -> bool {
    let word = machine.memory().peek_value(machine.pc(), 4);
    task.layout.outside_at(machine.pc()).is_none()
        && !word.is_ok_and(|word| task.model.lacks(word as u32).is_some())
}
