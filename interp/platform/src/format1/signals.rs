//! Signals: their actions, which are blocked and pending, and their delivery.

use super::errno::{EAGAIN, EINTR, EINVAL, ENOMEM, EPERM, ESRCH, Failure, Outcome, require};
use super::kernel::{Kernel, SP, field, pack};
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;
use std::sync::Arc;
use strata_machine::{Halt, SignalRecord};

pub(super) const SIGILL: u8 = 4;
pub(super) const SIGTRAP: u8 = 5;
pub(super) const SIGBUS: u8 = 7;
const SIGKILL: u8 = 9;
pub(super) const SIGSEGV: u8 = 11;
pub(super) const SIGPIPE: u8 = 13;
const SIGSTOP: u8 = 19;
const FIRST_REAL_TIME: u8 = 32;
const LAST_SIGNAL: u64 = 64;
const NAMES: &str = "HUP INT QUIT ILL TRAP ABRT BUS FPE KILL USR1 SEGV USR2 PIPE ALRM TERM STKFLT CHLD CONT STOP \
    TSTP TTIN TTOU URG XCPU XFSZ VTALRM PROF WINCH IO PWR SYS";
/// With no job control, the signals that would stop the process are ignored too.
const IGNORED_BY_DEFAULT: [u8; 8] = [17, 18, 19, 20, 21, 22, 23, 28];
const MAX_QUEUED: usize = 1024;

const SIG_DFL: u64 = 0;
const SIG_IGN: u64 = 1;
pub(super) const SA_ONSTACK: u64 = 0x0800_0000;
const SA_RESTART: u64 = 0x1000_0000;
const SA_NODEFER: u64 = 0x4000_0000;
const SA_RESETHAND: u64 = 0x8000_0000;
const SI_USER: i32 = 0;
const SI_TKILL: i32 = -6;
const SS_ONSTACK: u64 = 1;
const SS_DISABLE: u64 = 2;
const MINSIGSTKSZ: u64 = 2048;
pub(super) const SIGINFO_BYTES: u64 = 128;

#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub(super) struct Action {
    pub handler: u64,
    pub flags: u64,
    mask: u64,
}

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Signal {
    pub number: u8,
    pub code: i32,
    /// The start of the union in `siginfo_t`.
    pub fields: Vec<u8>,
    /// For the user, if it ends the program.
    pub cause: String,
}

impl Signal {
    pub fn fatal(self) -> Halt {
        let name = NAMES
            .split(' ')
            .nth(usize::from(self.number).wrapping_sub(1))
            .map_or(format!("SIG{}", self.number), |name| format!("SIG{name}"));
        Halt::Signal { number: self.number.into(), name, detail: self.cause }
    }

    /// Its `siginfo_t`.
    pub fn information(&self, word: u64) -> Vec<u8> {
        let mut bytes = pack([(self.number.into(), 8), (u64::from(self.code as u32), word)]);
        bytes.extend(&self.fields);
        bytes.resize(SIGINFO_BYTES as usize, 0);
        bytes
    }
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct Signals {
    actions: Arc<BTreeMap<u8, Action>>,
    pub blocked: u64,
    /// The mask that a wait replaced, to be put back when the handler returns.
    suspended_mask: Option<u64>,
    pending: Vec<Signal>,
    /// Its address and size.
    pub alternate_stack: Option<(u64, u64)>,
}

fn bit(number: u8) -> u64 {
    1 << (number.wrapping_sub(1) % 64)
}

impl Signals {
    fn action(&self, number: u8) -> Action {
        self.actions.get(&number).copied().unwrap_or_default()
    }

    fn ignores(&self, number: u8) -> bool {
        let handler = self.action(number).handler;
        handler == SIG_IGN || (handler == SIG_DFL && IGNORED_BY_DEFAULT.contains(&number))
    }

    /// Whether the signal would end a wait.
    pub fn interrupts(&self, number: u8) -> bool {
        self.blocked & bit(number) == 0 && !self.ignores(number)
    }

    pub fn has_handler_for(&self, number: u8) -> bool {
        self.interrupts(number) && self.action(number).handler != SIG_DFL
    }

    pub fn block(&mut self, mask: u64) {
        self.blocked = mask & !(bit(SIGKILL) | bit(SIGSTOP));
    }

    /// An ordinary signal is pending at most once.
    pub fn send(&mut self, signal: Signal) {
        let is_dropped = self.ignores(signal.number) && self.blocked & bit(signal.number) == 0;
        let is_repeat = signal.number < FIRST_REAL_TIME
            && self.pending.iter().any(|other| other.number == signal.number);
        if !is_dropped && !is_repeat {
            self.pending.push(signal);
        }
    }

    /// The place of the lowest pending signal in `set`.
    fn first_in(&self, set: u64) -> Option<usize> {
        (0..self.pending.len())
            .filter(|&index| set & bit(self.pending[index].number) != 0)
            .min_by_key(|&index| self.pending[index].number)
    }

    pub fn is_on_alternate_stack(&self, pointer: u64) -> bool {
        self.alternate_stack.is_some_and(|(base, size)| pointer > base && pointer - base <= size)
    }

    /// The fields of a `stack_t`.
    pub fn describe_alternate_stack(&self, pointer: u64) -> [u64; 3] {
        let flags = if self.is_on_alternate_stack(pointer) { SS_ONSTACK } else { 0 };
        self.alternate_stack.map_or([0, SS_DISABLE, 0], |(base, size)| [base, flags, size])
    }
}

fn signal_number(number: u64) -> Outcome<u8> {
    require((1..=LAST_SIGNAL).contains(&number), EINVAL).map(|()| number as u8)
}

impl Kernel<'_, '_> {
    pub fn deliver_signals(&mut self) -> Result<(), Halt> {
        while let Some(index) = self.process.signals.first_in(!self.process.signals.blocked) {
            let signal = self.process.signals.pending.remove(index);
            if !self.process.signals.ignores(signal.number) {
                self.deliver(signal)?;
            }
        }
        if let Some(mask) = self.process.signals.suspended_mask.take() {
            self.process.signals.blocked = mask;
        }
        Ok(())
    }

    /// Runs the handler, or ends the program if there is none that may run.
    pub fn deliver(&mut self, signal: Signal) -> Result<(), Halt> {
        let (signals, number) = (&mut self.process.signals, signal.number);
        if !signals.has_handler_for(number) {
            // What the program stored in a shared file outlives it.
            _ = self.write_back_shared();
            return Err(signal.fatal());
        }
        let (action, mask) =
            (signals.action(number), signals.suspended_mask.take().unwrap_or(signals.blocked));
        signals.block(
            signals.blocked
                | action.mask
                | if action.flags & SA_NODEFER == 0 { bit(number) } else { 0 },
        );
        if action.flags & SA_RESETHAND != 0 {
            Arc::make_mut(&mut signals.actions).remove(&number);
        }
        self.entered = Some(SignalRecord {
            tick: self.guest.tick,
            number,
            pc: self.pc(),
            stack: self.register(SP),
        });
        self.push_frame(&signal, action, mask).map_err(|failure| match failure {
            Failure::Halt(halt) => halt,
            Failure::Errno(_) => Signal {
                number: SIGSEGV,
                cause: format!("{}, and the stack has no room for the handler", signal.cause),
                ..signal
            }
            .fatal(),
        })
    }

    pub fn next_handler_restarts(&self) -> bool {
        let signals = &self.process.signals;
        signals.first_in(!signals.blocked).is_none_or(|index| {
            signals.action(signals.pending[index].number).flags & SA_RESTART != 0
        })
    }

    /// A signal that the process causes itself.
    pub fn raise(&mut self, number: u8, cause: &str) {
        self.process.signals.send(self.own_signal(number, SI_USER, cause));
    }

    fn own_signal(&self, number: u8, code: i32, cause: &str) -> Signal {
        let identity = &self.process.identity;
        Signal {
            number,
            code,
            fields: pack([(identity.pid.into(), 4), (identity.user.into(), 4)]),
            cause: cause.to_owned(),
        }
    }

    /// No signal leaves the process.
    fn send_to(&mut self, pid: i32, number: u64, change: impl FnOnce(&mut Signal)) -> Outcome {
        require(pid == 0 || pid.unsigned_abs() == self.process.identity.pid, ESRCH)?;
        require(self.process.signals.pending.len() < MAX_QUEUED, EAGAIN)?;
        if number != 0 {
            let mut signal =
                self.own_signal(signal_number(number)?, SI_USER, "it sent the signal to itself");
            change(&mut signal);
            self.process.signals.send(signal);
        }
        Ok(0)
    }

    pub fn kill(&mut self, pid: i32, number: u64) -> Outcome {
        self.send_to(pid, number, |_| {})
    }

    pub fn kill_thread(&mut self, thread: i32, number: u64) -> Outcome {
        self.send_to(thread, number, |signal| signal.code = SI_TKILL)
    }

    pub fn queue_signal(&mut self, pid: i32, number: u64, address: u64) -> Outcome {
        let (given, union) = (self.read_bytes(address, SIGINFO_BYTES)?, 8 + self.word() as usize);
        self.send_to(pid, number, |signal| {
            (signal.code, signal.fields) = (field(&given, 8, 4) as i32, given[union..].to_vec())
        })
    }

    pub fn set_action(&mut self, number: u64, new: u64, old: u64, mask_size: u64) -> Outcome {
        let (number, word) = (signal_number(number)?, self.word());
        require(mask_size == 8 && (new == 0 || ![SIGKILL, SIGSTOP].contains(&number)), EINVAL)?;
        let previous = self.process.signals.action(number);
        if new != 0 {
            let ([handler, flags], [mask]) =
                (self.read_fields(new, word)?, self.read_fields(new.wrapping_add(2 * word), 8)?);
            let signals = &mut self.process.signals;
            Arc::make_mut(&mut signals.actions).insert(number, Action { handler, flags, mask });
            if signals.ignores(number) {
                signals.pending.retain(|signal| signal.number != number);
            }
        }
        if old != 0 {
            self.write_bytes(
                old,
                &pack([(previous.handler, word), (previous.flags, word), (previous.mask, 8)]),
            )?;
        }
        Ok(0)
    }

    pub fn set_blocked(&mut self, how: u64, new: u64, old: u64, mask_size: u64) -> Outcome {
        require(mask_size == 8, EINVAL)?;
        let previous = self.process.signals.blocked;
        if new != 0 {
            let [set] = self.read_fields(new, 8)?;
            self.process
                .signals
                .block(*[previous | set, previous & !set, set].get(how as usize).ok_or(EINVAL)?);
        }
        if old != 0 {
            self.write_fields(old, 8, &[previous])?;
        }
        Ok(0)
    }

    pub fn pending_signals(&mut self, address: u64) -> Outcome {
        let set =
            self.process.signals.pending.iter().fold(0, |set, signal| set | bit(signal.number));
        self.write_fields(address, 8, &[set]).map(|()| 0)
    }

    pub fn suspend(&mut self, mask: u64) -> Outcome {
        self.block_while_waiting(mask)?;
        Err(self.wait_for_signal("waits for a signal"))
    }

    /// Blocks the set at `address` until this call is over. It fails if that lets a signal through.
    pub fn block_while_waiting(&mut self, address: u64) -> Outcome<()> {
        let [mask] = self.read_fields(address, 8)?;
        let signals = &mut self.process.signals;
        signals.suspended_mask = Some(signals.blocked);
        signals.block(mask);
        let is_pending = signals.pending.iter().any(|signal| signals.interrupts(signal.number));
        require(!is_pending, EINTR)
    }

    /// `rt_sigtimedwait`.
    pub fn await_signal(&mut self, set: u64, information: u64, timeout: u64) -> Outcome {
        let [set] = self.read_fields(set, 8)?;
        if self.process.signals.first_in(set).is_none() {
            let limit = (timeout != 0).then(|| self.read_duration(timeout)).transpose()?;
            let blocked = self.process.signals.blocked;
            self.process.signals.blocked &= !set;
            let waited = match limit {
                Some(_) => self.pause(),
                None => Err(self.wait_for_signal("waits for a signal")),
            };
            self.process.signals.blocked = blocked;
            if self.process.signals.first_in(set).is_none() {
                return waited.and(Err(EAGAIN.into()));
            }
        }
        let index = self.process.signals.first_in(set).ok_or(EAGAIN)?;
        let signal = self.process.signals.pending.remove(index);
        if information != 0 {
            self.write_bytes(information, &signal.information(self.word()))?;
        }
        Ok(signal.number.into())
    }

    pub fn set_alternate_stack(&mut self, new: u64, old: u64) -> Outcome {
        let (pointer, word) = (self.register(SP), self.word());
        let previous = self.process.signals.describe_alternate_stack(pointer);
        if new != 0 {
            let [base, flags, size] = self.read_fields(new, word)?;
            require(!self.process.signals.is_on_alternate_stack(pointer), EPERM)?;
            require(flags & SS_DISABLE != 0 || size >= MINSIGSTKSZ, ENOMEM)?;
            self.process.signals.alternate_stack =
                (flags & SS_DISABLE == 0).then_some((base, size));
        }
        if old != 0 {
            self.write_fields(old, word, &previous)?;
        }
        Ok(0)
    }
}
