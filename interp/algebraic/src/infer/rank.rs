//! Termination, by lexicographic ranking functions.
//!
//! A run that never ends takes the jumps and calls of some cycle for ever. A metric gives each
//! block of the cycle an unsigned number that no step raises. It can fall only finitely often, so
//! in the end the run takes only steps that keep it; those are ranked in turn, until no cycle is left.

use super::sight::{Sight, widen};
use super::vocabulary::comparisons;
use crate::graph::cyclic_groups;
use crate::horn::{Clauses, Flow, Point, Types, Violation};
use crate::ml::BlockId;
use crate::run::Scene;
use crate::sample::Samples;
use itertools::Itertools;
use std::collections::BTreeMap;
use strata_smt::{GaveUp, Solution, Solver, Tape};
use strata_term::Term;

const MOST_METRICS: usize = 128;
const MOST_OBSERVATIONS: usize = 24;
const MOST_EXTRA_LEVELS: usize = 4;
const SEARCH_STEPS: usize = 20_000;

#[derive(Default)]
pub struct Ranking {
    /// For each block on a cycle, its metrics, most significant first.
    pub metrics: BTreeMap<BlockId, Vec<Term>>,
    /// What the types must rule out for the metrics to prove termination.
    pub violations: Vec<Violation>,
}

/// A cycle that no metric ranks, with states in which it goes round.
pub struct Unranked {
    pub block: BlockId,
    pub states: Vec<Solution>,
}

/// A step, with the values of every candidate metric before and after it in some states.
struct Step {
    flow: Flow,
    seen: Vec<(Vec<u64>, Vec<u64>)>,
}

struct Ranker<'a> {
    clauses: &'a Clauses<'a>,
    types: &'a Types,
    solver: &'a mut Solver,
    candidates: Vec<Vec<Term>>,
    ranking: Ranking,
    states: Vec<Solution>,
}

/// A candidate's index for each block.
type Choice = BTreeMap<BlockId, usize>;

pub fn rank(
    clauses: &Clauses,
    types: &Types,
    samples: &Samples,
    solver: &mut Solver,
) -> Result<Result<Ranking, Unranked>, GaveUp> {
    let candidates = (0..clauses.ml.blocks.len()).map(|block| candidates(clauses, block)).collect();
    let mut ranker = Ranker {
        clauses,
        types,
        solver,
        candidates,
        ranking: Ranking::default(),
        states: Vec::new(),
    };
    let flows = clauses.flows.iter().filter(|flow| flow.to < clauses.ml.blocks.len());
    let steps = flows
        .map(|flow| ranker.observed(flow, &samples.completions[flow.from.block]))
        .collect_vec();
    let most_levels = steps.len() + MOST_EXTRA_LEVELS;
    let mut open = vec![(steps, 0)];
    while let Some((steps, level)) = open.pop() {
        for mut cycle in cycles(steps) {
            if ranker.drop_impossible(&mut cycle)? {
                open.push((cycle, level));
                continue;
            }
            match ranker.rank_once(&mut cycle)?.filter(|_| level < most_levels) {
                Some(choice) => open.push((ranker.steps_that_keep(cycle, &choice), level + 1)),
                None => {
                    return Ok(Err(Unranked { block: cycle[0].flow.to, states: ranker.states }));
                }
            }
        }
    }
    Ok(Ok(ranker.ranking))
}

fn cycles(steps: Vec<Step>) -> Vec<Vec<Step>> {
    let groups =
        cyclic_groups(&steps.iter().map(|step| (step.flow.from.block, step.flow.to)).collect_vec());
    let mut steps = steps.into_iter().map(Some).collect_vec();
    groups
        .into_iter()
        .map(|group| group.into_iter().filter_map(|index| steps[index].take()).collect())
        .collect()
}

/// The hints, each variable, and the distances between what is compared, read as unsigned or signed.
fn candidates(clauses: &Clauses, block: BlockId) -> Vec<Term> {
    let sight = Sight::new(clauses, block);
    let is_number = |term: &Term| (2..=64).contains(&term.width());
    let own = sight.own.iter().copied().filter(is_number).collect_vec();
    let all = own
        .iter()
        .chain(&sight.outer)
        .chain(&sight.enclosing)
        .copied()
        .filter(is_number)
        .collect_vec();
    let hinted = clauses.ml.blocks[block]
        .hints
        .iter()
        .map(|hint| hint.term)
        .filter(|term| term.width() == 64 && sight.sees(*term));
    let compared = comparisons(clauses, block, &sight)
        .into_iter()
        .map(|comparison| (comparison.args()[0], comparison.args()[1]));
    let compared = compared.filter(|(a, b)| is_number(a) && !sight.is_steady(a.sub(*b)));
    let compared = compared.take(6).collect_vec();
    let paired = own
        .iter()
        .cartesian_product(&all)
        .filter(|(a, b)| a.width() == b.width())
        .map(|(a, b)| (*a, *b));
    let distances = compared
        .iter()
        .copied()
        .chain(paired)
        .flat_map(|(a, b)| [b.sub(a), a.sub(b)])
        .filter(|distance| !distance.is_constant())
        .unique()
        .collect_vec();
    let signed = |value: Term| widen(value).add(Term::word(1 << 63));
    let unsigned = |value: Term| value.zero_extend(64);
    let sums = own.iter().take(4).tuple_combinations().map(|(a, b)| widen(*a).add(widen(*b)));
    let plain = all
        .iter()
        .map(|&value| unsigned(value))
        .chain(distances.iter().take(12).map(|&distance| unsigned(distance)));
    let shifted =
        all.iter().flat_map(|&value| [signed(value), signed(value).not(), unsigned(value.not())]);
    let neighbours = all
        .iter()
        .flat_map(|&value| [value.add(value.like(1)), value.sub(value.like(1))])
        .map(unsigned);
    let mut rest = distances.iter().flat_map(|&distance| {
        [unsigned(distance), unsigned(distance.add(distance.like(1))), signed(distance)]
    });
    let magnitudes = compared.iter().flat_map(|&(a, b)| {
        [a.slt(b), a.ult(b)].map(|is_less| unsigned(is_less.select(b.sub(a), a.sub(b))))
    });
    let sizes = own.iter().map(|&a| unsigned(a.slt(a.like(0)).select(a.neg(), a)));
    let rounds = odd_strides(clauses, block).into_iter().cartesian_product(&compared);
    let rounds = rounds.flat_map(|(stride, &(a, b))| {
        [b.sub(a), a.sub(b)].map(|distance| unsigned(distance.mul(a.like(inverse(stride).into()))))
    });
    let found = hinted
        .flat_map(|metric| [metric, signed(metric)])
        .chain(plain)
        .chain(shifted)
        .chain(sums)
        .chain(neighbours)
        .chain(magnitudes.take(6))
        .chain(sizes.take(4))
        .chain(rest.by_ref().take(24).collect_vec())
        .chain(rounds.take(8))
        .chain(rest);
    found.unique().take(MOST_METRICS - 1).chain([Term::word(0)]).collect()
}

/// The odd factors of the constants by which the block's variables move. A counter that wraps round
/// is ranked by the rounds that it has left, which is its distance divided by one of these.
fn odd_strides(clauses: &Clauses, block: BlockId) -> Vec<u64> {
    let passed = clauses.flows.iter().filter(|flow| flow.to == block).flat_map(|flow| &flow.values);
    let stride = |value: &Term| {
        let (base, offset) = Some(value).filter(|value| !value.is_memory())?.base_and_offset();
        let size = base?.like(offset).as_signed()?.unsigned_abs() as u64;
        size.checked_shr(size.trailing_zeros()).filter(|&odd| odd > 1)
    };
    passed.filter_map(stride).unique().collect()
}

/// Modulo 2⁶⁴, by Newton's method.
fn inverse(odd: u64) -> u64 {
    (0..5).fold(odd, |x, _| x.wrapping_mul(2u64.wrapping_sub(odd.wrapping_mul(x))))
}

impl Ranker<'_> {
    fn tape(&self, flow: &Flow) -> Tape {
        let after = self.clauses.after(flow, &self.candidates[flow.to]);
        Tape::new(&[&[flow.from.when], &self.candidates[flow.from.block][..], &after].concat())
    }

    fn observation(
        &self,
        flow: &Flow,
        values: &[strata_smt::Datum],
    ) -> Option<(Vec<u64>, Vec<u64>)> {
        let mut numbers = values[1..].iter().map(|value| value.term().as_u64().unwrap_or_default());
        values[0].holds().then(|| {
            (
                numbers.by_ref().take(self.candidates[flow.from.block].len()).collect(),
                numbers.collect(),
            )
        })
    }

    fn observed(&self, flow: &Flow, scenes: &[Scene]) -> Step {
        let tape = self.tape(flow);
        let spread = scenes.iter().step_by(scenes.len() / (4 * MOST_OBSERVATIONS) + 1);
        let values =
            spread.filter_map(|scene| scene.evaluate(self.clauses.task, self.clauses.ml, &tape));
        Step {
            flow: flow.clone(),
            seen: values.filter_map(|values| self.observation(flow, &values)).collect(),
        }
    }

    /// Looks for a state in which the step is taken and `also` holds, and adds it to those seen.
    fn find(&mut self, step: &mut Step, also: Term) -> Result<bool, GaveUp> {
        let Some(state) =
            self.solver.solve(&self.clauses.question(self.types, step.flow.from, also))?
        else {
            return Ok(false);
        };
        step.seen.extend(self.observation(&step.flow, &self.tape(&step.flow).run(&mut &state)));
        self.states.push(state);
        Ok(true)
    }

    fn rule_out(&mut self, flow: &Flow, also: Term, shows: &str) {
        let [from, to] =
            [flow.from.block, flow.to].map(|block| &self.clauses.ml.blocks[block].name);
        let at = Point { when: flow.from.when.and(also), ..flow.from };
        self.ranking.violations.push(Violation {
            at,
            shows: format!("the step from {from} to {to} {shows}"),
            stray: None,
        });
    }

    /// Gives whether any step could not be taken.
    fn drop_impossible(&mut self, steps: &mut Vec<Step>) -> Result<bool, GaveUp> {
        let count = steps.len();
        for mut step in std::mem::take(steps) {
            if !step.seen.is_empty() || self.find(&mut step, Term::TRUE)? {
                steps.push(step);
            } else {
                self.rule_out(&step.flow, Term::TRUE, "lowers a metric whenever it is taken");
            }
        }
        Ok(steps.len() < count)
    }

    fn before_and_after(&self, flow: &Flow, choice: &Choice) -> (Term, Term) {
        let metric = |block| self.candidates[block][choice[&block]];
        (metric(flow.from.block), self.clauses.after(flow, &[metric(flow.to)])[0])
    }

    /// Metrics that no step of the cycle raises, and that some step was seen to lower.
    fn rank_once(&mut self, steps: &mut [Step]) -> Result<Option<Choice>, GaveUp> {
        loop {
            self.solver.time_left()?;
            let Some(choice) = choose(steps) else { return Ok(None) };
            let mut is_refuted = false;
            for step in steps.iter_mut() {
                let (before, after) = self.before_and_after(&step.flow, &choice);
                is_refuted |= self.find(step, after.ugt(before))?;
            }
            if !is_refuted {
                return Ok(Some(choice));
            }
        }
    }

    fn steps_that_keep(&mut self, mut steps: Vec<Step>, choice: &Choice) -> Vec<Step> {
        for (&block, &index) in choice {
            self.ranking.metrics.entry(block).or_default().push(self.candidates[block][index]);
        }
        for Step { flow, seen } in &mut steps {
            let (before, after) = self.before_and_after(flow, choice);
            self.rule_out(flow, after.ugt(before), "does not raise the metric");
            flow.from.when = flow.from.when.and(after.equal(before));
            seen.retain(|(before, after)| {
                before[choice[&flow.from.block]] == after[choice[&flow.to]]
            });
        }
        steps
    }
}

/// Which metrics after a step go with each metric before it, as a set of bits.
type Relation = Vec<u128>;

fn relation(step: &Step, accepts: impl Fn(usize, usize) -> bool) -> Relation {
    let (before, after) = step.seen.first().map_or((0, 0), |seen| (seen.0.len(), seen.1.len()));
    let is_loop = step.flow.from.block == step.flow.to;
    let row = |f| {
        (0..after).filter(|&g| (!is_loop || f == g) && accepts(f, g)).fold(0, |set, g| set | 1 << g)
    };
    (0..before).map(row).collect()
}

/// A choice that fits what has been seen, preferring one that some step always lowers.
fn choose(steps: &[Step]) -> Option<Choice> {
    let never_raises = steps
        .iter()
        .map(|step| {
            relation(step, |f, g| step.seen.iter().all(|(before, after)| after[g] <= before[f]))
        })
        .collect_vec();
    let everything: BTreeMap<BlockId, u128> =
        steps.iter().map(|step| (step.flow.to, u128::MAX)).collect();
    let domains = narrow(steps, &never_raises, everything)?;
    [true, false].into_iter().cartesian_product(0..steps.len()).find_map(|(always, index)| {
        let mut relations = never_raises.clone();
        relations[index] = relation(&steps[index], |f, g| {
            let mut lowers = steps[index].seen.iter().map(|(before, after)| after[g] < before[f]);
            never_raises[index][f] >> g & 1 == 1
                && if always { lowers.all(|is| is) } else { lowers.any(|is| is) }
        });
        search(steps, &relations, domains.clone(), &mut { SEARCH_STEPS / steps.len() })
    })
}

/// Drops each metric that has no partner across some step.
fn narrow(
    steps: &[Step],
    relations: &[Relation],
    mut domains: BTreeMap<BlockId, u128>,
) -> Option<BTreeMap<BlockId, u128>> {
    loop {
        let earlier = domains.clone();
        for (step, relation) in steps.iter().zip(relations) {
            let (from, to) = (step.flow.from.block, step.flow.to);
            let (mut sources, mut targets) = (0, 0);
            for (f, partners) in relation.iter().enumerate().filter(|(f, partners)| {
                domains[&from] >> f & 1 == 1 && *partners & domains[&to] != 0
            }) {
                (sources, targets) = (sources | 1 << f, targets | partners & domains[&to]);
            }
            domains.insert(from, Some(sources).filter(|&left| left != 0)?);
            domains.insert(to, targets);
        }
        if domains == earlier {
            return Some(domains);
        }
    }
}

fn search(
    steps: &[Step],
    relations: &[Relation],
    domains: BTreeMap<BlockId, u128>,
    budget: &mut usize,
) -> Option<Choice> {
    *budget = budget.checked_sub(1)?;
    let domains = narrow(steps, relations, domains)?;
    let Some((&block, &domain)) = domains.iter().find(|(_, domain)| domain.count_ones() > 1) else {
        return Some(
            domains
                .into_iter()
                .map(|(block, domain)| (block, domain.trailing_zeros() as usize))
                .collect(),
        );
    };
    (0..MOST_METRICS).filter(|index| domain >> index & 1 == 1).find_map(|index| {
        let mut domains = domains.clone();
        domains.insert(block, 1 << index);
        search(steps, relations, domains, budget)
    })
}
