//! Running model and target together until they differ.

use crate::stride::Strider;
use crate::{Adoption, Difference, Divergence, End, Follower, Policy, RemoteError, Stepped};
use std::collections::BTreeMap;
use strata_base::Control;

/// How many adoptions of each kind are listed. All are counted.
const LISTED_ADOPTIONS: usize = 1000;

#[derive(Clone, Debug, Default)]
pub struct Plan {
    pub steps: Option<u64>,
    pub stride: bool,
    pub adopts_unknown: bool,
    /// The system-call instructions of a process. A target that strays during a stride stops at one.
    pub fences: Vec<u64>,
}

#[derive(Debug)]
pub enum Ending {
    StepsDone,
    Cancelled,
    Program(End),
    /// The recording is over.
    Exhausted,
    Diverged(Divergence),
    /// The sides differ at the end of a stride, which could not be narrowed down.
    Interval {
        from: u64,
        to: u64,
        differences: Vec<Difference>,
        reason: String,
    },
    /// What agreed before the failure still did.
    Failed(RemoteError),
}

#[derive(Debug)]
pub struct Summary {
    pub agreed: u64,
    pub ending: Ending,
    /// How often each kind was adopted, and the tick and pc of the first ones.
    pub adopted: BTreeMap<Adoption, (u64, Vec<(u64, u64)>)>,
}

impl Summary {
    pub(crate) fn new() -> Self {
        Self { agreed: 0, ending: Ending::StepsDone, adopted: BTreeMap::new() }
    }

    /// Gives the ending, if the step is one.
    pub(crate) fn note(&mut self, stepped: Stepped, tick: u64, pc: u64) -> Option<Ending> {
        match stepped {
            Stepped::Agreed(Some(adoption)) => {
                let (count, places) = self.adopted.entry(adoption).or_default();
                *count += 1;
                places.extend((places.len() < LISTED_ADOPTIONS).then_some((tick, pc)));
                None
            }
            Stepped::Agreed(None) | Stepped::Signalled(_) => None,
            Stepped::Diverged(divergence) => Some(Ending::Diverged(divergence)),
            Stepped::Ended(end) => Some(Ending::Program(end)),
            Stepped::Exhausted => Some(Ending::Exhausted),
        }
    }
}

impl Follower {
    /// From the present tick. After a divergence the model is before the instruction.
    pub fn lockstep(&mut self, plan: &Plan, control: &Control) -> Summary {
        let (start, mut summary) = (self.tick(), Summary::new());
        self.set_running(true);
        let ending = self
            .allow_interrupts(true)
            .and_then(|()| self.run_together(plan, &mut summary, control));
        self.set_running(false);
        // A target that has gone needs no tidying, and its failure is already the ending.
        self.allow_interrupts(false).ok();
        summary.ending = ending.unwrap_or_else(Ending::Failed);
        summary.agreed = (self.tick() - start).min(plan.steps.unwrap_or(u64::MAX));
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
        let mut strider = plan.stride.then(|| Strider::new(self, &plan.fences));
        while self.tick() < limit {
            if control.check().is_err() {
                return Ok(Ending::Cancelled);
            }
            let (tick, pc) = (self.tick(), self.machine.pc());
            control.report("in lockstep", tick, plan.steps.map(|_| limit));
            let stepped = self.follow(u64::MAX, policy, control)?;
            let has_adopted = matches!(stepped, Stepped::Agreed(Some(_)));
            if let Some(ending) = summary.note(stepped, tick, pc) {
                return Ok(ending);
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
}
