//! Parents and children, groups and sessions.

use super::Restart;
use crate::linux::errno::{Outcome, quietly, require};
use crate::linux::kernel::{Kernel, pack};
use crate::linux::memory::Occasion;
use crate::linux::signals::Shown;
use crate::linux::signals::{Recipient, SIGINFO_BYTES};
use crate::linux::tables::{Awaited, Pid, Process, ProcessState, Signal};
use crate::linux::time::usage_of;
use libc::{EINVAL, EPERM, ESRCH, SIGCHLD, WCONTINUED, WEXITED, WNOHANG, WNOWAIT, WSTOPPED};

/// The options that choose children by how they were made. All count as the same here.
const KINDS: i32 = libc::__WALL | libc::__WCLONE | libc::__WNOTHREAD;

impl Kernel<'_, '_> {
    /// The signal that tells of a `status`, which is as `wait` gives it.
    fn news_of(&self, pid: Pid, status: i32, number: i32) -> Signal {
        let (code, detail) = match status {
            _ if libc::WIFCONTINUED(status) => (libc::CLD_CONTINUED, libc::SIGCONT),
            _ if libc::WIFSTOPPED(status) => (libc::CLD_STOPPED, libc::WSTOPSIG(status)),
            _ if libc::WIFEXITED(status) => (libc::CLD_EXITED, libc::WEXITSTATUS(status)),
            _ if libc::WCOREDUMP(status) => (libc::CLD_DUMPED, libc::WTERMSIG(status)),
            _ => (libc::CLD_KILLED, libc::WTERMSIG(status)),
        };
        let fields = pack([(pid.into(), 4), (self.system().user.into(), 4), (detail as u64, 4)]);
        Signal::new(number, code, fields, "its child changed state")
    }

    /// Tells the parent, if the state is new.
    pub fn change_state(&mut self, pid: Pid, state: ProcessState, status: i32) -> Outcome<()> {
        let Some(process) = self.tables.processes.get_mut(pid).filter(|it| it.state != state)
        else {
            return Ok(());
        };
        let has_ended = matches!(state, ProcessState::Ended(_));
        (process.state, process.news) = (state, (!has_ended).then_some(status));
        let (parent, number) =
            (process.parent, if has_ended { process.exit_signal.into() } else { SIGCHLD });
        let action = self.action(parent, SIGCHLD);
        let has = |flag: i32| action.flags as i32 & flag != 0;
        let is_unwanted = action.handler == libc::SIG_IGN as u64
            || has(libc::SA_NOCLDWAIT)
            || self.harts_of(parent).is_empty();
        if has_ended && is_unwanted && pid != self.system().first {
            self.forget_process(pid);
        }
        self.stir_all(|wait| wait.on == Awaited::Child);
        if (1..=64).contains(&number) && (has_ended || !has(libc::SA_NOCLDSTOP)) {
            quietly(
                self.send_signal(Recipient::Process(parent), self.news_of(pid, status, number)),
            )?;
        }
        Ok(())
    }

    /// The number and status of a child that has news. `None` if there is none, and no waiting.
    /// `chosen` is as for `wait4`.
    fn await_child(
        &mut self,
        chosen: i32,
        options: i32,
        usage: u64,
    ) -> Outcome<Option<(Pid, i32)>> {
        let (own, group) =
            (self.pid(), if chosen == 0 { self.process().group } else { chosen.unsigned_abs() });
        let is_chosen = |(pid, child): &(u64, &Process)| {
            child.parent == own
                && (chosen == -1
                    || if chosen > 0 { *pid == chosen as u64 } else { child.group == group })
        };
        let news = |(pid, child): (u64, &Process)| {
            let (status, option) = match child.state {
                ProcessState::Ended(status) => (status, WEXITED),
                ProcessState::Stopped => (child.news?, WSTOPPED),
                ProcessState::Running => (child.news?, WCONTINUED),
            };
            (options & option != 0).then_some((pid as Pid, status, option))
        };
        require(self.tables.processes.iter().any(|child| is_chosen(&child)), libc::ECHILD)?;
        let Some((pid, status, option)) =
            self.tables.processes.iter().filter(is_chosen).find_map(news)
        else {
            return if options & WNOHANG != 0 {
                Ok(None)
            } else {
                Err(self.block(Awaited::Child, None, Restart::IfAsked))
            };
        };
        self.offer_fields(usage, self.word(), &usage_of(self.time_of_family(pid), 0))?;
        if options & WNOWAIT == 0 && option == WEXITED {
            self.inherit_time(pid);
            self.forget_process(pid);
        } else if options & WNOWAIT == 0 {
            self.tables.processes.get_mut(pid).ok_or(ESRCH)?.news = None;
        }
        self.refresh_shared(Occasion::Input).map(|()| Some((pid, status)))
    }

    /// `wait4`.
    pub fn wait_for_status(
        &mut self,
        chosen: i32,
        address: u64,
        options: i32,
        usage: u64,
    ) -> Outcome {
        require(options & !(WNOHANG | WSTOPPED | WCONTINUED | KINDS) == 0, EINVAL)?;
        require(chosen != i32::MIN, ESRCH)?;
        let Some((pid, status)) = self.await_child(chosen, options | WEXITED, usage)? else {
            return Ok(0);
        };
        self.offer_fields(address, 4, &[status as u64]).map(|_| pid.into())
    }

    /// `waitid`.
    pub fn wait_for_information(
        &mut self,
        (kind, id): (u32, i32),
        address: u64,
        options: i32,
        usage: u64,
    ) -> Outcome {
        let events = WEXITED | WSTOPPED | WCONTINUED;
        require(
            options & events != 0 && options & !(events | WNOHANG | WNOWAIT | KINDS) == 0,
            EINVAL,
        )?;
        let chosen = match (kind, id) {
            (libc::P_ALL, _) => -1,
            (libc::P_PID, 1..) => id,
            (libc::P_PGID, 0..) => -id,
            _ => return Err(EINVAL.into()),
        };
        let news = self
            .await_child(chosen, options, usage)?
            .map(|(pid, status)| self.news_of(pid, status, SIGCHLD));
        let information =
            news.map_or(vec![0; SIGINFO_BYTES as usize], |news| news.information(self.word()));
        if address == 0 { Ok(0) } else { self.write_bytes(address, information).map(|()| 0) }
    }

    /// 0 stands for the running process.
    pub fn process_numbered(&self, pid: i32) -> Outcome<(Pid, &Process)> {
        let thread = self.hart_with_id(pid as Pid).and_then(|hart| self.tables.threads.get(hart));
        let pid =
            if pid == 0 { self.pid() } else { thread.map_or(pid as Pid, |thread| thread.process) };
        Ok((pid, self.tables.processes.get(pid).ok_or(ESRCH)?))
    }

    /// A number of a guest's, or else of a process of the host.
    pub fn ask_of_process(
        &self,
        pid: i32,
        own: fn(&Process) -> Pid,
        ask_host: fn(i32) -> std::io::Result<u64>,
    ) -> Outcome {
        match self.process_numbered(pid) {
            Ok((_, process)) => Ok(own(process).into()),
            Err(_) => self.require_host().and_then(|()| Ok(ask_host(pid)?)),
        }
    }

    /// `setpgid`. Groups are the guests' own: strata stays in its group on the host.
    pub fn set_group(&mut self, pid: i32, group: i32) -> Outcome {
        require(group >= 0, EINVAL)?;
        let (pid, process) = self.process_numbered(pid)?;
        let (group, session) = (if group == 0 { pid } else { group as Pid }, process.session);
        require(pid == self.pid() || process.parent == self.pid(), ESRCH)?;
        let exists = self
            .tables
            .processes
            .iter()
            .any(|(_, other)| (other.group, other.session) == (group, session));
        require(
            session != pid && session == self.process().session && (group == pid || exists),
            EPERM,
        )?;
        self.tables.processes.get_mut(pid).ok_or(ESRCH)?.group = group;
        Ok(0)
    }

    /// `setsid`.
    pub fn start_session(&mut self) -> Outcome {
        let pid = self.pid();
        require(self.tables.processes.iter().all(|(_, process)| process.group != pid), EPERM)?;
        let process = self.process_mut();
        (process.group, process.session) = (pid, pid);
        process.settings.remove(&crate::linux::system::TERMINAL);
        Ok(pid.into())
    }
}
