//! Sending signals, and acting on those that are pending.

use super::actions::{Disposition, signal_number};
use super::record::{SIGINFO_BYTES, bit};
use crate::host::sys;
use crate::linux::errno::{Failure, Outcome, fail, require};
use crate::linux::kernel::{Kernel, field, pack};
use crate::linux::table::pair;
use crate::linux::tables::{Action, Awaited, Pid, ProcessState, Signal};
use libc::{ESRCH, SIGCONT, SIGKILL, SIGSTOP, SIGTSTP, SIGTTIN, SIGTTOU};
use strata_machine::wire::Effect;

const FIRST_REAL_TIME: u8 = 32;
const MOST_QUEUED: usize = 4096;
/// As `wait` reports a continuation.
const CONTINUED: i32 = 0xffff;

#[derive(Clone, Copy)]
pub(in crate::linux) enum Recipient {
    Process(Pid),
    /// By its hart.
    Thread(u32),
}

impl Kernel<'_, '_> {
    /// The keys of the signals that a thread could take, its own first.
    fn pending_for(&self, hart: u32) -> impl Iterator<Item = (u64, &Signal)> {
        let owners = self
            .tables
            .threads
            .get(hart)
            .map(|thread| [(thread.id, true), (thread.process, false)]);
        owners.into_iter().flatten().flat_map(|(owner, is_for_thread)| {
            let queue = self
                .tables
                .pending
                .of(owner)
                .filter(move |(_, it)| it.is_for_thread == is_for_thread);
            queue.map(move |(place, signal)| (pair(owner, place), signal))
        })
    }

    /// The lowest signal of `set` that is pending for the running thread.
    fn first_pending(&self, set: u64) -> Option<(u64, &Signal)> {
        self.pending_for(self.hart())
            .filter(|(_, it)| set & bit(it.number) != 0)
            .min_by_key(|(_, it)| it.number)
    }

    pub fn take_pending(&mut self, set: u64) -> Option<Signal> {
        let key = self.first_pending(set)?.0;
        self.tables.pending.remove(key)
    }

    fn pending_set_of(&self, hart: u32) -> u64 {
        self.pending_for(hart).fold(0, |set, (_, signal)| set | bit(signal.number))
    }

    pub fn pending_set(&self) -> u64 {
        self.pending_set_of(self.hart())
    }

    pub fn pending_anywhere_in(&self, pid: Pid) -> u64 {
        self.harts_of(pid).into_iter().fold(0, |set, hart| set | self.pending_set_of(hart))
    }

    pub fn drop_pending(&mut self, pid: Pid, set: u64) {
        for hart in self.harts_of(pid) {
            let dropped =
                self.pending_for(hart).filter(|(_, signal)| set & bit(signal.number) != 0);
            dropped
                .map(|(key, _)| key)
                .collect::<Vec<_>>()
                .into_iter()
                .for_each(|key| _ = self.tables.pending.remove(key));
        }
    }

    /// What the signal that would end a wait of the running thread does, if there is one.
    pub fn interrupting_action(&self) -> Option<Action> {
        let blocked = self.mask_of(self.hart()).blocked;
        let deliverable =
            self.pending_for(self.hart()).filter(|(_, signal)| blocked & bit(signal.number) == 0);
        let actions = deliverable.filter_map(|(_, signal)| {
            match self.disposition(self.pid(), signal.number.into()) {
                Disposition::Ignore => None,
                Disposition::Handle(action) => Some((signal.number, action)),
                Disposition::End | Disposition::Stop => Some((signal.number, Action::default())),
            }
        });
        actions.min_by_key(|(number, _)| *number).map(|(_, action)| action)
    }

    /// Has each thread of the process that waits, and could take a pending signal, look again.
    pub fn stir_for_pending(&mut self, pid: Pid) {
        if self.tables.pending.is_empty() {
            return;
        }
        for hart in self.harts_of(pid) {
            let awaited = match self.tables.waits.get(hart).map(|wait| &wait.on) {
                Some(Awaited::Signal(set)) => *set,
                _ => 0,
            };
            if self.pending_set_of(hart) & (!self.mask_of(hart).blocked | awaited) != 0 {
                self.stir(hart);
            }
        }
    }

    /// Says whether the signal was queued. It can end any process, the running one included.
    pub fn send_signal(&mut self, recipient: Recipient, mut signal: Signal) -> Outcome<bool> {
        let (pid, owner, harts) = match recipient {
            Recipient::Process(pid) => (pid, pid, self.harts_of(pid)),
            Recipient::Thread(hart) => {
                let thread = self.tables.threads.get(hart).ok_or(ESRCH)?;
                (thread.process, thread.id, vec![hart])
            }
        };
        let (number, process) =
            (i32::from(signal.number), self.tables.processes.get(pid).ok_or(ESRCH)?);
        if let Some(on_host) =
            process.on_host.filter(|_| self.branch.is_none() && !harts.is_empty())
        {
            return Ok(sys::kill(on_host, number as u64).map(|_| false)?);
        } else if harts.is_empty() || self.worlds.withheld & bit(number) != 0 && number != SIGKILL {
            return Ok(false);
        } else if number == SIGCONT {
            self.drop_pending(pid, [SIGSTOP, SIGTSTP, SIGTTIN, SIGTTOU].into_iter().map(bit).sum());
            self.change_state(pid, ProcessState::Running, CONTINUED)?;
        }
        signal.is_for_thread = matches!(recipient, Recipient::Thread(_));
        let is_blocked = harts.iter().all(|&hart| self.mask_of(hart).blocked & bit(number) != 0);
        let is_same = |(_, other): (u32, &Signal)| {
            (other.number, other.is_for_thread) == (signal.number, signal.is_for_thread)
        };
        match self.disposition(pid, number) {
            Disposition::Ignore if !is_blocked => return Ok(false),
            Disposition::End if !is_blocked => {
                return self.end_by_signal(pid, signal).map(|()| false);
            }
            Disposition::Stop if !is_blocked => {
                return self.stop_process(pid, number).map(|()| false);
            }
            // An ordinary signal is pending at most once.
            _ if signal.number < FIRST_REAL_TIME && self.tables.pending.of(owner).any(is_same) => {
                return Ok(false);
            }
            _ => {
                let limits = self.tables.processes.get(pid).map(|process| &process.limits);
                let limit = limits.and_then(|limits| limits.get(&(libc::RLIMIT_SIGPENDING as u8)));
                let is_limited = signal.number >= FIRST_REAL_TIME && signal.code != libc::SI_USER;
                let most =
                    limit.filter(|_| is_limited).map_or(usize::MAX, |[soft, _]| *soft as usize);
                require(self.tables.pending.len() < MOST_QUEUED.min(most), libc::EAGAIN)?;
            }
        }
        let place =
            self.tables.pending.of(owner).next_back().map_or(0, |(last, _)| last.wrapping_add(1));
        self.tables.pending.insert(pair(owner, place), signal);
        self.stir_for_pending(pid);
        Ok(true)
    }

    fn stop_process(&mut self, pid: Pid, number: i32) -> Outcome<()> {
        self.change_state(pid, ProcessState::Stopped, number << 8 | 0x7f)
    }

    fn sent_by_running(&self, number: i32, code: i32, cause: String) -> Signal {
        Signal::new(
            number,
            code,
            pack([(self.pid().into(), 4), (self.system().user.into(), 4)]),
            cause,
        )
    }

    /// A signal that the running thread brings on itself.
    pub fn raise(&mut self, number: i32, cause: &str) -> Outcome<()> {
        let hart = self.hart();
        self.send_signal(
            Recipient::Thread(hart),
            self.sent_by_running(number, libc::SI_USER, cause.to_owned()),
        )?;
        if self.tables.threads.get(hart).is_some() { Ok(()) } else { Err(Failure::NoResult) }
    }

    /// `information` is the address of a `siginfo_t`, or zero. Signal 0 only asks who is there.
    fn send_to_all(
        &mut self,
        recipients: &[Recipient],
        number: u64,
        code: i32,
        information: u64,
    ) -> Outcome {
        let number = if number as u32 == 0 { 0 } else { signal_number(number)? };
        require(!recipients.is_empty(), ESRCH)?;
        let mut signal = self.sent_by_running(number, code, String::new());
        if information != 0 {
            let given = self.read_bytes(information, SIGINFO_BYTES)?;
            (signal.code, signal.fields.0) =
                (field(&given, 8, 4) as i32, given[8 + self.word() as usize..][..32].to_vec());
        }
        let (own, hart) = (self.pid(), self.hart());
        for &recipient in recipients.iter().filter(|_| number != 0) {
            let is_own = match recipient {
                Recipient::Process(pid) => pid == own,
                Recipient::Thread(hart) => {
                    self.tables.threads.get(hart).is_some_and(|it| it.process == own)
                }
            };
            // No process may pass for the kernel, or for a call of `kill`.
            require(
                is_own || information == 0 || signal.code < 0 && signal.code != libc::SI_TKILL,
                libc::EPERM,
            )?;
            let cause = if is_own {
                "it sent the signal to itself".to_owned()
            } else {
                format!("process {own} sent it")
            };
            match self.send_signal(recipient, Signal { cause, ..signal.clone() }) {
                Err(Failure::Errno(ESRCH)) if recipients.len() > 1 => {}
                sent => _ = sent?,
            }
        }
        if self.tables.threads.get(hart).is_some() { Ok(0) } else { Err(Failure::NoResult) }
    }

    /// A signal to a group, or to all, reaches only guests.
    pub fn kill(&mut self, pid: i32, number: u64) -> Outcome {
        let (own, group) =
            (self.pid(), if pid == 0 { self.process().group } else { pid.unsigned_abs() });
        let chosen = self.tables.processes.iter().filter(|(id, process)| match pid {
            -1 => *id != u64::from(own),
            1.. => *id == pid as u64,
            _ => process.group == group,
        });
        let mut recipients: Vec<_> = chosen.map(|(id, _)| Recipient::Process(id as Pid)).collect();
        recipients.extend(
            self.hart_with_id(pid as Pid).filter(|_| recipients.is_empty()).map(Recipient::Thread),
        );
        // strata's own threads are no processes of the guest's world.
        if recipients.is_empty()
            && pid > 0
            && !std::path::Path::new(&format!("/proc/self/task/{pid}")).exists()
        {
            if number == 0 {
                self.require_host()?
            } else {
                self.require_first_run("signals a process of the host")?
            }
            return Ok(sys::kill(pid, number)?);
        }
        self.send_to_all(&recipients, number, libc::SI_USER, 0)
    }

    pub fn kill_thread(
        &mut self,
        pid: Option<i32>,
        id: i32,
        number: u64,
        information: u64,
    ) -> Outcome {
        if id <= 0 || pid.is_some_and(|pid| pid <= 0) {
            return fail(libc::EINVAL);
        }
        let is_in_process = |hart: &u32| {
            self.tables
                .threads
                .get(*hart)
                .is_some_and(|it| pid.is_none_or(|pid| it.process == pid as Pid))
        };
        let recipient = self.hart_with_id(id as Pid).filter(is_in_process).map(Recipient::Thread);
        self.send_to_all(recipient.as_slice(), number, libc::SI_TKILL, information)
    }

    pub fn queue_signal(&mut self, pid: i32, number: u64, information: u64) -> Outcome {
        let process = self.tables.processes.get(pid as Pid).map(|_| Recipient::Process(pid as Pid));
        let recipient = process.or_else(|| self.hart_with_id(pid as Pid).map(Recipient::Thread));
        self.send_to_all(recipient.as_slice(), number, libc::SI_QUEUE, information)
    }

    /// Those that were sent to strata go to the first process, or to all once that has ended.
    pub fn pass_on_outside_signals(&mut self, has_rung: bool) -> Outcome<()> {
        let signals = self
            .worlds
            .signals
            .as_ref()
            .filter(|it| self.branch.is_none() && (has_rung || it.has_any()));
        for number in signals.map(|signals| signals.take()).unwrap_or_default() {
            let first = self.system().first;
            let all = self.tables.processes.iter().map(|(pid, _)| pid as Pid);
            // A terminal sends these to its whole group, and they rarely come from elsewhere.
            let is_typed = [libc::SIGINT, libc::SIGQUIT, libc::SIGWINCH].contains(&number.into());
            let group = self.tables.processes.get(first).map(|process| process.group);
            let is_in_group = |pid: Pid| {
                self.tables
                    .processes
                    .get(pid)
                    .is_some_and(|it| Some(it.group) == group && it.on_host.is_none())
            };
            let is_gone = self.harts_of(first).is_empty();
            let chosen: Vec<Pid> = all
                .filter(|&pid| pid == first || is_gone || is_typed && is_in_group(pid))
                .collect();
            for pid in chosen {
                let signal = Signal::new(
                    number.into(),
                    libc::SI_USER,
                    Vec::new(),
                    "it was sent from outside",
                );
                crate::linux::errno::quietly(self.send_signal(Recipient::Process(pid), signal))?;
            }
        }
        Ok(())
    }

    /// Before the running thread goes on, acts on the signals that it does not block. Entering a
    /// handler is left to the next tick.
    pub fn settle_signals(&mut self) -> Outcome<()> {
        let (hart, pid) = (self.hart(), self.pid());
        if self.tables.waits.get(hart).is_some() {
            return Ok(());
        }
        let mask = self.mask_of(hart);
        while let Some((key, signal)) = self.first_pending(!mask.blocked) {
            let number = signal.number;
            let disposition = self.disposition(pid, number.into());
            if matches!(disposition, Disposition::Handle(_)) {
                self.defer(Effect::SignalDue(Some(number)));
                return Ok(());
            }
            match (disposition, self.tables.pending.remove(key)) {
                (Disposition::End, Some(signal)) => return self.end_by_signal(pid, signal),
                (Disposition::Stop, _) => self.stop_process(pid, number.into())?,
                _ => {}
            }
        }
        if let Some(blocked) = mask.suspended {
            self.set_mask(blocked, None);
            return self.settle_signals();
        }
        Ok(())
    }

    pub fn withdraw_signal(&mut self, number: u8) {
        self.take_pending(bit(number));
    }

    /// The tick that enters a handler. If the signal is not pending, the user has sent it.
    pub fn take_due_signal(&mut self, number: u8) -> Outcome<()> {
        self.defer(Effect::SignalDue(None));
        let hart = self.hart();
        if self.first_pending(bit(number)).is_none() {
            let signal =
                Signal::new(number.into(), libc::SI_USER, Vec::new(), "the debugger sent it");
            let withheld = std::mem::take(&mut self.worlds.withheld);
            let sent = self.send_signal(Recipient::Thread(hart), signal);
            self.worlds.withheld = withheld;
            crate::linux::errno::quietly(sent)?;
        }
        let is_ready =
            self.tables.threads.get(hart).is_some() && self.tables.waits.get(hart).is_none();
        if is_ready
            && let Some(signal) = self.take_pending(bit(number) & !self.mask_of(hart).blocked)
        {
            self.deliver(signal)?;
        }
        self.leave()
    }
}
