//! The line that is being typed: editing, recall and completion.

use crossterm::event::{KeyCode, KeyEvent, KeyModifiers};
use strata_protocol::command::{Vocabulary, complete};

use crate::frontend::history::History;

pub struct CommandLine {
    before_cursor: String,
    after_cursor: String,
    history: History,
    recall: Option<Recall>,
    pub offer: Option<Offer>,
}

struct Recall {
    typed: String,
    index: usize,
}

/// The ways to finish a word. Each further Tab takes the next.
pub struct Offer {
    start: usize,
    pub candidates: Vec<String>,
    pub taken: Option<usize>,
}

impl CommandLine {
    pub fn new(history: History) -> Self {
        let (before_cursor, after_cursor) = Default::default();
        Self { before_cursor, after_cursor, history, recall: None, offer: None }
    }

    /// The text on each side of the cursor.
    pub fn halves(&self) -> (&str, &str) {
        (&self.before_cursor, &self.after_cursor)
    }

    pub fn is_empty(&self) -> bool {
        self.before_cursor.is_empty() && self.after_cursor.is_empty()
    }

    pub fn insert(&mut self, text: &str) {
        (self.recall, self.offer) = (None, None);
        self.before_cursor.push_str(text);
    }

    pub fn clear(&mut self) -> String {
        (self.recall, self.offer) = (None, None);
        std::mem::take(&mut self.before_cursor) + &std::mem::take(&mut self.after_cursor)
    }

    /// Takes the line, which history then has.
    pub fn accept(&mut self) -> String {
        let line = self.clear();
        self.history.add(&line);
        line
    }

    /// Readline's keys.
    pub fn edit(&mut self, key: KeyEvent) {
        use KeyCode::{Backspace, Char, Delete, Down, End, Home, Left, Right, Up};
        const CONTROL: KeyModifiers = KeyModifiers::CONTROL;
        const ALT: KeyModifiers = KeyModifiers::ALT;
        let (before, after) = (&self.before_cursor, &self.after_cursor);
        let previous = before.floor_char_boundary(before.len().saturating_sub(1));
        let next = after.ceil_char_boundary(1);
        let is_word = char::is_alphanumeric;
        let word_start = before.trim_end_matches(|c| !is_word(c)).trim_end_matches(is_word).len();
        let word_end = after.len()
            - after.trim_start_matches(|c| !is_word(c)).trim_start_matches(is_word).len();
        let argument_start = before.trim_end().trim_end_matches(|c: char| !c.is_whitespace()).len();
        match (key.modifiers - KeyModifiers::SHIFT, key.code) {
            (_, Up) | (CONTROL, Char('p')) => return self.recall(true),
            (_, Down) | (CONTROL, Char('n')) => return self.recall(false),
            (CONTROL | ALT, Left) | (ALT, Char('b')) => self.move_back(word_start),
            (CONTROL | ALT, Right) | (ALT, Char('f')) => self.move_on(word_end),
            (_, Left) | (CONTROL, Char('b')) => self.move_back(previous),
            (_, Right) | (CONTROL, Char('f')) => self.move_on(next),
            (_, Home) | (CONTROL, Char('a')) => self.move_back(0),
            (_, End) | (CONTROL, Char('e')) => self.move_on(after.len()),
            (ALT, Backspace) => self.before_cursor.truncate(word_start),
            (CONTROL, Char('w')) => self.before_cursor.truncate(argument_start),
            (_, Backspace) | (CONTROL, Char('h')) => self.before_cursor.truncate(previous),
            (CONTROL, Char('u')) => self.before_cursor.clear(),
            (_, Delete) | (CONTROL, Char('d')) => self.after_cursor.replace_range(..next, ""),
            (ALT, Char('d')) => self.after_cursor.replace_range(..word_end, ""),
            (CONTROL, Char('k')) => self.after_cursor.clear(),
            (KeyModifiers::NONE, Char(character)) => self.before_cursor.push(character),
            _ => return,
        }
        (self.recall, self.offer) = (None, None);
    }

    fn move_back(&mut self, to: usize) {
        self.after_cursor.insert_str(0, &self.before_cursor.split_off(to));
    }

    fn move_on(&mut self, bytes: usize) {
        self.before_cursor.extend(self.after_cursor.drain(..bytes));
    }

    /// Goes through the commands that start with what was typed.
    fn recall(&mut self, older: bool) {
        let (recall, shown) = (self.recall.take(), self.clear());
        let lines = self.history.lines();
        let Recall { typed, index } =
            recall.unwrap_or(Recall { typed: shown.clone(), index: lines.len() });
        let fits = |at: &usize| lines[*at].starts_with(&typed) && lines[*at] != shown;
        let index = match older {
            true => (0..index).rfind(fits).unwrap_or(index),
            false => (index + 1..lines.len()).find(fits).unwrap_or(lines.len()),
        };
        self.before_cursor = lines.get(index).unwrap_or(&typed).clone();
        self.recall = Some(Recall { typed, index });
    }

    pub fn complete(&mut self, vocabulary: &Vocabulary) {
        self.recall = None;
        if let Some(Offer { start, candidates, taken }) = &mut self.offer {
            let next = *taken.insert(taken.map_or(0, |taken| (taken + 1) % candidates.len()));
            return self.before_cursor.replace_range(*start.., &candidates[next]);
        }
        let completion = complete(&self.before_cursor, vocabulary);
        let (start, candidates) = (completion.start, completion.candidates);
        let (Some(first), Some(last)) = (candidates.first(), candidates.last()) else { return };
        let shared = first.bytes().zip(last.bytes()).take_while(|(a, b)| a == b).count();
        self.before_cursor.replace_range(start.., &first[..first.floor_char_boundary(shared)]);
        if candidates.len() > 1 {
            self.offer = Some(Offer { start, candidates, taken: None });
        } else if start == 0 {
            self.before_cursor.push(' ');
        }
    }
}
