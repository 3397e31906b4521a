//! Draws one frame.

use ratatui::Frame;
use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use ratatui::style::Color;

use super::app::{App, Focus};
use super::layout::{Plan, SMALLEST};
use super::paint::{self, Spans, span, text_width};
use super::pane::Pane;
use super::{bars, theme, timeline};

pub fn screen(app: &mut App, frame: &mut Frame) {
    let (area, buffer) = (frame.area(), frame.buffer_mut());
    if area.width < SMALLEST.0 || area.height < SMALLEST.1 {
        paint::write(buffer, area, &[span("Too small: 80x24 is needed.", theme::STRONG)]);
        return;
    }
    arrange(app, area);
    for (pane, area) in app.plan.panes.clone() {
        draw_pane(app, pane, area, buffer);
    }
    draw_timeline(app, buffer);
    draw_page(app, buffer);
    paint::write(buffer, app.plan.header, &bars::header(&app.view));
    paint::write(buffer, app.plan.keys, &bars::key_bar(app, area.width));
    let cursor = bars::command_line(app, app.plan.line, buffer);
    if !theme::wants_colour() {
        buffer.set_style(area, theme::PLAIN.fg(Color::Reset));
    }
    if let Some(cursor) = cursor {
        frame.set_cursor_position(cursor);
    }
}

/// Keeps the keys with a pane that is in sight.
fn arrange(app: &mut App, area: Rect) {
    let focused = if let Focus::Pane(pane) = app.focus { Some(pane) } else { None };
    let had_view = focused.is_some() && focused == app.plan.view;
    app.plan =
        Plan::new(area, &app.view, app.tab, focused.filter(|_| app.is_zoomed), &app.arrangement);
    if focused.is_some_and(|pane| app.plan.area_of(pane).is_none()) {
        let heir =
            if had_view { app.plan.view } else { app.plan.panes.first().map(|&(pane, _)| pane) };
        (app.focus, app.is_zoomed) = (heir.map_or(Focus::Line, Focus::Pane), false);
    }
    app.drawn.clear();
    app.tab_areas.clear();
}

fn below_title(area: Rect) -> Rect {
    Rect { y: area.y + 1, height: area.height.saturating_sub(1), ..area }
}

fn name_span(name: &str, steps: bool, has_keys: bool) -> ratatui::text::Span<'static> {
    let style = if steps { theme::ACCENT } else { theme::STRONG };
    let marker = if steps { "▶ " } else { "" };
    span(format!(" {marker}{name} "), if has_keys { style.reversed() } else { style })
}

/// Gives the part of the row that is still free.
fn draw_title(area: Rect, title: Spans, buffer: &mut Buffer) -> Rect {
    let row = paint::row(area, 0);
    paint::fill(buffer, row, '─', theme::FAINT);
    paint::write(buffer, Rect { x: row.x + 1, width: row.width.saturating_sub(1), ..row }, &title)
}

fn draw_pane(app: &mut App, pane: Pane, area: Rect, buffer: &mut Buffer) {
    let (view, has_keys) = (&app.view, app.focus == Focus::Pane(pane));
    if area.x > 0 {
        let rule = Rect { x: area.x - 1, width: 1, ..area };
        paint::fill(buffer, rule, '│', theme::FAINT);
        paint::fill(buffer, paint::row(rule, 0), '┬', theme::FAINT);
    }
    if app.plan.view == Some(pane) {
        draw_tabs(app, pane, area, buffer);
    } else {
        let steps = pane == Pane::of(view.position.stratum);
        let mut title = vec![name_span(&pane.name(view), steps, has_keys)];
        title.extend(pane.detail(view).map(|detail| span(detail + " ", theme::FAINT)));
        draw_title(area, title, buffer);
    }
    draw_rows(app, pane, below_title(area), buffer);
}

fn draw_rows(app: &mut App, pane: Pane, area: Rect, buffer: &mut Buffer) {
    let mut window = app.window(pane);
    let drawn = window.draw(&app.sheet(pane), area, app.focus == Focus::Pane(pane), buffer);
    app.windows.insert(pane, window);
    app.drawn.extend(drawn.into_iter().map(|line| (pane, line)));
}

/// Each tab keeps its place, whichever is shown. If their names do not all fit, the name of the one
/// that is shown comes first, and the tabs are cut short.
fn draw_tabs(app: &mut App, shown: Pane, area: Rect, buffer: &mut Buffer) {
    let tabs: Vec<_> = app.plan.tabs.iter().map(|&pane| (pane, pane.name(&app.view))).collect();
    let title = |name: &str| {
        name_span(name, false, app.focus == Focus::Pane(shown))
            .patch_style(theme::PLAIN.underlined())
    };
    let mut free = draw_title(area, Vec::new(), buffer);
    let widths = tabs.iter().map(|(_, name)| text_width(name) + 2);
    let is_cut = widths.clone().sum::<usize>() > free.width.into();
    if is_cut {
        let slot = (widths.max().unwrap_or(0) as u16).min(free.width);
        paint::write(buffer, free, &[title(&shown.name(&app.view))]);
        free = Rect { x: free.x + slot, width: free.width - slot, ..free };
    }
    let columns = (usize::from(free.width) / tabs.len().max(1)).max(1);
    for (pane, name) in tabs {
        let short =
            if columns > 1 { format!(" {name:.0$}", columns - 1) } else { format!("{name:.1}") };
        let tab = match (is_cut, pane == shown) {
            (false, true) => title(&name),
            (false, false) => span(format!(" {name} "), theme::FAINT),
            (true, is_shown) => {
                span(short, if is_shown { theme::STRONG.underlined() } else { theme::FAINT })
            }
        };
        let rest = paint::write(buffer, free, &[tab]);
        app.tab_areas.push((pane, Rect { width: free.width - rest.width, ..free }));
        free = rest;
    }
}

fn draw_timeline(app: &App, buffer: &mut Buffer) {
    let area = app.plan.timeline;
    if !area.is_empty() {
        let mut title = vec![name_span("Timeline", false, app.focus == Focus::Timeline)];
        title.extend(timeline::caption(&app.view.timeline, app.now()));
        draw_title(area, title, buffer);
        timeline::draw(&app.view, app.now(), below_title(area), buffer);
    }
}

/// A page rises from the command line, as far as it needs to.
fn draw_page(app: &mut App, buffer: &mut Buffer) {
    let (Some(page), body) = (&app.page, app.plan.body) else { return };
    let height = |row: &super::pane::Row| row.height(body.width);
    let needed: usize = page.rows.iter().take(body.height.into()).map(height).sum();
    let tops = app
        .plan
        .area_of(Pane::Commands)
        .into_iter()
        .chain([app.plan.timeline, body])
        .map(|area| area.y);
    let fits = |&top: &u16| top >= body.y && usize::from(body.bottom() - top) > needed;
    let lowest = tops.filter(fits).max().filter(|&top| top > body.y);
    let top = lowest.unwrap_or(body.bottom() - (needed + 1).min(body.height.into()) as u16);
    let area = Rect { y: top, height: body.bottom() - top, ..body };
    let (title, length) = (name_span(&page.title, false, false), page.rows.len());

    paint::fill(buffer, area, ' ', theme::PLAIN);
    app.plan.panes.push((Pane::Page, area));
    draw_rows(app, Pane::Page, below_title(area), buffer);
    let (first, last) =
        (app.window(Pane::Page).top + 1, app.drawn.last().map_or(0, |(_, line)| line.row + 1));
    let extent = (first > 1 || last < length)
        .then(|| span(format!("lines {first}-{last} of {length} "), theme::FAINT));
    draw_title(area, [title].into_iter().chain(extent).collect(), buffer);
}
