//! Objects that other processes of the host can change, such as a file that is mapped shared.
//!
//! A replay must see what the first run saw, so the guest only ever reads the object's own pages.
//! While something happens for the first time, the object is linked to the host's memory: a store
//! goes to both, and before a load the two are compared. What differs comes in as logged effects.
//! A clone has no links, so no snapshot, rehearsal or replay can reach the host.

use super::pages::ZEROS;
use super::regions::Regions;
use super::{Memory, MemoryError, ObjectId, PAGE_BYTES, PAGE_SIZE, Region, Sharing, pieces};
use crate::wire::{Bytes, Effect};
use std::ops::Range;
use std::sync::Arc;

/// Memory of the host. Each aligned word of an access is atomic, and all are in one order. Every
/// method gives `None` where the host faults, as it does past the end of a file.
pub trait HostMemory: Send + Sync {
    fn read(&self, offset: u64, bytes: &mut [u8]) -> Option<()>;

    fn write(&self, offset: u64, bytes: &[u8]) -> Option<()>;

    /// Changes an aligned word in one step, and gives what it held.
    fn update(&self, offset: u64, size: u32, update: Update) -> Option<u64>;
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Update {
    Add(u64),
    Swap(u64),
    /// Only if the word holds `expected`.
    Replace {
        expected: u64,
        new: u64,
    },
}

pub type Linked = Vec<(ObjectId, Arc<dyn HostMemory>)>;

/// `None` while the memory is not meant to reach the host.
#[derive(Default)]
pub(super) struct Links(Option<Vec<Link>>);

impl Clone for Links {
    fn clone(&self) -> Self {
        Self(None)
    }
}

struct Link {
    object: ObjectId,
    host: Arc<dyn HostMemory>,
    /// Regions in which an engine can hold nothing of this object: no code, and no private view.
    unobserved_in: Option<Regions>,
}

/// Changes that are closer than this are logged as one.
const GAP_BYTES: usize = 16;

impl Links {
    #[inline]
    fn all(&self) -> &[Link] {
        self.0.as_deref().unwrap_or_default()
    }

    pub fn has(&self, object: ObjectId) -> bool {
        self.all().iter().any(|link| link.object == object)
    }
}

impl Memory {
    /// Whether it has been told of its links, though there may be none.
    #[inline]
    pub fn reaches_host(&self) -> bool {
        self.objects.links.0.is_some()
    }

    #[inline]
    pub fn has_links(&self) -> bool {
        !self.objects.links.all().is_empty()
    }

    /// Replaces the links. No stores may be [owed](Self::owes_stores).
    pub fn link(&mut self, linked: Option<Linked>) {
        let is_linked = |object| linked.iter().flatten().any(|(own, _)| *own == object);
        for region in self.regions.iter() {
            let object = region.view().map(|view| view.object);
            if object.is_some_and(|object| is_linked(object) != self.objects.links.has(object)) {
                self.log.note(region.start, region.last());
            }
        }
        let link = |(object, host)| Link { object, host, unobserved_in: None };
        self.objects.links.0 = linked.map(|linked| linked.into_iter().map(link).collect());
    }

    /// The place among the links of the one that an address shows, and the offset in its object.
    #[inline]
    fn link_at(&self, address: u64) -> Option<(usize, u64)> {
        let links = Some(self.objects.links.all()).filter(|links| !links.is_empty())?;
        let view = self.region_at(address)?.view().filter(|it| it.sharing != Sharing::Private)?;
        Some((links.iter().position(|link| link.object == view.object)?, view.offset(address)))
    }

    fn host_at(&self, address: u64) -> Option<(&dyn HostMemory, u64)> {
        self.link_at(address)
            .map(|(index, offset)| (&*self.objects.links.all()[index].host, offset))
    }

    #[inline]
    pub fn is_linked(&self, address: u64) -> bool {
        self.link_at(address).is_some()
    }

    /// Whether the host no longer holds what a load of up to eight bytes would give.
    pub fn is_stale(&self, address: u64, size: u32) -> bool {
        self.has_links()
            && pieces(address, size as usize).any(|piece| {
                let start = piece.page * PAGE_SIZE + piece.offsets.start as u64;
                let Some((host, offset)) = self.host_at(start) else { return false };
                let now = &mut [0; 8][..piece.offsets.len()];
                let seen = self.page(piece.page).map_or(&ZEROS, |page| page.frame.bytes());
                host.read(offset, now).is_none() || *now != seen[piece.offsets]
            })
    }

    /// The effects that bring in what others have stored to the page at `address`. `None` if the
    /// host no longer has that page.
    pub fn outside_stores(&self, address: u64) -> Option<Vec<Effect>> {
        let Some((index, offset)) = self.link_at(address - address % PAGE_SIZE) else {
            return Some(Vec::new());
        };
        let (Link { object, host, .. }, mut now) = (&self.objects.links.all()[index], ZEROS);
        host.read(offset, &mut now)?;
        let seen = self.object_page(*object, offset).unwrap_or(&ZEROS);
        let fill = |run: Range<usize>| Effect::Fill {
            object: object.0,
            offset: offset + run.start as u64,
            bytes: Bytes(now[run].into()),
        };
        Some(differing_words(seen, &now).into_iter().map(fill).collect())
    }

    /// Changes a linked word on the host alone, and gives what it held.
    pub fn update_host(&self, address: u64, size: u32, update: Update) -> Option<u64> {
        let (host, offset) = self.host_at(address)?;
        host.update(offset, size, update)
    }

    /// The host's part of a store within one page.
    pub(super) fn write_host(&self, address: u64, bytes: &[u8]) -> Result<(), MemoryError> {
        let Some((host, offset)) = self.host_at(address) else { return Ok(()) };
        host.write(offset, bytes).ok_or(MemoryError::Unwritable { address })
    }

    /// As [`Self::poke_value`], but nothing reaches the host.
    pub fn poke_seen(&mut self, address: u64, size: u32, value: u64) -> Result<(), MemoryError> {
        self.reach(address, size.into(), None)?;
        self.copy_to_pages(address, &value.to_le_bytes()[..size as usize])
    }

    /// For an engine: a plain load from a linked page. `None` leaves it to the evaluator.
    pub fn load_linked(&self, address: u64, size: u32) -> Option<u64> {
        let (index, offset) = self.link_at(address)?;
        let Link { object, host, .. } = &self.objects.links.all()[index];
        self.region_at(address).filter(|region| region.permissions.allow(crate::Use::Read))?;
        let (start, mut now) = ((offset % PAGE_SIZE) as usize, [0; 8]);
        let seen = self.object_page(*object, offset)?.get(start..start + size as usize)?;
        host.read(offset, &mut now[..seen.len()])?;
        (now[..seen.len()] == *seen).then(|| u64::from_le_bytes(now))
    }

    /// The same for a plain store. It is not reported as a change, since it touches no code and no
    /// frame that has been lent.
    pub fn store_linked(&mut self, address: u64, size: u32, value: u64) -> Option<()> {
        let (index, offset) = self.link_at(address)?;
        self.region_at(address).filter(|region| region.permissions.write)?;
        let link = &mut self.objects.links.0.as_mut()?[index];
        let object = link.object;
        if !link.unobserved_in.as_ref().is_some_and(|regions| regions.is(&self.regions)) {
            let is_observed = |region: &Region| {
                region.view().is_some_and(|view| {
                    view.object == object
                        && (region.permissions.execute || view.sharing == Sharing::Private)
                })
            };
            if self.regions.iter().any(is_observed) {
                return None;
            }
            link.unobserved_in = Some(self.regions.clone());
        }
        let (start, bytes) = ((offset % PAGE_SIZE) as usize, &value.to_le_bytes()[..size as usize]);
        self.object_page(object, offset)?.get(start..start + bytes.len())?;
        self.objects.links.all()[index].host.write(offset, bytes)?;
        let page = self.objects.pages.own(super::objects::key(object, offset), false);
        page.write(start..start + bytes.len(), bytes);
        Some(())
    }
}

fn differing_words(before: &[u8; PAGE_BYTES], after: &[u8; PAGE_BYTES]) -> Vec<Range<usize>> {
    let mut runs: Vec<Range<usize>> = Vec::new();
    let words = before.as_chunks::<8>().0.iter().zip(after.as_chunks::<8>().0).enumerate();
    for at in words.filter(|(_, (before, after))| before != after).map(|(word, _)| 8 * word) {
        match runs.last_mut() {
            Some(run) if at - run.end < GAP_BYTES => run.end = at + 8,
            _ => runs.push(at..at + 8),
        }
    }
    runs
}
