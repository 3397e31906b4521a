//! Runs that are no part of history: a function that an expression calls, and a query's second machine.

use super::{Checkpoints, Tap, Timeline};
use crate::CallPlan;
use strata_base::Control;
use strata_concrete::{ConcreteMachine, Snapshot};
use strata_isa::Hart;
use strata_machine::{Journal, Machine, Moment, Stop, Tick, Triggers};
use strata_protocol::Error;

/// What the calls of one command have set aside.
pub(super) struct BeforeCalls {
    state: Snapshot,
    journal: Journal,
    /// Where the last call ended, and so the next one begins.
    moment: Moment,
}

impl Timeline {
    /// Cancelling `control` ends the calls that expressions make from now on.
    pub fn heed(&mut self, control: &Control) {
        self.call_control = control.clone();
    }

    /// Gives the hart as the function returns. Registers and time are then as before the call, and
    /// memory is once [`Self::undo_calls`] has been called.
    pub(super) fn call_aside(&mut self, plan: &CallPlan) -> Result<Hart, Error> {
        let machine = &mut self.machine;
        let (now, shown, caller) = (machine.moment(), machine.current_hart(), machine.scheduled());
        let before = self.before_calls.get_or_insert_with(|| {
            let (state, journal) = (machine.snapshot(), machine.journal().clone());
            machine.journal_mut().branch_off(now.tick, self.branch_access);
            BeforeCalls { state, journal, moment: now }
        });
        machine.set_moment(before.moment);
        machine.look_at(caller);
        let saved = machine.hart().clone();
        let outcome = run(machine, plan, &self.call_control);
        before.moment = machine.moment();
        machine.look_at(caller);
        *machine.hart_mut() = saved;
        machine.look_at(shown);
        machine.set_moment(now);
        self.tap.forget();
        outcome.inspect_err(|_| self.undo_calls())
    }

    pub(super) fn undo_calls(&mut self) {
        if let Some(BeforeCalls { state, journal, .. }) = self.before_calls.take() {
            let shown = self.machine.current_hart();
            *self.machine.journal_mut() = journal;
            self.machine.restore(&state);
            self.machine.look_at(shown);
        }
    }

    /// Another machine, for another thread, at the last checkpoint up to `tick`. It can only run
    /// forwards, up to the end of what has been run.
    pub fn scout(&mut self, tick: Tick) -> Self {
        self.undo_calls();
        let (branch, tick) = self.checkpoint_for(tick);
        let start =
            self.checkpoints.latest(branch, tick..tick.next()).expect("it has just been found");
        let mut machine = ConcreteMachine::of(
            self.machine.model().clone(),
            start.machine().clone(),
            start.platform().snapshot(),
            self.machine.journal().clone(),
            self.machine.engine(),
        );
        machine.restore(start);
        // With checkpoints further apart than any run is long, it keeps none.
        let checkpoints = Checkpoints::new(machine.snapshot(), 1 << 62);
        let branches = vec![super::Branch { fork: None, ..self.branch().clone() }];
        Self { branches, checkpoints, ..Self::new(machine, Tap::default(), self.budget) }
    }
}

fn run(machine: &mut ConcreteMachine, plan: &CallPlan, control: &Control) -> Result<Hart, Error> {
    plan.memory.iter().try_for_each(|(address, bytes)| machine.write_bytes(*address, bytes))?;
    plan.registers.iter().for_each(|&(slot, value)| machine.hart_mut().set(slot, value));
    let triggers = Triggers { breakpoints: vec![plan.returned], ..Triggers::default() };
    match machine.run_to(Tick::MAX, &triggers, control) {
        Stop::Breakpoint { .. } => Ok(machine.hart().clone()),
        Stop::Halted(halt) => Err(Error::refused(format!("the call did not return: {halt}"))),
        _ => Err(Error::refused("the call was interrupted")),
    }
}
