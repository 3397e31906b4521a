//! A short local search for a solution. A question with many solutions and a wide multiplication
//! or shift costs a bit-blaster far more than some hundred evaluations do.

use crate::{Solution, Tape};
use strata_term::{Op, Term, TermSet, mask, post_order};

/// How many operations one search may evaluate.
const WORK: usize = 60_000;
const MOST_TRIES: usize = 500;

/// A solution that mentions just the symbols of `conditions`, which have no memory or function.
pub fn climb(start: &Solution, conditions: &[Term]) -> Option<Solution> {
    let goals: Vec<Term> = conditions.iter().copied().flat_map(conjuncts).collect();
    let tape = Tape::new(&goals);
    let unmet = |trial: &Solution| -> Vec<usize> {
        let values = tape.run(&mut &*trial);
        (0..goals.len()).filter(|&goal| !values[goal].holds()).collect()
    };
    let symbols = Term::all(conditions.iter().copied()).leaves();
    let mut trial = Solution::default();
    symbols.iter().for_each(|&symbol| trial.set(symbol, start.evaluate(symbol)));
    let (mut random, mut open) = (fastrand::Rng::with_seed(1), unmet(&trial));
    let mut ingredients = vec![None; goals.len()];
    for _ in 0..MOST_TRIES.min(WORK / tape.cost().max(1)) {
        let Some(&goal) = random.choice(&open) else { break };
        let (own, constants) = ingredients[goal].get_or_insert_with(|| {
            let parts = post_order([goals[goal]]).into_iter();
            (goals[goal].leaves(), parts.filter_map(Term::as_constant).collect::<Vec<_>>())
        });
        let (symbol, other) = (*random.choice(&*own)?, *random.choice(&symbols)?);
        let constant = random.choice(&*constants).filter(|_| random.bool());
        let mark = constant.copied().unwrap_or_else(|| trial.value(other));
        let old = trial.evaluate(symbol);
        trial.set(symbol, neighbour(old, mark, &mut random));
        match unmet(&trial) {
            left if left.len() <= open.len() => open = left,
            _ => trial.set(symbol, old),
        }
    }
    open.is_empty().then_some(trial)
}

/// The distinct parts that `&&` joins, leftmost first.
pub fn conjuncts(condition: Term) -> Vec<Term> {
    let (mut open, mut seen, mut found) = (vec![condition], TermSet::default(), Vec::new());
    while let Some(part) = open.pop() {
        match part.op() {
            _ if !seen.insert(part) => {}
            Op::And => open.extend(part.args().iter().rev()),
            _ => found.push(part),
        }
    }
    found
}

fn neighbour(old: Term, mark: u128, random: &mut fastrand::Rng) -> Term {
    let (value, ones) = (old.as_constant().unwrap_or_default(), mask(old.width()));
    let (bit, step) = (random.u32(..old.width()), random.i128(-2..3));
    old.like(match random.u8(..11) {
        0 | 1 => mark.wrapping_add_signed(step),
        2 => value.wrapping_add_signed(step),
        3 | 4 => value ^ 1 << bit,
        5 => [value << 1, value >> 1, !value][random.usize(..3)],
        6 => ones >> bit,
        7 => ones << bit,
        8 => [0, ones >> 1][random.usize(..2)].wrapping_add_signed(step),
        9 => bit.into(),
        _ => (random.u128(..) & ones) >> bit,
    })
}
