//! Turning the last round's drafts into a program that passes only the variables that it uses.

use super::access::Computed;
use super::{Draft, Lifter, State};
use crate::ml::{
    Block, BlockId, Call, Cell, Check, Exit, Location, MAIN, Ml, Procedure, ProcedureId, Variable,
};
use std::collections::BTreeSet;
use std::ops::Range;
use strata_term::{Op, Term, TermSet, post_order};

type Drafts = [(ProcedureId, Draft)];

fn block_at(drafts: &Drafts, id: ProcedureId, node: usize) -> BlockId {
    let found = drafts.iter().position(|(owner, draft)| (*owner, draft.node) == (id, node));
    found.expect("the last round compiles every head that it reaches")
}

/// The locations that each block takes and each procedure returns.
struct Interface {
    parameters: Vec<BTreeSet<Location>>,
    results: Vec<BTreeSet<Location>>,
}

impl Lifter<'_> {
    pub(super) fn assemble(mut self) -> Ml {
        let units = self.units.iter_mut().enumerate();
        let drafts: Vec<_> = units
            .flat_map(|(id, unit)| unit.drafts.drain(..).map(move |draft| (id, draft)))
            .collect();
        let mut interface = Interface {
            parameters: vec![BTreeSet::new(); drafts.len()],
            results: vec![BTreeSet::new(); self.units.len()],
        };
        loop {
            let ml = self.program(&drafts, &interface);
            if !self.widen(&drafts, &ml, &mut interface) {
                return ml;
            }
        }
    }

    /// Adds the locations whose symbols the program mentions. Gives whether there were any.
    fn widen(&mut self, drafts: &Drafts, ml: &Ml, interface: &mut Interface) -> bool {
        let hints = ml
            .blocks
            .iter()
            .flat_map(|block| &block.hints)
            .chain(ml.procedures.iter().flat_map(|p| &p.hints));
        let terms =
            ml.blocks.iter().flat_map(|block| block.terms().chain(block.facts.iter().copied()));
        let parts = post_order(terms.chain(hints.map(|hint| hint.term)));
        let used: TermSet =
            parts.into_iter().filter(|part| matches!(part.op(), Op::Symbol(_))).collect();
        let mut grew = false;
        for (id, location) in used.iter().filter_map(|symbol| self.inputs.get(symbol)) {
            grew |= interface.parameters[block_at(drafts, *id, 0)].insert(*location);
        }
        for (block, (id, draft)) in drafts.iter().enumerate() {
            let varying = self.units[*id]
                .shapes
                .get(&draft.node)
                .into_iter()
                .flat_map(|shape| &shape.varying);
            for &location in varying.filter(|location| used.contains(&draft.start[location])) {
                grew |= interface.parameters[block].insert(location);
            }
            for call in &draft.calls {
                for location in self.units[call.callee].modified.clone() {
                    if used.contains(&call.results[&location])
                        || used.contains(&self.result_symbol(call.callee, location))
                    {
                        grew |= interface.results[call.callee].insert(location);
                    }
                }
            }
        }
        grew
    }

    fn program(&mut self, drafts: &Drafts, interface: &Interface) -> Ml {
        let mut procedures = Vec::new();
        for id in 0..self.units.len() {
            let entry = block_at(drafts, id, 0);
            let mut results: Vec<_> =
                interface.results[id].iter().map(|&at| self.result_symbol(id, at)).collect();
            if id == MAIN {
                let bits = self.task.layout.signature.result.bits();
                results.extend(
                    (self.task.keeps_result && bits > 0).then(|| Term::symbol("result@main", bits)),
                );
                results.push(Term::symbol("holds@main", 1));
            }
            let mut name = self
                .function_of(id)
                .map_or_else(|| format!("f_{:x}", self.units[id].entry), |f| f.name);
            if id == MAIN && self.units[1..].iter().any(|unit| unit.entry == self.units[MAIN].entry)
            {
                name += "_call";
            }
            procedures.push(Procedure {
                name,
                entry,
                results,
                hints: drafts[entry].1.contract.clone(),
            });
        }
        let blocks = (0..drafts.len())
            .map(|block| self.block(drafts, block, interface, &procedures))
            .collect();
        Ml {
            procedures,
            blocks,
            arenas: self.arenas.clone(),
            probes: self.probes.clone(),
            can_exit: self.can_exit,
        }
    }

    fn values(
        &mut self,
        id: ProcedureId,
        state: &State,
        locations: &BTreeSet<Location>,
    ) -> Vec<Term> {
        locations.iter().map(|&location| self.value(id, state, location)).collect()
    }

    fn block(
        &mut self,
        drafts: &Drafts,
        block: BlockId,
        interface: &Interface,
        procedures: &[Procedure],
    ) -> Block {
        let (id, ref draft) = drafts[block];
        let own = &interface.parameters[block];
        let symbols = self.values(id, &draft.start, own);
        let parameters = own
            .iter()
            .zip(symbols)
            .map(|(&location, symbol)| Variable { location, symbol })
            .collect();
        let mut calls = Vec::new();
        for call in &draft.calls {
            let arguments =
                self.values(id, &call.state, &interface.parameters[procedures[call.callee].entry]);
            let results = self.values(id, &call.results, &interface.results[call.callee]);
            calls.push(Call { when: call.when, callee: call.callee, arguments, results });
        }
        let (mut exits, mut outcomes) = (Vec::new(), draft.outcomes.iter());
        for (when, head, state) in &draft.exits {
            let to = head.map(|node| block_at(drafts, id, node));
            let mut arguments = self.values(
                id,
                state,
                to.map_or(&interface.results[id], |to| &interface.parameters[to]),
            );
            if to.is_none() {
                arguments.extend(outcomes.next().into_iter().flatten());
            }
            exits.push(Exit { when: *when, to, arguments });
        }
        let strays = draft.computed.iter().filter_map(|access| self.keeps_off_cells(access));
        let strays: Vec<Check> = strays.chain(self.code_is_kept().filter(|_| block == 0)).collect();
        let mut facts = draft.facts.clone();
        facts.extend(self.probes.iter().filter_map(|probe| {
            let (arena, value) =
                (&self.arenas[probe.arena], self.table(probe.arena, probe.address, probe.size)?);
            let first = arena.contents.read(arena.index(probe.address), probe.size);
            Some(arena.admits(probe.address, probe.size, arena.size).implies(first.equal(value)))
        }));
        let stack_pointer = self.value(id, &draft.start, Location::Register(self.stack_pointer));
        let stack_pointer = self.in_frame(id, stack_pointer).or(self.task.in_stack(stack_pointer));
        let Procedure { name, entry, .. } = &procedures[id];
        Block {
            name: if block == *entry {
                name.clone()
            } else {
                format!("{name}_loop{}", block - entry)
            },
            address: self.units[id].nodes[draft.node].pc,
            procedure: id,
            is_loop: block != *entry,
            enclosing: self.units[id]
                .enclosing
                .get(&draft.node)
                .into_iter()
                .flatten()
                .map(|&head| block_at(drafts, id, head))
                .collect(),
            stack_pointer,
            parameters,
            fixed: draft
                .start
                .iter()
                .map(|(&at, &value)| (at, value))
                .filter(|entry| self.is_steady(entry.1))
                .collect(),
            facts,
            calls,
            checks: draft.checks.iter().cloned().chain(strays).collect(),
            exits,
            hints: draft.hints.clone(),
            goals: draft.goals.clone(),
        }
    }

    /// Arrays keep off the cells that stand for code, so only a store to one of those is left.
    fn code_is_kept(&self) -> Option<Check> {
        let is_code =
            |cell: &Cell| cell.frame.is_none() && self.writable_code.contains(&cell.address);
        let is_changed = self.cells.iter().any(|(cell, written)| *written && is_code(cell));
        let shows = "the function does not change its own code".to_owned();
        is_changed.then_some(Check {
            fails: Term::TRUE,
            calls: 0,
            shows,
            stray: None,
            is_failure: false,
        })
    }

    /// A load may read a cell's bytes from the array as long as nothing stores to the cell.
    fn keeps_off_cells(&self, access: &Computed) -> Option<Check> {
        let arena = &self.arenas[access.arena].bytes;
        let mut taken: Vec<Range<u64>> = Vec::new();
        for (cell, _) in self
            .cells
            .iter()
            .filter(|(cell, written)| cell.frame.is_none() && (**written || access.is_store))
        {
            match (taken.last_mut(), cell.bytes()) {
                (_, bytes) if bytes.end <= arena.start || arena.end <= bytes.start => {}
                (Some(last), bytes) if last.end == bytes.start => last.end = bytes.end,
                (_, bytes) => taken.push(bytes),
            }
        }
        let overlaps = |bytes: &Range<u64>| {
            let first = bytes.start.saturating_sub(u64::from(access.size) - 1);
            Term::word(first).ule(access.address).and(access.address.ult(Term::word(bytes.end)))
        };
        let fails = access.when.and(Term::any(taken.iter().map(overlaps)));
        let shows = format!(
            "{} does not touch a variable that is kept apart",
            self.task.describe(access.pc)
        );
        let stray = Some((access.address, access.size));
        (fails != Term::FALSE).then_some(Check {
            fails,
            calls: access.calls,
            shows,
            stray,
            is_failure: false,
        })
    }
}
