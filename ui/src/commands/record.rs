//! `strata record`.

use std::path::PathBuf;

use strata_base::Control;
use strata_jobs::Recorded;
use strata_subject::OpenOptions;

use crate::console::Console;
use crate::frontend::Relay;
use crate::options::{BadValue, ProgramOptions, TimeLimit, parse_number};
use crate::serial::Serial;
use crate::status::{Failure, Status};

const EXAMPLES: &str = "\
Examples:
  strata record ./program -o crash.strata -- argument
  strata record ./threads -o race.strata --chaos until-failure --timeout 60";

const CHAOS_HELP: &str = "Schedule threads at random, to provoke races. `until-failure` tries seeds until the program fails";
/// The one number that is no seed here.
const UNTIL_FAILURE: u64 = u64::MAX;

fn parse_chaos(text: &str) -> Result<u64, BadValue> {
    if text.trim().eq_ignore_ascii_case("until-failure") {
        Ok(UNTIL_FAILURE)
    } else {
        parse_number(text)
    }
}

/// Run a program to its end, and leave a recording of it, also after a crash or Ctrl-C
#[derive(clap::Args)]
#[command(after_help = EXAMPLES, mut_arg("chaos", |chaos| chaos.value_parser(parse_chaos).help(CHAOS_HELP)))]
pub struct Args {
    /// Where the recording goes
    #[arg(short, long, value_name = "OUT")]
    output: PathBuf,

    #[command(flatten)]
    limit: TimeLimit,

    #[command(flatten)]
    program: ProgramOptions,
}

pub fn run(args: Args, console: &Console) -> Result<Status, Failure> {
    let control = args
        .limit
        .timeout
        .map_or_else(Control::default, |limit| Control::default().with_timeout(limit));
    let mut options = OpenOptions { is_foreground: true, ..args.program.open_options() };
    let searches = options.chaos.take_if(|seed| *seed == UNTIL_FAILURE).is_some();
    let serial = Serial::connect(&mut options, &control, console)?;
    let Recorded { mut outcome, contents } = loop {
        if searches {
            options.chaos = Some(options.chaos.map_or(1, |seed| seed + 1));
        }
        let relay = console.is_json().then(|| Relay::new(console, &control));
        let listener = relay.as_ref().map(|relay| Box::new(relay.listener()) as _);
        let recorded = strata_jobs::record(&options, &args.output, listener, &control);
        relay.as_ref().map(Relay::finish).transpose()?;
        let recorded = recorded?;
        if !searches || recorded.outcome.status != 0 {
            break recorded;
        }
    };
    serial.disconnect(&mut outcome);
    let status = super::run::report(&outcome, false, console)?;
    if let Some((size, inventory)) = contents {
        let seed = options.chaos.map(|seed| format!(", with --chaos {seed}")).unwrap_or_default();
        let (ticks, path) = (outcome.instructions, args.output.display());
        console.note(format_args!(
            "strata: recorded {ticks} instructions in {path} ({size} bytes){seed}"
        ));
        inventory.lines().iter().for_each(|line| console.note(line));
    }
    Ok(status)
}
