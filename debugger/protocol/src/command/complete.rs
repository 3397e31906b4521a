//! Completion of a partly typed line. It needs no session, so it answers while one is busy.

use super::COMMANDS;
use super::arguments::{MODES, STRATA, TOPICS};
use super::parse::{find, split_command};
use super::settings::SETTINGS;
use std::sync::{Arc, LazyLock};

/// The most candidates that are offered at once.
const MAX_CANDIDATES: usize = 200;

/// The names that a session knows. Cheap to clone.
#[derive(Clone, Debug, Default)]
pub struct Vocabulary {
    /// Functions and globals.
    pub symbols: Names,
    /// Source files, without their folders.
    pub files: Names,
    /// An expression, and the members that can follow it.
    pub members: Option<(String, Vec<String>)>,
    /// Registers, without `$`.
    pub registers: Arc<[String]>,
    /// Variables in scope.
    pub variables: Vec<String>,
    /// Bookmarks.
    pub bookmarks: Vec<String>,
}

/// Sorted names that are found when completion first needs them, since a large program has many.
#[derive(Clone, Debug)]
pub struct Names(Arc<LazyLock<Vec<String>, FindNames>>);

type FindNames = Box<dyn FnOnce() -> Vec<String> + Send>;

impl Names {
    pub fn new(find: impl FnOnce() -> Vec<String> + Send + 'static) -> Self {
        Self(Arc::new(LazyLock::new(Box::new(|| {
            let mut names = find();
            names.sort_unstable();
            names.dedup();
            names
        }))))
    }

    /// The first few from `word` on.
    fn from(&self, word: &str) -> impl Iterator<Item = &str> + use<'_> {
        strs(&self.0[self.0.partition_point(|name| name.as_str() < word)..]).take(MAX_CANDIDATES)
    }
}

impl Default for Names {
    fn default() -> Self {
        Self::new(Vec::new)
    }
}

/// The expression whose member is being typed at the end of a line, such as `a[i]` in `print a[i]->ke`.
/// Only a session knows its members.
pub fn holder(line: &str) -> Option<&str> {
    let (command, arguments) = split_command(line.trim_start());
    let is_in_name = |c: char| c.is_alphanumeric() || c == '_';
    let before = arguments.trim_end_matches(is_in_name);
    let before = before.strip_suffix("->").or_else(|| before.strip_suffix('.'))?;
    let mut depth = 0;
    let is_outside = |&(at, character): &(usize, char)| {
        depth +=
            i32::from(matches!(character, ')' | ']')) - i32::from(matches!(character, '(' | '['));
        let is_arrow =
            before[at..].starts_with("->") || before[..at + character.len_utf8()].ends_with("->");
        depth < 0
            || (depth == 0 && !is_in_name(character) && !is_arrow && !".:$([".contains(character))
    };
    let start =
        before.char_indices().rev().find(is_outside).map_or(0, |(at, it)| at + it.len_utf8());
    let takes_file = find(command).is_ok_and(|spec| spec.name == "open");
    Some(&before[start..]).filter(|holder| !holder.is_empty() && !takes_file)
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
        _ if let Some((own, members)) = &vocabulary.members
            && holder(line) == Some(own) =>
        {
            offer(line, word, strs(members))
        }
        "open" => offer(line, ending("-.+"), vocabulary.files.from(ending("-.+"))),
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
        "" | "save" | "types" | "load" | "monitor" => Completion::default(),
        _ => {
            let word = ending(":");
            let symbols = vocabulary.symbols.from(word);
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
