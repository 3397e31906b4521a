//! Serves something that can be debugged to one GDB, through gdbstub.

mod connection;
mod debuggee;
mod extras;
mod process;
mod stub;

pub use connection::Listener;
pub use debuggee::{
    Debuggee, File, Interests, Process, RegisterClass, Resume, ServedRegister, Stopped,
};

use crate::packet::{LONGEST_PACKET, frame};
use connection::Connection;
use gdbstub::stub::state_machine::GdbStubStateMachine as State;
use gdbstub::stub::{DisconnectReason, GdbStub, MultiThreadStopReason};
use std::collections::VecDeque;
use strata_base::Control;
use stub::Stub;

/// The most bytes of one request, or of one piece of a file.
const PACKET_SIZE: usize = 1 << 15;

#[derive(Debug, thiserror::Error)]
pub enum ServeError {
    #[error("cannot listen on {address}: {cause}")]
    Listen { address: String, cause: std::io::Error },
    #[error("the connection to GDB failed: {0}")]
    Connection(#[from] std::io::Error),
    #[error("the client broke the GDB remote protocol: {0}")]
    Protocol(String),
}

/// Waits for a client, and serves it until it leaves or the program exits.
pub fn serve(listener: &Listener, debuggee: &mut dyn Debuggee) -> Result<(), ServeError> {
    // One that leaves without a word was only seeing whether the server is up.
    let (control, connection, mut bytes) = loop {
        let control = Control::default();
        let (connection, incoming) = Connection::accept(listener, &control)?;
        let mut bytes = incoming.into_iter().flatten().peekable();
        if bytes.peek().is_some() {
            break (control, connection, bytes);
        }
    };
    let mut stub = Stub::new(debuggee, control.clone());
    let protocol =
        |error: gdbstub::stub::GdbStubError<_, _>| ServeError::Protocol(error.to_string());
    let server = GdbStub::builder(connection).packet_buffer_size(PACKET_SIZE).build();
    let server = server.expect("the builder makes its own buffer");
    let mut state = server.run_state_machine(&mut stub).map_err(protocol)?;
    let mut for_gdbstub = VecDeque::new();
    loop {
        state = match state {
            State::Idle(mut idle) => match for_gdbstub.pop_front() {
                Some(byte) => idle.incoming_data(&mut stub, byte),
                None => {
                    let Some(item) = next_item(&mut bytes) else { return Ok(()) };
                    if !intercept(&item, &mut stub, idle.borrow_conn())? {
                        for_gdbstub = amended(item, &mut stub).into();
                    }
                    Ok(idle.into())
                }
            },
            State::Running(mut running) => {
                let (reason, remark) = stub.run();
                if let Some(remark) = remark {
                    let line = hex::encode(format!("{}\n", strata_base::printable(&remark)));
                    running.borrow_conn().send(format!("O{line}").as_bytes())?;
                }
                running.report_stop(&mut stub, reason)
            }
            // The run that it was meant for has stopped already, because of it or by itself.
            State::CtrlCInterrupt(interrupt) => {
                control.reset();
                interrupt.interrupt_handled(&mut stub, None::<MultiThreadStopReason<u64>>)
            }
            State::Disconnected(mut end) => {
                // GDB waits for an answer to `kill`, which gdbstub gives only in extended mode.
                if end.get_reason() == DisconnectReason::Kill {
                    end.borrow_conn().send(b"OK").ok();
                }
                return Ok(());
            }
        }
        .map_err(protocol)?;
    }
}

/// A whole packet with its frame, or one byte between packets.
fn next_item(bytes: &mut impl Iterator<Item = u8>) -> Option<Vec<u8>> {
    let mut item = vec![bytes.next()?];
    while item[0] == b'$' && !matches!(item[..], [.., b'#', _, _]) && item.len() < LONGEST_PACKET {
        item.push(bytes.next()?);
    }
    Some(item)
}

/// The packet as gdbstub is to see it.
fn amended(item: Vec<u8>, stub: &mut Stub) -> Vec<u8> {
    let [b'$', payload @ .., b'#', _, _] = &item[..] else { return item };
    let request = Some(String::from_utf8_lossy(payload))
        .filter(|_| frame(payload).eq_ignore_ascii_case(&item));
    let changed = request.and_then(|it| with_thread(&it, stub).or_else(|| bounded_read(&it)));
    changed.map_or(item, |request| frame(request.as_bytes()))
}

/// gdbstub hangs up at a step that names no thread, so it is made one of the thread that is shown.
fn with_thread(request: &str, stub: &mut Stub) -> Option<String> {
    let is_step = matches!(request.strip_prefix("vCont;")?.as_bytes(), [b's'] | [b'S', _, _]);
    is_step.then(|| format!("{request}:{:x}", stub.debuggee.threads()[0]))
}

/// A read of memory may be answered in part, and one packet holds no more than this.
fn bounded_read(request: &str) -> Option<String> {
    let (start, length) = request.split_once(',').filter(|_| request.starts_with(['m', 'x']))?;
    // As gdbstub reads it.
    let length = length.split(',').next()?.replace(['x', 'X'], "0");
    let most = PACKET_SIZE as u64 / 2;
    (u64::from_str_radix(&length, 16).ok()? > most).then(|| format!("{start},{most:x}"))
}

/// Does what gdbstub would not for a packet. Says whether that has answered it.
fn intercept(item: &[u8], stub: &mut Stub, connection: &mut Connection) -> std::io::Result<bool> {
    let [b'$', payload @ .., b'#', _, _] = item else { return Ok(false) };
    let is_sound = frame(payload).eq_ignore_ascii_case(item);
    let Some(request) = str::from_utf8(payload).ok().filter(|_| is_sound) else { return Ok(false) };
    if request.starts_with("qSupported") {
        connection.appendix = Some(extras::FEATURES);
    }
    connection.acknowledges &= request != "QStartNoAckMode";
    let reply = extras::answer(request, stub);
    reply.map_or(Ok(false), |reply| connection.reply(reply.as_bytes()).map(|()| true))
}
