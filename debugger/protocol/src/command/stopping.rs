//! Commands that say where a run stops, other than plain breakpoints and watchpoints.

use super::arguments::stated_location;
use super::script::{Body, Printf, block, split_outside};
use super::words::{
    Read, first_word, number, numbers, one_of, required, unquoted, with_condition, words,
};
use super::{Command, Location, Mistake};

/// Catchpoints, signals, and what happens at a hit.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Stopping {
    /// `catch` and `tcatch`.
    Catch {
        /// What to stop at.
        event: Event,
        /// Stops only when this holds.
        condition: Option<String>,
        /// Deleted at its first hit.
        temporary: bool,
    },
    /// `rbreak REGEX`: a breakpoint on each function whose name matches.
    Matching(String),
    /// `dprintf LOCATION,"FORMAT",EXPR...`.
    Printf(Location, Printf),
    /// `ignore N COUNT`.
    Ignore(u32, u64),
    /// `commands [N...] ... end`: for the latest breakpoint if the list is empty.
    Commands(Vec<u32>, Body),
    /// `handle SIGNAL... [no]stop [no]pass`. What is not said stays as it is.
    Handle {
        /// By name or number, or `all`.
        signals: Vec<String>,
        /// Whether they end a move.
        stops: Option<bool>,
        /// Whether they reach the program.
        passes: Option<bool>,
    },
    /// `skip`: has `step` pass over the functions that match a regular expression.
    Skip(String),
    /// `skip delete`.
    SkipNone,
    /// Replaces the stops of a client that knows its own addresses, as GDB does.
    Request(strata_machine::Triggers),
}

/// What a catchpoint stops at.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Event {
    /// These system calls, by name or number; any if the list is empty.
    SystemCall(Vec<String>),
    /// These signals; any if the list is empty.
    Signal(Vec<String>),
    /// A C++ exception is thrown.
    Throw,
    /// It is thrown again.
    Rethrow,
    /// It is caught.
    Catch,
    /// A library whose path matches this regular expression has been loaded.
    Load(String),
}

pub(super) const EVENTS: &[&str] = &["syscall", "signal", "throw", "rethrow", "catch", "load"];

pub(super) fn catch(text: &str, temporary: bool) -> Read {
    let (text, condition) = with_condition(text)?;
    let (kind, rest) = first_word(text);
    let event = match EVENTS[one_of("event", kind, EVENTS)?] {
        "syscall" => Event::SystemCall(words(rest)),
        "signal" => Event::Signal(words(rest)),
        "load" => Event::Load(rest.to_owned()),
        _ if !rest.is_empty() => return Err(Mistake::Unexpected(rest.to_owned())),
        "throw" => Event::Throw,
        "rethrow" => Event::Rethrow,
        _ => Event::Catch,
    };
    Ok(Command::Stopping(Stopping::Catch { event, condition, temporary }))
}

pub(super) fn dprintf(text: &str) -> Read {
    let parts = split_outside(text, |next| next == ',');
    Ok(Command::Stopping(Stopping::Printf(stated_location(parts[0])?, Printf::read(&parts[1..])?)))
}

pub(super) fn ignore(text: &str) -> Read {
    let (id, count) = first_word(text);
    Ok(Command::Stopping(Stopping::Ignore(number(id)?, number(count)?)))
}

pub(super) fn commands(text: &str) -> Read {
    let (ids, body) = block(text)?;
    Ok(Command::Stopping(Stopping::Commands(numbers(ids)?, body)))
}

pub(super) fn handle(text: &str) -> Read {
    let (mut signals, mut stops, mut passes) = (Vec::new(), None, None);
    for word in words(text) {
        match &*word.to_lowercase() {
            "stop" => stops = Some(true),
            "nostop" | "noprint" => stops = Some(false),
            "pass" | "noignore" => passes = Some(true),
            "nopass" | "ignore" => passes = Some(false),
            "print" => {}
            _ => signals.push(word),
        }
    }
    required(&signals.concat(), "the signal")?;
    Ok(Command::Stopping(Stopping::Handle { signals, stops, passes }))
}

pub(super) fn skip(text: &str) -> Read {
    let name = |text| required(unquoted(text), "the function");
    let pattern = match first_word(text) {
        ("delete", "") => return Ok(Command::Stopping(Stopping::SkipNone)),
        ("-rfu" | "-rfunction", pattern) => name(pattern)?,
        ("function" | "-fu" | "-function", function) => exactly(&name(function)?),
        (word, _) if word == "file" || word.starts_with('-') => {
            return Err(Mistake::SkippedFile);
        }
        _ => exactly(&name(text)?),
    };
    Ok(Command::Stopping(Stopping::Skip(pattern)))
}

/// The regular expression for one name, in any scope.
fn exactly(name: &str) -> String {
    let escaped = |next: char| {
        if r"\.+*?()|[]{}^$".contains(next) { format!("\\{next}") } else { next.into() }
    };
    format!("(^|::){}$", name.chars().map(escaped).collect::<String>())
}
