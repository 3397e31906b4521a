//! `why`: the check behind a trap, or the compiler's reasons for an instruction.

use super::Session;
use strata_base::Control;
use strata_isa::TrapReport;
use strata_machine::Stop;
use strata_protocol::{Error, Report};

impl Session {
    /// Tries, in order: a trap of the next instruction, TRIL's compiler, and the latest trap.
    pub(super) fn why(&mut self, control: &Control) -> Result<Report, Error> {
        if !self.look().has_returned()
            && let Some(trap) = self.explain_next_trap()?
        {
            return Ok(trap_report("the next instruction traps", &trap));
        }

        let pc = self.look().focus().0;
        if let Some(reasons) = self.code.source_maps().find_map(|map| map.why(pc)) {
            return Ok(Report {
                title: format!("{}: {}", self.code.address(pc), reasons.title),
                ..reasons
            });
        }
        let nothing = || {
            Error::refused(
                "there is nothing to explain: no trap has happened, and this is not compiled TRIL; `origin EXPR` explains a value",
            )
        };
        let now = self.modes.active().tick();
        let tick = self
            .modes
            .concrete
            .latest_trap()
            .filter(|_| self.modes.need_concrete("traps").is_ok())
            .ok_or_else(nothing)?;
        let trap = match self.modes.active().seek(tick, control)? {
            Stop::Limit => self.explain_next_trap(),
            _ => Ok(None),
        };
        // Not to be interrupted: the user did not ask to move.
        self.modes.active().seek(now, &Control::default())?;
        Ok(trap_report(
            &format!("the instruction at tick {tick} trapped"),
            &trap?.ok_or_else(nothing)?,
        ))
    }

    fn explain_next_trap(&mut self) -> Result<Option<TrapReport>, Error> {
        let (model, mut report) = (&self.code.model, Ok(None));
        self.modes.active().rehearse(&mut |hart, host| report = model.explain_trap(hart, host))?;
        // The machine's own halt says why an instruction cannot even be tried.
        Ok(report.unwrap_or_default())
    }
}

fn trap_report(title: &str, trap: &TrapReport) -> Report {
    Report::titled(title).lines(trap.to_string().lines())
}
