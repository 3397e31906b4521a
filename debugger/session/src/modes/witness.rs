//! An execution of several harts, as a run that can be stepped.
//!
//! A tick is one instruction of one hart, and shared accesses come in global memory order. So a
//! hart's instructions can come out of program order, each with the registers that it had in
//! program order. The execution is fixed: it can be looked at and not changed.

use std::sync::Arc;
use strata_base::Control;
use strata_history::{Change, Execution};
use strata_isa::{Hart, Host, HostStop, Model, Request, Slot};
use strata_machine::{
    Halt, HartId, Machine, MachineError, Memory, Mode, Moment, Stop, Tick, Triggers, Use, Value,
    WatchKind,
};
use strata_protocol::view::HartColumn;
use strata_protocol::{Error, View};
use strata_term::Term;
use strata_weak::{Turn, Witness};

pub(crate) struct Interleaving {
    model: Arc<Model>,
    names: Vec<String>,
    turns: Vec<Turn>,
    /// Each pair that is out of program order, and why no rule orders it.
    reorderings: Vec<String>,
    /// As it is after the stores so far, in global memory order.
    memory: Memory,
    /// For each turn that has been taken, what its store overwrote.
    overwritten: Vec<u64>,
}

fn fixed() -> MachineError {
    MachineError::Unsupported { mode: Mode::Concrete, what: "change a witness".into() }
}

impl Interleaving {
    pub fn new(witness: &Witness, control: &Control) -> Result<Self, Error> {
        let scenario = &witness.scenario;
        let turns = witness.schedule(control).map_err(Error::part)?;
        if turns.is_empty() {
            return Err(Error::refused("no hart runs an instruction"));
        }
        Ok(Self {
            model: scenario.model.clone(),
            names: scenario.hart_names().map(str::to_owned).collect(),
            turns,
            reorderings: witness.reorderings(),
            memory: scenario.memory.clone(),
            overwritten: Vec::new(),
        })
    }

    /// Whether the next instruction is one of the numbered accesses and fences.
    pub fn is_at_shared_access(&self) -> bool {
        self.next_turn().is_some_and(|turn| turn.note.is_some())
    }

    fn next_turn(&self) -> Option<&Turn> {
        self.turns.get(self.overwritten.len())
    }

    pub fn has_finished(&self) -> bool {
        self.next_turn().is_none()
    }

    /// The next turn, or at the end the last.
    fn shown_turn(&self) -> &Turn {
        &self.turns[self.overwritten.len().min(self.turns.len() - 1)]
    }

    fn shown_hart(&self) -> &Hart {
        self.next_turn().map_or(&self.shown_turn().after, |turn| &turn.before)
    }

    /// What the shown hart has run before this point in program order, the latest first: the tick of
    /// each instruction, and whether it changed `slot`.
    pub fn earlier_in_program_order(&self, slot: Slot) -> Vec<(Tick, bool)> {
        let shown = self.shown_turn();
        let end = shown.index + usize::from(self.has_finished());
        let mut earlier: Vec<(u64, &Turn)> = (0..).zip(&self.turns).collect();
        earlier.retain(|(_, turn)| turn.hart == shown.hart && turn.index < end);
        earlier.sort_by_key(|(_, turn)| turn.index);
        let has_changed = |turn: &Turn| turn.before.get(slot) != turn.after.get(slot);
        earlier.into_iter().rev().map(|(tick, turn)| (Tick(tick), has_changed(turn))).collect()
    }

    /// Which hart runs next, and what its instruction means to the others.
    pub fn remark(&self) -> Option<String> {
        let turn = self.next_turn()?;
        let hart = format!("hart {} ({})", turn.hart, self.names[turn.hart]);
        Some(turn.note.as_ref().map_or(hart.clone(), |note| format!("{hart}: {note}")))
    }

    fn take_turn(&mut self) -> Result<(), MachineError> {
        let mut old = 0;
        if let Some((address, size, value)) = self.shown_turn().store {
            old = self.memory.peek_value(address, size)?;
            self.memory.poke_value(address, size, value)?;
        }
        self.overwritten.push(old);
        Ok(())
    }

    fn undo_turn(&mut self) -> Result<(), MachineError> {
        if let Some((old, (address, size, _))) = self.overwritten.pop().zip(self.shown_turn().store)
        {
            self.memory.poke_value(address, size, old)?;
        }
        Ok(())
    }

    /// The trigger that the turn just taken has hit.
    fn hit(&self, triggers: &Triggers) -> Option<Stop> {
        let (turn, old) =
            self.turns.iter().zip(&self.overwritten).nth(self.overwritten.len() - 1)?;
        let accesses = [(Use::Read, turn.load), (Use::Write, turn.store)];
        let watched = triggers.watches.iter().find_map(|&watch| {
            accesses.iter().find_map(|&(access, made)| {
                let (address, size, value) = made?;
                let is_idle = watch.kind == WatchKind::Change && value == *old;
                let address = watch.overlap(address, size.into())?;
                (watch.kind.concerns(access) && !is_idle).then_some(Stop::Watch { watch, address })
            })
        });
        let changed =
            triggers.registers.iter().find(|&&slot| turn.before.get(slot) != turn.after.get(slot));
        let address = self.shown_hart().get(self.model.pc());
        let is_set = triggers.breakpoints.iter().any(|breakpoint| breakpoint.address == address);
        watched
            .or(changed.map(|&slot| Stop::Register { slot }))
            .or(is_set.then_some(Stop::Breakpoint { address }))
    }
}

impl Machine for Interleaving {
    fn mode(&self) -> Mode {
        Mode::Concrete
    }

    fn model(&self) -> &Arc<Model> {
        &self.model
    }

    fn moment(&self) -> Moment {
        Moment { tick: Tick(self.overwritten.len() as u64), ..Moment::default() }
    }

    fn hart_count(&self) -> u32 {
        self.names.len() as u32
    }

    fn current_hart(&self) -> HartId {
        HartId(self.shown_turn().hart as u32)
    }

    fn register(&mut self, slot: Slot) -> Result<Value, MachineError> {
        Ok(self.shown_hart().term(slot).into())
    }

    fn set_register(&mut self, _: Slot, _: Value) -> Result<(), MachineError> {
        Err(fixed())
    }

    fn load(&mut self, address: u64, size: u32) -> Result<Value, MachineError> {
        Ok(Value::Known { bits: self.memory.peek_value(address, size)?, width: 8 * size })
    }

    fn store(&mut self, _: u64, _: Value) -> Result<(), MachineError> {
        Err(fixed())
    }

    fn run(&mut self, limit: Tick, triggers: &Triggers, _: &Control) -> Result<Stop, MachineError> {
        while self.moment().tick < limit {
            if self.next_turn().is_none() {
                return Ok(Stop::Halted(Halt::Returned));
            }
            self.take_turn()?;
            if let Some(stop) = self.hit(triggers) {
                return Ok(stop);
            }
        }
        Ok(Stop::Limit)
    }
}

impl Execution for Interleaving {
    fn machine(&mut self) -> &mut dyn Machine {
        self
    }

    fn hart(&mut self) -> &Hart {
        self.shown_hart()
    }

    fn pc(&mut self) -> u64 {
        self.shown_hart().get(self.model.pc())
    }

    fn start(&self) -> Tick {
        Tick(0)
    }

    fn end(&self) -> Tick {
        Tick(self.turns.len() as u64)
    }

    fn advance(
        &mut self,
        limit: Tick,
        triggers: &Triggers,
        control: &Control,
    ) -> Result<Stop, Error> {
        Ok(self.run(limit, triggers, control)?)
    }

    fn seek(&mut self, tick: Tick, control: &Control) -> Result<Stop, Error> {
        while self.moment().tick > tick {
            self.undo_turn()?;
        }
        self.advance(tick, &Triggers::default(), control)
    }

    fn rehearse(&mut self, trial: &mut dyn FnMut(&mut Hart, &mut dyn Host)) -> Result<(), Error> {
        let turn = self.next_turn().ok_or_else(|| Error::refused("every hart has finished"))?;
        trial(&mut turn.before.clone(), &mut Prompter { memory: &self.memory, turn });
        Ok(())
    }

    fn change(&mut self, _: Change) -> Result<Option<String>, Error> {
        Err(fixed().into())
    }

    fn decorate(&mut self, view: &mut View) {
        (view.timeline.end, view.timeline.finished) = (self.end().0, true);
        let column = |(hart, name)| HartColumn {
            title: format!("hart {hart}: {name}"),
            ..HartColumn::default()
        };
        view.harts = self.names.iter().enumerate().map(column).collect();
        view.reorderings = self.reorderings.clone();
        for (tick, turn) in (0..).zip(&self.turns) {
            view.harts[turn.hart].overtaking.extend(turn.overtakes.then_some(tick));
            view.harts[turn.hart].events.extend(turn.note.clone().map(|note| (tick, note)));
        }
    }
}

/// Gives an instruction's load the value that it has in the witness, which memory need not hold.
struct Prompter<'a> {
    memory: &'a Memory,
    turn: &'a Turn,
}

impl Host for Prompter<'_> {
    fn permits(&mut self, _: &Request) -> Result<Term, HostStop> {
        Ok(Term::TRUE)
    }

    fn read(&mut self, request: &Request) -> Result<Term, HostStop> {
        let address = request.address.as_u64().ok_or(HostStop)?;
        let value = match self.turn.load {
            Some((at, size, value)) if (at, size) == (address, request.size) => value,
            _ => self.memory.peek_value(address, request.size).map_err(|_| HostStop)?,
        };
        Ok(Term::constant(8 * request.size, value.into()))
    }

    fn write(&mut self, _: &Request, _: Term) -> Result<(), HostStop> {
        Ok(())
    }

    fn trap(&mut self, _: Term, _: Term) -> Result<(), HostStop> {
        Ok(())
    }
}
