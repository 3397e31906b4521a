//! The rows that are always there: the header, the command line and the key bar. Also the help.

use std::time::Duration;

use ratatui::buffer::Buffer;
use ratatui::layout::{Position, Rect};
use strata_protocol::command::{COMMANDS, CommandSpec};
use strata_protocol::{StratumName, View};

use super::app::{App, Focus};
use super::command_line::Offer;
use super::keys::{self, Action, BINDINGS, Scope};
use super::paint::{self, Spans, span, text_width};
use super::pane::Row;
use super::theme;
use crate::console::describe_progress;
use crate::frontend::PROMPT;

/// A command that ends sooner than this shows no progress.
const PATIENCE: Duration = Duration::from_millis(200);
const SPINNER: [char; 10] = ['⠋', '⠙', '⠹', '⠸', '⠼', '⠴', '⠦', '⠧', '⠇', '⠏'];

const LEGEND: &str = "▶ runs next in the stratum that steps, ▷ in the others. · is the rest of the \
    line, or the path through Sail. ● is a breakpoint, and * has changed. On the timeline ▲ is now, \
    ◆ a bookmark, ! a trap, Y a branch of history, and the bars are call depth.";

pub fn header(view: &View) -> Spans {
    let position = &view.position;
    let mut moment = position.moment();
    for (name, number) in
        [("segment", position.segment), ("branch", position.branch), ("hart", position.hart)]
    {
        if number != 0 {
            moment += &format!(", {name} {number}");
        }
    }
    let parts = [
        span(position.mode.to_string(), theme::STRONG),
        span(moment, theme::STRONG),
        span(&view.model, theme::PLAIN),
        span(&view.status, theme::CHANGED),
        span(view.program.rsplit('/').next().unwrap_or_default(), theme::FAINT),
    ];
    let mut spans = vec![span(format!(" {} ", position.stratum), theme::ACCENT.reversed())];
    for (index, part) in parts.into_iter().filter(|part| !part.content.is_empty()).enumerate() {
        spans.extend([span(if index == 0 { " " } else { " │ " }, theme::FAINT), part]);
    }
    spans
}

/// Gives the place of the cursor, if the line has the keys.
pub fn command_line(app: &App, area: Rect, buffer: &mut Buffer) -> Option<Position> {
    let (before, after) = app.line.halves();
    if app.focus != Focus::Line {
        let text = if app.line.is_empty() { "Esc returns here" } else { before };
        paint::write(buffer, area, &[span(format!("{PROMPT}{text}{after}"), theme::FAINT)]);
        return None;
    }
    let free = paint::write(buffer, area, &[span(PROMPT, theme::ACCENT)]);
    let room = usize::from(free.width).saturating_sub(2);
    let before = &before[before.floor_char_boundary(before.len().saturating_sub(4 * room))..];
    let mut before = &paint::glyphs(&[span(before, theme::PLAIN)])[..];
    while paint::width(before) > room {
        before = &before[1..];
    }
    let free = paint::put(buffer, free, before);
    paint::write(buffer, free, &[span(after, theme::PLAIN)]);
    Some(free.as_position())
}

impl App {
    pub fn has_run_long(&self) -> bool {
        self.running.as_ref().is_some_and(|running| running.since.elapsed() > PATIENCE)
    }
}

/// Progress, completions, the usage of what is being typed, or else the keys.
pub fn key_bar(app: &App, width: u16) -> Spans {
    let typed = app.line.halves().0.split_whitespace().next().filter(|_| app.focus == Focus::Line);
    let is_named = |spec: &&CommandSpec| {
        typed.is_some_and(|word| spec.name == word || spec.aliases.contains(&word))
    };
    if app.is_at_console {
        vec![
            span("Ctrl-T", theme::ACCENT),
            span(" stops the board; every other key is its own", theme::PLAIN),
        ]
    } else if let Some(offer) = &app.line.offer {
        candidates(offer, width)
    } else if let Some(running) = app.running.as_ref().filter(|_| app.has_run_long()) {
        let (elapsed, control) = (running.since.elapsed(), &app.link.control);
        let doing = if control.is_cancelled() {
            "stopping".into()
        } else {
            describe_progress(control.progress())
        };
        vec![
            span(
                format!("{} ", SPINNER[(elapsed.as_millis() / 80) as usize % SPINNER.len()]),
                theme::ACCENT,
            ),
            span("Ctrl-C", theme::ACCENT),
            span(" stops  ", theme::PLAIN),
            span(format!("{doing}  {:.1} s", elapsed.as_secs_f64()), theme::STRONG),
        ]
    } else if let Some(spec) = COMMANDS.iter().find(is_named) {
        vec![span(spec.usage(), theme::STRONG), span(format!("  {}", spec.summary), theme::FAINT)]
    } else {
        keys_that_apply(app, width)
    }
}

fn candidates(Offer { candidates, taken, .. }: &Offer, width: u16) -> Spans {
    let up_to_taken = &candidates[..=taken.unwrap_or(0)];
    let is_too_long = |first: &usize| {
        up_to_taken[*first..].iter().map(|word| text_width(word) + 1).sum::<usize>() > width.into()
    };
    let skipped = (0..up_to_taken.len() - 1).take_while(is_too_long).count();
    let words = candidates.iter().enumerate().skip(skipped);
    let style = |index| if Some(index) == *taken { theme::CHOSEN } else { theme::PLAIN };
    words.flat_map(|(index, word)| [span(word, style(index)), span(" ", theme::PLAIN)]).collect()
}

/// As many as fit, the most useful first.
fn keys_that_apply(app: &App, width: u16) -> Spans {
    use Action::*;
    let (view, row, scopes) = (&app.view, app.chosen_row().unwrap_or_default(), app.scopes());
    let stratum = view.position.stratum;
    let has_counterexample = view.proof.as_ref().is_some_and(|proof| proof.has_counterexample);
    let has_stratum_above = !matches!(stratum, StratumName::Source | StratumName::Machine)
        || stratum == StratumName::Machine
            && view.source.as_ref().is_some_and(|it| it.current.is_some());
    let has_page = scopes.contains(&Scope::Page);
    let wanted = [
        (Help, !has_page),
        (Back, has_page),
        (Command("counterexample"), has_counterexample),
        (Rows(1), has_page),
        (Rows(-1), has_page),
        (Complete, !app.line.is_empty()),
        (Fold, row.fold.is_some()),
        (Activate, row.enter.is_some()),
        (Toggle, row.toggle.is_some()),
        (Columns(-1), true),
        (Columns(1), true),
        (Mark(-1), true),
        (Mark(1), true),
        (Command("step"), true),
        (Command("reverse-step"), true),
        (
            Command("descend"),
            stratum != if view.hardware.is_some() { StratumName::Rtl } else { StratumName::Sail },
        ),
        (Command("ascend"), has_stratum_above),
        (Focus(1), true),
        (Zoom, true),
        (View(1), true),
        (Command("continue"), true),
        (Command("next"), true),
        (Command("finish"), true),
        (Command("quit"), true),
    ];
    let (mut spans, mut room) = (Vec::new(), usize::from(width));
    for (action, _) in wanted.into_iter().filter(|&(_, applies)| applies) {
        let Some(binding) = keys::applicable(&scopes).find(|binding| binding.action == action)
        else {
            continue;
        };
        let command = match action {
            Activate => row.enter.as_deref(),
            Toggle => row.toggle.as_deref(),
            Fold => Some("fold"),
            _ => None,
        };
        let (key, does) = (first_word(binding.keys), command.map_or(binding.does, first_word));
        let Some(left) = room.checked_sub(text_width(key) + 1 + text_width(does)) else { break };
        room = left.saturating_sub(2);
        spans.extend([
            span(if spans.is_empty() { "" } else { "  " }, theme::PLAIN),
            span(key, theme::ACCENT),
            span(format!(" {does}"), theme::PLAIN),
        ]);
    }
    spans
}

fn first_word(text: &str) -> &str {
    text.split(' ').next().unwrap_or(text)
}

/// Every key and every command.
pub fn help(keys_first: bool) -> Vec<Row> {
    let heading =
        |text: &str| [Row::default(), Row::new(Vec::new(), vec![span(text, theme::STRONG)])];
    let entry = |name: String, does: &str| {
        Row::wrapped(vec![span(name, theme::ACCENT)], vec![span(does, theme::PLAIN)])
    };
    let mut keys = vec![Row::default(), Row::wrapped(Vec::new(), vec![span(LEGEND, theme::PLAIN)])];
    for scope in
        [Scope::EmptyLine, Scope::Line, Scope::Anywhere, Scope::Away, Scope::Pane, Scope::Timeline]
    {
        keys.extend(heading(scope.heading()));
        let bindings = BINDINGS.iter().filter(|binding| binding.scope == scope);
        keys.extend(bindings.map(|binding| entry(format!("  {:11}", binding.keys), binding.does)));
    }
    let mut commands = Vec::new();
    for group in COMMANDS.chunk_by(|a, b| a.group == b.group) {
        commands.extend(heading(group[0].group));
        commands.extend(group.iter().map(|spec| {
            let short = spec.aliases.first().unwrap_or(&"");
            entry(format!("  {short:6}{:24} ", spec.usage()), spec.summary)
        }));
    }
    let parts = if keys_first { [keys, commands] } else { [commands, keys] };
    parts.into_iter().flatten().skip(1).collect()
}
