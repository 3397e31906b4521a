//! Taking quantifiers out of a question.
//!
//! A `forall` that must fail does so at a new symbol, which is exact. One that must hold is stated
//! only at some values, which allows more: "unsatisfiable" carries over, and a solution has to be
//! checked. The values are those that make it read what the rest of the question reads.

use crate::Solution;
use rustc_hash::FxHashMap;
use strata_term::{Forall, Op, Term, TermMap, TermSet, post_order};

const MOST_INSTANCES: usize = 10;

pub fn has_quantifier(conditions: &[Term]) -> bool {
    post_order(conditions.iter().copied()).into_iter().any(|part| Forall::of(part).is_some())
}

pub struct Ground {
    pub conditions: Vec<Term>,
    /// If this holds, every quantifier is settled by the first values, at which it was stated.
    pub is_small: Term,
}

/// Each quantifier is stated at its `first` values too.
pub fn ground(conditions: &[Term], first: u64) -> Ground {
    let mut grounder = Grounder {
        first,
        is_small: Term::TRUE,
        reads: Vec::new(),
        witnesses: TermMap::default(),
        done: FxHashMap::default(),
    };
    let outline: Vec<Term> = conditions.iter().map(|&part| grounder.rewrite(part, true)).collect();
    grounder.reads = accesses(&outline);
    grounder.done.clear();
    let conditions = conditions.iter().map(|&part| grounder.rewrite(part, true)).collect();
    Ground { conditions, is_small: grounder.is_small }
}

struct Grounder {
    first: u64,
    is_small: Term,
    reads: Vec<Access>,
    /// The value at which each quantifier fails, if it does.
    witnesses: TermMap<Term>,
    done: FxHashMap<(Term, bool), Term>,
}

/// A load or a store: the symbol under its memory, and its first byte.
#[derive(Clone, Copy, PartialEq)]
struct Access {
    memory: Term,
    address: Term,
}

impl Grounder {
    /// A term without quantifiers that can be `wanted` whenever this one is.
    fn rewrite(&mut self, term: Term, wanted: bool) -> Term {
        if let Some(&done) = self.done.get(&(term, wanted)) {
            return done;
        }
        let rewritten = match (term.op(), term.args()) {
            _ if !has_quantifier(&[term]) => term,
            _ if let Some(forall) = Forall::of(term) => self.state(forall, wanted),
            (Op::Not, &[inner]) => self.rewrite(inner, !wanted).not(),
            (Op::And | Op::Or, &[a, b]) => {
                term.with_args(&[self.rewrite(a, wanted), self.rewrite(b, wanted)])
            }
            // Its truth is used as a number, or in both ways: take the two cases apart.
            _ => {
                let inner =
                    post_order([term]).into_iter().rfind(|&part| Forall::of(part).is_some());
                let inner = inner.expect("it has a quantifier");
                let case = |truth| term.substitute(|part| (part == inner).then_some(truth));
                let cases = inner.and(case(Term::TRUE)).or(inner.not().and(case(Term::FALSE)));
                self.rewrite(cases, wanted)
            }
        };
        self.done.insert((term, wanted), rewritten);
        rewritten
    }

    fn state(&mut self, forall: Forall, holds: bool) -> Term {
        if !holds {
            let fresh = Term::symbol(&format!("witness@{}", self.witnesses.len()), 64);
            let witness = *self.witnesses.entry(forall.term()).or_insert(fresh);
            self.is_small = self.is_small.and(witness.sub(forall.low).ule(Term::word(self.first)));
            return self.rewrite(forall.instance(witness), false);
        }
        self.is_small = self.is_small.and(forall.count.ule(Term::word(self.first)));
        let mut values = self.matches(forall);
        values.extend((0..self.first).map(|offset| forall.low.add(Term::word(offset))));
        Term::all(
            values
                .into_iter()
                .map(|value| self.rewrite(forall.instance(value), true))
                .collect::<Vec<_>>(),
        )
    }

    fn matches(&self, forall: Forall) -> Vec<Term> {
        let mut patterns = accesses(&[forall.body]);
        patterns.retain(|pattern| pattern.address.leaves().contains(&forall.variable));
        let mut values = Vec::new();
        for read in self.reads.iter().rev() {
            let same_memory = patterns.iter().filter(|pattern| pattern.memory == read.memory);
            values.extend(
                same_memory
                    .filter_map(|pattern| solve(pattern.address, forall.variable, read.address)),
            );
        }
        if patterns.is_empty() && !self.witnesses.is_empty() {
            values.extend(
                (0..self.witnesses.len())
                    .map(|index| Term::symbol(&format!("witness@{index}"), 64)),
            );
        }
        let mut seen = TermSet::default();
        values.retain(|&value| seen.insert(value));
        values.truncate(MOST_INSTANCES);
        values
    }
}

fn accesses(terms: &[Term]) -> Vec<Access> {
    let (mut found, mut later_bytes) = (Vec::new(), TermSet::default());
    for part in post_order(terms.iter().copied()).into_iter().rev() {
        let Some((mut memory, address)) = part.as_load().filter(|_| !later_bytes.contains(&part))
        else {
            later_bytes.extend(
                part.args()
                    .iter()
                    .filter(|_| later_bytes.contains(&part) && part.op() == Op::Concat)
                    .collect::<Vec<_>>(),
            );
            continue;
        };
        later_bytes.extend(part.args().iter().filter(|_| part.op() == Op::Concat));
        while let (Op::Write, &[earlier, ..]) | (Op::Select, &[_, earlier, _]) =
            (memory.op(), memory.args())
        {
            memory = earlier;
        }
        found.push(Access { memory, address });
    }
    found.reverse();
    found
}

/// The value of `variable` that makes `pattern` equal `address`, if the pattern moves in even steps.
/// A wrong answer only gives an instance that is of no use.
fn solve(pattern: Term, variable: Term, address: Term) -> Option<Term> {
    let at = |value| pattern.substitute(|part| (part == variable).then_some(Term::word(value)));
    let stride = Solution::default().evaluate(at(1).sub(at(0)));
    let (scale, distance) = (stride.as_signed().filter(|&scale| scale != 0)?, address.sub(at(0)));
    let (base, offset) = distance.base_and_offset();
    let offset = Term::word(offset as u64);
    let unscaled = match base.map(|base| (base.op(), base.args())) {
        None => Some(Term::word(0)),
        Some((Op::Mul, &[index, by])) if by == stride => Some(index),
        Some((Op::Shl, &[index, by])) if Term::word(1).shl(by) == stride => Some(index),
        _ => base.filter(|_| scale == 1),
    };
    Some(match unscaled {
        Some(index) => index.add(offset.sdiv(stride)),
        None if scale.count_ones() == 1 => distance.ashr(stride.trailing_zeros()),
        None => distance.sdiv(stride),
    })
}
