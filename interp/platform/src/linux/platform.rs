//! Linux as a machine's platform. Where the journal has an entry, its effects are applied and the
//! kernel does not run. At the end of the journal the kernel runs, and its effects are logged.

use super::describe;
use super::errno::{Failure, Outcome};
use super::files::Handles;
use super::kernel::{A0, A7, CALL_BYTES, Kernel, SP, T0};
use super::quick::QuickCall;
use super::tables::Tables;
use super::world::{Worlds, branch_of};
use crate::host::{Host, lock};
use crate::traps;
use std::sync::{Arc, Mutex};
use strata_isa::Slot;
use strata_machine::integer_slot;
use strata_machine::wire::{Bytes, Effect, Ending, PlatformState, request};
use strata_machine::{Bus, Guest, Halt, HostAccess, Journal, JournalError, Memory, ObjectId};
use strata_machine::{Linked, Platform, SignalRecord, StaleAccess, ThreadInfo, Tick, Trap};

/// What a recording calls this platform.
pub(crate) const NAME: &str = "linux-2";

const MOST_SPARE_BYTES: usize = 1 << 20;

#[derive(Clone)]
pub(crate) struct Linux {
    pub(super) tables: Tables,
    /// False once a note could not be read. The kernel cannot run then.
    has_tables: bool,
    signal_due: Option<u8>,
    /// One that was due until the user took it away. It is pending until the kernel next runs.
    signal_withdrawn: Option<u8>,
    last_signal: Option<SignalRecord>,
    turn_ends: Tick,
    /// The hart that the latest entry left running.
    running: u32,
    /// The count of entries in the world, when the kernel last ran on this state.
    entries: u64,
    /// Only to save allocating them for each entry.
    effects: Vec<Effect>,
    spare: Vec<u8>,
    /// The slot that says whether a hart holds a reservation, once it has been looked for.
    reserved: Option<Option<Slot>>,
    host: Arc<Host>,
    worlds: Arc<Mutex<Worlds>>,
}

impl Linux {
    pub(super) fn new(host: Host, worlds: Worlds) -> Self {
        let (tables, signal_due, last_signal, turn_ends, entries, effects) = Default::default();
        let (host, worlds, has_tables) = (Arc::new(host), Arc::new(Mutex::new(worlds)), true);
        Self {
            tables,
            has_tables,
            signal_due,
            signal_withdrawn: None,
            last_signal,
            turn_ends,
            entries,
            effects,
            spare: Vec::new(),
            reserved: None,
            running: 0,
            host,
            worlds,
        }
    }

    /// From what [`Platform::save`] gave. It touches nothing on the host.
    pub fn resume(state: &[u8], host: Host) -> postcard::Result<Self> {
        type StoredSignal = (u64, u8, u64, u64);
        let (effects, last_signal): (Vec<Effect>, Option<StoredSignal>) =
            postcard::from_bytes(state)?;
        let mut linux = Self::new(host, Worlds::default());
        effects.iter().for_each(|effect| linux.take_note(effect));
        linux.last_signal = last_signal.map(|(tick, number, pc, stack)| SignalRecord {
            tick: Tick(tick),
            number,
            pc,
            stack,
        });
        Ok(linux)
    }

    fn take_note(&mut self, effect: &Effect) {
        match effect {
            Effect::Note { table, key, row } => {
                let taken =
                    self.tables.numbered(*table).and_then(|it| it.take_note(*key, row.as_ref()));
                self.has_tables &= taken.is_some();
            }
            Effect::SignalDue(number) => self.signal_due = *number,
            _ => {}
        }
    }

    /// Replays the next entry, or has the kernel do the `work` and logs it.
    pub(super) fn enter(
        &mut self,
        guest: &mut Guest,
        request: u64,
        work: impl FnOnce(&mut Kernel) -> Outcome<()>,
    ) -> Result<(), Halt> {
        // An instruction that was rolled back may have left its pages in, and their entries ahead.
        while self.replay_page_in(guest.journal, &mut guest.machine.memory, guest.tick)? {}
        let (tick, stack) = (guest.tick, register(guest, SP));
        let pc = guest.machine.hart.get(guest.model.pc());
        if guest.journal.is_replaying() {
            self.effects = guest.journal.replay(tick, request)?;
            self.end_reservation(guest);
            self.replay(guest)?;
        } else if tick < guest.journal.known() {
            let (recorded_tick, recorded_request) = (guest.journal.known(), request::BETWEEN);
            return Err(
                JournalError::Departed { tick, request, recorded_tick, recorded_request }.into()
            );
        } else {
            let withdrawn = self.signal_withdrawn;
            self.run_kernel(guest, request, |kernel| {
                withdrawn.into_iter().for_each(|number| kernel.withdraw_signal(number));
                work(kernel)
            })?;
        }
        (self.signal_withdrawn, self.running) = (None, guest.machine.running().0);
        for effect in self.effects.drain(..) {
            match effect {
                Effect::Handler(number) => {
                    self.last_signal = Some(SignalRecord { tick, number, pc, stack });
                }
                Effect::SignalDue(number) => self.signal_due = number,
                Effect::Write { bytes, .. } if bytes.0.capacity() <= MOST_SPARE_BYTES => {
                    self.spare = bytes.0;
                    self.spare.clear();
                }
                _ => {}
            }
        }
        Ok(())
    }

    fn reservation(&mut self, guest: &Guest) -> Option<Slot> {
        let slot = *self.reserved.get_or_insert_with(|| guest.model.slot("reserved"));
        slot.filter(|&slot| guest.machine.hart.get(slot) != 0)
    }

    /// Every entry ends a reservation, as an interrupt would. Says whether there was one.
    fn end_reservation(&mut self, guest: &mut Guest) -> bool {
        self.reservation(guest).map(|slot| guest.machine.hart.set(slot, 0)).is_some()
    }

    fn call_quickly(&mut self, bus: &mut Bus, number: u64, arguments: [u64; 4]) -> Option<u64> {
        let Bus { memory, journal, tick } = bus;
        let is_new =
            !journal.is_replaying() && *tick >= journal.known() && branch_of(journal).is_none();
        let is_quiet =
            self.signal_withdrawn.is_none() && self.signal_due.is_none() && !memory.owes_stores();
        (is_new && is_quiet && tick.after(2) <= self.turn_ends).then_some(())?;
        let Self { tables, worlds, running, spare, effects, .. } = self;
        let call = QuickCall { tables, worlds, hart: *running, bytes: spare, effects };
        call.make(bus, number, arguments)
    }

    fn trap_at_once(&mut self, guest: &mut Guest, number: u64) -> Option<()> {
        let result = integer_slot(guest.model, A0).filter(|_| self.reservation(guest).is_none())?;
        let arguments = [0, 1, 2, 3].map(|index| register(guest, A0 + index));
        let Guest { machine, journal, tick, model, .. } = guest;
        let bus = &mut Bus { memory: &mut machine.memory, journal, tick: *tick };
        let value = self.call_quickly(bus, number, arguments)?;
        machine.hart.set(result, value);
        machine.hart.set(model.pc(), machine.hart.get(model.pc()).wrapping_add(CALL_BYTES.into()));
        Some(())
    }

    fn replay(&mut self, guest: &mut Guest) -> Result<(), Halt> {
        let effects = std::mem::take(&mut self.effects);
        for effect in &effects {
            match effect {
                Effect::Note { .. } => self.take_note(effect),
                Effect::Output { stream, bytes } => {
                    self.host.echo(guest.tick, (*stream).into(), &bytes.0)
                }
                Effect::End(ending) => return Err(halt_of(ending.clone())),
                _ => guest.machine.apply(guest.model, effect)?,
            }
        }
        self.effects = effects;
        Ok(())
    }

    fn run_kernel(
        &mut self,
        guest: &mut Guest,
        request: u64,
        work: impl FnOnce(&mut Kernel) -> Outcome<()>,
    ) -> Result<(), Halt> {
        self.require_tables(guest)?;
        guest.journal.make_room()?;
        let reservation = self.end_reservation(guest);
        let (mut worlds, branch) = (lock(&self.worlds), branch_of(guest.journal));
        if branch.is_some() {
            worlds.prepare(guest.journal).map_err(|cause| Halt::Unsupported {
                what: format!("the files of this branch cannot be copied: {cause}"),
            })?;
        }
        let Self { tables, host, turn_ends, effects, spare, .. } = self;
        effects.clear();
        let (applied, resumed, ended) = Default::default();
        let worlds = &mut *worlds;
        let mut kernel = Kernel {
            tables,
            host,
            worlds,
            branch,
            guest,
            turn_ends,
            effects,
            spare,
            applied,
            resumed,
            ended,
        };
        self.entries = kernel.take_up_world(self.entries);
        let outcome = kernel.write_back().and_then(|()| work(&mut kernel));
        let outcome = outcome.and_then(|()| kernel.catch_up()).and_then(|()| kernel.write_back());
        let is_logged = !guest.journal.is_forgetful();
        if let Err(Failure::Halt(halt)) = outcome {
            self.tables.each(|_, table| table.roll_back());
            self.effects.retain(|effect| matches!(effect, Effect::Output { .. }));
            if let Some(ending) = ending_of(&halt) {
                self.effects.push(Effect::End(ending));
                let position = guest.journal.position();
                guest.journal.record(guest.tick, request, &self.effects);
                guest.journal.seek(position);
            }
            return Err(*halt);
        }
        self.tables.commit(is_logged.then_some(&mut self.effects));
        if request != request::BETWEEN || !self.effects.is_empty() || reservation {
            guest.journal.record(guest.tick, request, &self.effects);
        }
        Ok(())
    }

    fn require_tables(&self, guest: &Guest) -> Result<(), Halt> {
        // Only the tables of a recording can be broken.
        if self.has_tables && guest.journal.access() != HostAccess::Sealed {
            return Ok(());
        }
        let Tables { system, counts, threads, processes, .. } = &self.tables;
        let is_known =
            |hart: u32| threads.get(hart).is_some_and(|it| processes.get(it.process).is_some());
        let is_whole = || threads.iter().all(|(hart, _)| is_known(hart as u32));
        let has_rows = system.get(0u64).is_some() && counts.get(0u64).is_some();
        if self.has_tables && has_rows && is_known(guest.machine.running().0) && is_whole() {
            return Ok(());
        }
        let what = "this strata cannot read the recording's tables of processes and files, \
            so a branch of it can make no system call";
        Err(Halt::Unsupported { what: what.to_owned() })
    }

    /// Says whether the next entry brought in pages by this tick.
    fn replay_page_in(
        &self,
        journal: &mut Journal,
        memory: &mut Memory,
        tick: Tick,
    ) -> Result<bool, Halt> {
        let Some((at, request::PAGE_IN)) = journal.upcoming().filter(|next| next.0 <= tick) else {
            return Ok(false);
        };
        journal
            .replay::<Vec<Effect>>(at, request::PAGE_IN)?
            .iter()
            .try_for_each(|it| fill(memory, it))?;
        Ok(true)
    }

    fn mapped_files<R>(
        &self,
        journal: &Journal,
        work: impl FnOnce(&mut Handles) -> Outcome<R>,
    ) -> Result<Option<R>, Halt> {
        let (worlds, branch) = (&mut *lock(&self.worlds), branch_of(journal));
        let files = &mut Handles { tables: &self.tables, host: &self.host, worlds, branch };
        match files.worlds.prepare(journal).map_err(Failure::from).and_then(|()| work(files)) {
            Err(Failure::Halt(halt)) => Err(*halt),
            outcome => Ok(outcome.ok()),
        }
    }
}

fn fill(memory: &mut Memory, effect: &Effect) -> Result<(), Halt> {
    if let Effect::Fill { object, offset, bytes } = effect {
        memory.fill(ObjectId(*object), *offset, &bytes.0)?;
    }
    Ok(())
}

fn register(guest: &Guest, number: u8) -> u64 {
    integer_slot(guest.model, number).map_or(0, |slot| guest.machine.hart.get(slot))
}

fn ending_of(halt: &Halt) -> Option<Ending> {
    Some(match halt.clone() {
        Halt::Exited { status } => Ending::Exited(status),
        Halt::Returned => Ending::Returned,
        Halt::Signal { number, name, detail } => Ending::Signal { number, name, detail },
        Halt::Unsupported { what } => Ending::Stuck(what),
        _ => return None,
    })
}

fn halt_of(ending: Ending) -> Halt {
    match ending {
        Ending::Exited(status) => Halt::Exited { status },
        Ending::Returned => Halt::Returned,
        Ending::Signal { number, name, detail } => Halt::Signal { number, name, detail },
        Ending::Stuck(what) => Halt::Unsupported { what },
    }
}

impl Platform for Linux {
    fn snapshot(&self) -> Box<dyn Platform> {
        Box::new(self.clone())
    }

    fn trap(&mut self, guest: &mut Guest, trap: Trap) -> Result<(), Halt> {
        if trap.cause != traps::USER_CALL {
            return self.enter(guest, request::FAULT, |kernel| kernel.fault(trap));
        }
        // RV32E has no a7, and passes the number in t0.
        let is_embedded = self.tables.system.get(0u64).is_some_and(|system| system.embedded_abi);
        let number = register(guest, if is_embedded { T0 } else { A7 });
        if guest.model.xlen() == 64 && self.trap_at_once(guest, number).is_some() {
            return Ok(());
        }
        let request = if number < 0x1_0000 { number } else { request::UNKNOWN_CALL };
        self.enter(guest, request, |kernel| kernel.system_call(number))
    }

    fn call_at_once(&mut self, bus: &mut Bus, number: u64, arguments: [u64; 4]) -> Option<u64> {
        self.call_quickly(bus, number, arguments)
    }

    fn deadline(&self, journal: &Journal) -> Option<Tick> {
        match journal.upcoming() {
            Some((tick, request::BETWEEN)) => Some(tick),
            // These are looked for before a tick that reaches a deadline.
            Some((tick, request::PAGE_IN | request::OUTSIDE_STORES)) => Some(tick.next()),
            Some(_) => None,
            None => self.has_tables.then(|| self.turn_ends.max(journal.known().next())),
        }
    }

    fn service(&mut self, guest: &mut Guest, _waiting: bool) -> Result<(), Halt> {
        if self.deadline(guest.journal).is_none_or(|deadline| guest.tick < deadline) {
            return Ok(());
        }
        self.enter(guest, request::BETWEEN, |kernel| kernel.end_turn())
    }

    fn page_in(&mut self, bus: &mut Bus, address: u64) -> Result<bool, Halt> {
        if bus.journal.is_replaying() || bus.tick < bus.journal.known() {
            return self.replay_page_in(bus.journal, bus.memory, bus.tick);
        } else if bus.journal.access() == HostAccess::Sealed {
            return Err(JournalError::Sealed { tick: bus.tick }.into());
        }
        bus.journal.make_room()?;
        let effects =
            self.mapped_files(bus.journal, |files| files.pages_around(bus.memory, address))?;
        let Some(effects) = effects.filter(|effects| !effects.is_empty()) else { return Ok(false) };
        effects.iter().try_for_each(|effect| fill(bus.memory, effect))?;
        bus.journal.record(bus.tick, request::PAGE_IN, &effects);
        Ok(true)
    }

    fn links(&self) -> Linked {
        lock(&self.worlds).linked()
    }

    fn take_in(&mut self, guest: &mut Guest, access: Option<StaleAccess>) -> Result<(), Halt> {
        if let Some(access) = access {
            return self.enter(guest, request::OUTSIDE_STORES, |kernel| kernel.take_in_for(access));
        }
        loop {
            while self.replay_page_in(guest.journal, &mut guest.machine.memory, guest.tick)? {}
            if !matches!(guest.journal.upcoming(), Some((at, request::OUTSIDE_STORES)) if at <= guest.tick)
            {
                return Ok(());
            }
            self.enter(guest, request::OUTSIDE_STORES, |_| Ok(()))?;
        }
    }

    fn write_back(&mut self, bus: &mut Bus) -> Result<(), Halt> {
        self.mapped_files(bus.journal, |files| files.write_back(bus.memory)).map(drop)
    }

    fn signal_due(&self) -> Option<u8> {
        self.signal_due
    }

    fn enter_handler(&mut self, guest: &mut Guest) -> Result<(), Halt> {
        let number = self.signal_due.unwrap_or_default();
        self.enter(guest, request::HANDLER, |kernel| kernel.take_due_signal(number))
    }

    fn send_signal(&mut self, number: u8) -> bool {
        let replaced = std::mem::replace(&mut self.signal_due, (number != 0).then_some(number));
        self.signal_withdrawn = self.signal_withdrawn.or(replaced).filter(|&it| it != number);
        true
    }

    fn withhold_signals(&self, mask: u64) {
        lock(&self.worlds).withheld = mask;
    }

    fn last_signal(&self) -> Option<SignalRecord> {
        self.last_signal
    }

    fn pipe_place(
        &self,
        hart: strata_machine::HartId,
        descriptor: u32,
    ) -> Option<strata_machine::PipePlace> {
        describe::pipe_place(&self.tables, hart, descriptor)
    }

    fn threads(&self) -> Vec<ThreadInfo> {
        describe::threads(&self.tables)
    }

    fn code_files(&self) -> Vec<String> {
        let kept = self.tables.objects.iter().filter(|(_, object)| object.is_kept);
        kept.filter_map(|(id, _)| Some(self.tables.files.get(id)?.path().to_str()?.to_owned()))
            .collect()
    }

    fn save(&self) -> Option<PlatformState> {
        let mut effects = vec![Effect::SignalDue(self.signal_due)];
        self.tables.clone().each(|number, table| table.describe(number, &mut effects));
        let last_signal =
            self.last_signal.map(|last| (last.tick.0, last.number, last.pc, last.stack));
        let bytes = Bytes(postcard::to_stdvec(&(effects, last_signal)).ok()?);
        Some(PlatformState { name: NAME.to_owned(), bytes })
    }
}
