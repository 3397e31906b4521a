//! The shape of the front end's interface, until the front end has one.

use strata_base::{Diagnostic, Source};

#[derive(Clone, Debug)]
pub enum Location {
    Disk(std::path::PathBuf),
    Embedded(String),
}

impl Location {
    pub fn join(&self, relative: &str) -> Location {
        match self {
            Self::Disk(path) => Self::Disk(path.join(relative)),
            Self::Embedded(path) => Self::Embedded(format!("{path}/{relative}")),
        }
    }

    pub fn read(&self) -> Result<Source, Diagnostic> {
        Err(Diagnostic::unplaced(format!("there is no Sail front end to read {self:?}")))
    }
}

#[derive(Debug)]
pub struct Sources {
    pub entry: Location,
    pub adapters: Vec<Location>,
    pub strict_sizes: bool,
}

pub fn load(
    sources: &Sources,
    _: &serde_json::Value,
) -> Result<strata_sail::ir::Program, Vec<Diagnostic>> {
    let Sources { entry, adapters, strict_sizes } = sources;
    Err(vec![Diagnostic::unplaced(format!(
        "there is no Sail front end for {entry:?} {adapters:?} {strict_sizes}"
    ))])
}
