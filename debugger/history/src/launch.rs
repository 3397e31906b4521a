//! Bringing a subject to its first instruction.

use crate::Tap;
use crate::recording::{Beginning, Recording};
use strata_concrete::ConcreteMachine;
use strata_machine::{HartId, HostAccess, Journal, Machine, MachineState, SpaceId};
use strata_platform::{Call, CallLayout};
use strata_program::Argument;
use strata_protocol::Error;
use strata_subject::{Subject, platform_options};

/// A machine that is about to run its first instruction.
pub struct Launched {
    pub machine: ConcreteMachine,
    pub call: Option<CallLayout>,
    pub beginning: Beginning,
}

/// Output goes to `tap`, or without one to the host. A recording begins as it was recorded.
pub fn launch(
    subject: &Subject,
    arguments: Vec<Argument>,
    tap: Option<&Tap>,
) -> Result<Launched, Error> {
    let mut options = platform_options(&subject.options)?;
    options.call =
        subject.function.clone().map(|function| Call { function, arguments: arguments.clone() });
    if let Some(tap) = tap {
        options = tap.platform_options(options);
    }
    let mut journal = Journal::new();
    let (beginning, platform, call) = match &subject.recording {
        Some(sections) => {
            let beginning = Recording::new(sections, subject).beginning(arguments)?;
            let platform =
                strata_platform::resume(&beginning.platform, &options).map_err(Error::part)?;
            let call = options
                .call
                .as_ref()
                .map(|call| CallLayout::unlinked(&subject.program, call))
                .transpose()
                .map_err(Error::part)?;
            journal.set_access(HostAccess::Sealed);
            (beginning, platform, call)
        }
        None => {
            let mut launch = strata_platform::launch(&subject.program, &subject.model, &options)
                .map_err(Error::part)?;
            for preparation in &subject.preparations {
                // Blocks of the heap that were never in use together may overlap, which does no harm.
                _ = preparation.apply(&mut launch.hart, &mut launch.memory);
            }
            let mut machine = MachineState::new(launch.hart, launch.memory);
            for (number, hart) in (1..).zip(launch.other_harts) {
                machine.add_hart(HartId(number), hart, SpaceId(0));
            }
            let platform =
                launch.platform.save().expect("a platform that was just made can be saved");
            let file = subject.recorded_file();
            (Beginning { machine, platform, arguments, file }, launch.platform, launch.call)
        }
    };
    let platform = if let Some(tap) = tap { tap.observe(platform) } else { platform };
    let machine = ConcreteMachine::of(
        subject.model.clone(),
        beginning.machine.clone(),
        platform,
        journal,
        subject.options.engine,
    );
    Ok(Launched { machine, call, beginning })
}

/// A function's result and buffers, once it has returned.
pub fn returned_values(call: &CallLayout, machine: &mut dyn Machine) -> Vec<String> {
    let (model, machine) = (machine.model().clone(), std::cell::RefCell::new(machine));
    let register = |name: &str| {
        model
            .slot(name)
            .and_then(|slot| machine.borrow_mut().register(slot).ok())
            .map_or(strata_term::Term::word(0), |value| value.term())
    };
    match call.result(register).filter(|result| !result.is_constant()) {
        Some(symbolic) => vec![symbolic.to_string()],
        None => call.report(
            |name| register(name).as_u64().unwrap_or_default(),
            |address, out| machine.borrow_mut().read_bytes(address, out).is_ok(),
        ),
    }
}
