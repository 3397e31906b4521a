//! A 16550 with byte-wide registers. It sends at once, and raises no interrupt.

use super::Terminal;
use strata_machine::Halt;

pub(super) const BASE: u64 = 0x1000_0000;
pub(super) const END: u64 = BASE + 0x100;

const DATA: usize = 0;
const INTERRUPT_ENABLE: usize = 1;
/// The FIFO control when written, and the interrupt identification when read.
const FIFO_CONTROL: usize = 2;
const LINE_CONTROL: usize = 3;
const LINE_STATUS: usize = 5;
const MODEM_STATUS: usize = 6;

const DIVISOR_ACCESS: u8 = 0x80;
const TRANSMITTER_EMPTY: u8 = 0x60;
const NO_INTERRUPT: u8 = 0x01;
const FIFOS_ENABLED: u8 = 0xc0;
const PEER_IS_READY: u8 = 0xb0;

#[derive(Clone, Default)]
pub(super) struct Uart {
    written: [u8; 8],
    divisor: [u8; 2],
    received: Option<u8>,
    /// Whether the status was read since a byte was last sent. A program that only prints reads it
    /// once for each byte, and so never takes anything from standard input.
    is_polling: bool,
}

stored!(Uart { written, divisor, received, is_polling });

impl Uart {
    fn selects_divisor(&self, register: usize) -> bool {
        register <= INTERRUPT_ENABLE && self.written[LINE_CONTROL] & DIVISOR_ACCESS != 0
    }

    pub fn read(&mut self, offset: u64, terminal: &mut Terminal) -> Result<u8, Halt> {
        Ok(match offset as usize % 8 {
            register if self.selects_divisor(register) => self.divisor[register],
            DATA => self
                .received
                .take()
                .map_or_else(|| terminal.poll(), |byte| Ok(Some(byte)))?
                .unwrap_or(0),
            FIFO_CONTROL => {
                NO_INTERRUPT | if self.written[FIFO_CONTROL] & 1 == 1 { FIFOS_ENABLED } else { 0 }
            }
            LINE_STATUS => {
                if self.is_polling && self.received.is_none() {
                    self.received = terminal.poll()?;
                }
                self.is_polling = true;
                TRANSMITTER_EMPTY | u8::from(self.received.is_some())
            }
            MODEM_STATUS => PEER_IS_READY,
            register => self.written[register],
        })
    }

    pub fn write(&mut self, offset: u64, byte: u8, terminal: &mut Terminal) -> Result<(), Halt> {
        match offset as usize % 8 {
            register if self.selects_divisor(register) => self.divisor[register] = byte,
            DATA => {
                terminal.print(1, &[byte])?;
                self.is_polling = false;
            }
            register => self.written[register] = byte,
        }
        Ok(())
    }
}
