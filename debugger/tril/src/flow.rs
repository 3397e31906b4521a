//! The edges between blocks, and where symbols are live.

use crate::ir::{BlockId, Function, NodeId, Operand, SymbolId, TreeId};
use crate::opcode::Operation;
use rustc_hash::FxHashMap;
use std::collections::BTreeSet;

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
}

/// Which symbols some path reads before it writes them. It follows a word of symbols at a time, so
/// that thousands of them across thousands of blocks stay cheap.
pub(crate) struct Liveness<'a> {
    function: &'a Function,
    /// By block.
    arrivals: Vec<Vec<Edge>>,
    /// By symbol: the first tree of each block that stores to it.
    stores: Vec<Vec<TreeId>>,
    /// By symbol: the loads that no store in their own block comes before.
    loads: Vec<Vec<NodeId>>,
}

const WORD: usize = u128::BITS as usize;

impl<'a> Liveness<'a> {
    pub fn new(function: &'a Function) -> Self {
        let mut arrivals = vec![Vec::new(); function.blocks.len()];
        for edge in function.block_ids().flat_map(|block| function.edges_from(block)) {
            arrivals[edge.to.index()].push(edge);
        }
        let mut stores = vec![Vec::<TreeId>::new(); function.symbols.len()];
        let mut loads = vec![Vec::new(); function.symbols.len()];
        for (id, node) in (0..).map(NodeId).zip(&function.nodes) {
            let Operand::Symbol(symbol) = node.operand else { continue };
            let latest = stores[symbol.index()].last().map(|&tree| function[tree].block);
            match node.operation() {
                _ if latest == Some(function[node.tree].block) => {}
                Operation::Store => stores[symbol.index()].push(node.tree),
                Operation::Load => loads[symbol.index()].push(id),
                _ => {}
            }
        }
        Self { function, arrivals, stores, loads }
    }

    /// By block, a bit for each group of loads of one symbol: whether one of them may see the value
    /// that the symbol has at the start of that block.
    fn spread<'l>(&self, groups: impl Iterator<Item = (SymbolId, &'l [NodeId])>) -> Vec<u128> {
        let function = self.function;
        let (mut live, mut pending) = (vec![0; function.blocks.len()], BTreeSet::new());
        let mut stores = FxHashMap::<BlockId, Vec<(TreeId, u128)>>::default();
        for (bit, (symbol, loads)) in groups.enumerate() {
            for block in loads.iter().map(|&load| function[function[load].tree].block) {
                live[block.index()] |= 1 << bit;
                pending.insert(block);
            }
            for &tree in &self.stores[symbol.index()] {
                stores.entry(function[tree].block).or_default().push((tree, 1 << bit));
            }
        }
        while let Some(block) = pending.pop_last() {
            for edge in &self.arrivals[block.index()] {
                let stored = stores
                    .get(&edge.from)
                    .into_iter()
                    .flatten()
                    .filter(|(tree, _)| edge.jump.is_none_or(|jump| *tree < jump));
                let gained = stored
                    .fold(live[block.index()] & !live[edge.from.index()], |gained, (_, bit)| {
                        gained & !bit
                    });
                live[edge.from.index()] |= gained;
                pending.extend((gained != 0).then_some(edge.from));
            }
        }
        live
    }

    /// The symbols that are live at the start of each of the first `blocks` blocks, in order.
    pub fn symbols(&self, blocks: usize) -> Vec<Vec<SymbolId>> {
        let loaded: Vec<_> = self
            .function
            .symbol_ids()
            .filter(|symbol| !self.loads[symbol.index()].is_empty())
            .collect();
        let mut found = vec![Vec::new(); blocks];
        for word in loaded.chunks(WORD) {
            let live =
                self.spread(word.iter().map(|&symbol| (symbol, &self.loads[symbol.index()][..])));
            for (found, bits) in found.iter_mut().zip(live) {
                found.extend(
                    word.iter()
                        .enumerate()
                        .filter(|(bit, _)| bits >> bit & 1 == 1)
                        .map(|(_, &symbol)| symbol),
                );
            }
        }
        found
    }

    /// The first load that may see the value which a symbol has when the function is entered.
    pub fn load_at_entry(&self, symbol: SymbolId) -> Option<NodeId> {
        self.loads[symbol.index()].chunks(WORD).find_map(|word| {
            let bits = self.spread(word.chunks(1).map(|load| (symbol, load)))[0];
            word.get(bits.trailing_zeros() as usize).copied()
        })
    }
}
