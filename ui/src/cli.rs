//! Reads the command line, runs the command, and reports how it ended.

use std::ffi::{OsStr, OsString};
use std::path::Path;
use std::sync::LazyLock;

use clap::{CommandFactory, Parser};
use signal_hook::consts::{SIGPIPE, SIGXFSZ};

use crate::commands::Command;
use crate::console::Console;
use crate::status::{Failure, Status};

const EXAMPLE: &str = "\
Examples:
  strata examples/abs.tril --args -5                             step it, down into Sail
  strata prove examples/abs.tril --ensures 'output nonnegative'  find the input that breaks it
  strata run ./program -- argument                               run a RISC-V Linux program

Exit status: 0 done or SAFE, 1 UNSAFE or a failed command, 2 bad usage or input, 3 UNKNOWN";

static VERSION: LazyLock<String> =
    LazyLock::new(|| format!("{} ({})", env!("CARGO_PKG_VERSION"), strata_smt::version()));

/// A time-travel debugger and prover for RISC-V, driven by one Sail semantics
#[derive(Parser)]
#[command(name = "strata", version = VERSION.as_str(), after_help = EXAMPLE, max_term_width = 110)]
#[command(
    override_usage = "strata FILE [OPTIONS] [-- PROGRAM_ARG...]\n       strata COMMAND [OPTIONS]"
)]
pub struct Cli {
    #[command(subcommand)]
    command: Command,

    /// Print one JSON object per line
    #[arg(long, global = true)]
    json: bool,
}

pub fn run() -> Status {
    let cli = Cli::parse_from(with_default_command(std::env::args_os().collect()));
    let console = Console::new(cli.json);
    // Caught, it makes a write past `ulimit -f` an error that can be reported.
    signal_hook::flag::register(SIGXFSZ, Default::default()).expect("SIGXFSZ can be caught");
    match cli.command.run(&console) {
        Ok(status) => status,
        Err(Failure::ClosedPipe) => Status::signal(SIGPIPE),
        Err(Failure::Error(message)) => {
            console.error(message);
            Status::BadInput
        }
    }
}

/// `strata FILE` means `strata debug FILE`.
fn with_default_command(mut arguments: Vec<OsString>) -> Vec<OsString> {
    let first = arguments.iter().skip(1).find(|word| *word != "--json");
    if first.is_some_and(|word| !is_meant_as_command(word)) {
        arguments.insert(1, "debug".into());
    }
    arguments
}

/// A near miss that is no file counts as well, so that clap suggests the right spelling.
fn is_meant_as_command(word: &OsStr) -> bool {
    let Some(word) = word.to_str() else {
        return false;
    };
    let could_be_typo = !word.contains(['.', '/', '-']) && !Path::new(word).exists();
    let names = |name| name == word || could_be_typo && strsim::jaro(name, word) > 0.8;
    ["help", "-h", "--help", "-V", "--version"].contains(&word)
        || Cli::command().get_subcommands().any(|c| names(c.get_name()))
}
