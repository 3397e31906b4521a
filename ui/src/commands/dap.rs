//! `strata dap`.

use crate::console::Console;
use crate::status::{Failure, Status};

const EXAMPLE: &str = "\
Example:
  strata dap    the command to give an editor, whose `launch` then names the `program`";

/// Let an editor debug, by the Debug Adapter Protocol on standard input and output
#[derive(clap::Args)]
#[command(after_help = EXAMPLE)]
pub struct Args {}

pub fn run(_: Args, console: &Console) -> Result<Status, Failure> {
    crate::dap::serve(console).map(|()| Status::Success)
}
