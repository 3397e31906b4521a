//! What can be named at a site.

use crate::horn::{Clauses, Site};
use crate::ml::{Block, Location, MAIN};
use itertools::Itertools;
use strata_symbolic::Ghost;
use strata_term::{Forall, Op, Term, TermSet, post_order};

/// Bytes and halves are taken as unsigned, and words as signed, as registers hold them.
pub fn widen(term: Term) -> Term {
    term.resize(64, term.width() >= 32)
}

pub fn narrowest(term: Term) -> Term {
    if matches!(term.op(), Op::SignExtend | Op::ZeroExtend) { term.args()[0] } else { term }
}

/// The symbols that a site's refinement may mention.
pub struct Sight {
    pub own: Vec<Term>,
    /// Those of the run, and of the procedure's call.
    pub outer: Vec<Term>,
    /// Those of the loops around it, the nearest first.
    pub enclosing: Vec<Term>,
    all: TermSet,
}

impl Sight {
    pub fn new(clauses: &Clauses, site: Site) -> Self {
        let Clauses { task, ml, .. } = clauses;
        let procedure =
            ml.blocks.get(site).map_or_else(|| site - ml.blocks.len(), |block| block.procedure);
        let mentioned: TermSet =
            post_order(ml.blocks.iter().flat_map(Block::terms)).into_iter().collect();
        let in_procedure: TermSet = post_order(
            ml.blocks.iter().filter(|b| b.procedure == procedure).flat_map(Block::terms),
        )
        .into_iter()
        .collect();
        let inputs = task.scalars().flat_map(|scalar| scalar.value.leaves());
        let mut outer: Vec<Term> = inputs
            .filter(|input| {
                if procedure == MAIN { &mentioned } else { &in_procedure }.contains(input)
            })
            .collect();
        let mut own = clauses.variables(site);
        if site != ml.procedures[procedure].entry {
            outer.extend(ml.entry_of(procedure).symbols());
            own.retain(|symbol| !outer.contains(symbol));
        }
        let is_counter = |symbol: &Term| {
            let variables = ml.blocks.iter().flat_map(|block| &block.parameters);
            variables.into_iter().any(|it| {
                it.symbol == *symbol && matches!(it.location, Location::Ghost(Ghost::Calls(_)))
            })
        };
        own.retain(|symbol| !is_counter(symbol));
        outer.retain(|symbol| !is_counter(symbol));
        let memory = &task.start.memory;
        let areas = memory.unknown().iter().chain(memory.globals());
        let first_contents = areas
            .flat_map(|area| [area.contents, area.shift])
            .chain(ml.arenas.iter().map(|arena| arena.contents));
        let mut all: TermSet = post_order(first_contents).into_iter().collect();
        // What a variable starts as is worth comparing it with, even if that is no input of its own.
        let passed = ml.blocks[0]
            .exits
            .iter()
            .filter(|exit| exit.to.is_some())
            .flat_map(|exit| &exit.arguments);
        let is_first_value = |part: &Term| {
            part.as_load().is_some_and(|(array, at)| {
                at.is_constant()
                    && all.contains(&array)
                    && memory.unknown().first().is_none_or(|stack| array != stack.contents)
            })
        };
        let first_values = passed
            .map(|&value| narrowest(value.base_and_offset().0.unwrap_or(value)))
            .filter(is_first_value);
        outer.extend(first_values.filter(|_| procedure == MAIN).unique().take(3).collect_vec());
        let goals = post_order(ml.blocks.iter().flat_map(|block| {
            block.goals.iter().copied().chain(block.hints.iter().map(|hint| hint.term))
        }));
        all.extend(mentioned.iter().chain(&goals).filter(|&&part| Forall::is_variable(part)));
        let around = ml.blocks.get(site).into_iter().flat_map(|block| block.enclosing.iter().rev());
        let mut enclosing = around.flat_map(|&id| ml.blocks[id].symbols()).collect_vec();
        all.extend(own.iter().chain(&outer).chain(&enclosing));
        enclosing.retain(|symbol| !is_counter(symbol));
        Self { own, outer, enclosing, all }
    }

    pub fn sees(&self, term: Term) -> bool {
        term.leaves().iter().all(|leaf| self.all.contains(leaf))
    }

    /// A guess is sound wherever it is checked, as long as it names nothing from inside a block.
    pub fn can_state(&self, clauses: &Clauses, guess: Term) -> bool {
        let is_input = |leaf: &Term| {
            clauses.task.inputs.iter().any(|input| input.value.leaves().contains(leaf))
        };
        guess.leaves().iter().all(|leaf| self.all.contains(leaf) || is_input(leaf))
    }

    pub fn is_steady(&self, term: Term) -> bool {
        self.sees(term) && !term.leaves().iter().any(|leaf| self.own.contains(leaf))
    }
}

/// A property reads an arbitrary value where memory cannot be read, and no guess can name that.
pub fn as_if_readable(property: Term, sight: &Sight) -> Term {
    let is_arbitrary = |value: Term| {
        value.args().is_empty() && !sight.sees(value) && value != crate::ml::any_result()
    };
    property.substitute(|part| match (part.op(), part.args()) {
        (Op::Select, &[_, value, other] | &[_, other, value]) if is_arbitrary(other) => Some(value),
        _ => None,
    })
}
