//! The user's changes, the branches that they start, and moving between those.

use super::{Branch, BranchId, Timeline};
use crate::{Change, Execution};
use strata_base::Control;
use strata_concrete::ConcreteMachine;
use strata_machine::{Machine, MachineError, Stop, Tick};
use strata_protocol::Error;

impl Timeline {
    /// Takes on the branches of a recording. The machine must be as the recording's run began.
    pub fn adopt(&mut self, branches: Vec<Branch>) -> Result<(), Error> {
        let (start, launched) = (self.start(), self.machine.snapshot());
        self.branches = branches;
        // Each branch that begins at the start needs a first checkpoint of its own.
        for id in (0..self.branches.len() as u32).rev().map(BranchId) {
            if self.branches[id.index()].fork.is_none_or(|(_, tick)| tick == start) {
                self.present = id;
                self.machine.restore(&launched);
                self.make_changes_due()?;
                self.checkpoints.forget_from(id, start);
                self.keep_checkpoint();
            }
        }
        let position = self.machine.journal().position();
        *self.machine.journal_mut() = self.branch().journal.clone();
        self.machine.journal_mut().seek(position);
        Ok(())
    }

    /// Every branch, for a recording.
    pub fn branches(&mut self) -> &[Branch] {
        self.branches[self.present.index()].journal = self.machine.journal().clone();
        &self.branches
    }

    pub fn present_branch(&self) -> BranchId {
        self.present
    }

    /// The present branch and its ancestors, each with the ticks of this history that it owns.
    pub(super) fn lineage(&self) -> impl Iterator<Item = (BranchId, std::ops::Range<Tick>)> {
        let mut next = Some((self.present, Tick::MAX));
        std::iter::from_fn(move || {
            let (id, until) = next?;
            let fork = self.branches[id.index()].fork;
            next = fork.map(|(parent, tick)| (parent, tick.min(until)));
            Some((id, fork.map_or(Tick(0), |(_, tick)| tick)..until))
        })
    }

    pub(super) fn make_changes_due(&mut self) -> Result<(), Error> {
        let due = self.branches[self.present.index()].changes.get(&self.machine.tick());
        due.into_iter().flatten().try_for_each(|&(hart, change)| {
            self.machine.look_at(hart).ok_or_else(|| Error::not_found("thread", hart.0 + 1, []))?;
            let applied = apply(&mut self.machine, change);
            self.machine.look_at(self.machine.scheduled());
            applied
        })
    }

    /// Leaves the present branch as it is, and carries on in a new one from this tick.
    fn fork(&mut self) {
        let shared_log = self.machine.journal().position();
        let child = Branch { shared_log, ..self.branch().child(self.present, self.machine.tick()) };
        self.branches[self.present.index()].journal = self.machine.journal().clone();
        let now = self.machine.tick();
        self.machine.journal_mut().branch_off(now, self.branch_access);
        self.present = BranchId(self.branches.len() as u32);
        self.branches.push(child);
    }

    /// Goes to a tick of any branch.
    pub fn switch(&mut self, id: BranchId, tick: Tick, control: &Control) -> Result<Stop, Error> {
        self.undo_calls();
        if id != self.present {
            self.take_up(id);
            self.restore(self.checkpoint_for(tick));
        }
        self.seek(tick, control)
    }

    /// The machine must then be restored to a state of that branch.
    pub(super) fn take_up(&mut self, id: BranchId) {
        self.branches[self.present.index()].journal = self.machine.journal().clone();
        self.present = id;
        if let Some((parent, tick)) = self.branch().fork {
            let (earlier, rest) = self.branches.split_at_mut(id.index());
            let (parent, child) = (&earlier[parent.index()], &mut rest[0]);
            // What the two share is not replayed again if the parent has checkpoints in it.
            if let Some((own, theirs)) = child.recorded.as_mut().zip(parent.recorded.as_ref())
                && own.heard == Tick(0)
            {
                own.heard = theirs.heard.min(tick);
                child.events.inherit_output(&parent.events, own.heard);
            }
        }
        *self.machine.journal_mut() = self.branch().journal.clone();
    }

    /// A change in the past, or in a recording, starts a branch. The remark says so.
    pub(super) fn make_change(&mut self, change: Change) -> Result<Option<String>, Error> {
        self.undo_calls();
        if let Change::Register(_, value) | Change::Memory(_, value) = change
            && value.known().is_none()
        {
            return Err(MachineError::Symbolic { what: "the value".to_owned() }.into());
        }
        apply(&mut self.machine, change)?;
        let (now, parent) = (self.machine.tick(), self.present);
        let forks = now < self.branch().end || self.branch().recorded.is_some();
        if forks {
            self.fork();
        }
        self.machine.journal_mut().truncate(now);
        let branch = &mut self.branches[self.present.index()];
        branch.changes.entry(now).or_default().push((self.machine.state().running(), change));
        branch.finished = false;
        branch.events.traps.remove(&now);
        self.checkpoints.forget_from(self.present, now);
        self.keep_checkpoint();
        self.prune();
        Ok(forks.then(|| {
            format!(
                "branch {} starts at tick {now}; `branch {}` leaves it",
                self.present.0, parent.0
            )
        }))
    }
}

fn apply(machine: &mut ConcreteMachine, change: Change) -> Result<(), Error> {
    match change {
        Change::Register(slot, value) => Ok(machine.set_register(slot, value)?),
        Change::Memory(address, value) => Ok(machine.store(address, value)?),
        Change::Signal(number) if machine.platform_mut().send_signal(number) => Ok(()),
        Change::Signal(_) => Err(Error::refused("this machine has no signals")),
        Change::Csr(number, value) => machine
            .model()
            .clone()
            .write_csr(machine.hart_mut(), number, value)
            .map_err(Error::part),
    }
}
