//! The edges between blocks, and where symbols are live.

use crate::ir::{BlockId, Function, NodeId, Operand, SymbolId, TreeId};
use crate::opcode::Operation;
use rustc_hash::FxHashMap;

/// A way out of a block. A branch need not be the last tree, so the edge says where it leaves.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Edge {
    pub from: BlockId,
    /// The tree that jumps, or `None` when control falls out of the block.
    pub jump: Option<TreeId>,
    pub to: BlockId,
}

impl Function {
    pub fn edges_from(&self, from: BlockId) -> Vec<Edge> {
        let mut edges = Vec::new();
        for tree in self[from].tree_ids() {
            edges.extend(self[self[tree].root].targets().into_iter().map(|to| Edge {
                from,
                jump: Some(tree),
                to,
            }));
        }
        edges.extend(self[from].next.map(|to| Edge { from, jump: None, to }));
        edges
    }

    /// Calls `visit` for each symbol and each block at whose start it is live, with a load that may
    /// see the value. The cost is the total size of the live ranges.
    pub(crate) fn for_each_live(&self, mut visit: impl FnMut(SymbolId, BlockId, NodeId)) {
        let mut arrivals = vec![Vec::new(); self.blocks.len()];
        for edge in self.block_ids().flat_map(|block| self.edges_from(block)) {
            arrivals[edge.to.index()].push(edge);
        }
        let mut first_store = FxHashMap::default();
        let mut exposed = vec![Vec::new(); self.symbols.len()];
        for (index, node) in self.nodes.iter().enumerate() {
            let Operand::Symbol(symbol) = node.operand else { continue };
            let block = self[node.tree].block;
            if node.operation() == Operation::Store {
                first_store.entry((block, symbol)).or_insert(node.tree);
            } else if node.operation() == Operation::Load
                && !first_store.contains_key(&(block, symbol))
            {
                exposed[symbol.index()].push((block, NodeId(index as u32)));
            }
        }
        let mut marked = vec![None; self.blocks.len()];
        for (symbol, mut pending) in self.symbol_ids().zip(exposed) {
            pending.reverse();
            while let Some((block, load)) = pending.pop() {
                if marked[block.index()].replace(symbol) == Some(symbol) {
                    continue;
                }
                visit(symbol, block, load);
                let stored = |edge: &Edge| {
                    first_store
                        .get(&(edge.from, symbol))
                        .is_some_and(|&store| edge.jump.is_none_or(|jump| store < jump))
                };
                pending.extend(
                    arrivals[block.index()]
                        .iter()
                        .filter(|edge| !stored(edge))
                        .map(|edge| (edge.from, load)),
                );
            }
        }
    }
}
