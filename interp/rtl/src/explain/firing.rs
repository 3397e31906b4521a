//! The assignments that take effect at the next clock edge.

use super::lines::assignment;
use super::walk::{Wire, walk};
use crate::{Core, NodeId, Span, Values};
use num_bigint::BigUint;

pub struct Firing {
    /// Such as `cpu.pc`, or `cpu.regs[5]`.
    pub target: String,
    pub old: BigUint,
    pub new: BigUint,
    /// A register whose parts are assigned apart has several.
    pub places: Vec<Span>,
    /// The `if`s and `case`s that lead there.
    pub path: Vec<Span>,
}

impl Core {
    pub fn firings(&self) -> Vec<Firing> {
        let (design, mut values) = (self.design(), self.values());
        let mut all = Vec::new();
        for (&state, rules) in &design.netlist.states {
            let (Some(next), Some(_)) = (rules.next, &design.netlist.node(state).name) else {
                continue;
            };
            let mut words = vec![None];
            if let Some(bank) = design.circuit.banks_of(state).next() {
                let written = design.circuit.banks[bank].writes.iter();
                let enabled: Vec<_> = written.filter(|it| values.holds(it.enable)).collect();
                words = enabled.iter().map(|it| Some(values.get(it.index) as usize)).collect();
            }
            all.extend(
                words.into_iter().filter_map(|word| self.firing(&mut values, state, next, word)),
            );
        }
        all
    }

    fn firing(
        &self,
        values: &mut Values,
        state: NodeId,
        next: NodeId,
        word: Option<usize>,
    ) -> Option<Firing> {
        let netlist = &self.design().netlist;
        let (node, block) = (netlist.node(state), netlist.states[&state].place);
        let name = node.name.as_deref()?;
        let old = match word {
            Some(index) => values.of_word(state, index),
            None => values.of_node(state),
        };
        let target = word.map_or(name.into(), |index| format!("{name}[{index}]"));
        let mut firing =
            Firing { target, new: old.clone(), old, places: Vec::new(), path: Vec::new() };
        let mut bit = 0;
        while bit < node.sort.width {
            let walk = walk(netlist, values, Wire { node: next, word, bit }, true);
            let is_kept = walk.end == Wire { node: state, word, bit };
            if !is_kept {
                let source = values.of(super::path::Part {
                    node: walk.end.node,
                    word: walk.end.word,
                    bit: None,
                });
                (0..walk.run).for_each(|at| {
                    firing.new.set_bit((bit + at).into(), source.bit((walk.end.bit + at).into()))
                });
                firing.places.extend(assignment(netlist, name, block, &walk));
                let taken = walk.choices.iter().filter(|it| it.1);
                firing.path.extend(taken.filter_map(|it| netlist.node(it.0).places.first()));
            }
            bit += walk.run;
        }
        firing.places.dedup_by_key(|place| (place.file, place.start.0));
        (!firing.places.is_empty()).then_some(firing)
    }
}
