//! The stratum of machine code, where a step is one instruction.

use super::Stratum;
use crate::look::Look;
use crate::travel::{Calls, Moved, Travel};
use strata_protocol::{Direction, Error, StratumName};

pub(super) struct MachineCode;

impl Stratum for MachineCode {
    fn name(&self) -> StratumName {
        StratumName::Machine
    }

    fn exists(&self, _: &mut Look) -> bool {
        true
    }

    fn step(&mut self, calls: Calls, direction: Direction, travel: &mut Travel) -> Moved {
        self.steps(1, calls, direction, travel)
    }

    fn steps(
        &mut self,
        count: u64,
        calls: Calls,
        direction: Direction,
        travel: &mut Travel,
    ) -> Moved {
        match calls {
            Calls::Enter => travel.step_instructions(direction, count),
            Calls::Pass => travel.repeat(count, |travel| travel.step_over(direction)),
        }
    }

    fn next_text(&mut self, look: &mut Look) -> Result<String, Error> {
        Ok(look.next_instruction_text())
    }
}
