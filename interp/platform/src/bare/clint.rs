//! The core-local interruptor: the machine timer and the software interrupt of hart 0.
//! Time advances by one for each tick, and skips ahead while the hart waits.

use super::merge;
use strata_isa::SailError;
use strata_machine::{Guest, Halt, Tick};

pub(super) const BASE: u64 = 0x200_0000;
pub(super) const END: u64 = BASE + 0x1_0000;
const MSIP: u64 = 0;
const MTIMECMP: u64 = 0x4000;
const MTIME: u64 = 0xbff8;
const TIMER_ENABLE: u64 = 1 << 7;
const SUPERVISOR_TIMER_ENABLE: u64 = 1 << 5;

#[derive(Clone)]
pub(super) struct Clint {
    software: bool,
    compare: u64,
    /// `mtime` less the tick.
    offset: u64,
    /// When the timer's line next rises.
    deadline: Option<Tick>,
}

impl Default for Clint {
    fn default() -> Self {
        Self { software: false, compare: u64::MAX, offset: 0, deadline: None }
    }
}

stored!(Clint { software, compare, offset, deadline });

impl Clint {
    fn time(&self, tick: Tick) -> u64 {
        tick.0.wrapping_add(self.offset)
    }

    pub fn read(&self, offset: u64, size: u32, tick: Tick) -> Option<u64> {
        let register = match offset & !7 {
            MSIP => self.software.into(),
            MTIMECMP => self.compare,
            MTIME => self.time(tick),
            _ => return None,
        };
        Some(strata_program::low_bits(register >> (8 * (offset & 7)), 8 * size))
    }

    pub fn write(&mut self, offset: u64, size: u32, value: u64, tick: Tick) -> Option<()> {
        let merged = merge(self.read(offset & !7, 8, tick)?, offset & 7, size, value);
        match offset & !7 {
            MSIP => self.software = merged & 1 == 1,
            MTIMECMP => self.compare = merged,
            _ => self.offset = merged.wrapping_sub(tick.0),
        }
        Some(())
    }

    pub fn deadline(&self) -> Option<Tick> {
        self.deadline
    }

    pub fn service(&mut self, guest: &mut Guest, waiting: bool) -> Result<(), Halt> {
        let supervisor = self.drive_lines(guest).map_err(model_failed)?;
        if !waiting {
            return Ok(());
        }
        let enabled = csr(guest, "mie")?;
        if csr(guest, "mip")? & enabled != 0 {
            return Ok(());
        }
        let timers = [(self.compare, TIMER_ENABLE), (supervisor, SUPERVISOR_TIMER_ENABLE)];
        let awaited = timers.into_iter().filter(|&(at, bit)| at != u64::MAX && enabled & bit != 0);
        self.offset = awaited.min().ok_or(Halt::Idle)?.0.wrapping_sub(guest.tick.0);
        self.drive_lines(guest).map(drop).map_err(model_failed)
    }

    /// Gives the time of the hart's own timer, which Sstc adds.
    fn drive_lines(&mut self, guest: &mut Guest) -> Result<u64, SailError> {
        let time = self.time(guest.tick);
        if let Some(slot) = guest.model.slot("time") {
            guest.machine.hart.set(slot, time);
        }
        let supervisor = guest.model.supervisor_timer(&mut guest.machine.hart)?.unwrap_or(u64::MAX);
        let next = [self.compare, supervisor].into_iter().filter(|&at| time < at).min();
        self.deadline = next
            .filter(|&at| at == self.compare || at != u64::MAX)
            .and_then(|at| guest.tick.0.checked_add(at - time))
            .filter(|&tick| tick < u64::MAX)
            .map(Tick);
        guest.model.set_interrupt_lines(
            &mut guest.machine.hart,
            time >= self.compare,
            self.software,
            false,
        )?;
        Ok(supervisor)
    }
}

pub(crate) fn csr(guest: &Guest, name: &str) -> Result<u64, Halt> {
    let value = guest
        .model
        .csr(name)
        .map(|csr| guest.model.read_csr(&guest.machine.hart, csr.number))
        .transpose()
        .map_err(model_failed)?;
    Ok(value.and_then(|value| value.as_u64()).unwrap_or(0))
}

pub(crate) fn model_failed(error: SailError) -> Halt {
    Halt::Model { message: error.to_string() }
}
