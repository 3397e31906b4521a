//! The core ML and its types as text.

use crate::horn::Types;
use crate::ml::{Block, BlockId, Exit, MAIN, Ml};
use crate::task::Task;
use crate::text::{conjunction, joined, text};
use itertools::Itertools;
use std::collections::BTreeMap;
use strata_property::Goal;
use strata_term::{Term, post_order};

fn sort(term: Term) -> String {
    if term.is_memory() { "array".to_owned() } else { format!("bv{}", term.width()) }
}

fn refined(variables: &[Term], refinement: Option<String>) -> String {
    let declared = variables
        .iter()
        .map(|&variable| format!("{}:{}", text(variable), sort(variable)))
        .join(", ");
    let declared = if variables.len() == 1 { declared } else { format!("({declared})") };
    refinement.map_or(declared.clone(), |refinement| format!("{declared}{{{refinement}}}"))
}

/// The type that the contract gives the function, as in `abs : x:bv64{x != MININT} -> {v:bv64 | v >= 0}`.
pub fn signature(task: &Task) -> String {
    let Goal::Ensures(ensures) = &task.goal else { return signature_with(task, None) };
    let words = ensures
        .to_string()
        .chars()
        .chunk_by(|c| c.is_alphanumeric() || *c == '_')
        .into_iter()
        .map(|(_, word)| word.collect::<String>())
        .collect_vec();
    signature_with(
        task,
        Some(
            words
                .iter()
                .map(|word| if word == "result" { result_name(task) } else { word })
                .collect(),
        ),
    )
}

pub fn result_name(task: &Task) -> &'static str {
    if task.inputs.iter().any(|input| input.name == "v") { "result" } else { "v" }
}

pub fn signature_with(task: &Task, promise: Option<String>) -> String {
    let declared = task
        .inputs
        .iter()
        .map(|input| Term::symbol(&input.name, input.value.width()))
        .collect_vec();
    let path = task
        .midway
        .iter()
        .flat_map(|midway| &midway.path.condition)
        .map(|&condition| text(condition));
    let required = task
        .precondition
        .iter()
        .map(ToString::to_string)
        .filter(|text| text != "true")
        .chain(path)
        .collect_vec();
    let parameters = refined(&declared, (!required.is_empty()).then(|| joined(required)));
    let sort = match task.layout.signature.result.bits() {
        0 => "unit".to_owned(),
        bits => format!("bv{bits}"),
    };
    let result = promise
        .map_or(sort.clone(), |promise| format!("{{{}:{sort} | {promise}}}", result_name(task)));
    format!("{} : {parameters} -> {result}", task.function.name)
}

/// What has been inferred about a program.
#[derive(Clone, Default)]
pub struct Typing {
    pub types: Types,
    pub metrics: BTreeMap<BlockId, Vec<Term>>,
}

impl Typing {
    fn refinement(&self, site: usize) -> Option<String> {
        self.types
            .get(site)
            .filter(|conjuncts| !conjuncts.is_empty())
            .map(|conjuncts| conjunction(conjuncts))
    }

    /// The type of a block other than the first.
    pub fn of_block(&self, ml: &Ml, id: BlockId) -> String {
        let block = &ml.blocks[id];
        let mut line =
            format!("{} : {}", block.name, refined(&block.symbols(), self.refinement(id)));
        let procedure = &ml.procedures[block.procedure];
        if procedure.entry == id {
            let results = refined(&procedure.results, None);
            line += &match self.refinement(ml.blocks.len() + block.procedure) {
                Some(refinement) => format!(" -> {{{results} | {refinement}}}"),
                None => format!(" -> {results}"),
            };
        }
        for metrics in self.metrics.get(&id).iter() {
            line += &format!(
                " / {}",
                metrics.iter().map(|&metric| format!("[{}]", text(metric))).join(", ")
            );
        }
        line
    }

    pub fn lines(&self, ml: &Ml) -> Vec<String> {
        (1..ml.blocks.len()).map(|id| self.of_block(ml, id)).collect()
    }
}

pub fn tuple(terms: &[Term]) -> String {
    format!("({})", terms.iter().map(|&term| text(term)).join(", "))
}

/// What an exit does with these arguments.
pub fn action(ml: &Ml, block: &Block, exit: &Exit, arguments: &[Term]) -> String {
    match (
        exit.to,
        &arguments[..arguments.len() - usize::from(exit.to.is_none() && block.procedure == MAIN)],
    ) {
        (Some(to), passed) => format!("{} {}", ml.blocks[to].name, tuple(passed)),
        (None, &[result]) => text(result),
        (None, results) => tuple(results),
    }
}

/// A block's definition, a line at a time.
pub fn definition(task: &Task, ml: &Ml, id: BlockId) -> Vec<String> {
    let block = &ml.blocks[id];
    let parameters = if id == 0 { mentioned_inputs(task, ml) } else { block.symbols() };
    let place = task
        .program
        .symbols
        .describe(block.address)
        .unwrap_or_else(|| format!("{:#x}", block.address));
    let mut lines = vec![format!(
        "{} {} {} =  (* {place} *)",
        if id == 0 { "let rec" } else { "and" },
        block.name,
        tuple(&parameters)
    )];
    for calls in 0..=block.calls.len() {
        let checks = block.checks.iter().filter(|check| check.calls == calls);
        lines.extend(checks.map(|check| format!("  assert ({});", text(check.fails.not()))));
        lines.extend(block.calls.get(calls).map(|call| {
            let called = format!("{} {}", ml.procedures[call.callee].name, tuple(&call.arguments));
            let guard = if call.when == Term::TRUE {
                String::new()
            } else {
                format!(" when {}", text(call.when))
            };
            format!("  let {} = {called}{guard} in", tuple(&call.results))
        }));
    }
    lines.extend(exits(ml, block));
    lines
}

fn exits(ml: &Ml, block: &Block) -> Vec<String> {
    let line = |(index, exit): (usize, &Exit)| {
        let action = action(ml, block, exit, &exit.arguments);
        match (index, block.exits.len() - index) {
            (0, 1) => format!("  {action}"),
            (_, 1) => format!("  else {action}"),
            (0, _) => format!("  if {} then {action}", text(exit.when)),
            _ => format!("  else if {} then {action}", text(exit.when)),
        }
    };
    block.exits.iter().enumerate().map(line).collect()
}

pub fn mentioned_inputs(task: &Task, ml: &Ml) -> Vec<Term> {
    let parts = post_order(ml.blocks.iter().flat_map(Block::terms));
    task.scalars()
        .flat_map(|input| input.value.leaves())
        .filter(|symbol| task.layout.signature.declared || parts.contains(symbol))
        .collect()
}
