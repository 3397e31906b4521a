//! Shared mappings that processes of the host can reach, which are linked to the host's memory.
//!
//! Every access to a linked object is slow, so two kinds stay copies: a file that only guests have,
//! and a large one that nobody writes. Each is linked as soon as that ceases to be so.

use super::Occasion;
use crate::host::{SharedMemory, sys};
use crate::linux::errno::{Outcome, quietly};
use crate::linux::kernel::Kernel;
use crate::linux::tables::FileId;
use std::os::unix::fs::MetadataExt;
use std::sync::Arc;
use strata_machine::wire::{Bytes, Effect};
use strata_machine::{HostAccess, PAGE_SIZE, Region, Sharing, StaleAccess, Update, Use, View};

/// A file of up to this size is not worth a copy.
const SMALL_FILE: u64 = 64 << 10;

impl Kernel<'_, '_> {
    pub fn shared_views(&self, object: FileId) -> impl Iterator<Item = (&Region, View)> {
        let regions = self.guest.machine.spaces().flat_map(|(_, memory)| memory.regions());
        let views = regions.filter_map(|region| Some((region, region.view()?)));
        views.filter(move |(_, view)| view.object.0 == object && view.sharing != Sharing::Private)
    }

    /// Links the object of a file if its views call for that, or if it `has_changed` from outside.
    pub fn suit_link(&mut self, object: FileId, has_changed: bool) -> Outcome<()> {
        let (file, known) = (self.open_file(object)?, self.worlds.links.get(&object).cloned());
        let end = self.shared_views(object).map(|(region, view)| view.offset(region.last()) + 1);
        let (Some(end), writes) = (end.max(), file.writes()) else { return Ok(()) };
        if self.guest.journal.access() != HostAccess::Full
            || self.worlds.own_files.contains(&file.identity)
            || known.as_ref().is_some_and(|it| it.length() >= end && it.is_writable() == writes)
        {
            return Ok(());
        }
        let is_written = self.shared_views(object).any(|(region, _)| region.permissions.write);
        if known.is_some() || has_changed || is_written || self.may_change(object)? {
            let shared =
                SharedMemory::of_file(self.handle(object)?, end.next_power_of_two(), writes);
            self.set_link(object, Some(shared?))?;
        }
        Ok(())
    }

    /// Whether a file may change without a new time of change, as it does through an older mapping.
    fn may_change(&mut self, object: FileId) -> Outcome<bool> {
        let (handle, identity) = (self.handle(object)?, self.open_file(object)?.identity);
        let status = handle.metadata()?;
        let is_ours =
            self.tables.files.iter().any(|(_, it)| it.identity == identity && it.writes());
        Ok(status.len() <= SMALL_FILE
            || !is_ours && sys::has_writer(&handle).unwrap_or(status.uid() != 0))
    }

    pub fn set_link(&mut self, object: FileId, shared: Option<SharedMemory>) -> Outcome<()> {
        self.catch_up()?;
        self.write_back()?;
        let has_changed = shared.is_some()
            || self.branch.is_none() && self.worlds.links.remove(&object).is_some();
        self.worlds.links.extend(shared.map(|shared| (object, Arc::new(shared))));
        if has_changed && self.memory().reaches_host() {
            self.guest.machine.memory.link(Some(self.worlds.linked()));
        }
        Ok(())
    }

    /// A file is about to be given to a process of the host.
    pub fn share_with_host(&mut self, id: FileId) -> Outcome<()> {
        let identity = self.open_file(id)?.identity;
        let was_own = self.branch.is_none() && self.worlds.own_files.remove(&identity);
        self.object_of(id).filter(|_| was_own).map_or(Ok(()), |object| self.suit_link(object, true))
    }

    /// Brings in what others have stored to the linked pages of a range.
    pub fn take_in(&mut self, address: u64, length: u64) -> Outcome<()> {
        let (memory, last) = (self.memory(), address.saturating_add(length.saturating_sub(1)));
        let linked = memory.regions_within(address, length).filter(|it| memory.is_linked(it.start));
        let numbers =
            |it: &Region| it.start.max(address) / PAGE_SIZE..=it.last().min(last) / PAGE_SIZE;
        for number in linked.map(numbers).collect::<Vec<_>>().into_iter().flatten() {
            let page = number * PAGE_SIZE;
            if self.memory().peek_value(page, 1).is_err() {
                continue;
            }
            self.catch_up()?;
            match (self.memory().outside_stores(page), self.view_at(page)) {
                (Some(stores), _) => stores.into_iter().try_for_each(|fill| self.apply(fill))?,
                (None, Some(view)) => {
                    let (object, offset) = (view.object.0, view.offset(page));
                    self.apply(Effect::Evict { object, first: offset, last: offset })?;
                }
                (None, None) => {}
            }
        }
        Ok(())
    }

    pub fn view_at(&self, address: u64) -> Option<View> {
        self.memory().region_at(address)?.view()
    }

    /// The same for an instruction. What it has noticed may be a sign that other files have changed.
    pub fn take_in_for(&mut self, access: StaleAccess) -> Outcome<()> {
        quietly(self.take_in(access.address, access.size.into()))?;
        quietly(self.refresh_shared(Occasion::Input))?;
        access.found.map_or(Ok(()), |found| self.see(access.address, access.size, found))
    }

    /// Changes what the guests see of a linked word, and leaves the host's alone.
    fn see(&mut self, address: u64, size: u32, value: u64) -> Outcome<()> {
        let view = self.view_at(address).ok_or(libc::EFAULT)?;
        let bytes = Bytes(value.to_le_bytes()[..size as usize].into());
        self.apply(Effect::Fill { object: view.object.0, offset: view.offset(address), bytes })
    }

    /// Changes a futex in one step, unless `change` gives nothing. Gives what it held.
    pub fn update_futex(
        &mut self,
        address: u64,
        change: impl Fn(u32) -> Option<u32>,
    ) -> Outcome<u32> {
        self.require_usable(address, 4, Use::Write)?;
        let [mut old] = self.read_fields(address, 4)?;
        while let Some(new) = change(old as u32).map(u64::from) {
            if !self.memory().is_linked(address) {
                return self.write_fields(address, 4, &[new]).map(|_| old as u32);
            }
            let update = Update::Replace { expected: old, new };
            match self.memory().update_host(address, 4, update).ok_or(libc::EFAULT)? {
                found if found == old => return self.see(address, 4, new).map(|()| old as u32),
                found => old = found,
            }
        }
        Ok(old as u32)
    }

    /// Wakes processes of the host that wait on a futex. Gives how many.
    pub fn wake_outside(&mut self, address: u64, count: u32, bits: u32) -> Outcome {
        let view = self.view_at(address).filter(|_| self.memory().is_linked(address));
        let Some(view) = view else { return Ok(0) };
        self.catch_up()?;
        let shared = self.worlds.links.get(&view.object.0);
        Ok(shared.map_or(0, |shared| shared.wake(view.offset(address), count, bits)))
    }
}
