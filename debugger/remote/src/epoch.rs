//! The target's memory during one epoch, fetched on first touch.
//!
//! The model fetches a byte before it lets the target store to it. So whenever a byte is fetched,
//! it still has the value that it had when the epoch began, and one copy serves every tick.

use crate::trace::{AreaKind, Epoch, Trace};
use crate::{Habits, RemoteError, Target};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use strata_gdb::TargetError;
use strata_machine::{Memory, PAGE_SIZE, Pager, Permissions, Region, TargetMemory};

/// The name of the regions about which neither the target nor the program's file says anything.
pub(crate) const UNKNOWN: &str = "target";

/// How much is read where the target's memory map says nothing. Its RAM is always read by the page.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fetching {
    /// The bytes that are asked for, and no others.
    Exact,
    /// Whole pages of a process or of the program's file, and other bytes as they are asked for.
    Running,
    /// The same pages, and nothing that could be a device.
    Drawing,
}

/// What a follower shares with the memories that it has handed out.
pub(crate) struct Shared {
    pub trace: Trace,
    pub target: Option<Box<dyn Target>>,
    /// How many epochs the earlier segments had.
    pub earlier_epochs: usize,
    pub fetching: Fetching,
    /// The failure behind a byte that could not be fetched.
    pub failure: Option<TargetError>,
}

#[derive(Clone)]
pub(crate) struct Handle(Arc<Mutex<Shared>>);

impl Handle {
    pub fn new(trace: Trace, target: Option<Box<dyn Target>>) -> Self {
        let fetching = Fetching::Exact;
        let shared = Shared { trace, target, earlier_epochs: 0, fetching, failure: None };
        Self(Arc::new(Mutex::new(shared)))
    }

    /// Memory must not be touched while this is held, since fetching takes it too.
    pub fn lock(&self) -> MutexGuard<'_, Shared> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// The default if the target is gone.
    pub fn habits(&self) -> Habits {
        self.lock().target.as_ref().map(|target| target.habits()).unwrap_or_default()
    }

    pub fn can_run_freely(&self) -> bool {
        self.lock().target.as_mut().is_some_and(|target| target.free_running().is_some())
    }

    /// Ends the present epoch: what it has not fetched is unavailable from now on.
    pub fn begin_epoch(&self) -> u32 {
        let epochs = &mut self.lock().trace.epochs;
        epochs.push(Epoch::default());
        epochs.len() as u32 - 1
    }

    /// Memory as it is at the start of an epoch.
    pub fn memory(&self, epoch: u32) -> Memory {
        let shared = self.lock();
        let (mut memory, board) = (Memory::new(), &shared.trace.board);
        if !board.is_complete {
            for half in [0, 1 << 63] {
                memory.map(Region::target(half, 1 << 63, Permissions::RWX, UNKNOWN));
            }
        }
        for area in &board.areas {
            let (start, size) = (area.start, area.size);
            match area.kind {
                AreaKind::Ram => memory.map(Region::target(start, size, Permissions::RWX, "ram")),
                AreaKind::Rom => memory.map(Region::target(start, size, Permissions::RX, "rom")),
                AreaKind::Device => memory.map(Region::device(start, size, "device")),
                AreaKind::Program { .. } => {
                    memory.map(Region::target(start, size, Permissions::RWX, "program"))
                }
            }
        }
        let fetcher =
            Fetcher { handle: self.clone(), epoch: shared.earlier_epochs + epoch as usize };
        memory.set_target(TargetMemory::new(Box::new(fetcher)));
        memory
    }
}

impl Shared {
    pub fn target(&mut self) -> Result<&mut (dyn Target + 'static), RemoteError> {
        self.target.as_deref_mut().ok_or(RemoteError::Gone)
    }

    /// The page around an address, or as much of it as is known to be memory.
    pub fn block(&self, address: u64) -> Option<(u64, usize)> {
        let (board, page) = (&self.trace.board, address & !(PAGE_SIZE - 1));
        let is_exact = self.fetching == Fetching::Exact;
        let (start, last) = match board.area(address) {
            _ if board.is_process && !is_exact => (page, u64::MAX),
            Some(area) if is_exact && matches!(area.kind, AreaKind::Program { .. }) => return None,
            area => area.map(|area| (area.start.max(page), area.last()))?,
        };
        let last = last.min(page + (PAGE_SIZE - 1));
        let mut devices = board.areas.iter().filter(|area| area.kind == AreaKind::Device);
        let has_device = devices.any(|device| device.start <= last && start <= device.last());
        (!has_device).then_some((start, (last - start + 1) as usize))
    }

    /// Asks the target, which must be in the last epoch.
    fn fetch(&mut self, address: u64, length: usize) -> Option<(u64, Vec<u8>)> {
        if self.fetching == Fetching::Drawing && self.trace.board.may_be_device(address) {
            return None;
        }
        let block = self.block(address);
        let (start, length) = block.unwrap_or((address, length));
        let (epoch, last) = (self.trace.epochs.last_mut()?, start + (length as u64 - 1));
        let target = self.target.as_mut()?;
        let was_refused = block.is_some() && epoch.refused.range(start..=last).next().is_some();
        match (!was_refused).then(|| target.read_memory(start, length)) {
            Some(Ok(mut bytes)) => {
                // Bytes that were fetched earlier may have been stored to since.
                for (&from, earlier) in epoch.fetched.range(start.saturating_sub(PAGE_SIZE)..=last)
                {
                    overlay(&mut bytes, start, earlier, from);
                }
                epoch.fetched.insert(start, bytes.clone());
                return Some((start, bytes));
            }
            Some(Err(error)) if !error.is_refusal() => self.failure = Some(error),
            _ => drop(epoch.refused.insert(address)),
        }
        None
    }
}

/// Copies into `bytes`, which lie at `address`, the part of `other` that lies there too.
pub(crate) fn overlay(bytes: &mut [u8], address: u64, other: &[u8], other_address: u64) {
    for (at, &byte) in (other_address..=u64::MAX).zip(other) {
        if let Some(place) = bytes.get_mut(at.wrapping_sub(address) as usize) {
            *place = byte;
        }
    }
}

struct Fetcher {
    handle: Handle,
    /// Counted over all segments.
    epoch: usize,
}

impl Pager for Fetcher {
    fn fetch(&mut self, address: u64, length: usize) -> Option<(u64, Vec<u8>)> {
        let mut shared = self.handle.lock();
        let index = self.epoch.checked_sub(shared.earlier_epochs)?;
        let is_present = index + 1 == shared.trace.epochs.len();
        let known = shared.trace.epochs.get(index)?.stretch_at(address);
        let known = known.map(|(start, bytes)| (start, bytes.to_vec()));
        known.or_else(|| is_present.then(|| shared.fetch(address, length))?)
    }

    fn lacks(&self, address: u64) -> bool {
        let shared = self.handle.lock();
        let index = self.epoch.checked_sub(shared.earlier_epochs);
        let epoch = index.and_then(|index| shared.trace.epochs.get(index));
        // A process has all of a page or none of it.
        let within = if shared.trace.board.is_process { PAGE_SIZE - 1 } else { 0 };
        epoch.is_some_and(|it| {
            it.refused.range(address & !within..=address | within).next().is_some()
        })
    }
}
