//! A design as BTOR2 has it: a graph of word-level operators, with names and source positions.

use num_bigint::BigUint;
use std::collections::BTreeMap;
use strata_base::{Diagnostic, Source};

/// A node's arguments always come before it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct NodeId(pub(crate) u32);

impl NodeId {
    pub(crate) fn index(self) -> usize {
        self.0 as usize
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Sort {
    /// Of a word, or of an array's element.
    pub width: u32,
    /// Set for an array.
    pub index_width: Option<u32>,
}

impl Sort {
    pub const BIT: Sort = Sort::word(1);

    pub const fn word(width: u32) -> Self {
        Self { width, index_width: None }
    }

    pub fn is_array(self) -> bool {
        self.index_width.is_some()
    }
}

impl std::fmt::Display for Sort {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match (self.index_width, self.width) {
            (Some(index), width) => write!(out, "an array of {} {width}-bit words", 1u64 << index),
            (None, 1) => write!(out, "1 bit"),
            (None, width) => write!(out, "{width} bits"),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Unary {
    Not,
    Increment,
    Decrement,
    Negate,
    AllOnes,
    AnyOne,
    Parity,
}

/// The result is as wide as the operands.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Binary {
    And,
    Nand,
    Or,
    Nor,
    Xor,
    Xnor,
    Implies,
    RotateLeft,
    RotateRight,
    ShiftLeft,
    ShiftRight { signed: bool },
    Add,
    Subtract,
    Multiply,
    Divide { signed: bool },
    Remainder { signed: bool },
    Modulo,
}

/// The result is one bit.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Test {
    Equal,
    Unequal,
    Less { signed: bool },
    AtMost { signed: bool },
    Greater { signed: bool },
    AtLeast { signed: bool },
    AddOverflows { signed: bool },
    SubtractOverflows { signed: bool },
    MultiplyOverflows { signed: bool },
    DivideOverflows { signed: bool },
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Operator {
    Constant(BigUint),
    /// A port. One with no name stands for an `'x` or an undriven wire.
    Input,
    /// A flip-flop or a memory.
    State,
    Extend {
        signed: bool,
    },
    Slice {
        low: u32,
    },
    /// High part, low part.
    Concat,
    Unary(Unary),
    Binary(Binary),
    Test(Test),
    /// Condition, value if 1, value if 0.
    Choose,
    /// Array, index.
    Read,
    /// Array, index, value.
    Write,
}

/// A stretch of one of the netlist's sources, as lines and columns that count from 1.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Span {
    pub file: usize,
    pub start: (u32, u32),
    pub end: (u32, u32),
}

#[derive(Clone, Debug)]
pub struct Node {
    pub operator: Operator,
    pub sort: Sort,
    pub args: Vec<NodeId>,
    /// Earliest start first. A multiplexer has its `if` or `case`, and also its condition.
    pub places: Vec<Span>,
    /// The first name that the design gives it.
    pub name: Option<String>,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct StateRules {
    pub init: Option<NodeId>,
    /// Without one, the state takes any value in each cycle.
    pub next: Option<NodeId>,
    /// Its `always` block.
    pub place: Option<Span>,
}

/// A name, or one of the design's own assertions, with where it is written.
#[derive(Clone, Copy, Debug)]
pub struct Signal {
    pub node: NodeId,
    pub place: Option<Span>,
}

#[derive(Clone, Debug, Default)]
pub struct Netlist {
    pub nodes: Vec<Node>,
    pub states: BTreeMap<NodeId, StateRules>,
    /// By dotted path from the top module.
    pub signals: BTreeMap<String, Signal>,
    /// Each is 1 when an `assert` fails.
    pub failures: Vec<Signal>,
    pub assumptions: Vec<Signal>,
    pub sources: Vec<Source>,
    /// The node of each number in the BTOR2 text.
    pub(crate) numbered: rustc_hash::FxHashMap<u64, NodeId>,
}

impl Netlist {
    pub fn node(&self, id: NodeId) -> &Node {
        &self.nodes[id.index()]
    }

    /// What a wire is only another name for.
    pub fn unaliased(&self, mut id: NodeId) -> NodeId {
        while let Node { operator: Operator::Extend { .. }, args, sort, .. } = self.node(id)
            && self.node(args[0]).sort == *sort
        {
            id = args[0];
        }
        id
    }

    /// Such as `core.v:12`.
    pub fn spell(&self, place: Span) -> String {
        format!("{}:{}", self.sources[place.file].name(), place.start.0)
    }

    pub fn line(&self, place: Span) -> &str {
        self.sources[place.file].line(place.start.0 as usize).unwrap_or_default()
    }

    pub fn error(&self, place: Option<Span>, message: String) -> Diagnostic {
        let placed = place.and_then(|place| {
            let source = &self.sources[place.file];
            let line = source.line_range(place.start.0 as usize)?;
            let offset =
                |column: u32| (line.start + column.saturating_sub(1) as usize).min(line.end);
            let end = if place.end.0 == place.start.0 { offset(place.end.1) } else { line.end };
            Some(source.error(offset(place.start.1)..end, &message))
        });
        placed.unwrap_or_else(|| Diagnostic::unplaced(message))
    }

    /// The name that is most like one that the design lacks.
    pub fn similar_name(&self, wanted: &str) -> Option<&str> {
        let likeness = |name: &str| {
            let last = name.rsplit('.').next().unwrap_or(name);
            strsim::jaro(name, wanted).max(0.99 * strsim::jaro(last, wanted))
        };
        let scored = self.signals.keys().map(|name| (likeness(name), name.as_str()));
        scored.filter(|it| it.0 > 0.8).max_by(|a, b| a.0.total_cmp(&b.0)).map(|it| it.1)
    }
}
