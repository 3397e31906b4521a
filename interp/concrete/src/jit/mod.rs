//! The fast tiers, which run summaries in place of the evaluator wherever they can.
//!
//! Nothing here knows an instruction. A summary is lowered to a [`template`], templates are
//! gathered into [`blocks`] and [`interpret`]ed, and hot blocks are [`plan`]ned into [`regions`] that
//! Cranelift compiles. Each tier can decline an instruction before any of its effects, and the tier
//! below then runs it.
//!
//! While these tiers run, the dynamic registers are in the [`frame`], and the context cannot change.

mod blocks;
mod emit;
mod frame;
mod interpret;
mod mmu;
mod native;
mod plan;
mod regions;
mod template;

use crate::machine::Statistics;
use crate::state::State;
use crate::tripwires::Tripwires;
use blocks::{Block, Templates};
use emit::Exit;
use frame::{Frame, cell};
use mmu::Mmu;
use native::Compiler;
use regions::Head;
use rustc_hash::{FxHashMap, FxHashSet};
use std::sync::Arc;
use strata_base::Control;
use strata_isa::{Context, Model, SlotKind};
use strata_machine::Stop;
use strata_term::{Term, TermMap};
use template::Template;

/// Runs after which a block is compiled: by then, interpreting it has cost about as much.
const HOT: u32 = 1000;
/// Compiled code comes back after this many ticks. That bounds the wait for a cancellation, and
/// samples where the time goes.
const SLICE: u64 = 1 << 18;
/// How long a fresh profile is, in blocks.
const PROFILE_BLOCKS: usize = 4096;
/// After this many, the TLB's index takes in the upper bits of an address.
const MOST_CONFLICTS: u64 = 1 << 16;
/// A guest that keeps making code has it all dropped at these counts.
const MOST_REGIONS: u64 = 20_000;
const MOST_BLOCKS: usize = 1 << 18;

/// What the model's slots are for.
pub struct Roles {
    pc: u16,
    widths: Vec<u32>,
    counters: Vec<u16>,
    float_flags: Option<u16>,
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
    /// In the interpreter, because compiled code has just declined it.
    Declined,
    /// In the interpreter, because too few ticks are left for a round of compiled code.
    Finishing,
    /// In the interpreter, noting each edge, to widen the region at `head`.
    Profiling { head: u64, edges: Vec<(u64, u64)> },
}

pub struct Jit {
    roles: Roles,
    /// The length of the model's shortest instruction.
    alignment: u64,
    frame: Frame,
    mmu: Mmu,
    templates: Templates,
    blocks: FxHashMap<u64, Block>,
    heads: FxHashMap<u64, Head>,
    live_regions: u64,
    /// Made at the first hot block. The inner `None` is a host without a compiler.
    compiler: Option<Option<Compiler>>,
    context: Option<Context>,
    epoch: u64,
    hot: u32,

    is_armed: bool,
    breakpoints: FxHashMap<u64, Arc<Template>>,
    conditions: TermMap<Arc<Template>>,
    watched_registers: Vec<u16>,
    /// Instructions that have accessed a page with a hole.
    careful: FxHashSet<u64>,

    /// In this call of `run`: the ticks allowed, and those done.
    ticks: u64,
    done: u64,
    /// The interpreter's: a value for each node, the flags of each float node, and the watch that the
    /// present instruction has hit, with its rank.
    values: Vec<u64>,
    flags: Vec<u8>,
    hit: Option<(usize, Stop)>,
    statistics: Statistics,
}

impl Jit {
    pub fn new(model: &Model) -> Box<Self> {
        let counters = model.slots().iter().filter(|info| info.kind == SlotKind::Counter);
        let roles = Roles {
            pc: model.pc().0,
            widths: model.slots().iter().map(|info| info.width).collect(),
            counters: counters.map(|info| info.slot.0).collect(),
            float_flags: model.slot("fflags").map(|slot| slot.0),
        };
        Box::new(Self {
            roles,
            alignment: model.instruction_length(0).map_or(1, u64::from),
            frame: Frame::new(false),
            mmu: Mmu::new(),
            templates: Templates::default(),
            blocks: FxHashMap::default(),
            heads: FxHashMap::default(),
            live_regions: 0,
            compiler: None,
            context: None,
            epoch: 0,
            hot: HOT,
            is_armed: false,
            breakpoints: FxHashMap::default(),
            conditions: TermMap::default(),
            watched_registers: Vec::new(),
            careful: FxHashSet::default(),
            ticks: 0,
            done: 0,
            values: Vec::new(),
            flags: Vec::new(),
            hit: None,
            statistics: Statistics::default(),
        })
    }

    pub fn compile_after(&mut self, runs: u32) {
        self.hot = runs.max(1);
    }

    pub fn statistics(&self) -> Statistics {
        let (summaries, summary_time) = (self.templates.count() as u64, self.templates.time);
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
            let unless = self.conditions.entry(condition).or_insert_with(|| {
                let lowered = [condition, Term::TRUE].map(|it| Template::unless(it, &self.roles));
                Arc::new(lowered.into_iter().flatten().next().expect("a constant can be lowered"))
            });
            self.breakpoints.insert(pc, unless.clone());
        }
        self.watched_registers = tripwires.triggers.registers.iter().map(|slot| slot.0).collect();
        if self.mmu.watches() != tripwires.triggers.watches {
            self.mmu.set_watches(&tripwires.triggers.watches, &mut self.frame);
            self.careful.clear();
        }
        self.is_armed = true;
        self.begin_epoch();
    }

    fn begin_epoch(&mut self) {
        self.epoch += 1;
        self.frame.unlink_all();
    }

    fn is_overgrown(&self) -> bool {
        self.live_regions > MOST_REGIONS
            || self.blocks.len().max(self.templates.count()) > MOST_BLOCKS
            || self.mmu.conflicts > MOST_CONFLICTS && !self.frame.is_spread()
    }

    fn start_afresh(&mut self) {
        self.frame = Frame::new(self.mmu.conflicts > MOST_CONFLICTS);
        self.mmu.forget(&mut self.frame);
        self.heads.clear();
        self.blocks.clear();
        self.careful.clear();
        self.templates = Templates::default();
        self.live_regions = 0;
    }

    /// Catches up with all that has happened to the guest since the last run.
    fn synchronise(&mut self, state: &mut State, tripwires: &Tripwires) {
        if !self.is_armed {
            self.arm(tripwires);
        }
        if self.is_overgrown() {
            self.start_afresh();
        }
        let code_stands = self.mmu.synchronise(state, &mut self.frame);
        let context = Some(state.model.context(&state.hart));
        let context_stands = self.context == context;
        if !context_stands {
            self.context = context;
            self.templates.change_context();
        }
        if !(code_stands && context_stands) {
            self.begin_epoch();
        }
    }

    /// Runs at most `ticks` ticks. A breakpoint at the first instruction is not heeded.
    pub fn run(
        &mut self,
        state: &mut State,
        tripwires: &Tripwires,
        ticks: u64,
        control: &Control,
    ) -> Pause {
        let changes_every_tick =
            |slot: u16| slot == self.roles.pc || self.roles.counters.contains(&slot);
        if self.roles.widths.len() > cell::MOST_REGISTERS
            || tripwires.triggers.registers.iter().any(|slot| changes_every_tick(slot.0))
        {
            return Pause::Evaluate;
        }
        self.synchronise(state, tripwires);
        for info in state.model.slots() {
            self.frame.cells[info.slot.index()] = state.hart.get(info.slot);
        }
        self.frame.cells[cell::PC] = state.pc();
        (self.ticks, self.done) = (ticks, 0);
        let pause = self.dispatch(state, control);
        if self.done > 0 {
            self.settle(state);
        }
        pause
    }

    fn settle(&mut self, state: &mut State) {
        let cells = &mut self.frame.cells;
        cells[usize::from(self.roles.pc)] = cells[cell::PC];
        for &(counter, step) in self.templates.pace.iter().flatten() {
            cells[counter.index()] =
                cells[counter.index()].wrapping_add(step.wrapping_mul(self.done));
        }
        for info in state.model.slots() {
            if state.hart.get(info.slot) != cells[info.slot.index()] {
                state.hart.set(info.slot, cells[info.slot.index()]);
            }
        }
        state.tick = state.tick.after(self.done);
    }

    fn dispatch(&mut self, state: &mut State, control: &Control) -> Pause {
        let (mut gait, mut next_look) = (Gait::Free, 0);
        while self.done < self.ticks {
            // Between two looks, every tick could copy a page.
            if self.done >= next_look {
                if control.check().is_err() || self.mmu.is_overgrown() || self.is_overgrown() {
                    break;
                }
                next_look = self.done + 1024;
            }
            let pc = self.frame.cells[cell::PC];
            if matches!(gait, Gait::Free) && self.link(state, pc) {
                gait = self.run_compiled();
            } else if let Some(pause) = self.run_interpreted(state, pc, &mut gait) {
                return pause;
            }
        }
        Pause::Look
    }

    fn run_compiled(&mut self) -> Gait {
        self.open_float_window();
        let Some(Some(compiler)) = &self.compiler else { return Gait::Declined };
        let fuel = (self.ticks - self.done).min(SLICE);
        let (left, exit) = compiler.run(&mut self.frame, fuel);
        self.done += fuel - left;
        self.statistics.compiled += fuel - left;
        let head = self.frame.cells[cell::EXIT_FROM];
        match exit {
            Exit::Unlinked => Gait::Free,
            Exit::Declined => {
                self.note_decline(head);
                Gait::Declined
            }
            Exit::OutOfFuel if fuel < SLICE => Gait::Finishing,
            Exit::OutOfFuel if self.sample(head) => Gait::Profiling { head, edges: Vec::new() },
            Exit::OutOfFuel => Gait::Free,
        }
    }

    fn run_interpreted(&mut self, state: &mut State, pc: u64, gait: &mut Gait) -> Option<Pause> {
        let hot = self.hot;
        let Some(block) = self.block(state, pc) else { return Some(Pause::Evaluate) };
        block.runs += 1;
        if matches!(gait, Gait::Free) {
            block.heat += 1;
            if block.heat > hot {
                block.heat = 0;
                self.compile_first(state, pc);
                // Compiling takes long enough for a look at the control.
                return Some(Pause::Look);
            }
        }
        let (code, has_breakpoint) = (block.code.clone(), block.has_breakpoint);
        if let Some(pause) = self.interpret(state, &code, has_breakpoint) {
            return Some(pause);
        }
        let next = self.frame.cells[cell::PC];
        self.blocks.get_mut(&pc)?.note_successor(next);
        match gait {
            Gait::Free | Gait::Finishing => {}
            Gait::Declined => *gait = Gait::Free,
            Gait::Profiling { edges, .. } if edges.len() < PROFILE_BLOCKS => edges.push((pc, next)),
            Gait::Profiling { head, edges } => {
                self.widen(state, *head, edges);
                *gait = Gait::Free;
            }
        }
        None
    }
}
