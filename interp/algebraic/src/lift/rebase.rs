//! Taking the shifts out of a program's variables.
//!
//! A variable that points into a buffer is replaced by its home address: each use adds the shift, and
//! each value that is passed for it has the shift subtracted. That is a change of variables, and so is
//! sound whichever are chosen. With the right ones nearly all shifts cancel, and the invariants can
//! speak of fixed addresses.

use crate::ml::{MAIN, Ml};
use strata_symbolic::Shifts;
use strata_term::{Substitution, Term, TermMap};

pub(super) fn rebase(mut ml: Ml) -> Ml {
    let mut shifts = Shifts::default();
    let mut moved: TermMap<Term> = TermMap::default();
    let passed = passings(&ml);
    let mut grew = true;
    while std::mem::take(&mut grew) {
        for (symbols, value) in &passed {
            if symbols.iter().all(|symbol| moved.contains_key(symbol)) {
                continue;
            }
            let value = value.substitute(|part| Some(part.add(*moved.get(&part)?)));
            if let Some(shift) = shifts.split(value).shift {
                moved.extend(symbols.iter().map(|&symbol| (symbol, shift)));
                grew = true;
            }
        }
    }
    let mut uses = Substitution::new(|part: Term| Some(part.add(*moved.get(&part)?)));
    let mut rewrite = |term: &mut Term, passed_for: Option<&Term>| {
        let (used, shift) = (uses.apply(*term), passed_for.and_then(|symbol| moved.get(symbol)));
        *term = shifts.cancel(shift.map_or(used, |&shift| used.sub(shift)));
    };
    let parameters: Vec<Vec<Term>> = ml.blocks.iter().map(|block| block.symbols()).collect();
    for block in &mut ml.blocks {
        for call in &mut block.calls {
            let symbols = &parameters[ml.procedures[call.callee].entry];
            rewrite(&mut call.when, None);
            call.arguments
                .iter_mut()
                .zip(symbols)
                .for_each(|(value, symbol)| rewrite(value, Some(symbol)));
        }
        for exit in &mut block.exits {
            let symbols =
                exit.to.map_or(&ml.procedures[block.procedure].results, |to| &parameters[to]);
            rewrite(&mut exit.when, None);
            exit.arguments
                .iter_mut()
                .enumerate()
                .for_each(|(index, value)| rewrite(value, symbols.get(index)));
        }
        for check in &mut block.checks {
            rewrite(&mut check.fails, None);
            check.stray.iter_mut().for_each(|(address, _)| rewrite(address, None));
        }
        block.checks.retain(|check| check.fails != Term::FALSE);
        let hints = block.hints.iter_mut().map(|hint| &mut hint.term);
        block
            .facts
            .iter_mut()
            .chain(&mut block.goals)
            .chain(hints)
            .for_each(|term| rewrite(term, None));
    }
    let hints = ml.procedures.iter_mut().flat_map(|procedure| &mut procedure.hints);
    let probes = ml.probes.iter_mut().map(|probe| &mut probe.address);
    hints.map(|hint| &mut hint.term).chain(probes).for_each(|term| rewrite(term, None));
    ml
}

/// Each value that is passed, with all the symbols that stand for it.
fn passings(ml: &Ml) -> Vec<(Vec<Term>, Term)> {
    let mut found = Vec::new();
    let mut pass = |symbols: Vec<Term>, values: &[Term]| {
        found.extend(symbols.into_iter().map(|symbol| vec![symbol]).zip(values.iter().copied()));
    };
    for block in &ml.blocks {
        block
            .calls
            .iter()
            .for_each(|call| pass(ml.entry_of(call.callee).symbols(), &call.arguments));
        block.exits.iter().for_each(|exit| {
            exit.to.iter().for_each(|&to| pass(ml.blocks[to].symbols(), &exit.arguments))
        });
    }
    for block in ml.blocks.iter().filter(|block| block.procedure != MAIN) {
        let calls = || {
            ml.blocks
                .iter()
                .flat_map(|caller| &caller.calls)
                .filter(|call| call.callee == block.procedure)
        };
        for exit in block.exits.iter().filter(|exit| exit.to.is_none()) {
            for (index, &value) in exit.arguments.iter().enumerate() {
                let own = ml.procedures[block.procedure].results[index];
                found.push((calls().map(|call| call.results[index]).chain([own]).collect(), value));
            }
        }
    }
    found
}
