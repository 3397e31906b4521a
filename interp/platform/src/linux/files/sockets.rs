//! Sockets. They are the host's, and only the first run has any.

use super::places::Intent;
use super::transfer::{Part, total};
use crate::host::sys::{self, Message, SocketAddress};
use crate::linux::errno::{Failure, Outcome, require};
use crate::linux::kernel::{Kernel, field, pack};
use crate::linux::memory::Occasion;
use crate::linux::tables::{Awaited, FileId, Kind};
use crate::linux::tasks::Restart;
use libc::{
    EAGAIN, EINVAL, MSG_DONTWAIT, O_CLOEXEC, O_NONBLOCK, O_RDWR, POLLIN, POLLOUT, SOL_SOCKET,
};
use std::ffi::CString;
use std::fs::File;
use std::io;
use strata_machine::Use;

const LONGEST_ADDRESS: u64 = 128;
const MOST_CONTROL_BYTES: u64 = 1 << 16;
const MOST_RECEIVED: u64 = 1 << 22;

/// Where a call puts something, and where it finds the room there and leaves the length.
#[derive(Clone, Copy)]
pub(in crate::linux) struct Lengths {
    pub address: u64,
    pub length: u64,
}

impl Kernel<'_, '_> {
    fn socket_id(&self, fd: u64) -> Outcome<FileId> {
        require(self.file(fd)?.kind == Kind::Socket, libc::ENOTSOCK).and_then(|()| self.file_id(fd))
    }

    fn install_socket(&mut self, socket: File, flags: u64) -> Outcome {
        self.install(socket, flags as i32 & (O_CLOEXEC | O_NONBLOCK) | O_RDWR, None)
    }

    pub fn open_socket(&mut self, domain: u64, kind: u64, protocol: u64) -> Outcome {
        self.require_host()?;
        // The C library tries a socket to look up a user's name, and does without.
        require(self.branch.is_none(), libc::EACCES)?;
        self.install_socket(sys::socket(domain, kind | O_CLOEXEC as u64, protocol)?, kind)
    }

    pub fn open_socket_pair(
        &mut self,
        domain: u64,
        kind: u64,
        protocol: u64,
        address: u64,
    ) -> Outcome {
        self.require_host()?;
        let ends = sys::socket_pair(domain, kind, protocol)?;
        self.announce_pair(address)?;
        ends.into_iter().try_fold(0, |_, end| self.install_socket(end, kind).map(|_| 0))
    }

    /// The address of a Unix socket can be a path, which is relative to the guest's working folder.
    fn read_address(&mut self, (address, length): Part) -> Outcome<Vec<u8>> {
        let length = u64::from(length as u32);
        require(length <= LONGEST_ADDRESS, EINVAL)?;
        let bytes = if address == 0 { Vec::new() } else { self.read_bytes(address, length)? };
        if bytes.len() < 3
            || field(&bytes, 0, 2) != libc::AF_UNIX as u64
            || matches!(bytes[2], 0 | b'/')
        {
            return Ok(bytes);
        }
        let path = CString::new(bytes[2..].split(|&byte| byte == 0).next().unwrap_or_default())
            .unwrap_or_default();
        let place = self.locate_path(libc::AT_FDCWD as u64, &path, true, Intent::Change)?;
        let (whole, own) = (place.whole(), std::env::current_dir()?);
        let is_here = place
            .at()
            .is_some_and(|at| crate::host::link_to(at).read_link().is_ok_and(|it| it == own));
        Ok(if is_here { bytes } else { [&bytes[..2], whole.as_bytes_with_nul()].concat() })
    }

    fn write_with_length(&mut self, at: Lengths, bytes: &[u8]) -> Outcome {
        if at.address == 0 {
            return Ok(0);
        }
        let [room] = self.read_fields(at.length, 4)?;
        require(room as i32 >= 0, EINVAL)?;
        self.write_bytes(at.address, &bytes[..bytes.len().min(room as usize)])?;
        self.write_fields(at.length, 4, &[bytes.len() as u64])
    }

    pub fn bind(&mut self, fd: u64, address: Part) -> Outcome {
        let (socket, address) = (self.handle_of(fd)?, self.read_address(address)?);
        self.with_umask(|| sys::bind(&socket, &address))
    }

    pub fn socket_name(
        &mut self,
        fd: u64,
        at: Lengths,
        ask: fn(&File, &mut SocketAddress) -> io::Result<u64>,
    ) -> Outcome {
        let mut address = SocketAddress::room();
        self.on_file(fd, |socket| ask(socket, &mut address))?;
        self.write_with_length(at, address.bytes())
    }

    /// The failure of a call for which a socket is not ready. It heeds the socket's time limit.
    fn socket_not_ready(&mut self, id: FileId, events: i16, flags: i32) -> Outcome<Failure> {
        let option = if events == POLLIN { libc::SO_RCVTIMEO } else { libc::SO_SNDTIMEO };
        require(self.open_file(id)?.blocks() && flags & MSG_DONTWAIT == 0, EAGAIN)?;
        let limit = sys::option(&*self.handle(id)?, SOL_SOCKET, option, 16)?;
        let limit = field(&limit, 0, 8)
            .saturating_mul(1_000_000_000)
            .saturating_add(field(&limit, 8, 8) * 1000);
        let until = self.deadline((limit != 0).then_some(limit))?;
        require(!self.has_passed(until)?, EAGAIN)?;
        let restart = if until.is_none() { Restart::IfAsked } else { Restart::Never };
        Ok(self.block(Awaited::Files(vec![(id, events)]), until, restart))
    }

    /// Makes a call as if the socket did not block.
    fn without_blocking<T>(
        &mut self,
        id: FileId,
        call: impl FnOnce(&File) -> io::Result<T>,
    ) -> Outcome<T> {
        let (socket, flags) = (self.handle(id)?, self.open_file(id)?.flags);
        sys::fcntl(&socket, libc::F_SETFL, (flags | O_NONBLOCK as u32).into())?;
        let answer = call(&socket);
        sys::fcntl(&socket, libc::F_SETFL, flags.into())?;
        Ok(answer?)
    }

    pub fn accept(&mut self, fd: u64, at: Lengths, flags: u64) -> Outcome {
        let (id, mut peer) = (self.socket_id(fd)?, SocketAddress::room());
        self.lowest_free(0)?;
        match self
            .without_blocking(id, |socket| sys::accept(socket, &mut peer, flags | O_CLOEXEC as u64))
        {
            Err(Failure::Errno(EAGAIN)) => Err(self.socket_not_ready(id, POLLIN, 0)?),
            Err(failure) => Err(failure),
            Ok(socket) => self
                .write_with_length(at, peer.bytes())
                .and_then(|_| self.install_socket(socket, flags)),
        }
    }

    pub fn connect(&mut self, fd: u64, address: Part) -> Outcome {
        let (id, address) = (self.socket_id(fd)?, self.read_address(address)?);
        let (blocks, is_resumed) = (self.open_file(id)?.blocks(), self.resumed.is_some());
        match self.without_blocking(id, |socket| sys::connect(socket, &address)) {
            Err(Failure::Errno(libc::EISCONN)) if is_resumed => Ok(0),
            Err(Failure::Errno(EAGAIN)) if blocks => {
                Err(self.block(Awaited::Peer, None, Restart::IfAsked))
            }
            Err(Failure::Errno(libc::EINPROGRESS | libc::EALREADY)) if blocks => {
                Err(self.socket_not_ready(id, POLLOUT, 0).unwrap_or(libc::EINPROGRESS.into()))
            }
            answer => answer,
        }
    }

    pub fn set_option(
        &mut self,
        fd: u64,
        level: i32,
        option: i32,
        (address, length): Part,
    ) -> Outcome {
        require(length as u32 <= 1 << 16, EINVAL)?;
        let value = self.read_bytes(address, (length as u32).into())?;
        self.on_file(fd, |socket| sys::set_option(socket, level, option, &value))
    }

    pub fn option(&mut self, fd: u64, level: i32, option: i32, at: Lengths) -> Outcome {
        let [room] = self.read_fields(at.length, 4)?;
        let value = sys::option(&*self.handle_of(fd)?, level, option, room as u32)?;
        self.write_with_length(at, &value)
    }

    /// Sends as much as can be without waiting.
    pub(super) fn send(&mut self, id: FileId, message: Message) -> Outcome {
        let flags = message.flags;
        let message = Message { flags: flags | MSG_DONTWAIT | libc::MSG_NOSIGNAL, ..message };
        match sys::send(&*self.handle(id)?, message).map_err(Failure::from) {
            Err(Failure::Errno(EAGAIN)) => Err(self.socket_not_ready(id, POLLOUT, flags)?),
            sent => sent,
        }
    }

    /// `first` is all of the message but its data, and goes with the first piece.
    fn send_parts(&mut self, fd: u64, parts: &[Part], first: Message) -> Outcome {
        let (id, flags) = (self.socket_id(fd)?, first.flags);
        let mut first = Some(first).filter(|_| self.progress() == 0);
        let sent = self.write_in_pieces(parts, |kernel, data| {
            kernel.send(id, Message { data, flags, ..first.take().unwrap_or_default() })
        });
        if matches!(sent, Err(Failure::Errno(libc::EPIPE))) && flags & libc::MSG_NOSIGNAL == 0 {
            self.raise(libc::SIGPIPE, "it wrote to a socket that nobody reads")?;
        }
        sent
    }

    pub fn send_to(&mut self, fd: u64, buffer: Part, flags: i32, address: Part) -> Outcome {
        let address = self.read_address(address)?;
        self.send_parts(fd, &[buffer], Message { address, flags, ..Message::default() })
    }

    pub fn send_message(&mut self, fd: u64, header: u64, flags: i32) -> Outcome {
        let word = self.word();
        let [name, name_length, parts, count, control, control_length] =
            self.read_fields(header, word)?;
        require(control_length <= MOST_CONTROL_BYTES, libc::ENOBUFS)?;
        let (address, parts) =
            (self.read_address((name, name_length))?, self.vectors(parts, count)?);
        let (mut message, control) = (
            Message { address, flags, ..Message::default() },
            self.read_bytes(control, control_length)?,
        );
        let mut rest = &control[..];
        while rest.len() as u64 >= word + 8 {
            let (length, level, kind) = (
                field(rest, 0, word),
                field(rest, word, 4) as i32,
                field(rest, word + 4, 4) as i32,
            );
            let bytes = rest.get(word as usize + 8..length as usize).ok_or(EINVAL)?;
            if (level, kind) == (SOL_SOCKET, libc::SCM_RIGHTS) {
                for fd in bytes.chunks_exact(4).map(|bytes| field(bytes, 0, 4)) {
                    self.expose(self.file_id(fd)?)?;
                    message.files.push(self.handle_of(fd)?.try_clone()?);
                }
            } else {
                message.control.push((level, kind, bytes.to_vec()));
            }
            rest = rest.get(length.next_multiple_of(word) as usize..).unwrap_or_default();
        }
        self.send_parts(fd, &parts, message)
    }

    pub(super) fn receive(
        &mut self,
        id: FileId,
        room: [u64; 2],
        flags: i32,
    ) -> Outcome<(u64, Message)> {
        let (socket, room) = (self.handle(id)?, room.map(|room| room.min(MOST_RECEIVED) as usize));
        match sys::receive(&socket, room, flags & !libc::MSG_WAITALL | MSG_DONTWAIT)
            .map_err(Failure::from)
        {
            Err(Failure::Errno(EAGAIN)) if flags & (libc::MSG_OOB | libc::MSG_ERRQUEUE) == 0 => {
                Err(self.socket_not_ready(id, POLLIN, flags)?)
            }
            received => self.refresh_shared(Occasion::Input).and(received),
        }
    }

    /// With `MSG_WAITALL`, a stream's call goes on until the parts are full.
    fn receive_into(
        &mut self,
        fd: u64,
        parts: &[Part],
        control_room: u64,
        flags: i32,
    ) -> Outcome<(u64, Message)> {
        let (id, mut skipped, done) = (self.socket_id(fd)?, self.progress(), self.progress());
        let skip = |(address, length): Part| {
            let from = skipped.min(length);
            skipped -= from;
            (address + from, length - from)
        };
        let parts: Vec<Part> =
            self.usable_parts(parts, Use::Write)?.into_iter().map(skip).collect();
        let (count, mut message) = match self.receive(id, [total(&parts), control_room], flags) {
            Err(Failure::Blocked(wait)) => return Err(self.block_firmly(wait.on, wait.until, done)),
            Err(Failure::Errno(_) | Failure::NoResult) if done > 0 => (0, Message::default()),
            received => received?,
        };
        self.scatter(&parts, std::mem::take(&mut message.data))?;
        let socket = self.handle(id)?;
        let is_stream = || {
            sys::option(&socket, SOL_SOCKET, libc::SO_TYPE, 4)
                .is_ok_and(|it| it == 1i32.to_ne_bytes())
        };
        let wants_all =
            flags & (libc::MSG_WAITALL | libc::MSG_PEEK | MSG_DONTWAIT) == libc::MSG_WAITALL;
        if wants_all
            && (1..total(&parts)).contains(&count)
            && self.open_file(id)?.blocks()
            && is_stream()
        {
            return Err(self.block_firmly(Awaited::Files(vec![(id, POLLIN)]), None, done + count));
        }
        Ok((done + count, message))
    }

    pub fn receive_from(&mut self, fd: u64, buffer: Part, flags: i32, at: Lengths) -> Outcome {
        let (count, message) = self.receive_into(fd, &[buffer], 0, flags)?;
        self.write_with_length(at, &message.address).map(|_| count)
    }

    pub fn receive_message(&mut self, fd: u64, header: u64, flags: i32) -> Outcome {
        let word = self.word();
        let [name, _, parts, count, control, room] = self.read_fields(header, word)?;
        // The host's header for each item is as long as RV64's.
        let (parts, host_room) =
            (self.vectors(parts, count)?, if room > 0 { room + 8 - word } else { 0 });
        let (count, mut message) =
            self.receive_into(fd, &parts, host_room.min(MOST_CONTROL_BYTES), flags)?;
        let mut numbers = Vec::new();
        for file in message.files {
            let closes = if flags & libc::MSG_CMSG_CLOEXEC != 0 { O_CLOEXEC } else { 0 };
            let flags = sys::fcntl(&file, libc::F_GETFL, 0)? as i32
                & (libc::O_ACCMODE | libc::O_APPEND | O_NONBLOCK);
            numbers.extend((self.install(file, flags | closes, None)? as u32).to_le_bytes());
        }
        message.control.extend((!numbers.is_empty()).then_some((
            SOL_SOCKET,
            libc::SCM_RIGHTS,
            numbers,
        )));
        let mut items = Vec::new();
        for (level, kind, bytes) in message.control {
            items.extend(pack([
                (word + 8 + bytes.len() as u64, word),
                (level as u64, 4),
                (kind as u64, 4),
            ]));
            items.extend(bytes);
            items.resize(items.len().next_multiple_of(word as usize), 0);
        }
        items.truncate(room as usize);
        self.write_with_length(Lengths { address: name, length: header + word }, &message.address)?;
        self.write_fields(header + 5 * word, word, &[items.len() as u64])?;
        self.write_fields(header + 6 * word, 4, &[message.flags as u64])?;
        self.write_bytes(control, items).map(|()| count)
    }

    /// `sendmmsg` and `recvmmsg`. Only the first message is waited for.
    pub fn each_message(
        &mut self,
        fd: u64,
        (address, count): Part,
        flags: i32,
        one: fn(&mut Self, u64, u64, i32) -> Outcome,
    ) -> Outcome {
        let (word, count, flags) =
            (self.word(), u64::from(count as u32).min(1024), flags & !libc::MSG_WAITFORONE);
        for index in 0..count {
            let header = address.wrapping_add(index * 8 * word);
            match one(self, fd, header, if index == 0 { flags } else { flags | MSG_DONTWAIT }) {
                Ok(length) => self.write_fields(header + 7 * word, 4, &[length])?,
                Err(Failure::Errno(_)) if index > 0 => return Ok(index),
                Err(failure) => return Err(failure),
            };
        }
        Ok(count)
    }
}
