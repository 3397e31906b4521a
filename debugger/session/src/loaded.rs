//! Code that arrives while the program runs: shared libraries, and what a JIT names in a perf map.

use crate::Session;
use crate::modes::Execution;
use std::collections::BTreeMap;
use std::sync::Arc;
use strata_base::Source;
use strata_machine::Tick;
use strata_program::{Program, Symbols};

const PERF_MAP: &str = "perf map";

/// The files that such code is named by. A recording carries them, and then reads no others.
#[derive(Default)]
pub(crate) struct Loaded {
    files: BTreeMap<String, Vec<u8>>,
    is_recorded: bool,
    refreshed_at: Tick,
    /// Each library by path and bias; `None` for a file that is no ELF.
    images: BTreeMap<(String, u64), Option<Arc<Program>>>,
}

impl Loaded {
    pub fn recorded(files: BTreeMap<String, Vec<u8>>) -> Self {
        Self { files, is_recorded: true, ..Self::default() }
    }

    pub fn files(&self) -> &BTreeMap<String, Vec<u8>> {
        &self.files
    }

    fn image(&mut self, (path, bias): (String, u64)) -> Option<Arc<Program>> {
        let load = |(path, bias): &(String, u64)| {
            if !self.is_recorded && !self.files.contains_key(path) {
                self.files.insert(path.clone(), std::fs::read(path).ok()?);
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

impl Session {
    /// Brings the atlas up to date with what is mapped now.
    pub(crate) fn learn_of_new_code(&mut self) {
        let program = self.atlas.program().clone();
        if program.interpreter.is_some() {
            let mapped = strata_platform::images(self.modes.concrete.concrete().memory());
            let libraries = mapped
                .into_iter()
                .filter(|(_, bias)| *bias != program.bias)
                .filter_map(|key| self.loaded.image(key));
            self.atlas.images = std::iter::once(program.clone()).chain(libraries).collect();
            self.cursor.notes.extend(self.stops.resolve_pending(&self.atlas));
        }
        if self.loaded.refresh_perf_map(self.modes.concrete.end()) || self.atlas.generated.is_none()
        {
            let map = self
                .loaded
                .files
                .get(PERF_MAP)
                .map(|text| Symbols::from_perf_map(&Source::from_bytes(PERF_MAP, text)));
            // The program may be half way through a line, so a map that cannot be read is tried again later.
            self.atlas.generated =
                map.and_then(Result::ok).map(Arc::new).or(self.atlas.generated.take());
        }
    }
}
