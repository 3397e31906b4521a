//! What lies ahead of each node, in the order of evaluation: its uses, stores and calls.

use super::emit::fits_immediate;
use crate::ir::{Function, Node, NodeId, Operand};
use crate::opcode::Operation;

const NEVER: NodeId = NodeId(u32::MAX);

pub(super) struct Uses {
    users: Vec<Vec<NodeId>>,
    /// For an addition that its only user does as part of an access: what it adds.
    folded: Vec<Option<i64>>,
    /// For a load or a store of a symbol: the next store to that symbol.
    next_store: Vec<NodeId>,
    next_call: Vec<NodeId>,
}

pub(super) fn constant_of(node: &Node) -> Option<i64> {
    if let Operand::Constant(bits) = node.operand {
        Some(node.opcode.ty.sign_extend(bits))
    } else {
        None
    }
}

impl Uses {
    pub fn new(function: &Function) -> Self {
        let count = function.nodes.len();
        let mut references = vec![0u32; count];
        function
            .nodes
            .iter()
            .flat_map(|node| &node.children)
            .for_each(|child| references[child.index()] += 1);
        let mut uses = Self {
            users: vec![Vec::new(); count],
            folded: vec![None; count],
            next_store: vec![NEVER; count],
            next_call: vec![NEVER; count],
        };
        for (id, node) in (0..).map(NodeId).zip(&function.nodes) {
            if matches!(node.operation(), Operation::LoadIndirect | Operation::StoreIndirect)
                && let sum = node.children[0]
                && function[sum].operation() == Operation::Offset
                && references[sum.index()] == 1
            {
                let fits =
                    |added: &i64| added.checked_add(node.offset()).is_some_and(fits_immediate);
                uses.folded[sum.index()] =
                    constant_of(&function[function[sum].children[1]]).filter(fits);
            }
            for operand in uses.operands(function, id) {
                uses.users[operand.index()].push(id);
            }
        }
        let (mut stores, mut call) = (vec![NEVER; function.symbols.len()], NEVER);
        for (index, node) in function.nodes.iter().enumerate().rev() {
            uses.next_call[index] = call;
            if let Operand::Symbol(symbol) = node.operand {
                uses.next_store[index] = stores[symbol.index()];
            }
            match (node.operation(), &node.operand) {
                (Operation::Store, Operand::Symbol(symbol)) => {
                    stores[symbol.index()] = NodeId(index as u32)
                }
                (Operation::Call { .. }, _) => call = NodeId(index as u32),
                _ => {}
            }
        }
        uses
    }

    /// The nodes whose values a node's instructions read.
    pub fn operands(&self, function: &Function, node: NodeId) -> Vec<NodeId> {
        function[node].children.iter().map(|&child| self.unfold(function, child).0).collect()
    }

    /// An address as a base and what is added to it.
    pub fn unfold(&self, function: &Function, node: NodeId) -> (NodeId, i64) {
        self.folded[node.index()].map_or((node, 0), |added| (function[node].children[0], added))
    }

    pub fn is_folded(&self, node: NodeId) -> bool {
        self.folded[node.index()].is_some()
    }

    pub fn last(&self, node: NodeId) -> Option<NodeId> {
        self.users[node.index()].last().copied()
    }

    /// The first use of `node` after `now`.
    pub fn next(&self, node: NodeId, now: NodeId) -> Option<NodeId> {
        let users = &self.users[node.index()];
        users.get(users.partition_point(|&user| user <= now)).copied()
    }

    /// Whether the symbol that `access` loads or stores keeps its value while `node` is needed.
    pub fn outlasts(&self, access: NodeId, node: NodeId) -> bool {
        self.last(node).is_none_or(|last| last <= self.next_store[access.index()])
    }

    pub fn crosses_a_call(&self, node: NodeId) -> bool {
        self.last(node).is_some_and(|last| last > self.next_call[node.index()])
    }
}
