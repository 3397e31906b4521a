//! The fast tiers, which run traces of the model in place of the evaluator wherever they can.
//!
//! Nothing here knows an instruction. A trace is lowered to a [`template`], which serves all the
//! words of one of the [`forms`]. Templates are gathered into [`blocks`] of host [`code`], and the
//! [`interpret`]er runs what that declines. Each tier can decline an instruction before any of its
//! effects, and the tier below then runs it.
//!
//! While these tiers run, the hart is the cells of the present view's [`frame`].

mod blocks;
mod code;
mod faults;
mod forms;
mod frame;
mod interpret;
mod interrupts;
mod memory;
mod pins;
mod premises;
mod quick_calls;
mod shelf;
mod template;
#[cfg(test)]
mod tests;
mod ticks;
mod x64;

use crate::state::State;
use crate::statistics::Statistics;
use crate::tripwires::Tripwires;
use blocks::Draft;
use code::{Code, Exit, LinkId, Reason};
use faults::Faults;
use forms::{FormId, Forms, Kind, Writes};
use interrupts::Interrupts;
use memory::{BlockId, Mmu};
use pins::Pins;
use quick_calls::CallCells;
use rustc_hash::FxHashMap;
use std::sync::Arc;
use strata_base::Control;
use strata_isa::trace::CellMap;
use strata_isa::{Fetched, Model, SlotKind, Value};
use strata_machine::{Memory, Stop};
use strata_term::{Op, Term, post_order};
use template::{MOST_NODES, Template, Traits};
use x64::{Caller, MOST_FUEL};

const LONGEST_INSTRUCTION: usize = 4;
/// Nothing is compiled for fewer ticks than this.
const FEWEST_TO_COMPILE: u64 = 100;
/// Turns of the dispatcher between two looks at the control.
const LOOK_PERIOD: u32 = 256;
/// A run pauses after copying this many pages, so that its caller can mind a budget.
const COPIES_PER_RUN: u64 = 1024;
/// A guest that keeps making new forms or values has them all dropped at this count.
const MOST_FORMS: usize = 1 << 16;

#[derive(Debug, PartialEq, Eq)]
pub enum Pause {
    /// The ticks are used up, the platform has had a say, a breakpoint may be hit, or the run may be
    /// cancelled.
    Look,
    /// The next instruction is the evaluator's.
    Evaluate,
    Hit(Stop),
}

/// How the dispatcher came to the pc.
#[derive(Clone, Copy)]
enum Arrival {
    /// Where a block may start.
    Afresh,
    By(LinkId),
    /// At a block that may no longer be the one for it.
    Doubting(BlockId),
    /// At an instruction that compiled code has left to the interpreter.
    Declined,
    /// In the middle of a block, which is not worth another.
    Midway,
}

pub struct Jit {
    mmu: Mmu,
    forms: Forms,
    faults: Faults,
    interrupts: Interrupts,
    /// `None` until the first run that is long enough, and on a host that cannot run compiled code.
    code: Option<Code>,
    pins: Pins,
    /// Whether the code is for other pins than those that have now been chosen.
    has_new_pins: bool,
    has_tried_host: bool,
    fewest_to_compile: u64,
    /// Of the nodes of the template in hand.
    values: Vec<u64>,
    draft: Draft,
    pc_cell: usize,
    call_cells: Option<CallCells>,
    /// The length of the shortest instruction.
    alignment: u64,

    is_armed: bool,
    /// Each condition, and a template whose guard fails where the breakpoint may stop.
    conditions: FxHashMap<u64, Term>,
    breakpoints: FxHashMap<u64, Template>,
    watched_cells: Vec<u16>,
    /// Those of them that only the evaluator may change, since a watched CSR may change with them.
    behind_csrs: Vec<u16>,
    watches_csrs: bool,
    /// Whether the triggers let the platform act with no one comparing the machine before and after.
    may_call_platform: bool,
    /// Whether they, or the model, leave every tick to the evaluator.
    is_idle: bool,

    /// In this call of `run`: the ticks allowed, those done, and those that the counters include.
    ticks: u64,
    done: u64,
    counted: u64,
    /// Whether its one tick ends at the platform's deadline.
    is_due: bool,
    statistics: Statistics,
}

impl Jit {
    pub fn new(model: &Arc<Model>) -> Box<Self> {
        let (mut map, allows_misaligned) =
            (CellMap::new(model), model.call("strata_allows_misaligned", &[]));
        let traits = Traits {
            pc: model.pc().0,
            float_flags: model.slot("fflags").map(|slot| slot.0),
            vector_cells: (model.slots().len() - model.vector_slots().len()) as u16
                ..model.slots().len() as u16,
            allows_misaligned: matches!(allows_misaligned, Ok(Value::Bool(true))),
        };
        Box::new(Self {
            forms: Forms::new(&mut map),
            mmu: Mmu::new(map, traits),
            faults: Faults::default(),
            interrupts: Interrupts::default(),
            code: None,
            pins: Pins::new(model),
            has_new_pins: false,
            has_tried_host: false,
            fewest_to_compile: FEWEST_TO_COMPILE,
            values: vec![0; MOST_NODES + 64],
            draft: Draft::default(),
            call_cells: CallCells::of(model),
            pc_cell: model.pc().index(),
            alignment: model.instruction_length(0).map_or(1, u64::from),
            is_armed: false,
            conditions: FxHashMap::default(),
            breakpoints: FxHashMap::default(),
            watched_cells: Vec::new(),
            behind_csrs: Vec::new(),
            watches_csrs: false,
            may_call_platform: true,
            is_idle: false,
            ticks: 0,
            done: 0,
            counted: 0,
            is_due: false,
            statistics: Statistics::default(),
        })
    }

    pub fn compile_eagerly(&mut self) {
        self.fewest_to_compile = 0;
    }

    pub fn statistics(&self) -> Statistics {
        let (traces, trace_time) = (self.forms.traced, self.forms.time);
        Statistics { traces, trace_time, tlb_fills: self.mmu.fills, ..self.statistics }
    }

    /// The triggers have changed.
    pub fn disarm(&mut self) {
        self.is_armed = false;
    }

    fn arm(&mut self, tripwires: &Tripwires) {
        let (model, triggers) = (self.mmu.map.model().clone(), &tripwires.triggers);
        let is_counter = |cell: u16| {
            model.slots().get(usize::from(cell)).is_some_and(|it| it.kind == SlotKind::Counter)
        };
        let before = std::mem::replace(&mut self.conditions, tripwires.conditions.clone());
        for (pc, _) in before.iter().filter(|(pc, old)| self.conditions.get(pc) != Some(old)) {
            self.breakpoints.remove(pc);
            self.mmu.code.end_blocks_at(*pc);
        }
        for (&pc, &condition) in
            self.conditions.iter().filter(|(pc, new)| before.get(pc) != Some(new))
        {
            // The evaluator's side decides, so a condition that cannot be lowered can be taken as true.
            let counts = post_order([condition])
                .iter()
                .any(|it| matches!(it.op(), Op::Register(cell) if is_counter(cell)));
            let conditions = [condition, Term::TRUE].into_iter().skip(counts.into());
            let mut templates = conditions.filter_map(|it| Template::unless(it, &self.mmu.traits));
            self.breakpoints.insert(pc, templates.next().expect("a constant can be lowered"));
            self.mmu.code.end_blocks_at(pc);
        }
        self.bury_dead_blocks();
        self.behind_csrs = tripwires.behind_csrs.iter().map(|slot| slot.0).collect();
        let watched: Vec<_> =
            triggers.registers.iter().map(|slot| slot.0).chain(self.behind_csrs.clone()).collect();
        self.is_idle = self.mmu.map.count() > frame::cell::MOST
            || watched.iter().any(|&cell| usize::from(cell) == self.pc_cell || is_counter(cell));
        let is_stricter = watched.iter().any(|cell| !self.watched_cells.contains(cell))
            || !self.watches_csrs && !triggers.csrs.is_empty();
        (self.watched_cells, self.watches_csrs) = (watched, !triggers.csrs.is_empty());
        if is_stricter {
            self.forget_code();
        }
        self.may_call_platform = triggers.watches.is_empty()
            && self.watched_cells.is_empty()
            && !self.watches_csrs
            && triggers.system_calls.is_none();
        self.mmu.set_watches(&triggers.watches);
        self.is_armed = true;
    }

    fn forget_code(&mut self) {
        self.mmu.forget_memory();
        self.mmu.code = Default::default();
        let (model, pinned) = (self.mmu.map.model(), self.pins.pinned());
        self.code = self.code.take().map(|code| Code::in_arena(code.native, model, pinned));
    }

    fn is_overgrown(&self) -> bool {
        self.code.as_ref().is_some_and(|code| code.is_full(self.mmu.code.units))
            || self.forms.count() + self.mmu.map.numbered_values().len() > MOST_FORMS
            || self.mmu.is_overgrown()
    }

    /// Runs at most `ticks` ticks, or for 0 the one that ends at the platform's deadline. A breakpoint
    /// at the first instruction is not heeded.
    pub fn run(
        &mut self,
        state: &mut State,
        tripwires: &Tripwires,
        ticks: u64,
        control: &Control,
    ) -> Pause {
        if self.is_overgrown() {
            let (fewest_to_compile, statistics) = (self.fewest_to_compile, self.statistics);
            self.code = None;
            *self = *Self::new(&state.model);
            (self.fewest_to_compile, self.statistics) = (fewest_to_compile, statistics);
        }
        if std::mem::take(&mut self.has_new_pins) {
            self.forget_code();
        }
        if !self.is_armed {
            self.arm(tripwires);
        }
        if self.is_idle {
            return Pause::Evaluate;
        }
        self.mmu.synchronise(&mut state.machine.memory);
        self.mmu.read(&state.machine.hart);
        self.judge_suspect(state);
        let is_interrupted = self.follow_control();
        if !is_interrupted && self.mmu.has_lost_watches() {
            self.mmu.locate_watches(state);
        }
        if ticks >= self.fewest_to_compile && !std::mem::replace(&mut self.has_tried_host, true) {
            self.code = Code::new(&state.model, self.pins.pinned());
        }
        (self.ticks, self.done, self.counted, self.is_due) = (ticks.max(1), 0, 0, ticks == 0);
        let pause = if is_interrupted {
            self.fault(state, None, control)
        } else {
            self.dispatch(state, control)
        };
        if self.done > 0 {
            self.count_ticks();
            self.hand_back(state);
        }
        pause
    }

    /// Takes in a change to the control registers, and says whether an interrupt is now due.
    #[inline]
    fn follow_control(&mut self) -> bool {
        self.mmu.views.follow(self.mmu.map.count());
        let Mmu { map, views, .. } = &mut self.mmu;
        self.interrupts.is_due(
            map,
            views.all[views.present].frame.hart(),
            &mut self.forms.interrupt_bits,
        )
    }

    /// Brings the counters up to date.
    #[inline]
    fn count_ticks(&mut self) {
        let (ticks, view) =
            (self.done - std::mem::replace(&mut self.counted, self.done), self.mmu.view());
        for &(cell, step) in view.pace.map_or(&[][..], |pace| self.forms.premises.pace(pace)) {
            let counter = &mut view.frame.hart_mut()[usize::from(cell)];
            *counter = counter.wrapping_add(step.wrapping_mul(ticks));
        }
    }

    /// Gives the state what has been done.
    fn hand_back(&mut self, state: &mut State) {
        self.mmu.write(&mut state.machine.hart);
        state.tick = state.tick.after(std::mem::take(&mut self.done));
    }

    fn pc(&self) -> u64 {
        self.mmu.cells()[self.pc_cell]
    }

    /// Reads as much of an instruction as can be had, from one page or two.
    fn fetch(&mut self, memory: &Memory, pc: u64, bytes: &mut [u8]) -> usize {
        let first = self.mmu.read_code(memory, pc, bytes);
        let rest = pc.wrapping_add(first as u64);
        let goes_on = first < bytes.len() && first > 0 && rest == memory::page_of(rest);
        first + if goes_on { self.mmu.read_code(memory, rest, &mut bytes[first..]) } else { 0 }
    }

    /// The form of the instruction that these bytes begin with, and the instruction.
    #[inline]
    fn decode(&mut self, pc: u64, bytes: &[u8]) -> Option<(FormId, Fetched)> {
        let little_endian = |word, &byte: &u8| word << 8 | u64::from(byte);
        let load =
            |size: u32| Some(bytes.get(..size as usize)?.iter().rev().fold(0, little_endian));
        let Mmu { map, traits, views, .. } = &mut self.mmu;
        let fetched = map.model().fetch(load)?;
        // A debugger can leave the pc where no jump could, which only the model's own fetch judges.
        let last = pc.checked_add(u64::from(fetched.length) - 1)?;
        if pc & (self.alignment - 1) != 0 || last > u64::MAX >> (64 - map.model().xlen()) {
            return None;
        }
        let cells = views.all[views.present].frame.hart();
        let id = self.forms.select(
            (map, traits),
            (fetched.word, fetched.length),
            cells,
            &mut self.values,
        )?;
        Some((id, fetched))
    }

    fn dispatch(&mut self, state: &mut State, control: &Control) -> Pause {
        let most_copied = state.machine.memory.pages_copied() + COPIES_PER_RUN;
        let (mut arrival, mut turns) = (Arrival::Afresh, 0u32);
        while self.done < self.ticks {
            turns += 1;
            let (pc, memory) = (self.pc(), &mut state.machine.memory);
            if turns.is_multiple_of(LOOK_PERIOD) && control.check().is_err()
                || memory.pages_copied() >= most_copied
            {
                break;
            }
            let listed = self
                .code
                .as_ref()
                .filter(|_| matches!(arrival, Arrival::Afresh | Arrival::Midway) && !self.is_due);
            let mut entry = listed.and_then(|code| code.native.jump_to(pc));
            if entry.is_none() {
                if self.is_overgrown() || self.may_break(memory, pc) {
                    break;
                }
                let mut bytes = [0; LONGEST_INSTRUCTION];
                let length = match (arrival, &self.code) {
                    (Arrival::By(link), Some(code)) if let Some(known) = code[link].instruction => {
                        bytes = known;
                        known.len()
                    }
                    _ => self.fetch(memory, pc, &mut bytes),
                };
                let Some((form, fetched)) = self.decode(pc, &bytes[..length]) else {
                    return self.fault(state, None, control);
                };
                let length = fetched.length;
                let is_ordinary = self.forms[form].kind != Kind::System;
                if is_ordinary && self.wants_block(arrival) {
                    entry = self.enter(memory, pc, length, arrival);
                    // Looking for a block has used the values.
                    entry.is_none().then(|| self.decode(pc, &bytes[..length.into()]));
                }
                if entry.is_none() {
                    if let Some(pause) = self.interpret(state, form, fetched, control) {
                        return pause;
                    }
                    let is_midway = matches!(arrival, Arrival::Declined | Arrival::Midway)
                        && self.forms[form].kind.writes() != Writes::Control
                        && self.pc() == pc.wrapping_add(length.into());
                    arrival = if is_midway { Arrival::Midway } else { Arrival::Afresh };
                    continue;
                }
            }
            let Some(next) = entry.and_then(|entry| {
                self.run_compiled(&mut state.machine.memory, entry, most_copied, control)
            }) else {
                break;
            };
            arrival = next;
        }
        Pause::Look
    }

    fn wants_block(&self, arrival: Arrival) -> bool {
        match arrival {
            Arrival::Declined | Arrival::Midway => false,
            _ => self.code.is_some() && !self.is_due && self.ticks >= self.fewest_to_compile,
        }
    }

    fn enter(&mut self, memory: &Memory, pc: u64, length: u8, arrival: Arrival) -> Option<u32> {
        let link = if let Arrival::By(link) = arrival { Some(link) } else { None };
        let entry = self.entry(memory, pc, length, link);
        if let (Arrival::Doubting(doubted), Some(code)) = (arrival, &mut self.code)
            && entry != Some(code[doubted].inner)
        {
            code.disconnect(doubted, false);
        }
        entry
    }

    /// `None` if the run is to be looked at.
    #[inline]
    fn run_compiled(
        &mut self,
        memory: &mut Memory,
        entry: u32,
        most_copied: u64,
        control: &Control,
    ) -> Option<Arrival> {
        let Code { native, tables, .. } = self.code.as_mut()?;
        let fuel = (self.ticks - self.done).min(MOST_FUEL);
        let mut caller = Caller {
            mmu: &mut self.mmu,
            memory: &mut *memory,
            operations: &tables.operations,
            most_copied,
        };
        let (exit, left) = native.run(entry, fuel, &mut caller);
        let Exit { pc, refund, reason } = tables.exits[exit as usize];
        let spent = fuel - (left + i64::from(refund)) as u64;
        self.done += spent;
        self.statistics.compiled += spent;
        if !matches!(reason, Reason::NotFound | Reason::Changed) {
            self.mmu.view().frame.hart_mut()[self.pc_cell] = pc;
        }
        if matches!(reason, Reason::OutOfFuel) && self.pins.wants_sample(self.statistics.compiled) {
            self.sample(memory, pc);
            self.has_new_pins = self.pins.choose_again(self.statistics.blocks);
            (!self.has_new_pins).then_some(())?;
        }
        Some(match reason {
            Reason::NotFound => Arrival::Afresh,
            Reason::Changed => self.can_go_on().then_some(Arrival::Afresh)?,
            Reason::Unlinked(link) => Arrival::By(link),
            Reason::Doubted(block) => Arrival::Doubting(block),
            Reason::Declined => Arrival::Declined,
            Reason::OutOfFuel if fuel < MOST_FUEL => Arrival::Declined,
            Reason::OutOfFuel => control.check().ok().map(|()| Arrival::Afresh)?,
        })
    }
}

impl Drop for Jit {
    fn drop(&mut self) {
        self.forms.shelf.save(&self.mmu.map);
    }
}
