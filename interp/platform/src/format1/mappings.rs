//! The address space: `brk`, `mmap` and their relatives.
//!
//! A mapped file is copied in when it is mapped.

use super::descriptors::Source;
use super::errno::{EACCES, EEXIST, EFAULT, EINVAL, ENODEV, ENOMEM, EPERM, Outcome, require};
use super::kernel::Kernel;
use super::shared::SharedMapping;
use super::state::FileHandle;
use super::transfer::MAX_TRANSFER;
use crate::image::{PROGRAM, page_ceiling};
use serde::{Deserialize, Serialize};
use std::fmt::Write;
use std::ops::Range;
use std::sync::Arc;
use strata_machine::{MemoryError, PAGE_SIZE, Permissions, Region};

const MAP_SHARED: u64 = 1;
const MAP_TYPE: u64 = 0xf;
const MAP_FIXED: u64 = 0x10;
const MAP_ANONYMOUS: u64 = 0x20;
const MAP_FIXED_NOREPLACE: u64 = 0x10_0000;
const MREMAP_MAYMOVE: u64 = 1;
const MREMAP_FIXED: u64 = 2;
const MADV_DONTNEED: u64 = 4;
const LOWEST_MAPPING: u64 = 0x1_0000;
/// Room that Sv48 has, for what does not fit below the stack.
const VAST_MAPPINGS: Range<u64> = 1 << 44..1 << 47;
/// Linux's default `vm.max_map_count`.
const MAX_MAPPINGS: usize = 65_530;
const HEAP: &str = "[heap]";
const ANONYMOUS: &str = "";
/// The most of a file that one mapping copies in.
pub(super) const MAX_MAPPED_FILE: u64 = 4 * MAX_TRANSFER;

/// The end of user addresses, as under Sv32 and Sv39.
pub(super) fn address_limit(xlen: u32) -> u64 {
    if xlen == 32 { 1 << 31 } else { 1 << 38 }
}

/// Mappings grow down from here, well below the stack.
pub(super) fn mapping_top(xlen: u32) -> u64 {
    address_limit(xlen) - (128 << 20)
}

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct AddressSpace {
    heap: Range<u64>,
    pub shared: Arc<Vec<SharedMapping>>,
}

impl AddressSpace {
    /// Whether a mapping still needs the file.
    pub fn shares(&self, file: &FileHandle) -> bool {
        self.shared.iter().any(|mapping| mapping.file.path() == file.path())
    }
}

/// RISC-V has no pages that can be written but not read.
fn permissions(protection: u64) -> Permissions {
    Permissions {
        read: protection & 3 != 0,
        write: protection & 2 != 0,
        execute: protection & 4 != 0,
    }
}

impl Kernel<'_, '_> {
    /// The pages from `address`, which must start one.
    fn pages(&self, address: u64, length: u64) -> Outcome<Range<u64>> {
        require(address.is_multiple_of(PAGE_SIZE), EINVAL)?;
        let end =
            length.checked_next_multiple_of(PAGE_SIZE).and_then(|size| address.checked_add(size));
        Ok(address..end.filter(|&end| self.xlen() == 64 || end <= 1 << 32).ok_or(ENOMEM)?)
    }

    fn require_spare_mapping(&self) -> Outcome<()> {
        require(self.guest.machine.memory.region_count() < MAX_MAPPINGS, ENOMEM)
    }

    fn find_room(&self, size: u64) -> Outcome {
        let within = |range| self.guest.machine.memory.find_free(size, range);
        let vast = || within(VAST_MAPPINGS).filter(|_| self.xlen() == 64);
        Ok(within(LOWEST_MAPPING..mapping_top(self.xlen())).or_else(vast).ok_or(ENOMEM)?)
    }

    pub fn set_break(&mut self, wanted: u64) -> u64 {
        let heap = self.process.space.heap.clone();
        let (old, new) = (page_ceiling(heap.end), page_ceiling(wanted));
        let fits = wanted >= heap.start
            && wanted - heap.start < address_limit(self.xlen())
            && (self.xlen() == 64 || new < 1 << 32);
        if !fits || (new > old && !self.guest.machine.memory.is_free(old, new - old)) {
            return heap.end;
        }
        if new > old {
            self.guest.machine.memory.map(Region::ram(old, new - old, Permissions::RW, HEAP));
        } else if new < old {
            self.guest.machine.memory.unmap(new, old - new);
        }
        self.process.space.heap.end = wanted;
        wanted
    }

    pub fn map(
        &mut self,
        hint: u64,
        length: u64,
        protection: u64,
        flags: u64,
        (fd, offset): (i32, u64),
    ) -> Outcome {
        require(
            length > 0 && offset.is_multiple_of(PAGE_SIZE) && (1..=3).contains(&(flags & MAP_TYPE)),
            EINVAL,
        )?;
        let size = self.pages(0, length)?.end;
        let address = self.place(hint, size, flags)?;
        let is_shared = flags & MAP_SHARED != 0;
        let file = if flags & MAP_ANONYMOUS == 0 {
            self.mappable(fd, is_shared && permissions(protection).write)?
        } else {
            None
        };
        let mut contents = Vec::new();
        if file.is_some() {
            let open = self.process.files.get(fd)?.clone();
            require(
                size.min(self.status_of_descriptor(fd)?.size.saturating_sub(offset))
                    <= MAX_MAPPED_FILE,
                ENOMEM,
            )?;
            contents = self.fetch(&open, offset, size)?;
        }
        self.forget_shared(address..address + size)?;
        let name = file.as_ref().map_or(ANONYMOUS.into(), |file| file.path().to_string_lossy());
        self.guest.machine.memory.map(Region::ram(address, size, permissions(protection), &*name));
        self.guest.machine.memory.poke(address, &contents)?;
        if let Some(file) = file.filter(|_| is_shared) {
            let may_write = self.process.files.get(fd)?.writes();
            Arc::make_mut(&mut self.process.space.shared).push(SharedMapping {
                addresses: address..address + size,
                file,
                offset,
                may_write,
            });
        }
        Ok(address)
    }

    fn place(&self, hint: u64, size: u64, flags: u64) -> Outcome {
        self.require_spare_mapping()?;
        let is_free = |start| self.guest.machine.memory.is_free(start, size);
        if flags & (MAP_FIXED | MAP_FIXED_NOREPLACE) != 0 {
            self.pages(hint, size)?;
            require(hint >= PAGE_SIZE, EPERM)?;
            return require(flags & MAP_FIXED_NOREPLACE == 0 || is_free(hint), EEXIST)
                .map(|()| hint);
        }
        let start = page_ceiling(hint);
        let is_usable = start >= LOWEST_MAPPING
            && start.saturating_add(size) <= address_limit(self.xlen())
            && is_free(start);
        if is_usable { Ok(start) } else { self.find_room(size) }
    }

    /// The regular file behind a descriptor, or none for `/dev/zero`.
    fn mappable(&self, fd: i32, changes_file: bool) -> Outcome<Option<FileHandle>> {
        let open = self.process.files.get(fd)?;
        require(open.reads() && (open.writes() || !changes_file), EACCES)?;
        match &open.source {
            Source::Host(handle) if handle.is_seekable => Ok(Some(handle.clone())),
            Source::Host(handle) if handle.path() == std::path::Path::new("/dev/zero") => Ok(None),
            _ => Err(ENODEV.into()),
        }
    }

    pub fn unmap(&mut self, address: u64, length: u64) -> Outcome {
        let pages =
            self.pages(address, length).ok().filter(|pages| !pages.is_empty()).ok_or(EINVAL)?;
        let is_split = |region: &Region| region.start < pages.start && region.contains(pages.end);
        if self.guest.machine.memory.region_at(address).is_some_and(is_split) {
            self.require_spare_mapping()?;
        }
        self.forget_shared(pages.clone())?;
        self.guest.machine.memory.unmap(pages.start, pages.end - pages.start);
        Ok(0)
    }

    pub fn protect(&mut self, address: u64, length: u64, protection: u64) -> Outcome {
        let pages = self.pages(address, length)?;
        if pages.is_empty() {
            return Ok(0);
        }
        self.require_spare_mapping()?;
        match self.guest.machine.memory.protect(
            pages.start,
            pages.end - pages.start,
            permissions(protection),
        ) {
            Err(MemoryError::Unmapped { .. }) => Err(ENOMEM.into()),
            other => Ok(other.map(|()| 0)?),
        }
    }

    pub fn remap(
        &mut self,
        address: u64,
        old_length: u64,
        new_length: u64,
        flags: u64,
        target: u64,
    ) -> Outcome {
        let (old, size) = (self.pages(address, old_length)?, self.pages(0, new_length)?.end);
        require(!old.is_empty() && size > 0 && matches!(flags, 0 | MREMAP_MAYMOVE | 3), EINVAL)?;
        let region = self
            .guest
            .machine
            .memory
            .region_at(address)
            .filter(|region| region.contains(old.end - 1))
            .cloned()
            .ok_or(EFAULT)?;
        let (old_size, is_fixed) = (old.end - old.start, flags & MREMAP_FIXED != 0);
        if size <= old_size && !is_fixed {
            return if size < old_size {
                self.unmap(address + size, old_size - size).map(|_| address)
            } else {
                Ok(address)
            };
        }
        // Growing a mapped file would need more of it than was copied in.
        require(size <= old_size || !region.name.starts_with('/'), ENOMEM)?;
        if !is_fixed
            && address.saturating_add(size) <= address_limit(self.xlen())
            && self.guest.machine.memory.is_free(old.end, size - old_size)
        {
            self.guest.machine.memory.map(Region {
                start: old.end,
                size: size - old_size,
                ..region
            });
            return Ok(address);
        }
        require(flags & MREMAP_MAYMOVE != 0, ENOMEM)?;
        let start =
            if is_fixed { self.place(target, size, MAP_FIXED)? } else { self.find_room(size)? };
        require(start >= old.end || start + size <= old.start, EINVAL)?;
        self.forget_shared(old.clone())?;
        self.forget_shared(start..start + size)?;
        self.guest.machine.memory.map(Region { start, size, ..region });
        self.guest.machine.memory.relocate(address, old_size.min(size), start);
        self.guest.machine.memory.unmap(address, old_size);
        Ok(start)
    }

    pub fn advise(&mut self, address: u64, length: u64, advice: u64) -> Outcome {
        let pages = self.pages(address, length)?;
        let is_anonymous = |region: &&Region| {
            advice == MADV_DONTNEED && [ANONYMOUS, HEAP].contains(&&*region.name)
        };
        let overlap = |region: &Region| {
            pages.start.max(region.start)..pages.end.min(region.last().saturating_add(1))
        };
        let dropped: Vec<Range<u64>> = self
            .guest
            .machine
            .memory
            .regions()
            .filter(is_anonymous)
            .map(overlap)
            .filter(|range| !range.is_empty())
            .collect();
        dropped.into_iter().for_each(|range| {
            self.guest.machine.memory.discard(range.start, range.end - range.start)
        });
        Ok(0)
    }

    /// The text of `/proc/self/maps`.
    pub fn describe_mappings(&self) -> String {
        self.guest.machine.memory.regions().fold(String::new(), |mut text, region| {
            let Permissions { read, write, execute } = region.permissions;
            let rights: String = [(read, 'r'), (write, 'w'), (execute, 'x')]
                .map(|(has, letter)| if has { letter } else { '-' })
                .iter()
                .collect();
            let name = if &*region.name == PROGRAM {
                String::from_utf8_lossy(&self.process.identity.executable.0)
            } else {
                (*region.name).into()
            };
            _ = writeln!(
                text,
                "{:08x}-{:08x} {rights}p 00000000 00:00 0 {name}",
                region.start,
                region.last().wrapping_add(1)
            );
            text
        })
    }
}
