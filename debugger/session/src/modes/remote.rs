//! The remote mode: a target behind a GDB stub, or the trace of one, with the model following it.

use crate::placement::Placement;
use std::sync::{Arc, Mutex, PoisonError};
use strata_base::Control;
use strata_concrete::ConcreteMachine;
use strata_history::{Change, Execution, Output, Tap, Timeline};
use strata_isa::{Hart, Host};
use strata_machine::{
    Breakpoint, Halt, HostAccess, Journal, Machine, MachineError, Stop, Tick, Triggers,
};
use strata_platform::CallLayout;
use strata_protocol::view::{DifferenceView, TimelineView};
use strata_protocol::{Error, Stream, View};
use strata_remote::{Follower, Origin};
use strata_subject::{Subject, platform_options};

/// How much of what the stub printed a view holds.
const CONSOLE_BYTES: usize = 16 << 10;

pub(crate) struct Remote {
    /// False while a simulation carries on from the target's state.
    pub is_active: bool,
    pub follower: Follower,
    pub placement: Placement,
    /// Where the function that was loaded returns to.
    pub return_address: Option<u64>,
    /// The breakpoints that `hbreak` set.
    pub hardware: Vec<u64>,
    /// Where the concrete mode took its state from, until that is written back.
    pub origin: Option<Origin>,
    pub difference: Option<DifferenceView>,
    /// Whether the last move was a free run that the target did not come back from.
    pub has_ended_unseen: bool,
    pub tap: Tap,
    pub console: Arc<Mutex<Vec<u8>>>,
}

impl Remote {
    /// Passes on what the target prints through the stub, and keeps the end of it for the view.
    pub fn relay_console(&self) {
        let (tap, console) = (self.tap.clone(), self.console.clone());
        self.follower.on_output(Box::new(move |bytes| {
            let mut console = console.lock().unwrap_or_else(PoisonError::into_inner);
            console.extend(bytes);
            let excess = console.len().saturating_sub(CONSOLE_BYTES);
            console.drain(..excess);
            tap.write(Output { tick: Tick(0), stream: Stream::Stdout, bytes: bytes.to_vec() });
            tap.forget();
        }));
    }

    fn has_returned(&self) -> bool {
        self.return_address == Some(self.follower.machine().pc())
    }
}

impl Execution for Remote {
    fn machine(&mut self) -> &mut dyn Machine {
        self.follower.machine_mut()
    }

    fn hart(&mut self) -> &Hart {
        self.follower.machine().hart()
    }

    fn pc(&mut self) -> u64 {
        self.follower.machine().pc()
    }

    fn start(&self) -> Tick {
        Tick(0)
    }

    fn end(&self) -> Tick {
        Tick(self.follower.last_tick())
    }

    fn advance(
        &mut self,
        limit: Tick,
        triggers: &Triggers,
        control: &Control,
    ) -> Result<Stop, Error> {
        if self.has_returned() && self.tick() < limit {
            return Ok(Stop::Halted(Halt::Returned));
        }
        let mut triggers = triggers.clone();
        triggers.breakpoints.extend(self.return_address.map(Breakpoint::at));
        let was_live = self.follower.is_live();
        let stop = self.follower.advance(limit, &triggers, &self.hardware, control)?;
        self.has_ended_unseen = was_live && !self.follower.is_live() && !self.follower.has_ended();
        Ok(stop)
    }

    fn seek(&mut self, tick: Tick, control: &Control) -> Result<Stop, Error> {
        self.follower.seek(tick.0, control)?;
        // One short of no limit, so that the way there is counted.
        match self.advance(tick.min(Tick(u64::MAX - 1)), &Triggers::default(), control)? {
            Stop::Breakpoint { .. } if self.tick() == tick => Ok(Stop::Limit),
            Stop::Breakpoint { .. } => Ok(Stop::Halted(Halt::Returned)),
            stop => Ok(stop),
        }
    }

    fn checkpoint_before(&self, tick: Tick) -> Tick {
        Tick(self.follower.checkpoint_before(tick.0))
    }

    fn rehearse(&mut self, trial: &mut dyn FnMut(&mut Hart, &mut dyn Host)) -> Result<(), Error> {
        self.follower.rehearse(trial);
        Ok(())
    }

    fn observed_csr(&mut self, number: u16) -> Option<u64> {
        self.follower.observed_csr(number)
    }

    fn change(&mut self, change: Change) -> Result<Option<String>, Error> {
        let known = |value: strata_machine::Value| {
            value.known().ok_or_else(|| MachineError::Symbolic { what: "the value".to_owned() })
        };
        match change {
            Change::Register(slot, value) => self.follower.set_slot(slot, known(value)?)?,
            Change::Signal(number) => self.follower.set_signal(number),
            Change::Csr(number, value) => self.follower.set_csr(number, value)?,
            Change::Memory(address, value) => {
                let bytes = &known(value)?.to_le_bytes()[..value.width().div_ceil(8) as usize];
                self.follower.set_memory(address, bytes)?
            }
        }
        Ok(None)
    }

    fn decorate(&mut self, view: &mut View) {
        let (end, finished) = (self.follower.last_tick(), !self.follower.is_live());
        view.timeline = TimelineView { end, finished, ..TimelineView::default() };
        let console = self.console.lock().unwrap_or_else(PoisonError::into_inner);
        view.console = String::from_utf8_lossy(&console).into_owned();
        view.difference = self.difference.clone();
    }
}

impl Remote {
    /// A concrete mode that starts in the present state, with strata's own kernel or devices.
    pub fn simulation(
        &self,
        subject: &Subject,
        call: Option<&CallLayout>,
    ) -> Result<Timeline, Error> {
        let mut options = platform_options(&subject.options)?;
        options.console = Some(self.tap.console());
        let followed = self.follower.machine();
        let (model, mut memory) = (subject.model.clone(), followed.memory().clone());
        let platform =
            strata_platform::take_over(&subject.program, &model, &options, call, &mut memory);
        let platform = self.tap.observe(platform.map_err(Error::part)?);
        // The target will do it all again for real, and a recording must never reach the host.
        let mut journal = Journal::new();
        journal.set_access(if subject.recording.is_some() {
            HostAccess::Sealed
        } else {
            HostAccess::ReadOnly
        });
        let engine = subject.options.engine;
        let mut machine =
            ConcreteMachine::new(model, followed.hart().clone(), memory, platform, journal, engine);
        machine.set_moment(followed.moment());
        self.tap.forget();
        Ok(Timeline::new(machine, self.tap.clone(), subject.options.history_budget()))
    }
}
