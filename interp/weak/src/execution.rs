//! A candidate execution, and the sets and relations by which a Cat model sees it.

use crate::event::{Barrier, Event, Location, Sources};
use crate::relation::{MOST_EVENTS, Relation, Set, members, set_of};
use crate::traces::Trace;
use crate::{Scenario, WeakError};
use std::cell::OnceCell;
use std::collections::BTreeSet;
use std::rc::Rc;

/// A fence that is not in the program, before the instruction at a pc.
pub(crate) type ExtraFence = (u64, Barrier);

/// The initial writes, then each hart's events in program order. Sources are positions in it.
#[derive(Clone)]
pub(crate) struct Events(pub Vec<Event>);

impl Events {
    pub fn new(
        scenario: &Scenario,
        traces: &[&Trace],
        extra: &[ExtraFence],
    ) -> Result<Self, WeakError> {
        let locations: BTreeSet<Location> = traces
            .iter()
            .flat_map(|trace| trace.events())
            .filter_map(|event| event.location)
            .collect();
        let initial = |location| Event {
            location: Some(location),
            written: Some(scenario.initial(location)),
            ..Event::new(None, 0, 0)
        };
        let mut events: Vec<_> = locations.into_iter().map(initial).collect();
        for trace in traces {
            let mut positions = Vec::new();
            for event in trace.events() {
                let fences = extra.iter().filter(|fence| fence.0 == event.pc);
                events.extend(fences.map(|&(pc, barrier)| Event {
                    barrier,
                    ..Event::new(event.hart, pc, event.instruction)
                }));
                if events.len() >= MOST_EVENTS {
                    return Err(WeakError::TooLarge {
                        what: "the number of events in one execution",
                        limit: MOST_EVENTS,
                    });
                }
                let Sources { address, data, control, reservation } = event.sources;
                let [address, data, control, reservation] = [address, data, control, reservation]
                    .map(|set| set_of(members(set).map(|own| positions[own])));
                positions.push(events.len());
                events.push(Event {
                    sources: Sources { address, data, control, reservation },
                    ..event.clone()
                });
            }
        }
        Ok(Self(events))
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

#[derive(Clone, Copy, Debug)]
pub(crate) enum Primitive {
    Set(fn(&Event) -> bool),
    Fence(Barrier),
    FinalWrites,
    ReadsFrom,
    Fixed(usize),
}

/// Whether the relation holds from the event at an index to the one at another.
type Test = fn(&Event, usize, &Event, usize) -> bool;

const FIXED: [(&[&str], Test); 10] = [
    (&["po"], |a, i, b, j| a.hart.is_some() && a.hart == b.hart && i < j),
    (&["loc"], |a, _, b, _| a.location.is_some() && a.location == b.location),
    (&["int"], |a, i, b, j| i == j || (a.hart.is_some() && a.hart == b.hart)),
    (&["ext"], |a, i, b, j| i != j && (a.hart.is_none() || a.hart != b.hart)),
    (&["id", "same-instance", "si", "sm"], |_, i, _, j| i == j),
    (&["addr"], |_, i, b, _| b.sources.address >> i & 1 == 1),
    (&["data"], |_, i, b, _| b.sources.data >> i & 1 == 1),
    (&["ctrl"], |_, i, b, _| b.sources.control >> i & 1 == 1),
    (&["rmw", "lxsx"], |_, i, b, _| b.sources.reservation >> i & 1 == 1),
    (&["iico_data", "iico_ctrl", "amo"], |_, _, _, _| false),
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
    fixed: [OnceCell<Rc<Relation>>; FIXED.len()],
}

impl<'a> Graph<'a> {
    pub fn new(events: &'a Events) -> Self {
        Self {
            events,
            reads_from: Rc::new(Relation::empty(events.0.len())),
            final_writes: 0,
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
        let events = &self.events.0;
        match primitive {
            Primitive::Set(wanted) => Subject::Set(self.events.select(wanted)),
            Primitive::Fence(barrier) => {
                Subject::Set(self.events.select(|event| event.barrier == barrier))
            }
            Primitive::FinalWrites => Subject::Set(self.final_writes),
            Primitive::ReadsFrom => Subject::Relation(self.reads_from.clone()),
            Primitive::Fixed(index) => {
                let row = |from: usize| {
                    set_of(
                        (0..events.len())
                            .filter(|&to| FIXED[index].1(&events[from], from, &events[to], to)),
                    )
                };
                Subject::Relation(
                    self.fixed[index]
                        .get_or_init(|| Rc::new(Relation::from_rows(events.len(), row)))
                        .clone(),
                )
            }
        }
    }
}
