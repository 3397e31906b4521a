//! A board's serial console on the screen: the guest's output as lines, and keys as the bytes of a terminal.

use crossterm::event::{KeyCode, KeyEvent, KeyModifiers};

/// How much of the output is kept.
const KEPT_BYTES: usize = 64 << 10;
const ESCAPE: char = '\x1b';

/// All that the guest has sent lately.
#[derive(Default)]
pub struct Teletype(String);

impl Teletype {
    pub fn of(output: String) -> Self {
        Self(output)
    }

    pub fn push(&mut self, output: &str) {
        self.0.push_str(output);
        self.0.drain(..self.0.ceil_char_boundary(self.0.len().saturating_sub(KEPT_BYTES)));
    }

    /// What a terminal would show, as far as editing within a line goes.
    pub fn text(&self) -> String {
        self.0.split('\n').map(edited).collect::<Vec<_>>().join("\n")
    }
}

fn edited(line: &str) -> String {
    let (mut cells, mut column, mut sent) = (Vec::new(), 0usize, line.chars().peekable());
    while let Some(character) = sent.next() {
        match character {
            '\r' => column = 0,
            '\x08' => column = column.saturating_sub(1),
            ESCAPE if sent.next_if_eq(&'[').is_some() => {
                let is_parameter = |it: &char| (' '..'@').contains(it);
                let parameters: String =
                    std::iter::from_fn(|| sent.next_if(is_parameter)).collect();
                let count = parameters.parse().unwrap_or(1);
                match sent.next() {
                    Some('K' | 'J') => cells.truncate(column),
                    Some('D') => column = column.saturating_sub(count),
                    Some('C') => column = column.saturating_add(count).min(cells.len()),
                    _ => {}
                }
            }
            ESCAPE => _ = sent.next(),
            _ if character.is_control() && character != '\t' => {}
            _ => {
                cells.splice(column..(column + 1).min(cells.len()), [character]);
                column += 1;
            }
        }
    }
    cells.into_iter().collect()
}

/// What a terminal sends for a key.
pub fn bytes_of(KeyEvent { code, modifiers, .. }: KeyEvent) -> Vec<u8> {
    let text = match code {
        KeyCode::Char(letter) if modifiers.contains(KeyModifiers::CONTROL) => {
            return vec![letter as u8 & 0x1f];
        }
        KeyCode::Char(character) => return character.to_string().into_bytes(),
        KeyCode::Enter => "\r",
        KeyCode::Tab => "\t",
        KeyCode::Backspace => "\x7f",
        KeyCode::Esc => "\x1b",
        KeyCode::Up => "\x1b[A",
        KeyCode::Down => "\x1b[B",
        KeyCode::Right => "\x1b[C",
        KeyCode::Left => "\x1b[D",
        KeyCode::Home => "\x1b[H",
        KeyCode::End => "\x1b[F",
        KeyCode::Delete => "\x1b[3~",
        _ => "",
    };
    text.into()
}

#[test]
fn a_line_is_shown_as_it_was_left() {
    let sent = "boot:  2 \x08\x08\x08 1\r\n\x1b[1;34mbin\x1b[m\r\n# lx\x08\x1b[Js\x07";
    assert_eq!(Teletype::of(sent.into()).text(), "boot:  1 \nbin\n# ls");
}
