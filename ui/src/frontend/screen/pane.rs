//! What all panes share: each is a sheet of rows, of which a window is drawn.

use std::ops::Range;

use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use ratatui::style::{Color, Modifier};

use super::paint::{self, Glyph, Spans};
use super::theme;

/// Rows kept in sight past the current one.
const LOOKAHEAD: usize = 2;

#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, serde::Serialize, serde::Deserialize,
)]
pub enum Pane {
    Source,
    Machine,
    Sail,
    Verilog,
    Waves,
    Commands,
    Registers,
    Variables,
    Backtrace,
    Memory,
    Breakpoints,
    Console,
    Origins,
    History,
    Proof,
    Paths,
    CoreMl,
    Difference,
    Harts,
    /// The help or a long reply, which covers other panes.
    Page,
}

#[derive(Clone, Default)]
pub struct Row {
    /// Marks and numbers, under which a wrapped row does not continue.
    pub margin: Spans,
    pub body: Spans,
    pub wraps: bool,
    /// The command that Enter gives on this row.
    pub enter: Option<String>,
    /// The command that sets or clears a breakpoint here.
    pub toggle: Option<String>,
    /// The value that folds and unfolds here.
    pub fold: Option<strata_protocol::view::NamePath>,
}

impl Row {
    pub fn new(margin: Spans, body: Spans) -> Self {
        Self { margin, body, ..Self::default() }
    }

    pub fn wrapped(margin: Spans, body: Spans) -> Self {
        Self { wraps: true, ..Self::new(margin, body) }
    }

    /// How many lines it takes in a pane of this width.
    pub fn height(&self, width: u16) -> usize {
        Shaped::new(self).pieces(width).len()
    }
}

/// Rows are made only when they are drawn, so a long file costs no more than a short one.
pub struct Sheet<'a> {
    pub length: usize,
    /// The row to keep in sight.
    pub current: Option<usize>,
    pub rows: Box<dyn Fn(Range<usize>) -> Vec<Row> + 'a>,
}

impl<'a> Sheet<'a> {
    pub fn new(length: usize, current: Option<usize>, row: impl Fn(usize) -> Row + 'a) -> Self {
        Self { length, current, rows: Box::new(move |range| range.map(&row).collect()) }
    }

    pub fn of(rows: Vec<Row>, current: Option<usize>) -> Self {
        Self::new(rows.len(), current, move |index| rows[index].clone())
    }

    /// The same, or if it has no rows, a word on how to get some.
    pub fn or_advice(self, advice: &str) -> Self {
        if self.length > 0 {
            return self;
        }
        Self::of(vec![Row::wrapped(Vec::new(), vec![paint::span(advice, theme::FAINT)])], None)
    }

    pub fn row(&self, index: usize) -> Option<Row> {
        (index < self.length).then(|| (self.rows)(index..index + 1).pop()).flatten()
    }
}

/// Where a pane's window is on its sheet.
#[derive(Clone, Copy, Default)]
pub struct Window {
    pub top: usize,
    /// The row that the user picked, in place of the current one.
    pub chosen: Option<usize>,
    /// Set by scrolling, after which the window no longer follows that row.
    pub is_adrift: bool,
}

/// What was drawn on one line of the screen.
pub struct Drawn {
    pub area: Rect,
    pub row: usize,
}

struct Shaped {
    margin: Vec<Glyph>,
    body: Vec<Glyph>,
    wraps: bool,
}

impl Shaped {
    fn new(row: &Row) -> Self {
        Self {
            margin: paint::glyphs(&row.margin),
            body: paint::glyphs(&row.body),
            wraps: row.wraps,
        }
    }

    fn hang(&self, columns: usize) -> usize {
        (paint::indentation(&self.body).unwrap_or(0) + 2).min(columns / 4)
    }

    fn pieces(&self, width: u16) -> Vec<&[Glyph]> {
        let columns = usize::from(width).saturating_sub(paint::width(&self.margin));
        if self.wraps {
            paint::wrap(&self.body, columns, self.hang(columns))
        } else {
            vec![&self.body]
        }
    }
}

impl Window {
    pub fn cursor(&self, sheet: &Sheet) -> usize {
        self.chosen.or(sheet.current).unwrap_or(self.top).min(sheet.length.saturating_sub(1))
    }

    pub fn choose(&mut self, sheet: &Sheet, rows: isize) {
        let last = sheet.length.saturating_sub(1);
        self.chosen = Some(self.cursor(sheet).saturating_add_signed(rows).min(last));
        self.is_adrift = false;
    }

    pub fn scroll(&mut self, rows: isize) {
        self.top = self.top.saturating_add_signed(rows);
        self.is_adrift = true;
    }

    /// Draws the rows in sight, and the cursor if the pane has the keys.
    pub fn draw(
        &mut self,
        sheet: &Sheet,
        area: Rect,
        has_cursor: bool,
        buffer: &mut Buffer,
    ) -> Vec<Drawn> {
        let height = usize::from(area.height);
        let followed =
            self.chosen.or(sheet.current).filter(|&row| !self.is_adrift && row < sheet.length);
        self.bring_into_sight(followed, height);
        // Wrapped rows push the last ones out, so the window may have to go further than by count.
        let needed =
            followed.or((self.top + height > sheet.length).then(|| sheet.length.saturating_sub(1)));
        let furthest = self.top;
        self.top = self.top.min(sheet.length.saturating_sub(height));
        let rows = (sheet.rows)(self.top..sheet.length.min(self.top + 2 * height));
        let rows: Vec<_> = rows.iter().map(Shaped::new).collect();
        let mut heights: Vec<_> = rows.iter().map(|row| row.pieces(area.width).len()).collect();
        heights.truncate(needed.map_or(0, |row| (row + 1).saturating_sub(self.top)));
        let overflows = |first: &usize| heights[*first..].iter().sum::<usize>() > height;
        let skipped = (0..heights.len().saturating_sub(1)).take_while(overflows).count();
        let skipped = if followed.is_some() { skipped } else { skipped.min(furthest - self.top) };
        self.top += skipped;

        let (cursor, mut drawn) = (has_cursor.then(|| self.cursor(sheet)), Vec::new());
        for (index, row) in (self.top..).zip(&rows[skipped..]) {
            for (number, piece) in row.pieces(area.width).into_iter().enumerate() {
                if drawn.len() == height {
                    return drawn;
                }
                let line = paint::row(area, drawn.len() as u16);
                let mut free = paint::put(buffer, line, &row.margin);
                if number > 0 {
                    let hang = row.hang(free.width.into()) as u16;
                    free = Rect { x: free.x + hang, width: free.width - hang, ..free };
                    paint::fill(buffer, Rect { width: free.x - line.x, ..line }, ' ', theme::PLAIN);
                }
                paint::put(buffer, free, piece);
                if cursor == Some(index) {
                    line.positions().for_each(|at| buffer[at].modifier.toggle(Modifier::REVERSED));
                    buffer.set_style(line, theme::PLAIN.fg(Color::Reset).not_dim());
                }
                drawn.push(Drawn { area: line, row: index });
            }
        }
        drawn
    }

    /// Slides to a row that is near, and jumps to one that is far.
    fn bring_into_sight(&mut self, row: Option<usize>, height: usize) {
        let Some(row) = row else { return };
        let slack = LOOKAHEAD.min(height / 4);
        if row + slack < self.top || row >= self.top + height + slack {
            self.top = row.saturating_sub(height / 3);
        }
        self.top =
            self.top.max((row + slack + 1).saturating_sub(height)).min(row.saturating_sub(slack));
    }
}
