//! The representation of terms, and the table that makes equal terms one node.

pub(crate) mod fold;
mod known;

use crate::{FloatOperation, mask, to_signed};
use known::Known;
use rustc_hash::{FxHashMap, FxHashSet};
use std::hash::{Hash, Hasher};
use std::sync::{LazyLock, Mutex, MutexGuard, PoisonError};

pub const MAX_WIDTH: u32 = 128;

/// The interned name of a symbol or an uninterpreted function.
pub type Name = &'static str;

/// Unless a comment says otherwise, the arguments are as wide as the result.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Op {
    Constant(u128),
    Symbol(Name),
    /// In a summary: a dynamic register's value before the instruction.
    Register(u16),
    /// In a summary: the value that its access of this index reads.
    Loaded(u16),
    Not,
    Negate,
    Add,
    Sub,
    Mul,
    /// The upper half of the product, for widths up to 64.
    MulHighSigned,
    MulHighUnsigned,
    /// By zero: all ones.
    UDiv,
    /// By zero: 1 for a negative dividend, else all ones.
    SDiv,
    /// By zero: the dividend.
    URem,
    SRem,
    And,
    Or,
    Xor,
    /// Shifts by the width or more give zero, or the sign.
    Shl,
    LShr,
    AShr,
    /// Comparisons give one bit.
    Equal,
    ULess,
    SLess,
    /// Condition, value if 1, value if 0.
    Select,
    Extract {
        low: u32,
    },
    ZeroExtend,
    SignExtend,
    /// High part, low part.
    Concat,
    LeadingZeros,
    TrailingZeros,
    CountOnes,
    /// The arguments are always the three-bit rounding mode, then the operands.
    Float(FloatOperation),
    /// The five flags that the same operation raises.
    FloatFlags(FloatOperation),
    /// Memory, 64-bit address: one byte.
    Read,
    /// Memory, 64-bit address, byte: a memory.
    Write,
    /// An uninterpreted function of any arguments.
    Apply(Name),
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Term(Repr);

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Repr {
    Small { width: u32, value: u64 },
    Node(&'static Node),
}

struct Node {
    op: Op,
    width: u32,
    args: &'static [Term],
    known: Known,
}

impl PartialEq for Node {
    fn eq(&self, other: &Self) -> bool {
        std::ptr::eq(self, other)
    }
}

impl Eq for Node {}

impl Hash for Node {
    fn hash<H: Hasher>(&self, state: &mut H) {
        std::ptr::hash(self, state);
    }
}

#[derive(Default)]
struct Table {
    nodes: FxHashMap<Key, &'static Node>,
    names: FxHashSet<Name>,
}

/// Stands for a node in the table, and compares by contents.
struct Key(&'static Node);

/// What a node is made of, so that the table can be searched without making one.
trait Parts {
    fn parts(&self) -> (Op, u32, &[Term]);
}

impl Parts for (Op, u32, &[Term]) {
    fn parts(&self) -> (Op, u32, &[Term]) {
        *self
    }
}

impl Parts for Key {
    fn parts(&self) -> (Op, u32, &[Term]) {
        (self.0.op, self.0.width, self.0.args)
    }
}

macro_rules! compare_by_parts {
    ($($kind:ty),*) => {$(
        impl PartialEq for $kind {
            fn eq(&self, other: &Self) -> bool {
                self.parts() == other.parts()
            }
        }

        impl Eq for $kind {}

        impl Hash for $kind {
            fn hash<H: Hasher>(&self, state: &mut H) {
                self.parts().hash(state);
            }
        }
    )*};
}

compare_by_parts!(Key, dyn Parts + '_);

impl<'a> std::borrow::Borrow<dyn Parts + 'a> for Key {
    fn borrow(&self) -> &(dyn Parts + 'a) {
        self
    }
}

fn table() -> MutexGuard<'static, Table> {
    static TABLE: LazyLock<Mutex<Table>> = LazyLock::new(Mutex::default);
    TABLE.lock().unwrap_or_else(PoisonError::into_inner)
}

fn intern_name(name: &str) -> Name {
    let names = &mut table().names;
    names.get(name).copied().unwrap_or_else(|| {
        let name: Name = name.to_owned().leak();
        names.insert(name);
        name
    })
}

impl Term {
    pub const TRUE: Term = Term(Repr::Small { width: 1, value: 1 });
    pub const FALSE: Term = Term(Repr::Small { width: 1, value: 0 });

    /// The low `width` bits of `value`.
    #[inline]
    pub fn constant(width: u32, value: u128) -> Term {
        assert!((1..=MAX_WIDTH).contains(&width), "a term cannot have {width} bits");
        let value = value & mask(width);
        if width <= 64 {
            Term(Repr::Small { width, value: value as u64 })
        } else {
            Self::intern(Op::Constant(value), width, &[], Known::exactly(width, value))
        }
    }

    pub fn signed_constant(width: u32, value: i128) -> Term {
        Self::constant(width, value as u128)
    }

    /// A 64-bit constant.
    pub fn word(value: u64) -> Term {
        Term(Repr::Small { width: 64, value })
    }

    pub fn bool(value: bool) -> Term {
        if value { Self::TRUE } else { Self::FALSE }
    }

    pub fn zero(width: u32) -> Term {
        Self::constant(width, 0)
    }

    pub fn ones(width: u32) -> Term {
        Self::constant(width, u128::MAX)
    }

    /// One name and width is one symbol.
    pub fn symbol(name: &str, width: u32) -> Term {
        Self::node(Op::Symbol(intern_name(name)), width, &[])
    }

    pub fn register(slot: u16, width: u32) -> Term {
        Self::node(Op::Register(slot), width, &[])
    }

    pub fn loaded(access: u16, width: u32) -> Term {
        Self::node(Op::Loaded(access), width, &[])
    }

    /// An uninterpreted function's result. A width of 0 makes it a memory.
    pub fn apply(function: &str, width: u32, args: &[Term]) -> Term {
        Self::node(Op::Apply(intern_name(function)), width, args)
    }

    /// A node with no rewriting beyond folding, by constants or by known bits.
    pub(crate) fn node(op: Op, width: u32, args: &[Term]) -> Term {
        if let Some(value) = fold::constants(op, width, args) {
            return Self::constant(width, value);
        }
        let known = Known::of(op, width, args);
        if width > 0 && known.zeros | known.ones == mask(width) {
            return Self::constant(width, known.ones);
        }
        Self::intern(op, width, args, known)
    }

    fn intern(op: Op, width: u32, args: &[Term], known: Known) -> Term {
        assert!(width <= MAX_WIDTH, "a term cannot have {width} bits");
        let nodes = &mut table().nodes;
        let node = nodes.get(&(op, width, args) as &dyn Parts).copied().unwrap_or_else(|| {
            let node = &*Box::leak(Box::new(Node { op, width, args: args.to_vec().leak(), known }));
            nodes.insert(Key(node), node);
            node
        });
        Term(Repr::Node(node))
    }

    /// About how much memory all the terms made so far take.
    pub fn allocated_bytes() -> usize {
        table().nodes.len() * (size_of::<Node>() + 4 * size_of::<Term>())
    }

    #[inline]
    pub fn op(self) -> Op {
        match self.0 {
            Repr::Small { value, .. } => Op::Constant(value.into()),
            Repr::Node(node) => node.op,
        }
    }

    #[inline]
    pub fn args(self) -> &'static [Term] {
        match self.0 {
            Repr::Small { .. } => &[],
            Repr::Node(node) => node.args,
        }
    }

    /// In bits; 0 for a memory.
    #[inline]
    pub fn width(self) -> u32 {
        match self.0 {
            Repr::Small { width, .. } => width,
            Repr::Node(node) => node.width,
        }
    }

    #[inline]
    pub fn as_constant(self) -> Option<u128> {
        match self.op() {
            Op::Constant(value) => Some(value),
            _ => None,
        }
    }

    /// The value of a constant of at most 64 bits.
    #[inline]
    pub fn as_u64(self) -> Option<u64> {
        match self.0 {
            Repr::Small { value, .. } => Some(value),
            Repr::Node(_) => None,
        }
    }

    pub fn as_signed(self) -> Option<i128> {
        self.as_constant().map(|value| to_signed(self.width(), value))
    }

    /// Whether a constant is other than zero.
    pub fn as_bool(self) -> Option<bool> {
        self.as_constant().map(|value| value != 0)
    }

    pub fn is_constant(self) -> bool {
        self.as_constant().is_some()
    }

    pub fn is_zero(self) -> bool {
        self.as_constant() == Some(0)
    }

    pub fn is_ones(self) -> bool {
        self.as_constant() == Some(mask(self.width()))
    }

    pub(crate) fn known(self) -> Known {
        match self.0 {
            Repr::Small { width, value } => Known::exactly(width, value.into()),
            Repr::Node(node) => node.known,
        }
    }

    /// A constant as wide as this term.
    pub fn like(self, value: u128) -> Term {
        Self::constant(self.width(), value)
    }

    /// The width that two operands share.
    pub(crate) fn common_width(self, other: Term) -> u32 {
        assert_eq!(self.width(), other.width(), "the widths of {self} and {other} differ");
        self.width()
    }
}
