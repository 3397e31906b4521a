//! One function of a RubeVM program as something to run.

use super::parser::read;
use super::syntax::Program;
use super::to_tril::to_tril;
use crate::language::{Language, Options};
use crate::lowering::Lowered;
use strata_base::{Diagnostic, Source};
use strata_program::Type;

/// The width of an integer unless the user gives another.
pub const USUAL_BITS: u32 = 3;

pub struct RubeVm {
    pub program: Program,
    pub function: String,
    lowered: Lowered,
}

impl RubeVm {
    pub fn open(
        source: &Source,
        function: Option<&str>,
        options: &Options,
    ) -> Result<Self, Diagnostic> {
        let (program, function) =
            (read(source, options.bits.unwrap_or(USUAL_BITS))?, function.unwrap_or("main"));
        let lowered = to_tril(&program, program.function(function)?)?;
        Ok(Self { program, function: function.to_owned(), lowered })
    }
}

impl Language for RubeVm {
    fn lowered(&self) -> &Lowered {
        &self.lowered
    }

    fn result_type(&self) -> Option<Type> {
        Some(Type::unsigned(64))
    }
}
