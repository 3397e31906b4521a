//! A trace, lowered to operations on 64-bit words.
//!
//! Terms have any width and total operations; hosts have neither. A template settles the difference
//! once, so that the interpreter and the compiler are both small and cannot disagree about it.

mod accrual;
mod builder;
mod effects;
mod gather;
mod lanes;
mod lower;
mod operators;
mod wide;

pub use lanes::lane_format;
pub use lower::Traits;
pub use operators::{Binary, LaneOp, Unary};

use strata_float::Operation;

/// A template is given up once it has this many nodes.
pub const MOST_NODES: usize = 20_000;
/// A node that is further than this from the leaves is computed apart, which bounds recursion.
const DEEPEST: u8 = 24;

/// A node's place in its template. A node refers only to earlier ones.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, serde::Serialize, serde::Deserialize)]
pub struct Id(u16);

impl Id {
    #[inline]
    pub fn index(self) -> usize {
        self.0.into()
    }
}

/// Accesses that the model may permit or refuse separately.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, serde::Serialize, serde::Deserialize)]
pub enum Class {
    Load,
    Store,
    /// Reserved, conditional or read-modify-write.
    Atomic,
}

impl Class {
    pub const ALL: [Self; 3] = [Self::Load, Self::Store, Self::Atomic];
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, serde::Serialize, serde::Deserialize)]
pub struct Place {
    pub address: Id,
    /// Whether the access happens.
    pub condition: Id,
    /// 1, 2, 4 or 8 bytes, or 16 in a template with lanes.
    pub size: u8,
    pub class: Class,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, serde::Serialize, serde::Deserialize)]
pub struct FloatCall {
    pub operation: Operation,
    pub rounding: Id,
    /// The last is repeated if there are fewer than three. Bits above their widths are ignored.
    pub operands: [Id; 3],
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, serde::Serialize, serde::Deserialize)]
pub enum Node {
    Constant(u64),
    /// The instruction word, or the page that is probed.
    Argument,
    Pc,
    /// Its number is fixed.
    Cell(Id),
    /// Zero-extended.
    Load(Place),
    /// Of the address of an atomic access.
    Physical(Id),
    Unary(Unary, Id),
    Binary(Binary, Id, Id),
    /// The condition is 0 or 1.
    Select(Id, Id, Id),
    Float(FloatCall),
    /// What that `Float` node raises.
    Flags(Id),
    /// Of 128 bits, as a load of 16 bytes is. Written to a cell, it fills the next one too. The last
    /// operand is repeated if there are fewer than three.
    Lanes(LaneOp, [Id; 3]),
    /// The low or the high 64 bits of such a load.
    Half(Id, u8),
    /// The top bit of each of 16 bytes.
    Signs(Id),
}

/// What becomes of the flags that a template's float operations raise.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub enum Accrual {
    Unknown,
    /// They are only ever joined to the float flags, so one that is set already makes no difference.
    Sticky,
    /// And this write does no more than join them all, in an instruction that cannot fail.
    Plain {
        write: usize,
    },
}

/// Nothing changes unless the guard is 1 and every access is to plain memory.
#[derive(Debug, serde::Serialize, serde::Deserialize)]
pub struct Template {
    pub nodes: Vec<Node>,
    /// So many nodes come first that are fixed: they depend on the argument alone.
    pub fixed: usize,
    /// The values of the first of those, which are constants. Then come those up to `fits`.
    constants: Vec<u64>,
    /// The other nodes that are computed apart, in order: those used twice, and those that can fail.
    pub apart: Vec<Id>,
    /// Fixed. Whether the template is of this argument.
    pub fits: Id,
    pub guard: Id,
    /// They follow every load.
    pub stores: Vec<(Place, Id)>,
    /// Of a cell's number, which is fixed, and its value. They are simultaneous.
    pub writes: Vec<(Id, Id)>,
    /// The next pc, or what a function gives.
    pub result: Id,
    /// The cause and the value.
    pub trap: Option<[Id; 2]>,
    pub accrual: Accrual,
}

/// When a node gets its value.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Stage {
    Constant,
    Fitting,
    Fixed,
    Varying,
}

impl Node {
    pub fn operands(self) -> impl Iterator<Item = Id> {
        let none = Id(0);
        let (ids, count) = match self {
            Self::Constant(_) | Self::Argument | Self::Pc => ([none; 4], 0),
            Self::Cell(a) | Self::Physical(a) | Self::Unary(_, a) | Self::Flags(a) => ([a; 4], 1),
            Self::Load(Place { address: a, condition: b, .. }) | Self::Binary(_, a, b) => {
                ([a, b, none, none], 2)
            }
            Self::Half(a, _) | Self::Signs(a) => ([a; 4], 1),
            Self::Select(c, a, b) | Self::Lanes(_, [c, a, b]) => ([c, a, b, none], 3),
            Self::Float(FloatCall { rounding, operands: [a, b, c], .. }) => {
                ([rounding, a, b, c], 4)
            }
        };
        ids.into_iter().take(count)
    }

    /// The value of a node that only computes, if its operands have values.
    #[inline(always)]
    pub fn computed(self, value: impl Fn(Id) -> Option<u64>) -> Option<u64> {
        match self {
            Self::Constant(constant) => Some(constant),
            Self::Unary(op, a) => Some(op.apply(value(a)?)),
            Self::Binary(op, a, b) => Some(op.apply(value(a)?, value(b)?)),
            Self::Select(condition, a, b) => value(if value(condition)? == 0 { b } else { a }),
            _ => None,
        }
    }

    fn can_fail(self) -> bool {
        matches!(self, Self::Load(_) | Self::Physical(_) | Self::Lanes(LaneOp::Float(_), _))
    }

    pub fn is_wide(self) -> bool {
        matches!(self, Self::Lanes(..) | Self::Load(Place { size: 16, .. }))
    }

    fn renumbered(self, new: impl Fn(Id) -> Id) -> Self {
        match self {
            Self::Constant(_) | Self::Argument | Self::Pc => self,
            Self::Cell(number) => Self::Cell(new(number)),
            Self::Load(place @ Place { address, condition, .. }) => {
                Self::Load(Place { address: new(address), condition: new(condition), ..place })
            }
            Self::Physical(address) => Self::Physical(new(address)),
            Self::Unary(op, a) => Self::Unary(op, new(a)),
            Self::Binary(op, a, b) => Self::Binary(op, new(a), new(b)),
            Self::Select(c, a, b) => Self::Select(new(c), new(a), new(b)),
            Self::Float(FloatCall { operation, rounding, operands }) => {
                let (rounding, operands) = (new(rounding), operands.map(&new));
                Self::Float(FloatCall { operation, rounding, operands })
            }
            Self::Flags(float) => Self::Flags(new(float)),
            Self::Lanes(op, operands) => Self::Lanes(op, operands.map(&new)),
            Self::Half(both, half) => Self::Half(new(both), half),
            Self::Signs(lanes) => Self::Signs(new(lanes)),
        }
    }
}

impl Template {
    #[inline]
    pub fn node(&self, id: Id) -> Node {
        self.nodes[id.index()]
    }

    /// Gives the fixed nodes their values, and says whether the argument fits.
    #[inline]
    pub fn fix(&self, argument: u64, values: &mut [u64]) -> bool {
        let (first, tested) =
            (self.constants.len(), self.constants.len().max(self.fits.index() + 1));
        values[..first].copy_from_slice(&self.constants);
        let compute = |part: std::ops::Range<usize>, values: &mut [u64]| {
            for (index, node) in part.clone().zip(&self.nodes[part]) {
                values[index] = node.computed(|id| Some(values[id.index()])).unwrap_or(argument);
            }
        };
        compute(first..tested, values);
        let fits = values[self.fits.index()] == 1;
        if fits {
            compute(tested..self.fixed, values);
        }
        fits
    }

    /// The loads and then the stores.
    pub fn places(&self) -> impl Iterator<Item = Place> {
        let loads = self.apart.iter().filter_map(|&id| match self.node(id) {
            Node::Load(place) => Some(place),
            _ => None,
        });
        loads.chain(self.stores.iter().map(|store| store.0))
    }

    /// Drops the nodes that nothing needs, and puts the fixed ones first. A load stays, because it
    /// can fail.
    fn arranged(mut self) -> Self {
        let count = self.nodes.len();
        let mut uses: Vec<u32> = self.nodes.iter().map(|node| node.can_fail().into()).collect();
        self.roots().for_each(|root| uses[root.index()] += 1);
        for index in (0..count).rev() {
            if uses[index] > 0 {
                self.nodes[index].operands().for_each(|operand| uses[operand.index()] += 1);
            }
        }
        let stages = self.stages();
        let (mut new_ids, mut nodes, mut depths) = (vec![Id(0); count], Vec::new(), vec![0; count]);
        let mut order: Vec<_> = (0..count).filter(|&it| uses[it] > 0).collect();
        order.sort_by_key(|&it| stages[it]);
        for index in order {
            let node = self.nodes[index];
            new_ids[index] = Id(nodes.len() as u16);
            nodes.push(node.renumbered(|id| new_ids[id.index()]));
            let depth = 1 + node.operands().map(|it| depths[it.index()]).max().unwrap_or(0);
            self.constants.extend(if let Node::Constant(value) = node {
                Some(value)
            } else {
                None
            });
            match node {
                _ if stages[index] < Stage::Varying => self.fixed = nodes.len(),
                Node::Pc | Node::Cell(_) | Node::Flags(_) | Node::Half(..) => {}
                Node::Unary(..) | Node::Binary(..) | Node::Select(..)
                    if uses[index] == 1 && depth < DEEPEST =>
                {
                    depths[index] = depth;
                }
                _ => self.apart.push(new_ids[index]),
            }
        }
        self.roots().for_each(|root| *root = new_ids[root.index()]);
        Self { nodes, ..self }
    }

    fn stages(&self) -> Vec<Stage> {
        let mut stages = Vec::<Stage>::with_capacity(self.nodes.len());
        for &node in &self.nodes {
            let is_fixed = |operand: Id| stages[operand.index()] < Stage::Varying;
            stages.push(match node {
                Node::Constant(_) => Stage::Constant,
                Node::Argument => Stage::Fixed,
                Node::Unary(..) | Node::Binary(..) | Node::Select(..)
                    if node.operands().all(is_fixed) =>
                {
                    Stage::Fixed
                }
                _ => Stage::Varying,
            });
        }
        let mut open = vec![self.fits];
        while let Some(id) = open.pop() {
            if stages[id.index()] == Stage::Fixed {
                stages[id.index()] = Stage::Fitting;
                open.extend(self.node(id).operands());
            }
        }
        stages
    }

    fn roots(&mut self) -> impl Iterator<Item = &mut Id> {
        let stores = self.stores.iter_mut();
        [&mut self.fits, &mut self.guard, &mut self.result]
            .into_iter()
            .chain(
                stores.flat_map(|(place, value)| [&mut place.address, &mut place.condition, value]),
            )
            .chain(self.writes.iter_mut().flat_map(|(cell, value)| [cell, value]))
            .chain(self.trap.iter_mut().flatten())
    }
}
