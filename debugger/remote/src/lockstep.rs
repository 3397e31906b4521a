//! Running model and target together until they differ.

use crate::stride::Strider;
use crate::{End, Ending, Fetching, Follower, Plan, Policy, RemoteError, Stepped, Summary};
use strata_base::Control;

impl Follower {
    /// From the present tick. After a divergence the model is before the instruction.
    pub fn lockstep(&mut self, plan: &Plan, control: &Control) -> Summary {
        let (start, mut summary) = (self.tick(), Summary::new());
        self.prepare_to_run();
        let ending = self
            .allow_interrupts(true)
            .and_then(|()| self.run_together(plan, &mut summary, control));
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

    fn run_together(
        &mut self,
        plan: &Plan,
        summary: &mut Summary,
        control: &Control,
    ) -> Result<Ending, RemoteError> {
        let limit = plan.steps.map_or(u64::MAX, |steps| self.tick().saturating_add(steps));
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
            control.report("in lockstep", tick, plan.steps.map(|_| limit));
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
        Ok(Ending::StepsDone)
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
