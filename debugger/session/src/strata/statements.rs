//! A stratum for any source map whose statements each begin at one instruction.

use super::{MachineCode, Stratum};
use crate::look::Look;
use crate::travel::{Calls, Moved, Travel};
use std::sync::Arc;
use strata_protocol::{Direction, StratumName};
use strata_subject::SourceMap;

pub(super) struct Statements(pub Arc<dyn SourceMap>);

impl Statements {
    pub fn is_at_start(&self, look: &mut Look) -> bool {
        self.0.statement_at(look.pc()).is_some_and(|statement| statement.begins)
    }
}

impl Stratum for Statements {
    fn name(&self) -> StratumName {
        self.0.stratum()
    }

    fn exists(&self, look: &mut Look) -> bool {
        self.0.statement_at(look.shown_pc()).is_some()
    }

    /// To the next or the previous moment at which a statement starts, or out of the source.
    fn step(&mut self, calls: Calls, direction: Direction, travel: &mut Travel) -> Moved {
        loop {
            MachineCode.step(calls, direction, travel)?;
            if self.0.statement_at(travel.look().pc()).is_none_or(|statement| statement.begins) {
                return Ok(());
            }
        }
    }
}
