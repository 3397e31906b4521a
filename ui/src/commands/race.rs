//! `strata race`.

use std::path::PathBuf;

use serde_json::{Map, Value, json};
use strata_subject::{OpenOptions, PlatformKind, Subject};
use strata_weak::{CatModel, Race, RaceVerdict, Violation, race_lines};

use crate::console::Console;
use crate::options::{ModelOptions, TimeLimit};
use crate::status::{Failure, Status};
use crate::weak::WeakOptions;

const EXAMPLES: &str = "\
Examples:
  strata race ./spinlock --thread thread0 --thread thread1 --forbid 'block0 == block1'
  strata race ./publish --thread writer --thread reader --forbid 'seen && !data' --debug";

/// Run functions of an ELF on separate harts under weak memory, and look for a forbidden ending
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// An ELF file
    file: PathBuf,

    /// A function to run on a hart of its own; repeatable
    #[arg(long, required = true, value_name = "FUNCTION")]
    thread: Vec<String>,

    /// What must not hold of the globals once every thread has returned
    #[arg(long, value_name = "P", allow_hyphen_values = true)]
    forbid: String,

    #[command(flatten)]
    limit: TimeLimit,

    #[command(flatten)]
    weak: WeakOptions,

    #[command(flatten)]
    model: ModelOptions,
}

pub fn run(args: Args, console: &Console) -> Result<Status, Failure> {
    let options =
        OpenOptions { platform: Some(PlatformKind::Linux), ..args.model.open_options(&args.file) };
    let cat = CatModel::load(&args.weak.cat)?;
    let Subject { model, program, .. } = Subject::load(&options)?;
    let race = Race::new(model, program, &args.thread, &args.forbid, args.weak.unroll)?;
    let verdict = console.work(args.limit.timeout, |control| race.decide(&cat, control))?;
    console.emit(race_lines(&verdict).join("\n"), describe(&verdict))?;
    let (status, witness) = match &verdict {
        RaceVerdict::Safe(_) => (Status::Success, None),
        RaceVerdict::Unsafe(found) => (Status::Negative, Some(&found.witness)),
        RaceVerdict::Unknown(_) => (Status::Unknown, None),
    };
    args.weak.show(witness, options, console)?;
    Ok(status)
}

fn describe(verdict: &RaceVerdict) -> Value {
    let mut object = json!({ "verdict": verdict.word() });
    match verdict {
        RaceVerdict::Safe(cycle) => {
            object["cycle"] = json!(cycle.as_ref().map(|cycle| &cycle.edges));
        }
        RaceVerdict::Unknown(undecided) => object["reason"] = json!(undecided.reasons.join("; ")),
        RaceVerdict::Unsafe(found) => {
            let Violation { witness, values, repair, doubt } = &**found;
            let values =
                values.iter().map(|(name, value)| (name.clone(), json!(format!("{value:#x}"))));
            object["values"] = values.collect::<Map<_, _>>().into();
            object["witness"] = json!(witness.lines());
            let fences = repair.iter().flatten().flatten().map(|fence| {
                json!({ "fence": fence.fence, "before": format!("{:#x}", fence.pc), "place": fence.place, "access": fence.access })
            });
            object["fences"] = fences.collect();
            object["doubt"] = json!(doubt);
        }
    }
    object
}
