//! One module for each command: its arguments and how its answer looks.
//!
//! A module has `pub struct Args`, whose doc comment is the summary and whose `after_help` has an
//! example, and `pub fn run(args: Args, console: &Console) -> Result<Status, Failure>`.

pub mod attach;
pub mod compile;
pub mod completions;
pub mod dap;
pub mod debug;
pub mod equiv;
pub mod explain;
pub mod litmus;
pub mod lockstep;
pub mod manual;
pub mod prove;
pub mod race;
pub mod record;
pub mod rtl;
pub mod run;
pub mod serve;
pub mod spec;
pub mod synth;
pub mod validate;

use std::path::PathBuf;

use strata_base::{Output, OutputKind};

use crate::console::Console;
use crate::status::{Failure, Status};

/// The file that an option names, checked before the work that fills it.
fn output(path: &Option<PathBuf>, kind: OutputKind) -> Result<Option<Output>, Failure> {
    Ok(path.as_ref().map(|path| Output::new(path, kind)).transpose()?)
}

/// Writes a certificate if one was asked for, or says why there is none.
fn write_certificate(
    file: Option<Output>,
    certificate: Option<impl ToString>,
    console: &Console,
) -> Result<(), Failure> {
    match (file, certificate) {
        (Some(file), Some(certificate)) => file.write(certificate.to_string())?,
        (Some(file), None) => {
            let path = file.path().display();
            console.note(format_args!("nothing was proved, so {path} is not written"));
        }
        (None, _) => {}
    }
    Ok(())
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
    Record => record,
    Prove => prove,
    Attach => attach,
    Lockstep => lockstep,
    Serve => serve,
    Dap => dap,
    Compile => compile,
    Validate => validate,
    Equiv => equiv,
    Synth => synth,
    Explain => explain,
    Spec => spec,
    Rtl => rtl,
    Litmus => litmus,
    Race => race,
    Completions => completions,
    Manual => manual,
}
