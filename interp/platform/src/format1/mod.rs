//! The kernel of release 0.1.0, kept for its recordings. Their logs hold the host's answers, and not
//! the effects, so only this kernel can replay them. It never asks the host, and it must never
//! change, faults included. tests/recordings has samples that make each of its system calls.

mod descriptors;
mod dispatch;
mod errno;
mod faults;
mod kernel;
mod mappings;
mod paths;
mod polling;
mod shared;
mod signal_frame;
mod signals;
mod state;
mod status;
mod system;
mod time;
mod transfer;

use crate::host::Host;
use crate::traps;
use kernel::Kernel;
use state::Process;
use std::sync::Arc;
use strata_machine::wire::{Bytes, PlatformState};
use strata_machine::{Guest, Halt, Journal, Platform, SignalRecord, Tick, Trap};

/// What a recording calls this platform.
pub(crate) const NAME: &str = "linux-1";

#[derive(Clone)]
pub(crate) struct Linux {
    process: Process,
    last_signal: Option<SignalRecord>,
    host: Arc<Host>,
}

impl Linux {
    pub fn resume(state: &[u8], host: Host) -> postcard::Result<Self> {
        Ok(Self { process: postcard::from_bytes(state)?, last_signal: None, host: host.into() })
    }

    /// Runs `work` and then delivers signals. If the machine halts, the process stays as it was.
    fn enter(
        &mut self,
        guest: &mut Guest,
        work: impl FnOnce(&mut Kernel) -> Result<(), Halt>,
    ) -> Result<(), Halt> {
        let mut kernel = Kernel::new(self.process.clone(), &self.host, guest);
        work(&mut kernel)?;
        kernel.deliver_signals()?;
        (self.process, self.last_signal) = (kernel.process, kernel.entered.or(self.last_signal));
        Ok(())
    }
}

impl Platform for Linux {
    fn snapshot(&self) -> Box<dyn Platform> {
        Box::new(self.clone())
    }

    fn trap(&mut self, guest: &mut Guest, trap: Trap) -> Result<(), Halt> {
        if Some(guest.machine.hart.get(guest.model.pc())) == self.process.identity.return_address {
            return Err(Halt::Returned);
        }
        // The kernel ends a reservation whenever it is entered.
        if let Some(reserved) = guest.model.slot("reserved") {
            guest.machine.hart.set(reserved, 0);
        }
        self.enter(guest, |kernel| {
            if trap.cause == traps::USER_CALL { kernel.system_call() } else { kernel.fault(trap) }
        })
    }

    fn deadline(&self, _: &Journal) -> Option<Tick> {
        self.process.timers.next_poll()
    }

    fn last_signal(&self) -> Option<SignalRecord> {
        self.last_signal
    }

    fn save(&self) -> Option<PlatformState> {
        Some(PlatformState {
            name: NAME.to_owned(),
            bytes: Bytes(postcard::to_stdvec(&self.process).ok()?),
        })
    }

    fn service(&mut self, guest: &mut Guest, _waiting: bool) -> Result<(), Halt> {
        if self.deadline(guest.journal).is_none_or(|deadline| guest.tick < deadline) {
            return Ok(());
        }
        self.enter(guest, |kernel| kernel.expire_timers())
    }
}
