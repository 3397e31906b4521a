//! The target's turn. A live target's answers are added to the trace; a past step's come from it.

use crate::RemoteError;
use crate::epoch::Handle;
use crate::register::Register;
use crate::trace::{End, Step};
use strata_base::Control;
use strata_gdb::{StopReply, TargetError};

/// GDB's number for the stop after a step or at a breakpoint.
pub(crate) const SIGTRAP: u8 = 5;
pub(crate) const SIGINT: u8 = 2;
pub(crate) const SIGSEGV: u8 = 11;

/// Whether a signal comes from outside, rather than from the instruction: it is none of SIGILL,
/// SIGTRAP, SIGFPE, SIGBUS and SIGSEGV.
pub(crate) fn is_asynchronous(number: u8) -> bool {
    !matches!(number, 4 | SIGTRAP | 8 | 10 | SIGSEGV)
}

pub(crate) struct Observer {
    pub handle: Handle,
    pub step: Step,
    pub is_live: bool,
}

/// The number of the signal that stopped the target, unless the program is over.
pub(crate) fn signal_of(
    reply: Result<StopReply, TargetError>,
    may_switch_off: bool,
) -> Result<Result<u8, End>, TargetError> {
    match reply {
        Ok(StopReply::Signal { number, .. }) => Ok(Ok(number)),
        Ok(StopReply::Exited(status)) => Ok(Err(End::Exited(status))),
        Ok(StopReply::Killed(signal)) => Ok(Err(End::Killed(signal))),
        Err(TargetError::Closed { mid_packet: false }) if may_switch_off => {
            Ok(Err(End::SwitchedOff))
        }
        Err(error) => Err(error),
    }
}

impl Observer {
    /// Steps a live target.
    pub fn step(
        &self,
        signal: Option<u8>,
        may_switch_off: bool,
        control: &Control,
    ) -> Result<Result<u8, End>, RemoteError> {
        Ok(signal_of(self.handle.lock().target()?.step(signal, control), may_switch_off)?)
    }

    /// Reads a live target's general registers, and keeps those that are not as in `before`.
    pub fn read_general(
        &mut self,
        before: impl Fn(Register) -> Option<u64>,
    ) -> Result<(), RemoteError> {
        let general = self.handle.lock().target()?.general_registers()?;
        self.step.registers.extend(
            general.into_iter().filter(|(register, value)| before(*register) != Some(*value)),
        );
        Ok(())
    }

    /// `None` for a general register that has not changed, and for another that is not known.
    pub fn register(&mut self, register: Register) -> Result<Option<u64>, RemoteError> {
        let known =
            self.step.registers.iter().find(|known| known.0 == register).map(|known| known.1);
        if known.is_some() || !self.is_live || register.is_general() {
            return Ok(known);
        }
        let value = self.handle.lock().target()?.register(register)?;
        self.step.registers.extend(value.map(|value| (register, value)));
        Ok(value)
    }

    /// Adds a live target's memory to the step, if it can be read.
    pub fn read_memory(&mut self, address: u64, length: usize) -> Result<(), RemoteError> {
        match self.handle.lock().target()?.read_memory(address, length) {
            Ok(bytes) => self.step.memory.push((address, bytes)),
            Err(error) if error.is_refusal() => {}
            Err(error) => return Err(error.into()),
        }
        Ok(())
    }

    /// Something other than the model may have changed memory.
    pub fn forget_memory(&mut self) {
        if self.is_live && self.step.epoch.is_none() {
            self.step.epoch = Some(self.handle.begin_epoch());
        }
    }
}
