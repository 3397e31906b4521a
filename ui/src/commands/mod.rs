//! One module for each command: its arguments and how its answer looks.
//!
//! A module has `pub struct Args`, whose doc comment is the summary and whose `after_help` has an
//! example, and `pub fn run(args: Args, console: &Console) -> Result<Status, Failure>`.

pub mod attach;
pub mod compile;
pub mod completions;
pub mod debug;
pub mod equiv;
pub mod explain;
pub mod litmus;
pub mod lockstep;
pub mod manual;
pub mod prove;
pub mod race;
pub mod run;
pub mod serve;
pub mod spec;
pub mod synth;
pub mod validate;

use std::path::Path;

use crate::console::Console;
use crate::status::{Failure, Status};

/// Writes a file that a command made, unless that would replace one of its inputs.
fn write_output(path: &Path, inputs: &[&Path], contents: &[u8]) -> Result<(), Failure> {
    let existing = path.canonicalize().ok();
    if existing.is_some() && inputs.iter().any(|input| input.canonicalize().ok() == existing) {
        return Err(
            format!("{} is an input of this command; choose another name", path.display()).into()
        );
    }
    std::fs::write(path, contents)
        .map_err(|error| format!("cannot write {}: {error}", path.display()).into())
}

/// Declares the commands, in the order that `--help` lists them.
macro_rules! commands {
    ($($variant:ident => $module:ident,)*) => {
        #[derive(clap::Subcommand)]
        pub enum Command {
            $($variant(Box<$module::Args>),)*
        }

        impl Command {
            pub fn run(self, console: &Console) -> Result<Status, Failure> {
                match self {
                    $(Self::$variant(args) => $module::run(*args, console),)*
                }
            }
        }
    };
}

commands! {
    Debug => debug,
    Run => run,
    Prove => prove,
    Attach => attach,
    Lockstep => lockstep,
    Serve => serve,
    Compile => compile,
    Validate => validate,
    Equiv => equiv,
    Synth => synth,
    Explain => explain,
    Spec => spec,
    Litmus => litmus,
    Race => race,
    Completions => completions,
    Manual => manual,
}
