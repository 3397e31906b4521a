//! `strata lockstep`.

use std::path::PathBuf;

use strata_base::OutputKind;
use strata_protocol::{Agreement, Command};
use strata_session::{LockstepRequest, Session};

use crate::console::Console;
use crate::frontend::{self, FrontendOptions};
use crate::options::{CoreOptions, TargetProgramOptions, TimeLimit, parse_number};
use crate::status::{Failure, Status};

const EXAMPLES: &str = "\
Examples:
  strata lockstep ./program --target :1234 --stride --record run.strata
  strata lockstep run.strata --spec ../sail-riscv     check it again, with no target
  strata lockstep run.strata --target :1234           replay it on a target, which is written to
  strata lockstep ./program --rtl core.v --top core --binding core.toml

Exit status: 0 they agree, 1 they differ, 2 bad input or a failed link, 3 stopped early";

/// Run a target and the model together, and stop at the first instruction on which they differ
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// The ELF that the target runs, a TRIL function to load into it, or a recording
    file: PathBuf,

    /// HOST:PORT, :PORT for loopback, or the path of a Unix socket
    #[arg(long, conflicts_with = "rtl")]
    target: Option<String>,

    /// Stop after N instructions
    #[arg(long, value_name = "N", value_parser = parse_number)]
    steps: Option<u64>,

    /// Compare only at breakpoints, which is much faster. It writes to the target, to mask interrupts
    /// and to go back after a mismatch. It misses a wrong value that is overwritten before the next
    /// comparison
    #[arg(long, conflicts_with = "rtl")]
    stride: bool,

    /// Take from the target the effect of an instruction or CSR that the model lacks
    #[arg(long)]
    adopt: bool,

    /// Keep what the target did in a recording
    #[arg(long, value_name = "OUT")]
    record: Option<PathBuf>,

    /// Open the debugger where lockstep stops
    #[arg(long)]
    debug: bool,

    #[command(flatten)]
    limit: TimeLimit,

    #[command(flatten)]
    frontend: FrontendOptions,

    #[command(flatten)]
    program: TargetProgramOptions,

    #[command(flatten)]
    core: CoreOptions,
}

pub fn run(args: Args, console: &Console) -> Result<Status, Failure> {
    let Args { target, steps, stride, adopt, .. } = args;
    let options = args.program.open_options(&args.file);
    let options =
        console.work(None, |control| args.core.apply(args.frontend.apply(options), control))?;
    // Asked before the run, which cannot be had again.
    strata_base::note_input(&args.file);
    super::output(&args.record, OutputKind::Recording)?;
    let request = LockstepRequest { target, steps, stride, adopt, record: args.record.is_some() };
    let (mut session, outcome) = console
        .work(args.limit.timeout, |control| Session::lockstep(&options, &request, control))?;
    console.control().reset();
    let saved = args.record.map(|path| session.execute(&Command::Save(path), console.control()));
    let (mut shown, reason) = (outcome.clone(), outcome.reason.clone().unwrap_or_default());
    shown.reason.take_if(|_| outcome.outcome == Agreement::Failed);
    console.emit(shown, serde_json::to_value(&outcome)?)?;
    let status = match outcome.outcome {
        Agreement::Agreed => Status::Success,
        Agreement::Diverged => Status::Negative,
        Agreement::Interrupted => Status::Unknown,
        Agreement::Failed => {
            console.error(reason);
            Status::BadInput
        }
    };
    saved.transpose()?;
    if !args.debug && !args.frontend.is_asked_for() {
        return Ok(status);
    }
    let of_session = frontend::run(session, &args.frontend, console)?;
    Ok(if status == Status::Success { of_session } else { status })
}
