//! `list` and `info line`.

use crate::look::Look;
use std::path::Path;
use std::sync::Arc;
use strata_protocol::command::Location;
use strata_protocol::reply::listing::SourceRow;
use strata_protocol::view::SourceView;
use strata_protocol::{Confirmation, Error, Fact, Listing, Reply};
use strata_subject::SourceLine;

const LINES: u32 = 10;

fn excerpt(lines: &[String], first: u32, count: u32, current: Option<u32>) -> Listing {
    let numbered = (1..).zip(lines).skip(first as usize - 1).take(count as usize);
    let row = |(line, text): (u32, &String)| SourceRow {
        line,
        text: text.clone(),
        current: current == Some(line),
    };
    Listing::Source { lines: numbered.map(row).collect() }
}

fn first_around(line: u32) -> u32 {
    line.saturating_sub(LINES / 2).max(1)
}

impl Look<'_> {
    pub(crate) fn list(
        &mut self,
        location: &Location,
        last: Option<u32>,
    ) -> Result<Listing, Error> {
        let here = self.focus().1;
        let around = |place: SourceLine| SourceLine {
            line: if last.is_some() { place.line.max(1) } else { first_around(place.line) },
            ..place
        };
        let first = match (location, self.cursor.listed.clone(), &here) {
            (Location::Here, Some((first, count)), _) => {
                SourceLine { line: first.line.saturating_add(count), ..first }
            }
            (Location::Here, None, Some(here)) => around(here.clone()),
            (Location::Here, None, None) => around(self.first_place()?),
            (Location::Line(file, line), ..) => {
                let file = self.place_of_location(&Location::Line(file.clone(), 1))?.file;
                around(SourceLine { file, line: *line })
            }
            _ => around(self.place_of_location(location)?),
        };
        let count = last.map_or(LINES, |last| last.saturating_sub(first.line) + 1);
        self.list_from(first, count)
    }

    /// The lines before those that were `last` listed.
    pub(crate) fn list_before(&mut self, last: SourceLine) -> Result<Listing, Error> {
        let first =
            SourceLine { line: last.line.saturating_sub(LINES).max(1), file: last.file.clone() };
        match last.line - first.line {
            0 => Err(Error::refused(format!("that was the start of {}", last.file_name()))),
            count => self.list_from(first, count),
        }
    }

    fn list_from(&mut self, first: SourceLine, count: u32) -> Result<Listing, Error> {
        let here = self.focus().1;
        let lines =
            self.code.texts.lines(&first.file).ok_or_else(|| {
                Error::refused(format!("cannot read the source file {}", first.file))
            })?;
        if first.line as usize > lines.len() {
            return Err(Error::refused(format!(
                "{} has only {} lines",
                first.file_name(),
                lines.len()
            )));
        }
        let listing = excerpt(
            &lines,
            first.line,
            count,
            here.filter(|here| here.file == first.file).map(|here| here.line),
        );
        self.cursor.listed = Some((first, count));
        Ok(listing)
    }

    /// A file need have no code: a header can be opened too.
    pub(crate) fn open(&mut self, location: &Location) -> Result<Reply, Error> {
        let place = match location {
            Location::Here => self.focus().1.map_or_else(|| self.first_place(), Ok)?,
            Location::Line(Some(file), line) => {
                SourceLine { file: self.source_named(file)?, line: *line }
            }
            Location::Name(name) if let Ok(file) = self.source_named(name) => {
                SourceLine { file, line: 1 }
            }
            _ => self.place_of_location(location)?,
        };
        let lines = self.code.texts.lines(&place.file);
        let lines = lines
            .ok_or_else(|| Error::refused(format!("cannot read the source file {}", place.file)))?;
        let place = SourceLine { line: place.line.min(lines.len() as u32).max(1), ..place };
        let reply = Confirmation::Opened { file: place.file.clone(), line: place.line }.into();
        self.cursor.opened = (*location != Location::Here).then_some(place);
        Ok(reply)
    }

    fn source_named(&mut self, name: &str) -> Result<Arc<str>, Error> {
        let mut files: Vec<Arc<str>> =
            self.code.images().iter().flat_map(|image| image.source_files()).collect();
        files.extend(self.focus().1.map(|place| place.file));
        let own = files.iter().find(|file| Path::new(&***file).ends_with(name)).cloned();
        let on_host = || self.code.texts.find(name).map(|_| name.into());
        own.or_else(on_host).ok_or_else(|| {
            Error::not_found(
                "source file",
                name,
                files.iter().filter_map(|file| file.rsplit('/').next()),
            )
        })
    }

    pub(crate) fn describe_line(&mut self, location: &Location) -> Result<Fact, Error> {
        let (address, place) = (self.locate(location)?[0], self.place_of_location(location)?);
        let row = self.code.image_at(address).and_then(|image| image.line_at(address));
        let start = row.as_ref().map_or(address, |row| row.addresses.start);
        Ok(Fact::Line {
            file: place.file.to_string(),
            line: place.line,
            start: self.code.named_address(start),
            end: row.map(|row| self.code.named_address(row.addresses.end)),
        })
    }

    /// What to list where the pc has no source: the function that was called, or `main`.
    pub(crate) fn first_place(&mut self) -> Result<SourceLine, Error> {
        let entry = self.call.map(|call| call.entry).or_else(|| self.code.program().main().pop());
        entry
            .and_then(|entry| self.code.place_at(entry))
            .ok_or_else(|| Error::refused("there is no source here; `disassemble` shows the code"))
    }

    fn place_of_location(&mut self, location: &Location) -> Result<SourceLine, Error> {
        let address = self.locate(location)?[0];
        self.code.place_at(address).ok_or_else(|| {
            Error::refused(format!("there is no source for {}", self.code.address(address)))
        })
    }
}

/// What `list` shows of a text that is no file of the program's.
pub(crate) fn lines_around(source: &SourceView) -> Listing {
    excerpt(&source.lines, first_around(source.current.unwrap_or(1)), LINES, source.current)
}
