//! `why`: the check behind a trap, or the compiler's reasons for an instruction.

use super::Session;
use super::board::walk_lines;
use strata_base::Control;
use strata_isa::TrapReport;
use strata_machine::{Stop, Tick};
use strata_protocol::{Error, Report};

impl Session {
    /// Tries, in order: the trap of the selected frame, one of the next instruction, TRIL's compiler,
    /// and the latest trap.
    pub(super) fn why(&mut self, control: &Control) -> Result<Report, Error> {
        if let Some(tick) = self.trap_of_frame()
            && let Some(report) = self.explain_trap_at(tick, control)?
        {
            return Ok(report);
        }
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
        let tick = self
            .modes
            .concrete
            .latest_trap()
            .filter(|_| self.modes.need_concrete("traps").is_ok())
            .ok_or_else(nothing)?;
        self.explain_trap_at(tick, control)?.ok_or_else(nothing)
    }

    /// The tick of the nearest trap at or below the selected frame.
    fn trap_of_frame(&mut self) -> Option<Tick> {
        let level = Some(self.cursor.frame).filter(|&level| level > 0)?;
        let passed = self.look().frames(level + 1).iter().filter(|it| it.is_interruption()).count();
        Some(self.code.seen_traps.traps.get(passed.checked_sub(1)?)?.tick)
    }

    fn explain_trap_at(&mut self, tick: Tick, control: &Control) -> Result<Option<Report>, Error> {
        let (now, shown) = (self.modes.active().tick(), self.modes.active().viewpoint().hart);
        let trap = match self.modes.active().seek(tick, control)? {
            Stop::Limit => self.explain_next_trap(),
            _ => Ok(None),
        };
        // Not to be interrupted: the user did not ask to move.
        self.modes.active().seek(now, &Control::default())?;
        self.modes.active().show(shown);
        Ok(trap?.map(|trap| trap_report(&format!("the instruction at tick {tick} trapped"), &trap)))
    }

    fn explain_next_trap(&mut self) -> Result<Option<TrapReport>, Error> {
        let (model, mut report) = (&self.code.model, Ok(None));
        self.modes.active().rehearse(&mut |hart, host| report = model.explain_trap(hart, host))?;
        // The machine's own halt says why an instruction cannot even be tried.
        Ok(report.unwrap_or_default())
    }
}

fn trap_report(title: &str, trap: &TrapReport) -> Report {
    Report::titled(title).lines(trap.to_string().lines()).lines(walk_lines(&trap.walk))
}
