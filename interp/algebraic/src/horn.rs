//! What it takes for refinement types to fit a program: constrained Horn clauses.
//!
//! Each block has a refinement of its parameters, and each procedure one of its results. The types
//! fit if every [`Flow`] keeps them, and they prove the program if they rule out every [`Violation`].

use crate::ml::{Block, BlockId, MAIN, Ml, ProcedureId, instantiate};
use crate::task::Task;
use strata_smt::Certificate;
use strata_term::Term;

/// Where a refinement stands. Those of blocks come first, then those of procedures' results.
pub type Site = usize;

/// For each site, a conjunction.
pub type Types = Vec<Vec<Term>>;

/// A place in a block that is reached on some condition, after some of its calls.
#[derive(Clone, Copy, Debug)]
pub struct Point {
    pub block: BlockId,
    pub calls: usize,
    pub when: Term,
}

/// A jump, call or return, which passes `values` for the variables of `to`.
#[derive(Clone, Debug)]
pub struct Flow {
    pub from: Point,
    pub to: Site,
    pub values: Vec<Term>,
}

/// Something that must never happen.
#[derive(Clone, Debug)]
pub struct Violation {
    pub at: Point,
    /// What ruling it out shows.
    pub shows: String,
    pub stray: Option<(Term, u32)>,
}

pub struct Clauses<'a> {
    pub task: &'a Task,
    pub ml: &'a Ml,
    /// What is assumed of the inputs.
    pub requires: Term,
    pub flows: Vec<Flow>,
}

impl<'a> Clauses<'a> {
    pub fn new(task: &'a Task, ml: &'a Ml, requires: Term) -> Self {
        let requires = requires.and(task.placement(ml.blocks.iter().flat_map(Block::terms)));
        let mut clauses = Self { task, ml, requires, flows: Vec::new() };
        for (id, block) in ml.blocks.iter().enumerate() {
            for (calls, call) in block.calls.iter().enumerate() {
                let (from, to) =
                    (Point { block: id, calls, when: call.when }, ml.procedures[call.callee].entry);
                clauses.flows.push(Flow { from, to, values: call.arguments.clone() });
            }
            for exit in
                block.exits.iter().filter(|exit| exit.to.is_some() || block.procedure != MAIN)
            {
                let from = Point { block: id, calls: block.calls.len(), when: exit.when };
                clauses.flows.push(match exit.to {
                    Some(to) => Flow { from, to, values: exit.arguments.clone() },
                    None => {
                        let values =
                            [ml.entry_of(block.procedure).symbols(), exit.arguments.clone()]
                                .concat();
                        Flow { from, to: clauses.result_site(block.procedure), values }
                    }
                });
            }
        }
        clauses
    }

    pub fn sites(&self) -> usize {
        self.ml.blocks.len() + self.ml.procedures.len()
    }

    pub fn result_site(&self, procedure: ProcedureId) -> Site {
        self.ml.blocks.len() + procedure
    }

    /// The name of the site's block or procedure.
    fn owner(&self, site: Site) -> &str {
        match site.checked_sub(self.ml.blocks.len()) {
            None => &self.ml.blocks[site].name,
            Some(procedure) => &self.ml.procedures[procedure].name,
        }
    }

    fn site_name(&self, site: Site) -> String {
        let part = if site < self.ml.blocks.len() { "parameters" } else { "result" };
        format!("the {part} of {}", self.owner(site))
    }

    /// The symbols that a flow to the site gives values to.
    pub fn variables(&self, site: Site) -> Vec<Term> {
        match site.checked_sub(self.ml.blocks.len()) {
            None => self.ml.blocks[site].symbols(),
            Some(procedure) => [
                self.ml.entry_of(procedure).symbols(),
                self.ml.procedures[procedure].results.clone(),
            ]
            .concat(),
        }
    }

    /// Terms about the site that a flow goes to, in terms of where it comes from.
    pub fn after(&self, flow: &Flow, terms: &[Term]) -> Vec<Term> {
        instantiate(terms, &self.variables(flow.to), &flow.values)
    }

    /// Whether what is known at a point rests on the type of this site.
    pub fn rests_on(&self, point: Point, site: Site) -> bool {
        let block = &self.ml.blocks[point.block];
        let mut callees =
            block.calls[..point.calls].iter().map(|call| self.result_site(call.callee));
        site == point.block
            || block.enclosing.contains(&site)
            || site == self.ml.procedures[block.procedure].entry
            || callees.any(|own| own == site)
    }

    /// All that the types say when the point is reached, and `also` holds. The last condition
    /// unfolds the reflected functions that the others call.
    pub fn question(&self, types: &Types, point: Point, also: Term) -> Vec<Term> {
        let block = &self.ml.blocks[point.block];
        let all = |terms: &[Term]| Term::all(terms.iter().copied());
        let entry = self.ml.procedures[block.procedure].entry;
        let mut known = vec![self.requires, all(&block.facts), all(&types[entry])];
        known.extend(block.enclosing.iter().map(|&outer| all(&types[outer])));
        known.extend((entry != point.block).then(|| all(&types[point.block])));
        for call in &block.calls[..point.calls] {
            let site = self.result_site(call.callee);
            let result = instantiate(
                &types[site],
                &self.variables(site),
                &[&call.arguments[..], &call.results].concat(),
            );
            known.push(call.when.implies(all(&result)));
        }
        known.extend([point.when, also]);
        let lemmas = self.task.definitions.lemmas(&known, 1);
        known.push(all(&lemmas));
        known
    }

    pub fn keeps_type(&self, types: &Types, flow: &Flow) -> Vec<Term> {
        self.question(types, flow.from, Term::all(self.after(flow, &types[flow.to])).not())
    }

    /// The failures of the checks that make the program faithful.
    pub fn faults(&self) -> Vec<Violation> {
        let of_block = |(block, code): (BlockId, &'a Block)| {
            code.checks.iter().map(move |check| {
                let at = Point { block, calls: check.calls, when: check.fails };
                Violation { at, shows: check.shows.clone(), stray: check.stray }
            })
        };
        self.ml.blocks.iter().enumerate().flat_map(of_block).collect()
    }

    /// The returns of the whole run, each on the condition that `is_bad` makes of its postcondition.
    pub fn returns(&self, shows: &str, is_bad: impl Fn(Term) -> Term) -> Vec<Violation> {
        let mut found = Vec::new();
        for (id, block) in
            self.ml.blocks.iter().enumerate().filter(|(_, block)| block.procedure == MAIN)
        {
            for exit in block.exits.iter().filter(|exit| exit.to.is_none()) {
                let when =
                    exit.when.and(exit.arguments.last().map_or(Term::TRUE, |&holds| is_bad(holds)));
                let at = Point { block: id, calls: block.calls.len(), when };
                found.push(Violation { at, shows: format!("{} {shows}", block.name), stray: None });
            }
        }
        found
    }

    pub fn certify(&self, types: &Types, violations: &[Violation], certificate: &mut Certificate) {
        let name = |(site, conjuncts): (Site, &Vec<Term>)| {
            let (owner, text) = (self.owner(site), crate::text::conjunction(conjuncts));
            let reads = format!("the type of {}: {text}", self.site_name(site));
            let body = (!conjuncts.is_empty()).then(|| Term::all(conjuncts.iter().copied()));
            body.map(|body| certificate.define(owner, &reads, body)).into_iter().collect()
        };
        let named: Types = types.iter().enumerate().map(name).collect();
        // A name hides the calls of reflected functions, so their lemmas come from the types.
        let mut add = |shows: &str, ask: &dyn Fn(&Types) -> Vec<Term>| {
            let mut question = ask(&named);
            question.pop();
            question.extend(ask(types).pop());
            question.retain(|&condition| condition != Term::TRUE);
            certificate.add(shows, &question);
        };
        for flow in self.flows.iter().filter(|flow| !types[flow.to].is_empty()) {
            let (from, to) = (self.owner(flow.from.block), self.site_name(flow.to));
            add(&format!("{from} keeps the type of {to}"), &|types| self.keeps_type(types, flow));
        }
        for violation in violations {
            add(&violation.shows, &|types| self.question(types, violation.at, Term::TRUE));
        }
    }
}
