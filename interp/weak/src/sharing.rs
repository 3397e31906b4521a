//! What has been learnt of how the harts use memory. Runs teach it and also depend on it, so a
//! search starts again until it has stopped growing.

use crate::Scenario;
use crate::event::Location;
use rustc_hash::FxHashMap;
use std::collections::BTreeSet;
use strata_machine::Use;

/// Each round of a loop compares a hart's outputs, so with more bytes than this it has none.
const MOST_OUTPUTS: usize = 256;

/// Which harts, as bits, have read and written one byte.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
struct Users {
    readers: u64,
    writers: u64,
    /// If one access to a byte is an event, all must be, or a load would miss its store.
    has_events: bool,
}

impl Users {
    fn is_shared(self) -> bool {
        self.has_events || self.writers != 0 && (self.readers | self.writers).count_ones() > 1
    }
}

#[derive(Clone, Default, PartialEq, Eq)]
pub(crate) struct Sharing {
    users: FxHashMap<u64, Users>,
    /// Every address at which a shared access starts or ends.
    boundaries: BTreeSet<u64>,
}

impl Sharing {
    /// Whether accesses there are events.
    pub fn is_shared(&self, scenario: &Scenario, location: Location) -> bool {
        let is_shared = |address| self.users.get(&address).is_some_and(|users| users.is_shared());
        scenario.is_litmus || location.bytes().any(is_shared)
    }

    pub fn may_write(&self, scenario: &Scenario, hart: usize, location: Location) -> bool {
        let writes =
            |address| self.users.get(&address).is_some_and(|it| it.writers >> hart & 1 == 1);
        scenario.is_litmus || location.bytes().any(writes)
    }

    /// Splits an access so that any two parts of any accesses match exactly or do not overlap.
    pub fn parts(&self, access: Location) -> Vec<Location> {
        let is_cut = |&address: &u64| !access.is_aligned() || self.boundaries.contains(&address);
        let cuts = access.bytes().skip(1).filter(is_cut);
        let mut address = access.address;
        let part = |end: u64| {
            let start = std::mem::replace(&mut address, end);
            Location { address: start, size: end.wrapping_sub(start) as u32 }
        };
        cuts.chain([access.end()]).map(part).collect()
    }

    /// The bytes off a hart's stack that it writes and no other touches.
    pub fn outputs(&self, scenario: &Scenario, hart: usize) -> BTreeSet<u64> {
        let (own, stack) = (1u64 << hart, &scenario.harts[hart].stack);
        let outputs: BTreeSet<u64> = (self.users.iter())
            .filter(|(address, users)| {
                users.writers == own && !users.is_shared() && !stack.contains(address)
            })
            .map(|(&address, _)| address)
            .collect();
        if outputs.len() <= MOST_OUTPUTS { outputs } else { BTreeSet::new() }
    }

    pub fn learn(
        &mut self,
        scenario: &Scenario,
        hart: usize,
        location: Location,
        access: Use,
        is_event: bool,
    ) {
        if is_event {
            self.boundaries.extend([location.address, location.end()]);
            self.boundaries.extend(location.bytes().filter(|_| !location.is_aligned()));
        }
        // A hart's own stack is news only once another hart has been there.
        let is_news = is_event
            || !scenario.harts[hart].stack.contains(&location.address)
            || location.bytes().any(|address| self.users.contains_key(&address));
        for address in location.bytes().filter(|_| is_news && !scenario.is_litmus) {
            let users = self.users.entry(address).or_default();
            let side = if access == Use::Write { &mut users.writers } else { &mut users.readers };
            *side |= 1 << hart;
            users.has_events |= is_event;
        }
    }
}
