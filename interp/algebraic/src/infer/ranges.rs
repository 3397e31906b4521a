//! Guesses about whole stretches of an array. A loop that works towards a quantified goal has mostly
//! reached it up to its index, or from there on, and has left the rest as it was.

use super::vocabulary::{Sight, as_if_readable, widen};
use crate::horn::Clauses;
use crate::ml::{Block, Location, any_result};
use itertools::Itertools;
use strata_term::{Forall, Op, Term, post_order};

const MOST_VARIABLES: usize = 6;

pub fn over_ranges(clauses: &Clauses, block: &Block, sight: &Sight) -> Vec<Term> {
    let mut found = Vec::new();
    let numbers =
        sight.own.iter().filter(|own| (8..=64).contains(&own.width())).take(MOST_VARIABLES);
    for goal in block.goals.iter().map(|&goal| as_if_readable(goal, sight)) {
        let Some(forall) = post_order([goal]).into_iter().rev().find_map(Forall::of) else {
            continue;
        };
        let size = element_size(forall);
        let indices = numbers
            .clone()
            .filter(|own| own.width() >= 32)
            .map(|&own| index_of(clauses, block, own, size));
        let indices = indices.collect_vec();
        let cuts = indices
            .iter()
            .cartesian_product([0, 1, u64::MAX])
            .map(|(index, by)| index.add(Term::word(by)));
        let mut variants = vec![goal];
        for cut in cuts.clone() {
            for part in parts(forall, cut) {
                variants.push(goal.substitute(|own| (own == forall.term()).then(|| part.term())));
            }
            found.extend(
                unchanged(clauses, block, forall, size)
                    .flat_map(|kept| parts(kept, cut))
                    .map(Forall::term),
            );
        }
        if !goal.leaves().contains(&any_result()) {
            found.extend(variants);
            continue;
        }
        // A result that bounds the range is an index itself, and then nothing is left to cut.
        let is_bound = forall.count.leaves().contains(&any_result());
        let results = if is_bound {
            cuts.collect()
        } else {
            numbers.clone().map(|&own| widen(own)).chain(indices).unique().collect_vec()
        };
        variants.truncate(if is_bound { 1 } else { usize::MAX });
        let with_result = |(variant, &result): (&Term, &Term)| {
            variant.substitute(|part| (part == any_result()).then_some(result))
        };
        found.extend(variants.iter().cartesian_product(&results).map(with_result));
    }
    found
}

/// The quantifier up to `cut`, and from there to its end.
fn parts(forall: Forall, cut: Term) -> [Forall; 2] {
    let between = |low: Term, high: Term| Forall {
        low,
        count: high.sle(low).select(Term::word(0), high.sub(low)),
        ..forall
    };
    let count = match (forall.count.op(), forall.count.args()) {
        (Op::Select, &[_, a, b]) if a.is_zero() || b.is_zero() => a.add(b),
        _ => forall.count,
    };
    [between(forall.low, cut), between(cut, forall.low.add(count))]
}

/// The bytes of the widest element that it reads.
fn element_size(forall: Forall) -> u32 {
    let is_element =
        |part: &Term| part.as_load().is_some_and(|(_, at)| at.leaves().contains(&forall.variable));
    post_order([forall.body])
        .iter()
        .filter(|part| is_element(part))
        .map(|part| part.width() / 8)
        .max()
        .unwrap_or(1)
}

/// A variable itself, or if it starts in an array, the number of the element that it points to.
fn index_of(clauses: &Clauses, block: &Block, own: Term, size: u32) -> Term {
    let position = block.parameters.iter().position(|parameter| parameter.symbol == own);
    let mut arrivals = clauses
        .flows
        .iter()
        .filter(|flow| clauses.ml.blocks.get(flow.to).is_some_and(|to| std::ptr::eq(to, block)));
    let array = position.and_then(|position| {
        arrivals.find_map(|flow| {
            let first = flow.values[position].base_and_offset().1 as u64;
            clauses.ml.arenas.iter().find(|arena| {
                [first, first.wrapping_add(64)].iter().any(|at| arena.bytes.contains(at))
            })
        })
    });
    array.map_or(widen(own), |array| {
        array.index(own.zero_extend(64)).ashr(Term::word(size.ilog2().into()))
    })
}

/// That each array which the loop changes still holds what it first did, over the quantifier's range.
fn unchanged(
    clauses: &Clauses,
    block: &Block,
    forall: Forall,
    size: u32,
) -> impl Iterator<Item = Forall> {
    block.parameters.iter().filter_map(move |parameter| {
        let Location::Array(arena) = parameter.location else { return None };
        let at = forall.variable.mul(Term::word(size.into()));
        let body =
            parameter.symbol.read(at, size).equal(clauses.ml.arenas[arena].contents.read(at, size));
        Some(Forall { body, ..forall })
    })
}
