//! When regions are compiled, which one serves at an address, and when one is compiled again.
//!
//! A region is first compiled when its head is hot, and ends where other regions begin. One that
//! turns out to take much of the time is profiled afresh and compiled wider, across those ends.

use super::Jit;
use super::blocks::Block;
use super::native::{Compiler, Function};
use super::plan::{self, Plan};
use super::template::Template;
use crate::state::State;
use smallvec::SmallVec;
use std::sync::Arc;
use std::time::Instant;

const FIRST_INSTRUCTIONS: usize = 256;
const WIDE_INSTRUCTIONS: usize = 768;
/// A block joins a first region if it has run this small a fraction of the runs that make a head.
const WARM_FRACTION: u32 = 16;
/// Regions for one head differ in their checks, as breakpoints come and go.
const MOST_VARIANTS: usize = 4;
/// About what compiling a region costs, in instructions declined.
const FIRST_REVIEW: u64 = 1 << 10;
/// In slices of fuel that ran out in the region.
const FIRST_WIDENING: u64 = 16;

/// What compiled code looks out for, besides what its instructions need.
#[derive(Default)]
pub struct Checks {
    /// Each template's guard fails where the breakpoint may stop.
    breakpoints: Vec<(u64, Arc<Template>)>,
    pub registers: Vec<u16>,
    /// Instructions that go to pages with holes, and so test for the hole themselves.
    pub careful: Vec<u64>,
}

impl Checks {
    pub fn breakpoint(&self, pc: u64) -> Option<&Template> {
        self.breakpoints.iter().find(|known| known.0 == pc).map(|known| &*known.1)
    }

    /// Whether code with these checks notices all that `other` would.
    fn covers(&self, other: &Self) -> bool {
        let notices = |(pc, unless): &(u64, Arc<Template>)| {
            self.breakpoint(*pc).is_some_and(|own| std::ptr::eq(own, &**unless))
        };
        other.breakpoints.iter().all(notices)
            && other.registers.iter().all(|slot| self.registers.contains(slot))
    }

    /// Whether it also declines nothing that it need not.
    fn suits(&self, needed: &Self) -> bool {
        self.covers(needed)
            && needed.covers(self)
            && needed.careful.iter().all(|pc| self.careful.contains(pc))
    }
}

pub struct Region {
    function: Function,
    plan: Plan,
    checks: Checks,
    declines: u64,
}

/// The regions that start at one address. The first is the one in use.
#[derive(Default)]
pub struct Head {
    variants: SmallVec<[Region; 1]>,
    /// When the first variant was last found to be right.
    epoch: Option<u64>,
    samples: u64,
}

impl Jit {
    fn checks_for(&self, plan: &Plan) -> Checks {
        let mut checks = Checks::default();
        if self.breakpoints.is_empty()
            && self.watched_registers.is_empty()
            && self.careful.is_empty()
        {
            return checks;
        }
        for instruction in plan.blocks.iter().flat_map(|block| &block.code.instructions) {
            let (pc, writes) = (instruction.pc, instruction.template.writes.iter());
            checks.breakpoints.extend(self.breakpoints.get(&pc).map(|unless| (pc, unless.clone())));
            checks.careful.extend(self.careful.get(&pc));
            let watched =
                writes.map(|write| write.0).filter(|it| self.watched_registers.contains(it));
            checks.registers.extend(watched);
        }
        checks.registers.sort_unstable();
        checks.registers.dedup();
        checks
    }

    /// Makes the jump table lead to a region at `pc` that is right for this epoch, if there is one.
    pub fn link(&mut self, state: &State, pc: u64) -> bool {
        if self.frame.linked(pc).is_some() {
            return true;
        }
        let Some(head) = self.heads.get_mut(&pc) else { return false };
        if head.epoch != Some(self.epoch) {
            let mut head = std::mem::take(head);
            head.variants.retain(|region| self.stands(state, &region.plan));
            head.epoch = self.put_best_first(&mut head).then_some(self.epoch);
            if head.variants.is_empty() {
                self.heads.remove(&pc);
            } else {
                self.heads.insert(pc, head);
            }
        }
        let head = self.heads.get(&pc).filter(|head| head.epoch == Some(self.epoch));
        head.inspect(|head| self.frame.link(pc, head.variants[0].function.address())).is_some()
    }

    fn stands(&mut self, state: &State, plan: &Plan) -> bool {
        plan.blocks.iter().all(|planned| {
            self.block(state, planned.code.pc)
                .is_some_and(|now| Arc::ptr_eq(&now.code, &planned.code))
        })
    }

    /// Says whether any variant can be used.
    fn put_best_first(&self, head: &mut Head) -> bool {
        let rank = |(place, region): (usize, &Region)| {
            let needed = self.checks_for(&region.plan);
            let unsuited = !region.checks.suits(&needed);
            let narrowness = std::cmp::Reverse(region.plan.blocks.len());
            region.checks.covers(&needed).then_some((unsuited, narrowness, place))
        };
        let best = head.variants.iter().enumerate().filter_map(rank).min();
        best.inspect(|&(.., place)| head.variants[..=place].rotate_right(1)).is_some()
    }

    pub fn compile_first(&mut self, state: &State, pc: u64) {
        let least_runs = u64::from(self.hot / WARM_FRACTION);
        // Where only the checks are wrong, the shape that was found before is still the best.
        let known = self.heads.get(&pc).and_then(|head| head.variants.first());
        let plan = known.map(|region| region.plan.clone()).or_else(|| {
            self.plan(state, pc, FIRST_INSTRUCTIONS, |jit, block| {
                block.runs >= least_runs && !jit.heads.contains_key(&block.code.pc)
            })
        });
        plan.into_iter().for_each(|plan| self.compile(plan));
    }

    /// Counts a slice of time against a region. Says whether it is due to be widened.
    pub fn sample(&mut self, pc: u64) -> bool {
        self.heads.get_mut(&pc).is_some_and(|head| {
            head.samples += 1;
            head.samples >= FIRST_WIDENING && head.samples.is_power_of_two()
        })
    }

    /// `recent` is the blocks that a fresh profile met, each with where it went.
    pub fn widen(&mut self, state: &State, pc: u64, recent: &[(u64, u64)]) {
        let Some(region) = self.heads.get(&pc).and_then(|head| head.variants.first()) else {
            return;
        };
        let escapes = |plan: &Plan| {
            let edges = plan.edge_addresses();
            recent.iter().filter(|edge| !edges.contains(edge)).count()
        };
        let before = escapes(&region.plan);
        if before * 256 > recent.len()
            && let Some(plan) = self.plan(state, pc, WIDE_INSTRUCTIONS, |_, _| true)
            && escapes(&plan) * 2 < before
        {
            self.compile(plan);
        }
    }

    /// Counts an instruction that a region declined, and mends the region if that can be avoided.
    pub fn note_decline(&mut self, pc: u64) {
        let Some(region) = self.heads.get_mut(&pc).and_then(|head| head.variants.first_mut())
        else {
            return;
        };
        region.declines += 1;
        if region.declines.is_multiple_of(FIRST_REVIEW.min(self.hot.into())) {
            let region = &self.heads[&pc].variants[0];
            if !region.checks.suits(&self.checks_for(&region.plan)) {
                self.compile(region.plan.clone());
            }
        }
    }

    fn plan(
        &mut self,
        state: &State,
        pc: u64,
        most_instructions: usize,
        admits: impl Fn(&Self, &Block) -> bool,
    ) -> Option<Plan> {
        self.block(state, pc)?;
        let admitted = |pc| self.blocks.get(&pc).filter(|block| admits(self, block));
        let chosen = plan::choose(&self.blocks[&pc], most_instructions, admitted);
        let addresses: Vec<_> = chosen.iter().map(|block| block.code.pc).collect();
        // A block that last ran in another epoch may have changed, or be gone.
        let standing: Vec<_> =
            addresses.into_iter().filter(|&pc| self.block(state, pc).is_some()).collect();
        Some(Plan::new(&standing.iter().map(|pc| &self.blocks[pc]).collect::<Vec<_>>()))
    }

    fn compile(&mut self, plan: Plan) {
        let (started, pc, checks) =
            (Instant::now(), plan.blocks[0].code.pc, self.checks_for(&plan));
        let Some(compiler) = self.compiler.get_or_insert_with(Compiler::new) else { return };
        let function =
            compiler.compile(&plan, &checks, self.roles.float_flags, self.frame.is_spread());
        self.statistics.compile_time += started.elapsed();
        let Some(function) = function else { return };
        self.statistics.regions += 1;
        self.statistics.code_bytes += function.size() as u64;
        self.live_regions += 1;
        self.frame.unlink(pc);
        let head = self.heads.entry(pc).or_default();
        head.variants.retain(|old| !checks.suits(&old.checks));
        head.variants.truncate(MOST_VARIANTS - 1);
        head.variants.insert(0, Region { function, plan, checks, declines: 0 });
        head.epoch = Some(self.epoch);
    }
}
