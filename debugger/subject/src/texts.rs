//! The text of source files, read once each.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};
use strata_base::Source;

/// A file's lines, without their endings.
pub type Lines = Arc<[String]>;

/// Clones share what has been read.
#[derive(Clone)]
pub struct Texts {
    /// By path; `None` for a file that cannot be read.
    read: Arc<Mutex<HashMap<Arc<str>, Option<Lines>>>>,
    /// The program's folder. None for a recording, whose paths are those of someone else's host.
    beside: Option<PathBuf>,
}

impl Texts {
    pub(super) fn new(beside: Option<PathBuf>) -> Self {
        Self { read: Arc::default(), beside }
    }

    pub fn insert(&self, file: Arc<str>, lines: Lines) {
        self.read.lock().unwrap_or_else(PoisonError::into_inner).insert(file, Some(lines));
    }

    pub fn lines(&self, file: &Arc<str>) -> Option<Lines> {
        let mut read = self.read.lock().unwrap_or_else(PoisonError::into_inner);
        let from_host = || Some(lines_of(&Source::read(&self.find(file)?).ok()?));
        read.entry(file.clone()).or_insert_with(from_host).clone()
    }

    /// Where the host has a source file. One that has moved is looked for beside the program and here.
    pub fn find(&self, file: &str) -> Option<PathBuf> {
        let name = Path::new(file).file_name()?;
        let paths = [PathBuf::from(file), self.beside.as_ref()?.join(name), name.into()];
        paths.into_iter().find(|path| path.is_file())
    }
}

pub fn lines_of(source: &Source) -> Lines {
    source.text().lines().map(str::to_owned).collect()
}
