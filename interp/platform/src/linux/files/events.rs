//! Files that stand for events: counters, timers, signals and changes to other files.

use super::places::{Intent, Target};
use crate::host::sys;
use crate::linux::errno::{Outcome, require};
use crate::linux::kernel::Kernel;
use crate::linux::signals::Shown;
use crate::linux::tables::{FileId, Kind, SIGNAL_FILES};
use libc::{EINVAL, O_CLOEXEC, O_NONBLOCK, O_RDWR};

const CLOSED_ON_EXEC: u64 = O_CLOEXEC as u64;
const SIGNAL_RECORD_BYTES: u64 = 128;

impl Kernel<'_, '_> {
    pub fn open_event(&mut self, count: u64, flags: u64) -> Outcome {
        self.require_host()?;
        let (handle, is_semaphore) = (sys::eventfd(count, flags | CLOSED_ON_EXEC)?, flags & 1 == 1);
        let fd =
            self.install(handle, flags as i32 & !1 | O_RDWR, Some(Kind::Event { is_semaphore }))?;
        self.note_offset(self.file_id(fd)?, (count as u32).into());
        Ok(fd)
    }

    pub fn open_timer(&mut self, clock: i32, flags: u64) -> Outcome {
        self.require_host()?;
        let handle = sys::timerfd_create(clock, flags | CLOSED_ON_EXEC)?;
        self.install(handle, flags as i32 | O_RDWR, Some(Kind::Other))
    }

    pub fn set_timer_file(&mut self, fd: u64, flags: u64, new: u64, address: u64) -> Outcome {
        let ([a, b, c, d], mut old) = (self.read_fields(new, 8)?, [0; 4]);
        let new = [a, self.signed(b) as u64, c, self.signed(d) as u64];
        self.on_file(fd, |timer| sys::timerfd_settime(timer, flags, &new, &mut old))?;
        self.offer_fields(address, 8, &old)
    }

    pub fn timer_file(&mut self, fd: u64, address: u64) -> Outcome {
        let mut left = [0; 4];
        self.on_file(fd, |timer| sys::timerfd_gettime(timer, &mut left))?;
        self.write_fields(address, 8, &left)
    }

    pub fn open_notifier(&mut self, flags: u64) -> Outcome {
        self.require_host()?;
        self.install(sys::inotify_init(flags | CLOSED_ON_EXEC)?, flags as i32, Some(Kind::Other))
    }

    pub fn add_notification(&mut self, fd: u64, path: u64, mask: u64) -> Outcome {
        let place = self.locate(Target::Path(path), Intent::Look)?;
        self.on_file(fd, |notifier| sys::inotify_add_watch(notifier, &place.whole(), mask))
    }

    pub fn remove_notification(&mut self, fd: u64, watch: i32) -> Outcome {
        self.on_file(fd, |notifier| sys::inotify_rm_watch(notifier, watch))
    }

    /// `signalfd4`. On the host it is a counter, which is not zero while a signal is pending.
    pub fn open_signals(&mut self, fd: u64, mask: u64, flags: u64) -> Outcome {
        require(flags as i32 & !(O_CLOEXEC | O_NONBLOCK) == 0, EINVAL)?;
        let [set] = self.read_fields(mask, 8)?;
        if fd as i32 == -1 {
            self.require_host()?;
            let handle = sys::eventfd(0, CLOSED_ON_EXEC | O_NONBLOCK as u64)?;
            return self.install(handle, flags as i32 | O_RDWR, Some(Kind::Signals(set)));
        }
        require(matches!(self.file(fd)?.kind, Kind::Signals(_)), EINVAL)?;
        let id = self.file_id(fd)?;
        self.tables.files.get_mut(id).ok_or(libc::EBADF)?.kind = Kind::Signals(set);
        Ok(fd)
    }

    /// Brings those counters up to date.
    pub fn ring_signal_files(&mut self) -> Outcome<()> {
        if self.tables.pending.is_empty() && !self.tables.pending.has_changed() || self.is_sealed()
        {
            return Ok(());
        }
        for id in self.tables.files.keys_with(SIGNAL_FILES).collect::<Vec<_>>() {
            let Kind::Signals(set) = self.open_file(id as FileId)?.kind else { continue };
            let is_pending = self
                .tables
                .descriptors
                .keys_with(id as FileId)
                .any(|key| self.pending_anywhere_in((key >> 32) as u32) & set != 0);
            let counter = self.handle(id as FileId)?;
            match (is_pending, crate::host::events_now(&counter, libc::POLLIN) != 0) {
                (true, false) => sys::write(&counter, &1u64.to_ne_bytes())?,
                (false, true) => sys::read(&counter, &mut [0; 8])?,
                _ => 0,
            };
        }
        Ok(())
    }

    /// `None` if no signal of the set is pending.
    pub(super) fn read_signals(&mut self, set: u64, length: u64) -> Outcome<Option<Vec<u8>>> {
        require(length >= SIGNAL_RECORD_BYTES, EINVAL)?;
        let (word, most) = (self.word(), (length / SIGNAL_RECORD_BYTES) as usize);
        let taken = std::iter::from_fn(|| self.take_pending(set)).take(most);
        let records: Vec<u8> = taken.flat_map(|signal| signal.record(word)).collect();
        Ok((!records.is_empty()).then_some(records))
    }
}
