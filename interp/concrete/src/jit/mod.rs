//! The fast tiers, which run summaries in place of the evaluator wherever they can.
//!
//! Nothing here knows an instruction. A summary is lowered to a [`template`], templates are
//! gathered into [`blocks`] and [`interpret`]ed, and hot blocks are [`plan`]ned into [`regions`] that
//! Cranelift compiles on another thread. Each tier can decline an instruction before any of its
//! effects, and the tier below then runs it.
//!
//! While these tiers run, the dynamic registers are in the [`frame`], and the context cannot change.

mod backend;
mod blocks;
mod cold;
mod emit;
mod frame;
mod interpret;
mod mmu;
mod native;
mod plan;
mod regions;
mod relied_on;
mod routine;
mod template;
mod templates;
#[cfg(test)]
mod tests;
mod views;

use crate::machine::Statistics;
use crate::state::State;
use crate::tripwires::Tripwires;
use blocks::{BlockId, Blocks, Instruction};
use cold::ColdCode;
use emit::Exit;
use frame::{FLOAT_WINDOW, cell};
use mmu::Mmu;
use native::Compiler;
use routine::Routine;
use rustc_hash::{FxHashMap, FxHashSet};
use std::sync::Arc;
use strata_base::Control;
use strata_float::flags::INEXACT;
use strata_isa::{Model, SlotKind, Value};
use strata_machine::Stop;
use strata_term::{Term, TermMap};
use template::Template;
use templates::Templates;

/// Runs after which a block is compiled.
const HOT: u32 = 500;
/// Compiled code comes back after this many ticks. That bounds the wait for a cancellation, and
/// samples where the time goes.
const SLICE: u64 = 1 << 18;
/// More than any path through a region needs.
const LEAST_FUEL: u64 = 1024;
/// Ticks between two looks at the control. Every one of them could copy a page.
const LOOK_PERIOD: u64 = 1024;
/// A run pauses after copying this many pages, so that its caller can mind a budget.
const COPIES_PER_RUN: u64 = 1024;
/// How long a fresh profile is, in blocks.
const PROFILE_BLOCKS: usize = 4096;
/// A guest that keeps making code has it all dropped at these counts.
const MOST_CODE_BYTES: usize = 48 << 20;
const MOST_BLOCKS: usize = 1 << 17;
const MOST_INSTRUCTIONS: usize = 1 << 20;
const MOST_WORDS: usize = 1 << 17;

/// What the model's slots are for, and what else it says of all its instructions.
pub struct Roles {
    pc: u16,
    widths: Vec<u32>,
    counters: Vec<u16>,
    float_flags: Option<u16>,
    /// The length of the shortest instruction.
    alignment: u64,
    /// Whether a misaligned load or store within a page does what an aligned one would.
    allows_misaligned: bool,
}

#[derive(Debug, PartialEq, Eq)]
pub enum Pause {
    /// The ticks are used up, a breakpoint may be hit, or the run may be cancelled.
    Look,
    /// The next instruction is the evaluator's.
    Evaluate,
    Hit(Stop),
}

/// How the next block is to be run.
enum Gait {
    /// In compiled code if there is any.
    Free,
    /// In the interpreter, because the region at `head` has just declined it.
    Declined { head: u64 },
    /// In the interpreter, because too few ticks are left for a round of compiled code.
    Finishing,
    /// In the interpreter, noting each edge, to widen the region at `head`.
    Profiling { head: BlockId, edges: Vec<(u64, u64)> },
}

/// A breakpoint's condition, as an instruction that does nothing and fails where it may stop.
struct Unless {
    template: Arc<Template>,
    routine: Routine,
}

pub struct Jit {
    roles: Roles,
    mmu: Mmu,
    templates: Templates,
    blocks: Blocks,
    /// Made at the first hot block. The inner `None` is a host without a compiler.
    compiler: Option<Option<Compiler>>,
    cold: ColdCode,
    hot: u32,
    /// Whether a run stands still while a region is compiled.
    waits: bool,
    /// In compiled ticks.
    next_sample: u64,

    is_armed: bool,
    breakpoints: FxHashMap<u64, Unless>,
    conditions: TermMap<Arc<Template>>,
    watched_registers: Vec<u16>,
    /// Those of them that only the evaluator may change, since a watched CSR may change with them.
    behind_csrs: Vec<u16>,
    /// Instructions whose accesses are checked one by one, having often failed together.
    solitary: FxHashSet<u64>,

    /// In this call of `run`: the ticks allowed, and those done.
    ticks: u64,
    done: u64,
    statistics: Statistics,
}

impl Jit {
    pub fn new(model: &Model) -> Box<Self> {
        let counters = model.slots().iter().filter(|info| info.kind == SlotKind::Counter);
        let allows_misaligned = model.call("strata_allows_misaligned", &[]);
        let roles = Roles {
            pc: model.pc().0,
            widths: model.slots().iter().map(|info| info.width).collect(),
            counters: counters.map(|info| info.slot.0).collect(),
            float_flags: model.slot("fflags").map(|slot| slot.0),
            alignment: model.instruction_length(0).map_or(1, u64::from),
            allows_misaligned: matches!(allows_misaligned, Ok(Value::Bool(true))),
        };
        Box::new(Self {
            roles,
            mmu: Mmu::new(),
            templates: Templates::default(),
            blocks: Blocks::default(),
            compiler: None,
            cold: ColdCode::default(),
            hot: HOT,
            waits: false,
            next_sample: SLICE,
            is_armed: false,
            breakpoints: FxHashMap::default(),
            conditions: TermMap::default(),
            watched_registers: Vec::new(),
            behind_csrs: Vec::new(),
            solitary: FxHashSet::default(),
            ticks: 0,
            done: 0,
            statistics: Statistics::default(),
        })
    }

    pub fn compile_after(&mut self, runs: u32) {
        (self.hot, self.waits) = (runs.max(1), true);
    }

    pub fn statistics(&self) -> Statistics {
        let (summaries, summary_time) = (self.templates.words() as u64, self.templates.time);
        Statistics { summaries, summary_time, tlb_fills: self.mmu.fills, ..self.statistics }
    }

    /// The triggers have changed.
    pub fn disarm(&mut self) {
        self.is_armed = false;
    }

    fn arm(&mut self, tripwires: &Tripwires) {
        if self.conditions.len() > tripwires.conditions.len() + 1024 {
            self.conditions.clear();
        }
        self.breakpoints.clear();
        for (&pc, &condition) in &tripwires.conditions {
            // The evaluator's side decides, so a condition that cannot be lowered can be taken as true.
            let template = self.conditions.entry(condition).or_insert_with(|| {
                let lowered = [condition, Term::TRUE].map(|it| Template::unless(it, &self.roles));
                Arc::new(lowered.into_iter().flatten().next().expect("a constant can be lowered"))
            });
            let routine = Routine::new(&[Instruction { pc, template: template.clone() }]);
            self.breakpoints.insert(pc, Unless { template: template.clone(), routine });
        }
        let watched = tripwires.triggers.registers.iter().chain(&tripwires.behind_csrs);
        self.watched_registers = watched.map(|slot| slot.0).collect();
        self.behind_csrs = tripwires.behind_csrs.iter().map(|slot| slot.0).collect();
        self.mmu.set_watches(&tripwires.triggers.watches);
        self.mmu.views.all().for_each(views::View::unlink);
        self.is_armed = true;
    }

    fn is_overgrown(&self) -> bool {
        let code_bytes = self.compiler.iter().flatten().map(Compiler::code_bytes).sum::<usize>();
        code_bytes > MOST_CODE_BYTES
            || self.blocks.count() > MOST_BLOCKS
            || self.blocks.instructions > MOST_INSTRUCTIONS
            || self.cold.addresses() > MOST_INSTRUCTIONS
            || self.templates.words() > MOST_WORDS
            || self.mmu.is_overgrown()
    }

    fn start_afresh(&mut self) {
        self.mmu.start_afresh();
        self.cold = ColdCode::default();
        (self.blocks, self.templates, self.solitary, self.compiler) = Default::default();
    }

    /// Runs at most `ticks` ticks. A breakpoint at the first instruction is not heeded.
    pub fn run(
        &mut self,
        state: &mut State,
        tripwires: &Tripwires,
        ticks: u64,
        control: &Control,
    ) -> Pause {
        self.cold.resume();
        if !self.is_armed {
            self.arm(tripwires);
        }
        let changes_every_tick =
            |slot: &u16| *slot == self.roles.pc || self.roles.counters.contains(slot);
        if self.roles.widths.len() > cell::MOST_REGISTERS
            || self.watched_registers.iter().any(changes_every_tick)
        {
            return Pause::Evaluate;
        }
        if self.is_overgrown() {
            self.start_afresh();
        }
        for forgotten in self.mmu.synchronise(state) {
            self.unlink_regions_with(forgotten);
        }
        let pc = state.pc();
        if self.block_to_run(state, pc).is_none() {
            return Pause::Evaluate;
        }
        let cells = self.mmu.views.present.frame.values_mut();
        for info in state.model.slots() {
            cells[info.slot.index()] = state.machine.hart.get(info.slot);
        }
        cells[cell::PC] = pc;
        (self.ticks, self.done) = (ticks, 0);
        let compiled_before = self.statistics.compiled;
        let pause = self.dispatch(state, control);
        self.statistics.interpreted += self.done - (self.statistics.compiled - compiled_before);
        if self.done > 0 {
            self.settle(state);
        }
        pause
    }

    fn settle(&mut self, state: &mut State) {
        let views::View { frame, pace, .. } = &mut self.mmu.views.present;
        let cells = frame.values_mut();
        cells[usize::from(self.roles.pc)] = cells[cell::PC];
        for &(counter, step) in pace.iter().flatten() {
            cells[counter.index()] =
                cells[counter.index()].wrapping_add(step.wrapping_mul(self.done));
        }
        for info in state.model.slots() {
            if state.machine.hart.get(info.slot) != cells[info.slot.index()] {
                state.machine.hart.set(info.slot, cells[info.slot.index()]);
            }
        }
        state.tick = state.tick.after(self.done);
    }

    fn pc(&self) -> u64 {
        self.mmu.views.present.frame.values()[cell::PC]
    }

    fn dispatch(&mut self, state: &mut State, control: &Control) -> Pause {
        let (mut gait, mut next_look) = (Gait::Free, 0);
        let most_copied = state.machine.memory.pages_copied() + COPIES_PER_RUN;
        while self.done < self.ticks {
            if self.done >= next_look {
                let has_copied_enough = state.machine.memory.pages_copied() >= most_copied;
                if control.check().is_err() || has_copied_enough || self.is_overgrown() {
                    break;
                }
                self.collect_regions();
                next_look = self.done + LOOK_PERIOD;
            }
            let Some(id) = self.block_to_run(state, self.pc()) else { return Pause::Evaluate };
            if self.blocks[id].stamp != Some(self.mmu.views.present.stamp) {
                self.examine(state, id);
                // Reading and summarising new code can take as long as many ticks.
                next_look = next_look.saturating_sub(LOOK_PERIOD / 16);
            }
            if self.blocks[id].is_compiled && matches!(gait, Gait::Free) {
                gait = self.run_compiled(id);
            } else if let Some(pause) = self.run_interpreted(state, id, &mut gait) {
                return pause;
            }
        }
        Pause::Look
    }

    fn run_compiled(&mut self, id: BlockId) -> Gait {
        let Some(Some(compiler)) = &self.compiler else { return Gait::Finishing };
        let (block, frame) = (&self.blocks[id], &mut self.mmu.views.present.frame);
        frame.link(block.code.pc, block.regions[0].address);
        let flags = self.roles.float_flags.map_or(0, |slot| frame.values()[usize::from(slot)]);
        frame.values_mut()[cell::WINDOW] =
            if flags as u8 & INEXACT == 0 { 0 } else { FLOAT_WINDOW };
        let allowed = self.ticks - self.done;
        let to_sample = self.next_sample.saturating_sub(self.statistics.compiled);
        let fuel = allowed.min(to_sample.max(LEAST_FUEL));
        let (left, exit) = compiler.run(frame, fuel);
        self.done += fuel - left;
        self.statistics.compiled += fuel - left;
        let head = frame.values()[cell::EXIT_FROM];
        match exit {
            Exit::Unlinked => Gait::Free,
            Exit::Declined => Gait::Declined { head },
            Exit::OutOfFuel if fuel == allowed => Gait::Finishing,
            Exit::OutOfFuel => {
                self.next_sample = self.statistics.compiled + SLICE;
                self.sample(head)
                    .map_or(Gait::Free, |head| Gait::Profiling { head, edges: Vec::new() })
            }
        }
    }

    #[inline]
    fn run_interpreted(
        &mut self,
        state: &mut State,
        id: BlockId,
        gait: &mut Gait,
    ) -> Option<Pause> {
        let (pc, fills, block) = (self.pc(), self.mmu.fills, &mut self.blocks[id]);
        block.runs += 1;
        if matches!(gait, Gait::Free) && !block.is_pending {
            block.heat += 1;
            if block.heat > self.hot && self.compile_first(id) {
                return None;
            }
        }
        let pause = self.interpret(state, id);
        let next = self.pc();
        if pause.is_none() {
            self.blocks[id].note_successor(next);
        }
        match gait {
            Gait::Free | Gait::Finishing => {}
            &mut Gait::Declined { head } => {
                self.note_decline(head, (self.mmu.fills == fills && pause.is_none()).then_some(pc));
                *gait = Gait::Free;
            }
            Gait::Profiling { edges, .. } if edges.len() < PROFILE_BLOCKS => edges.push((pc, next)),
            Gait::Profiling { head, edges } => {
                self.widen(*head, edges);
                *gait = Gait::Free;
            }
        }
        pause
    }
}
