//! A whole machine: QEMU's `virt` board, on which unmodified firmware and kernels boot.
//!
//! Harts take turns, so one tick count orders all that they do. The clock counts ticks, and skips
//! ahead while every hart waits.

mod board;
mod clint;
mod device;
mod finisher;
mod images;
mod outside;
mod plic;
mod reset;
mod rtc;
mod schedule;
mod service;
mod start;
mod tree;
mod uart;
mod virtio;
mod wire;

pub use images::board_images;
pub(crate) use start::start;
pub(crate) use wire::NAME;

use crate::bare::{Input, Semihost, dead_end, exit};
use crate::{LaunchError, Options};
use device::{Device, FINISHER, Now, RAM_BASE};
use outside::Outside;
use service::{Service, Slots};
use std::sync::Arc;
use strata_machine::wire::{Bytes, PlatformState};
use strata_machine::{Bus, Guest, Halt, HartId, Journal, Platform, Tick, Trap};
use wire::{Board, Request, Virtio};

const MACHINE_MODE: u8 = 3;

#[derive(Clone)]
pub(crate) struct Virt {
    board: Board,
    outside: Arc<Outside>,
    /// Looked up at the first service.
    slots: Option<Slots>,
    /// Set from the store that asks for a reset until the end of its tick.
    is_resetting: bool,
}

/// Whether a platform that saved itself is a whole board.
pub fn is_board(state: &PlatformState) -> bool {
    state.name == NAME
}

impl Virt {
    fn new(board: Board, outside: Outside) -> Self {
        Self { board, outside: outside.into(), slots: None, is_resetting: false }
    }

    pub fn resume(bytes: &[u8], options: &Options) -> Result<Self, LaunchError> {
        Ok(Self::new(postcard::from_bytes(bytes)?, Outside::new(options, Vec::new(), None)))
    }

    /// Lends `access` the device at an address, and the offset into it.
    fn touch<T>(
        &mut self,
        address: u64,
        tick: Tick,
        access: impl FnOnce(&mut dyn Device, u64, Now) -> T,
    ) -> T {
        let now = self.board.clint.now(tick);
        self.board.is_touched = true;
        match (self.board.device_at(address), FINISHER.offset_of(address)) {
            (Some((device, offset)), _) => access(device, offset, now),
            (None, Some(offset)) => access(&mut finisher::Finisher, offset, now),
            // All that is left is the empty slots.
            (None, None) => access(&mut Virtio::default(), address % 0x1000, now),
        }
    }
}

impl Platform for Virt {
    fn snapshot(&self) -> Box<dyn Platform> {
        Box::new(self.clone())
    }

    fn save(&self) -> Option<PlatformState> {
        let bytes = Bytes(postcard::to_stdvec(&self.board).ok()?);
        Some(PlatformState { name: NAME.to_owned(), bytes })
    }

    fn trap(&mut self, guest: &mut Guest, trap: Trap) -> Result<(), Halt> {
        // A machine-mode handler below RAM is one that was never set.
        let is_suspect = guest.machine.hart.get(guest.model.pc()) < RAM_BASE;
        let what = is_suspect.then(|| dead_end(guest, trap)).flatten();
        what.map_or(Ok(()), |what| Err(Halt::Unsupported { what }))
    }

    /// Only firmware may call on the host: a guest's kernel and its processes get a breakpoint.
    fn semihost(&mut self, guest: &mut Guest) -> Result<bool, Halt> {
        if guest.model.privilege(&guest.machine.hart).ok() != Some(MACHINE_MODE) {
            return Ok(false);
        }
        let Outside { host, files, .. } = &*self.outside;
        let mut input = Input::at(self.board.input_position);
        let is_served = Semihost { host, files, input: &mut input }.serve_call(guest)?;
        self.board.input_position = input.position;
        Ok(is_served)
    }

    fn device_read(&mut self, bus: &mut Bus, address: u64, size: u32) -> Result<u64, Halt> {
        Ok(self.touch(address, bus.tick, |device, offset, now| device.read(offset, size, now)))
    }

    fn device_write(
        &mut self,
        bus: &mut Bus,
        address: u64,
        size: u32,
        value: u64,
    ) -> Result<(), Halt> {
        if address == FINISHER.base && value as u16 == finisher::RESET as u16 {
            let is_logged =
                bus.journal.upcoming() == Some((bus.tick.next(), Request::Reset as u64));
            self.is_resetting = is_logged || self.outside.power_on.is_some();
            if !self.is_resetting {
                self.outside
                    .host
                    .notice(bus.tick, "the guest resets the board, which ends the run");
                return Err(exit(0));
            }
        }
        self.touch(address, bus.tick, |device, offset, now| device.write(offset, size, value, now))
    }

    fn deadline(&self, _: &Journal) -> Option<Tick> {
        Some(self.board.deadline)
    }

    fn is_asleep(&self, hart: HartId) -> bool {
        let seat = self.board.schedule.harts.get(hart.0 as usize);
        seat.is_some_and(|seat| seat.waits_for.is_some())
    }

    fn service(&mut self, guest: &mut Guest, waiting: bool) -> Result<(), Halt> {
        let slot = |name| guest.model.slot(name);
        let slots = *self
            .slots
            .get_or_insert_with(|| Slots { time: slot("time"), reserved: slot("reserved") });
        let mut board = self.board.clone();
        if self.is_resetting {
            reset::reset(&mut board, guest, self.outside.power_on.as_ref())?;
        }
        Service { board: &mut board, guest, outside: &self.outside, slots }.run(waiting)?;
        (self.board, self.is_resetting) = (board, false);
        Ok(())
    }
}
