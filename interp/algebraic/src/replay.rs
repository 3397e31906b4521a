//! Running an input on the concrete machine. Nothing is called a counterexample until this agrees.

use crate::task::Task;
use crate::task::scope::{Known, Names};
use crate::{Counterexample, Failure};
use std::sync::Arc;
use strata_base::Control;
use strata_concrete::{ConcreteMachine, Engine};
use strata_machine::{Halt, HostAccess, Journal, NoPlatform, Stop, Tick, Triggers};
use strata_platform::{Call, Options, PlatformKind, launch};
use strata_program::{Argument, format_scalar};
use strata_property::Goal;
use strata_smt::Solution;
use strata_symbolic::Path;
use strata_term::Term;

/// A run this short is over before compiling it would be.
const INTERPRETED: u64 = 64;

pub enum Replayed {
    Fails(Counterexample),
    /// It was still running, or out of stack, after so many instructions.
    Unfinished(Vec<Argument>, u64),
    /// It returned, with the postcondition.
    Passes,
    /// It could not be run or judged, or its input breaks the precondition.
    Inconclusive,
}

fn machine_for(task: &Task, arguments: &[Argument], input: &Solution) -> Option<ConcreteMachine> {
    let machine = |hart, memory, platform| {
        // The input is the solver's and not the user's, so the run may change no file.
        let mut journal = Journal::default();
        journal.set_access(HostAccess::ReadOnly);
        ConcreteMachine::new(task.model.clone(), hart, memory, platform, journal, Engine::Sail)
    };
    if task.midway.is_some() {
        let Path { mut hart, memory, .. } = task.start.with_witness(input.clone())?;
        hart.map_terms(|term| input.evaluate(term));
        return Some(machine(
            hart,
            memory.concrete(|term| input.value(term) as u64).ok()?,
            Box::new(NoPlatform),
        ));
    }
    let options = Options {
        platform: Some(PlatformKind::Linux),
        sysroot: task.sysroot.clone(),
        call: Some(Call { function: task.function.clone(), arguments: arguments.to_vec() }),
        console: Some(Arc::new(|_, _, _| {})),
        no_stdin: true,
        ..Options::default()
    };
    let launched = launch(&task.program, &task.model, &options).ok()?;
    Some(machine(launched.hart, launched.memory, launched.platform))
}

pub fn replay(task: &Task, input: &Solution, limit: u64, control: &Control) -> Replayed {
    try_replay(task, input, limit, control).unwrap_or(Replayed::Inconclusive)
}

fn try_replay(task: &Task, input: &Solution, limit: u64, control: &Control) -> Option<Replayed> {
    let arguments = task.arguments(input)?;
    let mut machine = machine_for(task, &arguments, input)?;
    let (hart, memory) = (machine.hart().clone(), machine.memory().clone());
    let mut bindings = task.bindings_for(|value| input.evaluate(value));
    if let Some(precondition) = &task.precondition {
        let (mut now, mut entry) = (Known(&hart, &memory), Known(&hart, &memory));
        let mut names = Names::new(task, &bindings, &mut now);
        names.entry = Some(&mut entry);
        names.allows_valid = true;
        precondition.truth(&mut names).ok().filter(|&holds| holds == Term::TRUE)?;
    }
    let mut stop = machine.run_to(Tick(INTERPRETED), &Triggers::default(), control);
    if stop == Stop::Limit {
        machine.set_engine(Engine::Jit);
        stop = machine.run_to(Tick(limit), &Triggers::default(), control);
    }
    if machine.pc() == task.layout.return_address {
        stop = Stop::Halted(Halt::Returned);
    }
    let stack_pointer = machine.hart().get(task.model.slot("sp")?);
    let is_out_of_stack = task.is_out_of_stack(stack_pointer);
    let failure = match (stop, &task.goal) {
        (Stop::Limit, _) => return Some(Replayed::Unfinished(arguments, machine.tick().0)),
        (Stop::Halted(Halt::Signal { .. }), _) if is_out_of_stack => {
            return Some(Replayed::Unfinished(arguments, machine.tick().0));
        }
        (Stop::Halted(halt @ (Halt::Signal { .. } | Halt::Trap(_))), Goal::Ensures(_)) => {
            let is_missing_import =
                task.layout.missing.iter().any(|import| import.0 == machine.pc());
            (!is_missing_import).then(|| Failure::Trap {
                place: task.describe(machine.pc()),
                what: halt.to_string(),
            })?
        }
        (Stop::Halted(Halt::Returned), Goal::Ensures(ensures)) => {
            let (mut now, mut entry) =
                (Known(machine.hart(), machine.memory()), Known(&hart, &memory));
            let result = task.result(&mut now).and_then(Term::as_u64);
            bindings.splice(0..0, task.result_binding(&mut now));
            let mut names = Names::new(task, &bindings, &mut now);
            names.entry = Some(&mut entry);
            if ensures.truth(&mut names).ok()?.as_bool()? {
                return Some(Replayed::Passes);
            }
            Failure::Postcondition {
                result: result.map(|bits| format_scalar(&task.layout.signature.result, bits)),
            }
        }
        (Stop::Halted(Halt::Returned), Goal::Terminates) => return Some(Replayed::Passes),
        _ => return None,
    };
    Some(Replayed::Fails(Counterexample::new(task, arguments, failure, machine.tick().0)))
}
