//! `set`: an assignment, or a setting.

use super::arguments::assignment;
use super::words::{Read, first_word, number, one_of, path, required, size, unquoted};
use super::{Command, Setting};

pub(super) const SETTINGS: &[&str] =
    &["budget", "branch-writes", "breakpoint", "plumbing", "print", "substitute-path", "timeout"];
/// Those of GDB's that change only how it looks and asks, and that its users' scripts begin with.
const WITHOUT_EFFECT: &[&str] = &[
    "auto-load",
    "confirm",
    "debuginfod",
    "disassembly-flavor",
    "height",
    "history",
    "language",
    "listsize",
    "max-value-size",
    "pagination",
    "style",
    "verbose",
    "width",
];
/// What `set print elements unlimited` comes to.
const MOST_ELEMENTS: u64 = 1 << 16;

pub(super) fn set(text: &str) -> Read {
    let (word, rest) = first_word(text);
    let word = word.to_lowercase();
    let is_setting = rest
        .starts_with(|first: char| first.is_alphanumeric() || "/.~\"'".contains(first))
        && !text.contains('=')
        || rest.is_empty()
            && word.chars().all(|it| it.is_alphabetic() || it == '-')
            && !word.ends_with("--");
    if matches!(word.as_str(), "var" | "variable") && !rest.starts_with('=') {
        assignment(rest)
    } else if is_setting && word.starts_with(char::is_alphabetic) {
        setting(&word, rest)
    } else {
        assignment(text)
    }
}

fn setting(name: &str, text: &str) -> Read {
    let no_effect = |name: &str| Ok(Command::Say(format!("`set {name}` has no effect in strata")));
    if WITHOUT_EFFECT.contains(&name) {
        return no_effect(name);
    }
    let switch = || one_of("value", text, &["off", "on"]).map(|index| index == 1);
    let (what, value) = first_word(text);
    Ok(Command::Set(match SETTINGS[one_of("setting", name, SETTINGS)?] {
        "budget" => Setting::Budget(size(text)?),
        "branch-writes" => Setting::BranchWrites(switch()?),
        "breakpoint" => {
            one_of("setting", what, &["pending"])?;
            Setting::PendingBreakpoints(one_of("value", value, &["on", "off", "auto"])? == 0)
        }
        "plumbing" => Setting::Plumbing(switch()?),
        "print" => match (what, value) {
            ("elements" | "characters", "0" | "unlimited") => Setting::Elements(MOST_ELEMENTS),
            ("elements" | "characters", _) => Setting::Elements(MOST_ELEMENTS.min(number(value)?)),
            _ => return no_effect(&format!("print {}", required(what, "the setting")?)),
        },
        "substitute-path" => {
            let to = path(&required(unquoted(value), "the new folder")?);
            return Ok(Command::SourceFolder { from: Some(unquoted(what).into()), to });
        }
        _ => Setting::Timeout(number(text)?),
    }))
}
