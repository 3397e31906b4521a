//! The stratum of TRIL, where a step is one tree.
//!
//! Stepping by node (`nodes`) carries the machine's state into the interpreter at the start of a tree
//! (`rehearsal`), and then moves both along.

mod nodes;
mod rehearsal;

use super::{Statements, Stratum};
use crate::look::{Look, PerVisit};
use crate::travel::{Calls, Moved, Travel};
use rehearsal::TreeRun;
use std::sync::Arc;
use strata_protocol::view::Language;
use strata_protocol::{Direction, StratumName, View};
use strata_subject::SourceMap;
use strata_subject::tril::Spot;
use strata_term::Term;
use strata_tril::{Compiled, NodeId};

pub(crate) struct Trees {
    compiled: Arc<Compiled>,
    statements: Statements,
    /// Set while a tree is being stepped by node.
    run: PerVisit<Option<TreeRun>>,
}

impl Trees {
    pub fn new(compiled: Arc<Compiled>, map: Arc<dyn SourceMap>) -> Self {
        Self { compiled, statements: Statements(map), run: PerVisit::default() }
    }
}

impl Stratum for Trees {
    fn name(&self) -> StratumName {
        self.statements.name()
    }

    fn exists(&self, look: &mut Look) -> bool {
        self.statements.exists(look)
    }

    fn step(&mut self, calls: Calls, direction: Direction, travel: &mut Travel) -> Moved {
        // Nodes that have no code leave the machine at the tree's start.
        let is_past_start =
            self.run.at(travel.cursor).is_some() && self.statements.is_at_start(&mut travel.look());
        if is_past_start && direction == Direction::Backward {
            travel.cursor.leave_instruction();
            return Ok(());
        }
        self.statements.step(calls, direction, travel)
    }

    /// Marks the present tree, and puts values and the signature beside their lines.
    fn add_to_view(&mut self, view: &mut View, _: bool, look: &mut Look) {
        let source = view.source.as_mut().filter(|source| source.language == Language::Tril);
        let Some((source, spot)) = source.zip(Spot::at(&self.compiled, look.focus().0)) else {
            return;
        };
        let function = spot.function;
        source
            .notes
            .extend(function.inferred.then(|| (function.blocks[0].line, function.heading())));
        let Some(tree) = spot.tree() else { return };
        source.related = function[tree].lines.clone().collect();
        if look.cursor.frame > 0 {
            return;
        }
        let values = look.node_values(self.run.at(look.cursor).as_ref(), &self.compiled, spot);
        for line in values.chunk_by(|a, b| function[a.0].line == function[b.0].line) {
            let show = |&(node, value): &(NodeId, Term)| {
                let name = if line.len() > 1 { &function[node].opcode.name } else { "" };
                format!("{name} = {}", function.type_of(node).show(value)).trim_start().to_owned()
            };
            let shown: Vec<_> = line.iter().map(show).collect();
            source.notes.push((function[line[0].0].line, shown.join(", ")));
        }
    }
}
