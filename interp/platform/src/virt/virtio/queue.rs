//! A split virtqueue: the rings in the guest's memory through which requests come and go.

use crate::virt::wire::Queue;
use std::ops::Range;
use strata_machine::{Halt, Memory, MemoryError, Use};

const DESCRIPTOR_BYTES: u64 = 16;
const HAS_NEXT: u64 = 1;
const DEVICE_WRITES: u64 = 2;
const WANTS_NO_INTERRUPT: u64 = 1;

pub(super) enum Fault {
    /// The driver's doing, such as a buffer outside RAM or a chain that loops.
    Malformed,
    Halt(Halt),
}

impl From<Halt> for Fault {
    fn from(halt: Halt) -> Self {
        Self::Halt(halt)
    }
}

impl From<MemoryError> for Fault {
    fn from(error: MemoryError) -> Self {
        match error {
            MemoryError::Exhausted { .. } => Self::Halt(error.into()),
            _ => Self::Malformed,
        }
    }
}

/// The address and length of each of some buffers, which together hold one run of bytes.
#[derive(Default)]
struct Buffers(Vec<(u64, u64)>);

impl Buffers {
    fn length(&self) -> u64 {
        self.0.iter().map(|(_, length)| length).sum()
    }

    /// The address of each part of `length` bytes from `offset`.
    fn parts(&self, mut offset: u64, length: usize) -> Result<Vec<(u64, Range<usize>)>, Fault> {
        let (mut parts, mut done) = (Vec::new(), 0);
        for &(address, size) in &self.0 {
            let taken = (size.saturating_sub(offset) as usize).min(length - done);
            if taken > 0 {
                parts.push((address + offset, done..done + taken));
            }
            (offset, done) = (offset.saturating_sub(size), done + taken);
        }
        if done == length { Ok(parts) } else { Err(Fault::Malformed) }
    }
}

/// One request: what the driver has written, and the room for the device's answer.
pub(super) struct Chain {
    head: u64,
    given: Buffers,
    room: Buffers,
}

impl Chain {
    pub fn given(&self) -> u64 {
        self.given.length()
    }

    pub fn room(&self) -> u64 {
        self.room.length()
    }

    pub fn read(&self, memory: &Memory, offset: u64, bytes: &mut [u8]) -> Result<(), Fault> {
        let mut parts = self.given.parts(offset, bytes.len())?.into_iter();
        Ok(parts.try_for_each(|(address, part)| memory.read(address, &mut bytes[part]))?)
    }

    pub fn write(&self, memory: &mut Memory, offset: u64, bytes: &[u8]) -> Result<(), Fault> {
        let mut parts = self.room.parts(offset, bytes.len())?.into_iter();
        Ok(parts.try_for_each(|(address, part)| memory.write(address, &bytes[part]))?)
    }
}

impl Queue {
    /// How many requests wait.
    pub(super) fn backlog(&self, memory: &Memory) -> Result<u16, Fault> {
        let offered = memory.peek_value(self.areas[1].wrapping_add(2), 2)? as u16;
        Some(offered.wrapping_sub(self.served))
            .filter(|&it| it <= self.size)
            .ok_or(Fault::Malformed)
    }

    /// The place of the next request in either ring. The queue must have a backlog.
    fn position(&self) -> u64 {
        (self.served % self.size).into()
    }

    pub(super) fn next_chain(&self, memory: &Memory) -> Result<Chain, Fault> {
        let [table, driver, _] = self.areas;
        let head = memory.peek_value(driver.wrapping_add(4 + 2 * self.position()), 2)?;
        let mut chain = Chain { head, given: Buffers::default(), room: Buffers::default() };
        let mut index = head;
        for _ in 0..self.size {
            if index >= self.size.into() {
                break;
            }
            let field = |offset, size| {
                memory.peek_value(table.wrapping_add(DESCRIPTOR_BYTES * index + offset), size)
            };
            let (address, length, flags, next) =
                (field(0, 8)?, field(8, 4)?, field(12, 2)?, field(14, 2)?);
            memory.check(address, length, Use::Read)?;
            let side = if flags & DEVICE_WRITES == 0 { &mut chain.given } else { &mut chain.room };
            side.0.push((address, length));
            if flags & HAS_NEXT == 0 {
                return Ok(chain);
            }
            index = next;
        }
        Err(Fault::Malformed)
    }

    /// Says whether the driver wants an interrupt for it.
    pub(super) fn give_back(
        &mut self,
        memory: &mut Memory,
        chain: &Chain,
        written: u64,
    ) -> Result<bool, Fault> {
        let [_, driver, device] = self.areas;
        let entry = written << 32 | chain.head;
        memory.write(device.wrapping_add(4 + 8 * self.position()), &entry.to_le_bytes())?;
        self.served = self.served.wrapping_add(1);
        memory.write(device.wrapping_add(2), &self.served.to_le_bytes())?;
        Ok(memory.peek_value(driver, 2)? & WANTS_NO_INTERRUPT == 0)
    }
}
