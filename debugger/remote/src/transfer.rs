//! Carrying a state from the target into a simulation, and back.

use crate::{Follower, RemoteError};
use strata_base::Control;
use strata_isa::Hart;
use strata_machine::{Backing, Memory};

/// The target's memory at the moment when a simulation took it over.
pub struct Origin {
    memory: Memory,
    epoch: usize,
}

impl Follower {
    pub fn origin(&self) -> Origin {
        Origin { memory: self.machine.memory().clone(), epoch: self.epoch() }
    }

    /// The epoch of the present tick, counted over all segments.
    fn epoch(&self) -> usize {
        let shared = self.handle.lock();
        shared.earlier_epochs + shared.trace.epoch_at(self.tick())
    }

    /// Gives the target a state that the model reached from `origin`, and starts a new segment.
    /// Returns the number of registers and of bytes that were written.
    pub fn write_back(
        &mut self,
        hart: &Hart,
        memory: &Memory,
        origin: &Origin,
    ) -> Result<(usize, usize), RemoteError> {
        self.handle.lock().target()?;
        self.seek(self.last_tick(), &Control::default())?;
        if self.epoch() != origin.epoch {
            return Err(RemoteError::Moved);
        }
        // What the target has stored since the origin is undone as well.
        let mut changes = Vec::new();
        for later in [memory, self.machine.memory()] {
            for (address, mut bytes) in later.differences(&origin.memory) {
                if memory.region_at(address).is_none_or(|region| region.backing != Backing::Target)
                {
                    return Err(RemoteError::NotOnTarget(address));
                }
                memory.peek(address, &mut bytes)?;
                changes.push((address, bytes));
            }
        }
        let write = |follower: &Self| {
            for (address, bytes) in &changes {
                follower.handle.lock().target()?.write_memory(*address, bytes)?;
            }
            follower.write_registers(hart)
        };
        // Even a write that fails half way has changed the target.
        let registers = write(self);
        self.begin_next_segment()?;
        Ok((registers?, changes.iter().map(|change| change.1.len()).sum()))
    }

    /// Writes those that the target does not have already, and counts them.
    pub(crate) fn write_registers(&self, hart: &Hart) -> Result<usize, RemoteError> {
        let mut shared = self.handle.lock();
        let target = shared.target()?;
        let mut written = 0;
        for (register, present) in target.state()? {
            let Some(value) = register.get(&self.model, hart) else { continue };
            // The model may hold fewer of a register's bits than the target does.
            let mut as_held = hart.clone();
            register.set(&self.model, &mut as_held, present);
            if register.get(&self.model, &as_held) != Some(value) {
                target.set_register(register, value)?;
                written += 1;
            }
        }
        Ok(written)
    }
}
