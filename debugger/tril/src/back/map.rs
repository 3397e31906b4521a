//! The compiler's account of its own work: where each instruction came from, and where each symbol
//! and node lives. The debugger relies on it, and the validator checks it.

use super::Register;
use crate::ir::{BlockId, Function, NodeId, TreeId};
use crate::types::Type;
use std::fmt;
use std::ops::Range;
use strata_term::Term;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Place {
    /// It holds [`Type::in_register`] of the value.
    Register(Register),
    /// At this offset from the stack pointer, in as many bytes as the type has.
    Frame(u64),
    Constant(u64),
}

impl fmt::Display for Place {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Register(register) => write!(out, "{register}"),
            Self::Frame(offset) => write!(out, "{offset}(sp)"),
            Self::Constant(bits) => write!(out, "the constant {bits:#x}"),
        }
    }
}

impl Type {
    /// A value as a register holds it: an integer is extended by its sign, and a Float is boxed.
    pub fn in_register(self, value: Term) -> Term {
        if self == Type::Float { Term::ones(32).concat(value) } else { value.sign_extend(64) }
    }

    /// A value as a place holds it.
    pub fn in_place(self, place: Place, value: Term) -> Term {
        if matches!(place, Place::Register(_)) { self.in_register(value) } else { value }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Phase {
    Prologue,
    Selection,
    Allocation,
    Layout,
    Epilogue,
    Patch,
}

impl fmt::Display for Phase {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.pad(match self {
            Self::Prologue => "prologue",
            Self::Selection => "instruction selection",
            Self::Allocation => "register allocation",
            Self::Layout => "branch layout",
            Self::Epilogue => "epilogue",
            Self::Patch => "patch",
        })
    }
}

/// What the compiler was doing when it emitted an instruction.
#[derive(Clone, Debug)]
pub struct Origin {
    pub phase: Phase,
    pub block: BlockId,
    /// The innermost node under evaluation. The prologue and a jump between blocks have none.
    pub node: Option<NodeId>,
    pub rule: &'static str,
    pub reason: Option<String>,
}

#[derive(Clone, Debug)]
pub struct Instruction {
    pub word: u32,
    pub text: String,
    pub origin: Origin,
}

/// Where a symbol is, from the end of the prologue to the start of an epilogue.
#[derive(Clone, Debug)]
pub struct Home {
    pub place: Place,
    pub reason: String,
}

#[derive(Clone, Debug, Default)]
pub struct NodeCode {
    /// The address after its instructions, which start where those of the node before it end.
    pub end: u64,
    /// Where its value is from `end` until its last use, and why there. A node that was folded
    /// into its parent is nowhere.
    pub place: Option<(Place, &'static str)>,
    /// From this address on, it is at this offset in the frame instead.
    pub spill: Option<(u64, u64)>,
    pub last_use: Option<NodeId>,
}

impl NodeCode {
    pub fn place_at(&self, pc: u64) -> Option<Place> {
        match self.spill {
            Some((from, offset)) if from <= pc => Some(Place::Frame(offset)),
            _ => self.place.map(|(place, _)| place),
        }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Frame {
    pub size: u64,
    /// The caller's registers that it keeps, each with its offset.
    pub saved: Vec<(Register, u64)>,
}

/// The map of one function.
#[derive(Clone, Debug, Default)]
pub struct Routine {
    pub code: Range<u64>,
    pub frame: Frame,
    /// By [`SymbolId`](crate::SymbolId).
    pub homes: Vec<Home>,
    /// Where each block starts.
    pub blocks: Vec<u64>,
    /// Where each tree starts. Every tree has an instruction, so that a debugger can stop at it.
    pub trees: Vec<u64>,
    pub nodes: Vec<NodeCode>,
}

impl Routine {
    pub fn tree_starting_at(&self, pc: u64) -> Option<TreeId> {
        self.trees.binary_search(&pc).ok().map(|index| TreeId(index as u32))
    }

    /// Where a node's instructions start.
    pub fn start_of(&self, function: &Function, node: NodeId) -> u64 {
        let tree = function[node].tree;
        if node == function[tree].first {
            self.trees[tree.index()]
        } else {
            self.nodes[node.index() - 1].end
        }
    }

    /// Rewrites every address.
    pub(super) fn relocate(&mut self, moved: impl Fn(u64) -> u64) {
        self.code = moved(self.code.start)..moved(self.code.end);
        self.blocks.iter_mut().chain(&mut self.trees).for_each(|at| *at = moved(*at));
        for node in &mut self.nodes {
            node.end = moved(node.end);
            node.spill = node.spill.map(|(from, offset)| (moved(from), offset));
        }
    }
}
