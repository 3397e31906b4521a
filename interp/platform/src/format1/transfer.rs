//! Reading, writing and seeking.

use super::descriptors::{O_APPEND, O_NONBLOCK, OpenFile, Source};
use super::errno::{
    EAGAIN, EBADF, EINVAL, EISDIR, ENXIO, EOPNOTSUPP, EPIPE, ESPIPE, Failure, Outcome, require,
};
use super::kernel::Kernel;
use super::signals::SIGPIPE;
use super::state::FileHandle;
use strata_machine::Use;
use strata_machine::wire::Bytes;

/// The most that one call moves. A larger request is short, as Linux allows.
pub(super) const MAX_TRANSFER: u64 = 1 << 28;
const MAX_VECTORS: u64 = 1024;
pub(super) const PIPE_CAPACITY: usize = 1 << 16;
const SEEK_SET: u64 = 0;
const SEEK_CUR: u64 = 1;
const SEEK_END: u64 = 2;
const SEEK_DATA: u64 = 3;
const SEEK_HOLE: u64 = 4;

/// An address and a length.
type Part = (u64, u64);

impl Kernel<'_, '_> {
    pub fn vectors(&self, address: u64, count: u64) -> Outcome<Vec<Part>> {
        require(count <= MAX_VECTORS, EINVAL)?;
        let word = self.word();
        (0..count)
            .map(|index| {
                self.read_fields(address.wrapping_add(2 * word * index), word)
                    .map(|[base, length]| (base, length))
            })
            .collect()
    }

    /// The parts as far as the guest may use them, and no longer than one transfer.
    fn usable(&self, parts: &[Part], wanted: Use) -> Outcome<Vec<Part>> {
        let (mut usable, mut total) = (Vec::new(), 0);
        for &(address, length) in parts.iter().filter(|(_, length)| *length > 0) {
            let length = length.min(MAX_TRANSFER - total);
            match self.guest.machine.memory.check(address, length, wanted) {
                Ok(()) => usable.push((address, length)),
                Err(error) if total == 0 && error.address() <= address => return Err(error.into()),
                Err(error) => {
                    return Ok(
                        [usable, vec![(address, error.address().saturating_sub(address))]].concat()
                    );
                }
            }
            total += length;
        }
        Ok(usable)
    }

    /// Where a transfer starts: at the given position, or else at the file's offset.
    fn position(file: &OpenFile, given: Option<i64>) -> Outcome {
        let Some(given) = given else { return Ok(file.offset) };
        let has_positions = match &file.source {
            Source::Host(handle) => handle.is_seekable || handle.ignores_position(),
            other => matches!(other, Source::Text(_)),
        };
        require(has_positions, ESPIPE)?;
        Ok(u64::try_from(given).map_err(|_| EINVAL)?)
    }

    pub fn read(&mut self, fd: i32, parts: &[Part], given: Option<i64>) -> Outcome {
        let file = self.process.files.get(fd)?.clone();
        require(file.reads(), EBADF)?;
        let (position, parts) = (Self::position(&file, given)?, self.usable(parts, Use::Write)?);
        let length = parts.iter().map(|(_, length)| length).sum();
        let bytes = if length == 0 { Vec::new() } else { self.fetch(&file, position, length)? };
        let mut rest = &bytes[..];
        for (address, length) in parts {
            let (part, later) = rest.split_at(rest.len().min(length as usize));
            self.write_bytes(address, part)?;
            rest = later;
        }
        if given.is_none() {
            self.files().get_mut(fd)?.offset = position.saturating_add(bytes.len() as u64);
        }
        Ok(bytes.len() as u64)
    }

    pub fn fetch(&mut self, file: &OpenFile, position: u64, length: u64) -> Outcome<Vec<u8>> {
        let blocks = file.flags & O_NONBLOCK == 0;
        let answer = match &file.source {
            Source::Text(text) => {
                return Ok(text
                    .0
                    .iter()
                    .copied()
                    .skip(position as usize)
                    .take(length as usize)
                    .collect());
            }
            Source::Pipe(pipe) => return self.read_pipe(*pipe, length, blocks),
            Source::Host(handle) if handle.is_directory => return Err(EISDIR.into()),
            Source::Host(handle) if handle.is_seekable => {
                if self.process.space.shares(handle) {
                    self.write_back_shared()?;
                }
                self.answer::<Bytes>()
            }
            Source::Host(_) | Source::Stream(_) => self.answer_after_waiting(),
        };
        Ok(answer?.0)
    }

    fn read_pipe(&mut self, pipe: u64, length: u64, blocks: bool) -> Outcome<Vec<u8>> {
        let has_writer = self.process.files.has_pipe_end(pipe, true);
        let buffer = self.files().pipes.entry(pipe).or_default();
        if buffer.is_empty() && has_writer {
            return Err(if blocks {
                self.wait_for_signal("reads an empty pipe")
            } else {
                EAGAIN.into()
            });
        }
        Ok(buffer.drain(..buffer.len().min(length as usize)).collect())
    }

    pub fn write(&mut self, fd: i32, parts: &[Part], given: Option<i64>) -> Outcome {
        let file = self.process.files.get(fd)?.clone();
        require(file.writes(), EBADF)?;
        let (mut position, mut bytes) = (Self::position(&file, given)?, Vec::new());
        for (address, length) in self.usable(parts, Use::Read)? {
            bytes.extend(self.read_bytes(address, length)?);
        }
        if file.flags & O_APPEND != 0 && matches!(file.source, Source::Host(_)) {
            position = self.status_of_descriptor(fd)?.size;
        }
        let written = self.store(&file, position, &bytes).inspect_err(|failure| {
            if matches!(failure, Failure::Errno(EPIPE)) {
                self.raise(SIGPIPE, "it wrote to a pipe that nobody reads");
            }
        })?;
        if given.is_none() {
            self.files().get_mut(fd)?.offset = position.saturating_add(written);
        }
        Ok(written)
    }

    fn store(&mut self, file: &OpenFile, position: u64, bytes: &[u8]) -> Outcome {
        let (tick, blocks) = (self.guest.tick, file.flags & O_NONBLOCK == 0);
        match &file.source {
            Source::Text(_) => return Err(EBADF.into()),
            Source::Pipe(pipe) => return self.write_pipe(*pipe, bytes, blocks),
            Source::Stream(number) => {
                self.answer::<()>()?;
                self.host.echo(tick, *number, bytes);
            }
            Source::Host(handle) if handle.is_seekable => {
                self.write_file(handle, position, bytes)?
            }
            Source::Host(_) => {
                return self.answer_after_waiting::<u64>();
            }
        }
        Ok(bytes.len() as u64)
    }

    pub fn write_file(&mut self, file: &FileHandle, position: u64, bytes: &[u8]) -> Outcome<()> {
        self.answer::<u64>()?;
        self.update_shared(file, position, bytes)
    }

    fn write_pipe(&mut self, pipe: u64, bytes: &[u8], blocks: bool) -> Outcome {
        require(self.process.files.has_pipe_end(pipe, false), EPIPE)?;
        let buffer = self.files().pipes.entry(pipe).or_default();
        let count = bytes.len().min(PIPE_CAPACITY.saturating_sub(buffer.len()));
        if count == 0 && !bytes.is_empty() {
            return Err(if blocks {
                self.wait_for_signal("writes to a full pipe")
            } else {
                EAGAIN.into()
            });
        }
        buffer.extend(&bytes[..count]);
        Ok(count as u64)
    }

    pub fn seek(&mut self, fd: i32, distance: i64, whence: u64) -> Outcome {
        let file = self.process.files.get(fd)?.clone();
        let has_positions = match &file.source {
            Source::Host(handle) if handle.ignores_position() => return Ok(0),
            Source::Host(handle) => handle.is_seekable || handle.is_directory,
            Source::Stream(0) => self.status_of_descriptor(fd)?.is_regular(),
            Source::Stream(_) => return self.seek_output(whence),
            other => matches!(other, Source::Text(_)),
        };
        require(has_positions, ESPIPE)?;
        let origin = match whence {
            SEEK_SET => 0,
            SEEK_CUR => file.offset,
            SEEK_END => self.status_of_descriptor(fd)?.size,
            // A file is all data, as it is on a file system that knows nothing of holes.
            SEEK_DATA | SEEK_HOLE => {
                let size = self.status_of_descriptor(fd)?.size;
                let rest = size.checked_sub(distance as u64).filter(|&rest| rest > 0);
                let rest = rest.ok_or(ENXIO)?;
                if whence == SEEK_DATA { 0 } else { rest }
            }
            _ => return Err(EINVAL.into()),
        };
        let offset = origin
            .checked_add_signed(distance)
            .filter(|&offset| offset as i64 >= 0)
            .ok_or(EINVAL)?;
        *self.files().get_mut(fd)? =
            OpenFile { offset, listing: file.listing.filter(|_| offset != 0), ..file };
        Ok(offset)
    }

    /// Output has a position only while it goes straight to a file of the host.
    fn seek_output(&mut self, whence: u64) -> Outcome {
        require(whence <= SEEK_END, EINVAL).and_then(|()| self.answer())
    }

    /// The host file behind a descriptor, if it is a regular file.
    pub fn regular_file(&self, fd: i32) -> Outcome<FileHandle> {
        match &self.process.files.get(fd)?.source {
            Source::Host(handle) if handle.is_seekable => Ok(handle.clone()),
            _ => Err(EINVAL.into()),
        }
    }

    pub fn truncate(&mut self, fd: i32, length: i64) -> Outcome {
        self.regular_file(fd)?;
        require(length >= 0 && self.process.files.get(fd)?.writes(), EINVAL)?;
        self.answer::<u64>()
    }

    /// `fallocate`. The file grows, but the host is not asked to set its blocks aside.
    pub fn allocate(&mut self, fd: i32, mode: u64, offset: i64, length: i64) -> Outcome {
        require(mode == 0, EOPNOTSUPP)?;
        let end = offset.checked_add(length).filter(|_| offset >= 0 && length > 0).ok_or(EINVAL)?;
        if end as u64 > self.status_of_descriptor(fd)?.size {
            self.truncate(fd, end)
        } else {
            Ok(0)
        }
    }

    /// `sendfile` and `copy_file_range`. Each side is a descriptor, and the address of a position
    /// that stands in for its offset, or zero.
    pub fn copy(&mut self, from: (i32, u64), to: (i32, u64), length: u64) -> Outcome {
        let side = |(fd, address): (i32, u64)| -> Outcome<(OpenFile, u64)> {
            let file = self.process.files.get(fd)?.clone();
            let given = (address != 0).then(|| self.read_fields(address, 8)).transpose()?;
            let position = Self::position(&file, given.map(|[given]| given as i64))?;
            Ok((file, position))
        };
        let ((source, start), (target, end)) = (side(from)?, side(to)?);
        require(source.reads() && target.writes(), EBADF)?;
        // What a short write leaves over must still be there for the next call.
        self.regular_file(from.0)?;
        require(target.flags & O_APPEND == 0, EINVAL)?;
        let bytes = self.fetch(&source, start, length.min(MAX_TRANSFER))?;
        let count = self.store(&target, end, &bytes)?;
        for ((fd, address), position) in [(from, start), (to, end)] {
            match (address, position.saturating_add(count)) {
                (0, after) => self.files().get_mut(fd)?.offset = after,
                (_, after) => self.write_fields(address, 8, &[after])?,
            }
        }
        Ok(count)
    }

    pub fn synchronise(&mut self, fd: i32) -> Outcome {
        let Source::Host(_) = self.process.files.get(fd)?.source else {
            return Err(EINVAL.into());
        };
        self.write_back_shared()?;
        self.answer::<u64>()
    }
}
