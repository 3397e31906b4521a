//! `strata compile`.

use std::path::PathBuf;

use serde_json::{Value, json};
use strata_base::OutputKind;
use strata_subject::compile_tril;
use strata_subject::tril::{Compiled, FunctionId};

use crate::console::Console;
use crate::languages::{LanguageOptions, l1};
use crate::options::{ModelOptions, TrilOptions};
use crate::status::{Failure, Status};

const EXAMPLES: &str = "\
Examples:
  strata compile examples/abs.tril
  strata compile f.tril -o f.o && riscv64-linux-gnu-gcc -static main.c f.o";

/// Compile TRIL to RV64: list the code, or write an object file
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// Write a relocatable ELF file for the lp64d ABI
    #[arg(short, long, value_name = "OUT.o")]
    output: Option<PathBuf>,

    /// List the compiler's reasons under each instruction
    #[arg(long)]
    why: bool,

    /// L1: print the L1 IR, the L0 IR, the TRIL and the bytes of the code, in place of the listing
    #[arg(long)]
    dump_ir: bool,

    #[command(flatten)]
    tril: TrilOptions,

    #[command(flatten)]
    model: ModelOptions,

    #[command(flatten)]
    language: LanguageOptions,
}

pub fn run(args: Args, console: &Console) -> Result<Status, Failure> {
    let options = args.language.apply(args.tril.open_options(&args.model));
    let compiled = compile_tril(&options)?;
    if let Some(file) = super::output(&args.output, OutputKind::Object)? {
        file.write(compiled.object()?)?;
    }
    if args.dump_ir {
        return l1::dump(&options, console).map(|()| Status::Success);
    }
    let is_wanted = |&id: &FunctionId| args.tril.function.is_none() || id == compiled.unit.entry();
    for id in compiled.unit.function_ids().filter(is_wanted) {
        if console.is_json() {
            console.object(&describe(&compiled, id, args.why))?;
        } else if args.output.is_some() && !args.why {
            console.line(format_args!("; {}", compiled.unit[id].heading()))?;
        } else {
            console.line(listing(&compiled, id, args.why))?;
        }
    }
    Ok(Status::Success)
}

fn listing(compiled: &Compiled, id: FunctionId, with_reasons: bool) -> String {
    let mut lines = vec![format!("; {}", compiled.unit[id].heading())];
    for (line, (address, _)) in compiled.listing(id).into_iter().zip(compiled.instructions_of(id)) {
        lines.push(line);
        let topics = with_reasons.then(|| compiled.why(address)).flatten().unwrap_or_default();
        lines.extend(topics.iter().map(|(topic, text)| format!("        {topic}: {text}")));
    }
    lines.join("\n")
}

fn describe(compiled: &Compiled, id: FunctionId, with_reasons: bool) -> Value {
    let (function, start) = (&compiled.unit[id], compiled.routine(id).code.start);
    let instructions = compiled.instructions_of(id).map(|(address, instruction)| {
        let mut object = json!({
            "offset": address - start,
            "word": format!("{:#010x}", instruction.word),
            "text": instruction.text,
            "node": instruction.origin.node.map(|node| &function[node].label),
            "line": function.line_of(&instruction.origin),
        });
        if let Some(topics) = with_reasons.then(|| compiled.why(address)).flatten() {
            object["why"] = topics.iter().map(|(topic, text)| format!("{topic}: {text}")).collect();
        }
        object
    });
    json!({
        "function": function.name,
        "signature": function.signature(),
        "inferred": function.inferred,
        "instructions": instructions.collect::<Vec<_>>(),
    })
}
