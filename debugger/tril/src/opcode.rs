//! TRIL's opcodes. An opcode is an operation at a type, and its name is made of both.

use crate::Type::{self, *};
use rustc_hash::FxHashMap;
use std::sync::LazyLock;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Unary {
    Negate,
    Absolute,
    SquareRoot,
    ByteSwap,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Count {
    LeadingZeros,
    TrailingZeros,
    Ones,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Sign {
    Signed,
    Unsigned,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Binary {
    Add,
    Subtract,
    Multiply,
    And,
    Or,
    Xor,
    MultiplyHigh(Sign),
    Divide(Sign),
    Remainder(Sign),
    Maximum(Sign),
    Minimum(Sign),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Shift {
    Left,
    Right(Sign),
    RotateLeft,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Relation {
    Equal,
    NotEqual,
    Less,
    LessOrEqual,
    Greater,
    GreaterOrEqual,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Condition {
    pub relation: Relation,
    pub sign: Sign,
    /// The answer when an operand is a NaN.
    pub if_unordered: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Operation {
    Constant,
    Load,
    Store,
    LoadIndirect,
    StoreIndirect,
    LoadAddress,
    Unary(Unary),
    Count(Count),
    Binary(Binary),
    Shift(Shift),
    /// `a * b + c`, rounded once. OMR has it only for vectors.
    FusedMultiplyAdd,
    /// The sign is that of the integer side, or of the source if both are integers.
    Convert(Type, Sign),
    Reinterpret(Type),
    Compare(Condition),
    /// -1, 0 or 1; the payload is the answer for a NaN.
    Order(i8),
    Select,
    /// An address plus a signed offset of the opcode's type.
    Offset,
    PassThrough,
    Call {
        indirect: bool,
        void: bool,
    },
    Return {
        void: bool,
    },
    If(Condition),
    Goto,
    Lookup,
    OverflowCheck,
    TreeTop,
}

#[derive(Debug, PartialEq, Eq)]
pub struct Opcode {
    pub name: String,
    pub operation: Operation,
    /// The type that the name's prefix gives; mostly that of the operands.
    pub ty: Type,
}

static OPCODES: LazyLock<Vec<Opcode>> = LazyLock::new(|| {
    let mut table = Table::default();
    table.memory_and_control();
    table.arithmetic();
    table.comparisons();
    table.conversions();
    table.0
});

/// The opcodes that are calls of a method in `runtime.tril`, each with the types of its children.
const RUNTIME: [(&str, Type, &[Type]); 9] = [
    ("arraycmp", Int32, &[Address, Address, Int64]),
    ("arraycmp_sign", Int32, &[Address, Address, Int64]),
    ("arraycmplen", Int64, &[Address, Address, Int64]),
    ("bbitpermute", Int8, &[Int8, Address, Int32]),
    ("sbitpermute", Int16, &[Int16, Address, Int32]),
    ("ibitpermute", Int32, &[Int32, Address, Int32]),
    ("lbitpermute", Int64, &[Int64, Address, Int32]),
    ("fbits2i_normal", Int32, &[Float]),
    ("dbits2l_normal", Int64, &[Double]),
];
pub(crate) const RUNTIME_PREFIX: &str = "__tril_";
/// A `treetop` with any number of children, which may be the last child of a branch.
pub(crate) const REGISTER_HINTS: &str = "glregdeps";

static BY_NAME: LazyLock<FxHashMap<&str, &Opcode>> =
    LazyLock::new(|| OPCODES.iter().map(|opcode| (opcode.name.as_str(), opcode)).collect());

impl Opcode {
    pub fn all() -> &'static [Opcode] {
        &OPCODES
    }

    /// Letter case does not matter.
    pub fn named(name: &str) -> Option<&'static Opcode> {
        BY_NAME.get(name).or_else(|| BY_NAME.get(name.to_ascii_lowercase().as_str())).copied()
    }

    /// The method that computes it, if it is one of those that loop or that a flag makes.
    pub fn runtime_method(&self) -> Option<String> {
        RUNTIME
            .iter()
            .any(|own| own.0 == self.name)
            .then(|| format!("{RUNTIME_PREFIX}{}", self.name))
    }

    /// The children's types, or `None` where the name alone does not give them.
    pub fn children(&self) -> Option<Vec<Type>> {
        use Operation::*;
        let ty = self.ty;
        Some(match self.operation {
            Constant | Load | LoadAddress | Goto | Return { void: true } => vec![],
            Store
            | Unary(_)
            | Count(_)
            | Convert(..)
            | Reinterpret(_)
            | Lookup
            | Return { void: false } => vec![ty],
            LoadIndirect => vec![Address],
            StoreIndirect | Offset => vec![Address, ty],
            Binary(_) | Compare(_) | Order(_) | If(_) => vec![ty, ty],
            Shift(_) => vec![ty, Int32],
            FusedMultiplyAdd => vec![ty; 3],
            Select => vec![Int32, ty, ty],
            Call { .. } => RUNTIME.iter().find(|own| own.0 == self.name)?.2.to_vec(),
            OverflowCheck | TreeTop | PassThrough => return None,
        })
    }

    /// The type of the value, if there is one. A `passthrough` has its child's.
    pub fn result(&self) -> Option<Type> {
        use Operation::*;
        match self.operation {
            Constant | Load | LoadIndirect | Unary(_) | Binary(_) | Shift(_) | Select
            | FusedMultiplyAdd => Some(self.ty),
            Call { void, .. } => (!void).then_some(self.ty),
            LoadAddress | Offset => Some(Address),
            Count(_) | Compare(_) | Order(_) => Some(Int32),
            Convert(to, _) | Reinterpret(to) => Some(to),
            Store
            | StoreIndirect
            | Return { .. }
            | If(_)
            | Goto
            | Lookup
            | OverflowCheck
            | TreeTop
            | PassThrough => None,
        }
    }

    /// Whether control never reaches the next tree.
    pub fn ends_block(&self) -> bool {
        matches!(self.operation, Operation::Return { .. } | Operation::Goto | Operation::Lookup)
    }
}

const INTEGERS: &[Type] = &[Int8, Int16, Int32, Int64];
const WORDS: &[Type] = &[Int32, Int64];
const FLOATS: &[Type] = &[Float, Double];
const NUMBERS: &[Type] = &[Int8, Int16, Int32, Int64, Float, Double];
const SIGNS: [(&str, Sign); 2] = [("", Sign::Signed), ("u", Sign::Unsigned)];

#[derive(Default)]
struct Table(Vec<Opcode>);

impl Table {
    /// A `?` in the pattern stands for each type's prefix.
    fn add(&mut self, pattern: &str, types: &[Type], operation: Operation) {
        for &ty in types {
            self.0.push(Opcode {
                name: pattern.replace('?', &ty.prefix().to_string()),
                operation,
                ty,
            });
        }
    }

    fn memory_and_control(&mut self) {
        use Operation::*;
        for (pattern, operation) in [
            ("?const", Constant),
            ("?load", Load),
            ("?store", Store),
            ("?loadi", LoadIndirect),
            ("?storei", StoreIndirect),
            ("?select", Select),
            ("?call", Call { indirect: false, void: false }),
            ("?calli", Call { indirect: true, void: false }),
        ] {
            self.add(pattern, &Type::ALL, operation);
        }
        self.add("?return", &[Int32, Int64, Address, Float, Double], Return { void: false });
        for (name, ty, _) in RUNTIME {
            self.add(name, &[ty], Call { indirect: false, void: false });
        }
        self.add("a?add", WORDS, Offset);
        for (name, operation) in [
            ("loadaddr", LoadAddress),
            ("call", Call { indirect: false, void: true }),
            ("calli", Call { indirect: true, void: true }),
            ("return", Return { void: true }),
            ("goto", Goto),
            ("lookup", Lookup),
            ("overflowchk", OverflowCheck),
            ("treetop", TreeTop),
            (REGISTER_HINTS, TreeTop),
            ("passthrough", PassThrough),
        ] {
            self.add(name, &[Int32], operation);
        }
    }

    fn arithmetic(&mut self) {
        for (pattern, types, binary) in [
            ("?add", NUMBERS, Binary::Add),
            ("?sub", NUMBERS, Binary::Subtract),
            ("?mul", NUMBERS, Binary::Multiply),
            ("?and", INTEGERS, Binary::And),
            ("?or", INTEGERS, Binary::Or),
            ("?xor", INTEGERS, Binary::Xor),
            ("?div", NUMBERS, Binary::Divide(Sign::Signed)),
            ("?udiv", WORDS, Binary::Divide(Sign::Unsigned)),
            ("?rem", INTEGERS, Binary::Remainder(Sign::Signed)),
            ("?urem", WORDS, Binary::Remainder(Sign::Unsigned)),
            ("?max", FLOATS, Binary::Maximum(Sign::Signed)),
            ("?min", FLOATS, Binary::Minimum(Sign::Signed)),
        ] {
            self.add(pattern, types, Operation::Binary(binary));
        }
        for (u, sign) in SIGNS {
            self.add(&format!("?{u}mulh"), WORDS, Operation::Binary(Binary::MultiplyHigh(sign)));
            self.add(&format!("?{u}max"), WORDS, Operation::Binary(Binary::Maximum(sign)));
            self.add(&format!("?{u}min"), WORDS, Operation::Binary(Binary::Minimum(sign)));
            self.add(&format!("?{u}shr"), INTEGERS, Operation::Shift(Shift::Right(sign)));
        }
        self.add("?shl", INTEGERS, Operation::Shift(Shift::Left));
        self.add("?rol", WORDS, Operation::Shift(Shift::RotateLeft));
        self.add("?neg", NUMBERS, Operation::Unary(Unary::Negate));
        self.add("?abs", &[Int32, Int64, Float, Double], Operation::Unary(Unary::Absolute));
        self.add("?sqrt", FLOATS, Operation::Unary(Unary::SquareRoot));
        self.add("?fma", FLOATS, Operation::FusedMultiplyAdd);
        self.add("?byteswap", &[Int16, Int32, Int64], Operation::Unary(Unary::ByteSwap));
        self.add("?nolz", WORDS, Operation::Count(Count::LeadingZeros));
        self.add("?notz", WORDS, Operation::Count(Count::TrailingZeros));
        self.add("?popcnt", WORDS, Operation::Count(Count::Ones));
    }

    fn comparisons(&mut self) {
        use Relation::*;
        let relations = [
            ("eq", Equal),
            ("ne", NotEqual),
            ("lt", Less),
            ("le", LessOrEqual),
            ("gt", Greater),
            ("ge", GreaterOrEqual),
        ];
        for (name, relation) in relations {
            for (pattern, types, sign, if_unordered) in [
                (format!("?cmp{name}"), NUMBERS, Sign::Signed, false),
                (format!("?cmp{name}"), &[Address], Sign::Unsigned, false),
                (format!("?ucmp{name}"), INTEGERS, Sign::Unsigned, false),
                (format!("?cmp{name}u"), FLOATS, Sign::Signed, true),
            ] {
                let condition = Condition { relation, sign, if_unordered };
                self.add(&pattern, types, Operation::Compare(condition));
                self.add(&format!("if{pattern}"), types, Operation::If(condition));
            }
        }
        self.add("?cmp", &[Int64], Operation::Order(0));
        self.add("?cmpl", FLOATS, Operation::Order(-1));
        self.add("?cmpg", FLOATS, Operation::Order(1));
    }

    fn conversions(&mut self) {
        for from in Type::ALL {
            for to in Type::ALL {
                let floats = from.is_float() || to.is_float();
                if from == to || (floats && (from == Address || to == Address)) {
                    continue;
                }
                let target = to.prefix();
                self.add(&format!("?2{target}"), &[from], Operation::Convert(to, Sign::Signed));
                if INTEGERS.contains(&from) && (to.is_float() || to.bits() >= from.bits()) {
                    self.add(
                        &format!("?u2{target}"),
                        &[from],
                        Operation::Convert(to, Sign::Unsigned),
                    );
                } else if from.is_float() && WORDS.contains(&to) {
                    self.add(
                        &format!("?2{target}u"),
                        &[from],
                        Operation::Convert(to, Sign::Unsigned),
                    );
                }
            }
        }
        for (from, to) in [(Int32, Float), (Float, Int32), (Int64, Double), (Double, Int64)] {
            self.add(&format!("?bits2{}", to.prefix()), &[from], Operation::Reinterpret(to));
        }
    }
}

#[test]
fn no_two_opcodes_share_a_name() {
    assert_eq!(BY_NAME.len(), OPCODES.len());
}
