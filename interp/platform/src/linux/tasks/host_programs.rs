//! A process that runs a program of the host. It is then part of the outside: the guests see its
//! end, and the log holds what it wrote to strata's streams.

use crate::host::{events_now, sys};
use crate::linux::errno::{Outcome, stuck};
use crate::linux::kernel::Kernel;
use crate::linux::tables::{Awaited, Signal};
use std::ffi::{CStr, CString};
use std::fs::File;
use std::sync::Arc;
use strata_machine::wire::{Bytes, Effect};

impl Kernel<'_, '_> {
    pub(super) fn start_host_program(&mut self, path: &CStr, lists: [&[CString]; 2]) -> Outcome {
        self.require_first_run(&format!("runs {}, a program of the host", path.to_string_lossy()))?;
        let (pid, mut handles) = (self.pid(), Vec::new());
        for (fd, descriptor) in
            self.tables.descriptors.copies_of(pid).into_iter().filter(|it| !it.1.closes_on_exec)
        {
            let is_heard = self.host.has_console() || !self.guest.journal.is_forgetful();
            let handle = match self.open_file(descriptor.file)?.output_stream().filter(|_| is_heard)
            {
                Some(stream) => self.relay(stream)?,
                None => self.handle(descriptor.file)?,
            };
            self.expose(descriptor.file)?;
            handles.push((fd as i32, handle));
        }
        let descriptors: Vec<_> = handles.iter().map(|(fd, handle)| (*fd, &**handle)).collect();
        let folder = self.handle(self.process().folder)?;
        let on_host = self.with_umask(|| sys::spawn(path, lists, &descriptors, &folder))?;
        let watch = sys::pidfd_open(on_host, 0).map_err(|cause| {
            stuck(format!("a program of the host cannot be waited for: {cause}"))
        })?;
        self.world().programs.insert(pid, watch.into());
        self.leave_program(|_| true)?;
        self.process_mut().on_host = Some(on_host);
        self.tables.pending.remove_all_of(pid);
        self.tables.timers.remove_all_of(pid);
        Err(self.block_firmly(Awaited::HostProgram, None, 0))
    }

    /// The end of a pipe that a program of the host writes to in place of one of strata's streams.
    fn relay(&mut self, stream: u8) -> Outcome<Arc<File>> {
        if let std::collections::btree_map::Entry::Vacant(relay) = self.world().relays.entry(stream)
        {
            relay.insert(sys::pipe(0)?.map(Arc::new));
        }
        Ok(self.world().relays[&stream][1].clone())
    }

    /// Passes on their output, and ends the processes of those that have ended.
    pub(super) fn follow_host_programs(&mut self) -> Outcome<()> {
        let programs = self.world().programs.iter();
        let ended: Vec<_> = programs
            .filter(|(_, watch)| events_now(watch, libc::POLLIN) != 0)
            .map(|(pid, _)| *pid)
            .collect();
        for (stream, [reader, _]) in self.world().relays.clone() {
            let mut bytes = vec![0; 1 << 20];
            if events_now(&reader, libc::POLLIN) != 0 {
                let count = sys::read(&reader, &mut bytes)?;
                bytes.truncate(count as usize);
                // As for a program that does not check, a write that fails is lost.
                self.host.write_output(self.guest.tick, stream.into(), &bytes).ok();
                self.defer(Effect::Output { stream, bytes: Bytes(bytes) });
            }
        }
        for pid in ended {
            self.world().programs.remove(&pid);
            let (on_host, mut status) =
                (self.tables.processes.get_mut(pid).and_then(|it| it.on_host.take()), [0]);
            on_host.map(|on_host| sys::wait4(on_host, &mut status, 0, sys::Null));
            match libc::WTERMSIG(status[0]) {
                0 => self.end_process(pid, status[0])?,
                number => self.end_as_killed(
                    pid,
                    Signal::new(number, 0, Vec::new(), "it had become a program of the host"),
                    libc::WCOREDUMP(status[0]),
                )?,
            }
        }
        Ok(())
    }
}
