//! An execution that is still growing, and the ways in which it can take its next step.

use super::positions::{Answer, Next, Position, Positions};
use crate::event::{Event, Location};
use crate::execution::{Events, Graph};
use crate::relation::{Relation, Set, members};
use crate::runner::{Ending, Run, Runner};
use std::collections::BTreeMap;
use std::rc::Rc;

/// An event, by its hart and its position in that hart's run.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Id {
    pub hart: usize,
    index: usize,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Store {
    Initial,
    Of(Id),
}

/// What has been settled about one event. Time is the number of stores placed so far.
#[derive(Clone, Copy, Default)]
struct Status {
    /// The store that it reads.
    source: Option<Store>,
    /// When it last passed over every store that there was.
    refused_at: Option<u32>,
    /// When it got its place in the coherence order.
    placed_at: Option<u32>,
}

#[derive(Clone)]
struct Thread {
    /// Each with the number of its instruction.
    answers: Vec<(usize, Answer)>,
    position: Rc<Position>,
    status: Vec<Status>,
}

impl Thread {
    fn events(&self) -> &[Event] {
        self.position.run.events()
    }

    fn unknown(&self) -> Set {
        self.position.run.state.unknown
    }

    fn move_to(&mut self, position: Rc<Position>) {
        self.position = position;
        self.status.resize(self.events().len(), Status::default());
    }

    fn unplaced_stores(&self) -> impl Iterator<Item = usize> {
        (0..self.status.len()).filter(|&index| {
            self.events()[index].written.is_some() && self.status[index].placed_at.is_none()
        })
    }

    /// The first unplaced store whose value is known.
    fn ready_store(&self) -> Option<usize> {
        self.unplaced_stores()
            .find(|&index| (self.events()[index].sources.data | 1 << index) & self.unknown() == 0)
    }

    fn has_choice(&self) -> bool {
        matches!(self.position.next, Next::SharedLoad | Next::StoreConditional)
    }

    /// Whether the hart has made no other load since its last store.
    fn is_first_load_since_store(&self, load: usize) -> bool {
        let instruction = self.events()[load].instruction;
        let mut earlier = self.events()[..load].iter().filter(|it| it.instruction < instruction);
        earlier.rfind(|event| event.location.is_some()).is_none_or(|it| it.written.is_some())
    }

    fn may_still_store_to(&self, location: Option<Location>) -> bool {
        !matches!(self.position.next, Next::Ends(_))
            || self.unplaced_stores().any(|index| self.events()[index].location == location)
    }
}

#[derive(Clone)]
pub(super) struct Partial {
    threads: Vec<Rc<Thread>>,
    /// Each location's stores in coherence order, without the initial one.
    orders: BTreeMap<Location, Rc<Vec<Id>>>,
    time: u32,
    /// Whether a step since the model was last asked may have closed a cycle.
    pub is_in_doubt: bool,
    /// The harts that have stopped short of their ends in the last step, and why.
    pub stopped: Vec<(usize, Ending)>,
    /// Whether all that can still happen also happens where a stopped hart waits instead.
    pub is_redundant: bool,
}

impl Partial {
    pub fn new(starts: Vec<Rc<Position>>) -> Self {
        let thread = |position: Rc<Position>| {
            let status = vec![Status::default(); position.run.events().len()];
            Rc::new(Thread { answers: Vec::new(), position, status })
        };
        let threads = starts.into_iter().map(thread).collect();
        let mut start = Self {
            threads,
            orders: BTreeMap::new(),
            time: 0,
            is_in_doubt: false,
            stopped: Vec::new(),
            is_redundant: false,
        };
        (0..start.threads.len()).for_each(|hart| start.note_ending(hart));
        start
    }

    pub fn runs(&self) -> Vec<&Run> {
        self.threads.iter().map(|thread| &thread.position.run).collect()
    }

    /// To be asked when it has no successor.
    pub fn is_complete(&self) -> bool {
        let is_done = |it: &Rc<Thread>| it.position.next == Next::Ends(Ending::Done);
        self.threads.iter().all(|thread| is_done(thread) && thread.unknown() == 0)
    }

    /// They differ in one choice, so no execution grows from two of them. Those that are nearest to
    /// a plain interleaving come first.
    pub fn successors(&self, positions: &mut Positions) -> Vec<Self> {
        // A hart runs ahead of a load only when nothing else can happen.
        for runs_ahead in [false, true] {
            let threads = || {
                let all = self.threads.iter().enumerate();
                all.filter(move |(_, thread)| runs_ahead || thread.unknown() == 0)
            };
            if let Some(store) =
                threads().find_map(|(hart, it)| Some(Id { hart, index: it.ready_store()? }))
            {
                return self.place(store);
            }
            if let Some((load, stores)) = self.load_with_new_stores() {
                return self.read(load, &stores, positions);
            }
            if let Some((hart, _)) = threads().find(|(_, thread)| thread.has_choice()) {
                return self.choose(hart, positions);
            }
        }
        Vec::new()
    }

    fn event(&self, id: Id) -> &Event {
        &self.threads[id.hart].events()[id.index]
    }

    fn status(&self, id: Id) -> Status {
        self.threads[id.hart].status[id.index]
    }

    fn status_mut(&mut self, id: Id) -> &mut Status {
        &mut Rc::make_mut(&mut self.threads[id.hart]).status[id.index]
    }

    fn order_at(&self, id: Id) -> &[Id] {
        self.event(id).location.and_then(|at| self.orders.get(&at)).map_or(&[], |order| order)
    }

    /// The number of stores in `order` up to and with this one.
    fn rank(order: &[Id], store: Store) -> usize {
        order.iter().position(|&id| Store::Of(id) == store).map_or(0, |index| index + 1)
    }

    /// The rank of the latest store that the hart has made or read at the event's location, up to it.
    fn floor(&self, id: Id) -> usize {
        let (order, location) = (self.order_at(id), self.event(id).location);
        let earlier = (0..=id.index).map(|index| Id { index, ..id });
        let seen = earlier
            .filter(|&it| self.event(it).location == location)
            .flat_map(|it| [Store::Of(it)].into_iter().chain(self.status(it).source));
        seen.map(|store| Self::rank(order, store)).max().unwrap_or(0)
    }

    /// Whether nothing is settled that could follow the event, or be another part of it.
    fn is_last_of_its_hart(&self, id: Id) -> bool {
        let (event, later) = (self.event(id), &self.threads[id.hart].status[id.index + 1..]);
        event.whole == event.location
            && later.iter().all(|it| it.source.is_none() && it.placed_at.is_none())
    }

    fn place(&self, store: Id) -> Vec<Self> {
        let (event, order) = (self.event(store), self.order_at(store));
        // An AMO comes straight after the store that it reads.
        let last = self.status(store).source.map_or(order.len(), |it| Self::rank(order, it));
        let placed = |rank: usize| {
            let mut next = self.clone();
            next.time += 1;
            next.status_mut(store).placed_at = Some(next.time);
            Rc::make_mut(next.orders.entry(event.location?).or_default()).insert(rank, store);
            next.is_in_doubt =
                rank < order.len() || event.is_exclusive || !self.is_last_of_its_hart(store);
            Some(next)
        };
        (self.floor(store)..=last).rev().filter_map(placed).collect()
    }

    /// A load without a store, and those that it could read and has not passed over, latest first.
    fn load_with_new_stores(&self) -> Option<(Id, Vec<Store>)> {
        let loads = self.threads.iter().enumerate().flat_map(|(hart, thread)| {
            members(thread.unknown()).map(move |index| Id { hart, index })
        });
        loads.filter(|&load| self.status(load).source.is_none()).find_map(|load| {
            let (thread, location) = (&self.threads[load.hart], self.event(load).location);
            let mut earlier = thread.events()[..load.index].iter();
            let own = earlier.rposition(|it| it.location == location && it.written.is_some());
            if own.is_some_and(|store| thread.status[store].placed_at.is_none()) {
                return None;
            }
            let refused_at = self.status(load).refused_at;
            let is_new = |store: &Store| match *store {
                Store::Initial => refused_at.is_none(),
                Store::Of(id) if id.hart == load.hart && id.index >= load.index => false,
                Store::Of(id) => self.status(id).placed_at > refused_at,
            };
            let order = self.order_at(load).iter().map(|&id| Store::Of(id));
            let readable = [Store::Initial].into_iter().chain(order).skip(self.floor(load));
            let mut stores: Vec<Store> = readable.filter(is_new).collect();
            stores.reverse();
            (!stores.is_empty()).then_some((load, stores))
        })
    }

    /// The load reads one of the stores, or waits for one that has not been made yet.
    fn read(&self, load: Id, stores: &[Store], positions: &mut Positions) -> Vec<Self> {
        let order = self.order_at(load);
        let reading = |&store: &Store| {
            let mut next = self.clone();
            next.status_mut(load).source = Some(store);
            next.is_in_doubt =
                Self::rank(order, store) < order.len() || !self.is_last_of_its_hart(load);
            next.give_value(load, positions);
            next
        };
        let mut successors: Vec<Self> = stores.iter().map(reading).collect();
        if self.may_wait(load, &positions.runner) {
            let mut next = Self { is_in_doubt: false, ..self.clone() };
            next.status_mut(load).refused_at = Some(self.time);
            successors.push(next);
        }
        successors
    }

    /// A load waits for a hart that is known to store there. The first after a store waits for any
    /// hart, so that the others get to show what they do, whatever becomes of this one.
    fn may_wait(&self, load: Id, runner: &Runner) -> bool {
        let location = self.event(load).location;
        let waits_for_any = self.threads[load.hart].is_first_load_since_store(load.index);
        let is_writer =
            |hart| location.is_some_and(|at| runner.sharing().may_write(runner.scenario, hart, at));
        self.threads.iter().enumerate().any(|(hart, thread)| {
            hart != load.hart
                && thread.may_still_store_to(location)
                && (waits_for_any || is_writer(hart))
        })
    }

    /// Runs the hart again with the load's value, if each part of the load has its store.
    fn give_value(&mut self, load: Id, positions: &mut Positions) {
        let instruction = self.event(load).instruction;
        let parts = members(self.threads[load.hart].unknown()).map(|index| Id { index, ..load });
        let mut parts = parts.filter(|&part| self.event(part).instruction == instruction);
        let value = parts.try_fold(0, |all, part| {
            let (whole, location) = self.event(part).whole.zip(self.event(part).location)?;
            let own = match self.status(part).source? {
                Store::Initial => positions.runner.scenario.initial(location),
                Store::Of(store) => self.event(store).written?,
            };
            Some(all | whole.place(location, own))
        });
        let Some(value) = value else { return };
        let thread = Rc::make_mut(&mut self.threads[load.hart]);
        for answer in thread.answers.iter_mut().filter(|answer| answer.0 == instruction) {
            answer.1 = Answer::Value(value);
        }
        match positions.after_all(load.hart, thread.answers.iter().map(|answer| answer.1)) {
            Ok(position) if position.run.events().len() >= thread.events().len() => {
                thread.move_to(position);
                self.note_ending(load.hart);
            }
            // With the true value, it does not get as far as it had run ahead.
            Ok(position) | Err(position) => {
                self.stopped.extend(match &position.next {
                    Next::Impossible => None,
                    Next::Ends(ending) => Some((load.hart, ending.clone())),
                    _ => Some((load.hart, Ending::Cut(position.run.state.pc()))),
                });
                self.is_redundant = true;
            }
        }
    }

    fn choose(&self, hart: usize, positions: &mut Positions) -> Vec<Self> {
        let from = &self.threads[hart].position;
        let answers: &[Answer] = match from.next {
            Next::StoreConditional => &[Answer::Succeeds, Answer::Fails],
            _ => &[Answer::Unknown],
        };
        let answered = |&answer: &Answer| {
            let mut next = Self { is_in_doubt: false, ..self.clone() };
            let thread = Rc::make_mut(&mut next.threads[hart]);
            thread.answers.push((from.run.state.instructions, answer));
            thread.move_to(positions.after(from, answer));
            next.note_ending(hart);
            next
        };
        answers.iter().map(answered).collect()
    }

    fn note_ending(&mut self, hart: usize) {
        let thread = &self.threads[hart];
        self.is_redundant |= thread.position.next == Next::Impossible;
        if let Next::Ends(ending) = &thread.position.next
            && *ending != Ending::Done
        {
            self.is_redundant |= thread.position.run.has_only_looked();
            self.stopped.push((hart, ending.clone()));
        }
    }

    /// What has been settled so far, for the model to see. `events` are those of [`Self::runs`].
    pub fn graph<'e>(&self, events: &'e Events) -> Graph<'e> {
        let locations: Vec<Location> = events.locations().collect();
        let mut firsts = vec![locations.len()];
        self.threads.iter().for_each(|it| firsts.push(firsts[firsts.len() - 1] + it.status.len()));
        let number = |id: Id| firsts[id.hart] + id.index;
        let mut graph = Graph::new(events);
        let mut coherence = Relation::empty(graph.size());
        for (initial, location) in locations.iter().enumerate() {
            let order = self.orders.get(location).into_iter().flat_map(|order| order.iter());
            let mut later = 0;
            for store in order.rev().map(|&id| number(id)).chain([initial]) {
                graph.final_writes |= Set::from(later == 0) << store;
                coherence.0[store] = later;
                later |= 1 << store;
            }
        }
        let mut reads_from = Relation::empty(graph.size());
        for (hart, thread) in self.threads.iter().enumerate() {
            for (index, status) in thread.status.iter().enumerate() {
                let store = match status.source {
                    None => continue,
                    Some(Store::Of(id)) => number(id),
                    Some(Store::Initial) => {
                        locations.partition_point(|&at| Some(at) < thread.events()[index].location)
                    }
                };
                reads_from.0[store] |= 1 << number(Id { hart, index });
            }
        }
        graph.reads_from = Rc::new(reads_from);
        graph.coherence = Some(Rc::new(coherence));
        graph
    }
}
