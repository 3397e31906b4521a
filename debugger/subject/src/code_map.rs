//! What is known about addresses: their symbols, and the source that they came from.

use crate::dwarf::Dwarf;
use crate::{
    InlineStack, Notebook, Registers, SourceLine, SourceMap, Spellings, Statement, Subject, Texts,
    in_file, lines_of,
};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use strata_isa::Model;
use strata_machine::{HartId, Tick};
use strata_program::{Frame, Interruption, Program, Symbols, Target, Variable};
use strata_protocol::command::Location;
use strata_protocol::reply::listing::NamedAddress;
use strata_protocol::{Error, StratumName};

/// The traps that are open on one hart at one tick.
#[derive(Clone, Default)]
pub struct SeenTraps {
    /// The tick, the hart, and its pc and stack pointer.
    pub moment: Option<(Tick, HartId, u64, u64)>,
    /// The innermost first.
    pub traps: Vec<SeenTrap>,
}

#[derive(Clone)]
pub struct SeenTrap {
    /// The pc and the stack pointer of its handler's frame.
    pub frame: (u64, u64),
    /// Of the instruction that trapped.
    pub tick: Tick,
    pub interruption: Interruption,
}

/// Cheap to clone.
#[derive(Clone)]
pub struct CodeMap {
    pub model: Arc<Model>,
    pub registers: Registers,
    /// Names for code that was generated at run time.
    pub generated: Option<Arc<Symbols>>,
    /// How to leave frames of such code, by their pc, as history has shown for the present stack.
    pub seen_frames: std::collections::BTreeMap<u64, strata_program::FrameRule>,
    /// The traps whose handlers are on the stack, as history has shown for one moment.
    pub seen_traps: SeenTraps,
    /// Whether the program runs on a whole board.
    pub is_board: bool,
    pub texts: Texts,
    pub spellings: Spellings,
    pub notebook: Arc<Notebook>,
    /// Where separate debug files are looked for.
    pub(crate) sysroot: Option<PathBuf>,
    /// The program, then the libraries that it has loaded.
    images: Vec<Arc<Program>>,
    /// Those of the images that are only symbol files.
    added: Vec<crate::SymbolFile>,
    /// Highest first. The last is DWARF's.
    maps: Vec<Arc<dyn SourceMap>>,
    /// The map whose lines and variables are shown.
    shown: usize,
}

impl CodeMap {
    pub fn new(subject: &Subject) -> Self {
        let folder = Path::new(&subject.program.name).parent().unwrap_or(Path::new(""));
        let texts = Texts::new(subject.recording.is_none().then(|| folder.to_owned()));
        for source in subject.source_maps.iter().flat_map(|map| map.sources()) {
            texts.insert(source.name().into(), lines_of(&source));
        }
        let images = vec![subject.program.clone()];
        let mut maps = subject.source_maps.clone();
        maps.push(Arc::new(Dwarf(images.clone())));
        Self {
            model: subject.model.clone(),
            registers: Registers::of(&subject.model),
            generated: None,
            seen_frames: Default::default(),
            seen_traps: SeenTraps::default(),
            is_board: false,
            added: Vec::new(),
            texts,
            spellings: Spellings::default(),
            notebook: Arc::default(),
            sysroot: subject.options.sysroot.clone(),
            images,
            maps,
            shown: 0,
        }
    }

    /// The program, then the libraries that it has loaded.
    pub fn images(&self) -> &[Arc<Program>] {
        &self.images
    }

    pub(crate) fn set_program(&mut self, program: Arc<Program>) {
        self.images[0] = program;
        self.set_libraries(self.images[1..].to_vec());
    }

    pub fn set_libraries(&mut self, libraries: impl IntoIterator<Item = Arc<Program>>) {
        self.images.truncate(1);
        let is_added =
            |image: &_| self.added.iter().any(|added| Arc::ptr_eq(&added.program, image));
        self.images.extend(libraries.into_iter().filter(|image| !is_added(image)));
        self.images.extend(self.added.iter().map(|added| added.program.clone()));
        self.maps.pop();
        self.maps.push(Arc::new(Dwarf(self.images.clone())));
    }

    pub fn symbol_files(&self) -> &[crate::SymbolFile] {
        &self.added
    }

    /// One file can be added at several places, but only once at each.
    pub fn add_symbol_file(&mut self, file: crate::SymbolFile) {
        let new = &file.program;
        let is_same = |it: &Program| it.name == new.name && it.text_address() == new.text_address();
        self.remove_symbol_files(is_same);
        self.added.push(file);
        self.set_libraries(self.images[1..].to_vec());
    }

    /// Says how many there were.
    pub fn remove_symbol_files(&mut self, is_meant: impl Fn(&Program) -> bool) -> usize {
        let removed: Vec<_> = self.added.extract_if(.., |it| is_meant(&it.program)).collect();
        let mut kept = self.images[1..].to_vec();
        kept.retain(|image| !removed.iter().any(|it| Arc::ptr_eq(&it.program, image)));
        self.set_libraries(kept);
        removed.len()
    }

    /// Shows the source of this stratum. One that has none gets the source nearest to machine code.
    pub fn show(&mut self, stratum: StratumName) {
        let own = self.maps.iter().position(|map| map.stratum() == stratum);
        self.shown = own.unwrap_or(self.maps.len().saturating_sub(2));
    }

    /// The map whose lines and variables are shown.
    pub fn source_map(&self) -> &dyn SourceMap {
        &*self.maps[self.shown]
    }

    /// Every map, the shown one first. A name is looked for in this order.
    pub fn source_maps(&self) -> impl Iterator<Item = &dyn SourceMap> {
        let (above, rest) = self.maps.split_at(self.shown);
        rest.iter().chain(above).map(|map| &**map)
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
        self.named_address(address).to_string()
    }

    pub fn named_address(&self, address: u64) -> NamedAddress {
        NamedAddress { address, symbol: self.describe(address) }
    }

    /// The line that an instruction came from: for TRIL, that of its node.
    pub fn place_at(&self, pc: u64) -> Option<SourceLine> {
        self.source_map().line_at(pc)
    }

    pub fn statement_at(&self, pc: u64) -> Option<Statement> {
        self.source_map().statement_at(pc)
    }

    /// None where there is no source.
    pub fn inline_stack(&self, pc: u64) -> Option<InlineStack> {
        let (statement, image) = (self.statement_at(pc)?, self.image_at(pc)?);
        let starts_row = image.line_at(pc).is_some_and(|row| row.addresses.start == pc);
        Some(InlineStack { statement, starts_row, calls: image.inlined_calls_at(pc) })
    }

    /// The addresses that a name or a line stands for. `here` is the file that a bare line is in.
    pub fn resolve(
        &self,
        location: &Location,
        here: Option<&SourceLine>,
    ) -> Result<Vec<u64>, Error> {
        match location {
            Location::Name(name) => self.addresses_of_name(name).or_else(|error| {
                let (Some(file), function) = in_file(name) else { return Err(error) };
                let mut found = self.addresses_of_name(function)?;
                let is_meant = |place: SourceLine| Path::new(&*place.file).ends_with(file);
                found.retain(|&address| self.place_at(address).is_some_and(is_meant));
                if found.is_empty() { Err(error) } else { Ok(found) }
            }),
            Location::Offset(lines) => {
                let here =
                    here.ok_or_else(|| Error::refused("there is no line here to count from"))?;
                self.source_map()
                    .addresses_of_line(&here.file, here.line.saturating_add_signed(*lines))
            }
            Location::Line(file, line) => {
                let main = || self.program().main().first().and_then(|&main| self.place_at(main));
                let here = here.cloned().or_else(|| file.is_none().then(main)?);
                let file = file.as_deref().or(here.as_ref().map(|place| &*place.file));
                let no_file =
                    || Error::refused("there is no source here; name the file, as in `main.c:12`");
                self.source_map().addresses_of_line(file.ok_or_else(no_file)?, *line)
            }
            Location::Here | Location::Address(_) => Ok(Vec::new()),
        }
    }

    pub fn addresses_of_name(&self, name: &str) -> Result<Vec<u64>, Error> {
        let mut in_maps = self.source_maps().map(|map| map.addresses_of_name(name));
        // A JIT can compile one function many times.
        let generated = || {
            let is_meant = |own: &str| own == name || plain_name(own) == Some(name);
            let meant = self.generated.as_ref()?.iter().filter(|symbol| is_meant(&symbol.name));
            Some(meant.map(|symbol| symbol.address).collect::<Vec<_>>())
                .filter(|all| !all.is_empty())
        };
        let known = self.program().symbols.iter().map(|symbol| symbol.name.as_str());
        in_maps
            .find(|addresses| !addresses.is_empty())
            .or_else(generated)
            .ok_or_else(|| Error::not_found("function", name, known))
    }

    pub fn variable(&self, frame: &Frame, name: &str, target: &mut dyn Target) -> Option<Variable> {
        self.source_maps().find_map(|map| map.variable(frame, name, target))
    }

    pub fn function_of(&self, frame: &Frame) -> Option<String> {
        let symbol = || Some(self.symbol_at(frame.pc)?.0.display_name().into_owned());
        frame.function.clone().or_else(symbol)
    }

    /// Where frame number `level` is in its source.
    pub fn place_of(&self, frame: &Frame, level: usize) -> Option<SourceLine> {
        match &frame.line {
            Some(line) => Some(SourceLine { file: line.file.clone(), line: line.line }),
            None => self.place_at(if level == 0 { frame.pc } else { frame.pc.wrapping_sub(4) }),
        }
    }

    pub fn line_text(&self, place: &SourceLine) -> Option<String> {
        self.texts.lines(&place.file)?.get((place.line as usize).checked_sub(1)?).cloned()
    }
}

/// What a programmer calls a function that a JIT has named: `Orders.score` for the JVM's
/// `long Orders.score(java.lang.String)`, and `score` for V8's `JS:*score orders.js:4:15`.
fn plain_name(name: &str) -> Option<&str> {
    match ["JS:", "LazyCompile:", "Function:"].iter().find_map(|kind| name.strip_prefix(kind)) {
        // The mark says which compiler made it. After `~` comes bytecode, which no hart runs.
        Some(marked) => marked.strip_prefix(['^', '+', '*'])?.split(' ').next(),
        None => name.split_once('(')?.0.rsplit(' ').next(),
    }
}
