//! The user's changes, which are made to the target and the model together.

use crate::register::Register;
use crate::trace::{AreaKind, Edit};
use crate::{Fetching, Follower, RemoteError};
use strata_isa::{Hart, Slot};
use strata_machine::{MachineError, PAGE_SIZE};

impl Follower {
    pub fn set_slot(&mut self, slot: Slot, value: u64) -> Result<(), RemoteError> {
        let missing = || RemoteError::NoRegister(self.model.slot_info(slot).name.clone());
        let register = Register::of_slot(&self.model, slot).ok_or_else(missing)?;
        self.set_part(register, |hart| hart.set(slot, value))
    }

    pub fn set_csr(&mut self, number: u16, value: u64) -> Result<(), RemoteError> {
        let (register, model) = (Register::Csr(number), self.model.clone());
        if register.whole() == register {
            self.edit(Edit::Register(register, value))
        } else {
            self.set_part(register.whole(), |hart| register.set(&model, hart, value))
        }
    }

    fn set_part(
        &mut self,
        whole: Register,
        change: impl FnOnce(&mut Hart),
    ) -> Result<(), RemoteError> {
        let mut hart = self.machine.hart().clone();
        change(&mut hart);
        self.edit(Edit::Register(whole, whole.get(&self.model, &hart).unwrap_or_default()))
    }

    /// Gives a process this signal, by Linux's number, when it next moves; 0 for none.
    pub fn set_signal(&mut self, number: u8) {
        let number = (number != 0).then(|| strata_gdb::signal::from_linux(number.into()));
        self.announced_signal = None;
        self.deferred_signals.extend(number.filter(|_| self.board.is_process));
    }

    /// At a virtual address.
    pub fn set_memory(&mut self, address: u64, bytes: &[u8]) -> Result<(), RemoteError> {
        let (first, rest) =
            bytes.split_at(bytes.len().min((PAGE_SIZE - address % PAGE_SIZE) as usize));
        for (address, part) in [(address, first), (address.wrapping_add(first.len() as u64), rest)]
        {
            if !part.is_empty() {
                let physical =
                    self.machine.physical(address).ok_or(MachineError::Untranslated { address })?;
                self.edit(Edit::Memory(physical, part.into()))?;
            }
        }
        Ok(())
    }

    /// Changes the target, which must be at the present tick.
    pub(crate) fn edit(&mut self, mut edit: Edit) -> Result<(), RemoteError> {
        self.handle.lock().target()?;
        if self.tick() < self.last_tick() {
            return Err(RemoteError::InThePast(self.last_tick()));
        }
        match &mut edit {
            Edit::Register(register, value) => {
                let mut shared = self.handle.lock();
                let target = shared.target()?;
                if !target.has(*register) {
                    return Err(RemoteError::NoRegister(
                        register.name(&self.model).unwrap_or_default().into(),
                    ));
                }
                target.set_register(*register, *value)?;
                // The target may keep only some of the bits.
                *value = target.register(*register)?.unwrap_or(*value);
            }
            Edit::Memory(address, bytes) => {
                let kind = self.board.area(*address).map(|area| area.kind);
                if !self.board.may_be_device(*address) {
                    // Earlier ticks need the old contents.
                    self.machine.memory().peek(*address, &mut bytes.clone())?;
                }
                self.handle.lock().target()?.write_memory(*address, bytes)?;
                if kind == Some(AreaKind::Device) {
                    return Ok(());
                } else if self.board.may_be_device(*address) {
                    // The old contents were not read, so this must not be taken for them.
                    let epoch = self.handle.begin_epoch();
                    edit = Edit::Forget(epoch);
                }
            }
            Edit::Forget(_) => {}
            Edit::Hart(position, state) => {
                let mut shared = self.handle.lock();
                shared.target()?.select_hart(*position as usize)?;
                *state = shared.target()?.state()?;
            }
        }
        self.apply(&edit)?;
        self.handle.lock().trace.edits.entry(self.tick()).or_default().push(edit);
        self.keep_checkpoint();
        Ok(())
    }

    pub(crate) fn apply(&mut self, edit: &Edit) -> Result<(), RemoteError> {
        match edit {
            Edit::Register(register, value) => {
                register.set(&self.model, self.machine.hart_mut(), *value)
            }
            Edit::Memory(address, bytes) => self.machine.memory_mut().poke(*address, bytes)?,
            Edit::Forget(epoch) => *self.machine.memory_mut() = self.handle.memory(*epoch),
            Edit::Hart(_, state) => {
                *self.machine.hart_mut() = self.model.reset(0)?;
                self.has_reserved = false;
                self.take_on(state);
            }
        }
        Ok(())
    }

    /// A CSR as the target has it now, where the model's copy may be partial or out of date.
    pub fn observed_csr(&self, number: u16) -> Option<u64> {
        const SEED: u16 = 0x015;
        let mut shared = self.handle.lock();
        let is_wanted = shared.fetching != Fetching::Drawing
            && self.tick() == shared.trace.length()
            && number != SEED;
        shared.target.as_mut().filter(|_| is_wanted)?.register(Register::Csr(number)).ok()?
    }
}
