//! Waiting for any of several files: `ppoll`, `pselect6` and `epoll`.

use crate::host::sys;
use crate::linux::errno::{Failure, Outcome, fail, require};
use crate::linux::kernel::{Kernel, field, pack};
use crate::linux::memory::Occasion;
use crate::linux::table::pair;
use crate::linux::tables::{Awaited, FileId, Kind, Nanoseconds, Watch};
use crate::linux::tasks::Restart;
use libc::{EBADF, EINVAL, POLLERR, POLLHUP, POLLIN, POLLOUT, POLLPRI};
use std::os::fd::AsRawFd;
use strata_machine::Use;

/// The size of a `struct epoll_event` on RISC-V.
const EVENT_BYTES: u64 = 16;
const MOST_EVENTS: usize = 1024;

impl Kernel<'_, '_> {
    /// What each file has now, of the events that are wanted of it.
    fn events(&mut self, wanted: &[(FileId, i16)]) -> Outcome<Vec<i16>> {
        self.ring_signal_files()?;
        let handles = wanted
            .iter()
            .map(|&(id, events)| self.pollable(id, events))
            .collect::<Outcome<Vec<_>>>()?;
        let request =
            |(handle, &(_, events)): (&Option<std::sync::Arc<std::fs::File>>, &(FileId, i16))| {
                sys::pollfd {
                    fd: handle.as_ref().map_or(-1, |handle| handle.as_raw_fd()),
                    events,
                    revents: 0,
                }
            };
        let mut requests: Vec<_> = handles.iter().zip(wanted).map(request).collect();
        sys::ppoll(&mut requests, &mut [0, 0], sys::Null).ok();
        let seen =
            |it: &sys::pollfd| if it.fd < 0 { it.events & (POLLIN | POLLOUT) } else { it.revents };
        Ok(requests.iter().map(seen).collect())
    }

    /// For a call that has found `ready` files. It succeeds if the call is over. `mask` is the address
    /// of the signals to block meanwhile, or zero.
    fn wait_unless(
        &mut self,
        ready: usize,
        wanted: Vec<(FileId, i16)>,
        until: Option<Nanoseconds>,
        mask: u64,
    ) -> Outcome<()> {
        if ready > 0 {
            return self.refresh_shared(Occasion::Input);
        }
        self.block_while_waiting(mask)?;
        match self.block(Awaited::Files(wanted), until, Restart::Never) {
            Failure::Blocked(_) if self.has_passed(until)? => self.refresh_shared(Occasion::Turn),
            failure => Err(failure),
        }
    }

    /// Writes back how much of a time limit is left, as Linux does.
    fn report_time_left(&mut self, address: u64, until: Option<Nanoseconds>) -> Outcome<()> {
        if let Some(until) = until.filter(|&until| until != 0) {
            let left = until.saturating_sub(self.now()?);
            self.write_time(address, left).ok();
        }
        Ok(())
    }

    pub fn poll(&mut self, address: u64, count: u64, timeout: u64, mask: u64) -> Outcome {
        require(count <= self.most_descriptors(), EINVAL)?;
        let limit = self.optional_time(timeout)?;
        let (until, mut table) = (self.deadline(limit)?, self.read_bytes(address, 8 * count)?);
        let file_in = |kernel: &Self, entry: &[u8]| kernel.file_id(field(entry, 0, 4)).ok();
        let wanted = table
            .chunks(8)
            .filter_map(|entry| Some((file_in(self, entry)?, field(entry, 4, 2) as i16)));
        let wanted: Vec<_> = wanted.collect();
        let (mut seen, mut ready) = (self.events(&wanted)?.into_iter(), 0);
        for entry in table.chunks_mut(8) {
            let events = match file_in(self, entry) {
                Some(_) => seen.next().unwrap_or_default(),
                None if (field(entry, 0, 4) as i32) < 0 => 0,
                None => libc::POLLNVAL,
            };
            entry[6..].copy_from_slice(&events.to_le_bytes());
            ready += usize::from(events != 0);
        }
        self.wait_unless(ready, wanted, until, mask)?;
        self.report_time_left(timeout, until)?;
        self.write_bytes(address, table).map(|()| ready as u64)
    }

    /// `sets` are the addresses of those for reading, writing and exceptions.
    pub fn select(&mut self, count: i32, sets: [u64; 3], timeout: u64, extra: u64) -> Outcome {
        require(count >= 0, EINVAL)?;
        let [mask] = if extra == 0 { [0] } else { self.read_fields(extra, self.word())? };
        let (count, limit) =
            ((count as u64).min(self.most_descriptors()), self.optional_time(timeout)?);
        let (size, until) = (count.div_ceil(8), self.deadline(limit)?);
        let sets = sets.into_iter().zip([POLLIN, POLLOUT, POLLPRI]).filter(|set| set.0 != 0);
        let (mut asked, mut wanted) = (Vec::new(), Vec::new());
        for (address, event) in sets.clone() {
            let bits = self.read_bytes(address, size)?;
            for fd in (0..count).filter(|&fd| bits[fd as usize / 8] >> (fd % 8) & 1 == 1) {
                asked.push((fd, event));
                wanted.push((self.file_id(fd)?, event));
            }
        }
        let mut seen = self.events(&wanted)?.into_iter();
        asked.retain(|&(_, event)| {
            let implied = match event {
                POLLIN => POLLHUP | POLLERR,
                POLLOUT => POLLERR,
                _ => 0,
            };
            seen.next().is_some_and(|seen| seen & (event | implied) != 0)
        });
        self.wait_unless(asked.len(), wanted, until, mask)?;
        self.report_time_left(timeout, until)?;
        for (address, event) in sets {
            let mut bits = vec![0; size as usize];
            for (fd, _) in asked.iter().filter(|ready| ready.1 == event) {
                bits[*fd as usize / 8] |= 1 << (fd % 8);
            }
            self.write_bytes(address, bits)?;
        }
        Ok(asked.len() as u64)
    }

    pub fn open_epoll(&mut self, flags: u64) -> Outcome {
        self.require_host()?;
        let handle = sys::epoll_create(flags | libc::O_CLOEXEC as u64)?;
        self.install(handle, flags as i32 | libc::O_RDWR, Some(Kind::Epoll))
    }

    /// `epoll_ctl`. The host knows each watch by a descriptor of its own, since a guest may watch two
    /// descriptors of one open file.
    pub fn change_watch(&mut self, epoll: u64, operation: i32, fd: u64, address: u64) -> Outcome {
        let (owner, file) = (self.file_id(epoll)?, self.file_id(fd)?);
        require(self.file(epoll)?.kind == Kind::Epoll && owner != file, EINVAL)?;
        let [events, data] =
            if operation == libc::EPOLL_CTL_DEL { [0, 0] } else { self.read_fields(address, 8)? };
        let (key, epoll, event) = (
            pair(owner, fd as u32),
            self.handle(owner)?,
            sys::epoll_event { events: events as u32, u64: data },
        );
        let is_watched = self.tables.watches.get(key).is_some_and(|watch| watch.file == file);
        if !is_watched {
            let copy = self.handle(file)?.try_clone()?;
            sys::epoll_ctl(&epoll, operation, &copy, &event)?;
            if let Some(earlier) = self.world().watches.insert(key, copy) {
                sys::epoll_ctl(&epoll, libc::EPOLL_CTL_DEL, &earlier, &event).ok();
            }
        } else {
            sys::epoll_ctl(
                &epoll,
                operation,
                self.world().watches.get(&key).ok_or(EBADF)?,
                &event,
            )?;
        }
        if operation == libc::EPOLL_CTL_DEL {
            self.world().watches.remove(&key);
            self.tables.watches.remove(key);
        } else {
            self.tables.watches.insert(key, Watch { file, events: events as u32, data });
        }
        Ok(0)
    }

    pub fn await_watches(
        &mut self,
        epoll: u64,
        (address, count): (u64, i32),
        limit: Option<Nanoseconds>,
        mask: u64,
    ) -> Outcome {
        if count <= 0 || self.file(epoll)?.kind != Kind::Epoll {
            return fail(EINVAL);
        }
        let (id, until) = (self.file_id(epoll)?, self.deadline(limit)?);
        let mut events =
            vec![sys::epoll_event { events: 0, u64: 0 }; MOST_EVENTS.min(count as usize)];
        self.require_usable(address, EVENT_BYTES * events.len() as u64, Use::Write)?;
        self.ring_signal_files()?;
        let ready = sys::epoll_wait(&*self.handle(id)?, &mut events, 0, sys::Null)? as usize;
        self.wait_unless(ready, vec![(id, POLLIN)], until, mask)?;
        let fields =
            events[..ready].iter().flat_map(|event| [(event.events.into(), 8), (event.u64, 8)]);
        self.write_bytes(address, pack(fields)).map(|()| ready as u64)
    }
}
