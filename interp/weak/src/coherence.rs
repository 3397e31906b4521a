//! A quick test that spares a coherent model most of the candidates that it would reject.

use crate::Scenario;
use crate::event::{Event, Location};
use crate::relation::members;
use crate::traces::Trace;
use itertools::Itertools;
use rustc_hash::FxHashSet;

/// Whether each location's accesses can be put in one order, in which every load gets the latest
/// store and no other hart's store comes between a load-reserved and its store-conditional.
pub(crate) fn is_possible(scenario: &Scenario, traces: &[&Trace]) -> bool {
    let locations = traces.iter().flat_map(|trace| trace.events()).filter_map(|at| at.location);
    locations.unique().all(|location| {
        let mut merge =
            Merge { location, traces, next: vec![0; traces.len()], failed: FxHashSet::default() };
        (0..traces.len()).for_each(|hart| merge.skip_other_locations(hart));
        merge.completes(scenario.initial(location))
    })
}

struct Merge<'a> {
    location: Location,
    traces: &'a [&'a Trace],
    /// The index of each hart's next access to the location.
    next: Vec<usize>,
    failed: FxHashSet<(Vec<usize>, u64)>,
}

impl<'a> Merge<'a> {
    fn pending(&self, hart: usize) -> Option<&'a Event> {
        self.traces[hart].events().get(self.next[hart])
    }

    fn skip_other_locations(&mut self, hart: usize) {
        while self.pending(hart).is_some_and(|event| event.location != Some(self.location)) {
            self.next[hart] += 1;
        }
    }

    /// Whether the hart has made a load-reserved whose store-conditional comes next and succeeds.
    fn holds_reservation(&self, hart: usize) -> bool {
        let reserving = self.pending(hart).map_or(0, |event| event.sources.reservation);
        members(reserving)
            .any(|load| self.traces[hart].events()[load].location == Some(self.location))
    }

    fn completes(&mut self, value: u64) -> bool {
        let harts = 0..self.traces.len();
        if harts.clone().all(|hart| self.pending(hart).is_none()) {
            return true;
        }
        let mut has_choice = false;
        for hart in harts.clone() {
            let Some(event) = self.pending(hart) else { continue };
            let is_locked_out = event.written.is_some()
                && harts.clone().any(|other| other != hart && self.holds_reservation(other));
            if is_locked_out || event.read.is_some_and(|read| read != value) {
                continue;
            }
            if !has_choice && self.failed.contains(&(self.next.clone(), value)) {
                return false;
            }
            has_choice = true;
            let before = self.next[hart];
            self.next[hart] += 1;
            self.skip_other_locations(hart);
            if self.completes(event.written.unwrap_or(value)) {
                return true;
            }
            self.next[hart] = before;
        }
        if has_choice {
            self.failed.insert((self.next.clone(), value));
        }
        false
    }
}
