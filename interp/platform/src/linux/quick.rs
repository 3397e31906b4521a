//! The usual cases of calls that only ask something, made without entering the kernel.
//!
//! They change no table and nothing on the host, so each can give up at any point and leave the call
//! to the kernel. The log gets the effects that the kernel would have given it. Only the first run of
//! a 64-bit program comes here.

use super::files::{is_plain_path, stat_of};
use super::kernel::{A0, CALL_BYTES};
use super::table::pair;
use super::tables::{FileId, Kind, Tables, Thread};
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

pub(super) struct QuickCall<'a> {
    pub tables: &'a Tables,
    pub worlds: &'a Mutex<Worlds>,
    pub hart: u32,
    /// What the call stores.
    pub bytes: &'a mut Vec<u8>,
}

impl QuickCall<'_> {
    /// Makes the call and logs it, and gives its result. The registers are the caller's to change.
    #[inline]
    pub fn make(mut self, bus: &mut Bus, number: u64, arguments: [u64; 4]) -> Option<u64> {
        let [first, second, third, fourth] = arguments;
        self.bytes.clear();
        let (result, address) = match Sysno::new(number as usize)? {
            Sysno::clock_gettime => (self.read_clock(first as i32)?, second),
            Sysno::getpid => (self.thread()?.process.into(), 0),
            Sysno::gettid => (self.thread()?.id.into(), 0),
            Sysno::getppid => (self.tables.processes.get(self.thread()?.process)?.parent.into(), 0),
            Sysno::pread64 => (self.read_at(first, (second, third), fourth as i64)?, second),
            Sysno::newfstatat => (self.status(bus.memory, (first, second), fourth)?, third),
            _ => return None,
        };
        bus.journal.make_room().ok()?;
        if !self.bytes.is_empty() {
            bus.memory.write_own(address, self.bytes)?;
        }
        let effects = [
            Effect::Write { address, bytes: Bytes(std::mem::take(self.bytes)) },
            Effect::Register(Register::Integer(A0), result),
            Effect::Advance(CALL_BYTES),
        ];
        let stores_nothing =
            matches!(&effects[0], Effect::Write { bytes, .. } if bytes.0.is_empty());
        bus.journal.record(bus.tick, number, &&effects[usize::from(stores_nothing)..]);
        if let [Effect::Write { bytes, .. }, ..] = effects {
            *self.bytes = bytes.0;
        }
        Some(result)
    }

    fn thread(&self) -> Option<&Thread> {
        self.tables.threads.get(self.hart)
    }

    fn file_id(&self, fd: u64) -> Option<FileId> {
        Some(self.tables.descriptors.get(pair(self.thread()?.process, fd as u32))?.file)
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

    fn read_at(&mut self, fd: u64, (address, length): (u64, u64), position: i64) -> Option<u64> {
        let id = self.file_id(fd).filter(|_| length <= PAGE_SIZE - address % PAGE_SIZE)?;
        self.tables
            .files
            .get(id)
            .filter(|file| matches!(file.kind, Kind::Regular) && file.reads())?;
        self.bytes.resize(length as usize, 0);
        let count =
            Self::ask(self.worlds, id, |_, file| sys::pread(file, self.bytes, position).ok())?;
        self.bytes.truncate(count as usize);
        Some(count)
    }

    fn status(&mut self, memory: &Memory, (at, address): (u64, u64), flags: u64) -> Option<u64> {
        let (tables, mut room) = (self.tables, [0; LONGEST_PATH]);
        let text = &mut room[..LONGEST_PATH.min((PAGE_SIZE - address % PAGE_SIZE) as usize)];
        let is_plain =
            flags & !(libc::AT_SYMLINK_NOFOLLOW as u64) == 0 && !memory.is_linked(address);
        memory.read(address, text).ok().filter(|()| is_plain)?;
        let (path, process) = (CStr::from_bytes_until_nul(text).ok()?, self.thread()?.process);
        let folder = match at as i32 {
            libc::AT_FDCWD => tables.processes.get(process)?.folder,
            _ => self.file_id(at)?,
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
            Err(error) => return Some(i64::from(-error.raw_os_error()?) as u64),
        }
        Some(0)
    }
}
