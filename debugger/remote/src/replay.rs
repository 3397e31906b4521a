//! Replaying a recording against a live target.
//!
//! The target is given the recording's state, and from then on the recording's input: wherever the
//! run depended on the outside, the recorded result overwrites the target's own. In between, the
//! target is in lockstep with the model, and the model's registers must be the recording's.

use crate::divergence::Mismatch;
use crate::predict::Forbidden;
use crate::register::Register;
use crate::{Adoption, Edit, Ending, Follower, Plan, Policy, RemoteError, Stepped, Summary};
use strata_base::Control;
use strata_concrete::ConcreteMachine;
use strata_machine::Machine;

/// A run that can be stepped through from its start.
pub trait Recorded {
    fn machine(&self) -> &ConcreteMachine;

    /// Makes one step. `None` at the end; else whether it was an interrupt instead of an instruction.
    fn step(&mut self, control: &Control) -> Result<Option<bool>, RemoteError>;
}

impl Recorded for Follower {
    fn machine(&self) -> &ConcreteMachine {
        &self.machine
    }

    fn step(&mut self, control: &Control) -> Result<Option<bool>, RemoteError> {
        Ok(match Follower::step(self, Policy::default(), control)? {
            Stepped::Agreed(adoption) => Some(adoption == Some(Adoption::Interrupt)),
            _ => None,
        })
    }
}

impl Follower {
    /// The target must be running the same program, and is changed.
    pub fn replay_against(
        &mut self,
        recorded: &mut dyn Recorded,
        plan: &Plan,
        control: &Control,
    ) -> Summary {
        let mut summary = Summary::new();
        self.set_running(true);
        summary.ending =
            self.replay_steps(recorded, plan, &mut summary, control).unwrap_or_else(Ending::Failed);
        self.set_running(false);
        summary
    }

    fn replay_steps(
        &mut self,
        recorded: &mut dyn Recorded,
        plan: &Plan,
        summary: &mut Summary,
        control: &Control,
    ) -> Result<Ending, RemoteError> {
        let policy = Policy { checks: true, adopts_unknown: plan.adopts_unknown };
        self.impose(recorded.machine())?;
        while plan.steps.is_none_or(|steps| summary.agreed < steps) {
            if control.check().is_err() {
                return Ok(Ending::Cancelled);
            }
            control.report("replaying", summary.agreed, plan.steps);
            let (tick, pc, before) = (summary.agreed, self.machine.pc(), self.machine.snapshot());
            let Some(is_interrupt) = recorded.step(control)? else { return Ok(Ending::Exhausted) };
            let stepped = if is_interrupt {
                Stepped::Agreed(Some(Adoption::Interrupt))
            } else {
                self.step(policy, control)?
            };
            if matches!(stepped, Stepped::Agreed(Some(_))) {
                self.impose(recorded.machine())?;
            }
            let mismatches = self.departures(recorded.machine());
            let stepped = match stepped {
                Stepped::Agreed(_) if !mismatches.is_empty() => {
                    self.machine.restore(&before);
                    Stepped::Diverged(self.divergence(
                        self.last_effects.word,
                        Forbidden::Nothing,
                        &mismatches,
                    ))
                }
                other => other,
            };
            match summary.note(stepped, tick, pc) {
                Some(Ending::Diverged(divergence)) => {
                    return Ok(Ending::Diverged(crate::Divergence { tick, ..divergence }));
                }
                Some(ending) => return Ok(ending),
                None => summary.agreed += 1,
            }
        }
        Ok(Ending::StepsDone)
    }

    /// The general registers in which the target is not as the recording is.
    fn departures(&self, recorded: &ConcreteMachine) -> Vec<Mismatch> {
        let departure = |register: Register| {
            let (model, target) = (
                register.get(recorded.model(), recorded.hart())?,
                register.get(&self.model, self.machine.hart())?,
            );
            (model != target).then_some(Mismatch::Register { register, model, target })
        };
        Register::general().filter_map(departure).collect()
    }

    /// Gives the target the recording's registers, and all of its memory that the recording holds.
    fn impose(&mut self, recorded: &ConcreteMachine) -> Result<(), RemoteError> {
        for (address, length) in recorded.memory().image().extents() {
            let (mut bytes, mut present) = (vec![0; length], vec![0; length]);
            recorded.memory().peek(address, &mut bytes)?;
            self.machine.memory().peek(address, &mut present)?;
            if present != bytes {
                self.edit(Edit::Memory(address, bytes))?;
            }
        }
        let registers = self.handle.lock().connection()?.state_registers();
        for register in registers {
            let (wanted, present) = (
                register.get(recorded.model(), recorded.hart()),
                register.get(&self.model, self.machine.hart()),
            );
            if let Some(value) = wanted.filter(|_| wanted != present) {
                self.edit(Edit::Register(register, value))?;
            }
        }
        Ok(())
    }
}
