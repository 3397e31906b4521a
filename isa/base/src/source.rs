//! Text files, and places in them.

use crate::Diagnostic;
use serde::{Deserialize, Serialize};
use std::sync::{Arc, OnceLock};
use std::{fs::File, io::Read, ops::Range, path::Path};

/// The largest text file that strata reads.
pub const MAX_SOURCE_BYTES: u64 = 64 << 20;

/// A named text with no byte-order mark and with `\n` line ends. Cheap to clone.
#[derive(Clone, Debug)]
pub struct Source(Arc<Contents>);

#[derive(Debug)]
struct Contents {
    name: String,
    text: String,
    line_starts: OnceLock<Vec<usize>>,
}

/// Both count from 1, and the column counts characters.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Position {
    pub line: usize,
    pub column: usize,
}

impl Source {
    pub fn new(name: impl Into<String>, text: &str) -> Self {
        let text = text.strip_prefix('\u{feff}').unwrap_or(text);
        let text = match text.contains('\r') {
            true => text.replace("\r\n", "\n").replace('\r', "\n"),
            false => text.to_owned(),
        };
        Self(Arc::new(Contents { name: name.into(), text, line_starts: OnceLock::new() }))
    }

    fn line_starts(&self) -> &[usize] {
        let breaks = self.text().match_indices('\n').map(|(at, _)| at + 1);
        self.0.line_starts.get_or_init(|| std::iter::once(0).chain(breaks).collect())
    }

    /// Decodes UTF-8, or the UTF-16 that a byte-order mark announces.
    pub fn from_bytes(name: impl Into<String>, bytes: &[u8]) -> Self {
        Self::new(name, &encoding_rs::UTF_8.decode(bytes).0)
    }

    pub fn read(path: &Path) -> Result<Self, Diagnostic> {
        crate::note_input(path);
        let name = path.display().to_string();
        let mut bytes = Vec::new();
        File::open(path)
            .and_then(|file| file.take(MAX_SOURCE_BYTES + 1).read_to_end(&mut bytes))
            .map_err(|error| Diagnostic::unplaced(format!("cannot read {name}: {error}")))?;
        Self::from_file(name, &bytes)
    }

    /// As [`Self::from_bytes`], but refuses more than [`MAX_SOURCE_BYTES`].
    pub fn from_file(name: String, bytes: &[u8]) -> Result<Self, Diagnostic> {
        if bytes.len() as u64 > MAX_SOURCE_BYTES {
            let limit = MAX_SOURCE_BYTES >> 20;
            return Err(Diagnostic::unplaced(format!(
                "{name} is over the limit of {limit} MiB for a text file"
            )));
        }
        Ok(Self::from_bytes(name, bytes))
    }

    pub fn name(&self) -> &str {
        &self.0.name
    }

    pub fn text(&self) -> &str {
        &self.0.text
    }

    pub fn position(&self, offset: usize) -> Position {
        let offset = self.text().floor_char_boundary(offset);
        let line = self.line_starts().partition_point(|&start| start <= offset);
        let column = self.text()[self.line_starts()[line - 1]..offset].chars().count() + 1;
        Position { line, column }
    }

    /// The bytes of a line, counted from 1, without its line end.
    pub fn line_range(&self, line: usize) -> Option<Range<usize>> {
        let start = *self.line_starts().get(line.checked_sub(1)?)?;
        Some(start..self.line_starts().get(line).map_or(self.text().len(), |next| next - 1))
    }

    pub fn line(&self, line: usize) -> Option<&str> {
        self.line_range(line).map(|range| &self.text()[range])
    }

    /// An error at these bytes of the text.
    pub fn error(&self, at: Range<usize>, message: impl Into<String>) -> Diagnostic {
        Diagnostic::new(self, at, message)
    }
}

#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize,
)]
pub struct FileId(pub u32);

/// Bytes of one file among [`Sources`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Span {
    pub file: FileId,
    pub start: u32,
    pub end: u32,
}

impl Span {
    pub fn new(file: FileId, bytes: Range<usize>) -> Self {
        Self { file, start: bytes.start as u32, end: bytes.end as u32 }
    }

    pub fn range(self) -> Range<usize> {
        self.start as usize..self.end as usize
    }

    /// From the start of this span to the end of a later one.
    pub fn to(self, last: Span) -> Self {
        Self { end: last.end.max(self.end), ..self }
    }
}

/// The files of one program.
#[derive(Clone, Debug, Default)]
pub struct Sources(Vec<Source>);

impl Sources {
    pub fn add(&mut self, source: Source) -> FileId {
        self.0.push(source);
        FileId(self.0.len() as u32 - 1)
    }

    pub fn get(&self, file: FileId) -> &Source {
        &self.0[file.0 as usize]
    }

    pub fn iter(&self) -> impl ExactSizeIterator<Item = &Source> {
        self.0.iter()
    }

    pub fn text(&self, span: Span) -> &str {
        &self.get(span.file).text()[span.range()]
    }

    pub fn position(&self, span: Span) -> Position {
        self.get(span.file).position(span.start as usize)
    }

    pub fn error(&self, span: Span, message: impl Into<String>) -> Diagnostic {
        self.get(span.file).error(span.range(), message)
    }
}

#[test]
fn a_windows_file_reads_like_a_clean_one() {
    let source = Source::from_bytes("f", "\u{feff}a\r\n\u{e9}b\r\n".as_bytes());
    assert_eq!(source.text(), "a\n\u{e9}b\n");
    assert_eq!(source.position(4), Position { line: 2, column: 2 });
    assert_eq!(source.line(2), Some("\u{e9}b"));
}
