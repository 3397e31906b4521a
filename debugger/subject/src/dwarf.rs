//! The source map that a program and its libraries carry.

use crate::{SourceLine, SourceMap, Statement};
use std::sync::Arc;
use strata_program::{Frame, Program, Target, Variable};
use strata_protocol::view::Language;
use strata_protocol::{Error, StratumName};

/// The program, then the libraries that it has loaded.
pub(super) struct Dwarf(pub Vec<Arc<Program>>);

impl SourceMap for Dwarf {
    fn stratum(&self) -> StratumName {
        StratumName::Source
    }

    fn language(&self) -> Language {
        Language::C
    }

    fn statement_at(&self, pc: u64) -> Option<Statement> {
        let row = self.0.iter().find(|image| image.contains(pc))?.line_at(pc)?;
        let begins = row.is_statement && row.addresses.start == pc;
        Some(Statement { place: SourceLine { file: row.line.file, line: row.line.line }, begins })
    }

    fn addresses_of_name(&self, name: &str) -> Vec<u64> {
        self.0.iter().flat_map(|image| image.function_breakpoints(name)).collect()
    }

    fn addresses_of_line(&self, file: &str, line: u32) -> Result<Vec<u64>, Error> {
        let in_library =
            || self.0[1..].iter().find_map(|image| image.line_breakpoints(file, line).ok());
        let found =
            self.0[0].line_breakpoints(file, line).or_else(|error| in_library().ok_or(error));
        Ok(found.map_err(Error::part)?.1)
    }

    fn variables(&self, frame: &Frame, target: &mut dyn Target) -> Vec<Variable> {
        frame.variables(target)
    }

    fn variable(&self, frame: &Frame, name: &str, target: &mut dyn Target) -> Option<Variable> {
        frame.variable(name, target)
    }
}
