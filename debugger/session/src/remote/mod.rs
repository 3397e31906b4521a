//! The remote mode: a target behind a GDB stub, or the trace of one, with the model following it.

mod commands;
mod lockstep;
mod open;
mod outcome;
mod placement;
mod serve;

pub use lockstep::LockstepRequest;
pub use outcome::{Adopted, Agreement, Difference, Lockstep};
pub use serve::Server;

use crate::modes::{Change, Execution};
use crate::timeline::{Output, Stream, Tap};
use crate::view::{DifferenceView, TimelineView};
use crate::{Error, Session, View};
use placement::Placement;
use std::sync::{Arc, Mutex, PoisonError};
use strata_base::Control;
use strata_isa::{Hart, Host};
use strata_machine::{Breakpoint, Halt, Machine, MachineError, Stop, Tick, Triggers};
use strata_remote::{Fetching, Follower, Origin, RemoteError};

/// How much of what the stub printed a view holds.
const CONSOLE_BYTES: usize = 16 << 10;

pub(crate) struct Remote {
    /// False while a simulation carries on from the target's state.
    pub is_active: bool,
    follower: Follower,
    placement: Placement,
    /// Where the function that was loaded returns to.
    return_address: Option<u64>,
    /// The breakpoints that `hbreak` set.
    hardware: Vec<u64>,
    /// Where the concrete mode took its state from, until that is written back.
    origin: Option<Origin>,
    difference: Option<DifferenceView>,
    /// Whether the last move was a free run that the target did not come back from.
    has_ended_unseen: bool,
    tap: Tap,
    console: Arc<Mutex<Vec<u8>>>,
}

impl From<RemoteError> for Error {
    fn from(error: RemoteError) -> Self {
        Self::part(error)
    }
}

impl Remote {
    /// Passes on what the target prints through the stub, and keeps the end of it for the view.
    fn relay_console(&self) {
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

impl Session {
    /// Tells a target which breakpoints must be hardware ones, before a move.
    pub(crate) fn prepare_target(&mut self) {
        if let Some(remote) = &mut self.modes.remote {
            let hardware = self.stops.addresses().filter(|(_, is_hardware)| *is_hardware);
            remote.hardware = hardware.map(|(address, _)| address).collect();
        }
    }

    /// What there is to say of a target after a move.
    pub(crate) fn target_remark(&mut self) -> Option<String> {
        std::mem::take(&mut self.modes.remote.as_mut()?.has_ended_unseen)
            .then(|| "this is the last state that was seen before the target ran on".to_owned())
    }

    /// Lets `draw` read a target's memory in few requests, and nothing that could be a device.
    pub(crate) fn drawing<T>(&mut self, draw: impl FnOnce(&mut Self) -> T) -> T {
        let fetch = |session: &mut Self, fetching| {
            session.modes.remote.as_mut().map(|remote| remote.follower.set_fetching(fetching))
        };
        // The hart is about to fetch this itself, so it is memory.
        let pc = self.modes.active().pc();
        self.instruction_at(pc);
        let earlier = fetch(self, Fetching::Drawing);
        let drawn = draw(self);
        earlier.and_then(|earlier| fetch(self, earlier));
        drawn
    }

    /// A byte that is unavailable because the link has failed is reported as that failure.
    pub(crate) fn link_failure(&mut self) -> Option<Error> {
        self.modes.remote.as_ref()?.follower.take_failure().map(Error::part)
    }
}
