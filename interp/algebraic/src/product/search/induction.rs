//! Induction on the depth of recursion. The two sides' recursive functions are paired, each call of
//! one is taken to do the same on both sides, and that is then proved of each pair's bodies.

use crate::product::pair::{Comparison, Pair};
use crate::product::sides::{Assumed, Sides};
use crate::product::verdict::{Equivalence, Verdict};
use std::time::Duration;
use strata_base::Control;
use strata_program::Function;

/// The parts into which the time that is left is divided, to give this one.
const SHARES: u32 = 4;

type Decide = fn(&Pair, &Assumed, &Control) -> Option<Verdict>;

/// A side's recursive functions: the one being compared first, and then the rest by name.
fn recursive_functions(pair: &Pair, sides: &Sides, side: usize) -> Option<Vec<Function>> {
    let (ml, root) = (&sides.lifted[side].ml, &pair.tasks[side].function);
    let function = |id| match ml.entry_of(id).address {
        entry if entry == root.address => Some(root.clone()),
        entry => pair.images[side].program.function_at(entry).filter(|own| own.address == entry),
    };
    let mut functions: Vec<_> = (1..ml.procedures.len()).map(function).collect::<Option<_>>()?;
    functions.sort_by_key(|own| (own.address != root.address, own.name.clone()));
    Some(functions)
}

pub fn prove(pair: &Pair, sides: &Sides, control: &Control, decide: Decide) -> Option<Equivalence> {
    let (left, right) =
        (recursive_functions(pair, sides, 0)?, recursive_functions(pair, sides, 1)?);
    (left.len() == right.len()).then_some(())?;
    let assumed: Assumed =
        [&left, &right].map(|own| own.iter().map(|function| function.address).collect());
    let control =
        control.with_timeout(control.remaining().map_or(Duration::MAX, |left| left / SHARES));
    let mut proof = Equivalence::new("induction on the depth of recursion", pair, sides);
    let mut step = |pair: &Pair| {
        let Some(Verdict::Safe(step)) = decide(pair, &assumed, &control) else { return None };
        proof.join(step);
        Some(())
    };
    for functions in left.into_iter().zip(right) {
        // An inner call need not meet the precondition, and is not the program's first.
        let mut inner =
            Comparison { requires: None, initial_memory: false, ..pair.comparison.clone() };
        [inner.sides[0].function, inner.sides[1].function] = functions.into();
        step(&Pair::new(&inner, &control).ok()?)?;
    }
    if !(0..2).all(|side| assumed[side][0] == pair.tasks[side].function.address) {
        step(pair)?;
    }
    Some(proof)
}
