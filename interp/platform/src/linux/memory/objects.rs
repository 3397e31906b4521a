//! Mapped files. Each is one object, however many views of it the guests have.
//!
//! A replay must see what the first run saw, so the guest never reads the host's own pages. A page
//! is copied in when it is first touched. Most shared objects are then [linked](super::sharing) to
//! the host's memory. For the others, the bytes that the guest changes are written to the file
//! before its next system call, and a change from outside is looked for whenever it could have
//! learnt of one.

use crate::host::{link_to, sys};
use crate::linux::errno::{Outcome, quietly, stuck};
use crate::linux::files::Handles;
use crate::linux::kernel::Kernel;
use crate::linux::tables::{FileId, Object, OpenFile};
use std::collections::BTreeSet;
use std::fs::File;
use std::ops::Range;
use std::os::unix::fs::{FileExt, MetadataExt};
use std::path::Path;
use strata_machine::wire::{Bytes, Effect};
use strata_machine::{LARGEST_OBJECT, Memory, ObjectId, PAGE_SIZE};

/// A fault brings in the aligned stretch of this size around it.
const FAULT_BYTES: u64 = 16 * PAGE_SIZE;
const MOST_READ_AT_ONCE: u64 = 256 * PAGE_SIZE;

/// Why the guest might see what another process has stored.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(in crate::linux) enum Occasion {
    /// Time has passed.
    Turn,
    /// It has had news from outside.
    Input,
    /// It has taken a lock, or asked.
    Lock,
}

fn stamp_of(file: &File) -> Outcome<(u64, u64)> {
    let status = file.metadata()?;
    let size =
        if status.is_file() { status.len() } else { sys::lseek(file, 0, libc::SEEK_END as u64)? };
    Ok((
        size,
        (status.ctime() as u64)
            .wrapping_mul(1_000_000_000)
            .wrapping_add(status.ctime_nsec() as u64),
    ))
}

/// Joins the offsets of pages into stretches that can each be read at once.
fn stretches(pages: impl Iterator<Item = u64>) -> Vec<Range<u64>> {
    let mut stretches: Vec<Range<u64>> = Vec::new();
    for page in pages {
        match stretches.last_mut() {
            Some(last) if last.end == page && last.end - last.start < MOST_READ_AT_ONCE => {
                last.end += PAGE_SIZE
            }
            _ => stretches.push(page..page + PAGE_SIZE),
        }
    }
    stretches
}

/// Shorter than the range if the file ends in it.
fn read_range(file: &File, range: Range<u64>) -> Outcome<Vec<u8>> {
    let (mut bytes, mut done) = (vec![0; (range.end - range.start) as usize], 0);
    while let count @ 1.. = file.read_at(&mut bytes[done..], range.start + done as u64)? {
        done += count;
        if done == bytes.len() {
            break;
        }
    }
    bytes.truncate(done);
    Ok(bytes)
}

impl Handles<'_> {
    /// The effects that bring in those of these pages that are absent, as far as the file goes.
    fn absent_pages(
        &mut self,
        memory: &Memory,
        object: ObjectId,
        offsets: Range<u64>,
    ) -> Outcome<Vec<Effect>> {
        let pages = offsets
            .step_by(PAGE_SIZE as usize)
            .filter(|&page| memory.object_page(object, page).is_none());
        let mut effects = Vec::new();
        for stretch in stretches(pages) {
            let (offset, bytes) = (stretch.start, read_range(&*self.get(object.0)?, stretch)?);
            if bytes.is_empty() {
                break;
            }
            effects.push(Effect::Fill { object: object.0, offset, bytes: Bytes(bytes) });
        }
        Ok(effects)
    }

    /// None if the address is past the end of its file.
    pub fn pages_around(&mut self, memory: &Memory, address: u64) -> Outcome<Vec<Effect>> {
        let view =
            memory.region_at(address).and_then(|region| region.view()).ok_or(libc::EFAULT)?;
        let (offset, size) = (view.offset(address), stamp_of(&*self.get(view.object.0)?)?.0);
        let start = offset - offset % FAULT_BYTES;
        let is_in_file = offset - offset % PAGE_SIZE < size;
        if is_in_file {
            self.absent_pages(memory, view.object, start..start + FAULT_BYTES)
        } else {
            Ok(Vec::new())
        }
    }

    /// Writes the guest's stores to their files.
    pub fn write_back(&mut self, memory: &mut Memory) -> Outcome<()> {
        let stores = memory.take_stores();
        if self.branch.is_some_and(|(_, access)| access == strata_machine::HostAccess::Sealed) {
            return Ok(());
        }
        // From the end backwards, since data is usually published by a header that comes before it.
        for stores in stores.chunk_by(|a, b| a.object == b.object) {
            let file = self.get(stores[0].object.0)?;
            let size = stamp_of(&file)?.0;
            for store in stores.iter().rev().filter(|store| store.offset < size) {
                let bytes = &store.bytes[..store.bytes.len().min((size - store.offset) as usize)];
                file.write_all_at(bytes, store.offset).map_err(|cause| {
                    let path =
                        self.tables.files.get(store.object.0).map_or(Path::new(""), OpenFile::path);
                    stuck(format!(
                        "the program's stores to {} cannot be written: {cause}",
                        path.display()
                    ))
                })?;
            }
        }
        Ok(())
    }
}

impl Kernel<'_, '_> {
    #[inline]
    pub fn write_back(&mut self) -> Outcome<()> {
        if !self.memory().owes_stores() {
            return Ok(());
        }
        let mut handles = Handles {
            tables: self.tables,
            host: self.host,
            worlds: self.worlds,
            branch: self.branch,
        };
        handles.write_back(&mut self.guest.machine.memory)
    }

    /// Says whether the page is present now.
    pub fn page_in(&mut self, address: u64) -> Outcome<bool> {
        self.require_host()?;
        let mut handles = Handles {
            tables: self.tables,
            host: self.host,
            worlds: self.worlds,
            branch: self.branch,
        };
        let effects = handles.pages_around(&self.guest.machine.memory, address)?;
        let is_present = !effects.is_empty();
        effects.into_iter().try_for_each(|effect| self.apply(effect)).map(|()| is_present)
    }

    /// Brings pages in before they are touched, so that the debugger can show them.
    pub fn read_ahead(&mut self, object: FileId, offsets: Range<u64>) -> Outcome<()> {
        let mut handles = Handles {
            tables: self.tables,
            host: self.host,
            worlds: self.worlds,
            branch: self.branch,
        };
        let effects =
            handles.absent_pages(&self.guest.machine.memory, ObjectId(object), offsets)?;
        effects.into_iter().try_for_each(|effect| self.apply(effect))
    }

    /// A branch's copy of a file is another inode, so there a file is known by its name.
    pub fn object_of(&self, id: FileId) -> Option<FileId> {
        let file = self.tables.files.get(id)?;
        let has_name = self.branch.is_some() && !file.path.0.ends_with(b" (deleted)");
        self.tables.object_for(file.identity, has_name.then(|| file.path()))
    }

    /// The object for a file that is being mapped. It has an open file of its own, so that it neither
    /// appends nor keeps the guest's locks.
    pub fn object_to_map(&mut self, id: FileId, is_shared: bool, is_code: bool) -> Outcome<FileId> {
        let (file, handle) = (self.open_file(id)?.clone(), self.handle(id)?);
        let writes = is_shared && file.writes();
        let open = || {
            File::options()
                .read(true)
                .write(writes)
                .open(link_to(&handle))
                .or_else(|_| handle.try_clone())
        };
        let flags = if writes { libc::O_RDWR } else { libc::O_RDONLY } as u32;
        let object = match self.object_of(id) {
            Some(object) => object,
            None => self.add_file(open()?, OpenFile { flags, inherited: None, ..file }),
        };
        if writes && !self.open_file(object)?.writes() {
            self.world().files.insert(object, open()?.into());
            self.tables.files.get_mut(object).ok_or(libc::EBADF)?.flags = flags;
        }
        let (known, stamp) =
            (self.tables.objects.get(object).copied().unwrap_or_default(), stamp_of(&handle)?);
        let (is_shared, is_kept) =
            (known.is_shared || is_shared, known.is_kept || is_code && !is_shared);
        self.tables.objects.insert(object, Object { is_shared, is_kept, stamp });
        if known.stamp != stamp && self.branch.is_none() || known.is_shared {
            self.refresh(object, 0..u64::MAX)?;
        }
        Ok(object)
    }

    /// Shows a change that the guest has made to a file in the mappings of it.
    pub fn refresh_views_of(&mut self, id: FileId, offsets: Range<u64>) -> Outcome<()> {
        let Some(object) = self.object_of(id) else { return Ok(()) };
        // The change is no sign of a writer outside.
        let stamp = stamp_of(&*self.handle(object)?)?;
        self.tables.objects.get_mut(object).ok_or(libc::EBADF)?.stamp = stamp;
        self.refresh(object, offsets)
    }

    /// Copies in what has changed in the pages that are present.
    pub fn refresh(&mut self, object: FileId, offsets: Range<u64>) -> Outcome<()> {
        self.catch_up()?;
        self.write_back()?;
        let (file, id) = (self.handle(object)?, ObjectId(object));
        let end = stamp_of(&file)?.0.next_multiple_of(PAGE_SIZE);
        if end < LARGEST_OBJECT && self.memory().present_pages(id, end).next().is_some() {
            self.apply(Effect::Evict { object, first: end, last: LARGEST_OBJECT - 1 })?;
        }
        let present = self.memory().present_pages(id, offsets.start.min(LARGEST_OBJECT - 1));
        for stretch in stretches(present.take_while(|&page| page < offsets.end)) {
            let mut bytes = read_range(&file, stretch.clone())?;
            bytes.resize((stretch.end - stretch.start) as usize, 0);
            for (page, now) in
                stretch.step_by(PAGE_SIZE as usize).zip(bytes.chunks(PAGE_SIZE as usize))
            {
                let Some(before) =
                    self.memory().object_page(id, page).filter(|before| before[..] != *now)
                else {
                    continue;
                };
                let differs = |&at: &usize| before[at] != now[at];
                let first = (0..now.len()).find(differs).unwrap_or_default();
                let last = (0..now.len()).rfind(differs).unwrap_or_default();
                self.apply(Effect::Fill {
                    object,
                    offset: page + first as u64,
                    bytes: Bytes(now[first..=last].into()),
                })?;
            }
        }
        Ok(())
    }

    /// Looks for what other processes have stored to objects that are not linked. A branch keeps the
    /// files as it found them.
    pub fn refresh_shared(&mut self, occasion: Occasion) -> Outcome<()> {
        let copies = self.worlds.copies(self.tables).filter(|_| self.branch.is_none());
        for (object, known) in copies.map(|(id, it)| (id, it.stamp)).collect::<Vec<_>>() {
            let stamp = stamp_of(&*self.handle(object)?)?;
            let is_due = occasion == Occasion::Lock
                || occasion == Occasion::Input && self.open_file(object)?.writes();
            if is_due || stamp != known {
                let effects = self.effects.len();
                quietly(self.refresh(object, 0..u64::MAX))?;
                if stamp != known || self.effects.len() > effects {
                    quietly(self.suit_link(object, true))?;
                }
            }
        }
        Ok(())
    }

    /// Drops the objects that no address space shows.
    pub fn forget_unused_objects(&mut self) -> Outcome<()> {
        self.catch_up()?;
        self.write_back()?;
        let regions = self.guest.machine.spaces().flat_map(|(_, memory)| memory.regions());
        let used: BTreeSet<u64> =
            regions.filter_map(|region| Some(region.view()?.object.0.into())).collect();
        for object in self.tables.objects.keys_where(|object| !object.is_kept) {
            if !used.contains(&object) {
                self.tables.objects.remove(object);
                self.set_link(object as FileId, None)?;
                self.release_if_unused(object as FileId);
                self.apply(Effect::Evict {
                    object: object as u32,
                    first: 0,
                    last: LARGEST_OBJECT - 1,
                })?;
            }
        }
        Ok(())
    }
}
