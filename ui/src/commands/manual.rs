//! `strata manual`.

use std::path::PathBuf;

use clap::CommandFactory;

use crate::cli::Cli;
use crate::console::Console;
use crate::status::{Failure, Status};

/// Print the manual page, or write one for every command
#[derive(clap::Args)]
#[command(after_help = "Example:\n  strata manual | man -l -")]
pub struct Args {
    /// Write strata.1 and a page for each command into DIR
    #[arg(short, long, value_name = "DIR")]
    output: Option<PathBuf>,
}

pub fn run(args: Args, console: &Console) -> Result<Status, Failure> {
    if let Some(folder) = args.output {
        clap_mangen::generate_to(Cli::command(), &folder)
            .map_err(|error| format!("cannot write into {}: {error}", folder.display()))?;
    } else {
        let mut page = Vec::new();
        clap_mangen::Man::new(Cli::command()).render(&mut page)?;
        console.bytes(&page)?;
    }
    Ok(Status::Success)
}
