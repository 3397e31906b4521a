//! Languages above TRIL: [`l1`], [`rubevm`] and [`rwb`].
//!
//! Each has a folder of its own, reads its text with the tokens of `lexer`, and writes TRIL with
//! the `Writer` of `lowering`. As a [`Language`], it is then all that a session needs.
//!
//! Internal to strata: use the `strata` crate instead.

pub mod l1;
mod language;
mod lexer;
mod lowering;
mod native;
pub mod rubevm;
pub mod rwb;

pub use language::{Course, Language, Options};
pub use lowering::{Home, Layer, Lowered, Mark, Role, Variable};

use std::path::Path;
use std::sync::Arc;
use strata_base::{Diagnostic, Source};

/// The language of a file.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ending {
    L1,
    RubeVm,
    Rwb,
}

impl Ending {
    pub fn of(file: &Path) -> Option<Self> {
        let ending = file.extension()?;
        [Self::L1, Self::RubeVm, Self::Rwb]
            .into_iter()
            .find(|own| ending.eq_ignore_ascii_case(own.text()))
    }

    pub fn text(self) -> &'static str {
        match self {
            Self::L1 => "l1",
            Self::RubeVm => "rubevm",
            Self::Rwb => "rwb",
        }
    }

    /// Reads a program and lowers it. `function` is for a language that has several.
    pub fn open(
        self,
        source: &Source,
        function: Option<&str>,
        options: &Options,
    ) -> Result<Arc<dyn Language>, Diagnostic> {
        options.require_only(self.text())?;
        Ok(match self {
            Self::L1 => Arc::new(l1::L1::open(source, options)?),
            Self::RubeVm => Arc::new(rubevm::RubeVm::open(source, function, options)?),
            Self::Rwb => Arc::new(rwb::Rwb::open(source, options)?),
        })
    }
}
