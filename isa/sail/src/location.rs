//! Where a file of a model is: on disk, or embedded in strata.

use std::fmt;
use std::path::{Path, PathBuf};

use strata_base::{Diagnostic, Source};

#[derive(Clone, Debug, PartialEq, Eq, Hash, serde::Serialize, serde::Deserialize)]
pub enum Location {
    Disk(PathBuf),
    /// A path known to `strata_specs`.
    Embedded(String),
}

impl Location {
    /// The file at `relative` inside this folder.
    pub fn join(&self, relative: &str) -> Location {
        match self {
            Location::Disk(folder) => Location::Disk(folder.join(relative)),
            Location::Embedded(folder) => {
                let mut parts = Vec::new();
                for part in folder.split('/').chain(relative.split('/')) {
                    match part {
                        "" | "." => {}
                        ".." => drop(parts.pop()),
                        _ => parts.push(part),
                    }
                }
                Location::Embedded(parts.join("/"))
            }
        }
    }

    pub fn parent(&self) -> Location {
        match self {
            Location::Disk(path) => Location::Disk(path.parent().unwrap_or(Path::new("")).into()),
            Location::Embedded(_) => self.join(".."),
        }
    }

    pub fn read(&self) -> Result<Source, Diagnostic> {
        match self {
            Location::Disk(path) => Source::read(path),
            Location::Embedded(path) => strata_specs::file(path)
                .map(|text| Source::new(path, text))
                .ok_or_else(|| Diagnostic::unplaced(format!("strata has no built-in file {path}"))),
        }
    }

    /// Equal for two ways of naming one file.
    pub(crate) fn identity(&self) -> Location {
        match self {
            Location::Disk(path) => path.canonicalize().map_or(self.clone(), Location::Disk),
            Location::Embedded(_) => self.clone(),
        }
    }
}

impl fmt::Display for Location {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Location::Disk(path) => path.display().fmt(out),
            Location::Embedded(path) => path.fmt(out),
        }
    }
}

/// What to load.
#[derive(Clone, Debug, Hash)]
pub struct Sources {
    /// A `.sail_project` or `.sail` file.
    pub entry: Location,
    /// Sail files that are loaded after it.
    pub adapters: Vec<Location>,
    /// Whether two constant sizes that differ are an error in code that the configuration leaves
    /// alive. A model that relies on Sail's flow typing needs this off.
    pub strict_sizes: bool,
}
