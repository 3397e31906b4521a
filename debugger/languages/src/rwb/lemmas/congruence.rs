//! The times at which several cycles are each at one of some positions.

use crate::rwb::graph::NodeId;
use fixedbitset::FixedBitSet;
use num_integer::Integer;

/// A count of steps. The periods of a few threads multiply to more than 64 bits.
pub type Time = u128;

/// Beyond this, a further cycle only filters the solutions of the others.
const MOST_RESIDUES: usize = 1 << 18;
const LARGEST_MODULUS: Time = 1 << 100;
/// The most solutions that one question passes through the filters.
const MOST_TRIALS: usize = 1 << 20;

/// A lead-in, then a cycle for ever.
#[derive(Clone)]
pub(in crate::rwb) struct Orbit {
    pub nodes: Vec<NodeId>,
    pub lead_in: usize,
}

/// A set of times with a period, which is its length.
pub(in crate::rwb) type Phases = FixedBitSet;

impl Orbit {
    pub fn period(&self) -> usize {
        self.nodes.len() - self.lead_in
    }

    pub fn at(&self, time: Time) -> NodeId {
        match time.checked_sub(self.lead_in as Time) {
            Some(later) => self.nodes[self.lead_in + (later % self.period() as Time) as usize],
            None => self.nodes[time as usize],
        }
    }

    /// The times after the lead-in at which `holds` says yes of the position and its node.
    pub fn phases(&self, mut holds: impl FnMut(usize, NodeId) -> bool) -> Phases {
        let mut phases = Phases::with_capacity(self.period());
        for (time, &node) in self.nodes.iter().enumerate().skip(self.lead_in) {
            phases.set(time % self.period(), holds(time, node));
        }
        phases
    }
}

/// The times that are `residue` modulo `modulus`.
#[derive(Clone, Copy)]
pub(in crate::rwb) struct Progression {
    pub residue: Time,
    pub modulus: Time,
}

impl Progression {
    pub const ALWAYS: Self = Self { residue: 0, modulus: 1 };

    /// Whether a further period still gives a modulus that can be computed with.
    pub fn has_room(self) -> bool {
        self.modulus < LARGEST_MODULUS
    }

    /// Those that are also `phase` modulo `period`: the Chinese remainder theorem, for any moduli.
    pub fn and(self, phase: usize, period: usize) -> Option<Self> {
        let period = period as i64;
        let bezout = ((self.modulus % period as Time) as i64).extended_gcd(&period);
        let (gap, rounds) =
            (phase as i64 - (self.residue % period as Time) as i64, period / bezout.gcd);
        (gap % bezout.gcd == 0).then(|| Self {
            residue: self.residue
                + self.modulus * (gap / bezout.gcd * bezout.x).rem_euclid(rounds) as Time,
            modulus: self.modulus * rounds as Time,
        })
    }
}

/// The times that are in each of several sets.
pub(in crate::rwb) struct Times {
    modulus: Time,
    /// Ascending.
    residues: Vec<Time>,
    filters: Vec<Phases>,
}

impl Times {
    pub fn in_all(sets: impl IntoIterator<Item = Phases>) -> Self {
        let mut sets: Vec<Phases> = sets.into_iter().filter(|set| !set.is_full()).collect();
        while narrow(&mut sets) {}
        sets.sort_by_cached_key(|set| set.count_ones(..));
        let mut times = Self { modulus: 1, residues: vec![0], filters: Vec::new() };
        for set in sets {
            let modulus = times.modulus;
            if modulus >= LARGEST_MODULUS
                || times.residues.len() * set.count_ones(..) > MOST_RESIDUES
            {
                times.filters.push(set);
                continue;
            }
            let with_each = |&residue| set.ones().map(move |phase| (residue, phase));
            let pairs = times.residues.iter().flat_map(with_each);
            let joined = pairs.filter_map(|(residue, phase)| {
                Progression { residue, modulus }.and(phase, set.len())
            });
            times.residues = joined.map(|progression| progression.residue).collect();
            times.modulus = modulus.lcm(&(set.len() as Time));
        }
        times.residues.sort_unstable();
        times
    }

    fn passes(&self, time: Time) -> bool {
        self.filters.iter().all(|filter| filter[(time % filter.len() as Time) as usize])
    }

    pub fn contains(&self, time: Time) -> bool {
        self.residues.binary_search(&(time % self.modulus)).is_ok() && self.passes(time)
    }

    /// The least of the times in `from..before`. If that takes too long to find, it gives an
    /// earlier time, before which there is none.
    pub fn first(&self, from: Time, before: Time) -> Option<Time> {
        self.residues.first()?;
        let lcm = |all: Time, set: &Phases| {
            (all / all.gcd(&(set.len() as Time))).saturating_mul(set.len() as Time)
        };
        let before = before.min(from.saturating_add(self.filters.iter().fold(self.modulus, lcm)));
        let mut index = self.residues.partition_point(|&residue| residue < from % self.modulus);
        let mut round = from - from % self.modulus;
        for trial in 0.. {
            if index == self.residues.len() {
                (round, index) = (round.checked_add(self.modulus)?, 0);
            }
            let time = round.checked_add(self.residues[index]).filter(|&time| time < before)?;
            if trial == MOST_TRIALS || self.passes(time) {
                return Some(time);
            }
            index += 1;
        }
        None
    }
}

/// Drops the phases that another set rules out by a common factor, and says whether there were any.
fn narrow(sets: &mut [Phases]) -> bool {
    let mut has_narrowed = false;
    for (own, other) in itertools::iproduct!(0..sets.len(), 0..sets.len()) {
        let factor = sets[own].len().gcd(&sets[other].len());
        if own == other || factor == 1 {
            continue;
        }
        let mut allowed = Phases::with_capacity(factor);
        sets[other].ones().for_each(|phase| allowed.insert(phase % factor));
        for phase in (0..sets[own].len()).filter(|phase| !allowed[phase % factor]) {
            has_narrowed |= sets[own][phase];
            sets[own].remove(phase);
        }
    }
    has_narrowed
}

/// As [`Times::first`], for the times that are in any of these.
pub(in crate::rwb) fn first_of(any: &[Times], from: Time, before: Time) -> Option<Time> {
    any.iter().fold(None, |best, times| times.first(from, best.unwrap_or(before)).or(best))
}
