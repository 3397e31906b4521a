//! The pieces that commands' arguments are made of: words, numbers, paths and choices.

use super::mistake::{MAX_RANGE, Mistake};
use super::parse::choose;
use super::{Command, LATEST_BREAKPOINT};
use std::path::PathBuf;

pub(super) type Read<T = Command> = Result<T, Mistake>;

pub(super) fn nothing(text: &str, command: Command) -> Read {
    if text.is_empty() { Ok(command) } else { Err(Mistake::Unexpected(text.to_owned())) }
}

pub(super) fn required(text: &str, what: &'static str) -> Read<String> {
    optional(text).ok_or(Mistake::Missing(what))
}

pub(super) fn optional(text: &str) -> Option<String> {
    let text = text.trim();
    (!text.is_empty()).then(|| text.to_owned())
}

/// Drops the quotes that a shell user puts around a path or a formula.
pub(super) fn unquoted(text: &str) -> &str {
    let text = text.trim();
    let inside = |quote| {
        text.strip_prefix(quote)?.strip_suffix(quote).filter(|rest: &&str| !rest.contains(quote))
    };
    inside('"').or_else(|| inside('\'')).unwrap_or(text)
}

/// A file's name. No shell has seen it, so `~/` is expanded here.
pub(super) fn path(text: &str) -> PathBuf {
    match (text.strip_prefix("~/"), std::env::home_dir()) {
        (Some(rest), Some(home)) => home.join(rest),
        _ => text.into(),
    }
}

pub(super) fn words(text: &str) -> Vec<String> {
    text.split([' ', '\t', ',']).filter_map(optional).collect()
}

pub(super) fn first_word(text: &str) -> (&str, &str) {
    let (word, rest) = text.split_once(char::is_whitespace).unwrap_or((text, ""));
    (word, rest.trim())
}

/// Splits around `keyword` where it stands as a word of its own.
pub(super) fn around<'a>(text: &'a str, keyword: &str) -> (&'a str, Option<&'a str>) {
    let stands_alone = |&(at, _): &(usize, &str)| {
        let before = text[..at].chars().next_back().is_none_or(char::is_whitespace);
        before
            && text[at + keyword.len()..]
                .chars()
                .next()
                .is_none_or(|c| c.is_whitespace() || c == '(')
    };
    // ASCII folding keeps byte offsets.
    match text.to_ascii_lowercase().match_indices(keyword).find(stands_alone) {
        Some((at, _)) => (text[..at].trim(), Some(text[at + keyword.len()..].trim())),
        None => (text, None),
    }
}

pub(super) fn number<T: TryFrom<u64>>(text: &str) -> Read<T> {
    let value = strata_program::parse_unsigned(&text.replace(',', ""));
    value.and_then(|value| T::try_from(u64::try_from(value).ok()?).ok()).ok_or_else(|| match text {
        "" => Mistake::Missing("a number"),
        _ => Mistake::Number(text.to_owned()),
    })
}

pub(super) fn maybe_number<T: TryFrom<u64>>(text: &str) -> Read<Option<T>> {
    (!text.is_empty()).then(|| number(text)).transpose()
}

pub(super) fn numbers(text: &str) -> Read<Vec<u32>> {
    let mut numbers = Vec::new();
    for word in text.split([' ', '\t', ',']).filter(|word| !word.is_empty()) {
        match word.split_once('-').filter(|(first, _)| !first.is_empty()) {
            Some((first, last)) => match number(first)?..=number::<u32>(last)? {
                range if (1..=MAX_RANGE).contains(&range.size_hint().0) => numbers.extend(range),
                _ => return Err(Mistake::Range(word.to_owned())),
            },
            None if word == "$bpnum" => numbers.push(LATEST_BREAKPOINT),
            None => numbers.push(number(word)?),
        }
    }
    Ok(numbers)
}

/// Reads a size such as `4096`, `64M` or `1GiB`.
pub(super) fn size(text: &str) -> Read<u64> {
    let lower = text.trim().to_lowercase();
    let (digits, unit) =
        lower.split_at(lower.find(|c: char| !c.is_ascii_digit()).unwrap_or(lower.len()));
    let scale = match unit.trim() {
        "" | "b" => Some(1),
        "k" | "kb" | "kib" => Some(1 << 10),
        "m" | "mb" | "mib" => Some(1 << 20),
        "g" | "gb" | "gib" => Some(1 << 30),
        _ => None,
    };
    let size =
        digits.parse::<u64>().ok().zip(scale).and_then(|(count, scale)| count.checked_mul(scale));
    size.ok_or_else(|| Mistake::Size(text.to_owned()))
}

pub(super) fn one_of(kind: &'static str, word: &str, names: &[&'static str]) -> Read<usize> {
    if word.is_empty() {
        return Err(Mistake::NoChoice(names.to_vec()));
    }
    Ok(choose(kind, word, names).map_err(Box::new)?)
}

pub(super) fn with_condition(text: &str) -> Read<(&str, Option<String>)> {
    let (subject, condition) = around(text, "if");
    Ok((subject, condition.map(|text| required(text, "the condition")).transpose()?))
}

/// Splits `/LETTERS rest` into its two parts.
pub(super) fn slash(text: &str) -> (&str, &str) {
    let Some(rest) = text.strip_prefix('/') else { return ("", text) };
    let (letters, rest) =
        rest.split_at(rest.find(|c: char| !c.is_ascii_alphanumeric()).unwrap_or(rest.len()));
    (letters, rest.trim())
}
