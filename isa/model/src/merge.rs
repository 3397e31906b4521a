//! Running both sides of every symbolic branch, and joining them again.
//!
//! The path that is furthest behind always runs first, so paths meet wherever their code does, with
//! no analysis of control flow. A path that fails is dropped. The facts of the one that is left at
//! the end are then the condition under which its result is right.

use crate::thread::{Progress, Thread, World};
use crate::{Hart, Host, Model, SailError, Value, error::Fault};
use std::cmp::Ordering;
use std::sync::Arc;
use strata_term::{Op, Substitution, Term};

/// Enough for a loop over every bit, or for a whole decoder; it ends a loop with an unknown bound.
const MOST_BRANCHES: usize = 20_000;

/// A host that serves all paths, and is told which one is running.
pub(crate) trait MergingHost: Host {
    fn follow(&mut self, facts: &[Term]);

    /// The running path is dropped.
    fn lose(&mut self, _error: &SailError) {}
}

impl MergingHost for crate::NoHost {
    fn follow(&mut self, _: &[Term]) {}
}

#[derive(Clone)]
pub(crate) struct Path {
    pub thread: Thread,
    pub hart: Hart,
    pub result: Value,
}

impl Path {
    /// By progress. A finished path is ahead of all others.
    fn compare(&self, other: &Path) -> Ordering {
        let (ours, theirs) = (&self.thread.stack, &other.thread.stack);
        let place = |active: &crate::thread::Activation| (active.clause, active.next);
        ours.is_empty()
            .cmp(&theirs.is_empty())
            .then_with(|| ours.iter().map(place).cmp(theirs.iter().map(place)))
    }

    fn absorb(&mut self, mut other: Path) {
        let (ours, theirs) = (std::mem::take(&mut self.thread.facts), &other.thread.facts);
        let (shared, own): (Vec<Term>, Vec<Term>) =
            ours.iter().partition(|fact| theirs.contains(fact));
        let others: Vec<Term> =
            theirs.iter().copied().filter(|fact| !shared.contains(fact)).collect();
        let (own_condition, other_condition) =
            (Term::all(own.iter().copied()), Term::all(others.iter().copied()));
        let deciding = own
            .iter()
            .copied()
            .find(|fact| others.iter().any(|other| other.is_complement_of(*fact)));
        let selector = deciding.unwrap_or(own_condition);

        if let Some(file) = self.hart.layout.vector_file
            && let (Value::Vector(ours), Value::Vector(theirs)) =
                (self.hart.register_mut(file), other.hart.register_mut(file))
            && !Arc::ptr_eq(ours, theirs)
        {
            merge_parts(selector, ours, theirs);
        }
        let values =
            self.thread.locals.iter_mut().chain(&mut self.hart.values).chain([&mut self.result]);
        let other_values =
            other.thread.locals.iter().chain(&other.hart.values).chain([&other.result]);
        for (value, other) in values.zip(other_values).filter(|(value, other)| value != other) {
            *value = value.merge(selector, other);
        }
        self.thread.facts = shared;
        self.thread.assume(either(own_condition, &own, other_condition, &others));
    }
}

/// Leaves both with the merged parts of the vector registers.
fn merge_parts(selector: Term, ours: &mut Arc<[Value]>, theirs: &mut Arc<[Value]>) {
    for (at, other) in theirs.iter().enumerate() {
        if ours[at] != *other
            && let (Some(a), Some(b)) = (ours[at].as_term(), other.as_term())
        {
            Arc::make_mut(ours)[at] = Value::from_term(select_lanes(selector, a, b));
        }
    }
    *theirs = ours.clone();
}

/// Selects only between the lanes that differ, so that a part stays a concatenation of its lanes.
fn select_lanes(selector: Term, a: Term, b: Term) -> Term {
    let seam = |term: Term| match (term.op(), term.args()) {
        (Op::Concat, &[_, low]) | (Op::ZeroExtend, &[low]) => Some(low.width()),
        _ => None,
    };
    for seam in [a, b].into_iter().filter_map(seam) {
        let [highs, lows] = [(a.width() - 1, seam), (seam - 1, 0)]
            .map(|(high, low)| [a, b].map(|term| term.extract(high, low)));
        if highs[0] == highs[1] {
            return highs[0].concat(select_lanes(selector, lows[0], lows[1]));
        } else if lows[0] == lows[1] {
            return select_lanes(selector, highs[0], highs[1]).concat(lows[0]);
        }
    }
    selector.select(a, b)
}

/// Replaces each of the facts, wherever it is part of a term, with its truth.
pub(crate) fn assuming(facts: &[Term]) -> Substitution<impl FnMut(Term) -> Option<Term>> {
    Substitution::new(|part: Term| {
        let fact = facts.iter().find(|fact| **fact == part || fact.is_complement_of(part));
        fact.map(|fact| Term::bool(*fact == part))
    })
}

/// The disjunction of two conjunctions. It sees when one is the other's negation, split into facts.
fn either(a: Term, a_parts: &[Term], b: Term, b_parts: &[Term]) -> Term {
    let negates = |whole: Term, parts: &[Term]| {
        let mut negation = Thread::default();
        negation.assume(whole.not());
        parts.iter().all(|part| negation.facts.contains(part))
    };
    if negates(a, b_parts) || negates(b, a_parts) {
        return Term::TRUE;
    }
    // `c || (!c && d)` is `c || d`, as in a short-circuit.
    let without = |parts: &[Term], other: Term| {
        Term::all(parts.iter().copied().filter(|part| !part.is_complement_of(other)))
    };
    if a_parts.len() == 1 { a.or(without(b_parts, a)) } else { without(a_parts, b).or(b) }
}

/// Gives the first failure if no path finishes.
pub(crate) fn run(
    model: &Model,
    thread: Thread,
    hart: Hart,
    host: &mut impl MergingHost,
) -> Result<Path, SailError> {
    let mut explorer = Explorer { model, waiting: Vec::new(), failure: None, branches: 0 };
    let given = thread.facts.clone();
    explorer.waiting.push(Path { thread, hart, result: Value::Unit });
    while let Some(mut path) = explorer.waiting.pop() {
        if path.thread.stack.is_empty() {
            // If no path was dropped, what joining left of their facts is a tautology.
            if explorer.failure.is_none() && explorer.branches <= MOST_BRANCHES {
                path.thread.facts = given;
            }
            return Ok(path);
        }
        if explorer.branches > MOST_BRANCHES {
            return Err(path.thread.place(model, Fault::Symbolic("the bound of a loop")));
        }
        explorer.advance(path, host);
    }
    Err(explorer.failure.unwrap_or(SailError::Host))
}

struct Explorer<'a> {
    model: &'a Model,
    /// Furthest behind last.
    waiting: Vec<Path>,
    failure: Option<SailError>,
    branches: usize,
}

impl Explorer<'_> {
    /// Runs a path until it catches up with another, ends or splits.
    fn advance(&mut self, mut path: Path, host: &mut impl MergingHost) {
        host.follow(&path.thread.facts);
        loop {
            let next = self.waiting.last().filter(|next| !next.thread.stack.is_empty());
            match self.run(&mut path, host, next.is_some()) {
                Some(Progress::Running)
                    if self.waiting.last().is_some_and(|next| path.compare(next).is_lt()) => {}
                Some(Progress::Branch(condition)) => return self.split(path, condition, host),
                Some(_) => return self.wait(path),
                None => return,
            }
        }
    }

    /// Takes both sides past the instruction that asked, or they would join again before it.
    fn split(&mut self, path: Path, condition: Term, host: &mut impl MergingHost) {
        let mut open = vec![(path.clone(), condition.not()), (path, condition)];
        while let Some((mut side, fact)) = open.pop() {
            self.branches += 1;
            side.thread.assume(fact);
            host.follow(&side.thread.facts);
            match self.run(&mut side, host, true) {
                Some(Progress::Branch(_)) | None if self.branches > MOST_BRANCHES => {}
                Some(Progress::Branch(further)) => {
                    open.extend([(side.clone(), further.not()), (side, further)])
                }
                Some(_) => self.wait(side),
                None => {}
            }
        }
    }

    /// `None` if the path fails.
    fn run(
        &mut self,
        path: &mut Path,
        host: &mut impl MergingHost,
        single: bool,
    ) -> Option<Progress> {
        match path.thread.run(&mut World { model: self.model, hart: &mut path.hart, host }, single)
        {
            Ok(Progress::Done(result)) => {
                path.result = result;
                Some(Progress::Done(Value::Unit))
            }
            Ok(progress) => Some(progress),
            Err(error) => {
                host.lose(&error);
                self.failure.get_or_insert(error);
                None
            }
        }
    }

    fn wait(&mut self, path: Path) {
        match self.waiting.binary_search_by(|waiting| path.compare(waiting)) {
            Ok(at) => self.waiting[at].absorb(path),
            Err(at) => self.waiting.insert(at, path),
        }
    }
}
