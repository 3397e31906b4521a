//! `clone`: new threads and new processes.

use crate::linux::errno::{Failure, Outcome, require, stuck};
use crate::linux::kernel::{A0, CALL_BYTES, Kernel, SP, TP};
use crate::linux::table::pair;
use crate::linux::tables::{Awaited, Mask, Pid, Process, Thread, WaitState};
use libc::{
    CLONE_CHILD_CLEARTID, CLONE_CHILD_SETTID, CLONE_FILES, CLONE_FS, CLONE_PARENT,
    CLONE_PARENT_SETTID,
};
use libc::{CLONE_SETTLS, CLONE_SIGHAND, CLONE_THREAD, CLONE_VFORK, CLONE_VM, EINVAL};
use strata_machine::wire::Effect;

/// Linux gives out no number above this, so a guest's is never that of a process of the host.
const HOSTS_LAST_PID: Pid = 1 << 22;
const MOST_THREADS: usize = 4096;
const THREADS_SHARE: i32 = CLONE_VM | CLONE_FS | CLONE_FILES | CLONE_SIGHAND;
const OPTIONS: i32 = CLONE_SETTLS
    | CLONE_PARENT_SETTID
    | CLONE_CHILD_SETTID
    | CLONE_CHILD_CLEARTID
    | CLONE_PARENT
    | CLONE_THREAD
    | CLONE_VFORK
    | libc::CLONE_SYSVSEM
    | libc::CLONE_DETACHED
    | libc::CLONE_UNTRACED
    | libc::CLONE_IO
    | libc::CSIGNAL;

pub(in crate::linux) struct CloneRequest {
    pub flags: i32,
    pub stack: u64,
    pub parent_tid: u64,
    pub tls: u64,
    pub child_tid: u64,
}

impl Kernel<'_, '_> {
    /// Whether a guest has this number, or has had it.
    pub fn is_guests_number(&self, id: Pid) -> bool {
        id == self.system().first || id > HOSTS_LAST_PID
    }

    pub fn clone_task(&mut self, request: CloneRequest) -> Outcome {
        if let Some(wait) = &self.resumed
            && let Awaited::Vfork(child) = wait.on
        {
            let is_over = wait.state == WaitState::Woken;
            return if is_over {
                Ok(child.into())
            } else {
                Err(self.block_firmly(Awaited::Vfork(child), None, 0))
            };
        }
        let (flags, has) = (request.flags, |flag| request.flags & flag != 0);
        require(flags & !(THREADS_SHARE | OPTIONS) == 0, EINVAL)?;
        require(
            (!has(CLONE_THREAD) || has(CLONE_SIGHAND)) && (!has(CLONE_SIGHAND) || has(CLONE_VM)),
            EINVAL,
        )?;
        require(self.tables.threads.len() < MOST_THREADS, libc::EAGAIN)?;
        if flags & THREADS_SHARE & !CLONE_VM
            != if has(CLONE_THREAD) { THREADS_SHARE & !CLONE_VM } else { 0 }
        {
            return Err(stuck(format!(
                "the program calls clone with the flags {flags:#x}, and in strata only threads share files and signal actions, and they share all"
            )));
        }
        let counts = self.tables.counts.get_mut(0u64).ok_or(EINVAL)?;
        let (hart, id) = (counts.harts, HOSTS_LAST_PID + counts.harts);
        counts.harts += 1;
        if has(CLONE_PARENT_SETTID) {
            self.write_fields(request.parent_tid, 4, &[id.into()]).ok();
        }
        let space = self.space_for_child(&request, id)?;
        let (parent, is_thread) = (self.thread().clone(), has(CLONE_THREAD));
        if !is_thread {
            self.add_process(id, space, flags)?;
        }
        let thread = Thread {
            id,
            process: if is_thread { parent.process } else { id },
            alternate_stack: parent.alternate_stack.filter(|_| !has(CLONE_VM) || has(CLONE_VFORK)),
            clear_at_exit: if has(CLONE_CHILD_CLEARTID) { request.child_tid } else { 0 },
            robust_list: 0,
            name: parent.name,
        };
        self.tables.threads.insert(hart, thread);
        self.tables.masks.insert(hart, Mask { suspended: None, ..self.mask_of(self.hart()) });
        self.spawn(hart, space, &request)?;
        self.shorten_turn();
        if has(CLONE_VFORK) {
            Err(self.block_firmly(Awaited::Vfork(id), None, 0))
        } else {
            Ok(id.into())
        }
    }

    fn space_for_child(&mut self, request: &CloneRequest, id: Pid) -> Outcome<u32> {
        let wants_id = request.flags & CLONE_CHILD_SETTID != 0;
        let before = self.read_fields::<1>(request.child_tid, 4).ok().filter(|_| wants_id);
        if wants_id {
            self.write_fields(request.child_tid, 4, &[id.into()]).ok();
        }
        if request.flags & CLONE_VM != 0 {
            return Ok(self.space());
        }
        let (own, space) = (self.space(), self.new_space()?);
        self.apply(Effect::Fork { space })?;
        // Only the copy was to have the child's number.
        before.map(|before| self.write_fields(request.child_tid, 4, &before));
        self.tables
            .images
            .get(own)
            .cloned()
            .into_iter()
            .for_each(|image| self.tables.images.insert(space, image));
        self.tables
            .breaks
            .get(own)
            .copied()
            .into_iter()
            .for_each(|end| self.tables.breaks.insert(space, end));
        Ok(space)
    }

    pub(super) fn new_space(&mut self) -> Outcome<u32> {
        let counts = self.tables.counts.get_mut(0u64).ok_or(EINVAL)?;
        counts.spaces += 1;
        Ok(counts.spaces - 1)
    }

    fn add_process(&mut self, pid: Pid, space: u32, flags: i32) -> Outcome<()> {
        let counts = self.tables.counts.get_mut(0u64).ok_or(Failure::Errno(EINVAL))?;
        counts.processes += 1;
        let (number, own, mut process) = (counts.processes, self.pid(), self.process().clone());
        process.settings.remove(&(libc::PR_SET_PDEATHSIG as u32));
        process.settings.remove(&(libc::PR_SET_CHILD_SUBREAPER as u32));
        if process.settings.contains_key(&(libc::PR_SET_TIMERSLACK as u32)) {
            process
                .settings
                .insert(crate::linux::system::FIRST_TIMER_SLACK, Self::timer_slack(&process));
        }
        let parent = if flags & CLONE_PARENT != 0 { process.parent } else { own };
        self.tables.processes.insert(
            pid,
            Process { number, parent, space, news: None, exit_signal: flags as u8, ..process },
        );
        for (fd, descriptor) in self.tables.descriptors.copies_of(own) {
            self.tables.descriptors.insert(pair(pid, fd), descriptor);
        }
        for (signal, action) in self.tables.actions.copies_of(own) {
            self.tables.actions.insert(pair(pid, signal), action);
        }
        Ok(())
    }

    /// The child is a copy of the running hart, which is given the child's registers for a moment.
    fn spawn(&mut self, hart: u32, space: u32, request: &CloneRequest) -> Outcome<()> {
        let stack = (request.stack != 0).then_some((SP, request.stack));
        let storage = (request.flags & CLONE_SETTLS != 0).then_some((TP, request.tls));
        let changed = [(A0, 0)].into_iter().chain(stack).chain(storage);
        let (pc, own): (_, Vec<_>) = (
            self.pc(),
            changed.clone().map(|(number, _)| (number, self.register(number))).collect(),
        );
        changed.for_each(|(number, value)| self.set_register(number, value));
        self.defer(Effect::Advance(CALL_BYTES));
        self.defer(Effect::Spawn { hart, space });
        own.into_iter().for_each(|(number, value)| self.set_register(number, value));
        self.set_pc(pc);
        self.catch_up()
    }
}
