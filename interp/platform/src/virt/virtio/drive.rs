//! The block device.
//!
//! What the guest writes is kept by the page, in an object of the machine's memory, and so is part of
//! each checkpoint. Every other page comes from the file through the journal, so a recording holds
//! only those that were read.

use super::queue::{Chain, Fault};
use crate::virt::outside::Outside;
use strata_machine::{Bus, ObjectId, PAGE_SIZE};

pub const SECTOR: u64 = 512;
/// A limit on the segments of a request, and flushing.
pub(super) const FEATURES: u64 = 1 << 2 | 1 << 9;
const MOST_SEGMENTS: u64 = 126;

const HEADER_BYTES: u64 = 16;
const READ: u32 = 0;
const WRITE: u32 = 1;
const FLUSH: u32 = 4;
const IDENTIFY: u32 = 8;
const IDENTITY_BYTES: usize = 20;

#[derive(Clone, Copy)]
enum Status {
    Done,
    Failed,
    Unsupported,
}

/// The bytes of the device's configuration from `offset` on.
pub(super) fn configuration(sectors: u64, offset: u64) -> u64 {
    let fields = u128::from(MOST_SEGMENTS) << 96 | u128::from(sectors);
    if offset < 16 { (fields >> (8 * offset)) as u64 } else { 0 }
}

pub(super) struct Drive<'a> {
    pub number: u8,
    pub sectors: u64,
    pub outside: &'a Outside,
}

impl Drive<'_> {
    /// Gives the number of bytes that it wrote.
    pub fn serve(&self, chain: &Chain, bus: &mut Bus) -> Result<u64, Fault> {
        let mut header = [0; HEADER_BYTES as usize];
        chain.read(bus.memory, 0, &mut header)?;
        let header = u128::from_le_bytes(header);
        let (operation, sector) = (header as u32, (header >> 64) as u64);
        // The last byte is for the status.
        let room = chain.room().checked_sub(1).ok_or(Fault::Malformed)?;
        let status = match operation {
            READ => self.each_page(sector, room, |done, offset, length| {
                let Some(page) = self.page(bus, offset)? else { return Ok(false) };
                let within = (offset % PAGE_SIZE) as usize;
                chain.write(bus.memory, done, &page[within..][..length]).map(|()| true)
            })?,
            WRITE => {
                self.each_page(sector, chain.given() - HEADER_BYTES, |done, offset, length| {
                    let mut bytes = vec![0; length];
                    chain.read(bus.memory, HEADER_BYTES + done, &mut bytes)?;
                    self.write(bus, offset, &bytes)
                })?
            }
            FLUSH => Status::Done,
            IDENTIFY => {
                let mut name = format!("drive{}", self.number).into_bytes();
                name.resize(IDENTITY_BYTES.min(room as usize), 0);
                chain.write(bus.memory, 0, &name).map(|()| Status::Done)?
            }
            _ => Status::Unsupported,
        };
        chain.write(bus.memory, room, &[status as u8])?;
        Ok(room + 1)
    }

    /// `transfer` is given how much is done, and the offset and length of a part within one page.
    fn each_page(
        &self,
        sector: u64,
        length: u64,
        mut transfer: impl FnMut(u64, u64, usize) -> Result<bool, Fault>,
    ) -> Result<Status, Fault> {
        let fits = sector.checked_add(length / SECTOR).is_some_and(|end| end <= self.sectors);
        if !fits || !length.is_multiple_of(SECTOR) {
            return Ok(Status::Failed);
        }
        let mut done = 0;
        while done < length {
            let offset = sector.wrapping_mul(SECTOR).wrapping_add(done);
            let part = (length - done).min(PAGE_SIZE - offset % PAGE_SIZE);
            if !transfer(done, offset, part as usize)? {
                return Ok(Status::Failed);
            }
            done += part;
        }
        Ok(Status::Done)
    }

    fn overlay(&self) -> ObjectId {
        ObjectId(self.number.into())
    }

    /// The page that holds an offset. `None` if the file cannot be read.
    fn page(&self, bus: &mut Bus, offset: u64) -> Result<Option<Vec<u8>>, Fault> {
        match bus.memory.object_page(self.overlay(), offset) {
            Some(written) => Ok(Some(written.to_vec())),
            None => Ok(self.outside.read_drive(bus, self.number, offset - offset % PAGE_SIZE)?),
        }
    }

    fn write(&self, bus: &mut Bus, offset: u64, bytes: &[u8]) -> Result<bool, Fault> {
        if bytes.len() < PAGE_SIZE as usize {
            let Some(page) = self.page(bus, offset)? else { return Ok(false) };
            bus.memory.fill(self.overlay(), offset - offset % PAGE_SIZE, &page)?;
        }
        bus.memory.fill(self.overlay(), offset, bytes)?;
        Ok(self.outside.write_drive(bus, self.number, offset, bytes)?)
    }
}
