//! Running model and target together until they differ.

use crate::stride::Strider;
use crate::{
    Adoption, Divergence, End, Fetching, Follower, Interval, Policy, RemoteError, Stepped,
};
use std::collections::BTreeMap;
use strata_base::Control;

/// How many adoptions of each kind are listed. All are counted.
const LISTED_ADOPTIONS: usize = 1000;

#[derive(Clone, Debug, Default)]
pub struct Plan {
    pub steps: Option<u64>,
    pub stride: bool,
    pub adopts_unknown: bool,
    /// Whether the trace is going to be saved.
    pub is_recorded: bool,
    /// The addresses of a process's system-call instructions.
    pub system_calls: Vec<u64>,
    /// Where a function that was called on the target returns to.
    pub return_address: Option<u64>,
}

#[derive(Debug)]
pub enum Ending {
    StepsDone,
    Cancelled,
    Program(End),
    Returned,
    /// The hart waits for an interrupt, and none has come.
    Asleep,
    /// The recording is over.
    Exhausted,
    Diverged(Divergence),
    Interval(Interval),
    /// What agreed before the failure still did.
    Failed(RemoteError),
}

#[derive(Debug)]
pub struct Summary {
    pub agreed: u64,
    pub ending: Ending,
    /// How often each kind was adopted, and the ticks of the first ones.
    pub adopted: BTreeMap<Adoption, (u64, Vec<u64>)>,
}

impl Summary {
    pub(crate) fn new() -> Self {
        Self { agreed: 0, ending: Ending::StepsDone, adopted: BTreeMap::new() }
    }

    /// Gives the ending, if the step is one.
    pub(crate) fn note(&mut self, stepped: Stepped, tick: u64) -> Option<Ending> {
        match stepped {
            Stepped::Agreed(Some(adoption)) => {
                let (count, places) = self.adopted.entry(adoption).or_default();
                *count += 1;
                places.extend((places.len() < LISTED_ADOPTIONS).then_some(tick));
                None
            }
            Stepped::Agreed(None) | Stepped::Signalled(_) => None,
            Stepped::Diverged(divergence) => Some(Ending::Diverged(divergence)),
            Stepped::Strayed(interval) => Some(Ending::Interval(interval)),
            Stepped::Ended(end) => Some(Ending::Program(end)),
            Stepped::Asleep => Some(Ending::Asleep),
            Stepped::Exhausted => Some(Ending::Exhausted),
        }
    }
}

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
        let Some(connection) = &mut self.handle.lock().connection else { return Ok(()) };
        connection.client.set_points(&[])?;
        Ok(connection.client.step_with_interrupts(allowed)?)
    }

    fn run_together(
        &mut self,
        plan: &Plan,
        summary: &mut Summary,
        control: &Control,
    ) -> Result<Ending, RemoteError> {
        let limit = plan.steps.map_or(u64::MAX, |steps| self.tick().saturating_add(steps));
        let policy = Policy { checks: true, adopts_unknown: plan.adopts_unknown };
        let mut strider = plan.stride.then(|| Strider::new(self, plan));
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
