//! `strata debug`, which is also what `strata FILE` means.

use strata_session::Session;

use crate::console::Console;
use crate::frontend::{self, FrontendOptions};
use crate::languages::LanguageOptions;
use crate::options::{CoreOptions, ProgramOptions, TimeLimit};
use crate::status::{Failure, Status};

const EXAMPLES: &str = "\
Examples:
  strata examples/abs.tril --args -5
  strata debug ./program -e 'break main' -e continue -- argument
  strata debug ./program --batch --json -e continue -e backtrace";

/// Step a program forwards and backwards, from its source down to Sail (the default command)
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    #[command(flatten)]
    frontend: FrontendOptions,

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
    let mut options = args.frontend.apply(args.language.apply(args.program.open_options()));
    options.timeout = args.limit.timeout;
    let options = console.work(None, |control| args.core.apply(options, control))?;
    let session = console.work(None, |control| Session::open(&options, control))?;
    frontend::run(session, &args.frontend, console)
}
