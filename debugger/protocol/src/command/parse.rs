//! Turns a line into a [`Command`]: finds the row of the table, which reads the rest.

use super::{COMMANDS, Command, CommandSpec, Mistake, Script};
use std::str::FromStr;

/// Why a line is not a command.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum ParseError {
    /// There is nothing on the line.
    #[error("no command was given; `help` lists them")]
    Empty,
    /// The word names nothing.
    #[error("unknown {kind} `{word}`; {}", advice(.suggestion, .kind, .choices))]
    Unknown {
        /// What the word should have named.
        kind: &'static str,
        /// What was typed.
        word: String,
        /// The nearest name, if one is near.
        suggestion: Option<&'static str>,
        /// Every name, if there are few.
        choices: Vec<&'static str>,
    },
    /// GDB has the command, and strata does the job another way.
    #[error("strata has no `{word}`; {instead}")]
    Absent {
        /// GDB's name for it.
        word: &'static str,
        /// What to use.
        instead: &'static str,
    },
    /// The word begins several names.
    #[error("`{word}` is ambiguous: it could be {}", .candidates.join(", "))]
    Ambiguous {
        /// What was typed.
        word: String,
        /// The names that it begins.
        candidates: Vec<&'static str>,
    },
    /// The command is known and its arguments are wrong.
    #[error("{problem}; usage: {usage}")]
    Usage {
        /// What is wrong.
        problem: Mistake,
        /// How the command is spelt.
        usage: String,
    },
}

/// Commands that someone who knows GDB will try.
const ABSENT: &[(&str, &str)] = &[
    ("checkpoint", "`bookmark` names a moment, and `goto` returns to it"),
    ("file", "give the file on the command line"),
    ("jump", "`set $pc = ADDRESS` moves the pc"),
    ("kill", "`run` starts again, and `quit` leaves"),
    ("return", "`finish` runs to the return"),
    ("target", "`strata attach TARGET FILE` connects to one"),
];

fn advice(suggestion: &Option<&str>, kind: &str, choices: &[&str]) -> String {
    match suggestion {
        Some(name) => format!("did you mean `{name}`?"),
        None if choices.is_empty() => format!("`help` lists every {kind}"),
        None => format!("expected one of {}", choices.join(", ")),
    }
}

impl Command {
    /// As [`str::parse`], but a word that the user may have defined is left for the session to read.
    pub fn read(line: &str) -> Result<Self, ParseError> {
        let line = line.trim_start_matches('\u{feff}').trim();
        let word = split_command(line).0;
        if word.is_empty() || Self::is_built_in(word) {
            line.parse()
        } else {
            Ok(Self::Script(Script::Line(line.to_owned())))
        }
    }

    /// Whether this is a command's full name or short name, rather than the beginning of one.
    pub fn is_built_in(word: &str) -> bool {
        named(&word.to_lowercase()).is_some()
    }
}

fn named(name: &str) -> Option<&'static CommandSpec> {
    COMMANDS.iter().find(|spec| spec.name == name || spec.aliases.contains(&name))
}

impl FromStr for Command {
    type Err = ParseError;

    fn from_str(line: &str) -> Result<Self, ParseError> {
        let line = line.trim_start_matches('\u{feff}').trim();
        if line.is_empty() {
            return Err(ParseError::Empty);
        }
        let (word, rest) = split_command(line);
        let spec = find(word)?;
        // A block's first line may be empty, so its end must stay.
        (spec.read)(rest.trim_start_matches([' ', '\t']))
            .map_err(|problem| ParseError::Usage { problem, usage: spec.usage() })
    }
}

/// Splits after the command's name, so that `p/x`, `p$a0` and `b*0x10` need no space.
pub fn split_command(line: &str) -> (&str, &str) {
    let end = match line.find(|c: char| !(c.is_alphanumeric() || c == '-' || c == '_')) {
        Some(0) => line.find(char::is_whitespace),
        end => end,
    };
    line.split_at(end.unwrap_or(line.len()))
}

pub(super) fn find(word: &str) -> Result<&'static CommandSpec, ParseError> {
    let lower = word.to_lowercase();
    if let Some(spec) = named(&lower) {
        return Ok(spec);
    }
    if let Some(&(word, instead)) = ABSENT.iter().find(|(name, _)| *name == lower) {
        return Err(ParseError::Absent { word, instead });
    }
    let names: Vec<_> = COMMANDS.iter().map(|spec| spec.name).collect();
    Ok(&COMMANDS[choose("command", word, &names)?])
}

/// The index of the one name that `word` is, or begins.
pub(super) fn choose(
    kind: &'static str,
    word: &str,
    names: &[&'static str],
) -> Result<usize, ParseError> {
    const LISTED_IN_FULL: usize = 24;
    let lower = word.to_lowercase();
    if let Some(index) = names.iter().position(|name| *name == lower) {
        return Ok(index);
    }
    let begun: Vec<_> = (0..names.len()).filter(|&i| names[i].starts_with(&lower)).collect();
    match begun[..] {
        [index] => Ok(index),
        [] => Err(ParseError::Unknown {
            kind,
            word: word.to_owned(),
            suggestion: strata_program::closest_name(&lower, names.iter().copied()),
            choices: if names.len() <= LISTED_IN_FULL { names.to_vec() } else { Vec::new() },
        }),
        _ => Err(ParseError::Ambiguous {
            word: word.to_owned(),
            candidates: begun.iter().map(|&i| names[i]).collect(),
        }),
    }
}
