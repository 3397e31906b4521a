//! A simulated machine that is kept in the state of a target, at any tick of the present segment.

use crate::epoch::Handle;
use crate::predict::Effects;
use crate::register::{Register, csr};
use crate::trace::{Board, Edit, End, Step, Trace};
use crate::{Connection, Policy, RemoteError, Stepped};
use rustc_hash::{FxHashMap, FxHashSet};
use std::collections::BTreeMap;
use std::sync::Arc;
use strata_base::Control;
use strata_concrete::{ConcreteMachine, Engine, Snapshot};
use strata_isa::{Hart, Model, SlotKind, ir::GlobalId};
use strata_machine::{
    Guest, Halt, Journal, Machine, Memory, Moment, Platform, Segment, Stop, Tick, Trap, Triggers,
};

/// Steps between checkpoints: going back repeats at most this many in the model.
const CHECKPOINT_SPACING: usize = 1024;

pub struct Follower {
    pub(crate) model: Arc<Model>,
    pub(crate) machine: ConcreteMachine,
    pub(crate) handle: Handle,
    pub(crate) board: Board,
    checkpoints: BTreeMap<u64, Snapshot>,
    /// The registers that are neither slots nor scratch.
    pub(crate) context: FxHashSet<GlobalId>,
    pub(crate) float_mask: u64,
    pub(crate) named_csrs: FxHashMap<u32, Option<Register>>,
    /// Whether the model has seen a load-reserved, and so knows of any reservation.
    pub(crate) has_reserved: bool,
    /// A signal that the target has stopped with, and takes when it next moves.
    pub(crate) announced_signal: Option<u8>,
    pub(crate) last_effects: Effects,
}

/// Ends a run of the model alone wherever the target would have to be asked.
#[derive(Clone)]
struct StopsAtTraps;

impl Platform for StopsAtTraps {
    fn snapshot(&self) -> Box<dyn Platform> {
        Box::new(Self)
    }

    fn trap(&mut self, _: &mut Guest, trap: Trap) -> Result<(), Halt> {
        Err(Halt::Trap(trap))
    }
}

impl Follower {
    /// Starts from a target's present state. The model must have its XLEN and environment.
    pub fn attach(model: Arc<Model>, mut connection: Connection) -> Result<Self, RemoteError> {
        connection.learn_registers(&model)?;
        let trace = Trace { board: connection.board.clone(), ..Trace::default() };
        let mut follower = Self::new(model, trace, Some(connection))?;
        follower.begin_segment(Segment(0))?;
        Ok(follower)
    }

    /// Starts at tick 0 of a trace, with no target.
    pub fn replay(model: Arc<Model>, trace: Trace) -> Result<Self, RemoteError> {
        let mut follower = Self::new(model, trace, None)?;
        follower.go_to_start(Segment(0))?;
        Ok(follower)
    }

    fn new(
        model: Arc<Model>,
        trace: Trace,
        connection: Option<Connection>,
    ) -> Result<Self, RemoteError> {
        let machine = ConcreteMachine::new(
            model.clone(),
            model.reset(0)?,
            Memory::new(),
            Box::new(StopsAtTraps),
            Journal::new(),
            Engine::Jit,
        );
        let float_width =
            model.slot_of_kind(SlotKind::Float(0)).map_or(64, |slot| model.slot_info(slot).width);
        Ok(Self {
            machine,
            board: trace.board.clone(),
            handle: Handle::new(trace, connection),
            checkpoints: BTreeMap::new(),
            context: model.registers().map(|(register, _)| register).collect(),
            float_mask: strata_term::mask(float_width) as u64,
            named_csrs: FxHashMap::default(),
            has_reserved: false,
            announced_signal: None,
            last_effects: Effects::default(),
            model,
        })
    }

    /// Forgets history, since the target has moved by an unknown number of instructions.
    pub(crate) fn begin_next_segment(&mut self) -> Result<(), RemoteError> {
        self.begin_segment(Segment(self.machine.moment().segment.0 + 1))
    }

    fn begin_segment(&mut self, segment: Segment) -> Result<(), RemoteError> {
        let start = self.handle.lock().connection()?.state()?;
        self.handle.lock().trace = Trace { board: self.board.clone(), start, ..Trace::default() };
        self.handle.begin_epoch();
        self.go_to_start(segment)
    }

    fn go_to_start(&mut self, segment: Segment) -> Result<(), RemoteError> {
        let start = self.handle.lock().trace.start.clone();
        *self.machine.hart_mut() = self.model.reset(0)?;
        self.machine.set_moment(Moment { segment, tick: Tick(0) });
        self.checkpoints.clear();
        self.has_reserved = false;
        self.arrive(&Step { registers: start, epoch: Some(0), ..Step::default() })
    }

    /// Takes on all that the target was seen to have after a step.
    pub(crate) fn arrive(&mut self, step: &Step) -> Result<(), RemoteError> {
        let delivered = step.signal.iter().flat_map(|signal| &signal.registers);
        for &(register, value) in step.registers.iter().chain(delivered) {
            // Interrupts are the target's to take, so none is ever pending in the model.
            let is_pending = register == csr::MIP || register == Register::Csr(0x144);
            register.set(&self.model, self.machine.hart_mut(), if is_pending { 0 } else { value });
        }
        if let Some(epoch) = step.epoch {
            *self.machine.memory_mut() = self.handle.memory(epoch);
        }
        for (address, bytes) in &step.memory {
            self.machine.memory_mut().poke(*address, bytes)?;
        }
        self.machine.set_moment(Moment { tick: Tick(step.until), ..self.machine.moment() });
        let (edits, steps) = {
            let trace = &self.handle.lock().trace;
            (
                trace.edits.get(&step.until).cloned(),
                trace.step_at(step.until).map_or(trace.steps.len(), |found| found.0),
            )
        };
        edits.into_iter().flatten().try_for_each(|edit| self.apply(&edit))?;
        if steps % CHECKPOINT_SPACING == 0 {
            self.checkpoints.insert(step.until, self.machine.snapshot());
        }
        Ok(())
    }

    fn apply(&mut self, edit: &Edit) -> Result<(), RemoteError> {
        match edit {
            Edit::Register(register, value) => {
                register.set(&self.model, self.machine.hart_mut(), *value)
            }
            Edit::Memory(address, bytes) => self.machine.memory_mut().poke(*address, bytes)?,
        }
        Ok(())
    }

    pub(crate) fn end(&mut self, end: End) -> Stepped {
        let mut shared = self.handle.lock();
        (shared.trace.end, shared.connection) = (Some(end), None);
        Stepped::Ended(end)
    }

    /// A stub that translates addresses cannot serve the model's page-table walk.
    pub(crate) fn refuse_virtual_addresses(&self) -> Result<(), RemoteError> {
        if self.board.is_process || self.handle.lock().connection()?.is_physical {
            return Ok(());
        }
        let [privilege, satp] = [Register::Privilege, csr::SATP]
            .map(|register| register.get(&self.model, self.machine.hart()).unwrap_or_default());
        if privilege != 3 && satp >> (self.board.xlen - 1) != 0 {
            Err(RemoteError::Paging)
        } else {
            Ok(())
        }
    }

    pub fn machine(&self) -> &ConcreteMachine {
        &self.machine
    }

    /// For reading and rehearsing. A change goes through [`Self::edit`].
    pub fn machine_mut(&mut self) -> &mut ConcreteMachine {
        &mut self.machine
    }

    pub fn tick(&self) -> u64 {
        self.machine.tick().0
    }

    /// The tick at which the target stands.
    pub fn last_tick(&self) -> u64 {
        self.handle.lock().trace.length()
    }

    pub fn is_live(&self) -> bool {
        self.handle.lock().connection.is_some()
    }

    pub fn trace(&self) -> Trace {
        self.handle.lock().trace.clone()
    }

    /// Lets a process's memory be fetched by the page, for as long as the model is running on it.
    pub fn set_running(&self, is_running: bool) {
        self.handle.lock().is_running = is_running;
    }

    /// The failure, if there was one, behind memory that was unavailable.
    pub fn take_failure(&self) -> Option<strata_gdb::TargetError> {
        self.handle.lock().failure.take()
    }

    /// What the target has printed through the stub since the last call.
    pub fn take_console(&self) -> Vec<u8> {
        self.handle
            .lock()
            .connection
            .as_mut()
            .map(|connection| connection.client.take_console())
            .unwrap_or_default()
    }

    /// One instruction, on the target if the trace does not have it yet.
    pub fn step(&mut self, policy: Policy, control: &Control) -> Result<Stepped, RemoteError> {
        self.follow(self.tick() + 1, policy, control)
    }

    /// One instruction, or as much of a recorded stride as comes before `limit`.
    pub(crate) fn follow(
        &mut self,
        limit: u64,
        policy: Policy,
        control: &Control,
    ) -> Result<Stepped, RemoteError> {
        let shared = self.handle.lock();
        let recorded =
            shared.trace.step_at(self.tick()).map(|(index, _)| shared.trace.steps[index].clone());
        let (end, is_live) = (shared.trace.end, shared.connection.is_some());
        drop(shared);
        match (recorded, end) {
            (Some(stride), _) if stride.is_stride => self.repeat_stride(&stride, limit, control),
            (None, Some(end)) => Ok(Stepped::Ended(end)),
            (None, None) if !is_live => Ok(Stepped::Exhausted),
            (recorded, _) => self.step_instruction(recorded, policy, control),
        }
    }

    fn repeat_stride(
        &mut self,
        stride: &Step,
        limit: u64,
        control: &Control,
    ) -> Result<Stepped, RemoteError> {
        self.last_effects = Effects::default();
        match self.machine.run_to(Tick(limit.min(stride.until)), &Triggers::default(), control) {
            Stop::Halted(_) => return Err(RemoteError::Stride(self.tick())),
            _ if self.tick() == stride.until => self.finish_stride(stride)?,
            _ => {}
        }
        Ok(Stepped::Agreed(None))
    }

    /// The model must have ended a recorded stride as the target did.
    fn finish_stride(&mut self, stride: &Step) -> Result<(), RemoteError> {
        if self.stride_mismatches(stride).is_empty() {
            self.arrive(stride)
        } else {
            Err(RemoteError::Stride(self.tick()))
        }
    }

    pub fn checkpoint_before(&self, tick: u64) -> u64 {
        self.checkpoints.range(..tick).next_back().map_or(0, |(tick, _)| *tick)
    }

    /// Goes to a tick of the trace. The target does not move.
    pub fn seek(&mut self, tick: u64, control: &Control) -> Result<(), RemoteError> {
        let tick = tick.min(self.last_tick());
        let nearest = self.checkpoint_before(tick + 1);
        if tick < self.tick() || nearest > self.tick() {
            self.machine.restore(&self.checkpoints[&nearest]);
        }
        while self.tick() < tick && !control.is_cancelled() {
            self.follow(tick, Policy::default(), control)?;
        }
        Ok(())
    }

    /// Changes the target, which must be at the present tick.
    pub fn edit(&mut self, edit: Edit) -> Result<(), RemoteError> {
        if self.tick() < self.last_tick() {
            return Err(RemoteError::InThePast(self.last_tick()));
        }
        match &edit {
            Edit::Register(register, value) => {
                self.handle.lock().connection()?.set_register(*register, *value)?
            }
            Edit::Memory(address, bytes) => {
                // Earlier ticks need the old contents.
                self.machine.memory().peek(*address, &mut bytes.clone()).ok();
                self.handle.lock().connection()?.client.write_memory(*address, bytes)?;
                if self.board.may_be_device(*address)
                    && self.machine.memory().peek(*address, &mut [0]).is_err()
                {
                    return Ok(());
                }
            }
        }
        self.apply(&edit)?;
        self.handle.lock().trace.edits.entry(self.tick()).or_default().push(edit);
        self.checkpoints.insert(self.tick(), self.machine.snapshot());
        Ok(())
    }

    /// Gives the target a state that the model reached from `origin`, and starts a new segment.
    /// Returns the number of registers and of bytes that were written.
    pub fn write_back(
        &mut self,
        hart: &Hart,
        memory: &Memory,
        origin: &Memory,
    ) -> Result<(usize, usize), RemoteError> {
        let changes = memory.differences(origin);
        let registers = self.write_registers(hart)?;
        for (address, bytes) in &changes {
            self.handle.lock().connection()?.client.write_memory(*address, bytes)?;
        }
        self.begin_next_segment()?;
        Ok((registers, changes.iter().map(|change| change.1.len()).sum()))
    }

    /// Writes those that the target does not have already, and counts them.
    pub(crate) fn write_registers(&self, hart: &Hart) -> Result<usize, RemoteError> {
        let mut shared = self.handle.lock();
        let connection = shared.connection()?;
        let mut written = 0;
        for (register, present) in connection.state()? {
            if let Some(value) =
                register.get(&self.model, hart).filter(|value| register.differs(*value, present))
            {
                connection.set_register(register, value)?;
                written += 1;
            }
        }
        Ok(written)
    }

    /// Does something to the target that may change its state, and then starts a new segment.
    pub fn disturb<T>(
        &mut self,
        action: impl FnOnce(&mut Connection) -> Result<T, strata_gdb::TargetError>,
    ) -> Result<T, RemoteError> {
        let outcome = action(self.handle.lock().connection()?);
        self.begin_next_segment()?;
        Ok(outcome?)
    }

    /// Runs a command of the stub's own. History is kept unless the registers have changed.
    pub fn monitor(&mut self, command: &str) -> Result<String, RemoteError> {
        let mut shared = self.handle.lock();
        let connection = shared.connection()?;
        let (before, output) =
            (connection.general_registers()?, connection.client.monitor(command)?);
        let has_moved = connection.general_registers()? != before;
        drop(shared);
        if has_moved {
            self.begin_next_segment()?;
        }
        Ok(output)
    }

    /// Lets the target run on. History stays.
    pub fn detach(&mut self) -> Result<(), RemoteError> {
        let connection = self.handle.lock().connection.take();
        Ok(connection.ok_or(RemoteError::Gone)?.client.detach()?)
    }
}

impl Drop for Follower {
    /// Memories that were handed out may outlive the follower, but the connection must not.
    fn drop(&mut self) {
        self.handle.lock().connection = None;
    }
}
