//! What a run did that the screen shows: its output, its traps and its call depth.

use serde::{Deserialize, Serialize};
use std::collections::{BTreeMap, VecDeque};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use strata_machine::{Bus, Guest, Halt, Journal, Platform, Tick, Trap};
use strata_protocol::Stream;

/// Older output is forgotten. It was passed on when it was written.
const MOST_OUTPUT_BYTES: usize = 16 << 20;
/// A vast write is passed on in pieces, so that no client needs a copy of all of it.
const LONGEST_PIECE: usize = 1 << 16;
const MOST_TRAPS: usize = 2048;
/// `mcause` of an environment call from user mode.
pub(super) const SYSTEM_CALL: u64 = 8;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Output {
    pub tick: Tick,
    pub stream: Stream,
    pub bytes: Vec<u8>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Events {
    output: VecDeque<Output>,
    output_bytes: usize,
    /// Whether the beginning of the output has been dropped.
    pub has_lost_output: bool,
    /// Thinned when there are many; the latest is always there.
    pub traps: BTreeMap<Tick, Trap>,
    pub depth: BTreeMap<Tick, u32>,
}

impl Events {
    pub fn before(&self, tick: Tick) -> Self {
        let mut events = self.clone();
        events.output.retain(|output| output.tick < tick);
        events.output_bytes = events.output.iter().map(Output::size).sum();
        events.traps.split_off(&tick);
        events.depth.split_off(&tick);
        events
    }

    /// What the instructions from `from` up to `to` wrote.
    pub fn output(&self, from: Tick, to: Tick) -> impl DoubleEndedIterator<Item = &Output> {
        let index = |tick| self.output.partition_point(|output| output.tick < tick);
        self.output.range(index(from)..index(to).max(index(from)))
    }

    fn add_output(&mut self, output: Output) {
        self.output_bytes = self.output_bytes.saturating_add(output.size());
        self.output.push_back(output);
        while self.output_bytes > MOST_OUTPUT_BYTES
            && let Some(oldest) = self.output.pop_front()
        {
            self.output_bytes -= oldest.size();
            self.has_lost_output = true;
        }
    }

    fn add_trap(&mut self, tick: Tick, trap: Trap) {
        if self.traps.len() >= MOST_TRAPS
            && self.traps.last_key_value().is_some_and(|(last, _)| *last < tick)
        {
            // One in each stretch of the run is as many as a screen can draw.
            let stretch = tick.0 / (MOST_TRAPS as u64 / 2) + 1;
            let mut previous = None;
            self.traps
                .retain(|tick, _| previous.replace(tick.0 / stretch) != Some(tick.0 / stretch));
        }
        self.traps.insert(tick, trap);
    }
}

impl Output {
    fn size(&self) -> usize {
        size_of::<Self>() + self.bytes.len()
    }
}

pub type Listener = Box<dyn FnMut(Stream, &[u8]) + Send>;

/// Carries events from the platform, deep inside a run, to the timeline and to the client.
#[derive(Clone, Default)]
pub struct Tap(Arc<Mutex<Pending>>);

#[derive(Default)]
struct Pending {
    /// Only its output is used.
    written: Events,
    traps: Vec<(Tick, Trap)>,
    /// The tick from which the journal grows, and the bytes that it may hold.
    journal_limit: Option<(Tick, u64)>,
    listener: Option<Listener>,
}

impl Tap {
    fn lock(&self) -> MutexGuard<'_, Pending> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn to(listener: Listener) -> Self {
        Self(Arc::new(Mutex::new(Pending { listener: Some(listener), ..Pending::default() })))
    }

    /// Drops what has come, for a run with no timeline to file it in.
    pub fn forget(&self) {
        self.drain_into(&mut Events::default(), Tick::MAX);
    }

    pub fn listen(&self, listener: Listener) {
        self.lock().listener = Some(listener);
    }

    /// Where a platform sends its program's output.
    pub fn console(&self) -> strata_platform::Console {
        let tap = self.clone();
        Arc::new(move |tick, descriptor, bytes| {
            let stream = if descriptor == 1 { Stream::Stdout } else { Stream::Stderr };
            // The platform's own notices come as stream 0, each a line without its ending.
            let notice = (descriptor == 0).then(|| [b"strata: ", bytes, b"\n"].concat());
            let bytes = notice.as_deref().unwrap_or(bytes);
            for piece in bytes.chunks(LONGEST_PIECE) {
                tap.write(Output { tick, stream, bytes: piece.to_vec() });
            }
        })
    }

    /// Takes output that is being written for the first time.
    pub fn write(&self, output: Output) {
        self.pass_on(&output);
        self.lock().written.add_output(output);
    }

    pub(super) fn pass_on(&self, output: &Output) {
        if let Some(listener) = &mut self.lock().listener {
            listener(output.stream, &output.bytes);
        }
    }

    /// Files what has come. Traps before `known` are replays.
    pub(super) fn drain_into(&self, events: &mut Events, known: Tick) {
        let mut pending = self.lock();
        let written = std::mem::take(&mut pending.written);
        events.has_lost_output |= written.has_lost_output;
        written.output.into_iter().for_each(|output| events.add_output(output));
        pending
            .traps
            .drain(..)
            .filter(|(tick, _)| *tick >= known)
            .for_each(|(tick, trap)| events.add_trap(tick, trap));
    }

    pub(super) fn limit_journal(&self, from: Tick, bytes: u64) {
        self.lock().journal_limit = Some((from, bytes));
    }

    /// Nothing in the journal can be dropped, so a run that has filled it can only stop.
    fn check_room(&self, journal: &Journal, tick: Tick) -> Result<(), Halt> {
        match self.lock().journal_limit {
            Some((from, bytes))
                if tick >= from && journal.bytes() > bytes && !journal.is_replaying() =>
            {
                Err(Halt::Unsupported {
                    what: format!(
                        "the log of the program's input and output has outgrown the budget, at {} MiB; \
                         `set budget SIZE` lets it go on",
                        journal.bytes() >> 20
                    ),
                })
            }
            _ => Ok(()),
        }
    }

    /// The same platform, with its traps reported here. System calls are too many to mark.
    pub fn observe(&self, platform: Box<dyn Platform>) -> Box<dyn Platform> {
        Box::new(Observed { platform, tap: self.clone() })
    }
}

struct Observed {
    platform: Box<dyn Platform>,
    tap: Tap,
}

#[deny(clippy::missing_trait_methods)]
impl Platform for Observed {
    fn snapshot(&self) -> Box<dyn Platform> {
        self.tap.observe(self.platform.snapshot())
    }

    fn trap(&mut self, guest: &mut Guest, trap: Trap) -> Result<(), Halt> {
        self.tap.check_room(guest.journal, guest.tick)?;
        let outcome = self.platform.trap(guest, trap);
        if trap.cause != SYSTEM_CALL && outcome != Err(Halt::Returned) {
            self.tap.lock().traps.push((guest.tick, trap));
        }
        outcome
    }

    fn device_read(&mut self, bus: &mut Bus, address: u64, size: u32) -> Result<u64, Halt> {
        self.tap.check_room(bus.journal, bus.tick)?;
        self.platform.device_read(bus, address, size)
    }

    fn device_write(
        &mut self,
        bus: &mut Bus,
        address: u64,
        size: u32,
        value: u64,
    ) -> Result<(), Halt> {
        self.tap.check_room(bus.journal, bus.tick)?;
        self.platform.device_write(bus, address, size, value)
    }

    fn unmapped(&self, address: u64) -> Option<Halt> {
        self.platform.unmapped(address)
    }

    fn deadline(&self, journal: &Journal) -> Option<Tick> {
        self.platform.deadline(journal)
    }

    fn page_in(&mut self, bus: &mut Bus, address: u64) -> Result<bool, Halt> {
        self.platform.page_in(bus, address)
    }

    fn write_back(&mut self, bus: &mut Bus) -> Result<(), Halt> {
        self.platform.write_back(bus)
    }

    fn signal_due(&self) -> Option<u8> {
        self.platform.signal_due()
    }

    fn enter_handler(&mut self, guest: &mut Guest) -> Result<(), Halt> {
        self.platform.enter_handler(guest)
    }

    fn send_signal(&mut self, number: u8) -> bool {
        self.platform.send_signal(number)
    }

    fn withhold_signals(&self, mask: u64) {
        self.platform.withhold_signals(mask);
    }

    fn last_signal(&self) -> Option<strata_machine::SignalRecord> {
        self.platform.last_signal()
    }

    fn threads(&self) -> Vec<strata_machine::ThreadInfo> {
        self.platform.threads()
    }

    fn save(&self) -> Option<strata_machine::wire::PlatformState> {
        self.platform.save()
    }

    fn service(&mut self, guest: &mut Guest, waiting: bool) -> Result<(), Halt> {
        self.platform.service(guest, waiting)
    }
}
