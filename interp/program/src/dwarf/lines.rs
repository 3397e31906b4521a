//! Line tables: from addresses to source lines, and back.

use super::units::{Dwarf, Parsed};
use super::{DebugInfo, Reader, text_of};
use std::fmt;
use std::ops::Range;
use std::path::{Component, Path, PathBuf};
use std::sync::Arc;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Line {
    /// The path on the machine that compiled it.
    pub file: Arc<str>,
    pub line: u32,
    /// Zero if unknown.
    pub column: u32,
}

impl Line {
    /// The last part of the path.
    pub fn file_name(&self) -> &str {
        self.file.rsplit('/').next().unwrap_or_default()
    }
}

impl fmt::Display for Line {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{}:{}", self.file_name(), self.line)
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct LineRow {
    pub line: Line,
    pub addresses: Range<u64>,
    /// Whether a statement starts at the first of the addresses.
    pub is_statement: bool,
}

#[derive(Clone, Copy)]
struct Row {
    address: u64,
    /// The end of the run of code that it is part of.
    sequence_end: u64,
    file: u64,
    line: u32,
    column: u32,
    is_statement: bool,
    ends_prologue: bool,
}

#[derive(Default)]
pub(super) struct LineTable {
    files: Vec<Arc<str>>,
    /// By address. Optimised code has several rows for one address, which keep their order.
    rows: Vec<Row>,
}

impl LineTable {
    pub fn line(&self, file: u64, line: u32, column: u32) -> Option<Line> {
        Some(Line { file: self.files.get(file as usize)?.clone(), line, column })
    }

    fn rows_in(&self, addresses: Range<u64>) -> &[Row] {
        let position = |address| self.rows.partition_point(|row| row.address < address);
        &self.rows[position(addresses.start)..position(addresses.end.max(addresses.start))]
    }
}

impl DebugInfo {
    pub(super) fn lines(&self, unit: usize) -> &LineTable {
        let units = &self.units().all;
        let unit = &units[units[unit].skeleton.unwrap_or(unit)];
        let read = |parsed: &Parsed| {
            let rows = self.rows_of(parsed.line_program.clone()?);
            Some(LineTable { files: Self::files_of(&unit.file, parsed, &|_| true), rows })
        };
        unit.lines.get_or_init(|| unit.parsed().and_then(read).unwrap_or_default())
    }

    /// The paths of a unit's files. One whose own name is not wanted is left empty, which is quicker.
    fn files_of(dwarf: &Dwarf, unit: &Parsed, is_wanted: &dyn Fn(&[u8]) -> bool) -> Vec<Arc<str>> {
        let Some(header) = unit.line_program.as_ref().map(|program| program.header()) else {
            return Vec::new();
        };
        let text =
            |value| dwarf.attr_string(unit, value).map(|name| text_of(&name)).unwrap_or_default();
        let path = |file: &gimli::FileEntry<Reader>| {
            let folder = file
                .directory(header)
                .filter(|_| file.directory_index() != 0)
                .map(text)
                .unwrap_or_default();
            tidy(
                &Path::new(&unit.comp_dir.as_ref().map(text_of).unwrap_or_default())
                    .join(folder)
                    .join(text(file.path_name())),
            )
        };
        let is_wanted = |file: &&gimli::FileEntry<Reader>| {
            dwarf.attr_string(unit, file.path_name()).is_ok_and(|name| is_wanted(name.bytes()))
        };
        (0..=header.file_names().len() as u64)
            .map(|index| header.file(index).filter(is_wanted).map(path).unwrap_or_default().into())
            .collect()
    }

    fn rows_of(&self, program: gimli::IncompleteLineProgram<Reader>) -> Vec<Row> {
        let (mut all, mut sequence) = (Vec::new(), Vec::<Row>::new());
        let (mut rows, mut is_split) = (program.rows(), false);
        while let Ok(Some((_, row))) = rows.next_row() {
            let address = row.address().wrapping_add(self.bias);
            if row.end_sequence() {
                if sequence.first().is_some_and(|first| self.is_text(first.address)) {
                    all.extend(
                        sequence
                            .iter()
                            .filter(|row| row.address < address)
                            .map(|row| Row { sequence_end: address, ..*row }),
                    );
                }
                sequence.clear();
            } else if let Some(line) = row.line() {
                // Code with no line of its own continues the row before it.
                let column = if let gimli::ColumnType::Column(column) = row.column() {
                    column.get() as u32
                } else {
                    0
                };
                let (file, line) = (row.file_index(), line.get() as u32);
                // As in GDB, the blocks that discriminators split a line into are one statement.
                let goes_on =
                    sequence.last().is_some_and(|last| (last.file, last.line) == (file, line));
                is_split = row.discriminator() != 0 || (goes_on && is_split);
                if goes_on && is_split && !row.prologue_end() {
                    continue;
                }
                sequence.push(Row {
                    address,
                    sequence_end: 0,
                    file,
                    line,
                    column,
                    is_statement: row.is_stmt(),
                    ends_prologue: row.prologue_end(),
                });
            }
        }
        all.sort_by_key(|row| row.address);
        all
    }

    pub fn line_at(&self, pc: u64) -> Option<LineRow> {
        let table = self.lines(self.unit_at(pc)?);
        let (before, after) =
            table.rows.split_at(table.rows.partition_point(|row| row.address <= pc));
        let last = before.last().filter(|row| pc < row.sequence_end)?;
        let row = before
            .iter()
            .rev()
            .take_while(|row| row.address == last.address)
            .find(|row| row.is_statement)
            .unwrap_or(last);
        let end = after.first().map_or(row.sequence_end, |next| next.address.min(row.sequence_end));
        Some(LineRow {
            line: table.line(row.file, row.line, row.column)?,
            addresses: row.address..end,
            is_statement: row.is_statement,
        })
    }

    /// Where the body of the function with this code starts: at the row that the compiler marks, or
    /// else at its second statement. In optimised code that is its first instruction.
    pub(super) fn after_prologue(&self, code: Range<u64>) -> u64 {
        let rows =
            self.unit_at(code.start).map_or(&[][..], |unit| self.lines(unit).rows_in(code.clone()));
        let second = || rows.iter().filter(|row| row.is_statement).nth(1);
        rows.iter()
            .find(|row| row.ends_prologue)
            .or_else(second)
            .map_or(code.start, |row| row.address)
    }

    pub fn source_files(&self) -> Vec<Arc<str>> {
        let mut files: Vec<Arc<str>> = self
            .units()
            .with_code()
            .filter_map(|(_, unit)| {
                unit.glance(|parsed| Self::files_of(&unit.file, parsed, &|_| true))
            })
            .flatten()
            .filter(|file| !file.is_empty())
            .collect();
        files.sort();
        files.dedup();
        files
    }

    /// Every statement in the files that `name` names, or nothing if it names no file.
    pub fn statements_in(&self, name: &str) -> Option<Vec<(Line, u64)>> {
        let wanted = tidy(Path::new(name));
        let matches = |file: &str| Path::new(file).ends_with(wanted.trim_start_matches("../"));
        let mut found: Option<Vec<_>> = None;
        let last = wanted.rsplit('/').next().unwrap_or_default().as_bytes();
        for (index, unit) in self.units().with_code() {
            let files = unit
                .glance(|parsed| Self::files_of(&unit.file, parsed, &|name| name.ends_with(last)));
            let chosen: Vec<bool> = files.iter().flatten().map(|file| matches(file)).collect();
            if chosen.contains(&true) {
                let table = self.lines(index);
                let rows = table
                    .rows
                    .iter()
                    .filter(|row| row.is_statement && chosen.get(row.file as usize) == Some(&true));
                found.get_or_insert_default().extend(rows.filter_map(|row| {
                    Some((table.line(row.file, row.line, row.column)?, row.address))
                }));
            }
        }
        found
    }
}

/// Removes `.` and `folder/..`.
fn tidy(path: &Path) -> String {
    let mut tidied = PathBuf::new();
    for component in path.components() {
        match component {
            Component::CurDir => {}
            Component::ParentDir if tidied.file_name().is_some() => _ = tidied.pop(),
            other => tidied.push(other),
        }
    }
    tidied.to_string_lossy().into_owned()
}
