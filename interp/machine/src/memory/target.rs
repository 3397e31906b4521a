//! A remote target's memory as it was at one moment, fetched on first touch.

use super::pages::{Page, Pages};
use super::pieces;
use super::{MemoryError, PAGE_SIZE};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

pub trait Pager: Send {
    /// The address and contents of a stretch of the target's memory that starts at or before
    /// `address`. It may be longer than was asked for, unless that could touch a device.
    fn fetch(&mut self, address: u64, length: usize) -> Option<(u64, Vec<u8>)>;

    /// Whether a byte could not be fetched because the target has no memory there.
    fn lacks(&self, _address: u64) -> bool {
        false
    }
}

/// All snapshots share it, so a byte that one of them fetched is there for the others.
pub struct TargetMemory(Mutex<State>);

struct State {
    pager: Box<dyn Pager>,
    fetched: Pages,
}

impl TargetMemory {
    pub fn new(pager: Box<dyn Pager>) -> Arc<Self> {
        Arc::new(Self(Mutex::new(State { pager, fetched: Pages::default() })))
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Within one page. Fails with the first address that cannot be had.
    pub(super) fn read(&self, address: u64, bytes: &mut [u8]) -> Result<(), MemoryError> {
        let mut state = self.state();
        let length = bytes.len();
        for (index, byte) in bytes.iter_mut().enumerate() {
            let address = address + index as u64;
            if state.byte(address).is_none()
                && let Some((start, fetched)) = state.pager.fetch(address, length - index)
            {
                state.remember(start, &fetched);
            }
            *byte = state.byte(address).ok_or_else(|| match state.pager.lacks(address) {
                true => MemoryError::Unmapped { address },
                false => MemoryError::Unavailable { address },
            })?;
        }
        Ok(())
    }

    /// What has been fetched so far.
    pub(super) fn fetched(&self) -> Pages {
        self.state().fetched.clone()
    }

    /// The page, if all of it has been fetched.
    pub(super) fn whole_page(&self, number: u64) -> Option<Arc<Page>> {
        self.state().fetched.get(number).filter(|page| page.held.is_none()).cloned()
    }
}

impl State {
    fn byte(&self, address: u64) -> Option<u8> {
        let (page, offset) =
            (self.fetched.get(address / PAGE_SIZE)?, (address % PAGE_SIZE) as usize);
        page.holds(offset).then(|| page.frame.bytes()[offset])
    }

    fn remember(&mut self, address: u64, bytes: &[u8]) {
        for piece in pieces(address, bytes.len()) {
            self.fetched.own(piece.page, true).write(piece.offsets, &bytes[piece.part]);
        }
    }
}
