//! The Goldfish real-time clock. It is set when the board starts, and then follows `mtime`.

use super::device::{Device, Now, Signal, TIMER_HZ};
use super::wire::Rtc;
use strata_machine::Halt;

const TIME_LOW: u64 = 0x00;
const TIME_HIGH: u64 = 0x04;
const ALARM_LOW: u64 = 0x08;
const ALARM_HIGH: u64 = 0x0c;
const INTERRUPT_ENABLE: u64 = 0x10;
const CLEAR_ALARM: u64 = 0x14;
const ALARM_STATUS: u64 = 0x18;
const CLEAR_INTERRUPT: u64 = 0x1c;

const NANOSECONDS_A_COUNT: u64 = 1_000_000_000 / TIMER_HZ;

impl Rtc {
    fn date(&self, now: Now) -> u64 {
        self.origin.wrapping_add(now.time.wrapping_mul(NANOSECONDS_A_COUNT))
    }

    /// The `mtime` at which the alarm rings.
    pub fn alarm_time(&self, now: Now) -> Option<u64> {
        let left = self.alarm.saturating_sub(self.date(now)).div_ceil(NANOSECONDS_A_COUNT);
        now.time.checked_add(left).filter(|_| self.is_armed)
    }
}

impl Device for Rtc {
    fn read(&mut self, offset: u64, _: u32, now: Now) -> u64 {
        match offset {
            TIME_LOW => {
                self.high = (self.date(now) >> 32) as u32;
                self.date(now)
            }
            TIME_HIGH => self.high.into(),
            ALARM_LOW => self.alarm,
            ALARM_HIGH => self.alarm >> 32,
            INTERRUPT_ENABLE => self.may_interrupt.into(),
            ALARM_STATUS => self.is_armed.into(),
            _ => 0,
        }
    }

    /// A lower half takes effect together with the upper half that was written before it.
    fn write(&mut self, offset: u64, _: u32, value: u64, now: Now) -> Result<(), Halt> {
        let low = u64::from(value as u32);
        match offset {
            TIME_LOW => {
                let date = u64::from(self.high) << 32 | low;
                self.origin = self.origin.wrapping_add(date.wrapping_sub(self.date(now)));
            }
            TIME_HIGH => self.high = value as u32,
            ALARM_LOW => (self.alarm, self.is_armed) = (self.alarm >> 32 << 32 | low, true),
            ALARM_HIGH => self.alarm = low << 32 | u64::from(self.alarm as u32),
            INTERRUPT_ENABLE => self.may_interrupt = value & 1 == 1,
            CLEAR_ALARM => self.is_armed = false,
            CLEAR_INTERRUPT => self.has_rung = false,
            _ => {}
        }
        Ok(())
    }

    fn signal(&mut self, now: Now) -> Signal {
        if self.is_armed && self.date(now) >= self.alarm {
            (self.is_armed, self.has_rung) = (false, true);
        }
        if self.has_rung && self.may_interrupt { Signal::Level } else { Signal::Quiet }
    }
}
