//! The syntax tree.

use std::ops::Range;

pub(crate) const QUANTIFIERS: [&str; 2] = ["forall", "exists"];

#[derive(Clone, Debug)]
pub(crate) struct Node {
    pub form: Form,
    pub at: Range<usize>,
    /// Made only of literals, so that a `MININT` in it takes its type from outside.
    pub is_untyped: bool,
    /// The length of the longest path down from it.
    pub height: usize,
}

#[derive(Clone, Debug)]
pub(crate) enum Form {
    Integer(u64),
    Float {
        bits: u64,
        width: u32,
    },
    MinInt,
    MaxInt,
    String(Vec<u8>),
    Name(String),
    Register(String),
    Unary(Unary, Box<Node>),
    /// Operators of one precedence, applied from the left. Being flat, it may be of any length.
    Chain(Vec<Node>, Vec<Binary>),
    Conditional(Box<[Node; 3]>),
    Cast(TypeName, Box<Node>),
    SizeOfType(TypeName),
    Index(Box<[Node; 2]>),
    /// Both `.` and `->`.
    Member(Box<Node>, String),
    /// The object, and then the arguments.
    Method(String, Vec<Node>),
    Call(String, Vec<Node>),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Unary {
    Negate,
    Plus,
    Complement,
    Not,
    Dereference,
    AddressOf,
    SizeOf,
    Old,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Signedness {
    Signed,
    Unsigned,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Binary {
    Multiply,
    Divide(Signedness),
    Remainder(Signedness),
    Add,
    Subtract,
    /// GDB's `@`: so many values in a row, as an array.
    Repeat,
    ShiftLeft,
    ShiftRight(Signedness),
    Less(Signedness),
    LessOrEqual(Signedness),
    Greater(Signedness),
    GreaterOrEqual(Signedness),
    Equal,
    NotEqual,
    BitAnd,
    BitXor,
    BitOr,
    And,
    Or,
}

impl Binary {
    /// The operator with its precedence. Higher binds tighter.
    pub fn spelt(text: &str, signedness: Signedness) -> Option<(Self, u8)> {
        Some(match text {
            "*" => (Self::Multiply, 11),
            "/" => (Self::Divide(signedness), 11),
            "%" => (Self::Remainder(signedness), 11),
            "+" => (Self::Add, 10),
            "-" => (Self::Subtract, 10),
            "@" => (Self::Repeat, 9),
            "<<" => (Self::ShiftLeft, 8),
            ">>" => (Self::ShiftRight(signedness), 8),
            "<" => (Self::Less(signedness), 7),
            "<=" => (Self::LessOrEqual(signedness), 7),
            ">" => (Self::Greater(signedness), 7),
            ">=" => (Self::GreaterOrEqual(signedness), 7),
            "==" => (Self::Equal, 6),
            "!=" => (Self::NotEqual, 6),
            "&" => (Self::BitAnd, 5),
            "^" => (Self::BitXor, 4),
            "|" => (Self::BitOr, 3),
            "&&" => (Self::And, 2),
            "||" => (Self::Or, 1),
            _ => return None,
        })
    }

    /// The operator as it is when it ends in `u`.
    pub fn unsigned(self) -> Self {
        let unsigned = Signedness::Unsigned;
        match self {
            Self::Divide(_) => Self::Divide(unsigned),
            Self::Remainder(_) => Self::Remainder(unsigned),
            Self::ShiftRight(_) => Self::ShiftRight(unsigned),
            Self::Less(_) => Self::Less(unsigned),
            Self::LessOrEqual(_) => Self::LessOrEqual(unsigned),
            Self::Greater(_) => Self::Greater(unsigned),
            Self::GreaterOrEqual(_) => Self::GreaterOrEqual(unsigned),
            other => other,
        }
    }

    pub fn is_comparison(self) -> bool {
        matches!(
            self,
            Self::Less(_)
                | Self::LessOrEqual(_)
                | Self::Greater(_)
                | Self::GreaterOrEqual(_)
                | Self::Equal
                | Self::NotEqual
        )
    }

    pub fn is_shift(self) -> bool {
        matches!(self, Self::ShiftLeft | Self::ShiftRight(_))
    }
}

/// Such as `unsigned long` or `struct node`, with its stars counted.
#[derive(Clone, Debug)]
pub(crate) struct TypeName {
    pub words: Vec<String>,
    pub stars: usize,
    pub at: Range<usize>,
}

impl Node {
    pub fn new(form: Form, at: Range<usize>) -> Self {
        let mut node = Self { form, at, is_untyped: false, height: 0 };
        node.height = node.children().iter().map(|child| child.height + 1).max().unwrap_or(0);
        node.is_untyped = match &node.form {
            Form::Integer(_) | Form::MinInt | Form::MaxInt => true,
            Form::Unary(Unary::Negate | Unary::Plus | Unary::Complement | Unary::Old, _)
            | Form::Chain(..) => node.children().iter().all(|child| child.is_untyped),
            Form::Conditional(parts) => parts[1].is_untyped && parts[2].is_untyped,
            _ => false,
        };
        node
    }

    pub fn children(&self) -> &[Node] {
        match &self.form {
            Form::Unary(_, child) | Form::Cast(_, child) | Form::Member(child, _) => {
                std::slice::from_ref(child)
            }
            Form::Chain(children, _) | Form::Call(_, children) | Form::Method(_, children) => {
                children
            }
            Form::Conditional(children) => &children[..],
            Form::Index(children) => &children[..],
            _ => &[],
        }
    }

    /// This node and all below it, in the order of the text.
    pub fn descendants(&self) -> impl Iterator<Item = &Node> {
        let mut pending = vec![self];
        std::iter::from_fn(move || {
            let node = pending.pop()?;
            pending.extend(node.children().iter().rev());
            Some(node)
        })
    }

    pub fn conjuncts(&self) -> Vec<&Node> {
        match &self.form {
            Form::Chain(operands, operators) if operators[0] == Binary::And => {
                operands.iter().flat_map(Node::conjuncts).collect()
            }
            _ => vec![self],
        }
    }
}
