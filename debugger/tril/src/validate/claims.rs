//! What must be true for code to simulate its TRIL, as the prover is asked it.

use crate::{BlockId, FunctionId, NodeId, Unit};
use strata_algebraic::simulation;
use strata_term::Term;

pub(super) type Claims = simulation::Simulation<Site, Label>;
pub(super) type Claim = simulation::Step<Site, Label>;
pub(super) type Doubt<'a> = simulation::Doubt<'a, Site, Label>;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Aspect {
    /// What a node computes, or which way it branches.
    Value,
    /// That a part of the TRIL has its counterpart, or that the frame is in order.
    Structure,
}

/// What the code and the TRIL agree on.
pub(super) struct Label {
    pub aspect: Aspect,
    /// Such as `a0 holds the result`. Empty if the two terms are one.
    pub what: String,
}

/// One node, the prologue, or the end of a block.
pub(super) struct Site {
    pub function: FunctionId,
    pub block: BlockId,
    pub node: Option<NodeId>,
    /// The symbols that stand for the values of the node's operands.
    pub operands: Vec<(Term, NodeId)>,
}

impl Site {
    pub fn describe(&self, unit: &Unit) -> String {
        let function = &unit[self.function];
        let part = self.node.map_or_else(
            || format!("block {}", function[self.block].name),
            |node| function.describe(node),
        );
        let line = self.node.map_or(function[self.block].line, |node| function[node].line);
        format!("{part} ({}:{line})", function.source.name())
    }
}
