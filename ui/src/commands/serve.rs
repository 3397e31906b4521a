//! `strata serve`.

use serde_json::json;
use strata_base::Control;
use strata_session::{Server, Session};

use crate::console::Console;
use crate::frontend::Relay;
use crate::options::ProgramOptions;
use crate::status::{Failure, Status};

const EXAMPLES: &str = "\
Examples:
  strata serve ./program --listen :1234 -- argument
  gdb-multiarch ./program -ex 'target remote :1234' -ex continue -ex reverse-stepi -ex 'monitor trace'";

/// Run a program for GDB to debug, forwards and backwards
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// :PORT for loopback, HOST:PORT, or the path of a Unix socket. Whoever connects can do all that
    /// you can
    #[arg(long, value_name = "TARGET")]
    listen: String,

    #[command(flatten)]
    program: ProgramOptions,
}

pub fn run(args: Args, console: &Console) -> Result<Status, Failure> {
    // Not the console's control, so that Ctrl-C here ends the server.
    let control = Control::default();
    let mut session = Session::open(&args.program.open_options(), &control)?;
    let (server, relay) = (Server::bind(&args.listen)?, Relay::new(console, &control));
    session.on_output(relay.listener());
    if console.is_json() {
        console.object(&json!({ "listening": server.address() }))?;
    } else {
        console.note(format_args!("listening on {}", server.address()));
    }
    server.serve(&mut session, &|remark| console.note(remark))?;
    relay.finish()?;
    Ok(Status::Success)
}
