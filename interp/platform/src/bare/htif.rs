//! The host-target interface of Spike and riscv-tests: commands written to `tohost`, and answered
//! in `fromhost`. A command has a device in its top byte, an operation in the next, and a payload.

use super::{Terminal, exit, merge};
use strata_machine::{Halt, Tick};

const SYSTEM: u64 = 0x0000;
const CONSOLE_READ: u64 = 0x0100;
const CONSOLE_WRITE: u64 = 0x0101;
const SYS_WRITE: u64 = 64;
const SYS_EXIT: u64 = 93;
const NOT_IMPLEMENTED: i64 = -38;
const MAX_WRITE_BYTES: u64 = 1 << 20;

/// How many ticks half a command waits for its other half. RV32 writes two words, in either order,
/// and some programs write only the low one.
const HALF_WRITE_PATIENCE: u64 = 64;

#[derive(Clone)]
pub(super) struct Htif {
    tohost: u64,
    fromhost: Option<u64>,
    command: u64,
    /// One bit for each byte of the command that has been written.
    written: u8,
    deadline: Option<Tick>,
}

stored!(Htif { tohost, fromhost, command, written, deadline });

impl Htif {
    pub fn new(tohost: u64, fromhost: Option<u64>) -> Self {
        Self { tohost, fromhost, command: 0, written: 0, deadline: None }
    }

    pub fn covers(&self, address: u64) -> bool {
        address.wrapping_sub(self.tohost) < 8
    }

    pub fn deadline(&self) -> Option<Tick> {
        self.deadline
    }

    pub fn read(&self, address: u64) -> u64 {
        self.command >> (8 * (address - self.tohost))
    }

    pub fn write(
        &mut self,
        address: u64,
        size: u32,
        value: u64,
        terminal: &mut Terminal,
    ) -> Result<(), Halt> {
        let offset = address - self.tohost;
        let (command, written) = (
            merge(self.command, offset, size, value),
            self.written | (((1u32 << size) - 1) << offset) as u8,
        );
        if written == u8::MAX {
            return self.perform(command, terminal);
        }
        (self.command, self.written) = (command, written);
        self.deadline.get_or_insert(terminal.bus.tick.after(HALF_WRITE_PATIENCE));
        Ok(())
    }

    pub fn service(&mut self, waiting: bool, terminal: &mut Terminal) -> Result<(), Halt> {
        match self.deadline {
            Some(deadline) if waiting || deadline <= terminal.bus.tick => {
                self.perform(self.command, terminal)
            }
            _ => Ok(()),
        }
    }

    fn perform(&mut self, command: u64, terminal: &mut Terminal) -> Result<(), Halt> {
        let (operation, payload) = (command >> 48, command & ((1 << 48) - 1));
        let answer = match operation {
            SYSTEM if payload == 0 => None,
            SYSTEM if payload & 1 == 1 => return Err(exit(payload >> 1)),
            SYSTEM => Some(system_call(payload, terminal).map(|()| 1)?),
            CONSOLE_READ => terminal.poll()?.map(|byte| 0x100 | u64::from(byte)),
            CONSOLE_WRITE => {
                Some(terminal.print(1, &[payload as u8]).map(|()| 0x100 | payload & 0xff)?)
            }
            _ => {
                return Err(Halt::Unsupported {
                    what: format!(
                        "the program wrote {command:#x} to tohost, which is no HTIF command that strata knows"
                    ),
                });
            }
        };
        if let Some((fromhost, answer)) = self.fromhost.zip(answer) {
            terminal.bus.memory.poke_value(fromhost, 8, operation << 48 | answer)?;
        }
        *self = Self::new(self.tohost, self.fromhost);
        Ok(())
    }
}

/// `block` holds the call's number and arguments, in 64 bits each. The result replaces the number.
fn system_call(block: u64, terminal: &mut Terminal) -> Result<(), Halt> {
    let word = |index: u64| terminal.bus.memory.peek_value(block + 8 * index, 8);
    let result = match (word(0)?, word(1)?, word(2)?, word(3)?) {
        (SYS_EXIT, code, ..) => return Err(exit(code)),
        (SYS_WRITE, stream @ (1 | 2), address, length) => {
            let mut bytes = vec![0; length.min(MAX_WRITE_BYTES) as usize];
            terminal.bus.memory.peek(address, &mut bytes)?;
            terminal.print(stream as u32, &bytes)?;
            bytes.len() as i64
        }
        _ => NOT_IMPLEMENTED,
    };
    Ok(terminal.bus.memory.poke_value(block, 8, result as u64)?)
}
