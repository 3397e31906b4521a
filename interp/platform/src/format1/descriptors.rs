//! File descriptors and the open files behind them. Offsets are kept here and not on the host, so
//! that they travel through time with the guest.

use super::errno::{EBADF, EINVAL, EMFILE, ENOTTY, Outcome, require};
use super::kernel::{Kernel, pack};
use super::state::FileHandle;
use serde::{Deserialize, Serialize};
use std::collections::{BTreeMap, VecDeque};
use std::ops::RangeInclusive;
use std::sync::Arc;
use strata_machine::wire::Bytes;

pub(super) const MAX_DESCRIPTORS: i32 = 1024;
pub(super) const O_WRONLY: u64 = 1;
pub(super) const O_RDWR: u64 = 2;
pub(super) const O_APPEND: u64 = 0o2000;
pub(super) const O_NONBLOCK: u64 = 0o4000;
pub(super) const O_CLOEXEC: u64 = 0o2000000;
const ACCESS_MODE: u64 = 3;
const F_DUPFD: u64 = 0;
const F_GETFD: u64 = 1;
const F_SETFD: u64 = 2;
const F_GETFL: u64 = 3;
const F_SETFL: u64 = 4;

#[derive(Clone, Serialize, Deserialize)]
pub(super) enum Source {
    /// Standard input, output or error.
    Stream(u32),
    Host(FileHandle),
    /// Text that the kernel made, such as `/proc/self/maps`.
    Text(Arc<Bytes>),
    /// Either end of a pipe.
    Pipe(u64),
}

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct OpenFile {
    pub source: Source,
    pub flags: u64,
    /// In a directory, the index of the next entry.
    pub offset: u64,
    /// A directory's entries as they were when reading began, each a `linux_dirent64`.
    pub listing: Option<Arc<Vec<Bytes>>>,
}

impl OpenFile {
    pub fn new(source: Source, flags: u64) -> Self {
        Self {
            source,
            flags: flags & (ACCESS_MODE | O_APPEND | O_NONBLOCK),
            offset: 0,
            listing: None,
        }
    }

    pub fn reads(&self) -> bool {
        self.flags & ACCESS_MODE != O_WRONLY
    }

    pub fn writes(&self) -> bool {
        matches!(self.flags & ACCESS_MODE, O_WRONLY | O_RDWR)
    }
}

#[derive(Clone, Copy, Serialize, Deserialize)]
struct Descriptor {
    file: u64,
    close_on_exec: bool,
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct Descriptors {
    numbers: BTreeMap<i32, Descriptor>,
    open: BTreeMap<u64, OpenFile>,
    next_id: u64,
    /// What has been written to each pipe and not yet read.
    pub pipes: BTreeMap<u64, VecDeque<u8>>,
    /// The working directory, as an absolute path.
    pub directory: Bytes,
    pub umask: u32,
}

impl Descriptors {
    fn descriptor(&self, fd: i32) -> Outcome<Descriptor> {
        Ok(*self.numbers.get(&fd).ok_or(EBADF)?)
    }

    pub fn get(&self, fd: i32) -> Outcome<&OpenFile> {
        Ok(self.open.get(&self.descriptor(fd)?.file).ok_or(EBADF)?)
    }

    pub fn get_mut(&mut self, fd: i32) -> Outcome<&mut OpenFile> {
        let file = self.descriptor(fd)?.file;
        Ok(self.open.get_mut(&file).ok_or(EBADF)?)
    }

    pub fn lowest_free(&self, from: i32) -> Outcome<i32> {
        Ok((from..MAX_DESCRIPTORS).find(|fd| !self.numbers.contains_key(fd)).ok_or(EMFILE)?)
    }

    pub fn install(&mut self, file: OpenFile, flags: u64) -> Outcome {
        let fd = self.lowest_free(0)?;
        self.open.insert(self.next_id, file);
        self.numbers
            .insert(fd, Descriptor { file: self.next_id, close_on_exec: flags & O_CLOEXEC != 0 });
        self.next_id += 1;
        Ok(fd as u64)
    }

    /// Whether the writing end of a pipe, or else its reading end, is open.
    pub fn has_pipe_end(&self, pipe: u64, writing: bool) -> bool {
        self.open.values().any(|file| {
            matches!(file.source, Source::Pipe(own) if own == pipe) && file.writes() == writing
        })
    }
}

impl Kernel<'_, '_> {
    pub fn files(&mut self) -> &mut Descriptors {
        Arc::make_mut(&mut self.process.files)
    }

    pub fn close(&mut self, fd: i32) -> Outcome {
        let files = self.files();
        let id = files.numbers.remove(&fd).ok_or(EBADF)?.file;
        if files.numbers.values().any(|other| other.file == id) {
            return Ok(0);
        }
        match files.open.remove(&id).map(|file| file.source) {
            Some(Source::Pipe(pipe))
                if !files.has_pipe_end(pipe, true) && !files.has_pipe_end(pipe, false) =>
            {
                _ = files.pipes.remove(&pipe)
            }
            Some(Source::Host(handle)) if !self.process.space.shares(&handle) => {
                self.answer::<()>()?
            }
            _ => {}
        }
        Ok(0)
    }

    pub fn close_range(&mut self, range: RangeInclusive<u32>, flags: u64) -> Outcome {
        require(!range.is_empty() && flags == 0, EINVAL)?;
        let open = self.process.files.numbers.keys().copied();
        let closing: Vec<_> = open.filter(|&fd| range.contains(&(fd as u32))).collect();
        closing.into_iter().try_fold(0, |_, fd| self.close(fd))
    }

    pub fn duplicate(&mut self, fd: i32, from: i32, close_on_exec: bool) -> Outcome {
        let file = self.process.files.descriptor(fd)?.file;
        require((0..MAX_DESCRIPTORS).contains(&from), EINVAL)?;
        let copy = self.process.files.lowest_free(from)?;
        self.files().numbers.insert(copy, Descriptor { file, close_on_exec });
        Ok(copy as u64)
    }

    pub fn duplicate_onto(&mut self, fd: i32, copy: i32, flags: u64) -> Outcome {
        require(fd != copy && flags & !O_CLOEXEC == 0, EINVAL)?;
        require((0..MAX_DESCRIPTORS).contains(&copy) && self.process.files.get(fd).is_ok(), EBADF)?;
        if self.process.files.get(copy).is_ok() {
            self.close(copy)?;
        }
        self.duplicate(fd, copy, flags != 0)
    }

    /// `fcntl`. With one process, every lock is granted.
    pub fn control(&mut self, fd: i32, command: u64, argument: u64) -> Outcome {
        const F_GETLK: [u64; 3] = [5, 12, 36];
        const F_SETLK: [u64; 6] = [6, 7, 13, 14, 37, 38];
        const F_DUPFD_CLOEXEC: u64 = 1030;
        const F_UNLCK: u64 = 2;
        let descriptor = self.process.files.descriptor(fd)?;
        match command {
            F_DUPFD | F_DUPFD_CLOEXEC => {
                return self.duplicate(fd, argument as i32, command == F_DUPFD_CLOEXEC);
            }
            F_GETFD => return Ok(descriptor.close_on_exec.into()),
            F_GETFL => return Ok(self.process.files.get(fd)?.flags),
            F_SETFD => {
                _ = self
                    .files()
                    .numbers
                    .insert(fd, Descriptor { close_on_exec: argument & 1 == 1, ..descriptor })
            }
            F_SETFL => {
                let file = self.files().get_mut(fd)?;
                file.flags = file.flags & ACCESS_MODE | argument & (O_APPEND | O_NONBLOCK);
            }
            _ if F_GETLK.contains(&command) => self.write_fields(argument, 2, &[F_UNLCK])?,
            _ => require(F_SETLK.contains(&command), EINVAL)?,
        }
        Ok(0)
    }

    pub fn pipe(&mut self, address: u64, flags: u64) -> Outcome {
        require(flags & !(O_NONBLOCK | O_CLOEXEC) == 0, EINVAL)?;
        let reader = self.process.files.lowest_free(0)?;
        let writer = self.process.files.lowest_free(reader + 1)?;
        self.write_fields(address, 4, &[reader as u64, writer as u64])?;
        let files = self.files();
        let pipe = files.next_id;
        files.pipes.insert(pipe, VecDeque::new());
        files.install(OpenFile::new(Source::Pipe(pipe), flags), flags)?;
        files.install(OpenFile::new(Source::Pipe(pipe), flags | O_WRONLY), flags).map(|_| 0)
    }

    /// `ioctl`.
    pub fn device_control(&mut self, fd: i32, request: u32, address: u64) -> Outcome {
        const FIONREAD: u32 = 0x541b;
        const FIONBIO: u32 = 0x5421;
        const FIONCLEX: u32 = 0x5450;
        const FIOCLEX: u32 = 0x5451;
        let OpenFile { source, flags, offset, .. } = self.process.files.get(fd)?.clone();
        match request {
            FIOCLEX | FIONCLEX => self.control(fd, F_SETFD, (request == FIOCLEX).into()),
            FIONBIO => {
                let blocks = self.read_fields(address, 4)? == [0];
                let flags = if blocks { flags & !O_NONBLOCK } else { flags | O_NONBLOCK };
                self.control(fd, F_SETFL, flags)
            }
            FIONREAD => {
                let waiting = match source {
                    Source::Pipe(pipe) => {
                        self.process.files.pipes.get(&pipe).map_or(0, VecDeque::len) as u64
                    }
                    _ => {
                        let status = self.status_of_descriptor(fd)?;
                        require(status.is_regular(), ENOTTY)?;
                        status.size.saturating_sub(offset)
                    }
                };
                self.write_fields(address, 4, &[waiting]).map(|()| 0)
            }
            _ => self.terminal_control(fd, request, address),
        }
    }

    /// The guest learns that a stream is a terminal and how large, but cannot change its modes.
    fn terminal_control(&mut self, fd: i32, request: u32, address: u64) -> Outcome {
        const TCGETS: u32 = 0x5401;
        const TCSETS: RangeInclusive<u32> = 0x5402..=0x5404;
        const TIOCGWINSZ: u32 = 0x5413;
        let Source::Stream(_) = self.process.files.get(fd)?.source else {
            return Err(ENOTTY.into());
        };
        let (rows, columns) = self.answer::<(u16, u16)>()?;
        match request {
            TCGETS => self.write_bytes(address, &cooked_terminal())?,
            TIOCGWINSZ => self.write_fields(address, 2, &[rows.into(), columns.into(), 0, 0])?,
            _ => require(TCSETS.contains(&request), ENOTTY)?,
        }
        Ok(0)
    }
}

/// The `termios` of a terminal that edits and echoes lines, as `stty sane` leaves it.
fn cooked_terminal() -> Vec<u8> {
    let modes = pack([(0x500, 4), (0x5, 4), (0xbf, 4), (0x8a3b, 4), (0, 1)]);
    [&modes[..], b"\x03\x1c\x7f\x15\x04\0\x01\0\x11\x13\x1a\0\x12\x0f\x17\x16\0\0\0"].concat()
}
