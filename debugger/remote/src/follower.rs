//! A simulated machine that is kept in the state of a target, at any tick of the present segment.

use crate::epoch::{Fetching, Handle};
use crate::observe::SIGSEGV;
use crate::operands::Operands;
use crate::predict::{Effects, Forbidden};
use crate::register::Register;
use crate::trace::{Board, Edit, End, Step, Trace};
use crate::{Adoption, Policy, RemoteError, Stepped, Target};
use rustc_hash::{FxHashMap, FxHashSet};
use std::collections::BTreeMap;
use std::sync::Arc;
use strata_base::Control;
use strata_concrete::{ConcreteMachine, Engine, Snapshot};
use strata_gdb::signal::Handling;
use strata_isa::{Hart, Host, Model, SlotKind, ir::GlobalId};
use strata_machine::{
    Guest, Halt, Journal, Machine, Memory, Moment, Permissions, Platform, Segment, Stop, Tick,
    Trap, Triggers,
};

/// Steps between checkpoints: going back repeats at most this many in the model.
const CHECKPOINT_SPACING: usize = 1024;
/// Strides are checkpointed sooner, once they add up to this many ticks.
const LONGEST_REPLAY: u64 = 1 << 27;

pub struct Follower {
    pub(crate) model: Arc<Model>,
    pub(crate) machine: ConcreteMachine,
    pub(crate) handle: Handle,
    pub(crate) board: Board,
    checkpoints: BTreeMap<u64, Snapshot>,
    /// The registers that are neither slots nor scratch.
    pub(crate) context: FxHashSet<GlobalId>,
    float_mask: u64,
    pub(crate) operands: FxHashMap<u32, Operands>,
    /// Whether the model has seen a load-reserved, and so knows of any reservation.
    pub(crate) has_reserved: bool,
    /// A signal that the target has stopped with, and takes when it next moves.
    pub(crate) announced_signal: Option<u8>,
    /// Signals that came during a stride, and are delivered at the steps after it.
    pub(crate) deferred_signals: Vec<u8>,
    pub(crate) last_effects: Effects,
    /// Whether a hart that would wait gives way to another instead.
    pub(crate) takes_turns: bool,
    /// Which of a process's signals end a run, and which reach it.
    pub signals: Handling,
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
    pub fn attach(
        model: Arc<Model>,
        mut target: impl Target + 'static,
    ) -> Result<Self, RemoteError> {
        target.meet(&model);
        if let Some(missing) = Register::general().find(|register| !target.has(*register)) {
            return Err(RemoteError::NoRegister(missing.name(&model).unwrap_or_default().into()));
        }
        let trace = Trace { board: target.board(), ..Trace::default() };
        let mut follower = Self::new(model, trace, Some(Box::new(target)))?;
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
        target: Option<Box<dyn Target>>,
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
            handle: Handle::new(trace, target),
            checkpoints: BTreeMap::new(),
            context: model.registers().map(|(register, _)| register).collect(),
            float_mask: strata_term::mask(float_width) as u64,
            operands: FxHashMap::default(),
            has_reserved: false,
            announced_signal: None,
            deferred_signals: Vec::new(),
            last_effects: Effects::default(),
            takes_turns: false,
            signals: Handling::default(),
            model,
        })
    }

    /// Forgets history, since the target has moved by an unknown number of instructions.
    pub(crate) fn begin_next_segment(&mut self) -> Result<(), RemoteError> {
        self.begin_segment(Segment(self.machine.moment().segment.0 + 1))
    }

    fn begin_segment(&mut self, segment: Segment) -> Result<(), RemoteError> {
        let start = self.handle.lock().target()?.state()?;
        let mut shared = self.handle.lock();
        shared.earlier_epochs += shared.trace.epochs.len();
        shared.trace = Trace { board: self.board.clone(), start, ..Trace::default() };
        drop(shared);
        self.announced_signal = None;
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
        self.take_on(step.registers.iter().chain(delivered));
        if let Some(epoch) = step.epoch {
            *self.machine.memory_mut() = self.handle.memory(epoch);
        }
        for (address, bytes) in &step.memory {
            self.machine.memory_mut().poke(*address, bytes)?;
        }
        self.machine.set_moment(Moment { tick: Tick(step.until), ..self.machine.moment() });
        let (edits, steps) = {
            let trace = &self.handle.lock().trace;
            (trace.edits.get(&step.until).cloned(), trace.step_at(step.until))
        };
        edits.into_iter().flatten().try_for_each(|edit| self.apply(&edit))?;
        if steps % CHECKPOINT_SPACING == 0
            || self.tick() - self.checkpoint_before(self.tick()) >= LONGEST_REPLAY
        {
            self.keep_checkpoint();
        }
        Ok(())
    }

    pub(crate) fn take_on<'a>(&mut self, registers: impl IntoIterator<Item = &'a (Register, u64)>) {
        for &(register, value) in registers {
            // Interrupts are the target's to take, so none is ever pending in the model.
            let is_pending = register.is_pending_interrupts();
            register.set(&self.model, self.machine.hart_mut(), if is_pending { 0 } else { value });
        }
    }

    pub(crate) fn keep_checkpoint(&mut self) {
        self.checkpoints.insert(self.tick(), self.machine.snapshot());
    }

    /// Counts a tick for an interrupt that a recording took, and that edits will then imitate.
    pub(crate) fn pass_interrupt(&mut self) -> Result<Stepped, RemoteError> {
        let step = Step { until: self.tick() + 1, is_interrupt: true, ..Step::default() };
        self.handle.lock().trace.steps.push(step.clone());
        self.arrive(&step).map(|()| Stepped::Agreed(Some(Adoption::Interrupt)))
    }

    pub(crate) fn end(&mut self, end: End) -> Stepped {
        let mut shared = self.handle.lock();
        (shared.trace.end, shared.target) = (Some(end), None);
        Stepped::Ended(end)
    }

    /// A target's value in the width of the model's register.
    pub(crate) fn as_held(&self, register: Register, value: u64) -> u64 {
        if matches!(register, Register::Float(_)) { value & self.float_mask } else { value }
    }

    pub(crate) fn operands(&mut self, word: u32) -> Operands {
        let model = &self.model;
        let read = || Operands::read(model, &model.disassemble(word).unwrap_or_default());
        *self.operands.entry(word).or_insert_with(read)
    }

    pub fn machine(&self) -> &ConcreteMachine {
        &self.machine
    }

    /// For reading. A change goes through the `set_` methods.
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
        self.handle.lock().target.is_some()
    }

    /// Whether history reaches the end of the program.
    pub fn has_ended(&self) -> bool {
        self.handle.lock().trace.end.is_some()
    }

    /// Whether history is of more than one hart.
    pub fn changes_harts(&self) -> bool {
        self.handle.lock().trace.edits.values().flatten().any(|edit| matches!(edit, Edit::Hart(..)))
    }

    pub fn board(&self) -> &Board {
        &self.board
    }

    pub fn trace(&self) -> Trace {
        self.handle.lock().trace.clone()
    }

    /// Gives the earlier choice.
    pub fn set_fetching(&self, fetching: Fetching) -> Fetching {
        std::mem::replace(&mut self.handle.lock().fetching, fetching)
    }

    /// The failure, if there was one, behind memory that was unavailable.
    pub fn take_failure(&self) -> Option<strata_gdb::TargetError> {
        self.handle.lock().failure.take()
    }

    /// Has `listener` told of what the target prints through the stub.
    pub fn on_output(&self, listener: strata_gdb::Listener) {
        if let Some(target) = &mut self.handle.lock().target {
            target.on_output(listener);
        }
    }

    /// Lends a copy of the state, on which the next instruction can be tried. No stub lists a
    /// process's permissions, so a store that the target faulted on is made to fault here too.
    pub fn rehearse(&mut self, trial: impl FnOnce(&mut Hart, &mut dyn Host)) {
        let is_read_only = {
            let trace = &self.handle.lock().trace;
            match trace.steps.get(trace.step_at(self.tick())) {
                Some(step) => step.signal.as_ref().is_some_and(|signal| signal.read_only),
                None => self.announced_signal == Some(SIGSEGV),
            }
        };
        let before = self.machine.snapshot();
        if is_read_only && let Ok(prediction) = self.predict(before.hart(), Forbidden::Nothing) {
            for (address, bytes) in prediction.effects.stores {
                self.machine
                    .memory_mut()
                    .protect(address, bytes.len() as u64, Permissions::RX)
                    .ok();
            }
        }
        self.machine.rehearse(|_, hart, host| trial(hart, host));
        self.machine.restore(&before);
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
        let recorded = shared.trace.steps.get(shared.trace.step_at(self.tick())).cloned();
        let (end, is_live) = (shared.trace.end, shared.target.is_some());
        drop(shared);
        match (recorded, end) {
            (Some(stride), _) if stride.is_stride => {
                self.repeat_stride(&stride, limit, policy, control)
            }
            (Some(step), _) if step.is_interrupt => {
                self.last_effects = Effects::default();
                self.arrive(&step).map(|()| Stepped::Agreed(Some(Adoption::Interrupt)))
            }
            (None, Some(end)) => Ok(Stepped::Ended(end)),
            (None, None) if !is_live => Ok(Stepped::Exhausted),
            (recorded, _) => self.step_instruction(recorded, policy, control),
        }
    }

    /// The model must end a recorded stride as the target did.
    fn repeat_stride(
        &mut self,
        stride: &Step,
        limit: u64,
        policy: Policy,
        control: &Control,
    ) -> Result<Stepped, RemoteError> {
        let before = policy.checks.then(|| self.machine.snapshot());
        self.last_effects = Effects::default();
        let stop =
            self.machine.run_to(Tick(limit.min(stride.until)), &Triggers::default(), control);
        if self.tick() < stride.until && !matches!(stop, Stop::Halted(_)) {
            return Ok(Stepped::Agreed(None));
        }
        let mismatches = self.stride_mismatches(stride);
        if self.tick() == stride.until && mismatches.is_empty() {
            return self.arrive(stride).map(|()| Stepped::Agreed(None));
        }
        let before = before.ok_or(RemoteError::Stride(stride.until))?;
        self.machine.restore(&before);
        let reason = "the recording holds only the ends of this stride";
        Ok(Stepped::Strayed(self.interval(self.tick()..stride.until, &mismatches, reason)))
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
        while self.tick() < tick && control.check().is_ok() {
            self.follow(tick, Policy::default(), control)?;
        }
        Ok(())
    }
}

impl Drop for Follower {
    /// Memories that were handed out may outlive the follower, but the link to the target must not.
    fn drop(&mut self) {
        self.handle.lock().target = None;
    }
}
