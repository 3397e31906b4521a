//! The usual cases of the commonest calls, made without entering the kernel.
//!
//! Each gives up, and leaves the call to the kernel, before it has changed anything. The log gets the
//! effects that the kernel would have given it. Only the first run of a 64-bit program comes here.

use super::files::{is_harmless_device, is_plain_path, stat_of};
use super::kernel::{A0, CALL_BYTES};
use super::table::pair;
use super::tables::{Descriptor, FileId, Kind, OpenFile, Tables, Thread};
use super::time::counts_processor_time;
use super::world::Worlds;
use crate::host::{lock, sys};
use std::ffi::CStr;
use std::fs::File;
use std::sync::Mutex;
use strata_machine::wire::{Bytes, Effect, Register};
use strata_machine::{Bus, Memory, PAGE_SIZE};
use syscalls::riscv64::Sysno;

const SECOND: u64 = 1_000_000_000;
/// A longer path is left to the kernel.
const LONGEST_PATH: usize = 256;
/// A longer transfer costs so much that the way in no longer matters.
const MOST_MOVED: u64 = 4 * PAGE_SIZE;

pub(super) struct QuickCall<'a> {
    pub tables: &'a mut Tables,
    pub worlds: &'a Mutex<Worlds>,
    pub hart: u32,
    /// Room for what the call stores, and for its effects.
    pub bytes: &'a mut Vec<u8>,
    pub effects: &'a mut Vec<Effect>,
}

fn failure(errno: i32) -> u64 {
    i64::from(-errno) as u64
}

/// The parts of a range that each lie in one page.
fn by_page(address: u64, length: usize) -> impl Iterator<Item = (u64, std::ops::Range<usize>)> {
    let first = (PAGE_SIZE - address % PAGE_SIZE) as usize;
    let ends = (first..length).step_by(PAGE_SIZE as usize).chain((length > 0).then_some(length));
    ends.scan(0, move |start, end| {
        let start = std::mem::replace(start, end);
        Some((address.wrapping_add(start as u64), start..end))
    })
}

impl QuickCall<'_> {
    /// Makes the call and logs it, and gives its result. The registers are the caller's to change.
    #[inline]
    pub fn make(mut self, bus: &mut Bus, number: u64, arguments: [u64; 4]) -> Option<u64> {
        let [first, second, third, fourth] = arguments;
        self.bytes.clear();
        bus.journal.make_room().ok()?;
        let (result, address) = match Sysno::new(number as usize)? {
            Sysno::clock_gettime => (self.read_clock(first as i32)?, second),
            Sysno::getpid => (self.thread()?.process.into(), 0),
            Sysno::gettid => (self.thread()?.id.into(), 0),
            Sysno::getppid => (self.tables.processes.get(self.thread()?.process)?.parent.into(), 0),
            Sysno::pread64 => (self.read_at(first, third, fourth as i64)?, second),
            Sysno::read => (self.read(bus.memory, first, (second, third))?, second),
            Sysno::write => (self.write(bus.memory, first, (second, third))?, 0),
            Sysno::lseek => (self.seek(first, second as i64, third)?, 0),
            Sysno::fstat => (self.status_of_descriptor(first)?, second),
            Sysno::newfstatat => (self.status(bus.memory, (first, second), fourth)?, third),
            Sysno::fcntl if second as i32 == libc::F_GETFD => {
                (self.descriptor(first)?.closes_on_exec.into(), 0)
            }
            // This is how `isatty` asks.
            Sysno::ioctl if u64::from(second as u32) == libc::TCGETS => {
                let is_open = |file: &OpenFile| file.reads() || file.writes();
                self.regular(first, is_open).map(|_| (failure(libc::ENOTTY), 0))?
            }
            _ => return None,
        };
        // All is stored or nothing: the first page speaks for itself.
        let parts = || by_page(address, self.bytes.len());
        parts().skip(1).all(|(at, _)| bus.memory.is_own(at)).then_some(())?;
        parts().try_for_each(|(at, part)| bus.memory.write_own(at, &self.bytes[part]))?;
        self.log(bus, number, result, address);
        Some(result)
    }

    #[inline]
    fn log(self, bus: &mut Bus, number: u64, result: u64, address: u64) {
        self.effects.clear();
        if !self.bytes.is_empty() {
            self.effects.push(Effect::Write { address, bytes: Bytes(std::mem::take(self.bytes)) });
        }
        self.effects.push(Effect::Register(Register::Integer(A0), result));
        self.effects.push(Effect::Advance(CALL_BYTES));
        if self.tables.offsets.has_changed() {
            self.tables.commit((!bus.journal.is_forgetful()).then_some(self.effects));
        }
        bus.journal.record(bus.tick, number, &*self.effects);
        if let Some(Effect::Write { bytes, .. }) = self.effects.drain(..).next() {
            *self.bytes = bytes.0;
        }
    }

    fn thread(&self) -> Option<&Thread> {
        self.tables.threads.get(self.hart)
    }

    fn descriptor(&self, fd: u64) -> Option<&Descriptor> {
        self.tables.descriptors.get(pair(self.thread()?.process, fd as u32))
    }

    /// The file of a descriptor, if it is not one of strata's own streams.
    fn file(&self, fd: u64) -> Option<(FileId, &OpenFile)> {
        let id = self.descriptor(fd)?.file;
        self.tables.files.get(id).filter(|file| file.inherited.is_none()).map(|file| (id, file))
    }

    fn regular(&self, fd: u64, suits: impl Fn(&OpenFile) -> bool) -> Option<FileId> {
        let (id, file) = self.file(fd)?;
        (matches!(file.kind, Kind::Regular) && suits(file)).then_some(id)
    }

    fn move_on(&mut self, id: FileId, count: u64) {
        let offset = self.tables.offsets.get(id).copied().unwrap_or_default();
        self.tables.offsets.insert(id, offset.wrapping_add(count));
    }

    fn store_words(&mut self, words: &[u64]) {
        words.iter().for_each(|word| self.bytes.extend_from_slice(&word.to_le_bytes()));
    }

    /// Asks the host of an open file, unless the kernel has something to look at first.
    fn ask<T>(
        worlds: &Mutex<Worlds>,
        id: FileId,
        ask: impl FnOnce(&Worlds, &File) -> Option<T>,
    ) -> Option<T> {
        let worlds = lock(worlds);
        worlds.signals.is_none_or(|signals| !signals.has_any()).then_some(())?;
        ask(&worlds, worlds.first.files.get(&id)?)
    }

    fn read_clock(&mut self, clock: i32) -> Option<u64> {
        let time = sys::nanoseconds(Some(clock).filter(|&it| !counts_processor_time(it))?).ok()?;
        self.store_words(&[time / SECOND, time % SECOND]);
        Some(0)
    }

    fn read_at(&mut self, fd: u64, length: u64, position: i64) -> Option<u64> {
        let id = self.regular(fd, OpenFile::reads).filter(|_| length <= MOST_MOVED)?;
        self.bytes.resize(length as usize, 0);
        let count =
            Self::ask(self.worlds, id, |_, file| sys::pread(file, self.bytes, position).ok())?;
        self.bytes.truncate(count as usize);
        Some(count)
    }

    fn read(&mut self, memory: &mut Memory, fd: u64, (address, length): (u64, u64)) -> Option<u64> {
        let id = self.regular(fd, OpenFile::reads).filter(|_| length <= MOST_MOVED)?;
        // The host's offset is about to move, so it must be sure that the bytes can be stored.
        by_page(address, length as usize).all(|(at, _)| memory.is_own(at)).then_some(())?;
        self.bytes.resize(length as usize, 0);
        let count = Self::ask(self.worlds, id, |_, file| sys::read(file, self.bytes).ok())?;
        self.bytes.truncate(count as usize);
        self.move_on(id, count);
        Some(count)
    }

    fn write(&mut self, memory: &Memory, fd: u64, (address, length): (u64, u64)) -> Option<u64> {
        let (id, file) = self.file(fd).filter(|_| length <= MOST_MOVED && !memory.has_links())?;
        let is_regular = matches!(file.kind, Kind::Regular);
        let is_plain = match is_regular {
            true => {
                let limits = &self.tables.processes.get(self.thread()?.process)?.limits;
                file.flags as i32 & libc::O_APPEND == 0
                    && !limits.contains_key(&(libc::RLIMIT_FSIZE as u8))
                    && self.tables.object_for(file.identity, None).is_none()
            }
            false => is_harmless_device(file.path()),
        };
        (is_plain && file.writes()).then_some(())?;
        self.bytes.resize(length as usize, 0);
        memory.read(address, self.bytes).ok()?;
        let count = Self::ask(self.worlds, id, |_, file| sys::write(file, self.bytes).ok())?;
        self.bytes.clear();
        if is_regular {
            self.move_on(id, count);
        }
        Some(count)
    }

    fn seek(&mut self, fd: u64, distance: i64, whence: u64) -> Option<u64> {
        let id = self.regular(fd, |_| true)?;
        let offset = Self::ask(self.worlds, id, |_, file| sys::lseek(file, distance, whence).ok())?;
        if self.tables.offsets.get(id).copied().unwrap_or_default() != offset {
            self.tables.offsets.insert(id, offset);
        }
        Some(offset)
    }

    fn status_of_descriptor(&mut self, fd: u64) -> Option<u64> {
        let (flags, mut status) = (libc::AT_EMPTY_PATH as u64, [0; _]);
        Self::ask(self.worlds, self.descriptor(fd)?.file, |_, file| {
            sys::statx(Some(file), c"", flags, libc::STATX_BASIC_STATS.into(), &mut status).ok()
        })?;
        self.store_words(&stat_of(&status));
        Some(0)
    }

    fn status(&mut self, memory: &Memory, (at, address): (u64, u64), flags: u64) -> Option<u64> {
        let (tables, mut room) = (&*self.tables, [0; LONGEST_PATH]);
        let text = &mut room[..LONGEST_PATH.min((PAGE_SIZE - address % PAGE_SIZE) as usize)];
        memory.read(address, text).ok().filter(|()| !memory.is_linked(address))?;
        if text[0] == 0 && flags == libc::AT_EMPTY_PATH as u64 {
            return self.status_of_descriptor(at);
        }
        (flags & !(libc::AT_SYMLINK_NOFOLLOW as u64) == 0).then_some(())?;
        let (path, process) = (CStr::from_bytes_until_nul(text).ok()?, self.thread()?.process);
        let folder = match at as i32 {
            libc::AT_FDCWD => tables.processes.get(process)?.folder,
            _ => self.descriptor(at)?.file,
        };
        is_plain_path(tables.system.get(0u64)?, tables.files.get(folder)?, path).then_some(())?;
        let (flags, mut status) = (flags | libc::AT_NO_AUTOMOUNT as u64, [0; _]);
        let answer = Self::ask(self.worlds, folder, |worlds, folder| {
            // The guest may learn here that a file has changed, of which it has a copy.
            worlds.copies(tables).next().is_none().then_some(())?;
            Some(sys::statx(Some(folder), path, flags, libc::STATX_BASIC_STATS.into(), &mut status))
        });
        match answer? {
            Ok(_) => self.store_words(&stat_of(&status)),
            Err(error) => return error.raw_os_error().map(failure),
        }
        Some(0)
    }
}
