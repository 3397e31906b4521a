//! A core's signals over the cycles around the present one.

use strata_protocol::view::{HardwareView, Wave};

use super::super::paint::{Spans, span};
use super::super::pane::{Row, Sheet};
use super::super::theme;

const LONGEST_NAME: usize = 16;
/// The columns that one cycle takes.
const CYCLE: usize = 3;

pub fn waves(view: &HardwareView, width: u16) -> Sheet<'_> {
    let Some(length) = view.waves.first().map(|wave| wave.values.len()) else {
        return Sheet::of(Vec::new(), None);
    };
    let present = (view.cycle - view.first_cycle) as usize;
    let names = view
        .waves
        .iter()
        .map(|wave| wave.name.chars().count())
        .fold(5, usize::max)
        .min(LONGEST_NAME);
    let digits = view
        .waves
        .iter()
        .map(|wave| wave.values[present].len())
        .fold(view.cycle.to_string().len(), usize::max)
        .min(16);
    let room = ((width as usize).saturating_sub(names + digits + 3) / CYCLE).max(1);
    let end = (present + 1 + room / 4).max(room).min(length);
    let first = end.saturating_sub(room);

    let row = |name: &str, value: &str, trace: String| {
        let name: String = name.chars().skip(name.chars().count().saturating_sub(names)).collect();
        let margin = vec![
            span(format!("{name:>names$} "), theme::FAINT),
            span(format!("{value:>digits$.digits$} "), theme::STRONG),
        ];
        Row::new(margin, marked(&trace, (present - first) * CYCLE))
    };
    let ruler = ruler(view.first_cycle + first as u64, end - first);
    let traces = view
        .waves
        .iter()
        .map(|wave| row(&wave.name, &wave.values[present], trace(wave, first..end)));
    Sheet::of(
        [row("cycle", &view.cycle.to_string(), ruler)].into_iter().chain(traces).collect(),
        None,
    )
}

/// The present cycle's columns stand out.
fn marked(trace: &str, start: usize) -> Spans {
    let part = |skip, take| trace.chars().skip(skip).take(take).collect::<String>();
    vec![
        span(part(0, start), theme::PLAIN),
        span(part(start, CYCLE), theme::CHOSEN),
        span(part(start + CYCLE, usize::MAX), theme::PLAIN),
    ]
}

/// Numbers as many of the cycles as there is room for.
fn ruler(first: u64, count: usize) -> String {
    let every = ((first + count as u64).to_string().len() + 1).div_ceil(CYCLE);
    let label = |cycle: u64| format!("{cycle:<0$}", every * CYCLE);
    (first..first + count as u64).step_by(every).map(label).collect()
}

/// A bit is a high or low line. A word is its hexadecimal digits where it changes, as far as they fit.
fn trace(wave: &Wave, cycles: std::ops::Range<usize>) -> String {
    let stretch = |same: &[String]| {
        let (value, room) = (&same[0], same.len() * CYCLE);
        match wave.is_bit {
            true => if value == "0" { "▁" } else { "▔" }.repeat(room),
            false if value.len() < room => format!("╳{value:─<0$}", room - 1),
            false => format!("╳…{}", &value[value.len() + 2 - room..]),
        }
    };
    wave.values[cycles].chunk_by(|a, b| a == b).map(stretch).collect()
}
