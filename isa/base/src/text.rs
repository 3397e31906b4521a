//! Text for people: plurals, and what comes from users, guests and targets, made safe to show.

use std::borrow::Cow;

/// Replaces every character that could steer a terminal, except newline and tab, by an escape.
pub fn printable(text: &str) -> Cow<'_, str> {
    if !text.chars().any(steers_terminal) {
        return Cow::Borrowed(text);
    }
    let mut shown = String::with_capacity(text.len());
    for character in text.chars() {
        if steers_terminal(character) {
            shown.extend(character.escape_default());
        } else {
            shown.push(character);
        }
    }
    Cow::Owned(shown)
}

/// Such as `1 block` and `2 blocks`.
pub fn counted(count: usize, noun: &str) -> String {
    let ending = if noun.ends_with("ch") { "es" } else { "s" };
    format!("{count} {noun}{}", if count == 1 { "" } else { ending })
}

fn steers_terminal(character: char) -> bool {
    let reorders = matches!(character, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    reorders || (character.is_control() && !matches!(character, '\n' | '\t'))
}

#[test]
fn escape_sequences_become_text() {
    assert_eq!(printable("a\x1b[2J\u{9b}\tb\n"), "a\\u{1b}[2J\\u{9b}\tb\n");
}
