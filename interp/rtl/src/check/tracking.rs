//! Decides a comparison by where its operands came from, without looking at their bits.
//!
//! Most of a core only moves words about. A solver that is asked whether the result of an `add` is the sum of its
//! operands follows each of 32 bits along each path through the core, and proves an adder right on each. Here both
//! sides are followed back along the path that they take in one run, until they meet. Each step becomes a [`Lemma`],
//! which is true in every cycle of every run, and speaks only of the multiplexers' conditions and of **tags**. A tag is
//! one bit that stands for an equality between flip-flops, or between operations on them.

use super::sources::Sources;
use crate::sat::unroll::Latch;
use rustc_hash::{FxHashMap, FxHashSet};
use strata_term::{Op, Term, TermMap};

/// The width of a register's number. Below it, the bits are compared.
pub const NUMBER: u32 = 5;
/// How deeply operations may nest in a tag.
const DEEPEST_NESTING: u32 = 3;
/// The most pairs of words that are looked at for one comparison.
const EFFORT: u32 = 10_000;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Lemma {
    /// It holds in every cycle.
    Always(Term),
    /// The tag is 1 in cycle 0.
    AtFirst(Term),
    /// After a cycle in which the condition holds, the tag is 1.
    After { condition: Term, tag: Term },
}

/// What stays the same from one run to the next.
pub struct Tracker {
    latches: TermMap<Latch>,
    sources: Sources,
    tags: FxHashMap<(Term, Term), Term>,
    /// An operation in a tag is frozen as an uninterpreted function, so that `x + 0` stays a sum.
    thawed: FxHashMap<Op, Op>,
}

impl Tracker {
    pub fn new(latches: &[Latch]) -> Self {
        let (sources, tags, thawed) = Default::default();
        Self { latches: latches.iter().map(|it| (it.symbol, *it)).collect(), sources, tags, thawed }
    }

    /// Lemmas by which a comparison has this outcome in a cycle of a run. Either its sides are one word, or it repeats
    /// one of the `known` comparisons. The run says whether a condition holds in a cycle.
    pub fn explain(
        &mut self,
        run: &mut dyn FnMut(u32, Term) -> bool,
        known: &[Term],
        (cycle, comparison): (u32, Term),
        outcome: bool,
    ) -> Option<Vec<Lemma>> {
        let apart = FxHashSet::default();
        let mut trail =
            Trail { tracker: self, run, known, lemmas: Vec::new(), effort: EFFORT, apart };
        let by_sides = match (comparison.op(), comparison.args()) {
            (Op::Equal, &[a, b]) if outcome => trail.same(cycle, a, b),
            _ => None,
        };
        let condition = by_sides.or_else(|| trail.repeats(cycle, comparison, outcome))?;
        trail.lemmas.push(Lemma::Always(condition.implies(comparison.equal(Term::bool(outcome)))));
        Some(trail.lemmas)
    }

    fn operation(&self, term: Term) -> Op {
        *self.thawed.get(&term.op()).unwrap_or(&term.op())
    }

    fn freeze(&mut self, op: Op, width: u32, args: &[Term]) -> Term {
        let frozen = Term::apply(&format!("{op:?}@monitor"), width, args);
        self.thawed.insert(frozen.op(), op);
        frozen
    }

    /// A term that was held, with each latch as one of its rules has it.
    fn by_rule(&self, held: Term, rule: fn(&Latch) -> Term) -> Term {
        held.substitute(|part| self.latches.get(&part).map(rule))
    }

    /// Conditions are given to the solver, which knows no frozen operation.
    fn thaw(&self, term: Term) -> Term {
        if !is_wiring(term) && !self.thawed.contains_key(&term.op()) {
            return term;
        }
        let args: Vec<_> = term.args().iter().map(|&arg| self.thaw(arg)).collect();
        Term::build(self.operation(term), term.width(), &args)
    }
}

/// The way back through one run. Each method gives a condition that holds in that cycle of the run, and implies what
/// was asked in any run.
struct Trail<'a> {
    tracker: &'a mut Tracker,
    run: &'a mut dyn FnMut(u32, Term) -> bool,
    known: &'a [Term],
    lemmas: Vec<Lemma>,
    effort: u32,
    /// The words that were not found to be the same, by cycle.
    apart: FxHashSet<(u32, Term, Term)>,
}

impl Trail<'_> {
    /// Keeps the lemmas of a step only if it succeeds.
    fn attempt(&mut self, step: impl FnOnce(&mut Self) -> Option<Term>) -> Option<Term> {
        self.effort = self.effort.checked_sub(1)?;
        let kept = self.lemmas.len();
        let condition = crate::deeply(|| step(self));
        if condition.is_none() {
            self.lemmas.truncate(kept);
        }
        condition
    }

    fn source(&mut self, cycle: u32, word: Term, condition: &mut Term) -> Option<Term> {
        let sources = self.tracker.sources.of(word);
        let thawed = sources.iter().map(|&(source, when)| (source, self.tracker.thaw(when)));
        let (source, when) = thawed.into_iter().find(|it| (self.run)(cycle, it.1))?;
        *condition = condition.and(when);
        self.without_carry(cycle, source, condition).or(Some(source))
    }

    /// The word that `pc + 2` is in, as that of `pc` or the next. A core may have fetched it for either reason.
    fn without_carry(&mut self, cycle: u32, word: Term, condition: &mut Term) -> Option<Term> {
        let (Op::Extract { low: low @ 2..=3 }, &[sum]) = (word.op(), word.args()) else {
            return None;
        };
        let (Op::Add, &[base, step]) = (self.tracker.operation(sum), sum.args()) else {
            return None;
        };
        let mut needed = *condition;
        let step = self.source(cycle, step, &mut needed).filter(|it| it.is_constant())?;
        let carries = self.tracker.thaw(base.truncate(low)).ugt(step.truncate(low).not());
        let carry = Term::bool((self.run)(cycle, carries));
        *condition = needed.and(carries.equal(carry));
        let [base, step] = [base, step].map(|it| it.extract(low + word.width() - 1, low));
        match step.add(carry.zero_extend(word.width())) {
            step if step.is_zero() => self.source(cycle, base, condition),
            step => Some(self.tracker.freeze(Op::Add, word.width(), &[base, step])),
        }
    }

    fn same(&mut self, cycle: u32, a: Term, b: Term) -> Option<Term> {
        if a == b {
            return Some(Term::TRUE);
        }
        if a.width() < NUMBER {
            let equal = self.tracker.thaw(a).equal(self.tracker.thaw(b));
            return (self.run)(cycle, equal).then_some(equal);
        }
        if self.apart.contains(&(cycle, a, b)) {
            return None;
        }
        let found = self.attempt(|trail| {
            let mut condition = Term::TRUE;
            let a = trail.source(cycle, a, &mut condition)?;
            let b = trail.source(cycle, b, &mut condition)?;
            Some(condition.and(trail.same_sources(cycle, a, b)?))
        });
        self.apart.extend(found.is_none().then_some((cycle, a, b)));
        found
    }

    fn same_sources(&mut self, cycle: u32, a: Term, b: Term) -> Option<Term> {
        if a == b || a.is_constant() && b.is_constant() {
            return (a == b).then_some(Term::TRUE);
        }
        let found = (self.congruent(cycle, a, b))
            .or_else(|| self.by_zero(cycle, a, b))
            .or_else(|| self.by_zero(cycle, b, a));
        if found.is_some() {
            return found;
        }
        let mut condition = Term::TRUE;
        let [held_a, held_b] =
            [a, b].map(|it| self.hold(cycle, it, DEEPEST_NESTING, &mut condition));
        match held_a.zip(held_b) {
            Some(sides) if sides.0 == sides.1 => Some(condition),
            Some(sides) => Some(condition.and(self.tag(cycle, sides, Self::same)?)),
            None => {
                let (top, seam) = (a.width() - 1, seam(a).or(seam(b))?);
                let low = self.same(cycle, a.truncate(seam), b.truncate(seam))?;
                Some(low.and(self.same(cycle, a.extract(top, seam), b.extract(top, seam))?))
            }
        }
    }

    /// One operation gives one result on the same operands.
    fn congruent(&mut self, cycle: u32, a: Term, b: Term) -> Option<Term> {
        let (op, widths) =
            (self.tracker.operation(a), |it: Term| it.args().iter().map(|it| it.width()));
        let is_alike = op == self.tracker.operation(b) && widths(a).eq(widths(b));
        let mut on = |own: &[Term]| {
            self.attempt(|trail| {
                let mut pairs = own.iter().zip(b.args());
                pairs.try_fold(Term::TRUE, |all, (&x, &y)| Some(all.and(trail.same(cycle, x, y)?)))
            })
        };
        match (op, a.args()) {
            _ if !is_alike || a.args().is_empty() => None,
            (Op::Add | Op::Mul | Op::And | Op::Or | Op::Xor | Op::Equal, &[x, y]) => {
                on(&[x, y]).or_else(|| on(&[y, x]))
            }
            (_, args) => on(args),
        }
    }

    /// An operation with zero gives its other operand, or zero.
    fn by_zero(&mut self, cycle: u32, operation: Term, result: Term) -> Option<Term> {
        let zero = result.like(0);
        let cases = match (self.tracker.operation(operation), operation.args()) {
            (Op::Add | Op::Or | Op::Xor, &[x, y]) => vec![(y, x), (x, y)],
            (Op::And, &[x, y]) => vec![(y, zero), (x, zero)],
            _ => Vec::new(),
        };
        cases.into_iter().find_map(|(vanishes, left)| {
            self.attempt(|trail| {
                Some(trail.same(cycle, vanishes, zero)?.and(trail.same(cycle, left, result)?))
            })
        })
    }

    /// The word as wiring and frozen operations on latches, if nothing else goes into it in this cycle.
    fn hold(&mut self, cycle: u32, word: Term, nesting: u32, condition: &mut Term) -> Option<Term> {
        let word = self.source(cycle, word, condition)?;
        if word.args().is_empty() {
            return (word.is_constant() || self.tracker.latches.contains_key(&word))
                .then_some(word);
        }
        let nesting = nesting.checked_sub((!is_wiring(word)).into())?;
        let args = word.args().iter().map(|&arg| self.hold(cycle, arg, nesting, condition));
        let args = args.collect::<Option<Vec<_>>>()?;
        Some(if is_wiring(word) {
            word.with_args(&args)
        } else {
            self.tracker.freeze(self.tracker.operation(word), word.width(), &args)
        })
    }

    /// The tag for two held words, if `earlier` shows that they were loaded alike.
    fn tag(
        &mut self,
        cycle: u32,
        (a, b): (Term, Term),
        earlier: impl FnOnce(&mut Self, u32, Term, Term) -> Option<Term>,
    ) -> Option<Term> {
        let rule: fn(&Latch) -> Term = if cycle == 0 { |it| it.start } else { |it| it.next };
        let [loaded_a, loaded_b] = [a, b].map(|side| self.tracker.by_rule(side, rule));
        let condition = match cycle.checked_sub(1) {
            Some(before) => Some(earlier(self, before, loaded_a, loaded_b)?),
            None if self.tracker.thaw(loaded_a) == self.tracker.thaw(loaded_b) => None,
            None => return None,
        };
        let tags = &mut self.tracker.tags;
        let number = tags.len();
        let tag =
            *tags.entry((a, b)).or_insert_with(|| Term::symbol(&format!("tag{number}@monitor"), 1));
        self.lemmas.push(
            condition.map_or(Lemma::AtFirst(tag), |condition| Lemma::After { condition, tag }),
        );
        Some(tag)
    }

    /// That a comparison has this outcome, since one that is known had it on the same operands, now or earlier.
    fn repeats(&mut self, cycle: u32, comparison: Term, outcome: bool) -> Option<Term> {
        for &other in self.known.iter().filter(|&&other| other != comparison) {
            let agrees = other.equal(Term::bool(outcome));
            if other.op() == self.tracker.operation(comparison)
                && (self.run)(cycle, agrees)
                && let Some(condition) = self.congruent(cycle, other, comparison)
            {
                return Some(condition.and(agrees));
            }
        }
        self.attempt(|trail| {
            let mut condition = Term::TRUE;
            let sides = comparison.args().iter();
            let sides = sides.map(|&side| trail.hold(cycle, side, DEEPEST_NESTING, &mut condition));
            let sides = sides.collect::<Option<Vec<_>>>()?;
            let held = trail.tracker.freeze(trail.tracker.operation(comparison), 1, &sides);
            let earlier =
                |trail: &mut Self, cycle, loaded, _| trail.repeats(cycle, loaded, outcome);
            Some(condition.and(trail.tag(cycle, (held, Term::bool(outcome)), earlier)?))
        })
    }
}

pub fn is_wiring(term: Term) -> bool {
    matches!(term.op(), Op::Extract { .. } | Op::ZeroExtend | Op::SignExtend | Op::Concat)
}

/// Where a word is joined from two.
fn seam(term: Term) -> Option<u32> {
    match (term.op(), term.args()) {
        (Op::Concat, &[_, low]) | (Op::ZeroExtend | Op::SignExtend, &[low]) => Some(low.width()),
        _ => None,
    }
}
