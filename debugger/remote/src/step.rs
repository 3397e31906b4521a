//! Making a live target execute exactly one instruction.

use crate::observe::{Observer, SIGINT, SIGSEGV, SIGTRAP, is_asynchronous, signal_of};
use crate::predict::Prediction;
use crate::register::{Register, csr};
use crate::trace::{AreaKind, End, Signal};
use crate::{Follower, Policy, RemoteError, Stepped};
use std::time::Duration;
use strata_base::Control;
use strata_gdb::{Point, PointKind};
use strata_isa::abi::cause::USER_CALL;

pub const ASLEEP: &str = "the hart waits for an interrupt, and none has come";
/// How long a step may take. A system call can block, so there is no limit for one.
const LONGEST_STEP: Duration = Duration::from_secs(5);
/// How many entries of a vectored trap handler an interrupt can arrive at.
const VECTORS: u64 = 16;

impl Follower {
    /// Gives a reason to go no further, if there is one.
    pub(crate) fn step_target(
        &mut self,
        observer: &mut Observer,
        prediction: &Prediction,
        policy: Policy,
        control: &Control,
    ) -> Result<Option<Stepped>, RemoteError> {
        if let Some(number) = self.deferred_signals.pop() {
            observer.step.signal = Some(Signal { number, ..Signal::default() });
            return Ok(None);
        }
        let (effects, is_process) = (&prediction.effects, self.board.is_process);
        // A step without the signal would lose it. A breakpoint instruction raises its own again.
        if let Some(number) = self.announced_signal.take_if(|number| *number != SIGTRAP)
            && self.signals.passes(number)
        {
            let read_only = number == SIGSEGV && self.is_read_only(&effects.stores)?;
            observer.step.signal = Some(Signal { number, read_only, registers: Vec::new() });
            return Ok(None);
        }
        let is_call = is_process && effects.trap.is_some_and(|trap| trap.cause == USER_CALL);
        // Only a call is worth interrupting: a step that is cancelled would be half known.
        let patience =
            if is_call { control.clone() } else { Control::default().with_timeout(LONGEST_STEP) };
        let sleeps = effects.waits && !is_process && self.handle.habits().overshoots_waits;
        if effects.waits && self.takes_turns && !self.has_pending_interrupt()? {
            return Ok(Some(Stepped::Asleep));
        }
        let is_semihosting = !is_process && self.is_semihosting_call(prediction);
        let stopped = if !sleeps {
            observer.step(None, !effects.device_stores.is_empty() || is_semihosting, &patience)?
        } else if self.before(csr::MIE) == Some(0) {
            return Ok(Some(Stepped::Asleep));
        } else {
            self.wait(prediction, &control.with_timeout(LONGEST_STEP))?
        };
        let number = match stopped {
            Ok(number) => number,
            Err(end) => return Ok(Some(self.end(end))),
        };
        observer.read_general(|register| self.before(register))?;
        let (from, to) = (self.machine.pc(), self.target_pc(observer)?);
        let was_stopped = number == SIGINT && (sleeps || patience.check().is_err());
        if was_stopped
            && !is_process
            && (to == from || (sleeps && to == prediction.hart.get(self.model.pc())))
        {
            self.handle.lock().target()?.set_register(Register::Pc, from)?;
            return Ok(Some(Stepped::Asleep));
        }
        let is_breakpoint = to == from && effects.trap.is_some() && !is_call;
        if is_process && !was_stopped && (number != SIGTRAP || is_breakpoint) {
            let is_held = !policy.checks && to == from;
            if is_held
                && number != SIGTRAP
                && !self.signals.stops(number)
                && is_asynchronous(number)
            {
                self.announced_signal = Some(number);
                return self.step_target(observer, prediction, policy, control);
            } else if is_held
                && self.signals.stops(number)
                && self.announced_signal.replace(number).is_none()
            {
                return Ok(Some(Stepped::Signalled(number)));
            }
            let read_only = number == SIGSEGV && self.is_read_only(&effects.stores)?;
            observer.step.signal = Some(Signal { number, read_only, registers: Vec::new() });
        }
        self.announced_signal = None;
        Ok(None)
    }

    fn has_pending_interrupt(&self) -> Result<bool, RemoteError> {
        let pending = self.handle.lock().target()?.register(csr::MIP)?;
        Ok(pending
            .zip(self.before(csr::MIE))
            .is_none_or(|(pending, enabled)| pending & enabled != 0))
    }

    /// QEMU's step over a `wfi` takes the next instruction with it, so breakpoints stand in for one.
    fn wait(
        &self,
        prediction: &Prediction,
        patience: &Control,
    ) -> Result<Result<u8, End>, RemoteError> {
        let vectors = csr::TRAPS.iter().filter_map(|trap| self.before(trap.vector));
        let handlers = vectors.flat_map(|vector| {
            (0..if vector & 1 == 1 { VECTORS } else { 1 })
                .map(move |code| (vector & !3).wrapping_add(4 * code))
        });
        let places = handlers
            .chain([prediction.hart.get(self.model.pc())])
            .filter(|&place| place != self.machine.pc());
        let points: Vec<_> =
            places.map(|address| Point { kind: PointKind::Software, address, length: 4 }).collect();
        Ok(signal_of(self.run_to_points(&points, true, patience)?, true)?)
    }

    /// No stub lists a process's permissions, but the program's file or a refused write shows them.
    fn is_read_only(&self, stores: &[(u64, Vec<u8>)]) -> Result<bool, RemoteError> {
        for &(address, ref bytes) in stores {
            let kind = self.board.area(address).map(|area| area.kind);
            if matches!(kind, Some(AreaKind::Program { writable: false, .. })) {
                return Ok(true);
            }
            let mut shared = self.handle.lock();
            let target = shared.target()?;
            match target
                .read_memory(address, bytes.len())
                .and_then(|same| target.write_memory(address, &same))
            {
                Err(error) if error.is_refusal() => return Ok(true),
                rewritten => rewritten?,
            }
        }
        Ok(false)
    }

    /// Lets a process have the signal that it stopped with. Gives its end, if that was fatal.
    pub(crate) fn deliver(
        &self,
        observer: &mut Observer,
        number: u8,
        control: &Control,
    ) -> Result<Option<End>, RemoteError> {
        if let Err(end) = observer.step(Some(number), false, control)? {
            return Ok(Some(end));
        }
        let registers = self.handle.lock().target()?.state()?;
        observer.step.signal.iter_mut().for_each(|signal| signal.registers.clone_from(&registers));
        observer.forget_memory();
        Ok(None)
    }
}
