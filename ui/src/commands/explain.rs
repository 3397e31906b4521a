//! `strata explain`.

use strata_isa::{Model, ModelRequest};

use crate::console::Console;
use crate::options::ModelOptions;
use crate::status::{Failure, Status};

/// Show an instruction's fields, its Sail clause, and its effect as a formula
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  strata explain 'sraiw a0,a1,3'\n  strata explain 0x4035d51b")]
pub struct Args {
    /// Assembly, or a word in hexadecimal
    #[arg(required = true, allow_negative_numbers = true)]
    instruction: Vec<String>,

    #[command(flatten)]
    model: ModelOptions,
}

pub fn run(args: Args, console: &Console) -> Result<Status, Failure> {
    let ModelOptions { spec, isa, config } = args.model;
    let model = Model::load(&ModelRequest { spec, isa, config, ..ModelRequest::default() })?;
    let explanation = model.explain(model.read_instruction(&args.instruction.join(" "))?)?;
    console.emit(&explanation, serde_json::to_value(&explanation)?)?;
    Ok(Status::Success)
}
