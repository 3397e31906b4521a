//! A function of the program as a definition: its core ML, once that is shown to terminate.

use crate::engines::TURN;
use crate::engines::{Algebraic, Findings};
use crate::horn::Types;
use crate::infer::Effort;
use crate::ml::{Block, BlockId, Exit, MAIN, Ml, instantiate};
use crate::reflect::{Callable, Definition, Definitions};
use crate::task::Task;
use crate::{ProveError, Request, Verdict};
use strata_base::Control;
use strata_property::Goal;
use strata_term::Term;

/// The ML's blocks as functions of their own parameters and their procedure's, one for each result.
struct Blocks<'a> {
    function: &'a str,
    ml: &'a Ml,
    inputs: Vec<Term>,
}

/// Defines `name` as the program's function of that name, unless it has a definition.
pub fn function(
    all: &mut Definitions,
    name: &str,
    within: &Request,
    control: &Control,
) -> Result<(), ProveError> {
    let is_new = all.signatures().all(|(known, _)| known != name);
    let Some(function) = within.program.function(name).ok().filter(|_| is_new) else {
        return Ok(());
    };
    let refuse = |reason: &str| ProveError::NotReflected {
        function: name.to_owned(),
        reason: reason.to_owned(),
    };
    let (_, is_signed) =
        function.signature.result.integer().ok_or_else(|| refuse("it returns no integer"))?;
    let request = Request {
        sysroot: within.sysroot.clone(),
        initial_memory: within.initial_memory,
        ..Request::new(within.program.clone(), within.model.clone(), function, Goal::Terminates)
    };
    let (task, mut findings) =
        (Task { keeps_result: true, ..Task::new(&request, control)? }, Findings::default());
    let mut engine = Algebraic::new(&task, &request, control, &mut findings)
        .ok_or_else(|| refuse(&findings.reasons.join("; ")))?;
    let verdict = [Effort::Plain, Effort::Cases]
        .into_iter()
        .find_map(|effort| engine.run(effort, 4 * TURN, &mut findings));
    if !matches!(verdict, Some(Verdict::Safe(_))) || engine.ml.can_exit {
        control.check().map_err(|reason| ProveError::Undecided(reason.into()))?;
        return Err(refuse("it could not be shown to return for all arguments"));
    }
    let inputs = task.inputs.iter().flat_map(|input| input.value.leaves()).collect();
    let blocks = Blocks { function: name, ml: &engine.ml, inputs };
    let mut definitions = blocks.definitions(&engine.typing.types);
    let is_pure = |definition: &Definition| {
        definition
            .body
            .leaves()
            .iter()
            .all(|leaf| !leaf.is_memory() && definition.parameters.contains(leaf))
    };
    if !definitions.iter().all(is_pure) {
        return Err(refuse(
            "its result depends on an array, or on something that nothing initialises",
        ));
    }
    let first = definitions.remove(0);
    let parameters: Vec<Term> = (0..first.parameters.len())
        .map(|index| Term::symbol(&format!("argument@{index}"), 64))
        .collect();
    let convert = |(own, given): (&Term, &Term)| {
        if own.width() == 1 { given.nonzero() } else { given.truncate(own.width()) }
    };
    let narrowed: Vec<Term> = first.parameters.iter().zip(&parameters).map(convert).collect();
    let meaning = instantiate(&[first.body], &first.parameters, &narrowed)[0].resize(64, is_signed);
    all.add(Callable { name: name.to_owned(), parameters, meaning }, definitions);
    Ok(())
}

impl Blocks<'_> {
    fn definitions(&self, types: &Types) -> Vec<Definition> {
        let mut found = Vec::new();
        for (id, block) in self.ml.blocks.iter().enumerate() {
            let entry = self.ml.procedures[block.procedure].entry;
            let own = if id == entry { Vec::new() } else { block.symbols() };
            let parameters = [self.outer(block), own].concat();
            let domain = Term::all(types[entry].iter().chain(&types[id]).copied());
            for result in 0..self.widths(block).len() {
                found.push(Definition {
                    name: self.name(id, result),
                    parameters: parameters.clone(),
                    body: self.body(block, result),
                    domain,
                });
            }
        }
        found
    }

    fn outer(&self, block: &Block) -> Vec<Term> {
        if block.procedure == MAIN {
            self.inputs.clone()
        } else {
            self.ml.entry_of(block.procedure).symbols()
        }
    }

    fn widths(&self, block: &Block) -> Vec<u32> {
        let results = &self.ml.procedures[block.procedure].results;
        results[..results.len() - usize::from(block.procedure == MAIN)]
            .iter()
            .map(|result| result.width())
            .collect()
    }

    /// What follows `@` is not shown.
    fn name(&self, block: BlockId, result: usize) -> String {
        let suffix = if result == 0 { String::new() } else { format!("_{result}") };
        format!("{}{suffix}@{}.{block}", self.ml.blocks[block].name, self.function)
    }

    fn apply(&self, block: BlockId, result: usize, arguments: &[Term]) -> Term {
        Term::apply(
            &self.name(block, result),
            self.widths(&self.ml.blocks[block])[result],
            arguments,
        )
    }

    fn body(&self, block: &Block, result: usize) -> Term {
        let value = |exit: &Exit| match exit.to {
            Some(to) => {
                self.apply(to, result, &[self.outer(block), exit.arguments.clone()].concat())
            }
            None => exit.arguments[result],
        };
        let last = block.exits.last().map_or(Term::zero(self.widths(block)[result].max(1)), value);
        let body = block
            .exits
            .iter()
            .rev()
            .skip(1)
            .fold(last, |rest, exit| exit.when.select(value(exit), rest));
        block.calls.iter().rev().fold(body, |body, call| {
            let entry = self.ml.procedures[call.callee].entry;
            let results: Vec<Term> = (0..call.results.len())
                .map(|index| self.apply(entry, index, &call.arguments))
                .collect();
            instantiate(&[body], &call.results, &results)[0]
        })
    }
}
