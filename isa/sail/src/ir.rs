//! The core IR: what a Sail model is once names, overloads, implicits and patterns are resolved.
//!
//! Code is a flat list of instructions over numbered slots, so an evaluator can stop anywhere.
//! Types are gone: values carry their own sizes. A bitfield is plain bits, and a struct is a tuple
//! with named fields. Every jump goes forwards, except the one that closes a loop; the specialiser
//! relies on that order to find where branches join.

use num_bigint::{BigInt, BigUint};
use serde::{Deserialize, Serialize};
use std::ops::{Deref, DerefMut, Range};
use std::sync::{Arc, OnceLock};
use strata_base::{Sources, Span};

macro_rules! index {
    ($($(#[$doc:meta])* $name:ident),* $(,)?) => {$(
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
        pub struct $name(pub u32);

        impl $name {
            #[inline]
            pub fn index(self) -> usize {
                self.0 as usize
            }
        }
    )*};
}

index! {
    FunctionId,
    GlobalId,
    ConstantId,
    /// An enum member or a union constructor, numbered across the whole program.
    Tag,
    StructId,
    /// A variable or temporary in one clause's frame.
    Local,
    /// A position in one clause's code.
    Label,
}

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Program {
    #[serde(skip)]
    pub sources: Sources,
    pub functions: Vec<Function>,
    /// Registers and top-level `let`s, in load order.
    pub globals: Vec<Global>,
    pub constants: Vec<Constant>,
    /// The name of each [`Tag`]. Members of an enum that is not scattered are consecutive.
    pub tags: Vec<String>,
    pub structs: Vec<Struct>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Struct {
    pub name: String,
    pub fields: Vec<String>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Global {
    pub name: String,
    pub span: Span,
    pub is_register: bool,
    /// A function of no arguments that gives the zero of a register's type.
    pub zero: Option<FunctionId>,
    /// A function of no arguments. These run in load order, after every `zero` that needs no `let`.
    pub initialiser: Option<FunctionId>,
    /// Name, high bit and low bit of each field, when the register is a bitfield.
    pub fields: Vec<(String, u32, u32)>,
}

/// A mapping `m` gives the functions `m_forwards` and `m_backwards`, and their `_matches` forms.
#[derive(Debug, Serialize, Deserialize)]
pub struct Function {
    pub name: String,
    pub span: Span,
    /// The type of each parameter and then of the result, with synonyms expanded. `_` stands for a
    /// type variable, or a size that is not a constant. Empty for a function that is not declared.
    pub signature: Vec<String>,
    /// Implicit arguments count; a lone `unit` parameter does not.
    pub arity: u32,
    /// Tried in order. There are none for an extern, which the evaluator binds by name.
    pub clauses: Vec<Clause>,
    /// Names of the attributes on the definition, such as `test`.
    pub attributes: Vec<String>,
}

/// The arguments arrive in the first locals. A clause leaves them unchanged until it has matched.
#[derive(Debug, Serialize, Deserialize)]
pub struct Clause {
    pub span: Span,
    pub filter: Filter,
    pub locals: u32,
    #[serde(skip)]
    body: OnceLock<Body>,
    /// Of a clause from the cache. A run needs few bodies, so each is read when it is first needed.
    #[serde(skip)]
    pub(crate) packed: Option<Packed>,
}

#[derive(Debug)]
pub(crate) struct Packed {
    pub bytes: Arc<Vec<u8>>,
    pub part: Range<usize>,
}

impl Clause {
    pub(crate) fn new(span: Span, filter: Filter, locals: u32, body: Body) -> Self {
        Self { span, filter, locals, body: body.into(), packed: None }
    }

    #[cold]
    fn unpacked(&self) -> Body {
        let Packed { bytes, part } = self.packed.as_ref().expect("a clause with no body is packed");
        postcard::from_bytes(&bytes[part.clone()]).expect("the cache's checksum covers it")
    }
}

impl Deref for Clause {
    type Target = Body;

    #[inline]
    fn deref(&self) -> &Body {
        self.body.get_or_init(|| self.unpacked())
    }
}

impl DerefMut for Clause {
    fn deref_mut(&mut self) -> &mut Body {
        self.body.get_mut().expect("only a clause that is being made is changed")
    }
}

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Body {
    pub code: Vec<Instruction>,
    /// One for each instruction.
    pub places: Vec<Place>,
    pub variables: Vec<Variable>,
    /// Innermost first.
    pub handlers: Vec<Handler>,
}

/// A `catch`. A value thrown from the code that it covers goes to `exception`, and control to `target`.
#[derive(Debug, Serialize, Deserialize)]
pub struct Handler {
    pub covers: Range<u32>,
    pub exception: Local,
    pub target: Label,
}

/// A cheap test of the first argument that any match passes. The code still does the whole match.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Filter {
    Any,
    Tag(Tag),
    /// Bits of width 64 or less, with `argument & mask == value`.
    Bits {
        mask: u64,
        value: u64,
    },
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Place {
    pub span: Span,
    /// Whether a person stepping stops before this instruction: a call or operator written in the
    /// source, a `let`, an assignment, a condition or a clause's result; never pattern plumbing.
    pub stop: bool,
}

/// A name from the source, and where in the code it has a value.
#[derive(Debug, Serialize, Deserialize)]
pub struct Variable {
    pub name: String,
    pub local: Local,
    pub live: Range<u32>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Operand {
    Local(Local),
    Constant(ConstantId),
    /// A top-level `let`.
    Global(GlobalId),
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Constant {
    Unit,
    Bool(bool),
    Int(BigInt),
    Bits {
        width: u32,
        value: BigUint,
    },
    String(String),
    Enum(Tag),
    Union(Tag, Box<Constant>),
    Tuple(Vec<Constant>),
    Struct(StructId, Vec<Constant>),
    /// Element 0 first.
    Vector(Vec<Constant>),
    /// Head first.
    List(Vec<Constant>),
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Instruction {
    Move {
        to: Local,
        from: Operand,
    },
    Primitive {
        to: Local,
        primitive: Primitive,
        arguments: Box<[Operand]>,
    },
    /// When no clause matches, control goes to `otherwise`; without one, that is a fatal error.
    Call {
        to: Local,
        function: FunctionId,
        arguments: Box<[Operand]>,
        otherwise: Option<Label>,
    },
    /// Use `index` for one element of a register that holds a vector (not for a bit of bits), so
    /// that the evaluator knows which element was touched.
    Read {
        to: Local,
        register: GlobalId,
        index: Option<Operand>,
    },
    Write {
        register: GlobalId,
        index: Option<Operand>,
        from: Operand,
    },
    Jump(Label),
    /// Jumps when the condition equals `when`.
    Branch {
        condition: Operand,
        when: bool,
        target: Label,
    },
    /// Goes to the target of the first case that equals an integer, or else to `otherwise`.
    Switch {
        on: Operand,
        cases: Box<[(i64, Label)]>,
        otherwise: Label,
    },
    Return(Operand),
    /// This clause does not match: try the next.
    NextClause,
    /// With the thrown value, the assertion's message or unit. Only a throw can be caught.
    Fail(Failure, Operand),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Failure {
    Assertion,
    Throw,
    Exit,
    NoMatch,
}

/// Operations with no Sail body. Each comment gives the arguments.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Primitive {
    /// (a, b) of any one type, structurally.
    Equal,
    NotEqual,
    /// Of a bool or of bits.
    Not,
    /// Of two bools (both already evaluated) or two bit-vectors.
    And,
    Or,
    Xor,
    /// (int, int), (bits, bits) or (bits, int).
    Add,
    Subtract,
    /// The rest of this group take integers only.
    Multiply,
    Negate,
    Absolute,
    /// Truncating.
    Quotient,
    Remainder,
    /// Euclidean.
    Divide,
    Modulo,
    /// (base, exponent)
    Power,
    Minimum,
    Maximum,
    Less,
    LessOrEqual,
    Greater,
    GreaterOrEqual,
    Unsigned,
    Signed,
    /// (length, integer, from)
    SliceOfInt,
    /// (width)
    Zeros,
    Ones,
    /// (bits, width)
    ZeroExtend,
    SignExtend,
    Truncate,
    /// (bits, amount), where the amount is an integer or unsigned bits.
    ShiftLeft,
    ShiftRight,
    ShiftRightArithmetic,
    /// (high part, low part) of bits or vectors, or (start, end) of strings.
    Append,
    CountLeadingZeros,
    CountTrailingZeros,
    /// Of bits, a vector, a list or a string.
    Length,
    /// (bits or vector, index). A bit is `bits(1)`.
    Index,
    /// (bits or vector, index, element)
    UpdateIndex,
    /// (bits or vector, high, low)
    Slice,
    /// (bits or vector, high, low, part)
    UpdateSlice,
    /// (length, element). Always a vector: use `Zeros` or `Ones` for bits.
    Replicate,
    /// The elements, index 0 first.
    Vector,
    /// The elements, head first.
    List,
    /// (head, tail)
    Cons,
    Head,
    Tail,
    Tuple,
    /// The fields in declaration order.
    Struct(StructId),
    /// (tuple or struct)
    Field(u32),
    /// (tuple or struct, value)
    UpdateField(u32),
    /// (payload): unit, one value or a tuple.
    Construct(Tag),
    /// (enum or union)
    HasTag(Tag),
    /// (union)
    Payload,
    /// (string, count)
    StringTake,
    StringDrop,
    /// (string, prefix)
    StartsWith,
    /// (integer)
    DecimalString,
    /// (integer), with `0x` and a leading `-` if negative.
    HexString,
    /// (bits): hex with `0x` when the width is a multiple of 4, else binary with `0b`.
    BitsString,
    /// (string): whether it is an integer in decimal, `0x` or `0b`, with an optional sign.
    IsInteger,
    /// (string) for which `IsInteger` holds.
    ParseInteger,
    /// (string): passed to the host as the model's own output.
    Print,
}
