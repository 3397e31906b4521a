//! What a run did that the screen shows: its output, its traps and its call depth.

use std::collections::{BTreeMap, VecDeque};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use strata_machine::{Bus, Guest, Halt, HartId, Journal, Platform, Tick, Trap};
use strata_protocol::Stream;

/// Older output is forgotten. It was passed on when it was written.
const MOST_OUTPUT_BYTES: usize = 16 << 20;
/// A vast write is passed on in pieces, so that no client needs a copy of all of it.
const LONGEST_PIECE: usize = 1 << 16;
const MOST_MARKS: usize = 2048;

#[derive(Clone, Debug)]
pub struct Output {
    pub tick: Tick,
    pub stream: Stream,
    pub bytes: Vec<u8>,
}

#[derive(Clone, Debug, Default)]
pub struct Events {
    output: VecDeque<Output>,
    output_bytes: usize,
    /// Thinned when there are many; the latest is always there.
    pub traps: BTreeMap<Tick, Trap>,
    pub depth: BTreeMap<Tick, u32>,
    /// The hart that runs from each of these ticks on. Thinned in the same way.
    pub turns: BTreeMap<Tick, HartId>,
}

impl Events {
    pub fn before(&self, tick: Tick) -> Self {
        let mut events = self.clone();
        events.output.retain(|output| output.tick < tick);
        events.output_bytes = events.output.iter().map(Output::size).sum();
        events.traps.split_off(&tick);
        events.depth.split_off(&tick);
        events.turns.split_off(&tick.next());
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
        }
    }

    pub fn add_trap(&mut self, tick: Tick, trap: Trap) {
        add_mark(&mut self.traps, tick, trap);
    }

    pub fn add_turn(&mut self, tick: Tick, hart: HartId) {
        add_mark(&mut self.turns, tick, hart);
    }

    /// Takes on the output that a parent has had before `tick`.
    pub(super) fn inherit_output(&mut self, parent: &Self, tick: Tick) {
        parent.output(Tick(0), tick).for_each(|output| self.add_output(output.clone()));
    }
}

fn add_mark<T>(marks: &mut BTreeMap<Tick, T>, tick: Tick, mark: T) {
    if marks.len() >= MOST_MARKS && marks.last_key_value().is_some_and(|(last, _)| *last < tick) {
        // One in each stretch of the run is as many as a screen can draw.
        let (stretch, mut previous) = (tick.0 / (MOST_MARKS as u64 / 2) + 1, None);
        marks.retain(|tick, _| previous.replace(tick.0 / stretch) != Some(tick.0 / stretch));
    }
    marks.insert(tick, mark);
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
    turns: Vec<(Tick, HartId)>,
    /// The tick at which each hart's latest turn ended.
    turn_ends: BTreeMap<HartId, Tick>,
    /// While a recording is replayed, the tick from which its output has not been passed on.
    unheard_from: Option<Tick>,
    /// Whether the program has the host's streams.
    has_no_console: bool,
    listener: Option<Listener>,
}

impl Tap {
    fn lock(&self) -> MutexGuard<'_, Pending> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn to(listener: Listener) -> Self {
        Self(Arc::new(Mutex::new(Pending { listener: Some(listener), ..Pending::default() })))
    }

    /// One that leaves the program's output to the host.
    pub fn without_console() -> Self {
        Self(Arc::new(Mutex::new(Pending { has_no_console: true, ..Pending::default() })))
    }

    /// The same options, with the program's output coming here.
    pub fn platform_options(&self, options: strata_platform::Options) -> strata_platform::Options {
        let (tap, console) = (self.clone(), self.console());
        let echo: strata_platform::Console = Arc::new(move |tick, descriptor, bytes| {
            let is_new = tap.lock().unheard_from.is_some_and(|from| tick >= from);
            if is_new {
                console(tick, descriptor, bytes);
            }
        });
        let has_console = !self.lock().has_no_console;
        strata_platform::Options {
            console: has_console.then(|| self.console()),
            echo: Some(echo),
            ..options
        }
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
        written.output.into_iter().for_each(|output| events.add_output(output));
        pending
            .traps
            .drain(..)
            .filter(|(tick, _)| *tick >= known)
            .for_each(|(tick, trap)| events.add_trap(tick, trap));
        let turns = pending.turns.drain(..).filter(|(tick, _)| *tick > known);
        turns.for_each(|(tick, hart)| events.add_turn(tick, hart));
    }

    /// Where the hart last gave way to another, if it has since this was last asked.
    pub(super) fn take_turn_end(&self, hart: HartId) -> Option<Tick> {
        std::mem::take(&mut self.lock().turn_ends).remove(&hart)
    }

    pub(super) fn hear_replay_from(&self, tick: Option<Tick>) {
        self.lock().unheard_from = tick;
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

impl Observed {
    /// Notes a switch of harts, which takes effect at the tick `from`.
    fn switching(
        &mut self,
        guest: &mut Guest,
        from: Tick,
        work: impl FnOnce(&mut dyn Platform, &mut Guest) -> Result<(), Halt>,
    ) -> Result<(), Halt> {
        let before = guest.machine.running();
        work(&mut *self.platform, guest)?;
        if guest.machine.running() != before {
            let mut pending = self.tap.lock();
            pending.turns.push((from, guest.machine.running()));
            pending.turn_ends.insert(before, from);
        }
        Ok(())
    }
}

#[deny(clippy::missing_trait_methods)]
impl Platform for Observed {
    fn snapshot(&self) -> Box<dyn Platform> {
        self.tap.observe(self.platform.snapshot())
    }

    fn trap(&mut self, guest: &mut Guest, trap: Trap) -> Result<(), Halt> {
        let outcome =
            self.switching(guest, guest.tick.next(), |platform, guest| platform.trap(guest, trap));
        if trap.cause != strata_isa::abi::cause::USER_CALL && outcome != Err(Halt::Returned) {
            self.tap.lock().traps.push((guest.tick, trap));
        }
        outcome
    }

    fn call_at_once(&mut self, bus: &mut Bus, number: u64, arguments: [u64; 4]) -> Option<u64> {
        self.platform.call_at_once(bus, number, arguments)
    }

    fn semihost(&mut self, guest: &mut Guest) -> Result<bool, Halt> {
        self.platform.semihost(guest)
    }

    fn device_read(&mut self, bus: &mut Bus, address: u64, size: u32) -> Result<u64, Halt> {
        self.platform.device_read(bus, address, size)
    }

    fn device_write(
        &mut self,
        bus: &mut Bus,
        address: u64,
        size: u32,
        value: u64,
    ) -> Result<(), Halt> {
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

    fn links(&self) -> strata_machine::Linked {
        self.platform.links()
    }

    fn take_in(
        &mut self,
        guest: &mut Guest,
        access: Option<strata_machine::StaleAccess>,
    ) -> Result<(), Halt> {
        self.platform.take_in(guest, access)
    }

    fn write_back(&mut self, bus: &mut Bus) -> Result<(), Halt> {
        self.platform.write_back(bus)
    }

    fn signal_due(&self) -> Option<u8> {
        self.platform.signal_due()
    }

    fn enter_handler(&mut self, guest: &mut Guest) -> Result<(), Halt> {
        self.switching(guest, guest.tick.next(), |platform, guest| platform.enter_handler(guest))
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

    fn is_asleep(&self, hart: HartId) -> bool {
        self.platform.is_asleep(hart)
    }

    fn pipe_place(&self, hart: HartId, descriptor: u32) -> Option<strata_machine::PipePlace> {
        self.platform.pipe_place(hart, descriptor)
    }

    fn code_files(&self) -> Vec<String> {
        self.platform.code_files()
    }

    fn save(&self) -> Option<strata_machine::wire::PlatformState> {
        self.platform.save()
    }

    fn service(&mut self, guest: &mut Guest, waiting: bool) -> Result<(), Halt> {
        self.switching(guest, guest.tick, |platform, guest| platform.service(guest, waiting))
    }
}
