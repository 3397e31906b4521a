//! Puts text on the screen. All of it passes through here, so no input can steer the terminal.

use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use ratatui::style::Style;
use ratatui::text::Span;
use strata_base::printable;
use unicode_width::UnicodeWidthChar;

use super::theme;

/// Nothing past this many bytes of a line is drawn.
const LONGEST_LINE: usize = 2000;
const TAB_STOP: usize = 4;

pub type Spans = Vec<Span<'static>>;

pub fn span(text: impl Into<String>, style: Style) -> Span<'static> {
    Span::styled(text.into(), style)
}

/// As much of a line as is ever drawn.
pub fn clipped(line: &str) -> &str {
    &line[..line.floor_char_boundary(LONGEST_LINE)]
}

/// A character that is safe to show.
#[derive(Clone, Copy)]
pub struct Glyph {
    character: char,
    width: usize,
    style: Style,
}

pub fn glyphs(spans: &[Span]) -> Vec<Glyph> {
    let (mut glyphs, mut column) = (Vec::new(), 0);
    for Span { content, style } in spans {
        for character in printable(clipped(content)).chars() {
            let (character, count) = match character {
                '\t' => (' ', TAB_STOP - column % TAB_STOP),
                '\n' => (' ', 1),
                other => (other, 1),
            };
            // Terminals disagree on how marks of no width combine, so those are left out.
            if let Some(width @ 1..) = character.width() {
                glyphs
                    .extend(std::iter::repeat_n(Glyph { character, width, style: *style }, count));
                column += width * count;
            }
        }
    }
    glyphs
}

pub fn width(glyphs: &[Glyph]) -> usize {
    glyphs.iter().map(|glyph| glyph.width).sum()
}

pub fn text_width(text: &str) -> usize {
    width(&glyphs(&[Span::raw(text)]))
}

pub fn indentation(glyphs: &[Glyph]) -> Option<usize> {
    glyphs.iter().position(|glyph| glyph.character != ' ')
}

/// How many glyphs fit in so many columns.
fn fitting(glyphs: &[Glyph], columns: usize) -> usize {
    let mut used = 0;
    let overflows = |glyph: &Glyph| {
        used += glyph.width;
        used > columns
    };
    glyphs.iter().position(overflows).unwrap_or(glyphs.len())
}

/// Breaks a line, at a space unless that is in the first third. Later pieces get `hang` fewer columns.
pub fn wrap(mut rest: &[Glyph], columns: usize, hang: usize) -> Vec<&[Glyph]> {
    let mut pieces = Vec::new();
    loop {
        let room = if pieces.is_empty() { columns } else { columns.saturating_sub(hang) };
        let most = fitting(rest, room).max(1);
        if most >= rest.len() {
            pieces.push(rest);
            return pieces;
        }
        let space = rest[..=most].iter().rposition(|glyph| glyph.character == ' ');
        let (end, next) = space.filter(|&at| at > most / 3).map_or((most, most), |at| (at, at + 1));
        pieces.push(&rest[..end]);
        rest = &rest[next..];
    }
}

/// [`wrap`] for text of one style. There is always a first piece.
pub fn wrapped(text: &str, columns: usize) -> Vec<String> {
    let glyphs = glyphs(&[Span::raw(text)]);
    let text = |piece: &[Glyph]| piece.iter().map(|glyph| glyph.character).collect();
    wrap(&glyphs, columns, 0).into_iter().map(text).collect()
}

/// Draws on the first row of `area`, with `…` if it does not fit. Gives the part left free.
pub fn put(buffer: &mut Buffer, area: Rect, glyphs: &[Glyph]) -> Rect {
    let area = area.intersection(buffer.area);
    if area.is_empty() {
        return Rect { width: 0, ..area };
    }
    let columns = usize::from(area.width);
    let ellipsis = Glyph { character: '…', width: 1, style: theme::FAINT };
    let is_cut = fitting(glyphs, columns) < glyphs.len();
    let shown = if is_cut { &glyphs[..fitting(glyphs, columns - 1)] } else { glyphs };
    let mut x = area.x;
    for glyph in shown.iter().chain(is_cut.then_some(&ellipsis)) {
        for part in 0..glyph.width {
            let cell = &mut buffer[(x, area.y)];
            cell.reset();
            cell.set_char(if part == 0 { glyph.character } else { ' ' }).set_style(glyph.style);
            x += 1;
        }
    }
    Rect { x, width: area.right() - x, ..area }
}

pub fn write(buffer: &mut Buffer, area: Rect, spans: &[Span]) -> Rect {
    put(buffer, area, &glyphs(spans))
}

/// Fills an area with one character.
pub fn fill(buffer: &mut Buffer, area: Rect, character: char, style: Style) {
    for position in area.intersection(buffer.area).positions() {
        buffer[position].reset();
        buffer[position].set_char(character).set_style(style);
    }
}

/// Row `index` of an area, which is empty if there is no such row.
pub fn row(area: Rect, index: u16) -> Rect {
    Rect { y: area.y + index, height: u16::from(index < area.height), ..area }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn lines_break_at_spaces_and_by_width() {
        assert_eq!(wrapped("one two three", 8), ["one two", "three"]);
        assert_eq!(wrapped("日本語です", 5), ["日本", "語で", "す"]);
        assert_eq!(wrapped("ab", 0), ["a", "b"]);
    }

    #[test]
    fn control_characters_become_text() {
        assert_eq!(wrapped("a\tb\x1b[2J\n", 40), ["a   b\\u{1b}[2J "]);
    }
}
