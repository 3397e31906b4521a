//! Guesses about whole stretches of an array. A loop that works towards a quantified goal has mostly
//! reached it up to its index, or from there on, and has left the rest as it was.

use super::sight::{Sight, as_if_readable, widen};
use crate::horn::{Clauses, Site, Types};
use crate::ml::{Block, Location, any_result};
use crate::sample::Samples;
use itertools::Itertools;
use strata_smt::{Answer, GaveUp, Solver, Tape};
use strata_term::{Forall, Op, Term, post_order};

const MOST_VARIABLES: usize = 6;
const MOST_STRETCHES: usize = 6;

/// Adds to inductive types each guess that is kept by itself, or with the help of those added before.
/// The questions are far smaller than those about all guesses at once, which nested loops need.
pub fn strengthen(
    clauses: &Clauses,
    samples: &Samples,
    types: &mut Types,
    solver: &mut Solver,
) -> Result<(), GaveUp> {
    for (site, block) in clauses.ml.blocks.iter().enumerate().skip(1) {
        let sight = Sight::new(clauses, site);
        let guesses = over_ranges(clauses, block, &sight).into_iter().unique();
        let mut guesses = guesses
            .filter(|&guess| !guess.is_constant() && sight.can_state(clauses, guess))
            .collect_vec();
        for scene in &samples.arrivals[site] {
            if let Some(values) = scene.evaluate(clauses.task, clauses.ml, &Tape::new(&guesses)) {
                guesses = guesses
                    .into_iter()
                    .zip(values)
                    .filter(|own| own.1.holds())
                    .map(|own| own.0)
                    .collect();
            }
        }
        let plain = types.clone();
        let mut unkept = Vec::new();
        for guess in guesses {
            solver.time_left()?;
            let is_implied = |known: &[Term], solver: &mut Solver| {
                solver.refutes_quickly(&[
                    clauses.requires,
                    Term::all(known.iter().copied()),
                    guess.not(),
                ])
            };
            let is_weaker =
                |&stronger: &Term| is_implied(&[&plain[site][..], &[stronger]].concat(), solver);
            let akin =
                types[site][plain[site].len()..].iter().filter(|own| says_the_same(**own, guess));
            if akin.copied().chain([Term::TRUE]).collect_vec().iter().any(is_weaker) {
                continue;
            }
            if is_kept(clauses, &plain, site, guess, solver) {
                &mut types[site]
            } else {
                &mut unkept
            }
            .push(guess);
        }
        for guess in unkept {
            solver.time_left()?;
            if types[site].len() > plain[site].len() && is_kept(clauses, types, site, guess, solver)
            {
                types[site].push(guess);
            }
        }
    }
    Ok(())
}

/// Whether two guesses differ only in their ranges.
fn says_the_same(a: Term, b: Term) -> bool {
    outermost(a).map(|own| own.body).eq(outermost(b).map(|own| own.body))
}

fn is_kept(clauses: &Clauses, types: &Types, site: Site, guess: Term, solver: &mut Solver) -> bool {
    let mut types = types.clone();
    types[site].push(guess);
    clauses.flows.iter().filter(|flow| flow.to == site).all(|flow| {
        let breaks = clauses.after(flow, &[guess])[0].not();
        let question = clauses.question(&types, flow.from, breaks);
        // An element may be read at an address that matches no pattern, above all at the start.
        solver.refutes_quickly(&question)
            || matches!(solver.check_quickly(&question), Answer::Unsat)
            || flow.from.block == 0 && matches!(solver.check(&question), Answer::Unsat)
    })
}

pub fn over_ranges(clauses: &Clauses, block: &Block, sight: &Sight) -> Vec<Term> {
    let mut found = Vec::new();
    let numbers =
        sight.own.iter().filter(|own| (8..=64).contains(&own.width())).take(MOST_VARIABLES);
    let goals = block.goals.iter().map(|&goal| as_if_readable(goal, sight));
    for (goal, forall) in goals.flat_map(|goal| outermost(goal).map(move |forall| (goal, forall))) {
        let size = element_size(forall);
        let indices = numbers
            .clone()
            .filter(|own| own.width() >= 32)
            .map(|&own| index_of(clauses, block, own, size));
        let indices = indices.unique().collect_vec();
        let cuts = indices
            .iter()
            .cartesian_product([1, 0, u64::MAX])
            .map(|(index, by)| index.add(Term::word(by)));
        let stretches =
            indices.iter().permutations(2).take(MOST_STRETCHES).cartesian_product([0, 1]);
        let stretches = stretches.map(|(ends, by)| (*ends[0], ends[1].add(Term::word(by))));
        let mut variants = vec![goal];
        for cut in cuts.clone() {
            for part in parts(forall, cut) {
                variants.push(goal.substitute(|own| (own == forall.term()).then(|| part.term())));
                // A search goes on only for as long as it has found nothing.
                found.push(part.term());
            }
            found.extend(
                unchanged(clauses, block, forall, size)
                    .flat_map(|kept| parts(kept, cut))
                    .map(Forall::term),
            );
        }
        // A loop that works from both ends has left the middle, and one that parts elements has two indices.
        let starts_at_result = forall.low.leaves().contains(&any_result());
        let inner =
            unchanged(clauses, block, forall, size).chain(starts_at_result.then_some(forall));
        found.extend(
            inner
                .cartesian_product(stretches)
                .map(|(own, (low, high))| between(own, low, high).term()),
        );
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
    found.retain(|guess| !guess.leaves().contains(&any_result()));
    found
}

fn outermost(goal: Term) -> impl Iterator<Item = Forall> {
    let all = post_order([goal]).into_iter().rev().filter_map(Forall::of).collect_vec();
    let inner = post_order(all.iter().map(|forall| forall.body));
    all.into_iter().filter(move |forall| !inner.contains(&forall.term()))
}

fn between(forall: Forall, low: Term, high: Term) -> Forall {
    Forall { low, count: high.sle(low).select(Term::word(0), high.sub(low)), ..forall }
}

/// The quantifier up to `cut`, and from there to its end.
fn parts(forall: Forall, cut: Term) -> [Forall; 2] {
    let count = match (forall.count.op(), forall.count.args()) {
        (Op::Select, &[_, a, b]) if a.is_zero() || b.is_zero() => a.add(b),
        _ => forall.count,
    };
    [between(forall, forall.low, cut), between(forall, cut, forall.low.add(count))]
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
