//! `strata run`.

use std::io::{self, Write};

use serde_json::{Map, Value, json};
use signal_hook::consts::SIGPIPE;
use strata_base::Control;
use strata_jobs::{RunOutcome, RunStratum, Streams};
use strata_languages::Ending;
use strata_protocol::Stream;
use strata_subject::OpenOptions;

use crate::console::Console;
use crate::frontend::Relay;
use crate::languages::{LanguageOptions, l1};
use crate::options::{CoreOptions, ProgramOptions, TimeLimit, one_of};
use crate::serial::Serial;
use crate::status::{Failure, Status};

const EXAMPLES: &str = "\
Examples:
  strata run ./program -- argument
  strata run examples/abs.tril --args -5
  strata run --bios fw_dynamic.bin --kernel Image --initrd initrd --append console=ttyS0
  strata run library.elf --function sum --args 'i32[1,2,3],3'";

/// Run a program or a function to its end
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// What to run: the source or TRIL's trees in an interpreter, or the machine code
    #[arg(long, default_value = "machine", ignore_case = true)]
    #[arg(value_parser = one_of(&[("source", RunStratum::Source), ("tril", RunStratum::Tril), ("machine", RunStratum::Machine)]))]
    stratum: RunStratum,

    /// L1, with --stratum source: print each send, read and output on standard error
    #[arg(long)]
    log: bool,

    /// Print the count of instructions and the engine's figures on standard error
    #[arg(long)]
    stats: bool,

    #[command(flatten)]
    limit: TimeLimit,

    #[command(flatten)]
    program: ProgramOptions,

    #[command(flatten)]
    core: CoreOptions,

    #[command(flatten)]
    language: LanguageOptions,
}

pub fn run(args: Args, console: &Console) -> Result<Status, Failure> {
    // Ctrl-C is the program's, like any other signal.
    let control = Control::default();
    let control = args.limit.timeout.map_or(control.clone(), |limit| control.with_timeout(limit));
    // Nothing is recorded, so nothing can leak.
    let options = OpenOptions { env_all: true, ..args.language.apply(args.program.open_options()) };
    if !args.core.rtl.is_empty() {
        return super::rtl::run_on_core(&args.core.apply(options, &control)?, &control, console);
    }
    let mut options = OpenOptions { is_foreground: true, ..options };
    if Ending::of(&options.file) == Some(Ending::L1) {
        return l1::run(&options, args.stratum, args.log, &control, console);
    }
    let serial = Serial::connect(&mut options, &control, console)?;
    let mut outcome = if console.is_json() {
        let relay = Relay::new(console, &control);
        let streams = Streams::Listener(Box::new(relay.listener()));
        let outcome = strata_jobs::run(&options, args.stratum, streams, &control);
        relay.finish()?;
        outcome?
    } else {
        let streams = Streams::Host { replayed: Box::new(write_unchanged) };
        strata_jobs::run(&options, args.stratum, streams, &control)?
    };
    serial.disconnect(&mut outcome);
    report(&outcome, args.stats, console)
}

/// A replay writes what the program wrote. As for a program that does not check, a write that fails is lost.
fn write_unchanged(stream: Stream, bytes: &[u8]) {
    match stream {
        Stream::Stdout | Stream::Debugger => io::stdout().write_all(bytes).unwrap_or_default(),
        Stream::Stderr => io::stderr().write_all(bytes).unwrap_or_default(),
    }
}

/// Shows how a run ended, and gives its status.
pub(super) fn report(
    outcome: &RunOutcome,
    with_stats: bool,
    console: &Console,
) -> Result<Status, Failure> {
    let status = Status::Other(outcome.status as u8);
    if status != Status::signal(SIGPIPE) {
        outcome.messages.iter().for_each(|message| console.note(format_args!("strata: {message}")));
    }
    if console.is_json() {
        console.object(&summary(outcome, with_stats))?;
        return Ok(status);
    }
    outcome.result.iter().try_for_each(|line| console.line(line))?;
    if with_stats {
        console.note(format_args!("instructions: {}", outcome.instructions));
        outcome.stats.iter().for_each(|(name, value)| console.note(format!("{name}: {value}")));
    }
    Ok(status)
}

fn summary(outcome: &RunOutcome, with_stats: bool) -> Value {
    let mut object = json!({ "status": outcome.status, "instructions": outcome.instructions });
    if let Some((result, buffers)) = outcome.result.split_first() {
        object["result"] = json!(result);
        object["buffers"] = json!(buffers);
    }
    if !outcome.messages.is_empty() {
        object["message"] = json!(outcome.messages.join("\n"));
    }
    if with_stats {
        let stats = outcome.stats.iter().map(|(name, value)| (name.clone(), json!(value)));
        object["stats"] = stats.collect::<Map<_, _>>().into();
        // Scripts know these two by their first names.
        for (name, first_name) in [("traces", "summaries"), ("blocks", "regions")] {
            if let Some(figure) = object["stats"].get(name).cloned() {
                object["stats"][first_name] = figure;
            }
        }
    }
    object
}
