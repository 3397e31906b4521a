//! `strata attach`.

use std::path::PathBuf;

use strata_session::Session;

use crate::console::Console;
use crate::frontend::{self, FrontendOptions};
use crate::options::{TargetProgramOptions, TimeLimit};
use crate::status::{Failure, Status};

const EXAMPLES: &str = "\
Examples:
  strata attach :1234 ./program -e 'break main' -e continue -e descend
  strata attach /tmp/qemu.sock examples/abs.tril --args -5 -e load";

/// Debug a board, an emulator or a process through its GDB stub
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// HOST:PORT, :PORT for loopback, or the path of a Unix socket
    target: String,

    /// The ELF that the target runs, or a program or TRIL function for `load`
    file: Option<PathBuf>,

    #[command(flatten)]
    limit: TimeLimit,

    #[command(flatten)]
    frontend: FrontendOptions,

    #[command(flatten)]
    program: TargetProgramOptions,
}

pub fn run(args: Args, console: &Console) -> Result<Status, Failure> {
    let mut options = args.frontend.apply(args.program.open_options(args.file.unwrap_or_default()));
    options.timeout = args.limit.timeout;
    let session = console.work(None, |control| Session::attach(&args.target, &options, control))?;
    frontend::run(session, &args.frontend, console)
}
