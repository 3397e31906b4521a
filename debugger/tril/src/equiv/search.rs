//! Bounded comparison: follows each path of the left side, and under its condition each of the right.
//! It is a proof only when no path is left.

use super::pair::Pair;
use super::runs::{Compared, Difference, Runner, STACK_MARGIN};
use crate::check::concrete::refusal;
use std::collections::{BTreeSet, VecDeque};
use std::time::{Duration, Instant};
use strata_base::{Control, Diagnostic};
use strata_machine::{Permissions, Region};
use strata_smt::{GaveUp, Solution};
use strata_symbolic::{End, Explorer, Path, Progress, Search, SymbolicMemory, enter};
use strata_term::Term;

const TURN: Duration = Duration::from_millis(50);
const REPLAYED_INSTRUCTIONS: u64 = 200_000_000;
const MOST_GLOBAL_BYTES: u64 = 1 << 16;
const MOST_GAPS: usize = 4;

/// A path of the left side that has ended, and the search of the right side under its condition.
struct Matching {
    left: Path,
    returns: bool,
    right: Search,
}

pub(super) struct Paths<'a> {
    pair: &'a Pair<'a>,
    explorer: Explorer,
    left: Search,
    right_start: Path,
    matchings: VecDeque<Matching>,
    /// Why some paths could be neither cleared nor blamed.
    pub gaps: BTreeSet<String>,
    /// The fewest instructions on such a path, or on one that is being judged.
    first_gap: u64,
}

fn start(pair: &Pair, side: usize, witness: &Solution) -> Result<Path, Diagnostic> {
    let inputs = pair.task.inputs.iter().enumerate();
    let buffers: Vec<_> =
        inputs.filter_map(|(index, input)| Some((index, input.buffer?))).collect();
    let mut path = enter(&pair.task.model, &pair.layouts[side], &pair.arguments(side), &buffers)
        .map_err(refusal)?;
    let mut base = path.memory.base().clone();
    base.map(Region::ram(pair.heap.start, pair.heap.capacity, Permissions::RW, "[heap]"));
    path.memory = SymbolicMemory::new(
        base,
        [path.memory.unknown(), std::slice::from_ref(&pair.heap)].concat(),
    );
    for (address, value) in pair.layouts[side].entry_state(&pair.arguments(side)).stack {
        path.memory.store(address, value);
    }
    path.condition.extend((pair.requires != Term::TRUE).then_some(pair.requires));
    Ok(path.with_witness(witness.clone()).expect("the witness meets the precondition"))
}

impl<'a> Paths<'a> {
    pub fn new(
        pair: &'a Pair<'a>,
        witness: &Solution,
        control: &Control,
    ) -> Result<Self, Diagnostic> {
        Ok(Self {
            pair,
            explorer: Explorer::new(pair.task.model.clone(), control),
            left: Search::new(start(pair, 0, witness)?),
            right_start: start(pair, 1, witness)?,
            matchings: VecDeque::new(),
            gaps: BTreeSet::new(),
            first_gap: u64::MAX,
        })
    }

    /// No input on which each side runs for at most this many instructions makes them differ.
    pub fn bound(&self) -> u64 {
        let open = self
            .matchings
            .iter()
            .map(|matching| matching.right.bound().max(matching.left.steps.saturating_sub(1)));
        open.chain([self.left.bound(), self.first_gap.saturating_sub(1)]).min().unwrap_or_default()
    }

    fn note_gap(&mut self, steps: u64, why: String) {
        self.first_gap = self.first_gap.min(steps);
        if self.gaps.len() < MOST_GAPS {
            self.gaps.insert(why);
        }
    }

    /// Whether the path returns or else traps, if that is what the real program would do.
    fn returns(&mut self, side: usize, path: &Path, end: End) -> Option<bool> {
        let (layout, own) = (&self.pair.layouts[side], &self.pair.sides[side]);
        let stack_pointer =
            self.pair.task.model.slot("sp").and_then(|slot| path.hart.term(slot).as_u64());
        let why = match (end, layout.missing.iter().find(|(address, _)| *address == path.pc())) {
            (End::Returned, _) => return Some(true),
            (_, Some((_, name))) => format!("calls `{name}`, which it does not define"),
            (End::Trap(_), _)
                if stack_pointer
                    .is_some_and(|at| at.abs_diff(layout.stack.start) >= STACK_MARGIN) =>
            {
                return Some(false);
            }
            (end, _) => format!("has a path that {end}"),
        };
        self.note_gap(path.steps, format!("{} {why}", own.name));
        None
    }

    /// Goes on until there is a difference, or with `None` until no path is left.
    pub fn run(&mut self, runner: &mut Runner) -> Result<Option<Box<Difference>>, GaveUp> {
        loop {
            self.explorer.solver.time_left()?;
            let until = Instant::now() + TURN;
            if let Some(matching) = self.matchings.front_mut() {
                match matching.right.next(&mut self.explorer, until)? {
                    Progress::Ended(right, end) => {
                        let (left, left_returns) = (matching.left.clone(), matching.returns);
                        let Some(returns) = self.returns(1, &right, end) else { continue };
                        let steps = left.steps.max(right.steps);
                        let judged = self.judge([&left, &right], [left_returns, returns], runner);
                        match judged.inspect_err(|_| self.first_gap = self.first_gap.min(steps))? {
                            None => continue,
                            found => return Ok(found),
                        }
                    }
                    Progress::Exhausted => {
                        self.matchings.pop_front();
                        continue;
                    }
                    Progress::Paused | Progress::Arrived(_) => self.matchings.rotate_left(1),
                }
            }
            match self.left.next(&mut self.explorer, Instant::now() + TURN)? {
                Progress::Ended(left, end) => {
                    let Some(returns) = self.returns(0, &left, end) else { continue };
                    let mut right = self.right_start.clone();
                    right.condition.clone_from(&left.condition);
                    let right = right
                        .with_witness(left.witness().clone())
                        .expect("a path's witness takes it");
                    self.matchings.push_back(Matching { left, returns, right: Search::new(right) });
                }
                Progress::Exhausted if self.matchings.is_empty() => return Ok(None),
                _ => {}
            }
        }
    }

    /// When two paths that return leave different memory. `None` if that cannot be said.
    fn memory_differs(&self, paths: [&Path; 2]) -> Option<Term> {
        let (areas, probe) = (self.pair.areas(), Term::symbol("$probe", 64));
        let (mut touched, mut differs, mut globals) = (BTreeSet::new(), Term::FALSE, 0);
        for side in 0..2 {
            for bytes in paths[side]
                .memory
                .written()
                .filter(|bytes| !self.pair.layouts[side].stack.contains(bytes.start()))
            {
                if let Some(area) = areas.iter().position(|area| area.contains(*bytes.start())) {
                    touched.insert(area);
                    continue;
                }
                for address in bytes {
                    globals += 1;
                    let (other, _) = self
                        .pair
                        .counterpart(side, address)
                        .filter(|_| globals <= MOST_GLOBAL_BYTES)?;
                    let own = paths[side].memory.load(address, 1).ok()?;
                    differs =
                        differs.or(own.not_equal(paths[1 - side].memory.load(other, 1).ok()?));
                }
            }
        }
        touched.into_iter().map(|index| &areas[index]).try_fold(differs, |differs, area| {
            let [left, right] = paths.map(|path| path.memory.byte_of(area, probe));
            Some(differs.or(area.holds(probe, 1).and(left?.not_equal(right?))))
        })
    }

    fn judge(
        &mut self,
        paths: [&Path; 2],
        returns: [bool; 2],
        runner: &mut Runner,
    ) -> Result<Option<Box<Difference>>, GaveUp> {
        let (pair, steps) = (self.pair, paths[0].steps.max(paths[1].steps));
        let mut differs = Term::bool(returns[0] != returns[1]);
        if returns == [true; 2] {
            let [left, right] =
                [0, 1].map(|side| pair.to_prove(side, |slot| paths[side].hart.term(slot)));
            differs =
                Term::any(left.into_iter().zip(right).map(|(left, right)| left.not_equal(right)));
            match self.memory_differs(paths) {
                Some(memory) => differs = differs.or(memory),
                None => self.note_gap(
                    steps,
                    "one side writes to memory that the other has no name for".to_owned(),
                ),
            }
        }
        let (question, solver) =
            ([&paths[1].condition[..], &[differs]].concat(), &mut self.explorer.solver);
        let Some(any) = solver.solve_abstractly(&question)? else { return Ok(None) };
        let in_heap = |input: &strata_algebraic::Input| {
            input
                .value
                .zero_extend(64)
                .sub(Term::word(pair.heap.start))
                .ule(Term::word(pair.heap.capacity / 2))
        };
        let pointers = pair.task.scalars().filter(|input| input.ty.pointee().is_some());
        let wish = Term::all(pointers.map(in_heap)).and(pair.task.buffers_within(1 << 10));
        let nicer = if any.holds(wish) {
            None
        } else {
            solver.solve(&[&question[..], &[wish]].concat())?
        };
        let control = solver.control().clone();
        for input in nicer.iter().chain([&any]) {
            if let Compared::Different(found) =
                runner.compare(input, REPLAYED_INSTRUCTIONS, &control)
            {
                return Ok(Some(found));
            }
        }
        control.check()?;
        let cause = match pair.layouts[0].signature.declared {
            true => "it may take a register or memory that nothing initialises",
            false => "with no debug information, fa0 may or may not be the result",
        };
        self.note_gap(steps, format!("the two can differ, but did not in a replay; {cause}"));
        Ok(None)
    }
}
