//! Source text, diagnostics, cancellation and verdicts.
//!
//! Internal to strata: use the `strata` crate instead.

mod control;
mod cursor;
mod diagnostic;
mod source;
mod text;
mod verdict;

pub use control::{Control, Interruption, Progress};
pub use cursor::{Blame, Cursor, Parse, Token};
pub use diagnostic::Diagnostic;
pub use source::{FileId, MAX_SOURCE_BYTES, Position, Source, Sources, Span};
pub use text::printable;
pub use verdict::{Undecided, Verdict};
