//! `reset`, `load`, `monitor` and `detach`: what is done to a target other than running it.

use crate::{Area, Follower, Register, RemoteError};

impl Follower {
    /// Gives what the stub printed. History is kept if it refuses.
    pub fn reset(&mut self) -> Result<String, RemoteError> {
        let printed = self.handle.lock().target()?.reset()?;
        self.begin_next_segment().map(|()| printed)
    }

    /// Writes a program's parts and the registers that start it. `areas` are where it lies.
    pub fn load(
        &mut self,
        parts: &[(u64, &[u8])],
        registers: &[(Register, u64)],
        areas: Vec<Area>,
    ) -> Result<(), RemoteError> {
        let written = self.write_program(parts, registers);
        if written.is_ok() {
            self.board.set_program(areas);
        }
        // Even a write that fails half way has changed the target.
        self.begin_next_segment()?;
        written
    }

    fn write_program(
        &self,
        parts: &[(u64, &[u8])],
        registers: &[(Register, u64)],
    ) -> Result<(), RemoteError> {
        let mut shared = self.handle.lock();
        let target = shared.target()?;
        target.load(parts)?;
        for &(register, value) in registers {
            if target.has(register) || !matches!(register, Register::Csr(_)) {
                target.set_register(register, value)?;
            }
        }
        Ok(())
    }

    /// Runs a command of the stub's own. History is kept unless the registers have changed.
    pub fn monitor(&mut self, command: &str) -> Result<String, RemoteError> {
        let mut shared = self.handle.lock();
        let target = shared.target()?;
        let (before, output) = (target.general_registers()?, target.monitor(command)?);
        let has_moved = target.general_registers()? != before;
        drop(shared);
        if has_moved {
            self.begin_next_segment()?;
        }
        Ok(output)
    }

    /// The pc of each hart or thread, and the position of the one that is being followed.
    pub fn harts(&mut self) -> Result<(Vec<Option<u64>>, usize), RemoteError> {
        let mut shared = self.handle.lock();
        let target = shared.target()?;
        let (count, followed) = target.harts()?;
        let pc =
            |position| target.select_hart(position).and_then(|()| target.register(Register::Pc));
        let pcs: Result<_, _> = (0..count).map(pc).collect();
        target.select_hart(followed)?;
        Ok((pcs?, followed))
    }

    /// Follows another hart or thread, in a new segment.
    pub fn select_hart(&mut self, position: usize) -> Result<(), RemoteError> {
        self.handle.lock().target()?.select_hart(position)?;
        self.begin_next_segment()
    }

    /// Lets the target run on. History stays.
    pub fn detach(&mut self) -> Result<(), RemoteError> {
        let target = self.handle.lock().target.take();
        Ok(target.ok_or(RemoteError::Gone)?.detach()?)
    }
}
