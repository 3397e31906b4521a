//! Fetching memory that no instruction or command has asked for yet.

use crate::{Fetching, Follower};
use strata_machine::PAGE_SIZE;

/// How many pages of each kind a recording fetches unasked after a system call.
const MOST_PAGES_KEPT: usize = 64;

impl Follower {
    /// From now on memory comes by the page. Compiled code needs whole ones, so those that were only
    /// looked at are completed.
    pub fn prepare_to_run(&self) {
        self.set_fetching(Fetching::Running);
        let shared = self.handle.lock();
        let fetched = shared.trace.epochs.last().into_iter().flat_map(|epoch| epoch.fetched.keys());
        let blocks: Vec<_> = fetched.filter_map(|&address| shared.block(address)).collect();
        drop(shared);
        for (start, length) in blocks {
            self.machine.memory().peek(start, &mut vec![0; length]).ok();
        }
    }

    /// Fetches the pages that the last epoch used, and the program's variables, so that a recording
    /// can show them at ticks when no instruction touches them.
    pub(crate) fn fetch_for_recording(&self) {
        let shared = self.handle.lock();
        let earlier = shared.trace.epochs.iter().rev().nth(1);
        let used = earlier.into_iter().flat_map(|epoch| epoch.fetched.keys().rev().copied());
        let variables = self
            .board
            .variables
            .iter()
            .flat_map(|range| range.clone().step_by(PAGE_SIZE as usize).chain([*range.end()]));
        let places = used.take(MOST_PAGES_KEPT).chain(variables.take(MOST_PAGES_KEPT));
        let blocks: Vec<_> = places.filter_map(|address| shared.block(address)).collect();
        drop(shared);
        for (start, _) in blocks {
            self.machine.memory().peek(start, &mut [0]).ok();
        }
    }
}
