//! Most branches can be turned by a small change to one symbol, which is far cheaper to try than
//! the solver is to ask.

use strata_smt::{Datum, Solution, Tape};
use strata_term::{Op, Term, post_order};

const MOST_PARTS: usize = 2000;
const MOST_SYMBOLS: usize = 2;
const MOST_CONSTANTS: usize = 4;

/// A solution that differs from `witness` in one symbol of the last condition.
pub(crate) fn near(witness: &Solution, conditions: &[Term]) -> Option<Solution> {
    let (&last, earlier) = conditions.split_last()?;
    let parts = post_order([last]);
    if parts.len() > MOST_PARTS {
        return None;
    }
    let is_symbol = |part: &&Term| matches!(part.op(), Op::Symbol(_)) && !part.is_memory();
    let symbols: Vec<Term> = parts.iter().filter(is_symbol).take(MOST_SYMBOLS).copied().collect();
    let constants = parts.iter().rev().filter_map(|part| part.as_constant()).take(MOST_CONSTANTS);
    let landmarks: Vec<u128> =
        constants.chain(symbols.iter().map(|&symbol| witness.value(symbol))).collect();
    let (last, mut earlier_tape, mut trial) = (Tape::new(&[last]), None, witness.clone());
    for &symbol in &symbols {
        let old = witness.value(symbol);
        let around = |&mark: &u128| {
            [old ^ mark, old ^ 1 << (mark % 128), mark, mark.wrapping_add(1), mark.wrapping_sub(1)]
        };
        for value in landmarks.iter().flat_map(around) {
            trial.set(symbol, symbol.like(value));
            let holds = |tape: &Tape| tape.run(&mut &trial).iter().all(Datum::holds);
            if holds(&last) && holds(earlier_tape.get_or_insert_with(|| Tape::new(earlier))) {
                return Some(trial);
            }
        }
        trial.set(symbol, symbol.like(old));
    }
    None
}
