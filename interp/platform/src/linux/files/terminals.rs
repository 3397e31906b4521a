//! Controlling terminals of the sessions that guests begin. The host does not know those sessions, so
//! a pseudo-terminal's foreground group, and the signals that it sends, are kept here.

use crate::host::sys;
use crate::linux::errno::{Failure, Outcome, quietly, require};
use crate::linux::kernel::{Kernel, field};
use crate::linux::signals::Recipient;
use crate::linux::system::{FOREGROUND_GROUP, TERMINAL};
use crate::linux::tables::{FileId, Kind, OpenFile, Pid, Process, Signal};
use libc::{ENOTTY, EPERM};
use std::ffi::CString;

/// In `struct termios`: the local modes, and each key that sends a signal.
const LOCAL_MODES: u64 = 12;
const SIGNAL_KEYS: [(usize, i32); 3] =
    [(17, libc::SIGINT), (18, libc::SIGQUIT), (27, libc::SIGTSTP)];

fn is_master(file: &OpenFile) -> bool {
    matches!(file.kind, Kind::Other) && file.path.0.ends_with(b"/ptmx")
}

impl Kernel<'_, '_> {
    /// The number of the pseudo-terminal that a file is either end of.
    fn terminal_number(&mut self, id: FileId) -> Option<u64> {
        let (file, mut record) = (self.open_file(id).ok()?, [0; _]);
        if !is_master(file) {
            return str::from_utf8(file.path.0.strip_prefix(b"/dev/pts/")?).ok()?.parse().ok();
        }
        sys::terminal_control(&*self.handle(id).ok()?, libc::TIOCGPTN as u32, 0, &mut record)
            .ok()?;
        Some(field(&record, 0, 4))
    }

    /// The leader of the session that a terminal controls, and its foreground group.
    fn controlled_by(&mut self, id: FileId) -> Option<(Pid, Pid)> {
        let number = self.terminal_number(id)?;
        self.tables.processes.iter().find_map(|(pid, process)| {
            let leads = u64::from(process.session) == pid && !self.harts_of(pid as Pid).is_empty();
            (leads && process.settings.get(&TERMINAL) == Some(&number)).then_some(())?;
            Some((pid as Pid, *process.settings.get(&FOREGROUND_GROUP)? as Pid))
        })
    }

    /// Makes a terminal the controlling one of the session that the running process leads.
    pub(super) fn take_terminal(&mut self, id: FileId) -> Outcome {
        let (number, pid) = (self.terminal_number(id).ok_or(ENOTTY)?, self.pid());
        if let Some((leader, _)) = self.controlled_by(id) {
            return require(leader == pid, EPERM).map(|()| 0);
        }
        let Process { session, settings, .. } = self.process();
        require(*session == pid && !settings.contains_key(&TERMINAL), EPERM)?;
        self.process_mut().settings.extend([(TERMINAL, number), (FOREGROUND_GROUP, pid.into())]);
        Ok(0)
    }

    /// What `/dev/tty` stands for, unless the process is still in strata's own session.
    pub(super) fn own_terminal(&self) -> Outcome<Option<CString>> {
        match self.process().settings.get(&TERMINAL) {
            Some(number) => Ok(CString::new(format!("/dev/pts/{number}")).ok()),
            None => require(u64::from(self.process().session) == sys::getsid(0)?, libc::ENXIO)
                .map(|()| None),
        }
    }

    /// `None` for a request that is the host's to answer.
    pub(super) fn control_session(
        &mut self,
        id: FileId,
        request: u32,
        argument: u64,
    ) -> Outcome<Option<u64>> {
        let request = request.into();
        if request == libc::TIOCSCTTY {
            return self.take_terminal(id).map(Some);
        }
        let is_about_session =
            matches!(request, libc::TIOCGPGRP | libc::TIOCSPGRP | libc::TIOCGSID | libc::TIOCNOTTY);
        let Some((leader, group)) = is_about_session.then(|| self.controlled_by(id)).flatten()
        else {
            return Ok(None);
        };
        let is_member = self.process().session == leader;
        require(is_member || is_master(self.open_file(id)?), ENOTTY)?;
        Ok(Some(match request {
            libc::TIOCGPGRP => self.write_fields(argument, 4, &[group.into()])?,
            libc::TIOCGSID => self.write_fields(argument, 4, &[leader.into()])?,
            libc::TIOCNOTTY => {
                self.process_mut().settings.remove(&TERMINAL).map(|_| 0).ok_or(ENOTTY)?
            }
            _ => {
                let [group] = self.read_fields(argument, 4)?;
                let is_in = |it: &Process| (u64::from(it.group), it.session) == (group, leader);
                require(is_member, ENOTTY)?;
                require(self.tables.processes.iter().any(|(_, it)| is_in(it)), EPERM)?;
                self.tables
                    .processes
                    .get_mut(leader)
                    .ok_or(EPERM)?
                    .settings
                    .insert(FOREGROUND_GROUP, group);
                0
            }
        }))
    }

    /// Sends a signal to a terminal's foreground group, if it has one.
    pub(super) fn signal_foreground(&mut self, id: FileId, number: i32) -> Outcome<()> {
        let Some((_, group)) = self.controlled_by(id) else { return Ok(()) };
        self.signal_from_terminal(self.tables.processes.keys_where(|it| it.group == group), number)
    }

    fn signal_from_terminal(&mut self, processes: Vec<u64>, number: i32) -> Outcome<()> {
        for pid in processes {
            let signal = Signal::new(number, libc::SI_KERNEL, Vec::new(), "its terminal sent it");
            quietly(self.send_signal(Recipient::Process(pid as Pid), signal))?;
        }
        self.tables.threads.get(self.hart()).map(drop).ok_or(Failure::NoResult)
    }

    /// These bytes have been written to a file. If they were typed, some may stand for signals.
    pub(super) fn signal_typed_keys(&mut self, id: FileId, bytes: &[u8]) -> Outcome<()> {
        if !is_master(self.open_file(id)?) {
            return Ok(());
        }
        let mut modes = [0; _];
        sys::terminal_control(&*self.handle(id)?, libc::TCGETS as u32, 0, &mut modes)?;
        let sends_signals = field(&modes, LOCAL_MODES, 4) & u64::from(libc::ISIG) != 0;
        let is_typed = |key: u8| sends_signals && key != 0 && bytes.contains(&key);
        let mut typed = SIGNAL_KEYS.into_iter().filter(|(place, _)| is_typed(modes[*place]));
        typed.try_for_each(|(_, number)| self.signal_foreground(id, number))
    }

    /// The leader whom the last close of a file hangs up on, if any.
    pub(super) fn leader_behind(&mut self, id: FileId) -> Option<Pid> {
        let is_last = self.open_file(id).is_ok_and(is_master)
            && self.tables.descriptors.keys_with(id).next().is_none();
        is_last.then(|| self.controlled_by(id))?.map(|(leader, _)| leader)
    }

    pub(super) fn hang_up(&mut self, leader: Pid) -> Outcome<()> {
        self.tables
            .processes
            .get_mut(leader)
            .ok_or(libc::ESRCH)?
            .settings
            .remove(&FOREGROUND_GROUP);
        self.signal_from_terminal(vec![leader.into()], libc::SIGHUP)
    }
}
