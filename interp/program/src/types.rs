//! The types of C, C++ and Rust, as they lie in memory. Typedefs and qualifiers are looked through:
//! a [`Spelling`] keeps those.

use crate::Spelling;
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
    /// C++'s reference: a pointer in memory, and its object in an expression.
    Reference {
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

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Language {
    #[default]
    C,
    Cpp,
    Rust,
}

type LayoutLoader = Box<dyn FnOnce() -> Option<Layout> + Send>;

/// A struct, a class, a union or a Rust enum. Its layout is read on first use, which lets it point
/// to itself.
pub struct Record {
    pub kind: RecordKind,
    /// With its namespaces and template arguments.
    pub name: Option<String>,
    pub language: Language,
    layout: LazyLock<Option<Layout>, LayoutLoader>,
}

#[derive(Default)]
pub struct Layout {
    pub size: u64,
    /// Zero unless the source asks for one.
    pub alignment: u64,
    pub members: Vec<Member>,
    /// Set for a Rust enum.
    pub variants: Option<Variants>,
    /// The types among its template arguments.
    pub arguments: Vec<(Type, Spelling)>,
    /// Whether it has a destructor or a copy or move constructor of the programmer's. C++ never
    /// passes such an object in registers.
    pub has_own_copying: bool,
}

pub struct Variants {
    /// The bits that tell the variants apart. They may lie inside a variant's field.
    pub tag: Option<Member>,
    /// Each variant with its tag. The one with none takes every other tag.
    pub cases: Vec<(Option<u128>, Member)>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Member {
    /// Absent for an anonymous struct or union and for a base class.
    pub name: Option<String>,
    pub ty: Type,
    pub spelling: Option<Spelling>,
    pub kind: MemberKind,
    pub offset: u64,
    pub bit_field: Option<BitField>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum MemberKind {
    Field,
    Base,
    /// Its offset differs from object to object, and is kept `slot` bytes below the object's vtable.
    VirtualBase {
        slot: u64,
    },
    /// The pointer to a class's vtable.
    VtablePointer,
    /// Its place is described in a way that is not understood, so it cannot be read.
    Unplaced,
}

impl Member {
    pub fn field(name: &str, ty: Type, offset: u64) -> Self {
        let name = Some(name.to_owned());
        Self { name, ty, spelling: None, kind: MemberKind::Field, offset, bit_field: None }
    }

    pub fn is_base(&self) -> bool {
        matches!(self.kind, MemberKind::Base | MemberKind::VirtualBase { .. })
    }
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

impl Record {
    /// `layout` gives nothing for a record that is declared and nowhere defined.
    pub fn new(
        kind: RecordKind,
        name: Option<String>,
        language: Language,
        layout: impl FnOnce() -> Option<Layout> + Send + 'static,
    ) -> Self {
        Self { kind, name, language, layout: LazyLock::new(Box::new(layout)) }
    }

    pub fn layout(&self) -> Option<&Layout> {
        self.layout.as_ref()
    }

    pub fn size(&self) -> u64 {
        self.layout().map_or(0, |layout| layout.size)
    }

    pub fn members(&self) -> &[Member] {
        self.layout().map_or(&[], |layout| &layout.members)
    }

    /// One of its own members: not one of a base class or of an anonymous member.
    pub fn member(&self, name: &str) -> Option<&Member> {
        self.members().iter().find(|member| member.name.as_deref() == Some(name))
    }
}

impl PartialEq for Record {
    fn eq(&self, other: &Self) -> bool {
        (self.kind, &self.name) == (other.kind, &other.name) && self.size() == other.size()
    }
}

impl fmt::Debug for Record {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let keyword = match (self.language, self.kind) {
            (Language::Rust, _) => "",
            (_, RecordKind::Union) => "union ",
            (_, RecordKind::Struct) => "struct ",
        };
        write!(out, "{keyword}{}", self.name.as_deref().unwrap_or("{...}"))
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
            Self::Int { bits, .. }
            | Self::Float { bits }
            | Self::Pointer { bits, .. }
            | Self::Reference { bits, .. } => u64::from(bits.div_ceil(8)),
            Self::Array { element, count } => element.size().saturating_mul(count.unwrap_or(0)),
            Self::Record(record) => record.size(),
            Self::Enum(enumeration) => u64::from(enumeration.bits / 8),
        }
    }

    /// False for an array of unknown length and for a record that is only declared.
    pub fn has_size(&self) -> bool {
        match self {
            Self::Array { element, count } => count.is_some() && element.has_size(),
            Self::Record(record) => record.layout().is_some(),
            _ => true,
        }
    }

    pub fn alignment(&self) -> u64 {
        self.alignment_within(4)
    }

    /// Damaged debug information can nest without end.
    fn alignment_within(&self, levels: u32) -> u64 {
        let natural = match self {
            Self::Array { element, .. } => element.alignment_within(levels),
            Self::Record(record) if levels > 0 => {
                let of_members =
                    record.members().iter().take(64).map(|it| it.ty.alignment_within(levels - 1));
                of_members.chain(record.layout().map(|layout| layout.alignment)).max().unwrap_or(1)
            }
            _ => self.size().min(16),
        };
        // A packed record is less aligned than its members.
        natural.clamp(1, 1 << self.size().trailing_zeros().min(16))
    }

    pub fn record(&self) -> Option<&Arc<Record>> {
        if let Self::Record(record) = self { Some(record) } else { None }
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
            Self::Bool | Self::Pointer { .. } | Self::Reference { .. } => {
                Some((self.bits(), false))
            }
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
            Self::Reference { to, .. } => write!(out, "{to}&"),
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
