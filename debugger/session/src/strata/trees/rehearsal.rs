//! Carries the machine's state into the interpreter, and runs one tree there.

use crate::look::Look;
use std::collections::HashMap;
use strata_history::Execution;
use strata_subject::tril::Spot;
use strata_term::Term;
use strata_tril::{
    Activation, Compiled, Event, Fault, Interpreter, NodeId, Place, Register, TreeId, Type, World,
};

/// How many nodes a tree's calls may take in the interpreter. After that, values are the machine's.
pub(super) const NODES_FOR_A_STEP: usize = 1 << 21;
const NODES_FOR_A_VIEW: usize = 1 << 14;

/// A tree that is being stepped by node.
pub(super) struct TreeRun {
    pub tree: TreeId,
    /// The node that runs next.
    pub next: NodeId,
    /// What the interpreter gave for the tree's nodes, as far as it got.
    pub values: Vec<(NodeId, Term)>,
}

/// The machine's memory under the interpreter's own stores.
struct Scratch<'a> {
    execution: &'a mut dyn Execution,
    written: HashMap<u64, Term>,
}

fn unavailable(why: impl ToString) -> Fault {
    Fault::Unavailable(why.to_string())
}

impl World for Scratch<'_> {
    fn load(&mut self, address: Term, bytes: u32) -> Result<Term, Fault> {
        let address = address.as_u64().ok_or_else(|| unavailable("the address is symbolic"))?;
        let old = self.execution.machine().load(address, bytes).map_err(unavailable)?.term();
        let byte =
            |(old, offset)| self.written.get(&address.wrapping_add(offset)).copied().unwrap_or(old);
        Ok(Term::from_bytes(&old.to_bytes().zip(0..).map(byte).collect::<Vec<_>>()))
    }

    fn store(&mut self, address: Term, value: Term) -> Result<(), Fault> {
        let address = address.as_u64().ok_or_else(|| unavailable("the address is symbolic"))?;
        self.written.extend(
            value.to_bytes().zip(0..).map(|(byte, offset)| (address.wrapping_add(offset), byte)),
        );
        Ok(())
    }

    fn decide(&mut self, condition: Term) -> bool {
        self.execution.decide(condition)
    }
}

impl Look<'_> {
    fn tril_register(&mut self, register: Register) -> Option<Term> {
        let slot = self.code.registers.by_dwarf_number(register.0)?;
        Some(self.modes.active().machine().register(slot).ok()?.term())
    }

    /// All that the machine has in a place: a whole register, or the bytes of the type.
    pub(super) fn held_in(&mut self, place: Place, ty: Type) -> Option<Term> {
        match place {
            Place::Register(register) => self.tril_register(register),
            Place::Frame(offset) => {
                let address = self.tril_register(Register::SP)?.as_u64()?.wrapping_add(offset);
                Some(self.modes.active().machine().load(address, ty.bytes()).ok()?.term())
            }
            Place::Constant(bits) => Some(ty.constant(bits)),
        }
    }

    fn value_in(&mut self, place: Place, ty: Type) -> Option<Term> {
        Some(self.held_in(place, ty)?.resize(ty.bits(), false))
    }

    /// The value of a node that the machine still has.
    pub(super) fn live_value(&mut self, spot: Spot, node: NodeId) -> Option<Term> {
        self.value_in(spot.place_of(node)?, spot.function[node].ty?)
    }

    /// The interpreter's state at the start of a tree, as the map says that the machine has it.
    fn lift(&mut self, compiled: &Compiled, spot: Spot, tree: TreeId) -> Option<Activation> {
        let (function, first) = (spot.function, spot.function[tree].first);
        let stack_pointer = self.tril_register(Register::SP)?.as_u64()?;
        let mut state = Activation::before(&compiled.unit, spot.id, first, stack_pointer);
        for node in function[tree].node_ids().map(|node| &function[node]) {
            if let strata_tril::Operand::Symbol(symbol) = node.operand {
                state.symbols[symbol.index()] =
                    self.value_in(spot.routine.homes[symbol.index()].place, function[symbol].ty)?;
            }
            for &child in
                node.children.iter().filter(|&&child| child < first && function[child].ty.is_some())
            {
                state.values[child.index()] = self.live_value(spot, child)?;
            }
        }
        Some(state)
    }

    /// Runs the tree that starts at the pc in the interpreter. The machine stays as it is.
    pub(super) fn rehearse_tree(
        &mut self,
        compiled: &Compiled,
        spot: Spot,
        most_nodes: usize,
    ) -> Option<Vec<(NodeId, Term)>> {
        let tree = spot.routine.tree_starting_at(spot.pc)?;
        let state = self.lift(compiled, spot, tree)?;
        let floor = self.call.map_or(0, |call| call.stack.start);
        let mut interpreter =
            Interpreter::resume(&compiled.unit, &compiled.addresses, state, floor);
        let mut world = Scratch { execution: self.modes.active(), written: HashMap::new() };
        let (mut values, root) = (Vec::new(), spot.function[tree].root);
        for _ in 0..most_nodes {
            let is_at_root =
                interpreter.depth() == 1 && interpreter.top().next_node() == Some(root);
            match (!is_at_root).then(|| interpreter.step(&mut world)) {
                None | Some(Err(_)) => break,
                Some(Ok(Event::Evaluated(node) | Event::Resumed(node)))
                    if interpreter.depth() == 1 =>
                {
                    values.extend(
                        spot.function[node]
                            .ty
                            .map(|_| (node, interpreter.top().values[node.index()])),
                    );
                }
                Some(Ok(_)) => {}
            }
        }
        Some(values)
    }

    /// The values to show beside the nodes of the present tree, in the order of their lines.
    pub(super) fn node_values(
        &mut self,
        run: Option<&TreeRun>,
        compiled: &Compiled,
        spot: Spot,
    ) -> Vec<(NodeId, Term)> {
        let stepped = run
            .map(|run| run.values.iter().copied().filter(|(node, _)| *node < run.next).collect());
        let mut values = stepped
            .or_else(|| self.rehearse_tree(compiled, spot, NODES_FOR_A_VIEW))
            .unwrap_or_else(|| {
                let nodes = spot.tree().into_iter().flat_map(|tree| spot.function[tree].node_ids());
                nodes.filter_map(|node| Some((node, self.live_value(spot, node)?))).collect()
            });
        values.retain(|(node, _)| {
            spot.function[*node].operation() != strata_tril::Operation::Constant
        });
        values.sort_by_key(|(node, _)| spot.function[*node].span.start);
        values
    }
}
