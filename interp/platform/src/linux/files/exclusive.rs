//! `EPOLLEXCLUSIVE`. The host wakes only one of those that wait in it, but no guest ever does, so it
//! gives an event to all their `epoll` files. What a guest's write caused is taken back here.

use crate::host::sys;
use crate::linux::errno::Outcome;
use crate::linux::kernel::Kernel;
use crate::linux::table::pair;
use crate::linux::tables::{Awaited, FileId, Kind, WaitState};

/// Without an edge, the first to wake takes the data before any other guest looks.
const EXCLUSIVE_EDGE: u32 = (libc::EPOLLEXCLUSIVE | libc::EPOLLET | libc::EPOLLIN) as u32;

impl Kernel<'_, '_> {
    /// A guest has written to a pipe or a counter. Of those that wait for it exclusively, one wakes.
    pub(super) fn wake_one_watcher(&mut self, written: FileId) -> Outcome<()> {
        let readable = match self.open_file(written)?.kind {
            Kind::Pipe(reader) => reader,
            Kind::Event { .. } => written,
            _ => return Ok(()),
        };
        let sleeper = |key: u64| {
            let watch = self.tables.watches.get(key)?;
            (watch.events & EXCLUSIVE_EDGE == EXCLUSIVE_EDGE).then_some(())?;
            let on = Awaited::Files(vec![((key >> 32) as FileId, libc::POLLIN)]);
            let mut waits = self.tables.waits.iter();
            let (hart, _) = waits.find(|(_, it)| it.state == WaitState::Blocked && it.on == on)?;
            Some((hart, key))
        };
        let sleepers: Vec<_> =
            self.tables.watches.keys_with(readable).filter_map(sleeper).collect();
        let [(first, woken), others @ ..] = &sleepers[..] else { return Ok(()) };
        self.stir(*first);
        let mut others = others.iter().filter(|(_, key)| key >> 32 != woken >> 32);
        others.try_for_each(|(_, key)| self.take_back_event(*key))
    }

    /// Empties a watch's `epoll` file, and has it find its other events again.
    fn take_back_event(&mut self, unwanted: u64) -> Outcome<()> {
        let owner = (unwanted >> 32) as FileId;
        let (epoll, watches) = (self.handle(owner)?, self.tables.watches.copies_of(owner));
        let mut events = vec![sys::epoll_event { events: 0, u64: 0 }; watches.len()];
        let count = sys::epoll_wait(&epoll, &mut events, 0, sys::Null)? as usize;
        for (fd, watch) in watches {
            let key = pair(owner, fd);
            let was_taken =
                key != unwanted && events[..count].iter().any(|it| it.u64 == watch.data);
            if let Some(copy) = self.world().watches.get(&key).filter(|_| was_taken) {
                let event = sys::epoll_event { events: watch.events, u64: watch.data };
                sys::epoll_ctl(&epoll, libc::EPOLL_CTL_DEL, copy, &event)?;
                sys::epoll_ctl(&epoll, libc::EPOLL_CTL_ADD, copy, &event)?;
            }
        }
        Ok(())
    }
}
