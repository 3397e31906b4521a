//! When regions are compiled, which one serves at an address, and when one is compiled again.
//!
//! A region is first compiled when its head is hot, and ends where other regions begin. One that
//! turns out to take much of the time is profiled afresh and compiled wider, across those ends.

use super::Jit;
use super::backend::Job;
use super::blocks::{Block, BlockId};
use super::native::Compiler;
use super::plan::{self, Plan};
use super::template::Template;
use crate::state::State;
use std::sync::Arc;

const FIRST_INSTRUCTIONS: usize = 256;
const WIDE_INSTRUCTIONS: usize = 768;
/// A block joins a first region if it has run this small a fraction of the runs that make a head.
const WARM_FRACTION: u32 = 16;
/// Regions for one head differ in their checks, as breakpoints come and go.
const MOST_VARIANTS: usize = 4;
/// About what compiling a region costs, in instructions declined.
const REVIEW_PERIOD: u32 = 1 << 10;
/// Declines that come oftener than once in this many ticks cost more than sharing checks saves.
const TOLERABLE_GAP: u64 = 4000;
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
    /// Instructions that share the check of their access with no other.
    pub solitary: Vec<u64>,
}

impl Checks {
    pub fn breakpoint(&self, pc: u64) -> Option<&Template> {
        self.breakpoints.iter().find(|known| known.0 == pc).map(|known| &*known.1)
    }

    /// Whether code with these checks notices all that `other` would.
    fn covers(&self, other: &Self) -> bool {
        let notices = |(pc, unless): &(u64, Arc<Template>)| {
            self.breakpoint(*pc).is_some_and(|own| own == &**unless)
        };
        other.breakpoints.iter().all(notices)
            && other.registers.iter().all(|slot| self.registers.contains(slot))
    }

    /// Whether it also declines nothing that it need not.
    fn suits(&self, needed: &Self) -> bool {
        self.covers(needed)
            && needed.covers(self)
            && needed.careful.iter().all(|pc| self.careful.contains(pc))
            && needed.solitary.iter().all(|pc| self.solitary.contains(pc))
    }
}

pub struct Region {
    pub address: u64,
    plan: Plan,
    checks: Checks,
    /// Whether its blocks were all in memory when its head was last examined.
    stands: bool,
    /// Since its last review, which was after this many compiled ticks.
    declines: u32,
    reviewed: u64,
}

impl Jit {
    fn checks_for(&self, plan: &Plan) -> Checks {
        let (mut checks, careful) = (Checks::default(), &self.mmu.careful);
        if self.breakpoints.len()
            + self.watched_registers.len()
            + careful.len()
            + self.solitary.len()
            == 0
        {
            return checks;
        }
        for instruction in plan.blocks.iter().flat_map(|block| &block.code.instructions) {
            let (pc, writes) = (instruction.pc, instruction.template.writes.iter());
            checks
                .breakpoints
                .extend(self.breakpoints.get(&pc).map(|it| (pc, it.template.clone())));
            checks.careful.extend(careful.get(&pc));
            checks.solitary.extend(self.solitary.get(&pc));
            let watched =
                writes.map(|write| write.0).filter(|it| self.watched_registers.contains(it));
            checks.registers.extend(watched);
        }
        checks.registers.sort_unstable();
        checks.registers.dedup();
        checks
    }

    /// Finds out how a block is to be run, with the present code, context and triggers.
    #[cold]
    pub fn examine(&mut self, state: &State, id: BlockId) {
        let mut regions = std::mem::take(&mut self.blocks[id].regions);
        for region in &mut regions {
            let mut planned = region.plan.blocks.iter();
            region.stands = planned.all(|it| self.block(state, it.code.pc) == Some(it.id));
        }
        let rank = |(place, region): (usize, &Region)| {
            let needed = self.checks_for(&region.plan);
            let narrowness = std::cmp::Reverse(region.plan.blocks.len());
            let (covers, suits) = (region.checks.covers(&needed), region.checks.suits(&needed));
            (!region.stands, !covers, !suits, narrowness, place)
        };
        let best = regions.iter().enumerate().map(rank).min();
        best.inspect(|&(.., place)| regions[..=place].rotate_right(1));
        let block = &mut self.blocks[id];
        let mut instructions = block.code.instructions.iter();
        block.has_breakpoint = instructions.any(|it| self.breakpoints.contains_key(&it.pc));
        block.is_compiled = matches!(best, Some((false, false, ..)));
        (block.regions, block.stamp) = (regions, Some(self.mmu.views.present.stamp));
    }

    /// Every region that holds the block must be examined again before it runs.
    pub fn unlink_regions_with(&mut self, id: BlockId) {
        for head in self.blocks[id].heads.clone() {
            let head = &mut self.blocks[head];
            head.stamp = None;
            self.mmu.views.all().for_each(|view| view.frame.unlink(head.code.pc));
        }
    }

    fn can_compile(&mut self) -> bool {
        self.compiler.get_or_insert_with(Compiler::new).as_ref().is_some_and(Compiler::has_room)
    }

    /// Says whether the block was handed to the compiler. While that is busy a hot block waits, so
    /// the hottest are likely to be next.
    pub fn compile_first(&mut self, id: BlockId) -> bool {
        if !self.can_compile() {
            self.blocks[id].heat = self.hot - self.hot / WARM_FRACTION;
            return false;
        }
        let least_runs = u64::from(self.hot / WARM_FRACTION);
        // Where only the checks are wrong, the shape that was found before is still the best.
        let plan = match self.blocks[id].regions.first().filter(|region| region.stands) {
            Some(region) => region.plan.clone(),
            None => self.plan(id, FIRST_INSTRUCTIONS, |block| {
                block.runs >= least_runs && block.regions.is_empty() && !block.is_pending
            }),
        };
        self.compile(plan);
        true
    }

    /// The block at `pc`, if a region that starts there is in use.
    fn head(&self, pc: u64) -> Option<BlockId> {
        let id = self.mmu.views.present.blocks.get(&pc).copied();
        id.filter(|&id| self.blocks[id].is_compiled && !self.blocks[id].is_pending)
    }

    /// Counts a slice of time against a region. Gives its head if it is due to be widened.
    pub fn sample(&mut self, pc: u64) -> Option<BlockId> {
        let head = self.head(pc)?;
        let samples = &mut self.blocks[head].samples;
        *samples += 1;
        (*samples >= FIRST_WIDENING && samples.is_power_of_two()).then_some(head)
    }

    /// `recent` is the blocks that a fresh profile met, each with where it went.
    pub fn widen(&mut self, head: BlockId, recent: &[(u64, u64)]) {
        let escapes = |plan: &Plan| {
            let edges = plan.edge_addresses();
            recent.iter().filter(|edge| !edges.contains(edge)).count()
        };
        let before = escapes(&self.blocks[head].regions[0].plan);
        if before * 256 > recent.len() {
            let plan = self.plan(head, WIDE_INSTRUCTIONS, |_| true);
            if escapes(&plan) * 2 < before {
                self.compile(plan);
            }
        }
    }

    /// Counts an instruction that a region declined, and mends the region if that can be avoided.
    /// `needless` is its address, if the interpreter then ran it with no trouble.
    pub fn note_decline(&mut self, pc: u64, needless: Option<u64>) {
        let Some(head) = self.head(pc) else { return };
        let region = &mut self.blocks[head].regions[0];
        region.declines += 1;
        if region.declines < REVIEW_PERIOD.min(self.hot * 2) {
            return;
        }
        let since = std::mem::replace(&mut region.reviewed, self.statistics.compiled);
        let gap = (region.reviewed - since) / u64::from(std::mem::take(&mut region.declines));
        if gap < TOLERABLE_GAP {
            self.solitary.extend(needless.filter(|pc| !self.mmu.careful.contains(pc)));
        }
        let region = &self.blocks[head].regions[0];
        if !region.checks.suits(&self.checks_for(&region.plan)) {
            self.compile(region.plan.clone());
        }
    }

    fn plan(
        &self,
        head: BlockId,
        most_instructions: usize,
        admits: impl Fn(&Block) -> bool,
    ) -> Plan {
        let known = &self.mmu.views.present.blocks;
        let admitted = |pc| known.get(&pc).map(|&id| &self.blocks[id]).filter(|it| admits(it));
        Plan::new(&plan::choose(&self.blocks[head], most_instructions, admitted))
    }

    fn compile(&mut self, plan: Plan) {
        plan.blocks.iter().for_each(|planned| self.blocks[planned.id].is_pending = true);
        let (checks, float_flags) = (self.checks_for(&plan), self.roles.float_flags);
        let spread = self.mmu.views.present.frame.is_spread();
        let Some(Some(compiler)) = &mut self.compiler else { return };
        compiler.start(Job { plan, checks, float_flags, spread });
        self.collect_regions();
    }

    /// Puts the regions that are ready to use.
    pub fn collect_regions(&mut self) {
        while let Some(Some(compiler)) = &mut self.compiler
            && let Some(done) = compiler.collect(self.waits)
        {
            let Job { plan, checks, .. } = done.job;
            self.statistics.compile_time += done.time;
            // The blocks of a region that cannot be compiled stay pending, so are not tried again.
            let Some((address, size)) = done.code else { continue };
            self.statistics.regions += 1;
            self.statistics.code_bytes += size as u64;
            for planned in &plan.blocks {
                let block = &mut self.blocks[planned.id];
                (block.is_pending, block.heat) = (false, 0);
                if !block.heads.contains(&plan.blocks[0].id) {
                    block.heads.push(plan.blocks[0].id);
                }
            }
            let head = &mut self.blocks[plan.blocks[0].id];
            self.mmu.views.all().for_each(|view| view.frame.unlink(head.code.pc));
            head.regions.retain(|old| !(old.stands && checks.suits(&old.checks)));
            head.regions.truncate(MOST_VARIANTS - 1);
            let reviewed = self.statistics.compiled;
            let region = Region { address, plan, checks, stands: true, declines: 0, reviewed };
            head.regions.insert(0, region);
            head.stamp = None;
        }
    }
}
