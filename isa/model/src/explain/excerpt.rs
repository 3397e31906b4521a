//! Lines of a model's text, to show to a person.

use crate::Model;
use std::fmt;
use strata_base::Span;

#[derive(Clone, Debug, PartialEq, Eq, serde::Serialize)]
pub struct Excerpt {
    pub file: String,
    /// Of the first line, from 1.
    pub line: usize,
    pub text: String,
}

impl Excerpt {
    /// The whole lines that a span touches.
    pub(crate) fn of(model: &Model, span: Span) -> Self {
        let source = model.sources().get(span.file);
        let [first, last] = [span.start, span.end.saturating_sub(1).max(span.start)]
            .map(|at| source.position(at as usize).line);
        let lines: Vec<_> = (first..=last).filter_map(|line| source.line(line)).collect();
        Self { file: source.name().into(), line: first, text: lines.join("\n") }
    }

    /// With the `//` comments directly above, which may be separated from it by one declaration.
    pub(crate) fn with_comments(model: &Model, span: Span) -> (Self, Vec<String>) {
        let (excerpt, source) = (Self::of(model, span), model.sources().get(span.file));
        let above = (1..excerpt.line).rev().filter_map(|line| source.line(line));
        let above = above.skip_while(|line| line.starts_with("union clause"));
        let mut comments: Vec<_> =
            above.map_while(|line| Some(line.strip_prefix("//")?.trim().to_owned())).collect();
        comments.reverse();
        (excerpt, comments)
    }
}

impl fmt::Display for Excerpt {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{}:{}", self.file, self.line)?;
        (self.line..)
            .zip(self.text.lines())
            .try_for_each(|(number, line)| write!(out, "\n{number:>6} | {line}"))
    }
}
