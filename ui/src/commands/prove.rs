//! `strata prove`.

use std::path::PathBuf;

use clap::ArgGroup;
use strata_base::OutputKind;
use strata_jobs::Question;
use strata_languages::Ending;
use strata_protocol::Mode;
use strata_session::Session;
use strata_subject::OpenOptions;

use crate::console::Console;
use crate::frontend::{self, FrontendOptions};
use crate::languages::{refuse_options, rwb};
use crate::options::{ModelOptions, TimeLimit, one_of};
use crate::status::{Failure, Status};

const EXAMPLES: &str = "\
Examples:
  strata prove examples/abs.tril --ensures 'output nonnegative'
  strata prove examples/abs.tril --requires 'x != MININT' --ensures 'result >= 0'
  strata prove ./program --function gcd --requires 'a > 0 && b > 0' --terminates
  strata prove examples/languages/wheels.rwb --open

Exit status: 0 SAFE, 1 UNSAFE, 2 bad usage or input, 3 UNKNOWN";

/// Prove a property of a function's machine code for every input, or find one that breaks it
#[derive(clap::Args)]
#[command(after_help = EXAMPLES, group(ArgGroup::new("goal")))]
pub struct Args {
    /// TRIL, an ELF, or an RWB program, which needs no property
    file: PathBuf,

    /// The function [default: a TRIL file's first]
    #[arg(long, value_name = "NAME")]
    function: Option<String>,

    /// What may be assumed of the inputs, such as 'n >= 0 && valid(p, 8 * n)'
    #[arg(long, value_name = "P", allow_hyphen_values = true)]
    requires: Option<String>,

    /// Prove that no run traps, and that P holds when one returns: a formula or a phrase
    #[arg(long, value_name = "P", allow_hyphen_values = true, group = "goal")]
    ensures: Option<String>,

    /// Prove that every run ends
    #[arg(long, group = "goal")]
    terminates: bool,

    /// Take writable globals from the file [default: they hold anything]
    #[arg(long)]
    initial_memory: bool,

    /// Only follow paths, or only infer types [default: both]
    #[arg(long, ignore_case = true)]
    #[arg(value_parser = one_of(&[("symbolic", Mode::Symbolic), ("algebraic", Mode::Algebraic)]))]
    mode: Option<Mode>,

    /// Invariants, metrics, contracts and definitions to try [default: FILE.hints, if it exists]
    #[arg(long, value_name = "FILE")]
    hints: Option<PathBuf>,

    /// Write the proof's obligations as SMT-LIB, for another solver to check
    #[arg(long, value_name = "OUT.smt2")]
    certificate: Option<PathBuf>,

    /// Skip shortening the inferred types, and looking for a precondition that would be enough
    #[arg(long, conflicts_with = "certificate")]
    quick: bool,

    /// Open a counterexample's run in the debugger
    #[arg(long)]
    open: bool,

    /// RWB: search the states without the lemmas for looped threads, arrays and periodic tasks
    #[arg(long)]
    no_lemmas: bool,

    #[command(flatten)]
    frontend: FrontendOptions,

    #[command(flatten)]
    limit: TimeLimit,

    /// State a TRIL listing's signature, such as 'Int64 f(Int64 b, Int64 a)'; repeatable
    #[arg(long, value_name = "SIGNATURE")]
    signature: Vec<String>,

    /// Where a dynamically linked program's libraries are
    #[arg(long, value_name = "DIR")]
    sysroot: Option<PathBuf>,

    #[command(flatten)]
    model: ModelOptions,
}

pub fn run(args: Args, console: &Console) -> Result<Status, Failure> {
    let has_goal = args.ensures.is_some() || args.terminates;
    if Ending::of(&args.file) == Some(Ending::Rwb) {
        let stated = [
            ("a property", has_goal || args.requires.is_some()),
            ("--certificate", args.certificate.is_some()),
        ];
        refuse_options("RWB", &stated)?;
        let options = OpenOptions {
            timeout: args.limit.timeout,
            ..args.frontend.apply(args.model.open_options(args.file))
        };
        return rwb::prove(options, !args.no_lemmas, args.open.then_some(&args.frontend), console);
    } else if !has_goal {
        return Err("one of --ensures and --terminates is required".into());
    }
    refuse_options("a function", &[("--no-lemmas", args.no_lemmas)])?;
    let Args {
        file,
        function,
        requires,
        ensures,
        mode,
        hints,
        certificate,
        signature,
        sysroot,
        ..
    } = args;
    let certificate = super::output(&certificate, OutputKind::Text)?;
    let frontend = args.frontend;
    let options = frontend.apply(args.model.open_options(file));
    let options =
        OpenOptions { function, signature, sysroot, timeout: args.limit.timeout, ..options };
    let ensures = ensures.unwrap_or_else(|| "terminates".to_owned());
    let wants_certificate = certificate.is_some();
    let question = Question {
        ensures,
        requires,
        mode,
        hints,
        wants_certificate,
        quick: args.quick,
        initial_memory: args.initial_memory,
    };
    let answer = console.work(None, |control| strata_jobs::prove(&options, &question, control))?;
    console.emit(answer.lines().join("\n"), answer.json())?;
    super::write_certificate(certificate, answer.certificate(), console)?;
    if args.open
        && let Some(session) = Session::of_counterexample(&answer)?
    {
        frontend::run(session, &frontend, console)?;
    }
    Ok(Status::of(&answer.verdict()))
}
