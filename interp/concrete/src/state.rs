//! All that a run depends on, and one tick of it in the evaluator, which is the reference.

use crate::host::{ConcreteHost, Effects, MemoryAccess};
use std::sync::Arc;
use strata_base::Control;
use strata_isa::abi::cause::USER_CALL;
use strata_isa::{Hart, Host, Model};
use strata_machine::{Bus, Guest, Halt, Journal, MachineState, Platform, Segment, Tick, Trap, Use};

/// What one tick did.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct StepRecord {
    pub pc: u64,
    /// The hart's, in order. What a system call reads and writes is not among them.
    pub accesses: Vec<MemoryAccess>,
    pub trap: Option<Trap>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct TrapRecord {
    /// Before the instruction that trapped.
    pub tick: Tick,
    pub pc: u64,
    pub trap: Trap,
}

pub struct State {
    pub model: Arc<Model>,
    pub machine: MachineState,
    pub platform: Box<dyn Platform>,
    pub journal: Journal,
    pub segment: Segment,
    pub tick: Tick,
    pub last_trap: Option<TrapRecord>,
}

impl State {
    pub fn pc(&self) -> u64 {
        self.machine.hart.get(self.model.pc())
    }

    /// A tick that halts leaves no trace but its entries in the journal, which then lie ahead.
    pub fn step(&mut self, control: &Control) -> Result<StepRecord, Halt> {
        let (before, position, pc) =
            (self.machine.hart.clone(), self.journal.position(), self.pc());
        let mut effects = Effects::default();
        if let Err(halt) = self.attempt(&before, &mut effects, control) {
            self.machine.hart = before;
            self.undo(effects, position);
            return Err(halt);
        }
        Ok(StepRecord { pc, accesses: effects.accesses, trap: effects.trap })
    }

    fn attempt(
        &mut self,
        before: &Hart,
        effects: &mut Effects,
        control: &Control,
    ) -> Result<(), Halt> {
        let enters_handler = self.platform.signal_due().is_some();
        if !enters_handler {
            self.execute_beside_host(before, effects, control)?;
        }
        let Self { model, machine, platform, journal, tick, .. } = self;
        let mut guest = Guest { model, machine, journal, tick: *tick, control };
        let (pc, memory) = (before.get(model.pc()), &guest.machine.memory);
        if effects.trap.is_some_and(|trap| trap.cause == strata_isa::abi::cause::BREAKPOINT)
            && strata_machine::is_semihosting_call(pc, |address| memory.peek_value(address, 4).ok())
        {
            let trapped = std::mem::replace(&mut guest.machine.hart, before.clone());
            if platform.semihost(&mut guest)? {
                effects.trap = None;
            } else {
                guest.machine.hart = trapped;
            }
        }
        if enters_handler {
            platform.enter_handler(&mut guest)?;
        }
        self.conclude(pc, effects, control)
    }

    /// Lets the platform answer what the instruction at `pc` has done, and counts the tick.
    pub fn conclude(&mut self, pc: u64, effects: &Effects, control: &Control) -> Result<(), Halt> {
        let Self { model, machine, platform, journal, tick, .. } = self;
        let mut guest = Guest { model, machine, journal, tick: *tick, control };
        if let Some(trap) = effects.trap {
            platform.trap(&mut guest, trap)?;
            // Only RISC-V's platforms can tell a trap that is handled from one that recurs for ever.
            if !model.is_riscv() {
                return Err(Halt::Trap(trap));
            }
        }
        guest.tick = tick.next();
        let is_due = platform.deadline(guest.journal).is_some_and(|due| due <= guest.tick);
        if is_due || effects.waiting || effects.timer_changed || effects.platform_before.is_some() {
            platform.service(&mut guest, effects.waiting)?;
        }
        if let Some(trap) = effects.trap {
            self.last_trap = Some(TrapRecord { tick: self.tick, pc, trap });
        }
        self.tick = self.tick.next();
        Ok(())
    }

    pub fn execute(&mut self, effects: &mut Effects) -> Result<(), Halt> {
        let Self { model, machine, platform, journal, tick, .. } = self;
        let bus = Bus { memory: &mut machine.memory, journal, tick: *tick };
        let mut host = ConcreteHost { bus, platform: &mut **platform, effects };
        model.step(&mut machine.hart, &mut host).map_err(|error| {
            effects.halt.take().unwrap_or_else(|| Halt::Model { message: error.to_string() })
        })
    }

    /// This costs a rehearsal.
    pub fn is_at_system_call(&mut self) -> bool {
        let (_, effects) = self.try_next(|model, hart, host| model.step(hart, host).ok());
        effects.trap.is_some_and(|it| it.cause == USER_CALL)
    }

    pub fn undo_stores(&mut self, accesses: &[MemoryAccess]) {
        for access in accesses.iter().rev().filter(|it| it.kind == Use::Write && !it.device) {
            // It was written a moment ago, so it can be again.
            self.machine.memory.poke_seen(access.address, access.size, access.previous).ok();
        }
    }

    pub fn undo(&mut self, effects: Effects, journal_position: usize) {
        self.undo_stores(&effects.accesses);
        if let Some(platform) = effects.platform_before {
            self.platform = platform;
        }
        self.journal.seek(journal_position);
    }

    pub fn rehearse<R>(&mut self, trial: impl FnOnce(&Model, &mut Hart, &mut dyn Host) -> R) -> R {
        self.try_next(trial).0
    }

    fn try_next<R>(
        &mut self,
        trial: impl FnOnce(&Model, &mut Hart, &mut dyn Host) -> R,
    ) -> (R, Effects) {
        let mut effects = Effects::default();
        let (mut machine, mut platform) = (self.machine.clone(), self.platform.snapshot());
        let position = self.journal.position();
        if self.has_stores_ahead() {
            let (Self { model, journal, tick, .. }, control) = (&mut *self, &Control::default());
            let guest = &mut Guest { model, machine: &mut machine, journal, tick: *tick, control };
            // The tick itself reports a log that cannot be read.
            platform.take_in(guest, None).ok();
        }
        let bus = Bus { memory: &mut machine.memory, journal: &mut self.journal, tick: self.tick };
        let mut host = ConcreteHost { bus, platform: &mut *platform, effects: &mut effects };
        let result = trial(&self.model, &mut machine.hart, &mut host);
        self.journal.seek(position);
        (result, effects)
    }
}
