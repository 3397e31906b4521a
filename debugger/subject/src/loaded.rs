//! Code that arrives while the program runs: shared libraries, and what a JIT names in a perf map.

use crate::CodeMap;
use std::collections::BTreeMap;
use std::sync::Arc;
use strata_base::Source;
use strata_machine::Tick;
use strata_program::{Program, Symbols};

const PERF_MAP: &str = "perf map";

/// The files that such code is named by. A recording carries them, and then reads no others.
#[derive(Default)]
pub struct LoadedFiles {
    files: BTreeMap<String, Vec<u8>>,
    is_recorded: bool,
    refreshed_at: Tick,
    /// Each library by path and bias; `None` for a file that is no ELF.
    images: BTreeMap<(String, u64), Option<Arc<Program>>>,
}

impl LoadedFiles {
    pub fn recorded(files: BTreeMap<String, Vec<u8>>) -> Self {
        Self { files, is_recorded: true, ..Self::default() }
    }

    pub fn files(&self) -> &BTreeMap<String, Vec<u8>> {
        &self.files
    }

    /// Brings `code` up to date with the images that are mapped, each by path and bias. `end` is
    /// the latest tick that has been run.
    pub fn update(&mut self, code: &mut CodeMap, mapped: Vec<(String, u64)>, end: Tick) {
        let own = code.program().bias;
        let libraries = mapped.into_iter().filter(|(_, bias)| *bias != own);
        code.set_libraries(libraries.filter_map(|key| self.image(key)));
        if self.refresh_perf_map(end) || code.generated.is_none() {
            let parse =
                |text: &Vec<u8>| Symbols::from_perf_map(&Source::from_bytes(PERF_MAP, text));
            // The program may be half way through a line, so a map that cannot be read is tried again later.
            if let Some(Ok(symbols)) = self.files.get(PERF_MAP).map(parse) {
                code.generated = Some(Arc::new(symbols));
            }
        }
    }

    fn image(&mut self, (path, bias): (String, u64)) -> Option<Arc<Program>> {
        let load = |(path, bias): &(String, u64)| {
            if !self.is_recorded && !self.files.contains_key(path) {
                strata_base::note_input(path.as_ref());
                // A program may map any file as code, and only a library belongs in its recording.
                let bytes =
                    std::fs::read(path).ok().filter(|bytes| strata_program::is_elf(bytes))?;
                self.files.insert(path.clone(), bytes);
            }
            Program::from_elf_at(path, self.files.get(path)?.clone(), *bias).ok().map(Arc::new)
        };
        self.images.entry((path, bias)).or_insert_with_key(load).clone()
    }

    /// Reads the perf map again if it has grown, which takes a run to a new `end`. Says whether it had.
    fn refresh_perf_map(&mut self, end: Tick) -> bool {
        if std::mem::replace(&mut self.refreshed_at, end) == end {
            return false;
        }
        let path = strata_platform::perf_map_path();
        let known = self.files.get(PERF_MAP).map_or(0, Vec::len) as u64;
        let is_new = |file: std::fs::Metadata| {
            file.is_file() && file.len() != known && file.len() <= strata_base::MAX_SOURCE_BYTES
        };
        let text = (!self.is_recorded && std::fs::metadata(&path).is_ok_and(is_new))
            .then(|| std::fs::read(&path).ok())
            .flatten();
        text.map(|text| self.files.insert(PERF_MAP.to_owned(), text)).is_some()
    }
}
