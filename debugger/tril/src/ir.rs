//! A verified TRIL function.
//!
//! Nodes are numbered in the order of their evaluation: children first, left to right, tree after
//! tree. A tree is therefore a range of numbers, a commoned node is a child with an earlier number,
//! and nothing that walks a function needs recursion.

use crate::opcode::{Opcode, Operation};
use crate::types::Type;
use std::ops::{Index, Range, RangeInclusive};
use strata_base::{Diagnostic, Source};

macro_rules! identifiers {
    ($($name:ident),*) => {$(
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
        pub struct $name(pub u32);

        impl $name {
            pub fn index(self) -> usize {
                self.0 as usize
            }
        }
    )*};
}

identifiers!(FunctionId, BlockId, TreeId, NodeId, SymbolId);

macro_rules! indexed_by {
    ($($id:ident => $field:ident: $item:ident),*) => {$(
        impl Index<$id> for Function {
            type Output = $item;

            fn index(&self, id: $id) -> &$item {
                &self.$field[id.index()]
            }
        }
    )*};
}

indexed_by!(BlockId => blocks: Block, TreeId => trees: Tree, NodeId => nodes: Node, SymbolId => symbols: Symbol);

#[derive(Clone, Debug)]
pub struct Function {
    pub name: String,
    pub source: Source,
    pub result: Option<Type>,
    pub parameters: Vec<SymbolId>,
    /// Whether the signature was worked out from a listing, and stated nowhere.
    pub inferred: bool,
    pub symbols: Vec<Symbol>,
    /// The variables that outlive a call. A node reaches one through a `loadaddr` of its name.
    pub statics: Vec<(String, Type)>,
    /// The first is the entry.
    pub blocks: Vec<Block>,
    pub trees: Vec<Tree>,
    pub nodes: Vec<Node>,
}

#[derive(Clone, Debug)]
pub struct Symbol {
    pub name: String,
    pub ty: Type,
    /// A `loadaddr` names it, so it lives in eight bytes of memory, which start as zero.
    pub address_taken: bool,
}

#[derive(Clone, Debug)]
pub struct Block {
    pub name: String,
    pub line: u32,
    pub trees: Range<u32>,
    /// Where control goes after the last tree, unless that tree leaves.
    pub next: Option<BlockId>,
    /// Entered only by falling out of the block before it, whose commoned nodes it may use.
    pub extends_previous: bool,
}

#[derive(Clone, Debug)]
pub struct Tree {
    pub block: BlockId,
    /// The first node that this tree evaluates. The root is the last.
    pub first: NodeId,
    pub root: NodeId,
    pub lines: RangeInclusive<u32>,
}

#[derive(Clone, Debug)]
pub struct Node {
    pub label: String,
    pub opcode: &'static Opcode,
    pub operand: Operand,
    pub children: Vec<NodeId>,
    /// The node under which this one first appears.
    pub parent: Option<NodeId>,
    pub tree: TreeId,
    pub ty: Option<Type>,
    pub line: u32,
    pub span: Range<usize>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Operand {
    None,
    /// The bits of the opcode's type.
    Constant(u64),
    Hole(String),
    Symbol(SymbolId),
    Offset(i32),
    /// A function, or for `loadaddr`, also a static.
    Callee(String),
    Target(BlockId),
    Cases {
        default: BlockId,
        cases: Vec<(i32, BlockId)>,
    },
}

impl Node {
    pub fn operation(&self) -> Operation {
        self.opcode.operation
    }

    /// The blocks that this node may jump to.
    pub fn targets(&self) -> Vec<BlockId> {
        match &self.operand {
            Operand::Target(target) => vec![*target],
            Operand::Cases { default, cases } => {
                cases.iter().map(|case| case.1).chain([*default]).collect()
            }
            _ => Vec::new(),
        }
    }

    pub fn offset(&self) -> i64 {
        if let Operand::Offset(offset) = self.operand { offset.into() } else { 0 }
    }

    /// The children of a call, without the address of an indirect one.
    pub fn arguments(&self) -> &[NodeId] {
        let indirect = matches!(self.operation(), Operation::Call { indirect: true, .. });
        &self.children[usize::from(indirect)..]
    }
}

impl Block {
    pub fn tree_ids(&self) -> impl DoubleEndedIterator<Item = TreeId> + use<> {
        self.trees.clone().map(TreeId)
    }
}

impl Tree {
    pub fn node_ids(&self) -> impl DoubleEndedIterator<Item = NodeId> + use<> {
        (self.first.0..=self.root.0).map(NodeId)
    }
}

impl Function {
    pub fn block_ids(&self) -> impl Iterator<Item = BlockId> + use<> {
        (0..self.blocks.len() as u32).map(BlockId)
    }

    pub fn symbol_ids(&self) -> impl Iterator<Item = SymbolId> + use<> {
        (0..self.symbols.len() as u32).map(SymbolId)
    }

    pub fn parameter_types(&self) -> Vec<Type> {
        self.parameters.iter().map(|&parameter| self[parameter].ty).collect()
    }

    /// The type of a node that is some node's operand, and so has one.
    pub fn type_of(&self, node: NodeId) -> Type {
        self[node].ty.expect("the verifier gives every operand a type")
    }

    /// The values of its constants and cases, extended by their sign.
    pub(crate) fn constants(&self) -> Vec<u64> {
        let of = |node: &Node| match &node.operand {
            Operand::Constant(bits) => vec![node.opcode.ty.sign_extend(*bits) as u64],
            Operand::Cases { cases, .. } => cases.iter().map(|case| case.0 as u64).collect(),
            _ => Vec::new(),
        };
        self.nodes.iter().flat_map(of).collect()
    }

    /// In the form that `--signature` reads.
    pub fn signature(&self) -> String {
        let parameters =
            self.parameters.iter().map(|&id| format!("{} {}", self[id].ty, self[id].name));
        let result = self.result.map_or("NoType".to_owned(), |ty| ty.to_string());
        format!("{result} {}({})", self.name, parameters.collect::<Vec<_>>().join(", "))
    }

    /// The node as a listing prints it.
    pub fn describe(&self, id: NodeId) -> String {
        let node = &self[id];
        let operand = match &node.operand {
            Operand::None | Operand::Offset(0) | Operand::Cases { .. } => String::new(),
            Operand::Constant(bits) => format!(" {}", node.opcode.ty.format(*bits)),
            Operand::Hole(name) => format!(" ?{name}"),
            Operand::Symbol(symbol) => format!(" {}", self[*symbol].name),
            Operand::Offset(offset) => format!(" offset={offset}"),
            Operand::Callee(_) if node.opcode.runtime_method().is_some() => String::new(),
            Operand::Callee(name) => format!(" {name}"),
            Operand::Target(block) => format!(" {}", self[*block].name),
        };
        format!("{} {}{operand}", node.label, node.opcode.name)
    }

    pub fn lines_of(&self, tree: TreeId) -> RangeInclusive<u32> {
        self[tree].lines.clone()
    }

    /// The nodes under evaluation while `node` is, from the root of its tree down to it.
    pub fn chain(&self, node: NodeId) -> Vec<NodeId> {
        let mut chain: Vec<_> =
            std::iter::successors(Some(node), |&node| self[node].parent).collect();
        chain.reverse();
        chain
    }

    pub fn error(&self, node: NodeId, message: impl Into<String>) -> Diagnostic {
        self.source.error(self[node].span.clone(), message)
    }
}
