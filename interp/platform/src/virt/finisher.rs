//! SiFive's test finisher, by which a guest switches the board off or resets it.

use super::device::{Device, Now};
use crate::bare::exit;
use strata_machine::Halt;

pub(super) const PASS: u32 = 0x5555;
pub(super) const RESET: u32 = 0x7777;
const FAIL: u32 = 0x3333;

pub(super) struct Finisher;

impl Device for Finisher {
    fn read(&mut self, _: u64, _: u32, _: Now) -> u64 {
        0
    }

    /// A reset is the whole board's work. SBI reports a failure with no code.
    fn write(&mut self, offset: u64, _: u32, value: u64, _: Now) -> Result<(), Halt> {
        match (offset, value as u32 & 0xffff) {
            (0, PASS) => Err(exit(0)),
            (0, FAIL) => Err(exit((value >> 16 & 0xffff).max(1))),
            _ => Ok(()),
        }
    }
}
