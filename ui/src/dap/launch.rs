//! `launch` and `attach`. Their settings are read as the command line's, so that the two cannot differ.

use std::collections::BTreeMap;
use std::path::PathBuf;

use clap::Parser;
use serde::Deserialize;
use strata_base::Control;
use strata_session::Session;
use strata_subject::OpenOptions;

use super::wire::{Answer, Refusal};
use crate::options::{ProgramOptions, TargetProgramOptions};

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Settings {
    program: Option<String>,
    args: Vec<String>,
    cwd: Option<PathBuf>,
    env: BTreeMap<String, String>,
    sysroot: Option<String>,
    target: Option<String>,
    /// Any other options of the command line.
    options: Vec<String>,
    /// Run before the program does.
    pub commands: Vec<String>,
    pub stop_on_entry: Option<bool>,
    /// Keeps the session when the program exits, so that the user can go back.
    pub stop_at_exit: bool,
}

#[derive(Parser)]
#[command(no_binary_name = true)]
struct Launch {
    #[command(flatten)]
    program: ProgramOptions,
}

#[derive(Parser)]
#[command(no_binary_name = true)]
struct Attach {
    #[command(flatten)]
    program: TargetProgramOptions,
}

impl Settings {
    pub fn launch(&self, control: &Control) -> Answer<Session> {
        let program =
            self.program.as_ref().ok_or("`launch` needs `program`: a program or a recording")?;
        let env = self.env.iter().map(|(name, value)| format!("--env={name}={value}"));
        let words = [program.clone()].into_iter().chain(env).chain(self.words()?);
        let Launch { program } = parse(words.chain(["--".to_owned()]).chain(self.args.clone()))?;
        Ok(Session::open(&OpenOptions { detach_stdin: true, ..program.open_options() }, control)?)
    }

    pub fn attach(&self, control: &Control) -> Answer<Session> {
        let target =
            self.target.as_ref().ok_or("`attach` needs `target`: HOST:PORT, :PORT or a socket")?;
        let Attach { program } = parse(self.words()?)?;
        let options = program.open_options(self.program.clone().unwrap_or_default());
        Ok(Session::attach(target, &OpenOptions { detach_stdin: true, ..options }, control)?)
    }

    /// Enters the working folder, which the paths among the options are relative to.
    fn words(&self) -> Answer<Vec<String>> {
        if let Some(folder) = &self.cwd {
            std::env::set_current_dir(folder)
                .map_err(|cause| format!("cannot enter {}: {cause}", folder.display()))?;
        }
        let sysroot = self.sysroot.iter().map(|folder| format!("--sysroot={folder}"));
        Ok(sysroot.chain(self.options.clone()).collect())
    }
}

fn parse<T: Parser>(words: impl IntoIterator<Item = String>) -> Answer<T> {
    T::try_parse_from(words)
        .map_err(|error| Refusal(error.to_string().lines().next().unwrap_or_default().to_owned()))
}
