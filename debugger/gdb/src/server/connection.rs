//! The server's socket. A thread reads it, so that Ctrl-C reaches a run that is in progress.

use super::ServeError;
use crate::Address;
use crate::packet::frame;
use std::io::{self, Read, Write};
use std::net::TcpListener;
use std::os::unix::fs::FileTypeExt;
use std::os::unix::net::{UnixListener, UnixStream};
use std::sync::mpsc::{Receiver, SyncSender, sync_channel};
use strata_base::Control;

/// Removes its socket file when it is dropped.
pub struct Listener {
    socket: Socket,
    address: Address,
}

enum Socket {
    Tcp(TcpListener),
    Unix(UnixListener),
}

impl Listener {
    pub fn bind(address: &Address) -> Result<Self, ServeError> {
        let bind = || match address {
            Address::Unix(path) => {
                // A server that was killed leaves its socket behind.
                let is_socket =
                    path.symlink_metadata().is_ok_and(|file| file.file_type().is_socket());
                let is_refused =
                    |error: io::Error| error.kind() == io::ErrorKind::ConnectionRefused;
                if is_socket && UnixStream::connect(path).is_err_and(is_refused) {
                    std::fs::remove_file(path)?;
                }
                Ok(Self {
                    socket: Socket::Unix(UnixListener::bind(path)?),
                    address: address.clone(),
                })
            }
            Address::Tcp { host, port } => {
                let socket = TcpListener::bind((host.as_str(), *port))?;
                let address =
                    Address::Tcp { host: host.clone(), port: socket.local_addr()?.port() };
                Ok(Self { socket: Socket::Tcp(socket), address })
            }
        };
        bind().map_err(|cause| ServeError::Listen { address: address.to_string(), cause })
    }

    /// With the port that the system chose, if 0 was asked for.
    pub fn address(&self) -> &Address {
        &self.address
    }
}

impl Drop for Listener {
    fn drop(&mut self) {
        if let Address::Unix(path) = &self.address {
            std::fs::remove_file(path).ok();
        }
    }
}

pub(super) struct Connection {
    writer: Box<dyn Write>,
    unsent: Vec<u8>,
    pub acknowledges: bool,
    /// Goes at the end of the next packet.
    pub appendix: Option<&'static str>,
}

impl Connection {
    /// Also gives what the client sends. `control` is cancelled when it interrupts or leaves.
    pub fn accept(listener: &Listener, control: &Control) -> io::Result<(Self, Receiver<Vec<u8>>)> {
        let (reader, writer): (Box<dyn Read + Send>, Box<dyn Write>) = match &listener.socket {
            Socket::Tcp(socket) => {
                let stream = socket.accept()?.0;
                stream.set_nodelay(true)?;
                (Box::new(stream.try_clone()?), Box::new(stream))
            }
            Socket::Unix(socket) => {
                let stream = socket.accept()?.0;
                (Box::new(stream.try_clone()?), Box::new(stream))
            }
        };
        let ((sender, receiver), control) = (sync_channel(64), control.clone());
        std::thread::spawn(move || forward(reader, &sender, &control));
        Ok((Self { writer, unsent: Vec::new(), acknowledges: true, appendix: None }, receiver))
    }

    pub fn send(&mut self, payload: &[u8]) -> io::Result<()> {
        self.unsent.extend(frame(payload));
        self.send_all()
    }

    /// Answers a request that gdbstub has not seen, and so has not acknowledged.
    pub fn reply(&mut self, payload: &[u8]) -> io::Result<()> {
        self.unsent.extend(self.acknowledges.then_some(b'+'));
        self.send(payload)
    }

    fn send_all(&mut self) -> io::Result<()> {
        let mut bytes = std::mem::take(&mut self.unsent);
        if let Some(start) = bytes.iter().position(|&byte| byte == b'$')
            && let [b'$', payload @ .., b'#', _, _] = &bytes[start..]
            && let Some(appendix) = self.appendix.take()
        {
            bytes = [&bytes[..start], &frame(&[payload, appendix.as_bytes()].concat())].concat();
        }
        self.writer.write_all(&bytes)
    }
}

fn forward(mut reader: Box<dyn Read + Send>, sender: &SyncSender<Vec<u8>>, control: &Control) {
    let (mut buffer, mut in_packet) = ([0; 4096], false);
    while let Ok(length @ 1..) = reader.read(&mut buffer) {
        for byte in &buffer[..length] {
            match byte {
                b'$' | b'#' => in_packet = *byte == b'$',
                3 if !in_packet => control.cancel(),
                _ => {}
            }
        }
        if sender.send(buffer[..length].to_vec()).is_err() {
            break;
        }
    }
    control.cancel();
}

impl gdbstub::conn::Connection for Connection {
    type Error = io::Error;

    fn write(&mut self, byte: u8) -> io::Result<()> {
        self.unsent.push(byte);
        Ok(())
    }

    fn flush(&mut self) -> io::Result<()> {
        self.send_all()
    }
}
