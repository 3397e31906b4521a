//! Runs a guest to an exact tick or to a trigger, and takes it back to a snapshot.

use crate::jit::{Jit, Pause};
use crate::probe;
use crate::state::{State, StepRecord, TrapRecord};
use crate::statistics::Statistics;
use crate::tripwires::Tripwires;
use std::sync::Arc;
use strata_base::Control;
use strata_isa::{Hart, Host, Model, Slot};
use strata_machine::{
    Bus, Halt, HartId, Journal, Machine, MachineError, MachineState, Memory, Mode, Moment,
    Platform, Segment, SignalRecord, SpaceId, Stop, Tick, Triggers, Value,
};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Engine {
    /// The evaluator alone, which is the reference.
    Sail,
    #[default]
    Jit,
}

/// A machine at one tick. It costs nothing to take, and one copy of each page that is then written.
pub struct Snapshot {
    machine: MachineState,
    platform: Box<dyn Platform>,
    moment: Moment,
    journal_position: usize,
    last_trap: Option<TrapRecord>,
}

impl Clone for Snapshot {
    fn clone(&self) -> Self {
        Self { machine: self.machine.clone(), platform: self.platform.snapshot(), ..*self }
    }
}

impl Snapshot {
    /// A checkpoint that a recording holds.
    pub fn from_parts(
        machine: MachineState,
        platform: Box<dyn Platform>,
        (tick, journal_position): (Tick, usize),
        last_trap: Option<TrapRecord>,
    ) -> Self {
        let moment = Moment { segment: Segment(0), tick };
        Self { machine, platform, moment, journal_position, last_trap }
    }

    pub fn machine(&self) -> &MachineState {
        &self.machine
    }

    pub fn platform(&self) -> &dyn Platform {
        &*self.platform
    }

    pub fn journal_position(&self) -> usize {
        self.journal_position
    }

    pub fn last_trap(&self) -> Option<TrapRecord> {
        self.last_trap
    }

    pub fn tick(&self) -> Tick {
        self.moment.tick
    }

    pub fn hart(&self) -> &Hart {
        &self.machine.hart
    }

    pub fn memory(&self) -> &Memory {
        &self.machine.memory
    }
}

pub struct ConcreteMachine {
    state: State,
    engine: Engine,
    /// Made when a run is first long enough to want it.
    jit: Option<Box<Jit>>,
    tripwires: Tripwires,
    evaluated: u64,
    /// The hart that runs next, while another is being looked at.
    scheduled: Option<HartId>,
    last_actor: (HartId, SpaceId),
}

impl ConcreteMachine {
    pub fn new(
        model: Arc<Model>,
        hart: Hart,
        memory: Memory,
        platform: Box<dyn Platform>,
        journal: Journal,
        engine: Engine,
    ) -> Self {
        Self::of(model, MachineState::new(hart, memory), platform, journal, engine)
    }

    /// The same for any number of harts and address spaces.
    pub fn of(
        model: Arc<Model>,
        machine: MachineState,
        platform: Box<dyn Platform>,
        journal: Journal,
        engine: Engine,
    ) -> Self {
        let (segment, tick, last_trap) = Default::default();
        let state = State { model, machine, platform, journal, segment, tick, last_trap };
        let (jit, tripwires, evaluated, scheduled, last_actor) = Default::default();
        Self { state, engine, jit, tripwires, evaluated, scheduled, last_actor }
    }

    pub fn state(&self) -> &MachineState {
        &self.state.machine
    }

    /// The hart that runs next, whichever is being looked at.
    pub fn scheduled(&self) -> HartId {
        self.scheduled.unwrap_or(self.state.machine.running())
    }

    /// Shows another hart and its memory, to read and to change, until the machine runs or is
    /// restored. `None` if there is no such hart.
    pub fn look_at(&mut self, hart: HartId) -> Option<()> {
        let scheduled = self.scheduled();
        self.state.machine.switch_to(hart)?;
        self.scheduled = (hart != scheduled).then_some(scheduled);
        Some(())
    }

    /// Whose instruction ended the latest run. Another may have taken its place since.
    pub fn last_actor(&self) -> (HartId, SpaceId) {
        self.last_actor
    }

    /// One tick in the evaluator. The journal must know it already.
    pub fn replay_tick(&mut self, control: &Control) -> Result<StepRecord, Halt> {
        let record = self.state.step(control);
        self.state.machine.memory.forgive_stores();
        record
    }

    pub fn tick(&self) -> Tick {
        self.state.tick
    }

    pub fn set_moment(&mut self, moment: Moment) {
        (self.state.segment, self.state.tick) = (moment.segment, moment.tick);
    }

    pub fn pc(&self) -> u64 {
        self.state.pc()
    }

    pub fn hart(&self) -> &Hart {
        &self.state.machine.hart
    }

    pub fn hart_mut(&mut self) -> &mut Hart {
        &mut self.state.machine.hart
    }

    pub fn memory(&self) -> &Memory {
        &self.state.machine.memory
    }

    pub fn memory_mut(&mut self) -> &mut Memory {
        &mut self.state.machine.memory
    }

    pub fn journal(&self) -> &Journal {
        &self.state.journal
    }

    pub fn journal_mut(&mut self) -> &mut Journal {
        &mut self.state.journal
    }

    pub fn platform(&self) -> &dyn Platform {
        &*self.state.platform
    }

    pub fn platform_mut(&mut self) -> &mut dyn Platform {
        &mut *self.state.platform
    }

    /// The latest entry into a signal's handler before the present tick.
    pub fn last_signal(&self) -> Option<SignalRecord> {
        self.state.platform.last_signal()
    }

    /// The latest trap before the present tick, system calls included.
    pub fn last_trap(&self) -> Option<TrapRecord> {
        self.state.last_trap
    }

    pub fn engine(&self) -> Engine {
        self.engine
    }

    pub fn set_engine(&mut self, engine: Engine) {
        self.engine = engine;
    }

    /// Compiles code however short a run is. Results do not depend on it; tests use it to bring
    /// every tier into a short run.
    pub fn compile_eagerly(&mut self) {
        self.jit.get_or_insert_with(|| Jit::new(&self.state.model)).compile_eagerly();
    }

    pub fn statistics(&self) -> Statistics {
        let of_jit = self.jit.as_ref().map(|jit| jit.statistics()).unwrap_or_default();
        let pages_copied = self.state.machine.memory.pages_copied();
        Statistics { evaluated: self.evaluated, pages_copied, ..of_jit }
    }

    /// Where a virtual address is in [`Self::memory`].
    pub fn physical(&self, address: u64) -> Option<u64> {
        probe::physical(&self.state, address)
    }

    pub fn snapshot(&self) -> Snapshot {
        let mut machine = self.state.machine.clone();
        machine.switch_to(self.scheduled());
        Snapshot {
            machine,
            platform: self.state.platform.snapshot(),
            moment: self.moment(),
            journal_position: self.state.journal.position(),
            last_trap: self.state.last_trap,
        }
    }

    /// Compiled code is kept, and checked against the memory before it runs again.
    pub fn restore(&mut self, snapshot: &Snapshot) {
        let state = &mut self.state;
        self.scheduled = None;
        state.machine.restore(&snapshot.machine);
        (state.platform, state.last_trap) = (snapshot.platform.snapshot(), snapshot.last_trap);
        state.journal.seek(snapshot.journal_position);
        self.set_moment(snapshot.moment);
    }

    /// Runs until a trigger is hit or the tick is `limit`. Calling again with equal triggers is cheap.
    pub fn run_to(&mut self, limit: Tick, triggers: &Triggers, control: &Control) -> Stop {
        self.run_sparingly(limit, u64::MAX, triggers, control)
    }

    /// The same, but it also gives [`Stop::Limit`] soon after it has copied `pages` pages that
    /// snapshots shared.
    pub fn run_sparingly(
        &mut self,
        limit: Tick,
        pages: u64,
        triggers: &Triggers,
        control: &Control,
    ) -> Stop {
        self.look_at(self.scheduled());
        let stop = self.run_until(limit, pages, triggers, control);
        let State { machine, platform, journal, tick, .. } = &mut self.state;
        if machine.memory.owes_stores() {
            let bus = &mut Bus { memory: &mut machine.memory, journal, tick: *tick };
            return platform.write_back(bus).map_or_else(Stop::Halted, |()| stop);
        }
        stop
    }

    fn run_until(
        &mut self,
        limit: Tick,
        pages: u64,
        triggers: &Triggers,
        control: &Control,
    ) -> Stop {
        let most_copied = self.state.machine.memory.pages_copied().saturating_add(pages);
        if *triggers != self.tripwires.triggers {
            self.tripwires = Tripwires::new(triggers, &self.state);
            self.jit.iter_mut().for_each(|jit| jit.disarm());
        }
        while self.state.tick < limit && self.state.machine.memory.pages_copied() < most_copied {
            if control.check().is_err() {
                return Stop::Cancelled;
            }
            if let Err(halt) = self.state.suit_links() {
                return Stop::Halted(halt);
            }
            // Only stores that are made for the first time may reach a mapped file.
            let known = self.state.journal.known();
            let is_replay = self.state.tick < known;
            let stop = self.advance(if is_replay { limit.min(known) } else { limit }, control);
            if is_replay {
                self.state.machine.memory.forgive_stores();
            }
            self.state.journal.note_reached(self.state.tick);
            if let Some(stop) = stop {
                return stop;
            }
        }
        Stop::Limit
    }

    /// Goes on by some ticks on the fast tiers, or one in the evaluator, or both.
    fn advance(&mut self, limit: Tick, control: &Control) -> Option<Stop> {
        let start = self.state.tick;
        self.last_actor = (self.state.machine.running(), self.state.machine.space());
        // The tick that reaches a deadline is run by itself, and then calls the platform.
        let State { platform, journal, .. } = &self.state;
        let deadline = platform.deadline(journal).map_or(u64::MAX, |due| due.0.saturating_sub(1));
        let ticks = limit.0.min(deadline).saturating_sub(start.0);
        let is_plain =
            platform.signal_due().is_none() && (ticks > 0 || !self.state.has_stores_ahead());
        if self.engine == Engine::Jit && is_plain {
            let jit = self.jit.get_or_insert_with(|| Jit::new(&self.state.model));
            let pause = jit.run(&mut self.state, &self.tripwires, ticks, control);
            if let Pause::Hit(stop) = pause {
                return Some(stop);
            }
            let moved = self.state.tick > start;
            let stop = moved.then(|| self.tripwires.arrival(&mut self.state)).flatten();
            if stop.is_some() || pause == Pause::Look {
                return stop;
            }
        }
        self.evaluated += 1;
        match self.tripwires.step(&mut self.state, control) {
            Ok(hit) => hit.or_else(|| self.tripwires.arrival(&mut self.state)),
            Err(Halt::Interrupted) => Some(Stop::Cancelled),
            Err(halt) => Some(Stop::Halted(halt)),
        }
    }

    /// Lends a copy of the hart and its surroundings, on which to step through the next instruction.
    /// The machine stays as it is. Input that the trial needs is recorded, and so is not asked for
    /// again when the instruction really runs.
    pub fn rehearse<R>(&mut self, trial: impl FnOnce(&Model, &mut Hart, &mut dyn Host) -> R) -> R {
        self.state.rehearse(trial)
    }
}

fn known(value: Value) -> Result<u64, MachineError> {
    value.known().ok_or_else(|| MachineError::Symbolic { what: value.term().to_string() })
}

impl Machine for ConcreteMachine {
    fn mode(&self) -> Mode {
        Mode::Concrete
    }

    fn model(&self) -> &Arc<Model> {
        &self.state.model
    }

    fn moment(&self) -> Moment {
        Moment { segment: self.state.segment, tick: self.state.tick }
    }

    fn hart_count(&self) -> u32 {
        self.state.machine.harts().len() as u32
    }

    fn current_hart(&self) -> HartId {
        self.state.machine.running()
    }

    fn register(&mut self, slot: Slot) -> Result<Value, MachineError> {
        Ok(self.state.machine.hart.term(slot).into())
    }

    fn set_register(&mut self, slot: Slot, value: Value) -> Result<(), MachineError> {
        known(value).map(|bits| self.state.machine.hart.set(slot, bits))
    }

    fn load(&mut self, address: u64, size: u32) -> Result<Value, MachineError> {
        let mut bytes = [0; 8];
        self.read_bytes(address, &mut bytes[..size as usize])?;
        Ok(Value::Known { bits: u64::from_le_bytes(bytes), width: 8 * size })
    }

    fn store(&mut self, address: u64, value: Value) -> Result<(), MachineError> {
        self.write_bytes(
            address,
            &known(value)?.to_le_bytes()[..value.width().div_ceil(8) as usize],
        )
    }

    fn read_bytes(&mut self, address: u64, bytes: &mut [u8]) -> Result<(), MachineError> {
        self.state.read_bytes(address, bytes)
    }

    fn write_bytes(&mut self, address: u64, bytes: &[u8]) -> Result<(), MachineError> {
        let mut parts = self.state.parts(address, bytes.len())?.into_iter();
        Ok(parts.try_for_each(|(at, part)| self.state.machine.memory.poke(at, &bytes[part]))?)
    }

    fn run(
        &mut self,
        limit: Tick,
        triggers: &Triggers,
        control: &Control,
    ) -> Result<Stop, MachineError> {
        Ok(self.run_to(limit, triggers, control))
    }
}
