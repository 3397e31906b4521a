//! A mistake in someone's input, with its place.

use crate::{Position, Source, printable};
use annotate_snippets::{AnnotationKind, Level, Renderer, Snippet};
use std::{fmt, ops::Range};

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
        out.write_str(&printable(&self.message))?;
        if let Some((source, at)) = &self.place {
            write!(out, "\n{}", printable(&marked_line(source, at)))?;
        }
        match &self.help {
            Some(help) => write!(out, "\nhelp: {}", printable(help)),
            None => Ok(()),
        }
    }
}

impl std::error::Error for Diagnostic {}

fn marked_line(source: &Source, at: &Range<usize>) -> String {
    let line = source.position(at.start).line;
    let bytes = source.line_range(line).unwrap_or_default();
    let text = &source.text()[bytes.clone()];
    let within = |offset: usize| text.floor_char_boundary(offset.saturating_sub(bytes.start));
    let mark = AnnotationKind::Primary.span(within(at.start)..within(at.end.max(at.start)));
    let snippet = Snippet::source(text).line_start(line).path(source.name()).annotation(mark);
    let rendered = Renderer::plain().render(&[Level::ERROR.primary_title("").element(snippet)]);
    rendered.split_once('\n').map_or("", |(_title, rest)| rest).to_owned()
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
