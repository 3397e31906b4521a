//! `strata equiv`.

use std::path::{Path, PathBuf};

use strata_languages::Ending;
use strata_subject::OpenOptions;

use crate::console::Console;
use crate::frontend::FrontendOptions;
use crate::languages::{Width, refuse_options, rubevm};
use crate::options::{ModelOptions, TimeLimit};
use crate::status::{Failure, Status};

const EXAMPLES: &str = "\
Examples:
  strata equiv examples/abs.tril ./program:my_abs
  strata equiv slow.o:sum fast.o:sum --requires 'n >= 0 && valid(p, 8 * n)'
  strata equiv examples/languages/multiply.rubevm --bits 64

Exit status: 0 SAFE (they are equal), 1 UNSAFE (they differ), 2 bad usage or input, 3 UNKNOWN";

/// Prove that two functions do the same, or find an input on which they differ
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// TRIL, an ELF with the name of a function, or alone, RubeVM with `main` and `harness`
    #[arg(value_name = "FILE[:FUNCTION]")]
    left: PathBuf,

    /// The function to compare it with
    #[arg(value_name = "FILE[:FUNCTION]")]
    right: Option<PathBuf>,

    /// The function on each side that names none
    #[arg(long, value_name = "NAME")]
    function: Option<String>,

    /// What may be assumed of the inputs, by either side's names for them or as a0, a1...
    #[arg(long, value_name = "P", allow_hyphen_values = true)]
    requires: Option<String>,

    /// Start each side's globals as its file has them, and not holding anything
    #[arg(long)]
    initial_memory: bool,

    /// State the first side's signature, if it is a TRIL listing; repeatable
    #[arg(long, value_name = "SIGNATURE")]
    signature: Vec<String>,

    /// The same for the second side
    #[arg(long, value_name = "SIGNATURE")]
    other_signature: Vec<String>,

    /// Where a dynamically linked program's libraries are
    #[arg(long, value_name = "DIR")]
    sysroot: Option<PathBuf>,

    /// RubeVM: open `main`, or --function, in the debugger on a counterexample
    #[arg(long, conflicts_with = "right")]
    open: bool,

    #[command(flatten)]
    width: Width,

    #[command(flatten)]
    limit: TimeLimit,

    #[command(flatten)]
    frontend: FrontendOptions,

    #[command(flatten)]
    model: ModelOptions,
}

/// Reads `FILE[:FUNCTION]`. A file's own name may have a colon, and so may a C++ function's.
pub(super) fn open_options(spelt: &Path, model: &ModelOptions) -> OpenOptions {
    let text = spelt.to_str().filter(|_| !spelt.exists()).unwrap_or_default();
    let mut splits = text.rmatch_indices(':').map(|(at, _)| (&text[..at], &text[at + 1..]));
    match splits.find(|(file, _)| Path::new(file).exists()).or_else(|| text.rsplit_once(':')) {
        Some((file, function)) => {
            OpenOptions { function: Some(function.to_owned()), ..model.open_options(file) }
        }
        None => model.open_options(spelt),
    }
}

fn compare_with_harness(args: Args, console: &Console) -> Result<Status, Failure> {
    if Ending::of(&args.left) != Some(Ending::RubeVm) {
        return Err(
            "a second FILE[:FUNCTION] is required: only a .rubevm file holds both sides".into()
        );
    }
    refuse_options("RubeVM", &[("--requires", args.requires.is_some())])?;
    let mut options = OpenOptions { function: args.function, ..args.model.open_options(args.left) };
    options.language.bits = args.width.bits;
    rubevm::equiv(options, args.limit.timeout, args.open.then_some(&args.frontend), console)
}

pub fn run(args: Args, console: &Console) -> Result<Status, Failure> {
    let Some(right) = &args.right else { return compare_with_harness(args, console) };
    refuse_options("two files", &[("--bits", args.width.bits.is_some())])?;
    let side = |spelt: &Path, signature: &[String]| {
        let options = open_options(spelt, &args.model);
        let function = options.function.clone().or(args.function.clone());
        OpenOptions {
            function,
            signature: signature.to_vec(),
            sysroot: args.sysroot.clone(),
            ..options
        }
    };
    let sides = [side(&args.left, &args.signature), side(right, &args.other_signature)];
    let finding =
        console.work(args.limit.timeout.or(Some(strata_jobs::DEFAULT_TIMEOUT)), |control| {
            strata_jobs::equiv(&sides, args.requires.as_deref(), args.initial_memory, control)
        })?;
    super::validate::report(&finding, console)
}
