//! Virtio devices on the memory-mapped transport, by "Virtual I/O Device" 1.2, section 4.2.
//!
//! Each has one queue, and serves a request as soon as it is announced.

mod drive;
mod queue;

pub(super) use drive::SECTOR;

use super::device::{Device, Now, Signal};
use super::outside::Outside;
use super::wire::{Virtio, VirtioKind};
use crate::bare::merge;
use queue::{Chain, Fault};
use strata_machine::{Bus, Halt};

const MAGIC: u64 = 0x000;
const VERSION: u64 = 0x004;
const DEVICE_ID: u64 = 0x008;
const VENDOR_ID: u64 = 0x00c;
const DEVICE_FEATURES: u64 = 0x010;
const DEVICE_FEATURES_SELECT: u64 = 0x014;
const QUEUE_SELECT: u64 = 0x030;
const QUEUE_SIZE_MAX: u64 = 0x034;
const QUEUE_SIZE: u64 = 0x038;
const QUEUE_READY: u64 = 0x044;
const QUEUE_NOTIFY: u64 = 0x050;
const INTERRUPT_STATUS: u64 = 0x060;
const INTERRUPT_ACKNOWLEDGE: u64 = 0x064;
const STATUS: u64 = 0x070;
/// Three addresses, 16 bytes apart.
const QUEUE_AREAS: u64 = 0x080;
const QUEUE_AREAS_END: u64 = 0x0a8;
/// The length and base of a region of shared memory, which read as all ones where there is none.
const SHARED_MEMORY: u64 = 0x0b0;
const SHARED_MEMORY_END: u64 = 0x0c0;
const CONFIGURATION: u64 = 0x100;

const LONGEST_QUEUE: u16 = 1024;
const FEATURE_VERSION_1: u64 = 1 << 32;
const NEEDS_RESET: u32 = 0x40;
const BUFFER_USED: u32 = 1;
const CONFIGURATION_CHANGED: u32 = 2;
/// The most entropy that one request gets.
const MOST_ENTROPY: u64 = 4096;

impl VirtioKind {
    /// Its device ID, and its own features.
    fn identity(self) -> (u64, u64) {
        match self {
            Self::Empty => (0, 0),
            Self::Drive { .. } => (2, drive::FEATURES),
            Self::Entropy => (4, 0),
        }
    }

    /// Gives the number of bytes that it wrote.
    fn serve(self, chain: &Chain, bus: &mut Bus, outside: &Outside) -> Result<u64, Fault> {
        match self {
            Self::Empty => Err(Fault::Malformed),
            Self::Drive { number, sectors } => {
                drive::Drive { number, sectors, outside }.serve(chain, bus)
            }
            Self::Entropy => {
                let bytes = outside.entropy(bus, chain.room().min(MOST_ENTROPY) as usize)?;
                chain.write(bus.memory, 0, &bytes).map(|()| bytes.len() as u64)
            }
        }
    }
}

impl Virtio {
    /// Serves what the driver has announced. After a malformed request the device needs a reset.
    pub fn serve(&mut self, bus: &mut Bus, outside: &Outside) -> Result<(), Halt> {
        let is_announced = std::mem::take(&mut self.queue.is_notified);
        if !is_announced || !self.queue.is_ready || self.status & NEEDS_RESET != 0 {
            return Ok(());
        }
        match self.serve_queue(bus, outside) {
            Ok(()) => {}
            Err(Fault::Halt(halt)) => return Err(halt),
            Err(Fault::Malformed) => {
                self.status |= NEEDS_RESET;
                self.interrupts |= CONFIGURATION_CHANGED;
            }
        }
        Ok(())
    }

    fn serve_queue(&mut self, bus: &mut Bus, outside: &Outside) -> Result<(), Fault> {
        for _ in 0..self.queue.backlog(bus.memory)? {
            let chain = self.queue.next_chain(bus.memory)?;
            let written = self.kind.serve(&chain, bus, outside)?;
            if self.queue.give_back(bus.memory, &chain, written)? {
                self.interrupts |= BUFFER_USED;
            }
        }
        Ok(())
    }
}

impl Device for Virtio {
    fn read(&mut self, offset: u64, _: u32, _: Now) -> u64 {
        let ((id, features), has_queue) = (self.kind.identity(), self.selected_queue == 0);
        match (offset, self.kind) {
            (MAGIC, _) => u32::from_le_bytes(*b"virt").into(),
            (VERSION, _) => 2,
            (DEVICE_ID, _) => id,
            // xv6 accepts no other vendor.
            (VENDOR_ID, _) => u32::from_le_bytes(*b"QEMU").into(),
            (_, VirtioKind::Empty) => 0,
            (DEVICE_FEATURES, _) if self.feature_page < 2 => {
                (features | FEATURE_VERSION_1) >> (32 * self.feature_page)
            }
            (QUEUE_SIZE_MAX, _) if has_queue => LONGEST_QUEUE.into(),
            (QUEUE_READY, _) => (has_queue && self.queue.is_ready).into(),
            (INTERRUPT_STATUS, _) => self.interrupts.into(),
            (STATUS, _) => self.status.into(),
            (SHARED_MEMORY..SHARED_MEMORY_END, _) => u64::MAX,
            (CONFIGURATION.., VirtioKind::Drive { sectors, .. }) => {
                drive::configuration(sectors, offset - CONFIGURATION)
            }
            _ => 0,
        }
    }

    fn write(&mut self, offset: u64, size: u32, value: u64, _: Now) -> Result<(), Halt> {
        let (word, queue) = (value as u32, &mut self.queue);
        match offset {
            DEVICE_FEATURES_SELECT => self.feature_page = word,
            QUEUE_SELECT => self.selected_queue = word,
            QUEUE_NOTIFY => queue.is_notified |= word as u16 == 0,
            INTERRUPT_ACKNOWLEDGE => self.interrupts &= !word,
            STATUS if word == 0 => *self = Self { kind: self.kind, ..Self::default() },
            STATUS => self.status = word & 0xff | self.status & NEEDS_RESET,
            _ if self.selected_queue != 0 => {}
            QUEUE_SIZE => queue.size = word.min(LONGEST_QUEUE.into()) as u16,
            QUEUE_READY => queue.is_ready = word & 1 == 1,
            QUEUE_AREAS..QUEUE_AREAS_END if offset % 16 < 8 => {
                let area = &mut queue.areas[(offset - QUEUE_AREAS) as usize / 16];
                *area = merge(*area, offset % 8, size, value);
            }
            _ => {}
        }
        Ok(())
    }

    fn signal(&mut self, _: Now) -> Signal {
        if self.interrupts == 0 { Signal::Quiet } else { Signal::Level }
    }
}
