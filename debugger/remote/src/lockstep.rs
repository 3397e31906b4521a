//! Running model and target together until they differ.

use crate::stride::Strider;
use crate::trace::Edit;
use crate::{End, Ending, Fetching, Follower, Plan, Policy, RemoteError, Stepped, Summary};
use strata_base::Control;

/// How many instructions a hart runs before the next. A change of harts costs about a hundred steps.
const TURN: u64 = 1000;
const TURN_IN_STRIDES: u64 = 1 << 20;

impl Follower {
    /// From the present tick. After a divergence the model is before the instruction.
    pub fn lockstep(&mut self, plan: &Plan, control: &Control) -> Summary {
        let (start, mut summary) = (self.tick(), Summary::new());
        self.prepare_to_run();
        let ending = self
            .allow_interrupts(true)
            .and_then(|()| self.run_in_turns(plan, &mut summary, control));
        self.takes_turns = false;
        self.set_fetching(Fetching::Exact);
        // A target that has gone needs no tidying, and its failure is already the ending.
        self.allow_interrupts(false).ok();
        summary.ending = ending.unwrap_or_else(Ending::Failed);
        summary.agreed = self.tick() - start;
        summary
    }

    fn allow_interrupts(&self, allowed: bool) -> Result<(), RemoteError> {
        let Some(target) = &mut self.handle.lock().target else { return Ok(()) };
        target.free_running().map_or(Ok(()), |runner| runner.set_points(&[]))?;
        Ok(target.step_with_interrupts(allowed)?)
    }

    /// A machine's harts take turns, in one history. The others stand still meanwhile.
    fn run_in_turns(
        &mut self,
        plan: &Plan,
        summary: &mut Summary,
        control: &Control,
    ) -> Result<Ending, RemoteError> {
        let limit = plan.steps.map_or(u64::MAX, |steps| self.tick().saturating_add(steps));
        let is_machine = self.is_live() && !self.board.is_process && plan.return_address.is_none();
        let (count, mut position) =
            if is_machine { self.handle.lock().target()?.harts()? } else { (1, 0) };
        if count == 1 {
            return self.run_together(plan, limit, summary, control);
        }
        let (turn, mut sleepers) = (if plan.stride { TURN_IN_STRIDES } else { TURN }, 0);
        loop {
            let (start, is_last_hope) = (self.tick(), sleepers >= count);
            // The target's clock runs only while a hart does, so when all of them wait, one does so there.
            self.takes_turns = !is_last_hope;
            let end = limit.min(start.max(self.last_tick()).saturating_add(turn));
            let ending = self.run_together(plan, end, summary, control)?;
            summary.hart = Some(position);
            sleepers = if self.tick() > start { 0 } else { sleepers + 1 };
            match ending {
                Ending::StepsDone if self.tick() < limit => {}
                Ending::Asleep if sleepers < 2 * count => {}
                ending => return Ok(ending),
            }
            position = (position + 1) % count;
            self.edit(Edit::Hart(position as u32, Vec::new()))?;
        }
    }

    fn run_together(
        &mut self,
        plan: &Plan,
        limit: u64,
        summary: &mut Summary,
        control: &Control,
    ) -> Result<Ending, RemoteError> {
        let policy = Policy { checks: true, adopts_unknown: plan.adopts_unknown };
        let mut strider = Strider::for_plan(self, plan);
        let (mut tohost, mut epochs) = ([0; 8], 0);
        while self.tick() < limit {
            if control.check().is_err() {
                let mismatch = strider.as_mut().and_then(|it| it.unresolved("it was interrupted"));
                return Ok(mismatch.unwrap_or(Ending::Cancelled));
            }
            let begun = self.handle.lock().trace.epochs.len();
            if plan.is_recorded && std::mem::replace(&mut epochs, begun) != begun {
                self.fetch_for_recording();
            }
            let (tick, pc) = (self.tick(), self.machine.pc());
            if plan.return_address == Some(pc) {
                return Ok(Ending::Returned);
            }
            control.report(
                "in lockstep",
                tick,
                plan.steps.filter(|_| !self.takes_turns).map(|_| limit),
            );
            let stepped = self.follow(limit, policy, control)?;
            let has_adopted = matches!(stepped, Stepped::Agreed(Some(_)));
            if let Some(ending) = summary.note(stepped, tick) {
                return Ok(ending);
            } else if let Some(status) = self.reported_status(&mut tohost) {
                return Ok(Ending::Program(End::Reported(status)));
            }
            // Each stride follows a single step, which leaves its breakpoint and lets interrupts in.
            if let Some(strider) = &mut strider
                && self.is_live()
                && self.tick() == self.last_tick()
                && let Some(ending) = strider.stride(self, limit, has_adopted, control)?
            {
                return Ok(ending);
            }
        }
        let mismatch = strider.as_mut().and_then(|it| it.unresolved("its hart's turn ended"));
        Ok(mismatch.filter(|_| self.takes_turns).unwrap_or(Ending::StepsDone))
    }

    /// The status, if the last instruction completed HTIF's request to exit. The target may have no
    /// such device, and would then spin for ever.
    fn reported_status(&self, tohost: &mut [u8; 8]) -> Option<u64> {
        let &(address, size, value) = self.last_effects.device_stores.last()?;
        let start = usize::try_from(address.checked_sub(self.board.tohost?)?).ok()?;
        let end = start.checked_add(size as usize)?;
        tohost.get_mut(start..end)?.copy_from_slice(&value.to_le_bytes()[..size as usize]);
        let request = u64::from_le_bytes(*tohost);
        (end == tohost.len() && request >> 48 == 0 && request & 1 == 1).then_some(request >> 1)
    }
}
