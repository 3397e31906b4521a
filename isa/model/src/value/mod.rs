//! Sail values, known or symbolic.

mod integer;

pub(crate) use integer::Integer;

use crate::error::Fault;
use num_bigint::{BigInt, BigUint};
use num_traits::{One, ToPrimitive};
use std::sync::Arc;
use strata_sail::ir::{Constant, StructId, Tag};
use strata_term::{MAX_WIDTH, Term};

/// Each value has one form: the smallest variant that can hold it. Only a known one can be stored.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, serde::Serialize, serde::Deserialize)]
pub enum Value {
    #[default]
    Unit,
    Bool(bool),
    Int(i64),
    BigInt(Arc<BigInt>),
    Bits {
        width: u32,
        value: u64,
    },
    WideBits {
        width: u32,
        value: Arc<BigUint>,
    },
    String(Arc<str>),
    Enum(Tag),
    Union(Tag, Arc<Value>),
    Tuple(Arc<[Value]>),
    Struct(StructId, Arc<[Value]>),
    /// Element 0 first.
    Vector(Arc<[Value]>),
    List(Arc<[Value]>),
    #[serde(skip)]
    SymbolicBool(Term),
    #[serde(skip)]
    SymbolicInt(Arc<Integer>),
    #[serde(skip)]
    SymbolicBits(Term),
    /// The first value where the condition holds, else the second. They differ in more than leaves.
    #[serde(skip)]
    Choice(Arc<(Term, Value, Value)>),
}

/// The low `width` bits set, for widths up to 64.
#[inline]
pub(crate) fn low_mask(width: u32) -> u64 {
    u64::MAX.checked_shr(64 - width).unwrap_or(0)
}

pub(crate) fn wide_mask(width: u32) -> BigUint {
    (BigUint::one() << width) - 1u8
}

impl Value {
    /// The low `width` bits of `value`, for widths up to 64.
    #[inline]
    pub fn bits(width: u32, value: u64) -> Self {
        Self::Bits { width, value: value & low_mask(width) }
    }

    /// Whether there is nothing to free. Most values are such, and the evaluator's speed depends on
    /// not calling the general `clone` and `drop` for them.
    #[inline(always)]
    fn is_plain(&self) -> bool {
        matches!(
            self,
            Self::Unit | Self::Bool(_) | Self::Int(_) | Self::Bits { .. } | Self::Enum(_)
        )
    }

    #[inline(always)]
    pub(crate) fn clone_quickly(&self) -> Self {
        match *self {
            Self::Bits { width, value } => Self::Bits { width, value },
            Self::Int(value) => Self::Int(value),
            Self::Bool(value) => Self::Bool(value),
            _ => self.clone(),
        }
    }

    #[inline(always)]
    pub(crate) fn assign(&mut self, new: Self) {
        if self.is_plain() {
            std::mem::forget(std::mem::replace(self, new));
        } else {
            *self = new;
        }
    }

    /// As `Vec::truncate`.
    #[inline(always)]
    pub(crate) fn drop_from(values: &mut Vec<Self>, length: usize) {
        while values.len() > length {
            match values.last() {
                Some(last) if last.is_plain() => std::mem::forget(values.pop()),
                _ => drop(values.pop()),
            }
        }
    }

    pub fn string(text: &str) -> Self {
        Self::String(text.into())
    }

    /// A constructor applied to its arguments.
    pub fn union(tag: Tag, mut arguments: Vec<Value>) -> Self {
        let payload = if arguments.len() > 1 {
            Self::Tuple(arguments.into())
        } else {
            arguments.pop().unwrap_or_default()
        };
        Self::Union(tag, Arc::new(payload))
    }

    /// A term as bits.
    #[inline]
    pub fn from_term(term: Term) -> Self {
        match (term.as_u64(), term.as_constant()) {
            (Some(value), _) => Self::Bits { width: term.width(), value },
            (_, Some(value)) => Self::wide(term.width(), value.into()),
            _ => Self::SymbolicBits(term),
        }
    }

    /// A one-bit term as a bool.
    pub fn from_condition(term: Term) -> Self {
        term.as_bool().map_or(Self::SymbolicBool(term), Self::Bool)
    }

    pub(crate) fn wide(width: u32, value: BigUint) -> Self {
        let value = value & wide_mask(width);
        match value.to_u64() {
            Some(value) if width <= 64 => Self::Bits { width, value },
            _ => Self::WideBits { width, value: Arc::new(value) },
        }
    }

    pub(crate) fn big(value: BigInt) -> Self {
        value.to_i64().map_or_else(|| Self::BigInt(Arc::new(value)), Self::Int)
    }

    pub(crate) fn from_constant(constant: &Constant) -> Self {
        let all = |parts: &[Constant]| parts.iter().map(Self::from_constant).collect();
        match constant {
            Constant::Unit => Self::Unit,
            Constant::Bool(value) => Self::Bool(*value),
            Constant::Int(value) => Self::big(value.clone()),
            Constant::Bits { width, value } => Self::wide(*width, value.clone()),
            Constant::String(text) => Self::string(text),
            Constant::Enum(tag) => Self::Enum(*tag),
            Constant::Union(tag, payload) => {
                Self::Union(*tag, Arc::new(Self::from_constant(payload)))
            }
            Constant::Tuple(parts) => Self::Tuple(all(parts)),
            Constant::Struct(id, parts) => Self::Struct(*id, all(parts)),
            Constant::Vector(parts) => Self::Vector(all(parts)),
            Constant::List(parts) => Self::List(all(parts)),
        }
    }

    /// Known bits of at most 64, a bool, or a natural number.
    #[inline]
    pub fn as_u64(&self) -> Option<u64> {
        match *self {
            Self::Bits { value, .. } => Some(value),
            Self::Bool(value) => Some(value.into()),
            Self::Int(value) => value.try_into().ok(),
            _ => None,
        }
    }

    /// Bits of 1 to 128, or a bool.
    #[inline]
    pub fn as_term(&self) -> Option<Term> {
        match self {
            Self::Bool(value) => Some(Term::bool(*value)),
            Self::Bits { width: width @ 1.., value } => {
                Some(Term::constant(*width, (*value).into()))
            }
            Self::WideBits { width: width @ ..=MAX_WIDTH, value } => {
                Some(Term::constant(*width, value.to_u128()?))
            }
            Self::SymbolicBool(term) | Self::SymbolicBits(term) => Some(*term),
            _ => None,
        }
    }

    pub fn as_str(&self) -> Option<&str> {
        if let Self::String(text) = self { Some(text) } else { None }
    }

    pub fn tag(&self) -> Option<Tag> {
        if let Self::Enum(tag) | Self::Union(tag, _) = self { Some(*tag) } else { None }
    }

    /// What `Some` holds.
    pub fn as_some(&self) -> Option<&Value> {
        match self {
            Self::Union(_, payload) if **payload != Self::Unit => Some(payload),
            _ => None,
        }
    }

    /// The fields of a tuple or struct, or the elements of a vector or list.
    pub fn parts(&self) -> Option<&[Value]> {
        match self {
            Self::Tuple(parts)
            | Self::Struct(_, parts)
            | Self::Vector(parts)
            | Self::List(parts) => Some(parts),
            _ => None,
        }
    }

    /// The same kind of tuple, struct, vector or list, with other parts.
    pub(crate) fn with_parts(&self, parts: Arc<[Value]>) -> Self {
        match self {
            Self::Struct(id, _) => Self::Struct(*id, parts),
            Self::Vector(_) => Self::Vector(parts),
            Self::List(_) => Self::List(parts),
            _ => Self::Tuple(parts),
        }
    }

    pub fn width(&self) -> Option<u32> {
        match self {
            Self::Bits { width, .. } | Self::WideBits { width, .. } => Some(*width),
            Self::SymbolicBits(term) => Some(term.width()),
            _ => None,
        }
    }

    pub(crate) fn is_bool(&self) -> bool {
        matches!(self, Self::Bool(_) | Self::SymbolicBool(_))
    }

    pub(crate) fn is_symbolic_leaf(&self) -> bool {
        matches!(self, Self::SymbolicBool(_) | Self::SymbolicInt(_) | Self::SymbolicBits(_))
    }

    pub(crate) fn known_int(&self) -> Option<BigInt> {
        match self {
            Self::Int(value) => Some((*value).into()),
            Self::BigInt(value) => Some(BigInt::clone(value)),
            _ => None,
        }
    }

    pub(crate) fn known_bits(&self) -> Option<BigUint> {
        match self {
            Self::Bits { value, .. } => Some((*value).into()),
            Self::WideBits { value, .. } => Some(BigUint::clone(value)),
            _ => None,
        }
    }

    /// A size or an index, which must be known.
    pub(crate) fn size(&self) -> Result<u32, Fault> {
        /// Far above the longest vector register, and small enough to allocate.
        const LARGEST: i64 = 1 << 24;
        match self {
            Self::Int(size @ 0..=LARGEST) => Ok(*size as u32),
            Self::SymbolicInt(_) => Err(Fault::Symbolic("a size or index")),
            _ => Err(Fault::Failed(match self.known_int() {
                Some(size) => format!("{size} is not a size or index from 0 to {LARGEST}"),
                None => "a size or index is not an integer".into(),
            })),
        }
    }

    /// `self` where `condition` holds, else `other`.
    pub(crate) fn merge(&self, condition: Term, other: &Value) -> Value {
        if self == other {
            return self.clone();
        }
        let merged = match (self, other) {
            (Self::Union(tag, a), Self::Union(other, b)) if tag == other => {
                Some(Self::Union(*tag, Arc::new(a.merge(condition, b))))
            }
            (Self::Struct(a, _), Self::Struct(b, _)) if a != b => None,
            _ if let (Some(a), Some(b)) = (self.parts(), other.parts()) => {
                let parts = || a.iter().zip(b).map(|(a, b)| a.merge(condition, b)).collect();
                (a.len() == b.len()).then(|| self.with_parts(parts()))
            }
            _ if self.is_bool() && other.is_bool() => self
                .as_term()
                .zip(other.as_term())
                .map(|(a, b)| Self::from_condition(condition.select(a, b))),
            _ if self.width().is_some() && self.width() == other.width() => self
                .as_term()
                .zip(other.as_term())
                .map(|(a, b)| Self::from_term(condition.select(a, b))),
            _ => Integer::of(self)
                .zip(Integer::of(other))
                .and_then(|(a, b)| a.select(condition, &b).ok()),
        };
        merged.unwrap_or_else(|| Self::Choice(Arc::new((condition, self.clone(), other.clone()))))
    }
}

/// Bits as Sail spells them.
pub(crate) fn bits_text(value: &Value) -> Option<String> {
    if let Value::SymbolicBits(term) = value {
        return Some(term.to_string());
    }
    let (width, value) = (value.width()? as usize, value.known_bits()?);
    Some(if width % 4 == 0 {
        format!("0x{value:00$X}", width / 4)
    } else {
        format!("0b{value:0width$b}")
    })
}
