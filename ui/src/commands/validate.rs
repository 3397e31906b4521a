//! `strata validate`.

use std::path::PathBuf;
use std::time::Duration;

use strata_base::OutputKind;
use strata_jobs::Finding;
use strata_languages::Ending;
use strata_session::Session;

use crate::console::Console;
use crate::frontend::{self, FrontendOptions};
use crate::languages::{LanguageOptions, l1};
use crate::options::{ModelOptions, TimeLimit, TrilOptions};
use crate::status::{Failure, Status};

const EXAMPLES: &str = "\
Examples:
  strata validate examples/abs.tril --certificate abs.smt2
  strata validate examples/abs.tril --patch '+08=subw a0,zero,a0' --open

Exit status: 0 SAFE, 1 UNSAFE, 2 bad usage or input, 3 UNKNOWN";

const DEFAULT_TIMEOUT: Duration = Duration::from_secs(120);

/// Check TRIL against its compiled code: by runs, by structure, by exploration and by proof
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    #[command(flatten)]
    tril: TrilOptions,

    /// Write the proof's obligations as SMT-LIB, for another solver to check
    #[arg(long, value_name = "OUT.smt2")]
    certificate: Option<PathBuf>,

    /// First replace an instruction, at a hexadecimal offset from `strata compile`; repeatable
    #[arg(long, value_name = "[FUNCTION]+OFFSET=INSTRUCTION")]
    patch: Vec<String>,

    /// Open a failing run in the debugger, at the first node whose value differs
    #[arg(long)]
    open: bool,

    #[command(flatten)]
    limit: TimeLimit,

    #[command(flatten)]
    frontend: FrontendOptions,

    #[command(flatten)]
    model: ModelOptions,

    #[command(flatten)]
    language: LanguageOptions,
}

pub fn run(args: Args, console: &Console) -> Result<Status, Failure> {
    let certificate = super::output(&args.certificate, OutputKind::Text)?;
    let options = args.frontend.apply(args.language.apply(args.tril.open_options(&args.model)));
    let timeout = args.limit.timeout.or(Some(DEFAULT_TIMEOUT));
    if Ending::of(&options.file) == Some(Ending::L1) {
        let (validation, failing) = console
            .work(timeout, |control| strata_jobs::validate_l1(&options, &args.patch, control))?;
        let status = l1::report(&validation, console)?;
        super::write_certificate(certificate, validation.verdict.proof(), console)?;
        if let Some(run) = failing.filter(|_| args.open) {
            frontend::run(Session::of_failing_run(run)?, &args.frontend, console)?;
        }
        return Ok(status);
    }
    let validation = console.work(timeout, |control| {
        strata_jobs::validate(&options, &args.patch, args.certificate.is_some(), control)
    })?;
    let status = report(&validation.finding, console)?;
    super::write_certificate(certificate, validation.finding.certificate.as_ref(), console)?;
    if args.open
        && let Some(session) = validation.failing_run()?.map(Session::of_failing_run).transpose()?
    {
        frontend::run(session, &args.frontend, console)?;
    }
    Ok(status)
}

pub(super) fn report(finding: &Finding, console: &Console) -> Result<Status, Failure> {
    console.emit(finding.lines().join("\n"), finding.json())?;
    Ok(Status::of(&finding.verdict))
}
