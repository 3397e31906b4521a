//! Linux user mode, for one process with one thread. The ABI is that of Linux 6.1 on RISC-V.

mod descriptors;
mod dispatch;
mod errno;
mod faults;
mod kernel;
mod mappings;
mod names;
mod paths;
mod polling;
mod shared;
mod signal_frame;
mod signals;
mod start;
mod status;
mod system;
mod time;
mod transfer;

pub(crate) use signal_frame::{signal_frame_rule, trampoline_address};
pub(crate) use start::start;

use crate::host::Host;
use crate::traps;
use kernel::Kernel;
use serde::{Deserialize, Serialize};
use std::path::PathBuf;
use std::sync::Arc;
use strata_machine::{Guest, Halt, Journal, Platform, Tick, Trap};

/// Where a guest's JIT names its code for `perf`. A guest has the process number of strata itself.
pub fn perf_map_path() -> PathBuf {
    PathBuf::from(format!("/tmp/perf-{}.map", std::process::id()))
}

/// All that the kernel knows about the process. It is copied at every system call and checkpoint,
/// so its large parts are shared.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Process {
    identity: Arc<start::Identity>,
    space: mappings::AddressSpace,
    files: Arc<descriptors::Descriptors>,
    signals: signals::Signals,
    timers: time::Timers,
}

#[derive(Clone)]
pub(crate) struct Linux {
    pub process: Process,
    pub host: Arc<Host>,
}

impl Linux {
    /// Runs `work` and then delivers signals. If the machine halts, the process stays as it was.
    fn enter(
        &mut self,
        guest: &mut Guest,
        work: impl FnOnce(&mut Kernel) -> Result<(), Halt>,
    ) -> Result<(), Halt> {
        let mut kernel = Kernel::new(self.process.clone(), &self.host, guest);
        work(&mut kernel)?;
        kernel.deliver_signals()?;
        self.process = kernel.process;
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

    fn service(&mut self, guest: &mut Guest, _waiting: bool) -> Result<(), Halt> {
        if self.deadline(guest.journal).is_none_or(|deadline| guest.tick < deadline) {
            return Ok(());
        }
        self.enter(guest, |kernel| kernel.expire_timers())
    }
}
