//! The text of source files, read once each.

use std::collections::HashMap;
use std::path::{Component, Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};
use strata_base::{Source, is_source_name};

/// How much source text a recording takes along.
const MOST_SHARED_BYTES: usize = 16 << 20;

/// A file's lines, without their endings.
pub type Lines = Arc<[String]>;

/// Clones share what has been read.
#[derive(Clone)]
pub struct Texts {
    /// By path; `None` for a file that cannot be read.
    read: Arc<Mutex<HashMap<Arc<str>, Option<Lines>>>>,
    /// The program's folder. None for a recording, whose paths are those of someone else's host.
    beside: Option<PathBuf>,
    /// Where the user says that files are: those whose paths start so, or else any.
    moved: Vec<(Option<PathBuf>, PathBuf)>,
}

impl Texts {
    pub(super) fn new(beside: Option<PathBuf>) -> Self {
        Self { read: Arc::default(), beside, moved: Vec::new() }
    }

    pub fn add_folder(&mut self, from: Option<PathBuf>, to: PathBuf) {
        self.moved.insert(0, (from, to));
        self.read.lock().unwrap_or_else(PoisonError::into_inner).retain(|_, lines| lines.is_some());
    }

    pub fn insert(&self, file: Arc<str>, lines: Lines) {
        self.read.lock().unwrap_or_else(PoisonError::into_inner).insert(file, Some(lines));
    }

    pub fn lines(&self, file: &Arc<str>) -> Option<Lines> {
        let mut read = self.read.lock().unwrap_or_else(PoisonError::into_inner);
        let from_host = || Some(lines_of(&Source::read(&self.find(file)?).ok()?));
        read.entry(file.clone()).or_insert_with(from_host).clone()
    }

    /// The files among these that may go into a recording, with their lines. Debug information can
    /// name any file at all, so only one that is source code by its real name does. Those of the
    /// system are left out too.
    pub fn shareable(&self, files: Vec<Arc<str>>) -> Vec<(Arc<str>, Lines)> {
        let is_shareable = |file: &Arc<str>| {
            let real = self.find(file).and_then(|path| path.canonicalize().ok());
            real.is_some_and(|real| is_source_name(&real) && !real.starts_with("/usr"))
        };
        let mut room = MOST_SHARED_BYTES;
        let fits = |(_, lines): &(Arc<str>, Lines)| {
            let size = lines.iter().map(String::len).sum();
            room.checked_sub(size).map(|left| room = left).is_some()
        };
        let with_lines = |file: Arc<str>| self.lines(&file).map(|lines| (file, lines));
        files.into_iter().filter(is_shareable).filter_map(with_lines).filter(fits).collect()
    }

    /// Where the host has a source file. One that has moved is looked for beside the program and here.
    pub fn find(&self, file: &str) -> Option<PathBuf> {
        let (file, name) = (Path::new(file), Path::new(file).file_name()?);
        let moved = self.moved.iter().flat_map(|(from, to)| {
            let rests = match from {
                Some(from) => Vec::from_iter(file.strip_prefix(from)),
                None => file.ancestors().filter_map(|top| file.strip_prefix(top).ok()).collect(),
            };
            rests.into_iter().rev().filter(|rest| stays_inside(rest)).map(|rest| to.join(rest))
        });
        let usual =
            self.beside.iter().flat_map(|beside| [file.into(), beside.join(name), name.into()]);
        moved.chain(usual).find(|path| path.is_file())
    }
}

fn stays_inside(path: &Path) -> bool {
    path.components().all(|part| matches!(part, Component::Normal(_)))
}

pub fn lines_of(source: &Source) -> Lines {
    source.text().lines().map(str::to_owned).collect()
}
