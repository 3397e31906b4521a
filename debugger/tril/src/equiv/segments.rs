//! Cuts two functions into loop-free pieces that run in step.
//!
//! A cut is a place in each function. Places that sample runs visit equally often are taken to
//! match, which also pairs a loop that tests at the top with one that tests at the bottom. That is
//! only a guess: `induction` must show that both sides always come to the same cut next.

use super::pair::Pair;
use crate::Register;
use crate::check::walk::{Access, State, Walker};
use rustc_hash::{FxHashMap, FxHashSet};
use std::cmp::Reverse;
use std::collections::BTreeMap;
use strata_smt::Solution;
use strata_term::{Op, Term};

const MOST_STEPS: usize = 1 << 13;
/// A path that jumps back more often than this is in a loop that has no cut.
const MOST_LAPS: u32 = 12;
const MOST_CUTS: usize = 12;

/// A pc, and how far the stack pointer is from that of the entry.
pub(super) type Spot = (u64, i64);

/// Each step of a run on known inputs, with the state before it.
pub(super) type Trace = Vec<(Spot, State)>;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Target {
    Cut(usize),
    Return,
}

/// All the paths from one start to the next cut or return.
#[derive(Default)]
pub(super) struct Segment {
    /// The conditions are disjoint, and one of them holds.
    pub exits: BTreeMap<Target, Vec<(Term, State)>>,
    pub accesses: Vec<(Term, Access)>,
    /// The calls of the function to itself, each with its condition and its arguments.
    pub calls: Vec<(Term, Vec<Term>)>,
    /// Unless all of these hold, the exits mean nothing.
    pub guards: Vec<Term>,
}

impl Segment {
    pub fn when(&self, target: Target) -> Term {
        Term::any(self.exits.get(&target).into_iter().flatten().map(|(when, _)| *when))
    }

    /// Part of the state on arrival at a target that the segment has.
    pub fn value(&self, target: Target, read: impl Fn(&State) -> Term) -> Term {
        let exits = &self.exits[&target];
        exits[1..]
            .iter()
            .fold(read(&exits[0].1), |rest, (when, state)| when.select(read(state), rest))
    }
}

pub(super) struct Cutter<'a> {
    pub pair: &'a Pair<'a>,
    pub side: usize,
    pub walker: Walker<'a>,
}

impl<'a> Cutter<'a> {
    pub fn new(pair: &'a Pair<'a>, side: usize) -> Option<Self> {
        let hart = pair.task.model.reset(pair.layouts[side].entry).ok()?;
        let mut walker = Walker::new(&pair.task.model, &pair.layouts[side].image, hart);
        walker.reads_image = true;
        Some(Self { pair, side, walker })
    }

    pub fn entry(&self, arguments: &[Term]) -> State {
        let (layout, mut state) = (&self.pair.layouts[self.side], self.walker.entry());
        let passed = layout.entry_state(arguments);
        for (name, value) in passed.registers {
            let register = Register::all().find(|register| register.name() == name);
            if let Some(register) = register.filter(|&register| register > Register::SP) {
                self.walker.set(&mut state, register, value);
            }
        }
        for (address, value) in passed.stack {
            state.cells.store((address - layout.stack_pointer) as i64, value);
        }
        state
    }

    fn spot(&self, pc: u64, state: &State) -> Option<Spot> {
        Some((pc, self.walker.distance(self.walker.get(state, Register::SP))?))
    }

    /// Puts in the bytes that the shared memory starts with.
    pub fn with_memory_of(&self, input: &Solution, value: Term) -> Term {
        value.substitute(|part| {
            let address = (part.op() == Op::Read).then(|| part.args()[1].as_u64())??;
            let area = self.pair.areas().into_iter().find(|area| area.contains(address))?;
            let byte = input.get_byte(area.contents, address - area.start);
            Some(Term::constant(8, byte.unwrap_or_default().into()))
        })
    }

    /// `None` if the run is long, or uses memory that is neither its frame nor shared.
    pub fn trace(&self, input: &Solution) -> Option<Trace> {
        let arguments: Vec<_> =
            self.pair.arguments(self.side).iter().map(|&value| input.evaluate(value)).collect();
        let (mut state, mut pc) = (self.entry(&arguments), self.pair.layouts[self.side].entry);
        let (areas, caller, mut trace) =
            (self.pair.areas(), self.walker.get(&state, Register::RA), Vec::new());
        while trace.len() < MOST_STEPS {
            trace.push((self.spot(pc, &state)?, state.clone()));
            let [(_, to)] = self.walker.step(&mut state, pc).ok()?[..] else { return None };
            for access in std::mem::take(&mut state.accesses) {
                let address = access.address.as_u64()?;
                areas.iter().find(|area| area.contains(address))?;
                let unknown = state.registers.iter_mut().filter(|value| !value.args().is_empty());
                unknown.for_each(|value| *value = self.with_memory_of(input, *value));
            }
            if to == caller {
                return Some(trace);
            }
            pc = to.as_u64()?;
        }
        None
    }

    /// `None` if there is a loop with no cut, or a jump that cannot be followed.
    pub fn segment(&self, pc: u64, state: State, cuts: &[Spot], is_entry: bool) -> Option<Segment> {
        let (entry, caller) = (
            self.pair.layouts[self.side].entry,
            self.walker.get(&self.walker.entry(), Register::RA),
        );
        let (mut segment, mut steps) = (Segment::default(), 0);
        if let Some(cut) = cuts.iter().position(|&cut| is_entry && cut == (pc, 0)) {
            segment.exits.insert(Target::Cut(cut), vec![(Term::TRUE, state)]);
            return Some(segment);
        }
        // Above its own arguments, the stack is the caller's.
        let slots =
            self.pair.layouts[self.side].entry_state(&self.pair.arguments(self.side)).stack.len();
        let own_bytes = slots as i64 * i64::from(self.walker.model.xlen() / 8);
        let mut open = vec![(Term::TRUE, pc, state, 0)];
        while let Some((when, pc, mut state, laps)) = open.pop() {
            steps += 1;
            let ways = self
                .walker
                .step(&mut state, pc)
                .ok()
                .filter(|_| steps <= MOST_STEPS && laps <= MOST_LAPS)?;
            segment.accesses.extend(state.accesses.drain(..).map(|access| (when, access)));
            segment.guards.push(when.implies(std::mem::replace(&mut state.guard, Term::TRUE)));
            if state.written.take().is_some_and(|written| written.end > own_bytes) {
                return None;
            }
            for (taken, to) in ways {
                let (when, mut state) = (when.and(taken), state.clone());
                if to == caller {
                    segment.exits.entry(Target::Return).or_default().push((when, state));
                    continue;
                }
                let mut spot = self.spot(to.as_u64()?, &state)?;
                if spot.0 == entry && spot.1 < 0 {
                    spot.0 = self.recurse(when, spot.1, &mut state, &mut segment)?;
                }
                match cuts.iter().position(|&cut| cut == spot) {
                    Some(cut) => {
                        segment.exits.entry(Target::Cut(cut)).or_default().push((when, state))
                    }
                    None => open.push((when, spot.0, state, laps + u32::from(spot.0 <= pc))),
                }
            }
        }
        Some(segment)
    }

    /// Takes a call of the function to itself to give some function of its arguments, the same on
    /// both sides. That is the induction hypothesis. Gives the pc that the call returns to.
    fn recurse(
        &self,
        when: Term,
        depth: i64,
        state: &mut State,
        segment: &mut Segment,
    ) -> Option<u64> {
        let (layout, model) = (&self.pair.layouts[self.side], self.walker.model);
        let named = |name: &str| {
            model.slot(name).map_or(Term::word(0), |slot| state.registers[slot.index()])
        };
        let arguments = layout.arguments(named, |_, _| None);
        let passed = layout.entry_state(&arguments).registers.into_iter();
        for (name, value) in passed.filter(|(name, _)| !["ra", "sp"].contains(name)) {
            segment
                .guards
                .push(when.implies(named(name).equal(value.resize(named(name).width(), false))));
        }
        let is_same_type = self.pair.layouts[0]
            .signature
            .parameters
            .iter()
            .zip(&self.pair.layouts[1].signature.parameters)
            .all(|(a, b)| a.ty.bits() == b.ty.bits());
        let is_whole =
            self.pair.result(self.side, named).is_some_and(|result| result.width() == model.xlen());
        let is_simple = layout.signature.declared
            && is_same_type
            && is_whole
            && self.pair.requires == Term::TRUE;
        let link = self
            .walker
            .get(state, Register::RA)
            .as_u64()
            .filter(|_| is_simple && arguments.len() == layout.signature.parameters.len())?;
        let register = Register::result(if layout.signature.result.integer().is_some() {
            crate::Type::Int64
        } else {
            crate::Type::Double
        });
        self.walker.clobber(state);
        self.walker.set(state, register, Term::apply("$result", model.xlen(), &arguments));
        state.cells.forget(i64::MIN / 2..depth);
        segment.calls.push((when, arguments));
        Some(link)
    }
}

/// How often each run visits each spot, with the spots in the order of their first visits.
fn visits(traces: &[&Trace]) -> Vec<(Spot, Vec<u32>)> {
    let (mut counts, mut positions) = (Vec::<(Spot, Vec<u32>)>::new(), FxHashMap::default());
    for (run, trace) in traces.iter().enumerate() {
        for (spot, _) in trace.iter() {
            let position = *positions.entry(*spot).or_insert(counts.len());
            if position == counts.len() {
                counts.push((*spot, vec![0; traces.len()]));
            }
            counts[position].1[run] += 1;
        }
    }
    counts
}

/// The spots that some run comes back to without passing a cut.
fn uncut(traces: &[&Trace], cuts: &[Spot]) -> FxHashSet<Spot> {
    let mut repeated = FxHashSet::default();
    for stretch in traces.iter().flat_map(|trace| trace.split(|(spot, _)| cuts.contains(spot))) {
        let mut seen = FxHashSet::default();
        repeated.extend(stretch.iter().map(|(spot, _)| *spot).filter(|spot| !seen.insert(*spot)));
    }
    repeated
}

/// Which to take of the spots that the samples visit equally often. They differ if there is a way
/// out of the loop that no sample takes.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Lean {
    Early,
    Late,
}

/// For each side, one spot for each cut. Loops that are visited most are cut first. Once the samples
/// have no uncut loop, `needs_more` says whether the code still has one.
pub(super) fn choose_cuts(
    samples: &[[Trace; 2]],
    lean: Lean,
    needs_more: impl Fn(&[Vec<Spot>; 2]) -> bool,
) -> [Vec<Spot>; 2] {
    let traces = [0, 1].map(|side| samples.iter().map(|sample| &sample[side]).collect::<Vec<_>>());
    let [mut left, mut right] = traces.each_ref().map(|traces| visits(traces));
    if lean == Lean::Late {
        left.reverse();
        right.reverse();
    }
    left.sort_by_key(|(_, counts)| Reverse(counts.iter().sum::<u32>()));
    let mut cuts = [Vec::new(), Vec::new()];
    let mut cut_counts = Vec::new();
    while cut_counts.len() < MOST_CUTS {
        let open = [0, 1].map(|side| uncut(&traces[side], &cuts[side]));
        let partner = |counts: &Vec<u32>, must_be_open: bool| {
            right
                .iter()
                .find(|(other, own)| own == counts && (!must_be_open || open[1].contains(other)))
        };
        let mut repeating = left.iter().filter(|(spot, _)| open[0].contains(spot));
        let inner = repeating.find_map(|(spot, counts)| Some((spot, partner(counts, true)?)));
        // An outer loop needs a cut too if its inner loop has a test that could skip it.
        let outer = || {
            let repeats = |counts: &Vec<u32>| {
                counts.iter().any(|&count| count > 1) && !cut_counts.contains(&counts)
            };
            left.iter()
                .filter(|(_, counts)| repeats(counts))
                .find_map(|(spot, counts)| Some((spot, partner(counts, false)?)))
        };
        let Some((spot, (other, counts))) = inner.or_else(|| needs_more(&cuts).then(outer)?) else {
            break;
        };
        cuts[0].push(*spot);
        cuts[1].push(*other);
        cut_counts.push(counts);
    }
    cuts
}
