//! Draws the run from its first tick to its last, and maps columns to ticks.

use indicatif::HumanCount;
use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use strata_protocol::view::{MarkKind, TimelineView};

use super::paint::{self, Spans, span};
use super::theme;

const BARS: [char; 8] = ['▁', '▂', '▃', '▄', '▅', '▆', '▇', '█'];

/// The first column is tick 0 and the last is the end.
#[derive(Clone, Copy)]
pub struct Scale {
    end: u64,
    last_column: u16,
}

impl Scale {
    pub fn new(timeline: &TimelineView, area: Rect) -> Self {
        Self { end: timeline.end, last_column: area.width.max(2) - 1 }
    }

    pub fn tick(self, column: u16) -> u64 {
        proportion(column.min(self.last_column).into(), self.last_column.into(), self.end)
    }

    fn column(self, tick: u64) -> u16 {
        proportion(tick.min(self.end), self.end, self.last_column.into()) as u16
    }

    /// A column from `tick`, or a tick where those are wider than columns.
    pub fn neighbour(self, tick: u64, columns: i32) -> u64 {
        let stride = (self.end / u64::from(self.last_column)).max(1);
        tick.saturating_add_signed(i64::from(columns).saturating_mul(stride as i64)).min(self.end)
    }
}

/// `part` of `whole`, as the nearest part of `scale`.
fn proportion(part: u64, whole: u64, scale: u64) -> u64 {
    let doubled = (2 * u128::from(part) * u128::from(scale)).checked_div(whole.into());
    doubled.unwrap_or(0).div_ceil(2) as u64
}

/// What follows the name in the title.
pub fn caption(timeline: &TimelineView, now: u64) -> Spans {
    let so_far = if timeline.finished { "" } else { " so far" };
    let mut spans = vec![span(
        format!("{} of {}{so_far} ", HumanCount(now), HumanCount(timeline.end.max(now))),
        theme::PLAIN,
    )];
    let marks = timeline.marks.iter().filter(|mark| mark.tick == now);
    spans.extend(marks.map(|mark| {
        let (symbol, style) = look(mark.kind);
        span(format!("{symbol} {} ", mark.label), style)
    }));
    spans
}

fn look(kind: MarkKind) -> (char, ratatui::style::Style) {
    match kind {
        MarkKind::Bookmark => ('◆', theme::GOOD),
        MarkKind::Trap => ('!', theme::BAD),
        MarkKind::Branch => ('Y', theme::CHANGED),
    }
}

/// Bars on the first row and marks on the last, which may be the same. Behind the marks is the thread that ran.
pub fn draw(view: &strata_protocol::View, now: u64, area: Rect, buffer: &mut Buffer) {
    let timeline = &view.timeline;
    let scale = Scale::new(timeline, area);
    let cell =
        |column: u16, row: u16| Rect { x: area.x + column, width: 1, ..paint::row(area, row) };
    let depths = timeline.depth.iter().map(|&(_, depth)| depth);
    let shallowest = depths.clone().min().unwrap_or(0);
    let span = (depths.max().unwrap_or(0) - shallowest).max(BARS.len() as u32 - 1);
    for column in 0..area.width {
        let (from, to) = (scale.tick(column), scale.tick(column + 1));
        let first = timeline.depth.partition_point(|&(tick, _)| tick <= from).saturating_sub(1);
        let samples = timeline.depth[first..].iter().enumerate();
        let samples = samples.take_while(|&(index, &(tick, _))| index == 0 || tick < to);
        let depth = samples.map(|(_, &(_, depth))| depth - shallowest).max().unwrap_or(0);
        let bar = BARS[proportion(depth.into(), span.into(), BARS.len() as u64 - 1) as usize];
        let style = if column <= scale.column(now) { theme::BARS } else { theme::FAINT };
        paint::fill(buffer, cell(column, 0), bar, style);
        if area.height > 1 && !timeline.turns.is_empty() {
            let turns =
                &timeline.turns[..timeline.turns.partition_point(|&(tick, _)| tick <= from)];
            let thread = char::from_digit(turns.last().map_or(1, |turn| turn.1), 36).unwrap_or('+');
            paint::fill(buffer, cell(column, area.height - 1), thread, theme::FAINT);
        }
    }
    let moments = view.moments.iter().map(|row| (row.tick, ('•', theme::LITERAL)));
    let marks = moments.chain(timeline.marks.iter().map(|mark| (mark.tick, look(mark.kind))));
    // A bookmark was put there on purpose, so a trap in the same column does not hide it.
    let (bookmarks, others): (Vec<_>, Vec<_>) =
        marks.partition(|(_, mark)| *mark == look(MarkKind::Bookmark));
    for (tick, (symbol, style)) in
        others.into_iter().chain(bookmarks).chain([(now, ('▲', theme::STRONG))])
    {
        paint::fill(buffer, cell(scale.column(tick), area.height.saturating_sub(1)), symbol, style);
    }
}

#[test]
fn the_ends_of_the_row_are_the_ends_of_any_run() {
    for end in [0, 3, 79, 1_000_000_007, u64::MAX / 4] {
        let scale = Scale { end, last_column: 79 };
        assert_eq!((scale.tick(0), scale.tick(79)), (0, end));
        assert_eq!(scale.tick(scale.column(end)), end);
    }
}
