//! The core-local interruptor: the clock, and each hart's machine timer and software interrupt.

use super::device::{Device, Now};
use super::wire::{Clint, MOST_HARTS};
use crate::bare::merge;
use strata_machine::{Halt, Tick};

const MSIP_END: u64 = 4 * MOST_HARTS as u64;
const MTIMECMP: u64 = 0x4000;
const MTIMECMP_END: u64 = MTIMECMP + 8 * MOST_HARTS as u64;
const MTIME: u64 = 0xbff8;
const MTIME_END: u64 = MTIME + 8;

impl Clint {
    pub fn now(&self, tick: Tick) -> Now {
        Now { tick, time: tick.0.wrapping_add(self.offset) }
    }

    pub fn set_time(&mut self, tick: Tick, time: u64) {
        self.offset = time.wrapping_sub(tick.0);
    }
}

impl Device for Clint {
    fn read(&mut self, offset: u64, _: u32, now: Now) -> u64 {
        let shift = 8 * (offset % 8);
        match offset {
            ..MSIP_END if offset.is_multiple_of(4) => self.software[offset as usize / 4].into(),
            MTIMECMP..MTIMECMP_END => self.compare[(offset - MTIMECMP) as usize / 8] >> shift,
            MTIME..MTIME_END => now.time >> shift,
            _ => 0,
        }
    }

    fn write(&mut self, offset: u64, size: u32, value: u64, now: Now) -> Result<(), Halt> {
        let merged = |register| merge(register, offset % 8, size, value);
        match offset {
            ..MSIP_END if offset.is_multiple_of(4) => {
                self.software[offset as usize / 4] = value & 1 == 1;
            }
            MTIMECMP..MTIMECMP_END => {
                let compare = &mut self.compare[(offset - MTIMECMP) as usize / 8];
                *compare = merged(*compare);
            }
            MTIME..MTIME_END => self.set_time(now.tick, merged(now.time)),
            _ => {}
        }
        Ok(())
    }
}
