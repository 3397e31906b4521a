//! Which accesses happen before which, by vector clocks, and the pairs that nothing orders.
//!
//! Machine code does not say which loads and stores the source called atomic. So every atomic
//! instruction is taken to acquire and to release, fences order plain accesses as those of C11 do,
//! and a word that has been used in either way is never said to race.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;
use std::rc::Rc;
use strata_machine::{HartId, ObjectId, PAGE_SIZE, SpaceId, Tick};

/// Two accesses to one place, of which at least one writes and neither is ordered before the other.
#[derive(Clone, Copy, Debug)]
pub struct Race {
    pub address: u64,
    /// The earlier first.
    pub accesses: [RacingAccess; 2],
}

#[derive(Clone, Copy, Debug)]
pub struct RacingAccess {
    pub tick: Tick,
    pub hart: HartId,
    pub pc: u64,
    /// Where the access begins, as its process sees it.
    pub address: u64,
    pub is_write: bool,
}

/// What an address is counted in.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Area {
    Space(SpaceId),
    /// Memory that processes share, wherever each has it.
    Object(ObjectId),
    Kernel,
}

pub(super) type Place = (Area, u64);

/// For each thread, the latest of its epochs that is known to be over.
#[derive(Clone, Default)]
struct Clock(Vec<u32>);

impl Clock {
    fn of(&self, thread: usize) -> u32 {
        self.0.get(thread).copied().unwrap_or_default()
    }

    fn join(&mut self, other: &Self) {
        self.0.resize(self.0.len().max(other.0.len()), 0);
        self.0.iter_mut().zip(&other.0).for_each(|(own, other)| *own = (*own).max(*other));
    }
}

#[derive(Default)]
struct Thread {
    clock: Clock,
    /// What its plain stores release: the clock at its latest fence.
    fenced: Option<Rc<Clock>>,
    /// What its next fence acquires.
    observed: Clock,
    /// Its latest access, if that was a load and no fence has come since.
    last_load: Option<Place>,
    is_just_after_fence: bool,
}

struct Remembered {
    access: RacingAccess,
    thread: usize,
    epoch: u32,
    /// A bit for each byte of the cell.
    bytes: u8,
}

const CELL_BYTES: u64 = 8;
const WORD_BYTES: u64 = 4;

fn word_of((space, address): Place) -> Place {
    (space, address - address % WORD_BYTES)
}

/// Threads are named by the numbers that [`Order::add_thread`] gives.
#[derive(Default)]
pub(super) struct Order {
    threads: Vec<Thread>,
    cells: BTreeMap<Place, Vec<Remembered>>,
    /// What a thread learns by acquiring each word.
    released: BTreeMap<Place, Rc<Clock>>,
    atomic_words: BTreeSet<Place>,
    /// The first race of each two instructions.
    races: BTreeMap<[u64; 2], (Place, Race)>,
}

impl Order {
    pub fn add_thread(&mut self, parent: Option<usize>) -> usize {
        let new = self.threads.len();
        let mut clock = parent.map(|parent| self.close_epoch(parent)).unwrap_or_default();
        clock.0.resize(new, 0);
        clock.0.push(1);
        self.threads.push(Thread { clock, ..Thread::default() });
        new
    }

    /// Gives the thread's clock as it was.
    fn close_epoch(&mut self, thread: usize) -> Clock {
        let clock = &mut self.threads[thread].clock;
        let closed = clock.clone();
        clock.0[thread] = clock.0[thread].saturating_add(1);
        closed
    }

    /// Whether all that a thread has released, to its end, happens before what another does next.
    pub fn has_joined(&self, thread: usize, ended: usize) -> bool {
        self.threads[thread].clock.of(ended) >= self.threads[ended].clock.of(ended) - 1
    }

    pub fn acquire(&mut self, thread: usize, place: Place) {
        self.atomic_words.insert(word_of(place));
        if let Some(released) = self.released.get(&word_of(place)) {
            self.threads[thread].clock.join(released);
        }
    }

    pub fn release(&mut self, thread: usize, place: Place) {
        self.atomic_words.insert(word_of(place));
        let clock = self.close_epoch(thread);
        Rc::make_mut(self.released.entry(word_of(place)).or_default()).join(&clock);
    }

    pub fn fence(&mut self, thread: usize) {
        let Thread { clock, observed, last_load, .. } = &mut self.threads[thread];
        clock.join(observed);
        self.atomic_words.extend(last_load.take().map(word_of));
        let fenced = Some(Rc::new(self.close_epoch(thread)));
        (self.threads[thread].fenced, self.threads[thread].is_just_after_fence) = (fenced, true);
    }

    pub fn atomic_access(&mut self, thread: usize, place: Place) {
        (self.threads[thread].last_load, self.threads[thread].is_just_after_fence) = (None, false);
        self.acquire(thread, place);
        self.release(thread, place);
    }

    pub fn plain_access(&mut self, thread: usize, place: Place, size: u64, access: RacingAccess) {
        let (own, word) = (&mut self.threads[thread], word_of(place));
        let follows_fence = std::mem::take(&mut own.is_just_after_fence);
        own.last_load = (!access.is_write).then_some(place);
        if !access.is_write {
            self.released.get(&word).into_iter().for_each(|it| own.observed.join(it));
        } else if let Some(fenced) = &own.fenced {
            let known = self.released.entry(word).or_insert_with(|| fenced.clone());
            if !Rc::ptr_eq(known, fenced) {
                Rc::make_mut(known).join(fenced);
            }
            self.atomic_words.extend(follows_fence.then_some(word));
        }
        let (space, mut address, end) = (place.0, place.1, place.1.saturating_add(size));
        while address < end {
            let offset = address % CELL_BYTES;
            let length = (CELL_BYTES - offset).min(end - address);
            let bytes = (((1u16 << length) - 1) << offset) as u8;
            let epoch = self.threads[thread].clock.of(thread);
            self.compare((space, address - offset), Remembered { access, thread, epoch, bytes });
            address += length;
        }
    }

    fn compare(&mut self, (space, cell): Place, new: Remembered) {
        let (clock, earlier) =
            (&self.threads[new.thread].clock, self.cells.entry((space, cell)).or_default());
        for old in earlier.iter().filter(|old| old.epoch > clock.of(old.thread)) {
            let shared = old.bytes & new.bytes;
            let address = cell + u64::from(shared.trailing_zeros());
            if shared != 0
                && (old.access.is_write || new.access.is_write)
                && !self.atomic_words.contains(&word_of((space, address)))
            {
                let (first, second) = (old.access.pc, new.access.pc);
                // An access is shorter than a page, and an object is mapped by whole pages.
                let seen_at =
                    new.access.address + address.wrapping_sub(new.access.address) % PAGE_SIZE;
                let race = Race { address: seen_at, accesses: [old.access, new.access] };
                self.races
                    .entry([first.min(second), first.max(second)])
                    .or_insert(((space, address), race));
            }
        }
        let is_replaced = |old: &Remembered| {
            old.bytes & !new.bytes == 0
                && (new.access.is_write || old.thread == new.thread && !old.access.is_write)
        };
        earlier.retain(|old| !is_replaced(old));
        earlier.push(new);
    }

    /// For memory that is given back, and may come again as another thread's.
    pub fn forget(&mut self, space: SpaceId, addresses: Range<u64>) {
        let space = Area::Space(space);
        let gone = self.cells.range((space, addresses.start)..(space, addresses.end));
        for cell in gone.map(|(cell, _)| *cell).collect::<Vec<_>>() {
            self.cells.remove(&cell);
        }
    }

    /// For a moment that all earlier accesses happen before.
    pub fn start_afresh(&mut self) {
        (self.threads, self.cells, self.released) = Default::default();
    }

    /// In the order in which they came about.
    pub fn into_races(self) -> Vec<Race> {
        let is_plain = |(place, _): &(Place, Race)| !self.atomic_words.contains(&word_of(*place));
        let mut races: Vec<_> =
            self.races.into_values().filter(is_plain).map(|(_, race)| race).collect();
        races.sort_by_key(|race| race.accesses[1].tick);
        races
    }
}
