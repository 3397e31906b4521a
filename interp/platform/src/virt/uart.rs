//! A 16550A with byte-wide registers, which sends at once.
//!
//! A guest empties the receiver as it starts, which would lose input that was piped in early. So
//! input shows only while the guest listens: with the receive interrupt on, or when it reads the line
//! status twice running. A guest that only prints reads that once for each byte.

use super::device::{Device, Now, Signal};
use super::wire::Uart;
use strata_machine::Halt;

const DATA: u64 = 0;
const INTERRUPT_ENABLE: u64 = 1;
/// The FIFO control when written, and the interrupt's identity when read.
const FIFO_CONTROL: u64 = 2;
const LINE_CONTROL: u64 = 3;
const MODEM_CONTROL: u64 = 4;
const LINE_STATUS: u64 = 5;
const MODEM_STATUS: u64 = 6;

// In the interrupt enable.
const ON_RECEIVING: u8 = 0x01;
const ON_EMPTYING: u8 = 0x02;
// In the interrupt's identity.
const NO_INTERRUPT: u8 = 0x01;
const HAS_EMPTIED: u8 = 0x02;
const HAS_RECEIVED: u8 = 0x04;
const FIFOS_ENABLED: u8 = 0xc0;

const DIVISOR_ACCESS: u8 = 0x80;
const LOOPBACK: u8 = 0x10;
const TRANSMITTER_EMPTY: u8 = 0x60;
const PEER_IS_READY: u8 = 0xb0;

impl Uart {
    pub fn wants_input(&self) -> bool {
        self.waiting.is_empty() && (self.is_polled || self.interrupt_enable & ON_RECEIVING != 0)
    }

    fn loops_back(&self) -> bool {
        self.modem_control & LOOPBACK != 0
    }

    fn has_data(&self) -> bool {
        let listens = self.has_offered || self.interrupt_enable & ON_RECEIVING != 0;
        self.looped.is_some() || listens && !self.loops_back() && !self.waiting.is_empty()
    }

    fn interrupt(&self) -> u8 {
        if self.interrupt_enable & ON_RECEIVING != 0 && self.has_data() {
            HAS_RECEIVED
        } else if self.interrupt_enable & ON_EMPTYING != 0 && self.has_emptied {
            HAS_EMPTIED
        } else {
            NO_INTERRUPT
        }
    }

    fn selects_divisor(&self, register: u64) -> bool {
        register <= INTERRUPT_ENABLE && self.line_control & DIVISOR_ACCESS != 0
    }

    fn receive(&mut self) -> u8 {
        if !self.has_data() {
            return 0;
        }
        // The next look at the status finds the next byte.
        (self.has_looked, self.has_offered, self.has_news) = (self.has_offered, false, true);
        self.looped.take().or_else(|| self.waiting.pop_front()).unwrap_or(0)
    }

    fn send(&mut self, byte: u8) {
        if self.loops_back() {
            self.looped = Some(byte);
        } else {
            (self.sent, self.is_mid_line) = (Some(byte), !b"\r\n".contains(&byte));
        }
        (self.has_emptied, self.has_news) = (true, true);
    }

    /// In loopback mode the modem's outputs come back as its inputs.
    fn modem_status(&self) -> u8 {
        let control = self.modem_control;
        let looped = (control & 0x0c) << 4 | (control & 0x02) << 3 | (control & 0x01) << 5;
        if self.loops_back() { looped } else { PEER_IS_READY }
    }
}

impl Device for Uart {
    fn read(&mut self, offset: u64, _: u32, _: Now) -> u64 {
        let register = offset % 8;
        let had_looked = std::mem::replace(&mut self.has_looked, register == LINE_STATUS);
        u64::from(match register {
            _ if self.selects_divisor(register) => self.divisor[register as usize],
            DATA => self.receive(),
            INTERRUPT_ENABLE => self.interrupt_enable,
            FIFO_CONTROL => {
                let interrupt = self.interrupt();
                self.has_emptied &= interrupt != HAS_EMPTIED;
                interrupt | if self.has_fifos { FIFOS_ENABLED } else { 0 }
            }
            LINE_CONTROL => self.line_control,
            MODEM_CONTROL => self.modem_control,
            LINE_STATUS => {
                self.is_polled |= had_looked;
                self.has_offered |= had_looked && !self.waiting.is_empty();
                TRANSMITTER_EMPTY | u8::from(self.has_data())
            }
            MODEM_STATUS => self.modem_status(),
            _ => self.scratch,
        })
    }

    fn write(&mut self, offset: u64, _: u32, value: u64, _: Now) -> Result<(), Halt> {
        let (register, byte) = (offset % 8, value as u8);
        self.has_looked = false;
        match register {
            _ if self.selects_divisor(register) => self.divisor[register as usize] = byte,
            DATA => self.send(byte),
            INTERRUPT_ENABLE => {
                self.has_emptied |= byte & !self.interrupt_enable & ON_EMPTYING != 0;
                (self.interrupt_enable, self.has_news) = (byte & 0x0f, true);
            }
            FIFO_CONTROL => {
                (self.has_fifos, self.has_offered, self.looped) = (byte & 1 == 1, false, None);
            }
            LINE_CONTROL => self.line_control = byte,
            MODEM_CONTROL => self.modem_control = byte & 0x1f,
            LINE_STATUS | MODEM_STATUS => {}
            _ => self.scratch = byte,
        }
        Ok(())
    }

    /// An empty transmitter interrupts once, as on QEMU: xv6 never acknowledges it.
    fn signal(&mut self, _: Now) -> Signal {
        match (self.interrupt(), std::mem::take(&mut self.has_news)) {
            (HAS_RECEIVED, _) => Signal::Level,
            (HAS_EMPTIED, true) => Signal::Pulse,
            _ => Signal::Quiet,
        }
    }
}
