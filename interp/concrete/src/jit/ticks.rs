//! One tick outside compiled code: an ordinary instruction, a change of control, a trap, or an
//! access to a device.

use super::forms::{FormId, Kind, Writes};
use super::interpret::{Interpreter, Refusal};
use super::template::{Class, Template};
use super::{Jit, Pause};
use crate::host::{ConcreteHost, Effects};
use crate::state::State;
use smallvec::SmallVec;
use strata_base::Control;
use strata_isa::abi::cause::BREAKPOINT;
use strata_isa::trace::Notices;
use strata_isa::{AccessKind, Fetched, Slot};
use strata_machine::{Bus, Halt, Memory, Stop, Trap};

/// Cells, each with what it held.
type Replaced = SmallVec<[(usize, u64); 8]>;

impl Jit {
    /// Whether a breakpoint at the pc may stop the run.
    pub(super) fn may_break(&mut self, memory: &mut Memory, pc: u64) -> bool {
        let Some(unless) = self.breakpoints.get(&pc).filter(|_| self.done > 0) else {
            return false;
        };
        unless.fix(0, &mut self.values);
        let (mmu, values) = (&mut self.mmu, &mut self.values);
        Interpreter { mmu, memory, values, answer: None, hit: None }.run(unless, pc).is_err()
    }

    /// Of a template whose fixed nodes have their values.
    pub(super) fn writes_watched_cell(&self, template: &Template) -> bool {
        !self.watched_cells.is_empty() && self.writes_any(template, &self.watched_cells)
    }

    fn writes_any(&self, template: &Template, cells: &[u16]) -> bool {
        template.writes.iter().any(|write| cells.contains(&(self.values[write.0.index()] as u16)))
    }

    /// Runs the instruction that was last decoded.
    pub(super) fn interpret(
        &mut self,
        state: &mut State,
        id: FormId,
        fetched: Fetched,
        control: &Control,
    ) -> Option<Pause> {
        let (pc, kind) = (self.pc(), self.forms[id].kind);
        let premise = if let Kind::Ordinary { premise, .. } = kind { Some(premise) } else { None };
        let is_paced = premise.is_some_and(|it| self.mmu.view().admits(it, &self.forms.premises));
        if !is_paced {
            self.count_ticks();
        }
        let Some(template) = &self.forms[id].template else { return Some(Pause::Evaluate) };
        let is_noticed =
            template.trap.is_some() || self.forms[id].notices != Notices::default() || self.is_due;
        let changes_control = kind.writes() != Writes::Slots;
        if self.watches_csrs && (changes_control || self.writes_any(template, &self.behind_csrs))
            || is_noticed && !self.may_call_platform
            // Stores could not be undone if the platform then failed.
            || is_noticed && !template.stores.is_empty()
        {
            return Some(Pause::Evaluate);
        }
        let (mmu, memory, values) = (&mut self.mmu, &mut state.machine.memory, &mut self.values);
        let mut interpreter = Interpreter { mmu, memory, values, answer: None, hit: None };
        let hit = match interpreter.run(template, pc) {
            Ok(()) => interpreter.hit.map(|(_, stop)| stop),
            Err(Refusal::Device(address)) => {
                return Some(self.access_device(state, id, address, control));
            }
            Err(Refusal::Linked(_)) => return Some(Pause::Evaluate),
            Err(Refusal::Evaluator) => {
                return Some(self.fault(state, Some((id, fetched)), control));
            }
        };
        let trap = template.trap.map(|it| it.map(|id| self.values[id.index()]));
        let trap = trap.map(|[cause, value]| Trap { cause, value });
        if is_noticed {
            return self.conclude(state, id, trap, fetched.length, control);
        }
        let replaced = self.write_cells(id, is_paced);
        self.statistics.interpreted += 1;
        self.done += 1;
        if !is_paced {
            self.counted = self.done;
        }
        let cells = self.mmu.cells();
        let has_changed = |cell: &&u16| {
            replaced.iter().any(|&(it, old)| it == usize::from(**cell) && cells[it] != old)
        };
        let changed = self
            .watched_cells
            .iter()
            .find(has_changed)
            .map(|&cell| Stop::Register { slot: Slot(cell) });
        if let Some(stop) = hit.or(changed) {
            return Some(Pause::Hit(stop));
        }
        let goes_on = if kind.writes() == Writes::Control {
            self.can_go_on()
        } else {
            !self.mmu.has_lost_watches()
        };
        (!goes_on).then_some(Pause::Look)
    }

    /// After a change to the control registers.
    pub(super) fn can_go_on(&mut self) -> bool {
        self.count_ticks();
        !self.follow_control() && !self.mmu.has_lost_watches()
    }

    /// The rest of a tick that traps, waits or sets a timer, or that ends at the platform's deadline.
    pub(super) fn conclude(
        &mut self,
        state: &mut State,
        id: FormId,
        trap: Option<Trap>,
        length: u8,
        control: &Control,
    ) -> Option<Pause> {
        // A breakpoint may be a call to the debugger, which takes the hart as it was.
        if trap.is_some_and(|trap| trap.cause == BREAKPOINT) {
            return Some(Pause::Evaluate);
        }
        let Some((cell, result)) = trap.and_then(|trap| self.call_quickly(state, trap)) else {
            let Notices { waits: waiting, timer_changed } = self.forms[id].notices;
            let effects = Effects { trap, waiting, timer_changed, ..Effects::default() };
            let position = state.journal.position();
            return Some(self.call_platform(state, id, Ok(effects), position, control));
        };
        self.write_cells(id, false);
        let cells = self.mmu.view().frame.hart_mut();
        (cells[cell], cells[self.pc_cell]) =
            (result, cells[self.pc_cell].wrapping_add(length.into()));
        self.statistics.interpreted += 1;
        self.done += 1;
        self.counted = self.done;
        None
    }

    /// Makes the writes of a template that has been run. Those to the counters may be left to the
    /// view's pace.
    fn write_cells(&mut self, id: FormId, is_paced: bool) -> Replaced {
        let (form, cells, mut replaced) =
            (&self.forms[id], self.mmu.view().frame.hart_mut(), Replaced::new());
        let template = form.template.as_ref().expect("it has been run");
        let value = |id: super::template::Id| self.values[id.index()];
        let writes = template.writes.iter().map(|&(cell, new)| (value(cell) as usize, value(new)));
        for (cell, new) in writes.chain([(self.pc_cell, value(template.result))]) {
            replaced.push((cell, std::mem::replace(&mut cells[cell], new)));
        }
        if let (Kind::Ordinary { premise, .. }, false) = (form.kind, is_paced) {
            for &(cell, step) in self.forms.premises.pace(self.forms.premises[premise].pace) {
                let cell = usize::from(cell);
                replaced.push((cell, cells[cell]));
                cells[cell] = cells[cell].wrapping_add(step);
            }
        }
        replaced
    }

    /// For an instruction that does nothing with memory but one plain load or store.
    fn access_device(
        &mut self,
        state: &mut State,
        id: FormId,
        address: u64,
        control: &Control,
    ) -> Pause {
        let (pc, tick) = (self.pc(), state.tick.after(self.done));
        let template = self.forms[id].template.as_ref().expect("it has been tried");
        let mut places = template.places();
        let (Some(place), None) = (places.next(), places.next()) else { return Pause::Evaluate };
        let (mmu, memory, values) = (&mut self.mmu, &mut state.machine.memory, &mut self.values);
        let mut interpreter = Interpreter { mmu, memory, values, answer: Some(0), hit: None };
        // The guard does not depend on the answer.
        if !self.may_call_platform
            || place.class == Class::Atomic
            || interpreter.run(template, pc).is_err()
        {
            return Pause::Evaluate;
        }
        let (mut effects, position) = (Effects::default(), state.journal.position());
        let bus = Bus { memory: interpreter.memory, journal: &mut state.journal, tick };
        let mut host = ConcreteHost { bus, platform: &mut *state.platform, effects: &mut effects };
        let size = place.size.into();
        let answer = match template.stores.first() {
            Some((_, value)) => {
                let value = interpreter.values[value.index()] & u64::MAX >> (64 - 8 * size);
                host.write_at(AccessKind::Store, address, size, value).map(|()| 0)
            }
            None => host.read_at(AccessKind::Load, address, size),
        };
        interpreter.answer = answer.ok();
        let outcome = if answer.is_ok() && interpreter.run(template, pc).is_ok() {
            Ok(effects)
        } else {
            Err(effects)
        };
        drop(places);
        self.call_platform(state, id, outcome, position, control)
    }

    /// Ends the run with a tick whose template has been run, and that the platform must hear of.
    /// `position` is the journal's before it.
    fn call_platform(
        &mut self,
        state: &mut State,
        id: FormId,
        outcome: Result<Effects, Effects>,
        position: usize,
        control: &Control,
    ) -> Pause {
        self.count_ticks();
        let (pc, is_done) = (self.pc(), outcome.is_ok());
        let (Ok(mut effects) | Err(mut effects)) = outcome;
        let replaced = self.write_cells(id, false);
        self.hand_back(state);
        let concluded = match effects.halt.take() {
            None if is_done => state.conclude(pc, &effects, control),
            halt => Err(halt.expect("a device that fails says why")),
        };
        let Err(halt) = concluded else {
            self.statistics.interpreted += 1;
            return Pause::Look;
        };
        let cells = self.mmu.view().frame.hart_mut();
        replaced.into_iter().rev().for_each(|(cell, old)| cells[cell] = old);
        self.mmu.overwrite(&mut state.machine.hart);
        state.undo(effects, position);
        Pause::Hit(if halt == Halt::Interrupted { Stop::Cancelled } else { Stop::Halted(halt) })
    }
}
