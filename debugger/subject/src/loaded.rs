//! Code that arrives while the program runs: shared libraries, and what a JIT names in a perf map.

use crate::CodeMap;
use crate::registered::Registered;
use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;
use strata_base::Source;
use strata_machine::{Memory, Tick};
use strata_program::{Bytes, Program, Symbols};

const PERF_MAP: &str = "perf map";

/// The files that such code is named by. A recording carries them, and then reads no others.
#[derive(Default)]
pub struct LoadedFiles {
    files: BTreeMap<String, Vec<u8>>,
    /// Those that hold debug information alone.
    debug_files: BTreeMap<String, Bytes>,
    has_looked_for_debug_files: bool,
    is_recorded: bool,
    registered: Registered,
    refreshed_at: Tick,
    /// Each library by path and bias; `None` for a file that is no ELF.
    images: BTreeMap<(String, u64), Option<Arc<Program>>>,
}

impl LoadedFiles {
    pub fn recorded(files: BTreeMap<String, Vec<u8>>) -> Self {
        Self { files, is_recorded: true, ..Self::default() }
    }

    pub fn files(&self) -> BTreeMap<String, Vec<u8>> {
        let debug_files =
            self.debug_files.iter().map(|(path, bytes)| (path.clone(), bytes.to_vec()));
        self.files.clone().into_iter().chain(debug_files).collect()
    }

    /// Brings `code` up to date with the images that are mapped, each by path and bias. `end` is
    /// the latest tick that has been run.
    pub fn update(&mut self, code: &mut CodeMap, mapped: Vec<(String, u64)>, end: Tick) {
        let sysroot = code.sysroot.clone();
        if !std::mem::replace(&mut self.has_looked_for_debug_files, true)
            && let Some(program) = self.with_debug_files(code.program(), sysroot.as_deref())
        {
            code.set_program(program);
        }
        let own = code.program().bias;
        let libraries = mapped.into_iter().filter(|(_, bias)| *bias != own);
        code.set_libraries(libraries.filter_map(|key| self.image(key, sysroot.as_deref())));
        if self.refresh_perf_map(end) || code.generated.is_none() {
            let parse =
                |text: &Vec<u8>| Symbols::from_perf_map(&Source::from_bytes(PERF_MAP, text));
            // The program may be half way through a line, so a map that cannot be read is tried again later.
            if let Some(Ok(symbols)) = self.files.get(PERF_MAP).map(parse) {
                code.generated = Some(Arc::new(symbols));
            }
        }
    }

    /// Adds the generated code that the program describes in its own memory.
    pub fn add_registered(&mut self, code: &mut CodeMap, memory: &Memory) {
        let generated = self.registered.images(code.images(), memory);
        if !generated.is_empty() {
            code.set_libraries([&code.images()[1..], &generated].concat());
        }
    }

    fn image(&mut self, key: (String, u64), sysroot: Option<&Path>) -> Option<Arc<Program>> {
        if let Some(known) = self.images.get(&key) {
            return known.clone();
        }
        let mut load = |(path, bias): &(String, u64)| {
            if !self.is_recorded && !self.files.contains_key(path) {
                strata_base::note_input(path.as_ref());
                // A program may map any file as code, and only a library belongs in its recording.
                let bytes =
                    std::fs::read(path).ok().filter(|bytes| strata_program::is_elf(bytes))?;
                self.files.insert(path.clone(), bytes);
            }
            let library = Program::from_elf_at(path, self.files.get(path)?.clone(), *bias).ok()?;
            Some(Arc::new(self.with_debug_files(&library, sysroot).unwrap_or(library)))
        };
        let image = load(&key);
        self.images.entry(key).or_insert(image).clone()
    }

    /// Nothing if the program has no separate debug files.
    fn with_debug_files(&mut self, program: &Program, sysroot: Option<&Path>) -> Option<Program> {
        let mut read = |path: &Path| {
            if !self.is_recorded {
                return Bytes::read_elf(path);
            }
            // Whoever opens a recording has another sysroot.
            let by_name = || {
                self.files.iter().find(|(own, _)| Path::new(own).file_name() == path.file_name())
            };
            let found = self.files.get_key_value(path.to_str()?).or_else(by_name);
            found.map(|(_, bytes)| bytes[..].into())
        };
        let (program, taken) = program.with_debug_files(sysroot, &mut read)?;
        for (path, bytes) in taken.into_iter().filter(|_| !self.is_recorded) {
            strata_base::note_input(&path);
            self.debug_files.insert(path.display().to_string(), bytes);
        }
        Some(program)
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
