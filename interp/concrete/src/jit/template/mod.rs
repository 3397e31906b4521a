//! A summary, lowered to operations on 64-bit words.
//!
//! Terms have any width and total operations; hosts have neither. A template settles the difference
//! once, so that the interpreter and the compiler are both small and cannot disagree about it.

mod builder;
mod lower;
mod wide;

use strata_float::Operation;

/// A node's place in its template. A node refers only to earlier ones.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Id(u16);

impl Id {
    pub fn index(self) -> usize {
        self.0.into()
    }
}

/// Accesses that the model may permit or refuse separately.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Class {
    Load,
    Store,
    /// Reserved, conditional or read-modify-write.
    Atomic,
}

/// A register plus a constant, at the register's width.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Relative {
    pub slot: u16,
    pub offset: i16,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Place {
    pub address: Id,
    /// The address again, if it has this form.
    pub relative: Option<Relative>,
    /// 1, 2, 4 or 8 bytes.
    pub size: u8,
    pub class: Class,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Unary {
    LeadingZeros,
    TrailingZeros,
    CountOnes,
    /// From this many low bits.
    SignExtend(u8),
}

/// Shifts use the low six bits of the amount. No divisor is 0, and no signed one is -1.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Binary {
    Add,
    Sub,
    Mul,
    MulHighSigned,
    MulHighUnsigned,
    UDiv,
    SDiv,
    URem,
    SRem,
    And,
    Or,
    Xor,
    Shl,
    LShr,
    AShr,
    RotateRight,
    Equal,
    ULess,
    SLess,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct FloatCall {
    pub operation: Operation,
    pub rounding: Id,
    /// The last is repeated if there are fewer than three. Bits above their widths are ignored.
    pub operands: [Id; 3],
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Node {
    Constant(u64),
    Pc,
    Register(u16),
    /// Zero-extended.
    Load(Place),
    Unary(Unary, Id),
    Binary(Binary, Id, Id),
    /// The condition is 0 or 1.
    Select(Id, Id, Id),
    Float(FloatCall),
    /// What that `Float` node raises.
    Flags(Id),
}

/// Says that the instruction has one float operation, whose flags only go to one write, and that
/// this write changes nothing if no flag is raised, or only an inexact flag that was already set.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Accrual {
    pub float: Id,
    pub slot: u16,
    pub value: Id,
}

/// Nothing changes unless the guard is 1 and every access is to plain memory.
#[derive(Debug, PartialEq, Eq, Hash)]
pub struct Template {
    pub nodes: Vec<Node>,
    pub guard: Id,
    pub store: Option<(Place, Id)>,
    pub writes: Vec<(u16, Id)>,
    /// One of the writes again, if it has this form.
    pub displacement: Option<(u16, Relative)>,
    pub next_pc: Id,
    pub accrual: Option<Accrual>,
}

impl Unary {
    #[inline]
    pub fn apply(self, a: u64) -> u64 {
        match self {
            Self::LeadingZeros => a.leading_zeros().into(),
            Self::TrailingZeros => a.trailing_zeros().into(),
            Self::CountOnes => a.count_ones().into(),
            Self::SignExtend(bits) => ((a << (64 - bits)) as i64 >> (64 - bits)) as u64,
        }
    }
}

impl Binary {
    #[inline(always)]
    pub fn apply(self, a: u64, b: u64) -> u64 {
        let (x, y) = (a as i64, b as i64);
        match self {
            Self::Add => a.wrapping_add(b),
            Self::Sub => a.wrapping_sub(b),
            Self::Mul => a.wrapping_mul(b),
            Self::MulHighSigned => ((i128::from(x) * i128::from(y)) >> 64) as u64,
            Self::MulHighUnsigned => ((u128::from(a) * u128::from(b)) >> 64) as u64,
            Self::UDiv => a / b,
            Self::SDiv => (x / y) as u64,
            Self::URem => a % b,
            Self::SRem => (x % y) as u64,
            Self::And => a & b,
            Self::Or => a | b,
            Self::Xor => a ^ b,
            Self::Shl => a << (b % 64),
            Self::LShr => a >> (b % 64),
            Self::AShr => (x >> (b % 64)) as u64,
            Self::RotateRight => a.rotate_right((b % 64) as u32),
            Self::Equal => (a == b).into(),
            Self::ULess => (a < b).into(),
            Self::SLess => (x < y).into(),
        }
    }
}

impl Node {
    pub fn operands(self) -> impl Iterator<Item = Id> {
        let none = Id(0);
        let (ids, count) = match self {
            Self::Constant(_) | Self::Pc | Self::Register(_) => ([none; 4], 0),
            Self::Load(Place { address: a, .. }) | Self::Unary(_, a) | Self::Flags(a) => {
                ([a; 4], 1)
            }
            Self::Binary(_, a, b) => ([a, b, none, none], 2),
            Self::Select(c, a, b) => ([c, a, b, none], 3),
            Self::Float(FloatCall { rounding, operands: [a, b, c], .. }) => {
                ([rounding, a, b, c], 4)
            }
        };
        ids.into_iter().take(count)
    }

    fn renumbered(self, new: impl Fn(Id) -> Id) -> Self {
        match self {
            Self::Constant(_) | Self::Pc | Self::Register(_) => self,
            Self::Load(place) => Self::Load(Place { address: new(place.address), ..place }),
            Self::Unary(op, a) => Self::Unary(op, new(a)),
            Self::Binary(op, a, b) => Self::Binary(op, new(a), new(b)),
            Self::Select(c, a, b) => Self::Select(new(c), new(a), new(b)),
            Self::Float(FloatCall { operation, rounding, operands }) => {
                let (rounding, operands) = (new(rounding), operands.map(&new));
                Self::Float(FloatCall { operation, rounding, operands })
            }
            Self::Flags(float) => Self::Flags(new(float)),
        }
    }
}

impl Template {
    pub fn node(&self, id: Id) -> Node {
        self.nodes[id.index()]
    }

    pub fn ids(&self) -> impl Iterator<Item = Id> + use<> {
        (0..self.nodes.len() as u16).map(Id)
    }

    pub fn reads(&self) -> impl Iterator<Item = u16> {
        self.nodes.iter().filter_map(|node| match node {
            Node::Register(slot) => Some(*slot),
            _ => None,
        })
    }

    pub fn only_access(&self) -> Option<Place> {
        let loads = self.nodes.iter().filter_map(|node| match node {
            Node::Load(place) => Some(*place),
            _ => None,
        });
        let mut places = loads.chain(self.store.map(|(place, _)| place));
        places.next().filter(|_| places.next().is_none())
    }

    /// Where the instruction can go from `pc`; `None` for a place that depends on the state.
    pub fn targets(&self, pc: u64) -> impl Iterator<Item = Option<u64>> {
        let ways = match self.node(self.next_pc) {
            Node::Select(_, taken, otherwise) => [Some(taken), Some(otherwise)],
            _ => [Some(self.next_pc), None],
        };
        ways.into_iter().flatten().map(move |id| self.constant_at(id, pc, 8))
    }

    fn constant_at(&self, id: Id, pc: u64, depth: u32) -> Option<u64> {
        let operand = |id| self.constant_at(id, pc, depth.checked_sub(1)?);
        match self.node(id) {
            Node::Constant(value) => Some(value),
            Node::Pc => Some(pc),
            Node::Unary(op, a) => Some(op.apply(operand(a)?)),
            Node::Binary(op, a, b) => Some(op.apply(operand(a)?, operand(b)?)),
            _ => None,
        }
    }

    /// Drops the nodes that nothing needs. A load stays, because it can fail.
    fn pruned(mut self) -> Self {
        let mut live: Vec<_> =
            self.nodes.iter().map(|node| matches!(node, Node::Load(_))).collect();
        self.roots().for_each(|root| live[root.index()] = true);
        for index in (0..self.nodes.len()).rev() {
            if live[index] {
                self.nodes[index].operands().for_each(|operand| live[operand.index()] = true);
            }
        }
        let (mut new_ids, mut nodes) = (Vec::<Id>::new(), Vec::new());
        for (node, live) in self.nodes.iter().zip(live) {
            new_ids.push(Id(nodes.len() as u16));
            if live {
                nodes.push(node.renumbered(|id| new_ids[id.index()]));
            }
        }
        self.roots().for_each(|root| *root = new_ids[root.index()]);
        Self { nodes, ..self }
    }

    fn roots(&mut self) -> impl Iterator<Item = &mut Id> {
        [&mut self.guard, &mut self.next_pc]
            .into_iter()
            .chain(self.store.iter_mut().flat_map(|(place, value)| [&mut place.address, value]))
            .chain(self.writes.iter_mut().map(|(_, value)| value))
            .chain(self.accrual.iter_mut().flat_map(|it| [&mut it.float, &mut it.value]))
    }
}
