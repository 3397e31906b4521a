//! What is known about addresses: their symbols, and the TRIL or C that they came from.

use crate::command::Location;
use crate::inspect::registers::Registers;
use crate::tril::{Spot, places};
use crate::{Error, Subject};
use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use strata_base::{FileId, Source};
use strata_isa::Model;
use strata_program::{Program, Symbols};
use strata_tril::Compiled;

/// A line of a source file.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Place {
    pub file: Arc<str>,
    pub line: u32,
}

impl Place {
    /// The file as people name it: without its folders.
    pub fn file_name(&self) -> &str {
        self.file.rsplit('/').next().unwrap_or_default()
    }
}

impl std::fmt::Display for Place {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{}:{}", self.file_name(), self.line)
    }
}

/// What a step in the source stratum sees at an address.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Statement {
    /// For TRIL, the line of the tree's root.
    pub place: Place,
    /// Whether a step may end here.
    pub begins: bool,
}

#[derive(Clone)]
pub(crate) struct Atlas {
    pub model: Arc<Model>,
    pub registers: Registers,
    /// The program, then the libraries that it has loaded.
    pub images: Vec<Arc<Program>>,
    pub tril: Option<Arc<Compiled>>,
    /// Names for code that was generated at run time.
    pub generated: Option<Arc<Symbols>>,
    /// Source files by path; `None` for one that cannot be read.
    pub texts: HashMap<Arc<str>, Option<Arc<[String]>>>,
    pub sail_texts: HashMap<FileId, Arc<[String]>>,
}

impl Atlas {
    pub fn new(subject: &Subject) -> Self {
        let sources = subject.tril.iter().flat_map(|compiled| compiled.unit.sources());
        let texts = sources.map(|source| (source.name().into(), Some(lines_of(source))));
        Self {
            model: subject.model.clone(),
            registers: Registers::of(&subject.model),
            images: vec![subject.program.clone()],
            tril: subject.tril.clone(),
            generated: None,
            sail_texts: HashMap::new(),
            texts: texts.collect(),
        }
    }

    pub fn program(&self) -> &Arc<Program> {
        &self.images[0]
    }

    pub fn image_at(&self, address: u64) -> Option<&Arc<Program>> {
        self.images.iter().find(|image| image.contains(address))
    }

    /// The symbol around an address, and the offset into it.
    pub fn symbol_at(&self, address: u64) -> Option<(&strata_program::Symbol, u64)> {
        let generated = self.generated.as_ref().and_then(|symbols| symbols.at(address));
        generated.or_else(|| self.image_at(address)?.symbols.at(address))
    }

    /// Such as `main+12`.
    pub fn describe(&self, address: u64) -> Option<String> {
        self.symbol_at(address).map(|(symbol, offset)| match offset {
            0 => symbol.display_name().into_owned(),
            _ => format!("{}+{offset}", symbol.display_name()),
        })
    }

    /// Such as `0x10234 <main+12>`.
    pub fn address(&self, address: u64) -> String {
        self.describe(address)
            .map_or_else(|| format!("{address:#x}"), |name| format!("{address:#x} <{name}>"))
    }

    /// The instruction at `pc`, if it was compiled from TRIL.
    pub fn spot(&self, pc: u64) -> Option<Spot<'_>> {
        Spot::at(self.tril.as_ref()?, pc)
    }

    /// The line that an instruction came from: for TRIL, that of its node.
    pub fn place_at(&self, pc: u64) -> Option<Place> {
        self.spot(pc).map(Spot::place).or_else(|| Some(self.statement_at(pc)?.place))
    }

    pub fn statement_at(&self, pc: u64) -> Option<Statement> {
        if let Some(spot) = self.spot(pc) {
            return Some(spot.statement());
        }
        let row = self.image_at(pc)?.line_at(pc)?;
        let begins = row.is_statement && row.addresses.start == pc;
        Some(Statement { place: Place { file: row.line.file, line: row.line.line }, begins })
    }

    /// The addresses that a name or a line stands for. `here` is the file that a bare line is in.
    pub fn resolve(&self, location: &Location, here: Option<&Place>) -> Result<Vec<u64>, Error> {
        match location {
            Location::Name(name) => self.addresses_of_name(name).or_else(|error| {
                let (Some(file), function) = in_file(name) else { return Err(error) };
                let mut found = self.addresses_of_name(function)?;
                let is_meant = |place: Place| Path::new(&*place.file).ends_with(file);
                found.retain(|&address| self.place_at(address).is_some_and(is_meant));
                if found.is_empty() { Err(error) } else { Ok(found) }
            }),
            Location::Offset(lines) => {
                let here =
                    here.ok_or_else(|| Error::refused("there is no line here to count from"))?;
                self.addresses_of_line(&here.file, here.line.saturating_add_signed(*lines))
            }
            Location::Line(file, line) => {
                let main =
                    self.program().symbols.address_of("main").and_then(|main| self.place_at(main));
                let file = file.as_deref().or(here.or(main.as_ref()).map(|place| &*place.file));
                let no_file =
                    || Error::refused("there is no source here; name the file, as in `main.c:12`");
                self.addresses_of_line(file.ok_or_else(no_file)?, *line)
            }
            Location::Here | Location::Address(_) => Ok(Vec::new()),
        }
    }

    pub fn addresses_of_name(&self, name: &str) -> Result<Vec<u64>, Error> {
        if let Some(found) =
            self.tril.as_ref().and_then(|tril| places::addresses_of_name(tril, name))
        {
            return Ok(found);
        }
        let addresses: Vec<_> =
            self.images.iter().flat_map(|image| image.function_breakpoints(name)).collect();
        let generated = || self.generated.as_ref()?.address_of(name).map(|address| vec![address]);
        let known = self.program().symbols.iter().map(|symbol| symbol.name.as_str());
        (!addresses.is_empty())
            .then_some(addresses)
            .or_else(generated)
            .ok_or_else(|| Error::not_found("function", name, known))
    }

    fn addresses_of_line(&self, file: &str, line: u32) -> Result<Vec<u64>, Error> {
        if let Some(compiled) = &self.tril {
            return places::addresses_of_line(compiled, file, line);
        }
        let in_library =
            || self.images[1..].iter().find_map(|image| image.line_breakpoints(file, line).ok());
        let found =
            self.program().line_breakpoints(file, line).or_else(|error| in_library().ok_or(error));
        Ok(found.map_err(Error::part)?.1)
    }

    /// A source file's lines. One that has moved is looked for beside the program and here.
    pub fn text(&mut self, file: &Arc<str>) -> Option<Arc<[String]>> {
        let beside =
            Path::new(&self.program().name).parent().map(Path::to_owned).unwrap_or_default();
        let read = || {
            let name = Path::new(&**file).file_name()?;
            let paths = [PathBuf::from(&**file), beside.join(name), name.into()];
            paths
                .iter()
                .filter(|path| path.is_file())
                .find_map(|path| Source::read(path).ok())
                .map(|source| lines_of(&source))
        };
        self.texts.entry(file.clone()).or_insert_with(read).clone()
    }

    pub fn line_text(&mut self, place: &Place) -> Option<String> {
        self.text(&place.file)?.get((place.line as usize).checked_sub(1)?).cloned()
    }
}

/// Splits `FILE:FUNCTION`. The `::` of a qualified name is no such colon.
pub(crate) fn in_file(name: &str) -> (Option<&str>, &str) {
    match name.split_once(':') {
        Some((file, function)) if !function.starts_with(':') => (Some(file), function),
        _ => (None, name),
    }
}

pub(crate) fn lines_of(source: &Source) -> Arc<[String]> {
    source.text().lines().map(str::to_owned).collect()
}
