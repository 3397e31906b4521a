//! Source text, output files, diagnostics, cancellation and verdicts.
//!
//! Internal to strata: use the `strata` crate instead.

mod cache;
mod control;
mod cursor;
mod diagnostic;
mod output;
mod source;
mod text;
mod verdict;

pub use cache::{CacheFile, stable_hash};
pub use control::{Control, Interruption, Progress};
pub use cursor::{Blame, Cursor, Parse, Token};
pub use diagnostic::Diagnostic;
pub use output::{
    Output, OutputError, OutputKind, RECORDING_MAGIC, WriteFault, is_source_name, note_input,
};
pub use source::{FileId, MAX_SOURCE_BYTES, Position, Source, Sources, Span};
pub use text::{counted, printable};
pub use verdict::{Undecided, Verdict};
