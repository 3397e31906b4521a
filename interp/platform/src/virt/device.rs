//! What every device of the board has in common, and where each one is.

use super::wire::VIRTIO_SLOTS;
use strata_machine::{Halt, Tick};

/// How often `mtime` counts in a second. It counts once in each tick.
pub(super) const TIMER_HZ: u64 = 100_000_000;

/// A moment, as the board's two clocks have it.
#[derive(Clone, Copy)]
pub(super) struct Now {
    pub tick: Tick,
    /// `mtime`.
    pub time: u64,
}

/// What a device asks of the interrupt controller.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Signal {
    Quiet,
    /// An interrupt, and another after each is completed, for as long as this lasts.
    Level,
    /// One interrupt.
    Pulse,
}

/// Registers in memory. Those that a device lacks read as zero and ignore writes.
pub(super) trait Device {
    fn read(&mut self, offset: u64, size: u32, now: Now) -> u64;

    fn write(&mut self, offset: u64, size: u32, value: u64, now: Now) -> Result<(), Halt>;

    fn signal(&mut self, _now: Now) -> Signal {
        Signal::Quiet
    }
}

/// Where a device is on the board.
#[derive(Clone, Copy)]
pub(super) struct Place {
    /// As in the device tree.
    pub name: &'static str,
    pub base: u64,
    pub size: u64,
    /// Its number at the interrupt controller, or 0.
    pub source: u32,
}

impl Place {
    pub fn offset_of(&self, address: u64) -> Option<u64> {
        Some(address.wrapping_sub(self.base)).filter(|&offset| offset < self.size)
    }

    /// Its name in the device tree, with its address.
    pub fn node(&self) -> String {
        format!("{}@{:x}", self.name, self.base)
    }
}

pub const RAM_BASE: u64 = 0x8000_0000;
pub(super) const FINISHER: Place = Place { name: "test", base: 0x10_0000, size: 0x1000, source: 0 };
pub(super) const RTC: Place = Place { name: "rtc", base: 0x10_1000, size: 0x1000, source: 11 };
pub(super) const CLINT: Place =
    Place { name: "clint", base: 0x200_0000, size: 0x1_0000, source: 0 };
pub(super) const PLIC: Place = Place { name: "plic", base: 0xc00_0000, size: 0x60_0000, source: 0 };
pub(super) const UART: Place = Place { name: "serial", base: 0x1000_0000, size: 0x100, source: 10 };

pub(super) fn virtio_places() -> impl Iterator<Item = Place> {
    (1..=VIRTIO_SLOTS as u32).map(|source| Place {
        name: "virtio_mmio",
        base: UART.base + 0x1000 * u64::from(source),
        size: 0x1000,
        source,
    })
}
