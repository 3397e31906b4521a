//! Comparing the two sides path by path, with every call inlined and every loop unrolled.
//!
//! The inputs are split into cases: by the alignment of the pointers that the code aligns, and by the
//! value of each length. In one case nearly all branches and addresses are known, so even long loops
//! and vector code leave the solver only small questions about single bytes.

use super::bench::{Bench, Setback};
use super::runs::Runs;
use crate::lift::Unrolling;
use crate::product::graph::{Edge, Graph};
use crate::product::inputs;
use crate::product::pair::{Input, Pair};
use crate::product::placement::Placement;
use crate::product::sides::{Assumed, Sides};
use crate::product::verdict::{Equivalence, Verdict};
use crate::product::world::Unrolled;
use itertools::Itertools;
use std::ops::ControlFlow;
use std::rc::Rc;
use std::time::Duration;
use strata_base::Control;
use strata_smt::{Answer, Solution, Solver};
use strata_term::{Op, Term, TermMap, TermSet};

/// Where no length is pinned, the bound on a path's rounds starts at this, and doubles at each stage.
const FIRST_LAPS: u64 = 8;
const MOST_LAPS: u64 = 1 << 13;
const GREATEST_LENGTH: u64 = 1 << 12;
const MOST_LENGTHS: usize = 3;
const MOST_ALIGNED: usize = 2;
/// An input is a length if a path asks about it so many times within its first laps.
const QUESTIONS_OF_A_LENGTH: usize = 3;
const LAPS_TO_FIND_LENGTHS: u64 = 6;
/// Enough for each `vl` of a group of eight registers, at the least VLEN.
const MOST_WAYS: usize = 130;
/// No other way is left, so a question may take as long as there is.
const PATIENCE: Duration = Duration::from_secs(1 << 20);

/// Some of the inputs, and the terms that stand for inputs there.
#[derive(Clone)]
struct Case {
    when: Term,
    pins: TermMap<Term>,
}

impl Case {
    fn all() -> Self {
        Self { when: Term::TRUE, pins: TermMap::default() }
    }

    fn pinning(input: Term, value: Term) -> Self {
        Self { when: input.equal(value), pins: [(input, value)].into_iter().collect() }
    }

    fn and(mut self, other: Self) -> Self {
        self.pins.extend(other.pins);
        Self { when: self.when.and(other.when), ..self }
    }
}

/// A search that goes stage by stage, and can go on after it has run out of time.
pub struct Paths<'a> {
    pair: &'a Pair,
    /// They meet the precondition, and the first is typical.
    inputs: &'a [Rc<Solution>],
    /// A stage has the cases in which the greatest of these is its number.
    lengths: Vec<&'a Input>,
    alignments: Vec<Case>,
    unrolled: Unrolled,
    solver: Solver,
    stage: u64,
    waiting: Vec<Case>,
    /// The cases of this stage in which some path has more laps than it allows.
    uncovered: Vec<Case>,
    /// For the cases so far.
    proof: Option<Equivalence>,
    pub is_spent: bool,
}

impl<'a> Paths<'a> {
    /// `sides` are as they were lifted with their loops, if they could be.
    pub fn new(
        pair: &'a Pair,
        sides: Option<&Sides>,
        inputs: &'a [Rc<Solution>],
        control: &Control,
    ) -> Self {
        let (xlen, word) = (pair.model().xlen(), u128::from(pair.model().xlen() / 8));
        let by_alignment = |&pointer: &Term| {
            let aligned = pointer.and(pointer.like(word).neg());
            (0..word).map(move |offset| {
                let when = pointer.and(pointer.like(word - 1)).equal(pointer.like(offset));
                Case { when, ..Case::pinning(pointer, aligned.add(pointer.like(offset))) }
            })
        };
        let pointers = sides.iter().flat_map(|own| &own.aligned).take(MOST_ALIGNED);
        let alignments = pointers.map(by_alignment).multi_cartesian_product();
        let alignments =
            alignments.map(|own| own.into_iter().fold(Case::all(), Case::and)).collect_vec();
        let unrolled = Unrolled {
            sides: [(); 2].map(|()| Unrolling::new(pair.requires, LAPS_TO_FIND_LENGTHS, control)),
            placement: Placement::new(xlen).into(),
            reads_words: sides.is_some_and(|own| own.reads_words),
        };
        Self {
            pair,
            inputs,
            lengths: Vec::new(),
            waiting: alignments.clone(),
            alignments,
            unrolled,
            solver: Solver::new(control),
            stage: 0,
            uncovered: Vec::new(),
            proof: None,
            is_spent: false,
        }
    }

    /// The same search with a case for each value of the inputs that say how long a loop over memory or
    /// a vector is. `None` if there is no such input.
    pub fn by_lengths(mut self, sides: Option<&Sides>, control: &Control) -> Option<Self> {
        for side in &mut self.unrolled.sides {
            (side.most_ways, side.unasked_laps) = (QUESTIONS_OF_A_LENGTH, side.laps);
            side.pins.clone_from(&self.alignments[0].pins);
        }
        // Only the paths that it cuts short are of interest, however far it gets.
        _ = Sides::lift(self.pair, &Assumed::default(), Some(&self.unrolled), self.inputs, control);
        let has_memory = |sides: &Sides| {
            !sides.globals.is_empty()
                || sides.lifted.iter().any(|own| !own.findings.addresses.is_empty())
        };
        (sides.is_none_or(has_memory) || !self.pair.buffers.is_empty() || self.has_met_vectors())
            .then_some(())?;
        let cuts = self.unrolled.sides.iter().flat_map(|own| own.cuts.take());
        let asked = cuts.flat_map(|conditions| {
            let leaves = conditions.into_iter().unique().map(Term::leaves);
            let counts =
                leaves.filter(|own| !own.iter().any(|leaf| leaf.is_memory())).flatten().counts();
            counts.into_iter().filter(|own| own.1 >= QUESTIONS_OF_A_LENGTH).map(|own| own.0)
        });
        let (asked, counts) = (asked.collect::<TermSet>(), inputs::counts(self.pair));
        let is_length = |own: &&Input| {
            matches!(own.value.op(), Op::Symbol(_))
                && counts.contains(&own.value)
                && asked.contains(&own.value)
        };
        self.lengths = self.pair.inputs.iter().filter(is_length).collect();
        (1..=MOST_LENGTHS).contains(&self.lengths.len()).then_some(())?;
        self.waiting = self.cases_by_length();
        Some(self)
    }

    fn has_met_vectors(&self) -> bool {
        self.unrolled.sides.iter().any(|own| own.has_met_vectors.get())
    }

    fn is_negative(length: &Input) -> Term {
        let is_signed = length.ty.integer().is_some_and(|(_, signed)| signed);
        length.value.slt(length.value.like(0)).and(Term::bool(is_signed))
    }

    /// All negative values of a length are one case, which counts as small as zero.
    fn cases_by_length(&self) -> Vec<Case> {
        let values = |length: &&Input| {
            let (input, negative) =
                (length.value, Case { when: Self::is_negative(length), ..Case::all() });
            let sizes = (0..=self.stage).filter(|&size| u128::from(size) <= input.maximum());
            let pinned = sizes.map(|size| (size, Case::pinning(input, input.like(size.into()))));
            pinned.chain([(0, negative)]).collect_vec()
        };
        let all = self.lengths.iter().map(values).multi_cartesian_product();
        let new = all.filter(|own| own.iter().any(|(size, _)| *size == self.stage));
        let new = new.map(|own| own.into_iter().map(|own| own.1).fold(Case::all(), Case::and));
        new.cartesian_product(&self.alignments).map(|(own, other)| own.and(other.clone())).collect()
    }

    /// The lengths for which the sides agree, as a precondition spells it.
    pub fn bound(&self) -> Option<String> {
        let most = self.stage.checked_sub(1).filter(|_| !self.lengths.is_empty())?;
        let bound = |own: &&Input| {
            let sign = if Self::is_negative(own) == Term::FALSE { "u" } else { "" };
            format!("{} <={sign} {most}", own.name)
        };
        Some(self.lengths.iter().map(bound).join(" && "))
    }

    pub fn established(&self) -> Option<String> {
        let alignments = if self.alignments.len() > 1 { ", at every alignment" } else { "" };
        let inputs = match self.bound() {
            Some(bound) => format!("with {bound}"),
            None => {
                let laps = FIRST_LAPS << self.stage.checked_sub(1)?;
                format!("on which each goes round its loops, or recurses, at most {laps} times")
            }
        };
        Some(format!("they agree on every input {inputs}{alignments}"))
    }

    pub fn run(&mut self, control: &Control) -> ControlFlow<Verdict> {
        self.solver.set_control(control);
        while !self.is_spent && control.check().is_ok() {
            control.report("following paths", self.stage, None);
            let Some(case) = self.waiting.pop() else {
                self.end_stage()?;
                continue;
            };
            match self.try_case(&case, control)? {
                None => {}
                Some(_) if control.check().is_err() => self.waiting.push(case),
                Some(Setback::Uncovered) if self.lengths.is_empty() => self.uncovered.push(case),
                Some(_) => self.is_spent = true,
            }
        }
        ControlFlow::Continue(())
    }

    fn end_stage(&mut self) -> ControlFlow<Verdict> {
        let is_done = |length: &&Input| {
            let is_small = length.value.zero_extend(64).ule(Term::word(self.stage));
            is_small.or(Self::is_negative(length))
        };
        let is_left = Term::all(self.lengths.iter().map(is_done)).not();
        if self.uncovered.is_empty()
            && matches!(self.solver.check(&[self.pair.requires, is_left]), Answer::Unsat)
            && let Some(mut proof) = self.proof.take()
        {
            let vectors = self.pair.model().vector_assumption();
            proof.assumptions.extend(vectors.filter(|_| self.has_met_vectors()));
            return ControlFlow::Break(Verdict::Safe(proof));
        }
        self.stage += 1;
        (self.waiting, self.is_spent) = match self.lengths.is_empty() {
            true => (std::mem::take(&mut self.uncovered), FIRST_LAPS << self.stage > MOST_LAPS),
            false => (self.cases_by_length(), self.stage > GREATEST_LENGTH),
        };
        ControlFlow::Continue(())
    }

    /// `None` if the sides agree in this case.
    fn try_case(
        &mut self,
        case: &Case,
        control: &Control,
    ) -> ControlFlow<Verdict, Option<Setback>> {
        let pair = self.pair;
        let is_pinned = self.lengths.iter().all(|own| case.pins.contains_key(&own.value));
        for side in &mut self.unrolled.sides {
            // Loops may be nested.
            side.laps = if self.lengths.is_empty() {
                FIRST_LAPS << self.stage
            } else {
                (self.stage + 16).pow(2)
            };
            side.unasked_laps = match self.lengths.is_empty() {
                true if !case.pins.is_empty() => side.laps,
                false if is_pinned => self.stage,
                _ => 0,
            };
            (side.requires, side.most_ways) = (pair.requires.and(case.when), MOST_WAYS);
            side.pins.clone_from(&case.pins);
            side.solver.get_mut().set_control(control);
            side.cuts.take();
        }
        let [side, _] = &self.unrolled.sides;
        let is_empty = case.when == Term::FALSE
            || side.pinned(pair.requires) == Term::FALSE
            || !is_pinned && matches!(self.solver.check(&[side.requires]), Answer::Unsat);
        if is_empty {
            return ControlFlow::Continue(None);
        }
        let buffers =
            pair.buffers.iter().map(|own| (side.pinned(own.start), side.pinned(own.size)));
        self.unrolled.placement.borrow_mut().set_buffers(buffers);
        let lifted =
            Sides::lift(pair, &Assumed::default(), Some(&self.unrolled), self.inputs, control);
        let Some(sides) = lifted.ok().filter(|sides| sides.flaw(pair).is_none()) else {
            return ControlFlow::Continue(Some(Setback::Failed));
        };
        let setback = self.compare(&sides, case, control)?;
        if setback.is_none() {
            let own = Equivalence::new("following every path", pair, &sides);
            match &mut self.proof {
                Some(proof) => proof.join(own),
                none => *none = Some(own),
            }
        }
        ControlFlow::Continue(setback)
    }

    fn compare(
        &mut self,
        sides: &Sides,
        case: &Case,
        control: &Control,
    ) -> ControlFlow<Verdict, Option<Setback>> {
        let failed = ControlFlow::Continue(Some(Setback::Failed));
        let [Some(left), Some(right)] = sides.lifted.each_ref().map(|own| Graph::of_side(&own.ml))
        else {
            return failed;
        };
        let mut graphs = [left, right];
        if !case.pins.is_empty() || self.has_met_vectors() {
            let [left, right] = graphs.each_mut().map(|own| merge(&mut own.nodes[0].edges));
            if let Some((left, right)) = left.zip(right) {
                let both_end = left.when.and(right.when);
                let is_covered = self.solver.rules_out(both_end.not());
                for (a, b) in left.values.iter_mut().zip(&mut right.values) {
                    [*a, *b] = self.reduced([*a, *b], both_end.or(Term::bool(is_covered)));
                }
                let are_same = is_covered && left.values == right.values;
                if are_same && graphs.iter().all(|own| own.nodes[0].claims.is_empty()) {
                    return ControlFlow::Continue(None);
                }
            }
        }
        let Ok(mut runs) =
            Runs::empty(self.pair, Some(sides), &mut Solution::clone(&self.inputs[0]))
        else {
            return failed;
        };
        runs.requires = runs.requires.and(case.when);
        let mut bench = Bench::new(self.pair, sides, &runs, control);
        match bench.compare_paths(graphs, &mut runs, PATIENCE) {
            ControlFlow::Break(Verdict::Safe(_)) => ControlFlow::Continue(None),
            outcome => outcome.map_continue(Some),
        }
    }

    /// Two values that are equal if these are, less what is plainly equal `when` the sides end.
    fn reduced(&mut self, values: [Term; 2], when: Term) -> [Term; 2] {
        let placement = self.unrolled.placement.get_mut();
        let mut may_differ = |&[a, b]: &[Term; 2]| !self.solver.rules_out(when.and(a.not_equal(b)));
        if !values[0].is_memory() {
            let normal = values.map(|value| placement.normaliser.of(value));
            let narrowed = normal.map(|value| placement.normaliser.narrowed(value));
            return if may_differ(&narrowed) { normal } else { [normal[0]; 2] };
        }
        let Some(bytes) = placement.written_bytes(values) else { return values };
        let open = (0..).zip(bytes.into_iter().filter(may_differ));
        open.fold([Term::memory("unsettled@bytes"); 2], |memories, (index, bytes)| {
            [0, 1].map(|side| memories[side].write_byte(Term::word(index), bytes[side]))
        })
    }
}

/// Makes one edge of all the ways in which a side ends, if it has any.
fn merge(edges: &mut Vec<Edge>) -> Option<&mut Edge> {
    let merged = edges.drain(..).rev().reduce(|rest, one| {
        let values =
            one.values.iter().zip(rest.values).map(|(&own, rest)| one.when.select(own, rest));
        Edge { when: one.when.or(rest.when), values: values.collect(), ..one }
    });
    edges.extend(merged);
    edges.first_mut()
}
