//! Variables that a loop sets to one constant or another, as a state machine does. What matters of
//! them is which values go together, and no bound or equality says that.

use super::sight::Sight;
use crate::horn::{Clauses, Site};
use crate::ml::Block;
use itertools::Itertools;
use std::cmp::Reverse;
use std::collections::BTreeSet;
use strata_symbolic::is_result;
use strata_term::{Op, Term, TermSet, post_order};

const MOST_COMBINATIONS: usize = 400;
const MOST_SETTINGS: usize = 2;
/// A variable with fewer values is a flag, which a case split covers.
const VALUES_OF_A_MACHINE: usize = 4;

pub struct StateVariable {
    pub symbol: Term,
    values: BTreeSet<u64>,
}

/// What a term chooses among.
pub fn arms(term: Term) -> Vec<Term> {
    let (mut open, mut seen, mut found) = (vec![term], TermSet::default(), Vec::new());
    while let Some(term) = open.pop() {
        match (term.op(), term.args()) {
            _ if !seen.insert(term) => {}
            (Op::Select, &[_, yes, no]) => open.extend([yes, no]),
            (Op::SignExtend | Op::ZeroExtend | Op::Extract { low: 0 }, &[inner]) => {
                open.push(inner)
            }
            _ if term.width() == 1 => found.extend([Term::word(0), Term::word(1)]),
            _ => found.push(term),
        }
    }
    found
}

/// Empty unless the site's loop is a state machine.
pub fn state_variables(clauses: &Clauses, site: Site) -> Vec<StateVariable> {
    let symbols = clauses.variables(site);
    let passed = |index: usize, is_round: bool| {
        let flows = clauses
            .flows
            .iter()
            .filter(|flow| flow.to == site && (flow.from.block == site) == is_round);
        flows.flat_map(|flow| arms(flow.values[index])).collect_vec()
    };
    let numbers = (0..symbols.len()).filter(|&index| (8..=64).contains(&symbols[index].width()));
    let chosen = numbers.map(|index| (index, passed(index, true))).collect_vec();
    let constants = |arms: &[Term]| arms.iter().filter(|arm| arm.is_constant()).unique().count();
    if chosen.iter().all(|own| constants(&own.1) < VALUES_OF_A_MACHINE) {
        return Vec::new();
    }
    let parts = post_order(clauses.ml.blocks.iter().flat_map(Block::terms));
    let tests = parts.iter().filter(|part| part.op() == Op::Equal).map(|part| part.args());
    let variable = |(index, own): &(usize, Vec<Term>)| {
        let symbol = symbols[*index];
        let copied = chosen
            .iter()
            .filter(|other| own.contains(&symbols[other.0]))
            .flat_map(|other| &other.1);
        let tested = tests.clone().filter(|sides| sides[0] == symbol).map(|sides| sides[1]);
        let all = own.iter().chain(copied).copied().chain(tested).chain(passed(*index, false));
        let values = all.filter_map(|arm| symbol.like(arm.as_constant()?).as_u64()).collect();
        StateVariable { symbol, values }
    };
    // A setting that is tested in several states goes the same way in each.
    let sight = Sight::new(clauses, site);
    let is_setting = |test: &Term| {
        matches!(test.op(), Op::Equal | Op::ULess | Op::SLess)
            && test.leaves().into_iter().all(|leaf| is_result(leaf) || sight.is_steady(leaf))
    };
    let rounds = clauses.flows.iter().filter(|flow| flow.to == site && flow.from.block == site);
    let uses = post_order(rounds.flat_map(|flow| flow.values.iter().copied()));
    let uses = uses.iter().filter(|part| part.op() != Op::Not).flat_map(|part| part.args());
    let uses = uses
        .map(|&arg| if arg.op() == Op::Not { arg.not() } else { arg })
        .filter(is_setting)
        .collect_vec();
    let counts = uses.iter().counts();
    let settings = uses
        .iter()
        .copied()
        .unique()
        .sorted_by_key(|test| Reverse(counts[test]))
        .take(MOST_SETTINGS);
    let settings = settings.map(|symbol| StateVariable { symbol, values: [1].into() });
    chosen.iter().filter(|own| constants(&own.1) > 0).map(variable).chain(settings).collect()
}

/// That the variables have their values of one of the rows. All values that the code does not name count as one.
pub fn combinations<'a>(
    variables: &[StateVariable],
    rows: impl Iterator<Item = &'a [u64]>,
) -> Option<Term> {
    let named = |row: &[u64]| {
        variables.iter().zip(row).map(|(own, value)| own.values.get(value).copied()).collect_vec()
    };
    let has = |(own, value): (&StateVariable, &Option<u64>)| {
        let is = |&value: &u64| own.symbol.equal(own.symbol.like(value.into()));
        value.as_ref().map_or_else(|| Term::any(own.values.iter().map(is)).not(), is)
    };
    let seen: BTreeSet<_> = rows.map(named).collect();
    (!variables.is_empty() && seen.len() <= MOST_COMBINATIONS)
        .then(|| Term::any(seen.iter().map(|row| Term::all(variables.iter().zip(row).map(has)))))
}
