//! `strata litmus`.

use std::path::PathBuf;
use std::sync::atomic::{AtomicU64, Ordering};

use serde_json::json;
use strata_base::{Control, Source};
use strata_isa::{Environment, Model, ModelRequest};
use strata_weak::litmus::{Log, Runner};
use strata_weak::{CatModel, WeakError, in_parallel};

use crate::console::Console;
use crate::options::{ModelOptions, TimeLimit};
use crate::status::{Failure, Status};
use crate::weak::WeakOptions;

const EXAMPLES: &str = "\
Examples:
  strata litmus examples/message.litmus
  strata litmus examples/message.litmus --explain --cat tso
  strata litmus tests/*.litmus --cat herd/libdir/riscv.cat --timeout 10

--timeout applies to each test.";

/// List every final state that a memory model allows a litmus test, as herd7 does
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// Litmus tests for RISC-V
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,

    /// Add an execution that meets the condition and a repair, or the cycle that forbids it
    #[arg(long)]
    explain: bool,

    #[command(flatten)]
    limit: TimeLimit,

    #[command(flatten)]
    weak: WeakOptions,

    #[command(flatten)]
    model: ModelOptions,
}

pub fn run(args: Args, console: &Console) -> Result<Status, Failure> {
    if args.weak.wants_witness() && args.files.len() > 1 {
        return Err("a witness is drawn or opened for one test at a time".into());
    }
    let cat = CatModel::load(&args.weak.cat)?;
    let ModelOptions { spec, isa, config } = args.model.clone();
    let request = ModelRequest { spec, isa, config, xlen: None, environment: Environment::User };
    let runner = Runner::new(Model::load(&request)?, cat, args.weak.unroll)?;
    let logs = console.work(None, |control| run_all(&args, &runner, control))?;

    let (mut is_malformed, mut is_unknown) = (false, false);
    for (file, log) in args.files.iter().zip(&logs) {
        let file = file.display().to_string();
        match log {
            Ok(log) => console.emit(log.lines().join("\n") + "\n\n", describe(&file, log))?,
            Err(error) if error.is_unknown() => {
                is_unknown = true;
                let object =
                    json!({ "file": file, "verdict": "UNKNOWN", "reason": error.to_string() });
                console.emit(format!("UNKNOWN {file}: {error}\n\n"), object)?;
            }
            Err(error) => {
                is_malformed = true;
                console.error(error.naming(&file));
            }
        }
    }
    match &logs[..] {
        _ if is_malformed => Ok(Status::BadInput),
        _ if is_unknown => Ok(Status::Unknown),
        [Ok(log)] => {
            args.weak.show(log.witness.as_ref(), args.model.open_options(&args.files[0]), console)
        }
        _ => Ok(Status::Success),
    }
}

fn run_all(
    args: &Args,
    runner: &Runner,
    control: &Control,
) -> Result<Vec<Result<Log, WeakError>>, WeakError> {
    let (started, explains) = (AtomicU64::new(0), args.explain || args.weak.wants_witness());
    in_parallel(&args.files, |file| {
        let done = started.fetch_add(1, Ordering::Relaxed);
        control.report("running litmus tests", done, Some(args.files.len() as u64));
        let limited = args.limit.timeout.map(|limit| control.with_timeout(limit));
        runner.run(&Source::read(file)?, explains, limited.as_ref().unwrap_or(control))
    })
}

fn describe(file: &str, log: &Log) -> serde_json::Value {
    json!({
        "file": file,
        "test": log.name,
        "states": log.states,
        "observation": log.observation(),
        "positive": log.positive,
        "negative": log.negative,
        "cut": log.was_cut,
        "explanation": log.explanation,
    })
}
