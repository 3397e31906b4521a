//! Reading, writing and seeking.

use super::handles::is_harmless_device;
use crate::host::{events_now, sys};
use crate::linux::errno::{Failure, Outcome, fail, quietly, require};
use crate::linux::kernel::Kernel;
use crate::linux::memory::Occasion;
use crate::linux::table::pair;
use crate::linux::tables::{Awaited, FileId, Kind, OpenFile};
use crate::linux::tasks::Restart;
use libc::{EAGAIN, EBADF, EINVAL, ESPIPE, POLLIN, POLLOUT};
use smallvec::SmallVec;
use std::fs::File;
use std::sync::Arc;
use strata_machine::Use;
use strata_machine::wire::{Bytes, Effect};

/// The most that one call moves. A larger request is short, as Linux allows.
const MOST_MOVED: u64 = 1 << 28;
/// The most that one call takes from a pipe or a device, or copies between files.
pub(super) const MOST_STREAMED: u64 = 1 << 20;
const MOST_VECTORS: u64 = 1024;

/// An address and a length.
pub(super) type Part = (u64, u64);

pub(super) fn total(parts: &[Part]) -> u64 {
    parts.iter().map(|(_, length)| length).sum()
}

impl Kernel<'_, '_> {
    pub fn vectors(&mut self, address: u64, count: u64) -> Outcome<Vec<Part>> {
        require(count <= MOST_VECTORS, EINVAL)?;
        let word = self.word();
        let part = |index| {
            let [base, length] = self.read_fields(address.wrapping_add(2 * word * index), word)?;
            require(self.signed(length) >= 0, EINVAL).map(|()| (base, length))
        };
        (0..count).map(part).collect()
    }

    /// The same for `preadv2` and `pwritev2`, none of whose flags is supported.
    pub fn plain_vectors(&mut self, address: u64, count: u64, flags: u64) -> Outcome<Vec<Part>> {
        require(flags == 0, libc::EOPNOTSUPP).and_then(|()| self.vectors(address, count))
    }

    /// -1 stands for the file's own offset.
    pub fn optional_offset(&self, low: u64, high: u64) -> Option<i64> {
        Some(self.wide(low, high)).filter(|&offset| offset != -1)
    }

    /// The parts as far as the guest may use them, and no longer than one transfer.
    pub(super) fn usable_parts(
        &mut self,
        parts: &[Part],
        wanted: Use,
    ) -> Outcome<SmallVec<[Part; 2]>> {
        let (mut usable, mut sum) = (SmallVec::new(), 0);
        for &(address, length) in parts.iter().filter(|(_, length)| *length > 0) {
            let room = self.usable(address, length.min(MOST_MOVED - sum), wanted)?;
            sum += room;
            usable.push((address, room));
            if room < length {
                require(sum > 0, libc::EFAULT)?;
                break;
            }
        }
        Ok(usable)
    }

    /// The parts must be [usable](Self::usable_parts).
    pub(super) fn scatter(&mut self, parts: &[Part], mut bytes: Vec<u8>) -> Outcome {
        let count = bytes.len() as u64;
        for &(address, length) in parts {
            let rest = bytes.split_off(bytes.len().min(length as usize));
            let bytes = Bytes(std::mem::replace(&mut bytes, rest));
            if !bytes.0.is_empty() {
                self.defer(Effect::Write { address, bytes });
            }
        }
        Ok(count)
    }

    /// The bytes of the parts, but for the first so many.
    pub(super) fn gather(
        &mut self,
        parts: &[Part],
        mut skipped: u64,
        most: u64,
    ) -> Outcome<Vec<u8>> {
        let mut bytes = Vec::new();
        for (address, length) in self.usable_parts(parts, Use::Read)? {
            let (start, from) = (bytes.len(), skipped.min(length));
            skipped -= from;
            bytes.resize(start + (length - from).min(most - start as u64) as usize, 0);
            self.memory().peek(address + from, &mut bytes[start..])?;
        }
        Ok(bytes)
    }

    pub(super) fn offset(&self, id: FileId) -> u64 {
        self.tables.offsets.get(id).copied().unwrap_or_default()
    }

    pub fn note_offset(&mut self, id: FileId, offset: u64) {
        self.tables.offsets.insert(id, offset);
    }

    /// Whether it is a standard input that a branch must be able to read again.
    pub(super) fn is_kept_input(&self, file: &OpenFile) -> bool {
        file.inherited == Some(0)
            && !file.is_stored()
            && (self.host.has_console() || self.branch.is_some())
    }

    /// The descriptor to poll for these events, or none if they are there without asking.
    pub fn pollable(&mut self, id: FileId, events: i16) -> Outcome<Option<Arc<File>>> {
        let Ok(file) = self.open_file(id) else { return Ok(None) };
        let has_input =
            || self.guest.journal.has_given_input() || self.host.input_is_ready(self.offset(id));
        if self.is_console(file) && events & POLLOUT != 0
            || self.is_kept_input(file) && events & POLLIN != 0 && has_input()
        {
            return Ok(None);
        }
        self.handle(id).map(Some)
    }

    /// The failure of a call for which the file is not ready.
    pub(super) fn not_ready(&self, id: FileId, events: i16) -> Failure {
        match self.open_file(id).is_ok_and(OpenFile::blocks) {
            true => self.block(Awaited::Files(vec![(id, events)]), None, Restart::IfAsked),
            false => EAGAIN.into(),
        }
    }

    pub fn read(&mut self, fd: u64, parts: &[Part], position: Option<i64>) -> Outcome {
        let id = self.file_id(fd)?;
        require(self.open_file(id)?.reads(), EBADF)?;
        let parts = self.usable_parts(parts, Use::Write)?;
        let bytes = self.fetch(id, total(&parts), position)?;
        self.scatter(&parts, bytes)
    }

    pub(super) fn fetch(
        &mut self,
        id: FileId,
        length: u64,
        position: Option<i64>,
    ) -> Outcome<Vec<u8>> {
        if let Some(entries) = self.read_page_map(id, length, position)? {
            return Ok(entries);
        } else if let Some(position) = position {
            return self.read_with(id, length, |file, bytes| sys::pread(file, bytes, position));
        }
        let (offset, is_input) = (self.offset(id), self.open_file(id)?.inherited == Some(0));
        let given = is_input.then(|| self.guest.journal.given_input(offset, length)).flatten();
        let bytes = match (given, self.open_file(id)?) {
            (Some(bytes), _) => bytes,
            (_, file) if file.is_stored() => self.read_with(id, length, sys::read)?,
            _ if length == 0 => Vec::new(),
            (_, &OpenFile { kind: Kind::Signals(set), .. }) => {
                return self.read_signals(set, length)?.ok_or_else(|| self.not_ready(id, POLLIN));
            }
            _ => self.fetch_from_stream(id, length.min(MOST_STREAMED))?,
        };
        self.note_read(id, &bytes)?;
        Ok(bytes)
    }

    fn read_with(
        &mut self,
        id: FileId,
        length: u64,
        read: impl FnOnce(&File, &mut [u8]) -> std::io::Result<u64>,
    ) -> Outcome<Vec<u8>> {
        let (handle, mut bytes) = (self.handle(id)?, self.buffer(length as usize));
        let count = read(&handle, &mut bytes)?;
        bytes.truncate(count as usize);
        Ok(bytes)
    }

    pub(super) fn fetch_from_stream(&mut self, id: FileId, length: u64) -> Outcome<Vec<u8>> {
        let (file, offset) = (self.open_file(id)?, self.offset(id));
        let bytes = if self.is_kept_input(file) {
            self.require_host()?;
            if !self.host.input_is_ready(offset) {
                return Err(self.not_ready(id, POLLIN));
            }
            self.host.read_input(offset, length)?
        } else if file.kind == Kind::Socket {
            self.receive(id, [length, 0], 0)?.1.data
        } else {
            let (blocks, handle) = (file.blocks(), self.handle(id)?);
            if blocks && events_now(&handle, POLLIN) == 0 {
                return Err(self.not_ready(id, POLLIN));
            }
            self.read_with(id, length, sys::read)?
        };
        self.refresh_shared(Occasion::Input).map(|()| bytes)
    }

    /// Keeps what a branch needs to make the file again.
    fn note_read(&mut self, id: FileId, bytes: &[u8]) -> Outcome<()> {
        let (offset, file) = (self.offset(id), self.open_file(id)?);
        let after = offset.wrapping_add(bytes.len() as u64);
        match file.kind {
            Kind::Event { is_semaphore } => {
                self.note_offset(id, if is_semaphore { offset.saturating_sub(1) } else { 0 })
            }
            Kind::Pipe(pipe) => {
                let is_read = |(start, piece): &(u32, &Bytes)| {
                    start.wrapping_add(piece.0.len() as u32).wrapping_sub(after as u32) as i32 <= 0
                };
                let read: Vec<u32> =
                    self.tables.piped.of(pipe).filter(is_read).map(|(start, _)| start).collect();
                read.into_iter().for_each(|start| _ = self.tables.piped.remove(pair(pipe, start)));
                self.note_offset(id, after);
            }
            _ if file.is_stored() || file.inherited == Some(0) => self.note_offset(id, after),
            _ => {}
        }
        Ok(())
    }

    pub fn write(&mut self, fd: u64, parts: &[Part], position: Option<i64>) -> Outcome {
        let (id, file) = (self.file_id(fd)?, self.file(fd)?);
        require(file.writes(), EBADF)?;
        if file.is_stored() || self.is_console(file) || position.is_some() {
            let bytes = self.gather(parts, 0, MOST_MOVED)?;
            return self.store(id, bytes, position);
        }
        self.write_in_pieces(parts, |kernel, bytes| kernel.store(id, bytes, None))
    }

    /// Goes on until all is written, as a call on a blocking file does. `store` never blocks.
    pub(super) fn write_in_pieces(
        &mut self,
        parts: &[Part],
        mut store: impl FnMut(&mut Self, Vec<u8>) -> Outcome,
    ) -> Outcome {
        let (length, mut done) = (total(&self.usable_parts(parts, Use::Read)?), self.progress());
        loop {
            let bytes = self.gather(parts, done, MOST_STREAMED)?;
            match store(self, bytes) {
                Ok(count) if count == 0 || done + count >= length => return Ok(done + count),
                Ok(count) => done += count,
                Err(Failure::Blocked(wait)) => {
                    return Err(self.block_firmly(wait.on, wait.until, done));
                }
                Err(Failure::Errno(_) | Failure::NoResult) if done > 0 => return Ok(done),
                Err(failure) => return Err(failure),
            }
        }
    }

    /// Writes as much as can be without waiting.
    pub(super) fn store(
        &mut self,
        id: FileId,
        mut bytes: Vec<u8>,
        position: Option<i64>,
    ) -> Outcome {
        let file = self.open_file(id)?;
        let (stream, is_stored) = (file.output_stream(), file.is_stored());
        let written = match (stream, &file.kind, position) {
            (Some(stream), _, _) if self.is_console(file) => {
                require(position.is_none(), ESPIPE)?;
                self.host
                    .write_output(self.guest.tick, stream.into(), &bytes)
                    .map(|()| bytes.len() as u64)
                    .map_err(Failure::from)
            }
            (_, Kind::Text(_), _) => self.rename_thread(id, &bytes),
            (_, Kind::Signals(_), _) => fail(EINVAL),
            _ if is_stored => self.store_in_file(id, &bytes, position),
            (_, _, Some(position)) => {
                sys::pwrite(&*self.handle(id)?, &bytes, position).map_err(Failure::from)
            }
            (_, Kind::Socket, _) => {
                self.send(id, sys::Message { data: bytes.clone(), ..Default::default() })
            }
            _ => self.store_in_stream(id, &bytes),
        };
        if matches!(written, Err(Failure::Errno(libc::EPIPE))) {
            self.raise(libc::SIGPIPE, "it wrote to a pipe that nobody reads")?;
        }
        bytes.truncate(written? as usize);
        self.signal_typed_keys(id, &bytes)?;
        let (count, offset, is_logged) =
            (bytes.len() as u64, self.offset(id), !self.guest.journal.is_forgetful());
        match (stream, &self.open_file(id)?.kind) {
            (Some(stream), _) if is_logged && count > 0 => {
                self.defer(Effect::Output { stream, bytes: Bytes(bytes) })
            }
            (_, &Kind::Pipe(pipe)) if is_logged && count > 0 => {
                self.tables.piped.insert(pair(pipe, offset as u32), Bytes(bytes));
                self.note_offset(id, offset + count);
            }
            (_, Kind::Event { .. }) if let Some(&added) = bytes.first_chunk() => {
                self.note_offset(id, offset.wrapping_add(u64::from_le_bytes(added)));
            }
            _ => {}
        }
        if count > 0 && !self.tables.watches.is_empty() {
            quietly(self.wake_one_watcher(id))?;
        }
        Ok(count)
    }

    fn largest_file(&self) -> Option<u64> {
        let limit = self.process().limits.get(&(libc::RLIMIT_FSIZE as u8))?[0];
        (limit != u64::MAX).then_some(limit)
    }

    fn require_allowed_size(&mut self, size: u64) -> Outcome<()> {
        if self.largest_file().is_some_and(|limit| size > limit && size as i64 > 0) {
            self.raise(libc::SIGXFSZ, "it made a file larger than its limit")?;
            return fail(libc::EFBIG);
        }
        Ok(())
    }

    fn store_in_file(&mut self, id: FileId, bytes: &[u8], position: Option<i64>) -> Outcome {
        let (handle, appends) =
            (self.handle(id)?, self.open_file(id)?.flags as i32 & libc::O_APPEND != 0);
        let mut bytes = bytes;
        if let Some(limit) = self.largest_file().filter(|_| !bytes.is_empty()) {
            let start = match position {
                _ if appends => handle.metadata()?.len(),
                Some(position) => position as u64,
                None => sys::lseek(&handle, 0, libc::SEEK_CUR as u64)?,
            };
            self.require_allowed_size(start.saturating_add(1))?;
            bytes = &bytes[..bytes.len().min((limit - start) as usize)];
        }
        let count = position
            .map_or_else(|| sys::write(&handle, bytes), |at| sys::pwrite(&handle, bytes, at))?;
        let is_mapped = self.object_of(id).is_some();
        let end = match position {
            Some(_) if appends => handle.metadata()?.len(),
            Some(position) => position as u64 + count,
            // Another process may share the offset, or have added to the file.
            None if appends || is_mapped => sys::lseek(&handle, 0, libc::SEEK_CUR as u64)?,
            None => self.offset(id) + count,
        };
        if position.is_none() {
            self.note_offset(id, end);
        }
        if is_mapped {
            self.refresh_views_of(id, end.saturating_sub(count)..end)?;
        }
        Ok(count)
    }

    /// A pipe that `poll` calls writable takes `PIPE_BUF` bytes without blocking, and perhaps no more.
    fn store_in_stream(&mut self, id: FileId, bytes: &[u8]) -> Outcome {
        let file = self.open_file(id)?;
        let (blocks, handle) =
            (file.blocks() && !is_harmless_device(file.path()), self.handle(id)?);
        if !blocks || bytes.is_empty() {
            return Ok(sys::write(&handle, bytes)?);
        }
        let mut done = 0;
        while done < bytes.len() && events_now(&handle, POLLOUT) != 0 {
            match sys::write(&handle, &bytes[done..bytes.len().min(done + libc::PIPE_BUF)]) {
                Ok(count) if count > 0 => done += count as usize,
                // Another process can make a shared terminal or pipe non-blocking.
                Err(error) if done == 0 && error.raw_os_error() != Some(EAGAIN) => {
                    return Err(error.into());
                }
                _ => break,
            }
        }
        if done == 0 { Err(self.not_ready(id, POLLOUT)) } else { Ok(done as u64) }
    }

    pub fn seek(&mut self, fd: u64, distance: i64, whence: u64) -> Outcome {
        let (id, file) = (self.file_id(fd)?, self.file(fd)?);
        require(!self.is_console(file), ESPIPE)?;
        let offset = sys::lseek(&*self.handle(id)?, distance, whence)?;
        if self.open_file(id)?.is_stored() {
            self.note_offset(id, offset);
        }
        Ok(offset)
    }

    pub fn truncate(&mut self, fd: u64, length: i64) -> Outcome {
        require(!self.is_console(self.file(fd)?), EINVAL)?;
        if length as u64 > self.handle_of(fd)?.metadata()?.len() {
            self.require_allowed_size(length as u64)?;
        }
        self.on_file(fd, |file| sys::ftruncate(file, length))?;
        self.refresh_views_of(self.file_id(fd)?, length as u64..u64::MAX).map(|()| 0)
    }

    pub fn allocate(&mut self, fd: u64, mode: u64, offset: i64, length: i64) -> Outcome {
        require(!self.is_console(self.file(fd)?), ESPIPE)?;
        self.on_file(fd, |file| sys::fallocate(file, mode, offset, length))?;
        self.refresh_views_of(self.file_id(fd)?, offset as u64..u64::MAX).map(|()| 0)
    }

    /// `copy_file_range`.
    pub fn copy_range(&mut self, from: Part, to: Part, length: u64) -> Outcome {
        require(
            self.file(to.0)?.kind == Kind::Regular && !self.is_console(self.file(to.0)?),
            EINVAL,
        )?;
        require(self.file(to.0)?.flags as i32 & libc::O_APPEND == 0, EBADF)?;
        self.copy(from, to, length)
    }

    /// `sendfile`. Each side is a descriptor, and the address of a position that stands in for its
    /// offset, or zero.
    pub fn copy(&mut self, (from, start_at): Part, (to, end_at): Part, length: u64) -> Outcome {
        let (source, target) = (self.file(from)?, self.file(to)?);
        require(source.reads() && target.writes(), EBADF)?;
        // What a short write leaves over must still be there for the next call.
        require(source.kind == Kind::Regular && target.flags as i32 & libc::O_APPEND == 0, EINVAL)?;
        let mut given = |address| {
            (address != 0).then(|| self.read_fields(address, 8).map(|[at]| at as i64)).transpose()
        };
        let (given_start, end) = (given(start_at)?, given(end_at)?);
        let start = given_start
            .map_or_else(|| self.seek(from, 0, libc::SEEK_CUR as u64), |at| Ok(at as u64))?;
        let most = if self.file(to)?.is_stored() { MOST_MOVED } else { MOST_STREAMED };
        let bytes = self.fetch(self.file_id(from)?, length.min(most), Some(start as i64))?;
        let count = self.store(self.file_id(to)?, bytes, end)?;
        match given_start {
            Some(_) => self.write_fields(start_at, 8, &[start + count])?,
            None => self.seek(from, (start + count) as i64, libc::SEEK_SET as u64)?,
        };
        self.offer_fields(end_at, 8, &[end.unwrap_or_default() as u64 + count]).map(|_| count)
    }
}
