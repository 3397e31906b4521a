//! Which loop or recursion stands in the way of a proof, and what hint would help.

use crate::horn::{Site, Violation};
use crate::ml::{Block, Location, MAIN, Ml};
use crate::obligation::Gap;
use crate::task::Task;
use crate::text::text;
use itertools::Itertools;
use strata_smt::Solution;
use strata_symbolic::is_shift_symbol;
use strata_term::Term;

const MOST_VARIABLES: usize = 6;

pub struct Advice {
    /// Such as `the loop at gcd+12 (gcd.c:4)`.
    pub place: String,
    pub hint: String,
}

/// The types allow a state that breaks the property, so the hint is one that rules that state out.
pub fn for_gap(task: &Task, ml: &Ml, gap: &Gap<&Violation>) -> Option<Advice> {
    let (at, state) = (gap.about.at, gap.state.as_ref().ok());
    let block = &ml.blocks[at.block];
    let Some(call) = block.calls[..at.calls].last() else {
        return (at.block != 0).then(|| for_block(task, block, state));
    };
    Some(for_result(task, ml.entry_of(call.callee)))
}

/// `site` is where inference was when its time ran out.
pub fn after_timeout(task: &Task, ml: &Ml, site: Option<Site>) -> Option<Advice> {
    let site = site.filter(|&site| site != 0).unwrap_or(1);
    match site.checked_sub(ml.blocks.len()) {
        None => Some(for_block(task, &ml.blocks[site], None)),
        Some(MAIN) => None,
        Some(procedure) => Some(for_result(task, ml.entry_of(procedure))),
    }
}

pub fn for_cycle(task: &Task, block: &Block) -> Advice {
    let wanted =
        format!("`metric E`, where E is a number{} that falls at each round", about(block));
    advice(task, block, &wanted)
}

fn for_block(task: &Task, block: &Block, state: Option<&Solution>) -> Advice {
    let (keyword, when) = if block.is_loop { ("invariant", "round") } else { ("requires", "call") };
    // A pointer into a buffer has lost its shift, so its value would mislead.
    let is_moved = |value: Term| {
        value.as_u64().is_some_and(|at| {
            task.start
                .memory
                .unknown_at(at)
                .is_some_and(|area| area.shift.leaves().into_iter().any(is_shift_symbol))
        })
    };
    let values = state
        .into_iter()
        .flat_map(|state| variables(block).map(|symbol| (symbol, state.evaluate(symbol))));
    let values = values
        .filter(|&(_, value)| !is_moved(value))
        .map(|(symbol, value)| format!("{} = {}", name(symbol), text(value)))
        .join(", ");
    let rules_out = if values.is_empty() { values } else { format!(" and rules out {values}") };
    advice(
        task,
        block,
        &format!(
            "`{keyword} P`, where P is a fact{} that holds at each {when}{rules_out}",
            about(block)
        ),
    )
}

fn for_result(task: &Task, entry: &Block) -> Advice {
    advice(task, entry, "`ensures P`, where P relates `result` to the parameters")
}

fn variables(block: &Block) -> impl Iterator<Item = Term> {
    let named = block
        .parameters
        .iter()
        .filter(|own| matches!(own.location, Location::Register(_) | Location::Cell(_)));
    named.map(|own| own.symbol).take(MOST_VARIABLES)
}

/// As a hint spells it.
fn name(symbol: Term) -> String {
    text(symbol).trim_end_matches('\'').to_owned()
}

fn about(block: &Block) -> String {
    let names = variables(block).map(name).join(", ");
    if names.is_empty() { names } else { format!(" about {names}") }
}

/// Such as `the loop at gcd+12 (gcd.c:4)`.
pub fn place(task: &Task, block: &Block) -> String {
    let (program, address) = (&task.program, block.address);
    let line = program.line_at(address).map(|row| {
        let file = row.line.file.rsplit('/').next().unwrap_or_default();
        format!(" ({file}:{})", row.line.line)
    });
    let kind = if block.is_loop { "loop" } else { "recursion" };
    let place = program.symbols.describe(address).unwrap_or_else(|| format!("{address:#x}"));
    format!("the {kind} at {place}{}", line.unwrap_or_default())
}

fn advice(task: &Task, block: &Block, wanted: &str) -> Advice {
    let function = task.program.function_at(block.address).unwrap_or_else(|| task.function.clone());
    Advice {
        place: place(task, block),
        hint: format!("in a hints file, write `function {}` and then {wanted}", function.name),
    }
}
