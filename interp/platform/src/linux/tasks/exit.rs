//! The end of a thread or a process. The run ends with the last process, and has the status of the
//! first; it ends at once if a signal ends the first.

use crate::linux::errno::{Failure, Outcome, quietly};
use crate::linux::kernel::Kernel;
use crate::linux::signals::Recipient;
use crate::linux::signals::Shown;
use crate::linux::table::pair;
use crate::linux::tables::{Awaited, Pid, ProcessState, Signal, WaitState};
use strata_machine::wire::Effect;
use strata_machine::{Halt, HartId, SpaceId};

impl Kernel<'_, '_> {
    pub fn exit_thread(&mut self, status: u8) -> Outcome {
        let pid = self.pid();
        if self.harts_of(pid).len() == 1 {
            return self.exit_process(status);
        }
        self.end_thread(self.hart())?;
        self.stir_for_pending(pid);
        Err(Failure::NoResult)
    }

    pub fn exit_process(&mut self, status: u8) -> Outcome {
        self.end_process(self.pid(), i32::from(status) << 8).and(Err(Failure::NoResult))
    }

    pub fn end_by_signal(&mut self, pid: Pid, signal: Signal) -> Outcome<()> {
        let has_dumped = matches!(self.dump_core(pid, signal.number), Ok(true));
        self.end_as_killed(pid, signal, has_dumped)
    }

    pub(super) fn end_as_killed(
        &mut self,
        pid: Pid,
        signal: Signal,
        has_dumped: bool,
    ) -> Outcome<()> {
        if pid == self.system().first {
            self.abandon_outside_futexes()?;
            Err(signal.fatal().into())
        } else {
            self.end_process(pid, i32::from(signal.number) | i32::from(has_dumped) << 7)
        }
    }

    /// `status` is as `wait` gives it.
    pub fn end_process(&mut self, pid: Pid, status: i32) -> Outcome<()> {
        let harts = self.harts_of(pid);
        if harts.len() == self.tables.threads.len() {
            let status =
                match self.tables.processes.get(self.system().first).map(|first| first.state) {
                    Some(ProcessState::Ended(status)) => status,
                    _ => status,
                };
            self.abandon_outside_futexes()?;
            return Err(Halt::Exited { status: status >> 8 & 0xff }.into());
        }
        harts.into_iter().try_for_each(|hart| self.end_thread(hart))?;
        for (fd, _) in self.tables.descriptors.copies_of(pid) {
            quietly(self.close_for(pid, fd))?;
        }
        self.undo_semaphores(pid);
        self.tables.actions.remove_all_of(pid);
        self.tables.timers.remove_all_of(pid);
        self.tables.pending.remove_all_of(pid);
        let folder =
            self.tables.processes.get_mut(pid).map(|process| std::mem::take(&mut process.folder));
        self.release_if_unused(folder.unwrap_or_default());
        self.release_vfork_parent(pid);
        self.disown_children(pid)?;
        self.change_state(pid, ProcessState::Ended(status), status)
    }

    /// The run is about to end, and processes of the host may wait for its robust mutexes.
    fn abandon_outside_futexes(&mut self) -> Outcome<()> {
        let (machine, own) = (&self.guest.machine, Some(SpaceId(self.space())));
        let is_here =
            |hart: u64| machine.memory.has_links() && machine.space_of(HartId(hart as u32)) == own;
        let here = self.tables.threads.iter().filter(|(hart, _)| is_here(*hart));
        let threads: Vec<_> = here.map(|(_, thread)| thread.clone()).collect();
        threads.iter().try_for_each(|thread| quietly(self.abandon_robust(thread, true)))
    }

    pub(super) fn release_vfork_parent(&mut self, child: Pid) {
        for hart in self.tables.waits.keys_where(|wait| wait.on == Awaited::Vfork(child)) {
            self.tables
                .waits
                .get_mut(hart)
                .into_iter()
                .for_each(|wait| wait.state = WaitState::Woken);
        }
    }

    /// They go to the nearest ancestor that has asked for orphans, or else to `init`.
    fn disown_children(&mut self, pid: Pid) -> Outcome<()> {
        let processes = &self.tables.processes;
        let parent_of = |pid: &Pid| processes.get(*pid).map(|process| process.parent);
        let adopts = |pid: &Pid| {
            processes
                .get(*pid)
                .and_then(|it| it.settings.get(&(libc::PR_SET_CHILD_SUBREAPER as u32)))
                .is_some_and(|it| *it != 0)
        };
        let heir = std::iter::successors(parent_of(&pid), parent_of)
            .take(processes.len())
            .find(adopts)
            .unwrap_or(1);
        for child in self.tables.processes.keys_where(|process| process.parent == pid) {
            let Some(process) = self.tables.processes.get_mut(child) else { continue };
            process.parent = heir;
            match (process.state, process.settings.get(&(libc::PR_SET_PDEATHSIG as u32))) {
                (ProcessState::Ended(_), _) if heir == 1 => self.forget_process(child as Pid),
                (_, Some(&number @ 1..)) => {
                    let signal =
                        Signal::new(number as i32, libc::SI_USER, Vec::new(), "its parent ended");
                    quietly(self.send_signal(Recipient::Process(child as Pid), signal))?;
                }
                _ => self.stir_all(|wait| wait.on == Awaited::Child),
            }
        }
        Ok(())
    }

    pub(super) fn end_thread(&mut self, hart: u32) -> Outcome<()> {
        self.charge_running_thread();
        let Some(thread) = self.tables.threads.remove(hart) else { return Ok(()) };
        self.close_account(super::Account::Thread(thread.id));
        // What it leaves in memory can only be reached from its own address space.
        let running = self.hart();
        let is_elsewhere = self.guest.machine.space_of(HartId(hart)) != Some(SpaceId(self.space()));
        if is_elsewhere {
            self.apply(Effect::Switch { hart })?;
        }
        quietly(self.abandon_futexes(&thread))?;
        if is_elsewhere {
            self.apply(Effect::Switch { hart: running })?;
        }
        self.tables.waits.remove(hart);
        self.tables.masks.remove(hart);
        for (place, _) in
            self.tables.pending.copies_of(thread.id).into_iter().filter(|it| it.1.is_for_thread)
        {
            self.tables.pending.remove(pair(thread.id, place));
        }
        self.ended.push(HartId(hart));
        Ok(())
    }

    /// Drops the rows of the address spaces that have gone, and the objects that only they showed.
    pub(super) fn forget_unused_spaces(&mut self) -> Outcome<()> {
        let is_gone =
            |space: &u64| self.guest.machine.spaces().all(|(id, _)| u64::from(id.0) != *space);
        let gone: Vec<u64> =
            self.tables.images.iter().map(|(space, _)| space).filter(is_gone).collect();
        for &space in &gone {
            self.tables.images.remove(space);
            self.tables.breaks.remove(space);
        }
        if gone.is_empty() { Ok(()) } else { self.forget_unused_objects() }
    }
}
