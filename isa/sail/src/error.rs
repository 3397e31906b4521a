//! A mistake in Sail text, before it is joined with its source for display.

use strata_base::{Diagnostic, Sources, Span};

#[derive(Debug)]
pub struct Error {
    span: Span,
    message: String,
}

pub type Result<T> = std::result::Result<T, Error>;

impl Error {
    pub fn new(span: Span, message: impl Into<String>) -> Self {
        Error { span, message: message.into() }
    }

    pub fn place(self, sources: &Sources) -> Diagnostic {
        sources.error(self.span, self.message)
    }
}

pub fn fail<T>(span: Span, message: impl Into<String>) -> Result<T> {
    Err(Error::new(span, message))
}
