//! Noticing that GDB calls a function of the program's in the past, so that the future is kept.
//!
//! GDB makes a call by writing registers and the stack, running to a breakpoint at the return
//! address, and putting the registers back. In the past that starts a branch. So when it next moves
//! on, the session goes back to the history that the branch left, and keeps only the user's own changes.

use strata_history::{Bookmark, Change};
use strata_isa::Slot;

/// How far below the stack pointer GDB may build a call's frame.
const FRAME_ROOM: u64 = 1 << 20;

pub(super) struct Detour {
    /// Where the first change was made.
    origin: Bookmark,
    stack: u64,
    /// Without those that served a call.
    changes: Vec<Change>,
    /// The registers that have been written since the last run.
    written: Vec<Slot>,
    /// Where each call that is under way returns to.
    calls: Vec<u64>,
    has_called: bool,
    /// GDB copies a string to memory that it has had from a call of `malloc`.
    scratch: Option<u64>,
}

impl Detour {
    pub fn new(origin: Bookmark, stack: u64) -> Self {
        let (changes, written, calls, has_called, scratch) = Default::default();
        Self { origin, stack, changes, written, calls, has_called, scratch }
    }

    pub fn note(&mut self, change: Change) {
        match change {
            Change::Register(slot, _) => {
                self.written.push(slot);
                self.changes.retain(|old| !matches!(old, Change::Register(own, _) if *own == slot));
            }
            Change::Memory(address, value) if self.scratch == Some(address) => {
                self.scratch = Some(address.wrapping_add((value.width() / 8).into()));
                return;
            }
            Change::Memory(address, _)
                if self.stack.wrapping_sub(address).wrapping_sub(1) < FRAME_ROOM =>
            {
                return;
            }
            _ => {}
        }
        self.changes.push(change);
    }

    /// Notes that a run begins, with a breakpoint at its return address if `catches_return`. Says
    /// whether it is part of a call, which begins by writing all of `linkage`.
    pub fn is_calling(
        &mut self,
        linkage: &[Slot],
        return_address: u64,
        catches_return: bool,
    ) -> bool {
        let written = std::mem::take(&mut self.written);
        if catches_return && linkage.iter().all(|slot| written.contains(slot)) {
            self.calls.push(return_address);
            self.has_called = true;
        }
        !self.calls.is_empty()
    }

    pub fn stopped_at(&mut self, pc: u64, result: u64) {
        self.scratch = self.calls.pop_if(|site| *site == pc).map(|_| result);
    }

    /// Where to go back to, and what to change there. None if no function was called.
    pub fn way_back(self) -> Option<(Bookmark, Vec<Change>)> {
        self.has_called.then_some((self.origin, self.changes))
    }
}
