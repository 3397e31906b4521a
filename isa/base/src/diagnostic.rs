//! A mistake in someone's input, with its place.

use crate::{Position, Source, printable};
use annotate_snippets::{AnnotationKind, Level, Renderer, Snippet};
use std::{fmt, ops::Range};

const LONGEST_MESSAGE: usize = 4096;
/// The bytes on each side of a place that the renderer gets. It needs many times their memory.
const CONTEXT: usize = 1024;

/// Displays as the cause, then `file:line:column` and the marked line. Whoever prints it adds any
/// `error:` in front.
#[derive(Clone, Debug)]
pub struct Diagnostic {
    pub message: String,
    pub help: Option<String>,
    place: Option<(Source, Range<usize>)>,
}

impl Diagnostic {
    pub fn new(source: &Source, at: Range<usize>, message: impl Into<String>) -> Self {
        Self { place: Some((source.clone(), at)), ..Self::unplaced(message) }
    }

    pub fn unplaced(message: impl Into<String>) -> Self {
        Self { message: message.into(), help: None, place: None }
    }

    /// Adds what to try next.
    pub fn with_help(self, help: impl Into<String>) -> Self {
        Self { help: Some(help.into()), ..self }
    }

    pub fn location(&self) -> Option<(&str, Position)> {
        self.place.as_ref().map(|(source, at)| (source.name(), source.position(at.start)))
    }
}

impl fmt::Display for Diagnostic {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(&shortened(&self.message))?;
        if let Some((source, at)) = &self.place {
            write!(out, "\n{}", printable(&marked_line(source, at)))?;
        }
        match &self.help {
            Some(help) => write!(out, "\nhelp: {}", shortened(help)),
            None => Ok(()),
        }
    }
}

impl std::error::Error for Diagnostic {}

/// A message may quote a word of any length.
fn shortened(text: &str) -> String {
    let end = text.floor_char_boundary(LONGEST_MESSAGE);
    format!("{}{}", printable(&text[..end]), if end < text.len() { "…" } else { "" })
}

fn marked_line(source: &Source, at: &Range<usize>) -> String {
    let Position { line, column } = source.position(at.start);
    let whole = source.line_range(line).unwrap_or_default();
    let clamp =
        |offset: usize| source.text().floor_char_boundary(offset.clamp(whole.start, whole.end));
    let shown = clamp(at.start.saturating_sub(CONTEXT))..clamp(at.start.saturating_add(CONTEXT));
    let within = |offset: usize| clamp(offset).clamp(shown.start, shown.end) - shown.start;
    let mark = AnnotationKind::Primary.span(within(at.start)..within(at.end.max(at.start)));
    let snippet = Snippet::source(&source.text()[shown.clone()]).line_start(line).annotation(mark);
    let rendered = Renderer::plain().render(&[Level::ERROR.primary_title("").element(snippet)]);
    let marked = rendered.split_once('\n').map_or("", |(_title, rest)| rest);
    let margin = " ".repeat(line.to_string().len());
    format!("{margin}--> {}:{line}:{column}\n{marked}", source.name())
}

#[test]
fn shows_the_place_and_the_line() {
    let shown =
        Source::new("f.tril", "one\ntwo three\n").error(8..13, "no such opcode").to_string();
    assert_eq!(shown, "no such opcode\n --> f.tril:2:5\n  |\n2 | two three\n  |     ^^^^^");
}

#[test]
fn the_end_of_the_file_is_a_place() {
    assert!(Source::new("f", "one\n").error(4..9, "cut short").to_string().contains("f:2:1"));
}

#[test]
fn a_vast_line_is_cut_and_keeps_its_column() {
    let source = Source::new("f", &"é".repeat(1 << 20));
    let shown = source.error(1 << 20..1 << 21, source.text()).to_string();
    assert!(shown.len() < 2 * LONGEST_MESSAGE && shown.contains("f:1:524289"), "{shown}");
}
