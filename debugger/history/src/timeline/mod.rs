//! The concrete mode's history. All of its movement through time goes through [`Timeline`].
//!
//! A run is a function of its first state, its journal and the user's changes. So going back is
//! restoring a checkpoint and running forwards, and a replay never reaches the host.

mod asides;
mod branch;
mod checkpoints;
mod commands;
mod digests;
mod events;
mod races;

pub use asides::CallPlan;
pub use branch::{Branch, BranchId, Recorded};
pub use commands::Bookmark;
pub use events::{Events, Listener, Output, Tap};
pub use races::{Race, RacingAccess};

use crate::{Change, Execution, Viewpoint};
use checkpoints::{Checkpoints, ladder};
use std::collections::{BTreeMap, BTreeSet};
use strata_base::Control;
use strata_concrete::{ConcreteMachine, Engine, Snapshot};
use strata_isa::{Hart, Host};
use strata_machine::{
    Halt, HostAccess, JournalError, Machine, MachineError, Stop, Tick, Triggers, Use, Watch,
};
use strata_protocol::{Error, View};

/// The budget is checked, and progress reported, this often.
const SLICE: u64 = 1 << 19;
/// The budget is also checked when this many pages have been copied.
const COPIES_PER_SLICE: u64 = 4096;
const FIRST_ALLOWANCE: u64 = 64 << 20;
const DEPTH_SAMPLES: u64 = 128;
/// A recording's checkpoints are loaded for the first jump that is at least this long.
const LONG_JUMP: u64 = 1 << 24;

type StoredCheckpoints = Box<dyn FnOnce() -> Vec<Snapshot> + Send>;
type DepthGauge = Box<dyn FnMut(&mut dyn Execution) -> u32 + Send>;

/// Which checkpoints a run takes. They differ once the budget has widened the grid.
#[derive(Clone, Copy)]
enum Keep {
    /// The run may stop anywhere, so one is always close behind it.
    Recent,
    /// The run knows its target, and takes only those that will stay.
    Lasting,
}

pub struct Timeline {
    machine: ConcreteMachine,
    checkpoints: Checkpoints,
    branches: Vec<Branch>,
    present: BranchId,
    pub bookmarks: BTreeMap<String, Bookmark>,
    pub tap: Tap,
    budget: u64,
    /// How far a branch may reach into the host.
    branch_access: HostAccess,
    /// Set once a client draws the timeline.
    depth_gauge: Option<DepthGauge>,
    /// The first tick at which a recording's replay was seen to differ from it.
    departure: Option<Tick>,
    before_calls: Option<asides::BeforeCalls>,
    call_control: Control,
    stored_checkpoints: Option<StoredCheckpoints>,
    /// Whether some checkpoints came from a file, where a page that was written and holds the same
    /// again counts as untouched.
    has_loaded_checkpoints: bool,
    /// The programs and libraries that have been mapped, on any branch.
    code_files: BTreeSet<String>,
}

impl Timeline {
    /// History starts at the machine's present state. Its platform should report to `tap`.
    pub fn new(machine: ConcreteMachine, tap: Tap, budget: u64) -> Self {
        // About a millisecond of the engine's time.
        let finest_spacing = if machine.engine() == Engine::Jit { 1 << 20 } else { 1 << 10 };
        Self {
            checkpoints: Checkpoints::new(machine.snapshot(), finest_spacing),
            branches: vec![Branch { end: machine.tick(), ..Branch::default() }],
            present: BranchId::ORIGINAL,
            bookmarks: BTreeMap::new(),
            branch_access: if machine.journal().access() == HostAccess::Sealed {
                HostAccess::Sealed
            } else {
                HostAccess::ReadOnly
            },
            depth_gauge: None,
            departure: None,
            before_calls: None,
            call_control: Control::default(),
            stored_checkpoints: None,
            has_loaded_checkpoints: false,
            code_files: strata_platform::images(machine.memory())
                .into_iter()
                .map(|(path, _)| path)
                .collect(),
            machine,
            tap,
            budget,
        }
    }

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

    pub fn concrete(&self) -> &ConcreteMachine {
        &self.machine
    }

    pub fn is_recorded(&self) -> bool {
        self.branch().recorded.is_some()
    }

    /// The tick of the latest trap before the present. In a process, system calls do not count.
    pub fn latest_trap(&self) -> Option<Tick> {
        let marked = self
            .branch()
            .events
            .traps
            .range(..self.machine.tick())
            .next_back()
            .map(|(tick, _)| *tick);
        let is_bare = self.machine.model().environment() == strata_isa::Environment::Bare;
        let exact = self
            .machine
            .last_trap()
            .filter(|last| is_bare || last.trap.cause != strata_isa::abi::cause::USER_CALL);
        exact.map(|last| last.tick).or(marked)
    }

    /// Checkpoints of the first run, which are loaded if they turn out to be worth it.
    pub fn offer_checkpoints(&mut self, load: StoredCheckpoints) {
        self.stored_checkpoints = Some(load);
    }

    /// Those that a recording would keep, if it had the room.
    pub fn lasting_checkpoints(&self) -> Vec<&Snapshot> {
        self.checkpoints.lasting(self.longest())
    }

    /// Takes in those that a recording offers, before they are saved again or used for a jump.
    pub fn load_checkpoints(&mut self) {
        let end = self.branches[0].end;
        let loaded = self.stored_checkpoints.take().map(|load| load()).unwrap_or_default();
        self.has_loaded_checkpoints |= !loaded.is_empty();
        for snapshot in loaded.into_iter().filter(|snapshot| snapshot.tick() <= end) {
            self.checkpoints.keep(BranchId::ORIGINAL, snapshot.tick(), || snapshot);
        }
    }

    /// For a run that will not go back. The spacing is a power of two.
    pub fn space_checkpoints(&mut self, ticks: u64) {
        self.checkpoints.space_by(ticks);
    }

    pub fn budget(&self) -> u64 {
        self.budget
    }

    pub fn code_files(&self) -> BTreeSet<String> {
        self.code_files.clone()
    }

    /// For a run that has saved its log, and never goes back.
    pub fn forget_log(&mut self) {
        self.machine.journal_mut().forget_entries();
        self.branches[self.present.index()].journal = Default::default();
    }

    pub fn departure(&self) -> Option<Tick> {
        self.departure
    }

    pub fn gauge_depth(&mut self, gauge: impl FnOnce() -> DepthGauge) {
        if self.depth_gauge.is_none() {
            self.depth_gauge = Some(gauge());
            self.sample_depth();
        }
    }

    fn branch(&self) -> &Branch {
        &self.branches[self.present.index()]
    }

    /// The present branch and its ancestors, each with the ticks of this history that it owns.
    fn lineage(&self) -> impl Iterator<Item = (BranchId, std::ops::Range<Tick>)> {
        let mut next = Some((self.present, Tick::MAX));
        std::iter::from_fn(move || {
            let (id, until) = next?;
            let fork = self.branches[id.index()].fork;
            next = fork.map(|(parent, tick)| (parent, tick.min(until)));
            Some((id, fork.map_or(Tick(0), |(_, tick)| tick)..until))
        })
    }

    /// The latest checkpoint at or before `tick`, which is not before the start.
    fn checkpoint_for(&self, tick: Tick) -> (BranchId, Tick) {
        let latest = |(id, owned): (BranchId, std::ops::Range<Tick>)| {
            self.checkpoints
                .latest(id, owned.start..owned.end.min(tick.next()))
                .map(|snapshot| (id, snapshot.tick()))
        };
        self.lineage().find_map(latest).expect("the checkpoint at the start is never dropped")
    }

    fn restore(&mut self, (id, tick): (BranchId, Tick)) {
        self.machine
            .restore(self.checkpoints.at(id, tick).expect("only a kept checkpoint is restored"));
    }

    fn keep_checkpoint(&mut self) {
        let tick = self.machine.tick();
        let owner = self
            .lineage()
            .find(|(_, owned)| owned.contains(&tick))
            .map_or(self.present, |(id, _)| id);
        self.checkpoints.keep(owner, tick, || self.machine.snapshot());
    }

    /// What checkpoints may hold. A byte of fresh memory can cost the host as much time as a tick, so
    /// beyond a few copies of the guest, the budget is spent no faster than that.
    fn allowance(&self) -> u64 {
        let outright = FIRST_ALLOWANCE + 3 * self.machine.state().resident_bytes();
        self.budget.min(outright.saturating_add(self.longest().0))
    }

    fn prune(&mut self) {
        let allowance = self.allowance();
        self.checkpoints.suit(self.machine.state().resident_bytes());
        let (present, end) = ((self.present, self.machine.tick()), self.longest());
        self.checkpoints.prune(present, end, allowance, || self.machine.state().history_bytes());
    }

    fn longest(&self) -> Tick {
        self.branches.iter().map(|branch| branch.end).max().unwrap_or_default()
    }

    fn depth_spacing(&self) -> u64 {
        (self.branch().end.0 / DEPTH_SAMPLES + 1).next_power_of_two()
    }

    /// The next tick at which the timeline has work to do.
    fn next_pause(&self) -> Tick {
        let (now, branch) = (self.machine.tick(), self.branch());
        let mut period = SLICE.min(self.checkpoints.spacing(self.longest()));
        if self.depth_gauge.is_some() {
            period = period.min(self.depth_spacing());
        }
        let change = branch.changes.range(now.next()..).next().map(|(tick, _)| *tick);
        let check = branch
            .recorded
            .as_ref()
            .and_then(|recorded| recorded.digests.range(now.next()..).next());
        let pauses = [change, check.map(|(tick, _)| *tick), Some(branch.horizon())];
        pauses.into_iter().flatten().fold(now.after(period - now.0 % period), Tick::min)
    }

    fn run(
        &mut self,
        limit: Tick,
        triggers: &Triggers,
        keep: Keep,
        control: &Control,
    ) -> Result<Stop, Error> {
        loop {
            let (from, known) = (self.machine.tick(), self.branch().end);
            if from >= limit {
                return Ok(Stop::Limit);
            } else if from >= self.branch().horizon() {
                return Ok(Stop::Halted(Halt::Journal(JournalError::Sealed { tick: from })));
            }
            self.tap
                .hear_replay_from(self.branch().recorded.as_ref().map(|recorded| recorded.heard));
            let pause = limit.min(self.next_pause());
            let stop = self.machine.run_sparingly(pause, COPIES_PER_SLICE, triggers, control);
            self.tap.hear_replay_from(None);
            self.tap.drain_into(&mut self.branches[self.present.index()].events, known);
            if self.machine.tick() > from {
                self.arrive(keep, control)?;
            }
            if let Stop::Halted(halt) = &stop {
                self.note_halt(halt);
            }
            if stop != Stop::Limit || self.machine.tick() == limit {
                if self.machine.tick() == self.branch().end {
                    self.code_files.extend(self.machine.platform().code_files());
                }
                return Ok(stop);
            }
        }
    }

    /// Keeps the books after the machine has run to a later tick.
    fn arrive(&mut self, keep: Keep, control: &Control) -> Result<(), Error> {
        let now = self.machine.tick();
        self.make_changes_due()?;
        let branch = &mut self.branches[self.present.index()];
        if let Some(recorded) = &mut branch.recorded {
            recorded.heard = recorded.heard.max(now);
        }
        if self.differs_from_recording() {
            self.departure.get_or_insert(now);
        }
        let branch = &mut self.branches[self.present.index()];
        if now > branch.end {
            (branch.end, branch.finished) = (now, false);
        }
        let is_checkpoint = now.0.is_multiple_of(match keep {
            Keep::Recent => self.checkpoints.spacing(self.longest()),
            Keep::Lasting => self.checkpoints.grid(self.longest()),
        });
        if is_checkpoint {
            self.keep_checkpoint();
        }
        if is_checkpoint || self.machine.state().history_bytes() > self.allowance() {
            self.prune();
        }
        if is_checkpoint || now.0.is_multiple_of(SLICE) {
            let end = self.branch().end;
            control.report(
                if now < end { "replaying" } else { "running" },
                now.0,
                (now < end).then_some(end.0),
            );
        }
        self.sample_depth();
        Ok(())
    }

    fn note_halt(&mut self, halt: &Halt) {
        let now = self.machine.tick();
        let branch = &mut self.branches[self.present.index()];
        if let Some(recorded) = &mut branch.recorded {
            recorded.heard = recorded.heard.max(now.next());
        }
        if branch.recorded.is_some() && now < branch.end {
            self.departure.get_or_insert(now);
        } else if now == branch.end && *halt != Halt::Interrupted {
            branch.finished = true;
        }
    }

    fn sample_depth(&mut self) {
        let (now, spacing) = (self.machine.tick(), self.depth_spacing());
        if now.0.is_multiple_of(spacing)
            && !self.branch().events.depth.contains_key(&now)
            && let Some(mut gauge) = self.depth_gauge.take()
        {
            let depth = gauge(self);
            self.depth_gauge = Some(gauge);
            let samples = &mut self.branches[self.present.index()].events.depth;
            samples.retain(|tick, _| tick.0.is_multiple_of(spacing));
            samples.insert(now, depth);
        }
    }

    fn make_changes_due(&mut self) -> Result<(), Error> {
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
    fn take_up(&mut self, id: BranchId) {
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

impl Execution for Timeline {
    fn machine(&mut self) -> &mut dyn Machine {
        &mut self.machine
    }

    fn hart(&mut self) -> &Hart {
        self.machine.hart()
    }

    fn pc(&mut self) -> u64 {
        self.machine.pc()
    }

    fn start(&self) -> Tick {
        self.checkpoints.start()
    }

    fn end(&self) -> Tick {
        self.branch().end
    }

    fn advance(
        &mut self,
        limit: Tick,
        triggers: &Triggers,
        control: &Control,
    ) -> Result<Stop, Error> {
        self.undo_calls();
        self.run(limit, triggers, Keep::Recent, control)
    }

    fn seek(&mut self, tick: Tick, control: &Control) -> Result<Stop, Error> {
        self.undo_calls();
        self.machine.look_at(self.machine.scheduled());
        let (now, tick) = (self.machine.tick(), tick.max(self.start()));
        if tick.0 - self.checkpoint_for(tick).1.0 >= LONG_JUMP {
            self.load_checkpoints();
        }
        let checkpoint = self.checkpoint_for(tick);
        if tick < now || checkpoint.1 > now {
            self.restore(checkpoint);
        }
        let unwatched = Triggers::default();
        for rung in ladder(self.machine.tick(), tick) {
            match self.run(rung, &unwatched, Keep::Lasting, control)? {
                Stop::Limit => self.keep_checkpoint(),
                stop => return Ok(stop),
            }
            self.prune();
        }
        self.advance(tick, &unwatched, control)
    }

    fn checkpoint_before(&self, tick: Tick) -> Tick {
        self.checkpoint_for(Tick(tick.0.saturating_sub(1)).max(self.start())).1
    }

    fn may_hit(&self, ticks: std::ops::Range<Tick>, triggers: &Triggers) -> bool {
        let only_watches = Triggers { watches: triggers.watches.clone(), ..Triggers::default() };
        let is_process = self.machine.model().environment() == strata_isa::Environment::User;
        if self.has_loaded_checkpoints || !is_process || *triggers != only_watches {
            return true;
        }
        let state_at = |tick| {
            let (id, found) = self.checkpoint_for(tick);
            self.checkpoints.at(id, found).filter(|_| found == tick).map(Snapshot::machine)
        };
        let (Some(before), Some(after)) = (state_at(ticks.start), state_at(ticks.end)) else {
            return true;
        };
        let is_untouched = |watch: &Watch| {
            !watch.kind.concerns(Use::Read)
                && after.has_left_alone(before, watch.address, watch.length)
        };
        !triggers.watches.iter().all(is_untouched)
    }

    fn rehearse(&mut self, trial: &mut dyn FnMut(&mut Hart, &mut dyn Host)) -> Result<(), Error> {
        self.machine.rehearse(|_, hart, host| trial(hart, host));
        Ok(())
    }

    fn viewpoint(&mut self) -> Viewpoint {
        Viewpoint { hart: self.machine.state().running(), space: self.machine.state().space() }
    }

    fn viewpoints(&mut self) -> Vec<Viewpoint> {
        self.machine
            .state()
            .harts()
            .into_iter()
            .map(|(hart, space)| Viewpoint { hart, space })
            .collect()
    }

    fn show(&mut self, hart: strata_machine::HartId) {
        self.machine.look_at(hart);
    }

    fn last_actor(&mut self) -> Viewpoint {
        let (hart, space) = self.machine.last_actor();
        Viewpoint { hart, space }
    }

    fn later_program(&self) -> Option<String> {
        let state = Some(self.machine.state()).filter(|state| state.space().0 != 0)?;
        self.machine
            .platform()
            .threads()
            .into_iter()
            .find(|thread| thread.hart == state.running())?
            .program
    }

    fn pipe_place(&self, descriptor: u32) -> Option<strata_machine::PipePlace> {
        self.machine.platform().pipe_place(self.machine.state().running(), descriptor)
    }

    fn call(&mut self, plan: &CallPlan) -> Result<Hart, Error> {
        self.call_aside(plan)
    }

    fn forget_calls(&mut self) {
        self.undo_calls();
    }

    fn change(&mut self, change: Change) -> Result<Option<String>, Error> {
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

    fn last_change(&self, matters: &dyn Fn(&Change) -> bool) -> Option<Tick> {
        let mut past = self.branch().changes.range(..=self.machine.tick()).rev();
        past.find(|(_, changes)| changes.iter().any(|(_, change)| matters(change)))
            .map(|(tick, _)| *tick)
    }

    fn decorate(&mut self, view: &mut View) {
        view.timeline = self.view();
        view.console = self.console();
    }
}
