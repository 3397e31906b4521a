//! Finds in history the value that a variable had before it was optimised out.

use crate::look::Look;
use crate::scope::{FrameScope, Unwound};
use strata_base::Control;
use strata_history::{Execution, Found, StopFilter, last_hit};
use strata_machine::{Breakpoint, Stop, Tick, Triggers};
use strata_program::{Frame, Lifetime};
use strata_property::{Place, Value};
use strata_protocol::{Error, Mode};
use strata_subject::CodeMap;

/// The most instructions in which a variable is looked for. Each gets a breakpoint.
const MOST_INSTRUCTIONS: usize = 4096;
/// The shortest instruction, in bytes.
const INSTRUCTION_BYTES: usize = 2;

/// Stops wherever the variable has a place in the same call, and where its scope begins.
struct Sighting<'a> {
    code: &'a CodeMap,
    frame: &'a Frame,
    name: &'a str,
    scope_start: u64,
    triggers: Triggers,
}

impl StopFilter for Sighting<'_> {
    /// Nothing at the start of the scope, before which the variable was another one.
    type Hit = Option<Value>;

    fn triggers(&self) -> &Triggers {
        &self.triggers
    }

    fn judge(&mut self, execution: &mut dyn Execution, _: &Stop) -> Option<(Tick, Self::Hit)> {
        let (tick, pc) = (execution.tick(), execution.pc());
        let target = &mut Unwound::new(self.code, execution);
        let then = target.frames(1).pop().filter(|then| then.cfa == self.frame.cfa)?;
        let variable = self.frame.variable_as_in(self.name, &then, target)?;
        let scope = &mut FrameScope::new(self.code, execution);
        let value =
            Value::of_variable(&variable, scope).ok().filter(|it| it.place != Place::OptimisedOut);
        (value.is_some() || pc == self.scope_start)
            .then(|| (tick, value.map(|value| value.kept(scope))))
    }
}

impl Look<'_> {
    /// The last value of a local of the selected frame and its tick, if it had one within `reach`
    /// ticks. It replays that stretch, and comes back.
    pub(super) fn recover(
        &mut self,
        name: &str,
        reach: u64,
        control: &Control,
    ) -> Result<Option<(Value, u64)>, Error> {
        // Only a simulated run can be replayed with no effect on anything else.
        if self.modes.current() != Mode::Concrete || self.modes.witness.is_some() {
            return Ok(None);
        }
        let Some(frame) = self.scope().frame().filter(|frame| frame.cfa.is_some()) else {
            return Ok(None);
        };
        let Some(Lifetime { scope_start, code }) = frame.lifetime(name) else { return Ok(None) };
        let addresses = code.into_iter().flat_map(|range| range.step_by(INSTRUCTION_BYTES));
        let mut addresses: Vec<u64> = addresses.take(MOST_INSTRUCTIONS + 1).collect();
        if addresses.is_empty() || addresses.len() > MOST_INSTRUCTIONS || frame.pc == scope_start {
            return Ok(None);
        }
        addresses.push(scope_start);
        let breakpoints = addresses.into_iter().map(Breakpoint::at).collect();
        let triggers = Triggers { breakpoints, ..Triggers::default() };
        let sighting =
            &mut Sighting { code: self.code, frame: &frame, name, scope_start, triggers };
        let execution = self.modes.active();
        let now = execution.tick();
        let found = last_hit(execution, Tick(now.0.saturating_sub(reach)), sighting, control);
        let then = execution.tick();
        execution.seek(now, &Control::default())?;
        Ok(if let Found::Hit(Some(value)) = found? { Some((value, then.0)) } else { None })
    }
}
