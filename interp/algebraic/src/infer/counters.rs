//! Guesses about how far a loop's counters and pointers have come from where they started.

use super::sight::{Sight, widen};
use super::states::arms;
use crate::horn::{Clauses, Site};
use itertools::Itertools;
use strata_term::{Op, Term};

const MOST_COUNTERS: usize = 4;

/// A counter that stops when it equals a limit may wrap round on its way, so no order holds of the two.
/// But it has come less far from its start than the limit is.
pub fn on_the_way(clauses: &Clauses, site: Site, sight: &Sight, compared: &[Term]) -> Vec<Term> {
    let (symbols, mut found) = (clauses.variables(site), Vec::new());
    let entries = clauses.flows.iter().filter(|flow| flow.to == site && flow.from.block != site);
    let starts = entries.flat_map(|flow| symbols.iter().zip(&flow.values));
    // Bounds say as much of one that starts at a known place.
    for (&own, &first) in
        starts.filter(|(_, first)| !first.is_constant() && sight.is_steady(**first))
    {
        for comparison in compared.iter().filter(|comparison| comparison.op() == Op::Equal) {
            let sides = comparison.args().iter().copied().permutations(2);
            for sides in sides.filter(|sides| {
                sides[0].base_and_offset().0 == Some(own) && sight.is_steady(sides[1])
            }) {
                let (gone, whole) = (own.sub(first), sides[1].sub(first));
                found.extend([gone.ult(whole), gone.ule(whole), gone.neg().ult(whole.neg())]);
            }
        }
    }
    found
}

/// An inner loop's counter stays on one side of where it started, such as twice the outer counter.
pub fn past_the_start(clauses: &Clauses, site: Site, sight: &Sight) -> Vec<Term> {
    let (symbols, mut found) = (clauses.variables(site), Vec::new());
    for flow in clauses.flows.iter().filter(|flow| flow.to == site && flow.from.block != site) {
        let is_computed =
            |first: &Term| matches!(first.op(), Op::Add | Op::Sub | Op::Mul | Op::Shl);
        for (&own, &first) in symbols.iter().zip(&flow.values).filter(|own| is_computed(own.1)) {
            let passed_on = |part: Term| {
                symbols.iter().zip(&flow.values).find(|it| *it.0 != own && *it.1 == part)
            };
            let first = first.substitute(|part| passed_on(part).map(|it| *it.0));
            found.extend(
                (sight.sees(first) && !sight.is_steady(first))
                    .then(|| [own.sle(first), first.sle(own)])
                    .into_iter()
                    .flatten(),
            );
        }
    }
    found
}

/// A counter that moves in only some rounds, as that of a filter's output does, stays behind one that
/// moves in all. One of them may be a pointer, so each is measured in its own steps.
pub fn behind(clauses: &Clauses, site: Site, sight: &Sight) -> Vec<Term> {
    let flows = clauses.flows.iter().filter(|flow| flow.to == site);
    let (rounds, entries): (Vec<_>, Vec<_>) = flows.partition(|flow| flow.from.block == site);
    let counter = |(index, own): (usize, Term)| {
        (32..=64).contains(&own.width()).then_some(())?;
        let first = entries.iter().map(|flow| flow.values[index]).all_equal_value().ok()?;
        let passed = rounds.iter().flat_map(|flow| arms(flow.values[index])).collect_vec();
        let moved = passed.iter().filter(|&&arm| arm != own);
        let step = moved.map(|arm| arm.like(arm.base_and_offset().1)).all_equal_value().ok()?;
        (sight.is_steady(first) && step.as_signed()? > 0)
            .then(|| (passed.contains(&own), widen(own).sub(widen(first)), widen(step)))
    };
    let counters = clauses.variables(site).into_iter().enumerate().filter_map(counter);
    let (slow, fast): (Vec<_>, Vec<_>) = counters.take(MOST_COUNTERS).partition(|own| own.0);
    let pairs = slow.iter().cartesian_product(&fast);
    let guesses = pairs.flat_map(|(&(_, slow, by), &(_, fast, stride))| {
        let scaled = if by == stride { slow.sle(fast) } else { slow.mul(stride).sle(fast.mul(by)) };
        [scaled, slow.sle(fast).or(Term::bool(by == stride))]
    });
    guesses.collect()
}
