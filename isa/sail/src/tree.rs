//! One clause after elaboration: every name and overload is resolved, and control is still nested.

use strata_base::Span;

use crate::ir::{Constant, Failure, FunctionId, GlobalId, Primitive, Tag};
use crate::syntax::ast::Name;
use crate::types::{Type, Var, fold};

#[derive(Debug)]
pub struct Node {
    pub kind: NodeKind,
    pub span: Span,
}

#[derive(Debug)]
pub enum NodeKind {
    Constant(Constant),
    Variable(Var),
    Global(GlobalId),
    Register(GlobalId),
    /// One element of a register that holds a vector.
    Element(GlobalId, Box<Node>),
    /// The value of a size. The types here may have holes that are filled later in the clause.
    Size(Type),
    Zero(Type),
    Config(Vec<Name>, Type),
    /// The value of the node, which sizes can then use as the variable.
    Keep(Var, Box<Node>),
    /// An argument with a size that a later argument gives, so it is evaluated after the others.
    Late(Box<Node>),
    Primitive(Primitive, Vec<Node>),
    Call(FunctionId, Vec<Node>),
    Assign(Place, Box<Node>),
    If(Box<[Node; 3]>),
    Match(Box<Node>, Vec<Case>),
    Try(Box<Node>, Vec<Case>),
    /// The last node gives the value.
    Block(Vec<Node>),
    /// Binds until the end of the block.
    Let(Pat, Box<Node>),
    While(Box<Node>, Box<Node>),
    Repeat(Box<Node>, Box<Node>),
    Foreach {
        variable: Var,
        from_to_by: Box<[Node; 3]>,
        descending: bool,
        body: Box<Node>,
    },
    Return(Box<Node>),
    Fail(Failure, Box<Node>),
}

#[derive(Debug)]
pub struct Place {
    pub root: Root,
    pub steps: Vec<Step>,
}

#[derive(Clone, Copy, Debug)]
pub enum Root {
    Variable(Var),
    Register { register: GlobalId, is_vector: bool },
}

/// From a value to one of its parts.
#[derive(Debug)]
pub struct Step {
    pub read: Primitive,
    pub update: Primitive,
    /// What both take after the value.
    pub indices: Vec<Node>,
}

#[derive(Debug)]
pub struct Case {
    pub pattern: Pat,
    pub guards: Vec<Node>,
    pub body: Node,
}

#[derive(Debug)]
pub enum Pat {
    Any,
    Bind(Var),
    Constant(Constant),
    /// All of them match the same value.
    All(Vec<Pat>),
    /// The pattern matches a part: a field, a payload, a head or a tail.
    Part(Primitive, Box<Pat>),
    Element(usize, Box<Pat>),
    HasTag(Tag),
    NonEmpty,
    /// Pieces of bits from the top, with their widths.
    Concat(Vec<(Pat, Type)>, Span),
    Append(Vec<Pat>),
    /// The function has a result for the value, and the pattern matches that result.
    Mapped {
        function: FunctionId,
        test: Option<FunctionId>,
        result: Box<Pat>,
    },
    /// Binds the variable to these others, appended from the top.
    Join(Var, Vec<Var>),
}

#[derive(Debug)]
pub struct Variable {
    /// None for an intermediate value.
    pub name: Option<Name>,
    pub mutable: bool,
}

/// The first variables are the arguments.
#[derive(Debug)]
pub struct Clause {
    pub span: Span,
    pub arity: usize,
    pub variables: Vec<Variable>,
    /// Each with the argument that it matches; with no argument, it matches all as one tuple.
    pub patterns: Vec<(Option<usize>, Pat)>,
    pub guards: Vec<Node>,
    pub body: Node,
}

impl Node {
    pub fn constant(constant: Constant, span: Span) -> Node {
        Node { kind: NodeKind::Constant(constant), span }
    }

    pub fn unit(span: Span) -> Node {
        Node::constant(Constant::Unit, span)
    }

    pub fn number(value: i128, span: Span) -> Node {
        Node::constant(Constant::Int(value.into()), span)
    }

    pub fn size(size: Type, span: Span) -> Node {
        match size {
            Type::Number(value) => Node::number(value, span),
            Type::Truth(value) => Node::constant(Constant::Bool(value), span),
            _ => Node { kind: NodeKind::Size(size), span },
        }
    }

    pub fn as_constant(&self) -> Option<&Constant> {
        match &self.kind {
            NodeKind::Constant(constant) => Some(constant),
            _ => None,
        }
    }

    pub fn truth(&self) -> Option<bool> {
        match self.kind {
            NodeKind::Constant(Constant::Bool(value)) => Some(value),
            _ => None,
        }
    }

    /// Keeps only the live branch of a constant condition.
    pub fn conditional(condition: Node, then: Node, otherwise: Node, span: Span) -> Node {
        match condition.truth() {
            Some(true) => then,
            Some(false) => otherwise,
            None => Node { kind: NodeKind::If(Box::new([condition, then, otherwise])), span },
        }
    }

    /// Folds arithmetic, comparison and construction on constants.
    pub fn primitive(primitive: Primitive, arguments: Vec<Node>, span: Span) -> Node {
        let constants: Option<Vec<&Constant>> = arguments.iter().map(Node::as_constant).collect();
        let folded = constants.and_then(|constants| fold_constants(primitive, &constants, span));
        folded.unwrap_or(Node { kind: NodeKind::Primitive(primitive, arguments), span })
    }
}

fn fold_constants(primitive: Primitive, constants: &[&Constant], span: Span) -> Option<Node> {
    let all = || constants.iter().map(|&constant| constant.clone()).collect();
    // Only flat values are built here: nested ones could double in size with each definition.
    let flat = constants.iter().all(|constant| {
        !matches!(constant, Constant::Tuple(_) | Constant::Vector(_) | Constant::List(_))
    });
    let constant = match (primitive, constants) {
        (Primitive::Vector, _) if flat => Constant::Vector(all()),
        (Primitive::List, _) if flat => Constant::List(all()),
        (Primitive::Construct(tag), [payload]) => {
            Constant::Union(tag, Box::new((*payload).clone()))
        }
        (Primitive::Equal | Primitive::NotEqual, [Constant::Enum(a), Constant::Enum(b)]) => {
            Constant::Bool((a == b) == (primitive == Primitive::Equal))
        }
        _ => {
            let sizes = constants.iter().map(|constant| match constant {
                Constant::Int(value) => value.try_into().ok().map(Type::Number),
                Constant::Bool(value) => Some(Type::Truth(*value)),
                _ => None,
            });
            return Some(Node::size(fold(primitive, &sizes.collect::<Option<Vec<_>>>()?)?, span));
        }
    };
    Some(Node::constant(constant, span))
}
