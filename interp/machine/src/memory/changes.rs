//! The effects that turn one memory into another, which is how a state is stored.

use super::objects::object_and_offset;
use super::pages::{Page, ZEROS};
use super::{Backing, Memory, PAGE_SIZE, Permissions, Region, Sharing, View};
use crate::wire::{Bytes, Contents, Effect, Mapping};
use std::sync::Arc;

impl From<&Region> for Mapping {
    fn from(region: &Region) -> Self {
        let Permissions { read, write, execute } = region.permissions;
        let contents = match region.backing {
            Backing::Zero => Contents::Zeros,
            Backing::Device => Contents::Device,
            Backing::Target => Contents::Unavailable,
            Backing::Object(view) => {
                let (object, offset) = (view.object.0, view.offset(region.start));
                match view.sharing {
                    Sharing::Private => Contents::PrivateFile { object, offset },
                    Sharing::File => Contents::SharedFile { object, offset },
                    Sharing::Anonymous => Contents::SharedMemory { object, offset },
                }
            }
        };
        let rights = u8::from(read) | u8::from(write) << 1 | u8::from(execute) << 2;
        Self {
            start: region.start,
            size: region.size,
            rights,
            contents,
            name: (*region.name).into(),
        }
    }
}

impl From<&Mapping> for Region {
    fn from(mapping: &Mapping) -> Self {
        let view = |object, offset, sharing| {
            let origin = mapping.start.wrapping_sub(offset);
            Backing::Object(View { object: super::ObjectId(object), origin, sharing })
        };
        let backing = match mapping.contents {
            Contents::Zeros => Backing::Zero,
            Contents::Device => Backing::Device,
            Contents::Unavailable => Backing::Target,
            Contents::PrivateFile { object, offset } => view(object, offset, Sharing::Private),
            Contents::SharedFile { object, offset } => view(object, offset, Sharing::File),
            Contents::SharedMemory { object, offset } => view(object, offset, Sharing::Anonymous),
        };
        let permissions = Permissions::from_rights(mapping.rights);
        Self { backing, ..Self::ram(mapping.start, mapping.size, permissions, &*mapping.name) }
    }
}

impl Permissions {
    /// From the bits of [`Mapping::rights`].
    pub fn from_rights(rights: u8) -> Self {
        Self { read: rights & 1 != 0, write: rights & 2 != 0, execute: rights & 4 != 0 }
    }
}

fn contents(page: &Arc<Page>) -> &[u8] {
    page.frame.bytes()
}

impl Memory {
    /// Gives the effects that turn `earlier` into this memory, apart from its objects.
    pub fn changes_since(&self, earlier: &Self, mut found: impl FnMut(Effect)) {
        if !self.regions().eq(earlier.regions()) {
            found(Effect::Layout(self.regions().map(Mapping::from).collect()));
        }
        self.pages.differences(&earlier.pages, |number| {
            let address = number * PAGE_SIZE;
            match (self.pages.get(number), earlier.pages.get(number)) {
                (None, _) => found(Effect::Discard { start: address, size: PAGE_SIZE }),
                (Some(page), Some(before)) if contents(page) == contents(before) => {}
                (Some(page), _) => found(Effect::Page { address, bytes: trimmed(page) }),
            }
        });
    }

    /// Whether all of a range is in pages of its own that it shares with `other`.
    pub(crate) fn shares_pages(&self, other: &Self, address: u64, length: u64) -> bool {
        let last = address.saturating_add(length.saturating_sub(1));
        (address / PAGE_SIZE..=last / PAGE_SIZE).all(|number| {
            let pages = self.pages.get(number).zip(other.pages.get(number));
            pages.is_some_and(|(ours, theirs)| Arc::ptr_eq(ours, theirs))
        })
    }

    /// The same for the objects.
    pub(crate) fn object_changes_since(&self, earlier: &Self, mut found: impl FnMut(Effect)) {
        self.objects.pages.differences(&earlier.objects.pages, |key| {
            let (object, offset) = object_and_offset(key);
            found(match self.objects.pages.get(key) {
                Some(page) => {
                    Effect::Fill { object: object.0, offset, bytes: Bytes(contents(page).into()) }
                }
                None => Effect::Evict { object: object.0, first: offset, last: offset },
            });
        });
    }

    /// Replaces the regions, and keeps the pages.
    pub(crate) fn lay_out(&mut self, regions: impl Iterator<Item = Region>) {
        self.regions = Default::default();
        for region in regions.filter(|region| region.size > 0) {
            self.regions.cut(region.start, region.last());
            self.regions.insert(Region { size: region.last() - region.start + 1, ..region });
        }
        self.log.note_everything();
    }

    /// Gives the space a page of its own, whatever is mapped there. Zeros follow the bytes.
    pub(crate) fn put_page(
        &mut self,
        address: u64,
        bytes: &[u8],
    ) -> Result<(), super::MemoryError> {
        let (number, length) = (address / PAGE_SIZE, bytes.len().min(ZEROS.len()));
        self.make_room(number * PAGE_SIZE, 1)?;
        self.pages.remove(number);
        self.pages.own(number, false).write(0..length, &bytes[..length]);
        self.log.note_swap(number * PAGE_SIZE);
        Ok(())
    }
}

fn trimmed(page: &Arc<Page>) -> Bytes {
    let words = contents(page).as_chunks::<8>().0;
    let length = words.iter().rposition(|&word| word != [0; 8]).map_or(0, |last| 8 * (last + 1));
    Bytes(contents(page)[..length].into())
}
