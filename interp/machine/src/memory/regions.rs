//! The map of an address space: what is where, and what may be done to it.

use super::PAGE_SIZE;
use serde::{Deserialize, Serialize};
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
            // RISC-V has no pages that can be written but not read.
            Use::Read => self.read || self.write,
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
    /// A store changes the object, and is owed to its file unless the two are linked.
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

/// Regions are in order, disjoint and not empty, and neighbours that are alike are one. They are
/// looked up far more often than they change.
#[derive(Clone, Default)]
pub struct Regions(Arc<Vec<Region>>);

impl Regions {
    pub fn iter(&self) -> impl DoubleEndedIterator<Item = &Region> {
        self.0.iter()
    }

    /// Whether one is a clone of the other, and neither has changed since.
    pub fn is(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }

    pub fn count(&self) -> usize {
        self.0.len()
    }

    /// Those that start at or below an address.
    #[inline]
    fn up_to(&self, address: u64) -> &[Region] {
        &self.0[..self.0.partition_point(|region| region.start <= address)]
    }

    #[inline]
    pub fn at(&self, address: u64) -> Option<&Region> {
        self.up_to(address).last().filter(|region| region.contains(address))
    }

    /// The regions of each that the other lacks.
    pub fn differences<'a>(&'a self, other: &'a Self) -> impl Iterator<Item = &'a Region> {
        let pairs = [(self, other), (other, self)].into_iter();
        pairs.filter(|(own, other)| !own.is(other)).flat_map(|(own, other)| {
            own.iter().filter(|&region| other.at(region.start) != Some(region))
        })
    }

    /// From the highest down.
    pub fn overlapping(&self, start: u64, last: u64) -> impl Iterator<Item = &Region> {
        self.up_to(last).iter().rev().take_while(move |region| region.last() >= start)
    }

    /// Removes a range, and returns the pieces that were in it.
    pub fn cut(&mut self, start: u64, last: u64) -> Vec<Region> {
        let end = self.up_to(last).len();
        let places = end - self.overlapping(start, last).count()..end;
        let touched = &self.0[places.clone()];
        let below =
            touched.first().filter(|it| it.start < start).map(|it| it.part(it.start, start - 1));
        let above =
            touched.last().filter(|it| it.last() > last).map(|it| it.part(last + 1, it.last()));
        let removed = Arc::make_mut(&mut self.0).splice(places, below.into_iter().chain(above));
        removed.map(|it| it.part(it.start.max(start), it.last().min(last))).collect()
    }

    /// The region's range must be free.
    pub fn insert(&mut self, mut region: Region) {
        let place = self.up_to(region.start).len();
        let mut replaced = place..place;
        if let Some(joined) = self.0[..place].last().and_then(|before| before.joined(&region)) {
            (region, replaced.start) = (joined, place - 1);
        }
        if let Some(joined) = self.0.get(place).and_then(|after| region.joined(after)) {
            (region, replaced.end) = (joined, place + 1);
        }
        Arc::make_mut(&mut self.0).splice(replaced, [region]);
    }

    pub fn find_free(&self, size: u64, within: Range<u64>) -> Option<u64> {
        let place_below = |end: u64| {
            let start = end.checked_sub(size)? & !(PAGE_SIZE - 1);
            (start >= within.start).then_some(start)
        };
        let mut start = place_below(within.end)?;
        for region in self.up_to(within.end.checked_sub(1)?).iter().rev() {
            if region.last() < start {
                break;
            }
            start = start.min(place_below(region.start)?);
        }
        Some(start)
    }
}
