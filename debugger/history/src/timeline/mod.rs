//! The concrete mode's history. All of its movement through time goes through [`Timeline`].
//!
//! A run is a function of its first state, its journal and the user's changes. So going back is
//! restoring a checkpoint and running forwards, and a replay never reaches the host.

mod asides;
mod branch;
mod branching;
mod checkpoints;
mod commands;
mod digests;
mod events;
mod races;
mod restoring;

pub use branch::{Branch, BranchId, Recorded};
pub use commands::Bookmark;
pub use events::{Events, Listener, Output, Tap};
pub use races::{Race, RacingAccess};

use crate::{CallPlan, Change, Execution, Viewpoint};
use checkpoints::{Checkpoints, ladder};
use std::collections::{BTreeMap, BTreeSet};
use strata_base::Control;
use strata_concrete::{ConcreteMachine, Engine, Snapshot};
use strata_isa::{Hart, Host};
use strata_machine::{Halt, HostAccess, JournalError, Machine, Stop, Tick, Triggers};
use strata_protocol::{Error, View};

/// The budget is checked, and progress reported, this often.
const SLICE: u64 = 1 << 19;
/// The budget is also checked when this many pages have been copied.
const COPIES_PER_SLICE: u64 = 4096;
const DEPTH_SAMPLES: u64 = 128;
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
        let tick = tick.max(self.start());
        self.restore_towards(tick);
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
        self.may_write_watched(ticks, triggers)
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
        self.make_change(change)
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
