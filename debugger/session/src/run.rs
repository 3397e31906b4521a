//! Running a program to its end, with no history.

use crate::modes::Execution;
use crate::subject::Launched;
use crate::timeline::{Listener, Stream, Tap};
use crate::{Error, OpenOptions, Session, Subject};
use std::io::Write;
use std::time::Instant;
use strata_base::Control;
use strata_machine::{Halt, Journal, Machine, Stop, Tick, Triggers};
use strata_platform::CallLayout;

/// The status of a run that could not be taken to its end, as for bad input.
const STUCK: i32 = 2;
/// The status of a run that ran out of time, as for `UNKNOWN`.
pub(crate) const GAVE_UP: i32 = 3;
/// A shell adds this to the number of the signal that ended a process.
pub(crate) const SIGNALLED: i32 = 128;
/// A run keeps no history, so what its tap holds is dropped this often.
const SLICE: u64 = 1 << 20;

/// What `run` executes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum RunStratum {
    /// TRIL's trees, in the interpreter.
    Tril,
    /// Machine code.
    #[default]
    Machine,
}

/// How a run ended.
#[derive(Clone, Debug, Default)]
pub struct RunOutcome {
    /// The program's exit status, or 128 plus the signal that ended it.
    pub status: i32,
    /// A function's result, then each of its buffers.
    pub result: Vec<String>,
    /// Why the run ended, if not by the program's own choice.
    pub messages: Vec<String>,
    /// How many were attempted.
    pub instructions: u64,
    /// Figures about the engine, by name.
    pub stats: Vec<(String, String)>,
}

/// Runs a program or a function. The program has the host's standard input and output.
pub fn run(
    options: &OpenOptions,
    stratum: RunStratum,
    control: &Control,
) -> Result<RunOutcome, Error> {
    run_to(options, stratum, None, control)
}

/// The same, with the program's output going to `listener`.
pub fn run_with_output(
    options: &OpenOptions,
    stratum: RunStratum,
    listener: impl FnMut(Stream, &[u8]) + Send + 'static,
    control: &Control,
) -> Result<RunOutcome, Error> {
    run_to(options, stratum, Some(Box::new(listener)), control)
}

fn run_to(
    options: &OpenOptions,
    stratum: RunStratum,
    listener: Option<Listener>,
    control: &Control,
) -> Result<RunOutcome, Error> {
    let subject = Subject::load(options)?;
    if stratum == RunStratum::Tril {
        return crate::tril::interpret(&subject, control);
    }
    let arguments = subject.arguments()?;
    if subject.is_trace() {
        return Err(Error::refused(
            "this is the recording of a target: `strata lockstep` checks it, and `strata debug` opens it",
        ));
    } else if subject.recording.is_some() {
        return replay(Session::start(subject, arguments)?, listener, control);
    }
    let tap = listener.map(Tap::to);
    let Launched { mut machine, call, .. } = subject.launch(arguments, tap.as_ref())?;
    *machine.journal_mut() = Journal::forgetful();
    let started = Instant::now();
    let stop = loop {
        match machine.run_to(machine.tick().after(SLICE), &Triggers::default(), control) {
            Stop::Limit => tap.iter().for_each(Tap::forget),
            stop => break stop,
        }
    };
    let seconds = started.elapsed().as_secs_f64();
    let mut stats = vec![
        ("seconds".to_owned(), format!("{seconds:.3}")),
        ("model".to_owned(), format!("{:?}", subject.model)),
    ];
    stats.extend(machine.statistics().rows());
    Ok(RunOutcome { stats, ..conclude(&stop, &subject, call.as_ref(), &mut machine) })
}

fn replay(
    mut session: Session,
    listener: Option<Listener>,
    control: &Control,
) -> Result<RunOutcome, Error> {
    // The platform's own writes are not repeated, so the recorded output is passed on here. As for
    // a program that does not check, a write that fails is lost.
    let to_host = |stream, bytes: &[u8]| match stream {
        Stream::Stdout => std::io::stdout().write_all(bytes).unwrap_or_default(),
        Stream::Stderr => std::io::stderr().write_all(bytes).unwrap_or_default(),
    };
    session.on_output(listener.unwrap_or_else(|| Box::new(to_host)));
    let timeline = &mut session.modes.concrete;
    let stop = timeline.advance(Tick::MAX, &Triggers::default(), control)?;
    if let Some(tick) = timeline.departure() {
        return Err(Error::refused(format!(
            "the replay departs from the recording, at or before tick {tick}"
        )));
    }
    let mut outcome = conclude(&stop, &session.subject, session.call.as_ref(), timeline.machine());
    if timeline.has_lost_output() {
        outcome
            .messages
            .push("the recording holds only the end of the program's output".to_owned());
    }
    Ok(outcome)
}

fn conclude(
    stop: &Stop,
    subject: &Subject,
    call: Option<&CallLayout>,
    machine: &mut dyn Machine,
) -> RunOutcome {
    let instructions = machine.moment().tick.0;
    let pc =
        machine.register(subject.model.pc()).ok().and_then(|pc| pc.known()).unwrap_or_default();
    let ended = |status, why: &dyn std::fmt::Display| {
        let place = crate::atlas::Atlas::new(subject).address(pc);
        RunOutcome {
            status,
            messages: vec![format!("stopped at {place}, tick {instructions}: {why}")],
            instructions,
            ..RunOutcome::default()
        }
    };
    match (stop, call) {
        (Stop::Halted(Halt::Exited { status }), _) => {
            RunOutcome { status: *status, instructions: instructions + 1, ..RunOutcome::default() }
        }
        (Stop::Halted(Halt::Returned), Some(call)) => {
            RunOutcome { result: report(call, machine), instructions, ..RunOutcome::default() }
        }
        (Stop::Halted(halt @ Halt::Signal { number, .. }), _) => ended(SIGNALLED + number, halt),
        (Stop::Halted(halt), _) => ended(STUCK, halt),
        _ => ended(GAVE_UP, &"the time limit was reached, so the outcome is UNKNOWN"),
    }
}

/// A function's result and buffers, once it has returned.
pub(crate) fn report(call: &CallLayout, machine: &mut dyn Machine) -> Vec<String> {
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
