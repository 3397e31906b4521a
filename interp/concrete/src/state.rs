//! All that a run depends on, and one tick of it in the evaluator, which is the reference.

use crate::host::{ConcreteHost, Effects, MemoryAccess};
use crate::probe;
use std::ops::Range;
use std::sync::Arc;
use strata_base::Control;
use strata_isa::{Hart, Host, Model};
use strata_machine::{
    Bus, Guest, Halt, Journal, MachineError, Memory, Platform, Segment, Tick, Trap, Use,
};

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
    pub hart: Hart,
    pub memory: Memory,
    pub platform: Box<dyn Platform>,
    pub journal: Journal,
    pub segment: Segment,
    pub tick: Tick,
    pub last_trap: Option<TrapRecord>,
}

impl State {
    pub fn pc(&self) -> u64 {
        self.hart.get(self.model.pc())
    }

    /// The physical address of each part of a buffer that is at a virtual one.
    pub fn parts(
        &self,
        address: u64,
        length: usize,
    ) -> Result<Vec<(u64, Range<usize>)>, MachineError> {
        let stretches = probe::stretches(self, address, length as u64, &mut drop).into_iter();
        let part = |(start, physical, length): (u64, Option<u64>, u64)| {
            let offset = start.wrapping_sub(address) as usize;
            let physical = physical.ok_or(MachineError::Untranslated { address: start })?;
            Ok((physical, offset..offset + length as usize))
        };
        stretches.map(part).collect()
    }

    pub fn read_bytes(&self, address: u64, bytes: &mut [u8]) -> Result<(), MachineError> {
        let mut parts = self.parts(address, bytes.len())?.into_iter();
        Ok(parts.try_for_each(|(at, part)| self.memory.peek(at, &mut bytes[part]))?)
    }

    /// A tick that halts leaves no trace but its entries in the journal, which then lie ahead.
    pub fn step(&mut self, control: &Control) -> Result<StepRecord, Halt> {
        let (before, position, pc) = (self.hart.clone(), self.journal.position(), self.pc());
        let mut effects = Effects::default();
        if let Err(halt) = self.attempt(&mut effects, control) {
            self.hart = before;
            self.undo(effects, position);
            return Err(halt);
        }
        if let Some(trap) = effects.trap {
            self.last_trap = Some(TrapRecord { tick: self.tick, pc, trap });
        }
        self.tick = self.tick.next();
        Ok(StepRecord { pc, accesses: effects.accesses, trap: effects.trap })
    }

    fn attempt(&mut self, effects: &mut Effects, control: &Control) -> Result<(), Halt> {
        let Self { model, hart, memory, platform, journal, tick, .. } = self;
        let bus = Bus { memory, journal, tick: *tick };
        if let Err(error) =
            model.step(hart, &mut ConcreteHost { bus, platform: &mut **platform, effects })
        {
            let failure = || Halt::Model { message: error.to_string() };
            return Err(effects.halt.take().unwrap_or_else(failure));
        }
        let mut guest = Guest { model, hart, memory, journal, tick: *tick, control };
        if let Some(trap) = effects.trap {
            platform.trap(&mut guest, trap)?;
            // Only RISC-V's platforms can tell a trap that is handled from one that recurs for ever.
            if !model.is_riscv() {
                return Err(Halt::Trap(trap));
            }
        }
        guest.tick = tick.next();
        let is_due = platform.deadline().is_some_and(|deadline| deadline <= guest.tick);
        if is_due || effects.waiting || effects.platform_before.is_some() {
            platform.service(&mut guest, effects.waiting)?;
        }
        Ok(())
    }

    fn undo(&mut self, effects: Effects, journal_position: usize) {
        for access in effects.accesses.iter().rev().filter(|it| it.kind == Use::Write && !it.device)
        {
            // It was written a moment ago, so it can be again.
            self.memory.poke_value(access.address, access.size, access.previous).ok();
        }
        if let Some(platform) = effects.platform_before {
            self.platform = platform;
        }
        self.journal.seek(journal_position);
    }

    pub fn rehearse<R>(&mut self, trial: impl FnOnce(&Model, &mut Hart, &mut dyn Host) -> R) -> R {
        let (mut memory, mut platform) = (self.memory.clone(), self.platform.snapshot());
        let position = self.journal.position();
        let bus = Bus { memory: &mut memory, journal: &mut self.journal, tick: self.tick };
        let mut host =
            ConcreteHost { bus, platform: &mut *platform, effects: &mut Effects::default() };
        let result = trial(&self.model, &mut self.hart.clone(), &mut host);
        self.journal.seek(position);
        result
    }
}
