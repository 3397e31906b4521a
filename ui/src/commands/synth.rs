//! `strata synth`.

use std::path::PathBuf;

use clap::ArgGroup;
use serde_json::json;
use strata_base::OutputKind;
use strata_jobs::{Aim, Round};
use strata_languages::Ending;

use crate::console::Console;
use crate::languages::{Width, refuse_options, rubevm};
use crate::options::{ModelOptions, TimeLimit, TrilOptions};
use crate::status::{Failure, Status};

const EXAMPLES: &str = "\
Examples:
  strata synth examples/holes/abs.tril --like examples/abs.tril
  strata synth examples/holes/divide.tril --ensures 'result == (u16)a0 / 10' -o divide.tril
  strata synth examples/languages/double.rubevm

Exit status: 0 SOLVED, 1 NO SOLUTION, 2 bad usage or input, 3 UNKNOWN";

/// Find values for the holes in TRIL, such as `lconst ?h1`, or prove that there are none
#[derive(clap::Args)]
#[command(after_help = EXAMPLES, group(ArgGroup::new("aim")))]
pub struct Args {
    #[command(flatten)]
    tril: TrilOptions,

    /// Make the function equal to this one, in TRIL or in an ELF
    #[arg(long, value_name = "FILE[:FUNCTION]", group = "aim")]
    like: Option<PathBuf>,

    /// Make P hold when the function returns: a formula or a phrase
    #[arg(long, value_name = "P", allow_hyphen_values = true, group = "aim")]
    ensures: Option<String>,

    /// What may be assumed of the inputs
    #[arg(long, value_name = "P", allow_hyphen_values = true)]
    requires: Option<String>,

    /// Write the file with the solution in place of its holes
    #[arg(short, long, value_name = "OUT.tril")]
    output: Option<PathBuf>,

    #[command(flatten)]
    width: Width,

    #[command(flatten)]
    limit: TimeLimit,

    #[command(flatten)]
    model: ModelOptions,
}

fn show(round: &Round, console: &Console) -> Result<(), Failure> {
    let outcome = round
        .counterexample
        .map_or("no counterexample".to_owned(), |input| format!("wrong for {}", input.brief()));
    let object = json!({
        "round": round.number,
        "holes": round.holes.json(),
        "counterexample": round.counterexample.map(|input| input.json()),
    });
    console.emit(
        format_args!("round {}: try {}; {outcome}", round.number, round.holes.brief()),
        object,
    )
}

pub fn run(args: Args, console: &Console) -> Result<Status, Failure> {
    let mut options = args.tril.open_options(&args.model);
    options.language.bits = args.width.bits;
    let has_aim = args.like.is_some() || args.ensures.is_some();
    if Ending::of(&options.file) == Some(Ending::RubeVm) {
        refuse_options(
            "RubeVM",
            &[("--like or --ensures", has_aim), ("--requires", args.requires.is_some())],
        )?;
        let output = super::output(&args.output, OutputKind::Source("rubevm"))?;
        return rubevm::synth(&options, args.limit.timeout, output.as_ref(), console);
    } else if !has_aim {
        return Err("one of --like and --ensures is required".into());
    }
    let output = super::output(&args.output, OutputKind::Source("tril"))?;
    let reference = args.like.as_ref().map(|spelt| super::equiv::open_options(spelt, &args.model));
    let aim = reference
        .as_ref()
        .map_or(Aim::Ensures(args.ensures.as_deref().unwrap_or_default()), Aim::Like);
    let mut shown = Ok(());
    let synthesis =
        console.work(args.limit.timeout.or(Some(strata_jobs::DEFAULT_TIMEOUT)), |control| {
            strata_jobs::synth(&options, aim, args.requires.as_deref(), control, |round| {
                if let Err(failure) = show(&round, console) {
                    control.cancel();
                    shown = Err(failure);
                }
            })
        })?;
    shown?;
    let status = super::validate::report(&synthesis.finding, console)?;
    if let Some((file, text)) = output.zip(synthesis.text) {
        file.write(text)?;
    }
    Ok(status)
}
