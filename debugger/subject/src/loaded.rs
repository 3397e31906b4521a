//! Code that arrives while the program runs: shared libraries, and what a JIT names in a perf map or a jitdump.

use crate::CodeMap;
use crate::registered::Registered;
use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;
use strata_base::Source;
use strata_machine::{Memory, Tick};
use strata_program::{Bytes, Program, Symbols};

const PERF_MAP: &str = "perf map";

/// A JIT maps this file as code, so that a profiler learns where it is.
pub fn is_jitdump(path: &str) -> bool {
    path.rsplit('/').next().is_some_and(|name| name.starts_with("jit-") && name.ends_with(".dump"))
}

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
    /// The program that the run began with, while another has its place in the code map.
    first_program: Option<Arc<Program>>,
    /// Each library by path and bias; `None` for a file that is no ELF.
    images: BTreeMap<(String, u64), Option<Arc<Program>>>,
}

impl LoadedFiles {
    pub fn recorded(files: BTreeMap<String, Vec<u8>>) -> Self {
        Self { files, is_recorded: true, ..Self::default() }
    }

    pub fn files(&self) -> impl Iterator<Item = (&str, &[u8])> {
        let debug_files = self.debug_files.iter().map(|(path, bytes)| (&**path, &bytes[..]));
        self.files.iter().map(|(path, bytes)| (&**path, &bytes[..])).chain(debug_files)
    }

    /// Makes `code` that of a program that came by `execve`, given by path and bias, or else of the first.
    pub fn choose_program(&mut self, code: &mut CodeMap, later: Option<(String, u64)>) {
        let sysroot = code.sysroot.clone();
        match later.and_then(|key| self.image(key, sysroot.as_deref())) {
            Some(program) => {
                self.first_program.get_or_insert_with(|| code.program().clone());
                code.set_program(program);
            }
            None => self.first_program.take().into_iter().for_each(|first| code.set_program(first)),
        }
    }

    /// Brings `code` up to date with the images that are mapped, each by path and bias. `end` is
    /// the latest tick that has been run.
    pub fn update(&mut self, code: &mut CodeMap, mapped: Vec<(String, u64)>, end: Tick) {
        let sysroot = code.sysroot.clone();
        if !std::mem::replace(&mut self.has_looked_for_debug_files, true)
            && let Some(program) = self.with_debug_files(code.program(), sysroot.as_deref())
        {
            code.set_program(Arc::new(program));
        }
        let (dumps, mapped): (Vec<_>, Vec<_>) =
            mapped.into_iter().partition(|(path, _)| is_jitdump(path));
        let own = code.program().clone();
        let libraries =
            mapped.into_iter().filter(|(path, bias)| *bias != own.bias && *path != own.name);
        code.set_libraries(libraries.filter_map(|key| self.image(key, sysroot.as_deref())));
        if self.refresh_perf_map(end) || code.generated.is_none() {
            let parse =
                |text: &Vec<u8>| Symbols::from_perf_map(&Source::from_bytes(PERF_MAP, text));
            // The program may be half way through a line, so a map that cannot be read is tried again later.
            if let Some(Ok(symbols)) = self.files.get(PERF_MAP).map(parse) {
                code.generated = Some(Arc::new(symbols));
            }
        }
        if let Some((path, _)) = dumps.first()
            && (self.refresh_jitdump(path) || code.generated.is_none())
            && let Some(symbols) = self.files.get(path).and_then(|file| Symbols::from_jitdump(file))
        {
            code.generated = Some(Arc::new(symbols));
        }
    }

    /// Reads it again if it has grown, and says whether it had. No other kind of file is kept.
    fn refresh_jitdump(&mut self, path: &str) -> bool {
        let known = self.files.get(path).map_or(0, Vec::len) as u64;
        let is_new = !self.is_recorded
            && std::fs::metadata(path).is_ok_and(|it| it.is_file() && it.len() != known);
        let file = is_new
            .then(|| std::fs::read(path).ok())
            .flatten()
            .filter(|it| Symbols::from_jitdump(it).is_some());
        file.map(|file| self.files.insert(path.to_owned(), file)).is_some()
    }

    /// Adds the generated code that the program describes in its own memory.
    pub fn add_registered(&mut self, code: &mut CodeMap, memory: &Memory) {
        let generated = self.registered.images(code.images(), memory);
        if !generated.is_empty() {
            code.set_libraries([&code.images()[1..], &generated].concat());
        }
    }

    /// Takes in these files for a recording, and with `is_last` the perf map too.
    pub fn include(&mut self, paths: impl IntoIterator<Item = String>, is_last: bool) {
        paths.into_iter().for_each(|path| _ = Self::read(&mut self.files, self.is_recorded, &path));
        if is_last {
            self.refresh_perf_map(Tick::MAX);
        }
    }

    /// Keeps only the names of the files, for a run that has written them and looks at no code.
    pub fn forget_libraries(&mut self) {
        self.files.values_mut().for_each(|bytes| *bytes = Vec::new());
    }

    fn read<'a>(
        files: &'a mut BTreeMap<String, Vec<u8>>,
        is_recorded: bool,
        path: &str,
    ) -> Option<&'a Vec<u8>> {
        if !is_recorded && !files.contains_key(path) {
            strata_base::note_input(path.as_ref());
            // A program may map any file as code, and only a library belongs in its recording.
            let bytes = std::fs::read(path).ok().filter(|bytes| strata_program::is_elf(bytes))?;
            files.insert(path.to_owned(), bytes);
        }
        files.get(path)
    }

    fn image(&mut self, key: (String, u64), sysroot: Option<&Path>) -> Option<Arc<Program>> {
        if let Some(known) = self.images.get(&key) {
            return known.clone();
        }
        let mut load = |(path, bias): &(String, u64)| {
            let bytes = Self::read(&mut self.files, self.is_recorded, path)?.clone();
            let library = Program::from_elf_at(path, bytes, *bias).ok()?;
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
