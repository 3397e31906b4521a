//! What each signal does, which are blocked, and waiting for them.

use super::record::Shown;
use super::record::bit;
use crate::linux::errno::{Outcome, fail, require};
use crate::linux::kernel::{Kernel, SP, pack};
use crate::linux::table::pair;
use crate::linux::tables::{Action, Awaited, Mask, Pid, Thread};
use crate::linux::tasks::Restart;
use libc::{
    EINVAL, SIGCHLD, SIGCONT, SIGKILL, SIGSTOP, SIGTSTP, SIGTTIN, SIGTTOU, SIGURG, SIGWINCH,
};

const LAST_SIGNAL: u64 = 64;
const SS_ONSTACK: u64 = 1;
const SS_DISABLE: u64 = 2;
const SS_AUTODISARM: u64 = 1 << 31;
const MINSIGSTKSZ: u64 = 2048;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Disposition {
    Ignore,
    End,
    Stop,
    Handle(Action),
}

pub(super) fn signal_number(number: u64) -> Outcome<i32> {
    require((1..=LAST_SIGNAL).contains(&u64::from(number as u32)), EINVAL).map(|()| number as i32)
}

/// The fields of a `stack_t`.
pub(super) fn describe_alternate_stack(thread: &Thread, pointer: u64) -> [u64; 3] {
    let flags = if thread.is_on_alternate_stack(pointer) { SS_ONSTACK } else { 0 };
    thread.alternate_stack.map_or([0, SS_DISABLE, 0], |(base, size)| [base, flags, size])
}

impl Kernel<'_, '_> {
    pub fn action(&self, pid: Pid, number: i32) -> Action {
        self.tables.actions.get(pair(pid, number as u32)).copied().unwrap_or_default()
    }

    pub(super) fn disposition(&self, pid: Pid, number: i32) -> Disposition {
        let action = self.action(pid, number);
        match (action.handler as usize, number) {
            (libc::SIG_IGN, _) | (libc::SIG_DFL, SIGCHLD | SIGCONT | SIGURG | SIGWINCH) => {
                Disposition::Ignore
            }
            // No shell is there to let the first process go on.
            (libc::SIG_DFL, SIGSTOP | SIGTSTP | SIGTTIN | SIGTTOU)
                if pid == self.system().first =>
            {
                Disposition::Ignore
            }
            (libc::SIG_DFL, SIGSTOP | SIGTSTP | SIGTTIN | SIGTTOU) => Disposition::Stop,
            (libc::SIG_DFL, _) => Disposition::End,
            _ => Disposition::Handle(action),
        }
    }

    /// Whether a signal that is sent to strata could end a wait without ending the program.
    pub fn handles_outside_signals(&self) -> bool {
        let usual = [libc::SIGHUP, libc::SIGINT, libc::SIGTERM, libc::SIGUSR1, libc::SIGUSR2];
        usual.iter().any(|&number| {
            matches!(self.disposition(self.system().first, number), Disposition::Handle(_))
        })
    }

    pub fn mask_of(&self, hart: u32) -> Mask {
        self.tables.masks.get(hart).copied().unwrap_or_default()
    }

    pub(super) fn set_mask(&mut self, blocked: u64, suspended: Option<u64>) {
        let blocked = blocked & !(bit(SIGKILL) | bit(SIGSTOP));
        self.tables.masks.insert(self.hart(), Mask { blocked, suspended });
        self.stir_for_pending(self.pid());
    }

    pub fn set_action(&mut self, number: u64, new: u64, old: u64, mask_size: u64) -> Outcome {
        let (number, word, pid) = (signal_number(number)?, self.word(), self.pid());
        require(mask_size == 8 && (new == 0 || ![SIGKILL, SIGSTOP].contains(&number)), EINVAL)?;
        let previous = self.action(pid, number);
        if new != 0 {
            let ([handler, flags], [mask]) =
                (self.read_fields(new, word)?, self.read_fields(new.wrapping_add(2 * word), 8)?);
            self.tables.actions.insert(pair(pid, number as u32), Action { handler, flags, mask });
            if self.disposition(pid, number) == Disposition::Ignore {
                self.drop_pending(pid, bit(number));
            }
        }
        if old != 0 {
            self.write_bytes(
                old,
                pack([(previous.handler, word), (previous.flags, word), (previous.mask, 8)]),
            )?;
        }
        Ok(0)
    }

    pub fn set_blocked(&mut self, how: u64, new: u64, old: u64, mask_size: u64) -> Outcome {
        require(mask_size == 8, EINVAL)?;
        let previous = self.mask_of(self.hart()).blocked;
        if new != 0 {
            let [set] = self.read_fields(new, 8)?;
            self.set_mask(
                *[previous | set, previous & !set, set].get(how as usize).ok_or(EINVAL)?,
                None,
            );
        }
        self.offer_fields(old, 8, &[previous])
    }

    /// Blocks the set at `address`, if there is one, until this call is over.
    pub fn block_while_waiting(&mut self, address: u64) -> Outcome<()> {
        let mask = self.mask_of(self.hart());
        if address != 0 && mask.suspended.is_none() {
            let [set] = self.read_fields(address, 8)?;
            self.set_mask(set, Some(mask.blocked));
        }
        Ok(())
    }

    pub fn suspend(&mut self, mask: u64) -> Outcome {
        self.block_while_waiting(mask)?;
        Err(self.block(Awaited::Signal(0), None, Restart::Never))
    }

    /// `rt_sigtimedwait`.
    pub fn await_signal(&mut self, set: u64, information: u64, timeout: u64) -> Outcome {
        let ([set], limit) = (self.read_fields(set, 8)?, self.optional_time(timeout)?);
        if let Some(signal) = self.take_pending(set) {
            if information != 0 {
                self.write_bytes(information, signal.information(self.word()))?;
            }
            return Ok(signal.number.into());
        }
        let until = self.deadline(limit)?;
        if self.has_passed(until)? {
            fail(libc::EAGAIN)
        } else {
            Err(self.block(Awaited::Signal(set), until, Restart::Never))
        }
    }

    pub fn set_alternate_stack(&mut self, new: u64, old: u64) -> Outcome {
        let (pointer, word) = (self.register(SP), self.word());
        let previous = describe_alternate_stack(self.thread(), pointer);
        if new != 0 {
            let [base, flags, size] = self.read_fields(new, word)?;
            require(!self.thread().is_on_alternate_stack(pointer), libc::EPERM)?;
            require(u64::from(flags as u32) & !SS_AUTODISARM <= SS_DISABLE, EINVAL)?;
            require(flags & SS_DISABLE != 0 || size >= MINSIGSTKSZ, libc::ENOMEM)?;
            self.thread_mut().alternate_stack = (flags & SS_DISABLE == 0).then_some((base, size));
        }
        self.offer_fields(old, word, &previous)
    }
}
