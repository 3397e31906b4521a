//! Completion of a partly typed line. It needs no session, so it answers while one is busy.

use super::COMMANDS;
use super::arguments::{MODES, SETTINGS, STRATA, TOPICS};
use super::parse::{find, split_command};
use std::sync::Arc;

/// The most candidates that are offered at once.
const MAX_CANDIDATES: usize = 200;

/// The names that a session knows. Cheap to clone.
#[derive(Clone, Debug, Default)]
pub struct Vocabulary {
    /// Functions and globals, sorted.
    pub symbols: Arc<[String]>,
    /// Registers, without `$`.
    pub registers: Arc<[String]>,
    /// Variables in scope.
    pub variables: Vec<String>,
    /// Bookmarks.
    pub bookmarks: Vec<String>,
}

/// The ways to finish the last word of a line.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Completion {
    /// The byte at which that word starts.
    pub start: usize,
    /// Whole words that can replace it, sorted.
    pub candidates: Vec<String>,
}

/// Completes the word that `line` ends with.
pub fn complete(line: &str, vocabulary: &Vocabulary) -> Completion {
    let (command, arguments) = split_command(line.trim_start());
    let commands = || COMMANDS.iter().map(|spec| spec.name);
    if arguments.is_empty() {
        return offer(line, command, commands());
    }
    let ending = |extra: &str| {
        let rest = arguments
            .trim_end_matches(|c: char| c.is_alphanumeric() || c == '_' || extra.contains(c));
        &arguments[rest.len()..]
    };
    let (keyword, word) = (ending("-"), ending(""));
    let is_first = arguments.trim_start().len() == keyword.len();
    let keywords = |names: &[&'static str]| offer(line, keyword, names.iter().copied());
    match find(command).map_or("", |spec| spec.name) {
        _ if arguments[..arguments.len() - word.len()].ends_with('$') => {
            offer(line, word, strs(&vocabulary.registers))
        }
        "help" => offer(line, keyword, commands()),
        "mode" => keywords(MODES),
        "stratum" => keywords(STRATA),
        "info" if is_first => keywords(TOPICS),
        "info" if arguments.trim_start().starts_with('r') => {
            offer(line, word, strs(&vocabulary.registers))
        }
        "set" if is_first => {
            offer(line, keyword, strs(&vocabulary.variables).chain(SETTINGS.iter().copied()))
        }
        "goto" => offer(line, keyword, strs(&vocabulary.bookmarks).chain(["start", "end"])),
        "" | "save" | "load" | "monitor" => Completion::default(),
        _ => {
            let from = vocabulary.symbols.partition_point(|name| name.as_str() < word);
            let symbols = strs(&vocabulary.symbols[from..]).take(MAX_CANDIDATES);
            offer(line, word, strs(&vocabulary.variables).chain(symbols))
        }
    }
}

fn strs(names: &[String]) -> impl Iterator<Item = &str> {
    names.iter().map(String::as_str)
}

fn offer<'a>(line: &str, word: &str, names: impl Iterator<Item = &'a str>) -> Completion {
    let mut candidates: Vec<_> =
        names.filter(|name| name.starts_with(word)).map(str::to_owned).collect();
    candidates.sort();
    candidates.dedup();
    Completion { start: line.len() - word.len(), candidates }
}
