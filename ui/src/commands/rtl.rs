//! `strata rtl`.

use std::path::PathBuf;
use std::sync::Arc;

use serde_json::{Value, json};
use strata_base::{Control, Output, OutputKind, Verdict};
use strata_protocol::{Agreement, StopReason};
use strata_rtl::{DEEPEST, Mnemonics, Outcome, Request};
use strata_session::Session;
use strata_subject::{OpenOptions, Subject};

use crate::console::Console;
use crate::frontend::{self, FrontendOptions, Relay};
use crate::options::{BindingOptions, ModelOptions, TimeLimit};
use crate::status::{Failure, Status};

const EXAMPLES: &str = "\
Examples:
  strata rtl check examples/core/core.v --top core --binding examples/core/core.toml
  strata rtl check picorv32.v wrapper.v --top core --binding core.toml --only slt,sltu --depth 20

Exit status: 0 SAFE, 1 UNSAFE, 2 bad usage or input, 3 UNKNOWN";

/// Check a processor core in Verilog against the Sail model
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    #[command(subcommand)]
    action: Action,
}

#[derive(clap::Subcommand)]
enum Action {
    Check(Check),
}

/// Prove that a core does what the model says for every program, or find the shortest that breaks it
#[derive(clap::Args)]
#[command(after_help = EXAMPLES, mut_arg("binding", |binding| binding.required(true)))]
struct Check {
    /// Verilog or SystemVerilog, or one .btor file
    #[arg(required = true, value_name = "FILE.v")]
    files: Vec<PathBuf>,

    /// Judge only these instructions; a `*` ends a prefix. Any may still come first
    #[arg(long, value_name = "MNEMONIC,...", value_delimiter = ',')]
    only: Vec<String>,

    /// Look no further than this many cycles after reset [default: as far as 300 s allow]
    #[arg(long, value_name = "CYCLES", value_parser = clap::value_parser!(u32).range(..=i64::from(DEEPEST)))]
    depth: Option<u32>,

    /// Write a counterexample's waveform
    #[arg(long, value_name = "OUT")]
    vcd: Option<PathBuf>,

    /// Write a proof's obligations as SMT-LIB, for another solver to check
    #[arg(long, value_name = "OUT.smt2")]
    certificate: Option<PathBuf>,

    /// Open a counterexample in the debugger, at the cycle that goes wrong
    #[arg(long)]
    open: bool,

    #[command(flatten)]
    limit: TimeLimit,

    #[command(flatten)]
    core: BindingOptions,

    #[command(flatten)]
    frontend: FrontendOptions,

    #[command(flatten)]
    model: ModelOptions,
}

pub fn run(
    Args { action: Action::Check(args) }: Args,
    console: &Console,
) -> Result<Status, Failure> {
    let started = std::time::Instant::now();
    let design =
        Arc::new(console.work(args.limit.timeout, |control| args.core.load(&args.files, control))?);
    let output = |path: &Option<PathBuf>| {
        path.as_ref().map(|path| Output::new(path, OutputKind::Text)).transpose()
    };
    let (vcd, certificate) = (output(&args.vcd)?, output(&args.certificate)?);
    let timeout = args.limit.timeout.map(|limit| limit.saturating_sub(started.elapsed()));
    let options = args.frontend.apply(args.model.open_options(""));
    let request = Request { only: Mnemonics(args.only), depth: args.depth };
    let timed = OpenOptions { timeout, ..options.clone() };
    let outcome = console
        .work(None, |control| strata_jobs::check_core(&design, &timed, &request, control))?;
    console.emit(strata_jobs::core_report(&outcome), object(&outcome)?)?;

    let (proof, run) = (outcome.verdict.proof(), outcome.verdict.counterexample());
    match (certificate, proof) {
        (Some(output), Some(proof)) => output.write(proof.certificate.to_string())?,
        (Some(_), None) => console.note("nothing was proved, so no certificate is written"),
        (None, _) => {}
    }
    match (vcd, run) {
        (Some(output), Some(run)) => output.write(run.vcd(&design))?,
        (Some(_), None) => console.note("there is no counterexample, so no waveform is written"),
        (None, _) => {}
    }
    if let Some(run) = run.filter(|_| args.open || args.frontend.is_asked_for()) {
        console.control().reset();
        let subject = Subject::of_counterexample(&design, run, &options)?;
        frontend::run(
            Session::of_core_counterexample(subject, run, console.control())?,
            &args.frontend,
            console,
        )?;
    }
    Ok(Status::of(&outcome.verdict))
}

fn object(outcome: &Outcome) -> Result<Value, Failure> {
    let mut object = json!({ "verdict": outcome.verdict.word() });
    let evidence = match &outcome.verdict {
        Verdict::Safe(proof) => json!({ "induction": proof.induction }),
        Verdict::Unsafe(run) => serde_json::to_value(run)?,
        Verdict::Unknown(it) => {
            json!({ "depth": outcome.depth, "established": it.established, "reasons": it.reasons })
        }
    };
    evidence.as_object().into_iter().flatten().for_each(|(key, value)| object[key] = value.clone());
    object["claims"] = serde_json::to_value(&outcome.rows)?;
    object["left_out"] = outcome
        .left_out
        .iter()
        .map(|(why, names)| json!({ "reason": why, "instructions": names }))
        .collect();
    object["assumptions"] = json!(outcome.assumptions);
    Ok(object)
}

/// `strata run --rtl`. The model drives the devices, so the run ends where the core departs from it.
pub fn run_on_core(
    options: &OpenOptions,
    control: &Control,
    console: &Console,
) -> Result<Status, Failure> {
    let (mut session, relay) = (Session::open(options, control)?, Relay::new(console, control));
    session.on_output(relay.listener());
    let (lockstep, stop) = session.lockstep_with_core(None, control)?;
    relay.finish()?;
    let status = match (stop, lockstep.outcome) {
        (StopReason::Exited { status }, _) => Status::Other(status as u8),
        (_, Agreement::Diverged) => Status::Negative,
        (_, Agreement::Interrupted) => Status::Unknown,
        _ => Status::BadInput,
    };
    let message = (!matches!(status, Status::Other(_))).then(|| lockstep.to_string());
    message.iter().for_each(|message| console.note(format_args!("strata: {message}")));
    if console.is_json() {
        let mut object = json!({ "status": status.code(), "instructions": lockstep.agreed });
        message.into_iter().for_each(|message| object["message"] = message.into());
        console.object(&object)?;
    }
    Ok(status)
}
