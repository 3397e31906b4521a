//! The map of an address space: what is where, and what may be done to it.

use super::PAGE_SIZE;
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;
use std::fmt;
use std::ops::Range;
use std::sync::Arc;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Use {
    Read,
    Write,
    Execute,
}

impl fmt::Display for Use {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Read => "read",
            Self::Write => "write",
            Self::Execute => "execute",
        })
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Permissions {
    pub read: bool,
    pub write: bool,
    pub execute: bool,
}

impl Permissions {
    pub const NONE: Self = Self { read: false, write: false, execute: false };
    pub const R: Self = Self { read: true, ..Self::NONE };
    pub const RW: Self = Self { write: true, ..Self::R };
    pub const RX: Self = Self { execute: true, ..Self::R };
    pub const RWX: Self = Self { execute: true, ..Self::RW };

    pub fn allow(self, wanted: Use) -> bool {
        match wanted {
            Use::Read => self.read,
            Use::Write => self.write,
            Use::Execute => self.execute,
        }
    }
}

impl fmt::Display for Permissions {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let letters = [(self.read, 'r'), (self.write, 'w'), (self.execute, 'x')];
        letters
            .iter()
            .try_for_each(|&(set, letter)| write!(f, "{}", if set { letter } else { '-' }))
    }
}

/// What a byte holds before it is written.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Backing {
    Zero,
    /// Nothing: the platform answers every access.
    Device,
    /// What a remote target held, if it was fetched in time. Otherwise it is unavailable.
    Target,
    /// What an object holds: a mapped file, or memory that processes share.
    Object(View),
}

/// Names a mapped file or a piece of shared memory, in every address space of a machine.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct ObjectId(pub u32);

/// How a region shows an object. Such a region is made of whole pages.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct View {
    pub object: ObjectId,
    /// The address that the object's first byte would have, modulo 2^64.
    pub origin: u64,
    pub sharing: Sharing,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Sharing {
    /// A store makes a copy of the page, which only this address space has.
    Private,
    /// A store changes the object, and is owed to its file.
    File,
    /// A store changes the object, which has no file and starts as zeros.
    Anonymous,
}

impl View {
    /// Where in the object an address is.
    pub fn offset(&self, address: u64) -> u64 {
        address.wrapping_sub(self.origin)
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Region {
    pub start: u64,
    pub size: u64,
    pub permissions: Permissions,
    pub backing: Backing,
    pub name: Arc<str>,
}

impl Region {
    pub fn ram(start: u64, size: u64, permissions: Permissions, name: impl Into<Arc<str>>) -> Self {
        Self { start, size, permissions, backing: Backing::Zero, name: name.into() }
    }

    pub fn device(start: u64, size: u64, name: impl Into<Arc<str>>) -> Self {
        Self { backing: Backing::Device, ..Self::ram(start, size, Permissions::RW, name) }
    }

    pub fn target(
        start: u64,
        size: u64,
        permissions: Permissions,
        name: impl Into<Arc<str>>,
    ) -> Self {
        Self { backing: Backing::Target, ..Self::ram(start, size, permissions, name) }
    }

    pub fn view(&self) -> Option<View> {
        if let Backing::Object(view) = self.backing { Some(view) } else { None }
    }

    /// The address of the last byte. One past it may not fit in 64 bits.
    pub fn last(&self) -> u64 {
        self.start.saturating_add(self.size.saturating_sub(1))
    }

    pub fn contains(&self, address: u64) -> bool {
        address >= self.start && address - self.start < self.size
    }

    fn part(&self, start: u64, last: u64) -> Self {
        Self { start, size: last - start + 1, ..self.clone() }
    }

    fn joined(&self, next: &Self) -> Option<Self> {
        let size = self.size.checked_add(next.size)?;
        let adjacent = self.start.checked_add(self.size) == Some(next.start);
        let alike = (self.permissions, self.backing, &self.name)
            == (next.permissions, next.backing, &next.name);
        (adjacent && alike).then(|| Self { size, ..self.clone() })
    }
}

/// Regions are disjoint and not empty, and neighbours that are alike are one.
#[derive(Clone, Default)]
pub struct Regions(Arc<BTreeMap<u64, Region>>);

impl Regions {
    pub fn iter(&self) -> impl DoubleEndedIterator<Item = &Region> {
        self.0.values()
    }

    pub fn count(&self) -> usize {
        self.0.len()
    }

    pub fn at(&self, address: u64) -> Option<&Region> {
        self.overlapping(address, address).next()
    }

    /// The regions of each that the other lacks.
    pub fn differences<'a>(&'a self, other: &'a Self) -> impl Iterator<Item = &'a Region> {
        let pairs = [(self, other), (other, self)].into_iter();
        pairs.filter(|(own, other)| !Arc::ptr_eq(&own.0, &other.0)).flat_map(|(own, other)| {
            own.iter().filter(|&region| other.0.get(&region.start) != Some(region))
        })
    }

    /// From the highest down.
    pub fn overlapping(&self, start: u64, last: u64) -> impl Iterator<Item = &Region> {
        let below = self.0.range(..=last).rev().map(|(_, region)| region);
        below.take_while(move |region| region.last() >= start)
    }

    /// Removes a range, and returns the pieces that were in it.
    pub fn cut(&mut self, start: u64, last: u64) -> Vec<Region> {
        let mut pieces: Vec<Region> = self.overlapping(start, last).cloned().collect();
        let map = Arc::make_mut(&mut self.0);
        for region in &mut pieces {
            map.remove(&region.start);
            if region.start < start {
                map.insert(region.start, region.part(region.start, start - 1));
            }
            if region.last() > last {
                map.insert(last + 1, region.part(last + 1, region.last()));
            }
            *region = region.part(region.start.max(start), region.last().min(last));
        }
        pieces
    }

    /// The region's range must be free.
    pub fn insert(&mut self, mut region: Region) {
        let before = region.start.checked_sub(1).and_then(|address| self.at(address));
        if let Some(joined) = before.and_then(|before| before.joined(&region)) {
            region = joined;
        }
        let map = Arc::make_mut(&mut self.0);
        if let Some(next) = region.last().checked_add(1)
            && let Some(joined) = map.get(&next).and_then(|after| region.joined(after))
        {
            map.remove(&next);
            region = joined;
        }
        map.insert(region.start, region);
    }

    pub fn find_free(&self, size: u64, within: Range<u64>) -> Option<u64> {
        let place_below = |end: u64| {
            let start = end.checked_sub(size)? & !(PAGE_SIZE - 1);
            (start >= within.start).then_some(start)
        };
        let mut start = place_below(within.end)?;
        for (_, region) in self.0.range(..within.end).rev() {
            if region.last() < start {
                break;
            }
            start = start.min(place_below(region.start)?);
        }
        Some(start)
    }
}
