//! `strata completions`.

use clap::CommandFactory;
use clap_complete::Shell;

use crate::cli::Cli;
use crate::console::Console;
use crate::status::{Failure, Status};

/// Print a shell's completion script
#[derive(clap::Args)]
#[command(after_help = "Example:\n  source <(strata completions bash)")]
pub struct Args {
    shell: Shell,
}

pub fn run(args: Args, console: &Console) -> Result<Status, Failure> {
    let mut script = Vec::new();
    clap_complete::generate(args.shell, &mut Cli::command(), "strata", &mut script);
    console.bytes(&script)?;
    Ok(Status::Success)
}
