//! One module for each command: its arguments and how its answer looks.
//!
//! A module has `pub struct Args`, whose doc comment is the summary and whose `after_help` has an
//! example, and `pub fn run(args: Args, console: &Console) -> Result<Status, Failure>`.

pub mod completions;
pub mod debug;
pub mod litmus;
pub mod manual;
pub mod race;
pub mod run;
pub mod explain;
pub mod manual;
pub mod spec;

use crate::console::Console;
use crate::status::{Failure, Status};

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
    Explain => explain,
    Spec => spec,
    Litmus => litmus,
    Race => race,
    Completions => completions,
    Manual => manual,
}
