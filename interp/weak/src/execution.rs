//! A candidate execution, and the sets and relations by which a Cat model sees it.

use crate::event::{Barrier, Event, Location, Sources};
use crate::relation::{MOST_EVENTS, Relation, Set, members, set_of};
use crate::runner::Run;
use crate::{Scenario, WeakError};
use itertools::Itertools;
use std::cell::OnceCell;
use std::collections::BTreeSet;
use std::rc::Rc;

/// A fence that is not in the program, before the instruction at a pc.
pub(crate) type ExtraFence = (u64, Barrier);

/// The initial writes, then each hart's events in program order, then any extra fences. Sources
/// are positions in it.
#[derive(Clone)]
pub(crate) struct Events(pub Vec<Event>);

impl Events {
    pub fn new(scenario: &Scenario, runs: &[&Run]) -> Result<Self, WeakError> {
        let all = || runs.iter().flat_map(|run| run.events());
        let locations: BTreeSet<Location> = all().filter_map(|event| event.location).collect();
        let size = within_limit(locations.len() + all().count())?;
        let mut events = Vec::with_capacity(size);
        events.extend(locations.into_iter().map(|location| Event {
            location: Some(location),
            written: Some(scenario.initial(location)),
            ..Event::new(None, 0, 0)
        }));
        for run in runs {
            let first = events.len();
            events.extend(run.events().iter().map(|event| {
                let Sources { address, data, control, reservation } = event.sources;
                let [address, data, control, reservation] =
                    [address, data, control, reservation].map(|set| set << first);
                Event { sources: Sources { address, data, control, reservation }, ..event.clone() }
            }));
        }
        Ok(Self(events))
    }

    /// The other events keep their positions.
    pub fn with_fences(mut self, extra: &[ExtraFence]) -> Result<Self, WeakError> {
        for &(pc, barrier) in extra {
            let there = self.0.iter().filter(|event| event.pc == pc && event.hart.is_some());
            let visits = there.map(|event| (event.hart, event.instruction)).dedup().collect_vec();
            self.0.extend(visits.into_iter().map(|(hart, instruction)| Event {
                barrier,
                is_extra: true,
                ..Event::new(hart, pc, instruction)
            }));
        }
        within_limit(self.0.len()).map(|_| self)
    }

    /// In the order of their initial writes.
    pub fn locations(&self) -> impl Iterator<Item = Location> {
        self.0.iter().map_while(|event| event.location.filter(|_| event.hart.is_none()))
    }

    /// With each access in one piece again, and the new position of each event.
    pub fn joined(&self) -> (Self, Vec<usize>) {
        let (mut joined, mut positions) = (Vec::<Event>::new(), Vec::new());
        for event in &self.0 {
            match (joined.last_mut(), event.whole.zip(event.location)) {
                (Some(last), Some((whole, part))) if last.is_same_operation(event) => {
                    let add =
                        |all: Option<u64>, own: Option<u64>| Some(all? | whole.place(part, own?));
                    last.read = add(last.read, event.read);
                    last.written = add(last.written, event.written);
                    last.location = Some(whole);
                }
                _ => {
                    let Sources { address, data, control, reservation } = event.sources;
                    let [address, data, control, reservation] =
                        [address, data, control, reservation]
                            .map(|set| set_of(members(set).map(|old| positions[old])));
                    let sources = Sources { address, data, control, reservation };
                    joined.push(Event { sources, ..event.clone() });
                }
            }
            positions.push(joined.len() - 1);
        }
        (Self(joined), positions)
    }

    pub fn select(&self, wanted: impl Fn(&Event) -> bool) -> Set {
        set_of((0..self.0.len()).filter(|&index| wanted(&self.0[index])))
    }

    /// The stores that a load can have read: its own hart's latest, or the initial one, and any of another hart's.
    pub fn sources_of(&self, load: usize) -> Vec<usize> {
        let Event { hart, location, read, .. } = self.0[load];
        let stores = self.select(|store| store.location == location && store.written.is_some());
        let is_foreign =
            |store: &usize| self.0[*store].hart.is_some() && self.0[*store].hart != hart;
        let own = members(stores).filter(|store| *store < load && !is_foreign(store)).last();
        members(stores)
            .filter(is_foreign)
            .chain(own)
            .filter(|&store| self.0[store].written == read)
            .collect()
    }

    /// The stores that can be the last to a location: each hart's last, or else the initial one.
    pub fn last_stores(&self, address: u64) -> Vec<usize> {
        let stores: Vec<_> = members(self.select(|event| {
            event.written.is_some() && event.location.is_some_and(|at| at.address == address)
        }))
        .collect();
        let lasts: Vec<_> = stores
            .chunk_by(|&a, &b| self.0[a].hart == self.0[b].hart)
            .map(|own| own[own.len() - 1])
            .collect();
        lasts[usize::from(lasts.len() > 1)..].into()
    }
}

fn within_limit(events: usize) -> Result<usize, WeakError> {
    let what = "the number of events in one execution";
    (events <= MOST_EVENTS)
        .then_some(events)
        .ok_or(WeakError::TooLarge { what, limit: MOST_EVENTS })
}

#[derive(Clone, Copy, Debug)]
pub(crate) enum Primitive {
    Set(fn(&Event) -> bool),
    Fence(Barrier),
    FinalWrites,
    ReadsFrom,
    Fixed(usize),
}

/// Relates each event to itself if `is_reflexive`, and to each other one that passes the test.
fn relate(events: &[Event], is_reflexive: bool, test: impl Fn(&Event, &Event) -> bool) -> Relation {
    Relation::from_rows(events.len(), |from| {
        let mut row = Set::from(is_reflexive) << from;
        for (to, other) in events.iter().enumerate() {
            if to != from && test(&events[from], other) {
                row |= 1 << to;
            }
        }
        row
    })
}

fn dependency(events: &[Event], sources: fn(&Sources) -> Set) -> Relation {
    Relation::from_rows(events.len(), |event| sources(&events[event].sources)).inverse()
}

fn same_location(events: &[Event]) -> Relation {
    let mut relation = Relation::empty(events.len());
    for initial in events.iter().take_while(|event| event.hart.is_none()) {
        let class = set_of(events.iter().positions(|event| event.location == initial.location));
        members(class).for_each(|event| relation.0[event] = class);
    }
    relation
}

type Maker = fn(&[Event]) -> Relation;

/// The position of `si` in [`FIXED`].
const SAME_OPERATION: usize = 0;

/// The relations that the events alone decide, with their names.
const FIXED: [(&[&str], Maker); 11] = [
    (&["same-instance", "si", "sm"], |all| relate(all, true, Event::is_same_operation)),
    (&["po"], |all| relate(all, false, Event::precedes)),
    (&["loc"], same_location),
    (&["int"], |all| relate(all, true, |a, b| a.hart.is_some() && a.hart == b.hart)),
    (&["ext"], |all| relate(all, false, |a, b| a.hart.is_none() || a.hart != b.hart)),
    (&["id"], |all| Relation::identity(all.len(), Set::MAX)),
    (&["addr"], |all| dependency(all, |sources| sources.address)),
    (&["data"], |all| dependency(all, |sources| sources.data)),
    (&["ctrl"], |all| dependency(all, |sources| sources.control)),
    (&["rmw", "lxsx"], |all| dependency(all, |sources| sources.reservation)),
    (&["iico_data", "iico_ctrl", "amo"], |all| Relation::empty(all.len())),
];

impl Primitive {
    pub fn named(name: &str) -> Option<Self> {
        Some(Self::Set(match name {
            "_" => |_| true,
            "R" => |event| event.read.is_some(),
            "W" => |event| event.written.is_some(),
            "M" | "Exp" => |event| event.location.is_some(),
            "F" => |event| event.location.is_none(),
            "IW" => |event| event.hart.is_none(),
            "X" | "AMO" => Event::is_amo,
            "EX" => |event| event.is_exclusive,
            "Acq" => |event| event.acquire && !event.release,
            "Rel" => |event| event.release && !event.acquire,
            "AcqRel" => |event| event.acquire && event.release,
            "Sc" | "B" | "ADDR" | "NExp" | "Fence.i" => |_| false,
            "FW" => return Some(Self::FinalWrites),
            "rf" => return Some(Self::ReadsFrom),
            _ if let Some(sets) = name.strip_prefix("Fence.") => {
                return Barrier::all()
                    .find(|known| known.1.replace(',', ".") == sets)
                    .map(|known| Self::Fence(known.0));
            }
            _ => return FIXED.iter().position(|fixed| fixed.0.contains(&name)).map(Self::Fixed),
        }))
    }
}

pub(crate) enum Subject {
    Set(Set),
    Relation(Rc<Relation>),
}

/// Events, with a store for each load and a last store for the locations that are looked at.
pub(crate) struct Graph<'a> {
    pub events: &'a Events,
    pub reads_from: Rc<Relation>,
    pub final_writes: Set,
    /// The order of the stores to each location, if the search has chosen it for the model.
    pub coherence: Option<Rc<Relation>>,
    fixed: [OnceCell<Rc<Relation>>; FIXED.len()],
}

impl<'a> Graph<'a> {
    pub fn new(events: &'a Events) -> Self {
        Self {
            events,
            reads_from: Rc::new(Relation::empty(events.0.len())),
            final_writes: 0,
            coherence: None,
            fixed: Default::default(),
        }
    }

    pub fn size(&self) -> usize {
        self.events.0.len()
    }

    pub fn all(&self) -> Set {
        strata_term::mask(self.size() as u32)
    }

    /// Splits accesses by where they go.
    pub fn by_location(&self, events: Set) -> impl Iterator<Item = Set> {
        let initial = self.events.0.iter().take_while(|event| event.hart.is_none());
        initial
            .map(move |write| events & self.events.select(|event| event.location == write.location))
            .filter(|&class| class != 0)
    }

    pub fn primitive(&self, primitive: Primitive) -> Subject {
        match primitive {
            Primitive::Set(wanted) => Subject::Set(self.events.select(wanted)),
            Primitive::Fence(barrier) => {
                Subject::Set(self.events.select(|event| event.barrier == barrier))
            }
            Primitive::FinalWrites => Subject::Set(self.final_writes),
            Primitive::ReadsFrom => Subject::Relation(self.reads_from.clone()),
            Primitive::Fixed(index) => Subject::Relation(self.fixed(index)),
        }
    }

    fn fixed(&self, index: usize) -> Rc<Relation> {
        self.fixed[index].get_or_init(|| Rc::new(FIXED[index].1(&self.events.0))).clone()
    }

    /// The relation, with each edge also going to every other part of the access that it reaches.
    pub fn to_whole_accesses(&self, relation: Rc<Relation>) -> Rc<Relation> {
        let has_parts =
            self.events.0.iter().any(|it| it.whole.is_some() && it.whole != it.location);
        if has_parts { Rc::new(relation.then(&self.fixed(SAME_OPERATION))) } else { relation }
    }
}
