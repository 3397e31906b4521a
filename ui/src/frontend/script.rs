//! The commands of `-e` and `-x`, in the order that they were given.

use std::path::PathBuf;

use clap::{Arg, ArgAction, ArgMatches, FromArgMatches, value_parser};
use strata_base::{Diagnostic, Source};
use strata_protocol::command::script_lines;

/// One command, not yet parsed.
pub struct Line {
    pub text: String,
    /// `FILE:LINE`, if it comes from a script.
    pub place: Option<String>,
}

#[derive(Clone, Debug)]
enum Part {
    Command(String),
    File(PathBuf),
}

/// Clap's derive keeps the order within one option only, so this reads the matches itself.
#[derive(Clone, Debug, Default)]
pub struct Script(Vec<Part>);

impl Script {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn read(&self) -> Result<Vec<Line>, Diagnostic> {
        let mut lines = Vec::new();
        for part in &self.0 {
            match part {
                Part::Command(text) => lines.extend(
                    script_lines(text).map(|(_, text)| Line { text: text.into(), place: None }),
                ),
                Part::File(path) => {
                    let source = Source::read(path)?;
                    lines.extend(script_lines(source.text()).map(|(number, text)| Line {
                        text: text.into(),
                        place: Some(format!("{}:{number}", source.name())),
                    }));
                }
            }
        }
        Ok(lines)
    }
}

impl clap::Args for Script {
    fn augment_args(command: clap::Command) -> clap::Command {
        let option = |id, short, name, help| {
            Arg::new(id).long(id).short(short).value_name(name).action(ArgAction::Append).help(help)
        };
        let script = option("script", 'x', "SCRIPT", "Run a file of commands; repeatable");
        command
            .next_help_heading("Session")
            .arg(option("execute", 'e', "COMMAND", "Run a debugger command; repeatable"))
            .arg(script.value_parser(value_parser!(PathBuf)))
    }

    fn augment_args_for_update(command: clap::Command) -> clap::Command {
        Self::augment_args(command)
    }
}

impl FromArgMatches for Script {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Self, clap::Error> {
        let places = |id| matches.indices_of(id).into_iter().flatten();
        let commands = matches.get_many("execute").into_iter().flatten().cloned();
        let files = matches.get_many("script").into_iter().flatten().cloned();
        let mut parts: Vec<_> = places("execute").zip(commands.map(Part::Command)).collect();
        parts.extend(places("script").zip(files.map(Part::File)));
        parts.sort_by_key(|&(place, _)| place);
        Ok(Self(parts.into_iter().map(|(_, part)| part).collect()))
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), clap::Error> {
        *self = Self::from_arg_matches(matches)?;
        Ok(())
    }
}
