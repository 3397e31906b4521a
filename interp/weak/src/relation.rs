//! Sets of events and relations on them, as bits.

use std::collections::VecDeque;

pub(crate) const MOST_EVENTS: usize = 128;

/// Bit N stands for event N.
pub(crate) type Set = u128;

pub(crate) fn members(mut set: Set) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let member = (set != 0).then(|| set.trailing_zeros() as usize)?;
        set &= set - 1;
        Some(member)
    })
}

pub(crate) fn set_of(events: impl IntoIterator<Item = usize>) -> Set {
    events.into_iter().fold(0, |set, event| set | 1 << event)
}

/// The successors of each event.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Relation(pub Vec<Set>);

impl Relation {
    pub fn from_rows(size: usize, row: impl FnMut(usize) -> Set) -> Self {
        Self((0..size).map(row).collect())
    }

    pub fn empty(size: usize) -> Self {
        Self(vec![0; size])
    }

    pub fn identity(size: usize, on: Set) -> Self {
        Self::from_rows(size, |event| on & 1 << event)
    }

    pub fn product(size: usize, from: Set, to: Set) -> Self {
        Self::from_rows(size, |event| if from >> event & 1 == 1 { to } else { 0 })
    }

    pub fn contains(&self, from: usize, to: usize) -> bool {
        self.0[from] >> to & 1 == 1
    }

    pub fn is_empty(&self) -> bool {
        self.range() == 0
    }

    pub fn domain(&self) -> Set {
        set_of((0..self.0.len()).filter(|&event| self.0[event] != 0))
    }

    pub fn range(&self) -> Set {
        self.0.iter().fold(0, |all, row| all | row)
    }

    pub fn pairs(&self) -> impl Iterator<Item = (usize, usize)> {
        self.0.iter().enumerate().flat_map(|(from, &row)| members(row).map(move |to| (from, to)))
    }

    pub fn combine(&self, other: &Self, rows: impl Fn(Set, Set) -> Set) -> Self {
        Self(self.0.iter().zip(&other.0).map(|(&a, &b)| rows(a, b)).collect())
    }

    pub fn then(&self, other: &Self) -> Self {
        Self(
            self.0
                .iter()
                .map(|&row| members(row).fold(0, |all, middle| all | other.0[middle]))
                .collect(),
        )
    }

    pub fn inverse(&self) -> Self {
        let mut inverse = Self::empty(self.0.len());
        self.pairs().for_each(|(from, to)| inverse.0[to] |= 1 << from);
        inverse
    }

    /// With each event at a new position, among `size`.
    pub fn renumbered(&self, size: usize, position: impl Fn(usize) -> usize) -> Self {
        let mut renumbered = Self::empty(size);
        self.pairs().for_each(|(from, to)| renumbered.0[position(from)] |= 1 << position(to));
        renumbered
    }

    pub fn closure(&self) -> Self {
        let mut rows = self.0.clone();
        for middle in 0..rows.len() {
            let onward = rows[middle];
            rows.iter_mut().filter(|row| **row >> middle & 1 == 1).for_each(|row| *row |= onward);
        }
        Self(rows)
    }

    pub fn is_irreflexive(&self) -> bool {
        (0..self.0.len()).all(|event| !self.contains(event, event))
    }

    /// Strips events with no successor left, until none remains or none can go.
    pub fn is_acyclic(&self) -> bool {
        let mut left = self.domain();
        loop {
            let kept = set_of(members(left).filter(|&event| self.0[event] & left != 0));
            if kept == left {
                return left == 0;
            }
            left = kept;
        }
    }

    /// The events of a shortest cycle, in order.
    pub fn shortest_cycle(&self) -> Option<Vec<usize>> {
        let through = |start: usize| {
            let (mut paths, mut seen) = (VecDeque::from([vec![start]]), 0);
            while let Some(path) = paths.pop_front() {
                let next = self.0[path[path.len() - 1]];
                if next >> start & 1 == 1 {
                    return Some(path);
                }
                paths.extend(members(next & !seen).map(|event| [&path[..], &[event]].concat()));
                seen |= next;
            }
            None
        };
        (0..self.0.len()).filter_map(through).min_by_key(Vec::len)
    }

    /// Every total order of `events` that extends this relation; `None` if there are over `most`.
    pub fn linearisations(&self, events: Set, most: usize) -> Option<Vec<Self>> {
        let mut orders = Vec::new();
        let mut open = vec![(events, Self::empty(self.0.len()))];
        while let Some((left, order)) = open.pop() {
            let blocked = members(left).fold(0, |blocked, event| blocked | self.0[event]);
            for first in members(left & !blocked) {
                let (mut longer, rest) = (order.clone(), left & !(1 << first));
                longer.0[first] = rest;
                open.push((rest, longer));
            }
            orders.extend((left == 0).then_some(order));
            if orders.len() > most {
                return None;
            }
        }
        Some(orders)
    }
}
