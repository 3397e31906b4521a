//! Bounded model checking: looks for the earliest cycle in which a claim can fail.
//!
//! Each thread has some of the claims, and one solver for them all, since what it learns about the
//! core from one claim serves the next.

use super::sketch::{Detail, Outline, Sketches};
use super::system::System;
use super::witness::{Witness, Witnesses};
use crate::sat::gates::{Bit, constant_word};
use crate::sat::unroll::{Answer, Frame, ShouldStop, Template, Unrolling};
use itertools::Itertools;
use std::ops::RangeInclusive;
use std::sync::atomic::{AtomicBool, AtomicU32, Ordering::Relaxed};
use std::sync::{Arc, Mutex, OnceLock, PoisonError};
use std::time::{Duration, Instant};
use strata_base::Control;

/// Up to here cycles are taken one at a time. One question about many is far quicker for a deep fault.
pub const EXACT_CYCLES: u32 = 32;
/// The coarsest sketch is asked about so many cycles at once, which takes little longer than the last of them alone.
const CONTROL_CYCLES: u32 = 4;
/// A scout sets out once this many cycles are clear.
const SCOUT_FROM: u32 = 24;
/// After so many conflicts a claim gives way to the others, and gets twice as many next time.
const FIRST_CONFLICTS: i32 = 50_000;
/// For what is only nice to have.
const SPARE_CONFLICTS: i32 = 10_000;
/// Once there is a counterexample, a shorter one is sought for this long, or as long again.
const GRACE: [Duration; 2] = [Duration::from_secs(60), Duration::from_secs(10)];

/// What the threads of one check share.
pub struct Board {
    pub control: Control,
    began: Instant,
    /// The last cycle that is still of interest.
    horizon: AtomicU32,
    /// By claim: it holds in this many cycles, from 0 on.
    pub cleared: Vec<AtomicU32>,
    pub found: Mutex<Vec<Witness>>,
    settle_by: OnceLock<Instant>,
    pub is_swept: AtomicBool,
}

impl Board {
    pub fn new(claims: usize, depth: u32, control: &Control) -> Self {
        Self {
            control: control.clone(),
            began: Instant::now(),
            horizon: depth.into(),
            cleared: (0..claims).map(|_| 0.into()).collect(),
            found: Mutex::default(),
            settle_by: OnceLock::new(),
            is_swept: false.into(),
        }
    }

    pub fn horizon(&self) -> u32 {
        self.horizon.load(Relaxed)
    }

    pub fn lower_horizon(&self, cycle: u32) {
        self.horizon.fetch_min(cycle, Relaxed);
    }

    pub fn has_counterexample(&self) -> bool {
        self.settle_by.get().is_some()
    }

    pub fn must_stop(&self) -> bool {
        self.control.check().is_err()
            || self.settle_by.get().is_some_and(|&limit| Instant::now() > limit)
    }

    fn add(&self, witness: Witness) {
        self.lower_horizon(witness.cycle);
        let grace = GRACE[usize::from(witness.cycle > EXACT_CYCLES)].max(self.began.elapsed());
        self.settle_by.get_or_init(|| Instant::now() + grace);
        self.found.lock().unwrap_or_else(PoisonError::into_inner).push(witness);
    }

    fn least_cleared(&self) -> u32 {
        self.cleared.iter().map(|it| it.load(Relaxed)).min().unwrap_or(0)
    }

    fn clear(&self, claim: usize, cycles: u32) {
        self.cleared[claim].fetch_max(cycles, Relaxed);
        let least = self.least_cleared();
        let done = self.cleared.iter().filter(|it| it.load(Relaxed) > least).count();
        let activity = if self.has_counterexample() {
            "looking for a shorter counterexample"
        } else {
            "checking"
        };
        self.control.report(
            &format!("{activity} in cycle {least}"),
            done as u64,
            Some(self.cleared.len() as u64),
        );
    }
}

/// Some claims that are asked about together.
struct Task<'a> {
    claims: &'a [usize],
    /// The first cycle that is not cleared, and the first that is known to fail.
    next: u32,
    fails_in: u32,
    /// How often the present question has run out of conflicts.
    setbacks: u32,
    /// The coarsest sketch in which its claim has not failed.
    detail: Option<Detail>,
}

pub struct Searcher<'a> {
    system: &'a System<'a>,
    witnesses: Witnesses<'a>,
    unrolling: Unrolling,
    sketches: Option<Sketches<'a>>,
    board: &'a Board,
    /// The first cycle of the question in hand, which is given up once that is of no interest.
    asking: Arc<AtomicU32>,
}

impl<'a> Searcher<'a> {
    pub fn new(
        system: &'a System<'a>,
        template: &Arc<Template>,
        outline: Option<&'a Outline>,
        board: &'a Arc<Board>,
    ) -> Self {
        let asking = Arc::new(AtomicU32::new(0));
        let should_stop = || -> ShouldStop {
            let (board, cycle) = (board.clone(), asking.clone());
            Box::new(move || {
                let is_stale =
                    cycle.load(Relaxed) > board.horizon() || board.is_swept.load(Relaxed);
                is_stale || board.must_stop()
            })
        };
        let sketches = outline.map(|outline| Sketches::new(outline, should_stop));
        let unrolling = Unrolling::new(template, Frame::Reset, should_stop());
        let witnesses = Witnesses::new(system);
        Self { system, witnesses, unrolling, sketches, board, asking }
    }

    /// Clears cycle after cycle, for each group of claims.
    pub fn sweep(&mut self, groups: &[Vec<usize>]) {
        let detail = self.sketches.as_ref().map(|_| Detail::Control);
        let mut tasks: Vec<_> = groups
            .iter()
            .map(|claims| Task { claims, next: 0, fails_in: u32::MAX, setbacks: 0, detail })
            .collect();
        while !self.board.must_stop() {
            tasks.iter_mut().for_each(|task| task.next = task.next.max(self.board.least_cleared()));
            let open = tasks
                .iter_mut()
                .filter(|task| task.next <= self.board.horizon() && task.next < task.fails_in);
            let Some(task) =
                open.min_by_key(|task| task.next + task.setbacks * (1 + task.next / 16))
            else {
                break;
            };
            self.work_on(task);
        }
    }

    fn work_on(&mut self, task: &mut Task) {
        let last = match task.detail {
            _ if task.next > EXACT_CYCLES => task.next + task.next / 4,
            Some(Detail::Control) => task.next + CONTROL_CYCLES - 1,
            _ => task.next,
        };
        let last = last.min(self.board.horizon()).min(task.fails_in - 1).max(task.next);
        let conflicts = FIRST_CONFLICTS << task.setbacks.min(15);
        self.asking.store(task.next, Relaxed);
        let found = match (&mut self.sketches, task.detail, task.claims) {
            (Some(sketches), Some(detail), &[claim]) => {
                match sketches.ask(detail, claim, task.next..=last, conflicts) {
                    Answer::Possible => {
                        return task.detail = (detail == Detail::Control).then_some(Detail::Data);
                    }
                    Answer::Impossible => Some(None),
                    Answer::Undecided => None,
                }
            }
            _ => self.ask(task.claims, task.next..=last, conflicts),
        };
        task.setbacks = if found.is_some() { 0 } else { task.setbacks + 1 };
        match found {
            Some(Some(cycle)) => task.fails_in = cycle,
            Some(None) => {
                task.next = last + 1;
                task.claims.iter().for_each(|&claim| self.board.clear(claim, task.next));
            }
            None => {}
        }
    }

    /// Looks far ahead of the sweep. To find a deep fault takes much less than to clear the way to it.
    pub fn scout(&mut self) {
        let claims: Vec<_> = (0..self.system.claims.len()).collect();
        let (mut last, mut conflicts) = (0, FIRST_CONFLICTS / 2);
        while !self.board.must_stop() && !self.board.is_swept.load(Relaxed) {
            let (first, horizon) = (self.board.least_cleared(), self.board.horizon());
            let horizon = horizon.saturating_sub(self.board.has_counterexample().into());
            if first < SCOUT_FROM || horizon <= EXACT_CYCLES.max(first) {
                std::thread::sleep(Duration::from_millis(10));
                continue;
            }
            if last >= horizon.min(4 * first) {
                (last, conflicts) = (0, conflicts.saturating_mul(2));
            }
            last = if self.board.has_counterexample() {
                horizon
            } else {
                (3 * last.max(2 * first) / 2).min(horizon)
            };
            self.asking.store(first, Relaxed);
            let found = self.ask(&claims, first..=last, conflicts);
            if found == Some(None) {
                claims.iter().for_each(|&claim| self.board.clear(claim, last + 1));
            }
        }
    }

    /// A cycle in which one of the claims fails, if there is one. `None` if that stays undecided.
    fn ask(
        &mut self,
        claims: &[usize],
        cycles: RangeInclusive<u32>,
        conflicts: i32,
    ) -> Option<Option<u32>> {
        let goal = self.failure(claims, cycles.clone());
        match self.witnesses.solve(&mut self.unrolling, &[goal], *cycles.end(), conflicts) {
            Answer::Undecided => return None,
            Answer::Impossible => return Some(None).inspect(|_| self.unrolling.require(!goal)),
            Answer::Possible => {}
        }
        let witness = cycles
            .into_iter()
            .find_map(|cycle| self.witness(claims, cycle))
            .expect("one of them fails");
        let cycle = witness.cycle;
        self.board.add(witness.clone());
        let polished = self.polish(claims, witness);
        self.board.add(polished);
        Some(Some(cycle))
    }

    /// Whether any of the claims fails in any of the cycles.
    fn failure(&mut self, claims: &[usize], cycles: RangeInclusive<u32>) -> Bit {
        let fails = |(cycle, &claim): (u32, &usize)| {
            self.unrolling.bit(cycle, self.system.claims[claim].fails)
        };
        let each: Vec<_> = cycles.cartesian_product(claims).map(fails).collect();
        self.unrolling.gates.any(&each)
    }

    /// The latest solution, if it has one of the claims fail in this cycle.
    fn witness(&mut self, claims: &[usize], cycle: u32) -> Option<Witness> {
        let fails = |&&claim: &&usize| {
            self.unrolling.value(Frame::Cycle(cycle), self.system.claims[claim].fails) == 1
        };
        let &claim = claims.iter().find(fails)?;
        Some(self.witnesses.extract(&mut self.unrolling, claim, cycle))
    }

    /// A counterexample of the same length, with the fewest instructions, and as plain as can be.
    fn polish(&mut self, claims: &[usize], mut best: Witness) -> Witness {
        let cycle = best.cycle;
        let retired = self.unrolling.word(Frame::Cycle(cycle), self.system.retired);
        let conflicts = if cycle <= EXACT_CYCLES { 20 * SPARE_CONFLICTS } else { SPARE_CONFLICTS };
        let mut goals = vec![self.failure(claims, cycle..=cycle)];
        let mut attempt = |this: &mut Self, wish: Bit, best: &mut Witness, conflicts| {
            goals.push(wish);
            let is_met = this.witnesses.solve(&mut this.unrolling, &goals, cycle, conflicts)
                == Answer::Possible;
            if is_met {
                *best = this.witness(claims, cycle).expect("that was asked for");
            } else {
                goals.pop();
            }
            is_met
        };
        let fewer_than = |this: &mut Self, count: u64| {
            this.unrolling.gates.less(&retired, &constant_word(retired.len(), count.into()))
        };
        loop {
            let shorter = fewer_than(self, best.instruction - 1);
            if !attempt(self, shorter, &mut best, conflicts) {
                break;
            }
        }
        let no_longer = fewer_than(self, best.instruction);
        for &preference in &self.system.preferences {
            let wish = self.unrolling.bit(cycle, preference);
            let wish = self.unrolling.gates.and(wish, no_longer);
            attempt(self, wish, &mut best, SPARE_CONFLICTS);
        }
        best
    }
}
