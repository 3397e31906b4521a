//! Versions of a system that are easier to solve, and can do all that it can.
//!
//! A claim that holds of a sketch holds of the system. Where the coarser sketch has a claim fail, the [`Tracker`] is asked
//! for lemmas that rule that run out. If it has none the claim goes to the finer sketch, and in the end to the system
//! itself, from which alone a counterexample comes.

use super::sources::Sources;
use super::system::System;
use super::tracking::{Lemma, NUMBER, Tracker, is_wiring};
use crate::sat::gates::Bit;
use crate::sat::unroll::{Answer, Frame, Latch, ShouldStop, Template, Unrolling};
use itertools::Itertools;
use rustc_hash::FxHashSet;
use std::ops::RangeInclusive;
use std::sync::Arc;
use strata_term::{Op, Substitution, Term, TermMap, TermSet, post_order};

/// In the design, a word of this width is taken for data. Narrower ones tend to steer it.
const DATA: u32 = 16;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Detail {
    /// Comparisons of data, registers, shifts, products and quotients may give anything that the lemmas allow. Data then steers nothing,
    /// and most of it never reaches the solver.
    Control,
    /// Every operation is exact.
    Data,
}

/// The system with its [`System::loose_reads`], from which each sketch is drawn.
pub struct Outline {
    latches: Vec<Latch>,
    /// By claim.
    fails: Vec<Term>,
    /// The parts of the design, as opposed to what watches it.
    design: TermSet,
    /// What [`Detail::Control`] leaves open, each with the free symbol that stands for it.
    open: TermMap<Term>,
    /// The open comparisons whose outcome a latch can keep.
    comparisons: Vec<Term>,
}

impl Outline {
    pub fn of(system: &System) -> Self {
        let mut loose = Substitution::new(|part| system.loose_reads.get(&part).copied());
        let loosened = |latch: &Latch| Latch { next: loose.apply(latch.next), ..*latch };
        let latches: Vec<_> = system.latches.iter().map(loosened).collect();
        let fails: Vec<_> = system.claims.iter().map(|claim| loose.apply(claim.fails)).collect();
        let design = TermSet::from_iter(post_order(system.signals().map(|it| loose.apply(it))));

        let shifts = shifts_in_place(&latches);
        let is_kept = |part: &Term| {
            let compares = part.op() == Op::Equal && !part.args()[1].is_constant();
            let picks = |index| compares && part.args().contains(index);
            system.kept.iter().any(|(index, word)| word == part || picks(index))
        };
        let is_open = |part: &Term| {
            is_about_data(*part, design.contains(part)) || shifts.contains(part) || is_kept(part)
        };
        let clocked = post_order(latches.iter().map(|latch| latch.next));
        let all = clocked.iter().copied().chain(post_order(fails.iter().copied()));
        let open = (all.filter(is_open).unique().enumerate())
            .map(|(at, part)| (part, System::declare(&format!("open{at}"), part.width())))
            .collect();
        let comparisons =
            clocked.into_iter().filter(|it| is_open(it) && is_comparison(*it)).collect();
        Self { latches, fails, design, open, comparisons }
    }
}

/// The rewirings of itself that a latch of data is loaded with. Through them its lowest bit depends on all the others.
fn shifts_in_place(latches: &[Latch]) -> TermSet {
    let (mut sources, mut shifts) = (Sources::default(), TermSet::default());
    for latch in latches.iter().filter(|latch| latch.symbol.width() >= DATA) {
        let moves_bits = |word: &Term| {
            let parts = post_order([*word]);
            let is_moved = |it: &Term| is_wiring(*it) || it.is_constant() || *it == latch.symbol;
            is_wiring(*word) && parts.iter().all(is_moved)
        };
        shifts.extend(sources.of(latch.next).iter().map(|source| source.0).filter(moves_bits));
    }
    shifts
}

fn is_comparison(term: Term) -> bool {
    matches!(term.op(), Op::Equal | Op::ULess | Op::SLess)
}

fn is_about_data(term: Term, is_of_design: bool) -> bool {
    let least = if is_of_design { DATA } else { NUMBER };
    match (term.op(), term.args()) {
        // Any other constant picks out an instruction, which is a matter of control.
        (Op::Equal, &[word, value]) if value.is_constant() => {
            !is_of_design && value.is_zero() && word.width() >= DATA && word.op() != Op::And
        }
        (Op::Equal | Op::ULess | Op::SLess, &[a, b]) => {
            a.width() >= least && !a.is_constant() && !b.is_constant()
        }
        (Op::Mul | Op::MulHighSigned | Op::MulHighUnsigned, _) => term.width() >= DATA,
        (Op::Shl | Op::LShr | Op::AShr, _) => is_of_design && term.width() >= DATA,
        (Op::UDiv | Op::SDiv | Op::URem | Op::SRem, _) => term.width() >= DATA,
        _ => false,
    }
}

/// One thread's sketches, and what it has learnt.
pub struct Sketches<'a> {
    outline: &'a Outline,
    tracker: Tracker,
    lemmas: Vec<Lemma>,
    seen: FxHashSet<Lemma>,
    control: Sketch<'a>,
    data: Sketch<'a>,
}

impl<'a> Sketches<'a> {
    pub fn new(outline: &'a Outline, should_stop: impl Fn() -> ShouldStop) -> Self {
        Self {
            outline,
            tracker: Tracker::new(&outline.latches),
            lemmas: Vec::new(),
            seen: FxHashSet::default(),
            control: Sketch::new(outline, Some(&outline.open), should_stop()),
            data: Sketch::new(outline, None, should_stop()),
        }
    }

    /// Whether a claim can fail in one of these cycles of a sketch.
    pub fn ask(
        &mut self,
        detail: Detail,
        claim: usize,
        cycles: RangeInclusive<u32>,
        conflicts: i32,
    ) -> Answer {
        let fails = self.outline.fails[claim];
        loop {
            let sketch = if detail == Detail::Control { &mut self.control } else { &mut self.data };
            sketch.adopt(&self.lemmas, *cycles.end());
            let each: Vec<_> = cycles.clone().map(|cycle| sketch.bit(cycle, fails)).collect();
            let goal = sketch.unrolling.gates.any(&each);
            let answer = sketch.unrolling.solve(&[goal], conflicts);
            if answer == Answer::Impossible {
                sketch.unrolling.require(!goal);
            }
            if answer != Answer::Possible || detail == Detail::Data {
                return answer;
            }
            let cycle =
                cycles.clone().find(|&it| sketch.holds(it, fails)).expect("it fails in one");
            if !self.learn(fails, cycle) {
                return answer;
            }
        }
    }

    /// Whether there are new lemmas against the latest run, in which a claim fails.
    fn learn(&mut self, fails: Term, last: u32) -> bool {
        let (outline, mut reasons) = (self.outline, Vec::new());
        self.control.reasons(last, fails, outline, &mut FxHashSet::default(), &mut reasons);
        // Or the core itself has compared two words twice, with two outcomes.
        let own = outline.comparisons.iter().copied().filter(|it| outline.design.contains(it));
        self.contradict(reasons) || self.contradict((0..=last).cartesian_product(own))
    }

    /// Whether new lemmas show that the latest run gives any of these comparisons the wrong outcome.
    fn contradict(&mut self, suspects: impl IntoIterator<Item = (u32, Term)>) -> bool {
        let (known, count) = (&self.outline.comparisons, self.lemmas.len());
        for (cycle, comparison) in suspects {
            let outcome = !self.control.holds(cycle, comparison);
            let mut run = |cycle, condition| self.control.holds(cycle, condition);
            let lemmas = self.tracker.explain(&mut run, known, (cycle, comparison), outcome);
            self.lemmas.extend(lemmas.into_iter().flatten().filter(|&it| self.seen.insert(it)));
        }
        self.lemmas.len() > count
    }
}

struct Sketch<'a> {
    open: Option<&'a TermMap<Term>>,
    drawn: TermMap<Term>,
    unrolling: Unrolling,
    /// By cycle, how many of the lemmas the solver has.
    adopted: Vec<usize>,
}

impl<'a> Sketch<'a> {
    fn new(outline: &Outline, open: Option<&'a TermMap<Term>>, should_stop: ShouldStop) -> Self {
        let mut drawn = TermMap::default();
        let latch = |it: &Latch| Latch { next: draw(it.next, open, &mut drawn), ..*it };
        let template = Template::new(&outline.latches.iter().map(latch).collect::<Vec<_>>(), &[]);
        let unrolling = Unrolling::new(&Arc::new(template), Frame::Reset, should_stop);
        Self { open, drawn, unrolling, adopted: Vec::new() }
    }

    fn bit(&mut self, cycle: u32, condition: Term) -> Bit {
        self.unrolling.bit(cycle, draw(condition, self.open, &mut self.drawn))
    }

    /// In the latest solution.
    fn holds(&mut self, cycle: u32, condition: Term) -> bool {
        let bit = self.bit(cycle, condition);
        self.unrolling.holds(bit)
    }

    fn adopt(&mut self, lemmas: &[Lemma], last: u32) {
        self.adopted.resize(self.adopted.len().max(last as usize + 1), 0);
        for cycle in 0..=last {
            let old = std::mem::replace(&mut self.adopted[cycle as usize], lemmas.len());
            for &lemma in &lemmas[old..] {
                let (given, shown) = match (lemma, cycle.checked_sub(1)) {
                    (Lemma::Always(fact), _) | (Lemma::AtFirst(fact), None) => {
                        (self.bit(cycle, Term::TRUE), self.bit(cycle, fact))
                    }
                    (Lemma::After { condition, tag }, Some(before)) => {
                        (self.bit(before, condition), self.bit(cycle, tag))
                    }
                    _ => continue,
                };
                let holds = self.unrolling.gates.or(!given, shown);
                self.unrolling.require(holds);
            }
        }
    }

    /// The open comparisons that give a watcher's term its value in the latest solution.
    fn reasons(
        &mut self,
        cycle: u32,
        term: Term,
        outline: &Outline,
        seen: &mut FxHashSet<(u32, Term)>,
        found: &mut Vec<(u32, Term)>,
    ) {
        if term.is_constant()
            || outline.design.contains(&term) && !outline.open.contains_key(&term)
            || !seen.insert((cycle, term))
        {
            return;
        }
        if is_comparison(term) && outline.open.contains_key(&term) {
            found.push((cycle, term));
        }
        let (cycle, parts) = match (term.op(), term.args()) {
            (Op::Select, &[condition, a, b]) => {
                (cycle, vec![condition, if self.holds(cycle, condition) { a } else { b }])
            }
            (op @ (Op::And | Op::Or), args) if term.width() == 1 => {
                let decides = args.iter().find(|&&arg| self.holds(cycle, arg) == (op == Op::Or));
                (cycle, decides.map_or(args.to_vec(), |&arg| vec![arg]))
            }
            (Op::Symbol(_), _) if cycle > 0 => {
                let latch = outline.latches.iter().find(|latch| latch.symbol == term);
                (cycle - 1, latch.iter().map(|latch| latch.next).collect())
            }
            (_, args) => (cycle, args.to_vec()),
        };
        for part in parts {
            crate::deeply(|| self.reasons(cycle, part, outline, seen, found));
        }
    }
}

/// The term as a sketch has it.
fn draw(term: Term, open: Option<&TermMap<Term>>, drawn: &mut TermMap<Term>) -> Term {
    let Some(symbols) = open.filter(|_| !term.is_constant()) else { return term };
    if let Some(&known) = drawn.get(&term) {
        return known;
    }
    if let Some(&symbol) = symbols.get(&term) {
        // Register 0 is special, so equal numbers must at least agree on whether they name it.
        let open = match (term.op(), term.args()) {
            (Op::Equal, &[a, b]) if a.width() == NUMBER => {
                let [a, b] = [a, b].map(|it| draw(it.nonzero(), open, drawn));
                a.select(b.and(symbol), b.not())
            }
            _ => symbol,
        };
        return *drawn.entry(term).or_insert(open);
    }
    let args: Vec<_> =
        term.args().iter().map(|&it| crate::deeply(|| draw(it, open, drawn))).collect();
    *drawn.entry(term).or_insert(term.with_args(&args))
}
