//! Makes nodes, sharing equal ones and leaving out those that would change nothing.

use super::{Binary, Id, Node, Unary};
use rustc_hash::FxHashMap;

pub fn ones(bits: u32) -> u64 {
    u64::MAX.checked_shr(64 - bits).unwrap_or(0)
}

pub struct Builder {
    pub nodes: Vec<Node>,
    /// For each node, the bits that can be 1.
    possible: Vec<u64>,
    ids: FxHashMap<Node, Id>,
}

impl Default for Builder {
    /// With room for most instructions.
    fn default() -> Self {
        let ids = FxHashMap::with_capacity_and_hasher(24, Default::default());
        Self { nodes: Vec::with_capacity(24), possible: Vec::with_capacity(24), ids }
    }
}

impl Builder {
    pub fn node(&mut self, node: Node, possible: u64) -> Id {
        *self.ids.entry(node).or_insert_with(|| {
            self.nodes.push(node);
            self.possible.push(possible);
            Id(self.nodes.len() as u16 - 1)
        })
    }

    pub fn constant(&mut self, value: u64) -> Id {
        self.node(Node::Constant(value), value)
    }

    pub fn as_constant(&self, id: Id) -> Option<u64> {
        match self.nodes[id.index()] {
            Node::Constant(value) => Some(value),
            _ => None,
        }
    }

    pub fn possible(&self, id: Id) -> u64 {
        self.possible[id.index()]
    }

    pub fn unary(&mut self, op: Unary, a: Id) -> Id {
        match (self.as_constant(a), op) {
            (Some(a), _) => self.constant(op.apply(a)),
            (None, Unary::SignExtend(_)) => self.node(Node::Unary(op, a), u64::MAX),
            (None, _) => self.node(Node::Unary(op, a), 127),
        }
    }

    pub fn binary(&mut self, op: Binary, a: Id, b: Id) -> Id {
        use Binary::*;
        let (in_a, in_b) = (self.possible(a), self.possible(b));
        let possible = match (op, self.as_constant(a), self.as_constant(b)) {
            (_, Some(a), Some(b)) => return self.constant(op.apply(a, b)),
            (Add | Mul | And | Or | Xor | Equal, Some(_), None) => return self.binary(op, b, a),
            (Add | Sub | Or | Xor | Shl | LShr | AShr, _, Some(0)) => return a,
            (And, _, Some(mask)) if in_a & !mask == 0 => return a,
            (Mul, _, Some(0)) => 0,
            (And, ..) => in_a & in_b,
            (Or, ..) if let Some(simpler) = self.simpler_or(a, b) => return simpler,
            (Or | Xor, ..) => in_a | in_b,
            (Shl | LShr, _, Some(by)) => op.apply(in_a, by),
            (LShr | UDiv | URem, ..) => ones(64 - in_a.leading_zeros()),
            (Equal | ULess | SLess, ..) => 1,
            _ => u64::MAX,
        };
        if possible == 0 { self.constant(0) } else { self.node(Node::Binary(op, a, b), possible) }
    }

    /// Two shifts that make a rotation.
    fn simpler_or(&mut self, a: Id, b: Id) -> Option<Id> {
        use Binary::{LShr, RotateRight, Shl};
        let (x, left, y, right) = match (self.nodes[a.index()], self.nodes[b.index()]) {
            (Node::Binary(Shl, x, left), Node::Binary(LShr, y, right))
            | (Node::Binary(LShr, y, right), Node::Binary(Shl, x, left)) => (x, left, y, right),
            _ => return None,
        };
        let whole = self.as_constant(left)? % 64 + self.as_constant(right)? % 64 == 64;
        (x == y && whole).then(|| self.binary(RotateRight, x, right))
    }

    pub fn with_constant(&mut self, op: Binary, a: Id, b: u64) -> Id {
        let b = self.constant(b);
        self.binary(op, a, b)
    }

    pub fn negate(&mut self, a: Id) -> Id {
        let zero = self.constant(0);
        self.binary(Binary::Sub, zero, a)
    }

    pub fn select(&mut self, condition: Id, a: Id, b: Id) -> Id {
        match self.as_constant(condition) {
            Some(0) => b,
            Some(_) => a,
            None if a == b => a,
            None => self.node(Node::Select(condition, a, b), self.possible(a) | self.possible(b)),
        }
    }

    pub fn zero_extend(&mut self, a: Id, bits: u32) -> Id {
        self.with_constant(Binary::And, a, ones(bits))
    }

    pub fn sign_extend(&mut self, a: Id, bits: u32) -> Id {
        let extended = matches!(
            self.nodes[a.index()],
            Node::Unary(Unary::SignExtend(from), _) if u32::from(from) <= bits
        );
        if bits == 64 || extended || self.possible(a) >> (bits - 1) == 0 {
            return a;
        }
        let whole = match self.nodes[a.index()] {
            Node::Binary(Binary::And, whole, mask)
                if self.as_constant(mask) == Some(ones(bits)) =>
            {
                whole
            }
            _ => a,
        };
        self.unary(Unary::SignExtend(bits as u8), whole)
    }
}
