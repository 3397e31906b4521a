//! `splice`, `tee` and `vmsplice`. The bytes pass through the kernel's own reads and writes, so that
//! its tables know what each pipe holds.

use super::handles::is_harmless_device;
use super::transfer::{MOST_STREAMED, Part};
use crate::host::{events_now, sys};
use crate::linux::errno::{Failure, Outcome, fail, require};
use crate::linux::kernel::Kernel;
use crate::linux::tables::{FileId, Kind};
use libc::{EAGAIN, EBADF, EINVAL, ESPIPE, POLLIN, POLLOUT, SPLICE_F_NONBLOCK};
use std::os::unix::fs::FileTypeExt;

fn heeding(flags: u64, outcome: Outcome) -> Outcome {
    match outcome {
        Err(Failure::Blocked(_)) if flags & u64::from(SPLICE_F_NONBLOCK) != 0 => fail(EAGAIN),
        outcome => outcome,
    }
}

impl Kernel<'_, '_> {
    fn is_pipe(&mut self, id: FileId) -> Outcome<bool> {
        Ok(self.handle(id)?.metadata()?.file_type().is_fifo())
    }

    /// The open files behind two descriptors, and whether each is a pipe.
    fn ends(&mut self, from: u64, to: u64, flags: u64) -> Outcome<[(FileId, bool); 2]> {
        require(flags < 16, EINVAL)?;
        let (source, target) = (self.file(from)?, self.file(to)?);
        require(source.reads() && target.writes(), EBADF)?;
        require(source.identity != target.identity, EINVAL)?;
        let (from, to) = (self.file_id(from)?, self.file_id(to)?);
        Ok([(from, self.is_pipe(from)?), (to, self.is_pipe(to)?)])
    }

    /// What a read of a pipe or a socket would give, which stays there.
    fn peek_stream(&mut self, id: FileId, length: u64) -> Outcome<Vec<u8>> {
        let (file, length) = (self.open_file(id)?, length.min(MOST_STREAMED));
        if self.is_kept_input(file) {
            return self.fetch_from_stream(id, length);
        } else if file.kind == Kind::Socket {
            return Ok(self.receive(id, [length, 0], libc::MSG_PEEK)?.1.data);
        }
        let ([reader, writer], handle) = (sys::pipe(0)?, self.handle(id)?);
        let mut bytes = match sys::tee(&handle, &writer, length, SPLICE_F_NONBLOCK.into()) {
            Err(error) if error.raw_os_error() == Some(EAGAIN) => {
                return Err(self.not_ready(id, POLLIN));
            }
            copied => vec![0; copied? as usize],
        };
        std::io::Read::read_exact(&mut &reader, &mut bytes)?;
        Ok(bytes)
    }

    /// Each side is a descriptor, and the address of a position that stands in for its offset, or zero.
    pub fn splice(&mut self, from: Part, to: Part, length: u64, flags: u64) -> Outcome {
        let [(source, from_pipe), (target, to_pipe)] = self.ends(from.0, to.0, flags)?;
        require((!from_pipe || from.1 == 0) && (!to_pipe || to.1 == 0), ESPIPE)?;
        let appends = self.open_file(target)?.flags as i32 & libc::O_APPEND != 0;
        require(to_pipe || from_pipe && !appends, EINVAL)?;
        let moved = match self.open_file(source)?.kind.clone() {
            _ if length == 0 => Ok(0),
            Kind::Regular => self.copy(from, to, length),
            Kind::Socket => self.move_from_stream(source, (target, to.1), length),
            _ if from_pipe => self.move_from_stream(source, (target, to.1), length),
            // A device takes nothing back, so no more is read than the pipe is sure to have room for.
            Kind::Other if events_now(&*self.handle(target)?, POLLOUT) == 0 => {
                Err(self.not_ready(target, POLLOUT))
            }
            Kind::Other => {
                let is_endless = is_harmless_device(self.open_file(source)?.path());
                let most = if is_endless { MOST_STREAMED } else { libc::PIPE_BUF as u64 };
                let bytes = self.fetch(source, length.min(most), None);
                bytes.and_then(|bytes| self.store(target, bytes, None))
            }
            _ => fail(EINVAL),
        };
        heeding(flags, moved)
    }

    fn move_from_stream(
        &mut self,
        source: FileId,
        (target, end_at): (FileId, u64),
        length: u64,
    ) -> Outcome {
        let end = (end_at != 0).then(|| self.read_fields(end_at, 8)).transpose()?.map(|[at]| at);
        let bytes = self.peek_stream(source, length)?;
        let count = self.store(target, bytes, end.map(|at| at as i64))?;
        self.fetch(source, count, None)?;
        self.offer_fields(end_at, 8, &[end.unwrap_or_default() + count]).map(|_| count)
    }

    pub fn tee(&mut self, from: u64, to: u64, length: u64, flags: u64) -> Outcome {
        let [(source, from_pipe), (target, to_pipe)] = self.ends(from, to, flags)?;
        require(from_pipe && to_pipe, EINVAL)?;
        heeding(
            flags,
            self.peek_stream(source, length).and_then(|bytes| self.store(target, bytes, None)),
        )
    }

    /// `vmsplice`.
    pub fn splice_memory(&mut self, fd: u64, parts: &[Part], flags: u64) -> Outcome {
        let id = self.file_id(fd)?;
        require(flags < 16, EINVAL).and(require(self.is_pipe(id)?, EBADF))?;
        let moved = match self.open_file(id)?.writes() {
            true => {
                self.gather(parts, 0, MOST_STREAMED).and_then(|bytes| self.store(id, bytes, None))
            }
            false => self.read(fd, parts, None),
        };
        heeding(flags, moved)
    }
}
