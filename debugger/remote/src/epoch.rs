//! The target's memory during one epoch, fetched on first touch.
//!
//! The model fetches a byte before it lets the target store to it. So whenever a byte is fetched,
//! it still has the value that it had when the epoch began, and one copy serves every tick.

use crate::trace::{AreaKind, Epoch, Trace};
use crate::{Connection, RemoteError};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use strata_gdb::TargetError;
use strata_machine::{Memory, PAGE_SIZE, Pager, Permissions, Region, TargetMemory};

/// What a follower shares with the memories that it has handed out.
pub(crate) struct Shared {
    pub trace: Trace,
    pub connection: Option<Connection>,
    /// Counts the epochs of all segments, so that a memory knows whether its own is over.
    pub generation: u64,
    /// Whether a process's pages are fetched whole. They are not when a person is only looking.
    pub is_running: bool,
    /// The failure behind a byte that could not be fetched.
    pub failure: Option<TargetError>,
}

#[derive(Clone)]
pub(crate) struct Handle(Arc<Mutex<Shared>>);

impl Handle {
    pub fn new(trace: Trace, connection: Option<Connection>) -> Self {
        Self(Arc::new(Mutex::new(Shared {
            trace,
            connection,
            generation: 0,
            is_running: false,
            failure: None,
        })))
    }

    /// Memory must not be touched while this is held, since fetching takes it too.
    pub fn lock(&self) -> MutexGuard<'_, Shared> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Ends the present epoch: what it has not fetched is unavailable from now on.
    pub fn begin_epoch(&self) -> u32 {
        let mut shared = self.lock();
        shared.generation += 1;
        shared.trace.epochs.push(Epoch::default());
        shared.trace.epochs.len() as u32 - 1
    }

    /// Memory as it is at the start of an epoch.
    pub fn memory(&self, epoch: u32) -> Memory {
        let shared = self.lock();
        let is_present = epoch as usize + 1 == shared.trace.epochs.len();
        let generation = is_present.then_some(shared.generation);
        let target = TargetMemory::new(Box::new(Fetcher { handle: self.clone(), generation }));
        for (address, bytes) in
            shared.trace.epochs.get(epoch as usize).into_iter().flat_map(|epoch| &epoch.fetched)
        {
            target.remember(*address, bytes);
        }
        let (mut memory, board) = (Memory::new(), &shared.trace.board);
        if !board.is_complete {
            for half in [0, 1 << 63] {
                memory.map(Region::target(half, 1 << 63, Permissions::RWX, "target"));
            }
        }
        for area in board
            .areas
            .iter()
            .filter(|area| area.size > 0 && area.start.checked_add(area.size - 1).is_some())
        {
            match area.kind {
                AreaKind::Ram => {
                    memory.map(Region::target(area.start, area.size, Permissions::RWX, "ram"))
                }
                AreaKind::Rom => {
                    memory.map(Region::target(area.start, area.size, Permissions::RX, "rom"))
                }
                AreaKind::Device => memory.map(Region::device(area.start, area.size, "device")),
                AreaKind::Program { .. } => {}
            }
        }
        memory.set_target(target);
        memory
    }
}

impl Shared {
    pub fn connection(&mut self) -> Result<&mut Connection, RemoteError> {
        self.connection.as_mut().ok_or(RemoteError::Gone)
    }

    /// The page around an address, or as much of it as is known to be memory.
    fn block(&self, address: u64) -> Option<(u64, usize)> {
        let (board, page) = (&self.trace.board, address & !(PAGE_SIZE - 1));
        if board.is_process && self.is_running {
            return Some((page, PAGE_SIZE as usize));
        }
        let area = board
            .area(address)
            .filter(|area| matches!(area.kind, AreaKind::Ram | AreaKind::Rom))?;
        let (start, last) = (
            page.max(area.start),
            (page + (PAGE_SIZE - 1)).min(area.start.saturating_add(area.size - 1)),
        );
        let has_device = board.areas.iter().any(|other| {
            other.kind == AreaKind::Device
                && other.start <= last
                && start < other.start.saturating_add(other.size)
        });
        (!has_device).then_some((start, (last - start + 1) as usize))
    }

    fn fetch(&mut self, address: u64, length: usize) -> Option<(u64, Vec<u8>)> {
        let (start, length) = self.block(address).unwrap_or((address, length));
        let epoch = self.trace.epochs.last_mut()?;
        match self.connection.as_mut()?.client.read_memory(start, length) {
            Ok(mut bytes) => {
                // Bytes that were fetched earlier may have been stored to since.
                for (&from, earlier) in epoch
                    .fetched
                    .range(start.saturating_sub(PAGE_SIZE)..=start + (length as u64 - 1))
                {
                    for (at, &byte) in (from..=u64::MAX).zip(earlier) {
                        bytes
                            .get_mut(at.wrapping_sub(start) as usize)
                            .into_iter()
                            .for_each(|place| *place = byte);
                    }
                }
                let kept = epoch.fetched.entry(start).or_default();
                if kept.len() < bytes.len() {
                    kept.clone_from(&bytes);
                }
                return Some((start, bytes));
            }
            Err(error) if error.is_refusal() => drop(epoch.refused.insert(address)),
            Err(error) => self.failure = Some(error),
        }
        None
    }
}

struct Fetcher {
    handle: Handle,
    generation: Option<u64>,
}

impl Pager for Fetcher {
    fn fetch(&mut self, address: u64, length: usize) -> Option<(u64, Vec<u8>)> {
        let mut shared = self.handle.lock();
        (self.generation == Some(shared.generation)).then(|| shared.fetch(address, length))?
    }
}
