//! Each process's descriptors, and the open files that they share.

use super::handles::{Handles, O_DIRECT, O_LARGEFILE, describe_file};
use crate::host::sys::{self, Transfer};
use crate::linux::errno::{Outcome, fail, require};
use crate::linux::kernel::Kernel;
use crate::linux::table::pair;
use crate::linux::tables::{Awaited, Descriptor, FileId, Kind, OpenFile, Pid};
use libc::{EBADF, EINVAL, EMFILE, O_CLOEXEC, O_NONBLOCK};
use std::fs::File;
use std::io;
use std::ops::RangeInclusive;
use std::sync::Arc;

impl Kernel<'_, '_> {
    /// A branch's pipes and counters are made again if another state has used them meanwhile, as the
    /// paths of a symbolic run do. Gives the count of entries that this state has now seen.
    pub fn take_up_world(&mut self, seen: u64) -> u64 {
        let (tables, world) = (&*self.tables, self.worlds.of(self.branch));
        if self.branch.is_some() && world.entries != seen {
            world.files.retain(|id, _| tables.files.get(*id).is_some_and(OpenFile::is_stored));
            world.watches.clear();
        }
        world.entries += 1;
        world.entries
    }

    pub fn handles(&mut self) -> Handles<'_> {
        Handles { tables: self.tables, host: self.host, worlds: self.worlds, branch: self.branch }
    }

    /// The host's descriptor for an open file.
    pub fn handle(&mut self, id: FileId) -> Outcome<Arc<File>> {
        self.require_host()?;
        self.handles().get(id)
    }

    fn descriptor(&self, fd: u64) -> Outcome<Descriptor> {
        Ok(*self.tables.descriptors.get(pair(self.pid(), fd as u32)).ok_or(EBADF)?)
    }

    pub fn file_id(&self, fd: u64) -> Outcome<FileId> {
        self.descriptor(fd).map(|descriptor| descriptor.file)
    }

    pub fn open_file(&self, id: FileId) -> Outcome<&OpenFile> {
        Ok(self.tables.files.get(id).ok_or(EBADF)?)
    }

    pub fn file(&self, fd: u64) -> Outcome<&OpenFile> {
        self.open_file(self.file_id(fd)?)
    }

    pub fn handle_of(&mut self, fd: u64) -> Outcome<Arc<File>> {
        self.handle(self.file_id(fd)?)
    }

    /// A call that is the host's, on the file behind a descriptor.
    pub fn on_file(&mut self, fd: u64, call: impl FnOnce(&File) -> io::Result<u64>) -> Outcome {
        Ok(call(&*self.handle_of(fd)?)?)
    }

    /// Whether the debugger stands between this file and strata's own stream.
    pub fn is_console(&self, file: &OpenFile) -> bool {
        file.output_stream().is_some() && (self.host.has_console() || self.branch.is_some())
    }

    pub fn lowest_free(&self, from: u32) -> Outcome<u32> {
        let free = self.tables.descriptors.first_gap(pair(self.pid(), from)) as u32;
        require(u64::from(free) < self.most_descriptors(), EMFILE).map(|()| free)
    }

    /// A number that no line of history has given to a file or an object.
    pub fn new_file_id(&mut self) -> FileId {
        let of_files = self.tables.files.iter().next_back().map(|(id, _)| id as FileId);
        let of_objects = self.tables.objects.iter().next_back().map(|(id, _)| id as FileId);
        self.worlds.last_file =
            of_files.max(of_objects).unwrap_or(0).max(self.worlds.last_file) + 1;
        self.worlds.last_file
    }

    /// Adds an open file, with no descriptor as yet.
    pub fn add_file(&mut self, handle: File, file: OpenFile) -> FileId {
        let id = self.new_file_id();
        self.tables.files.insert(id, file);
        self.world().files.insert(id, handle.into());
        id
    }

    pub fn add_descriptor(&mut self, file: FileId, from: u32, closes_on_exec: bool) -> Outcome {
        let fd = self.lowest_free(from)?;
        self.tables.descriptors.insert(pair(self.pid(), fd), Descriptor { file, closes_on_exec });
        Ok(fd.into())
    }

    /// Gives the guest a descriptor for a new file of the host. Without a `kind`, the host says.
    pub fn install(&mut self, handle: File, flags: i32, kind: Option<Kind>) -> Outcome {
        self.lowest_free(0)?;
        let described = describe_file(&handle, flags)?;
        let id =
            self.add_file(handle, OpenFile { kind: kind.unwrap_or(described.kind), ..described });
        self.add_descriptor(id, 0, flags & O_CLOEXEC != 0)
    }

    /// Checks that a call can make two descriptors, and tell the guest of them at `address`.
    pub fn announce_pair(&mut self, address: u64) -> Outcome {
        let first = self.lowest_free(0)?;
        let second = self.lowest_free(first + 1)?;
        self.write_fields(address, 4, &[first.into(), second.into()])
    }

    pub fn close(&mut self, fd: u64) -> Outcome {
        self.close_for(self.pid(), fd as u32)
    }

    pub fn close_for(&mut self, pid: Pid, fd: u32) -> Outcome {
        let file = self.tables.descriptors.remove(pair(pid, fd)).ok_or(EBADF)?.file;
        let identity = self.open_file(file)?.identity;
        self.world().locks.remove(&(pid, identity));
        self.stir_all(|wait| wait.on == Awaited::Lock);
        let leader = self.leader_behind(file);
        self.release_if_unused(file);
        leader.map_or(Ok(()), |leader| self.hang_up(leader)).map(|()| 0)
    }

    pub fn release_if_unused(&mut self, id: FileId) {
        let tables = &mut *self.tables;
        if tables.descriptors.keys_with(id).next().is_some()
            || tables.processes.iter().any(|(_, process)| process.folder == id)
        {
            return;
        }
        let Some(file) = tables.files.remove(id) else { return };
        if self.worlds.own_files.contains(&file.identity)
            && tables.files.iter().all(|(_, other)| other.identity != file.identity)
        {
            self.worlds.own_files.remove(&file.identity);
        }
        tables.offsets.remove(id);
        tables.piped.remove_all_of(id);
        let world = self.worlds.of(self.branch);
        let own = tables.watches.of(id).map(|(fd, _)| pair(id, fd));
        for key in own.chain(tables.watches.keys_with(id)).collect::<Vec<_>>() {
            tables.watches.remove(key);
            // The host drops a watch only with the file, which another process may still have.
            if let Some((copy, epoll)) =
                world.watches.remove(&key).zip(world.files.get(&((key >> 32) as u32)))
            {
                sys::epoll_ctl(
                    epoll,
                    libc::EPOLL_CTL_DEL,
                    &copy,
                    &sys::epoll_event { events: 0, u64: 0 },
                )
                .ok();
            }
        }
        world.files.remove(&id);
        world.listings.remove(&id);
        // Whoever has the other end must see it close, but strata keeps its standard error. It also
        // prints a function's result, and may run the program again with another seed.
        let is_only_the_guests = self.worlds.signals.is_some() && !self.host.has_console();
        if let Some(number) = file.inherited.filter(|&number| number != 2 && is_only_the_guests)
            && (self.system().return_address, self.system().chaos) == (None, None)
        {
            sys::give_up_inherited(number).ok();
        }
    }

    pub fn close_range(&mut self, range: RangeInclusive<u32>, flags: u64) -> Outcome {
        require(!range.is_empty() && flags & !6 == 0, EINVAL)?;
        for (fd, _) in self.tables.descriptors.copies_of(self.pid()) {
            match range.contains(&fd) {
                true if flags & u64::from(libc::CLOSE_RANGE_CLOEXEC) != 0 => {
                    self.set_close_on_exec(fd.into(), true)?
                }
                true => self.close(fd.into())?,
                false => 0,
            };
        }
        Ok(0)
    }

    pub fn duplicate(&mut self, fd: u64, from: u64, closes_on_exec: bool) -> Outcome {
        let file = self.file_id(fd)?;
        require(u64::from(from as u32) < self.most_descriptors(), EINVAL)?;
        self.add_descriptor(file, from as u32, closes_on_exec)
    }

    pub fn duplicate_onto(&mut self, fd: u64, onto: u64, flags: u64) -> Outcome {
        require(fd as u32 != onto as u32 && flags as i32 & !O_CLOEXEC == 0, EINVAL)?;
        require(u64::from(onto as u32) < self.most_descriptors() && self.file(fd).is_ok(), EBADF)?;
        if self.file(onto).is_ok() {
            self.close(onto)?;
        }
        self.duplicate(fd, onto, flags != 0)
    }

    fn set_close_on_exec(&mut self, fd: u64, closes: bool) -> Outcome {
        let key = pair(self.pid(), fd as u32);
        self.tables.descriptors.get_mut(key).ok_or(EBADF)?.closes_on_exec = closes;
        Ok(0)
    }

    fn set_flags(&mut self, fd: u64, wanted: i32) -> Outcome {
        let (id, file, changeable) =
            (self.file_id(fd)?, self.file(fd)?, libc::O_APPEND | O_NONBLOCK);
        let flags = file.flags as i32 & !changeable | wanted & changeable;
        // The debugger shares its streams, and a `signalfd` is only rung, never waited on.
        let is_shared = file.inherited.is_some_and(|number| number < 3)
            && (self.host.has_console() || self.branch.is_some());
        if !is_shared && !matches!(file.kind, Kind::Signals(_)) {
            sys::fcntl(&*self.handle(id)?, libc::F_SETFL, (flags & changeable) as u64)?;
        }
        self.tables.files.get_mut(id).ok_or(EBADF)?.flags = flags as u32;
        Ok(0)
    }

    /// `fcntl`.
    pub fn control(&mut self, fd: u64, command: i32, argument: u64) -> Outcome {
        let (descriptor, file) = (self.descriptor(fd)?, self.file(fd)?);
        match command {
            libc::F_DUPFD => self.duplicate(fd, argument, false),
            libc::F_DUPFD_CLOEXEC => self.duplicate(fd, argument, true),
            libc::F_GETFD => Ok(descriptor.closes_on_exec.into()),
            libc::F_SETFD => self.set_close_on_exec(fd, argument & 1 == 1),
            libc::F_GETFL if file.is_stored() && file.flags as i32 & libc::O_PATH == 0 => {
                Ok((file.flags | O_LARGEFILE as u32).into())
            }
            libc::F_GETFL => Ok(file.flags.into()),
            libc::F_SETFL => self.set_flags(fd, argument as i32),
            libc::F_GETOWN => Ok(0),
            5..=7 | 12..=14 | 36..=38 => self.lock_range(fd, command, argument),
            _ => self.on_file(fd, |file| sys::fcntl(file, command, argument)),
        }
    }

    pub fn pipe(&mut self, address: u64, flags: u64) -> Outcome {
        require(flags as i32 & !(O_NONBLOCK | O_CLOEXEC | O_DIRECT) == 0, EINVAL)?;
        self.require_host()?;
        let (has_packets, plain) = (flags as i32 & O_DIRECT != 0, flags as i32 & !O_DIRECT);
        let ends = sys::pipe((plain | if has_packets { libc::O_DIRECT } else { 0 }) as u64)?;
        self.announce_pair(address)?;
        let mut reader = None;
        for (end, mode) in ends.into_iter().zip([libc::O_RDONLY, libc::O_WRONLY]) {
            let fd = self.install(end, flags as i32 | mode, None)?;
            let id = self.file_id(fd)?;
            self.tables.files.get_mut(id).ok_or(EBADF)?.kind =
                Kind::Pipe(*reader.get_or_insert(id));
        }
        // A read drops the rest of a packet, so the tables cannot follow what the pipe holds.
        reader.filter(|_| has_packets).map_or(Ok(()), |id| self.expose(id)).map(|()| 0)
    }

    /// A file is about to leave the guests, so what is in its pipe can no longer be known.
    pub fn expose(&mut self, id: FileId) -> Outcome<()> {
        if let Some(&Kind::Pipe(pipe)) = self.tables.files.get(id).map(|file| &file.kind) {
            self.tables.piped.remove_all_of(pipe);
            for end in [pipe, pipe + 1] {
                self.tables.files.get_mut(end).into_iter().for_each(|file| file.kind = Kind::Other);
            }
        }
        self.share_with_host(id)
    }

    /// `memfd_create`.
    pub fn open_anonymous(&mut self, name: u64, flags: u64) -> Outcome {
        let name = self.read_text(name, 250, EINVAL)?;
        self.require_host()?;
        let handle = sys::memfd_create(&name, flags | u64::from(libc::MFD_CLOEXEC))?;
        let closes = if flags & u64::from(libc::MFD_CLOEXEC) != 0 { O_CLOEXEC } else { 0 };
        let fd = self.install(handle, libc::O_RDWR | closes, None)?;
        let identity = self.file(fd)?.identity;
        self.worlds.own_files.insert(identity);
        Ok(fd)
    }

    /// `ioctl`.
    pub fn device_control(&mut self, fd: u64, request: u32, argument: u64) -> Outcome {
        let file = self.file(fd)?;
        let (flags, is_debuggers) =
            (file.flags as i32, file.inherited.is_some() && self.host.has_console());
        match request.into() {
            libc::FIOCLEX => return self.set_close_on_exec(fd, true),
            libc::FIONCLEX => return self.set_close_on_exec(fd, false),
            libc::FIONBIO => {
                let blocks = self.read_fields(argument, 4)? == [0];
                return self
                    .set_flags(fd, if blocks { flags & !O_NONBLOCK } else { flags | O_NONBLOCK });
            }
            _ => {}
        }
        let id = self.file_id(fd)?;
        if let Some(result) = self.control_session(id, request, argument)? {
            return Ok(result);
        }
        let (handle, mut record): (_, sys::Record) = (self.handle_of(fd)?, [0; _]);
        match sys::transfer_of(request) {
            None => return fail(libc::ENOTTY),
            Some(Transfer::Writes(size)) => {
                let result = sys::terminal_control(&handle, request, 0, &mut record)?;
                return self.write_bytes(argument, &record[..size]).map(|()| result);
            }
            // The debugger's terminal stays as it is, and a branch changes no other.
            Some(_) if is_debuggers || self.branch.is_some() => {
                return require(io::IsTerminal::is_terminal(&*handle), libc::ENOTTY).map(|()| 0);
            }
            Some(Transfer::Reads(size)) => {
                record[..size].copy_from_slice(&self.read_bytes(argument, size as u64)?);
            }
            Some(Transfer::Number) => {}
        }
        let result = sys::terminal_control(&handle, request, argument, &mut record)?;
        if u64::from(request) == libc::TIOCSWINSZ {
            self.signal_foreground(id, libc::SIGWINCH)?;
        }
        Ok(result)
    }
}
