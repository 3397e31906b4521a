//! C's types, as far as printing values and passing arguments need them. Typedefs and qualifiers
//! are looked through.

use std::fmt;
use std::sync::{Arc, LazyLock};

#[derive(Clone, Debug, PartialEq)]
pub enum Type {
    Void,
    Bool,
    /// A byte that is shown as text.
    Char {
        signed: bool,
    },
    Int {
        bits: u32,
        signed: bool,
    },
    Float {
        bits: u32,
    },
    Pointer {
        to: Arc<Type>,
        bits: u32,
    },
    Array {
        element: Arc<Type>,
        count: Option<u64>,
    },
    Record(Arc<Record>),
    Enum(Arc<Enumeration>),
    Function,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RecordKind {
    Struct,
    Union,
}

type MemberLoader = Box<dyn FnOnce() -> Vec<Member> + Send>;

/// A struct or a union. Its members are read on first use, which lets it point to itself.
pub struct Record {
    pub kind: RecordKind,
    pub name: Option<String>,
    pub size: u64,
    members: LazyLock<Vec<Member>, MemberLoader>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Member {
    /// Absent for an anonymous struct or union and for a base class.
    pub name: Option<String>,
    pub ty: Type,
    pub offset: u64,
    pub bit_field: Option<BitField>,
}

/// `width` bits, starting `shift` bits (below 8) into the member's first byte.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct BitField {
    pub shift: u32,
    pub width: u32,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Enumeration {
    pub name: Option<String>,
    pub bits: u32,
    pub signed: bool,
    /// Each name with its bits, zero-extended.
    pub enumerators: Vec<(String, u64)>,
}

/// How many members a search by name visits. Damaged debug information can nest without end.
const MEMBER_SEARCH_LIMIT: usize = 1 << 16;

impl Record {
    pub fn new(
        kind: RecordKind,
        name: Option<String>,
        size: u64,
        members: impl FnOnce() -> Vec<Member> + Send + 'static,
    ) -> Self {
        Self { kind, name, size, members: LazyLock::new(Box::new(members)) }
    }

    pub fn members(&self) -> &[Member] {
        &self.members
    }

    /// Looks inside anonymous members too. The offset counts from the start of this record.
    pub fn member(&self, name: &str) -> Option<Member> {
        let mut pending: std::collections::VecDeque<Member> =
            self.members().iter().cloned().collect();
        let mut visited = pending.len();
        while let Some(member) = pending.pop_front() {
            match (&member.name, &member.ty) {
                (Some(own), _) if own == name => return Some(member),
                (None, Type::Record(inner)) if visited < MEMBER_SEARCH_LIMIT => {
                    let moved = |inner: &Member| Member {
                        offset: inner.offset.wrapping_add(member.offset),
                        ..inner.clone()
                    };
                    visited += inner.members().len();
                    pending.extend(inner.members().iter().map(moved));
                }
                _ => {}
            }
        }
        None
    }
}

impl PartialEq for Record {
    fn eq(&self, other: &Self) -> bool {
        (self.kind, &self.name, self.size) == (other.kind, &other.name, other.size)
    }
}

impl fmt::Debug for Record {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let keyword = if self.kind == RecordKind::Union { "union" } else { "struct" };
        write!(out, "{keyword} {}", self.name.as_deref().unwrap_or("{...}"))
    }
}

impl Type {
    pub const fn signed(bits: u32) -> Self {
        Self::Int { bits, signed: true }
    }

    pub const fn unsigned(bits: u32) -> Self {
        Self::Int { bits, signed: false }
    }

    pub fn pointer(to: Type, xlen: u32) -> Self {
        Self::Pointer { to: Arc::new(to), bits: xlen }
    }

    pub fn array(element: Type, count: Option<u64>) -> Self {
        Self::Array { element: Arc::new(element), count }
    }

    /// The types that are spelt `i8` to `u64`, `f32` and `f64`.
    pub fn from_short_name(name: &str) -> Option<Self> {
        let (kind, bits) = name.split_at_checked(1)?;
        match (kind, bits) {
            ("i", "8" | "16" | "32" | "64") => Some(Self::signed(bits.parse().ok()?)),
            ("u", "8" | "16" | "32" | "64") => Some(Self::unsigned(bits.parse().ok()?)),
            ("f", "32" | "64") => Some(Self::Float { bits: bits.parse().ok()? }),
            _ => None,
        }
    }

    /// In bytes. An array of unknown length has none.
    pub fn size(&self) -> u64 {
        match self {
            Self::Void | Self::Function => 0,
            Self::Bool | Self::Char { .. } => 1,
            Self::Int { bits, .. } | Self::Float { bits } | Self::Pointer { bits, .. } => {
                u64::from(bits.div_ceil(8))
            }
            Self::Array { element, count } => element.size().saturating_mul(count.unwrap_or(0)),
            Self::Record(record) => record.size,
            Self::Enum(enumeration) => u64::from(enumeration.bits / 8),
        }
    }

    pub fn bits(&self) -> u32 {
        match self {
            Self::Int { bits, .. } | Self::Pointer { bits, .. } => *bits,
            _ => u32::try_from(self.size().saturating_mul(8)).unwrap_or(u32::MAX),
        }
    }

    /// The width and signedness of anything that C computes with as an integer or an address.
    pub fn integer(&self) -> Option<(u32, bool)> {
        match self {
            Self::Bool | Self::Pointer { .. } => Some((self.bits(), false)),
            Self::Char { signed } | Self::Int { signed, .. } => Some((self.bits(), *signed)),
            Self::Enum(enumeration) => Some((enumeration.bits, enumeration.signed)),
            _ => None,
        }
    }

    pub fn is_scalar(&self) -> bool {
        self.integer().is_some() || matches!(self, Self::Float { .. })
    }

    pub fn pointee(&self) -> Option<&Type> {
        match self {
            Self::Pointer { to, .. } => Some(to),
            _ => None,
        }
    }
}

impl fmt::Display for Type {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Void => out.write_str("void"),
            Self::Bool => out.write_str("bool"),
            Self::Char { .. } => out.write_str("char"),
            Self::Int { bits, signed } => write!(out, "{}{bits}", if *signed { 'i' } else { 'u' }),
            Self::Float { bits } => write!(out, "f{bits}"),
            Self::Pointer { to, .. } => write!(out, "{to}*"),
            Self::Array { .. } => {
                let (mut inner, mut bounds) = (self, String::new());
                while let Self::Array { element, count } = inner {
                    bounds += &count.map_or("[]".to_owned(), |count| format!("[{count}]"));
                    inner = element;
                }
                write!(out, "{inner}{bounds}")
            }
            Self::Record(record) => write!(out, "{record:?}"),
            Self::Enum(enumeration) => {
                write!(out, "enum {}", enumeration.name.as_deref().unwrap_or("{...}"))
            }
            Self::Function => out.write_str("function"),
        }
    }
}

/// The low `bits` bits of `value`.
pub fn low_bits(value: u64, bits: u32) -> u64 {
    if bits >= 64 { value } else { value & ((1 << bits) - 1) }
}

/// The low `bits` bits of `value`, read as two's complement.
pub fn sign_extend(value: u64, bits: u32) -> i64 {
    let unused = 64 - bits.clamp(1, 64);
    ((value << unused) as i64) >> unused
}
