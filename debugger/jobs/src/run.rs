//! Running a program to its end, with no history.

use crate::interpret::interpret_call;
use crate::languages::interpret_rubevm;
use crate::outcome::{GAVE_UP, RunOutcome, RunStratum, SIGNALLED, SIGSEGV, STUCK};
use std::time::Instant;
use strata_base::Control;
use strata_history::{Execution, Launched, Listener, Run, Tap, launch, returned_values};
use strata_languages::rubevm::RubeVm;
use strata_languages::rwb::Rwb;
use strata_machine::{Halt, Journal, Machine, Stop, Tick, Triggers};
use strata_platform::CallLayout;
use strata_protocol::Error;
use strata_subject::{CodeMap, OpenOptions, Subject};

/// A run keeps no history, so what its tap holds is dropped this often.
const SLICE: u64 = 1 << 20;

/// Where a run's output goes.
pub enum Streams {
    /// The program has the host's own. A replay never touches the host, so what the recorded
    /// program wrote goes to the listener.
    Host {
        replayed: Listener,
    },
    Listener(Listener),
}

/// Runs a program or a function.
pub fn run(
    options: &OpenOptions,
    stratum: RunStratum,
    streams: Streams,
    control: &Control,
) -> Result<RunOutcome, Error> {
    let subject = Subject::load(options)?;
    if subject.written_in::<Rwb>().is_some() {
        return Err(Error::refused(
            "an RWB program has many runs: `strata prove` checks all, and `strata debug` steps one",
        ));
    }
    let Some(rubevm) = subject.written_in::<RubeVm>() else {
        return run_subject(&subject, stratum, streams, control);
    };
    if stratum == RunStratum::Source {
        return interpret_rubevm(&subject, &rubevm, control);
    }
    let mut outcome = run_subject(&subject, stratum, streams, control)?;
    // Every fault is lowered to the same bad load, so only the interpreter can say which it was.
    if outcome.status == SIGNALLED + SIGSEGV {
        outcome.messages = interpret_rubevm(&subject, &rubevm, control)?.messages;
    }
    Ok(outcome)
}

fn run_subject(
    subject: &Subject,
    stratum: RunStratum,
    streams: Streams,
    control: &Control,
) -> Result<RunOutcome, Error> {
    if stratum != RunStratum::Machine {
        return Ok(interpret_call(subject, control)?.0);
    }
    let arguments = subject.arguments()?;
    if subject.is_trace() {
        return Err(Error::refused(
            "this is the recording of a target: `strata lockstep` checks it, and `strata debug` opens it",
        ));
    } else if subject.recording.is_some() {
        let (Streams::Host { replayed: listener } | Streams::Listener(listener)) = streams;
        return replay(subject, Run::start(subject, arguments, Tap::default())?, listener, control);
    }
    let tap = match streams {
        Streams::Host { .. } => None,
        Streams::Listener(listener) => Some(Tap::to(listener)),
    };
    let Launched { mut machine, call, .. } = launch(subject, arguments, tap.as_ref())?;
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
    let mut outcome = conclude(&stop, subject, call.as_ref(), &mut machine);
    outcome.messages.extend(call.into_iter().flat_map(|call| call.skipped));
    Ok(RunOutcome { stats, ..outcome })
}

fn replay(
    subject: &Subject,
    Run { mut timeline, call, .. }: Run,
    listener: Listener,
    control: &Control,
) -> Result<RunOutcome, Error> {
    timeline.tap.listen(listener);
    let stop = timeline.advance(Tick::MAX, &Triggers::default(), control)?;
    if let Some(tick) = timeline.departure() {
        return Err(Error::refused(format!(
            "the replay departs from the recording, at or before tick {tick}"
        )));
    }
    let mut outcome = conclude(&stop, subject, call.as_ref(), timeline.machine());
    if subject.recording.as_ref().is_some_and(|sections| !sections.is_finished) {
        outcome
            .messages
            .push("the recording is unfinished: whatever wrote it was stopped".to_owned());
    }
    Ok(outcome)
}

pub(crate) fn conclude(
    stop: &Stop,
    subject: &Subject,
    call: Option<&CallLayout>,
    machine: &mut dyn Machine,
) -> RunOutcome {
    let instructions = machine.moment().tick.0;
    let pc =
        machine.register(subject.model.pc()).ok().and_then(|pc| pc.known()).unwrap_or_default();
    let ended = |status, why: &dyn std::fmt::Display| {
        let place = CodeMap::new(subject).address(pc);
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
        (Stop::Halted(Halt::Returned), Some(call)) => RunOutcome {
            result: returned_values(call, machine),
            instructions,
            ..RunOutcome::default()
        },
        (Stop::Halted(halt @ Halt::Signal { number, .. }), _) => ended(SIGNALLED + number, halt),
        (Stop::Halted(halt), _) => ended(STUCK, halt),
        _ => ended(GAVE_UP, &"the time limit was reached, so the outcome is UNKNOWN"),
    }
}
