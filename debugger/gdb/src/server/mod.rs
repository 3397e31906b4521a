//! Serves something that can be debugged to one GDB, through gdbstub.

mod connection;
mod stub;

pub use connection::Listener;

use crate::Point;
use connection::Connection;
use gdbstub::stub::state_machine::GdbStubStateMachine as State;
use gdbstub::stub::{DisconnectReason, GdbStub, SingleThreadStopReason};
use strata_base::Control;
use stub::Stub;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RegisterClass {
    /// x0 to x31 and pc, which come first and in that order.
    General,
    Float,
    Csr,
    /// The privilege level.
    Virtual,
}

#[derive(Clone, Debug)]
pub struct ServedRegister {
    pub name: String,
    pub bits: u32,
    pub class: RegisterClass,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Resume {
    pub backwards: bool,
    pub single_step: bool,
    /// Whether GDB lets the program have the signal that it stopped with.
    pub passes_signal: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stopped {
    Step,
    Breakpoint,
    Watch(Point),
    /// By GDB's numbering.
    Signal(u8),
    Interrupted,
    StartOfHistory,
    EndOfHistory,
    Exited(u8),
    Killed(u8),
}

/// Registers are named by their position in [`Debuggee::registers`]. `None` and `false` are failures.
pub trait Debuggee {
    fn registers(&self) -> &[ServedRegister];
    fn register(&mut self, index: usize) -> Option<u64>;
    fn set_register(&mut self, index: usize, value: u64) -> bool;
    /// Gives how many bytes could be read.
    fn read(&mut self, address: u64, bytes: &mut [u8]) -> usize;
    fn write(&mut self, address: u64, bytes: &[u8]) -> bool;
    fn resume(&mut self, how: Resume, points: &[Point], control: &Control) -> Stopped;
    fn monitor(&mut self, command: &str, control: &Control) -> String;
    /// How far the program is from the addresses in its file.
    fn load_bias(&self) -> u64;
    fn is_linux_process(&self) -> bool;
}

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
    let mut state = GdbStub::new(connection).run_state_machine(&mut stub).map_err(protocol)?;
    loop {
        state = match state {
            State::Idle(idle) => match bytes.next() {
                Some(byte) => idle.incoming_data(&mut stub, byte),
                None => return Ok(()),
            },
            State::Running(running) => {
                let reason = stub.run();
                running.report_stop(&mut stub, reason)
            }
            // The run that it was meant for has stopped already, because of it or by itself.
            State::CtrlCInterrupt(interrupt) => {
                control.reset();
                interrupt.interrupt_handled(&mut stub, None::<SingleThreadStopReason<u64>>)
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
