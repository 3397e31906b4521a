//! What an analysis found: origins, moments of history, a proof, symbolic paths, a lockstep difference and harts.

use ratatui::style::Style;
use strata_base::Verdict;
use strata_protocol::View;
use strata_protocol::reply::HistoryRow;
use strata_protocol::view::{DifferenceView, OriginRow, PathRow, ProofView};

use super::super::paint::{span, text_width, wrapped};
use super::super::pane::{Row, Sheet};
use super::super::theme;
use super::pointer;

/// Only the rows around the present, since there may be very many.
pub fn history(view: &View) -> Sheet<'_> {
    const NEARBY: usize = 500;
    let (all, now) = (&view.moments, view.position.tick);
    let next = all.partition_point(|row| row.tick < now).min(all.len().saturating_sub(1));
    let first = next.saturating_sub(NEARBY);
    let row = |HistoryRow { tick, what, value }: &HistoryRow| {
        let mut body = vec![span(format!("{tick} "), theme::LITERAL), span(what, theme::PLAIN)];
        body.extend(value.as_ref().map(|value| span(format!(" = {value}"), theme::CHANGED)));
        Row {
            enter: Some(format!("goto {tick}")),
            ..Row::wrapped(vec![pointer(*tick == now)], body)
        }
    };
    Sheet::of(all[first..].iter().take(2 * NEARBY).map(row).collect(), Some(next - first))
}

pub fn origins(view: &View) -> Sheet<'_> {
    let row = |OriginRow { tick, text, current }: &OriginRow| Row {
        enter: Some(format!("goto {tick}")),
        ..Row::wrapped(
            vec![pointer(*current)],
            vec![span(format!("{tick} "), theme::LITERAL), span(text, theme::PLAIN)],
        )
    };
    Sheet::of(
        view.origins.iter().map(row).collect(),
        view.origins.iter().position(|link| link.current),
    )
}

/// The style of a reply's lines in order: a verdict comes first, and the rest is plain.
pub fn line_styles(verdict: Option<&Verdict>) -> impl Iterator<Item = Style> + use<> {
    let first = verdict.map(|verdict| match verdict {
        Verdict::Safe(()) => theme::GOOD,
        Verdict::Unsafe(()) => theme::BAD,
        Verdict::Unknown(_) => theme::CHANGED,
    });
    first.into_iter().chain(std::iter::repeat(Style::default()))
}

pub fn proof(proof: &ProofView) -> Sheet<'_> {
    let row = |(line, style): (String, Style)| Row {
        enter: proof.has_counterexample.then(|| "counterexample".into()),
        ..Row::wrapped(Vec::new(), vec![span(line, style)])
    };
    let styles = line_styles(proof.report.verdict.as_ref());
    Sheet::of(proof.report.to_lines().into_iter().zip(styles).map(row).collect(), None)
}

pub fn paths(view: &View) -> Sheet<'_> {
    /// Deeper forks are drawn at this depth.
    const DEEPEST: usize = 8;
    let paths = &view.paths;
    Sheet::new(paths.len(), paths.iter().position(|path| path.current), move |index| {
        let PathRow { id, depth, condition, state, current } = &paths[index];
        let goes_on = |level: usize| {
            paths[index + 1..]
                .iter()
                .find(|later| later.depth <= level)
                .is_some_and(|later| later.depth == level)
        };
        let limb = |level: usize| match (level == *depth, goes_on(level)) {
            (true, true) => "├ ",
            (true, false) => "└ ",
            (false, true) => "│ ",
            (false, false) => "  ",
        };
        let tree: String = (depth.saturating_sub(DEEPEST) + 1..=*depth).map(limb).collect();
        let body = vec![
            span(format!("{id} "), theme::LITERAL),
            span(condition, if *current { theme::STRONG } else { theme::PLAIN }),
            span(format!("  {state}"), theme::NOTE),
        ];
        Row {
            enter: Some(format!("path {id}")),
            ..Row::wrapped(vec![pointer(*current), span(tree, theme::FAINT)], body)
        }
    })
}

pub fn difference(difference: &DifferenceView) -> Sheet<'_> {
    let line = |text: String, style| Row::wrapped(Vec::new(), vec![span(text, style)]);
    let side = |name: &str, value: &str, style| {
        Row::wrapped(vec![span(format!("  {name:7}"), theme::FAINT)], vec![span(value, style)])
    };
    let mut rows = vec![
        line(format!("diverged at tick {}", difference.tick), theme::BAD),
        line(difference.instruction.clone(), theme::PLAIN),
    ];
    for [what, target, model] in &difference.rows {
        rows.extend([
            line(what.clone(), theme::STRONG),
            side("target", target, theme::CHANGED),
            side("model", model, theme::LITERAL),
        ]);
    }
    rows.extend(
        difference
            .sail
            .iter()
            .flat_map(|sail| sail.lines())
            .map(|text| line(text.into(), theme::NOTE)),
    );
    Sheet::of(rows, None)
}

/// Time runs down the rows, and each event stands in the column of its hart.
pub fn harts(view: &View, width: u16) -> Sheet<'_> {
    const NARROWEST: usize = 12;
    const RULE_AND_POINTER: usize = 3;
    let harts = &view.harts;
    let room = (usize::from(width) / harts.len().max(1)).max(NARROWEST) - RULE_AND_POINTER;
    let cell = |column: usize, text: &str, is_next: bool, style: Style| {
        let padding = " ".repeat(room.saturating_sub(text_width(text)));
        let rule = span(if column == 0 { "" } else { "│" }, theme::FAINT);
        [rule, pointer(is_next), span(format!("{text}{padding}"), style)]
    };
    let titles = harts.iter().enumerate();
    let titles = titles.flat_map(|(column, hart)| {
        cell(column, &wrapped(&hart.title, room)[0], false, theme::ACCENT)
    });
    let (mut rows, mut current) = (vec![Row::new(Vec::new(), titles.collect())], None);

    let of_column = |column: usize| harts[column].events.iter().map(move |event| (event, column));
    let mut events: Vec<_> = (0..harts.len()).flat_map(of_column).collect();
    events.sort();
    for ((tick, text), owner) in events {
        let is_next = current.is_none() && *tick >= view.position.tick;
        current = current.or(is_next.then_some(rows.len()));
        let style =
            if harts[owner].overtaking.contains(tick) { theme::CHANGED } else { theme::PLAIN };
        for (index, piece) in wrapped(text, room).iter().enumerate() {
            let cells = (0..harts.len()).flat_map(|column| match column == owner {
                true => cell(column, piece, is_next && index == 0, style),
                false => cell(column, "", false, style),
            });
            let enter = Some(format!("goto {tick}"));
            rows.push(Row { enter, ..Row::new(Vec::new(), cells.collect()) });
        }
    }
    let remark = |line| Row::wrapped(Vec::new(), vec![span(line, theme::NOTE)]);
    rows.extend(view.reorderings.iter().flat_map(|text| text.lines()).map(remark));
    Sheet::of(rows, current)
}
