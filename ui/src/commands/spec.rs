//! `strata spec`.

use std::path::PathBuf;

use clap::ValueHint;
use strata_diff::Request;
use strata_isa::{Environment, Model, ModelRequest};

use crate::console::Console;
use crate::options::TimeLimit;
use crate::status::{Failure, Status};

/// Check a Sail model, or compare it with the built-in one
#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  strata spec check ~/sail-riscv\n  strata spec diff ~/sail-riscv"
)]
pub struct Args {
    #[command(subcommand)]
    action: Action,
}

#[derive(clap::Subcommand)]
enum Action {
    Check(Check),
    Diff(Diff),
}

/// Load a model, run its own tests, and report what it holds or each problem with its place
#[derive(clap::Args)]
#[command(after_help = "Example:\n  strata spec check ~/sail-riscv --isa rv32imac")]
struct Check {
    /// The model, such as a sail-riscv checkout [default: the built-in model]
    #[arg(value_hint = ValueHint::DirPath, env = "STRATA_SPEC")]
    dir: Option<PathBuf>,

    /// Check it for this ISA string [default: its own configuration, on RV64 and RV32]
    #[arg(long, value_name = "STRING")]
    isa: Option<String>,

    /// Override the model's configuration
    #[arg(long, value_name = "FILE.json")]
    config: Option<PathBuf>,
}

/// Prove that the built-in model and DIR's agree on integer instructions, and test the rest
#[derive(clap::Args)]
#[command(after_help = "Example:\n  strata spec diff ~/sail-riscv --isa rv32imac --only mulh,c.lw")]
struct Diff {
    /// The other model, such as a sail-riscv checkout
    #[arg(value_hint = ValueHint::DirPath)]
    dir: PathBuf,

    /// Compare for this ISA string [default: all that the built-in model has, on RV64 and RV32]
    #[arg(long, value_name = "STRING")]
    isa: Option<String>,

    /// Compare only these instructions
    #[arg(long, value_name = "MNEMONIC,...", value_delimiter = ',')]
    only: Vec<String>,

    #[command(flatten)]
    limit: TimeLimit,
}

pub fn run(args: Args, console: &Console) -> Result<Status, Failure> {
    match args.action {
        Action::Check(args) => check(args, console),
        Action::Diff(args) => diff(args, console),
    }
}

fn check(Check { dir, isa, config }: Check, console: &Console) -> Result<Status, Failure> {
    let request =
        ModelRequest { spec: dir, isa, config, xlen: None, environment: Environment::Bare };
    let mut problems = Vec::new();
    for inventory in Model::check(&request)? {
        let own: Vec<_> = inventory.problems.iter().map(ToString::to_string).collect();
        let mut object = serde_json::to_value(&inventory)?;
        object["ok"] = own.is_empty().into();
        object["problems"] = own.clone().into();
        console.emit(&inventory, object)?;
        for problem in own {
            if !problems.contains(&problem) {
                console.error(&problem);
                problems.push(problem);
            }
        }
    }
    Ok(if problems.is_empty() { Status::Success } else { Status::Negative })
}

fn diff(args: Diff, console: &Console) -> Result<Status, Failure> {
    let only = args.only.iter().map(|name| name.trim().to_owned()).collect();
    let request = Request { spec: args.dir, isa: args.isa, only };
    let report =
        console.work(args.limit.timeout, |control| strata_diff::compare(&request, control))?;
    let mut object = serde_json::to_value(&report)?;
    object["verdict"] = report.word().into();
    console.emit(&report, object)?;
    Ok(Status::of(&report.verdict()))
}
