//! `brk`, `mmap` and their relatives.

use super::Occasion;
use crate::image::page_ceiling;
use crate::linux::errno::{Outcome, fail, require};
use crate::linux::kernel::Kernel;
use crate::linux::stack::{STACK_BYTES, address_limit, mapping_top};
use crate::linux::tables::{FileId, Kind, Object};
use libc::{EACCES, EINVAL, ENOMEM, MAP_FIXED, MAP_FIXED_NOREPLACE, MREMAP_FIXED, MREMAP_MAYMOVE};
use std::ops::Range;
use std::path::Path;
use strata_machine::wire::{Contents, Effect, Mapping};
use strata_machine::{Backing, LARGEST_OBJECT, PAGE_SIZE, Region, Sharing, View};

const LOWEST_MAPPING: u64 = 0x1_0000;
/// Room that Sv48 has, for what does not fit below the stack.
const VAST_MAPPINGS: Range<u64> = 1 << 44..1 << 47;
/// Linux's default `vm.max_map_count`.
const MOST_MAPPINGS: usize = 65_530;
/// How much of a private and of a shared mapping is read before it is touched, in a session.
const PRIVATE_READ_AHEAD: u64 = 16 << 20;
const SHARED_READ_AHEAD: u64 = 64 << 10;
/// All but `MAP_SYNC` and those of other machines.
const KNOWN_FLAGS: i32 = 0xfc17_f933_u32 as i32;
/// The name of a mapping that grows down, and the room that it leaves below itself.
const GROWING: &str = "[growing]";
const GROWTH_GAP: u64 = 256 * PAGE_SIZE;
const WRITE: u8 = 2;
const EXECUTE: u8 = 4;

pub(in crate::linux) fn rights_of(protection: u64) -> u8 {
    (protection & 7) as u8
}

impl Kernel<'_, '_> {
    /// The pages from `address`, which must start one.
    fn pages(&self, address: u64, length: u64) -> Outcome<Range<u64>> {
        require(address.is_multiple_of(PAGE_SIZE), EINVAL)?;
        let end =
            length.checked_next_multiple_of(PAGE_SIZE).and_then(|size| address.checked_add(size));
        Ok(address..end.filter(|&end| self.xlen() == 64 || end <= 1 << 32).ok_or(ENOMEM)?)
    }

    fn regions_in(&self, pages: &Range<u64>) -> impl Iterator<Item = &Region> {
        self.memory().regions_within(pages.start, pages.end - pages.start)
    }

    fn require_mapped(&self, pages: &Range<u64>) -> Outcome<()> {
        let overlap =
            |region: &Region| region.last().min(pages.end - 1) - region.start.max(pages.start) + 1;
        require(self.regions_in(pages).map(overlap).sum::<u64>() == pages.end - pages.start, ENOMEM)
    }

    fn require_spare_mapping(&self) -> Outcome<()> {
        require(self.memory().region_count() < MOST_MAPPINGS, ENOMEM)
    }

    fn find_room(&self, size: u64) -> Outcome {
        let within = |range| self.memory().find_free(size, range);
        let vast = || within(VAST_MAPPINGS).filter(|_| self.xlen() == 64);
        Ok(within(LOWEST_MAPPING..mapping_top(self.xlen())).or_else(vast).ok_or(ENOMEM)?)
    }

    /// Applies an effect that replaces these pages, and drops any object that only they showed.
    fn replace(&mut self, pages: Range<u64>, effect: Effect) -> Outcome<()> {
        let is_droppable =
            |view: View| self.tables.objects.get(view.object.0).is_some_and(|it| !it.is_kept);
        let had_view = self.regions_in(&pages).filter_map(Region::view).any(is_droppable);
        self.apply(effect)?;
        if had_view { self.forget_unused_objects() } else { Ok(()) }
    }

    pub fn add_mapping(&mut self, mapping: Mapping) -> Outcome<()> {
        self.replace(mapping.start..mapping.start + mapping.size, Effect::Map(mapping))
    }

    fn suit_links(&mut self, pages: Range<u64>) -> Outcome<()> {
        let views = self.regions_in(&pages).filter_map(Region::view);
        let shared: Vec<_> = views.filter(|view| view.sharing == Sharing::File).collect();
        shared.into_iter().try_for_each(|view| self.suit_link(view.object.0, false))
    }

    pub fn set_break(&mut self, wanted: u64) -> Outcome {
        let space = self.space();
        let start = self.tables.images.get(space).map_or(0, |image| image.heap_start);
        let end = self.tables.breaks.get(space).copied().unwrap_or(start);
        let (old, new) = (page_ceiling(end), page_ceiling(wanted));
        let fits = wanted >= start
            && wanted - start < address_limit(self.xlen())
            && (self.xlen() == 64 || new < 1 << 32);
        if !fits || (new > old && !self.memory().is_free(old, new - old)) {
            return Ok(end);
        } else if new > old {
            let (contents, name) = (Contents::Zeros, "[heap]".to_owned());
            self.apply(Effect::Map(Mapping {
                start: old,
                size: new - old,
                rights: 3,
                contents,
                name,
            }))?;
        } else if new < old {
            self.apply(Effect::Unmap { start: new, size: old - new })?;
        }
        self.tables.breaks.insert(space, wanted);
        Ok(wanted)
    }

    pub fn map(
        &mut self,
        (hint, length): (u64, u64),
        protection: u64,
        flags: i32,
        (fd, offset): (u64, u64),
    ) -> Outcome {
        require(offset.is_multiple_of(PAGE_SIZE), EINVAL)?;
        let file = (flags & libc::MAP_ANONYMOUS == 0).then(|| self.file_id(fd)).transpose()?;
        require(length > 0 && (1..=3).contains(&(flags & libc::MAP_TYPE)), EINVAL)?;
        require(
            flags & libc::MAP_TYPE != libc::MAP_SHARED_VALIDATE || flags & !KNOWN_FLAGS == 0,
            libc::EOPNOTSUPP,
        )?;
        let (size, rights, is_shared) =
            (self.pages(0, length)?.end, rights_of(protection), flags & libc::MAP_SHARED != 0);
        let start = self.place(hint, size, flags)?;
        let mut mapping =
            Mapping { start, size, rights, contents: Contents::Zeros, name: String::new() };
        if let Some(id) = file {
            let file = self.open_file(id)?;
            require(file.reads() && (file.writes() || !is_shared || rights & WRITE == 0), EACCES)?;
            if file.path() != Path::new("/dev/zero") {
                require(file.kind == Kind::Regular, libc::ENODEV)?;
                return self.map_file(mapping, id, offset, is_shared).map(|()| start);
            }
        }
        if is_shared {
            require(size < LARGEST_OBJECT, ENOMEM)?;
            let object = self.new_file_id();
            self.tables.objects.insert(object, Object::default());
            mapping.contents = Contents::SharedMemory { object, offset: 0 };
        } else if flags & libc::MAP_GROWSDOWN != 0 {
            mapping.name = GROWING.to_owned();
        }
        self.add_mapping(mapping).map(|()| start)
    }

    /// Extends a mapping that grows down to an address below it. Says whether there was room.
    pub fn grow_to(&mut self, address: u64) -> Outcome<bool> {
        let (memory, start) = (self.memory(), address - address % PAGE_SIZE);
        let above =
            memory.regions_within(start, STACK_BYTES).last().filter(|it| &*it.name == GROWING);
        let has_room = memory.is_free(start.saturating_sub(GROWTH_GAP), GROWTH_GAP + PAGE_SIZE);
        let Some(above) = above.filter(|it| has_room && it.last() - start < STACK_BYTES) else {
            return Ok(false);
        };
        let added = Region { start, size: above.start - start, ..above.clone() };
        self.apply(Effect::Map((&added).into())).map(|()| true)
    }

    /// Takes the place and the rights from `mapping`.
    pub fn map_file(
        &mut self,
        mapping: Mapping,
        id: FileId,
        offset: u64,
        is_shared: bool,
    ) -> Outcome<()> {
        let Mapping { start, size, rights, .. } = mapping;
        require(offset.saturating_add(size) < LARGEST_OBJECT, libc::EOVERFLOW)?;
        let (object, name) =
            (self.object_to_map(id, is_shared, rights & EXECUTE != 0)?, self.open_file(id)?.path());
        let contents = if is_shared {
            Contents::SharedFile { object, offset }
        } else {
            Contents::PrivateFile { object, offset }
        };
        let name = name.to_string_lossy().into_owned();
        self.add_mapping(Mapping { contents, name, ..mapping })?;
        self.suit_links(start..start + size)?;
        if self.guest.journal.is_forgetful() {
            return Ok(());
        }
        self.read_ahead(
            object,
            offset
                ..offset + size.min(if is_shared { SHARED_READ_AHEAD } else { PRIVATE_READ_AHEAD }),
        )
    }

    pub fn place(&self, hint: u64, size: u64, flags: i32) -> Outcome {
        self.require_spare_mapping()?;
        let is_free = |start| self.memory().is_free(start, size);
        if flags & (MAP_FIXED | MAP_FIXED_NOREPLACE) != 0 {
            self.pages(hint, size)?;
            require(hint >= PAGE_SIZE, libc::EPERM)?;
            return require(flags & MAP_FIXED_NOREPLACE == 0 || is_free(hint), libc::EEXIST)
                .map(|()| hint);
        }
        let start = page_ceiling(hint);
        let is_usable = start >= LOWEST_MAPPING
            && start.saturating_add(size) <= address_limit(self.xlen())
            && is_free(start);
        if is_usable { Ok(start) } else { self.find_room(size) }
    }

    pub fn unmap(&mut self, address: u64, length: u64) -> Outcome {
        let pages =
            self.pages(address, length).ok().filter(|pages| !pages.is_empty()).ok_or(EINVAL)?;
        let is_split = |region: &Region| region.start < pages.start && region.contains(pages.end);
        if self.memory().region_at(address).is_some_and(is_split) {
            self.require_spare_mapping()?;
        }
        self.replace(pages.clone(), Effect::Unmap { start: address, size: pages.end - address })
            .map(|()| 0)
    }

    pub fn protect(&mut self, address: u64, length: u64, protection: u64) -> Outcome {
        let (pages, rights) = (self.pages(address, length)?, rights_of(protection));
        if pages.is_empty() {
            return Ok(0);
        }
        self.require_spare_mapping()?;
        self.require_mapped(&pages)?;
        let is_read_only = |view: View| {
            view.sharing == Sharing::File
                && !self.open_file(view.object.0).is_ok_and(|it| it.writes())
        };
        require(
            rights & WRITE == 0
                || !self.regions_in(&pages).filter_map(Region::view).any(is_read_only),
            EACCES,
        )?;
        self.apply(Effect::Protect { start: address, size: pages.end - address, rights })?;
        self.suit_links(pages).map(|()| 0)
    }

    pub fn remap(
        &mut self,
        (address, old_length): (u64, u64),
        new_length: u64,
        flags: i32,
        target: u64,
    ) -> Outcome {
        let (old, size) = (self.pages(address, old_length)?, self.pages(0, new_length)?.end);
        require(size > 0 && matches!(flags, 0 | MREMAP_MAYMOVE | 3), EINVAL)?;
        let region = self
            .memory()
            .region_at(address)
            .filter(|region| region.contains(address.max(old.end - 1)));
        let (region, old_size, is_fixed) =
            (region.cloned().ok_or(libc::EFAULT)?, old.end - address, flags & MREMAP_FIXED != 0);
        // No old pages at all asks for a second view of shared ones.
        require(
            old_size > 0 || region.view().is_some_and(|view| view.sharing != Sharing::Private),
            EINVAL,
        )?;
        require(
            region
                .view()
                .is_none_or(|view| view.offset(address).saturating_add(size) < LARGEST_OBJECT),
            ENOMEM,
        )?;
        if size <= old_size && !is_fixed {
            return if size < old_size {
                self.unmap(address + size, old_size - size).map(|_| address)
            } else {
                Ok(address)
            };
        }
        let has_room = address.saturating_add(size) <= address_limit(self.xlen());
        if !is_fixed && has_room && self.memory().is_free(old.end, size - old_size) {
            let added = Region { start: old.end, size: size - old_size, ..region };
            self.apply(Effect::Map((&added).into()))?;
            return self.suit_links(old.end..address + size).map(|()| address);
        }
        require(flags & MREMAP_MAYMOVE != 0, ENOMEM)?;
        let start =
            if is_fixed { self.place(target, size, MAP_FIXED)? } else { self.find_room(size)? };
        require(start >= old.end || start + size <= address, EINVAL)?;
        let moved = |view: View| {
            Backing::Object(View { origin: start.wrapping_sub(view.offset(address)), ..view })
        };
        let moved =
            Region { start, size, backing: region.view().map_or(region.backing, moved), ..region };
        self.add_mapping((&moved).into())?;
        self.apply(Effect::Move { start: address, size: old_size.min(size), to: start })?;
        self.apply(Effect::Unmap { start: address, size: old_size })?;
        self.suit_links(start..start + size).map(|()| start)
    }

    pub fn advise(&mut self, address: u64, length: u64, advice: i32) -> Outcome {
        let pages = self.pages(address, length)?;
        match advice {
            libc::MADV_DONTNEED => {
                // The first program's own pages were put there by strata, and nothing lies under them.
                let has_original = |region: &&Region| {
                    region.view().is_some()
                        || ["", "[heap]", "[stack]", GROWING].contains(&&*region.name)
                };
                let overlap = |region: &Region| {
                    pages.start.max(region.start)..pages.end.min(region.last().saturating_add(1))
                };
                let dropped: Vec<_> =
                    self.regions_in(&pages).filter(has_original).map(overlap).collect();
                for Range { start, end } in dropped {
                    self.apply(Effect::Discard { start, size: end - start })?;
                }
            }
            // A program that relies on these must know that it has not got them.
            libc::MADV_WIPEONFORK | libc::MADV_REMOVE | ..0 | 26.. => return fail(EINVAL),
            _ => {}
        }
        if pages.is_empty() { Ok(0) } else { self.require_mapped(&pages).map(|()| 0) }
    }

    /// `msync`. The stores are in their files already.
    pub fn synchronise(&mut self, address: u64, length: u64, flags: i32) -> Outcome {
        let pages = self.pages(address, length)?;
        require(flags & !7 == 0 && flags & 5 != 5, EINVAL)?;
        if pages.is_empty() {
            return Ok(0);
        }
        self.require_mapped(&pages)?;
        let views = self
            .regions_in(&pages)
            .filter_map(Region::view)
            .filter(|view| view.sharing == Sharing::File);
        for view in views.filter(|_| flags & libc::MS_SYNC != 0).collect::<Vec<_>>() {
            self.handle(view.object.0)?.sync_data()?;
        }
        self.refresh_shared(Occasion::Lock).map(|()| 0)
    }

    /// `mincore`. Nothing is paged out.
    pub fn residency(&mut self, address: u64, length: u64, vector: u64) -> Outcome {
        let pages = self.pages(address, length)?;
        let count = (pages.end - address) / PAGE_SIZE;
        if count > 0 {
            self.require_mapped(&pages)?;
        }
        self.require_usable(vector, count, strata_machine::Use::Write)?;
        self.write_bytes(vector, vec![1; count as usize]).map(|()| 0)
    }
}
