//! Scripts: commands of several lines, and those that only a script needs.

use super::words::{Read, required};
use super::{Command, Mistake};
use std::path::PathBuf;

/// The text of each command of a block. It is read when it runs, since `$arg0` may stand anywhere.
pub type Body = Vec<String>;

/// The commands that scripts are made of.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Script {
    /// `define NAME ... end`.
    Define(String, Body),
    /// `if P ... [else ...] end`.
    If {
        /// P.
        condition: String,
        /// Runs if it holds.
        then: Body,
        /// Runs if it does not.
        otherwise: Body,
    },
    /// `while P ... end`.
    While(String, Body),
    /// `eval "FORMAT",EXPR...`: runs what `printf` would print.
    Eval(Printf),
    /// `loop_break`.
    LeaveLoop,
    /// `loop_continue`.
    NextRound,
    /// `source FILE`.
    Source(PathBuf),
    /// `printf "FORMAT", EXPR...`.
    Printf(Printf),
    /// `echo TEXT`.
    Echo(String),
    /// A line that may call a command of the user's, so that only the session can read it.
    Line(String),
}

/// A format of C's, with its escapes resolved, and the expressions that it shows.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Printf {
    /// Such as `%d\n`.
    pub format: String,
    /// One for each `%`.
    pub arguments: Vec<String>,
}

/// The words that begin a block, which `end` ends.
const OPENERS: [&str; 5] = ["if", "while", "define", "commands", "document"];

fn first_word(line: &str) -> String {
    let end = line.find(|c: char| !(c.is_alphanumeric() || c == '-' || c == '_'));
    line[..end.unwrap_or(line.len())].to_lowercase()
}

/// Joins lines into whole commands.
#[derive(Debug, Default)]
pub struct Gatherer {
    text: String,
    depth: usize,
    /// The lines of `document` are prose.
    is_in_prose: bool,
}

impl Gatherer {
    /// Gives a command's text once its last line has come.
    pub fn push(&mut self, line: &str) -> Option<String> {
        let (line, word) = (line.trim(), first_word(line.trim()));
        if line.eq_ignore_ascii_case("end") {
            (self.depth, self.is_in_prose) = (self.depth.saturating_sub(1), false);
        } else if OPENERS.contains(&&*word) && !self.is_in_prose {
            (self.depth, self.is_in_prose) = (self.depth + 1, word == "document");
        }
        self.text.extend([if self.text.is_empty() { "" } else { "\n" }, line]);
        (self.depth == 0).then(|| std::mem::take(&mut self.text))
    }

    /// Whether a block waits for its `end`.
    pub fn is_open(&self) -> bool {
        self.depth > 0
    }

    /// The text of a block that has no `end`. Reading it as a command says so.
    pub fn abandon(&mut self) -> Option<String> {
        Some(std::mem::take(self).text).filter(|text| !text.is_empty())
    }
}

/// The lines of a script with their numbers, without blank lines and `#` comments.
pub fn script_lines(text: &str) -> impl Iterator<Item = (usize, &str)> {
    let lines = text.trim_start_matches('\u{feff}').lines().map(str::trim);
    (1..).zip(lines).filter(|(_, line)| !line.is_empty() && !line.starts_with('#'))
}

/// The whole commands of a script, each with the number of its first line.
pub fn script_commands(text: &str) -> Vec<(usize, String)> {
    let (mut gatherer, mut commands, mut first) = (Gatherer::default(), Vec::new(), 0);
    for (number, line) in script_lines(text) {
        if !gatherer.is_open() {
            first = number;
        }
        commands.extend(gatherer.push(line).map(|command| (first, command)));
    }
    commands.extend(gatherer.abandon().map(|command| (first, command)));
    commands
}

/// What follows the name on a block's first line, and the commands up to its `end`.
pub(super) fn block(text: &str) -> Read<(&str, Body)> {
    let (head, rest) = text.split_once('\n').unwrap_or((text, ""));
    let mut body: Body = script_commands(rest).into_iter().map(|(_, command)| command).collect();
    match body.pop() {
        Some(last) if last.eq_ignore_ascii_case("end") => Ok((head.trim(), body)),
        _ => Err(Mistake::Missing("`end`")),
    }
}

fn condition(head: &str) -> Read<String> {
    required(head, "the condition")
}

pub(super) fn conditional(text: &str) -> Read {
    let (head, body) = block(text)?;
    let mut arms = body.splitn(2, |command| command.eq_ignore_ascii_case("else")).map(Vec::from);
    let [then, otherwise] = [(); 2].map(|()| arms.next().unwrap_or_default());
    Ok(Command::Script(Script::If { condition: condition(head)?, then, otherwise }))
}

pub(super) fn repetition(text: &str) -> Read {
    let (head, body) = block(text)?;
    Ok(Command::Script(Script::While(condition(head)?, body)))
}

pub(super) fn definition(text: &str) -> Read {
    let (name, body) = block(text)?;
    if name.is_empty() || first_word(name) != name.to_lowercase() {
        return Err(Mistake::CommandName);
    }
    Ok(Command::Script(Script::Define(name.to_lowercase(), body)))
}

/// Resolves C's escapes.
pub(super) fn unescaped(text: &str) -> String {
    let (mut plain, mut rest) = (String::new(), text.chars().peekable());
    while let Some(next) = rest.next() {
        if next != '\\' {
            plain.push(next);
            continue;
        }
        let radix = if rest.next_if_eq(&'x').is_some() { 16 } else { 8 };
        let digits = std::iter::from_fn(|| rest.next_if(|digit| digit.is_digit(radix)));
        let digits: String = digits.take(if radix == 16 { 2 } else { 3 }).collect();
        let coded = u32::from_str_radix(&digits, radix).ok().and_then(char::from_u32);
        plain.extend(coded.or_else(|| {
            let letter = rest.next()?;
            let named = "ntrabfve".find(letter).map(|index| b"\n\t\r\x07\x08\x0c\x0b\x1b"[index]);
            Some(named.map_or(letter, char::from))
        }));
    }
    plain
}

/// Splits wherever a separator stands outside quotes and brackets.
pub fn split_outside(text: &str, is_separator: impl Fn(char) -> bool) -> Vec<&str> {
    let (mut depth, mut quote, mut is_escaped) = (0usize, None, false);
    let parts = text.split(|next| {
        match (quote, next) {
            _ if std::mem::take(&mut is_escaped) => {}
            (Some(_), '\\') => is_escaped = true,
            (Some(opening), _) => quote = (next != opening).then_some(opening),
            (None, '"' | '\'') => quote = Some(next),
            (None, '(' | '[' | '{') => depth += 1,
            (None, ')' | ']' | '}') => depth = depth.saturating_sub(1),
            (None, _) => return depth == 0 && is_separator(next),
        }
        false
    });
    parts.map(str::trim).collect()
}

impl Printf {
    /// The format and its arguments, which commas part.
    pub(super) fn read(parts: &[&str]) -> Read<Self> {
        let quoted = parts.first().and_then(|it| it.strip_prefix('"')?.strip_suffix('"'));
        let format = unescaped(quoted.ok_or(Mistake::UnquotedFormat)?);
        let argument = |part: &&str| required(part, "an argument");
        Ok(Self { format, arguments: parts[1..].iter().map(argument).collect::<Result<_, _>>()? })
    }
}

/// As it is typed.
impl std::fmt::Display for Printf {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let spell = |next: char| {
            if next.is_ascii() { (next as u8).escape_ascii().to_string() } else { next.into() }
        };
        write!(f, "\"{}\"", self.format.chars().map(spell).collect::<String>())?;
        self.arguments.iter().try_for_each(|argument| write!(f, ", {argument}"))
    }
}

pub(super) fn formatted(text: &str, command: fn(Printf) -> Script) -> Read {
    Ok(Command::Script(command(Printf::read(&split_outside(text, |next| next == ','))?)))
}
