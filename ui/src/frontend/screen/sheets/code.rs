//! The strata: source text and disassembly, with the present marked in each.

use std::ops::Range;

use strata_protocol::View;
use strata_protocol::view::{InstructionRow, Language, SourceView};

use super::super::highlight::Highlighter;
use super::super::paint::{Spans, clipped, span};
use super::super::pane::{Row, Sheet};
use super::super::theme;
use super::Scene;

/// In a pane narrower than this, addresses lose their high digits and source its line numbers.
const NARROW: u16 = 30;
/// In one at least this wide, instructions show their bits, and targets their addresses.
const WIDE: u16 = 60;

#[derive(Clone, Copy)]
struct Marks {
    breakpoint: bool,
    current: bool,
    /// Whether this is the stratum that `step` moves.
    steps: bool,
    related: bool,
    linked: bool,
}

impl Marks {
    fn margin(self, place: String) -> Spans {
        let mark = match self {
            Self { current: true, steps: true, .. } => "▶",
            Self { current: true, .. } => "▷",
            Self { linked: true, .. } => "»",
            Self { related: true, .. } => "·",
            _ => " ",
        };
        vec![
            span(if self.breakpoint { "●" } else { " " }, theme::BAD),
            span(mark, theme::ACCENT),
            span(place + " ", if self.current { theme::ACCENT } else { theme::FAINT }),
        ]
    }

    fn toggle(self, location: &str) -> Option<String> {
        Some(format!("{} {location}", if self.breakpoint { "clear" } else { "break" }))
    }
}

pub fn source<'a>(source: &'a SourceView, steps: bool, scene: Scene<'a>) -> Sheet<'a> {
    let rows = move |range: Range<usize>| {
        let mut highlighter = Highlighter::after(source.language, &source.lines[..range.start]);
        range.map(|index| source_row(source, index, steps, scene, &mut highlighter)).collect()
    };
    let followed = source.opened.or(source.current).or(source.related.first().copied());
    let followed = followed.and_then(|line| (line as usize).checked_sub(1));
    Sheet { length: source.lines.len(), current: followed, rows: Box::new(rows) }
}

fn source_row(
    source: &SourceView,
    index: usize,
    steps: bool,
    scene: Scene,
    highlighter: &mut Highlighter,
) -> Row {
    let (line, text) = (index as u32 + 1, clipped(&source.lines[index]));
    let is_program = matches!(source.language, Language::C | Language::Tril);
    let marks = Marks {
        breakpoint: source.breakpoints.contains(&line),
        current: source.current == Some(line),
        steps,
        related: source.related.contains(&line),
        linked: is_program && scene.linked_line == Some(line),
    };
    // Of an expression that goes on for lines, only the first is marked, or it would fill the pane.
    let expression = source.span.as_ref().filter(|span| steps && span.start.0 == line);
    let marked = expression.map_or(0..0, |span| {
        span.start.1..if span.end.0 == line { span.end.1 } else { text.len() }
    });
    let mut body =
        highlighter.line(text, if marks.current { theme::STRONG } else { theme::PLAIN }, marked);
    let notes = source.notes.iter().filter(|(at, _)| *at == line);
    body.extend(notes.map(|(_, note)| span(format!("  {note}"), theme::NOTE)));

    let digits = source.lines.len().max(1).ilog10() as usize + 1;
    let number = if scene.width < NARROW { String::new() } else { format!("{line:>digits$}") };
    let location = format!("{}:{line}", source.file);
    Row {
        margin: marks.margin(number),
        body,
        wraps: marks.current || scene.chosen == Some(index) || source.language == Language::CoreMl,
        enter: is_program.then(|| format!("until {location}")),
        toggle: marks.toggle(&location).filter(|_| is_program),
        fold: None,
    }
}

/// The rows of the machine pane: each instruction, after a row for its label if it has one.
pub fn machine_rows(view: &View) -> Vec<(&InstructionRow, Option<&str>)> {
    let rows = view.disassembly.iter().flat_map(|instruction| {
        let label = instruction.label.as_deref().map(|label| (instruction, Some(label)));
        label.into_iter().chain([(instruction, None)])
    });
    rows.collect()
}

pub fn machine(steps: bool, scene: Scene<'_>) -> Sheet<'_> {
    let rows = machine_rows(scene.view);
    let current =
        rows.iter().position(|(instruction, label)| instruction.current && label.is_none());
    Sheet::new(rows.len(), current, move |index| match rows[index] {
        (_, Some(label)) => Row::new(
            vec![span(" ", theme::PLAIN)],
            vec![span(format!("{label}:"), theme::CALL.bold())],
        ),
        (instruction, None) => {
            instruction_row(instruction, steps, scene.chosen == Some(index), scene)
        }
    })
}

fn instruction_row(
    instruction: &InstructionRow,
    steps: bool,
    is_chosen: bool,
    scene: Scene,
) -> Row {
    let InstructionRow { address, encoding, mnemonic, operands, target, taken, current, .. } =
        instruction;
    let marks = Marks {
        breakpoint: instruction.breakpoint,
        current: *current,
        steps,
        related: instruction.related,
        linked: instruction.line.is_some() && scene.linked_line == instruction.line,
    };
    let place = match scene.width {
        ..NARROW => format!("{:03x}", address & 0xfff),
        WIDE.. => format!("{address:x} {encoding:>8}"),
        _ => format!("{address:x}"),
    };
    let base = if *current { theme::STRONG } else { theme::PLAIN };
    let column = if scene.width < NARROW { 0 } else { 5 };
    let mut body = vec![span(format!("{mnemonic:column$} "), base.patch(theme::KEYWORD))];
    match (target, operands.split_last()) {
        // With little room, the target's name stands in for its address.
        (Some(name), Some((_, others))) if scene.width < WIDE => body.extend([
            span(others.iter().map(|operand| format!("{operand},")).collect::<String>(), base),
            span(name, base.patch(theme::CALL)),
        ]),
        _ => {
            body.push(span(operands.join(","), base));
            body.extend(target.iter().map(|name| span(format!(" <{name}>"), theme::CALL)));
        }
    }
    let writes = instruction.writes.iter().map(|(place, value)| format!("{place}={value}"));
    let notes =
        Vec::from_iter(writes.chain(instruction.goes_to.iter().map(|to| format!("to {to}"))));
    body.extend((!notes.is_empty()).then(|| span(format!("  {}", notes.join(", ")), theme::NOTE)));
    body.extend(taken.map(|taken| match taken {
        true => span(" ✓\u{a0}taken", theme::GOOD),
        false => span(" ✗\u{a0}not\u{a0}taken", theme::BAD),
    }));
    let location = format!("*{address:#x}");
    Row {
        margin: marks.margin(place),
        body,
        wraps: *current || is_chosen,
        enter: Some(format!("until {location}")),
        toggle: marks.toggle(&location),
        fold: None,
    }
}
