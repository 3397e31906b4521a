//! Processor time, which is a nanosecond for each tick. A thread is charged when its turn ends.

use crate::linux::errno::Outcome;
use crate::linux::kernel::Kernel;
use crate::linux::table::pair;
use crate::linux::tables::{Nanoseconds, Pid};

/// The key of the tick up to which all has been charged.
const SETTLED: u64 = 0;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(in crate::linux) enum Account {
    Thread(Pid),
    Process(Pid),
    /// Those that a process has waited for.
    Children(Pid),
}

impl Account {
    fn key(self) -> u64 {
        match self {
            Self::Thread(id) => pair(id, 0),
            Self::Process(pid) => pair(pid, 1),
            Self::Children(pid) => pair(pid, 2),
        }
    }
}

impl Kernel<'_, '_> {
    fn running_accounts(&self) -> impl Iterator<Item = Account> + use<> {
        let thread = self.tables.threads.get(self.hart());
        thread
            .map(|it| [Account::Thread(it.id), Account::Process(it.process)])
            .into_iter()
            .flatten()
    }

    pub fn time_used(&self, account: Account) -> Nanoseconds {
        let row = |key: u64| self.tables.used.get(key).copied().unwrap_or(0);
        let is_running = self.running_accounts().any(|it| it == account);
        let uncharged = if is_running { self.guest.tick.0.saturating_sub(row(SETTLED)) } else { 0 };
        row(account.key()).saturating_add(uncharged)
    }

    /// What a clock of processor time shows. A negative one names a thread or a process.
    pub fn processor_clock(&self, clock: i32) -> Outcome<Nanoseconds> {
        let (id, is_thread) = match clock {
            ..0 => (!(clock >> 3) as Pid, clock & 4 != 0),
            _ => (0, clock == libc::CLOCK_THREAD_CPUTIME_ID),
        };
        let (pid, _) = self.process_numbered(id as i32).map_err(|_| libc::EINVAL)?;
        let thread = if id == 0 { self.thread().id } else { id };
        Ok(self.time_used(if is_thread { Account::Thread(thread) } else { Account::Process(pid) }))
    }

    pub(super) fn charge_running_thread(&mut self) {
        for account in self.running_accounts() {
            self.tables.used.insert(account.key(), self.time_used(account));
        }
        self.tables.used.insert(SETTLED, self.guest.tick.0);
    }

    pub(super) fn close_account(&mut self, account: Account) {
        self.tables.used.remove(account.key());
    }

    /// A process's own time, and that of the children that it has waited for.
    pub(super) fn time_of_family(&self, pid: Pid) -> Nanoseconds {
        self.time_used(Account::Process(pid)).saturating_add(self.time_used(Account::Children(pid)))
    }

    /// The running process has waited for the end of a child.
    pub(super) fn inherit_time(&mut self, child: Pid) {
        let account = Account::Children(self.pid());
        let sum = self.time_used(account).saturating_add(self.time_of_family(child));
        self.tables.used.insert(account.key(), sum);
    }

    /// Drops a process that has ended.
    pub(super) fn forget_process(&mut self, pid: Pid) {
        self.tables.processes.remove(pid);
        self.tables.used.remove_all_of(pid);
    }
}
