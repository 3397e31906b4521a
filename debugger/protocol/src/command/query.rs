//! Questions about all of history.

use super::arguments::stated_location;
use super::words::{Read, first_word, optional, required, with_condition, words};
use super::{Command, Location};

/// What `history` lists.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Query {
    /// Each call of a function, with its arguments and result.
    Calls(String),
    /// Each write to a place, with the value and the writer.
    Writes(String),
    /// Each of these system calls; all if the list is empty.
    SystemCalls(Vec<String>),
    /// Each two accesses of different threads that nothing orders.
    Races,
    /// Each visit to a location, with the value of an expression there.
    Visits(Location, Option<String>),
}

pub(super) fn history(text: &str) -> Read {
    let (text, condition) = with_condition(text)?;
    let (word, rest) = first_word(text);
    let query = match &*word.to_lowercase() {
        "calls" => Query::Calls(required(rest, "the function")?),
        "writes" => Query::Writes(required(rest, "the expression")?),
        "races" if rest.is_empty() => Query::Races,
        "syscalls" => Query::SystemCalls(words(rest)),
        _ => Query::Visits(stated_location(word)?, optional(rest)),
    };
    Ok(Command::History(query, condition))
}
